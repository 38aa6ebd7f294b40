//! Calling a task's module on its host: within its time limit, in the background, or as a batch.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use gatewright_api::{Called, Caller, Context, Entry, Host, Property, is_secret_key};
use gatewright_data::{Error, Map, Value};

use super::keywords::{render_number, seconds};
use super::module_context::{PlaybookFiles, PlaybookVariables};
use super::prepare::Placement;
use super::result::diff_field;
use super::{Effect, Job, Prepared, TaskOutcome, library};
use crate::bridge::ModuleFolders;
use crate::connection::is_connection_variable;
use crate::playbook::{Action, failing_argument};
use crate::runner::actions;
use crate::runner::events::{Event, ReporterTerminal};

const DEFAULT_POLL: f64 = 15.0;
/// Polling starts at this interval and doubles up to `poll`.
const FIRST_POLL: Duration = Duration::from_millis(100);

impl Job {
    pub(super) async fn execute(&self, prepared: &Prepared) -> TaskOutcome {
        let Some(placement) = &prepared.placement else {
            return actions::run(self, prepared).unwrap_or_else(TaskOutcome::from);
        };
        let running = Box::pin(self.call(prepared, placement, None));
        match placement.timeout {
            Some(limit) => tokio::time::timeout(limit, running)
                .await
                .unwrap_or_else(|_| timed_out(limit, "timeout")),
            None => running.await,
        }
    }

    /// `host` stands in for the placement's own, in a pipeline.
    pub(super) async fn call(
        &self,
        prepared: &Prepared,
        placement: &Placement,
        host: Option<Arc<dyn Host>>,
    ) -> TaskOutcome {
        let mut context = self.context(prepared, placement);
        context.host = host.unwrap_or(context.host);
        let called = match &prepared.action {
            Action::Module(entry) => match self.call_module(entry, prepared, &context).await {
                Ok(called) => called,
                Err(outcome) => return *outcome,
            },
            Action::Library(path) => match self.call_library(path, prepared, &context).await {
                Ok(called) => called,
                Err(outcome) => return *outcome,
            },
            Action::Python(module) => match self
                .call_python(module, prepared, placement, &context)
                .await
            {
                Ok(called) => called,
                Err(outcome) => return *outcome,
            },
            _ => return Error::new("this action cannot be chosen by a template").into(),
        };
        self.to_outcome(called, prepared)
    }

    /// The task's `async` and `poll`, if it is to run in the background.
    pub(super) fn background(
        &self,
        prepared: &Prepared,
        context: &Context,
    ) -> Result<Option<(Duration, Duration)>, Box<TaskOutcome>> {
        let Some(job) = self
            .task
            .background
            .as_ref()
            .filter(|_| !context.is_check())
        else {
            return Ok(None);
        };
        let number = |value, name| {
            render_number(value, &prepared.scope, name)
                .map_err(|error| Box::new(TaskOutcome::from(error)))
        };
        let limit = seconds(number(Some(&job.limit), "async")?.unwrap_or(0.0));
        let poll = seconds(number(job.poll.as_ref(), "poll")?.unwrap_or(DEFAULT_POLL));
        Ok((!limit.is_zero()).then_some((limit, poll)))
    }

    async fn call_library(
        &self,
        path: &Path,
        prepared: &Prepared,
        context: &Context,
    ) -> Result<Called, Box<TaskOutcome>> {
        let verbosity = self.runner.workspace.settings.verbosity;
        let scope = match &prepared.delegate {
            Some(delegate) => self.scope(&delegate.vars),
            None => prepared.scope.clone(),
        };
        let call = async {
            Called {
                result: library::run(path, &prepared.arguments, verbosity, &scope, context).await,
                module_args: None,
            }
        };
        match self.background(prepared, context)? {
            None => Ok(call.await),
            Some((_, Duration::ZERO)) => {
                let error = Error::new("`poll: 0` is not supported for a module of library/");
                Err(Box::new(
                    error
                        .remedy("remove `poll`, or start it with `command`")
                        .into(),
                ))
            }
            Some((limit, _)) => within(limit, call).await,
        }
    }

    async fn call_module(
        &self,
        entry: &Entry,
        prepared: &Prepared,
        context: &Context,
    ) -> Result<Called, Box<TaskOutcome>> {
        if entry.about.name == "user" {
            context
                .run
                .shared::<ModuleFolders>()
                .remove_those_of_ordinary_users(context)
                .await;
        }
        let Some((limit, poll)) = self.background(prepared, context)? else {
            return Ok(entry.call(&prepared.arguments, context).await);
        };
        if !poll.is_zero() && !entry.can_start() {
            return within(limit, entry.call(&prepared.arguments, context)).await;
        }
        let mut called = entry.start(&prepared.arguments, limit, context).await;
        let job = called
            .result
            .as_ref()
            .ok()
            .and_then(|outcome| outcome.fields.get("ansible_job_id"))
            .cloned();
        if let Some(job) = job.filter(|_| !poll.is_zero()) {
            called.result = self.await_job(job.into(), poll, context).await;
        }
        Ok(called)
    }

    async fn await_job(
        &self,
        job: Value,
        poll: Duration,
        context: &Context,
    ) -> gatewright_api::Result<gatewright_api::Outcome> {
        let mut entries = self.runner.workspace.loader.catalog.entries();
        let status = entries
            .find(|entry| entry.about.has(Property::ReportsOnJobs))
            .ok_or_else(|| Error::new("no module reports on background jobs"))?;
        let mut arguments = Map::from_iter([("jid", job)]);
        let _waiting = context.waiting("waiting for the background job");
        let mut pause = FIRST_POLL;
        loop {
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(poll);
            let result = status.call(&arguments, context).await.result;
            let is_finished = |outcome: &gatewright_api::Outcome| {
                outcome
                    .fields
                    .get("finished")
                    .is_some_and(|flag| Value::from(flag.clone()).is_truthy())
            };
            if result.as_ref().map_or(true, is_finished) {
                arguments.insert("mode", "cleanup");
                status.call(&arguments, context).await;
                return result;
            }
        }
    }

    /// Runs items that share one placement.
    pub(super) async fn execute_batch(&self, items: &[&Prepared]) -> Vec<TaskOutcome> {
        let Some((leader, Action::Module(entry), Some(placement))) = items
            .first()
            .map(|item| (item, &item.action, &item.placement))
        else {
            return Vec::new();
        };
        let arguments: Vec<_> = items.iter().map(|item| &item.arguments).collect();
        let calls = entry
            .call_batch(&arguments, &self.context(leader, placement))
            .await;
        calls
            .into_iter()
            .zip(items)
            .map(|(called, item)| self.to_outcome(called, item))
            .collect()
    }

    fn context(&self, prepared: &Prepared, placement: &Placement) -> Context {
        let runner = &self.runner;
        placement
            .endpoint
            .notice()
            .into_iter()
            .for_each(|notice| runner.warn(notice.at(&self.task.origin)));
        if runner.workspace.settings.verbosity >= 3 {
            runner.report(Event::Route {
                host: Arc::clone(&self.name),
                route: placement.endpoint.route(),
            });
        }
        Context {
            host: runner
                .pool
                .host(&placement.endpoint, placement.environment.clone()),
            play_host: placement
                .play_host
                .as_ref()
                .map(|endpoint| runner.pool.host(endpoint, Default::default())),
            controller: runner.pool.controller(),
            files: Arc::new(PlaybookFiles::new(self, prepared)),
            variables: Arc::new(PlaybookVariables::new(prepared)),
            terminal: Arc::new(ReporterTerminal {
                reporter: Some(Arc::clone(&runner.reporter)),
                host: Arc::clone(&self.name),
                shows_requests: runner.workspace.settings.verbosity >= 3,
            }),
            caller: Caller::Task,
            keeps_result: self.task.register.is_some(),
            task_number: self.task.retry.is_none().then(|| runner.tasks_started()),
            run: Arc::clone(&runner.run),
            mode: placement.mode,
            diff: placement.diff,
            hides_data: placement.hides_data,
            host_name: Arc::clone(&self.name),
        }
    }

    fn to_outcome(&self, called: Called, prepared: &Prepared) -> TaskOutcome {
        let failure = called.result.as_ref().err();
        let blamed = failure
            .zip(prepared.action.entry())
            .and_then(|(failure, entry)| {
                failing_argument(failure, entry, &prepared.arguments).map(|(_, origin)| origin)?
            });
        let mut outcome = called.result.map_or_else(
            |failure| self.outcome_of(failure, prepared),
            TaskOutcome::from,
        );
        outcome.error = outcome.error.map(|error| error.at(blamed));
        outcome.invocation = called.module_args.map(Value::from);
        if !prepared
            .placement
            .as_ref()
            .is_some_and(|placement| placement.diff)
        {
            outcome.diffs.clear();
        }
        if self.task.register.is_some() && !outcome.fields.contains("diff") {
            let diff = diff_field(&outcome.diffs, prepared.action.has(Property::ListsDiffs));
            outcome.fields.extend(diff.map(|diff| ("diff", diff)));
        }
        if let Some(mut facts) = outcome
            .fields
            .get("ansible_facts")
            .and_then(Value::as_map)
            .cloned()
        {
            self.conceal_credentials(&facts);
            // A host must not be able to redirect its own connection, or choose its Python.
            let is_interpreter =
                |name: &str| name.starts_with("ansible_") && name.ends_with("_interpreter");
            facts.retain(|name, _| {
                !name
                    .as_str()
                    .is_some_and(|it| is_connection_variable(it) || is_interpreter(it))
            });
            outcome
                .effects
                .push(Effect::Facts(prepared.facts_owner.clone(), facts));
        }
        if self.vars.is_gathering() {
            outcome.fields.remove("ansible_facts");
        }
        outcome
    }

    /// Masks the modules' credentials in `ansible_env`, even before a task uses them.
    fn conceal_credentials(&self, facts: &Map) {
        let Some(environment) = facts.get("ansible_env").and_then(Value::as_map) else {
            return;
        };
        let entries = self.runner.workspace.loader.catalog.entries();
        let mut prefixes: Vec<_> = entries
            .filter_map(|it| it.about.environment_prefix)
            .collect();
        prefixes.push("GATEWRIGHT_");
        for (name, value) in environment {
            let name = name.as_str().unwrap_or_default();
            if is_secret_key(name.trim_end_matches("_ID"))
                && prefixes.iter().any(|prefix| name.starts_with(prefix))
            {
                self.runner.run.secrets.conceal(&value.to_string());
            }
        }
    }
}

/// Runs an `async` task in the foreground under its time limit, which gives the same result.
pub(super) async fn within(
    limit: Duration,
    call: impl Future<Output = Called>,
) -> Result<Called, Box<TaskOutcome>> {
    let called = tokio::time::timeout(limit, call).await;
    let mut called = called.map_err(|_| Box::new(timed_out(limit, "async")))?;
    called.result = called
        .result
        .map(|outcome| outcome.with("started", true).with("finished", true));
    Ok(called)
}

fn timed_out(limit: Duration, keyword: &str) -> TaskOutcome {
    let error = Error::new(format!(
        "the task timed out after {} seconds, and was stopped",
        limit.as_secs_f64()
    ));
    let mut outcome =
        TaskOutcome::failed(error.remedy(format!("raise `{keyword}`, if it only needs longer")));
    outcome.fields.insert(
        "timedout",
        Map::from_iter([("period", limit.as_secs() as usize)]),
    );
    outcome
}
