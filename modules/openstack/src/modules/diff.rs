//! Changes to a group and its rules, as the lines of a diff.

use gatewright_api::Diff;
use gatewright_api::store::Change;
use indexmap::IndexMap;

use crate::model::{Names, StoredRule};

/// A rule that was made and removed again, as a new group's default rules may be, is in neither.
pub(super) struct RuleLines {
    pub(super) added: Vec<String>,
    pub(super) removed: Vec<String>,
}

impl RuleLines {
    pub(super) fn of(changes: &[Change], names: &Names) -> Self {
        let (mut added, mut removed) = (IndexMap::new(), Vec::new());
        for change in changes {
            for stored in StoredRule::changed_by(change) {
                if change.after.is_some() {
                    added.insert(stored.id.clone(), stored);
                } else if added.swap_remove(&stored.id).is_none() {
                    removed.push(stored);
                }
            }
        }
        let lines = |sorted: Vec<_>| sorted.into_iter().map(|it| names.stored(it)).collect();
        Self {
            added: lines(names.sorted(added.values())),
            removed: lines(names.sorted(removed.iter())),
        }
    }

    /// The diff of the group with this name. `first` are the lines that go before its rules.
    pub(super) fn diff(&self, group: &str, mut first: Vec<String>) -> Diff {
        first.extend(self.added.iter().map(|line| format!("+ {line}")));
        first.extend(self.removed.iter().map(|line| format!("- {line}")));
        Diff::Lines {
            subject: format!("security group {group}"),
            lines: first,
        }
    }
}
