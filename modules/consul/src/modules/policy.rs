use std::sync::Arc;

use gatewright_api::{About, Context, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::acl::{Kind, Object, Presence, Wanted};
use crate::client::Access;
use crate::objects::{Declared, Directories, Managed, manage, manage_all};

pub(crate) struct Policy;

/// Creates, updates or removes an ACL policy. A parameter that is left out keeps its value.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
    /// The policy's name. Case does not count.
    name: String,
    /// Whether the policy is to exist.
    #[schemars(extend("default" = "present"))]
    state: Presence,
    /// What the policy is for.
    description: Option<String>,
    /// The rules, in HCL or JSON. They are compared as text.
    rules: Option<String>,
    /// The datacenters in which the policy holds; `[]` means all.
    #[schemars(extend("x-refuses-blank" = true))]
    valid_datacenters: Option<Vec<String>>,
    #[serde(flatten)]
    access: Access,
}

impl Module for Policy {
    type Args = Args;

    const ABOUT: About = About {
        name: "consul_policy",
        summary: "Manage a Consul ACL policy",
        examples: r#"- name: Let the web service register itself
  community.general.consul_policy:
    name: web
    rules: |
      service "web" { policy = "write" }
"#,
        command_examples: r#"gatewright consul policy --name ops --rules 'operator = "read"'
gatewright consul policy --name ops --state absent --check --diff"#,
        returns: &[
            ("policy", "The policy as Consul has it; null when absent."),
            super::OPERATION,
        ],
        batches: true,
        ..super::GROUPED
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        manage(args, context).await
    }

    async fn run_batch(items: Vec<Args>, context: &Context) -> Vec<Result<Outcome>> {
        manage_all(items, context).await
    }
}

impl Declared for Args {
    async fn managed(self, _: &Arc<Directories>, context: &Context) -> Result<Managed> {
        let wanted = Wanted {
            kind: Kind::Policy,
            presence: self.state,
            fields: Object::default()
                .with("Description", self.description)
                .with("Rules", self.rules)
                .with("Datacenters", self.valid_datacenters),
        };
        Managed::named(self.name, wanted, &self.access, context).await
    }
}
