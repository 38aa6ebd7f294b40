use gatewright_api::store::{Field, Kind};
use gatewright_api::{About, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::domain::DOMAIN;
use super::info::Filters;
use super::{Declared, Listed, Place, Search};
use crate::lookup::{Lookup, LookupError};
use crate::modules::OPENSTACK;

/// As a filter, the domain of the roles that belong to none.
pub(super) const GLOBAL: &str = "";

pub(crate) static ROLE: Kind = Kind {
    name: "role",
    service: "identity",
    path: "roles",
    key: &["domain_id", "name"],
    fields: &[
        Field::new("name").ignoring_case(),
        Field::new("domain_id").belongs_to(&DOMAIN),
        Field::new("description"),
    ],
    defaults: || json!({ "domain_id": null, "description": null, "options": {} }),
    ..Kind::NAMED
};

/// Makes, changes or deletes a role. Deleting it takes it from all who have it.
#[derive(Deserialize, Serialize, JsonSchema)]
pub(super) struct Role {
    /// The role's name, or the ID of one that exists.
    name: String,
    /// The ID or name of its domain. Left out, the role is global.
    #[schemars(extend("x-aliases" = ["domain"]))]
    domain_id: Option<String>,
    /// A note on the role.
    description: Option<String>,
}

impl Declared for Role {
    const KIND: &Kind = &ROLE;
    const ABOUT: About = About {
        name: "identity_role",
        aliases: &["os_keystone_role", "openstack.cloud.os_keystone_role"],
        summary: "Make, change or delete a role",
        examples: "- openstack.cloud.identity_role: {cloud: admin, name: auditor}",
        command_examples: "gatewright openstack identity-role --cloud admin --name auditor",
        returns: &[("role", "The role, unless it is absent.")],
        ..OPENSTACK
    };

    async fn place(&self, lookup: &Lookup) -> Result<Place, LookupError> {
        let domain = lookup.given_domain("domain_id", &self.domain_id).await?;
        Ok(Place::named(&self.name).with("domain_id", domain))
    }
}

/// Lists the global roles, or those of one domain.
#[derive(Deserialize, JsonSchema)]
pub(super) struct RoleFilters {
    /// A name, an ID, or a shell pattern for names.
    name: Option<String>,
    /// The ID or name of the domain whose own roles to list.
    #[schemars(extend("x-aliases" = ["domain"]))]
    domain_id: Option<String>,
}

impl Filters for RoleFilters {
    async fn search(&self, lookup: &Lookup) -> Result<Search, LookupError> {
        let domain = lookup.given_domain("domain_id", &self.domain_id).await?;
        let search = Search {
            name: self.name.clone(),
            ..Search::default()
        };
        Ok(search.with("domain_id", domain))
    }
}

impl Listed for Role {
    const KIND: &Kind = &ROLE;
    const ABOUT: About = About {
        name: "identity_role_info",
        summary: "List roles",
        examples: "- openstack.cloud.identity_role_info: {cloud: admin, name: member}",
        command_examples: "gatewright openstack identity-role-info --cloud admin",
        returns: &[("roles", "The roles that match.")],
        ..OPENSTACK
    };
    type Filters = RoleFilters;
}
