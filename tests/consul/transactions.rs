//! A loop of keys goes in transactions, and ends as the plain loop does.

use std::sync::atomic::{AtomicBool, Ordering};

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use serde_json::{Value as Json, json};
use uuid::Uuid;

use crate::cluster::{Cluster, text};
use crate::support::Scratch;
use crate::support::proxy::{Proxy, QUICK_FAULTS};

const TRANSACTION: &str = "PUT /v1/txn";

fn play(scratch: &Scratch, variables: &Json, flags: &str) -> Vec<Json> {
    scratch.write("items.json", variables.to_string());
    let playbook = include_str!("playbooks/kv_loop.yml");
    let flags = format!("-e @items.json {flags}");
    scratch.play(playbook, &flags).succeeds();
    serde_json::from_str(&scratch.read("results.json")).unwrap()
}

fn verdicts(results: &[Json]) -> Vec<&'static str> {
    let verdict = |result: &Json| {
        if result["failed"] == true {
            "failed"
        } else if result["changed"] == true {
            "changed"
        } else {
            "ok"
        }
    };
    results.iter().map(verdict).collect()
}

/// Variables for `count` keys below `prefix`, each with these further parameters.
fn numbered(prefix: &str, count: usize, parameters: &Json) -> Json {
    let item = |number| {
        let mut item = parameters.clone();
        item["key"] = format!("{prefix}/{number:03}").into();
        item
    };
    json!({ "keys": Json::from_iter((0..count).map(item)) })
}

/// The entries below `prefix`, by key. A key for the folder keeps the list from being a 404.
fn stored(cluster: &Cluster, prefix: &str) -> Vec<Json> {
    cluster.put(&format!("kv/{prefix}/"), json!(0));
    cluster.list(&format!("kv/{prefix}/?recurse")).split_off(1)
}

fn item(prefix: &str, session: &str, (number, wish): (u8, u8)) -> Json {
    let key = format!("{prefix}/{}/{number}", number % 2);
    match wish {
        0 | 1 => json!({ "key": key, "state": "absent" }),
        2 => json!({ "key": key }),
        3 => json!({ "key": key, "value": "first", "cas": 0 }),
        4 => json!({ "key": key, "value": "", "flags": 7 }),
        5 => json!({ "key": format!("{prefix}/1/"), "state": "absent", "recurse": true }),
        6 => json!({ "key": key, "state": "acquire", "session": session }),
        7 => json!({ "key": format!("denied/{prefix}"), "value": "no" }),
        _ => json!({ "key": key, "value": format!("é {}", wish % 2) }),
    }
}

#[test]
fn a_batch_of_keys_gives_the_results_and_the_state_of_a_plain_loop() {
    let cluster = Cluster::shared();
    let rules = r#"key_prefix "" { policy = "write" } key_prefix "denied/" { policy = "read" }"#;
    let caller = cluster.token_that_may("all-but-denied", rules);
    let session = text(&cluster.put("session/create", json!({}))["ID"]);
    let outcome = |items: &[(u8, u8)], pause: f64| {
        let prefix = Uuid::new_v4().to_string();
        let scratch = cluster.scratch().env("CONSUL_HTTP_TOKEN", &caller);
        let mut lines = Vec::new();
        let half = &items[..items.len() / 2];
        for (items, only_checks) in [(half, false), (items, true), (items, false)] {
            let keys = Json::from_iter(items.iter().map(|it| item(&prefix, &session, *it)));
            let variables = json!({ "keys": keys, "pause": pause, "only_checks": only_checks });
            let results = play(&scratch, &variables, "");
            lines.extend(verdicts(&results).into_iter().map(str::to_owned));
            lines.extend(results.iter().map(|result| describe(&result["data"])));
        }
        lines.extend(stored(cluster, &prefix).iter().map(describe));
        Vec::from_iter(lines.iter().map(|line| line.replace(&prefix, "")))
    };
    let mut runner = TestRunner::new(ProptestConfig {
        cases: 12,
        rng_seed: RngSeed::Fixed(21),
        failure_persistence: None,
        max_shrink_iters: 30,
        ..ProptestConfig::default()
    });
    let items = prop::collection::vec((0..8_u8, 0..14_u8), 6..16);
    let compared = runner.run(&items, |items| {
        prop_assert_eq!(outcome(&items, 0.0), outcome(&items, 0.001));
        Ok(())
    });
    compared.unwrap();
}

fn describe(entry: &Json) -> String {
    let fields = ["Key", "Value", "Flags", "Session", "LockIndex"];
    fields.map(|field| entry[field].to_string()).join(" ")
}

#[test]
fn keys_are_made_changed_and_removed_in_the_loops_order_and_64_to_a_request() {
    let cluster = Cluster::shared();
    for (parameters, left) in [
        (json!({ "value": "old" }), 150),
        (json!({ "value": "new" }), 150),
        (json!({ "state": "absent" }), 0),
    ] {
        let proxy = Proxy::recording(&cluster.address);
        let scratch = cluster.scratch_through(&proxy.address);
        let results = play(&scratch, &numbered("ordered", 150, &parameters), "");
        assert_eq!(verdicts(&results), ["changed"; 150]);
        assert_eq!(proxy.count(TRANSACTION), 3);
        // A read of each key, and the question that names the cluster in the journal.
        assert_eq!(proxy.calls().len(), 150 + 3 + 1);
        let entries = stored(cluster, "ordered");
        assert_eq!(entries.len(), left);
        assert!(entries.is_sorted_by_key(|entry| entry["ModifyIndex"].as_u64()));
        for (entry, result) in entries.iter().zip(&results) {
            assert_eq!(result["data"]["ModifyIndex"], entry["ModifyIndex"]);
            assert_eq!(result["index"], entry["ModifyIndex"].to_string());
            assert_eq!(result["data"]["Value"], parameters["value"]);
        }
    }
}

#[test]
fn a_transaction_that_is_lost_or_loses_its_answer_is_made_once() {
    let cluster = Cluster::shared();
    for (fault, moment) in QUICK_FAULTS {
        let has_struck = AtomicBool::new(false);
        let proxy = Proxy::start(&cluster.address, move |_, call, now| {
            let is_due = call.is(TRANSACTION) && now == moment;
            (is_due && !has_struck.swap(true, Ordering::Relaxed)).then_some(fault)
        });
        let prefix = Uuid::new_v4().to_string();
        // With `cas`, a second write would be declined.
        let keys = numbered(&prefix, 70, &json!({ "value": "once", "cas": 0 }));
        let results = play(&cluster.scratch_through(&proxy.address), &keys, "");
        assert_eq!(verdicts(&results), ["changed"; 70], "{fault:?} {moment:?}");
        let entries = stored(cluster, &prefix);
        assert_eq!(entries.len(), 70);
        assert!(entries.is_sorted_by_key(|entry| entry["CreateIndex"].as_u64()));
    }
}

#[test]
fn a_key_that_a_rival_or_the_rights_refuse_does_not_stop_the_others() {
    let cluster = Cluster::shared();
    let rules = r#"key_prefix "part/" { policy = "write" } key "part/001" { policy = "read" }"#;
    let caller = cluster.token_that_may("all-but-one", rules);
    let proxy = Proxy::start(&cluster.address, move |_, call, _| {
        if call.is(TRANSACTION) {
            cluster.put("kv/part/003", json!(3));
        }
        None
    });
    let scratch = cluster.scratch_through(&proxy.address);
    let keys = numbered("part", 5, &json!({ "value": "1", "cas": 0 }));
    let results = play(&scratch.env("CONSUL_HTTP_TOKEN", caller), &keys, "");
    let expected = ["changed", "failed", "changed", "ok", "changed"];
    assert_eq!(verdicts(&results), expected);
    assert!(text(&results[1]["msg"]).contains("Permission denied"));
    assert_eq!(stored(cluster, "part").len(), 4);
    assert_eq!(cluster.get("kv/part/003?raw"), 3);
}

#[test]
fn values_that_are_too_large_for_one_transaction_take_several() {
    let cluster = Cluster::shared();
    let proxy = Proxy::recording(&cluster.address);
    let keys = numbered("large", 8, &json!({ "value": "x".repeat(80_000) }));
    let results = play(&cluster.scratch_through(&proxy.address), &keys, "");
    assert_eq!(verdicts(&results), ["changed"; 8]);
    assert_eq!(proxy.count(TRANSACTION), 4);
    assert_eq!(stored(cluster, "large").len(), 8);
}

#[test]
fn a_transaction_is_held_to_its_plan_and_can_be_undone() {
    let cluster = Cluster::shared();
    let (scratch, keys) = (
        cluster.scratch(),
        numbered("planned", 5, &json!({ "value": "1" })),
    );
    play(&scratch, &keys, "--check --save-plan keys.plan");
    assert_eq!(stored(cluster, "planned").len(), 0);
    let results = play(&scratch, &keys, "--plan keys.plan");
    assert_eq!(verdicts(&results), ["changed"; 5]);
    assert_eq!(stored(cluster, "planned").len(), 5);
    scratch.run_line("undo").succeeds();
    assert_eq!(stored(cluster, "planned").len(), 0);
}
