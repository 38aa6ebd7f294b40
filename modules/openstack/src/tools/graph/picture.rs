//! The nodes and arrows to draw, in no particular language.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use crate::access::{self, Cloud, Group};
use crate::model::{Direction, Names, Remote, printable};

pub(super) const BLUE: &str = "#1f63c6";
pub(super) const RED: &str = "#c62828";

pub(super) struct Picture {
    /// A node's place here is its number.
    nodes: IndexMap<Remote, Node>,
    pub(super) arrows: Vec<Arrow>,
}

pub(super) struct Node {
    pub(super) text: String,
    pub(super) shape: Shape,
    /// The name and ID of the project whose box it is in.
    project: Option<(String, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    Group,
    Addresses,
    World,
}

/// All the rules of one direction that let one node reach another.
pub(super) struct Arrow {
    pub(super) from: usize,
    pub(super) to: usize,
    pub(super) traffic: IndexSet<String>,
    pub(super) reach: Reach,
    pub(super) is_egress: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    Ordinary,
    CrossProject,
    World,
}

/// The nodes of one project, or of none, with their numbers.
pub(super) struct Cluster<'a> {
    pub(super) title: Option<&'a str>,
    pub(super) nodes: Vec<(usize, &'a Node)>,
}

impl Picture {
    pub(super) fn new(cloud: &Cloud, groups: &[&Arc<Group>], with_egress: bool) -> Self {
        let mut picture = Self {
            nodes: IndexMap::new(),
            arrows: Vec::new(),
        };
        let mut traffic: BTreeMap<_, IndexSet<String>> = BTreeMap::new();
        for group in groups {
            let here = picture.node(Remote::Group(group.label.id.clone()), &cloud.names);
            let world_rules = access::world_rules(group);
            for rule in group.rules.iter().map(|it| &it.rule) {
                let is_egress = rule.direction == Direction::Egress;
                if is_egress && !with_egress {
                    continue;
                }
                let there = picture.node(rule.remote.clone(), &cloud.names);
                let (from, to) = if is_egress {
                    (here, there)
                } else {
                    (there, here)
                };
                let key = (from, to, is_egress, world_rules.contains(rule));
                traffic.entry(key).or_default().insert(rule.traffic());
            }
        }
        let drawn: HashSet<_> = groups.iter().map(|it| it.label.id.as_str()).collect();
        for (from, to, admitted) in access::by_address(cloud) {
            if drawn.contains(to) {
                let mut node = |id: &str| picture.node(Remote::Group(id.to_owned()), &cloud.names);
                let lines = traffic.entry((node(from), node(to), false, false));
                lines.or_default().insert(format!("{admitted} by address"));
            }
        }
        for ((from, to, is_egress, is_open), traffic) in traffic {
            let reach = if is_open {
                Reach::World
            } else {
                picture.reach(from, to)
            };
            picture.arrows.push(Arrow {
                from,
                to,
                traffic,
                reach,
                is_egress,
            });
        }
        picture
    }

    pub(super) fn clusters(&self) -> Vec<Cluster<'_>> {
        let mut by_project: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (number, node) in self.nodes.values().enumerate() {
            by_project
                .entry(&node.project)
                .or_default()
                .push((number, node));
        }
        let mut clusters = Vec::new();
        for (project, nodes) in by_project {
            let title = project.as_ref().map(|(name, _)| name.as_str());
            clusters.push(Cluster { title, nodes });
        }
        clusters
    }

    fn node(&mut self, remote: Remote, names: &Names) -> usize {
        let (shape, label) = match &remote {
            Remote::Anywhere => (Shape::World, None),
            Remote::Network(_) => (Shape::Addresses, None),
            Remote::AddressGroup(id) => (Shape::Addresses, names.labels.get(id)),
            Remote::Group(id) => (Shape::Group, names.labels.get(id)),
        };
        let node = Node {
            text: label.map_or_else(|| names.remote(&remote), |it| printable(it.name_or_id())),
            shape,
            project: label.map(|label| (names.project(&label.project), label.project.clone())),
        };
        self.nodes.insert_full(remote, node).0
    }

    fn reach(&self, from: usize, to: usize) -> Reach {
        let (from, to) = (&self.nodes[from], &self.nodes[to]);
        // A group with no project is one that we may not see, and so another project's.
        if [from.shape, to.shape] == [Shape::Group; 2] && from.project != to.project {
            Reach::CrossProject
        } else {
            Reach::Ordinary
        }
    }
}
