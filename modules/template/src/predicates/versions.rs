//! The `version` test and its four ways to read a version.

use std::cmp::Ordering;

use gatewright_data::regex::Flags;

use super::Test;
use crate::arguments::Args;
use crate::catalogue::Table;
use crate::error::{EvalError, Result};
use crate::term::Term;

pub(super) const TESTS: Table<Test> = &[("version", version), ("version_compare", version)];

pub(crate) const LOOSE_PART: &str = r"[0-9]+|[a-z]+|[^0-9a-z.]+";
const STRICT: &str = r"^([0-9]+\.[0-9]+(?:\.[0-9]+)?)(?:([ab])([0-9]+))?$";
const SEMANTIC: &str = r"(?x)^ ((?:0|[1-9][0-9]*) (?:\.(?:0|[1-9][0-9]*)){2})
    (?:-([0-9A-Za-z.-]+))? (?:\+[0-9A-Za-z.-]+)? $";
const PEP_440: &str = r"(?xi)^\s* v? (?:(?P<epoch>[0-9]+)!)? (?P<release>[0-9]+(?:\.[0-9]+)*)
    (?:[-_.]? (?P<stage>alpha|a|beta|b|preview|pre|c|rc) [-_.]? (?P<pre>[0-9]*))?
    (?:(?:-(?=[0-9]) | [-_.]? (?:post|rev|r) [-_.]?) (?P<post>[0-9]*))?
    (?:[-_.]? dev [-_.]? (?P<dev>[0-9]*))?
    (?:\+(?P<local>[a-z0-9]+(?:[-_.][a-z0-9]+)*))? \s*$";

/// The variants are in their order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Lowest,
    Number(u128),
    Word(String),
    Highest,
}

/// Sections of parts, compared in turn.
type Version = Vec<Vec<Part>>;

fn part(text: &str) -> Part {
    let word = |_| Part::Word(text.into());
    text.parse().map_or_else(word, Part::Number)
}

fn number(digits: Option<&str>) -> Part {
    Part::Number(digits.and_then(|it| it.parse().ok()).unwrap_or(0))
}

/// `1.0.0` equals `1`.
fn release(dotted: &str) -> Vec<Part> {
    let mut parts: Vec<_> = dotted.split('.').map(part).collect();
    while parts.pop_if(|last| *last == Part::Number(0)).is_some() {}
    parts
}

fn version(subject: &Term, args: &mut Args) -> Result<bool> {
    let (own, other) = (subject.text()?, args.text("version")?);
    let operator = args.text_or("operator", "eq")?;
    let scheme = match (args.optional("strict"), args.optional_text("version_type")?) {
        (Some(_), Some(_)) => {
            return Err(EvalError::new("give `strict` or `version_type`, not both"));
        }
        (Some(strict), None) if strict.truth()? => "strict".into(),
        (_, scheme) => scheme.unwrap_or_else(|| "loose".into()),
    };
    let (own, other) = (read(&own, &scheme, args)?, read(&other, &scheme, args)?);
    if &*scheme == "loose" {
        check_comparable(&own, &other)?;
    }
    let holds = match &*operator {
        "==" | "=" | "eq" => Ordering::is_eq,
        "!=" | "<>" | "ne" => Ordering::is_ne,
        "<" | "lt" => Ordering::is_lt,
        "<=" | "le" => Ordering::is_le,
        ">" | "gt" => Ordering::is_gt,
        ">=" | "ge" => Ordering::is_ge,
        _ => {
            return Err(EvalError::new(format!("`{operator}` is no operator"))
                .remedy("use ==, !=, <, <=, > or >="));
        }
    };
    Ok(holds(own.cmp(&other)))
}

/// A number and a word in the same place have no order.
fn check_comparable(own: &Version, other: &Version) -> Result<()> {
    let mut pairs = own.iter().flatten().zip(other.iter().flatten());
    match pairs.find(|(own, other)| own != other) {
        Some((Part::Number(_), Part::Word(word)) | (Part::Word(word), Part::Number(_))) => Err(
            EvalError::new(format!("`{word}` cannot be compared with a number"))
                .remedy("remove it from the version, or set `version_type`"),
        ),
        _ => Ok(()),
    }
}

fn read(text: &str, scheme: &str, args: &Args) -> Result<Version> {
    let pattern = match scheme {
        "loose" => LOOSE_PART,
        "strict" => STRICT,
        "semver" | "semantic" => SEMANTIC,
        "pep440" => PEP_440,
        _ => {
            return Err(EvalError::new(
                "`version_type` is loose, strict, semver or pep440",
            ));
        }
    };
    let regex = args.scope.templar.regex(pattern, Flags::default())?;
    let matches = regex.find_all(text)?;
    let invalid = || EvalError::new(format!("`{text}` is not a {scheme} version"));
    let found = matches.first().ok_or_else(invalid)?;
    let group = |index| found.get(index).unwrap_or_default();
    Ok(match (scheme, found.get(2)) {
        ("loose", _) => vec![
            matches
                .iter()
                .filter_map(|it| it.get(0))
                .map(part)
                .collect(),
        ],
        ("pep440", _) => pep_440(|name| found.name(name)),
        (_, None) => vec![release(group(1)), vec![Part::Highest]],
        ("strict", Some(stage)) => vec![release(group(1)), vec![part(stage), part(group(3))]],
        (_, Some(stage)) => vec![release(group(1)), stage.split('.').map(part).collect()],
    })
}

fn pep_440<'t>(group: impl Fn(&str) -> Option<&'t str>) -> Version {
    let stage = match group("stage").map(str::to_lowercase).as_deref() {
        Some("a" | "alpha") => Part::Number(0),
        Some("b" | "beta") => Part::Number(1),
        Some(_) => Part::Number(2),
        None if group("post").is_none() && group("dev").is_some() => Part::Lowest,
        None => Part::Highest,
    };
    let or = |name, absent| group(name).map_or(absent, |digits| number(Some(digits)));
    let local = group("local")
        .into_iter()
        .flat_map(|it| it.split(['-', '_', '.']));
    vec![
        vec![number(group("epoch"))],
        release(group("release").unwrap_or_default()),
        vec![stage, number(group("pre"))],
        vec![or("post", Part::Lowest), or("dev", Part::Highest)],
        local.map(|it| part(&it.to_lowercase())).collect(),
    ]
}
