//! Who can reach what. Only `read` and `commands` do I/O: the rest is a function of a snapshot.
//!
//! [`Cloud`] turns Neutron's objects into hosts: the addresses that have the same groups and the
//! same place in the network. `connection` judges one pair of hosts on sets of addresses, protocols
//! and ports. `reach`, `audit`, `diff` and `graph` all ask it.

mod addresses;
mod answer;
mod audit;
mod backend;
mod cloud;
mod commands;
mod connection;
mod ends;
mod evidence;
mod filter;
mod floating;
mod groups;
mod host;
mod links;
mod objects;
mod question;
mod read;
mod topology;
mod traffic;

use gatewright_api::record::Meaning;
use gatewright_api::snapshot::Comparison;
use gatewright_api::store::Change;
use gatewright_api::{Context, Result};

use crate::lookup::Lookup;
use crate::tenant::quota::NETWORK_QUOTA;
pub(crate) use audit::world_rules;
pub(crate) use cloud::Cloud;
pub(crate) use commands::{Audit, Diff, Reach, Source, TakeSnapshot};
pub(crate) use groups::Group;
pub(crate) use links::by_address;
pub(crate) use read::FirewallGroups;

/// The access that changes would open and close. `lookup` shows the cloud without them.
pub(crate) async fn meaning(
    comparison: &Comparison,
    lookup: &Lookup,
    context: &Context,
) -> Result<Meaning> {
    let bears_on_traffic =
        |change: &Change| change.kind.service == "network" && *change.kind != NETWORK_QUOTA;
    if !comparison.changes.iter().any(bears_on_traffic) {
        return Ok(Meaning::default());
    }
    let now = read::snapshot_through(lookup, context).await?;
    let (before, after) = comparison.states(now, read::LAYOUT)?;
    let (before, after) = (Cloud::new(&before, None)?, Cloud::new(&after, None)?);
    let (access, unknown) = links::changes(&before, &after);
    let baselines = comparison.baselines(|| Ok(links::lines(&before)))?;
    Ok(Meaning {
        access,
        unknown,
        baselines,
    })
}
