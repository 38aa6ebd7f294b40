//! The laws of changes, on seeded random tasks: a second plan is empty, the overlay predicts what
//! the store then holds, and a change and its inverse cancel.

use std::sync::Arc;

use futures_util::FutureExt;
use parking_lot::Mutex;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value as Json, json};

use super::*;
use crate::http::RequestError;
use crate::{Failure, Mode, Outcome, Run};

static FOLDER: Kind = Kind {
    name: "folder",
    fields: &[
        Field::new("name").fixed().ignoring_case(),
        Field::new("note"),
        Field::new("files").children(&FILE, "folder"),
    ],
    defaults: || json!({ "note": "none", "files": [] }),
    ..Kind::NAMED
};

static FILE: Kind = Kind {
    name: "file",
    fields: &[
        Field::new("name").fixed().ignoring_case(),
        Field::new("note"),
        Field::new("folder").belongs_to(&FOLDER),
        Field::new("also_in").links(&FOLDER).compared_by(same::set),
    ],
    defaults: || json!({ "note": "none", "also_in": [] }),
    ..Kind::NAMED
};

/// A task that names folders as a user would.
#[derive(Debug, Clone)]
struct Task {
    kind: &'static Kind,
    name: String,
    presence: Presence,
    note: Option<String>,
    folder: String,
    also_in: Option<Vec<String>>,
}

struct Running<'a>(&'a Task, Reader);

#[derive(Clone)]
struct State {
    wanted: Wanted,
    existing: Option<Object>,
}

impl Running<'_> {
    async fn folders(&self, names: &[String]) -> Result<Vec<Json>> {
        let query = Query::all().with_any("name", names);
        let found = self.1.find(&FOLDER, &query).await?;
        Ok(found.iter().map(|it| it.get("id").clone()).collect())
    }
}

impl Planner for Running<'_> {
    type State = State;

    async fn observe(&self) -> Result<State> {
        let Task { kind, name, .. } = self.0;
        let mut fields = Object::from(json!({ "name": name })).with("note", self.0.note.clone());
        if **kind == FILE {
            let folder = self.folders(std::slice::from_ref(&self.0.folder)).await?;
            fields.set(
                "folder",
                folder.first().ok_or(Failure::new("none"))?.clone(),
            );
            if let Some(names) = &self.0.also_in {
                fields.set("also_in", self.folders(names).await?);
            }
        }
        let existing = self.1.find(kind, &Query::by_key(kind, &fields)).await?;
        let wanted = Wanted {
            kind,
            presence: self.0.presence,
            fields,
        };
        Ok(State {
            wanted,
            existing: existing.into_iter().next(),
        })
    }

    fn plan(&self, state: &State) -> Result<Plan> {
        Ok(Plan::of(state.wanted.change(state.existing.as_ref())?))
    }

    fn record(&self, state: &mut State, made: &Change) {
        state.existing.clone_from(&made.after);
    }

    fn describe(&self, _: &State, _: &[Change], _: &State) -> Outcome {
        Outcome::ok()
    }

    fn names(&self, _: &State) -> Vec<String> {
        vec![self.0.name.to_lowercase()]
    }
}

#[derive(Default)]
struct Recorded(Mutex<Vec<Change>>);

#[async_trait::async_trait]
impl Journal for Recorded {
    async fn admit(&self, _: &Reconciler, writes: &[Write]) -> Result<usize> {
        if writes.iter().any(|write| write.change.key() == "refused") {
            return Err(Failure::new("not in the plan"));
        }
        Ok(0)
    }

    fn done(&self, _: usize, write: &Write, result: Result<&Change, &RequestError>) {
        let mut changes = self.0.lock();
        changes.extend(write.takes.iter().cloned().chain(result.ok().cloned()));
    }
}

/// Nothing here waits.
fn now<T>(work: impl Future<Output = T>) -> T {
    work.now_or_never().unwrap()
}

fn reconciler(store: &Arc<Memory>, mode: Mode) -> Reconciler {
    Reconciler::new(store.clone(), &Arc::default(), mode)
}

fn journaled(store: &Arc<Memory>) -> (Reconciler, Arc<Recorded>) {
    let journal = Arc::new(Recorded::default());
    let run = Arc::new(Run::default().with_journal(journal.clone()));
    (Reconciler::new(store.clone(), &run, Mode::Apply), journal)
}

/// For each task, whether it changed anything. `None` if it failed.
fn play(reconciler: &Reconciler, tasks: &[Task]) -> Vec<Option<bool>> {
    let run = |task| now(reconciler.converge(&Running(task, reconciler.reader())));
    let changed = |result: Result<Outcome>| Some(result.ok()?.is_changed());
    tasks.iter().map(run).map(changed).collect()
}

fn store_after(tasks: &[Task]) -> Arc<Memory> {
    static KINDS: [&Kind; 2] = [&FOLDER, &FILE];
    let store = Arc::new(Memory::new(&KINDS));
    play(&reconciler(&store, Mode::Apply), tasks);
    store
}

/// All that a reader shows, with names for IDs, in a fixed order.
fn contents(reader: &Reader) -> Vec<String> {
    let all = |kind| now(reader.find(kind, &Query::all())).unwrap();
    let objects = [all(&FOLDER), all(&FILE)].concat();
    let name_of = |id: &Json| {
        let id = id.get("id").unwrap_or(id);
        let found = objects.iter().find(|object| object.get("id") == id);
        found.map_or("dangling", |object| object.text("name"))
    };
    let line = |object: &Object| {
        let mut links = Vec::from_iter(object.list("files").iter().map(name_of));
        links.extend(object.list("also_in").iter().map(name_of));
        links.sort_unstable();
        let folder = object.0.get("folder").map(name_of);
        let (name, note) = (object.text("name"), object.text("note"));
        format!("{name} {note} {folder:?} {links:?}")
    };
    let mut lines = Vec::from_iter(objects.iter().map(line));
    lines.sort();
    lines
}

fn any_task() -> impl Strategy<Value = Task> {
    let kind = prop::sample::select(vec![&FOLDER, &FILE]);
    let note = prop::option::of("[xy]");
    let also_in = prop::option::of(prop::collection::vec("[abc]", 0..3));
    let parts = (
        kind,
        "[abcA]",
        prop::bool::weighted(0.7),
        note,
        "[abc]",
        also_in,
    );
    parts.prop_map(|(kind, name, is_present, note, folder, also_in)| Task {
        kind,
        name,
        presence: if is_present {
            Presence::Present
        } else {
            Presence::Absent
        },
        note,
        folder,
        also_in,
    })
}

fn any_tasks() -> impl Strategy<Value = Vec<Task>> {
    prop::collection::vec(any_task(), 0..16)
}

proptest! {
    #![proptest_config(Config {
        cases: 512,
        rng_seed: RngSeed::Fixed(14),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn a_second_plan_is_empty(earlier in any_tasks(), task in any_task()) {
        for mode in [Mode::Apply, Mode::CheckRun] {
            let reconciler = reconciler(&store_after(&earlier), mode);
            let results = play(&reconciler, &[task.clone(), task.clone()]);
            prop_assert_eq!(results[1], results[0].map(|_| false));
        }
    }

    #[test]
    fn the_overlay_predicts_what_the_store_then_holds(earlier in any_tasks(), tasks in any_tasks()) {
        let store = store_after(&earlier);
        let (check, real) = (reconciler(&store, Mode::CheckRun), reconciler(&store, Mode::Apply));
        let at_first = contents(&real.reader());
        let predicted = (play(&check, &tasks), contents(&check.reader()));
        prop_assert_eq!(contents(&real.reader()), at_first);
        prop_assert_eq!(predicted, (play(&real, &tasks), contents(&real.reader())));
    }

    #[test]
    fn a_change_and_its_inverse_cancel(earlier in any_tasks(), task in any_task()) {
        let (reconciler, journal) = journaled(&store_after(&earlier));
        let at_first = contents(&reconciler.reader());
        play(&reconciler, &[task]);
        let made = journal.0.lock().clone();
        prop_assert_eq!(made.is_empty(), contents(&reconciler.reader()) == at_first);
        for change in made.iter().rev() {
            // The server here takes an ID, so what is made again is what the others refer to.
            let mut inverse = change.inverse();
            inverse.after.iter_mut().for_each(|after| after.set("id", change.id()));
            now(reconciler.write_one(inverse)).unwrap();
        }
        prop_assert_eq!(contents(&reconciler.reader()), at_first);
    }

    #[test]
    fn a_loop_taken_together_ends_as_one_taken_in_order(
        earlier in any_tasks(),
        mut items in any_tasks(),

    ) {
        // The items of a loop are of one kind.
        let kind = items.first().map(|item| item.kind);
        items.retain(|item| Some(item.kind) == kind);
        let [(together, batched), (in_order, plain)] = [(); 2].map(|()| journaled(&store_after(&earlier)));
        let planners = Vec::from_iter(items.iter().map(|item| LoopItem::Planner(Running(item, together.reader()))));
        let results = now(together.converge_all(&planners)).into_iter();
        let changed = Vec::from_iter(results.map(|result| Some(result.ok()?.is_changed())));
        prop_assert_eq!(changed, play(&in_order, &items));
        prop_assert_eq!(contents(&together.reader()), contents(&in_order.reader()));
        let recorded = |journal: &Recorded| {
            let count = |after: &Object| after.list("also_in").len();
            let links = |it: &Change| (it.key(), it.after.as_ref().map(count));
            Vec::from_iter(journal.0.lock().iter().map(links))
        };
        prop_assert_eq!(recorded(&batched), recorded(&plain));
    }
}

/// Replaces the folder `old` by one of this name.
struct Replacement(&'static str, Reader);

impl Planner for Replacement {
    type State = Vec<Object>;

    async fn observe(&self) -> Result<Vec<Object>> {
        let old = Query::all().with("name", "old");
        Ok(self.1.find(&FOLDER, &old).await?)
    }

    fn plan(&self, old: &Vec<Object>) -> Result<Plan> {
        let deletions = old.iter().map(|it| Change::delete(&FOLDER, it.clone()));
        let new = Change::create(&FOLDER, json!({ "name": self.0 }).into());
        let creations = old.iter().map(|_| new.clone());
        Ok(Plan::default().then_all_or_none([deletions.collect(), creations.collect()]))
    }

    fn record(&self, old: &mut Vec<Object>, _: &Change) {
        old.clear();
    }

    fn describe(&self, _: &Vec<Object>, _: &[Change], _: &Vec<Object>) -> Outcome {
        Outcome::ok()
    }
}

#[test]
fn a_replacement_that_the_journal_refuses_halfway_is_undone() {
    let (reconciler, _) = journaled(&store_after(&[]));
    let old = json!({ "name": "old", "note": "kept" });
    now(reconciler.write_one(Change::create(&FOLDER, old.into()))).unwrap();
    let replace = |name| now(reconciler.converge(&Replacement(name, reconciler.reader())));

    let failure = replace("refused").unwrap_err();
    assert_eq!(failure.to_string(), "not in the plan");
    assert!(!failure.partial().is_changed());
    assert_eq!(contents(&reconciler.reader()), ["old kept None []"]);

    assert!(replace("new").unwrap().is_changed());
    assert_eq!(contents(&reconciler.reader()), ["new none None []"]);
}

#[test]
fn an_item_that_the_journal_refuses_does_not_stop_the_others() {
    let (reconciler, _) = journaled(&store_after(&[]));
    let tasks = ["a", "refused", "b"].map(|name| Task {
        kind: &FOLDER,
        name: name.to_owned(),
        presence: Presence::Present,
        note: None,
        folder: String::new(),
        also_in: None,
    });
    let item = |task| LoopItem::Planner(Running(task, reconciler.reader()));
    let results = now(reconciler.converge_all(&tasks.each_ref().map(item)));
    let succeeded = Vec::from_iter(results.iter().map(Result::is_ok));
    assert_eq!(succeeded, [true, false, true]);
    let left = contents(&reconciler.reader());
    assert_eq!(left, ["a none None []", "b none None []"]);
}
