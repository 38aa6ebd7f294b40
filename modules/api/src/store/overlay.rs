//! Check mode: a store that reads from the real one, and keeps what is written to it in memory.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use indexmap::IndexMap;
use parking_lot::{Mutex, MutexGuard};
use serde_json::Value as Json;

use super::kind::Relation;
use super::query::searchable;
use super::{
    Caller, Change, Kind, Memory, Object, OnFailure, Query, Reader, Store, Written, is_planned_id,
};
use crate::Result;
use crate::http::RequestError;

/// All that has been planned, by system and kind.
#[derive(Default)]
pub(super) struct Planned(Mutex<Tables>);

type Tables = HashMap<(String, &'static str), Table>;

#[derive(Default)]
struct Table {
    /// By ID. `None` is a deletion.
    objects: IndexMap<String, Option<Entry>>,
    /// Places in `objects`, by each field and its lower-case value, now or earlier.
    index: HashMap<(String, String), BTreeSet<usize>>,
    /// When each ID was last deleted. An object of that ID may have been made again since.
    deleted_at: HashMap<String, usize>,
    writes: usize,
}

#[derive(Clone)]
struct Entry {
    object: Object,
    /// Counts the changes of the run. Real objects are from time zero.
    time: usize,
}

#[derive(Clone)]
pub(super) struct Overlay {
    real: Arc<dyn Store>,
    planned: Arc<Planned>,
    /// Whether to leave out the planned objects that the caller would not see.
    hides: bool,
    /// What the server would do by itself, until the reconciler takes it.
    implied: Arc<Mutex<Vec<Change>>>,
}

impl Overlay {
    pub(super) fn new(real: Arc<dyn Store>, planned: Arc<Planned>) -> Self {
        Self {
            real,
            planned,
            hides: true,
            implied: Arc::default(),
        }
    }

    pub(super) fn take_implied(&self) -> Vec<Change> {
        std::mem::take(&mut self.implied.lock())
    }

    fn view(&self) -> View<'_> {
        View {
            real: &*self.real,
            tables: self.planned.0.lock(),
        }
    }

    /// For the real store's own questions, which must not come back to it.
    fn unhidden(&self) -> Reader {
        Reader::new(Arc::new(Self {
            hides: false,
            ..self.clone()
        }))
    }

    /// Asks about no planned ID: Neutron makes a default group for any project that it is asked about.
    async fn find_real(
        &self,
        kind: &'static Kind,
        query: &Query,
    ) -> Result<Vec<Object>, RequestError> {
        let mut query = query.clone();
        for (_, values) in &mut query.filters {
            values.retain(|value| !is_planned_id(value));
        }
        if query.admits_nothing() {
            return Ok(Vec::new());
        }
        self.real.find(kind, &query).await
    }

    async fn write_one(&self, change: &Change) -> Written {
        let mut change = self.view().completed(change.clone());
        let implied = self.real.predict(&mut change, &self.unhidden()).await?;
        let mut view = self.view();
        view.record(&change);
        for further in implied {
            let further = view.completed(further);
            view.record(&further);
            self.implied.lock().push(further);
        }
        let entry = change.after.map(|object| Entry {
            object,
            time: usize::MAX,
        });
        Ok(entry.and_then(|entry| view.current(change.kind, entry)))
    }
}

#[async_trait]
impl Store for Overlay {
    fn system(&self, kind: &Kind) -> String {
        self.real.system(kind)
    }

    async fn identity(&self) -> Result<String> {
        self.real.identity().await
    }

    fn caller(&self) -> Caller {
        self.real.caller()
    }

    fn kinds(&self) -> &'static [&'static Kind] {
        self.real.kinds()
    }

    async fn find(&self, kind: &'static Kind, query: &Query) -> Result<Vec<Object>, RequestError> {
        let real = self.find_real(kind, query).await?;
        let listed: HashSet<String> = real.iter().map(|it| kind.id_of(it).into()).collect();
        let (mut found, planned) = {
            let view = self.view();
            (view.surviving(kind, real), view.planned(kind, query))
        };
        for object in planned {
            let is_seen = !self.hides
                || listed.contains(kind.id_of(&object))
                || self.real.would_see(kind, &object, &self.unhidden()).await?;
            if is_seen {
                found.push(object);
            }
        }
        Ok(found)
    }

    async fn write(&self, changes: &[Change], on_failure: OnFailure) -> Vec<Written> {
        let mut results: Vec<Written> = Vec::new();
        for change in changes {
            results.push(match results.last() {
                Some(Err(fault)) if on_failure == OnFailure::Stop => Err(fault.clone()),
                _ => self.write_one(change).await,
            });
        }
        results
    }
}

/// The objects of `memory`, by kind, as they are after `changes`.
pub(super) fn laid_over(memory: &Memory, changes: &[Change]) -> Vec<Vec<Object>> {
    let planned = Planned::default();
    let mut view = View {
        real: memory,
        tables: planned.0.lock(),
    };
    for change in changes {
        view.record(&view.rebased(change, memory));
    }
    let after = |kind: &&'static Kind| {
        let mut objects = view.surviving(kind, memory.all(kind));
        objects.extend(view.planned(kind, &Query::all()));
        objects
    };
    memory.kinds().iter().map(after).collect()
}

/// The planned changes, locked, as they bear on one store.
struct View<'a> {
    real: &'a dyn Store,
    tables: MutexGuard<'a, Tables>,
}

impl View<'_> {
    fn table(&self, kind: &'static Kind) -> Option<&Table> {
        self.tables.get(&(self.real.system(kind), kind.name))
    }

    fn is_planned(&self, kind: &'static Kind, id: &str) -> bool {
        let table = self.table(kind);
        table.is_some_and(|table| table.objects.contains_key(id))
    }

    fn is_deleted_since(&self, time: usize, kind: &'static Kind, id: &str) -> bool {
        let deleted_at = self.table(kind).and_then(|table| table.deleted_at.get(id));
        deleted_at.is_some_and(|deleted_at| *deleted_at > time)
    }

    /// Gives a creation the kind's defaults and an ID.
    fn completed(&self, mut change: Change) -> Change {
        if change.before.is_some() {
            return change;
        }
        let kind = change.kind;
        let mut ids = (0..).map(|twin| change.planned_id(twin));
        let id = ids.find(|id| !self.is_planned(kind, id));
        let mut object = Object::from((kind.defaults)()).with(kind.id, id);
        object.0.extend(change.after.unwrap_or_default().0);
        change.after = Some(object);
        change
    }

    /// Applies only what an update changes to the current object, which may be newer than it.
    fn rebased(&self, change: &Change, memory: &Memory) -> Change {
        let (kind, id) = (change.kind, change.id());
        let (Some(before), Some(after)) = (&change.before, &change.after) else {
            return change.clone();
        };
        let entry = match self.table(kind).and_then(|table| table.objects.get(id)) {
            Some(planned) => planned.clone(),
            None => memory.get(kind, id).map(|object| Entry { object, time: 0 }),
        };
        let Some(mut object) = entry.and_then(|entry| self.current(kind, entry)) else {
            return change.clone();
        };
        object
            .0
            .retain(|name, _| after.has(name) || !before.has(name));
        for (name, mut value) in change.differences().0 {
            let is_newer = !kind.is_same(&name, object.get(&name), before.get(&name));
            if let Some(items) = value.as_array_mut().filter(|_| is_newer) {
                let (old, now) = (before.list(&name), object.list(&name));
                items.retain(|item| !old.contains(item) && !now.contains(item));
                let is_removed =
                    |item: &&Json| old.contains(item) && !after.list(&name).contains(item);
                items.extend(now.iter().filter(|item| !is_removed(item)).cloned());
            }
            object.set(&name, value);
        }
        Change::update(kind, before.clone(), object)
    }

    fn record(&mut self, change: &Change) {
        let time = self
            .tables
            .values()
            .map(|table| table.writes)
            .sum::<usize>()
            + 1;
        let key = (self.real.system(change.kind), change.kind.name);
        let table = self.tables.entry(key).or_default();
        table.writes += 1;
        let id = change.id().to_owned();
        let Some(object) = change.after.clone() else {
            table.deleted_at.insert(id.clone(), time);
            table.objects.insert(id, None);
            return;
        };
        let entry = Entry { object, time };
        let (place, _) = table.objects.insert_full(id, Some(entry.clone()));
        for (field, value) in &entry.object.0 {
            for text in searchable(value) {
                let places = table.index.entry((field.clone(), text.to_lowercase()));
                places.or_default().insert(place);
            }
        }
    }

    /// The real objects that no planned change has replaced or deleted.
    fn surviving(&self, kind: &'static Kind, real: Vec<Object>) -> Vec<Object> {
        let untouched = real.into_iter();
        let untouched = untouched.filter(|object| !self.is_planned(kind, kind.id_of(object)));
        let current = |object| self.current(kind, Entry { object, time: 0 });
        untouched.filter_map(current).collect()
    }

    fn planned(&self, kind: &'static Kind, query: &Query) -> Vec<Object> {
        let entries = self.table(kind).map(|table| table.candidates(query));
        let entries = entries.into_iter().flatten();
        let objects = entries.filter_map(|entry| self.current(kind, entry.clone()));
        objects.filter(|it| query.admits(kind, it)).collect()
    }

    /// An object after the changes to those that it is related to. `None` if one deletes it.
    fn current(&self, kind: &'static Kind, Entry { mut object, time }: Entry) -> Option<Object> {
        for field in kind.fields {
            match field.relation {
                Relation::None | Relation::RefersTo(_) => {}
                Relation::BelongsTo(_) | Relation::BelongsToOneOf(_) => {
                    let (id, mut owners) =
                        (object.text(field.name), field.relation.owners().iter());
                    if owners.any(|owner| self.is_deleted_since(time, owner, id)) {
                        return None;
                    }
                }
                Relation::Links(target) => {
                    if self.is_deleted_since(time, target, object.text(field.name)) {
                        object.0.shift_remove(field.name);
                    }
                    if let Some(Json::Array(links)) = object.0.get_mut(field.name) {
                        links.retain(|it| !self.is_deleted_since(time, target, id_in(target, it)));
                    }
                }
                // A read that asked for only some fields has no such list.
                Relation::Children { .. } if !object.has(field.name) => {}
                Relation::Children {
                    kind: child,
                    parent,
                    are_whole,
                } => {
                    let of_this = Query::all().with(parent, kind.id_of(&object));
                    let children = self.children(child, object.list(field.name), &of_this);
                    let shown = children.into_iter().map(|it| listed(child, it, are_whole));
                    object.set(field.name, Json::from_iter(shown));
                }
            }
        }
        Some(object)
    }

    fn children(&self, kind: &'static Kind, known: &[Json], of_parent: &Query) -> Vec<Object> {
        let known = known.iter().map(|child| match child {
            Json::String(id) => Object::default().with(kind.id, Some(id.as_str())),
            whole => whole.clone().into(),
        });
        let mut children = self.surviving(kind, known.collect());
        children.extend(self.planned(kind, of_parent));
        children
    }
}

impl Table {
    /// The entries that a query may admit, by its most selective filter.
    fn candidates(&self, query: &Query) -> Vec<&Entry> {
        let places_of =
            |field: &String, value: &String| self.index.get(&(field.clone(), value.to_lowercase()));
        let filters = query.filters.iter();
        // A missing field reads as empty, and is in no index.
        let indexed = filters.filter(|(_, values)| !values.iter().any(String::is_empty));
        let matches = indexed.map(|(field, values)| {
            Vec::from_iter(values.iter().filter_map(|value| places_of(field, value)))
        });
        let fewest = matches.min_by_key(|sets| sets.iter().map(|set| set.len()).sum::<usize>());
        let Some(sets) = fewest else {
            return self.objects.values().flatten().collect();
        };
        let places = BTreeSet::from_iter(sets.into_iter().flatten());
        let entry = |place: &usize| self.objects.get_index(*place)?.1.as_ref();
        places.into_iter().filter_map(entry).collect()
    }
}

/// The ID in a link, which is an ID or a mapping that has one.
pub(super) fn id_in<'a>(kind: &Kind, link: &'a Json) -> &'a str {
    let id = link.as_str().or(link[kind.id].as_str());
    id.unwrap_or_default()
}

/// A child as its parent lists it.
pub(super) fn listed(kind: &Kind, child: Object, is_whole: bool) -> Json {
    if is_whole {
        return child.into();
    }
    kind.id_of(&child).into()
}
