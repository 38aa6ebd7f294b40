//! A mapping that shares its entries with its variable, and with the mapping that it was made from.

use std::collections::HashMap;
use std::mem::take;
use std::sync::Arc;

use gatewright_data::persistent::{MIN_SHARED_LEN, Patch};
use gatewright_data::{Kind, Map, Value};
use indexmap::IndexMap;
use parking_lot::Mutex;

use super::release::release;
use super::snapshot::{self, Snapshot};
use super::{Term, is_same_collection, is_worth_keeping};
use crate::error::Result;
use crate::{Scope, limits};

pub(crate) type Entries = IndexMap<Value, Term>;

/// Clones are the same mapping, as in Python.
#[derive(Clone)]
pub(crate) struct Dict(Arc<Inner>);

struct Inner {
    /// What it was read from. This stays known when the entries have all been copied.
    source: Option<Arc<Source>>,
    /// Made by a filter or a method. In any other, a value may be undefined until it is read.
    is_computed: bool,
    state: Mutex<State>,
}

/// Cheap to clone, and a clone can be changed apart from the original.
#[derive(Clone)]
struct State {
    base: Base,
    patch: Patch<Term>,
}

#[derive(Clone)]
enum Base {
    Terms(Arc<Entries>),
    Source(Arc<Source>),
}

/// A mapping from outside the template.
struct Source {
    content: Content,
    /// The entries that have been rendered, or that may have been changed.
    read: Mutex<HashMap<Value, Term>>,
}

enum Content {
    Map(Arc<Map>, Option<Scope>),
    /// `hostvars`.
    Hosts(Scope),
    /// `vars`, or one host of `hostvars`.
    Variables(Scope),
}

impl Dict {
    pub(super) fn shared(map: &Arc<Map>, scope: Option<&Scope>) -> Self {
        Self::over(Content::Map(Arc::clone(map), scope.cloned()))
    }

    pub(crate) fn hosts(scope: &Scope) -> Self {
        Self::over(Content::Hosts(scope.clone()))
    }

    pub(crate) fn variables(scope: &Scope) -> Self {
        Self::over(Content::Variables(scope.clone()))
    }

    pub(crate) fn literal(entries: Entries) -> Self {
        Self(Arc::new(Inner {
            source: None,
            is_computed: false,
            state: Mutex::new(entries.into()),
        }))
    }

    fn computed(state: State) -> Self {
        Self(Arc::new(Inner {
            source: None,
            is_computed: true,
            state: Mutex::new(state),
        }))
    }

    fn over(content: Content) -> Self {
        let read = Mutex::default();
        let source = Arc::new(Source { content, read });
        Self(Arc::new(Inner {
            source: Some(Arc::clone(&source)),
            is_computed: false,
            state: Mutex::new(State {
                base: Base::Source(source),
                patch: Patch::default(),
            }),
        }))
    }

    /// The entries as they are now. No lock is held while they are read: that could read this one.
    fn state(&self) -> State {
        self.0.state.lock().clone()
    }

    fn content(&self) -> Option<&Content> {
        self.0.source.as_ref().map(|source| &source.content)
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn len(&self) -> usize {
        let State { base, patch } = self.state();
        base.len() + patch.new_keys()
    }

    pub(crate) fn keys(&self) -> Vec<Value> {
        let State { base, patch } = self.state();
        let mut keys = base.keys();
        let patched = patch.iter().map(|(key, _)| key);
        keys.extend(patched.filter(|key| !base.contains(key)).cloned());
        keys
    }

    pub(crate) fn contains(&self, key: &Value) -> bool {
        let State { base, patch } = self.state();
        patch.get(key).is_some() || base.contains(key)
    }

    pub(crate) fn report_missing_key(&self) {
        if let Some(Content::Map(map, Some(scope))) = self.content() {
            scope.variables.on_missing_key(map);
        }
    }

    pub(crate) fn field(&self, name: &str) -> Option<Term> {
        self.get(&name.into())
    }

    pub(crate) fn get(&self, key: &Value) -> Option<Term> {
        let State { base, patch } = self.state();
        patch.get(key).cloned().or_else(|| match base {
            Base::Terms(entries) => entries.get(key).cloned(),
            Base::Source(source) => source.get(key),
        })
    }

    pub(crate) fn entries(&self) -> Entries {
        let State { base, patch } = self.state();
        let mut entries = match &base {
            Base::Terms(entries) => Entries::clone(entries),
            Base::Source(source) => {
                let entry = |key: Value| source.get(&key).map(|term| (key, term));
                base.keys().into_iter().filter_map(entry).collect()
            }
        };
        entries.extend(patch.iter().cloned());
        entries
    }

    /// A mapping with the same entries, which can be changed apart from this one.
    pub(crate) fn copy(&self) -> Result<Self> {
        let state = self.state();
        if state.base.can_be_patched() {
            return Ok(Self::computed(state));
        }
        limits::make_items(self.len())?;
        Ok(self.entries().into())
    }

    /// Changes the mapping in place. `change` must not read a term: that could be this mapping.
    pub(crate) fn change<T>(&self, change: impl FnOnce(&mut Entries) -> T) -> T {
        if let Some(entries) = self.0.state.lock().unshared() {
            return change(entries);
        }
        limits::charge(self.len());
        let mut entries = self.entries();
        let result = change(&mut entries);
        *self.0.state.lock() = entries.into();
        result
    }

    pub(crate) fn insert(&self, key: impl Into<Value>, term: impl Into<Term>) {
        let (key, term) = (key.into(), term.into());
        let mut state = self.0.state.lock();
        if state.unshared().is_none() && state.base.can_be_patched() {
            limits::charge(limits::STEPS_PER_SHARED_CHANGE);
            let is_in_base = state.base.contains(&key);
            return state.patch.insert(key, term, is_in_base);
        }
        drop(state);
        self.change(|entries| entries.insert(key, term));
    }

    pub(super) fn holds_a_failure(&self) -> bool {
        if !self.0.is_computed {
            return false;
        }
        let State { base, patch } = self.state();
        let fails = |(key, term): (&Value, &Term)| term.has_failed() && patch.get(key).is_none();
        patch.iter().any(|(_, term)| term.has_failed())
            || matches!(&base, Base::Terms(entries) if entries.iter().any(fails))
    }

    pub(super) fn value(&self) -> Result<Value> {
        let State { base, patch } = self.state();
        if let Base::Source(source) = &base
            && let Content::Map(map, scope) = &source.content
        {
            if patch.is_empty() && source.read.lock().is_empty() {
                let whole = Kind::Map(Arc::clone(map)).into();
                return match scope {
                    Some(scope) => scope.finish(&whole),
                    None => Ok(whole),
                };
            }
            let omits = patch.iter().any(|(_, term)| term.is_omit());
            if map.summary().is_plain && !omits {
                return source.rebuild(map, &patch, Term::value);
            }
        }
        let entries = self.entries();
        limits::make_items(entries.len())?;
        let mut map = Map::new();
        for (key, term) in entries.into_iter().filter(|(_, term)| !term.is_omit()) {
            let value = match (term.value(), self.content(), key.as_str()) {
                // One variable that only a play completes must not hide all of a host's others.
                (Err(error), Some(Content::Variables(scope)), Some(name))
                    if error.is_undefined() =>
                {
                    scope.unrendered(name).unwrap_or_default().with_trust(false)
                }
                (value, ..) => value?,
            };
            map.insert(key, value);
        }
        Ok(map.into())
    }

    pub(super) fn snapshot(&self, snapshot: &Snapshot) -> Result<Value> {
        let State { base, patch } = self.state();
        let Base::Source(source) = base else {
            let entry = |(key, term): (Value, Term)| Ok((key, snapshot.of(&term)?));
            let map: Result<Map> = self.entries().into_iter().map(entry).collect();
            return map.map(Value::from);
        };
        let Content::Map(map, scope) = &source.content else {
            return Err(snapshot::impossible());
        };
        snapshot.check_source(map.summary().is_plain, scope.as_ref())?;
        source.rebuild(map, &patch, |term| snapshot.of(term))
    }
}

impl State {
    /// All the entries, if they are one table that no other mapping has.
    fn unshared(&mut self) -> Option<&mut Entries> {
        match &mut self.base {
            Base::Terms(entries) if self.patch.is_empty() => Arc::get_mut(entries),
            _ => None,
        }
    }
}

impl Base {
    /// Whether it is long, and copying it would render nothing.
    fn can_be_patched(&self) -> bool {
        match self {
            Self::Terms(entries) => entries.len() >= MIN_SHARED_LEN,
            Self::Source(source) => match &source.content {
                Content::Map(map, _) => map.len() >= MIN_SHARED_LEN && map.summary().is_plain,
                Content::Hosts(_) | Content::Variables(_) => false,
            },
        }
    }

    fn len(&self) -> usize {
        match self {
            Self::Terms(entries) => entries.len(),
            Self::Source(source) => match &source.content {
                Content::Map(map, _) => map.len(),
                Content::Hosts(scope) => scope.host_names().as_list().map_or(0, <[_]>::len),
                Content::Variables(scope) => scope.names().len(),
            },
        }
    }

    fn keys(&self) -> Vec<Value> {
        match self {
            Self::Terms(entries) => entries.keys().cloned().collect(),
            Self::Source(source) => match &source.content {
                Content::Map(map, _) => map.keys().map(as_data).collect(),
                Content::Hosts(scope) => scope.host_names().as_list().unwrap_or_default().to_vec(),
                Content::Variables(scope) => scope.names().into_iter().map(Value::from).collect(),
            },
        }
    }

    fn contains(&self, key: &Value) -> bool {
        match self {
            Self::Terms(entries) => entries.contains_key(key),
            Self::Source(source) => match (&source.content, key.as_str()) {
                (Content::Map(map, _), _) => map.lookup(key).is_some(),
                (Content::Variables(scope), Some(name)) => scope.unrendered(name).is_some(),
                _ => source.get(key).is_some(),
            },
        }
    }
}

impl Source {
    fn get(&self, key: &Value) -> Option<Term> {
        if let Some(known) = self.read.lock().get(key) {
            return Some(known.clone());
        }
        match &self.content {
            Content::Map(map, scope) => Some(self.read(key, map.lookup(key)?, scope.as_ref())),
            Content::Variables(scope) => {
                let name = key.as_str()?;
                match scope.unrendered(name) {
                    Some(raw) => Some(self.read(key, &raw, Some(scope))),
                    None => (name == "hostvars").then(|| Dict::hosts(scope).into()),
                }
            }
            Content::Hosts(scope) => Some(Dict::variables(&scope.host(key.as_str()?)?).into()),
        }
    }

    fn read(&self, key: &Value, raw: &Value, scope: Option<&Scope>) -> Term {
        let term = Term::lazy(raw, scope);
        if is_worth_keeping(raw) {
            self.read.lock().insert(key.clone(), term.clone());
        }
        term
    }

    /// `map` under `patch`, with what the template has made of the entries that it read.
    fn rebuild(
        &self,
        map: &Arc<Map>,
        patch: &Patch<Term>,
        convert: impl Fn(&Term) -> Result<Value>,
    ) -> Result<Value> {
        let read = self.read.lock().clone();
        let read = read.into_iter().filter(|(key, _)| patch.get(key).is_none());
        let mut changes = Vec::new();
        for (key, term) in read.chain(patch.iter().cloned()) {
            let (raw, value) = (map.lookup(&key), convert(&term)?);
            if !raw.is_some_and(|raw| is_same_collection(raw, &value)) {
                changes.push((key, value));
            }
        }
        if changes.is_empty() {
            return Ok(Kind::Map(Arc::clone(map)).into());
        }
        limits::extend_shared(changes.len())?;
        Ok(map.patched(changes).into())
    }
}

/// A key is never a template, and must not become one as the item of a loop.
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

impl From<Entries> for State {
    fn from(entries: Entries) -> Self {
        Self {
            base: Base::Terms(Arc::new(entries)),
            patch: Patch::default(),
        }
    }
}

impl From<Entries> for Dict {
    fn from(entries: Entries) -> Self {
        Self::computed(entries.into())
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
        let state = self.state.get_mut();
        if !state.patch.is_empty() {
            release(take(&mut state.patch));
        }
        if let Some(entries) = state.unshared() {
            release(take(entries));
        }
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        if !self.read.get_mut().is_empty() {
            release(take(self.read.get_mut()));
        }
    }
}
