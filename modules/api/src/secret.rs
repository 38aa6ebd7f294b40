//! Secrets: a type that cannot be printed, and the run's list of values to mask.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::RwLock;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Deserializer};

/// What stands in a report where a secret was.
pub const MASK: &str = "********";

/// Text with no `Display`. As the type of a parameter, it gets the value masked in every report.
#[derive(Debug, Clone)]
pub struct Secret(SecretString);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into().into())
    }

    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }
}

impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        self.expose() == other.expose()
    }
}

impl Eq for Secret {}

impl std::hash::Hash for Secret {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.expose().hash(state);
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        String::deserialize(from).map(Self::new)
    }
}

impl JsonSchema for Secret {
    fn schema_name() -> Cow<'static, str> {
        "Secret".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "writeOnly": true })
    }
}

/// Every secret that a run has seen. Clones share one list, which only grows.
#[derive(Clone, Default)]
pub struct Secrets(Arc<RwLock<Known>>);

#[derive(Default)]
struct Known {
    in_order: Vec<Secret>,
    set: HashSet<Secret>,
    credentials: HashSet<Secret>,
}

impl Secrets {
    /// Has a password, key or token masked in all later output, and kept out of the fact cache.
    pub fn conceal(&self, text: &str) {
        self.add(text, true);
    }

    /// Has `text` masked, and no more: what comes from a vault may as well be a host's address.
    pub fn mask(&self, text: &str) {
        self.add(text, false);
    }

    fn add(&self, text: &str, is_credential: bool) {
        let secret = Secret::new(text.trim());
        if secret.expose().is_empty() {
            return;
        }
        let mut known = self.0.write();
        if is_credential {
            known.credentials.insert(secret.clone());
        }
        if known.set.insert(secret.clone()) {
            known.in_order.push(secret);
        }
    }

    /// Whether this very text is one of the secrets.
    pub fn contains(&self, text: &str) -> bool {
        let known = self.0.read();
        !known.set.is_empty() && known.set.contains(&Secret::new(text.trim()))
    }

    /// The secrets that were given to [`Self::conceal`].
    pub fn credentials(&self) -> Vec<Secret> {
        let known = self.0.read();
        known.credentials.iter().cloned().collect()
    }

    /// How many there are. None is ever forgotten.
    pub fn count(&self) -> usize {
        self.0.read().in_order.len()
    }

    /// The secrets after the first `count`, so that a masker can catch up.
    pub fn since(&self, count: usize) -> Vec<Secret> {
        let known = self.0.read();
        known.in_order.get(count..).unwrap_or_default().to_vec()
    }
}
