//! A loop of rules is sent in bulk, and nothing but the count of requests shows it.

use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value as Json, json};

use crate::fake::{Fake, Trick, refusal};
use crate::real::{self, CLOUD};
use crate::support::http::address_of;
use crate::support::proxy::Proxy;
use crate::{group_task, playbook, rule_task, samples, tcp, with};

/// Items that collide often. Some are invalid, name what is missing, or are refused by the server.
fn item() -> impl Strategy<Value = Json> {
    let group = prop_oneof![12 => Just("web"), 2 => Just("db"), 1 => Just("nowhere")];
    let state = prop_oneof![5 => Just("present"), 1 => Just("absent")];
    let more = prop_oneof![
        8 => Just(json!({})),
        6 => select(vec![
            json!({ "protocol": 6 }),
            json!({ "remote_ip_prefix": "0.0.0.0/0" }),
            json!({ "remote_group": "db" }),
            json!({ "description": "one" }),
            json!({ "description": "two" }),
        ]),
        2 => select(vec![
            json!({ "protocol": "gre" }),
            json!({ "remote_group": "nobody" }),
            json!({ "description": "forbidden" }),
        ]),
    ];
    (group, state, 1..6_u16, more).prop_map(|(group, state, port, more)| {
        let place = json!({ "security_group": group, "state": state });
        with(with(tcp(port), place), more)
    })
}

/// One task whose arguments are each item's in turn.
fn loop_over(items: &[Json]) -> Json {
    let names = [
        "security_group",
        "state",
        "protocol",
        "port_range_min",
        "port_range_max",
        "remote_ip_prefix",
        "remote_group",
        "description",
    ];
    let argument = |name| (name, format!("{{{{ item.{name} | default(omit) }}}}"));
    let task = rule_task(names.map(argument).into_iter().collect());
    with(
        task,
        json!({ "loop": items, "register": "done", "ignore_errors": true }),
    )
}

/// Each item's result, the cloud's final state and the number of requests.
fn play(loops: &[&[Json]], quota: Option<usize>, flags: &str) -> (Vec<Json>, Vec<Json>, usize) {
    let cloud = Fake::start().with_group("web").with_group("db");
    cloud.state().rule_quota = quota;
    let keep = json!({ "set_fact": { "all": "{{ all | default([]) + done.results }}" } });
    let tasks = loops
        .iter()
        .flat_map(|items| [loop_over(items), keep.clone()]);
    let mut tasks: Vec<_> = tasks.collect();
    let save = json!({ "content": "{{ all | to_json }}", "dest": "results.json" });
    tasks.push(json!({ "copy": save, "check_mode": false }));
    let scratch = cloud.scratch();
    scratch.play(&playbook("fake", tasks), flags).succeeds();
    let results = serde_json::from_str(&scratch.read("results.json")).unwrap();
    let mut found = [results, cloud.state().groups.clone()];
    found.iter_mut().flatten().for_each(forget_ids);
    let [results, groups] = found;
    (results, groups, cloud.count(""))
}

fn forget_ids(value: &mut Json) {
    match value {
        Json::Array(items) => items.iter_mut().for_each(forget_ids),
        Json::Object(fields) => {
            fields.shift_remove("id");
            fields.values_mut().for_each(forget_ids);
        }
        _ => {}
    }
}

#[test]
fn a_batch_equals_the_plain_loop() {
    let items = proptest::collection::vec(item(), 2..14);
    let flags = prop_oneof![4 => Just(""), 1 => Just("--check")];
    let (mut batched_requests, mut plain_requests) = (0, 0);
    for (items, quota, flags) in samples((items, proptest::option::of(1..7_usize), flags), 24) {
        let batched = play(&[&items], quota, flags);
        let plain = play(&items.chunks(1).collect::<Vec<_>>(), quota, flags);
        let story = format!("{} with quota {quota:?} {flags}", json!(items));
        assert_eq!(batched.0.len(), items.len());
        assert_eq!((batched.0, batched.1), (plain.0, plain.1), "{story}");
        batched_requests += batched.2;
        plain_requests += plain.2;
    }
    assert!(batched_requests < plain_requests);
}

#[test]
fn a_thousand_rules_go_in_five_bulks() {
    let requests = |count: u16| {
        let cloud = Fake::start();
        let rules: Vec<_> = (1..=count).map(tcp).collect();
        let in_web = |rule: &Json| with(rule.clone(), json!({ "security_group": "web" }));
        let tasks = [
            group_task(json!({ "name": "web" })),
            loop_over(&rules.iter().map(in_web).collect::<Vec<_>>()),
            group_task(json!({ "name": "db", "security_group_rules": rules })),
        ];
        cloud
            .scratch()
            .play(&playbook("fake", tasks), "")
            .succeeds();
        let sizes = cloud.ports().into_iter().map(|(_, ports)| ports.len());
        assert_eq!(sizes.collect::<Vec<_>>(), [usize::from(count); 2]);
        cloud.count("")
    };
    // Four more bulks for each form, and the list first asks whether all of it fits the quota.
    assert_eq!(requests(1000), requests(10) + 9);
}

#[test]
fn a_loop_of_several_bulks_fills_the_quota_in_its_own_order() {
    let in_web = |port| with(tcp(port), json!({ "security_group": "web" }));
    let items = Vec::from_iter((1..=208).chain([1]).map(in_web));
    let (results, groups, _) = play(&[&items], Some(205), "");
    let status = |result: &Json| (result["changed"] == true, result["failed"] == true);
    let expected = [
        vec![(true, false); 205],
        vec![(false, true); 3],
        vec![(false, false)],
    ];
    let statuses = Vec::from_iter(results.iter().map(status));
    assert_eq!(statuses, expected.concat());
    let rules = groups[0]["security_group_rules"].as_array().unwrap();
    assert_eq!(rules.len(), 205);
}

#[test]
fn a_hundred_different_remotes_are_found_with_one_request() {
    let names = Vec::from_iter((1..=100).map(|number| format!("source-{number}")));
    let cloud = Fake::start().with_group("web").with_group("db");
    let cloud = names.iter().fold(cloud, |cloud, it| cloud.with_group(it));
    let from = |name| with(tcp(22), json!({ "remote_group": name }));
    let rules = Vec::from_iter(names.iter().map(from));
    let in_web = |rule: &Json| with(rule.clone(), json!({ "security_group": "web" }));
    let as_loop = loop_over(&Vec::from_iter(rules.iter().map(in_web)));
    let as_list = group_task(json!({ "name": "db", "security_group_rules": rules }));
    // The login, the group, the remotes and the bulk; a list then reads the group's new revision.
    for (task, requests) in [(as_loop, 4), (as_list, 5)] {
        cloud.state().requests.clear();
        let ran = cloud.scratch().play(&playbook("fake", [task]), "");
        assert_eq!(ran.succeeds().recap("localhost", "changed"), 1);
        assert_eq!(cloud.count(""), requests);
    }
    let groups = cloud.state().groups.clone();
    let sources = Vec::from_iter(groups[2..].iter().map(|group| &group["id"]));
    for group in &groups[..2] {
        let rules = group["security_group_rules"].as_array().unwrap().iter();
        let remotes = Vec::from_iter(rules.map(|rule| &rule["remote_group_id"]));
        assert_eq!(remotes, sources);
    }
}

#[test]
fn a_bulk_that_loses_a_race_is_read_again_and_not_sent_one_by_one() {
    let cloud = Fake::start().with_group("web");
    cloud.on("POST /v2.0/security-group-rules", Trick::Race);
    let items = [21, 22, 23].map(|port| with(tcp(port), json!({ "security_group": "web" })));
    let play = playbook("fake", [loop_over(&items)]);
    let ran = cloud.scratch().play(&play, "").succeeds();
    assert_eq!(ran.recap("localhost", "changed"), 0);
    assert_eq!(ran.recap("localhost", "ignored"), 0);
    assert_eq!(cloud.count("POST /v2.0"), 1);
}

/// Three ports on each of three groups, listed by port.
fn by_port() -> (Fake, String) {
    const GROUPS: [&str; 3] = ["web", "db", "cache"];
    let cloud = GROUPS.into_iter().fold(Fake::start(), Fake::with_group);
    let on_each = |port| GROUPS.map(|name| with(tcp(port), json!({ "security_group": name })));
    let items = [21, 22, 23].map(on_each).concat();
    (cloud, playbook("fake", [loop_over(&items)]))
}

#[test]
fn each_group_gets_one_bulk_in_whatever_order_the_items_come() {
    let (cloud, play) = by_port();
    cloud.scratch().play(&play, "").succeeds();
    assert!(cloud.ports().iter().all(|(_, it)| *it == [21, 22, 23]));
    assert_eq!(cloud.count("GET /v2.0/security-groups"), 1);
    assert_eq!(cloud.count("POST /v2.0/security-group-rules"), 3);
}

#[test]
fn groups_that_compete_for_a_quota_fill_it_in_the_loops_order() {
    let (cloud, play) = by_port();
    cloud.state().rule_quota = Some(4);
    cloud.scratch().play(&play, "").succeeds();
    let ports = Vec::from_iter(cloud.ports().into_iter().map(|(_, ports)| ports));
    assert_eq!(ports, [vec![21, 22], vec![21], vec![21]]);
}

#[test]
fn one_groups_lost_or_refused_bulk_fails_no_item() {
    for (trick, writes) in [
        (Trick::After(refusal(502, "BadGateway")), 3),
        (Trick::Instead(refusal(403, "PolicyNotAuthorized")), 3 + 3),
    ] {
        let (cloud, play) = by_port();
        cloud.on("POST /v2.0/security-group-rules", trick);
        let ran = cloud.scratch().play(&play, "").succeeds();
        assert_eq!(ran.recap("localhost", "ignored"), 0);
        assert!(cloud.ports().iter().all(|(_, it)| *it == [21, 22, 23]));
        assert_eq!(cloud.count("POST /v2.0/security-group-rules"), writes);
    }
}

#[test]
fn a_hundred_cross_project_rules_take_few_requests() {
    real::lab("add-project many");
    real::lab("quota many security_group_rule=200");
    real::lab("add-group many/many-web");
    real::lab("add-group beta/many-source");
    let servers = ["LAB_KEYSTONE_URL", "LAB_NEUTRON_URL"];
    let counters = servers.map(|name| Proxy::recording(&address_of(CLOUD.variable(name))));
    let admin = json!({
        "auth": { "auth_url": counters[0].url() },
        "network_endpoint_override": counters[1].url(),
    });
    let remote = json!({ "remote_group": real::lab("id beta/many-source").trim() });
    let rule = json!({
        "project": "many", "security_group": "many-web",
        "protocol": "tcp", "port_range_min": "{{ item }}", "port_range_max": "{{ item }}",
    });
    let ports = Vec::from_iter(8000..8100_u16);
    let list = Vec::from_iter(ports.iter().map(|port| with(tcp(*port), remote.clone())));
    let as_loop = with(rule_task(with(rule, remote)), json!({ "loop": ports }));
    let as_list = json!({ "project": "many", "name": "many-web", "security_group_rules": list });
    let scratch = real::scratch();
    let secure = json!({ "clouds": { "admin": admin } });
    scratch.write("secure.yaml", secure.to_string());
    let requests = || counters.iter().flat_map(Proxy::calls).count();
    // The login, the project and the group; then, if there is work, the remote and the bulk.
    let runs = [
        (as_loop.clone(), 1, 5),
        (as_loop, 0, 3),
        (group_task(as_list), 0, 3),
    ];
    for (task, changed, expected) in runs {
        let before = requests();
        let ran = scratch.play(&playbook("admin", [task]), "").succeeds();
        assert_eq!(ran.recap("localhost", "changed"), changed);
        assert_eq!(requests() - before, expected);
    }
    let query = "/v2.0/security-groups?name=many-web";
    let group = &real::api("GET", query, &Json::Null)["security_groups"][0];
    assert_eq!(group["security_group_rules"].as_array().unwrap().len(), 100);
}
