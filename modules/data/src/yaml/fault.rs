//! A YAML syntax error in the user's words. The text is never quoted: it may come from a vault.

use std::sync::Arc;

use granit_parser::{ErrorKind, ScanError};

use crate::{Error, Origin, Source};

pub(super) const MAX_DEPTH: usize = 128;

pub(super) fn unquoted_template() -> Error {
    Error::new("invalid YAML: a value that starts with `{{` is read as a mapping")
        .remedy("put the whole value in quotes, as in \"{{ name }}\"")
}

pub(super) fn too_deep() -> Error {
    Error::new(format!(
        "the YAML is nested deeper than the limit of {MAX_DEPTH} levels"
    ))
    .remedy("flatten the data")
}

pub(super) fn explain(error: &ScanError, text: &str, source: &Arc<Source>) -> Error {
    let marker = error.marker();
    let line = text.lines().nth(marker.line().saturating_sub(1));
    let line = line.unwrap_or_default();
    let mut indentation = line.chars().take_while(|letter| letter.is_whitespace());
    let explained = if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) {
        too_deep()
    } else if indentation.any(|letter| letter == '\t') || is_about_a_tab(error.kind()) {
        Error::new("invalid YAML: a tab is used for indentation")
            .remedy("replace the tab with spaces")
    } else if line.contains('\u{a0}') {
        no_break_space()
    } else if let Some(number) = last_unspaced_key(text, marker.line()) {
        no_break_space().at(&Origin::new(source, number, 0))
    } else if opens_with_template(line) {
        unquoted_template()
    } else {
        Error::new(format!("invalid YAML: {}", error.info())).remedy(remedy(error.kind(), line))
    };
    explained.at(&Origin::new(source, marker.line(), marker.col() + 1))
}

fn no_break_space() -> Error {
    Error::new("invalid YAML: this line has a no-break space, as pasted text often does")
        .remedy("replace it with a plain space")
}

/// A key with a no-break space after its `:` reads as text, which the parser minds only later.
fn last_unspaced_key(text: &str, before: usize) -> Option<usize> {
    let lines = (1..before).zip(text.lines());
    let (number, line) = lines.filter(|(_, line)| !line.trim().is_empty()).last()?;
    line.contains(":\u{a0}").then_some(number)
}

fn is_about_a_tab(kind: &ErrorKind) -> bool {
    matches!(
        kind,
        ErrorKind::TabNotAllowed
            | ErrorKind::TabInBlockIndentation
            | ErrorKind::TabInIndentation
            | ErrorKind::TabInPlainScalar
            | ErrorKind::TabAtBlockScalarStart
    )
}

/// What follows a line's list dashes and its key.
fn value_of(line: &str) -> &str {
    let entry = line.trim_start_matches([' ', '-']);
    match entry.split_once(": ") {
        Some((_, value)) if !entry.starts_with(['{', '"', '\'']) => value.trim_start(),
        _ => entry,
    }
}

fn opens_with_template(line: &str) -> bool {
    value_of(line).starts_with("{{")
}

fn remedy(kind: &ErrorKind, line: &str) -> &'static str {
    let value = value_of(line);
    match kind {
        ErrorKind::UnknownAnchor => {
            "define the `&anchor` above its use, or quote a value that starts with `*`"
        }
        ErrorKind::UnknownQuotedScalarEscape | ErrorKind::InvalidQuotedScalarHexEscape => {
            "use single quotes around text with backslashes, or double each backslash"
        }
        ErrorKind::UnclosedQuotedScalar | ErrorKind::DocumentIndicatorInQuotedScalar => {
            "close the quote"
        }
        ErrorKind::InvalidTrailingSingleQuotedScalar
        | ErrorKind::InvalidTrailingDoubleQuotedScalar => {
            "a value that starts with a quote must end with it: quote the whole value"
        }
        ErrorKind::UnclosedFlowCollection { .. }
        | ErrorKind::MismatchedFlowCollectionEnd { .. }
        | ErrorKind::ExpectedFlowMappingSeparator
        | ErrorKind::ExpectedFlowSequenceSeparator => {
            "close each `[` and `{`, and put a comma between entries"
        }
        ErrorKind::CommentNotSeparated => "put a space before the `#`",
        ErrorKind::UnexpectedCharacter { .. } => "put the value in quotes, or remove the character",
        _ if value.contains(": ") || value.ends_with(':') && line.contains(": ") => {
            "put a value that holds `: ` in quotes"
        }
        _ => "line this entry up with its neighbours, and check for a missing `:` or quote above",
    }
}
