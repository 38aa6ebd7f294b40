//! Records what a variable's template reads, to tell later whether its value still holds.
//!
//! An evaluation never leaves its thread, so the recordings are kept per thread.

use std::cell::RefCell;
use std::collections::HashSet;
use std::sync::Arc;

use gatewright_data::persistent::MIN_SHARED_LEN;
use gatewright_data::{Kind, Value};
use indexmap::IndexMap;

use super::term::is_same_collection;
use super::{Outside, Scope};

thread_local! {
    /// One for each variable that is being rendered, the outermost first.
    static RECORDINGS: RefCell<Vec<Recording>> = const { RefCell::new(Vec::new()) };
}

struct Recording {
    scope: Scope,
    reads: Reads,
    is_repeatable: bool,
}

#[derive(Default)]
pub(super) struct Reads {
    /// The scope's own variables as they were written, in the order of reading.
    own: IndexMap<Box<str>, Option<Value>>,
    /// The names that were read of any host. `None` if `hostvars` was not used.
    of_hosts: Option<HashSet<Box<str>>>,
    hostvars_version: u64,
}

/// Runs `render`, and gives what it read. `None` if its result depends on more than variables.
pub(super) fn record<T>(scope: &Scope, render: impl FnOnce() -> T) -> (T, Option<Reads>) {
    let recording = Recording {
        scope: scope.clone(),
        reads: Reads {
            hostvars_version: scope.variables.hostvars_version(),
            ..Reads::default()
        },
        is_repeatable: true,
    };
    RECORDINGS.with_borrow_mut(|recordings| recordings.push(recording));
    let result = render();
    let recording = RECORDINGS.with_borrow_mut(Vec::pop);
    let repeatable = recording.filter(|recording| recording.is_repeatable);
    (result, repeatable.map(|recording| recording.reads))
}

/// To be called by all that uses a lookup, a file, the time or randomness.
pub(super) fn note_unrepeatable() {
    each_recording(|recording| recording.is_repeatable = false);
}

fn each_recording(note: impl FnMut(&mut Recording)) {
    RECORDINGS.with_borrow_mut(|recordings| recordings.iter_mut().for_each(note));
}

impl Reads {
    /// Whether rendering in `scope` would read the same. The reads are made again, in their order
    /// and up to the first that differs, so whoever observes them sees what a rendering shows.
    pub(super) fn hold_in(&self, scope: &Scope) -> bool {
        let holds = |(name, before): (&str, &Option<Value>)| match (before, scope.unrendered(name))
        {
            (Some(before), Some(now)) => is_identical(before, &now),
            (before, now) => before.is_none() && now.is_none(),
        };
        if let Some(names) = &self.of_hosts {
            let (variables, since) = (&scope.variables, self.hostvars_version);
            let listed: Vec<&str> = names.iter().map(|name| &**name).collect();
            if !variables.is_hostvars_unchanged(since, &listed) {
                return false;
            }
            each_recording(|outer| {
                let of_hosts = outer.reads.of_hosts.get_or_insert_default();
                of_hosts.extend(names.iter().cloned());
            });
        }
        self.own.iter().map(|(name, it)| (&**name, it)).all(holds)
    }
}

/// Equal in all that a template can tell. Long collections count only if they are the same one.
fn is_identical(left: &Value, right: &Value) -> bool {
    if left.origin() != right.origin() || left.is_trusted() != right.is_trusted() {
        return false;
    }
    let is_short = |left: usize, right: usize| left == right && left < MIN_SHARED_LEN;
    let are_identical = |(left, right)| is_identical(left, right);
    match (left.kind(), right.kind()) {
        _ if is_same_collection(left, right) => true,
        (Kind::List(left), Kind::List(right)) => {
            is_short(left.len(), right.len()) && left.iter().zip(right.iter()).all(are_identical)
        }
        (Kind::Map(left), Kind::Map(right)) => {
            is_short(left.len(), right.len())
                && left.keys().zip(right.keys()).all(are_identical)
                && left.values().zip(right.values()).all(are_identical)
        }
        (Kind::Str(left), Kind::Str(right)) => Arc::ptr_eq(left, right) || left == right,
        (Kind::Float(left), Kind::Float(right)) => left.to_bits() == right.to_bits(),
        _ => left == right,
    }
}

/// Templates reach their variables only through these, which record the read.
impl Scope {
    pub(super) fn unrendered(&self, name: &str) -> Option<Value> {
        let value = self.variables.get(name);
        each_recording(|Recording { scope, reads, .. }| {
            if scope.is(self) {
                if !reads.own.contains_key(name) {
                    reads.own.insert(name.into(), value.clone());
                }
                return;
            }
            let of_hosts = reads.of_hosts.get_or_insert_default();
            if !of_hosts.contains(name) {
                of_hosts.insert(name.into());
            }
        });
        value
    }

    pub(super) fn names(&self) -> Vec<Arc<str>> {
        note_unrepeatable();
        self.variables.on_listing();
        self.variables.names()
    }

    pub(super) fn note_outside_read(&self, outside: Outside) {
        note_unrepeatable();
        self.variables.on_outside_read(outside);
    }

    /// `hostvars[name]`.
    pub(super) fn host(&self, name: &str) -> Option<Self> {
        note_hostvars();
        Some(self.templar.scope(self.variables.host(name)?))
    }

    pub(super) fn host_names(&self) -> Value {
        note_hostvars();
        self.variables.host_names()
    }
}

fn note_hostvars() {
    each_recording(|recording| {
        recording.reads.of_hosts.get_or_insert_default();
    });
}
