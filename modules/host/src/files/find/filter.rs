//! The conditions of `find`, as pure tests.

use std::os::unix::ffi::OsStrExt;

use gatewright_api::{Failure, Result};
use gatewright_data::regex::{Flags, Regex, escape};

use super::{Args, FileType, Stamp};
use crate::files::disk::{FileKind, Mode, Stat};
use crate::files::text::encoding::Encoding;
use crate::files::text::{pattern, to_text};

const SECONDS: [(char, i64); 5] = [
    ('s', 1),
    ('m', 60),
    ('h', 3600),
    ('d', 86_400),
    ('w', 604_800),
];
const BYTES: [(char, i64); 5] = [
    ('b', 1),
    ('k', 1 << 10),
    ('m', 1 << 20),
    ('g', 1 << 30),
    ('t', 1 << 40),
];

pub(super) struct Filter<'a> {
    args: &'a Args,
    now: i64,
    patterns: Vec<Regex>,
    excludes: Vec<Regex>,
    age: Option<i64>,
    size: Option<i64>,
    mode: Option<u32>,
    contains: Option<Regex>,
    encoding: Encoding,
}

impl<'a> Filter<'a> {
    pub(super) fn new(args: &'a Args, now: i64) -> Result<Self> {
        let names = |parameter, written: &[String]| {
            let compile = |one: &String| {
                if args.use_regex {
                    pattern(parameter, one, Flags::default())
                } else {
                    pattern(parameter, &glob_as_regex(one), Flags::default())
                }
            };
            written.iter().map(compile).collect::<Result<Vec<_>>>()
        };
        let contains = args
            .contains
            .as_deref()
            .filter(|_| args.file_type == FileType::File);
        let contains = contains.map(|text| pattern("contains", text, Flags::default()));
        Ok(Self {
            args,
            now,
            patterns: names("patterns", &args.patterns.items())?,
            excludes: names("excludes", args.excludes.as_deref().unwrap_or_default())?,
            age: (args.age.as_deref().map(|age| amount("age", age, &SECONDS))).transpose()?,
            size: (args
                .size
                .as_deref()
                .map(|size| amount("size", size, &BYTES)))
            .transpose()?,
            mode: args.mode.as_ref().map(mode_bits).transpose()?,
            contains: contains.transpose()?,
            encoding: Encoding::named("encoding", args.encoding.as_deref().unwrap_or_default())?,
        })
    }

    pub(super) fn admits(&self, file: &Stat) -> Result<bool> {
        let name = to_text(file.path.file_name().unwrap_or_default().as_bytes());
        let is_of_kind = match self.args.file_type {
            FileType::Any => true,
            FileType::Directory => file.kind == FileKind::Folder,
            FileType::File => file.kind == FileKind::File,
            FileType::Link => file.kind == FileKind::Link,
        };
        let stamp = match self.args.age_stamp {
            Stamp::Atime => file.accessed,
            Stamp::Ctime => file.changed,
            Stamp::Mtime => file.modified,
        };
        let has_mode = |bits: u32| {
            if self.args.exact_mode {
                file.mode == bits
            } else {
                file.mode & bits != 0
            }
        };
        let size = i64::try_from(file.size).unwrap_or(i64::MAX);
        Ok(is_of_kind
            && (self.args.hidden || !name.starts_with('.'))
            && is_within(self.age, self.now.saturating_sub(stamp.seconds))
            && (file.kind != FileKind::File || is_within(self.size, size))
            && self.mode.is_none_or(has_mode)
            && (self.patterns.is_empty() || any_matches(&self.patterns, &name)?)
            && !any_matches(&self.excludes, &name)?)
    }

    pub(super) fn needs_content(&self) -> bool {
        self.contains.is_some()
    }

    /// `None` if the content is not in the encoding that was named.
    pub(super) fn admits_content(&self, content: &[u8]) -> Result<Option<bool>> {
        let Some(regex) = &self.contains else {
            return Ok(Some(true));
        };
        let Ok((text, _)) = self.encoding.decode(content) else {
            return Ok(None);
        };
        let text = text.replace("\r\n", "\n");
        let (_, text) = gatewright_data::text::split_bom(&text);
        if self.args.read_whole_file {
            return Ok(Some(regex.search(text)?));
        }
        for line in text.split_inclusive('\n') {
            if regex.matches(line)? {
                return Ok(Some(true));
            }
        }
        Ok(Some(false))
    }
}

fn any_matches(patterns: &[Regex], name: &str) -> Result<bool> {
    let or_matches = |found: bool, regex: &Regex| Ok(found || regex.matches(name)?);
    patterns.iter().try_fold(false, or_matches)
}

/// A positive bound is the least, and a negative one the most.
fn is_within(bound: Option<i64>, value: i64) -> bool {
    match bound {
        None => true,
        Some(least @ 0..) => value >= least,
        Some(most) => value <= most.saturating_neg(),
    }
}

fn amount(parameter: &str, written: &str, units: &[(char, i64)]) -> Result<i64> {
    let text = written.trim().to_lowercase();
    let with_unit = |(unit, factor): &(char, i64)| Some((text.strip_suffix(*unit)?, *factor));
    let (number, factor) = units.iter().find_map(with_unit).unwrap_or((&text, 1));
    let amount = number
        .parse::<i64>()
        .ok()
        .and_then(|number| number.checked_mul(factor));
    amount.ok_or_else(|| {
        let units: Vec<_> = units.iter().map(|(unit, _)| unit.to_string()).collect();
        Failure::new(format!("failed to process {parameter} `{written}`"))
            .remedy(format!(
                "write a whole number and one of {}",
                units.join(", ")
            ))
            .parameter(parameter)
    })
}

fn mode_bits(given: &serde_json::Value) -> Result<u32> {
    match Mode::try_from(given.clone()) {
        Ok(mode) if given.is_string() && mode != Mode::Preserve => Ok(mode.applied(0, false, 0)),
        _ => Err(Failure::new(format!(
            "`mode` must be octal or symbolic text, not {given}"
        ))
        .remedy("put it in quotes, as in \"0644\"")
        .parameter("mode")),
    }
}

/// A shell pattern for one name. A `[` that is never closed stands for itself.
fn glob_as_regex(glob: &str) -> String {
    let mut regex = String::from("(?s)");
    let mut letters = glob.chars();
    while let Some(letter) = letters.next() {
        match (letter, character_class(letters.as_str())) {
            ('*', _) => regex.push_str(".*"),
            ('?', _) => regex.push('.'),
            ('[', Some((class, rest))) => {
                regex.push_str(&class);
                letters = rest.chars();
            }
            _ => regex.push_str(&escape(&letter.to_string())),
        }
    }
    regex + r"\Z"
}

fn character_class(after_bracket: &str) -> Option<(String, &str)> {
    let (negation, members) = match after_bracket.strip_prefix('!') {
        Some(members) => ("^", members),
        None => ("", after_bracket),
    };
    let (end, _) = members
        .char_indices()
        .skip(1)
        .find(|(_, letter)| *letter == ']')?;
    let (members, rest) = members.split_at(end);
    let members = escape(members).replace(r"\-", "-");
    Some((format!("[{negation}{members}]"), rest.strip_prefix(']')?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shell_patterns_match_as_in_python() {
        for (glob, name, expected) in [
            ("*.json", "a\nb.json", true),
            ("*.json", "a.json.bak", false),
            ("**a", "ba", true),
            ("[!a-c]?", "dé", true),
            ("[^a]", "^", true),
            ("[]]", "]", true),
            ("a[", "a[", true),
            (r"a\*", r"a\b", true),
        ] {
            let regex = pattern("patterns", &glob_as_regex(glob), Flags::default()).unwrap();
            assert_eq!(regex.matches(name), Ok(expected), "{glob}");
        }
    }
}
