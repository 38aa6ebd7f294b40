//! One source of a cloud's settings, flattened so that sources can be laid over each other.

use std::collections::BTreeMap;

use gatewright_api::host::Environment;
use gatewright_api::{Failure, Result, Secrets};
use gatewright_data::{Error, Value};
use serde_json::Value as Json;

/// Older names of keys, each with the present one.
const RENAMED: &[(&str, &str)] = &[
    ("tenant_name", "project_name"),
    ("tenant_id", "project_id"),
    ("user_name", "username"),
    ("auth_token", "token"),
    ("auth_plugin", "auth_type"),
    ("default_domain", "default_domain_id"),
    ("endpoint_type", "interface"),
    ("network_endpoint", "network_endpoint_override"),
    ("network_endpoint_type", "network_interface"),
    ("ca_cert", "cacert"),
    ("client_cert", "cert"),
    ("client_key", "key"),
    ("validate_certs", "verify"),
    ("cloud", "profile"),
];

/// Keys that say the same thing. Setting one drops the other from lower layers: else an openrc's
/// `OS_PROJECT_ID` would outrank the project that a task names, and its password a task's token.
const RIVALS: &[(&str, &str)] = &[
    ("project_name", "project_id"),
    ("username", "user_id"),
    ("user_domain_name", "user_domain_id"),
    ("project_domain_name", "project_domain_id"),
    ("domain_name", "domain_id"),
    ("application_credential_name", "application_credential_id"),
    ("verify", "insecure"),
    ("password", "token"),
    ("password", "application_credential_secret"),
    ("token", "application_credential_secret"),
];

/// Variables that choose a cloud or a file, and so do not make a cloud by themselves.
const SELECTORS: &[&str] = &[
    "cloud",
    "cloud_name",
    "region_name",
    "client_config_file",
    "client_secure_file",
];

/// Keys, those under `auth` among them, with values that are neither null nor empty.
#[derive(Clone, Default)]
pub(super) struct Layer(BTreeMap<String, Value>);

impl Layer {
    pub(super) fn new(cloud: &Value) -> Self {
        let mut layer = Self::default();
        for part in [Some(cloud), cloud.get("auth")].into_iter().flatten() {
            for (key, value) in part.as_map().into_iter().flatten() {
                layer.set(&key.to_string(), value.clone());
            }
        }
        layer.0.remove("auth");
        layer
    }

    pub(super) fn from_json(cloud: &Json) -> Self {
        Self::new(&cloud.clone().into())
    }

    /// The cloud that the `OS_*` variables describe, if they describe one.
    pub(super) fn from_environment(environment: &Environment) -> Option<Self> {
        let mut layer = Self::default();
        let mut describes_cloud = false;
        for (name, value) in environment {
            let Some(key) = name.strip_prefix("OS_").map(str::to_ascii_lowercase) else {
                continue;
            };
            // An openrc file with CRLF line ends leaves the CR in each value.
            let value = value.trim_end_matches('\r');
            if value.is_empty() || key.starts_with("test") || key.starts_with("std") {
                continue;
            }
            describes_cloud |= !SELECTORS.contains(&key.as_str());
            if key != "cloud" {
                layer.set(&key, value.into());
            }
        }
        describes_cloud.then_some(layer)
    }

    pub(super) fn set(&mut self, key: &str, value: Value) {
        if value.is_null() || value.as_str() == Some("") {
            return;
        }
        let key = key.replace('-', "_");
        match RENAMED.iter().find(|(old, _)| *old == key) {
            Some((_, present)) => drop(self.0.entry((*present).to_owned()).or_insert(value)),
            None => drop(self.0.insert(key, value)),
        }
    }

    /// This layer with `upper` laid over it, key by key.
    pub(super) fn under(mut self, upper: Self) -> Self {
        for (one, other) in RIVALS {
            if upper.has(one) || upper.has(other) {
                self.0.remove(*one);
                self.0.remove(*other);
            }
        }
        self.0.extend(upper.0);
        self
    }

    /// [`Layer::under`] for two halves of one cloud, which may each give a name or its ID.
    pub(super) fn joined(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub(super) fn get(&self, key: &str) -> Option<&Value> {
        self.0.get(key)
    }

    /// Without stray spaces, unless it is a secret, of which they may be a part.
    pub(super) fn text(&self, key: &str) -> Option<String> {
        let text = self.get(key)?.to_string();
        match is_secret(key) {
            true => Some(text),
            false => Some(text.trim().to_owned()),
        }
    }

    /// A value converted by `read`, or a failure at its place that says what it should be.
    pub(super) fn parsed<T>(
        &self,
        key: &str,
        wanted: &str,
        read: impl Fn(&Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(value) = self.get(key) else {
            return Ok(None);
        };
        let error = Error::new(format!("the cloud's `{key}` must be {wanted}"))
            .remedy("correct it in the task, clouds.yaml or the OS_* variable that sets it");
        let fault = || unquoted(error.at(value.origin()));
        read(value).map(Some).ok_or_else(fault)
    }

    pub(super) fn conceal(&self, secrets: &Secrets) {
        for (key, value) in &self.0 {
            if is_secret(key) {
                secrets.conceal(&value.to_string());
            }
        }
    }
}

fn is_secret(key: &str) -> bool {
    let endings = ["password", "secret", "token", "passcode"];
    endings.iter().any(|ending| key.ends_with(ending))
}

/// Names an error's place in words only, so that no report quotes lines that hold a password.
pub(super) fn unquoted(error: Error) -> Failure {
    Failure::from(Error {
        message: error.to_string(),
        remedy: error.remedy,
        origin: None,
    })
}
