//! The run's state: each host's counts, and the failed and unreachable hosts.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use gatewright_data::Error;

use super::Exit;
use super::events::{Recap, Stats, Tally};
use crate::inventory::{HostId, Inventory};

#[derive(Default)]
pub(super) struct RunState {
    tallies: BTreeMap<HostId, Tally>,
    pub(super) failed: HashSet<HostId>,
    pub(super) unreachable: HashSet<HostId>,
    /// `--start-at-task`, until that task is reached.
    pub(super) start_at: Option<String>,
    pub(super) handlers_due: Vec<(String, Vec<Arc<str>>)>,
    pub(super) stats: Stats,
    /// An `assert` or `fail` of another shard that may have stopped a whole run before the next play.
    pub(super) blocking_assert: Option<Error>,
    warnings: Vec<Error>,
}

impl RunState {
    pub(super) fn new(start_at: Option<String>) -> Self {
        Self {
            start_at,
            ..Self::default()
        }
    }

    pub(super) fn tally(&mut self, host: HostId) -> &mut Tally {
        self.tallies.entry(host).or_default()
    }

    pub(super) fn has_failed(&self, host: HostId) -> bool {
        self.failed.contains(&host) || self.unreachable.contains(&host)
    }

    pub(super) fn remember(&mut self, warning: Error) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub(super) fn has_changes(&self) -> bool {
        self.tallies.values().any(|tally| tally.changed > 0)
    }

    pub(super) fn exit(&self) -> Exit {
        match (self.unreachable.is_empty(), self.failed.is_empty()) {
            (false, _) => Exit::Unreachable,
            (true, false) => Exit::Failed,
            (true, true) => Exit::Success,
        }
    }

    pub(super) fn recap(&mut self, inventory: &Inventory, interrupted: bool) -> Recap {
        let named = self
            .tallies
            .iter()
            .map(|(host, tally)| (Arc::clone(inventory.name(*host)), *tally));
        let mut hosts: Vec<_> = named.collect();
        hosts.sort_by(|(first, _), (second, _)| first.cmp(second));
        Recap {
            hosts,
            warnings: self.warnings.clone(),
            stats: self.stats.clone(),
            interrupted,
            handlers_due: std::mem::take(&mut self.handlers_due),
        }
    }
}
