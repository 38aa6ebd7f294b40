//! One play, batch after batch.

use std::ops::ControlFlow;
use std::sync::Arc;

use gatewright_data::Error;

use super::batch::{Batch, Ending};
use super::events::Event;
use super::plan::PlayPlan;
use super::{FatalError, Runner};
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
        if plan.hosts.is_empty() {
            announce();
            self.report(Event::NoHostsMatched);
        }
        for hosts in plan.batches()? {
            announce();
            let none_had_failed = !hosts.iter().any(|host| self.run_state().has_failed(*host));
            let batch = Batch::new(self, &plan, policy, hosts);
            let ending = batch.run().await?;
            let all_have_failed = batch
                .hosts
                .iter()
                .all(|host| self.run_state().has_failed(*host));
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
