//! Runs one batch of a play's hosts through its sections, blocks and roles.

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
    /// Hosts that are unreachable or have ended. They run nothing more in this play, not even
    /// `always`.
    pub(super) ended: HashSet<HostId>,
    /// Hosts that skip the rest of the role that they are in.
    pub(super) leaving_role: HashSet<HostId>,
    /// Hosts of other shards that may not have entered the current include.
    pub(super) undecided: HashSet<HostId>,
    /// Hosts of other shards to which an `end_host` or `end_role` may have applied.
    pub(super) may_have_ended: HashSet<HostId>,
    /// Hosts that failed in this batch and were not rescued.
    pub(super) failed: HashSet<HostId>,
    /// Hosts that failed in a block, and skip the rest of it until its `rescue`.
    pub(super) awaiting_rescue: HashSet<HostId>,
    /// The (role identity, host) pairs on which a role has started, and has finished.
    pub(super) started_roles: HashSet<(Arc<str>, HostId)>,
    finished_roles: HashSet<(Arc<str>, HostId)>,
    /// Roles that `include_role` made public, for the hosts that ran it.
    pub(super) exposed: HashMap<HostId, Vec<Arc<RoleUse>>>,
    /// The roles that `include_role` has brought in, for any host.
    pub(super) included_roles: Vec<Arc<RoleUse>>,
    pub(super) notifications: Notifications,
    /// `throttle` under the free strategy, keyed by the task's file and line.
    pub(super) throttles: HashMap<Option<gatewright_data::Origin>, Arc<Semaphore>>,
    pub(super) ends_play: bool,
    /// An error has stopped the play for every host.
    pub(super) is_stopped: bool,
    /// A cache, cleared when the live hosts or the roles change.
    pub(super) vars: Option<Arc<PlayVars>>,
}

pub(super) enum Ending {
    Batch,
    Play,
    Fatal,
}

/// What a list of steps is nested in.
#[derive(Clone, Copy, Default)]
pub(super) struct Enclosing {
    pub(super) has_rescue: bool,
    pub(super) is_handler: bool,
    pub(super) is_rescue: bool,
}

/// The hosts that failed in a list of steps.
#[derive(Default)]
pub(super) struct Failures {
    pub(super) hosts: HashSet<HostId>,
    /// All other hosts of the batch fail too.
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
        state.ended.extend(
            hosts
                .iter()
                .filter(|host| runner.run_state().has_failed(**host)),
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
        // The free strategy runs the linear one separately for each host.
        let host_groups = hosts.chunks(if self.policy.is_free {
            1
        } else {
            hosts.len().max(1)
        });
        let outcomes = try_join_all(host_groups.map(|group| self.run_sections(group))).await?;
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
            .run_steps(&gathering, &self.without_facts(hosts), Enclosing::default())
            .await?;
        for steps in &play.sections {
            let entering = failures.surviving(hosts);
            failures.add(
                self.run_steps(steps, &entering, Enclosing::default())
                    .await?,
            );
            let flushing = if self.policy.forces_handlers && !self.state().is_stopped {
                entering
            } else {
                failures.surviving(hosts)
            };
            failures.add(self.flush_handlers(&flushing, Enclosing::default()).await?);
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
    pub(super) fn active_hosts(&self, hosts: &[HostId]) -> Vec<HostId> {
        let state = self.state();
        hosts
            .iter()
            .copied()
            .filter(|host| !state.ended.contains(host) && !state.leaving_role.contains(host))
            .collect()
    }

    pub(super) fn run_steps<'b>(
        &'b self,
        steps: &'b [Step],
        hosts: &'b [HostId],
        enclosing: Enclosing,
    ) -> BoxFuture<'b, Result<Failures, FatalError>> {
        Box::pin(async move {
            let mut failures = Failures::default();
            for step in steps {
                let live = self.active_hosts(&failures.surviving(hosts));
                if live.is_empty() {
                    break;
                }
                failures.add(match step {
                    Step::Task(task) => self.run_task(task, &live, enclosing).await?,
                    Step::Block(block) => self.run_block(block, &live, enclosing).await?,
                    Step::Role(role, steps) => self.run_role(role, steps, &live, enclosing).await?,
                });
            }
            Ok(failures)
        })
    }

    async fn run_block(
        &self,
        block: &Block,
        hosts: &[HostId],
        enclosing: Enclosing,
    ) -> Result<Failures, FatalError> {
        let has_rescue = !block.rescue.is_empty();
        let inside = Enclosing {
            has_rescue: enclosing.has_rescue || has_rescue,
            ..enclosing
        };
        let mut failures = self.run_steps(&block.body, hosts, inside).await?;
        let is_rescued = has_rescue && !self.state().is_stopped;
        let rescues_all = is_rescued && failures.is_fatal;
        if is_rescued {
            let failed = failures.failed(hosts);
            for host in &failed {
                self.state().awaiting_rescue.remove(host);
            }
            let rescuing = Enclosing {
                is_rescue: true,
                ..enclosing
            };
            failures = self.run_steps(&block.rescue, &failed, rescuing).await?;
        }
        failures.add(self.run_steps(&block.always, hosts, enclosing).await?);
        if rescues_all {
            self.check_shared_rescue_in_shard(hosts)?;
        }
        Ok(failures)
    }

    async fn run_role(
        &self,
        role: &RoleUse,
        steps: &[Step],
        hosts: &[HostId],
        enclosing: Enclosing,
    ) -> Result<Failures, FatalError> {
        let key = |host: &HostId| (Arc::clone(&role.identity), *host);
        let is_due = |host: &HostId| {
            role.allow_duplicates || !self.state().finished_roles.contains(&key(host))
        };
        let due: Vec<_> = hosts.iter().copied().filter(is_due).collect();
        let failures = self.run_steps(steps, &due, enclosing).await?;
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
            !run_state.has_failed(**host)
                && !state.ended.contains(*host)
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

/// Records the handlers that did not run for the recap, even after an interrupt.
impl Drop for Batch<'_> {
    fn drop(&mut self) {
        // A topic without a handler must not keep the other topics out of the recap.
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
