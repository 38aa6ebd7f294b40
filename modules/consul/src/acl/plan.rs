//! From the object that exists and the fields that a task gives, the one write that is needed.

use gatewright_api::{Failure, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::object::{is_blank, require_new_id};
use super::sameness::{carry_over, is_same};
use super::{Kind, Object, grants};

/// Set by the server, and never sent back.
const SERVERS_OWN: [&str; 5] = [
    "CreateIndex",
    "ModifyIndex",
    "CreateTime",
    "Hash",
    "SecretID",
];

/// Fields that only a new object takes, and that are not compared afterwards.
const AT_CREATION: [&str; 2] = ["AccessorID", "ExpirationTTL"];

/// Fields that cannot change, with their parameters.
const FIXED: [(&str, &str); 4] = [
    ("SecretID", "secret_id"),
    ("Local", "local"),
    ("Type", "type"),
    ("AuthMethod", "auth_method"),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Presence {
    Present,
    Absent,
}

#[derive(Debug, Clone)]
pub(crate) struct Wanted {
    pub(crate) kind: Kind,
    pub(crate) presence: Presence,
    /// Only those that the task gives. The others are left as they are.
    pub(crate) fields: Object,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Change {
    Create(Object),
    Update { id: String, body: Object },
    Remove { id: String },
}

impl Wanted {
    pub(crate) fn plan(&self, existing: Option<&Object>) -> Result<Option<Change>> {
        let id = |object: &Object| object.text(self.kind.id_field()).to_owned();
        Ok(match (self.presence, existing) {
            (Presence::Absent, None) => None,
            (Presence::Absent, Some(object)) => Some(Change::Remove { id: id(object) }),
            (Presence::Present, None) => Some(Change::Create(self.creation()?)),
            (Presence::Present, Some(object)) => self.update(object)?.map(|body| Change::Update {
                id: id(object),
                body,
            }),
        })
    }

    pub(crate) fn gives_rights(&self) -> bool {
        grants::FIELDS.iter().any(|field| self.fields.has(field))
    }

    pub(crate) fn changes_rights_of(&self, existing: &Object) -> bool {
        self.differences(existing)
            .any(|field| grants::FIELDS.contains(&field))
    }

    fn differences(&self, existing: &Object) -> impl Iterator<Item = &str> {
        let fields = self.fields.0.keys().map(String::as_str);
        fields
            .filter(|field| !AT_CREATION.contains(field))
            .filter(|field| !is_same(field, existing.get(field), self.fields.get(field)))
    }

    fn creation(&self) -> Result<Object> {
        let required: &[_] = match self.kind {
            Kind::AuthMethod => &[("Type", "type"), ("Config", "config")],
            Kind::BindingRule => &[("BindType", "bind_type"), ("BindName", "bind_name")],
            Kind::Policy | Kind::Role | Kind::Token => &[],
        };
        for (field, parameter) in required {
            if is_blank(self.fields.get(field)) {
                let message =
                    format!("it does not exist, and cannot be made without `{parameter}`");
                return Err(Failure::new(message).remedy(format!("add `{parameter}`")));
            }
        }
        for (field, parameter) in [("AccessorID", "accessor_id"), ("SecretID", "secret_id")] {
            if self.fields.has(field) {
                require_new_id(parameter, self.fields.text(field))?;
            }
        }
        let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_/".contains(letter);
        if !self.fields.text("Name").chars().all(is_allowed) {
            return Err(Failure::new("Consul takes no such name")
                .remedy("use letters, digits, `-` and `_`")
                .parameter("name"));
        }
        Ok(without_blanks(self.fields.clone()))
    }

    fn update(&self, existing: &Object) -> Result<Option<Object>> {
        let mut body = existing.clone();
        for field in self.differences(existing) {
            if let Some((_, parameter)) = FIXED.iter().find(|(fixed, _)| *fixed == field) {
                let noun = self.kind.noun();
                let message = format!("it exists with another `{parameter}`, which cannot change");
                return Err(Failure::new(message)
                    .remedy(format!(
                        "remove the {noun} first, or leave `{parameter}` out"
                    ))
                    .parameter(parameter));
            }
            let value = carry_over(field, existing.get(field), self.fields.get(field));
            body.set(field, value);
        }
        if body == *existing {
            return Ok(None);
        }
        // Only a templated policy may have variables, so the old ones must not be sent back.
        if body.text("BindType") != existing.text("BindType") && !self.fields.has("BindVars") {
            body.0.shift_remove("BindVars");
        }
        body.0
            .retain(|field, _| !SERVERS_OWN.contains(&field.as_str()));
        Ok(Some(without_blanks(body)))
    }
}

/// A PUT erases what it leaves out, and a server refuses a field it does not know even when empty.
fn without_blanks(mut object: Object) -> Object {
    object.0.retain(|_, value| !is_blank(value));
    object
}

impl Change {
    /// The result's `operation`.
    pub(crate) fn operation(&self) -> &'static str {
        match self {
            Self::Create(_) => "create",
            Self::Update { .. } => "update",
            Self::Remove { .. } => "remove",
        }
    }

    /// The object after this change, but for what only the server can add.
    pub(crate) fn pretend(&self, existing: Option<&Object>) -> Option<Object> {
        match self {
            Self::Create(body) => Some(body.clone()),
            Self::Update { body, .. } => {
                let secret = existing.and_then(|object| object.0.get("SecretID"));
                Some(body.clone().with("SecretID", secret.cloned()))
            }
            Self::Remove { .. } => None,
        }
    }
}
