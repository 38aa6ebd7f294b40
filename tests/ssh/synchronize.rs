use serde_json::json;

use crate::site::{LAB, Site, file_of, login, on, port, read, with};

#[test]
fn odd_paths_stay_paths() {
    let name = r#"it's "a" $(touch ran); b & `c` #d"#;
    let site = Site::new(json!({"host": login("node1", "noisy")}));
    site.scratch.write("-from: here/file", "content");
    let tasks = json!([
        {"synchronize": {"src": "./-from: here/", "dest": format!("/srv/{name}")}},
        {"synchronize": {"mode": "pull", "src": format!("/srv/{name}/f*"), "dest": "back/"}},
    ]);
    site.play(tasks, "").succeeds();
    assert_eq!(
        read(file_of("node1", &format!("/srv/{name}/file"))),
        "content"
    );
    assert_eq!(site.scratch.read("back/file"), "content");
    assert!(!file_of("node1", "/home/noisy/ran").exists());
}

#[test]
fn two_hosts_need_no_route_to_each_other_and_become_applies_to_the_play_host() {
    let key = LAB.variable("BASTION_KEY");
    let gate = json!({"host": "127.0.0.1", "port": port("bastion"), "user": "jump", "private_key_file": key});
    let variables = json!({
        "gatewright_bastion": gate,
        "ansible_become_password": LAB.variable("SUDO_PASSWORD"),
    });
    let site = Site::new(json!({
        "mirror": with(login("inner", "careful"), variables),
        "source": login("noforward", "careful"),
    }));
    let push = json!({"src": "/etc/hostname", "dest": "/root/origin"});
    let task = json!({"synchronize": push, "delegate_to": "source", "become": true});
    let ran = site.play(json!([task, task]), "--limit mirror").succeeds();
    assert_eq!(ran.recap("mirror", "changed"), 1);
    assert_eq!(on("inner", "cat /root/origin"), "noforward\n");
}

#[test]
fn a_host_that_is_its_own_delegate_copies_between_its_own_paths() {
    let site = Site::new(json!({"host": login("node2", "deploy")}));
    let copy = json!({"src": "/etc/hostname", "dest": "/root/own-name"});
    let task = json!({"synchronize": copy, "delegate_to": "{{ inventory_hostname }}"});
    site.play(json!([task]), "-b").succeeds();
    assert_eq!(on("node2", "cat /root/own-name"), "node2\n");
}

#[test]
fn a_failure_has_the_cause_from_either_end() {
    for (node, arguments, cause) in [
        (
            "minimal",
            json!({"src": "play.yml", "dest": "/srv"}),
            "install rsync",
        ),
        (
            "node1",
            json!({"src": "absent", "dest": "/srv"}),
            "No such file",
        ),
        (
            "node1",
            json!({"src": "/absent", "dest": ".", "mode": "pull"}),
            "No such file",
        ),
        (
            "node1",
            json!({"src": "play.yml", "dest": "/etc/"}),
            "Permission denied",
        ),
        (
            "node1",
            json!({"src": "a", "dest": "b", "rsync_opts": ["--nope"]}),
            "unknown option",
        ),
        (
            "node1",
            json!({"src": "a", "dest": "b", "rsync_opts": ["--rsh=x"]}),
            "remote shell",
        ),
    ] {
        let site = Site::new(json!({"host": login(node, "deploy")}));
        let ran = site.play(json!([{"synchronize": arguments}]), "");
        ran.exits(2).says(cause);
        site.assert_nothing_is_left();
    }
}
