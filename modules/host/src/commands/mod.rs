//! Modules that run the user's own commands.

mod async_status;
mod command;
mod job;
mod launch;
mod raw;
mod script;
mod shell;

use gatewright_api::Entry;

pub(crate) fn modules() -> Vec<Entry> {
    vec![
        Entry::of::<async_status::AsyncStatus>(),
        Entry::of::<command::Command>(),
        Entry::of::<raw::Raw>(),
        Entry::of::<script::RunScript>(),
        Entry::of::<shell::Shell>(),
    ]
}
