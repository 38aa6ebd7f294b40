use gatewright_api::{About, Context, Failure, Fields, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::acl::{Kind, Object, Presence, Wanted};
use crate::client::Access;
use crate::objects::{Locator, Managed, require_text};
use crate::rehearsal::View;

pub(crate) struct BindingRule;

/// Creates, updates or removes a binding rule, which says what a login through an auth method is
/// given. A parameter that is left out keeps its value.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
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

impl Module for BindingRule {
    type Args = Args;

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
        ..super::GROUPED
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let method = args.auth_method;
        require_text("auth_method", &method)?;
        let fields = Object::default()
            .with("AuthMethod", Some(method.as_str()))
            .with("Selector", args.selector)
            .with("BindType", args.bind_type.map(|choice| json!(choice)))
            .with("BindName", args.bind_name)
            .with("BindVars", args.bind_vars);
        // Consul would take the same rule twice, so the hosts and runs of one controller queue.
        let _turn = match context.is_check() {
            true => None,
            false => Some(context.run.lock("Consul's binding rules").await?),
        };
        let (description, locator) = match (args.name, args.id) {
            (Some(name), None) => {
                require_text("name", &name)?;
                let description = args.description.map(|text| format!("{name}: {text}"));
                (description, Locator::RuleName { method, name })
            }
            (None, Some(id)) => (args.description, Locator::RuleId { method, id }),
            (None, None) => {
                return Err(Failure::new("missing required arguments: name").remedy("add `name`"));
            }
            (Some(_), Some(_)) => {
                return Err(Failure::new("give `name` or `id`, and not both").parameter("id"));
            }
        };
        let wanted = Wanted {
            kind: Kind::BindingRule,
            presence: args.state,
            fields: fields.with("Description", description),
        };
        let view = View::open(&args.access, context).await?;
        Managed::new(view, wanted, locator).run(context).await
    }
}
