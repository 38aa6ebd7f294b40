//! Modules for files. `disk` does their I/O, and `text` holds their edits as pure functions.

mod assemble;
mod blockinfile;
mod copy;
pub(crate) mod disk;
mod fetch;
mod file;
mod find;
mod ini_file;
mod lineinfile;
mod replace;
mod slurp;
mod stat;
mod tempfile;
mod template;
mod text;
mod unarchive;

use std::path::Path;

use gatewright_api::{Entry, Failure, Outcome};

use crate::exclusive;
use crate::presence::Presence;

pub(crate) fn modules() -> Vec<Entry> {
    vec![
        Entry::of::<assemble::Assemble>(),
        Entry::of::<blockinfile::BlockInFile>(),
        Entry::of::<copy::Copy>(),
        Entry::of::<fetch::Fetch>(),
        Entry::of::<file::File>(),
        Entry::of::<find::Find>(),
        Entry::of::<ini_file::IniFile>(),
        Entry::of::<lineinfile::LineInFile>(),
        Entry::of::<replace::Replace>(),
        Entry::of::<slurp::Slurp>(),
        Entry::of::<stat::StatModule>(),
        Entry::of::<tempfile::Tempfile>(),
        Entry::of::<template::Template>(),
        Entry::of::<unarchive::Unarchive>(),
    ]
}

/// The failure of an edit that may not create its file.
fn no_such_file(path: &Path, remedy: &str) -> Failure {
    Failure::new(format!("Path {} does not exist", path.display()))
        .remedy(remedy)
        .with("rc", 257)
}

/// Repeats `backup_file` under a module's older name for it, as empty text if there is no backup.
fn with_backup_as(name: &str, outcome: Outcome) -> Outcome {
    let backup = outcome.fields.get("backup_file").cloned();
    outcome.with(name, backup.unwrap_or_else(|| "".into()))
}

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
