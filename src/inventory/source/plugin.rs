//! Files with a `plugin:` line. The user's `ansible-inventory` runs them, on top of the sources
//! before them, and what it adds to those is taken into the graph as data.

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gatewright_data::{Error, Kind, Map, Origin, Value};
use serde_json::Value as Json;

use super::Reader;
use crate::bridge;
use crate::config::Settings;
use crate::files::Files;

/// The plug-in files that have not run yet. Adjacent files run together, in one process.
pub(super) struct Pending<'a> {
    settings: &'a Settings,
    files: &'a Files,
    /// Every source so far.
    pub(super) sources: Vec<PathBuf>,
    /// Each plug-in's name and file.
    waiting: Vec<(Value, Arc<Path>)>,
    reads_vars_folders: bool,
}

impl<'a> Pending<'a> {
    pub(super) fn new(settings: &'a Settings, files: &'a Files) -> Self {
        Self {
            settings,
            files,
            sources: Vec::new(),
            waiting: Vec::new(),
            reads_vars_folders: false,
        }
    }

    /// Queues a document if it configures a plug-in.
    pub(super) fn queue(&mut self, document: &Value, path: &Path) -> bool {
        let Some(plugin) = document
            .get("plugin")
            .filter(|name| name.as_str().is_some())
        else {
            return false;
        };
        self.reads_vars_folders |= document.get("use_vars_plugins").is_some();
        self.waiting.push((plugin.clone(), path.into()));
        true
    }
}

impl Reader<'_> {
    pub(super) fn run_plugins(&mut self) -> Result<(), Error> {
        let waiting = std::mem::take(&mut self.plugins.waiting);
        let Some((first, file)) = waiting.first() else {
            return Ok(());
        };
        let names: Vec<_> = waiting.iter().map(|(name, _)| name.to_string()).collect();
        let Pending {
            settings,
            files,
            sources,
            reads_vars_folders,
            ..
        } = &self.plugins;
        let listing = bridge::inventory::list(
            &names.join("` or `"),
            sources,
            *reads_vars_folders,
            settings,
            files.keyring(),
        );
        let listing = listing.map_err(|error| error.at(first.origin()))?;
        self.warnings.extend(listing.warning);
        self.add_listing(&listing.json, file)
    }

    /// The listing is sorted by name. Only the lists of children have the groups in their order.
    fn add_listing(&mut self, listing: &Json, file: &Arc<Path>) -> Result<(), Error> {
        let origin = Origin::file(&**file);
        let (mut queue, mut seen) = (VecDeque::from(["all"]), HashSet::new());
        let mut hosts = HashSet::new();
        while let Some(name) = queue.pop_front() {
            let (group, content) = (self.graph.add_group(name), &listing[name]);
            let vars = added(
                &content["vars"],
                self.graph.group(group).vars.as_deref(),
                &origin,
            );
            self.graph.set_group_vars(group, vars)?;
            for name in names(&content["hosts"]) {
                let host = self.graph.add_host(name, Some(file))?;
                self.graph.join(host, group);
                if hosts.insert(host) {
                    let known = self.graph.host(host).vars.as_deref();
                    let vars = added(&listing["_meta"]["hostvars"][name], known, &origin);
                    self.graph.set_host_vars(host, &Arc::new(vars));
                }
            }
            for name in names(&content["children"]) {
                let child = self.graph.add_group(name);
                if child > crate::inventory::graph::UNGROUPED {
                    self.graph.link(group, child)?;
                }
                queue.extend(seen.insert(name).then_some(name));
            }
        }
        Ok(())
    }
}

fn names(list: &Json) -> impl Iterator<Item = &str> {
    let entries = list.as_array().into_iter().flatten();
    entries.filter_map(|name| name.get("__ansible_unsafe").unwrap_or(name).as_str())
}

/// The variables that are new or changed. The others stay as we read them, templates included.
fn added(listed: &Json, known: Option<&Map>, origin: &Origin) -> Map {
    let is_new = |(name, value): &(&String, Value)| {
        known
            .and_then(|known| known.get(name))
            .is_none_or(|known| !is_same(known, value))
    };
    let listed = listed
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, json)| (name, data(json)));
    let new = listed.filter(is_new);
    new.map(|(name, value)| (name.as_str(), value.at(origin.clone())))
        .collect()
}

/// JSON has neither dates nor keys that are numbers, so the two are compared as JSON.
fn is_same(known: &Value, listed: &Value) -> bool {
    data(&known.to_json()).to_json() == listed.to_json()
}

fn data(json: &Json) -> Value {
    if let Some(text) = json.get("__ansible_unsafe") {
        return text.clone().into();
    }
    if let Some(envelope) = json["__ansible_vault"].as_str() {
        return Kind::Sealed(envelope.trim().into()).into();
    }
    match json {
        Json::Array(items) => items.iter().map(data).collect(),
        Json::Object(fields) => {
            Map::from_iter(fields.iter().map(|(key, item)| (key.as_str(), data(item)))).into()
        }
        scalar => scalar.clone().into(),
    }
}
