//! What `--check` predicts is what the real server then holds, for every module that writes.
//!
//! Each task of a playbook runs twice in a row. The first must change something, and the second
//! reads it back: through the overlay in the check, and from the server in the real run.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value as Json;

use crate::support::{Lab, Scratch};

const OPENSTACK: &str = include_str!("predictions/openstack.yml");
const CONSUL: &str = include_str!("predictions/consul.yml");
/// The tags of the playbooks. Each is checked against what the one before has left.
const STAGES: [&str; 3] = ["make", "change", "remove"];
/// They act each time, or once for all. Their checks have tests of their own.
const ACTIONS: [&str; 4] = [
    "consul_acl_bootstrap",
    "consul_agent_check",
    "consul_session",
    "consul_token_rotate",
];
/// What a server sets with every write, or in its own time.
const SERVERS_OWN: [&str; 8] = [
    "revision_number",
    "updated_at",
    "UpdatedAt",
    "status",
    "Hash",
    "ModifyIndex",
    "LockIndex",
    "index",
];

#[test]
fn every_cloud_module_that_writes_has_a_task_here() {
    let registry = Scratch::new().run(&["doc", "--json"]).succeeds().json();
    let writers = registry.as_array().unwrap().iter().filter(|module| {
        let has_command = module["command_examples"] != Json::Array(Vec::new());
        has_command && module["check_mode"] != "reads"
    });
    let names = BTreeSet::from_iter(writers.map(|module| module["name"].as_str().unwrap()));
    assert!(names.contains("security_group") && names.contains("consul_policy"));
    let has_task = |name: &&str| [OPENSTACK, CONSUL].concat().contains(&format!("{name}:"));
    let lacking = names.into_iter().filter(|name| !has_task(name));
    assert_eq!(Vec::from_iter(lacking), ACTIONS);
}

#[test]
fn openstack_holds_what_the_check_predicted() {
    let cloud = Lab::openstack();
    let writes = || cloud.ask(&["writes", "--all"]);
    check_then_run(&Scratch::new().with(&cloud), OPENSTACK, writes);
}

#[test]
fn consul_holds_what_the_check_predicted() {
    let cluster = Lab::consul(&[]);
    cluster.act("bootstrap", &[]);
    let token = std::fs::read_to_string(cluster.folder().join("token")).unwrap();
    let address = format!("127.0.0.1:{}", cluster.variable("LAB_CONSUL_PORT"));
    let scratch = Scratch::new().env("CONSUL_HTTP_ADDR", address);
    let scratch = scratch.env("CONSUL_HTTP_TOKEN", token.trim());
    let mut certificate = scratch.program("openssl");
    certificate.args(
        "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -subj /CN=lab -out ca.pem".split(' '),
    );
    scratch.finish(certificate, "").succeeds();
    let shown = ["policies", "roles", "tokens", "methods", "rules", "kv"];
    let contents = || shown.map(|what| cluster.act("show", &[what])).concat();
    check_then_run(&scratch, CONSUL, contents);
}

/// `state` gives text that any write to the server would change.
fn check_then_run(scratch: &Scratch, playbook: &str, state: impl Fn() -> String) {
    for stage in STAGES {
        let results = |flag: &str| {
            let ran = scratch.play(playbook, &format!("--output json --tags {stage} {flag}"));
            let mut events = ran.succeeds().json_lines();
            events.retain(|event| event["event"] == "item_finished");
            events
        };
        let before = state();
        let predicted = results("--check");
        assert_eq!(state(), before, "the check of `{stage}` wrote");
        let actual = results("");
        assert!(!actual.is_empty() && actual.len() == predicted.len());

        let mut ids = HashMap::new();
        for (predicted, actual) in predicted.iter().zip(&actual) {
            let task = format!(
                "{} on line {}",
                actual["task"]["action"], actual["task"]["line"]
            );
            let status = if actual["item"] == "first" {
                "changed"
            } else {
                "ok"
            };
            assert_eq!(
                [&predicted["status"], &actual["status"]],
                [status; 2],
                "{task}"
            );
            let (predicted, actual) = (&predicted["result"], &actual["result"]);
            assert!(
                holds(predicted, actual, &mut ids),
                "{task}\npredicted {predicted:#}\nactual {actual:#}"
            );
        }
    }
}

/// Whether `actual` has all that was predicted. Null predicts nothing, no secret is known, lists are sets, and a
/// planned ID stands for one real ID throughout.
fn holds(predicted: &Json, actual: &Json, ids: &mut HashMap<String, Json>) -> bool {
    match (predicted, actual) {
        (Json::Null, _) => true,
        (Json::String(_), Json::String(secret)) if secret == "********" => true,
        (Json::String(id), _) if id.starts_with("00000000-") => {
            ids.entry(id.clone()).or_insert_with(|| actual.clone()) == actual
        }
        (Json::Object(fields), _) => {
            let mut stated = fields
                .iter()
                .filter(|(name, _)| !SERVERS_OWN.contains(&name.as_str()));
            stated.all(|(name, value)| holds(value, &actual[name], ids))
        }
        (Json::String(text), Json::Null) => text.is_empty(),
        (Json::Array(items), Json::Null) => items.is_empty(),
        (Json::Array(items), Json::Array(held)) => {
            let mut is_held = |item: &Json| {
                let found = held.iter().find(|it| holds(item, it, &mut ids.clone()));
                found.is_some_and(|it| holds(item, it, ids))
            };
            items.len() == held.len() && items.iter().all(&mut is_held)
        }
        _ => predicted == actual,
    }
}
