//! Floating IPs and their port forwardings.

use std::collections::HashMap;

use super::addresses::{self, Address};
use super::objects::{FloatingIp, Forwarding, Objects, Port};
use super::topology::{Crossing, Nat, Subnet, Topology};
use super::traffic;
use crate::model::{Family, Protocol};

pub(super) struct FloatingIps<'a> {
    topology: &'a Topology,
    /// By the address that they lead to.
    targets: HashMap<Address, Vec<(&'a FloatingIp, Option<&'a Forwarding>)>>,
}

impl<'a> FloatingIps<'a> {
    pub(super) fn new(objects: &'a Objects, topology: &'a Topology) -> Self {
        let mut targets: HashMap<_, Vec<_>> = HashMap::new();
        for floating in &objects.floatingips {
            let whole = floating.fixed_ip_address.map(|it| (it, None));
            let forwardings = floating.port_forwardings.iter();
            let forwardings = forwardings.map(|it| (it.internal_ip_address, Some(it)));
            for (address, forwarding) in forwardings.chain(whole) {
                let leading_here = targets.entry(addresses::number(address)).or_default();
                leading_here.push((floating, forwarding));
            }
        }
        Self { topology, targets }
    }

    pub(super) fn of(&self, port: &Port, address: Address, subnet: &Subnet) -> Vec<Crossing> {
        let mut crossings = Vec::from_iter(self.leading_to(address, subnet, Some(&port.id)));
        // A virtual address has a port of its own, and is served by the ports that list it.
        let pairs = port.allowed_address_pairs.iter().map(|it| it.ip_address.0);
        for pair in pairs.filter(|it| it.prefix_len() == it.max_prefix_len()) {
            let pair = pair.addr();
            let why = format!("it depends on which port holds the virtual address {pair}");
            let found = self.leading_to(addresses::number(pair), subnet, None);
            crossings.extend(found.map(|crossing| Crossing {
                doubt: Some(why.clone()),
                is_inward_only: true,
                ..crossing
            }));
        }
        let family = addresses::family(address);
        crossings.retain(|it| it.nat.address().map(addresses::family) == Some(family));
        crossings
    }

    fn leading_to(
        &self,
        address: Address,
        subnet: &Subnet,
        port: Option<&String>,
    ) -> impl Iterator<Item = Crossing> {
        let topology = self.topology;
        let candidates = self.targets.get(&address).into_iter().flatten();
        candidates.filter_map(move |(floating, forwarding)| {
            let router = floating.router_id.as_deref();
            let is_other_port = port
                .zip(floating.port_id.as_ref())
                .is_some_and(|(a, b)| a != b);
            // Where the caller cannot see the router's interface, the floating IP proves it.
            let is_routed = router.is_some_and(|id| subnet.has_router(id))
                || (subnet.has_hidden_ports && floating.port_id.as_ref() == port);
            if is_other_port || !is_routed {
                return None;
            }
            let address = addresses::number(floating.floating_ip_address);
            let forwarded = forwarding.and_then(|it| forwarded(address, it));
            let doubt = if forwarding.is_some() && forwarded.is_none() {
                let floating = floating.floating_ip_address;
                Some(format!(
                    "Neutron does not list which ports of {floating} are forwarded"
                ))
            } else {
                router.and_then(|id| topology.router_doubt(id))
            };
            Some(Crossing {
                nat: forwarded.unwrap_or(Nat::Floating(address)),
                network: Some(floating.floating_network_id.clone()),
                only_with: None,
                is_inward_only: forwarding.is_some(),
                doubt,
            })
        })
    }
}

fn forwarded(address: Address, forwarding: &Forwarding) -> Option<Nat> {
    let Protocol::Number(protocol) = Protocol::parse(&forwarding.protocol, Family::V4) else {
        return None;
    };
    Some(Nat::Forwarded {
        address,
        outer: traffic::point(protocol, forwarding.external_port?),
        inner: traffic::point(protocol, forwarding.internal_port?),
    })
}
