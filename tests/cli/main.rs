//! The commands and the reports, through the binary.
#![cfg(test)]

#[path = "../support/mod.rs"]
pub mod support;

mod ci;
mod collection;
mod conditions;
mod console;
mod doc;
mod entry;
mod explain;
mod lint;
mod local;
mod oneshot;
mod run_once;
mod shards;

use std::sync::LazyLock;

use support::{Lab, Scratch};

static CONSUL: LazyLock<Lab> = LazyLock::new(|| {
    let lab = Lab::consul(&[]);
    lab.act("bootstrap", &[]);
    lab
});

fn management_token() -> String {
    let token = std::fs::read_to_string(CONSUL.folder().join("token")).unwrap();
    token.trim().to_owned()
}

/// A folder whose commands reach the shared Consul, with its management token in `token`.
fn with_consul() -> Scratch {
    let scratch = Scratch::new().env("CONSUL_HTTP_ADDR", CONSUL.variable("LAB_CONSUL_URL"));
    scratch.write("token", management_token());
    scratch
}
