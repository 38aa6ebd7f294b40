//! An object as `--diff` shows it: under its parameters' names, with rule text line by line, links
//! by name, lists in order, and no secret.

use gatewright_api::MASK;
use gatewright_api::is_secret_key;
use gatewright_api::store::{Field, Kind, Object, is_blank, is_planned_id};
use serde_json::Value as Json;

use super::parse_duration;
use super::same::{folded, in_words, text};

/// The two sides of a diff. A missing object is empty text.
pub(crate) fn sides(
    kind: &Kind,
    before: Option<&Object>,
    after: Option<&Object>,
) -> (String, String) {
    let old = before.map(|object| render(kind, object, None));
    let new = after.map(|object| render(kind, object, before));
    (old.unwrap_or_default(), new.unwrap_or_default())
}

/// The fields that diffs and exports show.
pub(crate) fn shown(kind: &Kind) -> impl Iterator<Item = &'static Field> {
    let fields = kind.fields.iter();
    fields.filter(|field| !["SecretID", "ExpirationTTL"].contains(&field.name))
}

fn render(kind: &Kind, object: &Object, earlier: Option<&Object>) -> String {
    let mut out = String::new();
    for &Field {
        name,
        parameter: label,
        ..
    } in shown(kind)
    {
        match object.get(name) {
            value if is_blank(value) || value == false || is_planned_id(text(value)) => {}
            Json::Array(in_order) if name == "Permissions" => {
                out += &format!("{label}:\n");
                out.extend(in_order.iter().map(|item| format!("  {item}\n")));
            }
            value @ Json::Array(_) => {
                out += &format!("{label}:\n");
                out.extend(in_words(value).iter().map(|item| format!("  {item}\n")));
            }
            value @ Json::Object(_) => {
                out += &format!("{label}:\n");
                out += &mapping(value, earlier.map(|earlier| earlier.get(name)), "  ");
            }
            value => match parse_duration(text(value)).filter(|_| name == "MaxTokenTTL") {
                Some(time) => out += &format!("{label}: {}s\n", time.as_secs_f64()),
                None => out += &scalar(label, value, ""),
            },
        }
    }
    out
}

fn mapping(value: &Json, earlier: Option<&Json>, indent: &str) -> String {
    let earlier = earlier.map(folded).unwrap_or_default();
    let entry = |(key, value): (String, &Json)| {
        let was = earlier.get(&key).copied();
        match value {
            Json::Object(_) => {
                let inner = mapping(value, was, &format!("{indent}  "));
                format!("{indent}{key}:\n{inner}")
            }
            _ if !is_secret_key(&key) => scalar(&key, value, indent),
            _ if was.is_some_and(|was| was != value) => format!("{indent}{key}: {MASK} (new)\n"),
            _ => format!("{indent}{key}: {MASK}\n"),
        }
    };
    folded(value).into_iter().map(entry).collect()
}

fn scalar(label: &str, value: &Json, indent: &str) -> String {
    match value.as_str() {
        Some(text) if label == "rules" || text.contains('\n') => {
            // YAML's marks, so that a last newline that comes or goes can be seen.
            let mark = if text.ends_with('\n') { "|" } else { "|-" };
            let lines = text.split_terminator('\n');
            let lines: String = lines.map(|line| format!("{indent}  {line}\n")).collect();
            format!("{indent}{label}: {mark}\n{lines}")
        }
        Some(text) => format!("{indent}{label}: {text}\n"),
        None => format!("{indent}{label}: {value}\n"),
    }
}
