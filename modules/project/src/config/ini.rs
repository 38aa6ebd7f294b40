//! ansible.cfg as a table of settings. Names ignore letter case, and `;` can start a comment mid-line.

use std::collections::HashMap;
use std::sync::Arc;

use gatewright_data::ini::{self, Item};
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
        let text = Vec::from_iter(text.lines().map(without_inline_comment)).join("\n");
        for (line, item) in ini::parse(&text) {
            let (key, value) = match item {
                Item::Section(name) => {
                    // A comment after the heading may have a `]` of its own.
                    section = name.split(']').next().map(|it| it.trim().to_lowercase());
                    continue;
                }
                Item::Entry { key, value } => (key, value),
            };
            let origin = Origin::new(source, line, 0);
            let Some(value) = value else {
                return Err(
                    Error::new("this line is neither a `[section]` nor a `key = value`")
                        .remedy("correct it, or start it with `#` to make it a comment")
                        .at(&origin),
                );
            };
            let Some(section) = &section else {
                return Err(Error::new("a setting comes before any section")
                    .remedy("put `[defaults]` above it")
                    .at(&origin));
            };
            let name = (section.clone(), key.to_lowercase());
            if let Some(earlier) = entries.get(&name) {
                let (key, line) = (&name.1, earlier.origin.line());
                return Err(Error::new(format!("`{key}` is already set on line {line}"))
                    .remedy("remove one of the two")
                    .at(&origin));
            }
            let text = value.trim_start().to_owned();
            entries.insert(name, Entry { text, origin });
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

/// A `;` after a value and a space starts a comment.
fn without_inline_comment(line: &str) -> &str {
    line.match_indices(';')
        .filter_map(|(position, _)| line.get(..position))
        .find(|before| !before.trim().is_empty() && before.ends_with(char::is_whitespace))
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
