use gatewright_api::store::{Object, Presence};
use gatewright_api::{About, Failure, Fields, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::client::Access;
use crate::kinds::BINDING_RULE;
use crate::objects::{Declared, Locator, Task, require_text};

/// Creates, updates or removes a binding rule, which says what a login through an auth method is
/// given. A parameter that is left out keeps its value.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct BindingRule {
    /// The rule's name, required unless `id` is given. Consul has no such field, so it is kept in
    /// front of the description, as `NAME: description`.
    name: Option<String>,
    /// In place of `name`, the ID of a rule that was made by other means. If no rule has that ID,
    /// one is made, unless one with the given values exists.
    id: Option<String>,
    /// The auth method that the rule belongs to.
    auth_method: String,
    /// Whether the rule is to exist.
    #[schemars(extend("default" = "present"))]
    state: Presence,
    /// What the rule is for.
    description: Option<String>,
    /// An expression that picks the logins to which the rule applies; empty means all.
    selector: Option<String>,
    /// What `bind_name` names. A new rule needs it.
    bind_type: Option<BindType>,
    /// What the login is given; it may use `${...}` values of the login. A new rule needs it.
    bind_name: Option<String>,
    /// The variables of a templated policy (Consul 1.17).
    bind_vars: Option<Fields>,
    #[serde(flatten)]
    access: Access,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum BindType {
    Service,
    Node,
    Role,
    Policy,
    TemplatedPolicy,
}

impl Declared for BindingRule {
    const ABOUT: About = About {
        name: "consul_binding_rule",
        summary: "Manage a Consul ACL binding rule",
        examples: "- name: Give each service account its service's identity
  community.general.consul_binding_rule:
    name: services
    auth_method: cluster
    selector: serviceaccount.namespace==default
    bind_type: service
    bind_name: ${serviceaccount.name}
",
        command_examples: "gatewright consul binding-rule --name ops --auth-method cluster \
                           --bind-type role --bind-name operators",
        returns: &[
            (
                "binding_rule",
                "The rule as Consul has it; null when absent.",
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
        require_text("auth_method", &self.auth_method)?;
        let (description, locator) = match (&self.name, &self.id) {
            (Some(name), None) => {
                require_text("name", name)?;
                let description = self.description.as_ref().map(|it| format!("{name}: {it}"));
                (description, Locator::RuleName(name.clone()))
            }
            (None, Some(id)) => (self.description.clone(), Locator::RuleId(id.clone())),
            (None, None) => {
                return Err(Failure::new("missing required arguments: name").remedy("add `name`"));
            }
            (Some(_), Some(_)) => {
                return Err(Failure::new("give `name` or `id`, and not both").parameter("id"));
            }
        };
        let fields = Object::from(json!({ "AuthMethod": self.auth_method }))
            .with("Description", description)
            .with("Selector", self.selector.clone())
            .with("BindType", self.bind_type.as_ref().map(|it| json!(it)))
            .with("BindName", self.bind_name.clone())
            .with("BindVars", self.bind_vars.clone());
        Ok(Task::new(&BINDING_RULE, locator, self.state, fields))
    }
}
