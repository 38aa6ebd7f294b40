//! The commands and the reports, through the binary.
#![cfg(test)]

#[path = "../support/mod.rs"]
pub mod support;

mod entry;
