//! `ansible_local`: the `*.fact` files of the host.

use gatewright_data::ini::Item;
use serde_json::{Value as Json, json};

use super::readings::Readings;

pub(super) fn facts(readings: &Readings, folder: &str, warnings: &mut Vec<String>) -> Json {
    let mut local = json!({});
    for (section, text) in readings.reply.sections() {
        let (_, text) = gatewright_data::text::split_bom(text);
        let (file, fact) = match section.split_once(' ') {
            Some(("local", file)) => {
                let fact = serde_json::from_str(text).ok().or_else(|| ini(text));
                (file, fact.ok_or("is neither JSON nor INI"))
            }
            Some(("broken", file)) => (file, Err("failed, or cannot be read")),
            _ => continue,
        };
        local[file.strip_suffix(".fact").unwrap_or(file)] = fact.unwrap_or_else(|fault| {
            let message = format!("error loading facts: {folder}/{file} {fault}");
            warnings.push(message.clone());
            message.into()
        });
    }
    json!({ "local": local })
}

/// Keys are lower-cased, and `[DEFAULT]` fills in the other sections.
fn ini(text: &str) -> Option<Json> {
    let mut sections = serde_json::Map::new();
    let mut section = None;
    for (_, item) in gatewright_data::ini::parse(text) {
        match item {
            Item::Section(name) => {
                sections.entry(name).or_insert_with(|| json!({}));
                section = Some(name);
            }
            Item::Entry { key, value } => {
                sections.get_mut(section?)?[key.to_lowercase()] = value?.into()
            }
        }
    }
    if let Some(Json::Object(defaults)) = sections.shift_remove("DEFAULT") {
        for values in sections.values_mut().filter_map(Json::as_object_mut) {
            for (name, value) in &defaults {
                values.entry(name).or_insert_with(|| value.clone());
            }
        }
    }
    Some(sections.into())
}
