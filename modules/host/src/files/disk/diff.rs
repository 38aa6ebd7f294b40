//! What `--diff` shows of a file.

use std::path::Path;

use gatewright_api::Diff;
use serde_json::{Value as Json, json};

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

/// The `diff` that `file` returns: the path, and the attributes that differ.
pub(crate) fn attribute_changes(path: &str, before: Option<&Stat>, after: Option<&Stat>) -> Json {
    let (before, after) = (attributes(before), attributes(after));
    let side = |own: &[Attribute], other: &[Attribute]| {
        let differing = own.iter().filter(|attribute| !other.contains(attribute));
        Json::from_iter(differing.cloned().chain([("path", path.to_owned())]))
    };
    json!({ "before": side(&before, &after), "after": side(&after, &before) })
}

fn attribute_lines(file: Option<&Stat>) -> String {
    let line = |(name, value): Attribute| format!("{name}: {value}\n");
    attributes(file).into_iter().map(line).collect()
}

type Attribute = (&'static str, String);

fn attributes(file: Option<&Stat>) -> Vec<Attribute> {
    let Some(file) = file else {
        return vec![("state", "absent".to_owned())];
    };
    let named = |name: &Option<String>, id: u32| {
        (name.clone()).or_else(|| (!file.is_planned).then(|| id.to_string()))
    };
    let all = [
        ("state", Some(file.state().to_owned())),
        ("mode", Some(file.mode_text())),
        ("owner", named(&file.owner, file.uid)),
        ("group", named(&file.group, file.gid)),
        ("secontext", file.label.clone()),
    ];
    let known = |(name, value): (_, Option<String>)| Some((name, value?));
    all.into_iter().filter_map(known).collect()
}
