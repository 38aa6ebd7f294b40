//! What it takes to give a group exactly a list of rules.

use std::collections::HashSet;

use gatewright_api::store::Plan;
use gatewright_api::{Failure, Result};

use super::{Group, Label, StoredRule, WantedRule};

/// In the order in which it is done, so that traffic which stays allowed is not dropped.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct RulePlan {
    pub(crate) add: Vec<WantedRule>,
    pub(crate) replace: Vec<Replacement>,
    pub(crate) remove: Vec<StoredRule>,
}

/// A new description. Neutron cannot update a rule, nor hold its twin, so the old must go first.
#[derive(Debug, PartialEq)]
pub(crate) struct Replacement {
    pub(crate) old: Vec<StoredRule>,
    pub(crate) new: WantedRule,
}

impl RulePlan {
    pub(crate) fn new(group: &Group, list: &[WantedRule]) -> Self {
        let mut plan = Self::default();
        let mut listed = HashSet::new();
        for wanted in list.iter().map(|wanted| wanted.for_group(&group.label)) {
            if !listed.insert(wanted.rule.clone()) {
                continue;
            }
            let old = group.rules.matching(&wanted.rule);
            if old.is_empty() {
                plan.add.push(wanted);
            } else if !old.iter().any(|stored| stored.is_described_as(&wanted)) {
                let old = old.to_vec();
                plan.replace.push(Replacement { old, new: wanted });
            }
        }
        let stale = |stored: &&StoredRule| !listed.contains(&stored.rule);
        plan.remove = group.rules.iter().filter(stale).cloned().collect();
        plan
    }

    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether the order of the changes, or whether all can be made, could depend on the quota.
    pub(crate) fn depends_on_quota(&self, largest_bulk: usize) -> bool {
        let trades = !self.add.is_empty() && !self.remove.is_empty();
        trades || !self.replace.is_empty() || self.add.len() > largest_bulk
    }

    /// Adds the changes to `plan`, so that a failure leaves the old rules in place. `room` is the
    /// number of further rules that the project's quota allows.
    pub(crate) fn append_to(
        mut self,
        plan: Plan,
        group: &Label,
        room: Option<i64>,
    ) -> Result<Plan> {
        let (new, old) = (self.add.len(), self.remove.len());
        let mut first = Vec::new();
        if let Some(room) = room.filter(|_| !self.is_empty()) {
            first = self.make_room(&group.project, room).ok_or_else(|| {
                Failure::new(format!(
                    "the list adds {new} and removes {old}, and the project's quota has room for \
                     {room} more; no rule was changed"
                ))
                .remedy("remove rules elsewhere, or have the project's quota raised")
            })?;
        }
        let deletions = |old: &[StoredRule]| Vec::from_iter(old.iter().map(StoredRule::deletion));
        let additions = self.add.iter().map(|wanted| wanted.creation(group));
        let mut plan = plan.then_all_or_none([deletions(&first), additions.collect()]);
        // One at a time, so that each is missing for as short a time as can be.
        for Replacement { old, new } in &self.replace {
            plan = plan.then_all_or_none([deletions(old), vec![new.creation(group)]]);
        }
        Ok(plan.then(deletions(&self.remove)))
    }

    /// Takes from `remove` the fewest rules that must go first when `project` has `room` for only
    /// so many more. `None` if the list does not fit even then.
    pub(super) fn make_room(&mut self, project: &str, room: i64) -> Option<Vec<StoredRule>> {
        // A rule counts against its owner, so removing another project's makes no room.
        let counts = |stored: &StoredRule| stored.owner == project;
        let replaced = self.replace.iter();
        let newly_counted = replaced.filter(|change| !change.old.iter().any(counts));
        let needed = i64::try_from(self.add.len() + newly_counted.count()).ok()?;
        let lacking = usize::try_from(needed.saturating_sub(room)).unwrap_or(0);
        if self.remove.iter().filter(|stored| counts(stored)).count() < lacking {
            return None;
        }
        let first = self.remove.extract_if(.., |stored| counts(stored));
        Some(first.take(lacking).collect())
    }
}
