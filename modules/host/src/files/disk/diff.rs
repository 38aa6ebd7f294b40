//! What `--diff` shows of a file.

use std::path::Path;

use gatewright_api::Diff;

use super::{Stat, shown};

/// Larger files are not compared line by line. This is Ansible's limit.
pub(super) const DIFF_LIMIT: u64 = 104_448;

/// `None` stands for a version that was too large to read.
pub(super) fn content_diff(path: &Path, before: Option<&[u8]>, after: Option<&[u8]>) -> Diff {
    let subject = shown(path);
    let note = match before.zip(after) {
        Some((before, after)) if before.contains(&0) || after.contains(&0) => {
            "diff skipped: the file is binary".to_owned()
        }
        Some((before, after)) => {
            return Diff::Text {
                subject,
                before: String::from_utf8_lossy(before).into_owned(),
                after: String::from_utf8_lossy(after).into_owned(),
            };
        }
        None => format!("diff skipped: the file is larger than {DIFF_LIMIT} bytes"),
    };
    let lines = vec![note];
    Diff::Lines { subject, lines }
}

/// The kind, mode, ownership and context, where they differ.
pub(crate) fn attribute_diff(before: Option<&Stat>, after: Option<&Stat>) -> Option<Diff> {
    let subject = format!("{} (attributes)", before.or(after)?.path.display());
    let (before, after) = (attribute_lines(before), attribute_lines(after));
    (before != after).then_some(Diff::Text {
        subject,
        before,
        after,
    })
}

fn attribute_lines(file: Option<&Stat>) -> String {
    let Some(file) = file else {
        return "state: absent\n".to_owned();
    };
    let named = |name: &Option<String>, id: u32| {
        (name.clone()).or_else(|| (!file.is_planned).then(|| id.to_string()))
    };
    let lines = [
        ("state", Some(file.state().to_owned())),
        ("mode", Some(file.mode_text())),
        ("owner", named(&file.owner, file.uid)),
        ("group", named(&file.group, file.gid)),
        ("secontext", file.label.clone()),
    ];
    let line = |(name, value): (&str, Option<String>)| Some(format!("{name}: {}\n", value?));
    lines.into_iter().filter_map(line).collect()
}
