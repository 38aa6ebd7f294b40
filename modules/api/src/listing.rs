//! The commands `list`, `show` and `delete` of one kind of object.

use serde_json::Value as Json;

use crate::Entry;
use crate::store::{Kind, Object, is_blank};
use crate::table::aligned;

pub struct Listing {
    /// The module below whose command they are. `delete` runs it with `state: absent`.
    pub module: &'static str,
    pub kind: &'static Kind,
    /// Usually the kind's `_info` module. A parameter `prefix` is written without a flag.
    pub list: Entry,
    /// Finds the one object that its parameter `name` names, or fails. Like `list`, it gets the
    /// kind's name if it has a parameter `kind`.
    pub show: Entry,
    /// Whether `show` returns `base64`, which the command `get` prints.
    pub has_value: bool,
}

impl Listing {
    /// A return value of `show`: the module's arguments that name the object, or else text that
    /// says why it must not be deleted under this name.
    pub const SELECTOR: &str = "selector";

    /// An object's fields for a person, without the empty ones. `name_of` gives the name for an ID.
    pub fn details(object: &Object, name_of: impl Fn(&str) -> Option<String>) -> Vec<String> {
        let mut rows = Vec::new();
        for (field, value) in object.0.iter().filter(|(_, value)| !is_blank(value)) {
            let lines: Vec<_> = match value {
                Json::Array(items) => items.iter().map(|it| inline(it, &name_of)).collect(),
                Json::String(text) if text.contains('\n') => {
                    let lines = text.trim_matches('\n').lines();
                    lines.map(|line| line.replace('\t', "  ")).collect()
                }
                _ => vec![inline(value, &name_of)],
            };
            let labels = std::iter::once(field.clone()).chain(std::iter::repeat(String::new()));
            rows.extend(labels.zip(lines).map(<[String; 2]>::from));
        }
        aligned(rows)
    }
}

fn inline(value: &Json, name_of: &impl Fn(&str) -> Option<String>) -> String {
    match value {
        Json::String(text) => match name_of(text) {
            Some(name) => format!("{text} ({name})"),
            None => text.clone(),
        },
        Json::Array(items) => Vec::from_iter(items.iter().map(|it| inline(it, name_of))).join(","),
        Json::Object(fields) => {
            let set = fields.iter().filter(|(_, value)| !is_blank(value));
            let pairs = set.map(|(key, value)| format!("{key}={}", inline(value, name_of)));
            Vec::from_iter(pairs).join(" ")
        }
        _ => value.to_string(),
    }
}
