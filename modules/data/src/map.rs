//! A mapping that keeps its order. Keys are values: `80` and `'80'` differ, and each has an origin.

use std::fmt;
use std::sync::{Arc, OnceLock};

use indexmap::{Equivalent, IndexMap};

use crate::persistent::{Patch, is_worth_sharing};
use crate::{Summary, Value};

#[derive(Clone, Default)]
pub struct Map {
    /// Empty while `patched` has the entries.
    own: IndexMap<Value, Value>,
    patched: Option<Arc<Patched>>,
    summary: OnceLock<Summary>,
}

/// A mapping that shares most of its entries with another.
struct Patched {
    /// Never itself patched, so no chain builds up.
    base: Arc<Map>,
    patch: Patch<Value>,
    /// Made when the entries are first iterated.
    copy: OnceLock<IndexMap<Value, Value>>,
}

impl Patched {
    fn get(&self, key: &Value) -> Option<&Value> {
        self.patch.get(key).or_else(|| self.base.lookup(key))
    }

    fn to_entries(&self) -> IndexMap<Value, Value> {
        let mut entries = self.base.own.clone();
        entries.extend(self.patch.iter().cloned());
        entries
    }
}

#[derive(Hash)]
struct Name<'a>(&'a str);

impl Equivalent<Value> for Name<'_> {
    fn equivalent(&self, key: &Value) -> bool {
        key.as_str() == Some(self.0)
    }
}

impl Map {
    pub fn new() -> Self {
        Self::default()
    }

    /// This mapping with `changes` laid over it, in time that does not depend on its length.
    pub fn patched(self: &Arc<Self>, changes: Vec<(Value, Value)>) -> Self {
        if !is_worth_sharing(self.len(), changes.len()) {
            let mut copy = Self::clone(self);
            copy.extend(changes);
            return copy;
        }
        let (base, patch) = match &self.patched {
            Some(patched) => (Arc::clone(&patched.base), patched.patch.clone()),
            None => (Arc::clone(self), Patch::default()),
        };
        let copy = OnceLock::new();
        let mut patched = Patched { base, patch, copy };
        let mut summary = Some(self.summary());
        for (key, value) in changes {
            summary = summary.and_then(|summary| match patched.get(&key) {
                Some(old) => summary.replacing(old.summary(), value.summary()),
                None => Some(summary.with(key.summary()).with(value.summary())),
            });
            let is_in_base = patched.base.lookup(&key).is_some();
            patched.patch.insert(key, value, is_in_base);
        }
        Self {
            own: IndexMap::new(),
            patched: Some(Arc::new(patched)),
            summary: summary.map(OnceLock::from).unwrap_or_default(),
        }
    }

    fn entries(&self) -> &IndexMap<Value, Value> {
        match &self.patched {
            Some(patched) => patched.copy.get_or_init(|| patched.to_entries()),
            None => &self.own,
        }
    }

    fn entries_mut(&mut self) -> &mut IndexMap<Value, Value> {
        self.summary.take();
        if let Some(patched) = self.patched.take() {
            self.own = patched.to_entries();
        }
        &mut self.own
    }

    pub fn summary(&self) -> Summary {
        *self.summary.get_or_init(|| {
            let members = self.keys().chain(self.values()).map(Value::summary);
            members.fold(Summary::EMPTY_COLLECTION, Summary::with)
        })
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        match &self.patched {
            Some(patched) => patched.get(&name.into()),
            None => self.own.get(&Name(name)),
        }
    }

    /// The value under a key of any type.
    pub fn lookup(&self, key: &Value) -> Option<&Value> {
        match &self.patched {
            Some(patched) => patched.get(key),
            None => self.own.get(key),
        }
    }

    /// The key as it was written, with its origin, and the value.
    pub fn entry(&self, name: &str) -> Option<(&Value, &Value)> {
        self.entries().get_key_value(&Name(name))
    }

    pub fn contains(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// Sets a value. A key that is already there keeps its position.
    pub fn insert(&mut self, key: impl Into<Value>, value: impl Into<Value>) -> Option<Value> {
        self.entries_mut().insert(key.into(), value.into())
    }

    pub fn remove(&mut self, name: &str) -> Option<Value> {
        self.entries_mut().shift_remove(&Name(name))
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&Value, &Value) -> bool) {
        self.entries_mut().retain(|key, value| keep(key, value));
    }

    pub fn len(&self) -> usize {
        match &self.patched {
            Some(patched) => patched.base.len() + patched.patch.new_keys(),
            None => self.own.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn iter(&self) -> indexmap::map::Iter<'_, Value, Value> {
        self.entries().iter()
    }

    pub fn keys(&self) -> indexmap::map::Keys<'_, Value, Value> {
        self.entries().keys()
    }

    pub fn values(&self) -> indexmap::map::Values<'_, Value, Value> {
        self.entries().values()
    }

    /// The keys that are text.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.keys().filter_map(Value::as_str)
    }

    /// Lays `other` over this map; its values replace ours whole.
    pub fn overlay(&mut self, other: &Self) {
        self.extend(
            other
                .iter()
                .map(|(key, value)| (key.clone(), value.clone())),
        );
    }

    /// Lays `other` over this map, and merges the mappings that both have under one key.
    pub fn merge(&mut self, other: &Self) {
        for (key, value) in other {
            match (self.lookup(key).and_then(Value::as_map), value.as_map()) {
                (Some(ours), Some(theirs)) => {
                    let mut merged = ours.clone();
                    merged.merge(theirs);
                    self.insert(key.clone(), merged)
                }
                _ => self.insert(key.clone(), value.clone()),
            };
        }
    }

    /// [`Map::merge`] or [`Map::overlay`], as Ansible's `hash_behaviour` chooses.
    pub fn combine(&mut self, other: &Self, merges: bool) {
        if merges {
            self.merge(other);
        } else {
            self.overlay(other);
        }
    }
}

impl PartialEq for Map {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.entries() == other.entries()
    }
}

impl fmt::Debug for Map {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.entries().fmt(out)
    }
}

impl<K: Into<Value>, V: Into<Value>> Extend<(K, V)> for Map {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, entries: I) {
        self.entries_mut().extend(
            entries
                .into_iter()
                .map(|(key, value)| (key.into(), value.into())),
        );
    }
}

impl<K: Into<Value>, V: Into<Value>> FromIterator<(K, V)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut map = Self::new();
        map.extend(entries);
        map
    }
}

impl IntoIterator for Map {
    type Item = (Value, Value);
    type IntoIter = indexmap::map::IntoIter<Value, Value>;

    fn into_iter(mut self) -> Self::IntoIter {
        std::mem::take(self.entries_mut()).into_iter()
    }
}

impl<'a> IntoIterator for &'a Map {
    type Item = (&'a Value, &'a Value);
    type IntoIter = indexmap::map::Iter<'a, Value, Value>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
