//! What hears of every change of one run: it holds each to the plan, journals the real ones, and
//! gathers the checked ones.

mod review;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use gatewright_api::http::{RequestError, RequestErrorKind};
use gatewright_api::record::Record;
use gatewright_api::store::{
    Change, Journal, Kind, Object, Reconciler, Server, Write, is_same_server,
};
use gatewright_api::{Failure, Result, Secret, Secrets};
use gatewright_data::Error;
use indexmap::IndexMap;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

pub(crate) use self::review::Start;
use super::journal::Line;
use super::journal_file::JournalFile;
use super::recorder::{Recorder, drop_private, mask_unset_data};
use super::{DIFFERS, Hold, UndoRun};
use crate::runner::events::{Event, Reporter};

#[derive(Default)]
pub(crate) struct Purpose {
    pub(crate) command: String,
    /// A file for the journal, besides the one in the history.
    pub(crate) journal: Option<PathBuf>,
    pub(crate) undoes: Option<Arc<UndoRun>>,
    pub(crate) hold: Option<Hold>,
    /// Whether this is the check that comes before a run with a plan. It writes nothing at all.
    pub(crate) is_precheck: bool,
    /// Whether the servers will be asked again at the end.
    pub(crate) keeps_connections: bool,
}

pub(crate) struct Tracker {
    purpose: Purpose,
    reporter: Option<Arc<dyn Reporter>>,
    recorder: Mutex<Recorder>,
    /// By system.
    identities: Mutex<HashMap<String, Arc<OnceCell<String>>>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// One for each server and caller.
    connections: IndexMap<(String, Option<Secret>), Reconciler>,
    writes: Vec<Admitted>,
    servers: Vec<Server>,
    /// What a check run would do, in order.
    planned: Vec<Record>,
    /// What it would try, and fail at.
    failing: Vec<Record>,
    /// The changes that the plan lacks.
    unplanned: Vec<Record>,
    managed: HashSet<String>,
    journal: JournalFile,
}

struct Admitted {
    /// Until it is done, in a check run.
    record: Option<Record>,
    step: Option<usize>,
    /// Its number in the journal.
    line: Option<usize>,
}

impl Tracker {
    pub(crate) fn new(
        purpose: Purpose,
        secrets: &Secrets,
        reporter: Option<Arc<dyn Reporter>>,
    ) -> Arc<Self> {
        Arc::new(Self {
            purpose,
            reporter,
            recorder: Mutex::new(Recorder::new(secrets.clone())),
            identities: Mutex::default(),
            state: Mutex::default(),
        })
    }

    /// Closes the journal, and lets go of the connections.
    pub(crate) fn finish(&self, succeeded: bool) {
        let mut state = self.state.lock();
        if let Some(line) = state.journal.last_line(&self.purpose, succeeded) {
            self.append_or_warn(&mut state.journal, line);
        }
        *state = State::default();
    }

    /// The changes that the run tried, and its plan lacks.
    pub(crate) fn unplanned(&self) -> Vec<Record> {
        self.state.lock().unplanned.clone()
    }

    async fn identity(&self, at: &Reconciler) -> Result<String> {
        let cell = Arc::clone(self.identities.lock().entry(at.system()).or_default());
        let as_the_plan_has_it = async || {
            let found = at.identity().await?;
            let mut planned = self.purpose.hold.iter().flat_map(Hold::servers);
            let planned = planned.find(|it| is_same_server(it, &found));
            Ok(planned.cloned().unwrap_or(found))
        };
        cell.get_or_try_init(as_the_plan_has_it).await.cloned()
    }

    /// The plan's step for each record. A real run stops at the first that has none.
    async fn hold(
        &self,
        at: &Reconciler,
        writes: &[Write],
        records: &[Record],
    ) -> Result<Vec<Option<usize>>> {
        let mut steps = Vec::new();
        for (write, record) in writes.iter().zip(records) {
            let Some(hold) = self.purpose.hold.as_ref().filter(|_| !write.is_rollback) else {
                steps.push(None);
                continue;
            };
            let step = hold.take(record, at).await?;
            let mut state = self.state.lock();
            if step.is_none() && hold.is_foreseen_to_fail(record, at.kinds()) {
                let message = "the plan foresaw that this would fail, so it is not sent";
                return Err(Failure::new(message).remedy("to try it, make a new plan"));
            }
            if step.is_none() && !hold.is_continued_by(&write.change) {
                state.unplanned.push(record.clone());
            }
            if let Some(first) = state.unplanned.first().filter(|_| !at.is_check()) {
                let message = format!("the run has left its plan, at {}", first.label);
                let remedy = "the cloud changed during the run: make and review a new plan";
                return Err(Failure::new(message).remedy(remedy).exit_code(DIFFERS));
            }
            steps.push(step);
        }
        Ok(steps)
    }

    fn append(&self, journal: &mut JournalFile, lines: Vec<Line>) -> Result<()> {
        if let Some(warning) = journal.append(&self.purpose, lines)? {
            self.warn(warning);
        }
        Ok(())
    }

    fn append_or_warn(&self, journal: &mut JournalFile, line: Line) {
        if let Err(failure) = self.append(journal, vec![line]) {
            self.warn(failure.error().clone());
        }
    }

    fn warn(&self, warning: Error) {
        if let Some(reporter) = &self.reporter {
            reporter.report(Event::Warning(warning));
        }
    }
}

#[async_trait]
impl Journal for Tracker {
    async fn admit(&self, at: &Reconciler, writes: &[Write]) -> Result<usize> {
        if self.purpose.is_precheck && !at.is_check() {
            return Err(Failure::new(
                "a task with `check_mode: false` would change the cloud outside the plan",
            )
            .remedy("remove `check_mode: false`, or run that task before the plan is made"));
        }
        let (identity, caller) = (self.identity(at).await?, at.caller());
        let record = |write| self.recorder.lock().write(&identity, write);
        let records = Vec::from_iter(writes.iter().map(record));
        let steps = self.hold(at, writes, &records).await?;
        let server = Server {
            suite: caller.suite.to_owned(),
            identity,
            arguments: caller.arguments,
        };

        let mut state = self.state.lock();
        let first = state.writes.len();
        if at.is_check() {
            if !state.servers.contains(&server) {
                state.servers.push(server);
            }
            let admitted = |(record, step)| Admitted {
                record: Some(record),
                step,
                line: None,
            };
            state
                .writes
                .extend(records.into_iter().zip(steps).map(admitted));
            return Ok(first);
        }
        let line = |mut record: Record| {
            without_private(&mut record, at.kinds());
            Line::Write(Box::new(record))
        };
        let lines = [Line::Server(server)]
            .into_iter()
            .chain(records.into_iter().map(line));
        self.append(&mut state.journal, lines.collect())?;
        let end = state.journal.writes();
        for (index, step) in steps.into_iter().enumerate() {
            let line = end.map(|end| end + index - writes.len());
            state.writes.push(Admitted {
                record: None,
                step,
                line,
            });
        }
        Ok(first)
    }

    fn done(&self, number: usize, write: &Write, result: Result<&Change, &RequestError>) {
        let kind = write.change.kind;
        let mut after = result
            .ok()
            .and_then(|made| made.after.as_ref())
            .map(|after| {
                let mut recorder = self.recorder.lock();
                recorder.note(kind, after);
                recorder.concealed(kind, after)
            });
        let mut state = self.state.lock();
        let Some(admitted) = state.writes.get_mut(number) else {
            return;
        };
        if let (Some(hold), Some(step)) = (&self.purpose.hold, admitted.step) {
            hold.settle(step, result.ok());
        }
        let (record, line) = (admitted.record.take(), admitted.line);
        if let Some(record) = record {
            match result {
                Ok(_) => {
                    let mut record = Record { after, ..record };
                    mask_unset_data(kind, &mut record);
                    state.planned.push(record);
                }
                Err(_) => state.failing.push(record),
            }
            return;
        }
        after.iter_mut().for_each(|after| drop_private(kind, after));
        let line = match (line, result) {
            (Some(write), Ok(_)) => Line::Made { write, after },
            (Some(write), Err(fault)) if did_nothing(fault) => Line::Refused { write },
            _ => return,
        };
        self.append_or_warn(&mut state.journal, line);
    }

    fn implied(&self, at: &Reconciler, changes: &[Change]) {
        let identity = self
            .identities
            .lock()
            .get(&at.system())
            .and_then(|it| it.get().cloned());
        for change in changes {
            let record = self
                .recorder
                .lock()
                .change(identity.as_deref().unwrap_or_default(), change);
            self.state.lock().planned.push(Record {
                is_implied: true,
                ..record
            });
        }
    }

    fn hears_checks(&self) -> bool {
        self.purpose.keeps_connections
    }

    fn connected(&self, at: &Reconciler) {
        if self.purpose.keeps_connections {
            let key = (at.system(), at.caller().credentials);
            self.state
                .lock()
                .connections
                .entry(key)
                .or_insert_with(|| at.clone());
        }
    }

    fn seen(&self, kind: &'static Kind, objects: &[Object]) {
        let mut recorder = self.recorder.lock();
        objects
            .iter()
            .for_each(|object| recorder.note(kind, object));
    }

    fn managed(&self, id: &str) {
        if self.purpose.keeps_connections {
            self.state.lock().managed.insert(id.to_owned());
        }
    }
}

/// After any other fault the write stays unconfirmed, and an undo settles it by reading.
fn did_nothing(fault: &RequestError) -> bool {
    !fault.may_have_acted()
        && fault.kind != RequestErrorKind::Final
        && !fault.failure.partial().is_changed()
}

fn without_private(record: &mut Record, kinds: &[&'static Kind]) {
    if let Some(kind) = kinds.iter().find(|kind| kind.name == record.kind) {
        for object in record.after.iter_mut().chain([&mut record.sets]) {
            drop_private(kind, object);
        }
    }
    record
        .takes
        .iter_mut()
        .for_each(|it| without_private(it, kinds));
}
