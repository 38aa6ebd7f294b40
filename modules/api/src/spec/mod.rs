//! A module's parameters, derived from its `Args` struct.
//!
//! | to declare | write on the field |
//! | --- | --- |
//! | help | a doc comment |
//! | optional | `Option<T>`: unset and null are `None`; an empty list or text stays empty |
//! | a default | `#[schemars(extend("default" = 8500))]`, or `#[serde(default)]` |
//! | aliases | `#[schemars(extend("x-aliases" = ["dest"]))]` |
//! | secrets inside a value of any shape | `#[schemars(extend("x-secret-keys" = true))]` |
//! | a list that empty text must not clear | `#[schemars(extend("x-refuses-blank" = true))]` |
//! | choices | an enum of unit variants |
//! | a secret | the type [`Secret`](crate::Secret) |
//! | any value, null too | `serde_json::Value` |
//! | a file's content | [`Content`] |
//! | shared parameters | `#[serde(flatten)]` |

mod coerce;
mod schema;

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::Value as Json;

use crate::{Fields, MASK};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Spec {
    pub description: String,
    pub parameters: Vec<Parameter>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Parameter {
    pub name: String,
    pub aliases: Vec<String>,
    pub help: String,
    pub shape: Shape,
    pub required: bool,
    /// Empty text is an error, and not an empty list: a blank variable would widen or clear.
    pub refuses_blank: bool,
    /// Whether the value, of any shape, may have keys that name secrets.
    pub has_secret_keys: bool,
    pub default: Option<Json>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Shape {
    Text,
    Secret,
    Content,
    Switch,
    Integer {
        minimum: Option<i128>,
        maximum: Option<i128>,
    },
    Number,
    Choice(Vec<String>),
    List(Box<Shape>),
    /// A mapping with keys of the user's choice.
    Mapping(Box<Shape>),
    /// A mapping with parameters of its own.
    Nested(Spec),
    Any,
}

impl Spec {
    /// The parameter with this name or alias.
    pub fn parameter(&self, name: &str) -> Option<&Parameter> {
        self.parameters
            .iter()
            .find(|parameter| parameter.names().any(|known| known == name))
    }

    /// Every parameter with its value or null, and no secret.
    pub(crate) fn module_args(&self, fields: &Fields) -> Json {
        let shown = |parameter: &Parameter| {
            let value = fields
                .get(&parameter.name)
                .map(|value| parameter.shape.shown(value));
            (parameter.name.clone(), value.unwrap_or_default())
        };
        self.parameters.iter().map(shown).collect()
    }
}

impl Parameter {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.name)
            .chain(&self.aliases)
            .map(String::as_str)
    }
}

impl Shape {
    /// Whether a value of this shape is, or may contain, a secret.
    pub fn holds_secret(&self) -> bool {
        match self {
            Self::Secret => true,
            Self::List(inner) | Self::Mapping(inner) => inner.holds_secret(),
            Self::Nested(spec) => spec
                .parameters
                .iter()
                .any(|inner| inner.shape.holds_secret()),
            _ => false,
        }
    }

    fn shown(&self, value: &Json) -> Json {
        match (self, value) {
            (Self::Secret | Self::Content, _) => MASK.into(),
            (Self::Nested(spec), Json::Object(fields)) => spec.module_args(fields),
            (Self::List(inner), Json::Array(items)) => {
                items.iter().map(|item| inner.shown(item)).collect()
            }
            (Self::Mapping(inner), Json::Object(fields)) => fields
                .iter()
                .map(|(key, item)| (key.clone(), inner.shown(item)))
                .collect(),
            _ => value.clone(),
        }
    }
}

/// The bytes of a file or a request. A list or mapping is written as Python's JSON.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(from = "TextOrBytes")]
pub struct Content(pub Vec<u8>);

#[derive(Deserialize)]
#[serde(untagged)]
enum TextOrBytes {
    Text(String),
    Bytes(Vec<u8>),
}

impl From<TextOrBytes> for Content {
    fn from(content: TextOrBytes) -> Self {
        match content {
            TextOrBytes::Text(text) => Self(text.into_bytes()),
            TextOrBytes::Bytes(bytes) => Self(bytes),
        }
    }
}

impl JsonSchema for Content {
    fn schema_name() -> Cow<'static, str> {
        "Content".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "format": "content" })
    }
}
