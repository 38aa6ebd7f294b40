//! Runs includes. Hosts that request the same include run it together.

use std::collections::HashMap;
use std::sync::Arc;

use gatewright_data::{Map, Value};

use super::batch::{Batch, Enclosing, Failures};
use super::effects::Round;
use super::events::Event;
use super::{FatalError, preflight};
use crate::inventory::HostId;
use crate::playbook::{HandlersAndRoles, Included, LoadError};

#[derive(Clone)]
pub(super) struct IncludeRequest {
    pub(super) arguments: Map,
    pub(super) loop_vars: Arc<Map>,
    pub(super) label: Option<Value>,
}

#[derive(Default)]
pub(super) struct Includes {
    groups: Vec<(IncludeRequest, Vec<HostId>)>,
    /// For each distinct request, its positions in `groups`. A loop may repeat a request.
    positions: HashMap<String, Vec<usize>>,
    /// For each host, the lowest position that keeps its requests in order.
    next: HashMap<HostId, usize>,
    /// Hosts of other shards, of which it is not known what they include.
    pub(super) undecided: Vec<HostId>,
}

impl Includes {
    pub(super) fn add(&mut self, host: HostId, request: IncludeRequest) {
        let mut loop_vars = (*request.loop_vars).clone();
        loop_vars.remove("ansible_loop");
        let key = Value::from_iter([request.arguments.clone(), loop_vars]).repr();
        let positions = self.positions.entry(key).or_default();
        let next = self.next.entry(host).or_default();
        let known = positions
            .get(positions.partition_point(|position| position < next))
            .copied();
        let position = known.unwrap_or_else(|| {
            positions.push(self.groups.len());
            self.groups.push((request, Vec::new()));
            self.groups.len() - 1
        });
        *next = position + 1;
        if let Some((_, hosts)) = self.groups.get_mut(position) {
            hosts.push(host);
        }
    }
}

/// A loaded include, and the hosts that requested it.
pub(super) struct Inclusion {
    content: Included,
    hosts: Vec<HostId>,
    undecided: Vec<HostId>,
}

impl Batch<'_> {
    /// Loads the round's includes. A missing file or role fails the hosts that requested it.
    pub(super) fn load_includes(&self, round: &mut Round) -> Result<Vec<Inclusion>, FatalError> {
        let (task, workspace) = (Arc::clone(&round.task), &self.runner.workspace);
        let mut inclusions = Vec::new();
        let Includes {
            groups, undecided, ..
        } = std::mem::take(&mut round.includes);
        if groups.is_empty() {
            workspace.store.unknown().add_everything(&undecided);
        }
        for (request, hosts) in groups {
            let (own, _) = self.split(&hosts);
            let loader = &workspace.loader;
            match loader.include(&task, &request.arguments, &request.loop_vars) {
                Ok(content) => {
                    preflight::check_steps(&content.steps, &workspace.tags)?;
                    if !own.is_empty() {
                        self.report_include(&content, request.label, &own);
                    }
                    let undecided = undecided.clone();
                    inclusions.push(Inclusion {
                        content,
                        hosts,
                        undecided,
                    });
                }
                Err(LoadError { error, is_missing }) if is_missing => {
                    for host in round.failures.surviving(&own) {
                        self.record_result(
                            round,
                            self.job(&task, host).failed(error.clone()),
                            None,
                        )?;
                    }
                }
                Err(failure) => return Err(failure.into()),
            }
        }
        Ok(inclusions)
    }

    fn report_include(&self, content: &Included, item: Option<Value>, hosts: &[HostId]) {
        let inventory = self.runner.workspace.store.inventory();
        let mut names = Vec::new();
        for host in hosts {
            self.runner.run_state().tally(*host).ok += 1;
            names.push(Arc::clone(inventory.name(*host)));
        }
        self.runner.report(Event::Included {
            what: content.name.clone(),
            hosts: names,
            item,
        });
    }

    /// Runs each inclusion in turn, and adds to `failures`.
    pub(super) async fn run_includes(
        &self,
        inclusions: Vec<Inclusion>,
        failures: &mut Failures,
        enclosing: Enclosing,
    ) -> Result<(), FatalError> {
        for Inclusion {
            content,
            mut hosts,
            mut undecided,
        } in inclusions
        {
            hosts.extend(&undecided);
            if self.runner.workspace.store.inventory().is_sharded() {
                hosts.sort_by_key(|host| self.hosts.get_index_of(host));
            }
            undecided.retain(|host| self.state().undecided.insert(*host));
            let hosts = failures.surviving(&hosts);
            self.register_handlers_and_roles(&content.found, &hosts);
            failures.add(self.run_steps(&content.steps, &hosts, enclosing).await?);
            for host in undecided {
                self.state().undecided.remove(&host);
            }
        }
        Ok(())
    }

    /// Makes an include's handlers and public roles known to the play.
    fn register_handlers_and_roles(&self, found: &HandlersAndRoles, hosts: &[HostId]) {
        let mut state = self.state();
        state.notifications.add(&found.handlers);
        for role in &found.roles {
            if !state.included_roles.iter().any(|it| it.name == role.name) {
                state.included_roles.push(Arc::clone(role));
                state.vars = None;
            }
        }
        for role in found.roles.iter().filter(|role| role.is_public) {
            for host in hosts {
                let exposed = state.exposed.entry(*host).or_default();
                exposed.push(Arc::clone(role));
            }
        }
    }
}
