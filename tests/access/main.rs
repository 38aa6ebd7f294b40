//! Questions about access through the binary, and their proofs against the real servers.
#![cfg(test)]

#[path = "../support/mod.rs"]
pub mod support;

mod consul;
mod openstack;
