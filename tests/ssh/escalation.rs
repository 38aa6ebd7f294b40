use std::sync::Once;

use serde_json::{Value as Json, json};

use crate::site::{LAB, Site, file_of, login, on, prints, with};
use crate::support::BINARY;

fn password() -> &'static str {
    LAB.variable("SUDO_PASSWORD")
}

fn allow_doas() {
    static ONCE: Once = Once::new();
    let rules = r"permit careful\npermit nopass deploy\n";
    ONCE.call_once(|| drop(on("node2", &format!("printf '{rules}' >/etc/doas.conf"))));
}

/// Tasks that use every kind of request as `user`, below `folder`.
fn workout(site: &Site, user: &str, folder: &str) -> Json {
    let every_byte: Vec<u8> = (0..=255).cycle().take(300_000).collect();
    site.scratch.write("bytes", every_byte);
    json!([
        prints("id -un", user),
        {
            "shell": r"cat; printf 'e\r\n\003\004~.' >&2; exit 3",
            "args": {"stdin": "in\u{3}\u{4}\r\u{11}\u{13}put"},
            "register": "both",
            "vars": {"out": "in\u{3}\u{4}\r\u{11}\u{13}put", "err": "e\r\n\u{3}\u{4}~."},
            "failed_when": "[both.rc, both.stdout, both.stderr] != [3, out, err]",
        },
        {"file": {"path": folder, "state": "directory"}},
        {"copy": {"src": "bytes", "dest": format!("{folder}/bytes")}},
        {"fetch": {"src": format!("{folder}/bytes"), "dest": "back", "flat": true}},
        {"synchronize": {"src": "bytes", "dest": format!("{folder}/synced")}},
        prints(&format!("cd {folder}; cmp bytes synced && stat -c %U bytes"), user),
    ])
}

fn assert_works(variables: Json, user: &str, folder: &str) {
    let site = Site::new(json!({"host": variables}));
    let ran = site.play(workout(&site, user, folder), "--become -vvvv");
    ran.succeeds().hides(password());
    let content = |name| std::fs::read(site.scratch.path(name)).unwrap();
    assert!(content("bytes") == content("back"));
    site.assert_nothing_is_left();
}

#[test]
fn sudo_works_under_requiretty() {
    let variables = json!({"ansible_become_password": password()});
    assert_works(
        with(login("node1", "ttyonly"), variables),
        "root",
        "/srv/tty",
    );
}

#[test]
fn sudo_works_under_requiretty_with_a_terminal_of_its_own() {
    on(
        "node3",
        "echo 'Defaults:ttyonly use_pty' >/etc/sudoers.d/pty",
    );
    let variables = json!({"ansible_become_password": password()});
    assert_works(
        with(login("node3", "ttyonly"), variables),
        "root",
        "/srv/pty",
    );
}

#[test]
fn sudo_takes_the_users_flags() {
    let variables =
        json!({"ansible_become_password": password(), "ansible_become_flags": "-Hn -i"});
    let site = Site::new(json!({"host": with(login("node1", "careful"), variables)}));
    site.play(json!([prints("pwd", "/root")]), "-b").succeeds();
}

#[test]
fn su_takes_the_other_users_password() {
    let variables = json!({
        "ansible_become_method": "su",
        "ansible_become_user": "careful",
        "ansible_su_pass": password(),
    });
    assert_works(
        with(login("node1", "noisy"), variables),
        "careful",
        "/srv/su",
    );
}

#[test]
fn doas_works_with_and_without_a_password() {
    allow_doas();
    let variables = json!({
        "ansible_become_method": "community.general.doas",
        "ansible_become_password": password(),
    });
    assert_works(
        with(login("node2", "careful"), variables),
        "root",
        "/srv/doas",
    );
    let variables = json!({"ansible_become_method": "doas", "ansible_become_user": "app"});
    assert_works(
        with(login("node2", "deploy"), variables),
        "app",
        "/srv/doas-app",
    );
}

#[test]
fn a_wrong_or_missing_password_fails_the_task_and_runs_nothing() {
    allow_doas();
    for (method, user) in [("sudo", "ttyonly"), ("su", "deploy"), ("doas", "careful")] {
        let missing = with(
            login("node2", user),
            json!({"ansible_become_method": method}),
        );
        let wrong = with(
            missing.clone(),
            json!({"ansible_become_password": "mistaken"}),
        );
        let site = Site::new(json!({"missing": missing, "wrong": wrong}));
        let task = json!({"command": "touch /srv/refused", "failed_when": false});
        let ran = site.play(json!([task]), "-b");
        let ran = ran.exits(2).hides("mistaken");
        let ran = ran.says("set `ansible_become_password`");
        let ran = ran.says("check `ansible_become_password`");
        assert_eq!(
            ran.recap("missing", "failed") + ran.recap("wrong", "failed"),
            2
        );
        assert!(!file_of("node2", "/srv/refused").exists());
        site.assert_nothing_is_left();
    }
}

#[test]
fn root_needs_no_sudo_to_become_root() {
    let site = Site::new(json!({"host": login("minimal", "root")}));
    site.play(json!([prints("id -u", "0")]), "-b").succeeds();
    let ran = site.play(json!([prints("id -un", "app")]), "-b --become-user app");
    ran.exits(2)
        .says("cannot become app with sudo")
        .says("not found");
}

#[test]
fn a_user_that_was_become_can_be_changed_and_removed() {
    let as_user = |task| with(task, json!({"become_user": "passing"}));
    let tasks = json!([
        {"command": "useradd -m passing"},
        as_user(prints("id -Gn", "passing")),
        {"command": "usermod -aG mail passing"},
        as_user(prints("id -Gn", "passing mail")),
        {"command": "userdel passing"},
    ]);
    let site = Site::new(json!({"host": login("node3", "deploy")}));
    site.play(tasks, "-b").succeeds();
}

#[test]
fn other_methods_are_refused_by_name() {
    let site = Site::new(json!({"host": login("node1", "deploy")}));
    let task = json!({"ping": null, "become": true, "become_method": "pbrun"});
    let ran = site.play(json!([task]), "");
    assert_ne!(ran.says("`pbrun` is not supported").code, 0);
}

/// A node is the controller here, so that the machine's own sudoers plays no part.
#[test]
fn every_method_works_on_the_controller() {
    allow_doas();
    std::fs::copy(BINARY, file_of("node2", "/opt/gatewright")).unwrap();
    for (user, method, to) in [
        ("careful", "sudo", "root"),
        ("ttyonly", "sudo", "root"),
        ("deploy", "su", "careful"),
        ("careful", "doas", "root"),
    ] {
        let play = json!([{
            "hosts": "localhost",
            "gather_facts": false,
            "become": true,
            "become_method": method,
            "become_user": to,
            "vars": {"ansible_become_password": password()},
            "tasks": [prints("id -un", to), with(prints("id -un", user), json!({"become": false}))],
        }]);
        std::fs::write(file_of("node2", "/opt/local.yml"), play.to_string()).unwrap();
        let as_user = format!("setpriv --reuid {user} --regid {user} --init-groups");
        let run = format!("HOME=/home/{user} {as_user} /opt/gatewright play /opt/local.yml");
        assert!(on("node2", &run).contains("ok=2"));
    }
}
