//! Consul ACLs.

use gatewright_api::Suite;

pub fn suite() -> Suite {
    Suite {
        name: "consul",
        summary: "Manage Consul ACLs",
        modules: Vec::new(),
        tools: Vec::new(),
    }
}
