//! An ACL object as the server has it. A PUT replaces the whole object, so the fields that we do
//! not know must survive a round trip: hence JSON, and not a struct.

use gatewright_api::{Failure, Fields, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

/// What a caller without `acl:write` gets in place of a secret.
pub(crate) const HIDDEN: &str = "<hidden>";
const BUILT_IN_PREFIX: &str = "00000000-0000-0000-0000-0000000000";

#[derive(Debug, Clone, Default, PartialEq, Deserialize, Serialize)]
pub(crate) struct Object(pub(crate) Fields);

impl Object {
    /// Sets a field, if a value is given.
    pub(crate) fn with(mut self, field: &str, value: Option<impl Into<Json>>) -> Self {
        self.0
            .extend(value.map(|value| (field.to_owned(), value.into())));
        self
    }

    pub(crate) fn set(&mut self, field: &str, value: impl Into<Json>) {
        self.0.insert(field.to_owned(), value.into());
    }

    pub(crate) fn get(&self, field: &str) -> &Json {
        self.0.get(field).unwrap_or(&Json::Null)
    }

    pub(crate) fn has(&self, field: &str) -> bool {
        self.0.contains_key(field)
    }

    pub(crate) fn text(&self, field: &str) -> &str {
        text(self.get(field))
    }

    pub(crate) fn list(&self, field: &str) -> &[Json] {
        list(self.get(field))
    }

    pub(crate) fn number(&self, field: &str) -> u64 {
        self.get(field).as_u64().unwrap_or_default()
    }

    /// Whether this token was made by a login, and so is not ours to manage.
    pub(crate) fn is_from_login(&self) -> bool {
        !self.text("AuthMethod").is_empty()
    }

    /// A token's secret, or those in an auth method's configuration.
    pub(crate) fn secrets(&self) -> Vec<&str> {
        let own = Some(self.text("SecretID"));
        let own = own.filter(|secret| !["", HIDDEN, "anonymous"].contains(secret));
        own.into_iter()
            .chain(secrets_within(self.get("Config")))
            .collect()
    }
}

impl From<Object> for Json {
    fn from(object: Object) -> Self {
        Self::Object(object.0)
    }
}

pub(super) fn text(value: &Json) -> &str {
    value.as_str().unwrap_or_default()
}

/// Empty lists come back absent or null.
pub(super) fn list(value: &Json) -> &[Json] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Whether a field of this value may as well be left out.
pub(crate) fn is_blank(value: &Json) -> bool {
    match value {
        Json::Null => true,
        Json::String(text) => text.is_empty(),
        Json::Array(items) => items.is_empty(),
        Json::Object(fields) => fields.is_empty(),
        Json::Bool(_) | Json::Number(_) => false,
    }
}

/// `ServiceAccountJWT`, `OIDCClientSecret`, and the `PemKey` of an OIDC client assertion.
pub(crate) fn is_secret_key(key: &str) -> bool {
    let key = key.to_lowercase().replace('_', "");
    ["jwt", "secret", "pemkey"]
        .iter()
        .any(|ending| key.ends_with(ending))
}

fn secrets_within(config: &Json) -> Vec<&str> {
    let entries = config.as_object().into_iter().flatten();
    entries
        .flat_map(|(key, value)| match value.as_str() {
            Some(secret) if is_secret_key(key) && !secret.is_empty() => vec![secret],
            _ => secrets_within(value),
        })
        .collect()
}

pub(crate) fn is_built_in(id: &str) -> bool {
    id.starts_with(BUILT_IN_PREFIX)
}

pub(crate) fn is_uuid(text: &str) -> bool {
    text.len() == uuid::fmt::Hyphenated::LENGTH && uuid::Uuid::try_parse(text).is_ok()
}

/// Refuses what Consul would not take as a new token's accessor or secret, without quoting it.
pub(crate) fn require_new_id(parameter: &str, id: &str) -> Result<()> {
    let fault = match (is_uuid(id), is_built_in(id)) {
        (false, _) => "must be a UUID",
        (true, true) => "is a UUID that Consul keeps for itself",
        (true, false) => return Ok(()),
    };
    Err(Failure::new(format!("`{parameter}` {fault}"))
        .remedy("make one with `uuidgen`")
        .parameter(parameter))
}
