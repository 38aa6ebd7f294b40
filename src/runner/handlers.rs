//! Notifying handlers, and running them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use gatewright_data::{Error, Value};

use super::FatalError;
use super::batch::{Batch, Enclosing, Failures};
use crate::inventory::{HostId, Inventory};
use crate::playbook::{Handlers, Task};
use crate::vars::HostVars;

/// A play's handlers in the order that they run.
#[derive(Default)]
pub(super) struct Notifications {
    /// Keyed by position, which is stable during a flush.
    handlers: BTreeMap<usize, Handler>,
    /// The topics that each host has notified since its last flush. They are resolved late, because
    /// a role included later may add the handler.
    topics: HashMap<HostId, Vec<Value>>,
}

struct Handler {
    task: Arc<Task>,
    group: usize,
    notified: BTreeSet<HostId>,
}

impl Notifications {
    pub(super) fn add(&mut self, groups: &[Handlers]) {
        for tasks in groups {
            let group = self
                .handlers
                .last_key_value()
                .map_or(0, |(last, _)| last + 1);
            for (position, task) in (group..).zip(tasks) {
                // A role that is used again adds the same handlers. They run once, at the later
                // position.
                let mut earlier = self.handlers.range(..group);
                let same =
                    earlier.find_map(|(at, known)| is_same(&known.task, task).then_some(*at));
                let replaced = same.and_then(|at| self.handlers.remove(&at));
                let handler = Handler {
                    task: Arc::clone(task),
                    group,
                    notified: replaced.map(|known| known.notified).unwrap_or_default(),
                };
                self.handlers.insert(position, handler);
            }
        }
    }

    /// Handlers with their positions, in name lookup order: later files first.
    fn in_lookup_order(&self) -> Vec<(usize, Arc<Task>)> {
        let mut ranked: Vec<_> = self.handlers.iter().collect();
        ranked.sort_by_key(|(_, handler)| Reverse(handler.group));
        let tasks = ranked.into_iter();
        tasks
            .map(|(index, handler)| (*index, Arc::clone(&handler.task)))
            .collect()
    }

    fn mark(&mut self, positions: &[usize], host: HostId) {
        for position in positions {
            if let Some(handler) = self.handlers.get_mut(position) {
                handler.notified.insert(host);
            }
        }
    }

    /// The first handler from `start` on that any host has notified.
    fn next_notified(&self, start: usize) -> Option<usize> {
        let mut later = self.handlers.range(start..);
        later.find_map(|(index, handler)| (!handler.notified.is_empty()).then_some(*index))
    }

    /// A handler and those of `hosts` that notified it. Their notifications are cleared.
    fn take(&mut self, index: usize, mut hosts: Vec<HostId>) -> Option<(Arc<Task>, Vec<HostId>)> {
        let handler = self.handlers.get_mut(&index)?;
        hosts.retain(|host| handler.notified.remove(host));
        Some((Arc::clone(&handler.task), hosts))
    }

    pub(super) fn due(&self, inventory: &Inventory) -> Vec<(String, Vec<Arc<str>>)> {
        let named = |handler: &Handler| {
            let hosts = handler
                .notified
                .iter()
                .map(|host| Arc::clone(inventory.name(*host)));
            (
                handler.task.heading(&handler.task.title().to_string()),
                hosts.collect(),
            )
        };
        self.handlers
            .values()
            .filter(|handler| !handler.notified.is_empty())
            .map(named)
            .collect()
    }
}

/// A templated name can differ for each use of a role, so such handlers are never merged.
fn is_same(first: &Task, second: &Task) -> bool {
    first.origin == second.origin && !first.name.as_ref().is_some_and(Value::is_template)
}

impl Batch<'_> {
    pub(super) fn notify(
        &self,
        topic: Value,
        host: HostId,
        enclosing: Enclosing,
    ) -> Result<(), FatalError> {
        let handlers_for = self.handlers_for(&topic, host)?;
        let notifications = &mut self.state().notifications;
        if enclosing.is_handler {
            notifications.mark(&handlers_for, host);
        } else if !handlers_for.is_empty() {
            let topics = notifications.topics.entry(host).or_default();
            topics.extend((!topics.contains(&topic)).then_some(topic));
        }
        Ok(())
    }

    /// Marks the handlers for the topics that `hosts` have notified.
    pub(super) fn resolve_topics(&self, hosts: &[HostId]) -> Result<(), FatalError> {
        for host in hosts {
            let topics = self.state().notifications.topics.remove(host);
            for topic in topics.unwrap_or_default() {
                let handlers_for = self.handlers_for(&topic, *host)?;
                self.state().notifications.mark(&handlers_for, *host);
            }
        }
        Ok(())
    }

    /// The positions of the handlers for `topic`: the first with that name, and all that listen to
    /// it.
    fn handlers_for(&self, topic: &Value, host: HostId) -> Result<Vec<usize>, FatalError> {
        let wanted = topic.to_string();
        let ranked = self.state().notifications.in_lookup_order();
        let (mut names, mut listeners, mut matches) = (Vec::new(), Vec::new(), Vec::new());
        let mut unusable = Vec::new();
        let mut is_name_taken = false;
        for (index, task) in &ranked {
            let name = task
                .name
                .as_ref()
                .map(|it| self.render_name(it, task, host));
            let name = name.transpose().unwrap_or_else(|error| {
                unusable.push(error);
                None
            });
            if !is_name_taken
                && name
                    .as_ref()
                    .is_some_and(|name| has_name(task, name, &wanted))
            {
                is_name_taken = true;
                matches.push(*index);
            }
            let listens = (task.listen.iter()).any(|own| has_name(task, &own.to_string(), &wanted));
            if let Some(own) = task.listen.iter().find(|own| own.is_template()) {
                let warning = Error::new("a `listen` topic is taken as written, not as a template");
                unusable.push(warning.remedy("write the topic out").at(own.origin()));
            }
            // Of two listeners with the same name, only the first in lookup order runs.
            if listens && (name.is_none() || !listeners.contains(&name)) {
                listeners.push(name.clone());
                matches.push(*index);
            }
            names.extend(name);
        }
        if matches.is_empty() {
            unusable.into_iter().for_each(|why| self.runner.warn(why));
            let error = Error::new(format!("no handler is named `{wanted}` or listens to it"))
                .remedy("add it under `handlers`")
                .suggest(&wanted, names.iter().map(String::as_str))
                .at(topic.origin());
            if self.runner.workspace.settings.error_on_missing_handler {
                return Err(error.into());
            }
            self.runner.warn(error);
        }
        Ok(matches)
    }

    /// A handler's name as this host renders it.
    fn render_name(
        &self,
        name: &Value,
        handler: &Arc<Task>,
        host: HostId,
    ) -> Result<String, Error> {
        if !name.is_template() {
            return Ok(name.to_string());
        }
        let workspace = &self.runner.workspace;
        let mut vars = HostVars::new(&workspace.store, Some(host), Some(&self.vars_for(host)))
            .in_task(handler);
        vars.read_files(&workspace.templar, &workspace.loader)?;
        let rendered = workspace.templar.scope(Arc::new(vars)).render(name);
        let rendered = rendered.map_err(|cause| {
            let cause = Error::from(cause);
            let message = format!("a handler cannot be notified by name: {}", cause.message);
            Error { message, ..cause }
        })?;
        Ok(rendered.to_string())
    }

    /// Runs the notified handlers in the order defined. One may notify a later one.
    pub(super) async fn flush_handlers(
        &self,
        hosts: &[HostId],
        enclosing: Enclosing,
    ) -> Result<Failures, FatalError> {
        let enclosing = Enclosing {
            is_handler: true,
            ..enclosing
        };
        self.resolve_topics(hosts)?;
        let mut failures = Failures::default();
        let mut start = 0;
        loop {
            let Some(index) = self.state().notifications.next_notified(start) else {
                return Ok(failures);
            };
            start = index + 1;
            let live = if self.policy.forces_handlers && !enclosing.has_rescue {
                self.active_hosts(hosts)
            } else {
                self.active_hosts(&failures.surviving(hosts))
            };
            let taken = self.state().notifications.take(index, live);
            if let Some((task, due)) = taken {
                failures.add(Box::pin(self.run_task(&task, &due, enclosing)).await?);
            }
        }
    }
}

fn has_name(handler: &Task, name: &str, wanted: &str) -> bool {
    let role = handler.role();
    let prefixes = role
        .into_iter()
        .flat_map(|role| [role.name.as_str(), role.short_name()]);
    name == wanted
        || prefixes
            .into_iter()
            .any(|prefix| format!("{prefix} : {name}") == wanted)
}
