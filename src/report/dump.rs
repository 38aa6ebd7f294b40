//! A task's result as Ansible prints it.

use std::io;
use std::sync::LazyLock;

use gatewright_data::{Value, yaml};
use serde::Serialize;
use serde_json::Serializer;
use serde_json::ser::{CompactFormatter, Formatter, PrettyFormatter};

use super::Masker;
use super::masked::MaskedEntries;
use crate::runner::events::{Shown, TaskResult, Verdict};

/// From this verbosity on, results are indented and have their `invocation`.
pub(super) const FULL: u8 = 3;

static NO_SECRETS: LazyLock<Masker> = LazyLock::new(Masker::default);

/// The fields that a report shows, masked unless a `debug` task asked for them.
pub(super) fn shown_fields<'a>(
    result: &'a TaskResult,
    verbosity: u8,
    masker: &'a Masker,
) -> MaskedEntries<'a> {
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
        NO_SECRETS.entries(fields)
    } else {
        masker.entries(fields)
    }
}

#[derive(Clone, Copy)]
pub(super) enum JsonStyle {
    Compact,
    /// One line, spaced as Python does.
    Spaced,
    Indented,
}

impl JsonStyle {
    /// Stops at the first failure of `out`, whose owner knows of it.
    pub(super) fn write(self, json: &impl Serialize, out: impl io::Write) {
        match self {
            Self::Compact => write(json, CompactFormatter, out),
            Self::Spaced => write(json, Spaced, out),
            Self::Indented => write(json, PrettyFormatter::with_indent(b"    "), out),
        }
    }
}

/// Indented JSON, cut off at `limit` bytes.
pub(super) fn indented_start(json: &impl Serialize, limit: usize) -> String {
    let mut out = io::Cursor::new(vec![0; limit].into_boxed_slice());
    JsonStyle::Indented.write(json, &mut out);
    let written = out.get_ref().get(..out.position() as usize);
    String::from_utf8_lossy(written.unwrap_or_default()).into_owned()
}

/// Indented YAML that starts on a new line.
pub(super) fn yaml(mut fields: MaskedEntries) -> String {
    let repeated = [("stdout", "stdout_lines"), ("stderr", "stderr_lines")];
    let is_omitted = |(text, lines): &(&str, &str)| fields.contains(text) && fields.remove(lines);
    let omitted: Vec<_> = repeated.into_iter().filter(is_omitted).collect();
    let mut fields = fields.to_json();
    for (_, lines) in omitted {
        fields[lines] = "<omitted>".into();
    }
    fields.sort_all_objects();
    let style = yaml::Style {
        indent: 4,
        literal_lines: true,
        ..yaml::Style::default()
    };
    let text = yaml::write(&fields.into(), &style);
    text.lines().flat_map(|line| ["\n    ", line]).collect()
}

/// Indented JSON with its lines run together, as `ansible -o` and the custom stats have it.
pub(super) fn joined(json: &impl Serialize, indent: &str) -> String {
    let mut bytes = Vec::new();
    write(
        json,
        PrettyFormatter::with_indent(indent.as_bytes()),
        &mut bytes,
    );
    bytes.retain(|byte| *byte != b'\n');
    String::from_utf8(bytes).unwrap_or_default()
}

fn write(json: &impl Serialize, formatter: impl Formatter, out: impl io::Write) {
    let _ = json.serialize(&mut Serializer::with_formatter(out, formatter));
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
