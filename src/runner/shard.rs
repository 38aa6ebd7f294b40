//! A run under `--shard`. It walks each play with all hosts, as a whole run does, but runs tasks
//! only on its own. For the foreign ones it follows includes, and notes what their tasks would set.

use std::sync::Arc;

use gatewright_api::Property;
use gatewright_data::{Error, Map, Origin, Value};

use super::batch::Batch;
use super::effects::Round;
use super::events::Event;
use super::plan::PlayPlan;
use super::{FatalError, Workspace};
use crate::config::RunOnce;
use crate::connection::is_connection_variable;
use crate::inventory::HostId;
use crate::playbook::{Action, Control, Keyword, Task};
use crate::vars::{ForeignTask, GATHERED};

const RUN_WHOLE: &str = "run this play in a job of its own, without --shard";

impl PlayPlan {
    pub(crate) fn own_hosts(&self, workspace: &Workspace) -> impl Iterator<Item = HostId> {
        let inventory = workspace.store.inventory();
        self.hosts
            .iter()
            .copied()
            .filter(move |host| !inventory.is_foreign(*host))
    }

    /// Refuses the keywords by which one host holds up or stops the others.
    pub(super) fn check_keywords_in_shard(&self, workspace: &Workspace) -> Result<(), Error> {
        if !self.may_be_spread(workspace) {
            return Ok(());
        }
        let play = &self.vars.play;
        if let Some(serial) = play.keyword("serial")
            && (self.batches()?.len() > 1 || self.unknown_members(workspace).is_some())
        {
            return Err(cannot_hold("serial", serial.origin()));
        }
        // The other two have no effect under the free strategy.
        let Some(policy) = self.policy(workspace).ok().filter(|it| !it.is_free) else {
            return Ok(());
        };
        if policy.max_fail_percentage.is_some() {
            let origin = play.keyword("max_fail_percentage").and_then(Value::origin);
            return Err(cannot_hold("max_fail_percentage", origin));
        }
        // One that is templated or included is refused when it is reached.
        let mut refusal = None;
        play.walk(&mut |task, _| {
            let values = Vec::from_iter(task.keywords.values(Keyword::AnyErrorsFatal));
            let is_on = |value: &&Value| value.to_switch() == Some(true);
            if let Some(value) = values.first()
                && values.iter().all(is_on)
                && workspace.tags.selects(&task.keywords.tags)
            {
                refusal.get_or_insert_with(|| cannot_hold("any_errors_fatal", value.origin()));
            }
        });
        refusal.map_or(Ok(()), Err)
    }

    /// Whether the play's hosts may be in more than one shard.
    pub(super) fn may_be_spread(&self, workspace: &Workspace) -> bool {
        let inventory = workspace.store.inventory();
        if !inventory.is_sharded() {
            return false;
        }
        let mut shards = self.hosts.iter().map(|host| inventory.other_shard(*host));
        let first = shards.next().flatten();
        shards.any(|shard| shard != first) || self.unknown_members(workspace).is_some()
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
        if everyone.is_some() || self.hosts.len() == 1 {
            self.evaluate_foreign_assert(round, first)?;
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
        let is_shared = everyone.is_some() && !delegates_facts;
        for name in module_facts(&task) {
            for host in &receivers {
                let is_known = if self.is_foreign(*host) {
                    // A fact cache may have what another shard gathers.
                    *name == GATHERED
                } else {
                    store.has_fact(*host, name)
                };
                if is_shared || !is_known {
                    store.unknown().add_fact(name, *host, &cause);
                }
            }
        }
        let mut unknown = store.unknown();
        for name in &facts {
            unknown.add_variable(name, &receivers, &cause);
        }
        if let Some(name) = &registered {
            unknown.add_variable(name, recipients, &cause);
        }
        if task.action.has(Property::GathersFacts) {
            unknown.add_gathered(&receivers, may_be_gathered);
        }
        if let Some(Control::AddHost | Control::GroupBy) = task.action.control() {
            unknown.add_groups(&cause);
        }
        Ok(())
    }

    /// Evaluates another shard's `assert` or `fail` that decides for all hosts. Unless it passes
    /// here too, this shard goes no further.
    fn evaluate_foreign_assert(&self, round: &mut Round, host: HostId) -> Result<(), FatalError> {
        let task = Arc::clone(&round.task);
        if !matches!(task.action.control(), Some(Control::Assert | Control::Fail)) {
            return Ok(());
        }
        let (own, _) = self.split(&Vec::from_iter(self.hosts.iter().copied()));
        // The shard that runs it reports a rescue that should have been for all hosts.
        if round.enclosing.has_rescue && !own.is_empty() {
            return Ok(());
        }
        let job = self.job(&task, host);
        let is_ignored = matches!(job.switch(Keyword::IgnoreErrors), Ok(Some(true)));
        if is_ignored || job.probe_effects().is_some() {
            return Ok(());
        }
        let inventory = self.runner.workspace.store.inventory();
        let subject = format!(
            "`{}` on {}",
            round.info.name,
            inventory.name_with_shard(host)
        );
        let error = if job.has_read_unknown() {
            let cause = "can stop the whole run, and reads what only that shard knows";
            Error::new(format!("{subject} {cause}"))
                .remedy("run it in an earlier job, without --shard")
        } else {
            Error::new(format!("{subject} fails, which stops the whole run"))
                .remedy("see that shard's output for the cause")
        };
        let is_active = |host: &HostId| !self.runner.run_state().has_failed(*host);
        let Some(own) = own.into_iter().find(is_active) else {
            let mut run_state = self.runner.run_state();
            run_state
                .blocking_assert
                .get_or_insert(error.at(&task.origin));
            return Ok(());
        };
        // As a failure of all hosts, so that their `always` and forced handlers still run.
        round.is_fatal = true;
        self.record_result(round, self.job(&task, own).failed(error), None)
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
        let awaits_rescue = |host: &HostId| self.state().awaiting_rescue.contains(host);
        if !own.iter().any(is_selected) && !self.hosts.iter().any(awaits_rescue) {
            return Ok(());
        }
        let earlier = self
            .hosts
            .iter()
            .copied()
            .take_while(|host| *host != chosen);
        let (own_earlier, foreign_earlier) = self.split(&Vec::from_iter(earlier));
        let doubtful = if inventory.is_foreign(chosen) {
            let has_failed =
                |host: &HostId| awaits_rescue(host) || self.runner.run_state().has_failed(*host);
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

    /// Stops the run if a `run_once` task gave facts that the other shards do not know to expect.
    pub(super) fn check_facts_in_shard(
        &self,
        round: &Round,
        facts: &Map,
        recipients: &[HostId],
    ) -> Result<(), Error> {
        let is_expected = facts.is_empty() || !module_facts(&round.task).is_empty();
        if is_expected || !recipients.iter().any(|host| self.is_foreign(*host)) {
            return Ok(());
        }
        let name = &round.info.name;
        let message = format!("the run_once task `{name}` gave facts, which the other shards lack");
        Err(Error::new(message).remedy(RUN_WHOLE))
    }

    /// Stops the run after a rescue that a whole run would have given to all of `hosts`.
    pub(super) fn check_shared_rescue_in_shard(&self, hosts: &[HostId]) -> Result<(), Error> {
        if !hosts.iter().any(|host| self.is_foreign(*host)) {
            return Ok(());
        }
        let message =
            "a failure sent all hosts to `rescue`, but the other shards went on without it";
        Err(Error::new(message).remedy(RUN_WHOLE))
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

pub(super) fn cannot_hold(keyword: &str, origin: Option<&Origin>) -> Error {
    let message = format!("`{keyword}` cannot hold across shards, as none waits for another");
    Error::new(message).remedy(RUN_WHOLE).at(origin)
}

/// The facts that a task's module is known to give.
fn module_facts(task: &Task) -> &'static [&'static str] {
    let properties = task
        .action
        .entry()
        .map_or(&[][..], |it| it.about.properties);
    let facts = properties.iter().find_map(|property| match property {
        Property::GathersFacts => Some(&[GATHERED][..]),
        Property::SetsFacts(names) => Some(*names),
        _ => None,
    });
    facts.unwrap_or_default()
}

fn may_be_gathered(name: &str) -> bool {
    // Tasks ask for these whether or not the playbook names them.
    let is_setting = is_connection_variable(name)
        || name.ends_with("_interpreter")
        || matches!(
            name,
            "ansible_async_dir" | "ansible_managed" | "ansible_package_use"
        );
    name.starts_with("ansible_") && !is_setting
}

/// The variables that a task sets with `set_fact`. `None` if a template gives their names, or if
/// it runs a module for facts that is not native.
fn fact_names(task: &Task) -> Option<Vec<String>> {
    if matches!(task.action, Action::Python(_) | Action::Library(_)) {
        return (!task.written.ends_with("_facts")).then(Vec::new);
    }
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
