//! Reads each kind of inventory source into the graph.

mod address;
mod ini;
mod literal;
mod plugin;
mod script;
mod yaml;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use gatewright_data::regex::{Flags, Regex};
use gatewright_data::{Error, Map, Origin, Value};

pub(crate) use self::address::split_port;
use super::graph::{Graph, GroupId, UNGROUPED};
use crate::config::{InventoryRules, Settings};
use crate::files::{self, Document, Files};

const MAX_EXPANDED: usize = 500_000;
const PORT: &str = "ansible_port";
const SYSTEM_INVENTORY: &str = "/etc/ansible/hosts";
const SKIPPED_NAMES: [&str; 3] = ["group_vars", "host_vars", "vars_plugins"];
const SKIPPED_ENDINGS: [&str; 12] = [
    ".bak", ".cfg", ".md", ".orig", ".pyc", ".pyo", ".retry", ".rpm", ".rst", ".swp", ".txt", "~",
];

/// Reads every source, and gives the folders that may hold their `group_vars` and `host_vars`.
pub(super) fn read_all(
    graph: &mut Graph,
    settings: &Settings,
    files: &Files,
    warnings: &mut Vec<Error>,
) -> Result<Vec<PathBuf>, Error> {
    let rules = &settings.inventory_rules;
    let mut sources = settings.inventory.clone();
    if sources.is_empty() && Path::new(SYSTEM_INVENTORY).exists() {
        sources.push(SYSTEM_INVENTORY.into());
    }
    let mut reader = Reader {
        graph,
        warnings,
        file: None,
        expanded: 0,
        plugins: plugin::Pending::new(settings, files),
    };
    let mut folders = Vec::new();
    let mut any_was_read = false;
    for path in &sources {
        if path.exists() {
            reader.read_path(path, rules, files, 0)?;
            folders.extend(if path.is_dir() {
                Some(&**path)
            } else {
                path.parent()
            });
        } else if let Some(list) = path.to_str().filter(|list| list.contains(',')) {
            reader.run_plugins()?;
            reader.read_list(list)?;
            reader.plugins.sources.push(path.clone());
        } else if rules.missing_is_error {
            return Err(missing(path));
        } else {
            reader.warnings.push(missing(path));
            continue;
        }
        any_was_read = true;
    }
    if !any_was_read {
        let none = Error::new("no inventory was read, so the only host is the implicit localhost")
            .remedy("name one with -i, or with `inventory` in ansible.cfg");
        if rules.none_is_error {
            return Err(none);
        }
        reader.warnings.push(none);
    }
    reader.run_plugins()?;
    reader.finish_graph();
    folders.dedup();
    Ok(folders.into_iter().map(Path::to_owned).collect())
}

fn missing(path: &Path) -> Error {
    Error::new(format!("the inventory {} does not exist", path.display()))
        .remedy("check the path; a list of hosts needs a comma, as in `-i web1,`")
}

struct Reader<'a> {
    graph: &'a mut Graph,
    warnings: &'a mut Vec<Error>,
    /// The file that is being read.
    file: Option<Arc<Path>>,
    /// How many names the ranges have added so far, new or not.
    expanded: usize,
    plugins: plugin::Pending<'a>,
}

impl Reader<'_> {
    fn read_list(&mut self, list: &str) -> Result<(), Error> {
        self.file = None;
        let names = list.split(',').map(str::trim);
        for name in names.filter(|name| !name.is_empty()) {
            self.add_hosts(name, UNGROUPED, Arc::default(), Some(&Origin::file("-i")))?;
        }
        Ok(())
    }

    fn read_path(
        &mut self,
        path: &Path,
        rules: &InventoryRules,
        files: &Files,
        depth: usize,
    ) -> Result<(), Error> {
        if !path.is_dir() {
            self.file = Some(path.into());
            let outcome = self.read_file(path, files);
            self.plugins.sources.push(path.to_owned());
            return outcome.map_err(|error| error.at(&Origin::file(path)));
        }
        if depth > files::MAX_FOLDER_DEPTH {
            return Err(files::too_deep(path));
        }
        for entry in files::list(path)? {
            if !is_skipped(&entry.name, rules)? {
                self.read_path(&path.join(entry.name), rules, files, depth + 1)?;
            }
        }
        Ok(())
    }

    fn read_file(&mut self, path: &Path, files: &Files) -> Result<(), Error> {
        if files::is_program(path) {
            self.run_plugins()?;
            return self.read_script(path);
        }
        let ending = path.extension().and_then(|ending| ending.to_str());
        if ending == Some("toml") {
            return Err(Error::new("TOML inventories are not supported")
                .remedy("convert it with `ansible-inventory -i FILE --list --yaml --export`"));
        }
        let Document { text, source } = files.document(path)?;
        let first_word = first_word(&text);
        let is_yaml = opens_yaml(first_word);
        if is_yaml
            || matches!(ending, Some("yml" | "yaml" | "json")) && !first_word.starts_with('[')
        {
            let document = files.parse_yaml(&text, &source)?;
            if self.plugins.queue(&document, path) {
                return Ok(());
            }
            // YAML parses lines of host names as one string.
            if is_yaml || document.as_str().is_none() {
                self.run_plugins()?;
                return self.read_yaml(&document);
            }
        }
        self.run_plugins()?;
        self.read_ini(&text, &source, files).map_err(|error| {
            if text.starts_with("#!") {
                return error.remedy("if this is a script, make it executable with `chmod +x`");
            }
            error
        })
    }

    /// Adds the hosts of one entry, such as `web[1:3]:2222`.
    fn add_hosts(
        &mut self,
        entry: &str,
        group: GroupId,
        vars: Arc<Map>,
        origin: Option<&Origin>,
    ) -> Result<(), Error> {
        let (pattern, port) = split_port(entry).map_err(|error| error.at(origin))?;
        let port = port.map(|port| Map::from_iter([(PORT, port.at(origin.cloned()))]));
        let port = Arc::new(port.unwrap_or_default());
        let names = address::expand(pattern).map_err(|error| error.at(origin))?;
        self.expanded += names.len().saturating_sub(1);
        if self.expanded > MAX_EXPANDED {
            let message = format!("the ranges add up past the limit of {MAX_EXPANDED} names");
            let remedy = "write each range once, and reuse its group as a child of others";
            return Err(Error::new(message).remedy(remedy).at(origin));
        }
        for name in names {
            let is_new = self.graph.find_listed(&name).is_none();
            let host = self.graph.add_host(&name, self.file.as_ref());
            let host = host.map_err(|error| error.at(origin))?;
            if is_new {
                self.graph.set_host_vars(host, &port);
            }
            self.graph.set_host_vars(host, &vars);
            self.graph.join(host, group);
        }
        Ok(())
    }

    fn finish_graph(&mut self) {
        for group in self.graph.groups() {
            self.graph.attach_to_all(group);
        }
        for host in self.graph.listed().to_vec() {
            self.graph.update_ungrouped(host);
            let name = &self.graph.host(host).name;
            if self.graph.find_group(name).is_some() {
                self.warnings.push(
                    Error::new(format!("`{name}` is both a host and a group"))
                        .remedy("rename one: a pattern with that name selects the host alone"),
                );
            }
        }
    }
}

fn first_word(text: &str) -> &str {
    let mut words = text
        .lines()
        .filter_map(|line| line.split_whitespace().next());
    let first = words.find(|word| !word.starts_with(['#', ';']));
    first.unwrap_or_default()
}

fn opens_yaml(word: &str) -> bool {
    matches!(word, "---" | "-" | "%YAML")
        || word.starts_with('{')
        || word.ends_with(':') && !word.ends_with("::")
}

fn is_skipped(name: &str, rules: &InventoryRules) -> Result<bool, Error> {
    for pattern in &rules.ignore_patterns {
        if Regex::new(pattern, Flags::default())?.search(name)? {
            return Ok(true);
        }
    }
    let has_skipped_ending = match &rules.ignore_extensions {
        Some(endings) => endings.iter().any(|ending| name.ends_with(ending)),
        None => SKIPPED_ENDINGS.iter().any(|ending| name.ends_with(ending)),
    };
    Ok(has_skipped_ending || SKIPPED_NAMES.contains(&name))
}

/// The name of a host or a group. YAML would turn `010` into 8, so a number is not taken for one.
fn name_in(value: &Value) -> Result<&str, Error> {
    value.as_str().ok_or_else(|| {
        let found = value.type_name();
        Error::new(format!("the name of a host or group is {found}, not text"))
            .remedy("put it in quotes")
            .at(value.origin())
    })
}

/// A mapping that may be left empty. `what` and `remedy` are for the error.
fn mapping(value: &Value, what: &str, remedy: &str) -> Result<Arc<Map>, Error> {
    match value.kind() {
        gatewright_data::Kind::Map(map) => Ok(Arc::clone(map)),
        _ if !value.is_truthy() => Ok(Arc::default()),
        _ => {
            let message = format!("{what} must be a mapping, not {}", value.type_name());
            Err(Error::new(message).remedy(remedy).at(value.origin()))
        }
    }
}

fn variables(value: &Value) -> Result<Arc<Map>, Error> {
    mapping(value, "variables", "write each as `name: value`")
}
