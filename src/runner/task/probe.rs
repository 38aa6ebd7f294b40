//! What a task would decide for a host of another shard, worked out without running anything.

use std::sync::Arc;

use super::{Effect, Job, Prepared, TaskOutcome, Work};
use crate::runner::actions;
use crate::runner::events::Verdict;

impl Job {
    /// The effects of one of the runner's own actions. `None` if only the host's shard can tell.
    pub(in crate::runner) fn probe_effects(&self) -> Option<Vec<Effect>> {
        let run = |prepared: Prepared| {
            let outcome = actions::run(self, &prepared).ok()?;
            Some(self.apply_overrides(outcome, &prepared))
        };
        let outcomes: Vec<TaskOutcome> = match self.find_work() {
            Work::Done(outcome) => vec![outcome],
            Work::Single => vec![run(self
                .prepare(self.vars.clone(), Arc::default())
                .ok()?)?],
            Work::Loop(items) => {
                let admitted =
                    (0..items.len()).map(|index| self.prepare_item(&self.vars, &items, index));
                let outcomes = admitted.map(|item| item.map_or_else(|it| Some(*it), run));
                outcomes.collect::<Option<_>>()?
            }
        };
        let has_failed = outcomes.iter().any(|it| it.verdict == Verdict::Failed);
        if has_failed || self.vars.has_read_unknown() {
            return None;
        }
        Some(outcomes.into_iter().flat_map(|it| it.effects).collect())
    }

    pub(in crate::runner) fn has_read_unknown(&self) -> bool {
        self.vars.has_read_unknown()
    }

    /// Whether the host would do anything. `None` if only its shard can tell.
    pub(in crate::runner) fn probe_conditions(&mut self) -> Option<bool> {
        let is_eligible = self.is_eligible();
        let has_failed =
            matches!(&self.work, Some(Work::Done(it)) if it.verdict == Verdict::Failed);
        (!has_failed && !self.vars.has_read_unknown()).then_some(is_eligible)
    }
}
