//! A loop that is taken as a batch ends as the plain loop does.

use std::collections::BTreeSet;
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
fn an_item_that_empties_the_callers_role_fails_the_later_ones() {
    let cluster = Cluster::shared();
    cluster.token_that_may("by-role", "acl = \"write\"");
    let links = json!([{ "Name": "by-role" }]);
    for name in ["role-before", "role-own", "role-after"] {
        cluster.put("acl/role", json!({ "Name": name, "Policies": links }));
    }
    let caller = cluster.put("acl/token", json!({ "Roles": [{ "Name": "role-own" }] }));
    let item = |name| json!({ "name": name, "policies": [], "token": caller["SecretID"] });
    let items = ["role-before", "role-own", "role-after"].map(item);
    let verdicts = play(&cluster.scratch(), &json!({ "roles": items }));
    assert_eq!(verdicts, ["update", "update", "failed"]);
}

#[test]
fn services_that_are_registered_in_a_loop_see_the_earlier_items() {
    let cluster = Cluster::shared();
    let playbook = "
- hosts: localhost
  gather_facts: false
  tasks:
    - consul_agent_service: {name: 'looped-{{ item.0 }}', state: '{{ item.1 }}'}
      loop: [[a, present], [b, present], [a, present], [b, absent], [c, absent]]
      register: done
    - assert:
        that: done.results | map(attribute='changed') == [true, true, false, true, false]
";
    cluster.scratch().play(playbook, "").succeeds();
    let services = cluster.get("agent/services");
    assert!(services["looped-a"].is_object() && services["looped-b"].is_null());
}

const COUNT: usize = 20;

/// Lets no write to a policy through until `COUNT` have been sent.
fn waiting_for_all_policies(cluster: &Cluster) -> Proxy {
    let (arrived, all_here) = (Mutex::new(0), Condvar::new());
    Proxy::start(&cluster.address, move |_, call, moment| {
        let is_write = call.method() != "GET" && call.path().starts_with("/v1/acl/policy");
        if !is_write || moment == Moment::Reply {
            return None;
        }
        let mut count = arrived.lock().unwrap();
        *count += 1;
        all_here.notify_all();
        let patience = Duration::from_secs(20);
        let waited = all_here.wait_timeout_while(count, patience, |count| *count < COUNT);
        waited.unwrap().1.timed_out().then_some(Fault::Error500)
    })
}

#[test]
fn creations_updates_and_removals_in_any_order_go_together_and_can_be_undone() {
    let cluster = Cluster::bootstrapped();
    let (mut items, mut expected, mut links) = (Vec::new(), Vec::new(), Vec::new());
    for (number, operation) in (0..COUNT).zip(["remove", "create", "update"].repeat(COUNT)) {
        let name = format!("mixed-{number:02}");
        if operation != "create" {
            cluster.put("acl/policy", json!({ "Name": name }));
            links.push(json!({ "Name": name }));
        }
        let state = if operation == "remove" {
            "absent"
        } else {
            "present"
        };
        items.push(json!({ "name": name, "state": state, "rules": "operator = \"read\"" }));
        expected.push(operation);
    }
    let holder = cluster.put("acl/token", json!({ "Policies": links }));
    let linked = || {
        let token = cluster.get(&format!("acl/token/{}", text(&holder["AccessorID"])));
        let links = token["Policies"].as_array().unwrap().iter();
        BTreeSet::from_iter(links.map(|link| text(&link["Name"])))
    };
    let at_first = linked();

    let proxy = waiting_for_all_policies(&cluster);
    let scratch = cluster.scratch_through(&proxy.address);
    assert_eq!(play(&scratch, &json!({ "policies": items })), expected);
    assert_eq!(proxy.count("GET /v1/acl/tokens"), 1);
    assert_eq!(linked().len(), 6);
    scratch.run_line("undo").succeeds();
    assert_eq!(linked(), at_first);
}

#[test]
fn a_lost_answer_in_a_batch_of_updates_fails_no_item() {
    let cluster = Cluster::shared();
    let names = Vec::from_iter((0..COUNT).map(|number| format!("lossy-{number}")));
    let policies = |rules: &str| {
        let items = names.iter().map(|it| json!({ "name": it, "rules": rules }));
        json!({ "policies": Json::from_iter(items) })
    };
    play(&cluster.scratch(), &policies(""));
    let proxy = Proxy::start(&cluster.address, |number, call, moment| {
        let is_due = call.method() == "PUT" && number % 3 == 0 && moment == Moment::Reply;
        is_due.then_some(Fault::Reset)
    });
    let scratch = cluster.scratch_through(&proxy.address);
    let updated = play(&scratch, &policies("operator = \"read\""));
    assert_eq!(updated, ["update"; COUNT]);
    let writes = proxy.calls().into_iter().filter(|it| it.method() == "PUT");
    assert_eq!(writes.count(), COUNT);
}

#[test]
fn hosts_that_each_loop_over_tokens_share_one_list_of_them() {
    let cluster = Cluster::bootstrapped();
    let playbook = "
- hosts: all
  gather_facts: false
  tasks:
    - consul_token: {description: '{{ item }} of {{ inventory_hostname }}'}
      loop: [agent, default]
";
    // The agent's own writes may come between ours, and each then costs a list.
    for most_lists in [10, 1] {
        let proxy = Proxy::recording(&cluster.address);
        let scratch = cluster.scratch_through(&proxy.address);
        scratch.write("hosts", "node[1:60] ansible_connection=local");
        scratch.play(playbook, "-i hosts").succeeds();
        assert!(proxy.count("GET /v1/acl/tokens") <= most_lists);
    }
    assert_eq!(cluster.list("acl/tokens").len(), 2 + 120);
}

#[test]
fn new_objects_are_on_their_way_together_and_cost_a_fixed_number_of_requests() {
    // Not the shared one, where waiting for another test's lock on tokens would cost requests.
    let cluster = Cluster::bootstrapped();
    let proxy = waiting_for_all_policies(&cluster);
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

#[test]
fn a_lookup_sees_the_key_as_the_earlier_items_left_it() {
    let cluster = Cluster::shared();
    let playbook = r#"
- hosts: localhost
  gather_facts: false
  vars:
    key: loop-with-lookup
    now: >-
      {{ lookup('community.general.consul_kv', key,
                url='http://ADDRESS', token=lookup('env', 'CONSUL_HTTP_TOKEN')) }}
  tasks:
    - consul_kv: {key: "{{ key }}", value: "{{ item }}"}
      loop: [first, second, start]
      failed_when: now != item
    - consul_kv: {key: "{{ key }}", value: "{{ now }},{{ item }}"}
      loop: [a, b, c]
    - assert: {that: "now == 'start,a,b,c'"}
"#;
    let playbook = playbook.replace("ADDRESS", &cluster.address);
    cluster.scratch().play(&playbook, "").succeeds();
}
