//! Cloud objects and changes to them, as data.
//!
//! A module reads through a [`Reader`] and plans [`Change`]s. The [`Reconciler`] is the one place
//! that hands them to a [`Store`]: the suite's own in a real run, an overlay on it in check mode.

mod batch;
mod cascade;
mod change;
mod journal;
mod kind;
#[cfg(test)]
mod laws;
mod memory;
mod object;
mod overlay;
mod plan;
mod query;
mod reconciler;

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;

pub use batch::LoopItem;
pub use change::{Change, Operation, is_planned_id};
pub use journal::{Caller, Journal, Server, Write, is_same_server};
pub use kind::{Field, Kind, Presence, Undo, Wanted, same};
pub use memory::Memory;
pub use object::{Object, is_blank};
pub use plan::{Exclusion, Plan, Planner};
pub use query::Query;
pub use reconciler::Reconciler;

use crate::http::RequestError;
use crate::record::Meaning;
use crate::snapshot::Comparison;
use crate::{Fields, Result};

/// What became of one change: the object as the store now holds it, or `None` once it is deleted.
pub type Written = Result<Option<Object>, RequestError>;

/// What a store does with the other changes of a write when one of them fails.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnFailure {
    /// They belong to one task. Those that it has not sent yet get the same fault.
    Stop,
    /// They belong to the items of a loop, in its order. Each gets the result that it would have
    /// had if they were made one by one.
    Continue,
}

/// What outlives a deleted object under its ID, as a project's networks do.
#[derive(Debug, Default)]
pub struct Leftovers {
    /// What somebody made or changed, in words.
    pub stranded: Vec<String>,
    /// The deletions of what the server made by itself, and nobody has changed.
    pub untouched: Vec<Change>,
}

/// One cloud or cluster, as one caller sees it.
#[async_trait]
pub trait Store: Send + Sync {
    /// Names the server that holds this kind, whichever credentials and route lead to it.
    fn system(&self, kind: &Kind) -> String;

    /// Names the server from run to run, for plans and journals. It may take a request.
    async fn identity(&self) -> Result<String>;

    fn caller(&self) -> Caller;

    /// All that it can hold.
    fn kinds(&self) -> &'static [&'static Kind];

    /// Exactly the objects that [`Query::admits`].
    async fn find(&self, kind: &'static Kind, query: &Query) -> Result<Vec<Object>, RequestError>;

    /// Makes changes that do not depend on each other, in bulk where it can, with one result for
    /// each. It settles lost answers and races: no change is made twice.
    async fn write(&self, changes: &[Change], on_failure: OnFailure) -> Vec<Written>;

    /// Whether a change may alter the caller's own rights, or objects that its item does not name.
    /// In a loop it is then made alone, and the later items are read again.
    async fn affects_other_items(&self, _change: &Change) -> bool {
        false
    }

    /// How many reads the items of a loop may have under way.
    fn requests_at_once(&self) -> usize {
        crate::http::REQUESTS_AT_ONCE
    }

    /// For check mode: adds to `change.after` what the server would, beyond the kind's defaults,
    /// and gives the further changes that it would make by itself. `planned` shows the cloud as
    /// planned so far. It fails where the write would.
    async fn predict(&self, _change: &mut Change, _planned: &Reader) -> Result<Vec<Change>> {
        Ok(Vec::new())
    }

    /// For check mode: whether this caller would see an object that a task has planned.
    async fn would_see(
        &self,
        _kind: &'static Kind,
        _object: &Object,
        _planned: &Reader,
    ) -> Result<bool> {
        Ok(true)
    }

    /// For an undo: fails if the object of `change`, which was not found, may be hidden from this
    /// caller. `written_through` is the [`Caller::arguments`] of the run that made the change.
    async fn require_visible(&self, _change: &Change, _written_through: &Fields) -> Result<()> {
        Ok(())
    }

    /// For an undo: what this deletion leaves behind, or has left.
    async fn leftovers(&self, _deletion: &Change, _planned: &Reader) -> Result<Leftovers> {
        Ok(Leftovers::default())
    }

    /// Whether an object that goes with its owner also comes back with it, unasked.
    fn is_part_of_owner(&self, _deletion: &Change) -> bool {
        false
    }

    /// The access that some changes would open and close.
    async fn meaning(&self, _: &Comparison, _real: &Reader) -> Result<Meaning> {
        Ok(Meaning::default())
    }

    /// For `--own`: the objects in `scope` whose IDs are not in `managed`, in words.
    async fn unmanaged(
        &self,
        _scope: &str,
        _managed: &HashSet<String>,
        _planned: &Reader,
    ) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

/// A handle that can only read. In check mode it shows the cloud as planned so far.
#[derive(Clone)]
pub struct Reader {
    store: Arc<dyn Store>,
    journal: Option<Arc<dyn Journal>>,
}

impl Reader {
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self {
            store,
            journal: None,
        }
    }

    pub async fn find(
        &self,
        kind: &'static Kind,
        query: &Query,
    ) -> Result<Vec<Object>, RequestError> {
        let found = self.store.find(kind, query).await?;
        self.note(kind, &found);
        Ok(found)
    }

    /// Lets plans and journals name objects that the task knows of without a read.
    pub fn note(&self, kind: &'static Kind, objects: &[Object]) {
        if let Some(journal) = &self.journal {
            journal.seen(kind, objects);
        }
    }

    pub async fn get(&self, kind: &'static Kind, id: &str) -> Result<Option<Object>, RequestError> {
        let query = Query::all().with(kind.id, id);
        Ok(self.find(kind, &query).await?.pop())
    }
}
