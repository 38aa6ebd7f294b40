//! The output of a one-shot command: a few lines of text, or the result as JSON.

use std::borrow::Cow;

use gatewright_api::{Failure, Outcome, Status, snapshot};
use gatewright_data::{Error, Value};
use serde_json::Value as Json;

use super::diff;
use super::dump::JsonStyle;
use super::page::Page;
use super::streams::Stream;
use super::text::Tone;
use crate::runner::events::Event;

pub(crate) struct Answer<'a> {
    pub(crate) result: &'a Result<Outcome, Failure>,
    /// Whether the summary is the entire output, as for a table or an export.
    pub(crate) only_reads: bool,
    pub(crate) is_check: bool,
    pub(crate) shows_diff: bool,
    /// The summary of changes, printed after the result.
    pub(crate) change_summary: &'a [Event],
}

impl Answer<'_> {
    pub(super) fn show(&self, as_json: bool, page: &mut Page) {
        let outcome = self
            .result
            .as_ref()
            .unwrap_or_else(|failure| failure.partial());
        for warning in &outcome.warnings {
            page.warning(&Error::new(warning));
        }
        if as_json {
            let json = self.to_json(outcome, page);
            page.streams
                .json(Tone::Plain, "", &json, JsonStyle::Indented);
        } else {
            if self.shows_diff {
                page.diffs(&outcome.diffs);
            }
            // A query prints its answer even if its expectation failed.
            let has_answer = self.only_reads && outcome.summary.is_some();
            if self.result.is_ok() || outcome.is_changed() || has_answer {
                self.summarise(outcome, page);
            }
            for event in self.change_summary {
                if let Event::Changes { lines, .. } = event {
                    page.changes(lines);
                }
            }
        }
        if let Err(failure) = self.result {
            page.error(Stream::Err, failure.error());
        }
    }

    fn summarise(&self, outcome: &Outcome, page: &mut Page) {
        let message = outcome.fields.get("msg").and_then(Json::as_str);
        let summary = outcome.summary.as_deref().or(message).unwrap_or_default();
        // Mask it as names, not as data: an export with a project called ******** would be useless.
        let summary = match page.masker.name(summary) {
            Cow::Owned(masked) => snapshot::with_checksum(masked).into(),
            unchanged => unchanged,
        };
        let summary = summary.strip_suffix('\n').unwrap_or(&summary);
        let (word, tone) = match outcome.status {
            Status::Ok => ("ok", Tone::Ok),
            Status::Changed if self.is_check => ("would change", Tone::Changed),
            Status::Changed if self.result.is_err() => ("changed in part", Tone::Changed),
            Status::Changed => ("changed", Tone::Changed),
            Status::Skipped => ("skipped", Tone::Skipped),
        };
        match summary {
            "" if self.only_reads => {}
            _ if self.only_reads => page.print(Tone::Plain, summary),
            "" => page.print(tone, word),
            _ => page.print(tone, &format!("{word}: {summary}")),
        }
    }

    fn to_json(&self, outcome: &Outcome, page: &Page) -> Json {
        let masker = &page.masker;
        let mut json = masker.value(&Value::from(Json::from(outcome.fields.clone())));
        json["changed"] = outcome.is_changed().into();
        json["failed"] = self.result.is_err().into();
        if outcome.status == Status::Skipped {
            json["skipped"] = true.into();
        }
        if let Some(summary) = &outcome.summary {
            json["summary"] = masker.name(summary).into();
        }
        if let Err(failure) = self.result {
            let Error {
                message, remedy, ..
            } = failure.error();
            json["msg"] = masker.text(message).into();
            json["remedy"] = remedy.as_ref().map(|remedy| masker.name(remedy)).into();
        }
        if self.shows_diff {
            let diffs = outcome.diffs.iter();
            json["diff"] = diffs
                .flat_map(|it| diff::lines(it, page.diff_context, masker))
                .collect();
        }
        for event in self.change_summary {
            if let Event::Changes { fields, .. } = event {
                json["changes"] = super::json::masked_names(fields, masker);
            }
        }
        json["warnings"] = outcome.warnings.iter().map(|it| masker.text(it)).collect();
        json.sort_all_objects();
        json
    }
}
