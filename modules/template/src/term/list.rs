//! A list that shares its items with its variable, and with the lists that it was made from.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Arc;

use gatewright_data::persistent::{Ends, MIN_SHARED_LEN, Place};
use gatewright_data::{Kind, List as Values, Value};
use parking_lot::Mutex;

use super::release::release;
use super::snapshot::Snapshot;
use super::{Term, is_same_collection, is_worth_keeping};
use crate::error::Result;
use crate::{Scope, limits};

/// Clones are the same list, as in Python.
#[derive(Clone)]
pub(crate) struct List(Arc<Inner>);

struct Inner {
    is_tuple: bool,
    items: Mutex<Items>,
}

/// Cheap to clone, and a clone can be changed apart from the original.
#[derive(Clone)]
struct Items {
    middle: Middle,
    ends: Ends<Term>,
}

#[derive(Clone)]
enum Middle {
    Terms(Arc<Vec<Term>>),
    Source(Arc<Source>),
}

/// A list from outside the template.
struct Source {
    values: Arc<Values>,
    scope: Option<Scope>,
    /// The items that have been rendered, or that may have been changed.
    read: Mutex<BTreeMap<usize, Term>>,
}

impl List {
    pub(super) fn shared(values: &Arc<Values>, scope: Option<&Scope>) -> Self {
        if values.is_tuple() {
            return Self::tuple(values.iter().map(|it| Term::lazy(it, scope)).collect());
        }
        Self::new(Source::new(values, scope).into(), false)
    }

    pub(super) fn tuple(items: Vec<Term>) -> Self {
        Self::new(items.into(), true)
    }

    /// A list that is likely to be extended and searched: as data, if its items are scalars.
    pub(crate) fn searchable(items: Vec<Term>) -> Self {
        match items.iter().map(plain_scalar).collect::<Option<Values>>() {
            Some(values) => Self::shared(&Arc::new(values), None),
            None => items.into(),
        }
    }

    fn new(items: Items, is_tuple: bool) -> Self {
        let items = Mutex::new(items);
        Self(Arc::new(Inner { is_tuple, items }))
    }

    /// The items as they are now. No lock is held while they are read: that could read this list.
    fn items(&self) -> Items {
        self.0.items.lock().clone()
    }

    pub(crate) fn is_tuple(&self) -> bool {
        self.0.is_tuple
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn len(&self) -> usize {
        self.0.items.lock().len()
    }

    pub(crate) fn get(&self, index: usize) -> Option<Term> {
        let Items { middle, ends } = self.items();
        match (ends.locate(index, middle.len())?, middle) {
            (Place::End(term), _) => Some(term.clone()),
            (Place::Middle(index), Middle::Terms(terms)) => terms.get(index).cloned(),
            (Place::Middle(index), Middle::Source(source)) => {
                Some(source.read(index, &source.values.value_at(index)?))
            }
        }
    }

    /// A list that is past the limit gives no items, and fails the whole evaluation.
    pub(crate) fn to_vec(&self) -> Vec<Term> {
        let items = self.items();
        if limits::check_items(items.len()).is_err() {
            return Vec::new();
        }
        let mut terms = Vec::with_capacity(items.len());
        terms.extend(items.ends.front().cloned());
        match &items.middle {
            Middle::Terms(middle) => terms.extend_from_slice(middle),
            Middle::Source(source) => {
                let values = source.values.values().enumerate();
                terms.extend(values.map(|(index, raw)| source.read(index, &raw)));
            }
        }
        terms.extend(items.ends.back().cloned());
        terms
    }

    /// A list with the same items, which can be changed apart from this one.
    pub(crate) fn copy(&self) -> Self {
        Self::new(self.items(), false)
    }

    /// `self + other`.
    pub(crate) fn concat(&self, other: &Self) -> Result<Self> {
        let (first, second) = (self.len(), other.len());
        limits::check_items(first + second)?;
        if self.is_tuple() || first.max(second) < MIN_SHARED_LEN {
            limits::make_items(first + second)?;
            let items = [self.to_vec(), other.to_vec()].concat();
            return Ok(Self::new(items.into(), self.is_tuple()));
        }
        if first >= second {
            self.extended(Vec::new(), other.to_vec())
        } else {
            other.extended(self.to_vec(), Vec::new())
        }
    }

    /// A new list that shares this one's items, between `front` and `back`.
    pub(super) fn extended(&self, front: Vec<Term>, back: Vec<Term>) -> Result<Self> {
        let added = front.len() + back.len();
        limits::extend_shared(added)?;
        // Scalars become data, which has an index. The few newest stay apart, for `unique` to check.
        let mut items = self.items();
        if added < MIN_SHARED_LEN {
            items = items.with_scalars_as_data()?;
        }
        items.ends.extend(front, back);
        if added >= MIN_SHARED_LEN {
            items = items.with_scalars_as_data()?;
        }
        Ok(Self::new(items, false))
    }

    /// Adds items at the end, in place.
    pub(crate) fn push_all(&self, more: Vec<Term>) -> Result<()> {
        let mut items = self.0.items.lock();
        limits::check_items(items.len() + more.len())?;
        if let Some(terms) = items.unshared() {
            terms.extend(more);
            return Ok(());
        }
        limits::extend_shared(more.len())?;
        items.ends.extend(Vec::new(), more);
        Ok(())
    }

    /// Changes the list in place. `change` must not read a term: that could be this list.
    pub(crate) fn change<T>(&self, change: impl FnOnce(&mut Vec<Term>) -> T) -> Result<T> {
        if let Some(terms) = self.0.items.lock().unshared() {
            return Ok(change(terms));
        }
        limits::make_items(self.len())?;
        let mut terms = self.to_vec();
        let result = change(&mut terms);
        *self.0.items.lock() = terms.into();
        Ok(result)
    }

    /// The list as plain data from outside, and the terms that were appended to that.
    pub(super) fn to_data_and_rest(&self) -> Option<(Arc<Values>, Vec<Term>)> {
        let items = self.items();
        let source = items.plain_source()?;
        if items.ends.front().next().is_some() {
            return None;
        }
        limits::charge(items.ends.len() / 16);
        let rest = items.ends.back().cloned().collect();
        Some((Arc::clone(&source.values), rest))
    }

    /// Whether it was made by adding to a long list.
    pub(crate) fn is_extended(&self) -> bool {
        !self.0.items.lock().ends.is_empty()
    }

    pub(super) fn without_ends(&self) -> Self {
        Self::new(self.items().middle.into(), false)
    }

    pub(super) fn holds_a_failure(&self) -> bool {
        self.items().own_terms().any(Term::has_failed)
    }

    pub(super) fn is_built_of_scalars(&self) -> bool {
        let is_scalar = |item: &Term| item.kind().is_some() && !item.is_omit();
        let items = self.items();
        let is_built = matches!(items.middle, Middle::Terms(_));
        is_built && !self.is_tuple() && items.own_terms().all(is_scalar)
    }

    pub(super) fn value(&self) -> Result<Value> {
        let items = self.items();
        if let Some(source) = items.untouched() {
            let whole = Kind::List(Arc::clone(&source.values)).into();
            return match &source.scope {
                Some(scope) => scope.finish(&whole),
                None => Ok(whole),
            };
        }
        if let Middle::Source(source) = &items.middle
            && source.is_plain()
        {
            return source.rebuild(&items.ends, Term::value);
        }
        limits::make_items(items.len())?;
        convert_all(self.to_vec().iter(), Term::value).map(Value::from)
    }

    pub(super) fn snapshot(&self, snapshot: &Snapshot) -> Result<Value> {
        let (items, convert) = (self.items(), |term: &Term| snapshot.of(term));
        if let Middle::Source(source) = &items.middle {
            snapshot.check_source(source.is_plain(), source.scope.as_ref())?;
            return source.rebuild(&items.ends, convert);
        }
        let values = convert_all(items.own_terms(), convert)?;
        if self.is_tuple() {
            return Ok(Values::tuple(values).into());
        }
        Ok(values.into())
    }
}

impl Items {
    fn len(&self) -> usize {
        self.middle.len() + self.ends.len()
    }

    /// The items that do not come from a source, in order.
    fn own_terms(&self) -> impl Iterator<Item = &Term> {
        let middle = match &self.middle {
            Middle::Terms(terms) => terms.as_slice(),
            Middle::Source(_) => &[],
        };
        self.ends.front().chain(middle).chain(self.ends.back())
    }

    /// All the items, if they are one vector that no other list has.
    fn unshared(&mut self) -> Option<&mut Vec<Term>> {
        match &mut self.middle {
            Middle::Terms(terms) if self.ends.is_empty() => Arc::get_mut(terms),
            _ => None,
        }
    }

    /// The source, if none of its items can have been changed.
    fn unread_source(&self) -> Option<&Source> {
        match &self.middle {
            Middle::Source(source) if source.read.lock().is_empty() => Some(source),
            _ => None,
        }
    }

    fn untouched(&self) -> Option<&Source> {
        self.unread_source().filter(|_| self.ends.is_empty())
    }

    fn plain_source(&self) -> Option<&Source> {
        self.unread_source().filter(|source| source.is_plain())
    }

    /// The same items as one source, if they are all plain scalars.
    fn with_scalars_as_data(self) -> Result<Self> {
        let is_flat = |source: &&Source| source.values.summary().depth == 1;
        let source = self.plain_source().filter(is_flat);
        if matches!(self.middle, Middle::Source(_)) && (source.is_none() || self.ends.is_empty()) {
            return Ok(self);
        }
        let mut front: Vec<_> = self.own_terms().map_while(plain_scalar).collect();
        limits::make_items(front.len())?;
        let values = match source {
            Some(source) if front.len() == self.ends.len() => {
                let back = front.split_off(self.ends.front().count());
                source.values.extended(front, back)
            }
            None if front.len() == self.len() => front.into(),
            _ => return Ok(self),
        };
        Ok(Source::new(&Arc::new(values), None).into())
    }
}

impl Middle {
    fn len(&self) -> usize {
        match self {
            Self::Terms(terms) => terms.len(),
            Self::Source(source) => source.values.len(),
        }
    }
}

impl Source {
    fn new(values: &Arc<Values>, scope: Option<&Scope>) -> Self {
        Self {
            values: Arc::clone(values),
            scope: scope.cloned(),
            read: Mutex::default(),
        }
    }

    fn is_plain(&self) -> bool {
        self.values.summary().is_plain
    }

    fn read(&self, index: usize, raw: &Value) -> Term {
        if !is_worth_keeping(raw) {
            return Term::Scalar(raw.clone());
        }
        if let Some(known) = self.read.lock().get(&index) {
            return known.clone();
        }
        let term = Term::lazy(raw, self.scope.as_ref());
        self.read.lock().insert(index, term.clone());
        term
    }

    /// The source between `ends`, with what the template has made of the items that it read.
    fn rebuild(
        &self,
        ends: &Ends<Term>,
        convert: impl Fn(&Term) -> Result<Value> + Copy,
    ) -> Result<Value> {
        let front = convert_all(ends.front(), convert)?;
        let read = self.read.lock().clone();
        let mut changed = BTreeMap::new();
        for (index, term) in read {
            let (raw, value) = (self.values.value_at(index), convert(&term)?);
            if !raw.is_some_and(|raw| is_same_collection(&raw, &value)) {
                changed.insert(index, value);
            }
        }
        let back = convert_all(ends.back(), convert)?;
        let mut values = Arc::clone(&self.values);
        if !changed.is_empty() {
            limits::make_items(values.len())?;
            let item = |(at, raw): (usize, Cow<Value>)| {
                changed.remove(&at).unwrap_or_else(|| raw.into_owned())
            };
            values = Arc::new(self.values.values().enumerate().map(item).collect());
        }
        if !ends.is_empty() {
            limits::extend_shared(ends.len())?;
            values = Arc::new(values.extended(front, back));
        }
        Ok(Kind::List(values).into())
    }
}

/// Drops what is `omit`.
fn convert_all<'t>(
    terms: impl Iterator<Item = &'t Term>,
    convert: impl Fn(&Term) -> Result<Value>,
) -> Result<Vec<Value>> {
    let mut values = terms.map(convert).collect::<Result<Vec<_>>>()?;
    values.retain(|value| !value.is_omit());
    Ok(values)
}

fn plain_scalar(term: &Term) -> Option<Value> {
    match term {
        Term::Scalar(value) if value.summary().is_plain => Some(value.clone()),
        _ => None,
    }
}

impl From<Source> for Items {
    fn from(source: Source) -> Self {
        Middle::Source(Arc::new(source)).into()
    }
}

impl From<Middle> for Items {
    fn from(middle: Middle) -> Self {
        let ends = Ends::default();
        Self { middle, ends }
    }
}

impl From<Vec<Term>> for Items {
    fn from(terms: Vec<Term>) -> Self {
        Middle::Terms(Arc::new(terms)).into()
    }
}

impl From<Vec<Term>> for List {
    fn from(items: Vec<Term>) -> Self {
        Self::new(items.into(), false)
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        let items = self.items.get_mut();
        if !items.ends.is_empty() {
            release(take(&mut items.ends));
        }
        if let Some(terms) = items.unshared() {
            release(take(terms));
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
