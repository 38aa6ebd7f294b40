//! The values of costly templates, reused while nothing that they read has changed.

use std::collections::HashMap;
use std::sync::Arc;

use gatewright_data::Value;
use parking_lot::RwLock;

use super::engine::Form;
use super::error::Result;
use super::reads::{self, Reads};
use super::term::Term;
use super::{Scope, limits};

/// A cheaper template is about as quick to render as to check.
const MIN_STEPS: usize = 200;
/// A value may differ by host. To keep one for each could take memory in the square of the hosts.
const VALUES_PER_TEMPLATE: usize = 4;
/// Keeping a value must not cost much more than rendering it did.
const SNAPSHOT_TERMS_PER_STEP: usize = 8;

#[derive(Default)]
pub(super) struct DerivedCache {
    /// Variables that another template reads, whose members may be unrendered.
    lazy: Entries,
    finished: Entries,
}

/// By the template's text, the latest first.
#[derive(Default)]
struct Entries(RwLock<HashMap<Arc<str>, Vec<Arc<Entry>>>>);

struct Entry {
    reads: Reads,
    /// Rendering masks what it makes of a secret, so it is repeated once there are more secrets.
    secret_count: usize,
    value: Value,
}

impl Scope {
    /// A variable's template, as another template reads it.
    pub(super) fn derived_term(&self, text: &Arc<str>) -> Result<Term> {
        let entries = &self.templar.derived.lazy;
        if let Some(snapshot) = entries.find(self, text)? {
            return Ok(Term::lazy(&snapshot, Some(self)));
        }
        let render = || self.templar.engine().run_lazily(self, text);
        let snapshot = |term: &Term, steps| term.snapshot(self, steps * SNAPSHOT_TERMS_PER_STEP);
        entries.render(self, text, render, snapshot)
    }

    /// The finished value of a template, such as a task's argument.
    pub(super) fn derived_value(&self, text: &Arc<str>) -> Result<Value> {
        let render = || self.run(text, Form::Inline)?.into_value();
        // Most of these are cheap, but each host that goes through all hosts makes a square.
        if !text.contains("hostvars") {
            return render();
        }
        let entries = &self.templar.derived.finished;
        match entries.find(self, text)? {
            Some(value) => Ok(value),
            None => entries.render(self, text, render, |value, _| Some(value.clone())),
        }
    }
}

impl Entries {
    fn find(&self, scope: &Scope, text: &str) -> Result<Option<Value>> {
        let known = self.0.read().get(text).cloned().unwrap_or_default();
        let holds = |entry: &&Arc<Entry>| {
            entry.secret_count == secret_count(scope) && entry.reads.hold_in(scope)
        };
        let Some(entry) = known.iter().find(holds) else {
            return Ok(None);
        };
        limits::spend(limits::STEPS_PER_TEMPLATE)?;
        Ok(Some(entry.value.clone()))
    }

    /// Renders, and keeps what `to_value` makes of the result and of the steps that it took.
    fn render<T>(
        &self,
        scope: &Scope,
        text: &Arc<str>,
        render: impl FnOnce() -> Result<T>,
        to_value: impl FnOnce(&T, usize) -> Option<Value>,
    ) -> Result<T> {
        let (secret_count, steps_before) = (secret_count(scope), limits::steps_spent()?);
        let (result, reads) = reads::record(scope, render);
        let result = result?;
        let steps = limits::steps_spent()? - steps_before;
        if let Some(reads) = reads.filter(|_| steps >= MIN_STEPS)
            && let Some(value) = to_value(&result, steps)
        {
            let entry = Entry {
                reads,
                secret_count,
                value,
            };
            let mut all = self.0.write();
            let entries = all.entry(Arc::clone(text)).or_default();
            entries.insert(0, Arc::new(entry));
            entries.truncate(VALUES_PER_TEMPLATE);
        }
        Ok(result)
    }
}

fn secret_count(scope: &Scope) -> usize {
    scope.templar.files.secrets().count()
}
