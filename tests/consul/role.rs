//! The role `consul_acl`, and the command `cluster-bootstrap` that runs it.

use serde_json::json;

use crate::cluster::{Cluster, SECRET, text};
use crate::support::Scratch;

const ANONYMOUS: &str = "acl/token/00000000-0000-0000-0000-000000000002";

fn descriptions(cluster: &Cluster) -> Vec<String> {
    let tokens = cluster.list("acl/tokens");
    let mut all = Vec::from_iter(tokens.iter().map(|token| text(&token["Description"])));
    all.sort();
    all
}

#[test]
fn a_node_that_is_added_later_gets_only_its_own_token() {
    let mut cluster = Cluster::new(&["1", "1"]);
    let [first, second] = ["consul1", "consul2"].map(|node| cluster.address_of(node));
    let scratch = Scratch::new();
    let run = |agents: &str, flags: &str| {
        let command = "consul cluster-bootstrap --token-file root.token --services web";
        scratch.run_line(&format!("{command} --agents {agents} {flags}"))
    };
    run(&first, "--check").succeeds();
    assert!(!scratch.path("root.token").exists());
    let ran = run(&first, "").succeeds();
    cluster.take_token(&scratch, "root.token");
    ran.hides(&cluster.token);

    let (both, mut expected) = (format!("{first},{second}"), descriptions(&cluster));
    assert_eq!(expected[2..], ["agent consul1", "service web"]);
    assert_eq!(run(&both, "").succeeds().recap("agent1", "changed"), 0);
    expected.insert(3, "agent consul2".into());
    assert_eq!(descriptions(&cluster), expected);
    assert!(cluster.get("catalog/node/consul2")["Node"]["TaggedAddresses"].is_object());

    let before = cluster.everything();
    run(&both, "--fail-on-change").succeeds();
    assert_eq!(cluster.everything(), before);
}

#[test]
fn the_anonymous_token_keeps_its_other_policies_and_default_allow_fails() {
    let mut cluster = Cluster::new(&[]);
    let scratch = cluster.scratch();
    let play = |variables: &str| {
        let role = format!("{{role: gatewright.cloud.consul_acl, {variables}}}");
        scratch.play(
            &format!("- {{hosts: localhost, gather_facts: false, roles: [{role}]}}"),
            "",
        )
    };
    play("").exits(2).says("Set consul_acl_token_file");
    let secret = format!("consul_acl_secret: {SECRET}");
    play(&format!("{secret}, consul_acl_dns: false")).succeeds();
    cluster.token = SECRET.into();
    assert!(cluster.get(ANONYMOUS)["Policies"].is_null());

    cluster.put("acl/policy", json!({ "Name": "own" }));
    cluster.put(ANONYMOUS, json!({ "Policies": [{ "Name": "own" }] }));
    play(&secret).succeeds();
    assert_eq!(
        cluster.get(ANONYMOUS)["Policies"].as_array().unwrap().len(),
        2
    );

    cluster.allow_by_default();
    play(&secret)
        .exits(2)
        .says("the default policy of agent consul1 is allow");
}
