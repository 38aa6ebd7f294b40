use std::sync::Arc;

use gatewright_api::{About, Context, Failure, Module, Outcome, Result, Secret};
use schemars::JsonSchema;
use serde::Deserialize;
use uuid::Uuid;

use crate::acl::grants::{Grants, Link, links};
use crate::acl::{Kind, Object, Presence, Wanted, is_uuid, marked_accessor, require_new_id};
use crate::client::{Access, tidy_secret};
use crate::objects::{Declared, Directories, IfMissing, Locator, Managed, manage, manage_all};
use crate::rehearsal::View;

pub(crate) struct Token;

/// Creates, updates or removes an ACL token. It is found by `accessor_id`, else by `secret_id`,
/// else by its exact `description`. A parameter that is left out keeps its value, and lists are
/// compared as sets.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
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
    #[serde(flatten)]
    access: Access,
}

impl Module for Token {
    type Args = Args;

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
        command_examples: "gatewright consul token --description backup --policies ops",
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

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        manage(args, context).await
    }

    async fn run_batch(items: Vec<Args>, context: &Context) -> Vec<Result<Outcome>> {
        manage_all(items, context).await
    }
}

impl Declared for Args {
    async fn managed(self, directories: &Arc<Directories>, context: &Context) -> Result<Managed> {
        let accessor = self.accessor_id.map(|id| id.trim().to_owned());
        let accessor = accessor.filter(|id| !id.is_empty());
        if let Some(accessor) = accessor.as_deref().filter(|id| !is_uuid(id)) {
            require_new_id("accessor_id", accessor)?;
        }
        let secret = self.secret_id.as_ref().and_then(tidy_secret);
        let lifetime = super::duration("expiration_ttl", self.expiration_ttl)?;
        let description = self.description.clone().filter(|text| !text.is_empty());
        let new_accessor = match (&accessor, &secret, &description) {
            (Some(accessor), ..) => accessor.clone(),
            (None, None, Some(description)) => marked_accessor(description),
            _ => Uuid::new_v4().to_string(),
        };
        // An accessor of our own finds the token again when the answer to its creation is lost.
        let fields = Object::default()
            .with("AccessorID", Some(new_accessor.as_str()))
            .with("SecretID", secret.as_ref().map(Secret::expose))
            .with("Description", self.description)
            .with("Roles", links("roles", self.roles)?)
            .with("Local", self.local)
            .with("ExpirationTTL", lifetime);
        let wanted = Wanted {
            kind: Kind::Token,
            presence: self.state,
            fields: self.grants.add_to(fields)?,
        };
        // Typed with nothing for the token to be or do, a command was meant to look.
        let only_looks = context.is_command() && description.is_none() && !wanted.gives_rights();
        let locator = match (accessor, secret, description) {
            (Some(accessor), ..) => Locator::Id(accessor),
            (None, Some(secret), _) => Locator::Secret(secret),
            (None, None, Some(description)) => Locator::Description(description),
            (None, None, None) if self.state == Presence::Absent => {
                return Err(Failure::new("nothing says which token to remove")
                    .remedy("give its `accessor_id`, `secret_id` or `description`"));
            }
            (None, None, None) if only_looks => {
                return Err(Failure::new("nothing says which token is meant").remedy(
                    "give its --description or --accessor-id; `gatewright consul export` shows them all",
                ));
            }
            (None, None, None) => Locator::Nameless(new_accessor),
        };
        let mut view = View::open(&self.access, context).await?;
        view.reader = view.reader.wanting_local_token(self.local == Some(true));
        let mut managed = Managed::new(view, wanted, locator).listed_in(directories);
        if !self.create && self.state == Presence::Present {
            managed.if_missing = IfMissing::Skip;
        } else if only_looks {
            managed.if_missing = IfMissing::Fail;
        }
        Ok(managed)
    }
}
