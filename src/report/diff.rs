//! What `--diff` shows.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::time::Duration;

use gatewright_api::{Diff, MASK};
use similar::{ChangeTag, TextDiff};

use super::Masker;
use super::text::{Tone, one_line};

/// After this time the diff is still correct, but may not be minimal.
const DIFF_TIMEOUT: Duration = Duration::from_secs(2);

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
        .timeout(DIFF_TIMEOUT)
        .diff_slices(&before, &after);
    let mut lines = Vec::new();
    for hunk in compared.unified_diff().context_radius(context).iter_hunks() {
        lines.push(hunk.header().to_string());
        for operation in hunk.ops() {
            let new_lines = after.get(operation.new_range()).unwrap_or_default();
            let prefixes = secret_prefixes(new_lines, masker);
            for change in compared.iter_changes(operation) {
                let ended = change.value().strip_suffix('\n');
                let line = ended.unwrap_or(change.value());
                let shown = match change.tag() {
                    ChangeTag::Delete => without_old_secret(line, &prefixes, masker),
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

/// The text before the secret in each line that has one, such as `password = `.
fn secret_prefixes(lines: &[&str], masker: &Masker) -> BTreeSet<String> {
    let prefix = |line: &&str| match masker.text(line) {
        Cow::Owned(masked) => Some(masked.split_once(MASK)?.0.to_owned()),
        Cow::Borrowed(_) => None,
    };
    lines.iter().filter_map(prefix).collect()
}

/// Masks the value that a secret replaces. It is probably an old secret, unknown to this run.
fn without_old_secret(line: &str, prefixes: &BTreeSet<String>, masker: &Masker) -> String {
    match prefixes.iter().find(|prefix| line.starts_with(*prefix)) {
        Some(prefix) if masker.text(line) == line => format!("{prefix}{MASK}"),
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
