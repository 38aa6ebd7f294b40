//! `--check` over whole playbooks.

use serde_json::json;

use crate::cluster::{Cluster, files, kubernetes_method};
use crate::support::proxy::Proxy;

#[test]
fn a_whole_playbook_is_planned_against_a_cluster_that_is_not_bootstrapped() {
    let cluster = Cluster::new(&["1", "1"]);
    let scratch = cluster.scratch();
    let playbook = include_str!("playbooks/secure_cluster.yml");
    let hosts = format!("-i {}/hosts", cluster.lab.folder().display());
    let changes = |ran: &crate::support::Ran| {
        ran.recap("consul1", "changed") + ran.recap("consul2", "changed")
    };
    let planned = scratch.play(playbook, &format!("{hosts} --check --diff"));
    let planned = planned
        .succeeds()
        .says(r#"+  node "consul2" { policy = "write" }"#)
        .says("+  node-consul2")
        .says("not predicted");
    assert_eq!(files(&scratch), ["play.yml"]);
    assert_eq!(changes(&planned), 7);
    assert_eq!(changes(&scratch.play(playbook, &hosts).succeeds()), 7);
    let again = scratch.play(playbook, &format!("{hosts} --check"));
    assert_eq!(changes(&again.succeeds().hides("not predicted")), 0);
}

#[test]
fn a_check_run_reports_what_the_real_run_then_does() {
    let cluster = Cluster::bootstrapped();
    cluster.put("acl/policy", json!({ "Name": "old" }));
    kubernetes_method(&cluster, "m");
    let proxy = Proxy::recording(&cluster.address);
    let scratch = cluster.scratch_through(&proxy.address);
    for flags in ["--check", ""] {
        assert!(proxy.calls().iter().all(|call| call.method() == "GET"));
        let ran = scratch.play(include_str!("playbooks/build_and_tear_down.yml"), flags);
        let ran = ran.succeeds();
        let tasks = Vec::from_iter(ran.stdout.split("TASK [").skip(1));
        assert_eq!(tasks.len(), 24);
        for (number, task) in tasks.iter().enumerate() {
            let (status, output) = task.split_once(']').unwrap();
            let line = format!("\n{status}: [localhost]");
            assert!(output.contains(&line), "task {number} {flags}:\n{ran}");
        }
    }
}

#[test]
fn one_tasks_check_mode_leaves_no_trace_and_warns_of_a_link_to_nothing() {
    let cluster = Cluster::shared();
    let playbook = "
- hosts: localhost
  gather_facts: false
  tasks:
    - {consul_role: {name: r, policies: [{name: nowhere}]}, check_mode: true}
    - {consul_role: {name: r, state: absent}, check_mode: true}
    - {consul_role: {name: r}}
";
    let ran = cluster.scratch().play(playbook, "").succeeds();
    assert_eq!(ran.recap("localhost", "changed"), 2);
    ran.says("policy `nowhere` does not exist");
}

#[test]
fn a_planned_token_file_serves_as_the_environments() {
    let playbook = "
- hosts: localhost
  gather_facts: false
  tasks:
    - consul_acl_bootstrap: {token_file: secrets/root.token}
    - consul_policy: {name: ops}
      environment: {CONSUL_HTTP_TOKEN_FILE: secrets/root.token}
";
    let cluster = Cluster::new(&[]);
    let scratch = cluster.scratch();
    for flags in ["--check", ""] {
        let ran = scratch.play(playbook, flags).succeeds();
        assert_eq!(ran.recap("localhost", "changed"), 2, "{ran}");
    }
}
