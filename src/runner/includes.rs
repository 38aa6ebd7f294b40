//! Running what include tasks ask for. Hosts that ask for the same thing run it together.

use std::collections::HashMap;
use std::sync::Arc;

use gatewright_data::{Map, Value};

use super::batch::{Around, Batch, Failures};
use super::events::Event;
use super::{Halt, preflight};
use crate::inventory::HostId;
use crate::playbook::Task;

#[derive(Clone)]
pub(super) struct IncludeRequest {
    /// The file's path or the role's name.
    pub(super) what: String,
    pub(super) arguments: Map,
    pub(super) loop_vars: Arc<Map>,
    pub(super) label: Option<Value>,
}

#[derive(Default)]
pub(super) struct Includes {
    groups: Vec<(IncludeRequest, Vec<HostId>)>,
    /// The positions of the groups with one request: a loop may make it several times.
    positions: HashMap<String, Vec<usize>>,
    /// The first position that keeps each host's requests in its own order.
    next: HashMap<HostId, usize>,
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
        self.groups
            .get_mut(position)
            .map(|(_, hosts)| hosts.push(host));
    }
}

impl Batch<'_> {
    pub(super) async fn run_includes(
        &self,
        task: &Task,
        includes: Includes,
        earlier: &Failures,
        around: Around,
    ) -> Result<Failures, Halt> {
        let workspace = &self.runner.workspace;
        for (request, hosts) in &includes.groups {
            let inventory = workspace.store.inventory();
            hosts
                .iter()
                .for_each(|host| self.runner.ledger().tally(*host).ok += 1);
            self.runner.report(Event::Included {
                what: request.what.clone(),
                hosts: hosts
                    .iter()
                    .map(|host| Arc::clone(inventory.name(*host)))
                    .collect(),
                item: request.label.clone(),
            });
        }
        let mut failures = Failures::default();
        for (request, hosts) in &includes.groups {
            let hosts = failures.spared(&earlier.spared(hosts));
            let included =
                workspace
                    .loader
                    .include(task, &request.arguments, &request.loop_vars)?;
            preflight::check_steps(&included.steps, &workspace.tags)?;
            {
                let mut state = self.state();
                state.notifications.add(&included.found.handlers);
                for role in included.found.roles.iter().filter(|role| role.is_public) {
                    hosts.iter().for_each(|host| {
                        state
                            .exposed
                            .entry(*host)
                            .or_default()
                            .push(Arc::clone(role))
                    });
                }
            }
            failures.add(self.run_steps(&included.steps, &hosts, around).await?);
        }
        Ok(failures)
    }
}
