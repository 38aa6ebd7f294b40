//! Observe, plan, write: the one place through which every change to a cloud passes.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::pin::pin;
use std::sync::Arc;

use futures_util::FutureExt;

use super::overlay::{Overlay, Planned};
use super::plan::Stage;
use super::{
    Caller, Change, Exclusion, Journal, Kind, Leftovers, OnFailure, Operation, Plan, Planner,
    Reader, Store, Write,
};
use crate::http::{RequestError, RequestErrorKind};
use crate::reconcile::{ATTEMPTS, always_overtaken};
use crate::record::Meaning;
use crate::snapshot::Comparison;
use crate::{Failure, Fields, Lock, Mode, Outcome, Result, Run, Status};

#[derive(Clone)]
pub struct Reconciler {
    real: Arc<dyn Store>,
    /// In check mode, it takes the writes.
    overlay: Option<Arc<Overlay>>,
    run: Arc<Run>,
    mode: Mode,
    hides_data: bool,
}

impl Reconciler {
    /// In check mode, nothing reaches `store` but reads.
    pub fn new(store: Arc<dyn Store>, run: &Arc<Run>, mode: Mode) -> Self {
        let planned = match mode {
            Mode::Apply => None,
            Mode::CheckTask => Some(Arc::default()),
            Mode::CheckRun => Some(run.shared::<Planned>()),
        };
        let reconciler = Self {
            overlay: planned.map(|planned| Arc::new(Overlay::new(Arc::clone(&store), planned))),
            real: store,
            run: Arc::clone(run),
            mode,
            hides_data: false,
        };
        if let Some(journal) = reconciler.journal() {
            journal.connected(&reconciler);
        }
        reconciler
    }

    /// See [`Context::hides_data`](crate::Context::hides_data).
    pub fn hiding_data(self, hides_data: bool) -> Self {
        Self { hides_data, ..self }
    }

    /// The same connections in one check, in which each sees what the others have planned.
    pub fn dry_run(connections: &[Self]) -> Vec<Self> {
        let planned = Arc::<Planned>::default();
        let checking = |at: &Self| {
            if at.mode == Mode::CheckRun {
                return at.clone();
            }
            let overlay = Overlay::new(Arc::clone(&at.real), Arc::clone(&planned));
            Self {
                overlay: Some(Arc::new(overlay)),
                mode: Mode::CheckTask,
                ..at.clone()
            }
        };
        connections.iter().map(checking).collect()
    }

    /// For one item of a loop. Under a task's `check_mode`, no item sees what another has planned.
    pub(super) fn for_item(&self) -> Self {
        if self.mode == Mode::CheckTask {
            return Self::new(Arc::clone(&self.real), &self.run, Mode::CheckTask);
        }
        self.clone()
    }

    pub fn reader(&self) -> Reader {
        Reader {
            store: self.effective(),
            journal: self.journal().cloned(),
        }
    }

    /// The real store, for what it says of itself.
    pub(super) fn store(&self) -> &dyn Store {
        &*self.real
    }

    fn effective(&self) -> Arc<dyn Store> {
        match &self.overlay {
            Some(overlay) => Arc::<Overlay>::clone(overlay),
            None => Arc::clone(&self.real),
        }
    }

    fn journal(&self) -> Option<&Arc<dyn Journal>> {
        self.run.journal().filter(|journal| match self.mode {
            Mode::Apply => true,
            Mode::CheckRun => journal.hears_checks(),
            Mode::CheckTask => false,
        })
    }

    /// Tells connections to different servers apart, with no request.
    pub fn system(&self) -> String {
        let systems = self.kinds().iter().map(|kind| self.real.system(kind));
        Vec::from_iter(BTreeSet::from_iter(systems)).join(" ")
    }

    pub fn kinds(&self) -> &'static [&'static Kind] {
        self.real.kinds()
    }

    /// See [`Store::identity`].
    pub async fn identity(&self) -> Result<String> {
        self.real.identity().await
    }

    pub fn caller(&self) -> Caller {
        self.real.caller()
    }

    /// See [`Store::meaning`].
    pub async fn meaning(&self, comparison: &Comparison) -> Result<Meaning> {
        let real = Reader {
            store: Arc::clone(&self.real),
            journal: self.journal().cloned(),
        };
        self.real.meaning(comparison, &real).await
    }

    /// See [`Store::unmanaged`].
    pub async fn unmanaged(&self, scope: &str, managed: &HashSet<String>) -> Result<Vec<String>> {
        self.real.unmanaged(scope, managed, &self.reader()).await
    }

    /// See [`Store::require_visible`].
    pub async fn require_visible(&self, change: &Change, written_through: &Fields) -> Result<()> {
        self.real.require_visible(change, written_through).await
    }

    /// See [`Store::leftovers`].
    pub async fn leftovers(&self, deletion: &Change) -> Result<Leftovers> {
        self.real.leftovers(deletion, &self.reader()).await
    }

    /// Brings what `planner` manages to its wanted state.
    pub async fn converge<P: Planner>(&self, planner: &P) -> Result<Outcome> {
        let state = planner.observe().await?;
        Convergence::new(self, planner, state).finish().await
    }

    /// Makes one change, for an action that has no state to converge on. Gives it as it was made.
    pub async fn write_one(&self, change: Change) -> Result<Change, RequestError> {
        let result = self.write(&[change], OnFailure::Stop).await.pop();
        result.unwrap_or_else(|| Err(no_result()))
    }

    /// One result for each change: the change as it was made.
    pub(super) async fn write(
        &self,
        changes: &[Change],
        on_failure: OnFailure,
    ) -> Vec<Result<Change, RequestError>> {
        self.write_or_roll_back(changes, on_failure, false).await
    }

    async fn write_or_roll_back(
        &self,
        changes: &[Change],
        on_failure: OnFailure,
        is_rollback: bool,
    ) -> Vec<Result<Change, RequestError>> {
        if changes.is_empty() {
            return Vec::new();
        }
        let admissions = match self.admit(changes, on_failure, is_rollback).await {
            Ok(admissions) => admissions,
            Err(error) => return vec![Err(error); changes.len()],
        };
        let admitted = admissions.iter().flatten();
        let admitted = Vec::from_iter(admitted.map(|(_, write)| write.change.clone()));
        let written = self.effective().write(&admitted, on_failure).await;
        let mut written = written.into_iter();
        let mut finish = |(number, write): (usize, Write)| {
            let after = written.next().unwrap_or_else(|| Err(no_result()));
            let made = after.map(|after| Change {
                kind: write.change.kind,
                before: write.change.before.clone(),
                after,
            });
            if let Some(journal) = self.journal() {
                journal.done(number, &write, made.as_ref());
            }
            made
        };
        let results = Vec::from_iter(admissions.into_iter().map(|it| finish(it?)));
        let implied = self.overlay.as_ref().map(|overlay| overlay.take_implied());
        if let Some(journal) = self.journal() {
            journal.implied(self, &implied.unwrap_or_default());
        }
        results
    }

    /// Each change with its number in the journal. The journal refuses all the changes of a task
    /// together, and those of a loop one by one.
    async fn admit(
        &self,
        changes: &[Change],
        on_failure: OnFailure,
        is_rollback: bool,
    ) -> Result<Vec<Result<(usize, Write)>>, RequestError> {
        let mut writes = Vec::from_iter(changes.iter().map(|change| Write {
            change: change.clone(),
            takes: Vec::new(),
            is_rollback,
            hides_data: self.hides_data,
        }));
        let Some(journal) = self.journal() else {
            return Ok(writes.into_iter().enumerate().map(Ok).collect());
        };
        for (write, takes) in writes.iter_mut().zip(self.takes_of_each(changes).await?) {
            write.takes = takes;
        }
        if on_failure == OnFailure::Stop {
            let first = journal.admit(self, &writes).await?;
            return Ok((first..).zip(writes).map(Ok).collect());
        }
        let mut admissions = Vec::with_capacity(writes.len());
        for write in writes {
            let number = journal.admit(self, std::slice::from_ref(&write)).await;
            admissions.push(number.map(|number| (number, write)));
        }
        Ok(admissions)
    }

    /// Takes the locks, and says whether what was read before must be read again.
    pub async fn exclude(&self, exclusions: Vec<Exclusion>) -> Result<(Vec<Lock>, bool)> {
        let (mut locks, mut is_stale) = (Vec::new(), false);
        if self.mode == Mode::CheckTask {
            return Ok((locks, is_stale));
        }
        // In the order of their names, so that two loops cannot wait for each other.
        let mut server_checks = BTreeMap::new();
        for exclusion in exclusions {
            *server_checks.entry(exclusion.name).or_insert(true) &= exclusion.server_checks;
        }
        for (name, server_checks) in server_checks {
            let mut waiting = pin!(self.run.lock(&name));
            if let Some(lock) = waiting.as_mut().now_or_never() {
                locks.push(lock?);
                is_stale |= self.is_check() || !server_checks;
            } else {
                locks.push(waiting.await?);
                is_stale = true;
            }
        }
        Ok((locks, is_stale))
    }

    pub fn is_check(&self) -> bool {
        self.mode != Mode::Apply
    }
}

fn no_result() -> RequestError {
    Failure::new("the store gave this change no result").into()
}

/// One planner on its way from the state that it observed to the one that it wants.
pub(super) struct Convergence<'a, P: Planner> {
    reconciler: &'a Reconciler,
    planner: &'a P,
    before: P::State,
    state: P::State,
    made: Vec<Change>,
    /// The changes sent since the last read. Planning one again shows that the server altered it.
    sent: HashSet<String>,
    locks: Vec<Lock>,
    /// What stopped the last write.
    fault: Option<RequestError>,
}

impl<'a, P: Planner> Convergence<'a, P> {
    pub(super) fn new(reconciler: &'a Reconciler, planner: &'a P, state: P::State) -> Self {
        Self {
            reconciler,
            planner,
            before: state.clone(),
            state,
            made: Vec::new(),
            sent: HashSet::new(),
            locks: Vec::new(),
            fault: None,
        }
    }

    pub(super) async fn finish(mut self) -> Result<Outcome> {
        let warnings = self.attempt_until_done().await;
        if let Some(journal) = self.reconciler.journal()
            && let Some(id) = self.planner.managed_id(&self.state)
        {
            journal.managed(&id);
        }
        let changed = Outcome::changed_if(!self.made.is_empty());
        let warnings = warnings.map_err(|failure| failure.after(changed.clone()))?;
        let mut outcome = self.planner.describe(&self.before, &self.made, &self.state);
        if outcome.status != Status::Skipped {
            outcome.status = changed.status;
        }
        outcome.warnings.extend(warnings);
        Ok(outcome)
    }

    async fn attempt_until_done(&mut self) -> Result<Vec<String>> {
        for _ in 0..ATTEMPTS {
            let result = match self.fault.take() {
                Some(fault) => Err(fault),
                None => self.make_plans().await,
            };
            match result {
                Err(fault) if fault.kind == RequestErrorKind::Conflict => {
                    self.observe_again().await?
                }
                result => return Ok(result?),
            }
        }
        Err(always_overtaken())
    }

    async fn observe_again(&mut self) -> Result<()> {
        self.state = self.planner.observe_again().await?;
        self.sent.clear();
        if self.made.is_empty() {
            self.before = self.state.clone();
        }
        Ok(())
    }

    /// Plans and writes until nothing new is planned. Gives warnings of what the server altered.
    async fn make_plans(&mut self) -> Result<Vec<String>, RequestError> {
        loop {
            let whole = self.planner.plan(&self.state)?;
            let mut plan = self.unsent(whole.clone());
            if plan.is_empty() {
                if !self.sent.is_empty() && !self.reconciler.is_check() {
                    self.planner.confirm(&mut self.state, &self.made).await?;
                }
                let warnings = whole.changes().map(|change| self.altered(change));
                return Ok(warnings
                    .filter_map(Result::transpose)
                    .collect::<Result<_>>()?);
            }
            if self.take_lock(&plan).await? {
                self.observe_again().await?;
                continue;
            }
            if self.planner.prepare(&mut self.state).await? {
                plan = self.unsent(self.planner.plan(&self.state)?);
            }
            for stage in &plan.0 {
                self.make_stage(stage).await?;
            }
        }
    }

    fn unsent(&self, plan: Plan) -> Plan {
        plan.filtered(|change| !self.sent.contains(&fingerprint(change)))
    }

    /// Whether the state must be read again.
    async fn take_lock(&mut self, plan: &Plan) -> Result<bool> {
        let exclusion = self.planner.exclusion(&self.state, plan);
        let Some(exclusion) = exclusion.filter(|_| self.locks.is_empty()) else {
            return Ok(false);
        };
        let (locks, is_stale) = self.reconciler.exclude(vec![exclusion]).await?;
        self.locks = locks;
        Ok(is_stale)
    }

    async fn make_stage(&mut self, stage: &Stage) -> Result<(), RequestError> {
        let start = self.made.len();
        let mut _hold = None;
        if stage.is_atomic && stage.writes.len() > 1 {
            _hold = Some(self.reconciler.run.hold_signals().await);
        }
        for changes in &stage.writes {
            match self.write(changes).await {
                Err(fault) if stage.is_atomic && fault.kind != RequestErrorKind::Conflict => {
                    return Err(self.undo_since(start, fault).await);
                }
                result => result?,
            }
        }
        Ok(())
    }

    async fn write(&mut self, changes: &[Change]) -> Result<(), RequestError> {
        let results = self.reconciler.write(changes, OnFailure::Stop).await;
        for (change, result) in changes.iter().zip(results) {
            self.take_in(change, result);
        }
        self.fault.take().map_or(Ok(()), Err)
    }

    pub(super) fn take_in(&mut self, change: &Change, result: Result<Change, RequestError>) {
        match result {
            Ok(made) => {
                self.sent.insert(fingerprint(change));
                self.planner.record(&mut self.state, &made);
                self.made.push(made);
            }
            Err(_) if self.fault.is_some() => {}
            Err(fault) => self.fault = Some(fault.map(|it| self.planner.explain(change, it))),
        }
    }

    /// Undoes the changes from `start` on, the last first. What cannot be undone stays in `made`.
    async fn undo_since(&mut self, start: usize, mut fault: RequestError) -> RequestError {
        let made = self.made.split_off(start);
        for alike in made.chunk_by(|a, b| a.operation() == b.operation()).rev() {
            let inverses = Vec::from_iter(alike.iter().map(Change::inverse));
            let results = self
                .reconciler
                .write_or_roll_back(&inverses, OnFailure::Continue, true)
                .await;
            for (change, result) in alike.iter().zip(results) {
                let Err(second) = result else { continue };
                self.made.push(change.clone());
                if change.operation() != Operation::Create {
                    let second = self.planner.explain(change, second.failure);
                    let lost = format!("what was removed first cannot be put back ({second})");
                    fault = fault.map(|failure| failure.during(lost));
                }
            }
        }
        fault
    }

    /// What to say of a change that was made, and is planned again.
    fn altered(&self, change: &Change) -> Result<Option<String>> {
        let (kind, noun) = (change.kind, change.kind.noun());
        if change.operation() != Operation::Update {
            let failure =
                Failure::new(format!("the server did not keep the {noun} as it was sent"));
            let failure = failure.remedy("compare it with the task, with the cloud's own tools");
            return Err(self.planner.explain(change, failure));
        }
        let differences = change.differences();
        let shown = differences
            .0
            .keys()
            .filter_map(|name| match kind.field(name) {
                // The server never sends it back.
                Some(field) if field.is_secret => None,
                Some(field) => Some(format!("`{}`", field.parameter)),
                None => Some(format!("`{name}`")),
            });
        let shown = Vec::from_iter(shown).join(", ");
        Ok((!shown.is_empty()).then(|| {
            format!(
                "the server stored the {noun} with another {shown}, so every run will change it"
            )
        }))
    }
}

/// Tells a change from every other that one task could plan.
fn fingerprint(change: &Change) -> String {
    let (kind, operation) = (change.kind.name, change.operation());
    let fields = serde_json::Value::from(change.differences());
    format!("{kind} {operation:?} {} {fields}", change.id())
}
