//! Holds a run to a reviewed plan: each change must be one of the plan's, and each of the plan's
//! must be made by the run or have been made already.

use gatewright_api::Result;
use gatewright_api::record::{Meaning, Record, SavedPlan};
use gatewright_api::store::{
    Change, Kind, Object, Operation, Query, Reconciler, Undo, is_planned_id,
};
use parking_lot::Mutex;
use serde_json::Value as Json;

use super::ids::IdMap;
use super::recorder::is_masked;

pub(crate) struct Hold {
    steps: Vec<(Record, Change)>,
    failing: Vec<Record>,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    ids: IdMap,
    /// For each step, whether this run has it.
    is_taken: Vec<bool>,
}

impl Hold {
    pub(crate) fn new(plan: &SavedPlan, kinds: &[&'static Kind]) -> Result<Self> {
        let asked = plan.changes.iter().filter(|record| !record.is_implied);
        let steps = asked.map(|record| Ok((record.clone(), record.change(kinds)?)));
        let steps: Vec<_> = steps.collect::<Result<_>>()?;
        let progress = Progress {
            is_taken: vec![false; steps.len()],
            ..Progress::default()
        };
        Ok(Self {
            steps,
            failing: plan.failing.clone(),
            progress: Mutex::new(progress),
        })
    }

    pub(super) fn servers(&self) -> impl Iterator<Item = &String> {
        self.steps.iter().map(|(record, _)| &record.server)
    }

    /// Whether there are steps that this run does not have, as an earlier one has made them.
    pub(super) fn is_resumed(&self) -> bool {
        self.progress.lock().is_taken.contains(&false)
    }

    /// A row names an object by its ID where it has no name.
    pub(super) fn with_real_ids(&self, planned: &Meaning) -> Meaning {
        let (ids, mut meaning) = (&self.progress.lock().ids, planned.clone());
        for row in &mut meaning.access {
            row.subject = ids.text(&row.subject);
        }
        meaning
    }

    /// The changes that take back what an earlier run with this plan has made on `server`.
    pub(super) async fn reverts(&self, server: &str, at: &Reconciler) -> Result<Vec<Change>> {
        self.find_earlier_creations(server, at, |_| true).await?;
        let Progress { ids, is_taken } = &*self.progress.lock();
        let mut reverts = Vec::new();
        for ((made, _), is_taken) in self.steps.iter().zip(is_taken).rev() {
            if *is_taken || made.server != server {
                continue;
            }
            for record in [made].into_iter().chain(made.takes.iter().rev()) {
                let mut change = ids.change(&record.change(at.kinds())?);
                std::mem::swap(&mut change.before, &mut change.after);
                reverts.push(change);
            }
        }
        Ok(reverts)
    }

    /// Whether this goes on with something that the run has begun as planned, in requests that only
    /// the server's answer decides. An old Consul's bootstrap is followed by an exchange of secrets.
    pub(super) fn is_continued_by(&self, change: &Change) -> bool {
        let progress = self.progress.lock();
        let mut steps = self.steps.iter().zip(&progress.is_taken);
        change.kind.key.is_empty()
            && steps.any(|((_, planned), is_taken)| *is_taken && planned.kind == change.kind)
    }

    pub(super) fn is_foreseen_to_fail(&self, record: &Record, kinds: &[&'static Kind]) -> bool {
        let ids = &self.progress.lock().ids;
        self.failing
            .iter()
            .any(|it| is_same_object(record, it, ids, kinds))
    }

    /// Takes the step that this change is, and gives its number. `None` if the plan lacks it.
    pub(super) async fn take(&self, record: &Record, at: &Reconciler) -> Result<Option<usize>> {
        if let Some(step) = self.take_known(record, at.kinds()) {
            return Ok(Some(step));
        }
        self.find_earlier_creations(&record.server, at, |id| self.is_referred_to(id))
            .await?;
        Ok(self.take_known(record, at.kinds()))
    }

    /// `made` is `None` if the write failed, and the step may then be tried again.
    pub(super) fn settle(&self, step: usize, made: Option<&Change>) {
        let mut progress = self.progress.lock();
        match (made, self.steps.get(step), progress.is_taken.get_mut(step)) {
            (Some(made), Some((_, planned)), _) => progress.ids.bind(planned.id(), made.id()),
            (None, _, Some(is_taken)) => *is_taken = false,
            _ => {}
        }
    }

    fn take_known(&self, record: &Record, kinds: &[&'static Kind]) -> Option<usize> {
        let mut progress = self.progress.lock();
        let Progress { ids, is_taken } = &mut *progress;
        let mut steps = self.steps.iter().zip(is_taken.iter_mut()).enumerate();
        let (step, (_, is_taken)) = steps.find(|(step, ((planned, _), is_taken))| {
            !**is_taken
                && is_as_planned(record, planned, ids, kinds)
                && self.has_planned_revision(record, *step)
        })?;
        *is_taken = true;
        Some(step)
    }

    /// A plan lacks an object's old data, so the revision tells whether that has changed since.
    fn has_planned_revision(&self, record: &Record, step: usize) -> bool {
        let Some(((_, planned), earlier)) = self.steps.get(..=step).and_then(<[_]>::split_last)
        else {
            return true;
        };
        let (Some(field), Some(now), Some(then)) =
            (planned.kind.revision, &record.before, &planned.before)
        else {
            return true;
        };
        let is_same = |(_, it): &(_, Change)| it.kind == planned.kind && it.key() == planned.key();
        now.get(field) == then.get(field) || earlier.iter().any(is_same)
    }

    fn is_referred_to(&self, id: &str) -> bool {
        self.steps.iter().any(|(it, _)| it.names.contains_key(id))
    }

    /// Learns the IDs of the objects that an earlier run with this plan has made.
    async fn find_earlier_creations(
        &self,
        server: &str,
        at: &Reconciler,
        is_needed: impl Fn(&str) -> bool,
    ) -> Result<()> {
        for (record, change) in &self.steps {
            let is_unknown = change.operation() == Operation::Create
                && record.server == server
                && is_planned_id(change.id())
                && !self.progress.lock().ids.has(change.id());
            if is_unknown
                && is_needed(change.id())
                && let [made] = self.namesakes(change, at).await?.as_slice()
            {
                self.progress
                    .lock()
                    .ids
                    .bind(change.id(), change.kind.id_of(made));
            }
        }
        Ok(())
    }

    async fn namesakes(&self, change: &Change, at: &Reconciler) -> Result<Vec<Object>> {
        let change = self.progress.lock().ids.change(change);
        let Some(object) = change.object() else {
            return Ok(Vec::new());
        };
        let mut query = Query::by_key(change.kind, object);
        if change.before.is_some() && !is_planned_id(change.id()) {
            query = Query::all().with(change.kind.id, change.id());
        }
        Ok(at.reader().find(change.kind, &query).await?)
    }

    /// The steps on `server` that the run does not have, and that `at` does not show as made.
    pub(super) async fn missing(&self, server: &str, at: &Reconciler) -> Result<Vec<Record>> {
        self.find_earlier_creations(server, at, |id| self.is_referred_to(id))
            .await?;
        let is_taken = self.progress.lock().is_taken.clone();
        let keys = Vec::from_iter(self.steps.iter().map(|(_, it)| (it.kind.name, it.key())));
        let mut missing = Vec::new();
        for (step, ((record, change), key)) in self.steps.iter().zip(&keys).enumerate() {
            let is_last_word = || !keys.iter().skip(step + 1).any(|later| later == key);
            let is_open = record.server == server && is_taken.get(step) == Some(&false);
            if is_open && is_last_word() && !self.is_made(record, change, at).await? {
                missing.push(record.clone());
            }
        }
        Ok(missing)
    }

    async fn is_made(&self, record: &Record, change: &Change, at: &Reconciler) -> Result<bool> {
        let kind = change.kind;
        // It leaves no object to look for.
        if matches!(kind.undo, Undo::Nothing(_)) {
            return Ok(true);
        }
        let found = self.namesakes(change, at).await?;
        let sets = self.progress.lock().ids.object(&record.sets);
        let has_it = |object: &Object| {
            sets.0.iter().all(|(name, value)| {
                let is_compared = kind
                    .field(name)
                    .map_or(object.has(name), |it| it.is_compared());
                !is_compared || is_masked(value) || kind.is_same(name, object.get(name), value)
            })
        };
        Ok(match change.operation() {
            Operation::Delete => found.is_empty(),
            Operation::Create | Operation::Update => found.iter().any(has_it),
        })
    }
}

fn is_as_planned(actual: &Record, planned: &Record, ids: &IdMap, kinds: &[&'static Kind]) -> bool {
    let is_alike = actual.server == planned.server
        && actual.kind == planned.kind
        && actual.operation() == planned.operation();
    if !is_alike {
        return false;
    }
    let (Ok(now), Ok(stored)) = (actual.change(kinds), planned.change(kinds)) else {
        return false;
    };
    let (kind, then, sets) = (now.kind, ids.change(&stored), ids.object(&planned.sets));
    let same = |name: &str, one: &Json, other: &Json| {
        kind.is_same(name, one, other) && kind.is_same(name, other, one)
    };
    let sets_the_same = |name: &String| same(name, actual.sets.get(name), sets.get(name));
    let is_as_reviewed = |name: &str| match (&now.before, &then.before) {
        // A check cannot know all of an object that it has only planned.
        (Some(now), Some(then)) if !is_planned_id(stored.id()) => {
            let (now, then) = (now.get(name), then.get(name));
            same(name, now, then) || is_between(now, then, sets.get(name))
        }
        _ => true,
    };
    match now.operation() {
        Operation::Create => {
            // Only a real run makes up a secret.
            let is_secret = |name: &str| kind.field(name).is_some_and(|it| it.is_secret);
            let mut names = actual.sets.0.keys().chain(sets.0.keys());
            names.all(|name| is_secret(name) || sets_the_same(name))
        }
        Operation::Update => {
            let mut names = actual.sets.0.keys();
            now.key() == then.key() && names.all(|it| sets_the_same(it) && is_as_reviewed(it))
        }
        Operation::Delete => {
            let mut compared = kind.fields.iter().filter(|field| field.is_compared());
            let is_foreseen = |taken| {
                planned
                    .takes
                    .iter()
                    .any(|it| is_same_object(taken, it, ids, kinds))
            };
            now.key() == then.key()
                && compared.all(|field| is_as_reviewed(field.name))
                && actual.takes.iter().all(is_foreseen)
        }
    }
}

fn is_same_object(actual: &Record, planned: &Record, ids: &IdMap, kinds: &[&'static Kind]) -> bool {
    match (actual.change(kinds), planned.change(kinds)) {
        (Ok(now), Ok(then)) => now.kind == then.kind && now.key() == ids.change(&then).key(),
        _ => false,
    }
}

/// Whether a list is on its way from `before` to `after`, as a run that was cut short leaves it.
pub(super) fn is_between(now: &Json, before: &Json, after: &Json) -> bool {
    let (Json::Array(now), Json::Array(before), Json::Array(after)) = (now, before, after) else {
        return false;
    };
    let mut staying = before.iter().filter(|item| after.contains(item));
    now.iter()
        .all(|item| before.contains(item) || after.contains(item))
        && staying.all(|item| now.contains(item))
}
