//! `list`, `show`, `get` and `delete`, an agent's services and checks, and the `consul_kv` lookup.

use insta::assert_snapshot;
use serde_json::json;

use crate::cluster::{Cluster, text};

#[test]
fn a_person_lists_shows_and_deletes() {
    let cluster = Cluster::bootstrapped();
    let rules = "key \"a\" {\n  policy = \"read\"\n}";
    cluster.put("acl/policy", json!({ "Name": "web", "Rules": rules }));
    let token = json!({ "Description": "web", "Policies": [{ "Name": "web" }] });
    let secret = text(&cluster.put("acl/token", token)["SecretID"]);
    let scratch = cluster.scratch();
    let run = |words: &str| scratch.run_line(&format!("consul {words}"));
    assert_snapshot!(run("token list").snapshot());
    run("policy show web")
        .succeeds()
        .says("  policy = \"read\"");
    run("token show web")
        .succeeds()
        .says("Name=web")
        .hides(&secret);
    let shown = run("token show web --json --show-secrets")
        .succeeds()
        .json();
    assert_eq!(shown["token"]["SecretID"], secret);
    run("role show web").exits(2).says("there is no role `web`");

    let twin = cluster.put("acl/token", json!({ "Description": "web" }));
    let (twin, before) = (text(&twin["AccessorID"]), cluster.everything());
    run("token delete web").exits(2).says(&twin);
    run("policy delete web --check")
        .succeeds()
        .says("would change");
    assert_eq!(cluster.everything(), before);
    for object in [
        &format!("token delete {twin}"),
        "token delete web",
        "policy delete web",
    ] {
        run(object).succeeds().says("changed");
        run(object).exits(2);
    }
    assert_eq!(cluster.list("acl/tokens").len(), 2);
    assert_eq!(cluster.list("acl/policies").len(), 1);
}

#[test]
fn a_key_is_read_by_get_and_by_the_lookup() {
    let cluster = Cluster::shared();
    let scratch = cluster.scratch();
    let value = "{{ 1 + 1 }}\r\n\u{1b}";
    scratch
        .run(&["consul", "kv", "--key", "read/a", "--value", value])
        .succeeds();
    cluster.put("kv/read/b", json!(7));
    let printed = scratch.run_line("consul kv get read/a").succeeds().stdout;
    assert_eq!(printed, format!("{value}\n"));
    assert_eq!(scratch.run_line("consul kv get read/c").exits(2).stdout, "");
    scratch
        .run_line("consul kv list read/")
        .says("read/b")
        .hides("1 + 1");

    let found = format!(
        "[query('consul_kv', 'read/ recurse=true'), query('consul_kv', 'read/c'), \
         lookup('community.general.consul_kv', 'read/b', url='http://{}')]",
        cluster.address
    );
    let task = format!("copy: {{content: \"{{{{ {found} | to_json }}}}\", dest: ./found}}");
    let playbook = format!("- {{hosts: localhost, gather_facts: false, tasks: [{task}]}}");
    scratch.play(&playbook, "").succeeds();
    let found: serde_json::Value = serde_json::from_str(&scratch.read("found")).unwrap();
    assert_eq!(found, json!([[value, "7"], [], "7"]));
    let stranger = cluster.scratch().env("CONSUL_HTTP_TOKEN", "");
    stranger.play(&playbook, "").exits(2).says("403");
}

#[test]
fn a_service_keeps_its_checks_and_what_is_left_out() {
    let cluster = Cluster::shared();
    let scratch = cluster.scratch();
    let run = |words: &str| scratch.run_line(&format!("consul {words}")).succeeds();
    let service = "agent-service --name kept --service-port 80";
    run(&format!("{service} --check")).says("would change");
    assert!(cluster.get("agent/services")["kept"].is_null());
    run(&format!("{service} --tags a,b --address 127.0.0.2"));
    run(service).says("ok: ");
    for ttl in ["30", "1h"] {
        run(&format!(
            "agent-check --name alive --service-id kept --ttl {ttl}"
        ));
    }
    run(&format!("{service} --address 127.0.0.3 --diff")).says("127.0.0.2");
    let stored = cluster.get("agent/service/kept");
    assert_eq!(stored["Tags"], json!(["a", "b"]));
    assert!(!stored.to_string().contains("127.0.0.2"));
    assert_eq!(cluster.get("agent/checks")["alive"]["ServiceID"], "kept");

    run("agent-check list").says("alive");
    run("agent-check delete alive");
    run("agent-service delete kept");
    assert!(cluster.get("agent/checks")["alive"].is_null());
    assert!(cluster.get("agent/services")["kept"].is_null());
}
