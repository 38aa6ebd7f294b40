//! One file for each module: its parameters, its help, and the way to its work.

pub(crate) mod acl_bootstrap;
pub(crate) mod agent_check;
pub(crate) mod agent_info;
pub(crate) mod agent_service;
pub(crate) mod agent_token;
pub(crate) mod auth_method;
pub(crate) mod binding_rule;
pub(crate) mod info;
pub(crate) mod intention;
pub(crate) mod intention_check;
pub(crate) mod kv;
pub(crate) mod kv_info;
pub(crate) mod policy;
mod registration;
pub(crate) mod role;
pub(crate) mod session;
pub(crate) mod token;
pub(crate) mod token_rotate;

use gatewright_api::{About, CheckMode, Failure, Result};

use crate::acl::parse_duration;

pub(crate) const UNGROUPED: About = About {
    collection: "community.general",
    environment_prefix: Some("CONSUL_"),
    ..About::BUILTIN
};

/// For the modules that `group/community.general.consul` covers in `module_defaults`.
const GROUPED: About = About {
    groups: &["community.general.consul"],
    ..UNGROUPED
};

/// For the modules that only read. Most are our own.
pub(crate) const READING: About = About {
    collection: "gatewright.cloud",
    check_mode: CheckMode::Reads,
    ..GROUPED
};

/// In Ansible the group leaves out the bootstrap and `consul_kv`. Here they take from it the way to
/// the agent, or else `CONSUL_HTTP_ADDR` could lead them to another cluster than the other tasks.
const CONNECTION: [&str; 9] = [
    "token",
    "host",
    "port",
    "scheme",
    "validate_certs",
    "ca_path",
    "client_cert",
    "client_key",
    "api_timeout",
];

const OPERATION: (&str, &str) = ("operation", "When changed: `create`, `update` or `remove`.");

fn duration(parameter: &str, text: Option<String>) -> Result<Option<String>> {
    match text {
        Some(text) if parse_duration(&text).is_none() => Err(Failure::new(format!(
            "`{parameter}` must be a duration, not '{text}'"
        ))
        .remedy("give a number with a unit, as in 90s, 15m or 1h30m")
        .parameter(parameter)),
        text => Ok(text),
    }
}
