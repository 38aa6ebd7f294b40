//! The inventory in the shapes that `ansible-inventory` prints.

use std::collections::HashSet;
use std::fmt::Write;

use gatewright_data::{Error, Map, Value};

use super::graph::{ALL, GroupId, PRIORITY};
use super::selection::SEE_NAMES;
use super::{HostId, Inventory};
use crate::files::MAX_BYTES;

/// A view of a pattern's hosts, with extra variables laid over their own.
pub(crate) struct Export<'a> {
    inventory: &'a Inventory,
    extra: Map,
    shown: HashSet<HostId>,
    /// Whether a group's variables stay with it, and are not repeated for each of its hosts.
    keeps_group_vars: bool,
}

impl Inventory {
    pub(crate) fn export(
        &self,
        pattern: &str,
        extra: Map,
        keeps_group_vars: bool,
    ) -> Result<Export<'_>, Error> {
        Ok(Export {
            inventory: self,
            extra,
            keeps_group_vars,
            shown: self.select_names(pattern)?.hosts.into_iter().collect(),
        })
    }
}

impl Export<'_> {
    /// One host's variables.
    pub(crate) fn host(&self, name: &str) -> Result<Value, Error> {
        let host = match self.inventory.find(name) {
            Some(host) => host,
            None => match self.inventory.select_names(name)?.hosts.as_slice() {
                [host] => *host,
                [] => return Err(self.unknown("host", name)),
                _ => {
                    return Err(Error::new(format!("`{name}` is more than one host"))
                        .remedy("name one host, or use --list"));
                }
            },
        };
        Ok(self.host_vars(host)?.into())
    }

    /// What an inventory script prints: each group, and all variables under `_meta`.
    pub(crate) fn flat(&self) -> Result<Value, Error> {
        let (inventory, graph) = (self.inventory, &self.inventory.graph);
        let mut hostvars = Map::new();
        for host in inventory
            .hosts()
            .iter()
            .filter(|host| self.shown.contains(host))
        {
            let vars = self.host_vars(*host)?;
            hostvars.extend((!vars.is_empty()).then(|| (inventory.name(*host).clone(), vars)));
        }
        let mut listing = Map::from_iter([("_meta", Map::from_iter([("hostvars", hostvars)]))]);
        for group in graph.groups() {
            let children = graph.group(group).children.iter();
            let children = children.map(|child| inventory.group_name(*child)).collect();
            let entry =
                self.sections(group, inventory.names_of(self.own_hosts(group)), children)?;
            listing.extend((!entry.is_empty()).then(|| (inventory.group_name(group), entry)));
        }
        Ok(listing.into())
    }

    /// A YAML inventory. A host's variables stand where it first appears.
    pub(crate) fn nested(&self) -> Result<Value, Error> {
        let all = self.subtree(ALL, &mut HashSet::new(), &mut HashSet::new())?;
        Ok(Map::from_iter([("all", all)]).into())
    }

    fn subtree(
        &self,
        group: GroupId,
        seen_groups: &mut HashSet<GroupId>,
        seen_hosts: &mut HashSet<HostId>,
    ) -> Result<Map, Error> {
        let mut children = Map::new();
        for child in &self.inventory.graph.group(group).children {
            let name = self.inventory.group_name(*child);
            if !seen_groups.insert(*child) {
                children.insert(name, Map::new());
                continue;
            }
            let subtree = self.subtree(*child, seen_groups, seen_hosts)?;
            children.extend((!subtree.is_empty()).then_some((name, subtree)));
        }
        let mut hosts = Map::new();
        for host in self.own_hosts(group) {
            let vars = if seen_hosts.insert(host) {
                self.host_vars(host)?
            } else {
                Map::new()
            };
            hosts.insert(self.inventory.name(host).clone(), vars);
        }
        self.sections(group, hosts.into(), children.into())
    }

    /// A group and all below it, drawn as a tree.
    pub(crate) fn tree(&self, group: &str, with_vars: bool) -> Result<String, Error> {
        let root = self.inventory.graph.find_group(group);
        let root = root.ok_or_else(|| self.unknown("group", group))?;
        let mut drawing = String::new();
        self.draw(root, 0, with_vars, &mut drawing)?;
        Ok(drawing)
    }

    fn draw(
        &self,
        id: GroupId,
        depth: usize,
        with_vars: bool,
        out: &mut String,
    ) -> Result<(), Error> {
        // A group is drawn under each of its parents, so a small inventory can make a vast tree.
        if out.len() as u64 > MAX_BYTES {
            let message = format!("the graph is over the limit of {} MiB", MAX_BYTES >> 20);
            return Err(Error::new(message).remedy("draw a smaller group, or use --list"));
        }
        let group = self.inventory.graph.group(id);
        draw_line(format_args!("@{}:", group.name), depth, out);
        for child in &group.children {
            self.draw(*child, depth + 1, with_vars, out)?;
        }
        for host in self.own_hosts(id) {
            draw_line(self.inventory.name(host), depth + 1, out);
            if with_vars {
                draw_vars(&self.host_vars(host)?, depth + 2, out);
            }
        }
        if with_vars {
            draw_vars(&self.group_vars(id)?, depth + 1, out);
        }
        Ok(())
    }

    /// The hosts written under `all` are shown under their other groups.
    fn own_hosts(&self, group: GroupId) -> impl Iterator<Item = HostId> {
        let hosts = self.inventory.graph.own_hosts(group);
        hosts.filter(move |host| group != ALL && self.shown.contains(host))
    }

    fn host_vars(&self, host: HostId) -> Result<Map, Error> {
        let mut vars = Map::new();
        let layers = if self.keeps_group_vars {
            self.inventory.own_layers(host)?
        } else {
            self.inventory.try_layers(host)?.to_vec()
        };
        for layer in &layers {
            vars.combine(layer, self.inventory.graph.merges_hashes);
        }
        vars.combine(&self.extra, self.inventory.graph.merges_hashes);
        Ok(vars)
    }

    fn group_vars(&self, group: GroupId) -> Result<Map, Error> {
        let group = self.inventory.graph.group(group);
        let mut vars = group.vars.as_deref().cloned().unwrap_or_default();
        for folder in self.inventory.folders() {
            for layer in folder.groups.of(&group.name)? {
                vars.combine(layer, self.inventory.graph.merges_hashes);
            }
        }
        if group.priority != 1 {
            vars.insert(PRIORITY, gatewright_data::Kind::Int(group.priority));
        }
        Ok(vars)
    }

    fn sections(&self, group: GroupId, hosts: Value, children: Value) -> Result<Map, Error> {
        let mut sections = Map::from_iter([("children", children), ("hosts", hosts)]);
        if self.keeps_group_vars {
            sections.insert("vars", self.group_vars(group)?);
        }
        sections.retain(|_, section| section.is_truthy());
        Ok(sections)
    }

    fn unknown(&self, kind: &str, name: &str) -> Error {
        let error = Error::new(format!("the inventory has no {kind} `{name}`"));
        self.inventory.suggest(error.remedy(SEE_NAMES), name)
    }
}

fn draw_line(text: impl std::fmt::Display, depth: usize, out: &mut String) {
    let branch = if depth == 0 { "" } else { "--" };
    let _ = writeln!(out, "{}{branch}{text}", "  |".repeat(depth));
}

fn draw_vars(vars: &Map, depth: usize, out: &mut String) {
    let mut vars: Vec<_> = vars.iter().collect();
    vars.sort_by_cached_key(|(name, _)| name.to_string());
    for (name, value) in vars {
        draw_line(format_args!("{{{name} = {value}}}"), depth, out);
    }
}
