//! Turns a term into an immutable value that reads back as the same term, and renders nothing.

use std::cell::Cell;

use gatewright_data::Value;

use super::{Term, needs_rendering};
use crate::Scope;
use crate::error::{EvalError, Result};

/// A collection can hold itself.
const MAX_DEPTH: usize = 32;
/// Enough for an item that is looked for in a list.
const MAX_TERMS_OF_DATA: usize = 1000;

pub(super) struct Snapshot<'s> {
    /// The scope whose templates may stay in the value, unrendered.
    scope: Option<&'s Scope>,
    terms_left: Cell<usize>,
    depth: Cell<usize>,
}

impl Term {
    /// A value from which `Term::lazy` makes this term again, in `scope` or in one like it.
    /// `None` if there is no such value, or if it takes more than `max_terms` to make.
    pub(crate) fn snapshot(&self, scope: &Scope, max_terms: usize) -> Option<Value> {
        Snapshot::new(Some(scope), max_terms).of(self).ok()
    }

    /// This term as plain data, if it is that already, and is small.
    pub(super) fn to_plain_data(&self) -> Option<Value> {
        let value = Snapshot::new(None, MAX_TERMS_OF_DATA).of(self).ok()?;
        let summary = value.summary();
        (summary.is_plain && summary.size <= 64 * MAX_TERMS_OF_DATA).then_some(value)
    }
}

impl<'s> Snapshot<'s> {
    fn new(scope: Option<&'s Scope>, max_terms: usize) -> Self {
        Self {
            scope,
            terms_left: max_terms.into(),
            depth: 0.into(),
        }
    }

    pub(super) fn of(&self, term: &Term) -> Result<Value> {
        let (terms_left, depth) = (self.terms_left.get(), self.depth.get());
        if terms_left == 0 || depth == MAX_DEPTH {
            return Err(impossible());
        }
        self.terms_left.set(terms_left - 1);
        self.depth.set(depth + 1);
        let value = match term {
            Term::Scalar(value) if !value.is_omit() && !needs_rendering(value) => Ok(value.clone()),
            Term::List(list) => list.snapshot(self),
            Term::Dict(dict) => dict.snapshot(self),
            _ => Err(impossible()),
        };
        self.depth.set(depth);
        value
    }

    /// Refuses a collection whose templates belong to another scope, such as another host's.
    pub(super) fn check_source(&self, is_plain: bool, scope: Option<&Scope>) -> Result<()> {
        let is_ours = self
            .scope
            .zip(scope)
            .is_some_and(|(ours, its)| ours.is(its));
        (is_plain || is_ours).then_some(()).ok_or_else(impossible)
    }
}

/// Never shown: callers do without the snapshot.
pub(super) fn impossible() -> EvalError {
    EvalError::new("the value has no snapshot")
}
