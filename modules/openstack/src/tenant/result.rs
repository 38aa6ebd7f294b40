//! An object under the names that Ansible's modules return.

use gatewright_api::store::{Kind, Object};
use serde_json::Value as Json;

use crate::store::is_secret;

/// The API's name for a field, and the result's.
const RENAMED: [(&str, &str); 21] = [
    ("admin_state_up", "is_admin_state_up"),
    ("binding:host_id", "binding_host_id"),
    ("binding:profile", "binding_profile"),
    ("binding:vif_details", "binding_vif_details"),
    ("binding:vif_type", "binding_vif_type"),
    ("binding:vnic_type", "binding_vnic_type"),
    ("distributed", "is_distributed"),
    ("enable_dhcp", "is_dhcp_enabled"),
    ("enabled", "is_enabled"),
    ("ha", "is_ha"),
    ("port_security_enabled", "is_port_security_enabled"),
    ("provider:network_type", "provider_network_type"),
    ("provider:physical_network", "provider_physical_network"),
    ("provider:segmentation_id", "provider_segmentation_id"),
    ("router:external", "is_router_external"),
    ("security_groups", "security_group_ids"),
    ("shared", "is_shared"),
    ("subnetpool_id", "subnet_pool_id"),
    ("subnets", "subnet_ids"),
    ("target_tenant", "target_project_id"),
    ("vlan_transparent", "is_vlan_transparent"),
];

/// Every field that the kind declares is there, as null if the server sent none. No secret is.
pub(crate) fn returned(kind: &Kind, object: &Object) -> Json {
    let mut fields = object.0.clone();
    let defaults = Object::from((kind.defaults)());
    let declared = kind.fields.iter().map(|field| field.name);
    for name in declared.chain(defaults.0.keys().map(String::as_str)) {
        fields.entry(name).or_insert(Json::Null);
    }
    fields.retain(|name, _| !is_secret(kind, name));
    let renamed = |(name, value): (String, Json)| {
        let pair = RENAMED.iter().find(|(api, _)| *api == name);
        (pair.map_or(name, |(_, result)| (*result).into()), value)
    };
    fields.into_iter().map(renamed).collect()
}

/// The API's name for a field that may be given under the result's.
pub(super) fn api_name(name: &str) -> &str {
    let pair = RENAMED.iter().find(|(_, result)| *result == name);
    pair.map_or(name, |(api, _)| api)
}
