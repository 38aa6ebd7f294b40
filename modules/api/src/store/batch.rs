//! A loop's items together, so that they share requests and the network's delay.
//!
//! The items of a window are read at once, and their changes go to the store in one write. An item
//! that depends on an earlier one waits for that one's write, and is read again.

use std::collections::{BTreeSet, HashSet};

use futures_util::{StreamExt, stream};

use super::reconciler::Convergence;
use super::{Change, OnFailure, Plan, Planner, Reconciler};
use crate::http::RequestError;
use crate::{Failure, Outcome, Result};

/// The most items that are read before any of them is written.
const LARGEST_WINDOW: usize = 200;

pub enum LoopItem<P> {
    Planner(P),
    /// Its result is known without a read, as for a bad argument.
    Decided(Result<Outcome>),
}

impl<P> From<Result<P>> for LoopItem<P> {
    fn from(planner: Result<P>) -> Self {
        planner.map_or_else(|failure| Self::Decided(Err(failure)), Self::Planner)
    }
}

/// An item that has been read, and has no result yet.
enum Pending<'a, P: Planner> {
    Decided(Result<Outcome>),
    ReadFailed(Failure),
    Observed(Observed<'a, P>),
    /// It plans what an earlier item does, and so is read again once that one is done.
    Repeat(&'a P),
}

struct Observed<'a, P: Planner> {
    planner: &'a P,
    state: P::State,
    /// Empty also if planning fails. The failure is reported when the item's turn comes.
    plan: Plan,
    names: BTreeSet<String>,
    /// See [`Store::affects_other_items`](super::Store::affects_other_items).
    affects_others: bool,
    /// The results of `plan`, if it was part of a shared write.
    written: Vec<Result<Change, RequestError>>,
}

/// What the earlier items of a window are about.
#[derive(Default)]
struct Earlier {
    read: HashSet<String>,
    changed: HashSet<String>,
    has_changes: bool,
}

impl Reconciler {
    /// [`Reconciler::converge`] for each item of a loop. The results and the final state equal
    /// those of converging them in order.
    pub async fn converge_all<P: Planner>(&self, items: &[LoopItem<P>]) -> Vec<Result<Outcome>> {
        let mut results = Vec::with_capacity(items.len());
        let mut size = LARGEST_WINDOW;
        while results.len() < items.len() {
            let rest = &items[results.len()..];
            let done = self.converge_window(&rest[..size.min(rest.len())]).await;
            // A window that ends early has wasted its other reads, so the next is no longer.
            size = if done.len() < size {
                done.len()
            } else {
                LARGEST_WINDOW.min(size * 2)
            };
            results.extend(done);
        }
        results
    }

    /// The results of the items up to and including the first that affects all others.
    async fn converge_window<P: Planner>(&self, items: &[LoopItem<P>]) -> Vec<Result<Outcome>> {
        let reads = Vec::from_iter(items.iter().map(|item| self.read_item(item)));
        let (mut results, mut queue) = (Vec::new(), Vec::new());
        let mut earlier = Earlier::default();
        for (item, mut pending) in items.iter().zip(self.in_parallel(reads).await) {
            if let Some(planner) = pending.repeated_in(&queue) {
                queue.push(Pending::Repeat(planner));
                continue;
            }
            if earlier.may_affect(&pending) {
                results.extend(self.finish_queue(&mut queue).await);
                pending = self.read_item(item).await;
            }
            let Pending::Observed(observed) = &pending else {
                queue.push(pending);
                continue;
            };
            earlier.add(observed);
            let ends_window = observed.affects_others;
            // In check mode there are no writes to share.
            let goes_alone = ends_window || observed.plan.writes() > 1 || self.is_check();
            if goes_alone {
                results.extend(self.finish_queue(&mut queue).await);
                results.push(self.finish_item(pending).await);
            } else {
                queue.push(pending);
            }
            if ends_window {
                break;
            }
        }
        results.extend(self.finish_queue(&mut queue).await);
        results
    }

    async fn read_item<'a, P: Planner>(&self, item: &'a LoopItem<P>) -> Pending<'a, P> {
        let planner = match item {
            LoopItem::Planner(planner) => planner,
            LoopItem::Decided(result) => return Pending::Decided(result.clone()),
        };
        let state = match planner.observe().await {
            Ok(state) => state,
            Err(failure) => return Pending::ReadFailed(failure),
        };
        let plan = planner.plan(&state).unwrap_or_default();
        let mut names = BTreeSet::from_iter(planner.names(&state));
        names.extend(plan.changes().map(Change::key));
        names.remove("");
        let mut affects_others = false;
        for change in Vec::from_iter(plan.changes()) {
            affects_others = affects_others || self.store().affects_other_items(change).await;
        }
        Pending::Observed(Observed {
            planner,
            state,
            plan,
            names,
            affects_others,
            written: Vec::new(),
        })
    }

    /// Empties the queue, and gives its results.
    async fn finish_queue<P: Planner>(
        &self,
        queue: &mut Vec<Pending<'_, P>>,
    ) -> Vec<Result<Outcome>> {
        let mut writers = Vec::new();
        for pending in queue.iter_mut() {
            if let Pending::Observed(observed) = pending
                && !observed.plan.is_empty()
            {
                writers.push(observed);
            }
        }
        if writers.len() > 1 {
            self.write_together(writers).await;
        }
        let mut results = Vec::with_capacity(queue.len());
        for pending in std::mem::take(queue) {
            results.push(self.finish_item(pending).await);
        }
        results
    }

    /// An item that is left out of the write makes its changes alone afterwards, or fails then.
    async fn write_together<P: Planner>(&self, mut items: Vec<&mut Observed<'_, P>>) {
        let mut exclusions = Vec::new();
        for item in &items {
            exclusions.extend(item.planner.exclusion(&item.state, &item.plan));
        }
        let Ok((_locks, is_stale)) = self.exclude(exclusions).await else {
            return;
        };
        let mut preparations = Vec::new();
        for item in &mut items {
            preparations.push(item.prepare(is_stale));
        }
        let are_ready = self.in_parallel(preparations).await;
        let mut are_ready = are_ready.into_iter();
        items.retain(|_| are_ready.next() == Some(Ok(true)));

        let changes = Vec::from_iter(items.iter().flat_map(|it| it.plan.changes()).cloned());
        let mut written = self.write(&changes, OnFailure::Continue).await.into_iter();
        for item in items {
            let count = item.plan.changes().count();
            item.written = written.by_ref().take(count).collect();
        }
    }

    async fn finish_item<P: Planner>(&self, pending: Pending<'_, P>) -> Result<Outcome> {
        let item = match pending {
            Pending::Decided(result) => return result,
            Pending::ReadFailed(failure) => return Err(failure),
            Pending::Repeat(planner) => return self.converge(planner).await,
            Pending::Observed(item) => item,
        };
        let reconciler = self.for_item();
        let mut convergence = Convergence::new(&reconciler, item.planner, item.state);
        for (change, result) in item.plan.changes().zip(item.written) {
            convergence.take_in(change, result);
        }
        convergence.finish().await
    }

    /// Awaits reads, as many at a time as the store takes, and gives their results in order.
    pub(super) async fn in_parallel<Read: Future>(&self, reads: Vec<Read>) -> Vec<Read::Output> {
        let width = self.store().requests_at_once();
        stream::iter(reads).buffered(width).collect().await
    }
}

impl<'a, P: Planner> Pending<'a, P> {
    /// Its planner, if an item of `queue` plans the same changes to the same object.
    fn repeated_in(&self, queue: &[Self]) -> Option<&'a P> {
        let Self::Observed(item) = self else {
            return None;
        };
        let is_same = |earlier: &Self| match earlier {
            Self::Observed(earlier) => earlier.names == item.names && earlier.plan == item.plan,
            _ => false,
        };
        let may_repeat = !item.plan.is_empty() && !item.names.is_empty();
        (may_repeat && queue.iter().any(is_same)).then_some(item.planner)
    }
}

impl<P: Planner> Observed<'_, P> {
    /// Does what comes between the lock and the write, and says whether the plan still stands.
    async fn prepare(&mut self, is_stale: bool) -> Result<bool> {
        if is_stale {
            self.state = self.planner.observe_again().await?;
        }
        self.planner.prepare(&mut self.state).await?;
        Ok(self.planner.plan(&self.state)? == self.plan)
    }
}

impl Earlier {
    fn add<P: Planner>(&mut self, item: &Observed<'_, P>) {
        self.read.extend(item.names.iter().cloned());
        if !item.plan.is_empty() {
            self.changed.extend(item.names.iter().cloned());
            self.has_changes = true;
        }
    }

    fn may_affect<P: Planner>(&self, pending: &Pending<'_, P>) -> bool {
        match pending {
            // What it missed, or found twice, may be an earlier item's object.
            Pending::ReadFailed(_) => self.has_changes,
            Pending::Observed(item) if item.plan.is_empty() => {
                item.names.iter().any(|name| self.changed.contains(name))
            }
            // An earlier item that changes nothing may still forbid this change.
            Pending::Observed(item) => item.names.iter().any(|name| self.read.contains(name)),
            Pending::Decided(_) | Pending::Repeat(_) => false,
        }
    }
}
