use gatewright_api::store::{Field, Kind};
use gatewright_api::{About, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::group::GROUP;
use super::user::USER;
use super::{Declared, Place};
use crate::lookup::{Lookup, LookupError};
use crate::modules::OPENSTACK;

pub(crate) static GROUP_ASSIGNMENT: Kind = Kind {
    name: "group_assignment",
    service: "identity",
    key: &["user_id", "group_id"],
    fields: &[
        Field::new("user_id").parameter("user").belongs_to(&USER),
        Field::new("group_id").parameter("group").belongs_to(&GROUP),
    ],
    label: Some(|it, name_of| {
        let [user, group] = ["user_id", "group_id"].map(|field| name_of(it.text(field)));
        format!("membership of user {user} in group {group}")
    }),
    is_grant: true,
    ..Kind::NAMED
};

/// Adds a user to a group, or takes it out.
#[derive(Deserialize, Serialize, JsonSchema)]
pub(super) struct GroupAssignment {
    /// The name or ID of the user.
    user: String,
    /// The name or ID of the domain in which to seek `user`. Left out, it is every domain.
    user_domain: Option<String>,
    /// The name or ID of the group.
    group: String,
    /// The name or ID of the domain in which to seek `group`. Left out, it is every domain.
    group_domain: Option<String>,
}

impl Declared for GroupAssignment {
    const KIND: &Kind = &GROUP_ASSIGNMENT;
    const ABOUT: About = About {
        name: "group_assignment",
        aliases: &["os_user_group", "openstack.cloud.os_user_group"],
        summary: "Add a user to a group, or take it out",
        examples: "- openstack.cloud.group_assignment: {cloud: admin, user: ci, group: team}",
        command_examples: "gatewright openstack group-assignment --user ci --group team",
        ..OPENSTACK
    };

    async fn place(&self, lookup: &Lookup) -> Result<Place, LookupError> {
        let domain = lookup
            .given_domain("user_domain", &self.user_domain)
            .await?;
        let user = lookup
            .in_keystone(&USER, "user", &self.user, domain.as_deref())
            .await?;
        let domain = lookup
            .given_domain("group_domain", &self.group_domain)
            .await?;
        let group = lookup
            .in_keystone(&GROUP, "group", &self.group, domain.as_deref())
            .await?;
        Ok(Place::default()
            .with("user_id", user.text("id"))
            .with("group_id", group.text("id")))
    }
}
