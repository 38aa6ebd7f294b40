use std::os::unix::process::CommandExt;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value as Json, json};

use crate::site::{LAB, Site, file_of, login, on, prints, with};
use crate::support::Ran;
use crate::support::eventually;

/// One host for each way in which a command can be attached to us.
fn hosts() -> Json {
    let sudo = json!({
        "ansible_become": true,
        "ansible_become_password": LAB.variable("SUDO_PASSWORD"),
    });
    json!({
        "plain": login("node1", "deploy"),
        "raised": with(login("node1", "careful"), sudo.clone()),
        "terminal": with(login("node1", "ttyonly"), sudo),
        "busybox": login("minimal", "deploy"),
        "here": {"ansible_connection": "local"},
    })
}

/// How many `sleep SECONDS` there are. Each test has a number of its own.
fn sleepers(site: &Site, seconds: u32) -> usize {
    let command = format!("sleep {seconds}");
    let remote = on("node1", "ps -A -o args=") + &on("minimal", "ps -A -o args=");
    let local = site.processes();
    let all = remote.lines().chain(local.iter().map(String::as_str));
    all.filter(|line| line.trim() == command).count()
}

/// Signals the run's process group, as a terminal or a CI runner does, in the middle of a task.
fn interrupt(signal: Signal, seconds: u32) -> Ran {
    let site = Site::new(hosts());
    let play = json!([{
        "hosts": "all",
        "gather_facts": false,
        "tasks": [
            {"command": "true", "notify": "Restart the service"},
            {"shell": format!("sleep {seconds}; sleep {seconds}")},
        ],
        "handlers": [{"name": "Restart the service", "command": "true"}],
    }]);
    site.scratch.write("play.yml", play.to_string());
    let mut command = site
        .scratch
        .command(&["play", "-i", "hosts.yml", "play.yml"]);
    let command = command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let run = command.process_group(0).spawn().unwrap();
    eventually("every host sleeps", || sleepers(&site, seconds) == 5);
    // A command on the controller gets its watcher only once it has run for a moment.
    let is_watcher = |line: &String| line.contains("gatewright-watch");
    eventually("it is watched", || site.processes().iter().any(is_watcher));

    kill_process_group(Pid::from_child(&run), signal).unwrap();
    let ran = Ran::new(&run.wait_with_output().unwrap(), site.scratch.folder());
    eventually("no host sleeps", || sleepers(&site, seconds) == 0);
    site.assert_nothing_is_left();
    ran
}

#[test]
fn ctrl_c_stops_the_commands_and_prints_the_recap_with_the_handlers_still_due() {
    let ran = interrupt(Signal::INT, 901).exits(99).says("PLAY RECAP");
    ran.says("Restart the service").hides("RUNNING HANDLER");
}

#[test]
fn nothing_is_left_after_sigkill() {
    interrupt(Signal::KILL, 902).exits(128 + 9);
}

#[test]
fn a_timeout_stops_the_command_and_the_host_goes_on() {
    let site = Site::new(hosts());
    let tasks = json!([
        {"ping": null},
        {"shell": "sleep 903; sleep 903", "timeout": 2, "ignore_errors": true},
        {"shell": "while ps -A -o args | grep -q '^sleep 90[3]'; do sleep 0.1; done", "timeout": 60},
        prints("echo next", "next"),
    ]);
    let ran = site.play(tasks, "").succeeds();
    assert_eq!(ran.recap("terminal", "ignored"), 1);
    site.assert_nothing_is_left();
}

#[test]
fn a_connection_that_ends_while_idle_is_opened_again() {
    let site = Site::new(json!({"host": login("noforward", "careful")}));
    let hang_up = "for pid in $(pgrep -u careful sshd); do kill $pid; done; sleep 2";
    let tasks = json!([
        {"ping": null},
        {"shell": hang_up, "vars": {"ansible_user": "root"}},
        prints("id -un", "careful"),
    ]);
    site.play(tasks, "").succeeds();
}

#[test]
fn retries_never_repeat_a_command() {
    let variables = with(login("node3", "noisy"), json!({"ansible_ssh_retries": 2}));
    let site = Site::new(json!({"host": variables}));
    let hang_up = "echo ran >>/srv/once; kill -9 $(pgrep -u noisy sshd); sleep 30";
    let ran = site.play(json!([{"shell": hang_up}]), "");
    ran.exits(4).says("not sent again");
    assert_eq!(crate::site::read(file_of("node3", "/srv/once")), "ran\n");
}
