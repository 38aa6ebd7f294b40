//! The host modules through the binary, on the SSH lab's nodes and in namespaces. Needs root.
#![cfg(test)]

#[path = "../support/mod.rs"]
pub mod support;

mod cost;
mod downloads;
mod interrupts;
mod loops;
mod odd_files;
mod reboot;
mod same_files;
mod site;
mod sweep;
