//! Runs the items of a loop on one host in few round trips, with the results of running them in
//! order.
//!
//! Each item gets a [`Host`] of its own, which queues its steps. Items observe ahead of their turn,
//! all in one exchange. Their changes follow in the loop's order, each behind a check that repeats
//! the item's observation on the host. If an earlier item has altered what it saw, by any path or
//! link, the host skips the remaining changes, and the item plans again.

mod draft;
mod item;
mod schedule;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::sync::{Mutex, OwnedMutexGuard};

pub use self::item::Item;
use self::item::Phase;
use self::schedule::Schedule;
use crate::{Host, Result};

/// Runs items until `start` gives no more, and hands their results to `finish` in order.
pub async fn run<'a, T>(
    host: &Arc<dyn Host>,
    mut start: impl FnMut(Arc<dyn Host>) -> Option<BoxFuture<'a, T>>,
    mut finish: impl FnMut(T),
) {
    let mut schedule = Schedule::new(host);
    while let active @ 1.. = schedule.advance(&mut start, &mut finish).await {
        schedule.exchange(active).await;
    }
}

/// Lets `attempt` read ahead of its item's turn, and repeats it if what it read is out of date by
/// then. Its steps must only read, until it calls [`end_observation`]. No step may follow it.
pub async fn observe_ahead<T, Attempt>(host: &dyn Host, attempt: impl Fn() -> Attempt) -> Result<T>
where
    Attempt: Future<Output = Result<T>>,
{
    let Some(item) = host.pipeline_item() else {
        return attempt().await;
    };
    loop {
        item.enter(Phase::Observing);
        let result = attempt().await;
        let confirmed = item.confirm_observations().await;
        if item.phase() != Phase::Outdated {
            item.enter(Phase::Changing);
            return confirmed.and(result);
        }
    }
}

/// From here on, steps run in their item's turn.
pub(crate) fn end_observation(host: &dyn Host) {
    if let Some(item) = host.pipeline_item()
        && item.phase() == Phase::Observing
    {
        item.enter(Phase::Changing);
    }
}

/// Waits until the loop's earlier items have finished.
pub async fn wait_for_turn(host: &dyn Host) -> Result<()> {
    match host.pipeline_item() {
        Some(item) => item.wait_for_turn().await,
        None => Ok(()),
    }
}

/// Takes a lock against other hosts' tasks, before [`observe_ahead`]. One loop's items share it.
pub async fn lock(host: &dyn Host, mutex: Arc<Mutex<()>>) -> Result<Arc<OwnedMutexGuard<()>>> {
    match host.pipeline_item() {
        Some(item) => item.lock(mutex).await,
        None => Ok(Arc::new(mutex.lock_owned().await)),
    }
}
