//! What both suites' audits share: findings, waivers, and the reports as text, JSON, SARIF and HTML.

mod html;
mod matrix;
mod sarif;
mod waivers;

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub use matrix::{Cell, Matrix, Tone};

use crate::snapshot::Snapshot;
use crate::table::{aligned, counted};
use crate::{Context, Failure, Outcome, Result, controller_file};

/// The return values of an audit module.
pub const RETURNS: &[(&str, &str)] = &[
    (
        "findings",
        "Each has `check`, `severity`, `object`, `message` and `remedy`. The most severe are first.",
    ),
    (
        "waived",
        "The findings that a waiver silences, each with the waiver's `reason` and `until`.",
    ),
    ("unknown", "What could not be checked, and why."),
];

#[derive(Deserialize, JsonSchema)]
pub struct Options {
    /// Fail if there is a finding of this severity or a higher one.
    fail_on: Option<Severity>,
    /// A YAML file of accepted findings, on the controller. Each has `check`, `object`, `reason`
    /// and the date `until`.
    waivers: Option<String>,
    /// Write the findings to this file on the controller, as SARIF. Also in check mode.
    sarif: Option<String>,
    /// Write the findings and a matrix of access to this file on the controller, as one HTML page.
    /// Also in check mode.
    html: Option<String>,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Low,
    Medium,
    High,
}

/// One kind of finding.
#[derive(Debug, Clone, Copy)]
pub struct Check {
    pub name: &'static str,
    /// What it finds, in one line.
    pub summary: &'static str,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub severity: Severity,
    /// `PROJECT/NAME`, or a Consul object's name or description.
    pub object: String,
    /// The object's ID on the server, where it has one.
    pub id: Option<String>,
    pub message: String,
    pub remedy: String,
}

pub struct Audit<'a> {
    pub snapshot: &'a Snapshot,
    /// Every check of the suite, found or not.
    pub checks: &'a [Check],
    pub findings: Vec<Finding>,
    /// What could not be checked, and why.
    pub unknown: Vec<String>,
}

impl Severity {
    const DESCENDING: [Self; 3] = [Self::High, Self::Medium, Self::Low];

    fn word(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
        }
    }
}

impl Check {
    pub fn finding(
        &self,
        severity: Severity,
        object: impl Into<String>,
        message: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Finding {
        Finding {
            check: self.name,
            severity,
            object: object.into(),
            id: None,
            message: message.into(),
            remedy: remedy.into(),
        }
    }
}

impl Finding {
    pub fn with_id(mut self, id: impl Into<String>) -> Self {
        self.id = Some(id.into());
        self
    }
}

impl Options {
    /// Applies the waivers, writes the files that were asked for, and fails under `fail_on`.
    pub fn report(
        &self,
        mut audit: Audit,
        matrix: impl FnOnce() -> Matrix,
        context: &Context,
    ) -> Result<Outcome> {
        fn order(it: &Finding) -> impl Ord {
            (Reverse(it.severity), it.check, &it.object, &it.message)
        }
        audit.findings.sort_by(|a, b| order(a).cmp(&order(b)));
        let mut outcome = Outcome::ok();
        let mut waived = Vec::new();
        if let Some(path) = &self.waivers {
            let text = controller_file::read_text(path, context)?;
            let waivers = waivers::parse(&text, path, audit.checks)?;
            let today = jiff::Timestamp::now().to_zoned(crate::local_zone()).date();
            waived = waivers::apply(&waivers, today, &mut audit.findings, &mut outcome.warnings);
        }
        if let Some(path) = &self.sarif {
            controller_file::write_text(path, &sarif::render(&audit, &waived), context)?;
        }
        if let Some(path) = &self.html {
            let page = html::render(&audit, &waived, &matrix());
            controller_file::write_text(path, &page, context)?;
        }
        let outcome = outcome
            .summary(audit.text(waived.len()))
            .with("findings", json!(audit.findings))
            .with("waived", json!(waived))
            .with("unknown", audit.unknown);
        let Some(limit) = self.fail_on else {
            return Ok(outcome);
        };
        match audit.findings.partition_point(|it| it.severity >= limit) {
            0 => Ok(outcome),
            count => {
                let (count, limit) = (counted(count, "finding"), limit.word());
                Err(
                    Failure::new(format!("{count} of severity {limit} or above"))
                        .remedy("fix each one, or accept it in a file of `waivers`")
                        .after(outcome),
                )
            }
        }
    }
}

impl Audit<'_> {
    fn text(&self, waived: usize) -> String {
        let row = |it: &Finding| {
            [it.severity.word(), it.check, &it.object, &it.message].map(str::to_owned)
        };
        let mut lines = aligned(self.findings.iter().map(row));
        let reasons = self.unknown.iter();
        lines.extend(aligned(reasons.map(|it| ["unknown".into(), it.clone()])));
        lines.push(self.totals(waived));
        lines.join("\n")
    }

    /// `3 findings: 1 high, 2 low; 1 waived`.
    fn totals(&self, waived: usize) -> String {
        let count = |severity: &Severity| {
            let findings = self.findings.iter();
            let count = findings.filter(|it| it.severity == *severity).count();
            (count > 0).then(|| format!("{count} {}", severity.word()))
        };
        let counts: Vec<_> = Severity::DESCENDING.iter().filter_map(count).collect();
        let found = match self.findings.len() {
            0 => "no findings".to_owned(),
            total => format!("{}: {}", counted(total, "finding"), counts.join(", ")),
        };
        match waived {
            0 => found,
            _ => format!("{found}; {waived} waived"),
        }
    }
}
