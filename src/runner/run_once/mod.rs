//! Chooses the host for a `run_once` task, and tracks the effects of skipping other hosts.

mod results;
mod selector;
mod trace;

use std::sync::Arc;

use gatewright_data::Error;

pub(super) use self::results::Results;
use self::results::Source;
pub(crate) use self::selector::{Exclusion, exclusion};
pub(super) use self::trace::Trace;
use super::FatalError;
use super::batch::Batch;
use super::dispatch::run_alone;
use super::effects::Round;
use super::events::Verdict;
use super::task::Job;
use crate::config::RunOnce;
use crate::inventory::HostId;
use crate::playbook::Task;

impl Batch<'_> {
    pub(super) async fn run_once(
        &self,
        round: &mut Round,
        hosts: &[HostId],
    ) -> Result<(), FatalError> {
        let task = Arc::clone(&round.task);
        let rule = self.runner.workspace.settings.run_once;
        let Some(&first) = hosts.first() else {
            return Ok(());
        };
        let own = hosts.iter().copied().find(|host| !self.is_foreign(*host));
        let everyone: Vec<_> = self.hosts.iter().copied().collect();
        let chosen = self.choose(&task, hosts, rule);
        let mut job = chosen.unwrap_or_else(|| self.job(&task, own.unwrap_or(first)));
        self.check_choice_in_shard(round, hosts, job.host)?;
        if self.is_foreign(job.host) {
            if let Some(own) = own {
                self.report_run_elsewhere(round, own, job.host);
            }
            return self.pass_foreign(round, &[job.host], Some(&everyone));
        }
        if rule == RunOnce::FirstHost && !job.is_eligible() {
            self.warn_of_skip(round, &job, hosts);
        }
        let mut conclusion = loop {
            let conclusion = run_alone(job, &round.info).await?;
            let may_try_next_host = rule != RunOnce::FirstHost
                && conclusion.result.verdict == Verdict::Unreachable
                && conclusion.result.nothing_was_sent();
            if !may_try_next_host {
                break conclusion;
            }
            let mut later = hosts.splitn(2, |host| *host == conclusion.host).skip(1);
            match self.choose(&task, later.next().unwrap_or_default(), rule) {
                Some(next) if !self.is_foreign(next.host) => job = next,
                _ => break conclusion,
            }
            self.record_result(round, conclusion, None)?;
            round.has_unreachable_host = false;
        };
        if rule == RunOnce::Auto
            && conclusion.host != first
            && conclusion.result.verdict != Verdict::Skipped
            && let Some(source) = self.source(round, hosts, conclusion.host)
        {
            let untraced = || Trace::new(self.runner, conclusion.host);
            conclusion
                .trace
                .get_or_insert_with(untraced)
                .produce(source);
        }
        round.is_fatal = true;
        self.record_result(round, conclusion, Some(&everyone))
    }

    /// The first of `hosts` that the rule accepts.
    fn choose(&self, task: &Arc<Task>, hosts: &[HostId], rule: RunOnce) -> Option<Job> {
        hosts.iter().find_map(|host| {
            let mut job = self.job(task, *host);
            let is_chosen = match rule {
                RunOnce::Auto if self.is_foreign(*host) => job.exclusion().is_none(),
                RunOnce::FirstEligible if self.is_foreign(*host) => {
                    job.exclusion().is_none() && job.probe_conditions() != Some(false)
                }
                RunOnce::Auto => job.is_eligible() || job.exclusion().is_none(),
                RunOnce::FirstEligible => job.is_eligible(),
                RunOnce::FirstHost => true,
            };
            is_chosen.then_some(job)
        })
    }

    /// Under Ansible's rule, warns if the task is skipped only because the first host is excluded.
    fn warn_of_skip(&self, round: &Round, first: &Job, hosts: &[HostId]) {
        let Some(exclusion) = first.exclusion() else {
            return;
        };
        let mut jobs = hosts.iter().map(|host| self.job(&round.task, *host));
        if let Some(selected) = jobs.find(|job| job.exclusion().is_none()) {
            let warning = Error::new(format!(
                "the run_once task `{}` was skipped for every host, because {exclusion} on {}",
                round.info.name, first.name
            ));
            let remedy = format!("pass `--run-once auto` to ask {} instead", selected.name);
            self.runner
                .warn_with_recap(warning.remedy(remedy).at(&round.task.origin));
        }
    }

    /// `None` if no host before `chosen` was excluded, since the run then matches Ansible's.
    /// Otherwise it lists every excluded host, before or after `chosen`.
    fn source(&self, round: &Round, hosts: &[HostId], chosen: HostId) -> Option<Arc<Source>> {
        let excluded = |host: &HostId| {
            let exclusion = self.job(&round.task, *host).exclusion()?.to_string();
            Some((*host, exclusion))
        };
        let mut earlier = hosts.iter().take_while(|host| **host != chosen);
        earlier.find_map(excluded)?;
        let excluded_hosts = hosts.iter().filter_map(excluded).collect();
        let mut results = self.runner.run_once_results();
        Some(results.add_source(&round.info, excluded_hosts))
    }
}
