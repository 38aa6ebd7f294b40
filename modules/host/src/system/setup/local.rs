//! `ansible_local`: the `*.fact` files of the host.

use serde_json::{Value as Json, json};

use super::readings::Readings;

pub(super) fn facts(readings: &Readings, folder: &str, warnings: &mut Vec<String>) -> Json {
    let mut local = json!({});
    for (section, text) in readings.reply.sections() {
        let text = &*gatewright_data::text::decode_lossily(text.as_bytes()).0;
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

/// Sections of `name = value`. Names lose their case, an indented line continues a value, and
/// `[DEFAULT]` fills in the other sections.
fn ini(text: &str) -> Option<Json> {
    let mut sections = serde_json::Map::new();
    let (mut section, mut last) = (None, None::<(String, usize)>);
    for raw in text.lines() {
        let line = raw.trim();
        let indent = raw.len() - raw.trim_start().len();
        if line.is_empty() || line.starts_with(['#', ';']) {
            continue;
        }
        if let Some((name, _)) = last.as_ref().filter(|(_, depth)| indent > *depth) {
            let value = sections.get_mut(section?)?.get_mut(name)?;
            *value = format!("{}\n{line}", value.as_str()?).into();
        } else if let Some(name) = line.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
            sections.entry(name).or_insert_with(|| json!({}));
            (section, last) = (Some(name), None);
        } else {
            let (name, value) = line.split_once(['=', ':'])?;
            let name = name.trim().to_lowercase();
            sections.get_mut(section?)?[&name] = value.trim().into();
            last = Some((name, indent));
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
