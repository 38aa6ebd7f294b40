//! `--output json`: one event a line. docs/formats.md has the format, which only ever gains keys.

use gatewright_data::{Error, Origin};
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Value as Json, json};

use super::dump::JsonStyle;
use super::masked::MaskedEntries;
use super::page::Page;
use super::text::Tone;
use super::{Masker, diff, dump, recap};
use crate::runner::events::{Event, Recap, TaskInfo, TaskResult, Verdict};

/// Raised only when a key is removed or changes its meaning.
const VERSION: u32 = 1;

pub(super) fn show(event: &Event, page: &mut Page) {
    let Some((name, Json::Object(fields))) = describe(event, page) else {
        return;
    };
    let mut line = serde_json::Map::new();
    line.insert("version".into(), VERSION.into());
    line.insert("event".into(), name.into());
    line.insert(
        "time".into(),
        format!("{:.3}", jiff::Timestamp::now()).into(),
    );
    line.extend(fields);
    let result = match event {
        Event::ItemFinished(result) | Event::HostFinished(result) => {
            Some(dump::shown_fields(result, page.verbosity, &page.masker))
        }
        _ => None,
    };
    let line = Line {
        fields: line,
        result,
    };
    page.streams
        .json(Tone::Plain, "", &line, JsonStyle::Compact);
}

struct Line<'a> {
    fields: serde_json::Map<String, Json>,
    /// Takes the place of the field `result`. It can be too large to hold as JSON.
    result: Option<MaskedEntries<'a>>,
}

impl Serialize for Line<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut map = out.serialize_map(None)?;
        for (name, field) in &self.fields {
            match &self.result {
                Some(result) if name == "result" => map.serialize_entry(name, result)?,
                _ => map.serialize_entry(name, field)?,
            }
        }
        map.end()
    }
}

fn describe(event: &Event, page: &Page) -> Option<(&'static str, Json)> {
    let masker = &page.masker;
    Some(match event {
        Event::PlayStarted { name, check } => (
            "play_started",
            json!({ "name": masker.name(name), "check": check }),
        ),
        Event::NoHostsMatched => ("no_hosts_matched", json!({})),
        Event::NoHostsLeft => ("no_hosts_left", json!({})),
        Event::TaskStarted(started) => ("task_started", json!({ "task": task(started, masker) })),
        Event::Route { host, route } if page.verbosity >= dump::FULL => (
            "route",
            json!({ "host": **host, "route": masker.name(route) }),
        ),
        Event::Request { host, line } => (
            "request",
            json!({ "host": **host, "request": masker.text(line) }),
        ),
        Event::Waiting {
            host,
            reason: Some(reason),
        } => (
            "waiting",
            json!({ "host": **host, "reason": masker.text(reason) }),
        ),
        Event::Retrying {
            task: retried,
            host,
            retries_left,
        } => (
            "retrying",
            json!({ "task": task(retried, masker), "host": **host, "retries_left": retries_left }),
        ),
        Event::ItemFinished(finished) => ("item_finished", result(finished, page)),
        Event::HostFinished(finished) => ("host_finished", result(finished, page)),
        Event::Included { what, hosts, item } => {
            let hosts: Vec<&str> = hosts.iter().map(|host| &**host).collect();
            let item = item.as_ref().map(|item| masker.value(item));
            let fields = json!({ "name": masker.name(what), "hosts": hosts, "item": item });
            ("included", fields)
        }
        Event::Changes { fields, .. } => ("changes", masked_names(fields, masker)),
        Event::Warning(warning) => ("warning", error(warning, masker)),
        Event::Fatal(failure) => ("error", error(failure, masker)),
        Event::Finished(recap) => ("finished", finished(recap, masker)),
        Event::HostStarted { .. } | Event::Route { .. } | Event::Waiting { .. } => return None,
    })
}

fn place(origin: Option<&Origin>, masker: &Masker) -> (Option<String>, Option<usize>) {
    let file = origin.map(|origin| masker.name(&origin.path().to_string_lossy()).into_owned());
    (file, origin.map(Origin::line).filter(|line| *line > 0))
}

fn task(task: &TaskInfo, masker: &Masker) -> Json {
    let (file, line) = place(task.origin.as_ref(), masker);
    json!({
        "id": task.id,
        "name": masker.name(&task.name),
        "action": task.action,
        "handler": task.is_handler,
        "file": file,
        "line": line,
    })
}

fn error(error: &Error, masker: &Masker) -> Json {
    let (file, line) = place(error.origin.as_ref(), masker);
    json!({
        "message": masker.text(&error.message),
        "remedy": error.remedy.as_ref().map(|remedy| masker.name(remedy)),
        "file": file,
        "line": line,
    })
}

fn result(result: &TaskResult, page: &Page) -> Json {
    let masker = &page.masker;
    let status = match result.verdict {
        Verdict::Ok => "ok",
        Verdict::Changed => "changed",
        Verdict::Skipped => "skipped",
        Verdict::Failed => "failed",
        Verdict::Unreachable => "unreachable",
    };
    let diffs = result.diffs.iter();
    let diff: Vec<_> = diffs
        .flat_map(|it| diff::lines(it, page.diff_context, masker))
        .collect();
    let warnings: Vec<_> = result.warnings.iter().map(|it| masker.text(it)).collect();
    json!({
        "task": task(&result.task, masker),
        "host": *result.host,
        "delegate": result.delegate.as_deref(),
        "item": result.item.as_ref().map(|item| masker.value(item)),
        "status": status,
        "ignored": result.ignored,
        "seconds": result.elapsed.as_millis() as f64 / 1000.0,
        "result": null,
        "error": result.error.as_ref().map(|failure| error(failure, masker)),
        "diff": diff,
        "warnings": warnings,
    })
}

fn finished(recap: &Recap, masker: &Masker) -> Json {
    let hosts = recap.hosts.iter().map(|(host, tally)| {
        let counts = recap::counts(tally).map(|(name, count, _)| (name, count));
        (&**host, Json::from_iter(counts))
    });
    let handlers_due = recap.handlers_due.iter().map(|(name, hosts)| {
        let hosts: Vec<&str> = hosts.iter().map(|host| &**host).collect();
        json!({ "name": masker.name(name), "hosts": hosts })
    });
    let by_host = recap.stats.hosts.iter();
    let by_host =
        by_host.map(|(host, figures)| (&**host, masker.entries(figures.iter()).to_json()));
    json!({
        "hosts": Json::from_iter(hosts),
        "stats": { "run": masker.entries(recap.stats.run.iter()), "hosts": Json::from_iter(by_host) },
        "interrupted": recap.interrupted,
        "handlers_due": Json::from_iter(handlers_due),
        "warnings": Json::from_iter(recap.warnings.iter().map(|it| error(it, masker))),
    })
}

/// Values were masked when recorded. This masks secrets that became known later.
pub(super) fn masked_names(value: &Json, masker: &Masker) -> Json {
    match value {
        Json::String(text) => masker.name(text).into(),
        Json::Array(items) => items.iter().map(|it| masked_names(it, masker)).collect(),
        Json::Object(fields) => {
            let masked = |(name, it): (&String, _)| (name.clone(), masked_names(it, masker));
            fields.iter().map(masked).collect()
        }
        other => other.clone(),
    }
}
