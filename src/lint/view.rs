//! Rendering before a run, which tells what is known already from what only the run will know.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use gatewright_data::{Error, Kind, Map, Value};
use parking_lot::Mutex;

use crate::template::{self, Scope, Templar, TemplateError, Variables};
use crate::vars::HostVars;

/// How many variables deep [`View::settle`] follows one that merely names another.
const DEEPEST_ALIAS: usize = 8;

/// A value depends on something that only the run will know.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Unknown;

pub(super) type Guess<T> = Result<T, Unknown>;

/// The variables that tasks have set by this point of the run.
#[derive(Clone, Default)]
pub(super) struct Unknowns(Arc<Mutex<HashSet<String>>>);

impl Unknowns {
    pub(super) fn add(&self, name: &str) {
        self.0.lock().insert(name.to_owned());
    }

    fn contains(&self, name: &str) -> bool {
        self.0.lock().contains(name)
    }
}

/// One host's variables at one place.
#[derive(Clone)]
pub(super) struct View {
    pub(super) templar: Arc<Templar>,
    pub(super) vars: HostVars,
    pub(super) unknowns: Unknowns,
    /// There is no inventory to go by, so this host stands for any.
    pub(super) is_anyone: bool,
}

impl View {
    pub(super) fn with(&self, vars: HostVars) -> Self {
        Self {
            vars,
            ..self.clone()
        }
    }

    /// The result of `work`, unless it read something that a run may find otherwise.
    pub(super) fn attempt<T>(&self, work: impl FnOnce(&Scope) -> T) -> Guess<T> {
        let read_unknown = Arc::<AtomicBool>::default();
        let probe = Probe {
            inner: Arc::new(self.vars.clone()),
            unknowns: self.unknowns.clone(),
            is_anyone: self.is_anyone,
            read_unknown: Arc::clone(&read_unknown),
        };
        let result = work(&self.templar.scope(Arc::new(probe)));
        if read_unknown.load(Ordering::Relaxed) {
            return Err(Unknown);
        }
        Ok(result)
    }

    pub(super) fn guess<T>(
        &self,
        work: impl FnOnce(&Scope) -> Result<T, TemplateError>,
    ) -> Guess<T> {
        self.attempt(work)?.map_err(|_| Unknown)
    }

    pub(super) fn render(&self, value: &Value) -> Guess<Value> {
        self.guess(|scope| scope.render(value))
    }

    /// A value with those of its templates rendered that can be. The others stay templates.
    pub(super) fn settle(&self, value: &Value) -> Value {
        self.settle_within(value, DEEPEST_ALIAS)
    }

    fn settle_within(&self, value: &Value, aliases: usize) -> Value {
        let settle = |value| self.settle_within(value, aliases);
        let settled: Value = match value.kind() {
            Kind::List(items) => items
                .iter()
                .map(settle)
                .filter(|it| !it.is_omit())
                .collect(),
            Kind::Map(map) => {
                let entries = map.iter().map(|(key, item)| (key.clone(), settle(item)));
                Map::from_iter(entries.filter(|(_, item)| !item.is_omit())).into()
            }
            _ if !value.is_template() => return value.clone(),
            _ => match (self.render(value), self.alias(value)) {
                (Ok(rendered), _) => rendered,
                (_, Some(named)) if aliases > 0 => self.settle_within(&named, aliases - 1),
                _ => return value.clone(),
            },
        };
        settled.at(value.origin().cloned())
    }

    /// The definition of `name`, for a template that is `{{ name }}` and no more.
    fn alias(&self, template: &Value) -> Option<Value> {
        let inside = template.as_str()?.trim().strip_prefix("{{")?;
        self.definition(inside.strip_suffix("}}")?.trim())
    }

    /// A variable as it is written, unless a task has set it.
    pub(super) fn definition(&self, name: &str) -> Option<Value> {
        let is_set = self.unknowns.contains(name);
        self.vars.get(name).filter(|_| !is_set)
    }

    /// The error that `work` is sure to end in.
    pub(super) fn fault(
        &self,
        work: impl FnOnce(&Scope) -> Option<TemplateError>,
    ) -> Option<Error> {
        self.attempt(work).ok().flatten().map(Error::from)
    }

    /// A scope in which whatever is not known yet is not defined.
    pub(super) fn known_only(&self) -> Scope {
        self.templar.scope(Arc::new(self.clone()))
    }
}

/// Whether [`View::settle`] has left nothing of a value unknown.
pub(super) fn is_known(value: &Value) -> bool {
    match value.kind() {
        Kind::List(items) => items.iter().all(is_known),
        Kind::Map(map) => map.values().all(is_known),
        Kind::Sealed(_) => false,
        _ => !value.is_template(),
    }
}

impl Variables for View {
    fn get(&self, name: &str) -> Option<Value> {
        self.render(&self.definition(name)?).ok()
    }

    fn names(&self) -> Vec<Arc<str>> {
        Vec::new()
    }

    fn host(&self, _: &str) -> Option<Arc<dyn Variables>> {
        None
    }

    fn host_names(&self) -> Value {
        self.vars.host_names()
    }

    fn search_path(&self) -> Vec<PathBuf> {
        self.vars.search_path()
    }
}

/// Variables that note each reading of one whose value is still open.
struct Probe {
    inner: Arc<dyn Variables>,
    unknowns: Unknowns,
    is_anyone: bool,
    read_unknown: Arc<AtomicBool>,
}

impl Probe {
    fn note_unknown(&self) {
        self.read_unknown.store(true, Ordering::Relaxed);
    }

    fn is_unknown(&self, name: &str) -> bool {
        match name {
            "ansible_facts" => true,
            "inventory_hostname" | "inventory_hostname_short" | "groups" | "hostvars"
                if self.is_anyone =>
            {
                true
            }
            _ => self.unknowns.contains(name),
        }
    }
}

impl Variables for Probe {
    fn get(&self, name: &str) -> Option<Value> {
        if self.is_unknown(name) {
            self.note_unknown();
            return None;
        }
        let value = self.inner.get(name);
        if value.is_none() && !template::is_global(name) {
            // A fact, a variable of an inventory that we were not given, or one for `-e`.
            self.note_unknown();
        }
        value
    }

    fn names(&self) -> Vec<Arc<str>> {
        self.note_unknown();
        Vec::new()
    }

    fn host(&self, name: &str) -> Option<Arc<dyn Variables>> {
        Some(Arc::new(Self {
            inner: self.inner.host(name)?,
            unknowns: self.unknowns.clone(),
            is_anyone: false,
            read_unknown: Arc::clone(&self.read_unknown),
        }))
    }

    fn host_names(&self) -> Value {
        self.inner.host_names()
    }

    fn search_path(&self) -> Vec<PathBuf> {
        self.inner.search_path()
    }

    fn file_folder(&self) -> &'static str {
        self.inner.file_folder()
    }

    fn allows_lookup(&self, name: &str) -> bool {
        let works_offline = template::works_offline(name);
        if !works_offline {
            self.note_unknown();
        }
        works_offline
    }
}
