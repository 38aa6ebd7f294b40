//! Security groups and their rules as objects of the store.

use gatewright_api::store::{Field, Kind, Object, same};
use serde_json::json;

use super::Rule;
use super::names::rule_in_words;
use crate::tenant::address_group::ADDRESS_GROUP;
use crate::tenant::project::PROJECT;
use crate::tenant::rbac_policy::RBAC_POLICY;

#[rustfmt::skip]
pub(crate) static SECURITY_GROUP: Kind = Kind {
    name: "security_group",
    service: "network",
    path: "security-groups",
    key: &["project_id", "name"],
    fields: &[
        Field::new("name"),
        Field::new("project_id").parameter("project").refers_to(&PROJECT).fixed(),
        Field::new("description"),
        // On a cloud without the field, every group is stateful.
        Field::new("stateful").compared_by(|have, want| (have == false) == (want == false)),
        Field::new("tags").compared_by(same::set),
        Field::new("security_group_rules").children(&SECURITY_GROUP_RULE, "security_group_id"),
        // Only a deletion has these two: what else goes with the group.
        Field::new("remote_rules").children(&SECURITY_GROUP_RULE, "remote_group_id"),
        Field::new("rbac_policies").children(&RBAC_POLICY, "object_id"),
    ],
    defaults: || json!({
        "description": "", "stateful": true, "tags": [], "shared": false, "revision_number": 1,
        "security_group_rules": [],
    }),
    ..Kind::NAMED
};

#[rustfmt::skip]
pub(crate) static SECURITY_GROUP_RULE: Kind = Kind {
    name: "security_group_rule",
    service: "network",
    path: "security-group-rules",
    key: &[
        "security_group_id", "direction", "ethertype", "protocol", "port_range_min",
        "port_range_max", "remote_ip_prefix", "remote_group_id", "remote_address_group_id",
    ],
    fields: &[
        Field::new("security_group_id").belongs_to(&SECURITY_GROUP),
        Field::new("project_id").refers_to(&PROJECT).fixed(),
        Field::new("direction").fixed(),
        Field::new("ethertype").fixed(),
        Field::new("protocol").fixed(),
        Field::new("port_range_min").fixed(),
        Field::new("port_range_max").fixed(),
        Field::new("remote_ip_prefix").fixed(),
        Field::new("remote_group_id").belongs_to(&SECURITY_GROUP),
        Field::new("remote_address_group_id").refers_to(&ADDRESS_GROUP).fixed(),
        Field::new("description").fixed(),
    ],
    defaults: || json!({
        "protocol": null, "port_range_min": null, "port_range_max": null, "remote_ip_prefix": null,
        "remote_group_id": null, "remote_address_group_id": null, "description": "",
        "revision_number": 0,
    }),
    label: Some(rule_label),
    ..Kind::NAMED
};

/// As in `rule of alpha/web: ingress tcp 443 from anywhere`.
fn rule_label(object: &Object, name_of: &dyn Fn(&str) -> String) -> String {
    let words = Rule::read(&object.clone().into()).map(|rule| rule_in_words(&rule, name_of));
    format!(
        "rule of {}: {}",
        name_of(object.text("security_group_id")),
        words.unwrap_or_default()
    )
}
