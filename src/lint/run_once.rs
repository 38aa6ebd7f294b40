//! Finds `run_once` tasks that Ansible skips because their conditions exclude the first host.

use gatewright_data::Error;

use super::Linter;
use super::finding::{FindingKind, Reachability};
use super::visit::Visit;
use crate::config::RunOnce;
use crate::playbook::Keyword;
use crate::runner::{Exclusion, exclusion};

impl Linter<'_> {
    /// `hosts` has each host's likeliest visit, in the play's order.
    pub(super) fn check_run_once(&mut self, hosts: &[&Visit<'_>]) {
        let Some(first) = hosts.first() else {
            return;
        };
        if first.switch(Keyword::RunOnce) == Ok(false) {
            return;
        }
        let (task, templar) = (first.task, &self.workspace.templar);
        let excluded = |visit: &Visit<'_>| exclusion(task, &visit.view.vars, templar);
        // In batches or in a random order, any host may be the first.
        let may_be_first = if self.first_host_is_known {
            1
        } else {
            hosts.len()
        };
        let mut leading = hosts.iter().take(may_be_first);
        let skipped_host = leading.find_map(|visit| Some((visit, excluded(visit)?)));
        let Some((skipped_host, reason)) = skipped_host else {
            return;
        };
        let chosen = hosts.iter().find(|visit| excluded(visit).is_none());
        let Some(chosen) = chosen.filter(|visit| visit.own_reachability() > Reachability::Never)
        else {
            return;
        };
        let ours = match self.workspace.settings.run_once {
            RunOnce::FirstHost => "so does gatewright under `first-host`, without asking",
            RunOnce::Auto | RunOnce::FirstEligible => "gatewright goes on to",
        };
        let error = Error::new(format!(
            "Ansible skips a run_once task for every host if it asks {}, where {reason}; {ours} {}",
            skipped_host.lint_host.name, chosen.lint_host.name
        ))
        .remedy(
            "check that the host is not wrongly left out of the tasks that use the result; \
             `--run-once first-host` keeps Ansible's rule",
        );
        // Report at the condition, so that the tasks of a block share one finding.
        let place = match reason {
            Exclusion::Condition(condition) => condition.origin(),
            Exclusion::EmptyLoop => None,
        };
        let error = error.at(place).at(&task.origin);
        self.findings
            .add(FindingKind::RunOnce, error, &chosen.reach);
    }
}
