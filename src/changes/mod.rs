//! Change control: reviewed plans, what they mean, the journal, and undo.

pub(crate) mod history;
mod hold;
mod ids;
pub(crate) mod journal;
mod journal_file;
mod recorder;
mod summary;
mod tracker;
mod undo;

pub(crate) use hold::Hold;
pub(crate) use summary::Summary;
pub(crate) use tracker::{Purpose, Start, Tracker};
pub(crate) use undo::{UndoRun, Undoing};

/// The exit code when the cloud is not as a plan or a journal says.
pub(crate) const DIFFERS: u8 = 5;

fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}
