//! Output shared by all layouts: lines, headings, errors, warnings and diffs.

use std::collections::HashSet;

use gatewright_api::Diff;
use gatewright_data::{Error, Value};

use super::streams::{self, Stream, Streams};
use super::text::{Tone, one_line};
use super::{Masker, diagnostic, diff};
use crate::config::Settings;
use crate::runner::events::Verdict;

const MIN_WIDTH: usize = 80;

pub(super) struct Page {
    pub(super) streams: Streams,
    pub(super) masker: Masker,
    pub(super) verbosity: u8,
    pub(super) diff_context: usize,
    width: usize,
    warned: HashSet<String>,
    /// The errors and waits already shown for this task. Many hosts often fail the same way.
    shown_for_task: HashSet<String>,
}

impl Page {
    pub(super) fn new(settings: &Settings, verbosity: u8, masker: Masker) -> Self {
        let columns = streams::columns(std::io::stdout()).unwrap_or_default();
        Self {
            streams: Streams::new(settings.colour),
            masker,
            verbosity,
            diff_context: settings.diff_context,
            width: columns.max(MIN_WIDTH),
            warned: HashSet::new(),
            shown_for_task: HashSet::new(),
        }
    }

    /// Prints text that is already masked.
    pub(super) fn print(&mut self, tone: Tone, text: &str) {
        self.streams.lines(Stream::Out, tone, text);
    }

    pub(super) fn heading(&mut self, stream: Stream, title: &str) {
        let title = self.masker.name(title);
        let title = one_line(&title);
        let stars = self.width.saturating_sub(title.chars().count() + 1).max(3);
        let text = format!("\n{title} {}", "*".repeat(stars));
        self.streams.lines(stream, Tone::Plain, &text);
    }

    /// A loop item's label, masked and on one line.
    pub(super) fn label(&self, item: &Value) -> String {
        one_line(&self.masker.text(&item.to_string())).into_owned()
    }

    /// A `-vvv` line about one host.
    pub(super) fn host_detail(&mut self, host: &str, text: &str) {
        let text = format!("<{host}> {}", self.masker.name(text));
        self.print(Tone::Verbose, &one_line(&text));
    }

    /// A one-shot command's `-vvv` line. It goes to stderr, because stdout holds the result.
    pub(super) fn detail_to_stderr(&mut self, text: &str) {
        let line = one_line(&self.masker.text(text)).into_owned();
        self.streams.lines(Stream::Err, Tone::Verbose, &line);
    }

    /// The summary of a run's changes, or how they differ from its plan.
    pub(super) fn changes(&mut self, lines: &[String]) {
        for line in lines {
            let line = self.masker.name(line).into_owned();
            self.print(diff::tone(&line), &line);
        }
    }

    /// Says once why a host takes long.
    pub(super) fn waiting(&mut self, host: &str, reason: &str) {
        let reason = self.masker.text(reason);
        let line = match host {
            "" => one_line(&reason).into_owned(),
            _ => one_line(&format!("<{host}> {reason}")).into_owned(),
        };
        if self.shown_for_task.insert(line.clone()) {
            self.streams.lines(Stream::Err, Tone::Verbose, &line);
        }
    }

    pub(super) fn next_task(&mut self) {
        self.shown_for_task.clear();
    }

    /// Shows an error, unless this task has already shown the same.
    pub(super) fn error(&mut self, stream: Stream, error: &Error) {
        if self.shown_for_task.insert(error.to_string()) {
            let text = diagnostic::render("ERROR", error, &self.masker);
            self.streams.lines(stream, Tone::Failed, &text);
        }
    }

    /// Shows a warning, unless the run has already shown the same.
    pub(super) fn warning(&mut self, warning: &Error) {
        if self.warned.insert(warning.to_string()) {
            self.repeat_warning(warning);
        }
    }

    pub(super) fn repeat_warning(&mut self, warning: &Error) {
        let text = diagnostic::render("WARNING", warning, &self.masker);
        self.streams.lines(Stream::Err, Tone::Warning, &text);
    }

    pub(super) fn diffs(&mut self, diffs: &[Diff]) {
        for diff in diffs {
            let lines = diff::lines(diff, self.diff_context, &self.masker);
            for line in &lines {
                self.print(diff::tone(line), line);
            }
            if !lines.is_empty() {
                self.print(Tone::Plain, "");
            }
        }
    }
}

impl From<Verdict> for Tone {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Ok => Self::Ok,
            Verdict::Changed => Self::Changed,
            Verdict::Skipped => Self::Skipped,
            Verdict::Failed => Self::Failed,
            Verdict::Unreachable => Self::Unreachable,
        }
    }
}
