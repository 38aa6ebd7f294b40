//! What a registered result says.

use super::Test;
use crate::arguments::Args;
use crate::catalogue::Table;
use crate::error::Result;
use crate::term::Term;

pub(super) const TESTS: Table<Test> = &[
    ("failed", |it, _| is_flag_set(it, "failed")),
    ("failure", |it, _| is_flag_set(it, "failed")),
    ("succeeded", has_succeeded),
    ("success", has_succeeded),
    ("successful", has_succeeded),
    ("changed", has_changed),
    ("change", has_changed),
    ("skipped", |it, _| is_flag_set(it, "skipped")),
    ("skip", |it, _| is_flag_set(it, "skipped")),
    ("unreachable", |it, _| is_flag_set(it, "unreachable")),
    ("reachable", |it, _| Ok(!is_flag_set(it, "unreachable")?)),
    ("timedout", |it, _| is_flag_set(it, "timedout")),
    ("started", |it, _| is_past_stage(it, "started")),
    ("finished", |it, _| is_past_stage(it, "finished")),
];

fn flag(result: &Term, name: &str) -> Result<Option<bool>> {
    let wrong_type = |_| result.wrong_type("a registered result");
    let field = result.dict().map_err(wrong_type)?.field(name);
    field.map(|field| field.truth()).transpose()
}

fn is_flag_set(result: &Term, name: &str) -> Result<bool> {
    Ok(flag(result, name)?.unwrap_or(false))
}

/// A task that did not run in the background is past both stages.
fn is_past_stage(result: &Term, stage: &str) -> Result<bool> {
    Ok(flag(result, stage)?.unwrap_or(true))
}

fn has_succeeded(result: &Term, _: &mut Args) -> Result<bool> {
    Ok(!is_flag_set(result, "failed")?)
}

fn has_changed(result: &Term, _: &mut Args) -> Result<bool> {
    match (flag(result, "changed")?, result.dict()?.field("results")) {
        (Some(changed), _) => Ok(changed),
        (None, Some(Term::List(items))) => {
            let has_changed = |item: &Term| is_flag_set(item, "changed").unwrap_or(false);
            Ok(items.to_vec().iter().any(has_changed))
        }
        (None, _) => Ok(false),
    }
}
