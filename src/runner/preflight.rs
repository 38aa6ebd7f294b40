//! Stops a run before its first change if it is sure to reach a module that we lack.

use super::{Halt, PlayPlan, Workspace};
use crate::playbook::{Action, Playbook, Step, TagFilter, Task};

/// Whether every host that gets this far runs the task.
fn sure_to_run(task: &Task, rescuing: bool, tags: &TagFilter) -> bool {
    let plain = task.keywords.when.is_empty() && task.looping.is_none();
    plain && !rescuing && !task.site.in_handlers && tags.selects(&task.keywords.tags)
}

pub(super) fn check(workspace: &Workspace, playbooks: &[Playbook]) -> Result<(), Halt> {
    for play in playbooks.iter().flat_map(|playbook| &playbook.plays) {
        let Err(halt) = play
            .sections
            .iter()
            .try_for_each(|steps| check_steps(steps, &workspace.tags))
        else {
            continue;
        };
        // A play for hosts that this inventory lacks, Windows ones say, runs nothing.
        if !PlayPlan::new(workspace, play).is_ok_and(|plan| plan.hosts.is_empty()) {
            return Err(halt);
        }
    }
    Ok(())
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
        let mut sections = playbook.plays.iter().flat_map(|play| &play.sections);
        sections.try_for_each(|steps| check_steps(steps, &self.tags))
    }
}
