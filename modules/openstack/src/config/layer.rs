//! One source of a cloud's settings, flattened so that sources can be laid over each other.

use std::collections::BTreeMap;

use gatewright_api::host::Environment;
use gatewright_api::{Failure, Result, Secrets, is_secret_key};
use gatewright_data::{Error, Value};
use reqwest::Url;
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
    ("scope", "openid_scope"),
    ("ca_cert", "cacert"),
    ("client_cert", "cert"),
    ("client_key", "key"),
    ("cloud", "profile"),
];

/// Keys that say the same thing. Setting one drops the other from lower layers: else an openrc's
/// `OS_PROJECT_ID` would outrank the project that a task names, and its password a task's token.
const RIVALS: &[(&str, &str)] = &[
    ("project_name", "project_id"),
    ("system_scope", "project_name"),
    ("system_scope", "project_id"),
    ("username", "user_id"),
    ("user_domain_name", "user_domain_id"),
    ("project_domain_name", "project_domain_id"),
    ("domain_name", "domain_id"),
    ("application_credential_name", "application_credential_id"),
    ("discovery_endpoint", "access_token_endpoint"),
    ("verify", "insecure"),
    ("password", "token"),
    ("password", "application_credential_secret"),
    ("token", "application_credential_secret"),
];

/// As in openstacksdk, these outrank `auth` when they stand beside it. Other keys yield to it.
const OUTRANK_AUTH: &[&str] = &[
    "project_name",
    "project_id",
    "project_domain_name",
    "project_domain_id",
    "user_domain_name",
    "user_domain_id",
    "domain_name",
    "domain_id",
    "token",
    "passcode",
];

/// The endings of the keys that are about the connection, for all services or for one.
const CONNECTION: &[&str] = &[
    "region_name",
    "interface",
    "endpoint_override",
    "service_name",
    "service_type",
    "api_version",
    "api_timeout",
    "cacert",
    "verify",
    "insecure",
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
        Self::merged(&[cloud])
    }

    /// One cloud from its entries in clouds.yaml and secure.yaml. A later entry's keys win.
    pub(super) fn merged(entries: &[&Value]) -> Self {
        let (mut beside, mut auth) = (Self::default(), Self::default());
        for entry in entries {
            beside.0.extend(Self::of_mapping(Some(entry)).0);
            auth.0.extend(Self::of_mapping(entry.get("auth")).0);
        }
        beside.0.remove("auth");
        let outranks = |(key, _): &(String, Value)| OUTRANK_AUTH.contains(&key.as_str());
        let (upper, mut lower): (BTreeMap<_, _>, _) = beside.0.into_iter().partition(outranks);
        lower.extend(auth.0);
        // A project beside `auth` replaces the one within, whether that is a name or an ID.
        if upper.contains_key("project_name") {
            lower.remove("project_id");
        }
        lower.extend(upper);
        Self(lower)
    }

    fn of_mapping(mapping: Option<&Value>) -> Self {
        let mut layer = Self::default();
        for (key, value) in mapping.and_then(Value::as_map).into_iter().flatten() {
            layer.set(&key.to_string(), value.clone());
        }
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
            let of_test_runners = ["test", "std", "log"];
            if value.is_empty() || of_test_runners.iter().any(|start| key.starts_with(start)) {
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
        if let Some((_, present)) = RENAMED.iter().find(|(old, _)| *old == key) {
            self.0.entry((*present).to_owned()).or_insert(value);
        } else {
            self.0.insert(key, value);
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

    pub(super) fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub(super) fn get(&self, key: &str) -> Option<&Value> {
        self.0.get(key)
    }

    /// Without stray spaces, unless it is a secret, of which they may be a part.
    pub(super) fn text(&self, key: &str) -> Option<String> {
        let text = self.get(key)?.to_string();
        if is_secret_key(key) {
            Some(text)
        } else {
            Some(text.trim().to_owned())
        }
    }

    /// An address, in which `{key}` stands for another of the cloud's settings.
    pub(super) fn url(&self, key: &str) -> Result<Option<Url>> {
        let wanted = "an http or https address, with only the cloud's own keys in braces";
        self.parsed(key, wanted, |value| {
            let url = Url::parse(&self.expand(value.as_str()?.trim())?).ok()?;
            matches!(url.scheme(), "http" | "https").then_some(url)
        })
    }

    fn expand(&self, template: &str) -> Option<String> {
        let mut parts = template.split('{');
        let mut expanded = parts.next()?.to_owned();
        for part in parts {
            let (key, rest) = part.split_once('}')?;
            let key = key.trim_start_matches("auth[").trim_end_matches(']');
            // Addresses are shown in errors and logs.
            if is_secret_key(key) {
                return None;
            }
            expanded += &self.text(key)?;
            expanded += rest;
        }
        Some(expanded)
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

    pub(super) fn connection(&self) -> Json {
        let is_kept = |key: &str| {
            matches!(key, "cert" | "key") || CONNECTION.iter().any(|ending| key.ends_with(ending))
        };
        let kept = self.0.iter().filter(|(key, _)| is_kept(key));
        kept.map(|(key, value)| (key.clone(), value.to_json()))
            .collect()
    }

    pub(super) fn conceal(&self, secrets: &Secrets) {
        for (key, value) in &self.0 {
            if is_secret_key(key) {
                secrets.conceal(&value.to_string());
            }
        }
    }
}

/// The items of a list, or of text with commas.
pub(super) fn items(value: &Value) -> Vec<Value> {
    if let Some(list) = value.as_list() {
        return list.to_vec();
    }
    let text = value.to_string();
    let words = text.split(',').map(str::trim);
    words
        .filter(|word| !word.is_empty())
        .map(Value::from)
        .collect()
}

/// Names an error's place in words only, so that no report quotes lines that hold a password.
pub(super) fn unquoted(error: Error) -> Failure {
    Failure::from(Error {
        message: error.to_string(),
        remedy: error.remedy,
        origin: None,
    })
}
