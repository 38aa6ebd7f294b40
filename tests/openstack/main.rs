//! The OpenStack modules through the binary: against real Keystone and Neutron, and against a
//! stand-in for what those cannot be made to do.
#![cfg(test)]

#[path = "../support/mod.rs"]
pub mod support;

mod adoption;
mod batches;
mod commands;
mod credentials;
mod errors;
mod fake;
mod faults;
mod listings;
mod logins;
mod lost_answers;
mod planning;
mod quotas;
mod races;
mod real;
mod remote;
mod tenant_loops;

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use serde_json::{Value as Json, json};

/// The same `count` values on every run.
fn samples<S: Strategy>(strategy: S, count: usize) -> Vec<S::Value> {
    let mut runner = TestRunner::deterministic();
    let sample = |_| strategy.new_tree(&mut runner).unwrap().current();
    (0..count).map(sample).collect()
}

/// A playbook of these tasks, which use `cloud` unless they name another.
fn playbook(cloud: &str, tasks: impl Into<Json>) -> String {
    let play = json!({
        "hosts": "localhost",
        "gather_facts": false,
        "module_defaults": { "group/openstack.cloud.openstack": { "cloud": cloud } },
        "tasks": tasks.into(),
    });
    format!("{:#}", json!([play]))
}

fn group_task(arguments: Json) -> Json {
    json!({ "openstack.cloud.security_group": arguments })
}

fn rule_task(arguments: Json) -> Json {
    json!({ "openstack.cloud.security_group_rule": arguments })
}

fn tcp(port: u16) -> Json {
    json!({ "protocol": "tcp", "port_range_min": port, "port_range_max": port })
}

/// `base` with the fields of `more`.
fn with(mut base: Json, more: Json) -> Json {
    let more = more.as_object().unwrap().clone();
    base.as_object_mut().unwrap().extend(more);
    base
}
