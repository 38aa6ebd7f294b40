//! One write to a cloud: an object before and after.

use serde_json::Value as Json;
use uuid::Uuid;

use super::kind::Write;
use super::object::plain;
use super::{Field, Kind, Object, is_blank};
use crate::{Diff, MASK};

const PLANNED_ID_START: &str = "00000000-";
/// Consul's built-in objects have IDs that start so.
const BUILT_IN_ID_START: &str = "00000000-0000-0000-";

#[derive(Debug, Clone, PartialEq)]
pub struct Change {
    pub kind: &'static Kind,
    /// `None` for a creation.
    pub before: Option<Object>,
    /// `None` for a deletion. For an update it is the whole object, with the new values in place.
    pub after: Option<Object>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operation {
    Create,
    Update,
    Delete,
}

impl Operation {
    pub fn between(before: Option<&Object>, after: Option<&Object>) -> Self {
        match (before, after) {
            (None, _) => Self::Create,
            (Some(_), Some(_)) => Self::Update,
            (Some(_), None) => Self::Delete,
        }
    }
}

impl Change {
    pub fn create(kind: &'static Kind, fields: Object) -> Self {
        Self {
            kind,
            before: None,
            after: Some(fields),
        }
    }

    pub fn update(kind: &'static Kind, before: Object, after: Object) -> Self {
        Self {
            kind,
            before: Some(before),
            after: Some(after),
        }
    }

    pub fn delete(kind: &'static Kind, object: Object) -> Self {
        Self {
            kind,
            before: Some(object),
            after: None,
        }
    }

    pub fn operation(&self) -> Operation {
        Operation::between(self.before.as_ref(), self.after.as_ref())
    }

    /// A field of the object as it will be, or as it was if it is deleted.
    pub fn get(&self, field: &str) -> &Json {
        self.object().map_or(&Json::Null, |it| it.get(field))
    }

    /// As [`Change::get`]; empty if the field is not text.
    pub fn text(&self, field: &str) -> &str {
        self.get(field).as_str().unwrap_or_default()
    }

    /// Empty for a creation that leaves the ID to the server.
    pub fn id(&self) -> &str {
        self.text(self.kind.id)
    }

    pub fn key(&self) -> String {
        let key = self.object().map(|object| self.kind.key_of(object));
        key.unwrap_or_default()
    }

    /// The object as it will be, or as it was if it is deleted.
    pub fn object(&self) -> Option<&Object> {
        self.after.as_ref().or(self.before.as_ref())
    }

    /// The fields that it sets: all of a creation's, and those that differ for an update.
    pub fn differences(&self) -> Object {
        let mut fields = self.after.clone().unwrap_or_default();
        if let Some(before) = &self.before {
            fields.0.retain(|name, value| before.get(name) != value);
        }
        fields
    }

    /// The change that undoes this one, once it is made. What only the server sets stays out of it.
    pub fn inverse(&self) -> Self {
        let fields = self.kind.fields.iter();
        let after = self.before.as_ref().map(|before| match &self.after {
            Some(after) => {
                let mut restored = after.clone();
                for field in fields.filter(|field| field.write == Write::Update) {
                    if before.get(field.name) != after.get(field.name) {
                        restored.set(field.name, before.get(field.name).clone());
                    }
                }
                restored
            }
            None => {
                let is_set = |field: &&Field| match before.get(field.name) {
                    Json::Null => field.null_counts,
                    // Even an empty `binding:profile` needs the service role.
                    Json::Object(entries) => !entries.is_empty(),
                    _ => true,
                };
                let restored = fields.filter(|field| field.is_writable()).filter(is_set);
                let entry = |field: &Field| (field.name.into(), before.get(field.name).clone());
                Object(restored.map(entry).collect())
            }
        });
        Self {
            kind: self.kind,
            before: self.after.clone(),
            after,
        }
    }

    /// What `--diff` shows: the fields under their parameters' names, with no secret.
    /// `name_of` gives the name that stands for an ID.
    pub fn diff(&self, subject: String, name_of: &dyn Fn(&str) -> Option<String>) -> Diff {
        Diff::Text {
            subject,
            before: self.render(self.before.as_ref(), name_of),
            after: self.render(self.after.as_ref(), name_of),
        }
    }

    fn render(&self, object: Option<&Object>, name_of: &dyn Fn(&str) -> Option<String>) -> String {
        let Some(object) = object else {
            return String::new();
        };
        let declared = self.kind.fields.iter().filter(|field| field.is_writable());
        let mut names = Vec::from_iter(declared.map(|field| field.name));
        let differences = self.differences();
        if self.operation() == Operation::Update {
            let undeclared = differences.0.keys().map(String::as_str);
            names.extend(undeclared.filter(|name| self.kind.field(name).is_none()));
        }
        let mut lines = String::new();
        for name in names {
            let field = self.kind.field(name);
            let label = field.map_or(name, |field| field.parameter);
            match object.get(name) {
                value if is_blank(value) => {}
                _ if field.is_some_and(|field| field.is_secret) => {
                    lines += &format!("{label}: {MASK}\n");
                }
                Json::Array(items) => {
                    lines += &format!("{label}:\n");
                    let line = |item| format!("  {}\n", in_words(item, name_of));
                    lines.extend(items.iter().map(line));
                }
                value => lines += &format!("{label}: {}\n", in_words(value, name_of)),
            }
        }
        lines
    }

    /// The ID that stands for a new object's in check mode. `twin` counts those with the same key.
    pub fn planned_id(&self, twin: usize) -> String {
        let address = format!("{} {} {twin}", self.kind.name, self.key());
        let derived = Uuid::new_v5(&Uuid::NAMESPACE_OID, address.as_bytes());
        Uuid::from_u128(derived.as_u128() & (u128::MAX >> 32)).to_string()
    }
}

/// Whether this is the ID of an object that a check run has only planned.
pub fn is_planned_id(id: &str) -> bool {
    id.starts_with(PLANNED_ID_START)
        && !id.starts_with(BUILT_IN_ID_START)
        && Uuid::try_parse(id).is_ok_and(|id| id.get_version_num() == 5)
}

fn in_words(value: &Json, name_of: &dyn Fn(&str) -> Option<String>) -> String {
    match value {
        Json::String(text) => name_of(text).unwrap_or_else(|| text.clone()),
        Json::Array(items) => {
            let words = items.iter().map(|item| in_words(item, name_of));
            format!("[{}]", Vec::from_iter(words).join(", "))
        }
        // A link.
        Json::Object(fields) if fields.contains_key("Name") => plain(&value["Name"]),
        Json::Object(fields) => {
            let given = fields.iter().filter(|(_, value)| !is_blank(value));
            let words = given.map(|(name, value)| format!("{name}={}", in_words(value, name_of)));
            Vec::from_iter(words).join(" ")
        }
        other => plain(other),
    }
}
