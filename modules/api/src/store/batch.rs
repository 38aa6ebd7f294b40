//! A loop's items together, so that they share requests and the network's delay.
//!
//! Only items that create objects or leave them alone go together: no other item can tell that from
//! a plain loop. An update or a deletion may change the caller's own rights, so from the first of
//! those the items go one by one.

use std::collections::HashSet;

use futures_util::future::join_all;

use super::reconciler::Convergence;
use super::{Change, OnFailure, Operation, Plan, Planner, Reconciler};
use crate::{Outcome, Result};

/// An item of a loop, once it has been read and planned.
enum Item<'a, P: Planner> {
    Failed(crate::Failure),
    Planned(&'a P, P::State, Plan),
    /// It is about the same object as an earlier item, and must see what that one did.
    Later(&'a P),
}

impl Reconciler {
    /// [`Reconciler::converge`] for each item of a loop, at most `window` at a time. The results
    /// and the final state equal those of converging them in order.
    pub async fn converge_all<P: Planner>(
        &self,
        planners: &[Result<P>],
        window: usize,
    ) -> Vec<Result<Outcome>> {
        let mut results = Vec::with_capacity(planners.len());
        // In check mode there are no writes to share.
        if !self.is_check() {
            for planners in planners.chunks(window.max(1)) {
                let together = self.converge_leading(planners).await;
                let is_whole = together.len() == planners.len();
                results.extend(together);
                if !is_whole {
                    break;
                }
            }
        }
        for planner in planners.iter().skip(results.len()) {
            results.push(match planner {
                Ok(planner) => self.converge(planner).await,
                Err(failure) => Err(failure.clone()),
            });
        }
        results
    }

    /// The results of the items that come before the first update or deletion.
    async fn converge_leading<P: Planner>(&self, planners: &[Result<P>]) -> Vec<Result<Outcome>> {
        let items = plan_leading(planners).await;
        let mut changes: Vec<Change> = Vec::new();
        for item in &items {
            if let Item::Planned(_, _, plan) = item {
                changes.extend(plan.changes().cloned());
            }
        }
        let mut written = self.write(&changes, OnFailure::Continue).await.into_iter();
        let mut started = Vec::new();
        for item in &items {
            started.push(match item {
                Item::Planned(planner, state, plan) => {
                    let mut convergence = Convergence::new(self, *planner, state.clone());
                    for (change, result) in plan.changes().zip(written.by_ref()) {
                        convergence.take_in(change, result);
                    }
                    Some(convergence)
                }
                Item::Failed(_) | Item::Later(_) => None,
            });
        }
        let mut results = Vec::new();
        for (item, convergence) in items.iter().zip(started) {
            results.push(match (item, convergence) {
                (_, Some(convergence)) => convergence.finish().await,
                (Item::Failed(failure), _) => Err(failure.clone()),
                (Item::Later(planner) | Item::Planned(planner, ..), _) => {
                    self.converge(*planner).await
                }
            });
        }
        results
    }
}

async fn plan_leading<P: Planner>(planners: &[Result<P>]) -> Vec<Item<'_, P>> {
    let observed = join_all(planners.iter().map(observe)).await;
    let (mut items, mut taken) = (Vec::new(), HashSet::new());
    for observation in observed {
        let planned = observation.and_then(|(planner, state)| {
            let plan = planner.plan(&state)?;
            Ok((planner, state, plan))
        });
        let (planner, state, plan) = match planned {
            Ok(planned) => planned,
            Err(failure) => {
                items.push(Item::Failed(failure));
                continue;
            }
        };
        let is_creation = |change: &Change| change.operation() == Operation::Create;
        if !plan.changes().all(is_creation) || plan.writes() > 1 {
            break;
        }
        let mut names = HashSet::<String>::from_iter(planner.names(&state));
        let keys = plan.changes().map(Change::key);
        names.extend(keys.filter(|key| !key.is_empty()));
        let is_first = taken.is_disjoint(&names);
        taken.extend(names);
        items.push(if is_first {
            Item::Planned(planner, state, plan)
        } else {
            Item::Later(planner)
        });
    }
    items
}

async fn observe<P: Planner>(planner: &Result<P>) -> Result<(&P, P::State)> {
    let planner = planner.as_ref().map_err(Clone::clone)?;
    Ok((planner, planner.observe().await?))
}
