//! Holds a run to the access that was reviewed. The same changes open more if, say, a group that
//! they put on a port has gained a rule since.

use gatewright_api::Result;
use gatewright_api::record::{Meaning, SavedPlan};
use gatewright_api::store::Change;

use super::Tracker;
use super::hold::MadeStep;

/// The state against which the end of a check run is compared.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Start {
    Now,
    /// Without the changes that an earlier run with the same plan has made.
    BeforePlan,
    /// The end itself, without the objects that the plan makes or updates.
    WithoutChangedObjects,
}

impl Start {
    /// The changes that lead to it from the server's state.
    pub(super) fn reached_by(self, changes: &[Change], made: &[MadeStep]) -> Vec<Change> {
        match self {
            Self::Now => Vec::new(),
            Self::BeforePlan => {
                let effects = made
                    .iter()
                    .flat_map(|it| it.takes.iter().chain([&it.change]));
                let reversed = |it: &Change| Change {
                    kind: it.kind,
                    before: it.after.clone(),
                    after: it.before.clone(),
                };
                effects.rev().map(reversed).collect()
            }
            Self::WithoutChangedObjects => {
                let whole_plan = made.iter().map(|it| &it.change).chain(changes);
                let deletions =
                    whole_plan.filter_map(|it| Some(Change::delete(it.kind, it.after.clone()?)));
                changes.iter().cloned().chain(deletions).collect()
            }
        }
    }
}

/// What a check run with this `meaning` would open or grant, and `plan` does not cover.
pub(crate) async fn unreviewed_access(
    plan: &SavedPlan,
    meaning: &Meaning,
    tracker: &Tracker,
) -> Result<Meaning> {
    let further = meaning.beyond(&plan.meaning);
    if further.is_empty() || !tracker.is_resumed() {
        return Ok(further);
    }
    // A resumed run opens only a part of what was reviewed, or reopens what its first part closed.
    let starts = [Start::BeforePlan, Start::WithoutChangedObjects];
    let [of_whole_run, of_objects] = tracker.meanings(starts).await?;
    let further = of_whole_run.beyond(&plan.meaning);
    if !further.is_empty() {
        return Ok(further);
    }
    Ok(of_objects.beyond(&plan.meaning).beyond(&plan.kept))
}
