//! The two layouts of `ansible`: a block for each host, or with `-o` a line.

use gatewright_api::Property;

use super::dump::{self, JsonStyle};
use super::masked::MaskedEntries;
use super::page::Page;
use super::streams::Stream;
use super::text::one_line;
use crate::runner::events::{TaskResult, Verdict};

pub(super) fn show(result: &TaskResult, on_one_line: bool, page: &mut Page) {
    if !on_one_line {
        page.diffs(&result.diffs);
    }
    if let Some(error) = &result.error {
        page.error(Stream::Err, error);
    }
    let fields = dump::shown_fields(result, page.verbosity, &page.masker);
    let text = |name: &str| fields.text(name).replace("\r\n", "\n");
    let word = match result.verdict {
        Verdict::Ok => "SUCCESS",
        Verdict::Changed => "CHANGED",
        Verdict::Skipped => "SKIPPED",
        Verdict::Failed => "FAILED",
        Verdict::Unreachable => "UNREACHABLE",
    };
    let bang = match result.verdict {
        Verdict::Failed | Verdict::Unreachable => "!",
        _ => "",
    };
    let (start, tone) = (
        format!("{} | ", one_line(&result.host)),
        result.verdict.into(),
    );
    let output = match exit_code(result, &fields) {
        _ if result.verdict == Verdict::Skipped => word.to_owned(),
        Some(code) if on_one_line => match (text("stdout"), text("stderr")) {
            (out, err) if err.is_empty() => format!("{word} | rc={code} | (stdout) {out}"),
            (out, err) => format!("{word} | rc={code} | (stdout) {out} (stderr) {err}"),
        },
        Some(code) => {
            // Ansible joins the three without a separator, which merges lines. Keep them apart.
            let parts = ["stdout", "stderr", "msg"].map(text);
            let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
            format!(
                "{word} | rc={code} >>\n{}",
                parts.join("\n").trim_end_matches('\n')
            )
        }
        None if !on_one_line => {
            let start = format!("{start}{word}{bang} => ");
            return page
                .streams
                .json(tone, &start, &fields, JsonStyle::Indented);
        }
        None if result.verdict == Verdict::Unreachable => format!("{word}!: {}", text("msg")),
        None => format!("{word}{bang} => {}", dump::joined(&fields, "")),
    };
    let output = if on_one_line {
        one_line(&output)
    } else {
        output.as_str().into()
    };
    page.print(tone, &(start + &output));
}

/// A command's exit code, where its output is shown in place of the result.
fn exit_code(result: &TaskResult, fields: &MaskedEntries) -> Option<i64> {
    let is_command = result.task.properties.contains(&Property::RunsCommand);
    let is_job = fields.contains("ansible_job_id");
    let has_run = result.verdict != Verdict::Unreachable;
    (is_command && has_run && !is_job).then(|| fields.get("rc").as_i64().unwrap_or(-1))
}
