//! The transport through the binary, against real OpenSSH servers. Needs root, as the lab does.
#![cfg(test)]

#[path = "../support/mod.rs"]
pub mod support;

mod bastions;
mod escalation;
mod interruption;
mod logins;
mod sharing;
mod site;
mod synchronize;
