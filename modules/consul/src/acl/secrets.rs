//! The secrets in ACL objects, and the rules for a token's IDs.

use gatewright_api::store::Object;
use gatewright_api::{Failure, Result, is_secret_key};
use serde_json::Value as Json;

/// What a caller without `acl:write` gets in place of a secret.
pub(crate) const HIDDEN: &str = "<hidden>";
const BUILT_IN_PREFIX: &str = "00000000-0000-0000-0000-0000000000";

/// Whether this token was made by a login, and so is not ours to manage.
pub(crate) fn is_from_login(token: &Object) -> bool {
    !token.text("AuthMethod").is_empty()
}

/// A token's secret, or those in an auth method's configuration.
pub(crate) fn secrets_of(object: &Object) -> Vec<&str> {
    let own = Some(object.text("SecretID"));
    let own = own.filter(|secret| !["", HIDDEN, "anonymous"].contains(secret));
    own.into_iter()
        .chain(secrets_within(object.get("Config")))
        .collect()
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
