//! Cloud objects and changes to them, as data.
//!
//! A module reads through a [`Reader`] and plans [`Change`]s. The [`Reconciler`] is the one place
//! that hands them to a [`Store`]: the suite's own in a real run, an overlay on it in check mode.

mod batch;
mod change;
mod kind;
#[cfg(test)]
mod laws;
mod memory;
mod object;
mod overlay;
mod plan;
mod query;
mod reconciler;

use std::sync::Arc;

use async_trait::async_trait;

pub use change::{Address, Change, Operation, is_planned_id};
pub use kind::{Field, Kind, Presence, Wanted, same};
pub use memory::Memory;
pub use object::{Object, is_blank};
pub use plan::{Exclusion, Plan, Planner};
pub use query::Query;
pub use reconciler::Reconciler;

use crate::Result;
use crate::http::Fault;

/// What became of one change: the object as the store now holds it, or `None` once it is deleted.
pub type Written = Result<Option<Object>, Fault>;

/// What a store does with the other changes of a write when one of them fails.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnFailure {
    /// They belong to one task. Those that it has not sent yet get the same fault.
    Stop,
    /// They belong to the items of a loop. Each gets the result that it would have had alone.
    Continue,
}

/// One cloud or cluster, as one caller sees it.
#[async_trait]
pub trait Store: Send + Sync {
    /// Names the server that holds this kind, whichever credentials and route lead to it.
    fn system(&self, kind: &Kind) -> String;

    /// Exactly the objects that [`Query::admits`].
    async fn find(&self, kind: &'static Kind, query: &Query) -> Result<Vec<Object>, Fault>;

    /// Makes changes that do not depend on each other, in bulk where it can, with one result for
    /// each. It settles lost answers and races: no change is made twice.
    async fn write(&self, changes: &[Change], on_failure: OnFailure) -> Vec<Written>;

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
}

/// Hears of every change of a run, real or checked. The reconciler is its only caller.
pub trait Journal: Send + Sync {
    /// Comes before the changes are sent. An error stops them all.
    fn admit(&self, planned: &[(Address, &Change)]) -> Result<()>;

    /// Comes after a change that was made. Its `after` is the object as the store holds it.
    fn done(&self, address: &Address, made: &Change);
}

/// A handle that can only read. In check mode it shows the cloud as planned so far.
#[derive(Clone)]
pub struct Reader(Arc<dyn Store>);

impl Reader {
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self(store)
    }

    pub async fn find(&self, kind: &'static Kind, query: &Query) -> Result<Vec<Object>, Fault> {
        self.0.find(kind, query).await
    }

    pub async fn get(&self, kind: &'static Kind, id: &str) -> Result<Option<Object>, Fault> {
        let query = Query::all().with(kind.id, id);
        Ok(self.find(kind, &query).await?.pop())
    }
}
