//! Each row is a task's arguments and the steps that follow its observation, joined by ` ; `.

use gatewright_api::{Mode, Outcome, Result};
use gatewright_data::Value;
use serde_json::{Value as Json, json};

use super::fake_host::FakeHost;

/// The task's outcome, and the steps after those that got the `observed` replies.
fn run(
    module: &str,
    arguments: &Json,
    observed: &[String],
    mode: Mode,
) -> (Result<Outcome>, String) {
    let modules = crate::modules();
    let entry = modules.iter().find(|it| it.about.name == module).unwrap();
    let (host, arguments) = (FakeHost::new(observed), Value::from(arguments.clone()));
    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    let called = runtime.block_on(entry.call(arguments.as_map().unwrap(), &host.context(mode)));
    let steps = host.steps.lock()[observed.len()..].join(" ; ");
    (called.result, steps)
}

/// Also holds each row to the rule that check mode predicts the change, and only reads.
#[track_caller]
fn check(module: &str, observed: &[String], rows: &[(Json, &str)]) {
    for (arguments, expected) in rows {
        let (result, steps) = run(module, arguments, observed, Mode::Apply);
        let (predicted, steps_in_check) = run(module, arguments, observed, Mode::CheckRun);
        assert_eq!(steps_in_check, "", "{arguments}");
        if let Some(message) = expected.strip_prefix("fails: ") {
            assert!(
                result.unwrap_err().to_string().contains(message),
                "{arguments}"
            );
            assert_eq!(steps, "", "{arguments}");
        } else {
            assert_eq!(steps, *expected, "{arguments}");
            assert!(result.is_ok(), "{arguments}: {result:?}");
            assert_eq!(
                predicted.unwrap().is_changed(),
                !steps.is_empty(),
                "{arguments}"
            );
        }
    }
}

fn reply(sections: &[(&str, &str)]) -> String {
    let printed = sections
        .iter()
        .map(|(name, text)| format!("\0{name}\0{text}"));
    printed.collect()
}

/// What `observe.sh` prints of a path of root's, whose kind and mode are in hexadecimal.
fn path_reply(section: &str, mode: &str, path: &str, more: &[(&str, &str)]) -> String {
    let record = format!("{mode}/0/0/4/1/7/1/8/4096/0/0/0/0/9/0/9/0/root/root/-/{path}//\n");
    reply(&[&[("umask", "0022\n"), (section, &record)], more].concat())
}

#[test]
fn file_makes_what_is_missing() {
    let observed = path_reply("ancestor", "41ed", "/srv", &[("user", "900\n")]);
    let rows = [
        (
            json!({"path": "/srv/a/b", "state": "directory", "owner": "app", "mode": "0750"}),
            "folder /srv/a owner 900 mode 00750 folder /srv/a/b owner 900 mode 00750 describe /srv/a/b",
        ),
        (
            json!({"path": "/srv/a", "state": "touch"}),
            "create /srv/a time -am describe /srv/a",
        ),
        (json!({"path": "/srv/a", "state": "absent"}), ""),
        (
            json!({"path": "/srv/a", "state": "file"}),
            "fails: is absent",
        ),
    ];
    check("file", &[observed], &rows);
}

#[test]
fn file_changes_only_what_differs() {
    let rows = [
        (json!({"path": "/f", "owner": "root", "mode": "0644"}), ""),
        (
            json!({"path": "/f", "mode": "go-r"}),
            "select /f mode 00600 describe /f",
        ),
        (
            json!({"path": "/f", "group": "12"}),
            "select /f owner :12 describe /f",
        ),
        (json!({"path": "/f", "state": "absent"}), "remove /f"),
        (
            json!({"path": "/f", "state": "directory"}),
            "fails: already exists as a file",
        ),
    ];
    check("file", &[path_reply("own", "81a4", "/f", &[])], &rows);
}

#[test]
fn content_is_drafted_and_validated_before_it_replaces_a_file() {
    let observed = [path_reply("own", "81a4", "/f", &[("content", "A=1\n")])];
    let rows = [
        (json!({"dest": "/f", "content": "A=1\n"}), ""),
        (
            json!({"dest": "/f", "content": "A=2\n", "force": false}),
            "",
        ),
        (
            json!({"dest": "/f", "content": "A=2\n", "validate": "check %s", "backup": true}),
            "draft /f receive 4 1 inherit 0:0 mode 00644 validate exec check ''\"$it\"'' backup /f commit describe /f",
        ),
    ];
    check("copy", &observed, &rows);
    let rows = [
        (json!({"path": "/f", "line": "A=1"}), ""),
        (
            json!({"path": "/f", "line": "B=1"}),
            "draft /f receive 8 2 inherit 0:0 mode 00644 expect /f 7/4/9 commit describe /f",
        ),
    ];
    check("lineinfile", &observed, &rows);
}

#[test]
fn group_is_read_again_after_a_change() {
    let rows = [
        (json!({"name": "app", "gid": 900}), ""),
        (
            json!({"name": "app", "gid": 901}),
            "groupmod -g 901 app ; app",
        ),
        (
            json!({"name": "app", "state": "absent"}),
            "groupdel app ; app",
        ),
        (
            json!({"name": "web", "system": true}),
            "groupadd -r web ; web",
        ),
    ];
    check("group", &[reply(&[("group", "app:x:900:\n")])], &rows);
    let rows = [(
        json!({"name": "web", "system": true}),
        "addgroup -S web ; web",
    )];
    check("group", &[reply(&[("busybox", "")])], &rows);
}

#[test]
fn user_changes_only_what_differs() {
    let observed = reply(&[
        ("passwd", "app:x:900:900::/home/app:/bin/sh\n"),
        ("groups", "app:x:900:\nweb:x:901:\n"),
        ("home", ""),
    ]);
    let rows = [
        (json!({"name": "app", "shell": "/bin/sh"}), ""),
        (
            json!({"name": "app", "shell": "/bin/bash"}),
            "usermod -s /bin/bash app ; app",
        ),
        (
            json!({"name": "app", "state": "absent", "remove": true}),
            "userdel -r app ; app",
        ),
    ];
    check("user", &[observed], &rows);
}

#[test]
fn sysctl_sets_the_kernel_then_the_file_then_reloads() {
    let file = path_reply("own", "81a4", "/f", &[("content", "a=1\n")]);
    let task = |value: u8, sets: bool| json!({"name": "a", "value": value, "sysctl_file": "/f", "sysctl_set": sets});
    let edit = "draft /f receive 4 1 inherit 0:0 mode 00644 expect /f 7/4/9 commit describe /f";
    let whole = format!("sysctl -w a=2 ; {edit} ; sysctl -p /f");
    let rows = [(task(1, true), ""), (task(2, true), &whole)];
    check("sysctl", &[reply(&[("value", "1")]), file.clone()], &rows);
    let rows = [(task(1, false), "sysctl -p /f")];
    check("sysctl", &[reply(&[("value", "0")]), file], &rows);
}

#[test]
fn systemd_acts_on_a_unit_that_is_stopped() {
    let observed = reply(&[
        ("show", "LoadState=loaded\nActiveState=inactive\n"),
        ("enabled", "disabled\n"),
    ]);
    let rows = [
        (
            json!({"name": "app", "state": "stopped", "enabled": false}),
            "",
        ),
        (
            json!({"name": "app", "state": "reloaded"}),
            "--system start -- app",
        ),
        (
            json!({"name": "app", "state": "started", "enabled": true}),
            "--system enable -- app ; --system start -- app",
        ),
    ];
    check("systemd_service", &[observed], &rows);
}

#[test]
fn a_reload_of_systemd_is_no_change_and_is_not_done_in_check_mode() {
    for (mode, expected) in [
        (Mode::Apply, "--system daemon-reload"),
        (Mode::CheckRun, ""),
    ] {
        let (result, steps) = run(
            "systemd_service",
            &json!({"daemon_reload": true}),
            &[],
            mode,
        );
        assert_eq!((result.unwrap().is_changed(), &*steps), (false, expected));
    }
}

#[test]
fn pip_runs_only_for_what_the_list_does_not_satisfy() {
    let rows = [
        (json!({"name": "netaddr>=1"}), ""),
        (json!({"name": "six", "state": "absent"}), ""),
        (
            json!({"name": "netaddr>=2"}),
            "pip install netaddr>=2 ; pip list --format=freeze",
        ),
        (
            json!({"name": "netaddr", "state": "absent"}),
            "pip uninstall -y netaddr ; pip list --format=freeze",
        ),
    ];
    check("pip", &["netaddr==1.3.0\n".to_owned()], &rows);
}
