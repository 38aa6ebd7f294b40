//! Filters, tests and lookups in Python. One process serves them all, one call at a time.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use gatewright_data::{Error, Map, Value};
use parking_lot::Mutex;
use serde_json::{Value as Json, json};

use super::process::Process;
use super::{Content, is_identifier, split_collection, wire};
use crate::files::{self, Files};
use crate::template::{Answerer, PluginKind, PythonPlugins, Question, TemplateError};

pub(crate) struct Plugins {
    pub(crate) content: Arc<Content>,
    files: Arc<Files>,
    /// Whether the user has plug-ins of each kind in folders of their own. Read at every filter.
    has_own: [AtomicBool; 3],
    state: Mutex<State>,
    /// Held for a whole call, with the calls that nest in it.
    call_lock: Mutex<()>,
    printed: Arc<Mutex<Vec<String>>>,
}

#[derive(Default)]
struct State {
    folders: Vec<(PluginKind, PathBuf)>,
    process: Option<Arc<Process>>,
    /// How many of `folders` have been sent to the process.
    folders_sent: usize,
    /// The names in the user's own folders.
    own: HashMap<PluginKind, Arc<HashSet<String>>>,
    existing: HashMap<(PluginKind, String), bool>,
}

thread_local! {
    static HOLDS_CALL_LOCK: Cell<bool> = const { Cell::new(false) };
}

impl Plugins {
    pub(crate) fn new(content: Arc<Content>, files: Arc<Files>) -> Self {
        let plugins = Self {
            content,
            files,
            has_own: Default::default(),
            state: Mutex::default(),
            call_lock: Mutex::default(),
            printed: Arc::default(),
        };
        for kind in PluginKind::ALL {
            for folder in plugins.content.own_folders(&kind.folder_name()) {
                plugins.add_folder(kind, folder);
            }
        }
        plugins
    }

    /// Notes a playbook's or a role's folder.
    pub(crate) fn add_plugin_root(&self, home: &Path) {
        self.content.add_plugin_root(home);
        for kind in PluginKind::ALL {
            self.add_folder(kind, home.join(kind.folder_name()));
        }
    }

    fn add_folder(&self, kind: PluginKind, folder: PathBuf) {
        if python_files(&folder).next().is_none() {
            return;
        }
        let mut state = self.state.lock();
        state.folders.push((kind, folder));
        state.own.remove(&kind);
        state.existing.clear();
        self.has_own[kind as usize].store(true, Ordering::Relaxed);
    }

    fn own_names(&self, kind: PluginKind) -> Result<Arc<HashSet<String>>, Error> {
        let state = self.state.lock();
        if let Some(names) = state.own.get(&kind) {
            return Ok(Arc::clone(names));
        }
        let folders = state.folders.iter().filter(|(of, _)| *of == kind);
        let mut names: HashSet<_> = folders
            .flat_map(|(_, folder)| python_files(folder))
            .collect();
        drop(state);
        // A lookup has its file's name, but a file of filters or tests must be run to list them.
        if kind != PluginKind::Lookup {
            names.clear();
            if self.content.ansible().is_ok() {
                let listed = self.ask(json!({ "call": "own_names", "kind": kind.name() }))?;
                names.extend(listed.as_list().into_iter().flatten().map(Value::to_string));
            }
        }
        let names = Arc::new(names);
        self.state.lock().own.insert(kind, Arc::clone(&names));
        Ok(names)
    }

    fn ask(&self, message: Json) -> Result<Value, Error> {
        self.call(message, &no_variables)
            .map_err(|failure| failure.error)
    }

    fn call(&self, message: Json, answer: Answerer<'_>) -> Result<Value, TemplateError> {
        let is_nested = HOLDS_CALL_LOCK.replace(true);
        let _guard = (!is_nested).then(|| self.call_lock.lock());
        let result = self
            .process()
            .and_then(|process| process.call(message, answer));
        HOLDS_CALL_LOCK.set(is_nested);
        result
    }

    /// The running process, which knows all the folders. A dead one is started again.
    fn process(&self) -> Result<Arc<Process>, TemplateError> {
        let running = self.state.lock().process.clone();
        let process = match running.filter(|process| process.is_alive()) {
            Some(process) => process,
            None => self.start()?,
        };
        let unsent = {
            let mut state = self.state.lock();
            let sent = std::mem::replace(&mut state.folders_sent, 0);
            state.folders_sent = state.folders.len();
            state.folders.get(sent..).unwrap_or_default().to_vec()
        };
        for (kind, folder) in unsent {
            let message = json!({ "call": "add_folder", "kind": kind.name(), "folder": folder.to_string_lossy() });
            process.call(message, &no_variables)?;
        }
        Ok(process)
    }

    fn start(&self) -> Result<Arc<Process>, TemplateError> {
        let process = Arc::new(Process::start(self.content.ansible()?, &self.printed)?);
        let text = |path: &PathBuf| path.to_string_lossy().into_owned();
        let collections = self.content.playbook_collection_folders();
        let identities = self.files.keyring().identities().iter();
        let vault = identities.map(|it| json!([it.label, BASE64.encode(it.password())]));
        let message = json!({
            "call": "start",
            "folder": self.content.playbook_folders.lock().first().map_or(".".into(), text),
            "collections": collections.iter().map(text).collect::<Json>(),
            "vault": vault.collect::<Json>(),
        });
        process
            .call(message, &no_variables)
            .inspect_err(|_| process.stop())?;
        let mut state = self.state.lock();
        (state.process, state.folders_sent) = (Some(Arc::clone(&process)), 0);
        Ok(process)
    }

    /// Ends the process, if one was started.
    pub(crate) fn stop(&self) {
        let process = self.state.lock().process.take();
        process.inspect(|process| process.stop());
    }
}

impl PythonPlugins for Plugins {
    /// Without Ansible to run it, a plug-in overrides nothing.
    fn replaces(&self, kind: PluginKind, name: &str) -> Result<bool, Error> {
        if !self.has_own[kind as usize].load(Ordering::Relaxed) {
            return Ok(false);
        }
        let name = name.strip_prefix("ansible.legacy.").unwrap_or(name);
        Ok(self.own_names(kind)?.contains(name) && self.content.ansible().is_ok())
    }

    fn check(&self, kind: PluginKind, name: &str, unknown: Error) -> Result<(), Error> {
        if !name.split('.').all(is_identifier) {
            return Err(unknown);
        }
        let collection = split_collection(name).map(|(collection, _)| collection);
        let collection =
            collection.filter(|it| !matches!(*it, "ansible.builtin" | "ansible.legacy"));
        let what = format_args!("the {} `{name}`", kind.name());
        if let Some(collection) = collection.filter(|it| self.content.collection(it).is_none()) {
            return Err(self.content.not_installed(what, collection));
        }
        if let Some(unavailable_error) = self.content.unavailable_error(what) {
            let may_exist =
                collection.is_some() || self.has_own[kind as usize].load(Ordering::Relaxed);
            return Err(if may_exist {
                unavailable_error
            } else {
                unknown
            });
        }
        let key = (kind, name.to_owned());
        let known = self.state.lock().existing.get(&key).copied();
        let exists = match known {
            Some(exists) => exists,
            None => {
                let found =
                    self.ask(json!({ "call": "exists", "kind": kind.name(), "name": name }));
                let found = found.map_err(|error| Error {
                    message: format!("cannot load {what}: {}", error.message),
                    ..error
                })?;
                *self
                    .state
                    .lock()
                    .existing
                    .entry(key)
                    .or_insert(found.is_truthy())
            }
        };
        if exists { Ok(()) } else { Err(unknown) }
    }

    fn run(
        &self,
        kind: PluginKind,
        name: &str,
        (positional, named): (Vec<Value>, Map),
        answer: Answerer<'_>,
    ) -> Result<Value, TemplateError> {
        let message = json!({
            "call": if kind == PluginKind::Lookup { "look_up" } else { "apply" },
            "kind": kind.name(),
            "name": name,
            "args": wire::encode(&positional.into()),
            "named": wire::encode(&named.into()),
        });
        self.call(message, answer)
    }

    fn take_printed(&self) -> Option<Error> {
        let lines = std::mem::take(&mut *self.printed.lock());
        let lines = lines
            .iter()
            .map(|line| line.trim_start_matches("[WARNING]: "));
        let text = lines.collect::<Vec<_>>().join("\n");
        (!text.trim().is_empty())
            .then(|| Error::new(format!("a Python plug-in says: {}", text.trim())))
    }
}

impl Drop for Plugins {
    fn drop(&mut self) {
        self.stop();
    }
}

fn no_variables(_: Question) -> Result<Value, TemplateError> {
    Err(Error::new("no variables are known at this place").into())
}

/// The names of a folder's Python files, without their ending.
fn python_files(folder: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = files::list(folder).into_iter().flatten();
    let names = entries.filter_map(|entry| Some(entry.name.strip_suffix(".py")?.to_owned()));
    names.filter(|name| name != "__init__")
}
