//! The Consul modules through the binary: against real agents (`CONSUL_BIN` picks the release), and
//! against the replies of newer releases.
#![cfg(test)]

#[path = "../support/mod.rs"]
pub mod support;

mod address;
mod bootstrap;
mod cluster;
mod crashes;
mod export;
mod faults;
mod federation;
mod intentions;
mod kv;
mod laws;
mod listings;
mod lockout;
mod loops;
mod newer_servers;
mod objects;
mod planning;
mod races;
mod remote;
mod role;
mod rotation;
mod signals;
mod tls;
mod transactions;
