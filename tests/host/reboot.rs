//! `reboot` against a stand-in: a `shutdown` that only writes a new boot ID.

use serde_json::json;

use crate::site::{path_on, play, site};
use crate::support::Ran;

fn reboot_with(name: &str, shutdown: &str, seconds: u32) -> Ran {
    let folder = format!("/srv/{name}");
    let script = format!("#!/bin/sh\ncd {folder}\necho \"$@\" >called\n{shutdown}\n");
    let tasks = json!([
        {"file": {"path": folder, "state": "directory"}},
        {"copy": {"dest": format!("{folder}/boot"), "content": "first"}},
        {"copy": {"dest": format!("{folder}/shutdown"), "content": script, "mode": "0755"}},
        {"reboot": {
            "search_paths": [folder],
            "boot_time_command": format!("cat {folder}/boot"),
            "pre_reboot_delay": 130,
            "msg": "back soon",
            "reboot_timeout": seconds,
        }},
        {"command": format!("grep second {folder}/boot")},
    ]);
    play(&site(), "node3", &tasks)
}

#[test]
fn the_play_goes_on_after_the_new_boot() {
    let later = "setsid sh -c 'sleep 1; echo second >boot' >/dev/null 2>&1 &";
    reboot_with("boots", later, 90).succeeds();
    let called = std::fs::read_to_string(path_on("node3", "/srv/boots/called"));
    assert_eq!(called.unwrap(), "-r 2 back soon\n");
}

#[test]
fn a_host_that_never_restarts_fails_the_task() {
    reboot_with("stays", ":", 1)
        .exits(2)
        .says("timed out waiting for the host");
}

#[test]
fn a_refusal_is_not_waited_out() {
    reboot_with("refuses", "echo 'not permitted' >&2; exit 1", 600)
        .exits(2)
        .says("not permitted");
}
