//! Hosts, their groups and the variables that the inventory gives them.

mod export;
mod graph;
mod pattern;
mod selection;
mod shard;
mod source;
mod vars_folder;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use gatewright_data::{Error, Map, Value};

pub(crate) use self::graph::HostId;
use self::graph::{ALL, Graph, GroupId};
use self::shard::Shares;
pub(crate) use self::shard::{Shard, stable_hash};
pub(crate) use self::source::split_port;
use self::vars_folder::VarsFolder;
use crate::config::{Reaction, Settings};
use crate::files::Files;

type Layers = Vec<Arc<Map>>;

#[derive(Clone)]
pub(crate) struct Inventory {
    graph: Graph,
    beside_sources: Vec<Arc<VarsFolder>>,
    beside_playbook: Option<Arc<VarsFolder>>,
    limit: Option<Vec<String>>,
    shares: Option<Arc<Shares>>,
    mismatch: Reaction,
    limit_may_match_nothing: bool,
    warnings: Vec<Error>,
    /// What plays have added, to be added again after a refresh.
    additions: Vec<Addition>,
    cache: Cache,
}

/// Values that are computed on first use.
#[derive(Clone, Default)]
struct Cache {
    /// By host ID.
    layers: Vec<OnceLock<Result<Layers, Box<Error>>>>,
    unlisted: OnceLock<Layers>,
    groups: OnceLock<Value>,
}

#[derive(Clone)]
struct Addition {
    host: Arc<str>,
    vars: Arc<Map>,
    groups: Vec<String>,
    /// The parents of each of `groups`.
    parents: Vec<String>,
    /// True for `add_host`. `group_by` only groups an existing host.
    lists_host: bool,
}

impl Inventory {
    pub(crate) fn load(settings: &Settings, files: &Files) -> Result<Self, Error> {
        Self::load_into(Graph::new(), settings, files)
    }

    fn load_into(mut graph: Graph, settings: &Settings, files: &Files) -> Result<Self, Error> {
        graph.merges_hashes = settings.merges_hashes;
        let mut warnings = Vec::new();
        let mut beside_sources = Vec::new();
        graph.forces_valid_group_names = settings.inventory_rules.forces_valid_group_names;
        for folder in source::read_all(&mut graph, settings, files, &mut warnings)? {
            beside_sources.push(Arc::new(VarsFolder::list(&folder, files, &mut warnings)?));
        }
        let mut inventory = Self {
            graph,
            beside_sources,
            beside_playbook: None,
            limit: None,
            shares: None,
            mismatch: settings.inventory_rules.pattern_mismatch,
            limit_may_match_nothing: settings.inventory_rules.limit_may_match_nothing,
            warnings,
            additions: Vec::new(),
            cache: Cache::default(),
        };
        inventory.clear_cache();
        Ok(inventory)
    }

    /// Reads the sources again. Host IDs, the limit and what plays have added all stay.
    pub(crate) fn refresh(&mut self, settings: &Settings, files: &Files) -> Result<(), Error> {
        let mut fresh = Self::load_into(self.graph.emptied(), settings, files)?;
        fresh.limit.clone_from(&self.limit);
        fresh.keep_shares(self);
        if let Some(folder) = &self.beside_playbook {
            fresh.use_playbook_folder(&folder.path, files)?;
        }
        for addition in &self.additions {
            fresh.add(addition.clone())?;
        }
        *self = fresh;
        Ok(())
    }

    pub(crate) fn take_warnings(&mut self) -> Vec<Error> {
        std::mem::take(&mut self.warnings)
    }

    /// Takes `group_vars` and `host_vars` from beside a playbook, in place of the last one's.
    pub(crate) fn use_playbook_folder(&mut self, path: &Path, files: &Files) -> Result<(), Error> {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let is_match = |folder: &&Arc<VarsFolder>| folder.path == path;
        if self.beside_playbook.as_ref().filter(is_match).is_none() {
            self.beside_playbook = Some(match self.beside_sources.iter().find(is_match) {
                Some(known) => Arc::clone(known),
                None => Arc::new(VarsFolder::list(&path, files, &mut self.warnings)?),
            });
            self.clear_cache();
        }
        Ok(())
    }

    fn clear_cache(&mut self) {
        self.cache = Cache::default();
        self.cache.layers = vec![OnceLock::new(); self.graph.id_count()];
    }

    /// A listed host, or the implicit localhost.
    pub(crate) fn find(&self, name: &str) -> Option<HostId> {
        let listed = self.graph.find_listed(name);
        listed.or_else(|| self.graph.find_local(name))
    }

    pub(crate) fn name(&self, host: HostId) -> &Arc<str> {
        &self.graph.host(host).name
    }

    pub(crate) fn is_implicit(&self, host: HostId) -> bool {
        self.graph.is_implicit(host)
    }

    /// The listed hosts, whatever the limit.
    pub(crate) fn hosts(&self) -> &[HostId] {
        self.graph.listed()
    }

    /// The file that first names a host.
    pub(crate) fn source_of(&self, host: HostId) -> Option<&Path> {
        self.graph.host(host).source.as_deref()
    }

    /// The `groups` variable.
    pub(crate) fn groups(&self) -> Value {
        let entry = |group| {
            let members = self.graph.members(group);
            (self.group_name(group), self.names_of(members))
        };
        let build = || self.graph.groups().map(entry).collect::<Map>().into();
        self.cache.groups.get_or_init(build).clone()
    }

    /// The `group_names` variable.
    pub(crate) fn group_names(&self, host: HostId) -> Value {
        let lineage = self.graph.lineage(host).into_iter();
        let mut names: Vec<_> = lineage.map(|group| self.group_name(group)).collect();
        names.sort();
        names.into_iter().collect()
    }

    fn group_name(&self, group: GroupId) -> Arc<str> {
        Arc::clone(&self.graph.group(group).name)
    }

    fn names_of(&self, hosts: impl IntoIterator<Item = HostId>) -> Value {
        let hosts = hosts.into_iter();
        hosts.map(|host| Arc::clone(self.name(host))).collect()
    }

    /// A host's variables, lowest precedence first. Fails if one of their files is invalid.
    pub(crate) fn try_layers(&self, host: HostId) -> Result<&[Arc<Map>], Error> {
        let cached = &self.cache.layers[host.index()];
        let layers = cached.get_or_init(|| self.stack(host).map_err(Box::new));
        layers.as_deref().map_err(|error| Error::clone(error))
    }

    /// [`Self::try_layers`] for a selected host, whose files are known to be valid.
    pub(crate) fn layers(&self, host: HostId) -> &[Arc<Map>] {
        self.try_layers(host).unwrap_or_default()
    }

    /// The variables of a delegate outside the inventory. Selecting any host has validated their
    /// files.
    pub(crate) fn layers_of_unlisted(&self) -> &[Arc<Map>] {
        let build = || self.group_layers(&[]).unwrap_or_default();
        self.cache.unlisted.get_or_init(build)
    }

    /// A folder that is beside both the last source and the playbook counts once.
    fn folders(&self) -> impl Iterator<Item = &Arc<VarsFolder>> {
        let last = self.beside_sources.last().map(|folder| &folder.path);
        let playbook = self.beside_playbook.iter();
        let playbook = playbook.filter(move |folder| Some(&folder.path) != last);
        self.beside_sources.iter().chain(playbook)
    }

    fn group_layers(&self, lineage: &[GroupId]) -> Result<Layers, Error> {
        let groups = [ALL].iter().chain(lineage).map(|id| self.graph.group(*id));
        let mut layers: Layers = groups.filter_map(|group| group.vars.clone()).collect();
        for groups in [&[ALL], lineage] {
            for folder in self.folders() {
                for group in groups {
                    layers.extend_from_slice(folder.groups.of(&self.graph.group(*group).name)?);
                }
            }
        }
        Ok(layers)
    }

    /// A host's variables without those of its groups.
    fn own_layers(&self, host: HostId) -> Result<Layers, Error> {
        let mut layers = Vec::from_iter(self.graph.host(host).vars.clone());
        if self.is_implicit(host) {
            let python = [(
                "ansible_python_interpreter",
                crate::bridge::playbook_python(),
            )];
            layers.push(Arc::new(Map::from_iter(python)));
        }
        for folder in self.folders() {
            layers.extend_from_slice(folder.hosts.of(self.name(host))?);
        }
        Ok(layers)
    }

    fn stack(&self, host: HostId) -> Result<Layers, Error> {
        let mut layers = self.group_layers(&self.graph.lineage(host))?;
        layers.extend(self.own_layers(host)?);
        if self.is_implicit(host) {
            layers.push(Arc::new(Map::from_iter([("ansible_connection", "local")])));
        }
        layers.retain(|layer| !layer.is_empty());
        Ok(layers)
    }

    /// The `add_host` action; `name` may end in a port. Says whether anything changed.
    pub(crate) fn add_host(
        &mut self,
        name: &str,
        groups: &[String],
        vars: Map,
    ) -> Result<bool, Error> {
        self.add(Addition {
            host: name.into(),
            vars: Arc::new(vars),
            groups: groups.to_vec(),
            parents: Vec::new(),
            lists_host: true,
        })
    }

    /// The `group_by` action. Says whether anything changed.
    pub(crate) fn add_to_group(
        &mut self,
        host: HostId,
        group: &str,
        parents: &[String],
    ) -> Result<bool, Error> {
        self.add(Addition {
            host: Arc::clone(self.name(host)),
            vars: Arc::default(),
            groups: vec![group.to_owned()],
            parents: parents.to_vec(),
            lists_host: false,
        })
    }

    fn add(&mut self, addition: Addition) -> Result<bool, Error> {
        let listed_before = self.hosts().len();
        let host = match self.find(&addition.host) {
            _ if addition.lists_host => self.graph.add_host(&addition.host, None)?,
            Some(host) => host,
            None => return Ok(false),
        };
        if self.hosts().len() > listed_before {
            // As in Ansible, an added host is a direct member of `all`, so it sorts before grouped
            // hosts.
            self.graph.join(host, graph::ALL);
        }
        let own = self.graph.host(host).vars.clone().unwrap_or_default();
        let mut changed = self.hosts().len() > listed_before
            || (addition.vars.iter()).any(|(name, value)| own.lookup(name) != Some(value));
        self.graph.set_host_vars(host, &addition.vars);
        self.cache
            .layers
            .resize(self.graph.id_count(), OnceLock::new());
        self.cache.layers[host.index()] = OnceLock::new();
        self.cache.groups = OnceLock::new();
        for name in &addition.groups {
            let group = self.graph.add_group(name);
            changed |= self.add_parents(group, &addition.parents)?;
            changed |= self.graph.join(host, group);
        }
        self.graph.update_ungrouped(host);
        if changed {
            self.additions.push(addition);
        }
        Ok(changed)
    }

    fn add_parents(&mut self, group: GroupId, parents: &[String]) -> Result<bool, Error> {
        let mut changed = false;
        for parent in parents {
            let parent = self.graph.add_group(parent);
            self.graph.attach_to_all(parent);
            changed |= self.graph.link(parent, group)?;
        }
        self.graph.attach_to_all(group);
        if changed && !self.graph.members(group).is_empty() {
            self.clear_cache();
        }
        Ok(changed)
    }
}

#[cfg(test)]
mod tests;
