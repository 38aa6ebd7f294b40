//! Notifying handlers, and running them.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use gatewright_data::{Error, Value};

use super::Halt;
use super::batch::{Around, Batch, Failures};
use crate::inventory::{HostId, Inventory};
use crate::playbook::{Handlers, Task};
use crate::vars::HostVars;

/// A play's handlers in the order that they run.
#[derive(Default)]
pub(super) struct Notifications(Vec<Handler>);

struct Handler {
    task: Arc<Task>,
    group: usize,
    notified: BTreeSet<HostId>,
}

impl Notifications {
    pub(super) fn add(&mut self, groups: &[Handlers]) {
        for tasks in groups {
            let group = self.0.len();
            for task in tasks {
                // A role that is included again brings the same handlers, which must run once.
                match self
                    .0
                    .iter_mut()
                    .take(group)
                    .find(|known| is_same(&known.task, task))
                {
                    Some(known) => (known.task, known.group) = (Arc::clone(task), group),
                    None => self.0.push(Handler {
                        task: Arc::clone(task),
                        group,
                        notified: BTreeSet::new(),
                    }),
                }
            }
        }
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
        self.0
            .iter()
            .filter(|handler| !handler.notified.is_empty())
            .map(named)
            .collect()
    }
}

/// Templated names can differ with each use of a role, and then the handlers are different ones.
fn is_same(first: &Task, second: &Task) -> bool {
    first.origin == second.origin && !first.name.as_ref().is_some_and(Value::is_template)
}

impl Batch<'_> {
    /// Marks the handlers that answer to `topic`: one by its name, and all that listen.
    pub(super) fn notify(&self, topic: &Value, host: HostId) -> Result<(), Halt> {
        let handlers = self
            .state()
            .notifications
            .0
            .iter()
            .map(|handler| (handler.group, Arc::clone(&handler.task)))
            .enumerate()
            .collect::<Vec<_>>();
        let mut by_rank = handlers;
        by_rank.sort_by_key(|(index, (group, _))| (Reverse(*group), *index));
        let wanted = topic.to_string();
        let (mut names, mut listeners, mut matches) = (Vec::new(), Vec::new(), Vec::new());
        for (index, (_, task)) in &by_rank {
            let name = task
                .name
                .as_ref()
                .and_then(|name| self.spelt(name, task, host));
            let is_named = name
                .as_ref()
                .is_some_and(|name| answers_to(task, name, &wanted));
            let listens = task
                .listen
                .iter()
                .any(|topic| self.spelt(topic, task, host).as_ref() == Some(&wanted));
            let is_first_named = is_named && !names.iter().any(|(_, was_named)| *was_named);
            if is_first_named || listens && (name.is_none() || !listeners.contains(&name)) {
                matches.push(*index);
            }
            listeners.extend(listens.then(|| name.clone()));
            names.extend(name.map(|name| (name, is_named)));
        }
        if matches.is_empty() {
            let error = Error::new(format!("no handler is named `{wanted}` or listens to it"))
                .remedy("add it under `handlers`")
                .suggest(&wanted, names.iter().map(|(name, _)| name.as_str()))
                .at(topic.origin());
            if self.runner.workspace.settings.error_on_missing_handler {
                return Err(error.into());
            }
            self.runner.warn(error);
        }
        let mut state = self.state();
        for index in matches {
            state
                .notifications
                .0
                .get_mut(index)
                .map(|handler| handler.notified.insert(host));
        }
        Ok(())
    }

    /// A handler's name or topic as this host renders it; `None` if it cannot.
    fn spelt(&self, text: &Value, handler: &Arc<Task>, host: HostId) -> Option<String> {
        if !text.is_template() {
            return Some(text.to_string());
        }
        let workspace = &self.runner.workspace;
        let mut vars = HostVars::new(&workspace.store, Some(host), Some(&self.vars_for(host)))
            .in_task(handler);
        vars.read_files(&workspace.templar, &workspace.loader)
            .ok()?;
        workspace
            .templar
            .scope(Arc::new(vars))
            .render(text)
            .ok()
            .map(|text| text.to_string())
    }

    /// Runs the notified handlers in the order defined. One may notify a later one.
    pub(super) async fn flush_handlers(
        &self,
        hosts: &[HostId],
        around: Around,
    ) -> Result<Failures, Halt> {
        let mut failures = Failures::default();
        for index in 0.. {
            let Some((task, notified)) = self
                .state()
                .notifications
                .0
                .get(index)
                .map(|handler| (Arc::clone(&handler.task), !handler.notified.is_empty()))
            else {
                break;
            };
            if !notified {
                continue;
            }
            let mut due = self.present(&if self.policy.forces_handlers {
                hosts.to_vec()
            } else {
                failures.spared(hosts)
            });
            if let Some(handler) = self.state().notifications.0.get_mut(index) {
                due.retain(|host| handler.notified.remove(host));
            }
            if !due.is_empty() {
                failures.add(
                    Box::pin(self.run_task(
                        &task,
                        &due,
                        Around {
                            is_handler: true,
                            ..around
                        },
                    ))
                    .await?,
                );
            }
        }
        Ok(failures)
    }
}

fn answers_to(handler: &Task, name: &str, wanted: &str) -> bool {
    let role = handler.role();
    let prefixes = role
        .into_iter()
        .flat_map(|role| [role.name.as_str(), role.short_name()]);
    name == wanted
        || prefixes
            .into_iter()
            .any(|prefix| format!("{prefix} : {name}") == wanted)
}
