//! Findings that somebody has accepted, for a reason and until a date.

use std::collections::HashMap;

use gatewright_data::{Error, Source, Value, yaml};
use jiff::civil::Date;
use serde::Serialize;

use super::{Check, Finding};

const KEYS: [&str; 5] = ["check", "object", "reason", "until", "message"];
const SHAPE: &str = "write a list of {check: ..., object: ..., reason: ..., until: YYYY-MM-DD}";

pub(super) struct Waiver {
    check: String,
    /// A name or an ID.
    object: String,
    /// Text that the finding's message must contain. Empty text is in every message.
    message: String,
    reason: String,
    /// The last day on which it holds.
    until: Date,
    /// `FILE:LINE:COLUMN`.
    place: String,
}

#[derive(Serialize)]
pub(super) struct Waived {
    #[serde(flatten)]
    pub(super) finding: Finding,
    pub(super) reason: String,
    pub(super) until: String,
}

pub(super) fn parse(text: &str, path: &str, checks: &[Check]) -> Result<Vec<Waiver>, Error> {
    let document = yaml::parse(text, &Source::new(path))?;
    match document.as_list() {
        Some(items) => items.iter().map(|item| waiver(item, checks)).collect(),
        None if document.is_null() => Ok(Vec::new()),
        None => Err(misshapen(format!("{path} is not a list"), &document)),
    }
}

fn misshapen(message: String, value: &Value) -> Error {
    Error::new(message).remedy(SHAPE).at(value.origin())
}

fn waiver(item: &Value, checks: &[Check]) -> Result<Waiver, Error> {
    let Some(fields) = item.as_map() else {
        return Err(misshapen("a waiver must be a mapping".into(), item));
    };
    if let Some(key) = fields.names().find(|key| !KEYS.contains(key)) {
        return Err(misshapen(format!("a waiver has no key `{key}`"), item).suggest(key, KEYS));
    }
    let optional = |key: &str| {
        let value = fields.get(key).filter(|value| !value.is_null());
        value.map_or_else(String::new, |value| value.to_string().trim().to_owned())
    };
    let required = |key: &str| match optional(key) {
        text if text.is_empty() => Err(misshapen(format!("this waiver lacks `{key}`"), item)),
        text => Ok(text),
    };
    let check = required("check")?.to_lowercase();
    let names: Vec<_> = checks.iter().map(|known| known.name).collect();
    if !names.contains(&check.as_str()) {
        return Err(Error::new(format!("this audit has no check `{check}`"))
            .remedy(format!("the checks are {}", names.join(", ")))
            .suggest(&check, names)
            .at(item.origin()));
    }
    let until = required("until")?;
    let not_a_date = |_| misshapen(format!("`until` must be a date, not '{until}'"), item);
    Ok(Waiver {
        check,
        object: required("object")?,
        message: optional("message"),
        reason: required("reason")?,
        until: until.parse().map_err(not_a_date)?,
        place: item.origin().map(ToString::to_string).unwrap_or_default(),
    })
}

/// Takes the waived findings out of `findings`, and warns of each waiver that has no effect.
pub(super) fn apply(
    waivers: &[Waiver],
    today: Date,
    findings: &mut Vec<Finding>,
    warnings: &mut Vec<String>,
) -> Vec<Waived> {
    let mut by_object: HashMap<(&str, &str), Vec<usize>> = HashMap::new();
    for (index, finding) in findings.iter().enumerate() {
        for object in [Some(finding.object.trim()), finding.id.as_deref()] {
            let key = (finding.check, object.unwrap_or_default());
            by_object.entry(key).or_default().push(index);
        }
    }
    let mut silenced_by = vec![None; findings.len()];
    for waiver in waivers {
        let candidates = by_object.get(&(&waiver.check, &waiver.object));
        let mut matches = candidates.cloned().unwrap_or_default();
        matches.retain(|index| findings[*index].message.contains(&waiver.message));
        let Waiver { check, object, .. } = waiver;
        let subject = format!("{}: the waiver of {check} for {object}", waiver.place);
        if matches.is_empty() {
            warnings.push(format!("{subject} matches no finding"));
        } else if waiver.until < today {
            warnings.push(format!("{subject} ended on {}", waiver.until));
        } else {
            for index in matches {
                silenced_by[index] = Some(waiver);
            }
        }
    }
    let mut waived = Vec::new();
    for (finding, waiver) in std::mem::take(findings).into_iter().zip(silenced_by) {
        match waiver {
            Some(waiver) => waived.push(Waived {
                finding,
                reason: waiver.reason.clone(),
                until: waiver.until.to_string(),
            }),
            None => findings.push(finding),
        }
    }
    waived
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::audit::Severity;

    const OPEN: Check = Check {
        name: "open-to-world",
        summary: "",
    };

    /// The messages that remain, and the warnings.
    fn outcome(waiver: &str) -> (Vec<String>, Vec<String>) {
        let finding = |message| OPEN.finding(Severity::High, "a/web", message, "");
        let mut findings = vec![finding("tcp 22").with_id("id-1"), finding("tcp 3306")];
        let text = format!("- {{check: open-to-world, reason: agreed, {waiver}}}");
        let waivers = parse(&text, "w.yml", &[OPEN]).unwrap();
        let (today, mut warnings) = (jiff::civil::date(2030, 5, 1), Vec::new());
        apply(&waivers, today, &mut findings, &mut warnings);
        (
            findings.into_iter().map(|it| it.message).collect(),
            warnings,
        )
    }

    #[test]
    fn a_waiver_holds_through_its_last_day() {
        let (left, warnings) = outcome("object: a/web, until: 2030-05-01");
        assert!(left.is_empty() && warnings.is_empty());
        let (left, warnings) = outcome("object: a/web, until: 2030-04-30");
        assert_eq!(left.len(), 2);
        assert!(warnings[0].ends_with("for a/web ended on 2030-04-30"));
    }

    #[test]
    fn a_waiver_silences_only_what_it_names() {
        for narrow in ["object: a/web, message: tcp 22", "object: id-1"] {
            let (left, _) = outcome(&format!("{narrow}, until: 2031-01-01"));
            assert_eq!(left, ["tcp 3306"]);
        }
        let (left, warnings) = outcome("object: a/db, until: 2031-01-01");
        assert_eq!(left.len(), 2);
        assert!(warnings[0].ends_with("matches no finding"));
    }

    #[test]
    fn a_faulty_waiver_is_refused_at_its_line() {
        let good = "\n- {check: open-to-world, object: a, reason: b, until: 2030-01-01}";
        for (part, faulty, cause) in [
            ("open-to-world", "open", "has no check `open`"),
            ("reason: b", "reason: ''", "lacks `reason`"),
            ("until", "untill", "has no key `untill`"),
            ("2030-01-01", "1/2/2030", "must be a date"),
        ] {
            let result = parse(&good.replace(part, faulty), "w.yml", &[OPEN]);
            let error = result.err().unwrap().to_string();
            assert!(
                error.starts_with("w.yml:2") && error.contains(cause),
                "{error}"
            );
        }
    }
}
