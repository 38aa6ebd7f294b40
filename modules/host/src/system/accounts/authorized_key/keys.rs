//! The lines of an authorized_keys file.

use std::collections::BTreeSet;
use std::fmt;

use crate::system::with_line;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Key<'a> {
    pub(super) options: &'a str,
    kind: &'a str,
    /// The key itself, by which two lines are the same key.
    blob: &'a str,
    pub(super) comment: &'a str,
}

/// Splits at the first `separator` outside double quotes.
fn split_unquoted(text: &str, is_separator: impl Fn(char) -> bool) -> (&str, &str) {
    let (mut is_quoted, mut previous) = (false, ' ');
    let end = text.find(|letter| {
        is_quoted ^= letter == '"' && previous != '\\';
        previous = letter;
        !is_quoted && is_separator(letter)
    });
    let (first, rest) = text.split_at(end.unwrap_or(text.len()));
    (first, rest.trim_start_matches(is_separator))
}

impl<'a> Key<'a> {
    pub(super) fn parse(line: &'a str) -> Option<Self> {
        let word = |text| split_unquoted(text, char::is_whitespace);
        let kinds = ["ssh-", "ecdsa-sha2-", "sk-", "rsa-sha2-", "webauthn-sk-"];
        let is_kind = |word: &str| kinds.iter().any(|start| word.starts_with(start));
        let line = line.trim();
        let (options, rest) = match word(line) {
            _ if line.starts_with('#') => return None,
            (first, _) if is_kind(first) => ("", line),
            split => split,
        };
        let (kind, rest) = word(rest);
        let (blob, comment) = word(rest);
        (is_kind(kind) && !blob.is_empty()).then_some(Self {
            options,
            kind,
            blob,
            comment,
        })
    }

    fn option_set(&self) -> BTreeSet<&str> {
        let mut rest = self.options;
        let options = std::iter::from_fn(|| {
            let option;
            (option, rest) = split_unquoted(rest, |letter| letter == ',');
            Some(option).filter(|option| !option.is_empty())
        });
        options.collect()
    }

    fn says_the_same(&self, other: &Self) -> bool {
        (self.kind, self.blob) == (other.kind, other.blob)
            && self.option_set() == other.option_set()
            && (self.comment.split_whitespace()).eq(other.comment.split_whitespace())
    }
}

impl fmt::Display for Key<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.options.is_empty() {
            write!(out, "{} ", self.options)?;
        }
        writeln!(out, "{} {} {}", self.kind, self.blob, self.comment)
    }
}

/// The file without these keys.
pub(super) fn without(text: &str, keys: &[Key<'_>]) -> String {
    let is_named = |found: Key<'_>| keys.iter().any(|key| key.blob == found.blob);
    let lines = text.split_inclusive('\n');
    lines
        .filter(|line| !Key::parse(line).is_some_and(is_named))
        .collect()
}

/// The file with these keys; a new or changed one goes last. `exclusive` drops all other lines.
pub(super) fn with(text: &str, keys: &[Key<'_>], exclusive: bool) -> String {
    // Of two lines for one key, the later one counts.
    let wanted = |blob: &str| keys.iter().rev().find(|key| key.blob == blob);
    let mut placed = BTreeSet::new();
    let mut edited = String::new();
    for line in text.split_inclusive('\n') {
        let stays = match Key::parse(line).and_then(|found| Some((wanted(found.blob)?, found))) {
            Some((key, found)) => key.says_the_same(&found) && placed.insert(key.blob),
            None => !exclusive,
        };
        edited.extend(stays.then_some(line));
    }
    let keys = keys.iter().filter_map(|key| wanted(key.blob));
    let missing = keys.filter(|key| placed.insert(key.blob));
    missing.map(Key::to_string).fold(edited, with_line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_type_inside_a_quoted_option_is_not_the_key() {
        let key = Key::parse(r#"command="echo \" ssh-rsa x, y",no-pty ssh-ed25519 AAAA a b"#);
        let key = key.unwrap();
        assert_eq!((key.blob, key.comment), ("AAAA", "a b"));
        assert_eq!(key.option_set().len(), 2);
    }

    #[test]
    fn an_unrestricted_twin_of_a_restricted_key_is_removed() {
        let keys = [Key::parse("no-pty ssh-rsa AAAA me").unwrap()];
        let edited = with(
            "ssh-rsa AAAA me\n# note\r\nno-pty ssh-rsa AAAA me",
            &keys,
            false,
        );
        assert_eq!(edited, "# note\r\nno-pty ssh-rsa AAAA me");
    }
}
