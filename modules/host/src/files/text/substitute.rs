//! Every match of a pattern, in a whole text or between two marks.

use gatewright_api::Result;
use gatewright_data::regex::{Flags, Regex};

use super::pattern;

#[derive(Debug, Clone)]
pub(crate) struct Substitution<'a> {
    regex: Regex,
    replacement: &'a str,
    /// Its group `subsection` is the part of the text to work on.
    section: Option<Regex>,
}

impl<'a> Substitution<'a> {
    pub(crate) fn new(
        regexp: &str,
        replacement: &'a str,
        after: Option<&str>,
        before: Option<&str>,
    ) -> Result<Self> {
        let [after, before] = [after, before].map(|mark| mark.filter(|mark| !mark.is_empty()));
        let section = match (after, before) {
            (Some(after), Some(before)) => Some(format!("{after}(?P<subsection>.*?){before}")),
            (Some(after), None) => Some(format!("{after}(?P<subsection>.*)")),
            (None, Some(before)) => Some(format!("(?P<subsection>.*){before}")),
            (None, None) => None,
        };
        let across_lines = Flags {
            dot_all: true,
            ..Flags::default()
        };
        let by_line = Flags {
            multiline: true,
            ..Flags::default()
        };
        let parameter = if after.is_some() { "after" } else { "before" };
        let section = section.map(|section| pattern(parameter, &section, across_lines));
        Ok(Self {
            regex: pattern("regexp", regexp, by_line)?,
            replacement,
            section: section.transpose()?,
        })
    }

    /// The new text and the number of replacements, or `None` if the marks are not found.
    pub(crate) fn apply(&self, text: &str) -> Result<Option<(String, usize)>> {
        let range = match &self.section {
            None => Some(0..text.len()),
            Some(section) => {
                let index = section.group_index("subsection")?;
                (section.captures(text)?).and_then(|found| found.group_range(index))
            }
        };
        let Some((part, range)) = range.and_then(|range| Some((text.get(range.clone())?, range)))
        else {
            return Ok(None);
        };
        let (replaced, count) = self.regex.sub(self.replacement, part, 0)?;
        let mut text = text.to_owned();
        text.replace_range(range, &replaced);
        Ok(Some((text, count)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::files::seeded;
    use crate::files::text::{any_file, to_bytes, to_text};

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn only_matches_between_the_marks_change(
            head in any_file(),
            middle in any_file(),
            tail in any_file(),
        ) {
            let file = |middle: &[u8]| [&head, &b"<"[..], middle, b">", &tail].concat();
            let edit = Substitution::new("a", "z", Some("<"), Some(">")).unwrap();
            let (text, _) = edit.apply(&to_text(&file(&middle))).unwrap().unwrap();
            let swap = |byte: &u8| if *byte == b'a' { b'z' } else { *byte };
            prop_assert_eq!(to_bytes(&text), file(&middle.iter().map(swap).collect::<Vec<_>>()));
        }
    }
}
