//! The syntax of ansible.cfg, which is that of Python's `configparser`.

use std::collections::HashMap;
use std::sync::Arc;

use gatewright_data::{Error, Origin, Source};

#[derive(Debug, Default)]
pub(super) struct Ini(HashMap<(String, String), Entry>);

#[derive(Debug)]
pub(super) struct Entry {
    pub(super) text: String,
    pub(super) origin: Origin,
}

impl Ini {
    pub(super) fn parse(text: &str, source: &Arc<Source>) -> Result<Self, Error> {
        let mut entries = HashMap::<_, Entry>::new();
        let mut section = None;
        // The last key and its indentation: a line that is indented further continues its value.
        let mut open: Option<((String, String), usize)> = None;
        // Empty lines are part of a value that goes on after them.
        let mut empty_lines = 0;
        for (index, whole_line) in text.lines().enumerate() {
            empty_lines += usize::from(whole_line.trim().is_empty());
            let line = without_comment(whole_line).trim();
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let line_ends = "\n".repeat(1 + std::mem::take(&mut empty_lines));
            let indentation = whole_line.len() - whole_line.trim_start().len();
            if let Some((name, _)) = open.as_ref().filter(|(_, outer)| indentation > *outer)
                && let Some(entry) = entries.get_mut(name)
            {
                let separator = if entry.text.is_empty() {
                    ""
                } else {
                    &line_ends
                };
                entry.text.extend([separator, line]);
                continue;
            }
            let origin = Origin::new(source, index + 1, 0);
            if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
                section = Some(name.trim().to_lowercase());
                open = None;
                continue;
            }
            let (name, text) = setting(line, section.as_ref()).map_err(|e| e.at(&origin))?;
            if let Some(earlier) = entries.get(&name) {
                let (key, line) = (&name.1, earlier.origin.line());
                return Err(Error::new(format!("`{key}` is already set on line {line}"))
                    .remedy("remove one of the two")
                    .at(&origin));
            }
            entries.insert(name.clone(), Entry { text, origin });
            open = Some((name, indentation));
        }
        Ok(Self(entries))
    }

    pub(super) fn get(&self, section: &str, key: &str) -> Option<&Entry> {
        self.0.get(&(section.to_owned(), key.to_owned()))
    }

    pub(super) fn section(&self, name: &str) -> impl Iterator<Item = (&str, &Entry)> {
        self.0
            .iter()
            .filter(move |((section, _), _)| section == name)
            .map(|((_, key), entry)| (key.as_str(), entry))
    }
}

fn setting(line: &str, section: Option<&String>) -> Result<((String, String), String), Error> {
    let (key, text) = line.split_once(['=', ':']).ok_or_else(|| {
        Error::new("this line is neither a `[section]` nor a `key = value`")
            .remedy("correct it, or start it with `#` to make it a comment")
    })?;
    let section = section.ok_or_else(|| {
        Error::new("a setting comes before any section").remedy("put `[defaults]` above it")
    })?;
    let name = (section.clone(), key.trim().to_lowercase());
    Ok((name, text.trim().to_owned()))
}

/// A `;` starts a comment at the start of a line or after a space.
fn without_comment(line: &str) -> &str {
    line.match_indices(';')
        .filter_map(|(position, _)| line.get(..position))
        .find(|before| before.is_empty() || before.ends_with(char::is_whitespace))
        .unwrap_or(line)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PIECES: &[&str] = &[
        "a", "B", "é", "\n", "\n ", " ", "\t", "\u{a0}", "=", ":", ";", "#", "[", "]", "[s]\n",
    ];

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000,
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_text_is_read_or_refused_at_one_of_its_lines(
            pieces in prop::collection::vec(prop::sample::select(PIECES), 0..20),
        ) {
            let text = pieces.concat();
            if let Err(error) = Ini::parse(&text, &Source::new("f")) {
                prop_assert!(error.remedy.is_some());
                prop_assert!((1..=text.lines().count()).contains(&error.origin.unwrap().line()));
            }
        }

        #[test]
        fn a_value_reads_back_however_it_is_laid_out(
            lines in prop::collection::vec("[a-zé\\[=:][a-z=:;#\\]]{0,6}", 1..4),
            sign in "[ \t]{0,2}[=:]([ \t]{0,2}|\n  )",
            gap in "( ;note)?\n(#note\n)?[ \t]{1,3}",
        ) {
            let text = format!("[Part]\nKey{sign}{}\nnext=1", lines.join(&gap));
            let ini = Ini::parse(&text, &Source::new("f")).unwrap();
            prop_assert_eq!(&ini.get("part", "key").unwrap().text, &lines.join("\n"));
            prop_assert_eq!(&ini.get("part", "next").unwrap().text, "1");
        }
    }
}
