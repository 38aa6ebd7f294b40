//! The journal of the current run: opened at the first write, in the history and where `--journal` says.

use gatewright_data::Error;

use super::journal::{Header, Line, Writer};
use super::{Purpose, history};

#[derive(Default)]
pub(super) enum JournalFile {
    #[default]
    NotYet,
    Open(Writer),
    Unwritable,
}

impl JournalFile {
    /// A run goes on without the journal in the history, with the warning that this gives. It does
    /// not go on without one that it was given.
    pub(super) fn append(
        &mut self,
        purpose: &Purpose,
        lines: Vec<Line>,
    ) -> Result<Option<Error>, Error> {
        match self.write(purpose, lines) {
            Ok(()) => Ok(None),
            Err(error) if purpose.journal.is_some() => Err(error),
            Err(Error { message, .. }) => {
                *self = Self::Unwritable;
                let message = format!("this run cannot be undone, as it has no journal: {message}");
                let remedy = "set XDG_STATE_HOME, or give --journal FILE";
                Ok(Some(Error::new(message).remedy(remedy)))
            }
        }
    }

    /// How many writes it holds, if it is open.
    pub(super) fn writes(&self) -> Option<usize> {
        match self {
            Self::Open(writer) => Some(writer.writes),
            Self::NotYet | Self::Unwritable => None,
        }
    }

    /// The line that ends it, unless the run needs no journal.
    pub(super) fn last_line(&self, purpose: &Purpose, succeeded: bool) -> Option<Line> {
        // An undo that was cut short after its last write must still be marked as finished.
        let undo = purpose.undoes.as_deref();
        let has_journal = purpose.journal.as_ref().is_some_and(|it| it.exists());
        let resumes = undo.is_some_and(|it| it.resumes.is_some() || has_journal);
        let is_needed = matches!(self, Self::Open(_)) || resumes && succeeded;
        is_needed.then(|| Line::End {
            succeeded,
            new_ids: undo.map(|it| it.new_ids.lock().clone()).unwrap_or_default(),
        })
    }

    fn write(&mut self, purpose: &Purpose, lines: Vec<Line>) -> Result<(), Error> {
        if matches!(self, Self::NotYet) {
            *self = Self::Open(open(purpose)?);
        }
        match self {
            Self::Open(writer) => writer.append(lines),
            Self::NotYet | Self::Unwritable => Ok(()),
        }
    }
}

fn open(purpose: &Purpose) -> Result<Writer, Error> {
    let undo = purpose.undoes.as_deref();
    let header = Header {
        started_at: super::now(),
        command: purpose.command.clone(),
        undoes: undo.map(|it| it.target.clone()),
    };
    let in_history = || {
        let resumed = undo.and_then(|it| it.resumes.clone());
        Writer::open(&resumed.map_or_else(history::new_path, Ok)?, &header)
    };
    match &purpose.journal {
        Some(given) => Ok(Writer::open(given, &header)?.with_copy(in_history().ok())),
        None => in_history(),
    }
}
