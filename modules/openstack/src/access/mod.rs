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

pub(crate) use audit::world_rules;
pub(crate) use cloud::Cloud;
pub(crate) use commands::{Audit, Diff, Reach, Source, TakeSnapshot};
pub(crate) use groups::Group;
pub(crate) use links::by_address;
pub(crate) use read::FirewallGroups;
