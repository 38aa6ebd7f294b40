use gatewright_api::store::{Object, Presence};
use gatewright_api::{About, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::acl::grants::Grants;
use crate::client::Access;
use crate::kinds::ROLE;
use crate::objects::{Declared, Task};

/// Creates, updates or removes an ACL role. A parameter that is left out keeps its value, and
/// lists are compared as sets.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Role {
    /// The role's name. Case does not count.
    name: String,
    /// Whether the role is to exist.
    #[schemars(extend("default" = "present"))]
    state: Presence,
    /// What the role is for.
    description: Option<String>,
    #[serde(flatten)]
    grants: Grants,
    #[serde(flatten)]
    access: Access,
}

impl Declared for Role {
    const ABOUT: About = About {
        name: "consul_role",
        summary: "Manage a Consul ACL role",
        examples: "- name: Bundle the rights of the front end
  community.general.consul_role:
    name: front-end
    policies:
      - name: web
    service_identities:
      - service_name: web
",
        command_examples: "gatewright consul role --name operators --policies ops",
        returns: &[
            ("role", "The role as Consul has it; null when absent."),
            super::OPERATION,
        ],
        batches: true,
        ..super::GROUPED
    };

    fn access(&self) -> &Access {
        &self.access
    }

    fn task(&self) -> Result<Task> {
        let fields = Object::default().with("Description", self.description.clone());
        Task::named(&ROLE, &self.name, self.state, self.grants.add_to(fields)?)
    }
}
