//! Modules for a host's facts, accounts, services, packages and settings.

mod ping;
mod setup;

use gatewright_api::Entry;

pub(crate) fn modules() -> Vec<Entry> {
    vec![Entry::of::<ping::Ping>(), Entry::of::<setup::Setup>()]
}
