//! Applies a host's result to the run: counts, variables, notifications and failure.

use std::sync::Arc;

use gatewright_data::{Error, Kind, Map, Value};

use super::FatalError;
use super::batch::{Batch, Enclosing, Failures};
use super::events::{Event, TaskInfo, Verdict};
use super::includes::Includes;
use super::run_once::Trace;
use super::task::{Conclusion, Effect, Handling};
use crate::config::RunOnce;
use crate::inventory::HostId;
use crate::playbook::Task;
use crate::vars::Owner;

/// One task's run across its hosts.
pub(super) struct Round {
    pub(super) task: Arc<Task>,
    pub(super) info: Arc<TaskInfo>,
    pub(super) enclosing: Enclosing,
    /// Whether one host's failure fails all hosts.
    pub(super) is_fatal: bool,
    pub(super) has_unreachable_host: bool,
    pub(super) failures: Failures,
    pub(super) includes: Includes,
    /// `group_by` changes, applied at the end of the round when no job is reading the inventory.
    group_changes: Vec<(HostId, String, Vec<String>)>,
}

impl Round {
    pub(super) fn new(task: &Arc<Task>, info: Arc<TaskInfo>, enclosing: Enclosing) -> Self {
        Self {
            task: Arc::clone(task),
            info,
            enclosing,
            is_fatal: false,
            has_unreachable_host: false,
            failures: Failures::default(),
            includes: Includes::default(),
            group_changes: Vec::new(),
        }
    }
}

impl Batch<'_> {
    /// Records one host's result. Under `run_once`, its variables are set for `everyone`.
    pub(super) fn record_result(
        &self,
        round: &mut Round,
        mut conclusion: Conclusion,
        everyone: Option<&[HostId]>,
    ) -> Result<(), FatalError> {
        let host = conclusion.host;
        let recipients = everyone.unwrap_or(std::slice::from_ref(&host));
        let (name, trace) = (Arc::clone(&conclusion.name), conclusion.trace.take());
        if conclusion.result.handling == Handling::StopPlay {
            self.stop_play(round);
        }
        for effect in std::mem::take(&mut conclusion.result.effects) {
            self.apply_effect(effect, round, host, recipients, trace.as_deref())?;
        }
        let store = &self.runner.workspace.store;
        let (verdict, ignored) = (conclusion.result.verdict, conclusion.result.is_ignored());
        let changed = conclusion.result.is_changed;
        let report = conclusion.into_report(&round.info);
        if let Some(variable) = &round.task.register {
            let registered =
                Map::from_iter([(variable.clone(), Kind::Map(Arc::clone(&report.registered)))]);
            store.note_learned(registered.names());
            for host in recipients {
                self.set(&Owner::Listed(*host), &registered, trace.as_deref());
            }
            if everyone.is_some()
                && verdict == Verdict::Skipped
                && self.runner.workspace.settings.run_once != RunOnce::FirstHost
            {
                let mut results = self.runner.run_once_results();
                results.add_if_skipped(&round.info, &name, variable, &report.registered);
            }
        }
        if verdict == Verdict::Failed && !ignored && round.enclosing.has_rescue {
            let failure = failure_variables(round, &report.registered);
            let notified: Vec<_> = if round.is_fatal {
                self.hosts.iter().copied().collect()
            } else {
                vec![host]
            };
            store.note_learned(failure.names());
            for host in notified {
                store.set(&Owner::Listed(host), &failure);
            }
        }
        self.count(round, host, verdict, ignored, changed);
        self.runner.report(Event::HostFinished(report.event));
        Ok(())
    }

    /// Fails every host. `always` still runs, but neither `rescue` nor a handler does.
    fn stop_play(&self, round: &mut Round) {
        round.is_fatal = true;
        round.enclosing.has_rescue = false;
        let mut state = self.state();
        state.is_stopped = true;
        if self.policy.is_free {
            state.ended.extend(&self.hosts);
        }
    }

    fn set(&self, owner: &Owner, values: &Map, trace: Option<&Trace>) {
        self.runner.workspace.store.set(owner, values);
        if let (Some(trace), Owner::Listed(host)) = (trace, owner) {
            trace.assign(*host, values);
        }
    }

    pub(super) fn apply_effect(
        &self,
        effect: Effect,
        round: &mut Round,
        host: HostId,
        recipients: &[HostId],
        trace: Option<&Trace>,
    ) -> Result<(), FatalError> {
        let store = &self.runner.workspace.store;
        let owners = |delegate: Option<Owner>| match delegate {
            Some(delegate) => vec![delegate],
            None => recipients.iter().copied().map(Owner::Listed).collect(),
        };
        if let Effect::Facts(_, values) | Effect::Set(_, values) | Effect::IncludeVars(_, values) =
            &effect
        {
            let names = values.names();
            store.note_learned(names.filter(|name| !round.task.sets_to_itself(name)));
        }
        let place = |error: Error| error.at(&round.task.origin);
        if let Effect::Facts(None, facts) = &effect {
            self.check_facts_in_shard(round, facts, recipients)
                .map_err(place)?;
        }
        match effect {
            Effect::Facts(delegate, facts) => owners(delegate)
                .iter()
                .for_each(|owner| store.add_facts(owner, &facts)),
            Effect::Set(delegate, values) => owners(delegate)
                .iter()
                .for_each(|owner| self.set(owner, &values, trace)),
            Effect::IncludeVars(delegate, values) => owners(delegate)
                .iter()
                .for_each(|owner| store.include(owner, &values)),
            Effect::AddHost { name, groups, vars } => {
                self.check_addition_in_shard(&name).map_err(place)?;
                store
                    .change_inventory(|inventory| inventory.add_host(&name, &groups, vars))
                    .map_err(place)?;
            }
            Effect::GroupBy { group, parents } => round.group_changes.push((host, group, parents)),
            Effect::Include(request) => round.includes.add(host, request),
            Effect::Notify(topic) => self.notify(topic, host, round.enclosing)?,
            Effect::Stats(update) => {
                let inventory = store.inventory();
                let hosts = recipients
                    .iter()
                    .map(|host| Arc::clone(inventory.name(*host)));
                self.runner.run_state().stats.add(&update, hosts);
            }
        }
        Ok(())
    }

    fn count(
        &self,
        round: &mut Round,
        host: HostId,
        verdict: Verdict,
        ignored: bool,
        changed: bool,
    ) {
        let mut state = self.state();
        let mut run_state = self.runner.run_state();
        if let Some(role) = round
            .task
            .role()
            .filter(|_| !matches!(verdict, Verdict::Skipped | Verdict::Unreachable))
        {
            state
                .started_roles
                .insert((Arc::clone(&role.identity), host));
        }
        let tally = run_state.tally(host);
        match verdict {
            Verdict::Skipped => tally.skipped += 1,
            // An include counts once for each thing that it includes.
            Verdict::Ok | Verdict::Changed if round.task.is_include() => {}
            Verdict::Failed if !ignored && round.enclosing.has_rescue => {
                tally.rescued += 1;
                state.awaiting_rescue.insert(host);
                round.failures.hosts.insert(host);
            }
            Verdict::Failed if !ignored => {
                tally.failed += 1;
                run_state.failed.insert(host);
                round.failures.hosts.insert(host);
                state.failed.insert(host);
            }
            Verdict::Unreachable if !ignored => {
                tally.unreachable += 1;
                run_state.unreachable.insert(host);
                round.has_unreachable_host = true;
                state.ended.insert(host);
            }
            _ => {
                tally.ok += 1;
                tally.changed += u64::from(changed);
                tally.ignored += u64::from(ignored);
            }
        }
    }

    /// Ends a round: decides whether its failures are fatal, then runs its includes.
    pub(super) async fn finish(&self, mut round: Round) -> Result<Failures, FatalError> {
        let inclusions = self.load_includes(&mut round)?;
        self.regroup(&mut round)?;
        let mut failures = round.failures;
        if round.has_unreachable_host || !failures.hosts.is_empty() {
            self.state().vars = None;
            failures.is_fatal = round.is_fatal || self.have_too_many_failed();
        }
        let store = &self.runner.workspace.store;
        if let Err(warning) = store.save_facts(&self.runner.run.secrets) {
            self.runner.warn(warning);
        }
        self.runner.flush_warnings();
        store
            .check()
            .map_err(|error| error.at(&round.task.origin))?;
        self.run_includes(inclusions, &mut failures, round.enclosing)
            .await?;
        Ok(failures)
    }

    fn regroup(&self, round: &mut Round) -> Result<(), Error> {
        let store = &self.runner.workspace.store;
        for (host, group, parents) in round.group_changes.drain(..) {
            store.note_learned(["groups", "group_names"]);
            store
                .change_inventory(|inventory| inventory.add_to_group(host, &group, &parents))
                .and_then(|_| store.inventory().try_layers(host).map(drop))
                .map_err(|error| error.at(&round.task.origin))?;
        }
        Ok(())
    }

    fn have_too_many_failed(&self) -> bool {
        let Some(most) = self.policy.max_fail_percentage else {
            return false;
        };
        let share = 100.0 * self.state().failed.len() as f64 / self.hosts.len() as f64;
        !self.policy.is_free && share > most
    }
}

fn failure_variables(round: &Round, result: &Arc<Map>) -> Map {
    let task = &round.task;
    let described = Map::from_iter([
        (
            "name",
            task.name
                .as_ref()
                .map_or_else(|| "".into(), |_| round.title()),
        ),
        ("action", task.written.as_str().into()),
        (
            "args",
            Value::from(task.arguments.written()).with_trust(false),
        ),
        (
            "tags",
            task.keywords.tags.iter().map(String::as_str).collect(),
        ),
        (
            "when",
            Value::from(task.keywords.when.clone()).with_trust(false),
        ),
        ("register", task.register.clone().into()),
    ]);
    Map::from_iter([
        ("ansible_failed_task", Value::from(described)),
        (
            "ansible_failed_result",
            Kind::Map(Arc::clone(result)).into(),
        ),
    ])
}

impl Round {
    /// The rendered name without the role's.
    fn title(&self) -> Value {
        let prefix = self.task.heading("");
        self.info
            .name
            .strip_prefix(&prefix)
            .unwrap_or(&self.info.name)
            .into()
    }
}
