//! A loop that is taken as a batch ends as the plain loop does.

use std::sync::{Condvar, Mutex};
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use serde_json::{Value as Json, json};
use uuid::Uuid;

use crate::cluster::{Cluster, text};
use crate::support::Scratch;
use crate::support::proxy::{Fault, Moment, Proxy};

/// What became of each item: its `operation`, `ok` or `failed`.
fn play(scratch: &Scratch, variables: &Json) -> Vec<String> {
    scratch.write("items.json", variables.to_string());
    let playbook = include_str!("playbooks/loop.yml");
    scratch.play(playbook, "-e @items.json").succeeds();
    let results: Vec<Json> = serde_json::from_str(&scratch.read("results.json")).unwrap();
    let verdict = |result: &Json| {
        if result["failed"] == true {
            "failed".to_owned()
        } else {
            result["operation"].as_str().unwrap_or("ok").to_owned()
        }
    };
    results.iter().map(verdict).collect()
}

/// Which object an item names, how it does so, and what it asks for.
type Item = (u8, u8, u8);

fn policy(prefix: &str, (object, spelling, wish): Item) -> Json {
    let name = format!("{prefix}-{}{object}", if spelling == 0 { "P" } else { "p" });
    match wish {
        0 => json!({ "name": name, "state": "absent" }),
        1 => json!({ "name": name, "rules": "not { HCL" }),
        2 => json!({ "name": name, "rules": "operator = \"read\"" }),
        _ => json!({ "name": name }),
    }
}

fn token(prefix: &str, (object, spelling, wish): Item) -> Json {
    let id = |role: &str| {
        let name = format!("{prefix} {role} {object}");
        Uuid::new_v5(&Uuid::nil(), name.as_bytes()).to_string()
    };
    let mut item = json!({ "description": format!("{prefix} {object}") });
    match spelling {
        0 => item["accessor_id"] = id("accessor").into(),
        1 => item["secret_id"] = id("secret").into(),
        _ => {}
    }
    match wish {
        0 => item["state"] = "absent".into(),
        1 | 2 => item["policies"] = json!([{ "name": format!("{prefix}-p{wish}") }]),
        _ => {}
    }
    item
}

/// The verdicts of two runs, and the objects that they leave, under a prefix of their own.
fn outcome(cluster: &Cluster, items: &[Item], pause: f64) -> (Vec<String>, Vec<String>) {
    let prefix = Uuid::new_v4().simple().to_string();
    let (scratch, mut verdicts) = (cluster.scratch(), Vec::new());
    for items in [&items[..items.len() / 2], items] {
        let each = |make: fn(&str, Item) -> Json| {
            Json::from_iter(items.iter().map(|item| make(&prefix, *item)))
        };
        let variables = json!({ "policies": each(policy), "tokens": each(token), "pause": pause });
        verdicts.extend(play(&scratch, &variables));
    }
    let mut left = Vec::new();
    for listed in cluster.list("acl/policies") {
        if text(&listed["Name"]).starts_with(&prefix) {
            let policy = cluster.get(&format!("acl/policy/{}", text(&listed["ID"])));
            left.push(format!("{} {}", policy["Name"], policy["Rules"]));
        }
    }
    let tokens = cluster.list("acl/tokens").into_iter();
    let tokens = tokens.filter(|token| text(&token["Description"]).starts_with(&prefix));
    left.extend(tokens.map(|it| format!("{} {}", it["Description"], it["Policies"][0]["Name"])));
    left.sort();
    let left = left.iter().map(|line| line.replace(&prefix, ""));
    (verdicts, left.collect())
}

#[test]
fn a_batch_gives_the_results_and_the_state_of_a_plain_loop() {
    let cluster = Cluster::shared();
    let mut runner = TestRunner::new(ProptestConfig {
        cases: 10,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        max_shrink_iters: 30,
        ..ProptestConfig::default()
    });
    let items = prop::collection::vec((0..7_u8, 0..3_u8, 0..7_u8), 4..12);
    let compared = runner.run(&items, |items| {
        prop_assert_eq!(
            outcome(cluster, &items, 0.0),
            outcome(cluster, &items, 0.001)
        );
        Ok(())
    });
    compared.unwrap();
}

#[test]
fn an_item_that_takes_the_callers_rights_away_fails_the_later_ones() {
    let cluster = Cluster::shared();
    let caller = cluster.token_that_may("own-rights", "acl = \"write\"");
    let item = |name, rules| json!({ "name": name, "rules": rules, "token": caller });
    let items = [
        ("before", ""),
        ("own-rights", ""),
        ("before", ""),
        ("after", ""),
    ];
    let items = items.map(|(name, rules)| item(name, rules));
    let verdicts = play(&cluster.scratch(), &json!({ "policies": items }));
    assert_eq!(verdicts, ["create", "update", "failed", "failed"]);
}

#[test]
fn new_objects_are_on_their_way_together_and_cost_a_fixed_number_of_requests() {
    const COUNT: usize = 20;
    let cluster = Cluster::shared();
    // No policy is let through until all have been sent.
    let (arrived, all_here) = (Mutex::new(0), Condvar::new());
    let proxy = Proxy::start(&cluster.address, move |_, call, moment| {
        if !call.is("PUT /v1/acl/policy") || moment == Moment::Reply {
            return None;
        }
        let mut count = arrived.lock().unwrap();
        *count += 1;
        all_here.notify_all();
        let patience = Duration::from_secs(20);
        let waited = all_here.wait_timeout_while(count, patience, |count| *count < COUNT);
        waited.unwrap().1.timed_out().then_some(Fault::Error500)
    });
    let names = (0..COUNT).map(|number| format!("together-{number}"));
    let token =
        |name| json!({ "accessor_id": Uuid::new_v4().to_string(), "policies": [{ "name": name }] });
    let variables = json!({
        "policies": Json::from_iter(names.clone().map(|name| json!({ "name": name }))),
        "tokens": Json::from_iter(names.map(token)),
    });
    let scratch = cluster.scratch_through(&proxy.address);
    assert_eq!(play(&scratch, &variables), ["create"; 2 * COUNT]);
    // One question for the primary datacenter, one that names the cluster in the journal,
    // and the lock on the tokens.
    assert_eq!(proxy.calls().len(), 4 * COUNT + 2 + 2);
    assert_eq!(play(&scratch, &variables), ["ok"; 2 * COUNT]);
    assert_eq!(proxy.calls().len(), 6 * COUNT + 3 + 2);
}
