//! The value that playbooks, variables and results are made of.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::{List, Map, Origin};

/// A value with its origin and trust. Cloning is cheap. Equality ignores origin and trust.
#[derive(Debug, Clone, Default)]
pub struct Value {
    kind: Kind,
    origin: Option<Origin>,
    trusted: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Kind {
    #[default]
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
    Str(Arc<str>),
    /// Content that is not UTF-8, such as `b64decode` can give.
    Bytes(Arc<[u8]>),
    /// A YAML date or timestamp, in ISO 8601 form.
    Date(Arc<str>),
    List(Arc<List>),
    Map(Arc<Map>),
    /// An inline `!vault` envelope, opened only when it is used.
    Sealed(Arc<str>),
    /// The `omit` placeholder, which removes whatever holds it.
    Omit,
}

impl Value {
    pub const NULL: Self = Self {
        kind: Kind::Null,
        origin: None,
        trusted: false,
    };

    /// Text that the playbook's author wrote, and that may therefore be run as a template.
    /// Every other constructor makes data.
    pub fn authored(text: impl Into<Arc<str>>) -> Self {
        Self {
            kind: Kind::Str(text.into()),
            origin: None,
            trusted: true,
        }
    }

    /// Text where the bytes are UTF-8, else the bytes themselves.
    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        match String::from_utf8(bytes) {
            Ok(text) => text.into(),
            Err(error) => Kind::Bytes(error.into_bytes().into()).into(),
        }
    }

    pub fn at(mut self, origin: impl Into<Option<Origin>>) -> Self {
        self.origin = origin.into();
        self
    }

    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    pub fn origin(&self) -> Option<&Origin> {
        self.origin.as_ref()
    }

    /// Whether this is text that the author wrote.
    pub fn is_trusted(&self) -> bool {
        self.trusted
    }

    /// Whether this is the author's text and holds Jinja markers, or starts by setting others.
    pub fn is_template(&self) -> bool {
        let marked = |text: &str| ["{{", "{%", "{#"].iter().any(|mark| text.contains(mark));
        let is_jinja = |text: &str| marked(text) || text.starts_with("#jinja2:");
        self.trusted && self.as_str().is_some_and(is_jinja)
    }

    /// Whether this is a template that only names a variable, such as `{{ db.password }}`.
    pub fn is_reference(&self) -> bool {
        let text = self.as_str().filter(|_| self.trusted);
        let inside = text.and_then(|text| text.strip_prefix("{{")?.strip_suffix("}}"));
        let is_in_name = |letter: char| letter.is_alphanumeric() || "_.".contains(letter);
        inside.map(str::trim).is_some_and(|name| {
            name.starts_with(char::is_alphabetic) && name.chars().all(is_in_name)
        })
    }

    /// Whether this was written in a file that is a vault.
    pub fn is_from_vault(&self) -> bool {
        self.origin.as_ref().is_some_and(Origin::is_encrypted)
    }

    /// The same value with all its text marked as the author's, or as data.
    pub fn with_trust(&self, trusted: bool) -> Self {
        let kind = match &self.kind {
            Kind::List(items) => Kind::List(Arc::new(
                items.iter().map(|item| item.with_trust(trusted)).collect(),
            )),
            Kind::Map(map) => {
                let entries = map
                    .iter()
                    .map(|(key, item)| (key.with_trust(trusted), item.with_trust(trusted)));
                Kind::Map(Arc::new(entries.collect()))
            }
            scalar => scalar.clone(),
        };
        let trusted = trusted && matches!(kind, Kind::Str(_));
        Self {
            kind,
            origin: self.origin.clone(),
            trusted,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Null)
    }

    pub fn is_omit(&self) -> bool {
        matches!(self.kind, Kind::Omit)
    }

    pub fn as_str(&self) -> Option<&str> {
        match &self.kind {
            Kind::Str(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_list(&self) -> Option<&[Self]> {
        match &self.kind {
            Kind::List(items) => Some(items),
            _ => None,
        }
    }

    pub fn as_map(&self) -> Option<&Map> {
        match &self.kind {
            Kind::Map(map) => Some(map),
            _ => None,
        }
    }

    /// The entry of a mapping.
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.as_map()?.get(key)
    }

    /// Python's truth: `"false"` is true.
    pub fn is_truthy(&self) -> bool {
        match &self.kind {
            Kind::Null | Kind::Omit => false,
            Kind::Bool(flag) => *flag,
            Kind::Int(number) => *number != 0,
            Kind::Float(number) => *number != 0.0,
            Kind::Str(text) => !text.is_empty(),
            Kind::Bytes(bytes) => !bytes.is_empty(),
            Kind::List(items) => !items.is_empty(),
            Kind::Map(map) => !map.is_empty(),
            Kind::Date(_) | Kind::Sealed(_) => true,
        }
    }

    /// A switch as Ansible reads arguments and keywords: `yes`, `on`, `y`, `t`, `1` and so on.
    pub fn to_switch(&self) -> Option<bool> {
        match &self.kind {
            Kind::Bool(flag) => Some(*flag),
            Kind::Str(text) => match text.trim().to_ascii_lowercase().as_str() {
                "true" | "yes" | "on" | "y" | "t" | "1" => Some(true),
                "false" | "no" | "off" | "n" | "f" | "0" => Some(false),
                _ => None,
            },
            _ => self
                .to_integer()
                .filter(|number| matches!(number, 0 | 1))
                .map(|bit| bit == 1),
        }
    }

    /// A whole number, also when written `"22"` or `22.0`.
    pub fn to_integer(&self) -> Option<i128> {
        let whole = |number: f64| (number.fract() == 0.0).then_some(number as i128);
        match &self.kind {
            Kind::Int(number) => Some(*number),
            Kind::Str(text) => text
                .trim()
                .parse()
                .ok()
                .or_else(|| whole(self.to_number()?)),
            _ => whole(self.to_number()?),
        }
    }

    /// A finite number, also when written as text.
    pub fn to_number(&self) -> Option<f64> {
        let number = match &self.kind {
            Kind::Int(number) => *number as f64,
            Kind::Float(number) => *number,
            Kind::Str(text) => text.trim().parse().ok()?,
            _ => return None,
        };
        number.is_finite().then_some(number)
    }

    /// What to call this value in an error, without showing it.
    pub fn type_name(&self) -> &'static str {
        match self.kind {
            Kind::Null => "null",
            Kind::Bool(_) => "a boolean",
            Kind::Int(_) | Kind::Float(_) => "a number",
            Kind::Str(_) => "text",
            Kind::Bytes(_) => "data that is not UTF-8",
            Kind::Date(_) => "a date",
            Kind::List(_) => "a list",
            Kind::Map(_) => "a mapping",
            Kind::Sealed(_) => "an encrypted value",
            Kind::Omit => "omit",
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind
    }
}

// A NaN key is never found again, as in Python.
impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match &self.kind {
            // Text hashes as a `str` does, so that a map can be asked with one.
            Kind::Str(text) | Kind::Date(text) | Kind::Sealed(text) => text.hash(state),
            Kind::Bool(flag) => flag.hash(state),
            Kind::Int(number) => number.hash(state),
            Kind::Bytes(bytes) => bytes.hash(state),
            Kind::List(items) => items.hash(state),
            Kind::Null | Kind::Float(_) | Kind::Map(_) | Kind::Omit => {}
        }
    }
}

impl From<Kind> for Value {
    fn from(kind: Kind) -> Self {
        Self {
            kind,
            origin: None,
            trusted: false,
        }
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Kind::Bool(flag).into()
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Kind::Int(number.into()).into()
    }
}

impl From<usize> for Value {
    fn from(number: usize) -> Self {
        Kind::Int(number as i128).into()
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        Kind::Float(number).into()
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Kind::Str(text.into()).into()
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Kind::Str(text.into()).into()
    }
}

impl From<Arc<str>> for Value {
    fn from(text: Arc<str>) -> Self {
        Kind::Str(text).into()
    }
}

impl From<&std::path::Path> for Value {
    fn from(path: &std::path::Path) -> Self {
        path.to_string_lossy().as_ref().into()
    }
}

impl From<Vec<Value>> for Value {
    fn from(items: Vec<Value>) -> Self {
        List::from(items).into()
    }
}

impl From<List> for Value {
    fn from(list: List) -> Self {
        Kind::List(Arc::new(list)).into()
    }
}

impl From<Map> for Value {
    fn from(map: Map) -> Self {
        Kind::Map(Arc::new(map)).into()
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(option: Option<T>) -> Self {
        option.map_or(Self::NULL, Into::into)
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        items
            .into_iter()
            .map(Into::into)
            .collect::<Vec<Self>>()
            .into()
    }
}
