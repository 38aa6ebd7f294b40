//! One line, present or absent.

use gatewright_api::Result;
use gatewright_data::regex::{Regex, Replacement};

use super::{Anchor, Lines, to_text, without_ending};

/// How a line is recognised, besides by being the wanted line itself.
#[derive(Debug, Clone)]
pub(crate) enum Search {
    Pattern(Box<Regex>),
    Text(String),
}

impl Search {
    fn finds(&self, line: &str) -> Result<bool> {
        Ok(match self {
            Self::Pattern(regex) => regex.search(line)?,
            Self::Text(text) => line.contains(text),
        })
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Present<'a> {
    pub line: &'a str,
    pub search: Option<&'a Search>,
    pub anchor: &'a Anchor,
    /// Whether `line` is a replacement that refers to the groups of the pattern.
    pub backrefs: bool,
    pub first_match: bool,
}

impl Present<'_> {
    /// The new content, and what was done.
    pub(crate) fn apply(&self, content: &[u8]) -> Result<(Vec<u8>, &'static str)> {
        let text = to_text(content);
        let mut lines = Lines::of(&text);
        let found = match self.search {
            Some(search) => lines.find(self.first_match, |line| search.finds(line))?,
            None => None,
        };
        let is_the_line = |line: &str| Ok(without_ending(line) == self.line);
        let index = found.or(lines.find(false, is_the_line)?);
        let message = match index.and_then(|index| lines.0.get_mut(index)) {
            Some(old) => {
                let new = self.replacement(old)?;
                let message = if *old == new { "" } else { "line replaced" };
                *old = new.into();
                message
            }
            None if self.backrefs => "",
            None => self.add(&mut lines)?,
        };
        Ok((lines.into_bytes(), message))
    }

    fn replacement(&self, old: &str) -> Result<String> {
        let mut new = self.line.to_owned();
        if let (true, Some(Search::Pattern(regex))) = (self.backrefs, self.search)
            && let Some(found) = regex.captures(old)?
        {
            new = Replacement::new(self.line, regex)?.expand(&found);
        }
        if !new.ends_with('\n') {
            new.push('\n');
        }
        Ok(new)
    }

    fn add(&self, lines: &mut Lines<'_>) -> Result<&'static str> {
        let position = self.anchor.position(lines, self.first_match)?;
        lines.insert(position, format!("{}\n", self.line));
        Ok("line added")
    }
}

/// Removes every line that `search` finds or, without one, that is `line`. It gives their number.
pub(crate) fn remove(
    content: &[u8],
    search: Option<&Search>,
    line: Option<&str>,
) -> Result<(Vec<u8>, usize)> {
    let text = to_text(content);
    let all = Lines::of(&text);
    let (total, mut kept) = (all.len(), Lines(Vec::new()));
    for candidate in all.0 {
        let goes = match search {
            Some(search) => search.finds(&candidate)?,
            None => Some(without_ending(&candidate)) == line,
        };
        if !goes {
            kept.0.push(candidate);
        }
    }
    let removed = total - kept.len();
    Ok((kept.into_bytes(), removed))
}

#[cfg(test)]
mod tests {
    use gatewright_data::regex::Flags;
    use proptest::prelude::*;

    use super::*;
    use crate::files::seeded;
    use crate::files::text::{any_file, pattern};

    fn any_anchor() -> impl Strategy<Value = Anchor> {
        let choices = vec![
            (None, None),
            (Some("^a"), None),
            (None, Some("b")),
            (None, Some("BOF")),
        ];
        prop::sample::select(choices)
            .prop_map(|(after, before)| Anchor::new(after, before).unwrap())
    }

    fn present<'a>(line: &'a str, search: Option<&'a Search>, anchor: &'a Anchor) -> Present<'a> {
        Present {
            line,
            search,
            anchor,
            backrefs: false,
            first_match: false,
        }
    }

    #[test]
    fn a_line_after_an_unfinished_last_line_stands_alone() {
        let anchor = Anchor::new(Some("^a"), None).unwrap();
        let (content, _) = present("b", None, &anchor).apply(b"a").unwrap();
        assert_eq!(content, b"a\nb\n");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_second_edit_changes_nothing(
            file in any_file(),
            anchor in any_anchor(),
            line in "[ab=]{0,3}",
            first_match: bool,
        ) {
            let regex = pattern("regexp", "^a=", Flags::default()).unwrap();
            let search = Search::Pattern(regex.into());
            let line = format!("a={line}");
            let edit = Present { first_match, ..present(&line, Some(&search), &anchor) };
            let (once, _) = edit.apply(&file).unwrap();
            prop_assert_eq!(edit.apply(&once).unwrap(), (once, ""));
        }

        #[test]
        fn adding_and_removing_a_line_keeps_all_other_bytes(
            mut file in any_file(),
            anchor in any_anchor(),
        ) {
            file.push(b'\n');
            let (added, _) = present("new", None, &anchor).apply(&file).unwrap();
            prop_assert_eq!(remove(&added, None, Some("new")).unwrap(), (file, 1));
        }
    }
}
