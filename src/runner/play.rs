//! One play, batch after batch.

use std::ops::ControlFlow;
use std::sync::Arc;

use gatewright_data::Error;

use super::batch::{Batch, Ending};
use super::events::Event;
use super::plan::PlayPlan;
use super::{FatalError, Runner};
use crate::inventory::HostId;
use crate::playbook::Play;
use crate::vars::PlayVars;

impl Runner {
    /// Breaks when a failure ends the whole run.
    pub(super) async fn run_play(
        self: &Arc<Self>,
        play: &Arc<Play>,
    ) -> Result<ControlFlow<()>, FatalError> {
        let mut vars = PlayVars::new(play);
        self.ask_prompts(&mut vars)?;
        let plan = PlayPlan::with_vars(&self.workspace, vars).map_err(FatalError::unreadable)?;
        self.pool.use_playbook_folder(play.site.playbook_folder());
        plan.warnings
            .iter()
            .for_each(|warning| self.warn(warning.clone()));
        self.workspace.store.check()?;
        plan.check_keywords_in_shard(&self.workspace)?;
        let cause = plan.unknown_members(&self.workspace);
        self.workspace.store.unknown().play_hosts = cause;
        let policy = plan.policy(&self.workspace)?;
        if policy.is_free && policy.max_fail_percentage.is_some() {
            let warning =
                "`max_fail_percentage` has no effect under the free strategy, as in Ansible";
            let warning = Error::new(warning).remedy("use `strategy: linear` for this play");
            self.warn(warning.at(&play.origin));
        }
        let announce = || {
            self.report(Event::PlayStarted {
                name: plan.name.clone(),
                check: self.options.check,
            })
        };
        if plan.own_hosts(&self.workspace).next().is_none() {
            announce();
            self.report(Event::NoHostsMatched);
        }
        for hosts in plan.batches()? {
            let batch = Batch::new(self, &plan, policy, hosts);
            let (own, _) = batch.split(&Vec::from_iter(batch.hosts.iter().copied()));
            let has_failed = |host: &HostId| self.run_state().has_failed(*host);
            let none_had_failed = !own.is_empty() && !own.iter().any(has_failed);
            if !own.is_empty() {
                announce();
            }
            let ending = batch.run().await?;
            let all_have_failed = own.iter().all(has_failed);
            match ending {
                Ending::Fatal => {
                    self.report(Event::NoHostsLeft);
                    return Ok(ControlFlow::Break(()));
                }
                _ if none_had_failed && all_have_failed => return Ok(ControlFlow::Break(())),
                Ending::Play => break,
                Ending::Batch => {}
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}
