//! What docs/reliability.md promises: limits, full disks, faults, secrets and stored files.
#![cfg(test)]

#[path = "../support/mod.rs"]
pub mod support;

mod limits;
mod output;
mod predictions;
mod secrets;
mod stored;
mod sweep;
mod values;

use std::sync::LazyLock;

use support::Lab;

/// The sweep makes and removes groups. Other tests only read.
static CLOUD: LazyLock<Lab> = LazyLock::new(Lab::openstack);
