//! Writes the server's data as YAML that a playbook reads back unchanged. Unlike the general
//! writer, it marks text that looks like a template `!unsafe`, and keeps rules as readable blocks.

use gatewright_api::Fields;
use serde_json::Value as Json;

const KEYWORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];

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

pub(super) fn one_line(text: &str) -> String {
    let is_safe = |next: char| next.is_ascii_alphanumeric() || " -_./()=".contains(next);
    let is_plain = text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.chars().all(is_safe)
        && !text.ends_with(' ')
        && !KEYWORDS.contains(&text.to_lowercase().as_str());
    if is_plain {
        return text.to_owned();
    }
    if text.contains('"') && text.chars().all(is_printable) {
        return format!("{}'{}'", tag(text), text.replace('\'', "''"));
    }
    let escaped = text.chars().map(|next| match next {
        '"' | '\\' => format!("\\{next}"),
        '\n' => "\\n".to_owned(),
        _ if is_printable(next) => next.to_string(),
        _ => format!("\\u{:04x}", u32::from(next)),
    });
    format!("{}\"{}\"", tag(text), escaped.collect::<String>())
}

fn tag(text: &str) -> &'static str {
    match ["{{", "{%", "{#"].iter().any(|mark| text.contains(mark)) {
        true => "!unsafe ",
        false => "",
    }
}

fn is_printable(next: char) -> bool {
    let special = ['\u{2028}', '\u{2029}', '\u{feff}', '\u{fffe}', '\u{ffff}'];
    !next.is_control() && !special.contains(&next)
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
