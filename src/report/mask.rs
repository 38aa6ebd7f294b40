//! Masks the run's secrets by value, wherever they appear.

use std::borrow::Cow;
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use gatewright_api::{MASK, Secrets};
use gatewright_data::{Error, Value};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// A shorter secret is masked only as a whole word, or it would match inside many words.
pub(super) const MIN_SUBSTRING_LENGTH: usize = 4;
/// A shorter secret counts as a common word, and so does an alphabetic one up to `MAX_WORD_LENGTH`.
const MIN_DISTINCT_LENGTH: usize = 6;
const MAX_WORD_LENGTH: usize = 15;
const URL_ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

#[derive(Default)]
pub(crate) struct Masker {
    secrets: Secrets,
    learned: usize,
    /// Each is less than half the size of the previous one, so adding a secret rebuilds little.
    tiers: Vec<Tier>,
}

struct Tier {
    spellings: Vec<String>,
    /// `None` if it could not be built, and then everything is masked.
    finder: Option<AhoCorasick>,
}

impl Masker {
    pub(crate) fn new(secrets: Secrets) -> Self {
        let mut masker = Self {
            secrets,
            ..Self::default()
        };
        masker.refresh();
        masker
    }

    /// Adds the secrets that became known since the last call.
    pub(crate) fn refresh(&mut self) {
        let new = self.secrets.since(self.learned);
        if new.is_empty() {
            return;
        }
        self.learned += new.len();
        let new = new.iter().flat_map(|secret| spellings(secret.expose()));
        let mut spellings: Vec<_> = new.collect();
        while let Some(small) = self
            .tiers
            .pop_if(|tier| tier.spellings.len() <= 2 * spellings.len())
        {
            spellings.extend(small.spellings);
        }
        let finder = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::NoncontiguousNFA))
            .build(&spellings)
            .ok();
        self.tiers.push(Tier { spellings, finder });
    }

    /// Masks every secret in data.
    pub(crate) fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.hide(text, |found| {
            found.len() >= MIN_SUBSTRING_LENGTH || is_whole_word(text, found)
        })
    }

    /// Masks a heading, key or path. A password that is a common word is left: masking that word
    /// would garble the report and reveal the password.
    pub(crate) fn name<'a>(&self, name: &'a str) -> Cow<'a, str> {
        self.hide(name, |found| !name.get(found.clone()).is_some_and(is_word))
    }

    pub(super) fn has_secrets(&self) -> bool {
        !self.tiers.is_empty()
    }

    /// Masks an error for a command that formats it itself.
    pub(crate) fn error(&self, error: &Error) -> Error {
        Error {
            message: self.text(&error.message).into(),
            remedy: error.remedy.as_ref().map(|remedy| self.name(remedy).into()),
            origin: error.origin.clone(),
        }
    }

    fn hide<'a>(&self, text: &'a str, counts: impl Fn(&Range<usize>) -> bool) -> Cow<'a, str> {
        let mut places = Vec::new();
        for tier in &self.tiers {
            let Some(finder) = &tier.finder else {
                return MASK.into();
            };
            let found = finder.find_overlapping_iter(text);
            places.extend(found.map(|found| found.range()).filter(&counts));
        }
        if places.is_empty() {
            return text.into();
        }
        places.sort_unstable_by_key(|place| place.start);
        let (mut masked, mut done) = (String::new(), 0);
        for place in places {
            // There is no such slice when this secret overlaps the last.
            if let Some(between) = text.get(done..place.start) {
                masked.extend([between, MASK]);
            }
            done = done.max(place.end);
        }
        masked.extend(text.get(done..));
        masked.into()
    }
}

fn is_word(text: &str) -> bool {
    let length = text.chars().count();
    length < MIN_DISTINCT_LENGTH
        || length <= MAX_WORD_LENGTH && text.chars().all(char::is_alphabetic)
}

fn is_whole_word(text: &str, place: &Range<usize>) -> bool {
    let before = text.get(..place.start).and_then(|it| it.chars().last());
    let after = text.get(place.end..).and_then(|it| it.chars().next());
    ![before, after]
        .into_iter()
        .flatten()
        .any(char::is_alphanumeric)
}

/// The ways in which templates, commands and servers write a secret.
fn spellings(secret: &str) -> Vec<String> {
    let value = Value::from(secret);
    let unquoted = |quoted: String| {
        let inside = quoted.get(1..quoted.len().saturating_sub(1));
        inside.unwrap_or_default().to_owned()
    };
    let mut spellings = vec![
        secret.to_owned(),
        unquoted(value.to_json().to_string()),
        unquoted(value.to_python_json()),
        unquoted(value.repr()),
        secret.replace('\'', r#"'"'"'"#),
        secret.replace('\'', "''"),
        utf8_percent_encode(secret, URL_ESCAPED).to_string(),
    ];
    // Diffs and `stdout_lines` split a multi-line secret into lines.
    let lines = secret.lines().map(str::trim);
    spellings.extend(
        lines
            .filter(|line| line.len() >= MIN_SUBSTRING_LENGTH)
            .map(str::to_owned),
    );
    // Base64, as in `slurp` or Basic authentication: whole three-byte groups, at each alignment.
    for rest in (0..3).filter_map(|start| secret.as_bytes().get(start..)) {
        if rest.len() >= MIN_DISTINCT_LENGTH {
            spellings.push(BASE64_STANDARD.encode(rest.as_chunks::<3>().0.as_flattened()));
        }
    }
    spellings.sort();
    spellings.dedup();
    spellings
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn masker(texts: &[&str]) -> Masker {
        let secrets = Secrets::default();
        texts.iter().for_each(|text| secrets.conceal(text));
        Masker::new(secrets)
    }

    #[test]
    fn a_secret_is_hidden_in_each_of_its_spellings() {
        let masker = masker(&["pä\"ss'w/rd"]);
        for spelling in [
            "pä\"ss'w/rd",
            r#"pä\"ss'w/rd"#,
            r#"p\u00e4\"ss'w/rd"#,
            r#"pä"ss\'w/rd"#,
            r#"pä"ss'"'"'w/rd"#,
            "p%C3%A4%22ss%27w%2Frd",
        ] {
            assert_eq!(masker.text(&format!("-p{spelling}!")), "-p********!");
        }
        assert_eq!(
            self::masker(&["hunter"]).text("aHVudGVyCg=="),
            "********Cg=="
        );
    }

    #[test]
    fn overlapping_secrets_leave_nothing_of_either() {
        let masker = masker(&["abcdef", "defghi", "bcde"]);
        assert_eq!(masker.text("<abcdefghi>"), "<********>");
    }

    #[test]
    fn each_line_of_a_key_is_hidden() {
        let masker = masker(&["first line\r\nsecond line"]);
        assert_eq!(masker.text("+second line"), "+********");
    }

    #[test]
    fn a_common_word_is_hidden_in_data_and_kept_in_names() {
        let masker = masker(&["deploy", "s3cret-value", "a", "123456"]);
        assert_eq!(masker.name("deploy s3cret-value"), "deploy ********");
        assert_eq!(masker.text("a deploy date"), "******** ******** date");
        let value = Value::from(json!({"deploy": "deploy", "pin": 123456, "size": 1234567}));
        let expected = json!({"deploy": MASK, "pin": MASK, "size": 1234567});
        assert_eq!(masker.value(&value), expected);
    }

    #[test]
    fn secrets_that_come_one_by_one_share_few_finders() {
        let secrets = Secrets::default();
        let mut masker = Masker::new(secrets.clone());
        for number in 0..500 {
            secrets.conceal(&format!("token-{number}-end"));
            masker.refresh();
        }
        assert!(masker.tiers.len() <= 10);
        assert!((0..500).all(|number| masker.text(&format!("token-{number}-end")) == MASK));
    }
}
