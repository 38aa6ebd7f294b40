//! Questions about access: who can do what, what has changed, and what is wrong.
//!
//! `read` takes a snapshot, and is the only part that does I/O. `cluster` links each token to its
//! policies, and `rights` decides as Consul's authorizer does.

mod audit;
mod changes;
mod checks;
mod cluster;
mod hcl;
mod policy_text;
mod read;
mod records;
mod rights;
mod rule;
#[cfg(test)]
mod tests;
mod tools;
mod who_can;

use gatewright_api::snapshot::Snapshot;
use gatewright_api::{About, CheckMode, Context, Result};
use schemars::JsonSchema;
use serde::Deserialize;

pub(crate) use audit::Audit;
pub(crate) use tools::{Diff, TakeSnapshot};
pub(crate) use who_can::WhoCan;
pub(crate) use {policy_text::acl_level, rule::Level};

use crate::client::Access;

const SYSTEM: &str = "consul";

const QUESTION: About = About {
    collection: "gatewright.cloud",
    groups: &["community.general.consul"],
    check_mode: CheckMode::Reads,
    ..About::BUILTIN
};

/// Where a question's facts come from.
#[derive(Deserialize, JsonSchema)]
struct Source {
    /// A file from `gatewright consul snapshot`, on the controller, to read in place of a server.
    snapshot: Option<String>,
    #[serde(flatten)]
    access: Access,
}

impl Source {
    async fn snapshot(&self, context: &Context) -> Result<Snapshot> {
        match &self.snapshot {
            Some(path) => Snapshot::load(path, SYSTEM, context),
            None => read::snapshot(&self.access, context).await,
        }
    }
}
