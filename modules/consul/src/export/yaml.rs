//! Writes the server's data as YAML that a playbook reads back unchanged. Unlike the general
//! writer, it marks text that looks like a template `!unsafe`, and keeps rules as readable blocks.

use gatewright_api::Fields;
use gatewright_data::yaml::export::{is_printable, one_line, tag};
use serde_json::Value as Json;

pub(super) fn mapping(fields: &Fields, indent: usize) -> String {
    let pad = " ".repeat(indent);
    let entry = |(key, item): (&String, &Json)| {
        format!("{pad}{}:{}", one_line(key), value(item, indent + 2))
    };
    fields.iter().map(entry).collect()
}

/// All that follows a key's colon or a list's dash.
fn value(item: &Json, indent: usize) -> String {
    match item {
        Json::Object(fields) if !fields.is_empty() => format!("\n{}", mapping(fields, indent)),
        Json::Array(items) if !items.is_empty() => {
            let pad = " ".repeat(indent);
            let entry = |item| format!("{pad}- {}", value(item, indent + 2).trim_start());
            format!("\n{}", items.iter().map(entry).collect::<String>())
        }
        Json::String(text) if fits_block(text) => {
            let mark = if text.ends_with('\n') { "|" } else { "|-" };
            let line = |line: &str| match line {
                "" => "\n".to_owned(),
                _ => format!("{}{line}\n", " ".repeat(indent)),
            };
            let lines: String = text.lines().map(line).collect();
            format!(" {}{mark}\n{lines}", tag(text))
        }
        Json::String(text) => format!(" {}\n", one_line(text)),
        other => format!(" {other}\n"),
    }
}

fn fits_block(text: &str) -> bool {
    let is_clean = |line: &str| {
        !line.ends_with(char::is_whitespace)
            && line.chars().all(|next| next == '\t' || is_printable(next))
    };
    text.contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !text.ends_with("\n\n")
        && text.split('\n').all(is_clean)
}
