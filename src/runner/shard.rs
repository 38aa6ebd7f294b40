//! A run under `--shard`. It walks each play with all hosts, as a whole run does, but runs tasks
//! only on its own. For the foreign ones it follows includes, and notes what their tasks would set.

use std::sync::Arc;

use gatewright_api::Property;
use gatewright_data::{Error, Value};

use super::batch::Batch;
use super::effects::Round;
use super::events::Event;
use super::plan::PlayPlan;
use super::{FatalError, Workspace};
use crate::config::RunOnce;
use crate::connection::is_connection_variable;
use crate::inventory::HostId;
use crate::playbook::{Control, Keyword, Task};
use crate::vars::ForeignTask;

const RUN_WHOLE: &str = "run this play in a job of its own, without --shard";

impl PlayPlan {
    pub(crate) fn own_hosts(&self, workspace: &Workspace) -> impl Iterator<Item = HostId> {
        let inventory = workspace.store.inventory();
        self.hosts
            .iter()
            .copied()
            .filter(move |host| !inventory.is_foreign(*host))
    }

    /// `serial` promises that few hosts are at work at once, which parallel jobs would break.
    pub(super) fn check_serial_in_shard(&self, workspace: &Workspace) -> Result<(), Error> {
        let inventory = workspace.store.inventory();
        let serial = self.vars.play.keyword("serial");
        let Some(serial) = serial.filter(|_| inventory.is_sharded()) else {
            return Ok(());
        };
        let mut shards = self.hosts.iter().map(|host| inventory.other_shard(*host));
        let first = shards.next().flatten();
        let is_spread = shards.any(|shard| shard != first) && self.batches()?.len() > 1;
        if !is_spread && self.unknown_members(workspace).is_none() {
            return Ok(());
        }
        let error = Error::new("`serial` cannot hold across shards, as none waits for another");
        Err(error.remedy(RUN_WHOLE).at(serial.origin()))
    }

    /// The task of another shard that may have changed which hosts this play has.
    pub(super) fn unknown_members(&self, workspace: &Workspace) -> Option<ForeignTask> {
        let cause = workspace.store.unknown().groups()?;
        let inventory = workspace.store.inventory();
        let is_fixed = |pattern: &String| inventory.find(pattern).is_some();
        let are_all_added = self
            .hosts
            .iter()
            .all(|it| inventory.shard_of(*it).is_none());
        if are_all_added || self.patterns.iter().all(is_fixed) {
            return None;
        }
        Some(cause)
    }
}

impl Batch<'_> {
    pub(super) fn is_foreign(&self, host: HostId) -> bool {
        self.runner.workspace.store.inventory().is_foreign(host)
    }

    fn is_surely_here(&self, host: HostId) -> bool {
        let state = self.state();
        !state.undecided.contains(&host) && !state.may_have_ended.contains(&host)
    }

    /// This shard's hosts, and the foreign ones.
    pub(super) fn split(&self, hosts: &[HostId]) -> (Vec<HostId>, Vec<HostId>) {
        let inventory = self.runner.workspace.store.inventory();
        hosts.iter().partition(|host| !inventory.is_foreign(**host))
    }

    /// Takes foreign hosts past a task. Under `run_once`, its variables go to `everyone`.
    pub(super) fn pass_foreign(
        &self,
        round: &mut Round,
        hosts: &[HostId],
        everyone: Option<&[HostId]>,
    ) -> Result<(), FatalError> {
        let Some(&first) = hosts.first() else {
            return Ok(());
        };
        let task = Arc::clone(&round.task);
        if task.is_include() || task.action.control() == Some(Control::IncludeVars) {
            for host in hosts {
                self.follow(round, *host, everyone)?;
            }
        }
        let store = &self.runner.workspace.store;
        let inventory = store.inventory();
        let cause: ForeignTask = match everyone {
            Some(_) => format!(
                "the run_once task `{}` on {}",
                round.info.name,
                inventory.name_with_shard(first)
            ),
            None => format!("the task `{}` in another shard", round.info.name),
        }
        .into();
        let recipients = everyone.unwrap_or(hosts);
        let delegates_facts = task
            .keywords
            .values(Keyword::DelegateFacts)
            .any(Value::is_truthy);
        let any_host = inventory
            .hosts()
            .iter()
            .copied()
            .chain(inventory.find("localhost"));
        let receivers = if delegates_facts {
            any_host.collect()
        } else {
            recipients.to_vec()
        };
        let facts = match fact_names(&task) {
            Some(names) => names,
            None if everyone.is_none() => Vec::new(),
            None => return Err(unknown_names(&cause, &task).into()),
        };
        let registered = task.register.as_ref().map(Value::to_string);
        store.note_learned(facts.iter().chain(&registered).map(String::as_str));
        let mut unknown = store.unknown();
        for name in &facts {
            unknown.add_variable(name, &receivers, &cause);
        }
        if let Some(name) = &registered {
            unknown.add_variable(name, recipients, &cause);
        }
        if task.action.has(Property::GathersFacts) {
            unknown.add_facts(&receivers, |name| {
                name.starts_with("ansible_") && !is_connection_variable(name)
            });
        }
        if let Some(Control::AddHost | Control::GroupBy) = task.action.control() {
            unknown.add_groups(&cause);
        }
        Ok(())
    }

    /// Includes for a foreign host what its own shard does, as far as that can be told from here.
    fn follow(
        &self,
        round: &mut Round,
        host: HostId,
        everyone: Option<&[HostId]>,
    ) -> Result<(), FatalError> {
        let task = Arc::clone(&round.task);
        let Some(effects) = self.job(&task, host).probe_effects() else {
            if everyone.is_some() {
                let inventory = self.runner.workspace.store.inventory();
                let cause = format!(
                    "`{}` on {}",
                    round.info.name,
                    inventory.name_with_shard(host)
                );
                return Err(unknown_names(&cause, &task).into());
            }
            if task.is_include() {
                round.includes.undecided.push(host);
            }
            return Ok(());
        };
        let recipients = everyone.unwrap_or(std::slice::from_ref(&host));
        for effect in effects {
            self.apply_effect(effect, round, host, recipients, None)?;
        }
        Ok(())
    }

    /// Stops the run if `chosen` may not be the host that a whole run gives this `run_once` task.
    /// `hosts` are those that have reached it.
    pub(super) fn check_choice_in_shard(
        &self,
        round: &Round,
        hosts: &[HostId],
        chosen: HostId,
    ) -> Result<(), Error> {
        let workspace = &self.runner.workspace;
        let inventory = workspace.store.inventory();
        if !inventory.is_sharded() {
            return Ok(());
        }
        let task = &round.task;
        let stop = |reason: String| {
            let message = format!(
                "this shard cannot tell who runs the run_once task `{}`",
                round.info.name
            );
            Err(Error::new(format!("{message}: {reason}"))
                .remedy(RUN_WHOLE)
                .at(&task.origin))
        };
        let selects_any = workspace.settings.run_once == RunOnce::FirstHost;
        let is_selected =
            |host: &HostId| selects_any || self.job(task, *host).exclusion().is_none();
        let (own, _) = self.split(hosts);
        if !own.iter().any(is_selected) {
            return Ok(());
        }
        let earlier = self
            .hosts
            .iter()
            .copied()
            .take_while(|host| *host != chosen);
        let (own_earlier, foreign_earlier) = self.split(&Vec::from_iter(earlier));
        let doubtful = if inventory.is_foreign(chosen) {
            let has_failed = |host: &HostId| self.runner.run_state().has_failed(*host);
            if let Some(failed) = own_earlier.into_iter().filter(has_failed).find(is_selected) {
                return stop(format!(
                    "{} is out, which the shard of the next host, {}, cannot know",
                    inventory.name(failed),
                    inventory.name_with_shard(chosen)
                ));
            }
            let asks_conditions = workspace.settings.run_once == RunOnce::FirstEligible;
            let is_unsure = asks_conditions && self.job(task, chosen).probe_conditions().is_none();
            (is_unsure || !self.is_surely_here(chosen)).then_some(chosen)
        } else if let Some(cause) = self.plan.unknown_members(workspace) {
            return stop(format!("the play's hosts may depend on {cause}"));
        } else if round.enclosing.is_handler || round.enclosing.is_rescue {
            foreign_earlier.into_iter().find(is_selected)
        } else {
            None
        };
        match doubtful {
            Some(host) => stop(format!(
                "{} comes first, and only its shard knows whether it gets there",
                inventory.name_with_shard(host)
            )),
            None => Ok(()),
        }
    }

    /// Shows a `run_once` task as skipped on `own`, and names the host that has it.
    pub(super) fn report_run_elsewhere(&self, round: &Round, own: HostId, chosen: HostId) {
        let inventory = self.runner.workspace.store.inventory();
        let skip = self
            .job(&round.task, own)
            .skipped_for(&inventory.name_with_shard(chosen));
        self.runner
            .report(Event::HostFinished(skip.into_report(&round.info).event));
    }

    /// Whether `end_host` or `end_role` is sure to apply to a foreign host.
    pub(super) fn is_ending_foreign(&self, task: &Arc<Task>, host: HostId) -> bool {
        let holds = self.job(task, host).probe_conditions();
        let mut state = self.state();
        if holds == Some(true) && !state.undecided.contains(&host) {
            return true;
        }
        if holds != Some(false) {
            state.may_have_ended.insert(host);
        }
        false
    }

    /// Whether a foreign host's conditions hold for a task that decides for all hosts.
    pub(super) fn decide_foreign(&self, round: &Round, host: HostId) -> Result<bool, Error> {
        let holds = self.job(&round.task, host).probe_conditions();
        let is_here = self.is_surely_here(host);
        holds.filter(|holds| is_here || !holds).ok_or_else(|| {
            let decider = self
                .runner
                .workspace
                .store
                .inventory()
                .name_with_shard(host);
            Error::new(format!(
                "this shard needs to know whether {decider} runs `{}`, which decides for all hosts",
                round.info.name
            ))
            .remedy(RUN_WHOLE)
            .at(&round.task.origin)
        })
    }

    /// `add_host` may change only this shard's hosts, as the others would never hear of it.
    pub(super) fn check_addition_in_shard(&self, name: &str) -> Result<(), Error> {
        let inventory = self.runner.workspace.store.inventory();
        match inventory.find(name).filter(|it| inventory.is_foreign(*it)) {
            Some(host) => Err(Error::new(format!(
                "`add_host` changes {}, and its shard would not know",
                inventory.name_with_shard(host)
            ))
            .remedy("put this in the inventory, or run this playbook without --shard")),
            None => Ok(()),
        }
    }
}

/// The variables that a task sets with `set_fact`. `None` if a template gives their names.
fn fact_names(task: &Task) -> Option<Vec<String>> {
    if task.action.control() != Some(Control::SetFact) {
        return Some(Vec::new());
    }
    let layers = task.arguments.checked().ok()?;
    let written = task.arguments.written();
    if layers.iter().any(|it| it.as_map().is_none()) || written.keys().any(Value::is_template) {
        return None;
    }
    let is_set = |name: &&str| *name != "cacheable" && !task.sets_to_itself(name);
    Some(written.names().filter(is_set).map(str::to_owned).collect())
}

fn unknown_names(cause: &str, task: &Task) -> Error {
    Error::new(format!(
        "this shard cannot tell which variables are set by {cause}"
    ))
    .remedy(RUN_WHOLE)
    .at(&task.origin)
}
