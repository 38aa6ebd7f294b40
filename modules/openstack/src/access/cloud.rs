//! A snapshot as the evaluator sees it.

use std::collections::HashSet;
use std::sync::Arc;

use gatewright_api::Result;
use gatewright_api::snapshot::Snapshot;
use indexmap::IndexMap;

use super::addresses::{self, Addresses};
use super::backend::{Backend, Backends};
use super::filter::{Enforcement, Filter};
use super::floating::FloatingIps;
use super::groups::{self, Group};
use super::host::{Host, PortDetails};
use super::objects::{Objects, Port, name_or_id};
use super::read::{OTHERS_PORTS, PROJECT_NAMES};
use super::topology::Topology;
use crate::model::{Family, Label, Names, printable};

/// The values of `binding:vnic_type` whose packets bypass the hypervisor's switch.
const HARDWARE: [&str; 4] = ["direct", "direct-physical", "macvtap", "baremetal"];

pub(crate) struct Cloud {
    pub(super) objects: Objects,
    pub(crate) names: Names,
    /// By ID, in the order of their names.
    pub(crate) groups: IndexMap<String, Arc<Group>>,
    pub(super) topology: Topology,
    /// Every port, and a stand-in for each group that has none.
    pub(super) hosts: Vec<Host>,
    /// The cloud's own addresses on external networks.
    pub(super) public: Addresses,
    /// Whole collections that could not be read, without which no answer is certain.
    pub(super) gaps: Vec<String>,
}

impl Cloud {
    pub(crate) fn new(snapshot: &Snapshot, backend: Option<Backend>) -> Result<Self> {
        let objects: Objects = snapshot.parse()?;
        let names = names(&objects);
        let groups = groups::resolve(&objects, &names, &Backends::new(backend, &objects))?;
        let groups = groups.into_iter();
        let mut cloud = Self {
            groups: groups
                .map(|it| (it.label.id.clone(), Arc::new(it)))
                .collect(),
            topology: Topology::new(&objects),
            hosts: Vec::new(),
            public: Addresses::new(),
            gaps: gaps(snapshot),
            names,
            objects,
        };
        cloud.hosts = cloud.port_hosts();
        cloud.hosts.extend(cloud.stand_ins());
        cloud.public = cloud.public_addresses();
        Ok(cloud)
    }

    /// Whether `reference` is the ID or the name of the project `id`. Keystone ignores case.
    pub(crate) fn is_project(&self, id: &str, reference: &str) -> bool {
        let name = self.names.projects.get(id).map(|it| it.to_lowercase());
        // Namesakes in several domains are stored as `DOMAIN/NAME`.
        let (whole, last) = (
            reference.to_lowercase(),
            format!("/{}", reference.to_lowercase()),
        );
        id == reference || name.is_some_and(|it| it == whole || it.ends_with(&last))
    }

    /// Whether another group of the same project has this one's name.
    pub(super) fn has_namesake(&self, id: &str) -> bool {
        let Some((index, _, group)) = self.groups.get_full(id) else {
            return false;
        };
        let neighbours = [index.wrapping_sub(1), index + 1].into_iter();
        let mut neighbours = neighbours.filter_map(|it| self.groups.get_index(it));
        neighbours.any(|(_, it)| it.name == group.name && it.label.project == group.label.project)
    }

    pub(super) fn port(&self, index: usize) -> &Port {
        &self.objects.ports[index]
    }

    pub(super) fn port_name(&self, index: usize) -> String {
        let port = self.port(index);
        printable(name_or_id(&port.name, &port.id))
    }

    /// `PROJECT/NAME`.
    pub(super) fn full_port_name(&self, index: usize) -> String {
        let project = self.names.project(&self.port(index).project_id);
        format!("{project}/{}", self.port_name(index))
    }

    /// All but routers' and DHCP servers' ports.
    pub(super) fn users_hosts(&self) -> impl Iterator<Item = &Host> {
        let is_neutrons = |(port, _): &(usize, _)| self.port(*port).is_neutrons();
        let hosts = self.hosts.iter();
        hosts.filter(move |host| !host.ports.first().is_some_and(is_neutrons))
    }

    fn port_hosts(&self) -> Vec<Host> {
        let floating = FloatingIps::new(&self.objects, &self.topology);
        let firewalls = self.objects.firewall_groups.iter();
        let firewalled: HashSet<_> = firewalls.flat_map(|it| &it.ports).collect();
        let mut attached = IndexMap::new();
        let mut unplaced = Vec::new();
        for (index, port) in self.objects.ports.iter().enumerate() {
            let (groups, filter) = self.filter(port);
            if port.fixed_ips.is_empty() {
                unplaced.extend(Host::unplaced(&filter, &[(index, None)]));
            }
            for fixed in &port.fixed_ips {
                let address = fixed.ip_address.map(addresses::number);
                let subnet = &self.topology.subnets[&fixed.subnet_id];
                let of_subnet = subnet.cidr.as_ref().map(Family::of);
                let family = address
                    .map(addresses::family)
                    .or(of_subnet)
                    .unwrap_or_default();
                let own = PortDetails {
                    is_down: !port.is_up(),
                    has_firewall: firewalled.contains(&port.id),
                    floating: address
                        .map(|it| floating.of(port, it, subnet))
                        .unwrap_or_default(),
                };
                let kind = (filter.enforcement, port.is_neutrons(), &port.project_id);
                let key = (
                    &subnet.id,
                    groups.clone(),
                    kind,
                    own.clone(),
                    address.is_some(),
                );
                let host = attached
                    .entry(key)
                    .or_insert_with(|| Host::attached(family, filter.clone(), subnet, own));
                host.addresses.extend(address);
                host.ports.push((index, address));
            }
        }
        attached.into_values().chain(unplaced).collect()
    }

    /// The port's filter, with the indexes of its groups.
    fn filter(&self, port: &Port) -> (Vec<usize>, Filter) {
        let ids = port.security_groups.iter();
        let mut indexes: Vec<_> = ids.filter_map(|id| self.groups.get_index_of(id)).collect();
        indexes.sort_unstable();
        let enforcement = if port.is_neutrons() || port.port_security_enabled == Some(false) {
            Enforcement::Off
        } else if indexes.len() < port.security_groups.len() {
            Enforcement::Hidden
        } else if HARDWARE.contains(&port.vnic_type.as_deref().unwrap_or_default()) {
            Enforcement::Hardware
        } else {
            Enforcement::On
        };
        let groups = indexes.iter().map(|it| Arc::clone(&self.groups[*it]));
        let filter = Filter {
            enforcement,
            groups: groups.collect(),
        };
        (indexes, filter)
    }

    fn stand_ins(&self) -> Vec<Host> {
        let ports = self.objects.ports.iter();
        let used: HashSet<_> = ports.flat_map(|port| &port.security_groups).collect();
        let unused = self.groups.iter().filter(|(id, _)| !used.contains(id));
        let filters = unused.map(|(_, group)| Filter::of(group));
        filters.flat_map(|it| Host::unplaced(&it, &[])).collect()
    }

    fn public_addresses(&self) -> Addresses {
        let floating = self.objects.floatingips.iter();
        let floating = floating.map(|it| addresses::number(it.floating_ip_address));
        let is_external = |host: &&Host| host.subnet().is_some_and(|it| it.is_external);
        let on_external = self.hosts.iter().filter(is_external);
        let on_external = on_external.flat_map(|host| host.addresses.iter());
        floating.chain(on_external).collect()
    }
}

fn gaps(snapshot: &Snapshot) -> Vec<String> {
    let unreadable = snapshot.unreadable.iter();
    let gaps =
        unreadable.filter(|(what, _)| ![PROJECT_NAMES, OTHERS_PORTS].contains(&what.as_str()));
    gaps.map(|(what, why)| format!("the {what} could not be read: {why}"))
        .collect()
}

fn names(objects: &Objects) -> Names {
    let label = |id: &String, name: &String, project: &String| {
        let label = Label {
            id: id.clone(),
            name: name.clone(),
            project: project.clone(),
        };
        (id.clone(), label)
    };
    let (groups, lists) = (
        objects.security_groups.iter(),
        objects.address_groups.iter(),
    );
    let groups = groups.map(|it| label(&it.id, &it.name, &it.project_id));
    let lists = lists.map(|it| label(&it.id, &it.name, &it.project_id));
    let projects = objects.projects.iter();
    Names {
        projects: projects
            .map(|it| (it.id.clone(), it.name.clone()))
            .collect(),
        labels: groups.chain(lists).collect(),
    }
}
