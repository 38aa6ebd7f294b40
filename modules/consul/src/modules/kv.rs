use gatewright_api::{About, Context, Failure, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::client::{Access, Request};
use crate::kinds::KEY;
use crate::kv::{Action, KeyPlanner, WantedKey};
use crate::store::{Connection, Reading, converge_items};

pub(crate) struct Kv;

/// Reads, sets or removes keys in the key-value store, and takes or releases a key's lock.
///
/// As in Ansible, a task is `ok` and not `changed` when its `cas` does not hold or its lock cannot
/// be had; the second also warns. The command exits with 2 in both cases, so `gatewright consul kv
/// --state acquire ... && deploy` is safe.
///
/// `kv list` takes a prefix and prints no value. `kv get` prints the value's own bytes and a
/// newline.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
    /// The key or, with `recurse`, the text that keys start with.
    key: String,
    /// The value. With `state: present` and no value, the key is only read.
    value: Option<String>,
    /// `acquire` and `release` act on the key's lock, for `session`.
    #[schemars(extend("default" = "present"))]
    state: State,
    /// Whether to read or remove every key that starts with `key`.
    #[serde(default)]
    recurse: bool,
    /// Whether a write returns the entry in `data`.
    #[schemars(extend("default" = true))]
    retrieve: bool,
    /// Write only if the key's `ModifyIndex` is this number; 0 means only if the key is new.
    cas: Option<String>,
    /// A number that is stored with the value. Left out, it stays.
    flags: Option<String>,
    /// The ID of the session that takes or releases the lock.
    session: Option<String>,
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
    Acquire,
    Release,
}

impl Module for Kv {
    type Args = Args;

    const ABOUT: About = About {
        name: "consul_kv",
        summary: "Manage keys and locks in Consul's key-value store",
        examples: r#"- name: Set a key
  community.general.consul_kv:
    key: app/port
    value: "8080"
"#,
        command_examples: "gatewright consul kv --key app/port --value 8080
gatewright consul kv --key app/ --recurse",
        returns: &[
            ("index", "The store's index, as text."),
            (
                "data",
                "The entry, with its `Value` decoded; a list with `recurse`; null if missing. \
                 For `absent`, what was there.",
            ),
            ("key", "The key, except on a read."),
        ],
        batches: true,
        group_parameters: Some(&super::CONNECTION),
        ..super::GROUPED
    };

    fn check(args: &Args) -> Result<Vec<Failure>> {
        wanted(args).map(|_| Vec::new())
    }

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let connection = Connection::open(&args.access, context).await?;
        let planner = planner(&args, connection.reading, context)?;
        labelled(&args, connection.reconciler.converge(&planner).await)
    }

    async fn run_batch(items: Vec<Args>, context: &Context) -> Vec<Result<Outcome>> {
        let mut results = Vec::new();
        // With `recurse`, an item may be about any other item's key.
        for group in Vec::from_iter(items.chunk_by(|a, b| !a.recurse && !b.recurse)) {
            let planner = |args: &Args, reading| planner(args, reading, context);
            results.extend(converge_items(group, |it| &it.access, planner, context).await);
        }
        let pairs = items.iter().zip(results);
        pairs.map(|(args, result)| labelled(args, result)).collect()
    }
}

fn planner(args: &Args, reading: Reading, context: &Context) -> Result<KeyPlanner> {
    Ok(KeyPlanner {
        wanted: wanted(args)?,
        reading,
        is_command: context.is_command(),
    })
}

fn labelled(args: &Args, result: Result<Outcome>) -> Result<Outcome> {
    result.map_err(|failure| failure.during(format!("key `{}`", args.key)))
}

fn wanted(args: &Args) -> Result<WantedKey> {
    Request::below(KEY.path, &args.key).map_err(|failure| failure.parameter("key"))?;
    let session = args
        .session
        .clone()
        .filter(|id| !id.is_empty())
        .ok_or_else(|| {
            Failure::new("`acquire` and `release` need `session`")
                .remedy("give the `session_id` that consul_session returned")
        });
    let action = match args.state {
        State::Present if args.value.is_none() => Action::Read,
        State::Present => Action::Set,
        State::Absent => Action::Remove,
        State::Acquire => Action::Acquire(session?),
        State::Release => Action::Release(session?),
    };
    let recurse = args.recurse && matches!(action, Action::Read | Action::Remove);
    if args.key.is_empty() && !(recurse && action == Action::Read) {
        return Err(Failure::new("`key` is empty")
            .remedy("only a read with `recurse` may cover the whole store")
            .parameter("key"));
    }
    let cas = number("cas", args.cas.as_deref())?;
    let is_lock = matches!(action, Action::Acquire(_) | Action::Release(_));
    if cas.is_some() && (is_lock || recurse && action == Action::Remove) {
        let message = "Consul cannot combine `cas` with a lock, or with `recurse`";
        return Err(Failure::new(message).parameter("cas"));
    }
    Ok(WantedKey {
        action,
        key: args.key.clone(),
        value: args.value.clone(),
        flags: number("flags", args.flags.as_deref())?,
        cas,
        recurse,
        retrieve: args.retrieve,
        datacenter: args.datacenter.clone().unwrap_or_default(),
    })
}

fn number(parameter: &str, text: Option<&str>) -> Result<Option<u64>> {
    let parse = |text: &str| {
        text.trim().parse().map_err(|_| {
            let message =
                format!("`{parameter}` must be a whole number of 0 or more, not '{text}'");
            Failure::new(message).parameter(parameter)
        })
    };
    text.map(parse).transpose()
}
