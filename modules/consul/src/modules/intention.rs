use gatewright_api::store::{Object, Presence};
use gatewright_api::{About, Failure, Fields, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::client::Access;
use crate::kinds::INTENTION;
use crate::objects::{Declared, Locator, Task, require_text};

/// Creates, updates or removes an intention, which says whether one service of the mesh may call
/// another. A parameter that is left out keeps its value.
///
/// An intention whose source is in a peer, or in another namespace or partition, is left alone.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Intention {
    /// The service that calls, or `*` for all.
    #[schemars(extend("x-aliases" = ["source_name"]))]
    source: String,
    /// The service that is called, or `*` for all.
    #[schemars(extend("x-aliases" = ["destination_name"]))]
    destination: String,
    /// What becomes of the call. A new intention needs this or `permissions`.
    action: Option<Action>,
    /// In place of `action`, rules for HTTP requests, in order and as Consul's API spells them
    /// (Consul 1.9).
    permissions: Option<Vec<Fields>>,
    /// What the intention is for.
    description: Option<String>,
    /// Whether the intention is to exist.
    #[schemars(extend("default" = "present"))]
    state: Presence,
    #[serde(flatten)]
    access: Access,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Action {
    Allow,
    Deny,
}

impl Declared for Intention {
    const ABOUT: About = About {
        name: "consul_intention",
        collection: "gatewright.cloud",
        summary: "Manage a Consul intention",
        examples: "- name: Let the front end call the database
  consul_intention:
    source: web
    destination: db
    action: allow
",
        command_examples: "gatewright consul intention --source web --destination db --action allow",
        returns: &[
            (
                "intention",
                "The intention as Consul has it; null when absent.",
            ),
            super::OPERATION,
        ],
        batches: true,
        ..super::GROUPED
    };

    fn access(&self) -> &Access {
        &self.access
    }

    fn task(&self) -> Result<Task> {
        require_service("source", &self.source)?;
        require_service("destination", &self.destination)?;
        let mut fields =
            Object::from(json!({ "SourceName": self.source, "DestinationName": self.destination }));
        match (self.action, self.permissions.as_deref().unwrap_or_default()) {
            (None, []) if self.permissions.is_none() => {}
            (action @ Some(_), permissions @ []) | (action @ None, permissions @ [_, ..]) => {
                fields.set("Action", json!(action));
                fields.set("Permissions", Json::from(permissions));
            }
            _ => {
                return Err(
                    Failure::new("give `action` or some `permissions`, and not both")
                        .parameter("permissions"),
                );
            }
        }
        let fields = fields.with("Description", self.description.clone());
        Ok(Task::new(&INTENTION, Locator::Services, self.state, fields))
    }
}

/// Consul would take what stands before a slash for a namespace.
pub(super) fn require_service(parameter: &str, name: &str) -> Result<()> {
    require_text(parameter, name)?;
    if name == "*" || !name.contains(|next: char| next.is_whitespace() || "/*".contains(next)) {
        return Ok(());
    }
    Err(Failure::new(format!(
        "`{parameter}` must be the name of a service, or `*` alone"
    ))
    .remedy("leave out any space, `/` and `*`; CONSUL_NAMESPACE gives the namespace")
    .parameter(parameter))
}
