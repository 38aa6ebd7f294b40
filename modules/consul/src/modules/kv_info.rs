use gatewright_api::store::Query;
use gatewright_api::{About, Context, Failure, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::client::Access;
use crate::kinds::KEY;
use crate::store::{Connection, PREFIX};

/// Reads one key of the key-value store, or all below a prefix.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct KvInfo {
    /// The key or, with `recurse`, the text that keys start with.
    key: String,
    /// Whether to read every key that starts with `key`.
    #[serde(default)]
    recurse: bool,
    /// The datacenter. Default: the agent's.
    datacenter: Option<String>,
    #[serde(flatten)]
    access: Access,
}

impl Module for KvInfo {
    type Args = Self;

    const ABOUT: About = About {
        name: "consul_kv_info",
        collection: "community.general",
        summary: "Read keys of Consul's key-value store",
        examples: "- community.general.consul_kv_info: {key: app/, recurse: true}",
        command_examples: "gatewright consul kv-info --key app/ --recurse --json",
        returns: &[
            (
                "data",
                "The entries, each with its `Value` decoded. Empty if there is none.",
            ),
            ("index", "The store's index, as text."),
        ],
        ..super::READING
    };

    fn check(args: &Self) -> Result<Vec<Failure>> {
        if args.key.is_empty() && !args.recurse {
            return Err(Failure::new("`key` is empty").parameter("key"));
        }
        Ok(Vec::new())
    }

    async fn run(args: Self, context: &Context) -> Result<Outcome> {
        let reading = Connection::open(&args.access, context).await?.reading;
        let all = Query::all().with("Datacenter", args.datacenter.unwrap_or_default());
        let query = if args.recurse {
            all.option(PREFIX, &args.key)
        } else {
            all.with("Key", &args.key)
        };
        let mut found = reading.reader.find(&KEY, &query).await?;
        // Planned keys come whatever the prefix.
        found.retain(|entry| entry.text("Key").starts_with(&args.key));
        found.sort_by(|a, b| a.text("Key").cmp(b.text("Key")));
        let outcome = Outcome::ok()
            .summary(super::info::table(&KEY, &found))
            .with("data", found)
            .with("index", reading.key_index().to_string());
        Ok(reading.qualify(outcome))
    }
}
