//! One entry of the key-value store.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use gatewright_api::{Failure, Result};
use serde_json::Value as Json;

use crate::acl::Object;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Entry {
    pub(super) key: String,
    pub(super) value: Vec<u8>,
    pub(super) flags: u64,
    /// The session that holds its lock.
    pub(super) holder: Option<String>,
    /// As the server gave it, with its indexes. Empty for a key that is only planned.
    pub(super) stored: Object,
}

impl Entry {
    pub(super) fn new(key: &str) -> Self {
        Self {
            key: key.to_owned(),
            value: Vec::new(),
            flags: 0,
            holder: None,
            stored: Object::default(),
        }
    }

    pub(super) fn decode(stored: Object) -> Result<Self> {
        let value = STANDARD.decode(stored.text("Value"));
        Ok(Self {
            key: stored.text("Key").to_owned(),
            value: value.map_err(|_| Failure::new("Consul sent a value that is not base64"))?,
            flags: stored.number("Flags"),
            holder: stored.get("Session").as_str().map(str::to_owned),
            stored,
        })
    }

    pub(super) fn text(&self) -> String {
        String::from_utf8_lossy(&self.value).into_owned()
    }

    /// What a diff shows.
    pub(super) fn render(&self) -> String {
        let mut heading = format!("[{}]", self.key);
        if self.flags != 0 {
            heading += &format!(" flags {}", self.flags);
        }
        if let Some(holder) = &self.holder {
            heading += &format!(" locked by {holder}");
        }
        format!("{heading}\n{}\n", self.text())
    }
}

impl From<&Entry> for Json {
    fn from(entry: &Entry) -> Self {
        let mut shown = entry.stored.clone();
        shown.set("Key", entry.key.as_str());
        shown.set("Flags", entry.flags);
        shown.set("Value", (!entry.value.is_empty()).then(|| entry.text()));
        shown.0.shift_remove("Session");
        shown.with("Session", entry.holder.clone()).into()
    }
}
