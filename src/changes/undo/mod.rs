//! Takes back a journal's changes, the last first. Each is decided from what the server holds now,
//! so an undo that was cut short can be run again.

mod compare;
mod pass;
mod steps;

use std::path::PathBuf;

use gatewright_api::http::{RequestError, RequestErrorKind};
use gatewright_api::record::Record;
use gatewright_api::store::{Kind, Reconciler};
use gatewright_api::table::counted;
use gatewright_api::{Failure, Outcome, Result};
use parking_lot::Mutex;

use super::history;
use super::journal::{Journaled, NewIds};
use pass::Pass;
use steps::{UndoStep, UndoSteps};

const MOST_NAMED: usize = 10;
const AFTER_REFUSAL: &str =
    "remove the cause and run the undo again, or add --partial to undo the rest";

/// What an undo's own journal needs to know of it.
pub(crate) struct UndoRun {
    /// The journal of the run that it undoes.
    pub(super) target: PathBuf,
    /// The journal, in the history, of an earlier undo of that run which was cut short.
    pub(super) resumes: Option<PathBuf>,
    pub(super) new_ids: Mutex<NewIds>,
}

impl UndoRun {
    pub(crate) fn new(target: PathBuf, resumes: Option<PathBuf>) -> Self {
        Self {
            target,
            resumes,
            new_ids: Mutex::default(),
        }
    }
}

/// Its methods take one connection for each of the journal's `servers`.
pub(crate) struct Undoing<'a> {
    steps: UndoSteps,
    run: &'a UndoRun,
}

impl<'a> Undoing<'a> {
    pub(crate) fn new(
        journal: &Journaled,
        kinds: &[&'static Kind],
        run: &'a UndoRun,
    ) -> Result<Self> {
        let new_ids = history::new_ids(run.resumes.as_deref());
        let steps = UndoSteps::new(journal, kinds, &new_ids)?;
        Ok(Self { steps, run })
    }

    /// What cannot be brought back, in words.
    pub(crate) async fn losses(&self, connections: &[Reconciler]) -> Result<Vec<String>> {
        let mut losses = Vec::new();
        for step in self.steps.all() {
            let label = &step.record.label;
            let stranded = self.stranded(step, step.connection(connections)?).await;
            let stranded = stranded.map_err(|failure| failure.during(label))?;
            let reasons = self.steps.loss(step).into_iter().chain(stranded);
            losses.extend(reasons.map(|reason| format!("{label}: {reason}")));
        }
        Ok(losses)
    }

    /// What a deleted object would not get back, as it is made again under another ID.
    async fn stranded(&self, step: &UndoStep, at: &Reconciler) -> Result<Option<String>> {
        let change = &step.change;
        if change.after.is_some() || self.steps.is_created_by_run(step) {
            return Ok(None);
        }
        let stranded = at.leftovers(change).await?.stranded;
        if stranded.is_empty() || at.reader().get(change.kind, change.id()).await?.is_some() {
            return Ok(None);
        }
        let (id, stranded) = (change.id(), listed(&stranded));
        Ok(Some(format!(
            "it gets a new ID, and these stay under {id}: {stranded}"
        )))
    }

    /// Undoes every step, and gives what it did. With `goes_on`, a step that is refused fails the
    /// undo only after the others are done.
    pub(crate) async fn run(
        &self,
        connections: &[Reconciler],
        goes_on: bool,
    ) -> Result<Vec<Record>> {
        let mut pass = Pass::new(&self.steps, self.run.resumes.is_some());
        let (mut done, mut so_far, mut stop) = (Vec::new(), Outcome::ok(), None);
        let is_real = !connections.iter().any(Reconciler::is_check);
        for step in self.steps.all().rev() {
            let label = &step.record.label;
            match pass.undo(step, step.connection(connections)?).await {
                Ok(has_written) => done.extend(has_written.then(|| step.inverse())),
                Err(fault) if goes_on && concerns_one_step(&fault) => {
                    so_far = so_far.warn(format!("cannot undo {label}: {}", fault.failure));
                }
                Err(fault) => {
                    let is_refusal = is_real
                        && matches!(
                            fault.kind,
                            RequestErrorKind::Refused(_) | RequestErrorKind::Conflict
                        );
                    let failure = fault.failure.during(label);
                    stop = Some(if is_refusal {
                        failure.remedy(AFTER_REFUSAL)
                    } else {
                        failure
                    });
                    break;
                }
            }
        }
        if is_real {
            *self.run.new_ids.lock() = pass.new_ids();
            so_far.status = Outcome::changed_if(!done.is_empty()).status;
        }
        if stop.is_none() && !so_far.warnings.is_empty() {
            let left = counted(so_far.warnings.len(), "change");
            let failure = Failure::new(format!("{left} could not be undone, and the rest was"));
            stop = Some(failure.remedy("remove the cause, and run the undo again"));
        }
        stop.map_or(Ok(done), |failure| Err(failure.after(so_far)))
    }
}

/// Any other fault is the server's or the network's, and would meet the next step too.
fn concerns_one_step(fault: &RequestError) -> bool {
    use RequestErrorKind::{Conflict, Final, Refused};
    matches!(fault.kind, Refused(_) | Conflict | Final)
}

fn listed(names: &[String]) -> String {
    match names.split_at_checked(MOST_NAMED) {
        Some((first, rest @ [_, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}
