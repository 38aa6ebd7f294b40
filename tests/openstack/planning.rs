//! Against the real servers: a check predicts the run, and every run converges.

use std::collections::BTreeSet;

use proptest::sample::{Index, subsequence};
use serde_json::{Value as Json, json};

use crate::real::{self, lab, rules};
use crate::{group_task, playbook, samples, tcp, with};

/// Each group's fields and rules, with names in place of IDs.
fn contents(groups: &str) -> Vec<(Json, BTreeSet<String>)> {
    const OF_GROUP: [&str; 5] = ["name", "description", "stateful", "tags", "is_shared"];
    const OF_RULE: [&str; 6] = [
        "direction",
        "ethertype",
        "protocol",
        "port_range_min",
        "port_range_max",
        "remote_ip_prefix",
    ];
    let groups: Vec<Json> = serde_json::from_str(groups).unwrap();
    let content = |group: &Json| {
        let line = |rule: &Json| {
            let remote = groups.iter().find(|it| it["id"] == rule["remote_group_id"]);
            let is_own = rule["project_id"] == group["project_id"];
            json!([
                OF_RULE.map(|it| &rule[it]),
                remote.map(|it| &it["name"]),
                is_own
            ])
            .to_string()
        };
        let rules = group["security_group_rules"].as_array().unwrap().iter();
        (
            json!(OF_GROUP.map(|it| &group[it])),
            rules.map(line).collect(),
        )
    };
    groups.iter().map(content).collect()
}

#[test]
fn a_check_on_an_empty_cloud_shows_what_the_real_run_then_does() {
    let scratch = real::scratch();
    let play = include_str!("plan.yml");
    let check = scratch.play(play, "--check --diff").succeeds();
    assert!(lab("groups plan-").ends_with("none\n"));
    let real = scratch.play(play, "--diff").succeeds();
    let story = |text: &str| text.replace(" [CHECK MODE]", "").replace('*', "");
    // Only a check ends with a summary.
    let (checked, _) = check.stdout.split_once("12 to add, 1 to change").unwrap();
    assert_eq!(story(checked), story(&real.stdout));
    assert_eq!(check.stderr, real.stderr);
    let [predicted, held] = ["predicted.json", "held.json"].map(|it| contents(&scratch.read(it)));
    assert_eq!((held.len(), &predicted), (4, &held));
    check
        .says("+ ingress tcp 8300-8302 from beta/plan-clients")
        .says("deleting beta/plan-old also deletes rules of alpha/plan-servers")
        .says("- ingress udp from beta/plan-old");
    assert_eq!(
        rules("alpha/plan-servers"),
        [
            "ingress IPv4 tcp 8300-8302 from group:beta/plan-clients",
            "ingress IPv4 tcp 8500 from group:beta/plan-clients",
            "ingress IPv4 udp 8301 from group:alpha/plan-servers",
        ]
    );
}

#[test]
fn one_checked_task_in_a_real_run_leaves_no_trace() {
    let task = group_task(json!({ "name": "trace-web" }));
    let tasks = [with(task.clone(), json!({ "check_mode": true })), task];
    let ran = real::scratch()
        .play(&playbook("alpha", tasks), "")
        .succeeds();
    assert_eq!(ran.recap("localhost", "changed"), 2);
    assert_eq!(rules("alpha/trace-web").len(), 2);
}

/// Rules as the lab words them, each with the ways to ask for it.
fn catalogue() -> Vec<(&'static str, Vec<Json>)> {
    let from = |prefix| with(tcp(22), json!({ "remote_ip_prefix": prefix }));
    let v6 = |protocol| json!({ "ether_type": "IPv6", "protocol": protocol });
    let udp = |min, max| json!({ "protocol": 17, "port_range_min": min, "port_range_max": max });
    vec![
        (
            "ingress IPv4 tcp 22 from anywhere",
            vec![tcp(22), from("0.0.0.0/0")],
        ),
        (
            "ingress IPv4 tcp 22 from 10.1.0.0/16",
            vec![from("10.1.2.3/16"), from("10.1.0.0/255.255.0.0")],
        ),
        (
            "ingress IPv4 udp from anywhere",
            vec![json!({ "protocol": "UDP" }), udp(1, 65535), udp(-1, -1)],
        ),
        ("ingress IPv4 udp 1-1023 from anywhere", vec![udp(1, 1023)]),
        (
            "ingress IPv6 ipv6-icmp from anywhere",
            vec![v6("icmp"), v6("58"), v6("icmpv6")],
        ),
        (
            "ingress IPv4 icmp type=0 from anywhere",
            vec![json!({ "protocol": "icmp", "port_range_min": 0 })],
        ),
        (
            "egress IPv4 any to anywhere",
            vec![
                json!({ "direction": "egress" }),
                json!({ "direction": "egress", "protocol": 0 }),
            ],
        ),
        (
            "ingress IPv4 any from group:walk/walk-web",
            vec![json!({ "remote_group": "walk-web" })],
        ),
    ]
}

#[test]
fn each_of_a_random_sequence_of_states_is_reached_in_one_run() {
    lab("add-project walk");
    // Room for `default` and the longest list, but not for an old and a new list together.
    lab("quota walk security_group_rule=9");
    let scratch = real::scratch();
    let choices = proptest::arbitrary::any::<([Index; 5], [bool; 5], bool)>();
    for (list, (spellings, notes, stateful)) in
        samples((subsequence(catalogue(), 2..=5), choices), 8)
    {
        let (mut asked, mut expected) = (Vec::new(), BTreeSet::new());
        for (((line, ways), spelling), is_noted) in list.iter().zip(spellings).zip(notes) {
            let (note, shown) = if is_noted {
                ("note", " \"note\"")
            } else {
                ("", "")
            };
            asked.push(with(
                spelling.get(ways).clone(),
                json!({ "description": note }),
            ));
            expected.insert(format!("{line}{shown}"));
        }
        let task = group_task(json!({
            "project": "walk", "name": "walk-web", "stateful": stateful,
            "security_group_rules": asked,
        }));
        let again = with(
            task.clone(),
            json!({ "register": "it", "failed_when": "it.changed" }),
        );
        scratch
            .play(&playbook("admin", [task, again]), "")
            .succeeds();
        assert_eq!(rules("walk/walk-web"), Vec::from_iter(expected));
    }
}

#[test]
fn a_check_shows_a_member_the_group_that_an_earlier_task_shares() {
    lab("add-group beta/soon-db");
    lab("add-group alpha/soon-web");
    let share =
        json!({ "cloud": "beta", "name": "soon-db", "shared_with": [lab("id alpha").trim()] });
    let rule = json!({ "security_group": "soon-web", "remote_group": "soon-db" });
    let play = playbook("alpha", [group_task(share), crate::rule_task(rule)]);
    let ran = real::scratch().play(&play, "--check").succeeds();
    assert_eq!(ran.recap("localhost", "changed"), 2);
}
