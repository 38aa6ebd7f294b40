//! The fields of a snapshot that decide access. A field of an extension that the cloud lacks has
//! the value with which Neutron then behaves.

use std::collections::BTreeMap;
use std::net::IpAddr;

use ipnet::IpNet;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;

#[derive(Deserialize)]
pub(super) struct Objects {
    /// One object: who took the snapshot.
    pub(super) caller: [Caller; 1],
    pub(super) projects: Vec<Project>,
    pub(super) security_groups: Vec<Group>,
    /// Left raw for the rule model, which knows each back end's spellings.
    pub(super) security_group_rules: Vec<Json>,
    pub(super) address_groups: Vec<AddressGroup>,
    pub(super) rbac_policies: Vec<Json>,
    pub(super) networks: Vec<Network>,
    pub(super) subnets: Vec<Subnet>,
    pub(super) ports: Vec<Port>,
    pub(super) routers: Vec<Router>,
    pub(super) floatingips: Vec<FloatingIp>,
    pub(super) firewall_groups: Vec<FirewallGroup>,
    pub(super) agents: Vec<Agent>,
}

#[derive(Deserialize)]
pub(super) struct Caller {
    pub(super) project_id: String,
    pub(super) is_admin: bool,
}

#[derive(Deserialize)]
pub(super) struct Project {
    pub(super) id: String,
    pub(super) name: String,
}

#[derive(Deserialize)]
pub(super) struct Group {
    pub(super) id: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub(super) name: String,
    pub(super) project_id: String,
    pub(super) stateful: Option<bool>,
    pub(super) shared: Option<bool>,
}

#[derive(Deserialize)]
pub(super) struct AddressGroup {
    pub(super) id: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub(super) name: String,
    pub(super) project_id: String,
    #[serde(default)]
    pub(super) addresses: Vec<Prefix>,
}

#[derive(Deserialize)]
pub(super) struct Network {
    pub(super) id: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub(super) name: String,
    #[serde(default)]
    pub(super) project_id: String,
    pub(super) admin_state_up: Option<bool>,
    #[serde(rename = "router:external", default)]
    pub(super) is_external: bool,
    #[serde(rename = "provider:physical_network")]
    pub(super) physical_network: Option<String>,
    pub(super) ipv4_address_scope: Option<String>,
    pub(super) ipv6_address_scope: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Subnet {
    pub(super) id: String,
    pub(super) network_id: String,
    pub(super) cidr: Prefix,
    pub(super) gateway_ip: Option<IpAddr>,
}

#[derive(Deserialize)]
pub(super) struct Port {
    pub(super) id: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub(super) name: String,
    #[serde(default)]
    pub(super) project_id: String,
    pub(super) network_id: String,
    #[serde(default)]
    pub(super) fixed_ips: Vec<FixedIp>,
    #[serde(default)]
    pub(super) security_groups: Vec<String>,
    #[serde(default)]
    pub(super) allowed_address_pairs: Vec<AddressPair>,
    pub(super) port_security_enabled: Option<bool>,
    pub(super) admin_state_up: Option<bool>,
    #[serde(default, deserialize_with = "or_empty")]
    pub(super) device_owner: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub(super) device_id: String,
    #[serde(rename = "binding:vnic_type")]
    pub(super) vnic_type: Option<String>,
    #[serde(rename = "binding:vif_type")]
    pub(super) vif_type: Option<String>,
    #[serde(rename = "binding:vif_details")]
    pub(super) vif_details: Option<VifDetails>,
}

#[derive(Deserialize)]
pub(super) struct FixedIp {
    #[serde(default, deserialize_with = "or_empty")]
    pub(super) subnet_id: String,
    /// `None` in a check run, where Neutron has yet to choose it.
    pub(super) ip_address: Option<IpAddr>,
}

#[derive(Deserialize)]
pub(super) struct AddressPair {
    pub(super) ip_address: Prefix,
}

#[derive(Deserialize)]
pub(super) struct VifDetails {
    pub(super) ovs_hybrid_plug: Option<bool>,
    #[serde(default)]
    pub(super) bound_drivers: BTreeMap<String, String>,
}

#[derive(Deserialize)]
pub(super) struct Router {
    pub(super) id: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub(super) name: String,
    pub(super) admin_state_up: Option<bool>,
    pub(super) external_gateway_info: Option<Gateway>,
    #[serde(default)]
    pub(super) routes: Vec<Route>,
}

#[derive(Deserialize)]
pub(super) struct Gateway {
    pub(super) network_id: String,
    pub(super) enable_snat: Option<bool>,
    #[serde(default)]
    pub(super) external_fixed_ips: Vec<FixedIp>,
}

#[derive(Deserialize)]
pub(super) struct Route {
    pub(super) destination: Prefix,
    pub(super) nexthop: IpAddr,
}

#[derive(Deserialize)]
pub(super) struct FloatingIp {
    pub(super) floating_ip_address: IpAddr,
    pub(super) floating_network_id: String,
    pub(super) router_id: Option<String>,
    pub(super) port_id: Option<String>,
    pub(super) fixed_ip_address: Option<IpAddr>,
    #[serde(default)]
    pub(super) port_forwardings: Vec<Forwarding>,
}

/// Neutron gives no port numbers here if a range is forwarded.
#[derive(Deserialize)]
pub(super) struct Forwarding {
    pub(super) protocol: String,
    pub(super) external_port: Option<u16>,
    pub(super) internal_port: Option<u16>,
    pub(super) internal_ip_address: IpAddr,
}

#[derive(Deserialize)]
pub(super) struct FirewallGroup {
    #[serde(default)]
    pub(super) ports: Vec<String>,
}

#[derive(Deserialize)]
pub(super) struct Agent {
    pub(super) agent_type: String,
}

/// An address, or a network with or without host bits.
#[derive(Clone, Copy)]
pub(super) struct Prefix(pub(super) IpNet);

impl<'de> Deserialize<'de> for Prefix {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let network = crate::model::network(&String::deserialize(from)?);
        network.map(Self).map_err(D::Error::custom)
    }
}

fn or_empty<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

impl Port {
    /// Routers' and DHCP servers' ports, which Neutron trusts.
    pub(super) fn is_neutrons(&self) -> bool {
        self.device_owner.starts_with("network:")
    }

    pub(super) fn is_up(&self) -> bool {
        self.admin_state_up != Some(false)
    }
}

pub(super) fn name_or_id<'a>(name: &'a str, id: &'a str) -> &'a str {
    if name.is_empty() { id } else { name }
}
