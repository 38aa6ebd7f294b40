//! Stops a run before its first change if it is certain to reach an unsupported module or strategy.
//! Warns about missing modules that it may reach.

use std::collections::HashSet;
use std::sync::Arc;

use gatewright_data::{Error, Origin, Value};
use indexmap::IndexMap;

use super::{FatalError, PlayPlan, Workspace, plan};
use crate::playbook::{Action, Handlers, Play, Playbook, Step, TagFilter, Task};

/// Whether every host that gets this far runs the task.
fn sure_to_run(task: &Task, rescuing: bool, tags: &TagFilter) -> bool {
    let is_selected = !rescuing && !task.site.in_handlers && tags.selects(&task.keywords.tags);
    is_selected && task.is_unconditional()
}

pub(super) fn check(workspace: &Workspace, playbooks: &[Playbook]) -> Result<(), FatalError> {
    for play in playbooks.iter().flat_map(|playbook| &playbook.plays) {
        if workspace.store.inventory().is_sharded()
            && let Ok(plan) = PlayPlan::new(workspace, play)
        {
            plan.check_keywords_in_shard(workspace)?;
        }
        let Err(fatal) = check_play(play, &workspace.tags) else {
            continue;
        };
        // A play that matches no host, such as one for Windows, runs nothing and may stay.
        if !PlayPlan::new(workspace, play).is_ok_and(|plan| plan.hosts.is_empty()) {
            return Err(fatal);
        }
    }
    Ok(())
}

fn check_play(play: &Play, tags: &TagFilter) -> Result<(), FatalError> {
    if let Some(strategy) = play.keyword("strategy").filter(|name| !name.is_template()) {
        plan::is_free(strategy)?;
    }
    play.sections
        .iter()
        .try_for_each(|steps| check_steps(steps, tags))
}

pub(super) fn check_steps(steps: &[Step], tags: &TagFilter) -> Result<(), FatalError> {
    let mut first = None;
    Step::walk(steps, false, &mut |task, rescuing| {
        if let Action::Missing(error) = &task.action
            && sure_to_run(task, rescuing, tags)
        {
            first.get_or_insert(error);
        }
    });
    first.map_or(Ok(()), |error| Err(FatalError::unreadable(error.clone())))
}

/// Missing modules behind a condition or a loop, including those in statically named includes.
pub(super) struct MissingModules<'w> {
    workspace: &'w Workspace,
    /// Each module's name, with the first task that needs it.
    found: IndexMap<String, Option<Origin>>,
    includes_read: HashSet<Option<Origin>>,
}

impl<'w> MissingModules<'w> {
    pub(super) fn of(workspace: &'w Workspace, playbooks: &[Playbook]) -> Self {
        let mut missing = Self {
            workspace,
            found: IndexMap::new(),
            includes_read: HashSet::new(),
        };
        for play in playbooks.iter().flat_map(|playbook| &playbook.plays) {
            play.walk(&mut |task, _| missing.add_if_selected(task));
            missing.add_handlers(&play.handlers);
        }
        missing
    }

    fn add_if_selected(&mut self, task: &Task) {
        if self.workspace.tags.selects(&task.keywords.tags) {
            self.add(task);
        }
    }

    fn add_handlers(&mut self, handlers: &[Handlers]) {
        handlers.iter().flatten().for_each(|task| self.add(task));
    }

    fn add(&mut self, task: &Task) {
        if matches!(task.action, Action::Missing(_)) {
            let entry = self.found.entry(task.written.clone());
            entry.or_insert_with(|| task.origin.clone());
        }
        if !task.is_include() || !self.includes_read.insert(task.origin.clone()) {
            return;
        }
        let arguments = task.arguments.written();
        if arguments.is_empty() || arguments.values().any(Value::is_template) {
            return;
        }
        // An include that cannot be read yet is reported if a host reaches it.
        let loader = &self.workspace.loader;
        if let Ok(included) = loader.include(task, &arguments, &Arc::default()) {
            Step::walk(&included.steps, false, &mut |task, _| {
                self.add_if_selected(task);
            });
            self.add_handlers(&included.found.handlers);
        }
    }

    pub(super) fn into_warning(self) -> Option<Error> {
        let (_, first_place) = self.found.first()?;
        let names: Vec<_> = self.found.keys().map(String::as_str).collect();
        let warning = Error::new(format!(
            "a host fails part of the way through if it reaches a task whose module gatewright \
             lacks: `{}`",
            names.join("`, `")
        ));
        let remedy = "`gatewright lint` lists these tasks, and the conditions that lead to them";
        Some(warning.remedy(remedy).at(first_place))
    }
}

impl Workspace {
    /// `--syntax-check`: as before a run, whatever the inventory holds.
    pub(crate) fn check_syntax(&self, playbook: &Playbook) -> Result<(), FatalError> {
        playbook
            .plays
            .iter()
            .try_for_each(|play| check_play(play, &self.tags))
    }
}
