use gatewright_api::{About, Context, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::acl::grants::Grants;
use crate::acl::{Kind, Object, Presence, Wanted};
use crate::client::Access;
use crate::objects::manage_named;

pub(crate) struct Role;

/// Creates, updates or removes an ACL role. A parameter that is left out keeps its value, and
/// lists are compared as sets.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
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

impl Module for Role {
    type Args = Args;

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
        ..super::GROUPED
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let fields = Object::default().with("Description", args.description);
        let wanted = Wanted {
            kind: Kind::Role,
            presence: args.state,
            fields: args.grants.add_to(fields)?,
        };
        manage_named(args.name, wanted, &args.access, context).await
    }
}
