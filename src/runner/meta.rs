//! `meta` tasks. They control the run and are not counted in the recap.

use std::sync::Arc;

use gatewright_data::Error;

use super::FatalError;
use super::batch::{Batch, Failures};
use super::effects::Round;
use super::events::{Event, Verdict};
use crate::inventory::HostId;
use crate::playbook::Meta;

impl Batch<'_> {
    pub(super) async fn run_meta(
        &self,
        meta: Meta,
        mut round: Round,
        hosts: &[HostId],
    ) -> Result<Failures, FatalError> {
        let task = Arc::clone(&round.task);
        let misplaced = match meta {
            Meta::FlushHandlers if round.enclosing.is_handler => {
                Some("`flush_handlers` cannot be used in a handler")
            }
            Meta::EndRole if round.enclosing.is_handler => {
                Some("`end_role` cannot be used in a handler")
            }
            Meta::EndRole if task.role().is_none() => {
                Some("`end_role` cannot be used outside a role")
            }
            _ if task.looping.is_some() => Some("a `meta` task cannot loop"),
            _ => None,
        };
        if let Some(message) = misplaced {
            return Err(Error::new(message)
                .remedy("remove it")
                .at(&task.origin)
                .into());
        }
        let is_for_each = matches!(
            meta,
            Meta::EndHost
                | Meta::EndRole
                | Meta::FlushHandlers
                | Meta::Noop
                | Meta::ResetConnection
        );
        let mut passed = Vec::new();
        for host in hosts.iter().take(if is_for_each { usize::MAX } else { 1 }) {
            if self.is_foreign(*host) {
                let applies = match meta {
                    Meta::EndHost | Meta::EndRole => self.is_ending_foreign(&task, *host),
                    _ if is_for_each => false,
                    _ => self.decide_foreign(&round, *host)?,
                };
                passed.extend(applies.then_some(*host));
                continue;
            }
            match self.job(&task, *host).skipped_meta() {
                None => passed.push(*host),
                Some(skip) if skip.result.verdict == Verdict::Skipped => {
                    self.runner
                        .report(Event::HostFinished(skip.into_report(&round.info).event));
                }
                Some(failure) => self.record_result(&mut round, failure, None)?,
            }
        }
        let enclosing = round.enclosing;
        let mut failures = self.finish(round).await?;
        match meta {
            _ if passed.is_empty() => {}
            Meta::FlushHandlers => failures.add(self.flush_handlers(&passed, enclosing).await?),
            Meta::ResetConnection => {
                for host in passed {
                    self.job(&task, host).reset_connection().await?;
                }
            }
            _ => self.apply_meta(meta, passed)?,
        }
        Ok(failures)
    }

    fn apply_meta(&self, meta: Meta, hosts: Vec<HostId>) -> Result<(), Error> {
        let workspace = &self.runner.workspace;
        let mut state = self.state();
        state.vars = None;
        match meta {
            Meta::ClearFacts => self
                .plan
                .hosts
                .iter()
                .try_for_each(|host| workspace.store.clear_facts(*host))?,
            Meta::ClearHostErrors => {
                let mut run_state = self.runner.run_state();
                for host in &self.plan.hosts {
                    run_state.failed.remove(host);
                    run_state.unreachable.remove(host);
                }
            }
            Meta::EndBatch | Meta::EndPlay => {
                state.ended.extend(&self.hosts);
                state.ends_play |= meta == Meta::EndPlay;
            }
            Meta::EndHost => state.ended.extend(hosts),
            Meta::EndRole => state.leaving_role.extend(hosts),
            Meta::RefreshInventory => {
                workspace.store.change_inventory(|inventory| {
                    inventory.refresh(&workspace.settings, &workspace.files)
                })?;
            }
            Meta::FlushHandlers | Meta::Noop | Meta::ResetConnection => {}
        }
        Ok(())
    }
}
