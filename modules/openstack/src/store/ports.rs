//! What Neutron does of itself to a subnet and a port.

use async_trait::async_trait;
use gatewright_api::Result;
use gatewright_api::store::{Change, Kind, Object, Query, Reader, Written};
use ipnet::IpNet;
use serde_json::{Value as Json, json};

use super::{Api, Driver};
use crate::model::kinds::SECURITY_GROUP;
use crate::tenant::network::NETWORK;
use crate::tenant::port::PORT;
use crate::tenant::subnet::SUBNET;

pub(crate) struct Subnets;

#[async_trait]
impl Driver for Subnets {
    fn kind(&self) -> &'static Kind {
        &SUBNET
    }

    async fn predict(&self, _: &Api, change: &mut Change, _: &Reader) -> Result<Vec<Change>> {
        if let Some(subnet) = change.after.as_mut().filter(|it| !it.has("gateway_ip")) {
            let first = range_of(subnet).and_then(|range| range.hosts().next());
            subnet.set("gateway_ip", first.map(|address| address.to_string()));
        }
        Ok(Vec::new())
    }
}

fn range_of(subnet: &Object) -> Option<IpNet> {
    subnet.text("cidr").parse().ok()
}

pub(crate) struct Ports;

#[async_trait]
impl Driver for Ports {
    fn kind(&self) -> &'static Kind {
        &PORT
    }

    /// Neutron merges DHCP options. One that is to go must be sent with a null value.
    async fn write(&self, api: &Api, change: &Change) -> Written {
        let mut change = change.clone();
        if let (Some(before), Some(after)) = (&change.before, &mut change.after) {
            let mut options = after.list("extra_dhcp_opts").to_vec();
            let key = |option: &Json| (option["opt_name"].clone(), option["ip_version"] == 6);
            for old in before.list("extra_dhcp_opts") {
                if !options.iter().any(|kept| key(kept) == key(old)) {
                    let mut removal = Object::from(old.clone());
                    removal.set("opt_value", Json::Null);
                    options.push(removal.into());
                }
            }
            if !options.is_empty() {
                after.set("extra_dhcp_opts", options);
            }
        }
        api.send(&change).await
    }

    async fn predict(&self, _: &Api, change: &mut Change, planned: &Reader) -> Result<Vec<Change>> {
        let Some(port) = &mut change.after else {
            return Ok(Vec::new());
        };
        if !port.has("port_security_enabled") {
            let network = planned.get(&NETWORK, port.text("network_id")).await?;
            let is_off = network.is_some_and(|it| it.get("port_security_enabled") == false);
            port.set("port_security_enabled", !is_off);
        }
        if !port.has("security_groups") {
            let default = Query::all().with("project_id", port.text("project_id"));
            let mut groups = planned
                .find(&SECURITY_GROUP, &default.with("name", "default"))
                .await?;
            groups.retain(|_| port.get("port_security_enabled") == true);
            let ids = groups.iter().map(|group| group.get("id").clone());
            port.set("security_groups", Json::from_iter(ids));
        }
        let on_network = Query::all().with("network_id", port.text("network_id"));
        let subnets = planned.find(&SUBNET, &on_network).await?;
        port.set("fixed_ips", addresses(port, &subnets));
        Ok(Vec::new())
    }
}

/// Each address with its subnet. One that Neutron chooses has no `ip_address`.
fn addresses(port: &Object, subnets: &[Object]) -> Vec<Json> {
    if !port.has("fixed_ips") {
        let first_of = |version: u64| subnets.iter().find(|it| it.number("ip_version") == version);
        let chosen = [4, 6].into_iter().filter_map(first_of);
        return chosen
            .map(|it| json!({ "subnet_id": it.get("id") }))
            .collect();
    }
    let with_subnet = |given: &Json| {
        let given = Object::from(given.clone());
        let address = given.text("ip_address").parse::<std::net::IpAddr>().ok();
        let holds = |subnet: &&Object| {
            range_of(subnet)
                .zip(address)
                .is_some_and(|(it, a)| it.contains(&a))
        };
        let subnet = subnets.iter().find(holds).map(|it| it.text("id"));
        given.with("subnet_id", subnet).into()
    };
    port.list("fixed_ips").iter().map(with_subnet).collect()
}
