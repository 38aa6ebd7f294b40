//! OpenStack security groups.

mod client;
mod config;
mod directory;
mod model;
mod modules;
mod tools;

use gatewright_api::{Entry, Suite};

pub fn suite() -> Suite {
    Suite {
        name: "openstack",
        summary: "Manage OpenStack security groups",
        modules: vec![
            Entry::of::<modules::SecurityGroup>(),
            Entry::of::<modules::SecurityGroupRule>(),
            Entry::of::<modules::SecurityGroupInfo>(),
            Entry::of::<modules::SecurityGroupRuleInfo>(),
        ],
        tools: vec![Entry::of::<tools::Export>(), Entry::of::<tools::Graph>()],
    }
}
