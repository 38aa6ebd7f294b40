use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use gatewright_api::{About, Context, Failure, Mode, Module, Outcome, Result, Secret};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value as Json;
use uuid::Uuid;

use crate::acl::grants::{Grants, Link, links};
use crate::acl::{HIDDEN, Kind, Object, Presence, Wanted, is_uuid, require_new_id};
use crate::client::{Access, tidy_secret};
use crate::locked;
use crate::objects::{Directories, Locator, Managed};
use crate::rehearsal::View;

const NAMELESS: &str = "a token with no `accessor_id`, `secret_id` or `description` cannot be \
                        found again, so every run makes a new one";

pub(crate) struct Token;

/// Creates, updates or removes an ACL token. It is found by `accessor_id`, else by `secret_id`,
/// else by its exact `description`. A parameter that is left out keeps its value, and lists are
/// compared as sets.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
    /// The token's public ID, a UUID.
    accessor_id: Option<String>,
    /// The token's secret, a UUID. It cannot change. Default: Consul makes one.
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
    #[serde(flatten)]
    access: Access,
}

/// For each description, the secrets of the tokens whose rights this run has set through it.
/// Secrets, because two clusters give one description the same accessor.
#[derive(Default)]
struct Claims(Mutex<HashMap<String, Arc<tokio::sync::Mutex<Vec<Json>>>>>);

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
        manage(args, &context.run.shared::<Directories>(), context).await
    }

    /// The items still run one by one, but share one list of tokens.
    async fn run_batch(items: Vec<Args>, context: &Context) -> Vec<Result<Outcome>> {
        let directories = Directories::for_loop();
        let mut results = Vec::with_capacity(items.len());
        for args in items {
            results.push(manage(args, &directories, context).await);
        }
        results
    }
}

async fn manage(args: Args, directories: &Directories, context: &Context) -> Result<Outcome> {
    let accessor = args.accessor_id.map(|id| id.trim().to_owned());
    let accessor = accessor.filter(|id| !id.is_empty());
    if let Some(accessor) = accessor.as_deref().filter(|id| !is_uuid(id)) {
        require_new_id("accessor_id", accessor)?;
    }
    let secret = args.secret_id.as_ref().and_then(tidy_secret);
    let lifetime = super::duration("expiration_ttl", args.expiration_ttl)?;
    let new_accessor = accessor.clone();
    let new_accessor = new_accessor.unwrap_or_else(|| Uuid::new_v4().to_string());
    // An accessor of our own finds the token again when the answer to its creation is lost.
    let fields = Object::default()
        .with("AccessorID", Some(new_accessor.as_str()))
        .with("SecretID", secret.as_ref().map(Secret::expose))
        .with("Description", args.description.clone())
        .with("Roles", links("roles", args.roles)?)
        .with("Local", args.local)
        .with("ExpirationTTL", lifetime);
    let wanted = Wanted {
        kind: Kind::Token,
        presence: args.state,
        fields: args.grants.add_to(fields)?,
    };
    let view = View::open(&args.access, context).await?;
    let directory = directories.of(&view.reader, context);
    let description = args.description.filter(|text| !text.is_empty());
    let run = async |view, wanted, locator| Managed::new(view, wanted, locator).run(context).await;
    let outcome = match (accessor, secret, description) {
        (Some(accessor), ..) => run(view, wanted, Locator::Id(accessor)).await?,
        (None, Some(secret), _) => run(view, wanted, Locator::Secret(secret)).await?,
        (None, None, Some(description)) => {
            let locator = Locator::Description(description, directory.clone());
            manage_described(view, wanted, locator, context).await?
        }
        (None, None, None) if args.state == Presence::Absent => {
            return Err(Failure::new("nothing says which token to remove")
                .remedy("give its `accessor_id`, `secret_id` or `description`"));
        }
        (None, None, None) => {
            let outcome = run(view, wanted, Locator::Id(new_accessor)).await?;
            outcome.warn(NAMELESS)
        }
    };
    if let Some(Json::Object(token)) = outcome.fields.get("token")
        && outcome.is_changed()
        && !context.is_check()
    {
        directory.note(&Object(token.clone()));
    }
    Ok(outcome)
}

/// Two hosts that ask for different rights under one description would share one token, and one
/// would silently get the other's rights. So they take turns, and the second is refused.
async fn manage_described(
    view: View,
    wanted: Wanted,
    locator: Locator,
    context: &Context,
) -> Result<Outcome> {
    let claims = context.run.shared::<Claims>();
    let description = wanted.fields.text("Description").to_owned();
    let claimed = Arc::clone(locked(&claims.0).entry(description).or_default());
    let mut claimed = claimed.lock().await;
    let claims_rights = wanted.gives_rights() && context.mode != Mode::CheckTask;
    let spoken_for = match wanted.presence {
        Presence::Present => claimed.clone(),
        Presence::Absent => Vec::new(),
    };
    let managed = Managed::new(view, wanted, locator).keeping_rights_of(spoken_for);
    let outcome = managed.run(context).await?;
    let token = outcome.fields.get("token");
    if let Some(secret) = token.and_then(|token| token.get("SecretID"))
        && claims_rights
        && secret != HIDDEN
        && !claimed.contains(secret)
    {
        claimed.push(secret.clone());
    }
    Ok(outcome)
}
