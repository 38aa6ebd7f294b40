//! What a check run predicts is what the server then holds, for every kind, on seeded random tasks.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value as Json, json};

use crate::cluster::{Cluster, JWT, SECRET, self_signed};
use crate::support::Scratch;

const NAMES: [&str; 3] = ["a", "b", "c"];
/// What only the server can know.
const UNPREDICTED: [&str; 19] = [
    "SourceNS",
    "DestinationNS",
    "SourceType",
    "DefaultPort",
    "Precedence",
    "CreatedAt",
    "UpdatedAt",
    "ID",
    "AccessorID",
    "SecretID",
    "Hash",
    "CreateTime",
    "CreateIndex",
    "ModifyIndex",
    "LockIndex",
    "Node",
    "NodeChecks",
    "ServiceChecks",
    "Checks",
];

/// Writes tasks that link only to what exists, as the server refuses any other.
struct Author {
    existing: BTreeSet<(&'static str, &'static str)>,
    config: Json,
}

impl Author {
    fn links(&self, kind: &'static str, choice: usize) -> Json {
        let chosen = NAMES.iter().enumerate().filter(|(place, name)| {
            choice >> place & 1 == 1 && self.existing.contains(&(kind, **name))
        });
        chosen
            .map(|(_, name)| json!({ "name": name.to_uppercase() }))
            .collect()
    }

    fn task(&mut self, (kind, name, choice): (&'static str, &'static str, usize)) -> Json {
        let (is_present, text) = (choice < 24, ["", "x", "y"][choice % 3]);
        let services =
            json!([{ "service_name": "web", "datacenters": ["dc1"] }, { "service_name": name }]);
        let mut arguments = match kind {
            "policy" => {
                json!({ "name": name, "rules": format!("# {text}"), "valid_datacenters": vec!["dc1"; choice % 2] })
            }
            "role" => {
                json!({ "name": name, "description": text, "policies": self.links("policy", choice) })
            }
            "token" if choice % 4 == 0 => json!({ "description": name }),
            "token" => json!({
                "accessor_id": accessor(name), "service_identities": services,
                "policies": self.links("policy", choice), "roles": self.links("role", choice / 2),
            }),
            "binding_rule" if self.existing.contains(&("auth_method", name)) => {
                json!({ "name": "rule", "auth_method": name, "description": text, "bind_type": "role", "bind_name": name })
            }
            "kv" => {
                json!({ "key": (["k/", "k/a", "k/b"][choice % 3]), "value": name, "flags": choice % 2, "recurse": choice % 2 == 0 })
            }
            "intention" => {
                json!({ "source": name, "destination": "db", "action": (["allow", "deny"][choice % 2]), "description": text })
            }
            "agent_token" => {
                json!({ "type": "agent_recovery", "secret": format!("{SECRET}{text}") })
            }
            "session" => {
                return json!({ "consul_session": { "name": name, "delay": choice, "ttl": 3600 } });
            }
            _ => return self.method(name, text, is_present),
        };
        arguments["state"] = self.state(kind, name, is_present);
        json!({ format!("consul_{kind}"): arguments })
    }

    fn method(&mut self, name: &'static str, text: &str, is_present: bool) -> Json {
        let state = self.state("auth_method", name, is_present);
        json!({ "consul_auth_method": { "name": name, "type": "kubernetes", "description": text, "config": self.config, "state": state } })
    }

    fn state(&mut self, kind: &'static str, name: &'static str, is_present: bool) -> Json {
        self.existing.remove(&(kind, name));
        self.existing.extend(is_present.then_some((kind, name)));
        if is_present { "present" } else { "absent" }.into()
    }
}

fn accessor(name: &str) -> String {
    format!("7c0e9a10-0000-4000-8000-00000000000{name}")
}

/// Tasks that return each object as it is, and write nothing.
fn probes() -> Vec<Json> {
    let mut probes = vec![
        json!({ "consul_kv": { "key": "k/", "recurse": true } }),
        json!({ "consul_session": { "state": "list" } }),
        json!({ "consul_agent_token": { "type": "agent_recovery", "secret": SECRET } }),
    ];
    for name in NAMES {
        probes.extend([
            json!({ "consul_token": { "description": name } }),
            json!({ "consul_token": { "accessor_id": accessor(name) } }),
            json!({ "consul_intention": { "source": name, "destination": "db" } }),
            json!({ "consul_role": { "name": name } }),
            json!({ "consul_policy": { "name": name } }),
            json!({ "consul_binding_rule": { "name": "rule", "auth_method": name } }),
            json!({ "consul_auth_method": { "name": name } }),
        ]);
    }
    for probe in &mut probes {
        probe["check_mode"] = true.into();
        probe["ignore_errors"] = true.into();
    }
    probes
}

fn comparable(value: &Json) -> Json {
    match value {
        Json::Object(fields) => {
            let is_kept = |(name, value): &(&String, &Json)| {
                let is_noise = ["index", "session_id", "invocation", "warnings", "diff"]
                    .contains(&name.as_str());
                !is_noise
                    && !UNPREDICTED.contains(&name.as_str())
                    && !gatewright_api::store::is_blank(value)
            };
            let mut kept = Json::from_iter(
                fields
                    .iter()
                    .filter(is_kept)
                    .map(|(name, value)| (name.clone(), comparable(value))),
            );
            kept.sort_all_objects();
            kept
        }
        Json::Array(items) => {
            let mut items = Vec::from_iter(items.iter().map(comparable));
            items.sort_by_key(Json::to_string);
            items.into()
        }
        other => other.clone(),
    }
}

fn results(scratch: &Scratch, tasks: &[Json], flags: &str) -> Vec<Json> {
    let names = Vec::from_iter((0..tasks.len()).map(|number| format!("r{number}")));
    let mut tasks = tasks.to_vec();
    for (task, name) in tasks.iter_mut().zip(&names) {
        task["register"] = name.as_str().into();
    }
    let content = format!("{{{{ [{}] | to_json }}}}", names.join(", "));
    tasks.push(json!({ "copy": { "content": content, "dest": scratch.path("results.json") }, "check_mode": false }));
    let playbook = json!([{ "hosts": "localhost", "gather_facts": false, "tasks": tasks }]);
    scratch.play(&playbook.to_string(), flags).succeeds();
    let results: Vec<Json> = serde_json::from_str(&scratch.read("results.json")).unwrap();
    results.iter().map(comparable).collect()
}

#[test]
fn the_server_holds_what_the_check_run_predicted() {
    let cluster = Cluster::bootstrapped();
    let scratch = cluster.scratch();
    let host = format!("https://{}", cluster.address);
    let mut author = Author {
        existing: BTreeSet::new(),
        config: json!({ "Host": host, "CACert": self_signed(&scratch, "ca"), "ServiceAccountJWT": JWT }),
    };
    // A cluster has one bootstrap, whose prediction `planning` tests.
    let kinds = gatewright_consul::KINDS
        .iter()
        .filter(|kind| kind.name != "bootstrap");
    let kinds = Vec::from_iter(kinds.map(|kind| if kind.name == "key" { "kv" } else { kind.name }));
    let choices = (
        prop::sample::select(kinds),
        prop::sample::select(&NAMES[..]),
        0..32_usize,
    );
    let mut seeded = TestRunner::deterministic();
    for round in 0..6 {
        let mut next = || author.task(choices.new_tree(&mut seeded).unwrap().current());
        let tasks = Vec::from_iter((0..40).map(|_| next()).chain(probes()));
        let predicted = results(&scratch, &tasks, "--check");
        let real = results(&scratch, &tasks, "");
        for ((task, predicted), real) in tasks.iter().zip(predicted).zip(real) {
            assert_eq!(predicted, real, "round {round}: {task}");
        }
    }
}
