//! Which objects of a kind to find.

use serde_json::Value as Json;

use super::object::plain;
use super::{Kind, Object};

/// By default, all that the caller can see.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Query {
    /// Each field must have one of its values. A list must contain one.
    pub filters: Vec<(String, Vec<String>)>,
    /// What only the server understands, such as which fields to send.
    pub options: Vec<(String, String)>,
}

impl Query {
    pub fn all() -> Self {
        Self::default()
    }

    pub fn with(self, field: &str, value: impl Into<String>) -> Self {
        self.with_any(field, [value])
    }

    /// [`Query::with`], if there is a value.
    pub fn with_some(self, field: &str, value: Option<impl Into<String>>) -> Self {
        match value {
            Some(value) => self.with(field, value),
            None => self,
        }
    }

    /// With no values it admits nothing, and costs no request.
    pub fn with_any(
        mut self,
        field: &str,
        values: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let values = values.into_iter().map(Into::into).collect();
        self.filters.push((field.to_owned(), values));
        self
    }

    pub fn option(mut self, name: &str, value: impl Into<String>) -> Self {
        self.options.push((name.to_owned(), value.into()));
        self
    }

    /// The objects that have the same key as this one.
    pub fn by_key(kind: &Kind, object: &Object) -> Self {
        let add = |query: Self, field: &&str| query.with(field, plain(object.get(field)));
        kind.key.iter().fold(Self::all(), add)
    }

    /// The values that a field is limited to.
    pub fn values(&self, field: &str) -> Option<&[String]> {
        let filter = self.filters.iter().find(|(name, _)| name == field);
        filter.map(|(_, values)| values.as_slice())
    }

    /// The value of a field that is limited to one.
    pub fn value(&self, field: &str) -> Option<&str> {
        match self.values(field)? {
            [only] => Some(only),
            _ => None,
        }
    }

    pub fn admits_nothing(&self) -> bool {
        self.filters.iter().any(|(_, values)| values.is_empty())
    }

    pub fn admits(&self, kind: &Kind, object: &Object) -> bool {
        self.filters.iter().all(|(field, values)| {
            let is_wanted = |held: String| {
                let held = kind.folded(field, held);
                values.contains(&held)
                    || values
                        .iter()
                        .any(|it| kind.folded(field, it.into()) == held)
            };
            searchable(object.get(field)).any(is_wanted)
        })
    }
}

/// The texts that a filter finds a field by.
pub(super) fn searchable(value: &Json) -> impl Iterator<Item = String> {
    let values = value.as_array().map(Vec::as_slice);
    values
        .unwrap_or(std::slice::from_ref(value))
        .iter()
        .map(plain)
}
