//! After a module has run: `changed_when`, `failed_when`, `until` and `notify`.

use std::sync::Arc;

use gatewright_data::{Error, Map, Value};

use super::keywords::{self, render_number, seconds};
use super::result::{Cause, NO_TRACEBACK};
use super::{Effect, Job, Prepared, TaskOutcome, first_false};
use crate::playbook::{Keyword, one_or_many};
use crate::runner::events::{Event, TaskInfo, Verdict};
use crate::template::{Scope, TemplateError};

const DEFAULT_RETRIES: f64 = 3.0;
const DEFAULT_DELAY: f64 = 5.0;

impl Job {
    pub(super) async fn run_prepared(
        &self,
        prepared: &Prepared,
        info: &Arc<TaskInfo>,
    ) -> TaskOutcome {
        let outcome = self
            .retry(prepared, info)
            .await
            .unwrap_or_else(TaskOutcome::from);
        self.finish_outcome(outcome, prepared)
    }

    async fn retry(
        &self,
        prepared: &Prepared,
        info: &Arc<TaskInfo>,
    ) -> Result<TaskOutcome, TemplateError> {
        let Some(retry) = &self.task.retry else {
            return Ok(self.apply_overrides(self.execute(prepared).await, prepared));
        };
        let retries = render_number(retry.retries.as_ref(), &prepared.scope, "retries")?
            .unwrap_or(DEFAULT_RETRIES) as usize;
        let delay = seconds(
            render_number(retry.delay.as_ref(), &prepared.scope, "delay")?.unwrap_or(DEFAULT_DELAY),
        );
        let mut attempts = 0;
        loop {
            attempts += 1;
            let mut outcome = self.execute(prepared).await;
            if outcome.is_invalid_task() || outcome.verdict == Verdict::Unreachable || retries == 0
            {
                return Ok(self.apply_overrides(outcome, prepared));
            }
            outcome.fields.insert("attempts", attempts);
            let mut outcome = self.apply_overrides(outcome, prepared);
            let is_done = match retry.until.as_slice() {
                [] => outcome.verdict != Verdict::Failed,
                // Check mode skips a command, whose result could then never satisfy the condition.
                _ if outcome.verdict == Verdict::Skipped => true,
                until => first_false(until, &self.scope_after(&outcome, prepared))?.is_none(),
            };
            if is_done || outcome.is_invalid_task() {
                return Ok(outcome);
            }
            if attempts > retries {
                outcome.fields.insert("attempts", retries);
                if !self.task.failed_when.is_empty() && outcome.has_succeeded() {
                    outcome.cause = Some(Cause::RetriesExhausted);
                    return Ok(outcome);
                }
                let error =
                    Error::new(format!("`until` was still false after {attempts} attempts"));
                outcome.fail(
                    error
                        .remedy("raise `retries` or `delay`, if it only needs longer")
                        .at(retry.until.first().and_then(Value::origin)),
                );
                return Ok(outcome);
            }
            let retries_left = (retries - attempts + 1) as u64;
            self.runner.report(Event::Retrying {
                task: Arc::clone(info),
                host: Arc::clone(&self.name),
                retries_left,
            });
            tokio::time::sleep(delay).await;
        }
    }

    /// The variables with the task's own result, and the facts that it gave.
    fn scope_after(&self, outcome: &TaskOutcome, prepared: &Prepared) -> Scope {
        let registered = self
            .task
            .register
            .iter()
            .map(|name| (name.clone(), outcome.to_map()));
        let mut vars = prepared.vars.with_local(&registered.collect::<Map>());
        for effect in &outcome.effects {
            match effect {
                Effect::Facts(None, facts) => vars.add_facts(facts),
                Effect::Set(None, values) => vars.set(values),
                _ => {}
            }
        }
        self.scope_on(&vars, prepared.delegate.as_ref())
    }

    pub(super) fn apply_overrides(
        &self,
        mut outcome: TaskOutcome,
        prepared: &Prepared,
    ) -> TaskOutcome {
        if outcome.is_invalid_task()
            || matches!(outcome.verdict, Verdict::Skipped | Verdict::Unreachable)
        {
            return outcome;
        }
        if let Err(failure) = self.apply_conditions(&mut outcome, prepared) {
            outcome.fields.insert("msg", failure.error.message.as_str());
            outcome.verdict = Verdict::Failed;
            outcome.cause = Some(Cause::InvalidTask);
            outcome.error = Some(failure.error);
        }
        outcome
    }

    fn apply_conditions(
        &self,
        outcome: &mut TaskOutcome,
        prepared: &Prepared,
    ) -> Result<(), TemplateError> {
        let holds = |conditions, field: &str, outcome: &mut TaskOutcome| {
            let failing = first_false(conditions, &self.scope_after(outcome, prepared));
            if let Err(failure) = &failing {
                outcome.fields.insert(field, failure.error.message.as_str());
            }
            failing.map(|failing| failing.is_none())
        };
        if !self.task.changed_when.is_empty() {
            let is_changed = holds(&self.task.changed_when, "changed_when_result", outcome)?;
            outcome.set_changed(is_changed);
        }
        let Some(first) = self.task.failed_when.first() else {
            return Ok(());
        };
        let has_failed = holds(&self.task.failed_when, "failed_when_result", outcome)?;
        outcome.fields.insert("failed_when_result", has_failed);
        if has_failed {
            outcome.fail(Error::new("the `failed_when` condition holds").at(first.origin()));
        } else {
            if outcome.has_exception() {
                let name = "failed_when_suppressed_exception";
                outcome.fields.insert(name, NO_TRACEBACK);
            }
            (outcome.verdict, outcome.cause, outcome.error) = (Verdict::Ok, None, None);
            outcome.set_changed(outcome.is_changed);
        }
        Ok(())
    }

    /// Adds the notifications of a change, and drops the effects of a failure.
    pub(super) fn finish_outcome(
        &self,
        mut outcome: TaskOutcome,
        prepared: &Prepared,
    ) -> TaskOutcome {
        if outcome.verdict == Verdict::Changed {
            match keywords::value(&self.task, &prepared.scope, Keyword::Notify) {
                Ok(topics) => {
                    let topics = topics.unwrap_or_default();
                    let topics = one_or_many(&topics).iter().flat_map(one_or_many);
                    outcome.effects.extend(topics.cloned().map(Effect::Notify));
                }
                Err(error) => outcome.fail(error),
            }
        }
        outcome.delegate = prepared
            .delegate
            .as_ref()
            .map(|delegate| Arc::clone(&delegate.name));
        if outcome.has_succeeded() {
            return self.apply_result_keywords(outcome, &prepared.scope);
        }
        outcome.effects.clear();
        let scope = self.scope_after(&outcome, prepared);
        self.apply_result_keywords(outcome, &scope)
    }
}
