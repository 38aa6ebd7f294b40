//! From the name that a task is written with to the thing that it runs.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use gatewright_api::{Entry, Property};
use gatewright_data::{Error, Value};

use super::actions::{Control, Meta, controls};

#[derive(Clone)]
pub(crate) enum Action {
    Module(&'static Entry),
    Control(Control, &'static Entry),
    Meta(Meta),
    /// An executable in a `library/` folder.
    Library(PathBuf),
    /// `action: "{{ name }}"`, looked up when it runs.
    Templated(Value),
    /// One that we lack. The error is given if the task is reached.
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
    library: Mutex<HashMap<String, PathBuf>>,
}

impl Catalog {
    pub(super) fn new(modules: &'static [Entry]) -> Self {
        Self {
            modules,
            library: Mutex::default(),
        }
    }

    /// Makes a folder's files known as modules, by their names without the ending.
    pub(super) fn add_library(&self, folder: &Path) {
        let files = std::fs::read_dir(folder).into_iter().flatten().flatten();
        let mut paths: Vec<_> = files
            .map(|file| file.path())
            .filter(|path| path.is_file())
            .collect();
        paths.sort();
        let mut library = self.library.lock().unwrap_or_else(PoisonError::into_inner);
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
        if name.is_template() {
            return Action::Templated(name.clone());
        }
        let written = name.to_string();
        if let Some((control, entry)) = controls().find(|(_, entry)| answers_to(entry, &written)) {
            return Action::Control(control, entry);
        }
        let library = self.library.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(path) = library.get(written.strip_prefix("ansible.legacy.").unwrap_or(&written))
        {
            return Action::Library(path.clone());
        }
        match self.entry(&written) {
            Some(entry) => Action::Module(entry),
            None => Action::Missing(self.missing(&written).at(name.origin())),
        }
    }

    pub(super) fn entry(&self, name: &str) -> Option<&'static Entry> {
        self.entries().find(|entry| answers_to(entry, name))
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = &'static Entry> {
        super::actions().iter().chain(self.modules)
    }

    fn missing(&self, name: &str) -> Error {
        let short = name.rsplit('.').next().unwrap_or(name);
        if short == "include" {
            return Error::new("`include` is not supported, and is gone from Ansible too")
                .remedy("use `include_tasks` or `import_tasks`");
        }
        let error = Error::new(format!("gatewright has no module `{name}`"))
            .remedy("`gatewright doc` lists the modules; an executable in library/ can add one");
        match self.entry(short) {
            Some(entry) => error.remedy(format!("did you mean `{}`?", entry.about.full_name())),
            None => {
                // `ansible.windows.win_file` is no slip for `ini_file`.
                let is_kin =
                    |entry: &&Entry| short == name || name.starts_with(entry.about.collection);
                error.suggest(
                    short,
                    self.entries().filter(is_kin).map(|entry| entry.about.name),
                )
            }
        }
    }
}

fn answers_to(entry: &Entry, written: &str) -> bool {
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

/// Why a file of `library/` cannot run, if it is built on Ansible's Python library.
pub(crate) fn python_module_refusal(path: &Path, program: &[u8]) -> Option<Error> {
    let text = String::from_utf8_lossy(program);
    let signs = [
        "ansible.module_utils",
        "ansible_collections.",
        "INCLUDE_ANSIBLE_MODULE",
    ];
    (!text.contains('\0') && signs.iter().any(|sign| text.contains(sign))).then(|| {
        Error::new(format!(
            "{} needs Ansible's Python library, which is not supported",
            path.display()
        ))
        .remedy("make it a WANT_JSON program, or call a built-in module by its full name")
    })
}
