//! OpenStack security groups, and all that they live in.

mod access;
mod client;
mod config;
mod lookup;
mod model;
mod modules;
mod store;
mod tenant;
mod tools;

use gatewright_api::{Entry, Suite};

pub fn suite() -> Suite {
    let mut modules = vec![
        Entry::of::<modules::SecurityGroup>(),
        Entry::of::<modules::SecurityGroupRule>(),
        Entry::of::<modules::SecurityGroupInfo>(),
        Entry::of::<modules::SecurityGroupRuleInfo>(),
    ];
    modules.extend(tenant::modules());
    modules.extend([Entry::of::<access::Reach>(), Entry::of::<access::Audit>()]);
    Suite {
        name: "openstack",
        summary: "Manage OpenStack security groups, and the projects and networks that they live in",
        listings: tenant::listings::all(),
        modules,
        tools: vec![
            Entry::of::<tools::Export>(),
            Entry::of::<tools::Graph>(),
            Entry::of::<access::TakeSnapshot>(),
            Entry::of::<access::Diff>(),
        ],
        kinds: store::KINDS,
        connect: |arguments, context| Box::pin(store::reconnect(arguments, context)),
    }
}
