//! What all templates of a run share.

use std::any::Any;
use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use gatewright_data::regex::{Flags, Regex};
use gatewright_data::{Error, Kind, Value};

use super::engine::Engine;
use super::problem::Result;
use super::{Scope, Variables};
use crate::config::Settings;
use crate::files::Files;

/// A shorter collection is quicker to walk than to look up.
const WORTH_REMEMBERING: usize = 64;
const REMEMBERED_PATTERNS: usize = 512;

pub(crate) struct Templar {
    pub(super) files: Arc<Files>,
    pub(super) settings: Arc<Settings>,
    engine: OnceLock<Engine>,
    is_offline: AtomicBool,
    warnings: Mutex<Warnings>,
    patterns: Mutex<HashMap<(String, Flags), Arc<Regex>>>,
    /// Inline vault values by their envelope.
    opened: Mutex<HashMap<Arc<str>, Value>>,
    /// Long collections that hold no template, by address. The weak reference keeps the address
    /// from being reused and the content from being changed in place.
    finished: Mutex<HashMap<usize, Weak<dyn Any + Send + Sync>>>,
}

#[derive(Default)]
struct Warnings {
    new: Vec<Error>,
    given: HashSet<String>,
}

/// Nothing here is left half changed by a panic, so a poisoned lock is still good.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Templar {
    pub(crate) fn new(files: Arc<Files>, settings: Arc<Settings>) -> Arc<Self> {
        Arc::new(Self {
            files,
            settings,
            engine: OnceLock::new(),
            is_offline: AtomicBool::new(false),
            warnings: Mutex::default(),
            patterns: Mutex::default(),
            opened: Mutex::default(),
            finished: Mutex::default(),
        })
    }

    pub(crate) fn scope(self: &Arc<Self>, variables: Arc<dyn Variables>) -> Scope {
        Scope {
            templar: Arc::clone(self),
            variables,
        }
    }

    /// From now on, a lookup that reads, writes or runs anything is undefined.
    pub(crate) fn go_offline(&self) {
        self.is_offline.store(true, Ordering::Relaxed);
    }

    pub(super) fn is_offline(&self) -> bool {
        self.is_offline.load(Ordering::Relaxed)
    }

    pub(crate) fn take_warnings(&self) -> Vec<Error> {
        std::mem::take(&mut lock(&self.warnings).new)
    }

    /// Each warning is given once in a run.
    pub(super) fn warn(&self, warning: Error) {
        let mut warnings = lock(&self.warnings);
        if warnings.given.insert(warning.to_string()) {
            warnings.new.push(warning);
        }
    }

    pub(super) fn engine(&self) -> &Engine {
        self.engine.get_or_init(Engine::new)
    }

    pub(super) fn regex(&self, pattern: &str, flags: Flags) -> Result<Arc<Regex>> {
        let key = (pattern.to_owned(), flags);
        if let Some(known) = lock(&self.patterns).get(&key) {
            return Ok(Arc::clone(known));
        }
        let regex = Arc::new(Regex::new(pattern, flags)?);
        let mut patterns = lock(&self.patterns);
        if patterns.len() >= REMEMBERED_PATTERNS {
            patterns.clear();
        }
        patterns.insert(key, Arc::clone(&regex));
        Ok(regex)
    }

    /// The content of an inline vault value, as data.
    pub(super) fn open(&self, envelope: &Arc<str>) -> Result<Value> {
        let mut opened = lock(&self.opened);
        if let Some(known) = opened.get(envelope) {
            return Ok(known.clone());
        }
        let plain = Value::from_bytes(self.files.keyring().open(envelope.as_bytes())?);
        opened.insert(Arc::clone(envelope), plain.clone());
        Ok(plain)
    }

    /// Whether this very text, and not merely an equal one, came out of an inline vault value.
    pub(super) fn was_sealed(&self, text: &str) -> bool {
        let opened = lock(&self.opened);
        let mut texts = opened.values().filter_map(Value::as_str);
        texts.any(|plain| std::ptr::eq(plain, text))
    }

    pub(super) fn is_known_finished(&self, collection: &Value) -> bool {
        long_collection(collection)
            .is_some_and(|long| lock(&self.finished).contains_key(&long.as_ptr().addr()))
    }

    pub(super) fn remember_finished(&self, collection: &Value) {
        if let Some(long) = long_collection(collection) {
            let mut finished = lock(&self.finished);
            if finished.len() == finished.capacity() {
                finished.retain(|_, known| known.strong_count() > 0);
                let living = finished.len();
                finished.reserve(living);
            }
            finished.insert(long.as_ptr().addr(), long);
        }
    }
}

fn long_collection(value: &Value) -> Option<Weak<dyn Any + Send + Sync>> {
    match value.kind() {
        Kind::List(items) if items.len() >= WORTH_REMEMBERING => Some(Arc::downgrade(items) as _),
        Kind::Map(map) if map.len() >= WORTH_REMEMBERING => Some(Arc::downgrade(map) as _),
        _ => None,
    }
}
