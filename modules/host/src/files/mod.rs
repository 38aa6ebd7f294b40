//! Modules for files. `disk` does their I/O, and `text` holds their edits as pure functions.

pub(crate) mod disk;

use gatewright_api::Entry;

pub(crate) fn modules() -> Vec<Entry> {
    Vec::new()
}

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
