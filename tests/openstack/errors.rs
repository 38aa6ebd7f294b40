//! What a new user gets wrong first: each error has its place, its cause and a remedy.

use std::time::Duration;

use serde_json::json;
use tokio::net::TcpSocket;

use crate::fake::{Fake, Trick, refusal};
use crate::real;
use crate::support::{Ran, Scratch};
use crate::{group_task, playbook, with};

/// Plays one `security_group` task on line 4, whose `parameters` start on line 7.
fn fails(scratch: &Scratch, cloud: &str, parameters: &[&str]) -> Ran {
    let start = [
        "- hosts: localhost",
        "  gather_facts: false",
        "  tasks:",
        "  - openstack.cloud.security_group:",
        &format!("      cloud: {cloud}"),
        "      name: never-made",
    ]
    .join("\n");
    let play = format!("{start}\n      {}\n", parameters.join("\n      "));
    scratch.play(&play, "").exits(2)
}

#[test]
fn a_wrong_password_names_the_user_and_not_the_password() {
    fails(&real::scratch(), "alpha", &["auth: {password: hush-hush}"])
        .says("user `alpha` in project `alpha`: Keystone answered 401")
        .says("play.yml:4")
        .says("check the user, its secret")
        .hides("hush-hush");
}

#[test]
fn an_application_credential_does_not_pass_for_another_project() {
    let scratch = real::scratch();
    fails(&scratch, "alpha-appcred", &["auth: {project_name: beta}"])
        .says("names project `beta`, but the login is to `alpha`");
}

#[test]
fn a_closed_port_is_named() {
    // Bound, so that nothing else can take the port, and never listening.
    let held = TcpSocket::new_v4().unwrap();
    held.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", held.local_addr().unwrap());
    let auth = format!("auth: {{auth_url: '{url}'}}");
    fails(&real::scratch(), "alpha", &[&auth])
        .says(&format!("cannot connect to {url}"))
        .says("play.yml:4")
        .says("check the address and port");
}

#[test]
fn a_mistake_is_found_at_its_line_before_anything_is_written() {
    let list = |entry| vec!["security_group_rules:", "- protocol: tcp", entry];
    let long = format!("description: {}", "é".repeat(256));
    let cases = [
        (vec!["descripton: web"], 7, "did you mean `description`"),
        (vec!["security_group_rules: ''"], 7, "must be a list"),
        (vec!["shared_with: ''"], 7, "not empty text"),
        (vec![&long], 7, "shorten it to 255"),
        (list("- protocol: tpc"), 9, "`tpc` is not a protocol"),
        (list("- remote_group: nobody"), 9, "`nobody` was not found"),
    ];
    let cloud = Fake::start();
    for (parameters, line, words) in cases {
        fails(&cloud.scratch(), "fake", &parameters)
            .says(&format!("play.yml:{line}"))
            .says(words);
    }
    assert_eq!(cloud.count("POST /v2.0"), 0);
}

#[test]
fn a_filter_that_can_match_nothing_is_warned_of() {
    let cloud = Fake::start().with_group("web");
    let scratch = cloud.scratch();
    for (command, warning) in [
        ("rule-info --protocol tpc", "`tpc` is not a protocol"),
        ("rule-info --remote-group wbe", "`wbe` was not found"),
    ] {
        let ran = scratch.run_line(&format!("openstack security-group-{command}"));
        ran.succeeds().says(warning);
    }
    let ran = real::scratch().run_line("openstack security-group-info --cloud admin --project no");
    ran.succeeds().says("project `no` was not found");
}

#[test]
fn hosts_that_wait_for_one_login_share_its_refusal() {
    let cloud = Fake::start();
    for _ in 0..8 {
        let slow = refusal(401, "Unauthorized").set_delay(Duration::from_secs(2));
        cloud.on("POST /v3/auth/tokens", Trick::Instead(slow));
    }
    let task = group_task(json!({ "name": "web" }));
    let task = with(task, json!({ "delegate_to": "localhost" }));
    let play = playbook("fake", [task]).replace(r#""hosts": "localhost""#, r#""hosts": "all""#);
    let ran = cloud.scratch().play(&play, "-i a,b,c,d,e,f,g,h -f 8");
    assert_eq!(ran.exits(2).recap("h", "failed"), 1);
    assert!(cloud.count("POST /v3/auth/tokens") < 8);
}

#[test]
fn a_refused_password_is_tried_once_in_a_task_and_again_in_the_next() {
    let cloud = Fake::start();
    let unauthorized = Trick::Instead(refusal(401, "Unauthorized"));
    cloud.on("POST /v3/auth/tokens", unauthorized);
    let task = group_task(json!({ "name": "{{ item }}" }));
    let task = with(task, json!({ "loop": ["a", "b", "c"] }));
    // With a pause, the items go one by one.
    let refused = json!({ "loop_control": { "pause": 0.001 }, "ignore_errors": true });
    let play = playbook("fake", [with(task.clone(), refused), task]);
    let ran = cloud.scratch().play(&play, "").succeeds();
    assert_eq!(ran.recap("localhost", "ignored"), 1);
    assert_eq!(ran.recap("localhost", "changed"), 1);
    assert_eq!(cloud.count("POST /v3/auth/tokens"), 2);
}

#[test]
fn ports_that_back_ends_ignore_are_refused_in_a_new_rule_only() {
    real::lab("add-group alpha/dccp-web");
    real::lab("add-rule dccp-web protocol=udplite ports=5004");
    let rule = |flags: &str| {
        let command = "openstack security-group-rule --cloud alpha --security-group dccp-web";
        real::scratch().run_line(&format!("{command} --protocol udplite --port 5004 {flags}"))
    };
    rule("").succeeds().says("already has");
    rule("--state absent").succeeds().says("removed");
    rule("").exits(2).says("would open every port");
    let list = "security_group_rules: [{protocol: 33, port_range_min: 1, port_range_max: 9}]";
    fails(&real::scratch(), "alpha", &[list]).says("dccp 1-9 would open every port");
}

#[test]
fn a_remote_of_another_project_is_named_unless_the_task_names_it() {
    real::lab("add-group beta/guess-jobs");
    let warns = |remote: serde_json::Value| {
        let group = json!({ "project": "alpha", "name": "guess-web" });
        let task = group_task(with(group, json!({ "security_group_rules": [remote] })));
        let ran = real::scratch().play(&playbook("admin", [task]), "");
        ran.succeeds().has("the remote is beta/guess-jobs")
    };
    let by_name = json!({ "remote_group": "guess-jobs" });
    assert!(warns(by_name.clone()));
    assert!(!warns(with(by_name, json!({ "remote_project": "beta" }))));
    let id = real::lab("id beta/guess-jobs");
    assert!(!warns(json!({ "remote_group": id.trim() })));
}

#[test]
fn a_refused_task_does_not_show_the_password_of_a_whole_cloud() {
    let cloud = "{auth: {auth_url: 'http://127.0.0.1:1', password: \"{{ 'hush-' * 3 }}\"}}";
    let task = format!("security_group_rule: {{cloud: {cloud}, security_group: a, protocol: tpc}}");
    let play = format!("[{{hosts: localhost, gather_facts: false, tasks: [{{{task}}}]}}]");
    let ran = Scratch::new().play(&play, "-vvv").exits(2);
    ran.says("module_args").hides("hush-hush");
}
