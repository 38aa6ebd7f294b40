//! Reads playbooks, and the files that they name.

use std::collections::{BTreeSet, HashMap};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use gatewright_api::Entry;
use gatewright_data::{Error, Kind, Map, Origin, Value};
use parking_lot::Mutex;

use super::catalog::Catalog;
use super::keywords::Keywords;
use super::play::Play;
use super::static_vars::StaticVars;
use super::steps::{Site, refuse_unknown_keys};
use super::task::Task;
use super::{list, mapping};
use crate::bridge::Plugins;
use crate::config::Settings;
use crate::files::{Document, Files};
use crate::template::Templar;

/// Nested imports multiply, so a few small files could otherwise exhaust memory.
const MAX_TASKS: usize = 200_000;
const MAX_IMPORTS: usize = 10_000;
const MAX_PLAYBOOK_DEPTH: usize = 50;
const IMPORTS: [&str; 3] = [
    "import_playbook",
    "ansible.builtin.import_playbook",
    "ansible.legacy.import_playbook",
];

pub(crate) struct Playbook {
    /// As the user named it.
    pub(crate) path: PathBuf,
    pub(crate) plays: Vec<Arc<Play>>,
}

/// Why a playbook cannot be loaded. Ansible's exit code tells the two apart.
#[derive(Debug)]
pub(crate) struct LoadError {
    pub(crate) error: Error,
    /// A file or role is missing or unreadable, rather than invalid.
    pub(crate) is_missing: bool,
}

impl LoadError {
    pub(super) fn missing(error: Error) -> Self {
        Self {
            error,
            is_missing: true,
        }
    }
}

impl From<Error> for LoadError {
    fn from(error: Error) -> Self {
        Self {
            error,
            is_missing: false,
        }
    }
}

pub(crate) struct Loader {
    pub(super) files: Arc<Files>,
    pub(super) settings: Arc<Settings>,
    pub(crate) catalog: Catalog,
    pub(crate) plugins: Arc<Plugins>,
    templar: Arc<Templar>,
    /// `-e`, and the special variables that need no host.
    top_vars: Vec<Arc<Map>>,
    parsed: Mutex<HashMap<PathBuf, (String, Value)>>,
    plugin_roots: Mutex<BTreeSet<PathBuf>>,
    tasks_read: AtomicUsize,
    warnings: Mutex<Vec<Error>>,
    imports_read: AtomicUsize,
    /// The errors that were skipped; `None` outside [`Loader::collecting_errors`].
    pub(super) errors: Mutex<Option<Vec<Error>>>,
}

impl Loader {
    pub(crate) fn new(
        files: Arc<Files>,
        settings: Arc<Settings>,
        templar: Arc<Templar>,
        plugins: Arc<Plugins>,
        modules: &'static [Entry],
        top_vars: Vec<Arc<Map>>,
    ) -> Self {
        let catalog = Catalog::new(modules, Arc::clone(&plugins.content));
        catalog.add_configured_libraries(&settings.library);
        Self {
            files,
            settings,
            catalog,
            plugins,
            templar,
            top_vars,
            parsed: Mutex::default(),
            plugin_roots: Mutex::default(),
            imports_read: AtomicUsize::new(0),
            tasks_read: AtomicUsize::new(0),
            warnings: Mutex::default(),
            errors: Mutex::default(),
        }
    }

    pub(crate) fn playbook(&self, path: &Path) -> Result<Playbook, LoadError> {
        let file = self.find_playbook(&path.to_string_lossy(), Path::new("."));
        let mut plays = Vec::new();
        self.add_plays(&file, &Keywords::default(), 0, &mut plays)?;
        Ok(Playbook {
            path: path.to_owned(),
            plays,
        })
    }

    /// A playbook of one play that was not read from a file, as `gatewright run` makes.
    pub(crate) fn single_play(&self, play: &Value, folder: &Path) -> Result<Playbook, LoadError> {
        let folder = absolute(folder);
        self.catalog.content.add_playbook_folder(&folder);
        self.add_plugins_of(&folder);
        let play = self.play(play, &folder, &Keywords::default())?;
        Ok(Playbook {
            path: folder,
            plays: vec![Arc::new(play)],
        })
    }

    /// A path, or the full name of a collection's playbook.
    fn find_playbook(&self, name: &str, folder: &Path) -> PathBuf {
        let path = absolute(&folder.join(name));
        let in_collection = || {
            let (collection, name) = name.rsplit_once('.')?;
            let stem = self
                .find_collection(collection, folder)
                .or_else(|| self.catalog.content.collection(collection))?
                .join("playbooks")
                .join(name);
            ["yml", "yaml"]
                .map(|ending| stem.with_extension(ending))
                .into_iter()
                .find(|path| path.is_file())
        };
        if path.exists() {
            path
        } else {
            in_collection().unwrap_or(path)
        }
    }

    fn add_plays(
        &self,
        file: &Path,
        inherited: &Keywords,
        depth: usize,
        plays: &mut Vec<Arc<Play>>,
    ) -> Result<(), LoadError> {
        let document = self.yaml(file)?;
        let entries = list(&document, "a playbook")?;
        let whole = Origin::file(file);
        if entries.is_empty() {
            return Err(Error::new("the playbook has no plays")
                .remedy("add one: `- hosts: all`")
                .at(&whole)
                .into());
        }
        if depth > MAX_PLAYBOOK_DEPTH {
            let error = Error::new(format!(
                "playbooks import one another more than {MAX_PLAYBOOK_DEPTH} deep"
            ));
            return Err(error
                .remedy("check whether this one imports itself")
                .at(&whole)
                .into());
        }
        let folder = file.parent().unwrap_or(file);
        self.catalog.content.add_playbook_folder(folder);
        self.add_plugins_of(folder);
        for entry in entries {
            self.entry(entry, |entry| {
                self.add_entry(entry, folder, inherited, depth, plays)
            })?;
        }
        Ok(())
    }

    /// A play, or the plays that an `import_playbook` names.
    fn add_entry(
        &self,
        entry: &Value,
        folder: &Path,
        inherited: &Keywords,
        depth: usize,
        plays: &mut Vec<Arc<Play>>,
    ) -> Result<(), LoadError> {
        let map = mapping(entry, "a play")?;
        let Some(name) = IMPORTS.iter().find_map(|key| map.get(key)) else {
            plays.push(Arc::new(self.play(entry, folder, inherited)?));
            return Ok(());
        };
        self.count_import(name.origin())?;
        let own = [&IMPORTS[..], &["name"]].concat();
        refuse_unknown_keys(map, "`import_playbook`", &own)?;
        let passed_down = ["tags", "vars", "when"];
        self.warn_of_unused_keywords(map, "`import_playbook`", |key| {
            !own.contains(&key) && !passed_down.contains(&key)
        });
        let site = Site {
            keywords: inherited.clone(),
            folders: vec![folder.into()],
            ..Site::default()
        };
        let keywords = self.inherit(&site, map)?;
        let name = self.render_static(name, &site, &keywords)?;
        let file = self.find_playbook(name.to_string().trim(), folder);
        let added = self.add_plays(&file, &keywords, depth + 1, plays);
        added.map_err(|failure| LoadError {
            error: failure.error.at(name.origin()),
            ..failure
        })
    }

    /// Ansible accepts some keywords on an import and does nothing with them.
    pub(super) fn warn_of_unused_keywords(
        &self,
        map: &Map,
        context: &str,
        is_unused: impl Fn(&str) -> bool,
    ) {
        let unused = map
            .keys()
            .filter(|key| key.as_str().is_some_and(&is_unused));
        let warnings = unused.map(|key| {
            Error::new(format!("`{key}` has no effect on {context}, as in Ansible"))
                .remedy("move it into the imported file, or remove it")
                .at(key.origin())
        });
        let mut known = self.warnings.lock();
        known.extend(warnings);
    }

    pub(crate) fn take_warnings(&self) -> Vec<Error> {
        let own = std::mem::take(&mut *self.warnings.lock());
        [own, self.catalog.take_warnings()].concat()
    }

    /// Registers the modules and plug-ins in a playbook's or a role's folder.
    pub(super) fn add_plugins_of(&self, home: &Path) {
        if self.plugin_roots.lock().insert(home.to_owned()) {
            self.catalog.add_library(&home.join("library"));
            self.plugins.add_plugin_root(home);
        }
    }

    /// The folders of the playbooks and roles read so far.
    pub(crate) fn plugin_roots(&self) -> Vec<PathBuf> {
        self.plugin_roots.lock().iter().cloned().collect()
    }

    /// Reads the file afresh, as an earlier task may have written it, but parses each text once.
    pub(crate) fn yaml(&self, path: &Path) -> Result<Value, LoadError> {
        let Document { text, source } = self.files.document(path).map_err(LoadError::missing)?;
        let mut parsed = self.parsed.lock();
        if let Some((_, value)) = parsed.get(path).filter(|(known, _)| *known == text) {
            return Ok(value.clone());
        }
        let value = self.files.parse_yaml(&text, &source)?;
        parsed.insert(path.to_owned(), (text, value.clone()));
        Ok(value)
    }

    pub(crate) fn variables_file(&self, path: &Path) -> Result<Arc<Map>, LoadError> {
        let document = self.yaml(path)?;
        match document.kind() {
            Kind::Map(map) => Ok(Arc::clone(map)),
            Kind::Null => Ok(Arc::default()),
            // Older playbooks list mappings in a variable file.
            _ => {
                let mut merged = Map::new();
                for entry in super::one_or_many(&document) {
                    merged.overlay(mapping(entry, "a file of variables")?);
                }
                Ok(Arc::new(merged))
            }
        }
    }

    /// Renders what must be known at load time: the names of imports and roles, and tags.
    pub(super) fn render_static(
        &self,
        value: &Value,
        site: &Site,
        keywords: &Keywords,
    ) -> Result<Value, Error> {
        let mut special = Map::from_iter([("playbook_dir", site.playbook_folder())]);
        let mut layers = Vec::new();
        let role = site.role.as_deref();
        layers.extend(role.iter().flat_map(|role| role.defaults.clone()));
        layers.extend_from_slice(&site.play_vars);
        layers.extend(role.iter().flat_map(|role| role.vars.clone()));
        layers.extend_from_slice(&keywords.vars);
        if let Some(role) = role {
            layers.extend_from_slice(&role.parameters);
            special.insert("role_name", role.short_name());
            special.insert("role_path", role.path.as_path());
        }
        layers.extend(keywords.include_vars.iter().chain(&self.top_vars).cloned());
        layers.push(Arc::new(special));
        let scope = self.templar.scope(Arc::new(StaticVars {
            layers,
            search_path: site.search_path(),
        }));
        scope.render(value).map_err(|failure| {
            if failure.undefined {
                failure.error.remedy(
                    "imports, role names and tags are read before any host's variables: \
                 set it in the play or with -e, or use an include",
                )
            } else {
                failure.error
            }
        })
    }

    pub(super) fn count_task(&self, task: &Task) -> Result<(), Error> {
        if self.tasks_read.fetch_add(1, Ordering::Relaxed) < MAX_TASKS {
            return Ok(());
        }
        Err(
            Error::new(format!("the imports add up to more than {MAX_TASKS} tasks"))
                .remedy("check whether a file imports itself, or split the playbook")
                .at(&task.origin),
        )
    }

    /// Counts an import of any kind, or a role's dependency.
    pub(super) fn count_import(&self, origin: Option<&Origin>) -> Result<(), Error> {
        if self.imports_read.fetch_add(1, Ordering::Relaxed) < MAX_IMPORTS {
            return Ok(());
        }
        let message = format!("imports and role dependencies pass the limit of {MAX_IMPORTS}");
        Err(Error::new(message)
            .remedy("look for files that import one another over and over, or split the playbook")
            .at(origin))
    }

    /// Resets the limits, since an include's tasks are freed after they run.
    pub(super) fn reset_limits(&self) {
        self.tasks_read.store(0, Ordering::Relaxed);
        self.imports_read.store(0, Ordering::Relaxed);
    }
}

/// An absolute path without `.` and `..`. Links are kept, as in Ansible's `playbook_dir`.
pub(crate) fn absolute(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in std::path::absolute(path)
        .as_deref()
        .unwrap_or(path)
        .components()
    {
        if part == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(part);
        }
    }
    plain
}
