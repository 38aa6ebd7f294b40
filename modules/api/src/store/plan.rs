//! What a cloud module is to the reconciler: it reads, plans changes, and describes them.

use super::Change;
use crate::http::RequestError;
use crate::{Failure, Outcome, Result};

/// One task's wanted state. It holds a [`Reader`](super::Reader), and nothing that can write.
pub trait Planner: Sync {
    /// What exists, and whatever else a plan needs to have read.
    type State: Clone + Send + Sync;

    fn observe(&self) -> impl Future<Output = Result<Self::State>> + Send;

    /// Reads after somebody else may have written, with nothing taken from an earlier read.
    fn observe_again(&self) -> impl Future<Output = Result<Self::State>> + Send {
        self.observe()
    }

    /// The changes that can be known from `state`, with no I/O. Once they are made and recorded it
    /// is asked again, so what needs a new object's ID comes in the next plan.
    fn plan(&self, state: &Self::State) -> Result<Plan>;

    /// Takes in a change that was made. Its `after` is the object as the store holds it.
    fn record(&self, state: &mut Self::State, made: &Change);

    /// Return values, diffs and warnings. The status is set from `made`.
    fn describe(&self, before: &Self::State, made: &[Change], after: &Self::State) -> Outcome;

    /// The lock that keeps this controller's other hosts and runs away while `plan` is made.
    /// It is taken only once there is work, so hosts that find none do not queue.
    fn exclusion(&self, _state: &Self::State, _plan: &Plan) -> Option<Exclusion> {
        None
    }

    /// Comes before a plan is made, once the lock is held, to read what only changing or describing
    /// needs. It says whether that could alter the plan.
    fn prepare(&self, _state: &mut Self::State) -> impl Future<Output = Result<bool>> + Send {
        async { Ok(false) }
    }

    /// Comes after the last change of a real run, to read the result back. After a
    /// [conflict](crate::http::FaultKind::Conflict) the task observes and plans again.
    fn confirm(
        &self,
        _state: &mut Self::State,
        _made: &[Change],
    ) -> impl Future<Output = Result<(), RequestError>> + Send {
        async { Ok(()) }
    }

    /// Says which change a failure is about.
    fn explain(&self, _change: &Change, failure: Failure) -> Failure {
        failure
    }

    /// The ID of the object that the task names, for `--own`.
    fn managed_id(&self, _state: &Self::State) -> Option<String> {
        None
    }

    /// For the items of a loop: all that another item could find this one's object by, and the
    /// names of the objects of its kind that it refers to.
    fn names(&self, _state: &Self::State) -> Vec<String> {
        Vec::new()
    }
}

pub struct Exclusion {
    pub name: String,
    /// Whether the server refuses these changes when they were planned from an old read.
    /// If so, one who gets the lock at once does not read again.
    pub server_checks: bool,
}

/// Changes in the order in which they are made.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Plan(pub(super) Vec<Stage>);

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Stage {
    /// Each is one write, of changes that do not depend on each other.
    pub(super) writes: Vec<Vec<Change>>,
    pub(super) is_atomic: bool,
}

impl Plan {
    /// Changes that do not depend on each other.
    pub fn of(changes: impl IntoIterator<Item = Change>) -> Self {
        Self::default().then(changes)
    }

    /// Adds changes that come after the earlier ones, and do not depend on each other.
    pub fn then(self, changes: impl IntoIterator<Item = Change>) -> Self {
        self.with_stage(vec![changes.into_iter().collect()], false)
    }

    /// Adds writes that are made in order and whole: if one fails, those before it are undone,
    /// and a signal waits until they are through.
    pub fn then_all_or_none(self, writes: impl IntoIterator<Item = Vec<Change>>) -> Self {
        self.with_stage(writes.into_iter().collect(), true)
    }

    fn with_stage(mut self, mut writes: Vec<Vec<Change>>, is_atomic: bool) -> Self {
        writes.retain(|changes| !changes.is_empty());
        if !writes.is_empty() {
            self.0.push(Stage { writes, is_atomic });
        }
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.0.iter().flat_map(|stage| &stage.writes).flatten()
    }

    pub(super) fn writes(&self) -> usize {
        self.0.iter().map(|stage| stage.writes.len()).sum()
    }

    pub(super) fn filtered(self, mut keep: impl FnMut(&Change) -> bool) -> Self {
        self.0.into_iter().fold(Self::default(), |plan, mut stage| {
            for changes in &mut stage.writes {
                changes.retain(&mut keep);
            }
            plan.with_stage(stage.writes, stage.is_atomic)
        })
    }
}
