//! What all templates of a run share.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use gatewright_data::regex::{Flags, Regex};
use gatewright_data::{Error, Map, Value};
use parking_lot::Mutex;

use super::derived::DerivedCache;
use super::engine::Engine;
use super::error::Result;
use super::{Scope, Variables};
use crate::PythonPlugins;
use gatewright_project::config::Settings;
use gatewright_project::files::Files;

const MAX_CACHED_PATTERNS: usize = 512;

/// Runs a module on the controller, by name, and gives its return values.
type RunModule = dyn Fn(&str, &Map) -> std::result::Result<Value, Error> + Send + Sync;

pub struct Templar {
    pub(super) files: Arc<Files>,
    pub(super) settings: Arc<Settings>,
    pub(super) plugins: Arc<dyn PythonPlugins>,
    engine: OnceLock<Engine>,
    for_selectors: OnceLock<Arc<Templar>>,
    is_offline: AtomicBool,
    warnings: Mutex<Warnings>,
    patterns: Mutex<HashMap<(String, Flags), Arc<Regex>>>,
    /// Inline vault values by their envelope.
    opened: Mutex<HashMap<Arc<str>, Value>>,
    pub(super) derived: DerivedCache,
    pub module_runner: OnceLock<Box<RunModule>>,
}

#[derive(Default)]
struct Warnings {
    new: Vec<Error>,
    given: HashSet<String>,
}

impl Templar {
    pub fn new(
        files: Arc<Files>,
        settings: Arc<Settings>,
        plugins: Arc<dyn PythonPlugins>,
    ) -> Arc<Self> {
        Arc::new(Self {
            plugins,
            files,
            settings,
            engine: OnceLock::new(),
            for_selectors: OnceLock::new(),
            is_offline: AtomicBool::new(false),
            warnings: Mutex::default(),
            patterns: Mutex::default(),
            opened: Mutex::default(),
            derived: DerivedCache::default(),
            module_runner: OnceLock::new(),
        })
    }

    pub(super) fn run_module(&self, name: &str, arguments: &Map) -> Result<Value> {
        let missing = || Error::new("it cannot be used here");
        Ok(self.module_runner.get().ok_or_else(missing)?(
            name, arguments,
        )?)
    }

    pub fn scope(self: &Arc<Self>, variables: Arc<dyn Variables>) -> Scope {
        Scope {
            templar: Arc::clone(self),
            variables,
        }
    }

    /// A templar that can only tell hosts apart by their values. Its conditions hold unless they
    /// are false without any lookup, and without asking whether a value exists or is empty.
    pub fn for_selectors(&self) -> &Arc<Self> {
        self.for_selectors.get_or_init(|| {
            let (files, settings) = (Arc::clone(&self.files), Arc::clone(&self.settings));
            let templar = Self::new(files, settings, Arc::clone(&self.plugins));
            templar.engine.get_or_init(Engine::for_selectors);
            templar.go_offline();
            templar
        })
    }

    /// From now on, a lookup that reads, writes or runs anything is undefined.
    pub fn go_offline(&self) {
        self.is_offline.store(true, Ordering::Relaxed);
    }

    pub(super) fn is_offline(&self) -> bool {
        self.is_offline.load(Ordering::Relaxed)
    }

    pub fn take_warnings(&self) -> Vec<Error> {
        if let Some(printed) = self.plugins.take_printed() {
            self.warn(printed);
        }
        std::mem::take(&mut self.warnings.lock().new)
    }

    /// Each warning is given once in a run.
    pub(super) fn warn(&self, warning: Error) {
        let mut warnings = self.warnings.lock();
        if warnings.given.insert(warning.to_string()) {
            warnings.new.push(warning);
        }
    }

    pub(super) fn engine(&self) -> &Engine {
        self.engine.get_or_init(Engine::new)
    }

    pub(super) fn regex(&self, pattern: &str, flags: Flags) -> Result<Arc<Regex>> {
        let key = (pattern.to_owned(), flags);
        if let Some(known) = self.patterns.lock().get(&key) {
            return Ok(Arc::clone(known));
        }
        let regex = Arc::new(Regex::new(pattern, flags)?);
        let mut patterns = self.patterns.lock();
        if patterns.len() >= MAX_CACHED_PATTERNS {
            patterns.clear();
        }
        patterns.insert(key, Arc::clone(&regex));
        Ok(regex)
    }

    /// The content of an inline vault value, as data.
    pub(super) fn open(&self, envelope: &Arc<str>) -> Result<Value> {
        let mut opened = self.opened.lock();
        if let Some(known) = opened.get(envelope) {
            return Ok(known.clone());
        }
        let plain = self.files.open_value(envelope)?;
        opened.insert(Arc::clone(envelope), plain.clone());
        Ok(plain)
    }

    /// The inline vault value that this very text, and not merely an equal one, came out of.
    pub(super) fn envelope_of(&self, text: &str) -> Option<Arc<str>> {
        let is_source = |plain: &Value| plain.as_str().is_some_and(|it| std::ptr::eq(it, text));
        let opened = self.opened.lock();
        let source = opened.iter().find(|(_, plain)| is_source(plain));
        source.map(|(envelope, _)| Arc::clone(envelope))
    }
}
