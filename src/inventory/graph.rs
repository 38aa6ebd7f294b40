//! Hosts and groups as the sources declare them.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use gatewright_data::{Error, Map, Value};
use indexmap::IndexSet;

const MAX_HOSTS: usize = 1_000_000;
const MAX_GROUP_DEPTH: usize = 128;
/// The names that mean the controller when the inventory lacks them. They take the first IDs.
pub(super) const LOCAL_NAMES: [&str; 3] = ["localhost", "127.0.0.1", "::1"];
pub(super) const PRIORITY: &str = "ansible_group_priority";

/// Dense, and stable for the whole run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct HostId(usize);

impl HostId {
    pub(crate) fn index(self) -> usize {
        self.0
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct GroupId(usize);

pub(super) const ALL: GroupId = GroupId(0);
pub(super) const UNGROUPED: GroupId = GroupId(1);

#[derive(Clone)]
pub(super) struct Host {
    pub(super) name: Arc<str>,
    /// False for the implicit localhost, and for a host that a refresh has dropped.
    pub(super) is_listed: bool,
    pub(super) source: Option<Arc<Path>>,
    pub(super) groups: Vec<GroupId>,
    pub(super) vars: Option<Arc<Map>>,
}

#[derive(Clone)]
pub(super) struct Group {
    pub(super) name: Arc<str>,
    pub(super) hosts: IndexSet<HostId>,
    pub(super) children: Vec<GroupId>,
    parents: Vec<GroupId>,
    pub(super) vars: Option<Arc<Map>>,
    pub(super) priority: i128,
    /// The length of the longest way down from `all`.
    depth: usize,
}

#[derive(Clone, Default)]
pub(super) struct Graph {
    /// `hash_behaviour = merge`.
    pub(super) merges_hashes: bool,
    hosts: Vec<Host>,
    host_ids: HashMap<Arc<str>, HostId>,
    listed: Vec<HostId>,
    /// The first implicit localhost that a play ran on. Every local name then resolves to it.
    selected_local: OnceLock<HostId>,
    groups: Vec<Group>,
    group_ids: HashMap<Arc<str>, GroupId>,
    pub(super) forces_valid_group_names: bool,
}

impl Graph {
    pub(super) fn new() -> Self {
        Self::with_ids_for(LOCAL_NAMES)
    }

    /// An empty graph in which this one's hosts keep their IDs.
    pub(super) fn emptied(&self) -> Self {
        Self {
            selected_local: self.selected_local.clone(),
            ..Self::with_ids_for(self.hosts.iter().map(|host| &*host.name))
        }
    }

    fn with_ids_for<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let mut graph = Self::default();
        for name in names {
            graph.reserve(name);
        }
        graph.add_group("all");
        graph.add_group("ungrouped");
        graph.attach(ALL, UNGROUPED);
        graph
    }

    pub(super) fn host(&self, id: HostId) -> &Host {
        &self.hosts[id.0]
    }

    pub(super) fn group(&self, id: GroupId) -> &Group {
        &self.groups[id.0]
    }

    pub(super) fn id_count(&self) -> usize {
        self.hosts.len()
    }

    /// In the order that they were first written.
    pub(super) fn listed(&self) -> &[HostId] {
        &self.listed
    }

    pub(super) fn groups(&self) -> impl Iterator<Item = GroupId> + use<> {
        (0..self.groups.len()).map(GroupId)
    }

    pub(super) fn find_group(&self, name: &str) -> Option<GroupId> {
        self.group_ids.get(name).copied()
    }

    pub(super) fn find_listed(&self, name: &str) -> Option<HostId> {
        let id = self.host_ids.get(name).copied();
        id.filter(|id| self.host(*id).is_listed)
    }

    /// The host for a local name that is not in the inventory: another local name with
    /// `ansible_connection=local`, or else the implicit localhost.
    pub(super) fn find_local(&self, name: &str) -> Option<HostId> {
        let implicit = LOCAL_NAMES.iter().position(|local| *local == name)?;
        let says_local = |id: &HostId| {
            let vars = self.host(*id).vars.as_ref();
            let connection = vars.and_then(|vars| vars.get("ansible_connection"));
            connection.and_then(Value::as_str) == Some("local")
        };
        let alias = (0..LOCAL_NAMES.len()).map(HostId).find(says_local);
        let selected = self
            .selected_local
            .get()
            .filter(|id| self.is_implicit(**id));
        alias.or(selected.copied()).or(Some(HostId(implicit)))
    }

    pub(super) fn note_selected(&self, id: HostId) {
        if self.is_implicit(id) {
            self.selected_local.get_or_init(|| id);
        }
    }

    pub(super) fn is_implicit(&self, id: HostId) -> bool {
        id.0 < LOCAL_NAMES.len() && !self.host(id).is_listed
    }

    fn reserve(&mut self, name: &str) -> HostId {
        if let Some(id) = self.host_ids.get(name) {
            return *id;
        }
        let (id, name) = (HostId(self.hosts.len()), Arc::<str>::from(name));
        self.host_ids.insert(Arc::clone(&name), id);
        self.hosts.push(Host {
            name,
            is_listed: false,
            source: None,
            groups: Vec::new(),
            vars: None,
        });
        id
    }

    pub(super) fn add_host(
        &mut self,
        name: &str,
        source: Option<&Arc<Path>>,
    ) -> Result<HostId, Error> {
        if name.trim().is_empty() {
            return Err(Error::new("a host has an empty name").remedy("name it, or remove it"));
        }
        if self.listed.len() >= MAX_HOSTS {
            let message = format!("the inventory is past the limit of {MAX_HOSTS} hosts");
            return Err(Error::new(message).remedy("split it into several inventories"));
        }
        let id = self.reserve(name);
        let host = &mut self.hosts[id.0];
        if !host.is_listed {
            host.is_listed = true;
            host.source = source.cloned();
            self.listed.push(id);
        }
        Ok(id)
    }

    /// The group's name after `force_valid_group_names` is applied.
    pub(super) fn normalized_name(&self, written: &str) -> String {
        let kept = |(index, character): (usize, char)| {
            let is_valid = character.is_alphabetic() || index > 0 && character.is_numeric();
            if is_valid || !self.forces_valid_group_names {
                character
            } else {
                '_'
            }
        };
        written.char_indices().map(kept).collect()
    }

    pub(super) fn add_group(&mut self, written: &str) -> GroupId {
        let name = &*self.normalized_name(written);
        if let Some(id) = self.find_group(name) {
            return id;
        }
        let (id, name) = (GroupId(self.groups.len()), Arc::<str>::from(name));
        self.group_ids.insert(Arc::clone(&name), id);
        self.groups.push(Group {
            name,
            hosts: IndexSet::new(),
            children: Vec::new(),
            parents: Vec::new(),
            vars: None,
            priority: 1,
            depth: usize::from(id != ALL),
        });
        id
    }

    /// Adds a host to a group. Returns whether it was newly added.
    pub(super) fn join(&mut self, host: HostId, group: GroupId) -> bool {
        let is_new = self.groups[group.0].hosts.insert(host);
        if is_new {
            self.hosts[host.0].groups.push(group);
        }
        is_new
    }

    /// Makes one group the child of another. Returns whether the link is new.
    pub(super) fn link(&mut self, parent: GroupId, child: GroupId) -> Result<bool, Error> {
        if self.group(child).parents.contains(&parent) {
            return Ok(false);
        }
        let mut lowered = vec![(child, self.group(parent).depth + 1)];
        while let Some((id, depth)) = lowered.pop() {
            if id == parent || id == ALL {
                let (parent, child) = (&self.group(parent).name, &self.group(child).name);
                let message = format!("the groups `{parent}` and `{child}` contain each other");
                return Err(Error::new(message).remedy("remove one from the other's children"));
            }
            if depth > MAX_GROUP_DEPTH {
                let message = format!("groups are nested past the limit of {MAX_GROUP_DEPTH}");
                return Err(Error::new(message).remedy("flatten the groups"));
            }
            let group = &mut self.groups[id.0];
            if depth > group.depth {
                group.depth = depth;
                lowered.extend(group.children.iter().map(|child| (*child, depth + 1)));
            }
        }
        self.attach(parent, child);
        Ok(true)
    }

    fn attach(&mut self, parent: GroupId, child: GroupId) {
        self.groups[parent.0].children.push(child);
        self.groups[child.0].parents.push(parent);
    }

    /// Lays variables over a host's own. Hosts that are given the same map share it.
    pub(super) fn set_host_vars(&mut self, host: HostId, vars: &Arc<Map>) {
        overlay(&mut self.hosts[host.0].vars, vars, self.merges_hashes);
    }

    pub(super) fn set_group_vars(&mut self, group: GroupId, mut vars: Map) -> Result<(), Error> {
        let group = &mut self.groups[group.0];
        if let Some(priority) = vars.remove(PRIORITY) {
            group.priority = priority.to_integer().ok_or_else(|| {
                Error::new(format!("`{PRIORITY}` is not a whole number"))
                    .remedy("give it one: of two groups, the higher wins")
                    .at(priority.origin())
            })?;
        }
        overlay(&mut group.vars, &Arc::new(vars), self.merges_hashes);
        Ok(())
    }

    /// Puts a group that has no parent under `all`.
    pub(super) fn attach_to_all(&mut self, group: GroupId) {
        if group != ALL && self.group(group).parents.is_empty() {
            self.attach(ALL, group);
        }
    }

    /// Keeps a host in `ungrouped` exactly while it has no other group.
    pub(super) fn update_ungrouped(&mut self, id: HostId) {
        let host = &mut self.hosts[id.0];
        if host.groups.iter().any(|group| *group > UNGROUPED) {
            host.groups.retain(|group| *group != UNGROUPED);
        } else if host.is_listed {
            self.join(id, UNGROUPED);
        }
    }

    /// A group's direct hosts. Hosts that left `ungrouped` are filtered here, as removing them is
    /// O(n).
    pub(super) fn own_hosts(&self, group: GroupId) -> impl Iterator<Item = HostId> {
        let hosts = self.group(group).hosts.iter().copied();
        hosts.filter(move |id| group != UNGROUPED || self.host(*id).groups.contains(&UNGROUPED))
    }

    /// A group's hosts, breadth first: its own, then its children's.
    pub(super) fn members(&self, group: GroupId) -> IndexSet<HostId> {
        let mut groups = IndexSet::from([group]);
        let mut next = 0;
        while let Some(group) = groups.get_index(next).copied() {
            groups.extend(&self.group(group).children);
            next += 1;
        }
        let own_hosts = groups.into_iter().map(|group| self.own_hosts(group));
        own_hosts.flatten().collect()
    }

    /// A host's groups and their ancestors except `all`, in order of variable precedence.
    pub(super) fn lineage(&self, host: HostId) -> Vec<GroupId> {
        let mut seen = HashSet::from([ALL]);
        let mut unvisited = self.host(host).groups.clone();
        let mut lineage = Vec::new();
        while let Some(group) = unvisited.pop() {
            if seen.insert(group) {
                lineage.push(group);
                unvisited.extend(&self.group(group).parents);
            }
        }
        lineage.sort_by_key(|id| {
            let group = self.group(*id);
            (group.depth, group.priority, &group.name)
        });
        lineage
    }
}

fn overlay(held: &mut Option<Arc<Map>>, vars: &Arc<Map>, merges: bool) {
    match held {
        _ if vars.is_empty() => {}
        Some(held) => Arc::make_mut(held).combine(vars, merges),
        None => *held = Some(Arc::clone(vars)),
    }
}
