//! The console of `ansible-playbook`.

use std::sync::Arc;

use gatewright_api::Property;
use gatewright_data::Value;

use super::dump::JsonStyle;
use super::page::Page;
use super::streams::Stream;
use super::text::{Tone, one_line};
use super::{dump, recap};
use crate::config::{ResultFormat, Settings};
use crate::runner::events::{Event, Shown, TaskInfo, TaskResult, Verdict};

pub(super) struct Console {
    shows_ok: bool,
    shows_skipped: bool,
    shows_stats: bool,
    format: ResultFormat,
    /// The task whose heading was printed last.
    heading: Option<u64>,
}

impl Console {
    pub(super) fn new(settings: &Settings) -> Self {
        Self {
            shows_ok: settings.display_ok_hosts,
            shows_skipped: settings.display_skipped_hosts,
            shows_stats: settings.show_custom_stats,
            format: settings.result_format,
            heading: None,
        }
    }

    pub(super) fn show(&mut self, event: &Event, page: &mut Page) {
        match event {
            Event::PlayStarted { name, .. } => {
                self.heading = None;
                let title = match name.trim() {
                    "" => "PLAY".to_owned(),
                    name => format!("PLAY [{name}]"),
                };
                page.heading(Stream::Out, &title);
            }
            Event::NoHostsMatched => page.print(Tone::Skipped, "skipping: no hosts matched"),
            Event::NoHostsLeft => page.heading(Stream::Out, "NO MORE HOSTS LEFT"),
            // When some results are hidden, the heading is printed with the first visible one.
            Event::TaskStarted(task) if self.shows_ok && self.shows_skipped => {
                self.show_heading(task, page);
            }
            Event::Retrying {
                task,
                host,
                retries_left,
            } => {
                self.show_heading(task, page);
                let name = page.masker.name(task.name.trim());
                let line =
                    format!("FAILED - RETRYING: [{host}]: {name} ({retries_left} retries left).");
                page.print(Tone::Faint, &one_line(&line));
            }
            Event::ItemFinished(result) => self.result(result, true, page),
            Event::HostFinished(result) => self.result(result, false, page),
            Event::Included { what, hosts, item } => included(what, hosts, item.as_ref(), page),
            Event::Finished(summary) => {
                recap::show(summary, page);
                if self.shows_stats {
                    recap::show_stats(&summary.stats, page);
                }
            }
            _ => {}
        }
    }

    fn show_heading(&mut self, task: &TaskInfo, page: &mut Page) {
        if self.heading.replace(task.id) == Some(task.id) {
            return;
        }
        let kind = if task.is_handler {
            "RUNNING HANDLER"
        } else {
            "TASK"
        };
        page.heading(Stream::Out, &format!("{kind} [{}]", task.name.trim()));
        if let Some(origin) = task.origin.as_ref().filter(|_| page.verbosity >= 2) {
            let path = std::path::absolute(origin.path()).unwrap_or_else(|_| origin.path().into());
            let line = format!("task path: {}:{}", path.display(), origin.line());
            let line = page.masker.name(&line);
            page.print(Tone::Faint, &line);
        }
    }

    fn result(&mut self, result: &TaskResult, is_item: bool, page: &mut Page) {
        let is_silent = result.shown == Shown::Nothing || result.is_loop;
        let has_line = match result.verdict {
            Verdict::Ok => self.shows_ok && !is_silent,
            Verdict::Changed => !is_silent,
            Verdict::Skipped => self.shows_skipped,
            Verdict::Failed => !result.is_loop || result.shown == Shown::Debug,
            Verdict::Unreachable => true,
        };
        if has_line {
            self.show_heading(&result.task, page);
            page.diffs(&result.diffs);
            if let Some(error) = &result.error {
                page.error(Stream::Out, error);
            }
            let status = status(result, is_item, page);
            if shows_fields(result, page.verbosity) {
                self.show_fields(&(status + " => "), result, page);
            } else {
                page.print(result.verdict.into(), &status);
            }
        }
        if result.ignored && !is_item {
            page.print(Tone::Skipped, "...ignoring");
        }
    }

    fn show_fields(&self, start: &str, result: &TaskResult, page: &mut Page) {
        let fields = dump::shown_fields(result, page.verbosity, &page.masker);
        let is_asked_for = matches!(result.shown, Shown::Result | Shown::Debug)
            && result.verdict != Verdict::Skipped;
        let tone = result.verdict.into();
        let style = match self.format {
            ResultFormat::Yaml => {
                let text = start.to_owned() + &dump::yaml(fields);
                return page.print(tone, &text);
            }
            ResultFormat::Json if is_asked_for || page.verbosity >= dump::FULL => {
                JsonStyle::Indented
            }
            ResultFormat::Json => JsonStyle::Spaced,
        };
        page.streams.json(tone, start, &fields, style);
    }
}

fn status(result: &TaskResult, is_item: bool, page: &Page) -> String {
    let host = match &result.delegate {
        Some(delegate) if result.verdict != Verdict::Skipped && *delegate != result.host => {
            format!("{} -> {delegate}", result.host)
        }
        _ => result.host.to_string(),
    };
    let host = one_line(&host);
    let item = is_item.then(|| page.label(result.item.as_ref().unwrap_or(&Value::NULL)));
    match (result.verdict, item) {
        (Verdict::Ok, None) => format!("ok: [{host}]"),
        (Verdict::Changed, None) => format!("changed: [{host}]"),
        (Verdict::Skipped, None) => format!("skipping: [{host}]"),
        (Verdict::Failed, None) => format!("fatal: [{host}]: FAILED!"),
        (Verdict::Unreachable, None) => format!("fatal: [{host}]: UNREACHABLE!"),
        (Verdict::Ok, Some(item)) => format!("ok: [{host}] => (item={item})"),
        (Verdict::Changed, Some(item)) => format!("changed: [{host}] => (item={item})"),
        (Verdict::Skipped, Some(item)) => format!("skipping: [{host}] => (item={item}) "),
        (_, Some(item)) => format!("failed: [{host}] (item={item})"),
    }
}

fn shows_fields(result: &TaskResult, verbosity: u8) -> bool {
    let gathers_facts = result.task.properties.contains(&Property::GathersFacts);
    match result.verdict {
        Verdict::Failed | Verdict::Unreachable => true,
        Verdict::Skipped => verbosity > 0,
        _ => result.shown != Shown::Status || verbosity > 0 && !gathers_facts,
    }
}

fn included(what: &str, hosts: &[Arc<str>], item: Option<&Value>, page: &mut Page) {
    let mut line = format!(
        "included: {} for {}",
        page.masker.name(what),
        hosts.join(", ")
    );
    if let Some(item) = item {
        line += &format!(" => (item={})", page.label(item));
    }
    page.print(Tone::Skipped, &one_line(&line));
}
