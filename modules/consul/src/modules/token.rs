use gatewright_api::store::{Object, Presence};
use gatewright_api::{About, Failure, Result, Secret};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::acl::grants::{Grants, Link, links};
use crate::acl::{is_uuid, require_new_id};
use crate::client::{Access, tidy_secret};
use crate::kinds::TOKEN;
use crate::objects::{Declared, Locator, Task};

/// Creates, updates or removes an ACL token. It is found by `accessor_id`, else by `secret_id`,
/// else by its exact `description`. A parameter that is left out keeps its value, and lists are
/// compared as sets.
///
/// Tokens from logins are never found by `description`. Several matches fail the task, and so does
/// a second task of one run that asks for other rights under the same description. If the `save_to`
/// file held another secret, that is kept in `NAME.old`, with a warning.
///
/// Controllers that make the same token at once end with one. By `description`, each looks again
/// after it has made its token, and removes it if another is older; if it is killed first, the next
/// run does so, with a warning. By `accessor_id`, they take turns through an empty policy,
/// `gatewright-token-lock`, which exists only meanwhile. A lock that a killed run left is taken
/// over after 20 s. With `secret_id` too, no lock is needed.
///
/// With `--check` or `--diff`, a removal warns if the task's agent holds the token. That needs the
/// agent's `acl-tokens.json`, as `consul_agent_token` does. Other agents are not asked.
///
/// The command refuses to make a token that has no description and no rights.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Token {
    /// The token's public ID, a UUID.
    accessor_id: Option<String>,
    /// The token's secret, a UUID. It cannot change. Default: a random one.
    secret_id: Option<Secret>,
    /// Who or what holds the token.
    description: Option<String>,
    /// Whether the token is to exist.
    #[schemars(extend("default" = "present"))]
    state: Presence,
    /// The linked roles. Left out, they stay; `[]` removes them all.
    roles: Option<Vec<Link>>,
    #[serde(flatten)]
    grants: Grants,
    /// Whether the token holds in this datacenter alone. It cannot change.
    local: Option<bool>,
    /// How long a new token lives, such as `1h`. An existing one keeps its expiry.
    expiration_ttl: Option<String>,
    /// Whether to make the token if it does not exist. If not, the task is skipped with a warning.
    #[schemars(extend("default" = true))]
    create: bool,
    /// A file on the controller that is to hold the secret, with mode 0600. A failure or a removal
    /// leaves it as it is.
    save_to: Option<String>,
    #[serde(flatten)]
    access: Access,
}

impl Declared for Token {
    const ABOUT: About = About {
        name: "consul_token",
        summary: "Manage a Consul ACL token",
        examples: "- name: Give the web service a token
  community.general.consul_token:
    description: web service
    policies:
      - name: web
  register: web
",
        command_examples: "gatewright consul token --description backup --policies ops --save-to backup.token",
        returns: &[
            (
                "token",
                "The token as Consul has it, with its `SecretID`; null when absent.",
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
        let accessor = self.accessor_id.as_deref().map(str::trim);
        let accessor = accessor.filter(|id| !id.is_empty());
        if let Some(accessor) = accessor.filter(|id| !is_uuid(id)) {
            require_new_id("accessor_id", accessor)?;
        }
        let secret = self.secret_id.as_ref().and_then(tidy_secret);
        let lifetime = super::duration("expiration_ttl", self.expiration_ttl.clone())?;
        let fields = Object::default()
            .with("AccessorID", accessor)
            .with("SecretID", secret.as_ref().map(Secret::expose))
            .with("Description", self.description.clone())
            .with("Roles", links("roles", self.roles.as_deref())?)
            .with("Local", self.local)
            .with("ExpirationTTL", lifetime);
        let description = self.description.clone().filter(|text| !text.is_empty());
        let locator = match (accessor, secret, description) {
            (Some(accessor), ..) => Locator::Accessor(accessor.to_owned()),
            (None, Some(secret), _) => Locator::Secret(secret),
            (None, None, Some(description)) => Locator::Description(description),
            (None, None, None) if self.state == Presence::Absent => {
                return Err(Failure::new("nothing says which token to remove")
                    .remedy("give its `accessor_id`, `secret_id` or `description`"));
            }
            (None, None, None) => Locator::Nameless,
        };
        let mut task = Task::new(&TOKEN, locator, self.state, self.grants.add_to(fields)?);
        task.creates = self.create;
        task.save_to = self
            .save_to
            .clone()
            .filter(|_| self.state == Presence::Present);
        Ok(task)
    }
}
