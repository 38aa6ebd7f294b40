//! A server's text, written so that a playbook reads it back as the same text.

use serde_json::Value as Json;

/// Words that YAML 1.1 reads as something other than text.
const KEYWORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];

/// A scalar that is safe in a block or flow mapping, and is never run as a template.
pub fn one_line(text: &str) -> String {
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

/// What goes before a text to keep it from being run as a template.
pub fn tag(text: &str) -> &'static str {
    if ["{{", "{%", "{#"].iter().any(|mark| text.contains(mark)) {
        "!unsafe "
    } else {
        ""
    }
}

/// Whether it may stand unescaped: YAML takes some for line breaks, and forbids others.
pub fn is_printable(next: char) -> bool {
    let special = ['\u{2028}', '\u{2029}', '\u{feff}', '\u{fffe}', '\u{ffff}'];
    !next.is_control() && !special.contains(&next)
}

/// A mapping in block style, in which text of several lines stays readable.
pub fn block_mapping(fields: &serde_json::Map<String, Json>, indent: usize) -> String {
    let pad = " ".repeat(indent);
    let entry = |(key, item): (&String, &Json)| {
        format!("{pad}{}:{}", one_line(key), value(item, indent + 2))
    };
    fields.iter().map(entry).collect()
}

/// All that follows a key's colon or a list's dash.
fn value(item: &Json, indent: usize) -> String {
    match item {
        Json::Object(fields) if !fields.is_empty() => {
            format!("\n{}", block_mapping(fields, indent))
        }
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::one_line;
    use crate::{Source, yaml};

    proptest! {
        #![proptest_config(crate::seeded(1000))]

        #[test]
        fn any_text_reads_back_as_itself_and_as_no_template(
            text in prop_oneof![
                "(?s).{0,12}",
                "[a-c ()={}%#:,'\"!&*\\[\\]\\\\\n-]{0,8}",
                "(?i)yes|no|null|~|0x1f|1e3|1_0|2024-01-01|1:30|\\.inf|=|<<",
            ]
        ) {
            let written = one_line(&text);
            let file = format!("block: {written}\nflow: {{key: {written}}}\n");
            let read = yaml::parse(&file, &Source::new("export")).unwrap();
            for value in [read.get("block"), read.get("flow").unwrap().get("key")] {
                prop_assert_eq!(value.unwrap().as_str(), Some(text.as_str()));
                prop_assert!(!value.unwrap().is_template());
            }
        }
    }
}
