//! What the tests through the binary share. Each test binary declares it as
//! `#[path = "../support/mod.rs"] pub mod support;`.
#![cfg(test)]

pub mod http;
mod lab;
mod port;
pub mod proxy;
mod ran;
mod scratch;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use lab::{Lab, ansible_folder};
pub use ran::Ran;
pub use scratch::Scratch;

pub const BINARY: &str = env!("CARGO_BIN_EXE_gatewright");

/// A path in the checkout.
pub fn project_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

/// Waits until `holds`, and fails the test after a limit that suits a busy machine.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}
