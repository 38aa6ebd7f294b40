//! One batch of a play: its hosts' way through sections, blocks and roles.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures_util::future::{BoxFuture, try_join_all};
use gatewright_data::Value;
use indexmap::IndexSet;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Semaphore;

use super::handlers::Notifications;
use super::plan::{PlayPlan, Policy};
use super::{FatalError, Runner};
use crate::config::Gathering;
use crate::inventory::HostId;
use crate::playbook::{Block, RoleUse, Step};
use crate::vars::{PlayHosts, PlayVars};

pub(super) struct Batch<'a> {
    pub(super) runner: &'a Arc<Runner>,
    pub(super) plan: &'a PlayPlan,
    pub(super) policy: Policy,
    pub(super) hosts: IndexSet<HostId>,
    state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    /// Hosts that run nothing more in this play, not even `always`: unreachable, or ended.
    pub(super) gone: HashSet<HostId>,
    /// Hosts that skip the rest of the role that they are in.
    pub(super) leaving_role: HashSet<HostId>,
    /// Hosts that have failed in this batch with nothing to rescue them.
    pub(super) failed: HashSet<HostId>,
    /// Which roles, by identity, have run a task on which hosts, and which have finished there.
    pub(super) started_roles: HashSet<(Arc<str>, HostId)>,
    finished_roles: HashSet<(Arc<str>, HostId)>,
    /// Roles that `include_role` made public, for the hosts that ran it.
    pub(super) exposed: HashMap<HostId, Vec<Arc<RoleUse>>>,
    /// The roles that `include_role` has brought in, for any host.
    pub(super) included_roles: Vec<Arc<RoleUse>>,
    pub(super) notifications: Notifications,
    /// `throttle` under the free strategy, by the task's place.
    pub(super) throttles: HashMap<Option<gatewright_data::Origin>, Arc<Semaphore>>,
    pub(super) ends_play: bool,
    /// A fault has stopped the play for every host.
    pub(super) is_stopped: bool,
    /// `None` once the live hosts or the roles have changed.
    pub(super) vars: Option<Arc<PlayVars>>,
}

pub(super) enum Ending {
    Batch,
    Play,
    Fatal,
}

/// What surrounds a list of steps.
#[derive(Clone, Copy, Default)]
pub(super) struct Around {
    pub(super) has_rescue: bool,
    pub(super) is_handler: bool,
}

/// The hosts that came out of some steps failed.
#[derive(Default)]
pub(super) struct Failures {
    pub(super) hosts: HashSet<HostId>,
    /// Every other host of the batch fails with them, wherever it is.
    pub(super) is_fatal: bool,
}

impl Failures {
    pub(super) fn add(&mut self, other: Self) {
        self.hosts.extend(other.hosts);
        self.is_fatal |= other.is_fatal;
    }

    pub(super) fn surviving(&self, hosts: &[HostId]) -> Vec<HostId> {
        hosts
            .iter()
            .copied()
            .filter(|host| !self.is_fatal && !self.hosts.contains(host))
            .collect()
    }

    fn failed(&self, hosts: &[HostId]) -> Vec<HostId> {
        hosts
            .iter()
            .copied()
            .filter(|host| self.is_fatal || self.hosts.contains(host))
            .collect()
    }
}

impl<'a> Batch<'a> {
    pub(super) fn new(
        runner: &'a Arc<Runner>,
        plan: &'a PlayPlan,
        policy: Policy,
        hosts: IndexSet<HostId>,
    ) -> Self {
        let mut state = State::default();
        state.notifications.add(&plan.vars.play.handlers);
        state.gone.extend(
            hosts
                .iter()
                .filter(|host| runner.run_state().is_out(**host)),
        );
        Self {
            runner,
            plan,
            policy,
            hosts,
            state: Mutex::new(state),
        }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub(super) async fn run(&self) -> Result<Ending, FatalError> {
        let hosts: Vec<_> = self.hosts.iter().copied().collect();
        // The free strategy is the linear one with each host on its own.
        let parties = hosts.chunks(if self.policy.is_free {
            1
        } else {
            hosts.len().max(1)
        });
        let outcomes = try_join_all(parties.map(|party| self.run_sections(party))).await?;
        let is_fatal = outcomes.iter().any(|failures| failures.is_fatal);
        Ok(match (is_fatal, self.state().ends_play) {
            (true, _) => Ending::Fatal,
            (false, true) => Ending::Play,
            (false, false) => Ending::Batch,
        })
    }

    async fn run_sections(&self, hosts: &[HostId]) -> Result<Failures, FatalError> {
        let play = &self.plan.vars.play;
        let gathering = [Step::Task(Arc::clone(&play.gathering))];
        let mut failures = self
            .run_steps(&gathering, &self.without_facts(hosts), Around::default())
            .await?;
        for steps in &play.sections {
            let entering = failures.surviving(hosts);
            failures.add(self.run_steps(steps, &entering, Around::default()).await?);
            let flushing = if self.policy.forces_handlers && !self.state().is_stopped {
                entering
            } else {
                failures.surviving(hosts)
            };
            failures.add(self.flush_handlers(&flushing, Around::default()).await?);
        }
        Ok(failures)
    }

    fn without_facts(&self, hosts: &[HostId]) -> Vec<HostId> {
        let workspace = &self.runner.workspace;
        let wants = |host: &HostId| match (self.policy.gathers, workspace.settings.gathering) {
            (Some(false), _) | (None, Gathering::Explicit) => false,
            (_, Gathering::Smart) => !workspace.store.has_gathered(*host),
            _ => true,
        };
        hosts.iter().copied().filter(wants).collect()
    }

    /// Those of `hosts` that still run tasks.
    pub(super) fn present(&self, hosts: &[HostId]) -> Vec<HostId> {
        let state = self.state();
        hosts
            .iter()
            .copied()
            .filter(|host| !state.gone.contains(host) && !state.leaving_role.contains(host))
            .collect()
    }

    pub(super) fn run_steps<'b>(
        &'b self,
        steps: &'b [Step],
        hosts: &'b [HostId],
        around: Around,
    ) -> BoxFuture<'b, Result<Failures, FatalError>> {
        Box::pin(async move {
            let mut failures = Failures::default();
            for step in steps {
                let live = self.present(&failures.surviving(hosts));
                if live.is_empty() {
                    break;
                }
                failures.add(match step {
                    Step::Task(task) => self.run_task(task, &live, around).await?,
                    Step::Block(block) => self.run_block(block, &live, around).await?,
                    Step::Role(role, steps) => self.run_role(role, steps, &live, around).await?,
                });
            }
            Ok(failures)
        })
    }

    async fn run_block(
        &self,
        block: &Block,
        hosts: &[HostId],
        around: Around,
    ) -> Result<Failures, FatalError> {
        let has_rescue = !block.rescue.is_empty();
        let inside = Around {
            has_rescue: around.has_rescue || has_rescue,
            ..around
        };
        let mut failures = self.run_steps(&block.body, hosts, inside).await?;
        if has_rescue && !self.state().is_stopped {
            failures = self
                .run_steps(&block.rescue, &failures.failed(hosts), around)
                .await?;
        }
        failures.add(self.run_steps(&block.always, hosts, around).await?);
        Ok(failures)
    }

    async fn run_role(
        &self,
        role: &RoleUse,
        steps: &[Step],
        hosts: &[HostId],
        around: Around,
    ) -> Result<Failures, FatalError> {
        let key = |host: &HostId| (Arc::clone(&role.identity), *host);
        let is_due = |host: &HostId| {
            role.allow_duplicates || !self.state().finished_roles.contains(&key(host))
        };
        let due: Vec<_> = hosts.iter().copied().filter(is_due).collect();
        let failures = self.run_steps(steps, &due, around).await?;
        let mut state = self.state();
        for host in &due {
            state.leaving_role.remove(host);
            if state.started_roles.contains(&key(host)) && !failures.hosts.contains(host) {
                state.finished_roles.insert(key(host));
            }
        }
        Ok(failures)
    }

    /// The play's variables as `host` has them now.
    pub(super) fn vars_for(&self, host: HostId) -> Arc<PlayVars> {
        let mut state = self.state();
        let shared = state
            .vars
            .take()
            .unwrap_or_else(|| Arc::new(self.fresh_vars(&state)));
        state.vars = Some(Arc::clone(&shared));
        let Some(roles) = state.exposed.get(&host) else {
            return shared;
        };
        let mut own = (*shared).clone();
        own.expose(roles);
        Arc::new(own)
    }

    fn fresh_vars(&self, state: &State) -> PlayVars {
        let (inventory, run_state) = (
            self.runner.workspace.store.inventory(),
            self.runner.run_state(),
        );
        let name = |host: &HostId| Value::from(Arc::clone(inventory.name(*host)));
        let is_live = |host: &&HostId| {
            !run_state.is_out(**host)
                && !state.gone.contains(*host)
                && !state.failed.contains(*host)
        };
        let mut vars = self.plan.vars.clone();
        vars.set_role_names(&state.included_roles);
        vars.set_hosts(PlayHosts {
            all: self.plan.members.iter().map(name).collect(),
            live: self.plan.members.iter().filter(is_live).map(name).collect(),
            batch: self.hosts.iter().filter(is_live).map(name).collect(),
        });
        vars
    }
}

/// However the batch ends, an interrupt too, the recap names the handlers that did not run.
impl Drop for Batch<'_> {
    fn drop(&mut self) {
        // A topic that no longer has a handler is no reason to hide the others.
        for host in &self.hosts {
            let _ = self.resolve_topics(&[*host]);
        }
        let due = self
            .state()
            .notifications
            .due(&self.runner.workspace.store.inventory());
        self.runner.run_state().handlers_due.extend(due);
    }
}
