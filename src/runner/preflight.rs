//! Stops a run before its first change if it is sure to reach a module or strategy that we lack.

use super::{Halt, PlayPlan, Workspace, plan};
use crate::playbook::{Action, Play, Playbook, Step, TagFilter, Task};

/// Whether every host that gets this far runs the task.
fn sure_to_run(task: &Task, rescuing: bool, tags: &TagFilter) -> bool {
    let is_on_the_way = !rescuing && !task.site.in_handlers && tags.selects(&task.keywords.tags);
    is_on_the_way && task.is_unconditional()
}

pub(super) fn check(workspace: &Workspace, playbooks: &[Playbook]) -> Result<(), Halt> {
    for play in playbooks.iter().flat_map(|playbook| &playbook.plays) {
        let Err(halt) = check_play(play, &workspace.tags) else {
            continue;
        };
        // A play for hosts that this inventory lacks, Windows ones say, runs nothing.
        if !PlayPlan::new(workspace, play).is_ok_and(|plan| plan.hosts.is_empty()) {
            return Err(halt);
        }
    }
    Ok(())
}

fn check_play(play: &Play, tags: &TagFilter) -> Result<(), Halt> {
    if let Some(strategy) = play.keyword("strategy").filter(|name| !name.is_template()) {
        plan::is_free(strategy)?;
    }
    play.sections
        .iter()
        .try_for_each(|steps| check_steps(steps, tags))
}

pub(super) fn check_steps(steps: &[Step], tags: &TagFilter) -> Result<(), Halt> {
    let mut first = None;
    Step::walk(steps, false, &mut |task, rescuing| {
        if let Action::Missing(error) = &task.action
            && sure_to_run(task, rescuing, tags)
        {
            first.get_or_insert(error);
        }
    });
    first.map_or(Ok(()), |error| Err(Halt::unreadable(error.clone())))
}

impl Workspace {
    /// `--syntax-check`: as before a run, whatever the inventory holds.
    pub(crate) fn check_syntax(&self, playbook: &Playbook) -> Result<(), Halt> {
        playbook
            .plays
            .iter()
            .try_for_each(|play| check_play(play, &self.tags))
    }
}
