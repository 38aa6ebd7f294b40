//! An object as its server has it. It is JSON, so that fields we do not know survive an update.

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::Fields;

#[derive(Debug, Clone, Default, PartialEq, Deserialize, Serialize)]
pub struct Object(pub Fields);

impl Object {
    /// Sets a field, if a value is given.
    pub fn with(mut self, field: &str, value: Option<impl Into<Json>>) -> Self {
        if let Some(value) = value {
            self.set(field, value);
        }
        self
    }

    pub fn set(&mut self, field: &str, value: impl Into<Json>) {
        self.0.insert(field.to_owned(), value.into());
    }

    /// Null if the field is missing.
    pub fn get(&self, field: &str) -> &Json {
        self.0.get(field).unwrap_or(&Json::Null)
    }

    pub fn has(&self, field: &str) -> bool {
        self.0.contains_key(field)
    }

    /// Empty if the field is not text.
    pub fn text(&self, field: &str) -> &str {
        self.get(field).as_str().unwrap_or_default()
    }

    /// Empty if the field is not a list.
    pub fn list(&self, field: &str) -> &[Json] {
        self.get(field).as_array().map_or(&[], Vec::as_slice)
    }

    /// Zero if the field is not a count.
    pub fn number(&self, field: &str) -> u64 {
        self.get(field).as_u64().unwrap_or_default()
    }
}

impl From<Object> for Json {
    fn from(object: Object) -> Self {
        Self::Object(object.0)
    }
}

/// Anything but a mapping gives an object with no fields.
impl From<Json> for Object {
    fn from(value: Json) -> Self {
        match value {
            Json::Object(fields) => Self(fields),
            _ => Self::default(),
        }
    }
}

/// Whether a field of this value may as well be left out.
pub fn is_blank(value: &Json) -> bool {
    match value {
        Json::Null => true,
        Json::String(text) => text.is_empty(),
        Json::Array(items) => items.is_empty(),
        Json::Object(fields) => fields.is_empty(),
        Json::Bool(_) | Json::Number(_) => false,
    }
}

/// A value as it stands in a URL's query or in a key: text without its quotes, null as nothing.
pub(super) fn plain(value: &Json) -> String {
    match value {
        Json::Null => String::new(),
        Json::String(text) => text.clone(),
        other => other.to_string(),
    }
}
