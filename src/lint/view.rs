//! Renders templates before a run, separating known values from those known only at run time.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use gatewright_data::{Error, Kind, Map, Value};
use parking_lot::Mutex;

use crate::template::{self, Scope, Templar, TemplateError, Variables};
use crate::vars::HostVars;

/// How many aliases (`a: "{{ b }}"`) [`View::render_known`] follows.
const MAX_ALIAS_DEPTH: usize = 8;

/// The value is known only at run time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Unknown;

pub(super) type MaybeKnown<T> = Result<T, Unknown>;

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

/// One host's variables at one point in the playbook.
#[derive(Clone)]
pub(super) struct View {
    pub(super) templar: Arc<Templar>,
    pub(super) vars: HostVars,
    pub(super) unknowns: Unknowns,
    /// There is no inventory, so this is a placeholder for any host.
    pub(super) is_placeholder: bool,
}

impl View {
    pub(super) fn with(&self, vars: HostVars) -> Self {
        Self {
            vars,
            ..self.clone()
        }
    }

    /// The result of `work`, unless it read a value that may differ at run time.
    pub(super) fn attempt<T>(&self, work: impl FnOnce(&Scope) -> T) -> MaybeKnown<T> {
        let read_unknown = Arc::<AtomicBool>::default();
        let tracker = UnknownTracker {
            inner: Arc::new(self.vars.clone()),
            unknowns: self.unknowns.clone(),
            is_placeholder: self.is_placeholder,
            read_unknown: Arc::clone(&read_unknown),
        };
        let result = work(&self.templar.scope(Arc::new(tracker)));
        if read_unknown.load(Ordering::Relaxed) {
            return Err(Unknown);
        }
        Ok(result)
    }

    pub(super) fn evaluate<T>(
        &self,
        work: impl FnOnce(&Scope) -> Result<T, TemplateError>,
    ) -> MaybeKnown<T> {
        self.attempt(work)?.map_err(|_| Unknown)
    }

    pub(super) fn render(&self, value: &Value) -> MaybeKnown<Value> {
        self.evaluate(|scope| scope.render(value))
    }

    /// Renders the templates in a value that can be rendered, and leaves the others as they are.
    pub(super) fn render_known(&self, value: &Value) -> Value {
        self.render_known_within(value, MAX_ALIAS_DEPTH)
    }

    fn render_known_within(&self, value: &Value, aliases: usize) -> Value {
        let render_known = |value| self.render_known_within(value, aliases);
        let rendered_value: Value = match value.kind() {
            Kind::List(items) => items
                .iter()
                .map(render_known)
                .filter(|it| !it.is_omit())
                .collect(),
            Kind::Map(map) => {
                let entries = map
                    .iter()
                    .map(|(key, item)| (key.clone(), render_known(item)));
                Map::from_iter(entries.filter(|(_, item)| !item.is_omit())).into()
            }
            _ if !value.is_template() => return value.clone(),
            _ => match (self.render(value), self.alias(value)) {
                (Ok(rendered), _) => rendered,
                (_, Some(named)) if aliases > 0 => self.render_known_within(&named, aliases - 1),
                _ => return value.clone(),
            },
        };
        rendered_value.at(value.origin().cloned())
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

    /// The error that `work` is certain to fail with.
    pub(super) fn certain_error(
        &self,
        work: impl FnOnce(&Scope) -> Option<TemplateError>,
    ) -> Option<Error> {
        self.attempt(work).ok().flatten().map(Error::from)
    }

    /// A scope in which unknown variables are undefined.
    pub(super) fn known_only(&self) -> Scope {
        self.templar.scope(Arc::new(self.clone()))
    }
}

/// Whether [`View::render_known`] has rendered all of a value.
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

/// Variables that record whether an unknown one was read.
struct UnknownTracker {
    inner: Arc<dyn Variables>,
    unknowns: Unknowns,
    is_placeholder: bool,
    read_unknown: Arc<AtomicBool>,
}

impl UnknownTracker {
    fn note_unknown(&self) {
        self.read_unknown.store(true, Ordering::Relaxed);
    }

    fn is_unknown(&self, name: &str) -> bool {
        match name {
            "ansible_facts" => true,
            "inventory_hostname" | "inventory_hostname_short" | "groups" | "hostvars"
                if self.is_placeholder =>
            {
                true
            }
            _ => self.unknowns.contains(name),
        }
    }
}

impl Variables for UnknownTracker {
    fn get(&self, name: &str) -> Option<Value> {
        if self.is_unknown(name) {
            self.note_unknown();
            return None;
        }
        let value = self.inner.get(name);
        if value.is_none() && !template::is_global(name) {
            // It may be a fact, or come from another inventory or from `-e`.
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
            is_placeholder: false,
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
