//! One task on one host: loop, condition, prepare, execute, `changed_when` and `failed_when`,
//! retry.

mod conditions;
mod dry_run;
mod execute;
mod item_dependency;
mod items;
mod keywords;
mod library;
mod looping;
mod module_context;
mod pipelined;
mod prepare;
mod probe;
mod python;
mod result;
mod target;

use std::sync::Arc;
use std::time::Instant;

use gatewright_data::{Error, Map, Value};
use parking_lot::Mutex;

use self::items::Items;
pub(crate) use self::items::loop_variables;
pub(super) use self::keywords::{as_number, as_switch};
pub(super) use self::prepare::Prepared;
pub(super) use self::result::{Conclusion, Effect, Form, Handling, TaskOutcome};
pub(crate) use self::target::{Destination, connection_keywords};
use super::Runner;
use super::events::{Event, Shown, TaskInfo, Verdict};
use super::run_once::{Exclusion, Trace, exclusion};
use crate::inventory::{HostId, Inventory};
use crate::playbook::{Keyword, Task};
use crate::template::{Scope, TemplateError};
use crate::vars::{HostVars, PlayVars};

pub(super) struct Job {
    pub(super) runner: Arc<Runner>,
    pub(super) task: Arc<Task>,
    pub(super) host: HostId,
    pub(super) name: Arc<str>,
    vars: HostVars,
    /// Why the host's variables are incomplete, if they are.
    vars_error: Option<Error>,
    /// Cached by [`Job::is_eligible`], so that the loop and the condition are evaluated only once.
    work: Option<Work>,
    /// `None` until a `run_once` task has been skipped or has excluded a host.
    trace: Option<Arc<Trace>>,
    /// The inventory with what the earlier items of an `add_host` loop are about to add.
    pub(super) added_hosts: Mutex<Option<Arc<Inventory>>>,
    started: Instant,
}

/// What is left to do after the loop, or the condition of a task without one, is evaluated.
enum Work {
    Single,
    Loop(Items),
    Done(TaskOutcome),
}

impl Job {
    pub(super) fn new(
        runner: &Arc<Runner>,
        task: &Arc<Task>,
        host: HostId,
        play: &Arc<PlayVars>,
    ) -> Self {
        let workspace = &runner.workspace;
        let mut vars = HostVars::new(&workspace.store, Some(host), Some(play));
        let is_foreign = workspace.store.inventory().is_foreign(host);
        if is_foreign {
            vars = vars.for_probe();
        }
        let skipped_files = vars.read_files(&workspace.templar, &workspace.loader);
        // A name in `vars_files` may need the facts that are about to be gathered.
        if !is_foreign && !Arc::ptr_eq(task, &play.play.gathering) {
            skipped_files
                .iter()
                .flatten()
                .for_each(|warning| runner.warn(warning.clone()));
        }
        let is_traced = is_foreign || !runner.run_once_results().is_empty();
        let trace = is_traced.then(|| Trace::new(runner, host));
        if let Some(trace) = &trace {
            if is_foreign {
                trace.begin_dry_run();
            }
            vars = vars.observed(Arc::<Trace>::clone(trace));
        }
        Self {
            trace,
            runner: Arc::clone(runner),
            task: Arc::clone(task),
            host,
            name: Arc::clone(workspace.store.inventory().name(host)),
            vars: vars.in_task(task),
            vars_error: skipped_files.err(),
            work: None,
            added_hosts: Mutex::default(),
            started: Instant::now(),
        }
    }

    /// The task's heading. A name that cannot be rendered is shown as it is written.
    pub(super) fn heading(&self) -> String {
        let title = self.task.title();
        let rendered = title
            .is_template()
            .then(|| self.scope(&self.vars).render(&title).ok());
        self.task
            .heading(rendered.flatten().unwrap_or(title).to_string().trim())
    }

    /// `None` if the task lacks the keyword. Most do, and a scope copies the host's variables.
    fn scope_for(&self, keyword: Keyword) -> Option<Scope> {
        self.task.keywords.values(keyword).next()?;
        Some(self.scope(&self.vars))
    }

    pub(super) fn switch(&self, keyword: Keyword) -> Result<Option<bool>, Error> {
        let Some(scope) = self.scope_for(keyword) else {
            return Ok(None);
        };
        keywords::switch(&self.task, &scope, keyword)
    }

    pub(super) fn throttle(&self) -> Result<Option<usize>, Error> {
        let Some(scope) = self.scope_for(Keyword::Throttle) else {
            return Ok(None);
        };
        let width = keywords::number(&self.task, &scope, Keyword::Throttle)?;
        Ok(width.map(|width| width as usize).filter(|width| *width > 0))
    }

    /// Whether this host would run the task. An error counts as yes, so that it gets reported.
    pub(super) fn is_eligible(&mut self) -> bool {
        let work = self.work.take().unwrap_or_else(|| self.find_work());
        let is_eligible = match &work {
            Work::Single => true,
            Work::Done(outcome) => outcome.verdict != Verdict::Skipped,
            Work::Loop(items) => (0..items.len()).any(|index| {
                let vars = self.vars.with_local(&items.variables(index));
                !matches!(self.false_condition(&self.scope(&vars)), Ok(Some(_)))
            }),
        };
        self.work = Some(work);
        is_eligible
    }

    /// Why the task does not apply to this host, judged by the inventory and variable files alone.
    pub(super) fn exclusion(&self) -> Option<Exclusion<'_>> {
        exclusion(&self.task, &self.vars, &self.runner.workspace.templar)
    }

    fn traced(&self, step: impl FnOnce(&Trace)) {
        if let Some(trace) = &self.trace {
            step(trace);
        }
    }

    fn find_work(&self) -> Work {
        let scope = self.scope(&self.vars);
        let failed =
            |failure: TemplateError| Work::Done(self.apply_result_keywords(failure.into(), &scope));
        let skipped = |condition| {
            Work::Done(self.apply_result_keywords(TaskOutcome::skipped(condition), &scope))
        };
        if let Some(error) = self.vars_error.clone() {
            return failed(error.into());
        }
        if let Err(error) = self
            .switch(Keyword::RunOnce)
            .and(self.switch(Keyword::AnyErrorsFatal))
            .and(self.throttle())
        {
            return failed(error.into());
        }
        self.traced(Trace::begin_step);
        let looping = self.task.looping.as_ref();
        let items = looping.map(|looping| Items::expand(looping, &scope));
        self.traced(Trace::end_loop_source);
        match items {
            Some(Ok(items)) => Work::Loop(items),
            // A loop over something undefined is skipped if the condition is false.
            Some(Err(failure)) => match self.false_condition(&scope) {
                Ok(Some(condition)) if failure.undefined => skipped(condition),
                _ => failed(failure),
            },
            None => match self.false_condition(&scope) {
                Ok(None) => Work::Single,
                Ok(Some(condition)) => skipped(condition),
                Err(failure) => failed(failure),
            },
        }
    }

    fn false_condition(&self, scope: &Scope) -> Result<Option<&Value>, TemplateError> {
        first_false(&self.task.keywords.when, scope)
    }

    pub(super) async fn run(mut self, info: Arc<TaskInfo>) -> Conclusion {
        self.runner.report(Event::HostStarted {
            host: Arc::clone(&self.name),
        });
        let result = match self.work.take().unwrap_or_else(|| self.find_work()) {
            Work::Done(outcome) => outcome,
            Work::Loop(items) => Box::pin(self.run_loop(&items, &info)).await,
            Work::Single => match self.prepare(self.vars.clone(), Arc::default()) {
                Ok(prepared) => self.run_prepared(&prepared, &info).await,
                Err(error) => self.apply_result_keywords(error.into(), &self.scope(&self.vars)),
            },
        };
        self.conclude_or_stop(result)
    }

    /// Fails with an error found after the task ran. `ignore_errors` does not apply.
    pub(super) fn failed(self, error: Error) -> Conclusion {
        let outcome = self.apply_result_keywords(error.into(), &self.scope(&self.vars));
        self.conclude(TaskOutcome {
            handling: Handling::FailHost,
            ..outcome
        })
    }

    /// The line that a shard shows for a `run_once` task of another.
    pub(super) fn skipped_for(&self, chosen: &str) -> Conclusion {
        let reason = format!("run_once chose {chosen}");
        self.conclude(TaskOutcome {
            verdict: Verdict::Skipped,
            ..TaskOutcome::ok(Map::from_iter([("skip_reason", reason)]))
        })
    }

    /// The result of a `meta` task whose condition is false or invalid; `None` if it should run.
    pub(super) fn skipped_meta(self) -> Option<Conclusion> {
        match self.find_work() {
            Work::Done(outcome) => Some(self.conclude(TaskOutcome {
                shown: Shown::Nothing,
                ..outcome
            })),
            Work::Single | Work::Loop(_) => None,
        }
    }

    /// Like [`Job::conclude`], but an error that stops the play replaces the result.
    fn conclude_or_stop(&self, result: TaskOutcome) -> Conclusion {
        let has_failed = result.verdict == Verdict::Failed;
        let Some(error) = self.trace.as_ref().and_then(|it| it.stop(has_failed)) else {
            return self.conclude(result);
        };
        // The error shows no value, so `no_log` has nothing to hide.
        self.conclude(TaskOutcome {
            handling: Handling::StopPlay,
            is_changed: result.is_changed,
            ..error.into()
        })
    }

    fn conclude(&self, result: TaskOutcome) -> Conclusion {
        let result = TaskOutcome {
            error: result.error.map(|error| error.at(&self.task.origin)),
            ..result
        };
        Conclusion {
            host: self.host,
            name: Arc::clone(&self.name),
            result,
            trace: self.trace.clone(),
            label: None,
            elapsed: self.started.elapsed(),
        }
    }
}

/// The first of a list of conditions that does not hold. Later ones are not evaluated.
pub(super) fn first_false<'a>(
    conditions: &'a [Value],
    scope: &Scope,
) -> Result<Option<&'a Value>, TemplateError> {
    for condition in conditions {
        if !scope.condition(condition)? {
            return Ok(Some(condition));
        }
    }
    Ok(None)
}
