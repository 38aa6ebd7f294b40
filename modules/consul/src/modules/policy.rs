use gatewright_api::store::{Object, Presence};
use gatewright_api::{About, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::client::Access;
use crate::kinds::POLICY;
use crate::objects::{Declared, Task};

/// Creates, updates or removes an ACL policy. A parameter that is left out keeps its value.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Policy {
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

impl Declared for Policy {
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

    fn access(&self) -> &Access {
        &self.access
    }

    fn task(&self) -> Result<Task> {
        let fields = Object::default()
            .with("Description", self.description.clone())
            .with("Rules", self.rules.clone())
            .with("Datacenters", self.valid_datacenters.clone());
        Task::named(&POLICY, &self.name, self.state, fields)
    }
}
