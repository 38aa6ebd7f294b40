//! A host that cannot be entered, floods its output or stops answering.

use std::net::TcpListener;

use serde_json::json;

use crate::site::{LAB, Site, login, on, port, prints, with};

#[test]
fn a_failed_login_has_its_cause_its_remedy_and_the_line_of_the_setting() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let silent = format!("ansible_port: {}", silent.local_addr().unwrap().port());
    let closed = format!("ansible_port: {}", port("dead"));
    for (variables, cause, remedy) in [
        (
            "ansible_user: guest\nansible_password: mistaken",
            "Permission denied",
            "check the user and the password (ansible_password at ./host_vars/host.yml:2:19)",
        ),
        (
            &closed,
            "Connection refused",
            "on this port (ansible_port at ./host_vars/host.yml:1:15)",
        ),
        (
            "ansible_private_key_file: absent",
            "no such identity",
            "path of the key file (ansible_private_key_file at ./host_vars/host.yml:1:27)",
        ),
        (
            "ansible_ssh_extra_args: -Z",
            "unknown option -- Z",
            "correct the ssh arguments",
        ),
        (
            &format!("{silent}\nansible_ssh_timeout: 1"),
            "timed out",
            "raise `ansible_ssh_timeout`",
        ),
    ] {
        let site = Site::new(json!({"host": {"ansible_port": port("node1")}}));
        site.scratch.write("host_vars/host.yml", variables);
        let ran = site.play(json!([{"ping": null}]), "");
        let ran = ran.exits(4).says(cause).says("play.yml:1");
        let ran = ran.hides("mistaken").hides("usage");
        assert!(ran.snapshot().contains(remedy), "{ran}");
    }
}

#[test]
fn a_flood_of_output_meets_its_limit_and_the_host_goes_on() {
    let site = Site::new(json!({
        "here": {"ansible_connection": "local", "stream": 1},
        "there": with(login("node2", "deploy"), json!({"stream": 2})),
    }));
    let tasks = json!([
        {"shell": "yes $(printf %060000d 0) >&{{ stream }}", "register": "flood", "ignore_errors": true},
        {"assert": {"that": "'limit of 256 MiB' in flood.msg"}},
        prints("echo next", "next"),
    ]);
    site.play(tasks, "").succeeds();
    site.assert_nothing_is_left();
}

#[test]
fn a_server_that_freezes_is_given_up() {
    let variables = json!({
        "ansible_private_key_file": LAB.variable("OTHER_KEY"),
        "ansible_ssh_extra_args": "-o ServerAliveInterval=1 -o ServerAliveCountMax=3",
    });
    let site = Site::new(json!({"host": with(login("noforward", "alice"), variables)}));
    let freeze = "pgrep -u alice sshd >/srv/frozen; kill -STOP $(cat /srv/frozen)";
    let ran = site.play(json!([{"shell": freeze}]), "");
    on("noforward", "kill -9 $(cat /srv/frozen)");
    ran.exits(4).says("not responding").says("not sent again");
    site.assert_nothing_is_left();
}
