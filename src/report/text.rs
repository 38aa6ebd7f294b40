//! Text made safe for a terminal, and Ansible's colours.

use std::borrow::Cow;
use std::fmt::Write;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Tone {
    Plain,
    Ok,
    Changed,
    Skipped,
    Failed,
    Unreachable,
    Warning,
    Verbose,
    Faint,
}

impl Tone {
    /// Adds one line's worth of text to `out`, in this colour if `is_coloured`.
    pub(super) fn paint(self, text: &str, is_coloured: bool, out: &mut String) {
        let code = match self {
            _ if !is_coloured || text.is_empty() => return out.push_str(text),
            Self::Plain => return out.push_str(text),
            Self::Ok => "0;32",
            Self::Changed => "0;33",
            Self::Skipped => "0;36",
            Self::Failed => "0;31",
            Self::Unreachable => "1;31",
            Self::Warning => "1;35",
            Self::Verbose => "0;34",
            Self::Faint => "1;30",
        };
        out.extend(["\x1b[", code, "m", text, "\x1b[0m"]);
    }
}

/// Whether a terminal would interpret this character, or reorder text because of it.
fn is_terminal_control(character: char) -> bool {
    let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders || character.is_control() && !matches!(character, '\n' | '\t')
}

/// Escapes control characters as JSON does, so that JSON output stays valid too.
pub(crate) fn escape_controls(text: &str) -> Cow<'_, str> {
    if !text.contains(is_terminal_control) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\r' => safe.push_str("\\r"),
            _ if is_terminal_control(character) => {
                let _ = write!(safe, "\\u{:04x}", u32::from(character));
            }
            _ => safe.push(character),
        }
    }
    safe.into()
}

/// Escapes line breaks, so that the text cannot imitate a status line.
pub(super) fn one_line(text: &str) -> Cow<'_, str> {
    if text.contains('\n') {
        text.replace('\n', "\\n").into()
    } else {
        text.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_become_text() {
        assert_eq!(
            escape_controls("a\x1b[2J\r\u{9b}\u{202e}é\t\n"),
            "a\\u001b[2J\\r\\u009b\\u202eé\t\n"
        );
    }
}
