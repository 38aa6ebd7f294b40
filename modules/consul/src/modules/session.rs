use gatewright_api::{About, Context, Failure, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::acl::Object;
use crate::client::{Access, Cause, Request};
use crate::rehearsal::{View, placeholder};

pub(crate) struct Session;

/// Creates, destroys or lists the sessions with which locks are taken. As in Ansible, `present`
/// makes a new session on every run, and a look-up reports `changed`.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
    /// `present` creates and `absent` destroys. `info` reads the session `id`, `node` lists those
    /// of `node`, and `list` all.
    #[schemars(extend("default" = "present"))]
    state: State,
    /// The session's ID, for `absent` and `info`.
    id: Option<String>,
    /// A name for people to read.
    name: Option<String>,
    /// The node that the session belongs to. Default for a new one: the agent's.
    node: Option<String>,
    /// The health checks whose failure ends the session. Default: the node's `serfHealth`.
    #[schemars(extend("x-refuses-blank" = true))]
    checks: Option<Vec<String>>,
    /// For how many seconds after its end nobody can take the locks that it held.
    #[schemars(extend("default" = 15))]
    delay: u32,
    /// What its end does to the keys that it has locked.
    #[schemars(extend("default" = "release"))]
    behavior: Behavior,
    /// After how many seconds it ends unless it is renewed. Default: never.
    ttl: Option<u32>,
    /// The datacenter. Default: the agent's.
    datacenter: Option<String>,
    #[serde(flatten)]
    access: Access,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum State {
    Present,
    Absent,
    Info,
    List,
    Node,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Behavior {
    Release,
    Delete,
}

impl Module for Session {
    type Args = Args;

    const ABOUT: About = About {
        name: "consul_session",
        summary: "Manage Consul sessions",
        examples: r#"- name: Open a session
  community.general.consul_session:
    name: deploy
    ttl: 600
  register: deploy

- name: Take the lock with it
  community.general.consul_kv:
    key: locks/deploy
    state: acquire
    session: "{{ deploy.session_id }}"
"#,
        command_examples: "gatewright consul session --name deploy --ttl 600
gatewright consul session --state list",
        returns: &[
            (
                "session_id",
                "The session's ID. A new session's parameters are returned too.",
            ),
            ("sessions", "For `info`, `node` and `list`: the sessions."),
        ],
        ..super::GROUPED
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let is_bare = args.name.is_none() && args.ttl.is_none() && args.checks.is_none();
        if context.is_command()
            && matches!(args.state, State::Present)
            && (is_bare || args.id.is_some())
        {
            return Err(
                Failure::new("this would make a new session, which may not be meant").remedy(
                    "to make one, give --name or --ttl and no --id; to look, give --state list",
                ),
            );
        }
        let view = View::open(&args.access, context).await?;
        let outcome = match args.state {
            State::Present => create(&args, &view, context).await?,
            State::Absent => destroy(&args, &view, context).await?,
            State::List => list(Request::to("session/list"), &args, &view).await?,
            State::Info => {
                let id = required("id", &args.id)?;
                let found = list(Request::below("session/info", id)?, &args, &view).await?;
                found.with("session_id", id)
            }
            State::Node => {
                let node = required("node", &args.node)?;
                let found = list(Request::below("session/node", node)?, &args, &view).await?;
                found.with("node", node)
            }
        };
        Ok(view.qualify(outcome))
    }
}

fn required<'a>(parameter: &str, value: &'a Option<String>) -> Result<&'a str> {
    let value = value.as_deref().filter(|text| !text.is_empty());
    value
        .ok_or_else(|| Failure::new(format!("this `state` needs `{parameter}`")).parameter("state"))
}

async fn list(request: Request, args: &Args, view: &View) -> Result<Outcome> {
    let request = request.query("dc", args.datacenter.as_ref());
    let sessions = match view.is_blind {
        true => Vec::new(),
        false => view.reader.list(&request).await?,
    };
    let line = |session: &Object| {
        ["ID", "Node", "Name"]
            .map(|key| session.text(key))
            .join("  ")
    };
    let summary = match sessions.is_empty() {
        true => "no sessions".to_owned(),
        false => Vec::from_iter(sessions.iter().map(line)).join("\n"),
    };
    Ok(Outcome::changed()
        .with("sessions", sessions)
        .summary(summary))
}

async fn create(args: &Args, view: &View, context: &Context) -> Result<Outcome> {
    let id = match context.is_check() {
        true => placeholder(),
        false => send_creation(args, view, context).await?,
    };
    let outcome = Outcome::changed().summary(format!("session {id}: create"));
    Ok(outcome.with_all(json!({
        "session_id": id,
        "name": args.name,
        "behavior": args.behavior,
        "ttl": args.ttl,
        "delay": args.delay,
        "checks": args.checks,
        "node": args.node,
    })))
}

/// Never sent twice: the server chooses the ID, so nothing tells our session from another's.
async fn send_creation(args: &Args, view: &View, context: &Context) -> Result<String> {
    let body = Object::default()
        .with("Name", args.name.clone())
        .with("Node", args.node.clone())
        .with("Checks", args.checks.clone())
        .with("LockDelay", Some(format!("{}s", args.delay)))
        .with("Behavior", Some(json!(args.behavior)))
        .with("TTL", args.ttl.map(|seconds| format!("{seconds}s")));
    let request = Request::to("session/create").query("dc", args.datacenter.as_ref());
    let writer = view.reader.writer(context)?;
    match writer.put(&request.json(&body.into())).await {
        Ok(reply) => Ok(reply.json::<Object>()?.text("ID").to_owned()),
        Err(miss) if miss.cause == Cause::Lost => Err(miss
            .failure
            .during("it is not known whether the session was made")
            .remedy("`state: list` shows it if it was; it holds no lock")),
        Err(miss) => Err(miss.failure),
    }
}

/// Sent without a look first, as a session that the caller may not read is listed as missing.
async fn destroy(args: &Args, view: &View, context: &Context) -> Result<Outcome> {
    let id = required("id", &args.id)?;
    if !context.is_check() {
        let request = Request::below("session/destroy", id)?.query("dc", args.datacenter.as_ref());
        let writer = view.reader.writer(context)?;
        writer.put_freely(&request).await?.success()?;
    }
    let outcome = Outcome::changed().with("session_id", id);
    Ok(outcome.summary(format!("session {id}: remove")))
}
