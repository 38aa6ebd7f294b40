use gatewright_api::About;
use gatewright_api::store::{Field, Kind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::domain::DOMAIN;
use super::{Declared, InDomain, Listed};
use crate::modules::OPENSTACK;

pub(crate) static GROUP: Kind = Kind {
    name: "group",
    service: "identity",
    path: "groups",
    key: &["domain_id", "name"],
    fields: &[
        Field::new("name").ignoring_case(),
        Field::new("domain_id").belongs_to(&DOMAIN),
        Field::new("description"),
    ],
    defaults: || json!({ "description": "" }),
    ..Kind::NAMED
};

/// Makes, changes or deletes a group of users.
#[derive(Deserialize, Serialize, JsonSchema)]
pub(super) struct Group {
    /// The group's name, or the ID of one that exists.
    name: String,
    /// The ID or name of its domain. Left out, it is the default domain.
    #[schemars(extend("x-aliases" = ["domain"]))]
    domain_id: Option<String>,
    /// A note on the group.
    description: Option<String>,
}

impl Declared for Group {
    const KIND: &Kind = &GROUP;
    const ABOUT: About = About {
        name: "identity_group",
        aliases: &["os_group", "openstack.cloud.os_group"],
        summary: "Make, change or delete a group of users",
        examples: "- openstack.cloud.identity_group: {cloud: admin, name: team}",
        command_examples: "gatewright openstack identity-group --cloud admin --name team",
        returns: &[("group", "The group, unless it is absent.")],
        ..OPENSTACK
    };
}

impl Listed for Group {
    const KIND: &Kind = &GROUP;
    const ABOUT: About = About {
        name: "identity_group_info",
        aliases: &["os_group_info", "openstack.cloud.os_group_info"],
        summary: "List groups of users",
        examples: "- openstack.cloud.identity_group_info: {cloud: admin, name: 'team-*'}",
        command_examples: "gatewright openstack identity-group-info --cloud admin",
        returns: &[("groups", "The groups that match.")],
        ..OPENSTACK
    };
    type Filters = InDomain;
}
