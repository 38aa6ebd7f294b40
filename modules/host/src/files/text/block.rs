//! Lines between two markers.

use gatewright_api::Result;
use gatewright_data::regex::Regex;

use super::{Anchor, Lines, to_text, without_ending};

#[derive(Debug, Clone)]
pub(crate) struct Block<'a> {
    pub begin: &'a str,
    pub end: &'a str,
    /// Empty text removes the block.
    pub body: &'a str,
    pub anchor: &'a Anchor,
    pub blank_line_before: bool,
    pub blank_line_after: bool,
}

impl Block<'_> {
    pub(crate) fn apply(&self, content: &[u8]) -> Result<Vec<u8>> {
        let text = to_text(content);
        let mut lines = Lines::of(&text);
        let marker = |marker| lines.find(false, |line| Ok(without_ending(line) == marker));
        let mut position = match marker(self.begin)?.zip(marker(self.end)?) {
            Some((begin, end)) => {
                lines.0.drain(begin.min(end)..=begin.max(end));
                begin.min(end)
            }
            None => self.position(&text, &lines)?,
        };
        if self.body.is_empty() {
            return Ok(lines.into_bytes());
        }
        let has_text =
            |line: Option<&str>| line.is_some_and(|line| !without_ending(line).is_empty());
        let previous = position.checked_sub(1).and_then(|index| lines.get(index));
        if self.blank_line_before && has_text(previous) {
            lines.insert(position, "\n");
            position += 1;
        }
        if self.blank_line_after && has_text(lines.get(position)) {
            lines.insert(position, "\n");
        }
        let body = self.body.strip_suffix('\n').unwrap_or(self.body);
        lines.insert(position, format!("{}\n{body}\n{}\n", self.begin, self.end));
        Ok(lines.into_bytes())
    }

    /// A pattern that starts with `(?m)` is matched against the whole file, not against each line.
    fn position(&self, text: &str, lines: &Lines<'_>) -> Result<usize> {
        let line_at = |offset| {
            text.bytes()
                .take(offset)
                .filter(|byte| *byte == b'\n')
                .count()
        };
        let position = match self.anchor {
            Anchor::After(regex) if is_multiline(regex) => {
                (regex.captures(text)?).map(|found| line_at(found.range().end) + 1)
            }
            Anchor::Before(regex) if is_multiline(regex) => {
                (regex.captures(text)?).map(|found| line_at(found.range().start))
            }
            anchor => return anchor.position(lines, false),
        };
        Ok(position.unwrap_or(usize::MAX).min(lines.len()))
    }
}

fn is_multiline(regex: &Regex) -> bool {
    let flags = regex.as_str().strip_prefix("(?").unwrap_or_default();
    let flags = flags.split_once(')').unwrap_or_default().0;
    flags.contains('m') && flags.chars().all(|flag| "aimsux".contains(flag))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::files::seeded;
    use crate::files::text::any_file;

    fn block<'a>(body: &'a str, anchor: &'a Anchor) -> Block<'a> {
        Block {
            begin: "# BEGIN",
            end: "# END",
            body,
            anchor,
            blank_line_before: false,
            blank_line_after: false,
        }
    }

    #[test]
    fn markers_are_found_in_a_file_with_windows_line_ends() {
        let file = b"a\r\n# BEGIN\r\nold\r\n# END\r\nb\r\n";
        let edited = block("new", &Anchor::End).apply(file).unwrap();
        assert_eq!(edited, b"a\r\n# BEGIN\nnew\n# END\nb\r\n");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_second_edit_changes_nothing(
            file in any_file(),
            body in "[ab\n]{0,5}",
            after in "(\\(\\?m\\))?[ab]",
            blank_line_before: bool,
            blank_line_after: bool,
        ) {
            let anchor = Anchor::new(Some(&after), None).unwrap();
            let edit = Block { blank_line_before, blank_line_after, ..block(&body, &anchor) };
            let once = edit.apply(&file).unwrap();
            prop_assert_eq!(edit.apply(&once).unwrap(), once);
        }

        #[test]
        fn adding_and_removing_a_block_keeps_all_other_bytes(mut file in any_file()) {
            file.push(b'\n');
            let anchor = Anchor::new(None, Some("a")).unwrap();
            let added = block("body", &anchor).apply(&file).unwrap();
            prop_assert_ne!(&added, &file);
            prop_assert_eq!(block("", &anchor).apply(&added).unwrap(), file);
        }
    }
}
