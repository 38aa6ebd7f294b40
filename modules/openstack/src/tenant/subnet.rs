use gatewright_api::store::{Field, Kind, Object};
use gatewright_api::{About, Failure, Fields, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::address::{address, range, same_meaning, same_sequence};
use super::network::NETWORK;
use super::project::PROJECT;
use super::{Declared, Listed, Search, at_most_one_of};
use crate::lookup::Lookup;
use crate::modules::OPENSTACK;

#[rustfmt::skip]
pub(crate) static SUBNET: Kind = Kind {
    name: "subnet",
    service: "network",
    path: "subnets",
    key: &["project_id", "network_id", "name"],
    fields: &[
        Field::new("name"),
        Field::new("project_id").parameter("project").refers_to(&PROJECT).fixed(),
        Field::new("network_id").parameter("network").belongs_to(&NETWORK).required(),
        Field::new("description"),
        Field::new("cidr").compared_by(same_meaning).fixed(),
        Field::new("ip_version").fixed(),
        Field::new("gateway_ip").compared_by(same_meaning).null_counts()
            .emptied_by("disable_gateway_ip"),
        Field::new("enable_dhcp").parameter("is_dhcp_enabled"),
        Field::new("dns_nameservers").compared_by(same_sequence),
        Field::new("host_routes").compared_by(same_meaning),
        Field::new("allocation_pools").compared_by(same_meaning),
        Field::new("ipv6_ra_mode").fixed(),
        Field::new("ipv6_address_mode").fixed(),
        Field::new("subnetpool_id").parameter("subnet_pool").refers_to(&SUBNET_POOL).fixed(),
        Field::new("prefixlen").parameter("prefix_length").at_creation(),
        Field::new("use_default_subnetpool").parameter("use_default_subnet_pool").at_creation(),
    ],
    defaults: || json!({ "description": "", "dns_nameservers": [], "host_routes": [], "tags": [] }),
    takes_addresses: true,
    ..Kind::NAMED
};

static SUBNET_POOL: Kind = Kind {
    name: "subnetpool",
    service: "network",
    path: "subnetpools",
    key: &["project_id", "name"],
    ..Kind::NAMED
};

/// Makes, changes or deletes a subnet. A new one belongs to its network's project.
#[derive(Deserialize, Serialize, JsonSchema)]
pub(super) struct Subnet {
    /// The subnet's name, or the ID of one that exists.
    name: String,
    /// The name or ID of its network.
    #[schemars(extend("x-aliases" = ["network_name"]))]
    network: Option<String>,
    /// The name or ID of its project. Left out, it is the network's or the token's.
    project: Option<String>,
    /// A note on the subnet.
    description: Option<String>,
    /// Its range, such as `10.1.0.0/24`. It cannot change.
    cidr: Option<String>,
    /// 4 or 6. Left out, it is that of `cidr`, else 4.
    ip_version: Option<u8>,
    /// The address of its router. Left out, a new subnet's is its first.
    gateway_ip: Option<String>,
    /// Whether it has no gateway.
    #[serde(default)]
    #[schemars(extend("x-aliases" = ["no_gateway_ip"]))]
    disable_gateway_ip: bool,
    /// Whether it has DHCP.
    #[schemars(extend("x-aliases" = ["enable_dhcp"], "default" = true))]
    is_dhcp_enabled: bool,
    /// All of its name servers, in the order in which they are tried.
    #[schemars(extend("x-refuses-blank" = true))]
    dns_nameservers: Option<Vec<String>>,
    /// All the routes that DHCP hands out.
    host_routes: Option<Vec<Route>>,
    /// All the spans from which ports get addresses.
    allocation_pools: Option<Vec<Pool>>,
    /// The first address of its only pool.
    allocation_pool_start: Option<String>,
    /// The last address of its only pool.
    allocation_pool_end: Option<String>,
    /// How an IPv6 router advertises it. It cannot change.
    ipv6_ra_mode: Option<Ipv6Mode>,
    /// How ports get IPv6 addresses. It cannot change.
    ipv6_address_mode: Option<Ipv6Mode>,
    /// The name or ID of the subnet pool that its range comes from. It cannot change.
    subnet_pool: Option<String>,
    /// The length of the range to take from the subnet pool. It cannot change.
    prefix_length: Option<u8>,
    /// Whether a new subnet's range comes from the cloud's default pool.
    #[schemars(extend("x-aliases" = ["use_default_subnetpool"]))]
    use_default_subnet_pool: Option<bool>,
    /// Further fields, under the API's names.
    #[serde(default)]
    #[schemars(extend("x-aliases" = ["extra_specs"]))]
    extra_attrs: Fields,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Route {
    /// The range that it leads to.
    destination: String,
    /// The address of the router.
    nexthop: String,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Pool {
    /// Its first address.
    start: String,
    /// Its last address.
    end: String,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Ipv6Mode {
    Dhcpv6Stateful,
    Dhcpv6Stateless,
    Slaac,
}

impl Subnet {
    fn version(&self) -> Result<Option<u8>> {
        let cidr = self.cidr.as_ref().map(|cidr| range("cidr", cidr));
        let of_cidr = cidr
            .transpose()?
            .map(|it| if it.addr().is_ipv4() { 4 } else { 6 });
        match (self.ip_version, of_cidr) {
            (None, version) => Ok(version),
            (Some(given @ (4 | 6)), version) if version.is_none_or(|it| it == given) => {
                Ok(Some(given))
            }
            _ => Err(
                Failure::new("`ip_version` must be 4 or 6, and that of `cidr`")
                    .remedy("correct it, or leave it out")
                    .parameter("ip_version"),
            ),
        }
    }
}

impl Declared for Subnet {
    const KIND: &Kind = &SUBNET;
    const ABOUT: About = About {
        name: "subnet",
        aliases: &["os_subnet", "openstack.cloud.os_subnet"],
        summary: "Make, change or delete a subnet",
        examples: "- openstack.cloud.subnet: {name: web, network: web, cidr: 10.1.0.0/24}",
        command_examples: "gatewright openstack subnet --name web --network web --cidr 10.1.0.0/24",
        returns: &[("subnet", "The subnet, unless absent."), ("id", "Its ID.")],
        ..OPENSTACK
    };

    fn check(&self) -> Result<()> {
        self.version()?;
        at_most_one_of(self, ["subnet_pool", "use_default_subnet_pool"])?;
        at_most_one_of(self, ["allocation_pools", "allocation_pool_start"])?;
        if self.allocation_pool_start.is_some() != self.allocation_pool_end.is_some() {
            let failure = Failure::new("only one end of the allocation pool is given");
            return Err(failure.remedy("give `allocation_pool_start` and `allocation_pool_end`"));
        }
        let mut servers = self.dns_nameservers.iter().flatten();
        servers.try_for_each(|server| address("dns_nameservers", server).map(drop))?;
        let mut gateway = self.gateway_ip.iter();
        gateway.try_for_each(|gateway| address("gateway_ip", gateway).map(drop))
    }

    async fn complete(
        &self,
        wanted: &mut Object,
        existing: Option<&Object>,
        _: &Lookup,
    ) -> Result<()> {
        if let Some(version) = self.version()?.or(existing.is_none().then_some(4)) {
            wanted.set("ip_version", version);
        }
        if let Some(cidr) = &self.cidr {
            wanted.set("cidr", range("cidr", cidr)?.to_string());
        }
        if let (Some(start), Some(end)) = (&self.allocation_pool_start, &self.allocation_pool_end) {
            wanted.set("allocation_pools", json!([{ "start": start, "end": end }]));
        }
        if let (Some(length), Some(existing)) = (self.prefix_length, existing)
            && range("cidr", existing.text("cidr")).is_ok_and(|it| it.prefix_len() != length)
        {
            let failure =
                Failure::new("the subnet has another `prefix_length`, which cannot change");
            return Err(failure
                .remedy("remove the subnet first")
                .parameter("prefix_length"));
        }
        wanted.0.extend(self.extra_attrs.clone());
        Ok(())
    }
}

impl Listed for Subnet {
    const KIND: &Kind = &SUBNET;
    const ABOUT: About = About {
        name: "subnets_info",
        aliases: &["os_subnets_info", "openstack.cloud.os_subnets_info"],
        summary: "List subnets",
        examples: "- openstack.cloud.subnets_info: {cloud: alpha, filters: {ip_version: 4}}",
        command_examples: "gatewright openstack subnets-info --cloud alpha",
        returns: &[("subnets", "The subnets that match.")],
        ..OPENSTACK
    };
    type Filters = Search;
}
