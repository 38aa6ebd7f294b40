//! Services, under systemd, OpenRC or System V init.

mod facts;
mod init;
mod service;
mod systemd;
mod unit;

use gatewright_api::Entry;

pub(super) fn modules() -> Vec<Entry> {
    vec![
        Entry::of::<facts::ServiceFacts>(),
        Entry::of::<service::Service>(),
        Entry::of::<systemd::Systemd>(),
    ]
}
