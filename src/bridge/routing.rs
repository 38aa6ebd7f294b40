//! From a module's name to its file, through the redirects of `meta/runtime.yml`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gatewright_data::{Error, Source, Value, text, yaml};

use super::{CORE, Content, PythonModule, install_remedy, split_collection};
use crate::files;

/// What a module name resolves to.
pub(crate) enum ResolvedModule<N> {
    /// A redirect ended at a native module.
    Native(N),
    Python(Arc<PythonModule>),
    /// A binary or a `WANT_JSON` script.
    Program(PathBuf),
}

/// Whether a module is built on Ansible's Python library.
fn is_python_module(program: &[u8]) -> bool {
    let text = String::from_utf8_lossy(program);
    let signs = [
        "ansible.module_utils",
        "ansible_collections.",
        ".module_utils",
        "INCLUDE_ANSIBLE_MODULE_COMMON",
    ];
    !text.contains('\0') && signs.iter().any(|sign| text.contains(sign))
}

impl Content {
    /// The folder that holds a collection's `modules`, `module_utils` and `action`.
    pub(super) fn plugin_folder(&self, collection: &str) -> Option<PathBuf> {
        if collection == CORE {
            return Some(self.ansible().ok()?.package.clone());
        }
        Some(self.collection(collection)?.join("plugins"))
    }

    /// A collection's `meta/runtime.yml`; null if there is none.
    fn runtime(&self, collection: &str) -> Result<Value, Error> {
        let path = if collection == CORE {
            let package = self.plugin_folder(CORE);
            package.map(|folder| folder.join("config/ansible_builtin_runtime.yml"))
        } else {
            let folder = self.collection(collection);
            folder.map(|folder| folder.join("meta/runtime.yml"))
        };
        let Some(path) = path.filter(|path| path.is_file()) else {
            return Ok(Value::NULL);
        };
        let mut known = self.routings.lock();
        if let Some(runtime) = known.get(&path) {
            return Ok(runtime.clone());
        }
        let text = text::decode(&files::read(&path)?, &path)?;
        let runtime = yaml::parse(&text, &Source::new(&path))?;
        known.insert(path, runtime.clone());
        Ok(runtime)
    }

    /// The entry of `plugin_routing` for a name; null if there is none.
    pub(super) fn route(&self, collection: &str, kind: &str, name: &str) -> Result<Value, Error> {
        let runtime = self.runtime(collection)?;
        let entry = (runtime.get("plugin_routing")).and_then(|it| it.get(kind)?.get(name));
        Ok(entry.cloned().unwrap_or_default())
    }

    /// Follows a full name to its module. `None` if the collection is there and lacks the name.
    /// What is deprecated on the way is added to `warnings`.
    pub(crate) fn find_module<N>(
        &self,
        full_name: &str,
        native: impl Fn(&str) -> Option<N>,
        warnings: &mut Vec<Error>,
    ) -> Result<Option<ResolvedModule<N>>, Error> {
        let (mut name, mut seen) = (full_name.to_owned(), HashSet::new());
        let shown = full_name
            .strip_prefix("ansible.builtin.")
            .unwrap_or(full_name);
        while seen.insert(name.clone()) {
            if let Some(entry) = native(&name) {
                return Ok(Some(ResolvedModule::Native(entry)));
            }
            let Some((collection, short)) = split_collection(&name) else {
                return Ok(None);
            };
            let Some(folder) = self.plugin_folder(collection) else {
                return match collection {
                    CORE => Ok(None),
                    _ => Err(self.not_installed(format_args!("the module `{shown}`"), collection)),
                };
            };
            if collection == CORE
                && let Some(file) = core_module_file(&folder, short)
            {
                if folder.join(format!("plugins/action/{short}.py")).is_file() {
                    return Err(needs_action_plugin(shown));
                }
                return self.module_at(&name, file).map(Some);
            }
            let route = self.route(collection, "modules", short)?;
            if let Some(tombstone) = route.get("tombstone") {
                let error = Error::new(format!("the module `{name}` has been removed"));
                return Err(error.remedy(advice(tombstone, collection)));
            }
            let deprecation = route.get("deprecation");
            if let Some(deprecation) =
                deprecation.filter(|_| self.settings.python.shows_deprecations)
            {
                let warning = Error::new(format!("the module `{name}` is deprecated"));
                warnings.push(warning.remedy(advice(deprecation, collection)));
            }
            if let Some(target) = route.get("redirect") {
                name = target.to_string();
                continue;
            }
            let action = folder.join("action").join(format!("{short}.py"));
            if action.is_file()
                || route.get("action_plugin").is_some()
                || self
                    .route(collection, "action", short)?
                    .get("redirect")
                    .is_some()
            {
                return Err(needs_action_plugin(&name));
            }
            let file = module_file(&folder, short);
            return file.map(|file| self.module_at(&name, file)).transpose();
        }
        Err(
            Error::new(format!("the redirects of `{shown}` run in a circle"))
                .remedy("update the collections, or correct their meta/runtime.yml"),
        )
    }

    /// Refuses a short name for which the user has an action plug-in.
    pub(crate) fn check_own_action_plugins(&self, name: &str) -> Result<(), Error> {
        let folders = self.own_folders("action_plugins");
        let mut files = folders.iter().map(|it| it.join(format!("{name}.py")));
        if files.any(|file| file.is_file()) {
            return Err(needs_action_plugin(name));
        }
        Ok(())
    }

    /// The module in a file. `name` is its full name, which is `ansible.legacy.NAME` in `library/`.
    pub(crate) fn module_at<N>(
        &self,
        name: &str,
        path: PathBuf,
    ) -> Result<ResolvedModule<N>, Error> {
        if let Some(module) = self.modules.lock().get(&path) {
            return Ok(ResolvedModule::Python(Arc::clone(module)));
        }
        let shown = name.strip_prefix("ansible.legacy.").unwrap_or(name);
        if path.with_extension("ps1").is_file() {
            return Err(for_windows(shown));
        }
        if !is_python_module(&files::read(&path)?) {
            return Ok(ResolvedModule::Program(path));
        }
        if let Some(unavailable_error) =
            self.unavailable_error(format_args!("the module `{shown}`"))
        {
            return Err(unavailable_error);
        }
        let module = Arc::new(PythonModule::new(name, path.clone()));
        self.modules.lock().insert(path, Arc::clone(&module));
        Ok(ResolvedModule::Python(module))
    }

    /// What to do about a module that is found nowhere. `collections` were searched for it.
    pub(crate) fn remedy_for_unknown(&self, name: &str, collections: &[String]) -> String {
        if let Some((collection, _)) =
            split_collection(name).filter(|(it, _)| !matches!(*it, CORE | "ansible.legacy"))
        {
            return format!(
                "check its name, or take a newer {collection} with `gatewright galaxy collection install --upgrade`"
            );
        }
        let mut listed = collections
            .iter()
            .filter(|it| !matches!(it.as_str(), CORE | "ansible.legacy"));
        match (listed.find(|it| self.collection(it).is_none()), self.ansible()) {
            (Some(collection), _) => format!("it may be in {collection}: {}", install_remedy(collection)),
            (None, Err(Error { message, remedy, .. })) => {
                format!("it may be one of Ansible's, but {message}: {}", remedy.unwrap_or_default())
            }
            (None, Ok(_)) => "check its name; a collection's module needs its full name, and `gatewright galaxy install`".to_owned(),
        }
    }

    /// The modules of a `module_defaults` group, such as `openstack.cloud.openstack`, by the names
    /// at which their redirects end. An unknown group has none.
    pub(crate) fn group(&self, name: &str) -> Result<Arc<HashSet<String>>, Error> {
        if let Some(members) = self.groups.lock().get(name) {
            return Ok(Arc::clone(members));
        }
        let mut members = HashSet::new();
        let (mut groups, mut seen) = (vec![qualified(name, CORE)], HashSet::new());
        while let Some(group) = groups.pop() {
            let Some((collection, short)) =
                split_collection(&group).filter(|_| seen.insert(group.clone()))
            else {
                continue;
            };
            let runtime = self.runtime(collection)?;
            let entries = runtime
                .get("action_groups")
                .and_then(|all| all.get(short)?.as_list());
            for entry in entries.unwrap_or_default() {
                if let Some(others) = entry.get("metadata").and_then(|it| it.get("extend_group")) {
                    let others = others.as_list().unwrap_or(std::slice::from_ref(others));
                    groups.extend(
                        others
                            .iter()
                            .map(|it| qualified(&it.to_string(), collection)),
                    );
                } else {
                    members.insert(self.final_name(qualified(&entry.to_string(), collection))?);
                }
            }
        }
        let members = Arc::new(members);
        self.groups
            .lock()
            .insert(name.to_owned(), Arc::clone(&members));
        Ok(members)
    }

    fn final_name(&self, mut name: String) -> Result<String, Error> {
        let mut seen = HashSet::new();
        while let Some((collection, short)) =
            split_collection(&name).filter(|_| seen.insert(name.clone()))
        {
            let route = self.route(collection, "modules", short)?;
            name = route.get("redirect").map_or(name, Value::to_string);
        }
        Ok(name)
    }
}

fn qualified(name: &str, collection: &str) -> String {
    match split_collection(name) {
        Some(_) => name.to_owned(),
        None => format!("{collection}.{name}"),
    }
}

/// `name` may have dots, for a module in a subfolder.
fn module_file(plugins: &Path, name: &str) -> Option<PathBuf> {
    if name.contains('/') || name.starts_with('.') {
        return None;
    }
    let stem = plugins.join("modules").join(name.replace('.', "/"));
    let mut files = ["py", "", "sh", "ps1"]
        .map(|it| stem.with_extension(it))
        .into_iter();
    files.find(|file| file.is_file())
}

/// Packages such as ansible-modules-hashivault put a subfolder among core's own modules.
fn core_module_file(package: &Path, name: &str) -> Option<PathBuf> {
    module_file(package, name).or_else(|| {
        let entries = files::list(&package.join("modules")).ok()?;
        let mut folders = entries.into_iter().filter(|entry| entry.is_folder);
        folders.find_map(|folder| module_file(package, &format!("{}.{name}", folder.name)))
    })
}

fn advice(notice: &Value, collection: &str) -> String {
    let text = notice.get("warning_text").map(Value::to_string);
    text.unwrap_or_else(|| format!("see the changelog of {collection}"))
}

fn needs_action_plugin(module: &str) -> Error {
    Error::new(format!(
        "the module `{module}` needs its action plug-in, which gatewright does not run"
    ))
    .remedy("do the work with other modules, or run this play with Ansible")
}

pub(crate) fn for_windows(module: &str) -> Error {
    Error::new(format!(
        "the module `{module}` is for Windows, which is not supported"
    ))
    .remedy("put the task behind a condition, or leave these hosts to Ansible")
}
