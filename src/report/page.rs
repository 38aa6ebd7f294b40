//! The pieces that every layout is made of: lines, headings, errors, warnings and diffs.

use std::collections::HashSet;

use gatewright_api::Diff;
use gatewright_data::{Error, Value};

use super::streams::{self, Stream, Streams};
use super::text::{Tone, one_line};
use super::{Masker, diff, fault};
use crate::config::Settings;
use crate::runner::events::Verdict;

const NARROWEST: usize = 80;

pub(super) struct Page {
    pub(super) streams: Streams,
    pub(super) masker: Masker,
    pub(super) verbosity: u8,
    pub(super) diff_context: usize,
    width: usize,
    warned: HashSet<String>,
    /// The errors and waits that the present task has shown: many hosts often fail in one way.
    explained: HashSet<String>,
}

impl Page {
    pub(super) fn new(settings: &Settings, verbosity: u8, masker: Masker) -> Self {
        let columns = streams::columns(std::io::stdout()).unwrap_or_default();
        Self {
            streams: Streams::new(settings.colour),
            masker,
            verbosity,
            diff_context: settings.diff_context,
            width: columns.max(NARROWEST),
            warned: HashSet::new(),
            explained: HashSet::new(),
        }
    }

    /// Prints text that is already masked.
    pub(super) fn say(&mut self, tone: Tone, text: &str) {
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

    /// A host's own line at `-vvv`.
    pub(super) fn aside(&mut self, host: &str, text: &str) {
        let text = format!("<{host}> {}", self.masker.name(text));
        self.say(Tone::Verbose, &one_line(&text));
    }

    /// A command's own line at `-vvv`. It goes to stderr, as stdout is the answer.
    pub(super) fn beside_answer(&mut self, text: &str) {
        let line = one_line(&self.masker.text(text)).into_owned();
        self.streams.lines(Stream::Err, Tone::Verbose, &line);
    }

    /// What a run's changes mean, or how they differ from its plan.
    pub(super) fn changes(&mut self, lines: &[String]) {
        for line in lines {
            let line = self.masker.name(line).into_owned();
            self.say(diff::tone(&line), &line);
        }
    }

    /// Says once why a host takes long.
    pub(super) fn waiting(&mut self, host: &str, reason: &str) {
        let reason = self.masker.text(reason);
        let line = match host {
            "" => one_line(&reason).into_owned(),
            _ => one_line(&format!("<{host}> {reason}")).into_owned(),
        };
        if self.explained.insert(line.clone()) {
            self.streams.lines(Stream::Err, Tone::Verbose, &line);
        }
    }

    pub(super) fn next_task(&mut self) {
        self.explained.clear();
    }

    /// Shows an error, unless this task has already shown the same.
    pub(super) fn error(&mut self, stream: Stream, error: &Error) {
        if self.explained.insert(error.to_string()) {
            let text = fault::render("ERROR", error, &self.masker);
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
        let text = fault::render("WARNING", warning, &self.masker);
        self.streams.lines(Stream::Err, Tone::Warning, &text);
    }

    pub(super) fn diffs(&mut self, diffs: &[Diff]) {
        for diff in diffs {
            let lines = diff::lines(diff, self.diff_context, &self.masker);
            for line in &lines {
                self.say(diff::tone(line), line);
            }
            if !lines.is_empty() {
                self.say(Tone::Plain, "");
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
