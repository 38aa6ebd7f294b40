//! What it takes to give a group exactly a list of rules.

use std::collections::HashSet;

use super::{Group, StoredRule, WantedRule};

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
        for wanted in list.iter().map(|wanted| group.adopt(wanted)) {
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

    pub(crate) fn only_adds(&self) -> bool {
        self.replace.is_empty() && self.remove.is_empty()
    }

    pub(crate) fn pretend(&self, group: &mut Group) {
        let replaced = self.replace.iter().flat_map(|change| &change.old);
        for stored in replaced.chain(&self.remove) {
            group.rules.remove(stored);
        }
        let replacing = self.replace.iter().map(|change| &change.new);
        for wanted in self.add.iter().chain(replacing) {
            let stored = StoredRule::planned(wanted, group);
            group.rules.insert(stored);
        }
    }

    /// Whether the order of the work could depend on the quota.
    pub(crate) fn trades_rules(&self) -> bool {
        !self.replace.is_empty() || !(self.add.is_empty() || self.remove.is_empty())
    }

    /// Takes from `remove` the fewest rules that must go first when `project` has `room` for only
    /// so many more. `None` if the list does not fit even then.
    pub(crate) fn make_room(&mut self, project: &str, room: i64) -> Option<Vec<StoredRule>> {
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
