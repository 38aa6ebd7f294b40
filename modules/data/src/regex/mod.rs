//! Python-style regular expressions, with bounded backtracking.

mod dialect;
mod replacement;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use fancy_regex::{RegexBuilder, RegexInput};

use self::dialect::Needs;
pub use self::replacement::Replacement;
use crate::Error;

/// How often one search may go back before it is refused.
const BACKTRACK_LIMIT: usize = 10_000_000;
/// The memory of a compiled pattern. Each `\w` of `\w{255}` takes some 50 KB for Unicode.
const PATTERN_LIMIT: usize = 100 << 20;
/// The longest text that a substitution may give.
const RESULT_LIMIT: usize = 256 << 20;

/// Python's `re.I`, `re.M` and `re.S`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Flags {
    pub ignore_case: bool,
    pub multiline: bool,
    pub dot_all: bool,
}

/// A compiled pattern. Matching fails only when it passes the backtracking limit.
#[derive(Debug, Clone)]
pub struct Regex {
    pattern: Arc<str>,
    flags: Flags,
    usual: fancy_regex::Regex,
    /// For texts with a final newline, with more than ASCII, and with both: compiled only once
    /// such a text turns up.
    special: [OnceLock<Result<fancy_regex::Regex, Error>>; 3],
    names: Arc<[(String, usize)]>,
}

/// One match and its groups. Group 0 is the whole match.
#[derive(Debug, Clone)]
pub struct Captures<'t> {
    text: &'t str,
    groups: Vec<Option<Range<usize>>>,
    names: Arc<[(String, usize)]>,
}

impl Regex {
    pub fn new(pattern: &str, flags: Flags) -> Result<Self, Error> {
        let usual = compile(pattern, flags, Needs::default())?;
        let names = usual
            .capture_names()
            .enumerate()
            .filter_map(|(index, name)| Some((name?.to_owned(), index)))
            .collect();
        Ok(Self {
            pattern: pattern.into(),
            flags,
            usual,
            special: Default::default(),
            names,
        })
    }

    pub fn as_str(&self) -> &str {
        &self.pattern
    }

    /// The names of the groups that have one.
    pub fn group_names(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(|(name, _)| name.as_str())
    }

    /// The number of groups, not counting the whole match.
    pub fn group_count(&self) -> usize {
        self.usual.captures_len().saturating_sub(1)
    }

    /// `re.search`: whether the pattern is found anywhere.
    pub fn search(&self, text: &str) -> Result<bool, Error> {
        let found = self.engine(text)?.is_match(text);
        found.map_err(|_| self.too_costly())
    }

    /// `re.match`: whether the pattern is found at the start.
    pub fn matches(&self, text: &str) -> Result<bool, Error> {
        let found = self.captures(text)?;
        Ok(found.is_some_and(|found| found.range().start == 0))
    }

    /// `re.search`, with the groups.
    pub fn captures<'t>(&self, text: &'t str) -> Result<Option<Captures<'t>>, Error> {
        self.captures_from(self.engine(text)?, text, 0)
    }

    /// `re.finditer`.
    pub fn find_all<'t>(&self, text: &'t str) -> Result<Vec<Captures<'t>>, Error> {
        self.each(text).collect()
    }

    /// `re.subn`: the new text and the number of replacements. A `count` of 0 replaces all.
    pub fn sub(
        &self,
        replacement: &str,
        text: &str,
        count: usize,
    ) -> Result<(String, usize), Error> {
        let replacement = Replacement::new(replacement, self)?;
        let most = if count == 0 { usize::MAX } else { count };
        let (mut out, mut copied, mut made) = (String::new(), 0, 0);
        for found in self.each(text).take(most) {
            let found = found?;
            out.push_str(text.get(copied..found.range().start).unwrap_or_default());
            out.push_str(&replacement.expand(&found));
            copied = found.range().end;
            made += 1;
            if out.len() > RESULT_LIMIT {
                return Err(Error::new(format!(
                    "the replaced text passes the limit of {} MiB",
                    RESULT_LIMIT >> 20
                )));
            }
        }
        out.push_str(text.get(copied..).unwrap_or_default());
        Ok((out, made))
    }

    /// Unlike Rust's iterators, Python's allow an empty match straight after another match.
    fn each<'t>(&self, text: &'t str) -> impl Iterator<Item = Result<Captures<'t>, Error>> {
        let (engine, mut next) = (self.engine(text), Some(0));
        std::iter::from_fn(move || {
            let at = next.take()?;
            let engine = engine.clone();
            let found = engine
                .and_then(|it| self.captures_from(it, text, at))
                .transpose()?;
            if let Ok(found) = &found {
                let Range { start, end } = found.range();
                let following = text.get(end..).and_then(|rest| rest.chars().next());
                next = match following {
                    _ if start < end => Some(end),
                    letter => letter.map(|letter| end + letter.len_utf8()),
                };
            }
            Some(found)
        })
    }

    fn captures_from<'t>(
        &self,
        engine: &fancy_regex::Regex,
        text: &'t str,
        at: usize,
    ) -> Result<Option<Captures<'t>>, Error> {
        let found = engine
            .captures_input(RegexInput::new(text).from_pos(at))
            .map_err(|_| self.too_costly())?;
        Ok(found.map(|found| Captures {
            text,
            groups: found.iter().map(|group| Some(group?.range())).collect(),
            names: Arc::clone(&self.names),
        }))
    }

    fn engine(&self, text: &str) -> Result<&fancy_regex::Regex, Error> {
        let [for_newline, for_unicode, for_both] = &self.special;
        let needs = Needs {
            final_newline: text.ends_with('\n') && self.pattern.contains('$'),
            unicode: self.pattern.contains('\\') && !text.is_ascii(),
        };
        let engine = match (needs.final_newline, needs.unicode) {
            (false, false) => return Ok(&self.usual),
            (true, false) => for_newline,
            (false, true) => for_unicode,
            (true, true) => for_both,
        };
        engine
            .get_or_init(|| compile(&self.pattern, self.flags, needs))
            .as_ref()
            .map_err(Clone::clone)
    }

    fn too_costly(&self) -> Error {
        Error::new(format!(
            "the regular expression `{}` passes the limit of {BACKTRACK_LIMIT} backtracking steps",
            self.pattern
        ))
        .remedy("simplify it: look for a repetition inside a repetition")
    }
}

impl<'t> Captures<'t> {
    /// Where the whole match lies, in bytes.
    pub fn range(&self) -> Range<usize> {
        self.groups.first().cloned().flatten().unwrap_or_default()
    }

    /// Where a group lies, if it took part in the match.
    pub fn group_range(&self, index: usize) -> Option<Range<usize>> {
        self.groups.get(index)?.clone()
    }

    /// A group's text, if it took part in the match.
    pub fn get(&self, index: usize) -> Option<&'t str> {
        self.text.get(self.group_range(index)?)
    }

    pub fn name(&self, name: &str) -> Option<&'t str> {
        self.get(group_named(&self.names, name)?)
    }
}

/// `re.escape`.
pub fn escape(text: &str) -> Cow<'_, str> {
    let is_special = |letter: char| "()[]{}?*+-|^$\\.&~# \t\n\r\x0b\x0c".contains(letter);
    if !text.contains(is_special) {
        return text.into();
    }
    text.chars()
        .flat_map(|letter| {
            is_special(letter)
                .then_some('\\')
                .into_iter()
                .chain([letter])
        })
        .collect()
}

fn group_named(names: &[(String, usize)], wanted: &str) -> Option<usize> {
    let entry = names.iter().find(|(name, _)| name == wanted);
    entry.map(|(_, index)| *index)
}

fn compile(pattern: &str, flags: Flags, needs: Needs) -> Result<fancy_regex::Regex, Error> {
    let invalid = |cause: String| {
        Error::new(format!(
            "`{pattern}` is not a valid regular expression: {cause}"
        ))
        .remedy("put a backslash before each special character that is meant literally")
    };
    let translated = dialect::translate(pattern, flags, needs).map_err(invalid)?;
    RegexBuilder::new(&translated)
        .case_insensitive(flags.ignore_case)
        .multi_line(flags.multiline)
        .dot_matches_new_line(flags.dot_all)
        .backtrack_limit(BACKTRACK_LIMIT)
        .delegate_size_limit(PATTERN_LIMIT)
        .build()
        .map_err(|error| match error {
            // The position would be one in the translated pattern.
            fancy_regex::Error::ParseError(_, cause) => invalid(cause.to_string()),
            other => invalid(other.to_string()),
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn regex(pattern: &str) -> Regex {
        Regex::new(pattern, Flags::default()).unwrap()
    }

    #[test]
    fn substitutions_agree_with_python() {
        for (pattern, replacement, text, expected) in [
            ("(.*)", r"<\1>", "ab", "<ab><>"),
            ("b$", "$1", "ab\n", "a$1\n"),
            (r"b\Z", "x", "ab\n", "ab\n"),
            ("(?m)b$", "x", "b\nb", "x\nx"),
            (r"(?P<n>a)(?P=n)", r"\g<n>\g<0>\n", "aa", "aaa\n"),
            (r"\<a\>", "x", "<a>", "x"),
            ("[[]|[a&&b]", "x", "[&", "xx"),
            (r"[]\w-]", "x", "]-a.", "xxx."),
            ("a{,2}", "x", "aaa", "xxx"),
            ("{{ a }}", "x", "{{ a }}", "x"),
            (r"(?a)\w", "x", "aé", "xé"),
            (r"\w+\s$", "x", "aé\u{a0}\n", "x\n"),
            (r"^(\w{1,63}\.){0,10}\w{1,63}$", "x", "a.b", "x"),
            (r"(a)|b", r"[\1]\.", "b", r"[]\."),
            (r"(?x) a [ ] b # c", "x", "a b", "x"),
            (r"\033\[", "", "\x1b[m", "m"),
            (r"(?<!a)b(?=c)", "x", "abc bc", "abc xc"),
        ] {
            let (got, _) = regex(pattern).sub(replacement, text, 0).unwrap();
            assert_eq!(got, expected, "{pattern}");
        }
    }

    #[test]
    fn a_count_stops_the_replacing() {
        assert_eq!(regex("a").sub("b", "aaa", 2), Ok(("bba".into(), 2)));
    }

    #[test]
    fn match_anchors_the_start_only() {
        assert_eq!(regex("a|b").matches("bc"), Ok(true));
        assert_eq!(regex("c").matches("bc"), Ok(false));
    }

    #[test]
    fn what_python_refuses_is_refused() {
        for pattern in ["(", "[a", r"\q", "*a", "a\\"] {
            assert!(Regex::new(pattern, Flags::default()).is_err(), "{pattern}");
        }
        for replacement in [r"\2", r"\g<x>", r"\q", "\\"] {
            assert!(regex("(a)").sub(replacement, "a", 0).is_err());
        }
    }

    #[test]
    fn runaway_backtracking_names_its_limit() {
        let error = regex(r"^(a|aa)+\1b").search(&format!("{}cb", "a".repeat(60)));
        assert!(error.unwrap_err().message.contains("backtracking"));
    }
}
