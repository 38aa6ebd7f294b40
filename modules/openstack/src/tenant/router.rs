use gatewright_api::store::{Field, Kind, Object, Query};
use gatewright_api::{About, Failure, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::address::{address, same_meaning};
use super::network::NETWORK;
use super::project::PROJECT;
use super::router_interfaces::Interface;
use super::subnet::SUBNET;
use super::{Declared, Listed, Search, at_most_one_of};
use crate::lookup::{Lookup, Scope};
use crate::modules::OPENSTACK;

const GATEWAY: &str = "external_gateway_info";

#[rustfmt::skip]
pub(crate) static ROUTER: Kind = Kind {
    name: "router",
    service: "network",
    path: "routers",
    key: &["project_id", "name"],
    fields: &[
        Field::new("name"),
        Field::new("project_id").parameter("project").refers_to(&PROJECT).fixed(),
        Field::new("admin_state_up").parameter("is_admin_state_up"),
        Field::new(GATEWAY).parameter("gateway").compared_by(same_meaning),
    ],
    defaults: || json!({ "description": "", "routes": [], "status": "ACTIVE", "tags": [] }),
    ..Kind::NAMED
};

/// Makes, changes or deletes a router. Deleting it detaches its subnets first.
#[derive(Deserialize, Serialize, JsonSchema)]
pub(super) struct Router {
    /// The router's name, or the ID of one that exists.
    name: String,
    /// The name or ID of its project. Left out, it is the token's.
    project: Option<String>,
    /// Whether it carries traffic.
    #[schemars(extend("x-aliases" = ["admin_state_up"], "default" = true))]
    is_admin_state_up: bool,
    #[serde(flatten)]
    own_gateway: Gateway,
    /// `network`, `enable_snat` and `external_fixed_ips` as one mapping.
    external_gateway_info: Option<Gateway>,
    /// All the subnets that it joins, each a name or ID, or a mapping of `subnet`, `net` and
    /// `portip`. Left out, they are not touched.
    #[schemars(with = "Option<Vec<Json>>", extend("x-refuses-blank" = true))]
    pub(super) interfaces: Option<Vec<Interface>>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Gateway {
    /// The name or ID of the external network of its gateway.
    network: Option<String>,
    /// Whether traffic that leaves through the gateway takes the gateway's address.
    enable_snat: Option<bool>,
    /// All of the gateway's addresses.
    external_fixed_ips: Option<Vec<GatewayAddress>>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct GatewayAddress {
    /// The name or ID of a subnet of the external network.
    #[schemars(extend("x-aliases" = ["subnet"]))]
    subnet_id: String,
    /// The address. Left out, Neutron chooses it.
    #[schemars(extend("x-aliases" = ["ip"]))]
    ip_address: Option<String>,
}

impl Router {
    /// Where its references are sought.
    pub(super) fn scope<'a>(&self, router: &'a Object) -> Scope<'a> {
        match self.project {
            Some(_) => Scope::ThenShared(router.text("project_id")),
            None => Scope::ThenAll(router.text("project_id")),
        }
    }
}

impl Gateway {
    /// `held` is the gateway that the router has.
    async fn wanted(
        &self,
        held: &Json,
        scope: Scope<'_>,
        lookup: &Lookup,
    ) -> Result<Option<Object>> {
        let network = match (&self.network, held["network_id"].as_str()) {
            (Some(name), _) => lookup
                .in_neutron(&NETWORK, "network", name, scope)
                .await?
                .text("id")
                .to_owned(),
            (None, _) if self.enable_snat.is_none() && self.external_fixed_ips.is_none() => {
                return Ok(None);
            }
            (None, Some(id)) => id.to_owned(),
            (None, None) => {
                return Err(Failure::new("the router has no gateway").remedy("add `network`"));
            }
        };
        // An update that leaves it out turns source NAT on.
        let kept = (held["enable_snat"] == false).then_some(false);
        let mut gateway = Object::default()
            .with("network_id", Some(network.as_str()))
            .with("enable_snat", self.enable_snat.or(kept));
        if let Some(addresses) = &self.external_fixed_ips {
            let names = Vec::from_iter(addresses.iter().map(|it| it.subnet_id.clone()));
            let (scope, among) = (
                lookup.scope(None)?,
                Query::all().with("network_id", network),
            );
            let subnets =
                lookup.all_in_neutron(&SUBNET, "external_fixed_ips", &names, scope, among);
            let entry = |(given, subnet): (&GatewayAddress, Object)| {
                let entry = Object::default().with("subnet_id", Some(subnet.text("id")));
                entry.with("ip_address", given.ip_address.clone())
            };
            let entries = addresses.iter().zip(subnets.await?).map(entry);
            gateway.set("external_fixed_ips", Vec::from_iter(entries));
        }
        Ok(Some(gateway))
    }
}

impl Declared for Router {
    const KIND: &Kind = &ROUTER;
    const ABOUT: About = About {
        name: "router",
        aliases: &["os_router", "openstack.cloud.os_router"],
        summary: "Make, change or delete a router",
        examples: "- openstack.cloud.router: {name: edge, network: public, interfaces: [web]}",
        command_examples: "gatewright openstack router --name edge --network public --interfaces web",
        returns: &[("router", "The router, unless it is absent.")],
        ..OPENSTACK
    };

    fn check(&self) -> Result<()> {
        for parameter in ["network", "enable_snat", "external_fixed_ips"] {
            at_most_one_of(self, [GATEWAY, parameter])?;
        }
        let gateway = self
            .external_gateway_info
            .as_ref()
            .unwrap_or(&self.own_gateway);
        let given = gateway.external_fixed_ips.iter().flatten();
        for text in given.filter_map(|it| it.ip_address.as_ref()) {
            address("external_fixed_ips", text)?;
        }
        self.interfaces
            .iter()
            .flatten()
            .try_for_each(Interface::check)
    }

    async fn complete(
        &self,
        wanted: &mut Object,
        existing: Option<&Object>,
        lookup: &Lookup,
    ) -> Result<()> {
        let router = existing.unwrap_or(wanted);
        let given = self
            .external_gateway_info
            .as_ref()
            .unwrap_or(&self.own_gateway);
        if let Some(gateway) = given
            .wanted(router.get(GATEWAY), self.scope(router), lookup)
            .await?
        {
            wanted.set(GATEWAY, gateway);
        }
        Ok(())
    }
}

impl Listed for Router {
    const KIND: &Kind = &ROUTER;
    const ABOUT: About = About {
        name: "routers_info",
        aliases: &["os_routers_info", "openstack.cloud.os_routers_info"],
        summary: "List routers",
        examples: "- openstack.cloud.routers_info: {cloud: alpha, name: edge}",
        command_examples: "gatewright openstack routers-info --cloud alpha",
        returns: &[("routers", "The routers that match.")],
        ..OPENSTACK
    };
    type Filters = Search;
}
