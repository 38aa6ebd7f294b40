//! Edits of a file's content, as pure functions. They keep every byte that they are not asked to
//! change, whether or not it is UTF-8.

pub(super) mod block;
pub(super) mod encoding;
pub(super) mod ini;
pub(super) mod line;
pub(super) mod substitute;

use std::borrow::Cow;

use gatewright_api::{Failure, Result};
use gatewright_data::regex::{Flags, Regex};

/// The private-use characters from here on stand for the bytes of what is not UTF-8.
const RAW_BYTES: u32 = 0x10_ff00;

/// Any bytes as text that [`to_bytes`] turns back into exactly them.
pub(super) fn to_text(bytes: &[u8]) -> String {
    let raw = |byte: &u8| char::from_u32(RAW_BYTES + u32::from(*byte));
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for letter in chunk.valid().chars() {
            match raw_byte(letter) {
                Some(_) => text.extend(letter.to_string().as_bytes().iter().filter_map(raw)),
                None => text.push(letter),
            }
        }
        text.extend(chunk.invalid().iter().filter_map(raw));
    }
    text
}

pub(super) fn to_bytes(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    for letter in text.chars() {
        match raw_byte(letter) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(letter.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    bytes
}

fn raw_byte(letter: char) -> Option<u8> {
    u32::from(letter).checked_sub(RAW_BYTES)?.try_into().ok()
}

/// Compiles the value of a parameter.
pub(super) fn pattern(parameter: &str, source: &str, flags: Flags) -> Result<Regex> {
    Regex::new(source, flags).map_err(|error| Failure::from(error).parameter(parameter))
}

/// A file's lines, each with its own ending.
struct Lines<'a>(Vec<Cow<'a, str>>);

impl<'a> Lines<'a> {
    fn of(text: &'a str) -> Self {
        Self(text.split_inclusive('\n').map(Cow::from).collect())
    }

    fn len(&self) -> usize {
        self.0.len()
    }

    fn get(&self, index: usize) -> Option<&str> {
        self.0.get(index).map(AsRef::as_ref)
    }

    /// The first or the last line that passes a test.
    fn find(&self, first: bool, test: impl Fn(&str) -> Result<bool>) -> Result<Option<usize>> {
        let mut lines = self.0.iter().enumerate();
        while let Some((index, line)) = if first {
            lines.next()
        } else {
            lines.next_back()
        } {
            if test(line)? {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    /// Ends the line before `index`, if it is the file's last and has no ending.
    fn end_line_before(&mut self, index: usize, ending: &str) {
        let before = index.checked_sub(1).and_then(|at| self.0.get_mut(at));
        if let Some(line) = before.filter(|line| !line.ends_with('\n')) {
            line.to_mut().push_str(ending);
        }
    }

    fn insert(&mut self, index: usize, line: impl Into<Cow<'a, str>>) {
        self.end_line_before(index, "\n");
        self.0.insert(index.min(self.len()), line.into());
    }

    fn into_bytes(self) -> Vec<u8> {
        to_bytes(&self.0.concat())
    }
}

fn without_ending(line: &str) -> &str {
    line.trim_end_matches(['\r', '\n'])
}

/// Where new lines go.
#[derive(Debug, Clone)]
pub(super) enum Anchor {
    Start,
    End,
    After(Regex),
    Before(Regex),
}

impl Anchor {
    pub(super) fn new(after: Option<&str>, before: Option<&str>) -> Result<Self> {
        let flags = Flags::default();
        Ok(match (after, before) {
            (Some(_), Some(_)) => return Err(super::exclusive("insertbefore", "insertafter")),
            (Some("BOF"), _) | (_, Some("BOF")) => Self::Start,
            (Some("EOF"), _) | (None, None) => Self::End,
            (Some(after), _) => Self::After(pattern("insertafter", after, flags)?),
            (_, Some(before)) => Self::Before(pattern("insertbefore", before, flags)?),
        })
    }

    /// The index for a new line. A pattern that matches no line means the end.
    fn position(&self, lines: &Lines<'_>, first: bool) -> Result<usize> {
        let matching = |regex: &Regex| lines.find(first, |line| Ok(regex.search(line)?));
        let position = match self {
            Self::Start => Some(0),
            Self::End => None,
            Self::After(regex) => matching(regex)?.map(|index| index + 1),
            Self::Before(regex) => matching(regex)?,
        };
        Ok(position.unwrap_or(lines.len()))
    }
}

/// Short files of few letters, with mixed line endings and bytes that are not UTF-8.
#[cfg(test)]
fn any_file() -> impl proptest::strategy::Strategy<Value = Vec<u8>> {
    proptest::string::bytes_regex(r"(?-u)([ab=#\xff\x00 ]{0,4}(\n|\r\n)){0,6}[ab]{0,2}").unwrap()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::files::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_bytes_survive_being_text(
            noise: Vec<u8>,
            private in "[a\u{10ff00}-\u{10ffff}]{0,3}",
        ) {
            let bytes = [&noise, private.as_bytes()].concat();
            prop_assert_eq!(to_bytes(&to_text(&bytes)), bytes);
        }
    }
}
