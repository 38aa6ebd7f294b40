//! Consul ACLs.
//!
//! `kinds` declares what can be changed, and `store` reads and writes it. `objects` and `kv` plan
//! the changes, on the pure rules of `acl`. `bootstrap` is a state machine of its own.

mod access;
mod acl;
mod bootstrap;
mod export;
mod kinds;
mod kv;
mod listings;
mod modules;
mod objects;
mod rotation;
mod store;
mod token_file;

use gatewright_api::{Entry, Suite};

pub use kinds::ALL as KINDS;
use modules::info::{self, Info};
use objects::Manage;
use store::client;

pub fn suite() -> Suite {
    Suite {
        name: "consul",
        summary: "Manage Consul ACLs",
        listings: listings::all(),
        modules: vec![
            Entry::of::<modules::acl_bootstrap::AclBootstrap>(),
            Entry::of::<modules::agent_check::AgentCheck>(),
            Entry::of::<modules::agent_info::AgentInfo>(),
            Entry::of::<modules::agent_service::AgentService>(),
            Entry::of::<modules::agent_token::AgentToken>(),
            Entry::of::<access::Audit>(),
            Entry::of::<Manage<modules::auth_method::AuthMethod>>(),
            Entry::of::<Info<info::AuthMethods>>(),
            Entry::of::<Manage<modules::binding_rule::BindingRule>>(),
            Entry::of::<Info<info::BindingRules>>(),
            Entry::of::<Manage<modules::intention::Intention>>(),
            Entry::of::<modules::intention_check::IntentionCheck>(),
            Entry::of::<modules::kv::Kv>(),
            Entry::of::<modules::kv_info::KvInfo>(),
            Entry::of::<Manage<modules::policy::Policy>>(),
            Entry::of::<Info<info::Policies>>(),
            Entry::of::<Manage<modules::role::Role>>(),
            Entry::of::<Info<info::Roles>>(),
            Entry::of::<modules::session::Session>(),
            Entry::of::<Manage<modules::token::Token>>(),
            Entry::of::<Info<info::Tokens>>(),
            Entry::of::<modules::token_rotate::TokenRotate>(),
            Entry::of::<access::WhoCan>(),
        ],
        tools: vec![
            Entry::of::<access::Diff>(),
            Entry::of::<export::Export>(),
            Entry::of::<access::TakeSnapshot>(),
        ],
        kinds: &kinds::ALL,
        connect: |arguments, context| Box::pin(store::reconnect(arguments, context)),
    }
}
