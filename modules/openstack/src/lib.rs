//! OpenStack security groups.

use gatewright_api::Suite;

pub fn suite() -> Suite {
    Suite {
        name: "openstack",
        summary: "Manage OpenStack security groups",
        modules: Vec::new(),
        tools: Vec::new(),
    }
}
