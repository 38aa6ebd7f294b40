//! Tracks the results of `run_once` tasks, to stop the play when a host uses a result that was
//! skipped, or a variable derived from a result that it did not get.

use std::collections::HashMap;
use std::sync::Arc;

use gatewright_data::{Error, Kind, Map, Value};

use crate::inventory::{HostId, Inventory};
use crate::runner::events::TaskInfo;

#[derive(Default)]
pub(crate) struct Results {
    /// The results of tasks that every host skipped.
    skipped: Vec<SkippedResult>,
    source_count: usize,
    /// For each variable set since the first [`Source`], what each host derived it from.
    variables: HashMap<String, Variable>,
}

struct SkippedResult {
    task: Arc<TaskInfo>,
    /// The host on which the conditions were evaluated.
    asked: Arc<str>,
    variable: String,
    fields: Arc<Map>,
}

/// A `run_once` task that ran on a later host because earlier ones were excluded.
pub(crate) struct Source {
    /// How many sources came before it.
    index: usize,
    task: Arc<TaskInfo>,
    /// The excluded hosts, each with the reason.
    excluded_hosts: HashMap<HostId, String>,
}

#[derive(Default)]
struct Variable {
    /// The last host to set it from a source's result.
    setter: Option<(HostId, Arc<Source>)>,
    by_host: HashMap<HostId, Assignment>,
}

enum Assignment {
    Derived(Inputs),
    /// Independent of any source. The number is how many sources existed when it was set.
    Own(usize),
}

/// The `run_once` results that a value was derived from.
#[derive(Clone, Default)]
pub(super) struct Inputs {
    pub(super) result: Option<Arc<Source>>,
    pub(super) withheld: Option<Withheld>,
}

/// A variable that `setter` derived from a result, and that an excluded host does not have.
#[derive(Clone)]
pub(super) struct Withheld {
    variable: String,
    setter: HostId,
    source: Arc<Source>,
}

impl Inputs {
    pub(super) fn or(self, other: Self) -> Self {
        Self {
            result: self.result.or(other.result),
            withheld: self.withheld.or(other.withheld),
        }
    }
}

impl Results {
    /// Whether there is nothing to track yet.
    pub(crate) fn is_empty(&self) -> bool {
        self.skipped.is_empty() && self.source_count == 0
    }

    pub(super) fn add_source(
        &mut self,
        task: &Arc<TaskInfo>,
        excluded_hosts: HashMap<HostId, String>,
    ) -> Arc<Source> {
        let index = self.source_count;
        self.source_count += 1;
        Arc::new(Source {
            index,
            task: Arc::clone(task),
            excluded_hosts,
        })
    }

    /// Records a registered result if the task's conditions skipped it.
    pub(crate) fn add_if_skipped(
        &mut self,
        task: &Arc<TaskInfo>,
        asked: &Arc<str>,
        variable: &Value,
        fields: &Arc<Map>,
    ) {
        let is_skipped = |fields: &Map| fields.contains("false_condition");
        let was_skipped = match fields.get("results").and_then(Value::as_list) {
            Some(items) => items.iter().all(|it| it.as_map().is_some_and(is_skipped)),
            None => is_skipped(fields),
        };
        if was_skipped {
            self.skipped.push(SkippedResult {
                task: Arc::clone(task),
                asked: Arc::clone(asked),
                variable: variable.to_string(),
                fields: Arc::clone(fields),
            });
        }
    }

    /// The error for a host that lacks a field of `mapping`, if that is a skipped task's result.
    pub(super) fn missing_field(&self, host: &str, mapping: &Arc<Map>) -> Option<Error> {
        let is_match =
            |item: &Value| matches!(item.kind(), Kind::Map(it) if Arc::ptr_eq(it, mapping));
        let skipped = self.skipped.iter().find(|skipped| {
            let items = skipped.fields.get("results").and_then(Value::as_list);
            Arc::ptr_eq(&skipped.fields, mapping) || items.unwrap_or_default().iter().any(is_match)
        })?;
        let SkippedResult {
            task,
            asked,
            variable,
            ..
        } = skipped;
        let error = Error::new(format!(
            "the play stops for every host: {host} needs a field of `{variable}`, but the \
             run_once task `{}` ran nowhere, as its conditions are false on {asked}",
            task.name
        ));
        Some(error.remedy(format!(
            "change those conditions, or add `when: {variable} is not skipped` here; \
             `--run-once first-eligible` takes any host on which they hold"
        )))
    }

    /// Records that `host` has set a variable from `inputs`.
    pub(super) fn assign(&mut self, host: HostId, name: &str, value: &Value, inputs: Inputs) {
        if self.source_count == 0 {
            return;
        }
        let variable = self.variables.entry(name.to_owned()).or_default();
        let is_blank = value.is_null() || value.as_str() == Some("");
        if let Some(source) = inputs.result {
            variable.setter = Some((host, Arc::clone(&source)));
            let inputs = Inputs {
                result: Some(source),
                withheld: None,
            };
            variable.by_host.insert(host, Assignment::Derived(inputs));
        } else if inputs.withheld.is_some() {
            variable.by_host.insert(host, Assignment::Derived(inputs));
        } else if is_blank {
            variable.by_host.remove(&host);
        } else {
            let own = Assignment::Own(self.source_count);
            variable.by_host.insert(host, own);
        }
    }

    /// What the variable `name` of `host` was derived from.
    pub(super) fn inputs_of(&self, host: HostId, name: &str) -> Inputs {
        let Some(variable) = self.variables.get(name) else {
            return Inputs::default();
        };
        let withheld = match (variable.by_host.get(&host), &variable.setter) {
            (Some(Assignment::Derived(inputs)), _) => return inputs.clone(),
            (Some(Assignment::Own(count)), Some((_, source))) if *count > source.index => None,
            (_, Some((setter, source))) if source.excluded_hosts.contains_key(&host) => {
                Some(Withheld {
                    variable: name.to_owned(),
                    setter: *setter,
                    source: Arc::clone(source),
                })
            }
            _ => None,
        };
        Inputs {
            result: None,
            withheld,
        }
    }

    /// Those of `hosts` from which some variable is withheld.
    pub(crate) fn hosts_missing_variables(&self, hosts: &[HostId]) -> Vec<HostId> {
        let lacks_any = |host: &HostId| {
            let mut names = self.variables.keys();
            names.any(|name| self.inputs_of(*host, name).withheld.is_some())
        };
        hosts.iter().copied().filter(lacks_any).collect()
    }
}

impl Withheld {
    pub(super) fn error(&self, host: HostId, inventory: &Inventory) -> Error {
        let Self {
            variable, source, ..
        } = self;
        let reason = source.excluded_hosts.get(&host).map_or("", String::as_str);
        let (host, setter) = (inventory.name(host), inventory.name(self.setter));
        Error::new(format!(
            "the play stops for every host: {host} is about to use `{variable}`, which {setter} \
             has set from the result of the run_once task `{}` and {host} has not. That task \
             passed over {host}, where {reason}",
            source.task.name
        ))
        .remedy(format!(
            "widen the conditions so that {host} sets `{variable}` too, or pass \
             `--run-once first-eligible` if it is meant to go without"
        ))
    }
}
