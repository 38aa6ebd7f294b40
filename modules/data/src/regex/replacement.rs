//! Python's replacement syntax: `\1`, `\g<name>` and escapes. A `$` means nothing.

use super::{Captures, Regex, dialect, group_named};
use crate::Error;

/// A replacement, checked against its pattern.
#[derive(Debug, Clone)]
pub struct Replacement(Vec<Piece>);

#[derive(Debug, Clone)]
enum Piece {
    Text(String),
    Group(usize),
}

impl Replacement {
    pub fn new(replacement: &str, regex: &Regex) -> Result<Self, Error> {
        let mut pieces = Vec::new();
        let mut rest = replacement;
        while let Some((text, escape)) = rest.split_once('\\') {
            let (piece, after) = read_escape(escape, regex)?;
            pieces.extend([Piece::Text(text.into()), piece]);
            rest = after;
        }
        pieces.push(Piece::Text(rest.into()));
        Ok(Self(pieces))
    }

    /// `match.expand`: a group that took no part is empty.
    pub fn expand(&self, found: &Captures<'_>) -> String {
        let texts = self.0.iter().map(|piece| match piece {
            Piece::Text(text) => text.as_str(),
            Piece::Group(index) => found.get(*index).unwrap_or_default(),
        });
        texts.collect()
    }
}

fn read_escape<'r>(escape: &'r str, regex: &Regex) -> Result<(Piece, &'r str), Error> {
    if let Some((letter, rest)) = dialect::octal(escape, false) {
        return Ok((Piece::Text(letter.into()), rest));
    }
    let digits = escape.bytes().take(2).take_while(u8::is_ascii_digit);
    let reference = match digits.count() {
        0 => escape.strip_prefix("g<").and_then(|on| on.split_once('>')),
        length => escape.split_at_checked(length),
    };
    if let Some((name, rest)) = reference {
        return Ok((Piece::Group(regex.group_index(name)?), rest));
    }
    let mut rest = escape.chars();
    let text = match rest.next() {
        Some('a') => '\x07'.into(),
        Some('b') => '\x08'.into(),
        Some('f') => '\x0c'.into(),
        Some('n') => '\n'.into(),
        Some('r') => '\r'.into(),
        Some('t') => '\t'.into(),
        Some('v') => '\x0b'.into(),
        Some('\\') => '\\'.into(),
        Some(other) if !other.is_ascii_alphabetic() => format!("\\{other}"),
        other => {
            let escape: String = other.into_iter().collect();
            return Err(
                Error::new(format!("the replacement has the bad escape `\\{escape}`"))
                    .remedy("double the backslash to keep it"),
            );
        }
    };
    Ok((Piece::Text(text), rest.as_str()))
}

impl Regex {
    /// The index of the group with this name or number.
    pub fn group_index(&self, name: &str) -> Result<usize, Error> {
        let index = name.parse().ok().or_else(|| group_named(&self.names, name));
        index
            .filter(|index| *index <= self.group_count())
            .ok_or_else(|| {
                Error::new(format!(
                    "the regular expression `{}` has no group `{name}`",
                    self.as_str()
                ))
                .remedy(r"before a digit, write a group as `\g<1>`")
            })
    }
}
