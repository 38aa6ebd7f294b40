//! Runs a loop item by item, or as a batch when the result would be the same.

use std::sync::Arc;

use gatewright_api::Property;
use gatewright_data::{Error, Map, Value};

use super::item_dependency::{ItemDependency, reads_outside_after_item};
use super::items::Items;
use super::pipelined::Destinations;
use super::result::{Cause, Conclusion, Effect, Form, Handling, TaskOutcome};
use super::{Job, Prepared, first_false, keywords};
use crate::playbook::{Action, Control, Keyword, one_or_many};
use crate::runner::events::{Event, Shown, TaskInfo, Verdict};
use crate::vars::HostVars;

/// An item that is ready to run, or the outcome of one that was skipped or failed to render.
pub(super) type PreparedItem = Result<Prepared, Box<TaskOutcome>>;

/// The loop's result so far.
struct Progress {
    /// The host's variables with what earlier items have set.
    vars: HostVars,
    total: TaskOutcome,
    results: Vec<Value>,
    has_run: bool,
    is_over: bool,
}

impl Job {
    pub(super) async fn run_loop(&self, items: &Items, info: &Arc<TaskInfo>) -> TaskOutcome {
        let total =
            self.apply_result_keywords(TaskOutcome::ok(Map::new()), &self.scope(&self.vars));
        let mut progress = Progress {
            vars: self.vars.clone(),
            total,
            results: Vec::new(),
            has_run: false,
            is_over: false,
        };
        let dependency = Arc::new(ItemDependency::of(&self.task));
        let (mut batched, mut ahead) = self.prepare_batch(items, &dependency);
        let mut done = 0;
        let record = |outcome| {
            self.record_item(items, done, outcome, &mut progress, info);
            done += 1;
        };
        if self.task.action.has(Property::Pipelined) {
            Box::pin(self.run_pipelined(batched, &dependency, record)).await;
        } else if !batched.is_empty() {
            let outcomes = self.run_batch(&mut batched).await;
            outcomes.into_iter().for_each(record);
        }
        for index in done..items.len() {
            if progress.is_over {
                break;
            }
            if index > 0 && !items.pause.is_zero() {
                tokio::time::sleep(items.pause).await;
            }
            let outcome = match ahead
                .take()
                .unwrap_or_else(|| self.prepare_item(&progress.vars, items, index))
            {
                Ok(prepared) => self.run_prepared(&prepared, info).await,
                Err(outcome) => *outcome,
            };
            self.record_item(items, index, outcome, &mut progress, info);
        }
        let mut total = finish_total(progress, items.len());
        // Ansible gives a failed loop a line of its own only for this action.
        if total.verdict == Verdict::Failed && self.task.action.control() == Some(Control::Debug) {
            total.shown = Shown::Debug;
        }
        total
    }

    pub(super) fn prepare_item(
        &self,
        vars: &HostVars,
        items: &Items,
        index: usize,
    ) -> PreparedItem {
        let loop_vars = Arc::new(items.variables(index));
        let vars = vars.with_local(&loop_vars);
        let scope = self.scope(&vars);
        let decided = match self.false_condition(&scope) {
            Ok(None) => match self.prepare(vars, loop_vars) {
                Ok(prepared) => return Ok(prepared),
                Err(error) => error.into(),
            },
            Ok(Some(condition)) => TaskOutcome::skipped(condition),
            Err(error) => error.into(),
        };
        Err(Box::new(self.apply_result_keywords(decided, &scope)))
    }

    /// The leading items that can run as one batch, and the next one if nothing runs before it.
    fn prepare_batch(
        &self,
        items: &Items,
        dependency: &Arc<ItemDependency>,
    ) -> (Vec<PreparedItem>, Option<PreparedItem>) {
        let mut batch: Vec<PreparedItem> = Vec::new();
        if !self.may_batch(items) {
            return (batch, None);
        }
        let vars = self.vars.clone().observed(dependency.clone());
        let mut leader = None;
        let mut destinations = Destinations::default();
        for index in 0..items.len() {
            let prepared_item = self.prepare_item(&vars, items, index);
            let leading = leader.and_then(|at: usize| batch.get(at)?.as_ref().ok());
            let differs = prepared_item.as_ref().is_ok_and(|item| {
                !item.can_join(leading.unwrap_or(item))
                    || !destinations.add(&self.task, item, dependency)
            });
            if differs || dependency.is_found() {
                let is_valid = leader.is_none() && self.ignores_skipped_items(index);
                return (batch, is_valid.then_some(prepared_item));
            }
            leader = leader.or(prepared_item.is_ok().then_some(index));
            batch.push(prepared_item);
        }
        (batch, None)
    }

    /// Whether the item at `index` renders the same before and after the skipping of all earlier ones.
    pub(super) fn ignores_skipped_items(&self, index: usize) -> bool {
        index == 0 || self.task.register.is_none()
    }

    fn may_batch(&self, items: &Items) -> bool {
        let task = &self.task;
        let breaks = task
            .looping
            .as_ref()
            .is_some_and(|looping| looping.control.contains("break_when"));
        let is_simple =
            task.retry.is_none() && task.background.is_none() && items.pause.is_zero() && !breaks;
        is_simple
            && items.len() > 1
            && matches!(task.action, Action::Module(entry)
                if entry.about.batches || entry.about.has(Property::Pipelined))
            && !reads_outside_after_item(task, &self.vars, &self.runner.workspace.templar)
    }

    async fn run_batch(&self, batch: &mut Vec<PreparedItem>) -> Vec<TaskOutcome> {
        let ready: Vec<_> = batch.iter().filter_map(|item| item.as_ref().ok()).collect();
        let mut outcomes = self.execute_batch(&ready).await.into_iter();
        let finish = |item: PreparedItem| match item {
            Ok(prepared) => {
                let outcome = outcomes
                    .next()
                    .unwrap_or_else(|| Error::new("the batch gave no result").into());
                self.finish_outcome(self.apply_overrides(outcome, &prepared), &prepared)
            }
            Err(outcome) => *outcome,
        };
        batch.drain(..).map(finish).collect()
    }

    /// Reports an item, and lets the later ones see what it set.
    fn record_item(
        &self,
        items: &Items,
        index: usize,
        mut outcome: TaskOutcome,
        progress: &mut Progress,
        info: &Arc<TaskInfo>,
    ) {
        let loop_vars = items.variables(index);
        outcome.fields.overlay(&loop_vars);
        let label = self
            .label(items, &progress.vars, &loop_vars)
            .unwrap_or_else(|error| {
                self.fail_item(&mut outcome, error, &progress.vars);
                Value::NULL
            });
        if let Some(name) = &self.task.register {
            progress.vars = progress
                .vars
                .with_local(&Map::from_iter([(name.clone(), outcome.to_map())]));
        }
        for mut effect in std::mem::take(&mut outcome.effects) {
            match &mut effect {
                Effect::Set(None, values) => progress.vars.set(values),
                Effect::Facts(None, facts) => progress.vars.add_facts(facts),
                Effect::IncludeVars(None, values) => progress.vars.include(values),
                Effect::Include(request) if outcome.is_hidden => {
                    request.label = Some("(censored due to no_log)".into())
                }
                Effect::Include(request) => request.label = Some(label.clone()),
                _ => {}
            }
            add_effect(&mut progress.total.effects, effect);
        }
        match self.breaks(&progress.vars, &loop_vars) {
            Ok(breaks) => progress.is_over |= breaks,
            Err(error) => {
                self.fail_item(&mut outcome, error, &progress.vars);
                progress.is_over = true;
            }
        }
        add_to_total(progress, &outcome);
        // Drop results that nothing reads. A loop that grows a fact would keep a copy for each
        // item.
        if self.task.register.is_some()
            || !matches!(self.task.action, Action::Control(..))
            || !outcome.has_succeeded()
        {
            progress.results.push(outcome.to_full_map().into());
        }
        let item = Conclusion {
            label: Some(label),
            ..self.conclude(outcome)
        };
        self.runner
            .report(Event::ItemFinished(item.into_report(info).event));
    }

    /// An error in `loop_control` fails the item after it has run. `ignore_errors` applies to it.
    fn fail_item(&self, outcome: &mut TaskOutcome, error: Error, vars: &HostVars) {
        outcome.fields.insert("msg", error.message.as_str());
        outcome.fail(error);
        let ignores = keywords::switch(&self.task, &self.scope(vars), Keyword::IgnoreErrors);
        if ignores == Ok(Some(true)) {
            outcome.handling = Handling::Ignore;
        }
    }

    fn label(&self, items: &Items, vars: &HostVars, loop_vars: &Map) -> Result<Value, Error> {
        match self
            .task
            .looping
            .as_ref()
            .and_then(|looping| looping.control.get("label"))
        {
            Some(label) => Ok(self.scope(&vars.with_local(loop_vars)).render(label)?),
            None => Ok(loop_vars.lookup(&items.name).cloned().unwrap_or_default()),
        }
    }

    fn breaks(&self, vars: &HostVars, loop_vars: &Map) -> Result<bool, Error> {
        let conditions = self
            .task
            .looping
            .as_ref()
            .and_then(|looping| looping.control.get("break_when"));
        match conditions.map(one_or_many).unwrap_or_default() {
            [] => Ok(false),
            conditions => {
                Ok(first_false(conditions, &self.scope(&vars.with_local(loop_vars)))?.is_none())
            }
        }
    }
}

/// Merges an effect into the one before where it can, so that only a fact's last value is kept.
fn add_effect(effects: &mut Vec<Effect>, effect: Effect) {
    match (effects.last_mut(), effect) {
        (Some(Effect::Set(host, values)), Effect::Set(same, more)) if *host == same => {
            values.overlay(&more)
        }
        (Some(Effect::Notify(topic)), Effect::Notify(same)) if *topic == same => {}
        (_, effect) => effects.push(effect),
    }
}

fn add_to_total(progress: &mut Progress, item: &TaskOutcome) {
    let total = &mut progress.total;
    total.set_changed(total.is_changed || item.is_changed);
    total.is_hidden |= item.is_hidden;
    total.delegate = item.delegate.clone().or(total.delegate.take());
    // The loop's failure is ignored only if that of each failed item is.
    let all_ignored = total.has_succeeded() || total.is_ignored();
    let handling = if all_ignored {
        item.handling
    } else {
        Handling::FailHost
    };
    match item.verdict {
        Verdict::Unreachable => {
            total.handling = handling;
            let nothing_was_sent = item.nothing_was_sent() && !progress.has_run;
            total.cause = nothing_was_sent.then_some(Cause::NothingSent);
            total.verdict = Verdict::Unreachable;
            total.error.clone_from(&item.error);
        }
        Verdict::Failed => {
            total.handling = handling;
            if total.verdict != Verdict::Unreachable {
                total.verdict = Verdict::Failed;
            }
        }
        Verdict::Ok | Verdict::Changed => total.cause = None,
        Verdict::Skipped => return,
    }
    progress.has_run |= !item.nothing_was_sent();
}

fn finish_total(progress: Progress, count: usize) -> TaskOutcome {
    let mut total = TaskOutcome {
        form: Form::LoopTotal,
        shown: Shown::Nothing,
        ..progress.total
    };
    if total.has_succeeded() && !progress.has_run {
        total.verdict = Verdict::Skipped;
    }
    let (key, text) = match total.verdict {
        Verdict::Skipped if count == 0 => ("skipped_reason", "No items in the list"),
        Verdict::Skipped => ("msg", "All items skipped"),
        Verdict::Failed => ("msg", "One or more items failed"),
        _ => ("msg", "All items completed"),
    };
    total.fields.extend([
        ("results", Value::from(progress.results)),
        ("skipped", false.into()),
        (key, text.into()),
    ]);
    if !total.has_succeeded() {
        total.effects.clear();
    }
    total
}
