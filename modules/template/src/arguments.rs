//! The arguments of a filter, test, lookup or method, read in Python's way.

use std::collections::VecDeque;
use std::sync::Arc;

use super::Scope;
use super::error::{EvalError, Result};
use super::term::Term;

/// Parameters are asked for in their order, and each is taken by position or else by name.
#[derive(Clone)]
pub(super) struct Args<'s> {
    pub(super) scope: &'s Scope,
    positional: VecDeque<Term>,
    named: Vec<(Arc<str>, Term)>,
}

impl<'s> Args<'s> {
    pub(super) fn new(
        scope: &'s Scope,
        positional: Vec<Term>,
        named: Vec<(Arc<str>, Term)>,
    ) -> Self {
        Self {
            scope,
            positional: positional.into(),
            named,
        }
    }

    /// Runs a plug-in, and refuses the arguments that it did not ask for.
    pub(super) fn pass_to<T>(mut self, plugin: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let result = plugin(&mut self)?;
        self.refuse_unused()?;
        Ok(result)
    }

    pub(super) fn refuse_unused(&self) -> Result<()> {
        match self.named.first() {
            Some((name, _)) => Err(EvalError::new(format!(
                "it takes no argument `{name}` here"
            ))),
            None if self.positional.is_empty() => Ok(()),
            None => Err(EvalError::new("it was given too many arguments")),
        }
    }

    /// The next parameter as it was given, even null or undefined.
    pub(super) fn given(&mut self, name: &str) -> Option<Term> {
        self.positional.pop_front().or_else(|| self.named(name))
    }

    /// A parameter that can only be given by name.
    pub(super) fn named(&mut self, name: &str) -> Option<Term> {
        let index = self.named.iter().position(|(given, _)| **given == *name)?;
        Some(self.named.remove(index).1)
    }

    pub(super) fn required(&mut self, name: &str) -> Result<Term> {
        let missing = || EvalError::new(format!("it needs the argument `{name}`"));
        self.given(name).ok_or_else(missing)
    }

    /// The next parameter, unless it is null.
    pub(super) fn optional(&mut self, name: &str) -> Option<Term> {
        self.given(name).filter(|term| !term.is_null())
    }

    pub(super) fn text(&mut self, name: &str) -> Result<Arc<str>> {
        self.required(name)?.text()
    }

    pub(super) fn optional_text(&mut self, name: &str) -> Result<Option<Arc<str>>> {
        self.optional(name).map(|term| term.text()).transpose()
    }

    pub(super) fn text_or(&mut self, name: &str, default: &str) -> Result<Arc<str>> {
        Ok(self.optional_text(name)?.unwrap_or_else(|| default.into()))
    }

    pub(super) fn flag_or(&mut self, name: &str, default: bool) -> Result<bool> {
        self.given(name).map_or(Ok(default), |term| term.truth())
    }

    pub(super) fn flag(&mut self, name: &str) -> Result<bool> {
        self.flag_or(name, false)
    }

    pub(super) fn integer(&mut self, name: &str) -> Result<Option<i128>> {
        self.optional(name).map(|term| term.integer()).transpose()
    }

    /// A width or a count, where below zero means none.
    pub(super) fn size_or(&mut self, name: &str, default: usize) -> Result<usize> {
        let size = |number: i128| usize::try_from(number.max(0)).unwrap_or(usize::MAX);
        Ok(self.integer(name)?.map_or(default, size))
    }

    /// An upper bound. A negative one means none.
    pub(super) fn bound(&mut self, name: &str) -> Result<usize> {
        let given = self.integer(name)?.and_then(|most| most.try_into().ok());
        Ok(given.unwrap_or(usize::MAX))
    }

    pub(super) fn has_positional(&self) -> bool {
        !self.positional.is_empty()
    }

    /// `*args`.
    pub(super) fn rest(&mut self) -> Vec<Term> {
        std::mem::take(&mut self.positional).into()
    }

    /// `**kwargs`.
    pub(super) fn rest_named(&mut self) -> Vec<(Arc<str>, Term)> {
        std::mem::take(&mut self.named)
    }

    /// All that is left, to hand on to another plug-in.
    pub(super) fn remainder(&mut self) -> Self {
        Self::new(self.scope, self.rest(), self.rest_named())
    }
}
