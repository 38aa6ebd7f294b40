//! What `--diff` shows.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::time::Duration;

use gatewright_api::{Diff, MASK};
use similar::{ChangeTag, TextDiff};

use super::Masker;
use super::text::{Tone, one_line};

/// After this, the diff is still right but may be longer than it needs to be.
const PATIENCE: Duration = Duration::from_secs(2);

/// The lines of a diff; none if nothing differs. They are masked after the comparison, so that
/// a changed secret still shows as a changed line.
pub(crate) fn lines(diff: &Diff, context: usize, masker: &Masker) -> Vec<String> {
    let (headers, body) = match diff {
        Diff::Text {
            subject,
            before,
            after,
        } => {
            let separator = if subject.is_empty() { "" } else { ": " };
            let headers = ["--- before", "+++ after"].map(|it| format!("{it}{separator}{subject}"));
            (headers.to_vec(), unified(before, after, context, masker))
        }
        Diff::Lines { subject, lines } if subject.is_empty() => (Vec::new(), lines.clone()),
        Diff::Lines { subject, lines } => (vec![format!("{subject}:")], lines.clone()),
    };
    if body.is_empty() {
        return body;
    }
    let headers = headers.iter().map(|header| masker.name(header));
    let lines = headers.chain(body.iter().map(|line| masker.text(line)));
    lines.map(|line| one_line(&line).into_owned()).collect()
}

fn unified(before: &str, after: &str, context: usize, masker: &Masker) -> Vec<String> {
    let [before, after] = [before, after].map(|it| it.split_inclusive('\n').collect::<Vec<_>>());
    let compared = TextDiff::configure()
        .timeout(PATIENCE)
        .diff_slices(&before, &after);
    let mut lines = Vec::new();
    for hunk in compared.unified_diff().context_radius(context).iter_hunks() {
        lines.push(hunk.header().to_string());
        for operation in hunk.ops() {
            let new_lines = after.get(operation.new_range()).unwrap_or_default();
            let lead_ins = lead_ins_of_secrets(new_lines, masker);
            for change in compared.iter_changes(operation) {
                let ended = change.value().strip_suffix('\n');
                let line = ended.unwrap_or(change.value());
                let shown = match change.tag() {
                    ChangeTag::Delete => without_old_secret(line, &lead_ins, masker),
                    _ => line.to_owned(),
                };
                lines.push(format!("{}{shown}", change.tag()));
                if ended.is_none() {
                    lines.push("\\ No newline at end of file".to_owned());
                }
            }
        }
    }
    lines
}

/// What stands before the secret in each line that has one, such as `password = `.
fn lead_ins_of_secrets(lines: &[&str], masker: &Masker) -> BTreeSet<String> {
    let lead_in = |line: &&str| match masker.text(line) {
        Cow::Owned(masked) => Some(masked.split_once(MASK)?.0.to_owned()),
        Cow::Borrowed(_) => None,
    };
    lines.iter().filter_map(lead_in).collect()
}

/// What a secret replaces is most likely an earlier secret, which this run does not know.
fn without_old_secret(line: &str, lead_ins: &BTreeSet<String>, masker: &Masker) -> String {
    match lead_ins.iter().find(|lead_in| line.starts_with(*lead_in)) {
        Some(lead_in) if masker.text(line) == line => format!("{lead_in}{MASK}"),
        _ => line.to_owned(),
    }
}

pub(super) fn tone(line: &str) -> Tone {
    match line.chars().next() {
        Some('+') => Tone::Ok,
        Some('-') => Tone::Failed,
        Some('@') => Tone::Skipped,
        _ => Tone::Plain,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_diff_reads_as_ansibles() {
        let diff = Diff::Text {
            subject: "./f".into(),
            before: "a\n1\n".into(),
            after: "q".into(),
        };
        let expected = "--- before: ./f\n+++ after: ./f\n@@ -1,2 +1 @@\n-a\n-1\n+q\n\
                        \\ No newline at end of file";
        assert_eq!(lines(&diff, 3, &Masker::default()).join("\n"), expected);
    }
}
