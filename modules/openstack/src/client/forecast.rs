//! What the earlier tasks of a `--check` run would have done to one cloud.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use gatewright_api::{Context, Mode};
use indexmap::IndexMap;

use crate::model::Group;

#[derive(Clone, Default)]
pub(super) struct Forecast(Arc<Mutex<Planned>>);

#[derive(Default)]
struct Planned {
    groups: IndexMap<String, Group>,
    deleted: HashSet<String>,
}

#[derive(Default)]
struct Forecasts(Mutex<HashMap<String, Forecast>>);

impl Forecast {
    /// Outside a check run it is the task's own, and so empty.
    pub(super) fn of(cloud: String, context: &Context) -> Self {
        if context.mode != Mode::CheckRun {
            return Self::default();
        }
        let all = context.run.shared::<Forecasts>();
        let mut all = all.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.entry(cloud).or_default().clone()
    }

    pub(super) fn put(&self, group: Group) {
        self.planned().groups.insert(group.id.clone(), group);
    }

    pub(super) fn delete(&self, id: &str) {
        let mut planned = self.planned();
        planned.groups.shift_remove(id);
        planned.deleted.insert(id.to_owned());
    }

    /// Whether what Neutron says of this group is out of date.
    pub(super) fn supersedes(&self, id: &str) -> bool {
        let planned = self.planned();
        planned.groups.contains_key(id) || planned.deleted.contains(id)
    }

    pub(super) fn groups(&self, wanted: impl Fn(&Group) -> bool) -> Vec<Group> {
        let planned = self.planned();
        let groups = planned.groups.values().filter(|group| wanted(group));
        groups.cloned().collect()
    }

    /// Drops the rules that Neutron would have deleted along with their remote group.
    pub(super) fn prune(&self, group: &mut Group) {
        let deleted = &self.planned().deleted;
        let rules = &mut group.rules;
        rules.retain(|rule| rule.remote_group().is_none_or(|id| !deleted.contains(id)));
    }

    fn planned(&self) -> MutexGuard<'_, Planned> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
