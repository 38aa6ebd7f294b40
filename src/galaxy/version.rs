//! Versions of collections, and the ranges that are asked for.

use std::cmp::Ordering;
use std::fmt;

use gatewright_data::Error;
use semver::Version;

use super::Result;

/// Each operator, the longer first, with the outcomes of a comparison that satisfy it.
const OPERATORS: [(&str, &[Ordering]); 8] = [
    ("==", &[Ordering::Equal]),
    ("!=", &[Ordering::Less, Ordering::Greater]),
    (">=", &[Ordering::Greater, Ordering::Equal]),
    ("<=", &[Ordering::Less, Ordering::Equal]),
    (">", &[Ordering::Greater]),
    ("<", &[Ordering::Less]),
    ("=", &[Ordering::Equal]),
    ("", &[Ordering::Equal]),
];

/// Such as `>=1.0.0,<2.0.0`.
#[derive(Debug, Clone, Default)]
pub(super) struct Range {
    written: String,
    bounds: Vec<(&'static [Ordering], Version)>,
}

/// A version, also when written `2`, `2.1` or `v2.1.0`.
pub(super) fn parse(text: &str) -> Option<Version> {
    let text = text.trim().trim_start_matches('v');
    let mut padded = ["", ".0", ".0.0"]
        .map(|zeros| format!("{text}{zeros}"))
        .into_iter();
    padded.find_map(|text| Version::parse(&text).ok())
}

impl Range {
    pub(super) fn parse(written: &str) -> Result<Self> {
        let bound = |part: &str| {
            let read = |(operator, outcomes): (&str, _)| {
                Some((outcomes, parse(part.strip_prefix(operator)?)?))
            };
            OPERATORS.into_iter().find_map(read).ok_or_else(|| {
                Error::new(format!("`{written}` is not a range of versions"))
                    .remedy("write `*`, a version, or bounds such as `>=1.0.0,<2.0.0`")
            })
        };
        let parts = written.split(',').map(str::trim);
        let bounds = parts.filter(|part| !matches!(*part, "" | "*")).map(bound);
        Ok(Self {
            written: written.trim().to_owned(),
            bounds: bounds.collect::<Result<_>>()?,
        })
    }

    pub(super) fn has(&self, version: &Version) -> bool {
        (self.bounds.iter())
            .all(|(outcomes, bound)| outcomes.contains(&version.cmp_precedence(bound)))
    }

    pub(super) fn names_a_pre_release(&self) -> bool {
        let mut bounds = self.bounds.iter();
        bounds.any(|(outcomes, bound)| outcomes.contains(&Ordering::Equal) && !bound.pre.is_empty())
    }
}

impl fmt::Display for Range {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(if self.bounds.is_empty() {
            "*"
        } else {
            &self.written
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{Range, parse};

    #[test]
    fn a_range_has_the_versions_within_all_its_bounds() {
        let versions = ["1.0.0", "1.9.0", "1.10.0", "2.0.0"];
        for (range, expected) in [
            ("*", "1.0.0 1.9.0 1.10.0 2.0.0"),
            (">1.0.0, <2", "1.9.0 1.10.0"),
            (">= 1.9,!=1.10.0", "1.9.0 2.0.0"),
            ("<=1.9.0", "1.0.0 1.9.0"),
            ("==1.10.0", "1.10.0"),
            ("1.9", "1.9.0"),
        ] {
            let parsed = Range::parse(range).unwrap();
            let inside = versions
                .into_iter()
                .filter(|it| parsed.has(&parse(it).unwrap()));
            assert_eq!(inside.collect::<Vec<_>>().join(" "), expected, "{range}");
        }
        assert!(Range::parse("~=1.0").is_err());
    }
}
