use gatewright_api::store::{Field, Kind, same};
use gatewright_api::{About, Fields};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Declared, Listed, Search, address::same_meaning, network::NETWORK, project::PROJECT};
use crate::model::kinds::SECURITY_GROUP;
use crate::modules::OPENSTACK;

#[rustfmt::skip]
pub(crate) static PORT: Kind = Kind {
    name: "port",
    service: "network",
    path: "ports",
    key: &["project_id", "network_id", "name"],
    fields: &[
        Field::new("name"),
        Field::new("project_id").parameter("project").refers_to(&PROJECT).fixed(),
        Field::new("network_id").parameter("network").refers_to(&NETWORK).fixed().required(),
        Field::new("description"),
        Field::new("security_groups").refers_to(&SECURITY_GROUP).compared_by(same::set)
            .emptied_by("no_security_groups"),
        Field::new("port_security_enabled").parameter("is_port_security_enabled"),
        Field::new("allowed_address_pairs").compared_by(same_meaning),
        Field::new("fixed_ips").compared_by(same_meaning),
        Field::new("mac_address").compared_by(same_meaning),
        Field::new("admin_state_up").parameter("is_admin_state_up"),
        Field::new("device_id"),
        Field::new("device_owner"),
        Field::new("binding:profile").parameter("binding_profile"),
        Field::new("binding:vnic_type").parameter("binding_vnic_type"),
        Field::new("extra_dhcp_opts").compared_by(same_meaning),
        Field::new("dns_name").ignoring_case(),
        Field::new("dns_domain").ignoring_case(),
    ],
    defaults: || json!({
        "description": "", "admin_state_up": true, "device_id": "", "device_owner": "", "tags": [],
        "allowed_address_pairs": [], "extra_dhcp_opts": [], "status": "DOWN",
    }),
    takes_addresses: true,
    ..Kind::NAMED
};

/// Makes, changes or deletes a port, and so puts security groups on it.
#[derive(Deserialize, Serialize, JsonSchema)]
pub(super) struct Port {
    /// The port's name, or the ID of one that exists.
    name: String,
    /// The name or ID of its network.
    network: Option<String>,
    /// The name or ID of its project. Left out, a new port's is the token's.
    project: Option<String>,
    /// A note on the port.
    description: Option<String>,
    /// All of its security groups, by name or ID. Left out, a new port gets `default`.
    #[schemars(extend("x-refuses-blank" = true))]
    security_groups: Option<Vec<String>>,
    /// Whether it has no security group.
    #[serde(default)]
    no_security_groups: bool,
    /// Whether groups and anti-spoofing apply. It cannot be off while there are groups or pairs.
    #[schemars(extend("x-aliases" = ["port_security_enabled"]))]
    is_port_security_enabled: Option<bool>,
    /// All the further addresses that it may send from: `ip_address`, and perhaps `mac_address`.
    allowed_address_pairs: Option<Vec<Fields>>,
    /// All of its addresses, each as `ip_address`, `subnet_id` or both.
    fixed_ips: Option<Vec<Fields>>,
    /// Its MAC address.
    mac_address: Option<String>,
    /// Whether it carries traffic.
    #[schemars(extend("x-aliases" = ["admin_state_up"]))]
    is_admin_state_up: Option<bool>,
    /// The ID of what uses it.
    device_id: Option<String>,
    /// The kind of thing that uses it, such as `compute:nova`.
    device_owner: Option<String>,
    /// Settings for the driver that binds it.
    binding_profile: Option<Fields>,
    /// The type of its virtual NIC, such as `normal` or `direct`.
    #[schemars(extend("x-aliases" = ["vnic_type"]))]
    binding_vnic_type: Option<String>,
    /// All of its DHCP options: `opt_name`, `opt_value`, and perhaps `ip_version`.
    extra_dhcp_opts: Option<Vec<Fields>>,
    /// Its name in DNS.
    dns_name: Option<String>,
    /// Its DNS domain, with the final dot.
    dns_domain: Option<String>,
}

impl Declared for Port {
    const KIND: &Kind = &PORT;
    const ABOUT: About = About {
        name: "port",
        aliases: &["os_port", "openstack.cloud.os_port"],
        summary: "Make, change or delete a port",
        examples: "- openstack.cloud.port: {name: web-1, network: web, security_groups: [web]}",
        command_examples: "gatewright openstack port --name web-1 --network web --security-groups web",
        returns: &[("port", "The port, unless it is absent.")],
        ..OPENSTACK
    };
}

impl Listed for Port {
    const KIND: &Kind = &PORT;
    const ABOUT: About = About {
        name: "port_info",
        aliases: &["os_port_info", "openstack.cloud.os_port_info"],
        summary: "List ports",
        examples: "- openstack.cloud.port_info: {cloud: alpha, name: 'web-*'}",
        command_examples: "gatewright openstack port-info --cloud alpha",
        returns: &[("ports", "The ports that match.")],
        ..OPENSTACK
    };
    type Filters = Search;
}
