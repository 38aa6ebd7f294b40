use gatewright_api::About;
use gatewright_api::store::{Field, Kind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Declared, Listed, Search, project::PROJECT, subnet::SUBNET};
use crate::modules::OPENSTACK;

#[rustfmt::skip]
pub(crate) static NETWORK: Kind = Kind {
    name: "network",
    service: "network",
    path: "networks",
    key: &["project_id", "name"],
    fields: &[
        Field::new("name"),
        Field::new("project_id").parameter("project").refers_to(&PROJECT).fixed(),
        Field::new("shared"),
        Field::new("router:external").parameter("external"),
        Field::new("admin_state_up"),
        Field::new("mtu"),
        Field::new("port_security_enabled"),
        Field::new("dns_domain").ignoring_case(),
        Field::new("provider:network_type").parameter("provider_network_type").fixed(),
        Field::new("provider:physical_network").parameter("provider_physical_network").fixed(),
        Field::new("provider:segmentation_id").parameter("provider_segmentation_id"),
        Field::new("is_default").at_creation(),
        Field::new("vlan_transparent").parameter("is_vlan_transparent").at_creation(),
        Field::new("subnets").child_ids(&SUBNET, "network_id"),
    ],
    defaults: || json!({
        "description": "", "shared": false, "router:external": false, "admin_state_up": true,
        "port_security_enabled": true, "status": "ACTIVE", "subnets": [], "tags": [],
    }),
    ..Kind::NAMED
};

/// Makes, changes or deletes a network. Deleting it deletes its subnets too.
#[derive(Deserialize, Serialize, JsonSchema)]
pub(super) struct Network {
    /// The network's name, or the ID of one that exists.
    name: String,
    /// The name or ID of its project. Left out, it is the token's.
    project: Option<String>,
    /// Whether every project may use it.
    shared: Option<bool>,
    /// Whether routers may have their gateway on it.
    external: Option<bool>,
    /// Whether it carries traffic.
    admin_state_up: Option<bool>,
    /// The largest packet, in bytes.
    #[schemars(extend("x-aliases" = ["mtu_size"]))]
    mtu: Option<u32>,
    /// Whether its new ports have port security.
    port_security_enabled: Option<bool>,
    /// The DNS domain of its ports, with the final dot.
    dns_domain: Option<String>,
    /// Its type, such as `flat` or `vlan`. It cannot change.
    provider_network_type: Option<String>,
    /// The physical network that carries it. It cannot change.
    provider_physical_network: Option<String>,
    /// Its VLAN or tunnel ID.
    provider_segmentation_id: Option<u32>,
    /// Whether a new external network is the cloud's default one.
    is_default: Option<bool>,
    /// Whether a new network passes VLAN tags on.
    is_vlan_transparent: Option<bool>,
}

impl Declared for Network {
    const KIND: &Kind = &NETWORK;
    const ABOUT: About = About {
        name: "network",
        aliases: &["os_network", "openstack.cloud.os_network"],
        summary: "Make, change or delete a network",
        examples: "- openstack.cloud.network: {cloud: admin, project: shop, name: web}",
        command_examples: "gatewright openstack network --cloud alpha --name web",
        returns: &[
            ("network", "The network, unless absent."),
            ("id", "Its ID."),
        ],
        ..OPENSTACK
    };
}

impl Listed for Network {
    const KIND: &Kind = &NETWORK;
    const ABOUT: About = About {
        name: "networks_info",
        aliases: &["os_networks_info", "openstack.cloud.os_networks_info"],
        summary: "List networks",
        examples: "- openstack.cloud.networks_info: {cloud: alpha, name: web}",
        command_examples: "gatewright openstack networks-info --cloud alpha",
        returns: &[("networks", "The networks that match.")],
        ..OPENSTACK
    };
    type Filters = Search;
}
