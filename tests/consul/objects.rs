//! The five object modules, beyond what the cases in `fixtures/cases/consul` pin.

use serde_json::json;

use crate::cluster::{Cluster, SECRET, kubernetes_method, text};
use crate::support::proxy::Proxy;

const ACCESSOR: &str = "7c0e9a10-0000-4000-8000-000000000001";

#[test]
fn a_renamed_token_is_not_taken_for_a_new_one_of_its_old_description() {
    let cluster = Cluster::shared();
    let scratch = cluster.scratch();
    let accessor = || {
        let ran = scratch.run_line("consul token --description job --json");
        text(&ran.succeeds().json()["token"]["AccessorID"])
    };
    let first = accessor();
    let path = format!("acl/token/{first}");
    cluster.put(&path, json!({ "Description": "retired" }));
    let second = accessor();
    assert_ne!(second, first);
    assert_eq!(accessor(), second);
    assert_eq!(cluster.get(&path)["Description"], "retired");
}

#[test]
fn a_caller_who_sees_no_secrets_can_still_compare_one() {
    let cluster = Cluster::shared();
    let reader = cluster.token_that_may("auditor", r#"acl = "read""#);
    let token = json!({ "AccessorID": ACCESSOR, "SecretID": SECRET });
    cluster.put("acl/token", token);
    let check = |secret: &str| {
        let scratch = cluster.scratch().env("CONSUL_HTTP_TOKEN", &reader);
        let scratch = scratch.env("GATEWRIGHT_CONSUL_SECRET_ID", secret);
        scratch.run_line(&format!(
            "consul token --accessor-id {ACCESSOR} --check --json"
        ))
    };
    assert_eq!(check(SECRET).succeeds().json()["changed"], false);
    check(&reader).exits(2).says("another `secret_id`");
}

#[test]
fn a_known_secret_does_not_stand_in_for_an_unknown_caller() {
    let cluster = Cluster::shared();
    let scratch = cluster.scratch().env("CONSUL_HTTP_TOKEN", "unknown-caller");
    let scratch = scratch.env("GATEWRIGHT_CONSUL_SECRET_ID", &cluster.token);
    for state in ["present", "absent"] {
        let ran = scratch.run_line(&format!("consul token --state {state}"));
        ran.exits(2).says("ACL not found").hides(&cluster.token);
    }
}

#[test]
fn bad_input_is_refused_before_anything_is_written() {
    let cluster = Cluster::shared();
    let proxy = Proxy::recording(&cluster.address);
    let scratch = cluster.scratch_through(&proxy.address);
    for (command, cause) in [
        ("policy --name ''", "`name` is empty"),
        ("policy --name 'a b?c#d'", "no such name"),
        ("policy --name ../policies --state absent", "cannot address"),
        ("role --name r --policies '{}'", "either `name` or `id`"),
        ("token --accessor-id self --state absent", "must be a UUID"),
        ("token --state absent", "which token"),
        ("token --local", "which token"),
        (
            "token --accessor-id 7c0e9a10-0000-4000-8000-00000000dead",
            "does not exist",
        ),
        ("session", "--state list"),
        ("token --expiration-ttl 3600", "must be a duration"),
        ("auth-method --name missing", "without `type`"),
        ("binding-rule --auth-method m", "name"),
        ("kv --key a//b --value 1", "cannot address"),
        ("kv --key '' --recurse --state absent", "`key` is empty"),
        ("kv --key a --state acquire", "need `session`"),
        ("kv --key a --value 1 --flags=-1", "whole number"),
        ("agent-token --type agent", "`secret` is missing"),
        ("acl-bootstrap --reset", "needs `data_dir`"),
    ] {
        let ran = scratch.run_line(&format!("consul {command}"));
        ran.exits(2).says(cause);
    }
    for (module, arguments, cause) in [
        ("consul_role", "name=r policies=", "must be a list"),
        (
            "consul_policy",
            "name=p valid_datacenters=",
            "not empty text",
        ),
        ("consul_session", "checks=", "not empty text"),
        ("consul_acl_bootstrap", "bootstrap_secret=", "is empty"),
    ] {
        let ran = scratch.run(&["run", "localhost", "-m", module, "-a", arguments]);
        ran.exits(2).says(cause);
    }
    let job = scratch.env("GATEWRIGHT_CONSUL_BOOTSTRAP_SECRET", "");
    job.run_line("consul acl-bootstrap")
        .exits(2)
        .says("is empty");
    assert!(proxy.calls().iter().all(|call| call.method() == "GET"));
}

#[test]
fn two_rules_of_one_name_are_refused_and_told_apart_by_id() {
    let cluster = Cluster::shared();
    kubernetes_method(cluster, "m");
    let rule =
        json!({ "AuthMethod": "m", "Description": "a: ", "BindType": "role", "BindName": "r" });
    let [first, second] =
        [(); 2].map(|()| text(&cluster.put("acl/binding-rule", rule.clone())["ID"]));
    let scratch = cluster.scratch();
    let remove = "consul binding-rule --auth-method m --state absent";
    let ran = scratch.run_line(&format!("{remove} --name a"));
    ran.exits(2).says(&first).says(&second);
    for _ in 0..2 {
        scratch
            .run_line(&format!("{remove} --id {first}"))
            .succeeds();
    }
    assert_eq!(
        cluster.list("acl/binding-rules?authmethod=m")[0]["ID"],
        second
    );
}

#[test]
fn hosts_that_share_a_description_cannot_take_each_others_rights() {
    let cluster = Cluster::shared();
    let scratch = cluster.scratch();
    for flags in ["--check", ""] {
        let flags = format!("-i a,b, -c local {flags}");
        let playbook = include_str!("playbooks/shared_description.yml");
        let ran = scratch.play(playbook, &flags).exits(2);
        assert_eq!(ran.recap("a", "failed") + ran.recap("b", "failed"), 1);
        ran.says("already given other rights");
    }
}

#[test]
fn each_token_found_by_description_costs_a_fixed_number_of_requests() {
    let cluster = Cluster::bootstrapped();
    for number in 0..20 {
        cluster.put(
            "acl/token",
            json!({ "Description": format!("job {number}") }),
        );
    }
    for changed in [true, false] {
        let proxy = Proxy::recording(&cluster.address);
        let scratch = cluster.scratch_through(&proxy.address);
        scratch.write("one_token.yml", include_str!("playbooks/one_token.yml"));
        let ran = scratch.play(include_str!("playbooks/many_tokens.yml"), "");
        assert_eq!(ran.succeeds().recap("localhost", "changed") > 0, changed);
        // The agent's own writes may come between ours, and each then costs a list.
        assert!(proxy.count("GET /v1/acl/tokens") <= if changed { 10 } else { 2 });
        let for_each = if changed { 2 } else { 1 };
        assert!(proxy.calls().len() <= for_each * 200 + 20 + 20 + 10);
    }
    assert_eq!(cluster.list("acl/tokens").len(), 200 + 2);
}

#[test]
fn a_kept_list_never_hides_a_token_that_somebody_else_made() {
    let cluster = Cluster::bootstrapped();
    let ran = (cluster.scratch()).play(include_str!("playbooks/made_between_tasks.yml"), "");
    assert_eq!(ran.succeeds().recap("localhost", "changed"), 1);
    assert_eq!(cluster.list("acl/tokens").len(), 2 + 2);
}

#[test]
fn an_agent_whose_file_cannot_be_read_is_set_with_a_warning() {
    let cluster = Cluster::shared();
    let scratch = cluster.scratch().env("GATEWRIGHT_CONSUL_SECRET", SECRET);
    let set = |flags: &str| {
        let line = format!("consul agent-token --type agent_recovery --json {flags}");
        scratch.run_line(&line).succeeds().hides(SECRET)
    };
    assert_eq!(set("").json()["changed"], true);
    assert_eq!(set("").json()["changed"], false);
    let elsewhere = set("--data-dir .").says("not this agent's data directory");
    assert_eq!(elsewhere.json()["changed"], true);
}

#[test]
fn a_service_identity_that_holds_everywhere_absorbs_a_narrower_one() {
    let cluster = Cluster::shared();
    let line = "consul role --name wide --json --service-identities web \
                --service-identities '{service_name: web, datacenters: [dc1]}'";
    for changed in [true, false] {
        let ran = cluster.scratch().run_line(line).succeeds();
        assert_eq!(ran.json()["changed"], changed);
    }
    let stored = &cluster.get("acl/role/name/wide")["ServiceIdentities"];
    assert_eq!(*stored, json!([{ "ServiceName": "web" }]));
}
