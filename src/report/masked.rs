//! Values as masked JSON, written as they are walked: a result can have millions of lines.

use std::borrow::Cow;
use std::collections::BTreeMap;

use gatewright_api::MASK;
use gatewright_data::{Kind, Value};
use serde::ser::SerializeSeq;
use serde::{Serialize, Serializer};
use serde_json::Value as Json;

use super::Masker;
use super::mask::MIN_SUBSTRING_LENGTH;

struct MaskedValue<'a> {
    value: &'a Value,
    masker: &'a Masker,
    is_command: bool,
}

/// The entries of a mapping, sorted by their masked keys.
#[derive(Serialize)]
pub(super) struct MaskedEntries<'a>(BTreeMap<String, MaskedValue<'a>>);

impl Masker {
    /// A value as JSON, with the keys of each mapping sorted.
    pub(crate) fn value(&self, value: &Value) -> Json {
        to_json(&self.masked(value))
    }

    pub(super) fn entries<'a>(
        &'a self,
        entries: impl Iterator<Item = (&'a Value, &'a Value)>,
    ) -> MaskedEntries<'a> {
        let entry = |(key, value): (&Value, &'a Value)| {
            let masked = MaskedValue {
                is_command: key.as_str() == Some("cmd"),
                ..self.masked(value)
            };
            (self.name(&key.to_json_key()).into_owned(), masked)
        };
        MaskedEntries(entries.map(entry).collect())
    }

    fn masked<'a>(&'a self, value: &'a Value) -> MaskedValue<'a> {
        MaskedValue {
            value,
            masker: self,
            is_command: false,
        }
    }

    /// Masks a command's words, including a secret with spaces that was split across several.
    fn command(&self, words: &[Value]) -> Json {
        let words: Vec<_> = words.iter().map(Value::to_string).collect();
        let one_by_one: Vec<_> = words.iter().map(|word| self.text(word)).collect();
        let line = words.join(" ");
        let whole = self.text(&line);
        if whole == one_by_one.join(" ") {
            return one_by_one.into();
        }
        whole.split(' ').collect()
    }

    fn is_secret_number(&self, number: &Value) -> bool {
        let is_secret =
            |digits: &str| digits.len() >= MIN_SUBSTRING_LENGTH && self.text(digits) == MASK;
        self.has_secrets() && is_secret(&number.to_string())
    }
}

impl<'a> MaskedEntries<'a> {
    pub(super) fn contains(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub(super) fn get(&self, name: &str) -> Json {
        self.0.get(name).map(to_json).unwrap_or_default()
    }

    /// An entry that is text, or else nothing.
    pub(super) fn text(&self, name: &str) -> Cow<'a, str> {
        let text = |it: &MaskedValue<'a>| Some(it.masker.text(it.value.as_str()?));
        self.0.get(name).and_then(text).unwrap_or_default()
    }

    pub(super) fn remove(&mut self, name: &str) -> bool {
        self.0.remove(name).is_some()
    }

    pub(super) fn to_json(&self) -> Json {
        to_json(self)
    }
}

fn to_json(masked: &impl Serialize) -> Json {
    // Every key is text, so this cannot fail.
    serde_json::to_value(masked).unwrap_or_default()
}

impl Serialize for MaskedValue<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Self { value, masker, .. } = *self;
        match value.kind() {
            Kind::List(words) if self.is_command => masker.command(words).serialize(out),
            Kind::List(items) => {
                let mut list = out.serialize_seq(None)?;
                for item in items.values() {
                    list.serialize_element(&masker.masked(&item))?;
                }
                list.end()
            }
            Kind::Map(map) => masker.entries(map.iter()).serialize(out),
            Kind::Int(_) | Kind::Float(_) | Kind::Date(_) if masker.is_secret_number(value) => {
                out.serialize_str(MASK)
            }
            Kind::Str(text) => out.serialize_str(&masker.text(text)),
            Kind::Bytes(_) => out.serialize_str(&masker.text(&value.to_string())),
            _ => value.to_json().serialize(out),
        }
    }
}
