//! The real Keystone and Neutron that the tests share. Each test keeps to names of its own.

use std::sync::LazyLock;

use serde_json::Value as Json;

use crate::support::{Lab, Scratch};

pub(crate) static CLOUD: LazyLock<Lab> = LazyLock::new(Lab::openstack);

pub(crate) fn scratch() -> Scratch {
    Scratch::new().with(&CLOUD)
}

/// Runs the lab's script with the words of `line`.
#[track_caller]
pub(crate) fn lab(line: &str) -> String {
    CLOUD.ask(&line.split(' ').collect::<Vec<_>>())
}

/// A group's rules as the lab words them, which owes nothing to our own model.
#[track_caller]
pub(crate) fn rules(group: &str) -> Vec<String> {
    let listed = CLOUD.ask(&["rules", group]);
    let lines = listed.lines().skip(1).map(|line| line.trim().to_owned());
    lines.filter(|line| line != "none").collect()
}

/// An admin's request, which must succeed.
#[track_caller]
pub(crate) fn api(method: &str, path: &str, body: &Json) -> Json {
    let reply = CLOUD.ask(&["api", "admin", method, path, &body.to_string()]);
    assert!(reply.starts_with('2'), "{method} {path}: {reply}");
    serde_json::from_str(reply.split_once('\n').unwrap().1).unwrap_or_default()
}
