//! Questions about access, through the binary.
#![cfg(test)]

#[path = "../support/mod.rs"]
pub mod support;

mod openstack;
