//! The nodes and arrows to draw, in no particular language.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};

use crate::model::{Direction, Group, Names, Remote, printable};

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
    pub(super) fn new(groups: &[Group], names: &Names, with_egress: bool) -> Self {
        let mut picture = Self {
            nodes: IndexMap::new(),
            arrows: Vec::new(),
        };
        let mut traffic: BTreeMap<_, IndexSet<String>> = BTreeMap::new();
        for group in groups {
            let here = picture.node(Remote::Group(group.id.clone()), names);
            for stored in names.sorted(group.rules.iter()) {
                let rule = &stored.rule;
                let is_egress = rule.direction == Direction::Egress;
                if is_egress && !with_egress {
                    continue;
                }
                let there = picture.node(rule.remote.clone(), names);
                let (from, to) = if is_egress {
                    (here, there)
                } else {
                    (there, here)
                };
                let lines = traffic.entry((from, to, is_egress)).or_default();
                lines.insert(rule.traffic());
            }
        }
        for ((from, to, is_egress), traffic) in traffic {
            picture.arrows.push(Arrow {
                reach: picture.reach(from, to),
                from,
                to,
                traffic,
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
        let node = |number| self.nodes.get_index(number).map(|(_, node)| node);
        match node(from).zip(node(to)) {
            Some((from, _)) if from.shape == Shape::World => Reach::World,
            // A group with no project is one that we may not see, and so another project's.
            Some((from, to)) if [from.shape, to.shape] == [Shape::Group; 2] => {
                match from.project == to.project {
                    true => Reach::Ordinary,
                    false => Reach::CrossProject,
                }
            }
            _ => Reach::Ordinary,
        }
    }
}
