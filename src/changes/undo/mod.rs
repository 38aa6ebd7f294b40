//! Takes back a journal's changes, the last first. Each is decided from what the server holds now,
//! so an undo that was cut short can be run again.

mod compare;
mod pass;
mod steps;

use std::collections::HashMap;

use gatewright_api::record::Record;
use gatewright_api::store::{Kind, Reconciler};
use gatewright_api::{Failure, Outcome, Result};

use super::journal::Journaled;
use pass::Pass;
use steps::UndoSteps;

pub(crate) struct Undoing {
    steps: UndoSteps,
    /// Whether an earlier undo of the same run was cut short, and may have left an object half done.
    is_resumed: bool,
}

impl Undoing {
    pub(crate) fn new(
        journal: &Journaled,
        kinds: &[&'static Kind],
        is_resumed: bool,
    ) -> Result<Self> {
        let steps = UndoSteps::new(journal, kinds)?;
        Ok(Self { steps, is_resumed })
    }

    /// What cannot be brought back, in words.
    pub(crate) fn losses(&self) -> Vec<String> {
        let described = |step: &steps::UndoStep| {
            Some(format!("{}: {}", step.record.label, self.steps.loss(step)?))
        };
        self.steps.all().filter_map(described).collect()
    }

    /// Undoes every step through `connections`, which are by server. Gives what it did.
    pub(crate) async fn run(
        &self,
        connections: &HashMap<String, Reconciler>,
    ) -> Result<Vec<Record>> {
        let (mut pass, mut done) = (Pass::new(&self.steps, self.is_resumed), Vec::new());
        for step in self.steps.all().rev() {
            let at = connections.get(&step.record.server);
            let at = at.ok_or_else(|| Failure::new("the journal has a change for no server"))?;
            let so_far = Outcome::changed_if(!done.is_empty() && !at.is_check());
            let has_written = pass.undo(step, at).await;
            if has_written.map_err(|failure| failure.during(&step.record.label).after(so_far))? {
                done.push(step.inverse());
            }
        }
        Ok(done)
    }
}
