use gatewright_api::store::{Change, Object, Query, Reconciler};
use gatewright_api::{About, Context, Failure, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::client::Access;
use crate::kinds::SESSION;
use crate::store::Connection;

const NANOSECONDS: u64 = 1_000_000_000;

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

    fn check(args: &Args) -> Result<Vec<Failure>> {
        let (parameter, value) = match args.state {
            State::Absent | State::Info => ("id", &args.id),
            State::Node => ("node", &args.node),
            State::Present | State::List => return Ok(Vec::new()),
        };
        if value.as_ref().is_none_or(String::is_empty) {
            return Err(
                Failure::new(format!("this `state` needs `{parameter}`")).parameter("state")
            );
        }
        Ok(Vec::new())
    }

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
        let connection = Connection::open(&args.access, context).await?;
        let datacenter = args.datacenter.as_deref().unwrap_or_default();
        let all = Query::all().with("Datacenter", datacenter);
        let (id, node) = (args.id.as_deref(), args.node.as_deref());
        let list = |query| list(query, &connection);
        let outcome = match args.state {
            State::Present => create(&args, &connection.reconciler).await?,
            State::Absent => destroy(&args, &connection.reconciler).await?,
            State::List => list(all).await?,
            State::Info => list(all.with_some("ID", id)).await?.with("session_id", id),
            State::Node => list(all.with_some("Node", node)).await?.with("node", node),
        };
        Ok(connection.reading.qualify(outcome))
    }
}

async fn list(query: Query, connection: &Connection) -> Result<Outcome> {
    let sessions = connection.reading.reader.find(&SESSION, &query).await?;
    let line = |session: &Object| {
        ["ID", "Node", "Name"]
            .map(|key| session.text(key))
            .join("  ")
    };
    let summary = if sessions.is_empty() {
        "no sessions".to_owned()
    } else {
        Vec::from_iter(sessions.iter().map(line)).join("\n")
    };
    Ok(Outcome::changed()
        .with("sessions", sessions)
        .summary(summary))
}

async fn create(args: &Args, reconciler: &Reconciler) -> Result<Outcome> {
    let session = Object::default()
        .with("Datacenter", args.datacenter.clone())
        .with("Name", args.name.clone())
        .with("Node", args.node.clone())
        .with("Checks", args.checks.clone())
        .with("LockDelay", Some(u64::from(args.delay) * NANOSECONDS))
        .with("Behavior", Some(json!(args.behavior)))
        .with("TTL", args.ttl.map(|seconds| format!("{seconds}s")));
    let change = Change::create(&SESSION, session);
    let made = reconciler.write_one(change).await?;
    let outcome = Outcome::changed().summary(format!("session {}: create", made.id()));
    Ok(outcome.with_all(json!({
        "session_id": made.id(),
        "name": args.name,
        "behavior": args.behavior,
        "ttl": args.ttl,
        "delay": args.delay,
        "checks": args.checks,
        "node": args.node,
    })))
}

/// Sent without a look first, as a session that the caller may not read is listed as missing.
async fn destroy(args: &Args, reconciler: &Reconciler) -> Result<Outcome> {
    let session =
        Object::from(json!({ "ID": args.id })).with("Datacenter", args.datacenter.clone());
    let change = Change::delete(&SESSION, session);
    let made = reconciler.write_one(change).await?;
    let outcome = Outcome::changed().with("session_id", made.id());
    Ok(outcome.summary(format!("session {}: remove", made.id())))
}
