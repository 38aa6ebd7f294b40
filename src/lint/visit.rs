//! Which hosts get to a task, and with which items and arguments.

use std::sync::Arc;

use gatewright_data::{Map, Value};

use super::finding::{Reach, Reachability};
use super::view::{MaybeKnown, Unknown, View};
use crate::playbook::{Action, Keyword, Loader, Loop, Task};
use crate::runner::loop_variables;

/// A host as lint walks it through a play.
#[derive(Clone)]
pub(super) struct LintHost {
    pub(super) name: Arc<str>,
    pub(super) view: View,
    pub(super) reach: Reach,
}

/// A host at a task, with one item if the task has a loop.
pub(super) struct Visit<'a> {
    pub(super) task: &'a Task,
    pub(super) lint_host: &'a LintHost,
    pub(super) view: View,
    pub(super) loop_vars: Map,
    /// Whether each of the task's conditions holds.
    verdicts: Vec<MaybeKnown<bool>>,
    /// Whether the loop has this item, or any. It is true without a loop.
    has_item: MaybeKnown<bool>,
    /// Whether the task's action is reached.
    pub(super) reach: Reach,
}

/// The module call of a visit. Unknown arguments are still templates.
pub(super) struct Call {
    pub(super) action: Action,
    pub(super) arguments: Map,
    /// False if a template that is not known yet may add arguments.
    pub(super) is_complete: bool,
}

fn reachability(verdict: MaybeKnown<bool>) -> Reachability {
    match verdict {
        Ok(true) => Reachability::Sure,
        Ok(false) => Reachability::Never,
        Err(_) => Reachability::Maybe,
    }
}

impl LintHost {
    pub(super) fn with(&self, reach: Reach) -> Self {
        Self {
            reach,
            ..self.clone()
        }
    }

    /// At least one, so that a task is checked even where its loop is empty or unknown.
    pub(super) fn visits<'a>(&'a self, task: &'a Arc<Task>) -> Vec<Visit<'a>> {
        let view = self.view.with(self.view.vars.clone().in_task(task));
        let visit = |loop_vars: Map, has_item| {
            let view = view.with(view.vars.with_local(&loop_vars));
            let holds = |condition| view.evaluate(|scope| scope.condition(condition));
            let mut visit = Visit {
                task,
                lint_host: self,
                verdicts: task.keywords.when.iter().map(holds).collect(),
                reach: Reach::SURE,
                view,
                loop_vars,
                has_item,
            };
            let allowed = visit.after_conditions(usize::MAX);
            visit.reach = allowed.then(reachability(has_item), "its loop has an item");
            visit
        };
        match task.looping.as_ref().map(|looping| items(looping, &view)) {
            None => vec![visit(Map::new(), Ok(true))],
            Some(Err(unknown)) => vec![visit(Map::new(), Err(unknown))],
            Some(Ok(items)) if items.is_empty() => vec![visit(Map::new(), Ok(false))],
            Some(Ok(items)) => items.into_iter().map(|it| visit(it, Ok(true))).collect(),
        }
    }
}

fn items(looping: &Loop, view: &View) -> MaybeKnown<Vec<Map>> {
    let in_part = |unknown: Unknown| {
        // A plain list has its items even if some of their values are not known.
        let source = view.render_known(&looping.source);
        let is_plain = matches!(looping.lookup.as_deref(), None | Some("list" | "items"));
        let items = source.as_list().filter(|_| is_plain).ok_or(unknown)?;
        if looping.lookup.is_some() && items.iter().any(|it| it.as_map().is_none()) {
            return Err(unknown);
        }
        let name = looping.control.get("loop_var").cloned();
        let name = name.unwrap_or_else(|| "item".into());
        let variables = |item: &Value| Map::from_iter([(name.clone(), item.clone())]);
        Ok(items.iter().map(variables).collect())
    };
    let whole = view.evaluate(|scope| loop_variables(looping, scope));
    whole.or_else(in_part)
}

impl Visit<'_> {
    /// The reach once the first `count` conditions have been tested.
    pub(super) fn after_conditions(&self, count: usize) -> Reach {
        let tested = self.task.keywords.when.iter().zip(&self.verdicts);
        let next = |reach: Reach, (condition, holds): (&Value, &MaybeKnown<bool>)| {
            reach.then(reachability(*holds), condition)
        };
        let is_ignored = self.switch(Keyword::IgnoreErrors) == Ok(true);
        let start = self.lint_host.reach.ignored(is_ignored);
        tested.take(count).fold(start, next)
    }

    /// The text of the enclosing and own conditions that are not known to be true.
    pub(super) fn unproven_conditions(&self) -> String {
        let own = self.task.keywords.when.iter().zip(&self.verdicts);
        let own = own.filter(|(_, holds)| **holds != Ok(true));
        let mut texts: Vec<_> = own.map(|(condition, _)| condition.to_string()).collect();
        texts.extend(
            self.lint_host
                .reach
                .conditions
                .iter()
                .map(ToString::to_string),
        );
        texts.join(" ")
    }

    /// Whether a keyword such as `run_once` is on.
    pub(super) fn switch(&self, keyword: Keyword) -> MaybeKnown<bool> {
        let written = self.task.keywords.values(keyword).next();
        let rendered = written.map(|value| self.view.render(value)).transpose()?;
        Ok(rendered.and_then(|value| value.to_switch()) == Some(true))
    }

    /// Whether the task would run, given that the host has come this far.
    pub(super) fn own_reachability(&self) -> Reachability {
        let verdicts = self.verdicts.iter().copied().map(reachability);
        verdicts.fold(reachability(self.has_item), Reachability::min)
    }

    pub(super) fn call(&self, loader: &Loader) -> Call {
        let (mut action, mut written) = (self.task.action.clone(), self.task.arguments.clone());
        let mut is_complete = true;
        if let Action::Templated(name) = &self.task.action
            && let Ok(name) = self.view.render(name)
        {
            match self.task.resolve(&name, &loader.catalog) {
                Ok(resolved) => (action, written) = resolved,
                Err(error) => action = Action::Missing(error),
            }
        }
        let mut arguments = Map::new();
        for layer in &written.layers {
            match self.view.render_known(layer).as_map() {
                Some(layer) => arguments.overlay(layer),
                None => is_complete = false,
            }
        }
        Call {
            action,
            arguments,
            is_complete,
        }
    }
}
