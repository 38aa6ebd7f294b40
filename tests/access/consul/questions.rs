//! `who-can`, `snapshot` and `diff` as people use them.

use insta::assert_snapshot;
use serde_json::json;

use super::cluster::{Cluster, JWT, kubernetes_method, text};
use super::column;
use crate::support::proxy::Proxy;
use crate::support::{Scratch, project_path};

const PASSWORD: &str = "consul who-can --access write --resource key --name app/db/password";
const BOOTSTRAP: &str = "Bootstrap Token (Global Management)";

#[test]
fn each_answer_has_its_rule_and_expectations_decide_the_exit_code() {
    let cluster = Cluster::with_application();
    let scratch = cluster.scratch();
    let dev = cluster.accessor("dev");
    let session = [
        String::new(),
        format!("--accessor-id {dev} --expect allowed"),
        format!("--only 'deploy,{BOOTSTRAP}'"),
    ];
    let session = session.map(|flags| scratch.run_line(&format!("{PASSWORD} {flags}")).snapshot());
    assert_snapshot!(session.join("\n\n"));

    let ask = |flags: &str| scratch.run_line(&format!("{PASSWORD} {flags}"));
    ask(&format!("--accessor-id {dev} --expect denied")).succeeds();
    let everyone = format!("deploy,typo,{},{BOOTSTRAP}", cluster.accessor("helpdesk"));
    ask(&format!("--only '{everyone}'")).succeeds();
    ask(&format!("--only '{everyone}' --datacenter dc2"))
        .exits(2)
        .says("only an agent of dc2 knows");
}

#[test]
fn a_token_with_only_acl_read_gets_the_same_answer_and_sends_only_reads() {
    let cluster = Cluster::with_application();
    let auditor = cluster.token_that_may("auditor", r#"acl = "read""#);
    let proxy = Proxy::recording(&cluster.address);
    let limited = cluster.scratch_through(&proxy.address);
    let limited = limited.env("CONSUL_HTTP_TOKEN", auditor);
    let answer = limited.run_line(PASSWORD).succeeds().stdout;
    assert_eq!(answer, cluster.scratch().run_line(PASSWORD).stdout);
    assert!(proxy.calls().iter().all(|call| call.method() == "GET"));

    let requests = proxy.calls().len();
    for number in 0..20 {
        cluster.holder(&format!("more {number}"), &["app"]);
    }
    limited.write("acls.json", limited.run_line("consul snapshot").stdout);
    assert_eq!(proxy.calls().len(), 2 * requests);
    let offline = limited.run_line(&format!("{PASSWORD} --snapshot acls.json"));
    offline.succeeds().says("more 19");
    assert_eq!(proxy.calls().len(), 2 * requests);

    let outsider = cluster.token_that_may("outsider", r#"operator = "read""#);
    let outsider = cluster.scratch().env("CONSUL_HTTP_TOKEN", outsider);
    outsider.run_line(PASSWORD).exits(2).says("403");
}

#[test]
fn a_snapshot_holds_no_secret() {
    let cluster = Cluster::bootstrapped();
    kubernetes_method(&cluster, "k8s");
    let other = cluster.holder(&format!("like {}", cluster.token), &["global-management"]);
    let scratch = cluster.scratch();
    let snapshot = scratch.run_line("consul snapshot --show-secrets");
    scratch.run_line("consul audit --html page").succeeds();
    for saved in [snapshot.succeeds().stdout, scratch.read("page")] {
        assert!(saved.contains("like ********"));
        for secret in [&cluster.token, &text(&other["SecretID"]), JWT] {
            assert!(!saved.contains(secret));
        }
    }
}

#[test]
fn diff_lists_the_objects_and_the_access_that_follows() {
    let cluster = Cluster::with_application();
    let scratch = cluster.scratch();
    scratch.write("before.json", scratch.run_line("consul snapshot").stdout);
    let diff = "consul diff --since before.json --fail-on-change";
    scratch.run_line(diff).succeeds().says("0 added");

    let no_db = cluster.get("acl/policy/name/no-db");
    cluster.delete(&format!("acl/policy/{}", text(&no_db["ID"])));
    cluster.delete(&format!("acl/token/{}", cluster.accessor("helpdesk")));
    cluster.holder("ci", &["app"]);
    assert_snapshot!(scratch.run_line(diff).snapshot());

    scratch.write("after.json", scratch.run_line("consul snapshot").stdout);
    let saved = scratch.run_line("consul diff --since before.json --snapshot after.json --json");
    let removed = column(&saved.succeeds().json()["removed"], "name");
    assert_eq!(removed, ["helpdesk", "no-db"]);
}

const PLAYBOOK: &str = r#"
- hosts: localhost
  gather_facts: false
  tasks:
    - consul_policy: {name: extra, rules: 'key_prefix "{{ prefix }}" { policy = "write" }'}
    - consul_role: {name: intern, policies: [{name: extra}]}
    - consul_token: {description: intern, roles: [{name: intern}]}
    - consul_policy: {name: acl, state: absent}
    - gatewright.cloud.consul_who_can:
        access: write
        resource: key
        name: app/db/password
        only: [deploy, typo, Bootstrap Token (Global Management)]
"#;

#[test]
fn under_check_the_question_sees_what_earlier_tasks_would_do() {
    let cluster = Cluster::with_application();
    let (scratch, before) = (cluster.scratch(), cluster.everything());
    scratch.play(PLAYBOOK, "--check -e prefix=docs/").succeeds();
    let refused = scratch.play(PLAYBOOK, "--check -e prefix=app/");
    refused.exits(2).says("grant it to themselves: intern");
    assert_eq!(cluster.everything(), before);
}

#[test]
fn under_check_the_questions_follow_a_bootstrap_that_is_only_planned() {
    let cluster = Cluster::new(&[]);
    let playbook = PLAYBOOK.replace(
        "  tasks:",
        "  environment: {CONSUL_HTTP_TOKEN_FILE: root.token}\n  tasks:\n    \
         - consul_acl_bootstrap: {token_file: root.token}",
    );
    let playbook = playbook + "    - gatewright.cloud.consul_audit: {fail_on: high}\n";
    let scratch = cluster.scratch();
    scratch
        .play(&playbook, "--check -e prefix=docs/")
        .succeeds();
    let refused = scratch.play(&playbook, "--check -e prefix=app/");
    refused.exits(2).says("grant it to themselves: intern");
    assert_eq!(
        cluster.lab.act("show", &["bootstrap"]).trim(),
        "bootstrap: was still unused"
    );
}

fn released_snapshot() -> String {
    std::fs::read_to_string(project_path("fixtures/releases/0.2/consul-snapshot.json")).unwrap()
}

#[test]
fn the_snapshot_of_an_earlier_release_gives_the_same_answer() {
    let scratch = Scratch::new();
    scratch.write("acls.json", released_snapshot());
    let answer = scratch.run_line(&format!("{PASSWORD} --snapshot acls.json --json"));
    let allowed = column(&answer.succeeds().json()["allowed"], "description");
    assert_eq!(allowed, [BOOTSTRAP, "deploy", "typo"]);
}

#[test]
fn bad_input_gets_its_cause_and_never_a_verdict() {
    let (scratch, good) = (Scratch::new(), released_snapshot());
    let refused = |snapshot: &str, command: &str| {
        scratch.write("acls.json", snapshot);
        let ran = scratch.run_line(&format!("{command} --snapshot acls.json --json"));
        let ran = ran.exits(2);
        assert_eq!(ran.json()["allowed"], json!(null));
        ran.stderr
    };
    let unchecked = good.replace("sha256", "was");
    let files = [
        good[..good.len() / 2].to_owned(),
        "{\"tokens\": []}".to_owned(),
        good.replace("\"version\": 1", "\"version\": 7"),
        good.replace("\"system\": \"consul\"", "\"system\": \"openstack\""),
        good.replace("typo", "other"),
        unchecked.replace("\"tokens\"", "\"other\""),
        unchecked.replace(
            r#"keys_prefix \"app/db/\" {"#,
            r#"\nkey_prefix \"app/db/ {"#,
        ),
    ];
    let mut errors = files.map(|file| refused(&file, PASSWORD)).to_vec();
    for flags in [
        "--access list --resource service --name web",
        "--access read --resource key",
        "--access read --resource acl --name a",
        "--access read --resource mesh",
        "--access read --resource acl --expect denied",
        "--access read --resource acl --accessor-id deploy",
    ] {
        errors.push(refused(&good, &format!("consul who-can {flags}")));
    }
    let columns = fancy_regex::Regex::new(r":\d+:\d+|line \d+ column \d+").unwrap();
    assert_snapshot!(columns.replace_all(&errors.concat(), "[PLACE]"));
}
