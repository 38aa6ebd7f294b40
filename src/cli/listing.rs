//! `--syntax-check` and the `--list-*` flags, in ansible-playbook's layout.

use std::collections::BTreeSet;
use std::sync::Arc;

use gatewright_data::{Error, Value};

use crate::playbook::{Play, Playbook};
use crate::report;
use crate::runner::{Exit, FatalError, PlayPlan, Workspace};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Listing")]
pub(super) struct ListOptions {
    /// Read the playbooks, and run nothing
    #[arg(long)]
    syntax_check: bool,

    /// List each play's hosts, and run nothing
    #[arg(long)]
    list_hosts: bool,

    /// List the tasks that would run, and run nothing
    #[arg(long)]
    list_tasks: bool,

    /// List the tags, and run nothing
    #[arg(long)]
    list_tags: bool,
}

impl ListOptions {
    pub(super) fn is_asked_for(&self) -> bool {
        self.syntax_check || self.lists()
    }

    fn lists(&self) -> bool {
        self.list_hosts || self.list_tasks || self.list_tags
    }

    pub(super) fn render(
        &self,
        workspace: &Workspace,
        playbooks: &[Playbook],
    ) -> Result<Vec<String>, FatalError> {
        let mut lines = Vec::new();
        for playbook in playbooks {
            if self.syntax_check {
                workspace.check_syntax(playbook)?;
            }
            lines.extend([
                String::new(),
                format!("playbook: {}", playbook.path.display()),
            ]);
            for (index, play) in playbook.plays.iter().enumerate().filter(|_| self.lists()) {
                lines.push(String::new());
                lines.extend(self.play(workspace, play, index + 1)?);
            }
        }
        Ok(lines)
    }

    fn play(
        &self,
        workspace: &Workspace,
        play: &Arc<Play>,
        number: usize,
    ) -> Result<Vec<String>, Error> {
        let plan = PlayPlan::new(workspace, play)?;
        let (patterns, tags) = (plan.patterns.join(","), play.tags().join(","));
        let mut lines = vec![format!(
            "  play #{number} ({patterns}): {}\tTAGS: [{tags}]",
            plan.name
        )];
        if self.list_hosts {
            let patterns: Value = plan.patterns.iter().map(String::as_str).collect();
            lines.push(format!("    pattern: {patterns}"));
            lines.extend(
                host_lines(workspace, &plan)
                    .iter()
                    .map(|line| format!("  {line}")),
            );
        }
        lines.extend(self.list_tasks.then(|| "    tasks:".to_owned()));
        let mut all_tags = BTreeSet::new();
        play.walk(&mut |task, rescuing| {
            if rescuing || !workspace.tags.selects(&task.keywords.tags) {
                return;
            }
            let tags: BTreeSet<_> = task.keywords.tags.iter().map(String::as_str).collect();
            let heading = match task.name.as_ref().filter(|name| name.is_truthy()) {
                Some(name) => task.heading(&name.to_string()),
                None => task.written.to_string(),
            };
            lines.extend(
                self.list_tasks
                    .then(|| format!("      {heading}\tTAGS: [{}]", joined(&tags))),
            );
            all_tags.extend(tags);
        });
        lines.extend(
            self.list_tags
                .then(|| format!("      TASK TAGS: [{}]", joined(&all_tags))),
        );
        Ok(lines)
    }
}

fn joined(tags: &BTreeSet<&str>) -> String {
    Vec::from_iter(tags.iter().copied()).join(", ")
}

pub(super) fn host_lines(workspace: &Workspace, plan: &PlayPlan) -> Vec<String> {
    let inventory = workspace.store.inventory();
    let hosts = Vec::from_iter(plan.own_hosts(workspace));
    let names = hosts
        .iter()
        .map(|host| format!("    {}", inventory.name(*host)));
    std::iter::once(format!("  hosts ({}):", hosts.len()))
        .chain(names)
        .collect()
}

pub(super) fn print_listing(lines: &[String]) -> Result<Exit, FatalError> {
    let text: String = lines
        .iter()
        .map(|line| format!("{}\n", report::escape_controls(line)))
        .collect();
    report::print_answer(text.as_bytes())?;
    Ok(Exit::Success)
}
