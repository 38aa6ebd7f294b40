//! A task's result as Ansible prints it.

use std::io;

use gatewright_data::{Value, yaml};
use serde::Serialize;
use serde_json::ser::{Formatter, PrettyFormatter};
use serde_json::{Serializer, Value as Json};

use super::Masker;
use crate::runner::events::{Shown, TaskResult, Verdict};

/// From this verbosity on, results are indented and have their `invocation`.
pub(super) const FULL: u8 = 3;

/// The fields that a report shows, masked unless a `debug` task asked for them.
pub(super) fn shown_fields(result: &TaskResult, verbosity: u8, masker: &Masker) -> Json {
    let is_debug = result.task.is_debug || result.shown == Shown::Debug;
    let has_failed = matches!(result.verdict, Verdict::Failed | Verdict::Unreachable);
    let only_message = is_debug && result.fields.contains("msg");
    let is_shown = |key: &Value| match key.as_str().unwrap_or_default() {
        "msg" => true,
        _ if only_message => false,
        "failed" | "skipped" | "warnings" | "deprecations" | "exception" => false,
        "changed" | "skip_reason" | "ansible_loop_var" | "invocation" if is_debug => false,
        "invocation" | "diff" => verbosity >= FULL,
        // Each item had a line of its own.
        "results" => !result.is_loop,
        name => !name.starts_with("_ansible_"),
    };
    let fields = result.fields.iter().filter(|(key, _)| is_shown(key));
    if result.shown == Shown::Debug && !has_failed && result.verdict != Verdict::Skipped {
        Masker::default().entries(fields)
    } else {
        masker.entries(fields)
    }
}

pub(super) fn indented(json: &Json) -> String {
    write(json, PrettyFormatter::with_indent(b"    "))
}

/// Indented YAML that starts on a new line.
pub(super) fn yaml(mut fields: Json) -> String {
    for name in ["stdout", "stderr"] {
        if fields.get(name).is_some()
            && let Some(lines) = fields.get_mut(format!("{name}_lines"))
        {
            *lines = "<omitted>".into();
        }
    }
    let style = yaml::Style {
        indent: 4,
        literal_lines: true,
        ..yaml::Style::default()
    };
    let text = yaml::write(&fields.into(), &style);
    text.lines().flat_map(|line| ["\n    ", line]).collect()
}

/// One line, spaced as Python does.
pub(super) fn spaced(json: &Json) -> String {
    write(json, Spaced)
}

/// Indented JSON with its lines run together, as `ansible -o` and the custom stats have it.
pub(super) fn joined(json: &Json, indent: &str) -> String {
    write(json, PrettyFormatter::with_indent(indent.as_bytes())).replace('\n', "")
}

fn write(json: &Json, formatter: impl Formatter) -> String {
    let mut bytes = Vec::new();
    // Serialising a JSON value to memory cannot fail.
    let _ = json.serialize(&mut Serializer::with_formatter(&mut bytes, formatter));
    String::from_utf8(bytes).unwrap_or_default()
}

struct Spaced;

impl Formatter for Spaced {
    fn begin_array_value<W: io::Write + ?Sized>(
        &mut self,
        out: &mut W,
        first: bool,
    ) -> io::Result<()> {
        out.write_all(if first { b"" } else { b", " })
    }

    fn begin_object_key<W: io::Write + ?Sized>(
        &mut self,
        out: &mut W,
        first: bool,
    ) -> io::Result<()> {
        self.begin_array_value(out, first)
    }

    fn begin_object_value<W: io::Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(b": ")
    }
}
