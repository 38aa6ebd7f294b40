//! `--junit FILE`: a suite for each play, and a case for each task on each host.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use gatewright_data::Error;

use super::page::Page;
use super::text::escape_controls;
use super::{Masker, diagnostic, diff, dump};
use crate::runner::events::{Event, Recap, TaskResult, Verdict};

/// The suite and class name for errors that belong to no play or host.
const RUN: &str = "gatewright";
/// The size limit of one case's text, since CI systems refuse huge reports.
const MAX_DETAIL_BYTES: usize = 64 << 10;

pub(super) struct Junit {
    path: PathBuf,
    suites: Vec<Suite>,
    /// The output of loop items so far, by task and host.
    items: HashMap<(u64, Arc<str>), String>,
}

struct Suite {
    name: String,
    cases: Vec<Case>,
}

struct Case {
    host: Arc<str>,
    name: String,
    elapsed: Duration,
    end: CaseStatus,
    message: String,
    detail: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum CaseStatus {
    Passed,
    Skipped,
    Failure,
    Error,
}

impl Junit {
    pub(super) fn new(path: PathBuf) -> Self {
        Self {
            path,
            suites: Vec::new(),
            items: HashMap::new(),
        }
    }

    pub(super) fn record(&mut self, event: &Event, page: &Page) {
        match event {
            Event::PlayStarted { name, .. } => self.open(&page.masker.name(name)),
            Event::ItemFinished(result) => {
                let key = (result.task.id, Arc::clone(&result.host));
                let output = self.items.entry(key).or_default();
                if output.len() < MAX_DETAIL_BYTES {
                    *output += &detail(result, page);
                }
            }
            Event::HostFinished(result) => self.task(result, page),
            Event::Fatal(error) => self.add_run_error(error, &page.masker),
            Event::Finished(recap) => {
                self.pass_rescued(recap);
                if recap.interrupted {
                    self.add_run_error(&Error::new("the run was interrupted"), &page.masker);
                }
            }
            _ => {}
        }
    }

    fn open(&mut self, name: &str) {
        self.suites.push(Suite {
            name: name.to_owned(),
            cases: Vec::new(),
        });
    }

    fn add(&mut self, case: Case) {
        if self.suites.is_empty() {
            self.open(RUN);
        }
        if let Some(suite) = self.suites.last_mut() {
            suite.cases.push(case);
        }
    }

    fn task(&mut self, result: &TaskResult, page: &Page) {
        let items = self
            .items
            .remove(&(result.task.id, Arc::clone(&result.host)));
        let message = match &result.error {
            Some(error) => Some(error.message.clone()),
            None => result.fields.get("msg").map(ToString::to_string),
        };
        let end = match result.verdict {
            Verdict::Skipped => CaseStatus::Skipped,
            Verdict::Failed if !result.ignored => CaseStatus::Failure,
            Verdict::Unreachable if !result.ignored => CaseStatus::Error,
            _ => CaseStatus::Passed,
        };
        let message = message
            .filter(|_| end != CaseStatus::Passed)
            .unwrap_or_default();
        self.add(Case {
            host: Arc::clone(&result.host),
            name: page.masker.name(&result.task.name).into_owned(),
            elapsed: result.elapsed,
            end,
            message: page.masker.text(&message).into_owned(),
            detail: items.unwrap_or_default() + &detail(result, page),
        });
    }

    fn add_run_error(&mut self, error: &Error, masker: &Masker) {
        self.add(Case {
            host: RUN.into(),
            name: "the run".to_owned(),
            elapsed: Duration::ZERO,
            end: CaseStatus::Error,
            message: masker.text(&error.message).into_owned(),
            detail: diagnostic::render("ERROR", error, masker),
        });
    }

    /// Marks rescued failures as passed. Only a host's last failures are counted in the recap.
    fn pass_rescued(&mut self, recap: &Recap) {
        let rescued = recap.hosts.iter().filter(|(_, tally)| tally.rescued > 0);
        let mut counted: HashMap<_, _> = rescued.map(|(host, it)| (host, it.failed)).collect();
        let cases = self.suites.iter_mut().flat_map(|suite| &mut suite.cases);
        for case in cases.rev().filter(|case| case.end == CaseStatus::Failure) {
            match counted.get_mut(&case.host) {
                Some(0) => case.end = CaseStatus::Passed,
                Some(left) => *left -= 1,
                None => {}
            }
        }
    }

    pub(super) fn write(&self) -> Result<(), Error> {
        let all = totals(self.suites.iter().flat_map(|suite| &suite.cases));
        let mut xml = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
        let _ = writeln!(xml, "<testsuites name=\"{RUN}\" {all}>");
        for suite in &self.suites {
            let (name, totals) = (attribute(&suite.name), totals(suite.cases.iter()));
            let _ = writeln!(xml, "  <testsuite name=\"{name}\" {totals}>");
            xml.extend(suite.cases.iter().map(Case::to_xml));
            xml += "  </testsuite>\n";
        }
        xml += "</testsuites>\n";
        let folder = self.path.parent().map_or(Ok(()), std::fs::create_dir_all);
        let written = folder.and_then(|()| std::fs::write(&self.path, xml));
        written.map_err(|error| {
            Error::new(format!("cannot write {}: {error}", self.path.display()))
                .remedy("give --junit a file that you can write")
        })
    }
}

impl Case {
    fn to_xml(&self) -> String {
        let (host, name) = (attribute(&self.host), attribute(&self.name));
        let seconds = self.elapsed.as_secs_f64();
        let start =
            format!("    <testcase classname=\"{host}\" name=\"{name}\" time=\"{seconds:.3}\"");
        let (message, detail) = (attribute(&self.message), content(&self.detail));
        let inside = match self.end {
            CaseStatus::Passed if detail.is_empty() => return start + "/>\n",
            CaseStatus::Passed => format!("<system-out>{detail}</system-out>"),
            CaseStatus::Skipped => format!("<skipped message=\"{message}\"/>"),
            CaseStatus::Failure => format!("<failure message=\"{message}\">{detail}</failure>"),
            CaseStatus::Error => format!("<error message=\"{message}\">{detail}</error>"),
        };
        format!("{start}>\n      {inside}\n    </testcase>\n")
    }
}

/// A change with its diff, or a failure with its result. Nothing for the rest.
fn detail(result: &TaskResult, page: &Page) -> String {
    let item = result
        .item
        .as_ref()
        .map(|item| format!(" (item={})", page.label(item)));
    let item = item.unwrap_or_default();
    let mut lines = match result.verdict {
        Verdict::Ok | Verdict::Skipped => return String::new(),
        _ if result.is_loop => return String::new(),
        Verdict::Changed => vec![format!("changed{item}")],
        Verdict::Failed | Verdict::Unreachable => {
            let fields = dump::shown_fields(result, 0, &page.masker);
            let fields = dump::indented_start(&fields, MAX_DETAIL_BYTES);
            let error = result
                .error
                .iter()
                .map(|it| diagnostic::render("ERROR", it, &page.masker));
            error.chain([format!("failed{item}: {fields}")]).collect()
        }
    };
    let diffs = result.diffs.iter();
    lines.extend(diffs.flat_map(|it| diff::lines(it, page.diff_context, &page.masker)));
    lines.join("\n") + "\n"
}

fn totals<'a>(cases: impl Iterator<Item = &'a Case> + Clone) -> String {
    let count = |end| cases.clone().filter(|case| case.end == end).count();
    format!(
        "tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\" time=\"{:.3}\"",
        cases.clone().count(),
        count(CaseStatus::Failure),
        count(CaseStatus::Error),
        count(CaseStatus::Skipped),
        cases
            .clone()
            .map(|case| case.elapsed)
            .sum::<Duration>()
            .as_secs_f64(),
    )
}

/// XML 1.0 has no way to write most control characters, nor U+FFFE and U+FFFF.
fn content(text: &str) -> String {
    let (kept, rest) = text.split_at(text.floor_char_boundary(MAX_DETAIL_BYTES));
    let escaped = escape_controls(kept)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    escaped + if rest.is_empty() { "" } else { "\n[cut short]" }
}

fn attribute(text: &str) -> String {
    content(text)
        .replace('"', "&quot;")
        .replace('\n', "&#10;")
        .replace('\t', "&#9;")
}
