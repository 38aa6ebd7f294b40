//! A store that is all in memory, for saved snapshots, and for tests that need no server.

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value as Json;

use super::kind::Relation;
use super::overlay::{id_in, laid_over, listed};
use super::{Caller, Change, Kind, Object, OnFailure, Query, Store, Written};
use crate::Failure;
use crate::http::{RequestError, RequestErrorKind};

pub struct Memory {
    kinds: &'static [&'static Kind],
    contents: Mutex<Contents>,
}

#[derive(Default)]
struct Contents {
    objects: Vec<(&'static Kind, Object)>,
    made: usize,
}

impl Memory {
    pub fn new(kinds: &'static [&'static Kind]) -> Self {
        Self {
            kinds,
            contents: Mutex::default(),
        }
    }

    /// Takes objects as a server has given them.
    pub fn load(&self, kind: &'static Kind, objects: impl IntoIterator<Item = Object>) {
        let objects = objects.into_iter().map(|object| (kind, object));
        self.contents.lock().objects.extend(objects);
    }

    /// Its objects as they would be after `changes`, in the order of its kinds. It stays as it is.
    pub fn after(&self, changes: &[Change]) -> Vec<Vec<Object>> {
        laid_over(self, changes)
    }

    pub(super) fn get(&self, kind: &Kind, id: &str) -> Option<Object> {
        let contents = self.contents.lock();
        let mut objects = contents.objects.iter();
        let found = objects.find(|(its, it)| *its == kind && kind.id_of(it) == id);
        found.map(|(_, object)| object.clone())
    }

    pub(super) fn all(&self, kind: &Kind) -> Vec<Object> {
        let contents = self.contents.lock();
        let of_kind = contents.objects.iter().filter(|(its, _)| *its == kind);
        of_kind.map(|(_, object)| object.clone()).collect()
    }
}

#[async_trait]
impl Store for Memory {
    fn system(&self, _: &Kind) -> String {
        "memory".to_owned()
    }

    async fn identity(&self) -> crate::Result<String> {
        Ok("memory".to_owned())
    }

    fn caller(&self) -> Caller {
        Caller::default()
    }

    fn kinds(&self) -> &'static [&'static Kind] {
        self.kinds
    }

    async fn find(&self, kind: &'static Kind, query: &Query) -> Result<Vec<Object>, RequestError> {
        Ok(self.contents.lock().find(kind, query))
    }

    async fn write(&self, changes: &[Change], on_failure: OnFailure) -> Vec<Written> {
        let mut results: Vec<Written> = Vec::new();
        for change in changes {
            results.push(match results.last() {
                Some(Err(fault)) if on_failure == OnFailure::Stop => Err(fault.clone()),
                _ => self.contents.lock().write(change),
            });
        }
        results
    }
}

impl Contents {
    fn find(&self, kind: &'static Kind, query: &Query) -> Vec<Object> {
        let of_kind = self.objects.iter().filter(|(its, _)| *its == kind);
        let admitted = of_kind.filter(|(_, object)| query.admits(kind, object));
        let whole = admitted.map(|(_, object)| self.with_children(kind, object.clone()));
        whole.collect()
    }

    fn with_children(&self, kind: &Kind, mut object: Object) -> Object {
        for field in kind.fields {
            if let Relation::Children {
                kind: child,
                parent,
                are_whole,
            } = field.relation
            {
                let children = self.find(child, &Query::all().with(parent, kind.id_of(&object)));
                let shown = children.into_iter().map(|it| listed(child, it, are_whole));
                object.set(field.name, Json::from_iter(shown));
            }
        }
        object
    }

    fn write(&mut self, change: &Change) -> Written {
        let kind = change.kind;
        if change.before.is_none() {
            self.made += 1;
            let id = format!("{}-{}", kind.name, self.made);
            let mut object = Object::from((kind.defaults)()).with(kind.id, Some(id));
            object.0.extend(change.differences().0);
            self.objects.push((kind, object.clone()));
            return Ok(Some(self.with_children(kind, object)));
        }
        if change.after.is_none() {
            self.delete(kind, change.id());
            return Ok(None);
        }
        let mut objects = self.objects.iter_mut();
        let Some((_, held)) =
            objects.find(|(its, it)| *its == kind && kind.id_of(it) == change.id())
        else {
            let failure = Failure::new(format!("the {} is gone", kind.noun()));
            return Err(RequestError::new(RequestErrorKind::Conflict, failure));
        };
        held.0.extend(change.differences().0);
        let updated = held.clone();
        Ok(Some(self.with_children(kind, updated)))
    }

    fn delete(&mut self, kind: &'static Kind, id: &str) {
        let is_it = |its: &Kind, object: &Object| its == kind && kind.id_of(object) == id;
        self.objects.retain(|(its, object)| !is_it(its, object));
        let mut dependents = Vec::new();
        for (its, object) in &mut self.objects {
            for field in its.fields {
                if field.relation.owners().contains(&kind) && object.text(field.name) == id {
                    dependents.push((*its, its.id_of(object).to_owned()));
                }
                if let (Relation::Links(target), Some(Json::Array(links))) =
                    (field.relation, object.0.get_mut(field.name))
                {
                    links.retain(|link| target != kind || id_in(kind, link) != id);
                }
            }
        }
        for (its, id) in dependents {
            self.delete(its, &id);
        }
    }
}
