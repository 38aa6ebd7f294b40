//! A mapping that keeps its order. Keys are values: `80` and `'80'` differ, and each has an origin.

use indexmap::{Equivalent, IndexMap};

use crate::Value;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Map(IndexMap<Value, Value>);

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

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(&Name(name))
    }

    /// The value under a key of any type.
    pub fn lookup(&self, key: &Value) -> Option<&Value> {
        self.0.get(key)
    }

    /// The key as it was written, with its origin, and the value.
    pub fn entry(&self, name: &str) -> Option<(&Value, &Value)> {
        self.0.get_key_value(&Name(name))
    }

    pub fn contains(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// Sets a value. A key that is already there keeps its position.
    pub fn insert(&mut self, key: impl Into<Value>, value: impl Into<Value>) -> Option<Value> {
        self.0.insert(key.into(), value.into())
    }

    pub fn remove(&mut self, name: &str) -> Option<Value> {
        self.0.shift_remove(&Name(name))
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&Value, &Value) -> bool) {
        self.0.retain(|key, value| keep(key, value));
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> indexmap::map::Iter<'_, Value, Value> {
        self.0.iter()
    }

    pub fn keys(&self) -> indexmap::map::Keys<'_, Value, Value> {
        self.0.keys()
    }

    pub fn values(&self) -> indexmap::map::Values<'_, Value, Value> {
        self.0.values()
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

impl<K: Into<Value>, V: Into<Value>> Extend<(K, V)> for Map {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, entries: I) {
        self.0.extend(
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

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'a> IntoIterator for &'a Map {
    type Item = (&'a Value, &'a Value);
    type IntoIter = indexmap::map::Iter<'a, Value, Value>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
