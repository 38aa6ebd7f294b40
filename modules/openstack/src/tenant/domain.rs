use gatewright_api::store::{Change, Field, Kind, Object, Plan, Presence, Wanted};
use gatewright_api::{About, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Declared, Listed, Search};
use crate::modules::OPENSTACK;

pub(crate) static DOMAIN: Kind = Kind {
    name: "domain",
    service: "identity",
    path: "domains",
    fields: &[
        Field::new("name").ignoring_case(),
        Field::new("description"),
        Field::new("enabled").parameter("is_enabled"),
    ],
    defaults: || json!({ "description": "", "enabled": true, "tags": [], "options": {} }),
    ..Kind::NAMED
};

/// Makes, changes or deletes a domain. Deleting it deletes its projects, users and groups.
///
/// A domain is disabled before it is deleted. A login may not disable its own domain.
#[derive(Deserialize, Serialize, JsonSchema)]
pub(super) struct Domain {
    /// The domain's name, or the ID of one that exists.
    name: String,
    /// A note on the domain.
    description: Option<String>,
    /// Whether its users can log in, and its projects be used.
    #[schemars(extend("x-aliases" = ["enabled"]))]
    is_enabled: Option<bool>,
}

impl Declared for Domain {
    const KIND: &Kind = &DOMAIN;
    const ABOUT: About = About {
        name: "identity_domain",
        aliases: &["os_keystone_domain", "openstack.cloud.os_keystone_domain"],
        summary: "Make, change or delete a domain",
        examples: "- openstack.cloud.identity_domain: {cloud: admin, name: east}",
        command_examples: "gatewright openstack identity-domain --cloud admin --name east",
        returns: &[("domain", "The domain, unless it is absent.")],
        ..OPENSTACK
    };

    /// Keystone deletes only a disabled domain.
    fn plan(&self, wanted: &Wanted, existing: Option<&Object>) -> Result<Plan> {
        let enabled = existing.filter(|domain| domain.get("enabled") == true);
        let (Presence::Absent, Some(enabled)) = (wanted.presence, enabled) else {
            return Ok(Plan::of(wanted.change(existing)?));
        };
        let disabled = enabled.clone().with("enabled", Some(false));
        let disable = Change::update(&DOMAIN, enabled.clone(), disabled.clone());
        let delete = Change::delete(&DOMAIN, disabled);
        Ok(Plan::default().then_all_or_none([vec![disable], vec![delete]]))
    }
}

impl Listed for Domain {
    const KIND: &Kind = &DOMAIN;
    const ABOUT: About = About {
        name: "identity_domain_info",
        aliases: &[
            "os_keystone_domain_info",
            "openstack.cloud.os_keystone_domain_info",
        ],
        summary: "List domains",
        examples: "- openstack.cloud.identity_domain_info: {cloud: admin, name: east}",
        command_examples: "gatewright openstack identity-domain-info --cloud admin",
        returns: &[("domains", "The domains that match.")],
        ..OPENSTACK
    };
    type Filters = Search;
}
