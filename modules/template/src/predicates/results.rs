//! What a registered result says.

use super::Test;
use crate::arguments::Args;
use crate::catalogue::Table;
use crate::problem::Result;
use crate::term::Term;

pub(super) const TESTS: Table<Test> = &[
    ("failed", |it, _| says(it, "failed")),
    ("failure", |it, _| says(it, "failed")),
    ("succeeded", has_succeeded),
    ("success", has_succeeded),
    ("successful", has_succeeded),
    ("changed", has_changed),
    ("change", has_changed),
    ("skipped", |it, _| says(it, "skipped")),
    ("skip", |it, _| says(it, "skipped")),
    ("unreachable", |it, _| says(it, "unreachable")),
    ("reachable", |it, _| Ok(!says(it, "unreachable")?)),
    ("timedout", |it, _| says(it, "timedout")),
    ("started", |it, _| has_reached(it, "started")),
    ("finished", |it, _| has_reached(it, "finished")),
];

fn flag(result: &Term, name: &str) -> Result<Option<bool>> {
    let unfit = |_| result.unfit("a registered result");
    let field = result.dict().map_err(unfit)?.field(name);
    field.map(|field| field.truth()).transpose()
}

fn says(result: &Term, name: &str) -> Result<bool> {
    Ok(flag(result, name)?.unwrap_or(false))
}

/// A task that did not run in the background is past both stages.
fn has_reached(result: &Term, stage: &str) -> Result<bool> {
    Ok(flag(result, stage)?.unwrap_or(true))
}

fn has_succeeded(result: &Term, _: &mut Args) -> Result<bool> {
    Ok(!says(result, "failed")?)
}

fn has_changed(result: &Term, _: &mut Args) -> Result<bool> {
    match (flag(result, "changed")?, result.dict()?.field("results")) {
        (Some(changed), _) => Ok(changed),
        (None, Some(Term::List(items))) => {
            let has_changed = |item: &Term| says(item, "changed").unwrap_or(false);
            Ok(items.to_vec().iter().any(has_changed))
        }
        (None, _) => Ok(false),
    }
}
