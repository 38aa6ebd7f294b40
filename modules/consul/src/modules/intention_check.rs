use gatewright_api::store::{Object, Query};
use gatewright_api::{About, CheckMode, Context, Failure, Mode, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::intention::{Action, require_service};
use crate::client::{Access, Request};
use crate::kinds::INTENTION;
use crate::store::Connection;

pub(crate) struct IntentionCheck;

/// Says whether one service may call another, and which intention decides that. Under `--check` it
/// answers for the intentions that earlier tasks have planned.
///
/// The command exits with 2 if the call is denied, unless `--expect deny` is given. A task returns
/// `allowed`, and fails only against its `expect`.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
    /// The service that calls.
    source: String,
    /// The service that is called.
    destination: String,
    /// Fails on the other answer. The command expects `allow` by default, and a task nothing.
    expect: Option<Action>,
    #[serde(flatten)]
    access: Access,
}

impl Module for IntentionCheck {
    type Args = Args;

    const ABOUT: About = About {
        name: "consul_intention_check",
        collection: "gatewright.cloud",
        summary: "Say whether one service may call another",
        examples: "- name: The front end must not reach the ledger
  consul_intention_check:
    source: web
    destination: ledger
    expect: deny
",
        command_examples: "gatewright consul intention-check --source web --destination db",
        returns: &[
            (
                "allowed",
                "Whether every call is allowed. With `permissions`, it is false.",
            ),
            (
                "intention",
                "The intention that decides; null if the cluster's default does.",
            ),
        ],
        check_mode: CheckMode::Reads,
        ..super::GROUPED
    };

    fn check(args: &Args) -> Result<Vec<Failure>> {
        require_service("source", &args.source)?;
        require_service("destination", &args.destination).map(|()| Vec::new())
    }

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let connection = Connection::open(&args.access, context).await?;
        let deciding = deciding(&args, &connection).await?;
        let (is_allowed, reason) = match &deciding {
            Some(it) => (
                it.text("Action") == "allow",
                format!("`{}`", INTENTION.id_of(it)),
            ),
            None => (
                default(&args, &connection, context).await?,
                "default".to_owned(),
            ),
        };
        let verdict = if is_allowed { "may" } else { "may not" };
        let summary = format!(
            "{} {verdict} call {}, by {reason}",
            args.source, args.destination
        );
        let outcome = Outcome::ok()
            .with("allowed", is_allowed)
            .with("intention", deciding);
        let outcome = connection.reading.qualify(outcome);
        let expected = args
            .expect
            .or(context.is_command().then_some(Action::Allow));
        if expected.is_some_and(|action| is_allowed != (action == Action::Allow)) {
            return Err(Failure::new(summary).after(outcome));
        }
        Ok(outcome.summary(summary))
    }
}

/// An exact destination outranks `*`, and then an exact source does.
async fn deciding(args: &Args, connection: &Connection) -> Result<Option<Object>> {
    let query = Query::all().with_any("DestinationName", [args.destination.as_str(), "*"]);
    let query = query.with_any("SourceName", [args.source.as_str(), "*"]);
    let found = connection.reading.reader.find(&INTENTION, &query).await?;
    let rank = |it: &Object| ["DestinationName", "SourceName"].map(|name| it.text(name) == "*");
    Ok(found.into_iter().min_by_key(rank))
}

/// What the server says where no intention applies.
async fn default(args: &Args, connection: &Connection, context: &Context) -> Result<bool> {
    if connection.reading.is_unreadable {
        return Ok(false);
    }
    let home = connection.client.home(&INTENTION).await?;
    // The server's own answer would still count an intention whose removal is planned.
    if context.mode == Mode::CheckRun {
        let agent = home.get(&Request::to("agent/self")).await?.json::<Object>();
        let settings = agent.as_ref().map(|it| it.get("DebugConfig")).ok();
        let settings = settings.map(|it| it.get("ACLResolverSettings").unwrap_or(it));
        if let Some(policy) = settings.and_then(|it| it["ACLDefaultPolicy"].as_str()) {
            return Ok(policy == "allow");
        }
    }
    let request = Request::to("connect/intentions/check").query("source", Some(&args.source));
    let reply = home
        .get(&request.query("destination", Some(&args.destination)))
        .await?;
    Ok(reply.json::<Object>()?.get("Allowed") == true)
}
