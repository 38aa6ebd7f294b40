//! Edits of an fstab file. Lines that are not concerned stay as they are.

use crate::system::with_line;

/// Source, mount point, type, options, dump and pass, as the file spells them.
pub(super) type Line = [String; 6];

pub(super) fn escaped(field: &str) -> String {
    let escape = |letter: char| match letter {
        '\\' | ' ' | '\t' | '\n' | '&' => format!("\\{:03o}", u32::from(letter)),
        _ => letter.to_string(),
    };
    field.chars().map(escape).collect()
}

/// The fields of a line that is about the same mount point. Swap areas all have the mount point
/// `none`, and are told apart by their source.
fn fields_for<'a>(line: &'a str, [source, path, ..]: &Line) -> Option<Vec<&'a str>> {
    let mut fields: Vec<_> = line
        .split_whitespace()
        .take_while(|it| !it.starts_with('#'))
        .collect();
    let [old_source, old_path, kind, _, ..] = fields[..] else {
        return None;
    };
    let is_other_swap =
        kind == "swap" && old_path == "none" && !source.is_empty() && old_source != source;
    fields.resize(6, "0");
    (old_path.trim_end_matches('/') == path.trim_end_matches('/') && !is_other_swap)
        .then_some(fields)
}

pub(super) fn with(text: &str, wanted: &Line) -> String {
    let new = wanted.join(" ") + "\n";
    if !text.lines().any(|line| fields_for(line, wanted).is_some()) {
        return with_line(text.to_owned(), new);
    }
    let is_stale = |line: &str| fields_for(line, wanted).is_some_and(|fields| fields != wanted);
    (text.split_inclusive('\n'))
        .map(|line| if is_stale(line) { &new } else { line })
        .collect()
}

pub(super) fn without(text: &str, unwanted: &Line) -> String {
    (text.split_inclusive('\n'))
        .filter(|line| fields_for(line, unwanted).is_none())
        .collect()
}
