//! The transport through the binary, against real OpenSSH servers. Needs root, as the lab does.
#![cfg(test)]

#[path = "../support/mod.rs"]
pub mod support;

mod bastions;
mod controller;
mod escalation;
mod failures;
mod interruption;
mod logins;
mod sharing;
mod site;
mod synchronize;
