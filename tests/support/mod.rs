//! What the tests through the binary share. Each test binary declares it as
//! `#[path = "../support/mod.rs"] pub mod support;`.
#![cfg(test)]

pub mod http;
mod lab;
pub mod proxy;
mod ran;
mod scratch;

use std::path::{Path, PathBuf};

pub use lab::{Lab, ansible_folder};
pub use ran::Ran;
pub use scratch::Scratch;

pub const BINARY: &str = env!("CARGO_BIN_EXE_gatewright");

/// A path in the checkout.
pub fn project_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}
