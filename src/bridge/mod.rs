//! Runs the user's installed Ansible content: Python modules, filters, tests, lookups and inventory
//! plug-ins. Python starts only when such content is used.
//!
//! `python/` has our programs that the user's Python runs. They contain none of Ansible's code.

mod ansible;
mod imports;
pub(crate) mod inventory;
mod module;
mod pack;
mod plugins;
mod process;
mod routing;
mod wire;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use gatewright_data::{Error, Value};
use indexmap::IndexSet;
use parking_lot::Mutex;

use self::ansible::Ansible;
pub(crate) use self::ansible::playbook_python;
pub(crate) use self::module::{Call, PythonModule};
pub(crate) use self::pack::ModuleFolders;
pub(crate) use self::plugins::Plugins;

pub(crate) use self::routing::{ResolvedModule, for_windows};
use crate::config::Settings;

const CORE: &str = "ansible.builtin";

/// Search paths for installed content, and caches of what was read.
pub(crate) struct Content {
    settings: Arc<Settings>,
    ansible: OnceLock<Result<Ansible, Error>>,
    playbook_folders: Mutex<IndexSet<PathBuf>>,
    /// The folders of the playbooks and roles, which may hold `module_utils/` and plug-ins.
    plugin_roots: Mutex<IndexSet<PathBuf>>,
    /// Each collection's `meta/runtime.yml`, by its path.
    routings: Mutex<HashMap<PathBuf, Value>>,
    /// The modules of each `module_defaults` group.
    groups: Mutex<HashMap<String, Arc<HashSet<String>>>>,
    modules: Mutex<HashMap<PathBuf, Arc<PythonModule>>>,
    /// What every module needs on its host.
    core_archive: OnceLock<Result<Vec<u8>, Error>>,
}

impl Content {
    pub(crate) fn new(settings: Arc<Settings>) -> Arc<Self> {
        Arc::new(Self {
            settings,
            ansible: OnceLock::new(),
            playbook_folders: Mutex::default(),
            plugin_roots: Mutex::default(),
            routings: Mutex::default(),
            groups: Mutex::default(),
            modules: Mutex::default(),
            core_archive: OnceLock::new(),
        })
    }

    /// Notes a playbook's folder, whose `collections/` comes before the installed ones.
    pub(crate) fn add_playbook_folder(&self, folder: &Path) {
        self.playbook_folders.lock().insert(folder.to_owned());
    }

    /// Notes a playbook's or a role's folder.
    pub(crate) fn add_plugin_root(&self, home: &Path) {
        self.plugin_roots.lock().insert(home.to_owned());
    }

    /// The user's Ansible. The error says why there is none to use.
    fn ansible(&self) -> Result<&Ansible, Error> {
        let found = self.ansible.get_or_init(|| {
            ansible::check_enabled(&self.settings)?;
            Ansible::find()
        });
        found.as_ref().map_err(Error::clone)
    }

    pub(crate) fn has_ansible(&self) -> bool {
        self.ansible().is_ok()
    }

    /// Why `what`, which is written in Python, cannot run; `None` if it can.
    fn unavailable_error(&self, what: std::fmt::Arguments<'_>) -> Option<Error> {
        Some(ansible::needed_for(what, self.ansible().err()?))
    }

    /// The error for `what` when its collection is not installed.
    fn not_installed(&self, what: std::fmt::Arguments<'_>, collection: &str) -> Error {
        let error = Error::new(format!(
            "{what} is not native, and the collection {collection} was not found"
        ));
        let remedy = install_remedy(collection);
        error.remedy(match self.ansible() {
            Ok(_) => remedy,
            Err(Error {
                message,
                remedy: other,
                ..
            }) => format!("{remedy}; also, {message}: {}", other.unwrap_or_default()),
        })
    }

    /// The user's own folders of one kind, such as `module_utils`, in the order of the search.
    fn own_folders(&self, name: &str) -> Vec<PathBuf> {
        let plugin_roots = self.plugin_roots.lock().clone();
        let beside = plugin_roots.iter().map(|home| home.join(name));
        let configured = self.settings.python.folders.get(name).into_iter().flatten();
        let folders = beside.chain(configured.cloned());
        folders.filter(|folder| folder.is_dir()).collect()
    }

    fn playbook_collection_folders(&self) -> Vec<PathBuf> {
        let folders = self.playbook_folders.lock();
        folders.iter().map(|it| it.join("collections")).collect()
    }

    /// A collection's folder. Only if it is on no configured path is Ansible's Python asked.
    pub(crate) fn collection(&self, name: &str) -> Option<PathBuf> {
        let (namespace, name) = name.split_once('.')?;
        if !is_identifier(namespace) || !is_identifier(name) {
            return None;
        }
        let find_in = |roots: &[PathBuf]| {
            let folders = roots.iter().map(|root| collections_in(root));
            let mut folders = folders.map(|folder| folder.join(namespace).join(name));
            folders.find(|folder| folder.is_dir())
        };
        find_in(&self.playbook_collection_folders())
            .or_else(|| find_in(&self.settings.collections_path))
            .or_else(|| find_in(&self.ansible().ok()?.path))
    }
}

/// The `ansible_collections` folder of an entry of `collections_path`, which may name it itself.
pub(crate) fn collections_in(root: &Path) -> PathBuf {
    if root.ends_with("ansible_collections") {
        return root.to_owned();
    }
    root.join("ansible_collections")
}

pub(crate) fn is_identifier(word: &str) -> bool {
    let is_part = |character: char| character.is_ascii_alphanumeric() || character == '_';
    word.starts_with(|first: char| !first.is_ascii_digit()) && word.chars().all(is_part)
}

/// The collection of a full name, and the rest: `a.b` and `c.d` for `a.b.c.d`.
fn split_collection(name: &str) -> Option<(&str, &str)> {
    let (at, _) = name.match_indices('.').nth(1)?;
    Some((name.get(..at)?, name.get(at + 1..)?))
}

fn install_remedy(collection: &str) -> String {
    format!("install it with `gatewright galaxy collection install {collection}`")
}
