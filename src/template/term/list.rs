//! A list that is shared with its variable until a template changes it.

use std::collections::BTreeMap;
use std::sync::Arc;

use gatewright_data::{Kind, Value};
use parking_lot::Mutex;

use super::{Term, is_worth_keeping, release::release};
use crate::template::problem::Result;
use crate::template::{Scope, limits};

/// Clones are the same list, as in Python.
#[derive(Clone)]
pub(in crate::template) struct List(Arc<Inner>);

struct Inner {
    source: Option<Source>,
    is_tuple: bool,
    state: Mutex<State>,
}

struct Source {
    items: Arc<Vec<Value>>,
    scope: Option<Scope>,
}

enum State {
    /// The source's items that have been rendered, or that may have been changed.
    Read(BTreeMap<usize, Term>),
    Own(Vec<Term>),
}

impl List {
    pub(super) fn shared(items: &Arc<Vec<Value>>, scope: Option<&Scope>) -> Self {
        Self(Arc::new(Inner {
            source: Some(Source {
                items: Arc::clone(items),
                scope: scope.cloned(),
            }),
            is_tuple: false,
            state: Mutex::new(State::Read(BTreeMap::new())),
        }))
    }

    pub(super) fn tuple(items: Vec<Term>) -> Self {
        Self::own(items, true)
    }

    fn own(items: Vec<Term>, is_tuple: bool) -> Self {
        Self(Arc::new(Inner {
            source: None,
            is_tuple,
            state: Mutex::new(State::Own(items)),
        }))
    }

    pub(in crate::template) fn is_tuple(&self) -> bool {
        self.0.is_tuple
    }

    pub(in crate::template) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(in crate::template) fn len(&self) -> usize {
        match (&*self.0.state.lock(), &self.0.source) {
            (State::Own(items), _) => items.len(),
            (_, source) => source.as_ref().map_or(0, |source| source.items.len()),
        }
    }

    pub(in crate::template) fn get(&self, index: usize) -> Option<Term> {
        match &*self.0.state.lock() {
            State::Own(items) => return items.get(index).cloned(),
            State::Read(read) if read.contains_key(&index) => return read.get(&index).cloned(),
            State::Read(_) => {}
        }
        let source = self.0.source.as_ref()?;
        let raw = source.items.get(index)?;
        let term = Term::lazy(raw, source.scope.as_ref());
        if is_worth_keeping(raw)
            && let State::Read(read) = &mut *self.0.state.lock()
        {
            read.insert(index, term.clone());
        }
        Some(term)
    }

    pub(in crate::template) fn to_vec(&self) -> Vec<Term> {
        if let State::Own(items) = &*self.0.state.lock() {
            return items.clone();
        }
        (0..self.len()).filter_map(|at| self.get(at)).collect()
    }

    /// A list with the same items, which can be changed apart from this one.
    pub(in crate::template) fn copy(&self) -> Self {
        match self.untouched() {
            Some(Source { items, scope }) => Self::shared(items, scope.as_ref()),
            None => self.to_vec().into(),
        }
    }

    /// Changes the list in place. `change` must not read a term: that could be this list.
    pub(in crate::template) fn change<T>(&self, change: impl FnOnce(&mut Vec<Term>) -> T) -> T {
        if let State::Own(items) = &mut *self.0.state.lock() {
            return change(items);
        }
        let mut items = self.to_vec();
        let result = change(&mut items);
        *self.0.state.lock() = State::Own(items);
        result
    }

    /// The source's items, if they need no rendering and none can have been changed.
    pub(super) fn as_data(&self) -> Option<&[Value]> {
        let source = self.untouched()?;
        let whole = Value::from(Kind::List(Arc::clone(&source.items)));
        let is_data = |scope: &Scope| scope.is_finished(&whole);
        let is_data = source.scope.as_ref().is_none_or(is_data);
        is_data.then_some(source.items.as_slice())
    }

    pub(super) fn holds_a_failure(&self) -> bool {
        matches!(&*self.0.state.lock(), State::Own(items) if items.iter().any(Term::has_failed))
    }

    pub(super) fn is_built_of_scalars(&self) -> bool {
        let is_scalar = |item: &Term| item.kind().is_some() && !item.is_omit();
        let state = self.0.state.lock();
        !self.0.is_tuple && matches!(&*state, State::Own(items) if items.iter().all(is_scalar))
    }

    fn untouched(&self) -> Option<&Source> {
        let is_untouched = matches!(&*self.0.state.lock(), State::Read(read) if read.is_empty());
        self.0.source.as_ref().filter(|_| is_untouched)
    }

    pub(super) fn value(&self) -> Result<Value> {
        if let Some(Source { items, scope }) = self.untouched() {
            let whole = Kind::List(Arc::clone(items)).into();
            return match scope {
                Some(scope) => scope.finish(&whole),
                None => Ok(whole),
            };
        }
        limits::make_items(self.len())?;
        let items = self.to_vec().into_iter().filter(|item| !item.is_omit());
        items.map(|item| item.value()).collect()
    }
}

impl From<Vec<Term>> for List {
    fn from(items: Vec<Term>) -> Self {
        Self::own(items, false)
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        match self.state.get_mut() {
            State::Own(items) => release(std::mem::take(items)),
            State::Read(read) if !read.is_empty() => {
                release(std::mem::take(read).into_values().collect())
            }
            _ => {}
        }
    }
}
