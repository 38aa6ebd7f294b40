//! A change as plans and journals store it.

mod plan;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub use plan::{Meaning, SavedPlan};

use crate::store::{Change, Kind, Object, Operation};
use crate::{Failure, Result};

#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
pub struct Record {
    /// The identity of the server.
    pub server: String,
    /// The API that has the kind. Keystone and Consul both have a `role`.
    pub service: String,
    pub kind: String,
    /// The object in words, as in `security group shop/web`.
    pub label: String,
    pub before: Option<Object>,
    pub after: Option<Object>,
    /// The fields that the task sets, as it gives them.
    pub sets: Object,
    /// The names of the objects that it refers to, by ID.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub names: BTreeMap<String, String>,
    /// What a deletion takes with it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub takes: Vec<Record>,
    /// In a plan: the server makes this change by itself, as with a new group's default rules.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_implied: bool,
}

impl Record {
    pub fn operation(&self) -> Operation {
        Operation::between(self.before.as_ref(), self.after.as_ref())
    }

    pub fn change(&self, kinds: &[&'static Kind]) -> Result<Change> {
        let kind = kinds
            .iter()
            .find(|kind| (kind.service, kind.name) == (&*self.service, &*self.kind));
        let kind = kind.ok_or_else(|| {
            Failure::new(format!("this gatewright knows no `{}`", self.kind))
                .remedy("use the release that wrote the file, or a later one")
        })?;
        Ok(Change {
            kind,
            before: self.before.clone(),
            after: self.after.clone(),
        })
    }
}

/// Shows that a file was edited or damaged. It is no signature: anybody can work it out.
pub fn checksum(content: &str) -> String {
    hex::encode(Sha256::digest(content))
}
