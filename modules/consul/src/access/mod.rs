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

use gatewright_api::record::Meaning;
use gatewright_api::snapshot::Comparison;
use gatewright_api::snapshot::Snapshot;
use gatewright_api::store::{Change, Reader};
use gatewright_api::{Context, Result};
use schemars::JsonSchema;
use serde::Deserialize;

pub(crate) use audit::Audit;
pub(crate) use tools::{Diff, TakeSnapshot};
pub(crate) use who_can::WhoCan;
pub(crate) use {policy_text::acl_level, rule::Level};

use crate::client::{Access, Client};
use crate::kinds::INTENTION;

const SYSTEM: &str = "consul";

/// Where a question's facts come from.
#[derive(Deserialize, JsonSchema)]
struct Source {
    /// A file from `gatewright consul snapshot`, on the controller, to read in place of a server.
    snapshot: Option<String>,
    /// A saved plan, on the controller. The answer is then for the cluster as it would be after it.
    after: Option<String>,
    #[serde(flatten)]
    access: Access,
}

impl Source {
    async fn snapshot(&self, context: &Context) -> Result<Snapshot> {
        let snapshot = match &self.snapshot {
            Some(path) => Snapshot::load(path, SYSTEM, context)?,
            None => read::snapshot(&self.access, context).await?,
        };
        snapshot.after_plan(self.after.as_deref(), read::LAYOUT, context)
    }
}

/// The rights that changes would grant and revoke. `reader` shows the cluster without them.
pub(crate) async fn meaning(
    comparison: &Comparison,
    reader: &Reader,
    client: &Client,
) -> Result<Meaning> {
    let is_of_acl = |change: &Change| {
        read::COLLECTIONS
            .iter()
            .any(|(kind, _)| *kind == change.kind)
    };
    if !comparison.changes.iter().any(is_of_acl) {
        return Ok(Meaning::default());
    }
    let now = read::snapshot_through(reader, client).await?;
    let (before, after) = comparison.states(now, read::LAYOUT)?;
    let (access, mut unknown) = changes::between(&before, &after)?;
    for change in comparison.changes.iter().filter(|it| *it.kind == INTENTION) {
        let only_denies = change
            .after
            .as_ref()
            .is_some_and(|it| it.text("Action") == "deny");
        if !only_denies {
            let [source, destination] = ["SourceName", "DestinationName"].map(|it| change.text(it));
            unknown.push(format!(
                "the intention from {source} to {destination} may allow new calls"
            ));
        }
    }
    let baselines = comparison.baselines(|| changes::all_rights(&before))?;
    Ok(Meaning {
        access,
        unknown,
        baselines,
    })
}
