//! A loop over any kind ends as the plain loop does, where items depend on earlier ones too.

use serde_json::{Value as Json, json};

use crate::{playbook, real};

/// A task whose arguments are each item's in turn. `PREFIX` keeps two runs apart.
fn loop_over(module: &str, items: &Json, pause: f64) -> Json {
    let mut arguments = json!({});
    for item in items.as_array().unwrap() {
        for name in item.as_object().unwrap().keys() {
            arguments[name] = format!("{{{{ item.{name} | default(omit) }}}}").into();
        }
    }
    json!({
        module: arguments, "loop": items, "loop_control": { "pause": pause },
        "register": "done", "ignore_errors": true,
    })
}

/// What became of the items of each loop: `c` for changed, `-` for ok and `F` for failed.
fn verdicts(loops: &[(&str, Json)], prefix: &str, pause: f64) -> Vec<String> {
    let mut tasks = Vec::new();
    for (number, (module, items)) in loops.iter().enumerate() {
        tasks.push(loop_over(module, items, pause));
        let save = json!({ "content": "{{ done.results | to_json }}", "dest": number.to_string() });
        tasks.push(json!({ "copy": save }));
    }
    let scratch = real::scratch();
    let play = playbook("admin", tasks).replace("PREFIX", prefix);
    scratch.play(&play, "").succeeds();
    let letter = |result: &Json| {
        if result["failed"] == true {
            'F'
        } else if result["changed"] == true {
            'c'
        } else {
            '-'
        }
    };
    let of_loop = |number: usize| {
        let results: Vec<Json> = serde_json::from_str(&scratch.read(&number.to_string())).unwrap();
        results.iter().map(letter).collect()
    };
    (0..loops.len()).map(of_loop).collect()
}

#[track_caller]
fn check(name: &str, loops: &[(&str, Json)], expected: &[&str]) {
    for (form, pause) in [("batch", 0.0), ("plain", 0.001)] {
        let prefix = format!("{name}-{form}");
        assert_eq!(verdicts(loops, &prefix, pause), expected, "{form}");
    }
}

#[test]
fn keystones_objects_see_the_earlier_items() {
    let users = json!([
        { "name": "PREFIX-ann" },
        { "name": "PREFIX-bob" },
        { "name": "PREFIX-ann" },
        { "name": "PREFIX-bob", "state": "absent" },
        { "name": "PREFIX-eve", "domain": "nowhere" },
        { "name": "PREFIX-ann", "description": "Ann" },
        { "name": "PREFIX-bob", "state": "absent" },
    ]);
    let grant = |role, state| json!({ "user": "PREFIX-ann", "project": "alpha", "role": role, "state": state });
    let grants = json!([
        grant("member", "present"),
        grant("reader", "present"),
        grant("member", "present"),
        grant("member", "absent"),
        grant("admin", "absent"),
    ]);
    let loops = [("identity_user", users), ("role_assignment", grants)];
    check("users", &loops, &["cc-cFc-", "cc-c-"]);
}

#[test]
fn an_address_goes_to_the_first_item_that_asks_for_it() {
    let networks = json!([{ "name": "PREFIX-a" }, { "name": "PREFIX-b" }, { "name": "PREFIX-a" }]);
    let subnet = |name, cidr| json!({ "name": name, "network": "PREFIX-a", "cidr": cidr });
    let subnets = json!([
        subnet("PREFIX-first", "10.77.0.0/24"),
        subnet("PREFIX-overlaps", "10.77.0.0/25"),
        { "name": "PREFIX-first", "state": "absent" },
        subnet("PREFIX-later", "10.77.0.0/26"),
    ]);
    let loops = [("network", networks), ("subnet", subnets)];
    check("addresses", &loops, &["cc-", "cFcc"]);
}

#[test]
fn a_remote_group_is_the_one_that_an_earlier_item_made() {
    let from_db = json!([{ "protocol": "tcp", "remote_group": "PREFIX-db" }]);
    let in_beta = json!({ "name": "PREFIX-db", "project": "beta" });
    let groups = json!([
        { "name": "PREFIX-db", "project": "alpha" },
        { "name": "PREFIX-web", "project": "alpha", "security_group_rules": from_db },
        { "name": "PREFIX-cache", "project": "alpha" },
    ]);
    let loops = [
        ("security_group", json!([in_beta])),
        ("security_group", groups.clone()),
        ("security_group", groups),
    ];
    check("remotes", &loops, &["c", "ccc", "---"]);
}

#[test]
fn a_removal_frees_what_a_later_item_needs() {
    let flat = |name| json!({ "name": name, "provider_network_type": "flat", "provider_physical_network": "PREFIX" });
    let networks = json!([{ "name": "PREFIX-old", "state": "absent" }, flat("PREFIX-new")]);
    let subnet = json!({
        "name": "PREFIX", "network": "PREFIX-new", "cidr": "10.78.0.0/24", "enable_dhcp": false,
        "allocation_pool_start": "10.78.0.10", "allocation_pool_end": "10.78.0.11",
    });
    let port = |name| json!({ "name": format!("PREFIX-{name}"), "network": "PREFIX-new" });
    let replacement = json!([{ "name": "PREFIX-a", "state": "absent" }, port("g")]);
    let loops = [
        ("network", json!([flat("PREFIX-old")])),
        ("network", networks),
        ("subnet", json!([subnet])),
        (
            "openstack.cloud.port",
            json!(["a", "b", "c", "d", "e", "f"].map(port)),
        ),
        ("openstack.cloud.port", replacement),
    ];
    check("freed", &loops, &["c", "cc", "c", "ccFFFF", "cc"]);
}
