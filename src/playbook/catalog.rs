//! Resolves a task's module name to an action.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gatewright_api::{Entry, Property};
use gatewright_data::{Error, Value};
use parking_lot::Mutex;

use super::actions::{Control, Meta, controls};
use crate::bridge::{Content, PythonModule, ResolvedModule, for_windows};

const WINDOWS_PREFIXES: [&str; 3] = ["win_", "ansible.windows.", "community.windows."];

#[derive(Clone)]
pub(crate) enum Action {
    Module(&'static Entry),
    Control(Control, &'static Entry),
    Meta(Meta),
    /// An executable in a `library/` folder.
    Library(PathBuf),
    /// A module of `library/`, ansible-core or a collection that is built on Ansible's library.
    Python(Arc<PythonModule>),
    /// `action: "{{ name }}"`, looked up when it runs.
    Templated(Value),
    /// A module that is not available. The error is raised if the task is reached.
    Missing(Error),
}

impl Action {
    pub(crate) fn entry(&self) -> Option<&'static Entry> {
        match self {
            Self::Module(entry) | Self::Control(_, entry) => Some(entry),
            _ => None,
        }
    }

    pub(crate) fn has(&self, property: Property) -> bool {
        self.entry().is_some_and(|entry| entry.about.has(property))
    }

    pub(crate) fn control(&self) -> Option<Control> {
        match self {
            Self::Control(control, _) => Some(*control),
            _ => None,
        }
    }
}

pub(crate) struct Catalog {
    pub(super) modules: &'static [Entry],
    pub(super) content: Arc<Content>,
    library: Mutex<HashMap<String, PathBuf>>,
    /// The warnings not yet reported, and the messages of all warnings so far.
    warnings: Mutex<(Vec<Error>, HashSet<String>)>,
}

impl Catalog {
    pub(crate) fn new(modules: &'static [Entry], content: Arc<Content>) -> Self {
        Self {
            modules,
            content,
            library: Mutex::default(),
            warnings: Mutex::default(),
        }
    }

    /// The folders of the `library` setting, whose subfolders count too, two levels deep.
    pub(crate) fn add_configured_libraries(&self, folders: &[PathBuf]) {
        let mut level = folders.to_vec();
        for _ in 0..=2 {
            level.iter().for_each(|folder| self.add_library(folder));
            let below = |folder: &PathBuf| {
                let entries = crate::files::list(folder).into_iter().flatten();
                entries
                    .filter(|it| it.is_folder)
                    .map(|it| folder.join(it.name))
                    .collect::<Vec<_>>()
            };
            level = level.iter().flat_map(below).collect();
        }
    }

    /// Registers a folder's files as modules, named without their extension.
    pub(crate) fn add_library(&self, folder: &Path) {
        let files = std::fs::read_dir(folder).into_iter().flatten().flatten();
        let mut paths: Vec<_> = files
            .map(|file| file.path())
            .filter(|path| path.is_file())
            .collect();
        paths.sort();
        let mut library = self.library.lock();
        for path in paths {
            let ending = path.extension().unwrap_or_default();
            let is_documentation = ["yml", "yaml", "md", "rst", "txt", "pyc"]
                .iter()
                .any(|known| ending == *known);
            if let Some(name) = path.file_stem().filter(|_| !is_documentation) {
                library
                    .entry(name.to_string_lossy().into_owned())
                    .or_insert(path);
            }
        }
    }

    pub(crate) fn resolve(&self, name: &Value) -> Action {
        self.resolve_in(name, &[])
    }

    /// `collections` are searched first for a short name. Then come `library/`, the native
    /// modules and what is installed.
    pub(super) fn resolve_in(&self, name: &Value, collections: &[String]) -> Action {
        if name.is_template() {
            return Action::Templated(name.clone());
        }
        let written = name.to_string();
        let found = self
            .find(&written, collections)
            .and_then(|found| found.ok_or_else(|| self.missing(&written, collections)));
        found.unwrap_or_else(|error| Action::Missing(error.at(name.origin())))
    }

    fn find(&self, written: &str, collections: &[String]) -> Result<Option<Action>, Error> {
        let native = self.native(written);
        if matches!(native, Some(Action::Control(..))) {
            return Ok(native);
        }
        let short = written.strip_prefix("ansible.legacy.").unwrap_or(written);
        // Many roles have Windows tasks behind a condition. Skip the costly search for them.
        let is_for_windows = WINDOWS_PREFIXES.iter().any(|it| short.starts_with(it));
        if is_for_windows && self.in_library(short).is_none() {
            return Err(for_windows(written));
        }
        for collection in collections.iter().filter(|_| !written.contains('.')) {
            let full_name = format!("{collection}.{written}");
            // For a collection with native modules, a native name needs no search on disk.
            let has_native_modules = self
                .entries()
                .any(|entry| entry.about.collection == collection);
            if native.is_some() && has_native_modules
                || collection == "ansible.legacy"
                || self.content.collection(collection).is_none()
            {
                continue;
            }
            if let Some(action) = self.installed(&full_name)? {
                return Ok(Some(action));
            }
        }
        if let Some(path) = self.in_library(short) {
            self.content.check_own_action_plugins(short)?;
            let found = self
                .content
                .module_at(&format!("ansible.legacy.{short}"), path)?;
            return Ok(Some(found.into()));
        }
        if native.is_some() || short.rsplit('.').next() == Some("include") {
            return Ok(native);
        }
        if short.contains('.') {
            return self.installed(short);
        }
        self.content.check_own_action_plugins(short)?;
        self.installed(&format!("ansible.builtin.{short}"))
    }

    fn native(&self, name: &str) -> Option<Action> {
        match controls().find(|(_, entry)| has_name(entry, name)) {
            Some((control, entry)) => Some(Action::Control(control, entry)),
            None => self.entry(name).map(Action::Module),
        }
    }

    fn in_library(&self, name: &str) -> Option<PathBuf> {
        let library = self.library.lock();
        library.get(name).cloned()
    }

    fn installed(&self, full_name: &str) -> Result<Option<Action>, Error> {
        let mut warnings = Vec::new();
        let found = self
            .content
            .find_module(full_name, |name| self.native(name), &mut warnings);
        let (new, given) = &mut *self.warnings.lock();
        new.extend(
            warnings
                .into_iter()
                .filter(|warning| given.insert(warning.message.clone())),
        );
        Ok(found?.map(Action::from))
    }

    pub(super) fn take_warnings(&self) -> Vec<Error> {
        std::mem::take(&mut self.warnings.lock().0)
    }

    pub(super) fn entry(&self, name: &str) -> Option<&'static Entry> {
        self.entries().find(|entry| has_name(entry, name))
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = &'static Entry> {
        super::actions().iter().chain(self.modules)
    }

    fn missing(&self, name: &str, collections: &[String]) -> Error {
        let short = name.rsplit('.').next().unwrap_or(name);
        if short == "include" {
            return Error::new("`include` is not supported, and is gone from Ansible too")
                .remedy("use `include_tasks` or `import_tasks`");
        }
        let error = Error::new(format!(
            "the module `{name}` is neither native nor installed"
        ))
        .remedy(self.content.remedy_for_unknown(name, collections));
        match self.entry(short) {
            Some(entry) => error.remedy(format!("did you mean `{}`?", entry.about.full_name())),
            None => {
                // Suggest only within the collection: `ansible.windows.win_file` is not a typo for
                // `ini_file`.
                let is_same_collection =
                    |entry: &&Entry| short == name || name.starts_with(entry.about.collection);
                error.suggest(
                    short,
                    self.entries()
                        .filter(is_same_collection)
                        .map(|entry| entry.about.name),
                )
            }
        }
    }
}

fn has_name(entry: &Entry, written: &str) -> bool {
    let about = &entry.about;
    let within = |collection: &str| written.strip_prefix(collection)?.strip_prefix('.');
    let collections = [
        about.collection,
        "ansible.builtin",
        "ansible.legacy",
        "gatewright.cloud",
    ];
    let short = collections.into_iter().find_map(within).unwrap_or(written);
    short == about.name
        || about
            .aliases
            .iter()
            .any(|alias| *alias == short || *alias == written)
}

impl From<ResolvedModule<Self>> for Action {
    fn from(found: ResolvedModule<Self>) -> Self {
        match found {
            ResolvedModule::Native(action) => action,
            ResolvedModule::Python(module) => Self::Python(module),
            ResolvedModule::Program(path) => Self::Library(path),
        }
    }
}
