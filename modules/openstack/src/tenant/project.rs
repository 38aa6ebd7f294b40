use gatewright_api::store::{Field, Kind, Object};
use gatewright_api::{About, Failure, Fields, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::domain::DOMAIN;
use super::{Declared, InDomain, Listed};
use crate::lookup::Lookup;
use crate::modules::OPENSTACK;

#[rustfmt::skip]
pub(crate) static PROJECT: Kind = Kind {
    name: "project",
    service: "identity",
    path: "projects",
    key: &["domain_id", "name"],
    fields: &[
        Field::new("name").ignoring_case(),
        Field::new("domain_id").parameter("domain").belongs_to(&DOMAIN),
        Field::new("description"),
        Field::new("enabled").parameter("is_enabled"),
    ],
    defaults: || json!({ "description": "", "enabled": true, "is_domain": false, "tags": [] }),
    ..Kind::NAMED
};

/// Makes, changes or deletes a project. Deleting it leaves its networks and groups in Neutron.
#[derive(Deserialize, Serialize, JsonSchema)]
pub(super) struct Project {
    /// The project's name, or the ID of one that exists.
    name: String,
    /// The name or ID of its domain. Left out, it is the default domain.
    #[schemars(extend("x-aliases" = ["domain_id"]))]
    domain: Option<String>,
    /// A note on the project.
    description: Option<String>,
    /// Whether its users can log in to it.
    #[schemars(extend("x-aliases" = ["enabled"]))]
    is_enabled: Option<bool>,
    /// Further fields, which Keystone stores as they are.
    #[serde(default)]
    #[schemars(extend("x-aliases" = ["properties"]))]
    extra_specs: Fields,
}

impl Declared for Project {
    const KIND: &Kind = &PROJECT;
    const ABOUT: About = About {
        name: "project",
        aliases: &["os_project", "openstack.cloud.os_project"],
        summary: "Make, change or delete a project",
        examples: "- openstack.cloud.project: {cloud: admin, name: shop, description: The web shop}",
        command_examples: "gatewright openstack project --cloud admin --name shop",
        returns: &[("project", "The project, unless it is absent.")],
        ..OPENSTACK
    };

    fn check(&self) -> Result<()> {
        let is_own = |name: &&String| *name == "id" || PROJECT.field(name).is_some();
        let Some(name) = self.extra_specs.keys().find(is_own) else {
            return Ok(());
        };
        let failure = Failure::new(format!("`extra_specs` has `{name}`"));
        Err(failure
            .remedy("give it as a parameter")
            .parameter("extra_specs"))
    }

    async fn complete(&self, wanted: &mut Object, _: Option<&Object>, _: &Lookup) -> Result<()> {
        wanted.0.extend(self.extra_specs.clone());
        Ok(())
    }
}

impl Listed for Project {
    const KIND: &Kind = &PROJECT;
    const ABOUT: About = About {
        name: "project_info",
        aliases: &["os_project_info", "openstack.cloud.os_project_info"],
        summary: "List projects",
        examples: "- openstack.cloud.project_info: {cloud: admin, name: 'shop-*'}",
        command_examples: "gatewright openstack project-info --cloud admin",
        returns: &[("projects", "The projects that match.")],
        ..OPENSTACK
    };
    type Filters = InDomain;
}
