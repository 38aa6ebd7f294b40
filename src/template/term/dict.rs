//! A mapping that is shared with its variable until a template changes it.

use std::collections::HashMap;
use std::sync::Arc;

use gatewright_data::{Kind, Map, Value};
use indexmap::IndexMap;
use parking_lot::Mutex;

use super::{Term, is_worth_keeping, release::release};
use crate::template::problem::Result;
use crate::template::{Scope, limits};

pub(in crate::template) type Entries = IndexMap<Value, Term>;

/// Clones are the same mapping, as in Python.
#[derive(Clone)]
pub(in crate::template) struct Dict(Arc<Inner>);

struct Inner {
    source: Source,
    state: Mutex<State>,
}

enum Source {
    Nothing,
    /// Written out in a template, where a value may be undefined until it is read.
    Literal,
    Map(Arc<Map>, Option<Scope>),
    /// `hostvars`.
    Hosts(Scope),
    /// `vars`, or one host of `hostvars`.
    Variables(Scope),
}

enum State {
    /// The source's entries that have been rendered, or that may have been changed.
    Read(HashMap<Value, Term>),
    Own(Entries),
}

impl Dict {
    pub(super) fn shared(map: &Arc<Map>, scope: Option<&Scope>) -> Self {
        Self::over(Source::Map(Arc::clone(map), scope.cloned()))
    }

    pub(in crate::template) fn hosts(scope: &Scope) -> Self {
        Self::over(Source::Hosts(scope.clone()))
    }

    pub(in crate::template) fn variables(scope: &Scope) -> Self {
        Self::over(Source::Variables(scope.clone()))
    }

    pub(in crate::template) fn literal(entries: Entries) -> Self {
        Self(Arc::new(Inner {
            source: Source::Literal,
            state: Mutex::new(State::Own(entries)),
        }))
    }

    fn over(source: Source) -> Self {
        let state = Mutex::new(State::Read(HashMap::new()));
        Self(Arc::new(Inner { source, state }))
    }

    pub(in crate::template) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(in crate::template) fn len(&self) -> usize {
        if let State::Own(entries) = &*self.0.state.lock() {
            return entries.len();
        }
        match &self.0.source {
            Source::Map(map, _) => map.len(),
            Source::Hosts(scope) => scope.variables.host_names().as_list().map_or(0, <[_]>::len),
            _ => self.keys().len(),
        }
    }

    pub(in crate::template) fn keys(&self) -> Vec<Value> {
        if let State::Own(entries) = &*self.0.state.lock() {
            return entries.keys().cloned().collect();
        }
        match &self.0.source {
            Source::Nothing | Source::Literal => Vec::new(),
            // A key is never a template, and must not become one as the item of a loop.
            Source::Map(map, _) => map.keys().map(as_data).collect(),
            Source::Hosts(scope) => {
                let names = scope.variables.host_names();
                names.as_list().unwrap_or_default().to_vec()
            }
            Source::Variables(scope) => {
                let names = scope.variables.names();
                names.into_iter().map(Value::from).collect()
            }
        }
    }

    pub(in crate::template) fn contains(&self, key: &Value) -> bool {
        if let State::Own(entries) = &*self.0.state.lock() {
            return entries.contains_key(key);
        }
        match (&self.0.source, key.as_str()) {
            (Source::Map(map, _), _) => map.lookup(key).is_some(),
            (Source::Variables(scope), Some(name)) => scope.variables.get(name).is_some(),
            _ => self.get(key).is_some(),
        }
    }

    pub(in crate::template) fn report_missing_key(&self) {
        if let Source::Map(map, Some(scope)) = &self.0.source {
            scope.variables.on_missing_key(map);
        }
    }

    pub(in crate::template) fn field(&self, name: &str) -> Option<Term> {
        self.get(&name.into())
    }

    pub(in crate::template) fn get(&self, key: &Value) -> Option<Term> {
        match &*self.0.state.lock() {
            State::Own(entries) => return entries.get(key).cloned(),
            State::Read(read) if read.contains_key(key) => return read.get(key).cloned(),
            State::Read(_) => {}
        }
        match &self.0.source {
            Source::Nothing | Source::Literal => None,
            Source::Map(map, scope) => Some(self.read(key, map.lookup(key)?, scope.as_ref())),
            Source::Variables(scope) => {
                let name = key.as_str()?;
                match scope.variables.get(name) {
                    Some(raw) => Some(self.read(key, &raw, Some(scope))),
                    None => (name == "hostvars").then(|| Self::hosts(scope).into()),
                }
            }
            Source::Hosts(scope) => {
                let host = scope.variables.host(key.as_str()?)?;
                Some(Self::variables(&scope.templar.scope(host)).into())
            }
        }
    }

    fn read(&self, key: &Value, raw: &Value, scope: Option<&Scope>) -> Term {
        let term = Term::lazy(raw, scope);
        if is_worth_keeping(raw)
            && let State::Read(read) = &mut *self.0.state.lock()
        {
            read.insert(key.clone(), term.clone());
        }
        term
    }

    pub(in crate::template) fn entries(&self) -> Entries {
        if let State::Own(entries) = &*self.0.state.lock() {
            return entries.clone();
        }
        let entry = |key: Value| self.get(&key).map(|term| (key, term));
        self.keys().into_iter().filter_map(entry).collect()
    }

    /// Changes the mapping in place. `change` must not read a term: that could be this mapping.
    pub(in crate::template) fn change<T>(&self, change: impl FnOnce(&mut Entries) -> T) -> T {
        if let State::Own(entries) = &mut *self.0.state.lock() {
            return change(entries);
        }
        let mut entries = self.entries();
        let result = change(&mut entries);
        *self.0.state.lock() = State::Own(entries);
        result
    }

    pub(in crate::template) fn insert(&self, key: impl Into<Value>, term: impl Into<Term>) {
        self.change(|entries| entries.insert(key.into(), term.into()));
    }

    pub(super) fn holds_a_failure(&self) -> bool {
        match (&self.0.source, &*self.0.state.lock()) {
            (Source::Nothing, State::Own(entries)) => entries.values().any(Term::has_failed),
            _ => false,
        }
    }

    pub(super) fn value(&self) -> Result<Value> {
        let is_untouched = matches!(&*self.0.state.lock(), State::Read(read) if read.is_empty());
        if let (Source::Map(map, scope), true) = (&self.0.source, is_untouched) {
            let whole = Kind::Map(Arc::clone(map)).into();
            return match scope {
                Some(scope) => scope.finish(&whole),
                None => Ok(whole),
            };
        }
        let entries = self.entries();
        limits::make_items(entries.len())?;
        let mut map = Map::new();
        for (key, term) in entries.into_iter().filter(|(_, term)| !term.is_omit()) {
            let value = match (term.value(), &self.0.source, key.as_str()) {
                // One variable that only a play completes must not hide all of a host's others.
                (Err(problem), Source::Variables(scope), Some(name)) if problem.is_undefined() => {
                    let raw = scope.variables.get(name);
                    raw.unwrap_or_default().with_trust(false)
                }
                (value, ..) => value?,
            };
            map.insert(key, value);
        }
        Ok(map.into())
    }
}

fn as_data(key: &Value) -> Value {
    if key.is_template() {
        key.with_trust(false)
    } else {
        key.clone()
    }
}

impl Default for Dict {
    fn default() -> Self {
        Entries::new().into()
    }
}

impl From<Entries> for Dict {
    fn from(entries: Entries) -> Self {
        Self(Arc::new(Inner {
            source: Source::Nothing,
            state: Mutex::new(State::Own(entries)),
        }))
    }
}

impl<K: Into<Value>, T: Into<Term>> FromIterator<(K, T)> for Dict {
    fn from_iter<I: IntoIterator<Item = (K, T)>>(entries: I) -> Self {
        let entry = |(key, term): (K, T)| (key.into(), term.into());
        entries.into_iter().map(entry).collect::<Entries>().into()
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        match self.state.get_mut() {
            State::Own(entries) => release(std::mem::take(entries).into_values().collect()),
            State::Read(read) if !read.is_empty() => {
                release(std::mem::take(read).into_values().collect())
            }
            _ => {}
        }
    }
}
