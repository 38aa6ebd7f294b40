//! Formats an error or warning: cause, location, remedy.

use gatewright_data::{Error, Origin, text};

use super::Masker;

const MAX_QUOTED_FILE_BYTES: u64 = 1 << 20;
const MAX_QUOTED_LINE_BYTES: usize = 160;

/// `label` is `ERROR` or `WARNING`.
pub(super) fn render(label: &str, error: &Error, masker: &Masker) -> String {
    // Indent continuation lines, so that a host's output cannot imitate a status line.
    let indented = |text: &str| text.trim_end().replace("\r\n", "\n").replace('\n', "\n  ");
    let mut text = format!("[{label}]: {}", indented(&masker.text(&error.message)));
    if let Some(origin) = &error.origin {
        text += &format!("\nOrigin: {}", masker.name(&origin.to_string()));
        if let Some(line) = quote(origin) {
            text += &format!("\n{:>6} | {}", origin.line(), masker.name(&line));
        }
    }
    if let Some(remedy) = &error.remedy {
        text += &format!("\nRemedy: {}", indented(&masker.name(remedy)));
    }
    text
}

/// The source line at `origin`. It is read from disk, so a vault stays encrypted.
fn quote(origin: &Origin) -> Option<String> {
    let index = origin.line().checked_sub(1)?;
    let found = std::fs::metadata(origin.path()).ok()?;
    if !found.is_file() || found.len() > MAX_QUOTED_FILE_BYTES {
        return None;
    }
    let content = text::decode(&std::fs::read(origin.path()).ok()?, origin.path()).ok()?;
    without_values(content.lines().nth(index)?)
}

/// A `key: value` line with the value removed if it could be a password not yet known to the run.
fn without_values(line: &str) -> Option<String> {
    let line = line.trim();
    let (key, value) = line
        .split_once(": ")
        .or(line.strip_suffix(':').zip(Some("")))?;
    let is_name = |character: char| character.is_ascii_alphanumeric() || "_.".contains(character);
    if !key.trim_start_matches("- ").chars().all(is_name) || line.len() > MAX_QUOTED_LINE_BYTES {
        return None;
    }
    let expression = value.trim().trim_matches(['"', '\'']).strip_prefix("{{");
    let expression = expression.and_then(|inside| inside.strip_suffix("}}"));
    let has_only_names = |expression: &str| {
        let mut words = expression.split([' ', '|', '(', ')', ',', '[', ']']);
        words.all(|word| word.chars().all(is_name) && !word.starts_with(char::is_numeric))
    };
    // A task's name is printed in its heading anyway.
    let is_task_name = key == "- name" && !value.contains(['{', '[', '#', '=']);
    if value.is_empty() || is_task_name || expression.is_some_and(has_only_names) {
        Some(line.to_owned())
    } else {
        Some(format!("{key}: ..."))
    }
}

#[cfg(test)]
mod tests {
    use super::without_values;

    #[test]
    fn a_quoted_line_shows_names_and_never_a_literal() {
        for (line, quoted) in [
            ("  - copy:", Some("- copy:")),
            (
                "  msg: \"{{ a.b | upper }}\"",
                Some("msg: \"{{ a.b | upper }}\""),
            ),
            ("  - name: The end", Some("- name: The end")),
            ("  pasword: hunter2", Some("pasword: ...")),
            ("  pin: \"{{ 1234 }}\"", Some("pin: ...")),
            ("  x: \"{{ a | default('hunter2') }}\"", Some("x: ...")),
            ("  x: {{ a }} hunter2 {{ b }}", Some("x: ...")),
            ("  - {password: hunter2, other: 1}", None),
            ("web ansible_password=hunter2 note='a: b'", None),
            ("hunter2", None),
        ] {
            assert_eq!(without_values(line).as_deref(), quoted, "{line}");
        }
    }
}
