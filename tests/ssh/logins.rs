use serde_json::json;

use crate::site::{LAB, Site, login, port, prints, read, with};

#[test]
fn key_text_logs_in_as_people_save_it() {
    let key = read(LAB.variable("OTHER_KEY"));
    let host = |text: &str| json!({"ansible_port": port("node1"), "ansible_user": "alice", "ansible_private_key": text});
    let hosts = json!({"crlf": host(&key.replace('\n', "\r\n")), "stripped": host(key.trim())});
    let site = Site::new(hosts);
    let search = "! grep -rqs 'PRIVATE KEY' \"$TMPDIR\"";
    let tasks = json!([prints("id -un", "alice"), {"shell": search, "delegate_to": "localhost"}]);
    let ran = site.play(tasks, "-vvvv").succeeds();
    ran.hides(key.lines().nth(3).unwrap());
}

#[test]
fn a_passphrase_opens_a_key() {
    let variables = json!({
        "ansible_private_key_file": "locked",
        "ansible_private_key_passphrase": "open sesame",
    });
    let site = Site::new(json!({"host": with(login("node1", "deploy"), variables)}));
    std::fs::copy(LAB.variable("TARGET_KEY"), site.scratch.path("locked")).unwrap();
    let mut lock = site.scratch.program("ssh-keygen");
    lock.args(["-q", "-p", "-a", "1", "-N", "open sesame", "-f", "locked"]);
    site.scratch.finish(lock, "").succeeds();
    site.play(json!([{"ping": null}]), "").succeeds();
}

#[test]
fn a_password_login_does_not_trust_an_unknown_host() {
    let site = Site::new(json!({"host": {
        "ansible_port": port("node1"),
        "ansible_user": "guest",
        "ansible_password": LAB.variable("LOGIN_PASSWORD"),
    }}));
    site.scratch.write("known_hosts", "");
    let ran = site.play(json!([{"ping": null}]), "");
    ran.exits(4).says("Host key verification failed");
    assert_eq!(site.scratch.read("known_hosts"), "");
}

#[test]
fn the_users_multiplexing_and_terminal_options_do_no_harm() {
    let arguments = "-q -tt -M -S /nowhere/%C -o ControlMaster=auto -o ControlPersist=60s \
                     -o RequestTTY=force -o LogLevel=QUIET -o RemoteCommand=false";
    let variables = json!({"ansible_ssh_common_args": arguments});
    let site = Site::new(json!({"host": with(login("node1", "noisy"), variables)}));
    let tasks = json!([
        prints("printf 'a\\nb'", "a\nb"),
        with(prints("id -un", "root"), json!({"become": true})),
    ]);
    site.play(tasks, "").succeeds();
    site.assert_nothing_is_left();
}

#[test]
fn no_secret_and_no_environment_value_is_in_any_argument_list() {
    let password = LAB.variable("LOGIN_PASSWORD");
    let site = Site::new(json!({"host": {
        "ansible_port": port("node1"),
        "ansible_user": "guest",
        "ansible_password": password,
        "ansible_become_password": password,
    }}));
    let list = json!({"shell": "ps -Aww -o args >/srv/arguments; test \"$TOKEN\"", "become": true});
    let tasks = json!([
        with(list, json!({"environment": {"TOKEN": "planted-value"}})),
        {"shell": "ps -Aww -o args >arguments", "delegate_to": "localhost"},
    ]);
    site.play(tasks, "").succeeds();
    let remote = read(crate::site::file_of("node1", "/srv/arguments"));
    let seen = remote + &site.scratch.read("arguments");
    assert!(seen.contains("sudo -H") && seen.contains("-l guest"));
    assert!(!seen.contains(password) && !seen.contains("planted-value"));
}

#[test]
fn a_reset_logs_in_again() {
    let site = Site::new(json!({"host": login("node1", "deploy")}));
    let note = |name| json!({"shell": "echo $SSH_CONNECTION", "register": name});
    let tasks = json!([
        note("first"),
        note("second"),
        {"meta": "reset_connection"},
        note("third"),
        {"assert": {"that": ["first.stdout == second.stdout", "second.stdout != third.stdout"]}},
    ]);
    site.play(tasks, "").succeeds();
}

#[test]
fn bad_settings_are_refused_by_name_before_ssh_starts() {
    for (variables, cause) in [
        (
            json!({"ansible_connection": "winrm"}),
            "the connection `winrm` is not supported",
        ),
        (
            json!({"ansible_host": "-V"}),
            "`ansible_host` is no host name",
        ),
        (
            json!({"ansible_host": "a b"}),
            "`ansible_host` is no host name",
        ),
        (
            json!({"ansible_user": "-x"}),
            "`ansible_user` is no user name",
        ),
        (
            json!({"ansible_port": 70000}),
            "`ansible_port` must be from 1 to 65535",
        ),
        (
            json!({"ansible_port": "{{ nowhere }}"}),
            "cannot render `ansible_port`",
        ),
        (
            json!({"ansible_ssh_extra_args": "-o 'x"}),
            "quote is never closed",
        ),
        (
            json!({"ansible_private_key": "hunter2"}),
            "is not a private key",
        ),
        (json!({"ansible_become": "maybe"}), "must be true or false"),
        (json!({"ansible_shell_type": "powershell"}), "POSIX shell"),
        (json!({"gatewright_bastion": "gate"}), "must be a mapping"),
        (
            json!({"gatewright_bastion": {"user": "jump"}}),
            "`host` is missing",
        ),
        (
            json!({"gatewright_bastion": {"hosts": "gate"}}),
            "did you mean `host`?",
        ),
        (
            json!({"gatewright_bastion": {"host": "a"}, "ansible_ssh_extra_args": "-J b"}),
            "also name a ProxyJump",
        ),
    ] {
        let tripwire = json!({"ansible_ssh_executable": "./ssh"});
        let site = Site::new(json!({"host": with(tripwire, variables)}));
        site.scratch
            .write_executable("ssh", "#!/bin/sh\n: >started\n");
        let ran = site.play(json!([{"ping": null}]), "");
        ran.exits(2).says(cause).hides("hunter2");
        assert!(!site.scratch.path("started").exists());
    }
}
