//! Reviewed plans, the journal and undo, against real servers.
#![cfg(test)]

#[path = "../support/mod.rs"]
pub mod support;

mod files;
mod history;
mod logins;
mod plans;
mod refusals;
mod servers;
mod sweep;
mod undo;
