//! What the `from` and `to` of a question stand for.

use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;
use std::sync::Arc;

use gatewright_api::{Failure, Result};
use ipnet::IpNet;

use super::addresses::{self, Address, Addresses, FAMILIES};
use super::cloud::Cloud;
use super::filter::{Enforcement, Filter};
use super::groups::{Group, hidden_ports};
use super::host::{Host, Place, PortDetails};
use super::objects::Port;
use crate::model::{Family, network, printable};

pub(super) const INTERNET: &str = "internet";
const FORMS: &str = "write PROJECT/GROUP, port:NAME_OR_ID, an address, a network, or `internet`";
const MOST_CANDIDATES: usize = 10;

#[derive(Default)]
pub(super) struct Party {
    pub(super) name: String,
    pub(super) hosts: Vec<Host>,
    /// Whether the question left this end out.
    pub(super) is_anyone: bool,
    /// How it was understood, where that is not obvious.
    pub(super) notes: Vec<String>,
    /// Why it may have more hosts than these.
    pub(super) doubt: Option<String>,
}

impl Party {
    pub(super) fn resolve(cloud: &Cloud, text: Option<&str>) -> Result<Self> {
        let Some(text) = text.map(str::trim) else {
            return Ok(anyone(cloud));
        };
        let mut party = if text.eq_ignore_ascii_case(INTERNET) {
            let outside = |family| Host::outside(family, addresses::internet(family).clone());
            Self::of(INTERNET, FAMILIES.map(outside).into())
        } else if let Some(port) = text.strip_prefix("port:") {
            of_port(cloud, port.trim())?
        } else if let Ok(network) = network(text) {
            of_network(cloud, network, text)?
        } else {
            of_group(cloud, find_group(cloud, text)?)
        };
        let unplaced = party.hosts.iter().filter(|host| host.is_unplaced());
        let ports: BTreeSet<_> = unplaced.flat_map(|host| &host.ports).collect();
        party.notes.extend(ports.into_iter().map(|(port, _)| {
            let name = cloud.port_name(*port);
            format!("port {name} has no address, so it is judged as if it had one, and a path")
        }));
        Ok(party)
    }

    /// As [`Party::resolve`], for the end that is connected to.
    pub(super) fn receiver(cloud: &Cloud, text: Option<&str>) -> Result<Self> {
        let mut party = Self::resolve(cloud, text)?;
        let mut ports = party.hosts.iter().flat_map(|it| &it.ports);
        let is_unbound = ports.all(|(port, _)| cloud.port(*port).device_owner.is_empty());
        let address = text.and_then(|it| it.trim().parse::<IpAddr>().ok());
        if let Some(address) = address.filter(|_| is_unbound).map(IpNet::from) {
            let lists_it = |port: &Port| {
                port.allowed_address_pairs
                    .iter()
                    .any(|it| it.ip_address.0 == address)
            };
            party.doubt = cloud.objects.ports.iter().position(lists_it).map(|port| {
                format!(
                    "it is a virtual address, which port {} may hold: ask about that port",
                    cloud.port_name(port)
                )
            });
        }
        Ok(party)
    }

    fn of(name: &str, hosts: Vec<Host>) -> Self {
        Self {
            name: printable(name),
            hosts,
            ..Self::default()
        }
    }
}

fn anyone(cloud: &Cloud) -> Party {
    let outside = FAMILIES.map(Host::anywhere).into_iter();
    let mut hosts: Vec<_> = outside.chain(cloud.users_hosts()).cloned().collect();
    if !cloud.objects.caller[0].is_admin {
        let unseen = unassigned(cloud, &Addresses::universe()).into_iter();
        hosts.extend(unseen.filter(|it| it.filter.enforcement == Enforcement::Hidden));
    }
    Party {
        is_anyone: true,
        ..Party::of("anyone", hosts)
    }
}

fn find_group<'a>(cloud: &'a Cloud, text: &str) -> Result<&'a Arc<Group>> {
    let is_named = |group: &&Arc<Group>| {
        let label = &group.label;
        let is_it = |name: &str| !name.is_empty() && (name == label.name || name == label.id);
        // Either name may have a slash in it.
        let mut cuts = text
            .match_indices('/')
            .map(|(at, _)| (&text[..at], &text[at + 1..]));
        is_it(text)
            || cuts.any(|(project, name)| is_it(name) && cloud.is_project(&label.project, project))
    };
    let found: Vec<_> = cloud.groups.values().filter(is_named).collect();
    let shown = printable(text);
    match found[..] {
        [group] => Ok(group),
        [] => {
            let name = text.rsplit('/').next().unwrap_or(text);
            let groups = cloud.groups.values();
            let alike = groups.filter(|it| it.label.name.eq_ignore_ascii_case(name));
            let alike: Vec<_> = alike.map(|group| group.name.clone()).collect();
            let remedy = match alike.len() {
                0 => FORMS.to_owned(),
                _ => format!("did you mean {}?", first_few(&alike)),
            };
            Err(
                Failure::new(format!("`{shown}` is no security group that you can see"))
                    .remedy(remedy),
            )
        }
        _ => {
            let named = found
                .iter()
                .map(|it| format!("{} ({})", it.name, it.label.id));
            let named = first_few(&Vec::from_iter(named));
            Err(
                Failure::new(format!("`{shown}` names several groups: {named}"))
                    .remedy("write PROJECT/GROUP, or the group's ID"),
            )
        }
    }
}

fn of_group(cloud: &Cloud, group: &Group) -> Party {
    let hosts = cloud
        .hosts
        .iter()
        .filter(|it| it.filter.has(&group.label.id));
    let mut party = Party::of(&group.name, hosts.cloned().collect());
    if party.hosts.iter().all(|host| host.ports.is_empty()) {
        let note = "has no ports, so it is judged as if it had one, and a path";
        party.notes.push(format!("{} {note}", group.name));
    }
    party.doubt = group.has_hidden_ports.then(|| hidden_ports(&group.name));
    party
}

fn of_port(cloud: &Cloud, text: &str) -> Result<Party> {
    let is_named = |index: &usize| {
        let port = cloud.port(*index);
        let in_project = text
            .strip_suffix(&port.name)
            .and_then(|it| it.strip_suffix('/'));
        let has_name = port.name == text
            || in_project.is_some_and(|it| cloud.is_project(&port.project_id, it));
        port.id == text || (has_name && !port.name.is_empty())
    };
    let found: Vec<_> = (0..cloud.objects.ports.len()).filter(is_named).collect();
    let name = format!("port:{}", printable(text));
    match found[..] {
        [index] => Ok(Party::of(&name, narrowed(cloud, |port, _| port == index))),
        [] => Err(
            Failure::new(format!("`{name}` is no port that you can see"))
                .remedy("give the name or ID of a Neutron port, not of a server"),
        ),
        _ => Err(several_ports(cloud, &name, &found)),
    }
}

fn several_ports(cloud: &Cloud, text: &str, ports: &[usize]) -> Failure {
    let named = |it: &usize| format!("{} ({})", cloud.full_port_name(*it), cloud.port(*it).id);
    let named = first_few(&Vec::from_iter(ports.iter().map(named)));
    Failure::new(format!("`{text}` names several ports: {named}")).remedy("write port:ID")
}

fn first_few(names: &[String]) -> String {
    super::answer::shortened(names, MOST_CANDIDATES)
}

/// The cloud's hosts with only the chosen ports and addresses.
fn narrowed(cloud: &Cloud, is_chosen: impl Fn(usize, Option<Address>) -> bool) -> Vec<Host> {
    let narrow = |host: &Host| {
        let ports = host.ports.iter().copied();
        let ports: Vec<_> = ports.filter(|(port, it)| is_chosen(*port, *it)).collect();
        (!ports.is_empty()).then(|| Host {
            addresses: ports.iter().filter_map(|(_, address)| *address).collect(),
            ports,
            ..host.clone()
        })
    };
    cloud.hosts.iter().filter_map(narrow).collect()
}

/// The ports that have one of the addresses, the addresses of subnets that no port has, and the
/// rest as hosts outside the cloud.
fn of_network(cloud: &Cloud, network: IpNet, text: &str) -> Result<Party> {
    let asked = addresses::of_network(network);
    let is_single = asked.first() == asked.last();
    let mut hosts = narrowed(cloud, |index, address| {
        let port = cloud.port(index);
        // Neutron's own ports are no one's question, unless by their very address.
        let counts =
            !port.is_neutrons() || (is_single && port.device_owner != "network:floatingip");
        counts && address.is_some_and(|it| asked.contains(it))
    });
    let ports: Vec<_> = hosts
        .iter()
        .flat_map(|it| &it.ports)
        .map(|it| it.0)
        .collect();
    if is_single && ports.len() > 1 {
        return Err(several_ports(cloud, text, &ports));
    }
    hosts.extend(
        cloud
            .hosts
            .iter()
            .filter_map(|it| by_floating_ip(it, &asked)),
    );
    let mut party = Party::of(text, hosts);
    if is_single && !party.hosts.is_empty() {
        return Ok(party);
    }
    let unassigned = unassigned(cloud, &asked);
    if !unassigned.is_empty() {
        let note = "an address of a subnet that no port has is judged as a port with no filter";
        party.notes.push(note.to_owned());
    }
    party.hosts.extend(unassigned);
    let subnets = cloud.topology.subnets.values().filter(|it| !it.is_external);
    let inside = addresses::union(subnets.filter_map(|it| it.cidr).map(addresses::of_network));
    let outside = asked - inside;
    if !outside.is_empty() {
        party
            .hosts
            .push(Host::outside(Family::of(&network), outside));
    }
    Ok(party)
}

fn by_floating_ip(host: &Host, asked: &Addresses) -> Option<Host> {
    let mut attachment = host.attachment()?.clone();
    let floating = &mut attachment.own.floating;
    floating.retain(|it| it.nat.address().is_some_and(|it| asked.contains(it)));
    attachment.is_floating_only = true;
    (!floating.is_empty()).then(|| Host {
        place: Place::Attached(attachment),
        ..host.clone()
    })
}

/// Those of the addresses that are in a subnet, and that no port in the snapshot has.
fn unassigned(cloud: &Cloud, asked: &Addresses) -> Vec<Host> {
    let mut assigned = HashMap::<_, Addresses>::new();
    for host in &cloud.hosts {
        *assigned.entry(host.subnet().map(|it| &it.id)).or_default() |= &host.addresses;
    }
    let mut hosts = Vec::new();
    for subnet in cloud.topology.subnets.values().filter(|it| !it.is_external) {
        let Some(cidr) = subnet.cidr else { continue };
        let enforcement = if subnet.has_hidden_ports {
            Enforcement::Hidden
        } else {
            Enforcement::Off
        };
        let filter = Filter::without_groups(enforcement);
        let mut host = Host::attached(Family::of(&cidr), filter, subnet, PortDetails::default());
        let assigned = assigned.remove(&Some(&subnet.id)).unwrap_or_default();
        host.addresses = (addresses::of_network(cidr) & asked) - assigned;
        if !host.addresses.is_empty() {
            hosts.push(host);
        }
    }
    hosts
}
