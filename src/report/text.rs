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

/// Whether a terminal acts on this, or reorders text because of it.
fn drives_terminal(letter: char) -> bool {
    let reorders = matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders || letter.is_control() && !matches!(letter, '\n' | '\t')
}

/// Text with its control characters written as JSON writes them, so JSON stays valid too.
pub(crate) fn inert(text: &str) -> Cow<'_, str> {
    if !text.contains(drives_terminal) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '\r' => safe.push_str("\\r"),
            _ if drives_terminal(letter) => {
                let _ = write!(safe, "\\u{:04x}", u32::from(letter));
            }
            _ => safe.push(letter),
        }
    }
    safe.into()
}

/// Text that cannot start a line of its own, and so cannot pose as a status.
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
            inert("a\x1b[2J\r\u{9b}\u{202e}é\t\n"),
            "a\\u001b[2J\\r\\u009b\\u202eé\t\n"
        );
    }
}
