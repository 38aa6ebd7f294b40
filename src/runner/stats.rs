//! The statistics that `set_stats` tasks report.

use std::collections::BTreeMap;
use std::sync::Arc;

use gatewright_data::{Error, Kind, Map, Value};

use super::task::{Effect, TaskOutcome, as_switch};
use crate::playbook::variable_name;

/// What one task reports.
#[derive(Clone)]
pub(crate) struct StatsUpdate {
    data: Map,
    per_host: bool,
    aggregate: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Stats {
    pub(crate) hosts: BTreeMap<Arc<str>, Map>,
    pub(crate) run: Map,
}

pub(super) fn set_stats(arguments: &Map) -> Result<TaskOutcome, Error> {
    let switch = |name| {
        arguments
            .get(name)
            .map(|it| as_switch(it, name))
            .transpose()
    };
    let data = arguments.get("data").and_then(Value::as_map);
    let data = data.ok_or_else(|| {
        Error::new("`data` must be a mapping").remedy("write `name: value` lines")
    })?;
    data.keys()
        .try_for_each(|name| variable_name(name.clone()).map(drop))?;
    let update = StatsUpdate {
        data: data.clone(),
        per_host: switch("per_host")?.unwrap_or(false),
        aggregate: switch("aggregate")?.unwrap_or(true),
    };
    let described = Map::from_iter([
        ("aggregate", Value::from(update.aggregate)),
        ("data", update.data.clone().into()),
        ("per_host", update.per_host.into()),
    ]);
    let outcome = TaskOutcome::ok(Map::from_iter([("ansible_stats", described)]));
    Ok(outcome.with_effect(Effect::Stats(update)))
}

impl Stats {
    pub(super) fn add(&mut self, update: &StatsUpdate, hosts: impl Iterator<Item = Arc<str>>) {
        if !update.per_host {
            return update.add_to(&mut self.run);
        }
        hosts.for_each(|host| update.add_to(self.hosts.entry(host).or_default()));
    }
}

impl StatsUpdate {
    fn add_to(&self, totals: &mut Map) {
        for (name, value) in &self.data {
            let earlier = totals.lookup(name).filter(|_| self.aggregate);
            let total = earlier.map_or_else(|| value.clone(), |earlier| sum(earlier, value));
            totals.insert(name.clone(), total);
        }
    }
}

/// As in Ansible, a value whose type differs from the earlier one is ignored.
fn sum(earlier: &Value, later: &Value) -> Value {
    match (earlier.kind(), later.kind()) {
        (Kind::Int(first), Kind::Int(second)) => Kind::Int(first.saturating_add(*second)).into(),
        (Kind::Float(first), Kind::Float(second)) => (first + second).into(),
        (Kind::Str(first), Kind::Str(second)) => format!("{first}{second}").into(),
        (Kind::List(first), Kind::List(second)) => {
            first.iter().chain(second.iter()).cloned().collect()
        }
        (Kind::Map(first), Kind::Map(second)) => {
            let mut merged = Map::clone(first);
            merged.merge(second);
            merged.into()
        }
        _ => earlier.clone(),
    }
}
