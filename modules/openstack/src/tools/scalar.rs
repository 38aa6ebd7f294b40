//! Text written so that a playbook reads it back as the same text.

/// Words that YAML 1.1 reads as something other than text.
const RESERVED: &[&str] = &["y", "n", "yes", "no", "on", "off", "true", "false", "null"];

/// A YAML scalar that is safe in a block or flow mapping, and is never run as a template.
pub(super) fn scalar(text: &str) -> String {
    let is_simple =
        |character: char| character.is_ascii_alphanumeric() || "-_./ ".contains(character);
    let is_plain = text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.chars().all(is_simple)
        && !text.ends_with(' ')
        && !RESERVED.contains(&text.to_ascii_lowercase().as_str());
    if is_plain {
        return text.to_owned();
    }
    let is_template = ["{{", "{%", "{#"].iter().any(|mark| text.contains(mark));
    let tag = if is_template { "!unsafe " } else { "" };
    format!("{tag}\"{}\"", text.chars().map(escaped).collect::<String>())
}

fn escaped(character: char) -> String {
    // YAML takes the first two for line breaks, and does not allow the others in a file.
    let is_special = matches!(
        character,
        '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
    );
    match character {
        '"' | '\\' => format!("\\{character}"),
        '\n' => "\\n".to_owned(),
        _ if is_special || character.is_control() => format!("\\u{:04x}", u32::from(character)),
        _ => character.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use gatewright_data::{Source, yaml};
    use proptest::prelude::*;

    use super::scalar;
    use crate::model::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_text_reads_back_as_itself_and_as_no_template(
            text in prop_oneof![
                "(?s).{0,12}",
                "[a-c {}%#:,'\"!&*\\[\\]\\\\\n-]{0,8}",
                "(?i)yes|no|null|~|0x1f|1e3|1_0|2024-01-01|1:30|\\.inf|=|<<",
            ]
        ) {
            let written = scalar(&text);
            let file = format!("block: {written}\nflow: {{key: {written}}}\n");
            let read = yaml::parse(&file, &Source::new("export")).unwrap();
            for value in [read.get("block"), read.get("flow").unwrap().get("key")] {
                prop_assert_eq!(value.unwrap().as_str(), Some(text.as_str()));
                prop_assert!(!value.unwrap().is_template());
            }
        }
    }
}
