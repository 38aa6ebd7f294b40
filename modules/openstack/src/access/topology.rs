//! Subnets and routers: which subnets reach each other, and how each meets the outside.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;

use super::addresses::{self, Address, Addresses};
use super::objects::{self, Network, Objects, name_or_id};
use crate::model::{Family, printable};

/// The owners of a router's ports on its subnets: plain, distributed and highly available.
const INTERFACES: [&str; 3] = [
    "network:router_interface",
    "network:router_interface_distributed",
    "network:ha_router_replicated_interface",
];

pub(super) struct Topology {
    pub(super) subnets: BTreeMap<String, Arc<Subnet>>,
    /// Those that are up.
    routers: BTreeMap<String, Router>,
}

#[derive(PartialEq, Eq)]
pub(super) struct Subnet {
    pub(super) id: String,
    pub(super) network: String,
    pub(super) network_name: String,
    /// `None` if the caller can see a port on the subnet, but not the subnet.
    pub(super) cidr: Option<IpNet>,
    pub(super) is_up: bool,
    pub(super) is_external: bool,
    pub(super) has_hidden_ports: bool,
    address_scope: Option<String>,
    routers: Vec<String>,
    /// How its ports get out if they have no floating IP, and how they are reached.
    pub(super) exits: Vec<Crossing>,
    pub(super) entries: Vec<Crossing>,
}

#[derive(Default, PartialEq, Eq)]
struct Router {
    name: String,
    /// The addresses of the subnets that it has an interface on.
    connected: Addresses,
    /// Each with the ID of the next router, or `None` if the next hop is some other machine.
    routes: Vec<(IpNet, Option<String>)>,
    doubt: Option<String>,
}

/// One way across the edge of the cloud.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Crossing {
    pub(super) nat: Nat,
    /// The external network, if it is known.
    pub(super) network: Option<String>,
    /// The only addresses on the far side, if there is such a limit.
    pub(super) only_with: Option<Addresses>,
    pub(super) is_inward_only: bool,
    pub(super) doubt: Option<String>,
}

/// The address that a port has on the far side of a crossing.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) enum Nat {
    #[default]
    Own,
    Floating(Address),
    Gateway(Address),
    /// One protocol and port of a floating IP, which lead to another port. See [`super::traffic`].
    Forwarded {
        address: Address,
        outer: u32,
        inner: u32,
    },
    Unknown,
}

/// A path on which addresses stay as they are.
pub(super) struct Path {
    pub(super) description: String,
    pub(super) doubt: Option<String>,
}

impl Nat {
    pub(super) fn address(self) -> Option<Address> {
        match self {
            Self::Floating(address) | Self::Gateway(address) | Self::Forwarded { address, .. } => {
                Some(address)
            }
            Self::Own | Self::Unknown => None,
        }
    }
}

impl Topology {
    pub(super) fn new(objects: &Objects) -> Self {
        let builder = Builder::new(objects);
        let routers = builder.routers();
        let listed = objects.subnets.iter();
        let mut subnets: BTreeMap<_, _> = listed
            .map(|it| (it.id.clone(), Arc::new(builder.subnet(it, &routers))))
            .collect();
        for port in &objects.ports {
            for id in port.fixed_ips.iter().map(|it| &it.subnet_id) {
                if !subnets.contains_key(id) {
                    let subnet = builder.bare_subnet(id, &port.network_id);
                    subnets.insert(id.clone(), Arc::new(subnet));
                }
            }
        }
        Self { subnets, routers }
    }

    /// The path between two subnets on which there is no NAT. It is in doubt if it is one-way.
    pub(super) fn path(&self, from: &Subnet, to: &Subnet) -> Option<Path> {
        if from.network == to.network {
            return Some(Path {
                description: format!("on network {}", from.network_name),
                doubt: None,
            });
        }
        let mut path = self.one_way(from, to)?;
        let scopes = "some back ends do not route between address scopes";
        let back = match self.one_way(to, from) {
            Some(back) => back.doubt,
            None => Some(format!(
                "no route leads back to network {}, so no reply arrives",
                from.network_name
            )),
        };
        path.doubt = (path.doubt.or(back))
            .or_else(|| (from.address_scope != to.address_scope).then(|| scopes.to_owned()));
        Some(path)
    }

    fn one_way(&self, from: &Subnet, to: &Subnet) -> Option<Path> {
        let shared = from.routers.iter().filter(|id| to.routers.contains(id));
        shared
            .chain(&from.routers)
            .find_map(|id| self.follow(id, to))
    }

    /// Follows static routes from a router until one has an interface on the subnet.
    fn follow<'a>(&'a self, mut id: &'a String, to: &Subnet) -> Option<Path> {
        let (mut names, mut doubt) = (Vec::new(), None);
        for _ in 0..self.routers.len() {
            let router = self.routers.get(id)?;
            names.push(format!("router {}", router.name));
            doubt = doubt.or_else(|| router.doubt.clone());
            if !to.routers.contains(id) {
                let cidr = to.cidr?;
                let overlaps = |it: &IpNet| it.contains(&cidr) || cidr.contains(it);
                let routes = router.routes.iter().filter(|(it, _)| overlaps(it));
                let (destination, next) = routes.max_by_key(|(it, _)| it.prefix_len())?;
                if let Some(next) = next.as_ref().filter(|_| destination.contains(&cidr)) {
                    id = next;
                    continue;
                }
                doubt = Some(unfollowed(&router.name, destination));
            }
            let description = format!("through {}", names.join(", "));
            return Some(Path { description, doubt });
        }
        None
    }

    pub(super) fn router_doubt(&self, id: &str) -> Option<String> {
        self.routers.get(id)?.doubt.clone()
    }

    /// The addresses for which a port on this subnet never turns to the outside.
    pub(super) fn local<'a>(&'a self, subnet: &'a Subnet) -> impl Iterator<Item = &'a Addresses> {
        let routers = subnet.routers.iter().filter_map(|id| self.routers.get(id));
        routers.map(|router| &router.connected)
    }

    /// A number for each network, the same for all that routers join.
    pub(super) fn zones(&self) -> HashMap<&str, usize> {
        let mut neighbours: HashMap<&str, Vec<&str>> = HashMap::new();
        for subnet in self.subnets.values() {
            for router in &subnet.routers {
                neighbours.entry(router).or_default().push(&subnet.network);
                neighbours.entry(&subnet.network).or_default().push(router);
            }
        }
        let mut zones = HashMap::new();
        for (zone, subnet) in self.subnets.values().enumerate() {
            let mut pending = vec![subnet.network.as_str()];
            while let Some(id) = pending.pop() {
                zones.entry(id).or_insert(zone);
                pending.extend(neighbours.remove(id).unwrap_or_default());
            }
        }
        zones
    }

    /// Whether two subnets that are the same in both have the same path in both.
    pub(super) fn routes_as(&self, other: &Self) -> bool {
        let is_special = |(_, it): &(&String, &Router)| !it.routes.is_empty() || it.doubt.is_some();
        let (ours, theirs) = (self.routers.iter(), other.routers.iter());
        ours.filter(is_special).eq(theirs.filter(is_special))
    }
}

fn unfollowed(router: &str, destination: &IpNet) -> String {
    format!("the route of router {router} to {destination} cannot be followed to its end")
}

/// A router's port on a subnet, and its address there.
type Interface<'a> = (&'a objects::Port, Option<IpAddr>);

struct Builder<'a> {
    objects: &'a Objects,
    networks: HashMap<&'a str, &'a Network>,
    listed_routers: HashMap<&'a str, &'a objects::Router>,
    /// By subnet, whether they are up or not.
    interfaces: HashMap<&'a str, Vec<Interface<'a>>>,
}

impl<'a> Builder<'a> {
    fn new(objects: &'a Objects) -> Self {
        let mut interfaces: HashMap<_, Vec<_>> = HashMap::new();
        let ports = objects.ports.iter();
        for port in ports.filter(|it| INTERFACES.contains(&it.device_owner.as_str())) {
            for fixed in &port.fixed_ips {
                let on_subnet = interfaces.entry(fixed.subnet_id.as_str()).or_default();
                on_subnet.push((port, fixed.ip_address));
            }
        }
        Self {
            objects,
            networks: objects.networks.iter().map(|it| (&*it.id, it)).collect(),
            listed_routers: objects.routers.iter().map(|it| (&*it.id, it)).collect(),
            interfaces,
        }
    }

    fn working_interfaces(&self, subnet: &str) -> impl Iterator<Item = &Interface<'a>> {
        let all = self.interfaces.get(subnet).into_iter().flatten();
        all.filter(|(port, _)| {
            let router = self.listed_routers.get(port.device_id.as_str());
            port.is_up() && router.is_none_or(|it| it.admin_state_up != Some(false))
        })
    }

    fn routers(&self) -> BTreeMap<String, Router> {
        let firewalls = self.objects.firewall_groups.iter();
        let firewalled: HashSet<_> = firewalls.flat_map(|it| &it.ports).collect();
        let mut routers: BTreeMap<String, Router> = BTreeMap::new();
        for subnet in &self.objects.subnets {
            for (port, _) in self.working_interfaces(&subnet.id) {
                let listed = self.listed_routers.get(port.device_id.as_str());
                let name = name_or_id(listed.map_or("", |it| &it.name), &port.device_id);
                let router = routers.entry(port.device_id.clone()).or_default();
                router.name = printable(name);
                router.connected |= addresses::of_network(subnet.cidr.0);
                if firewalled.contains(&port.id) {
                    router.doubt = Some(format!("router {} has a firewall group", router.name));
                }
                let routes = listed.into_iter().flat_map(|it| &it.routes);
                for route in routes.filter(|it| subnet.cidr.0.contains(&it.nexthop)) {
                    let mut neighbours = self.interfaces[subnet.id.as_str()].iter();
                    let next = neighbours.find(|(_, address)| *address == Some(route.nexthop));
                    let next = next.map(|(port, _)| port.device_id.clone());
                    router.routes.push((route.destination.0, next));
                }
            }
        }
        routers
    }

    /// What is known of a subnet from its network alone.
    fn bare_subnet(&self, id: &str, network_id: &str) -> Subnet {
        let network = self.networks.get(network_id);
        let name = printable(name_or_id(network.map_or("", |it| &it.name), network_id));
        let [caller] = &self.objects.caller;
        let is_own = network.is_some_and(|it| it.project_id == caller.project_id);
        let has_hidden_ports = !caller.is_admin && !is_own;
        let is_external = network.is_some_and(|it| it.is_external);
        let mut subnet = Subnet {
            id: id.to_owned(),
            network: network_id.to_owned(),
            cidr: None,
            is_up: network.is_none_or(|it| it.admin_state_up != Some(false)),
            is_external,
            has_hidden_ports,
            address_scope: None,
            routers: Vec::new(),
            exits: Vec::new(),
            entries: Vec::new(),
            network_name: name.clone(),
        };
        if is_external {
            subnet.add_both_ways(Crossing {
                network: Some(network_id.to_owned()),
                ..Crossing::default()
            });
        } else if has_hidden_ports {
            subnet.add_unknown_router(format!("only an admin sees all routers of network {name}"));
        }
        subnet
    }

    fn subnet(&self, listed: &objects::Subnet, routers: &BTreeMap<String, Router>) -> Subnet {
        let mut subnet = self.bare_subnet(&listed.id, &listed.network_id);
        let family = Family::of(&listed.cidr.0);
        subnet.cidr = Some(listed.cidr.0);
        subnet.address_scope = self.address_scope(&listed.network_id, family);
        // Ports send to the subnet's gateway, so its router is tried first.
        let mut interfaces: Vec<_> = self.working_interfaces(&listed.id).collect();
        interfaces.sort_by_key(|(port, it)| (*it != listed.gateway_ip, &port.device_id));
        for (port, _) in &interfaces {
            subnet.routers.push(port.device_id.clone());
            if let Some(router) = routers.get(&port.device_id) {
                self.add_router(&mut subnet, family, &port.device_id, router);
            }
        }
        let network = self.networks.get(listed.network_id.as_str());
        let is_physical = network.is_some_and(|it| it.physical_network.is_some());
        let mut all_interfaces = self
            .interfaces
            .get(listed.id.as_str())
            .into_iter()
            .flatten();
        let has_own_gateway = all_interfaces.any(|(_, it)| *it == listed.gateway_ip);
        if is_physical && !has_own_gateway && !subnet.is_external {
            let name = &subnet.network_name;
            let why = format!("Neutron does not know the routers of provider network {name}");
            subnet.add_unknown_router(why);
        }
        subnet
    }

    fn address_scope(&self, network: &str, family: Family) -> Option<String> {
        let network = self.networks.get(network)?;
        match family {
            Family::V4 => network.ipv4_address_scope.clone(),
            Family::V6 => network.ipv6_address_scope.clone(),
        }
    }

    fn add_router(&self, subnet: &mut Subnet, family: Family, id: &str, router: &Router) {
        let Some(listed) = self.listed_routers.get(id) else {
            return subnet.add_unknown_router(format!("you cannot see router {}", router.name));
        };
        // A route may lead out of the cloud: through a VPN, or through another router's gateway.
        for (destination, _) in &router.routes {
            let crossing = Crossing {
                only_with: Some(addresses::of_network(*destination)),
                doubt: Some(unfollowed(&router.name, destination)),
                ..Crossing::default()
            };
            subnet.add_both_ways(crossing);
        }
        let Some(gateway) = &listed.external_gateway_info else {
            return;
        };
        let own = gateway.external_fixed_ips.iter();
        let mut own = own.filter_map(|it| it.ip_address.map(addresses::number));
        let address = own.find(|it| addresses::family(*it) == family);
        let crossing = |nat, doubt: Option<String>| Crossing {
            nat,
            network: Some(gateway.network_id.clone()),
            doubt: doubt.or_else(|| router.doubt.clone()),
            ..Crossing::default()
        };
        let name = &subnet.network_name;
        let unrouted =
            format!("Neutron does not know if the outside has a route to network {name}");
        let is_public = |cidr| addresses::of_network(cidr).is_subset(addresses::internet(family));
        let scope = self.address_scope(&gateway.network_id, family);
        let shares_scope = scope.is_some() && scope == subnet.address_scope;
        if family == Family::V6 && address.is_some() && subnet.cidr.is_some_and(is_public) {
            subnet.add_both_ways(crossing(Nat::Own, None));
        } else if family == Family::V6 || gateway.enable_snat == Some(false) {
            subnet.add_both_ways(crossing(Nat::Own, Some(unrouted)));
        } else {
            // Within one address scope, the L3 agent routes where OVN may translate.
            let doubt = shares_scope.then_some(unrouted);
            subnet.exits.push(crossing(
                address.map_or(Nat::Unknown, Nat::Gateway),
                doubt.clone(),
            ));
            if doubt.is_some() {
                subnet.add_both_ways(crossing(Nat::Own, doubt));
            }
        }
    }
}

impl Subnet {
    pub(super) fn has_router(&self, router: &str) -> bool {
        self.routers.iter().any(|id| id == router)
    }

    fn add_both_ways(&mut self, crossing: Crossing) {
        self.exits.push(crossing.clone());
        self.entries.push(crossing);
    }

    /// Such a router may or may not translate addresses.
    fn add_unknown_router(&mut self, why: String) {
        let crossing = |nat| Crossing {
            nat,
            doubt: Some(why.clone()),
            ..Crossing::default()
        };
        self.add_both_ways(crossing(Nat::Own));
        self.exits.push(crossing(Nat::Unknown));
    }
}
