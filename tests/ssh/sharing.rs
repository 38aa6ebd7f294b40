use serde_json::{Map, json};

use crate::site::{Site, file_of, login, prints, with};

/// Each command waits until all have started, so one that queued behind another would hang.
#[test]
fn hosts_that_share_a_delegate_run_side_by_side() {
    // More than the ten sessions that one login may have.
    const COUNT: usize = 25;
    let host = |number| (format!("h{number}"), login("node1", "deploy"));
    let site = Site::new((0..COUNT).map(host).collect::<Map<_, _>>().into());
    let meet = format!(
        "mkdir -p /srv/meet; cd /srv/meet; : >{{{{ inventory_hostname }}}}
         until [ $(ls | wc -l) = {COUNT} ]; do sleep 0.3; done; echo {{{{ inventory_hostname }}}}"
    );
    let shared = json!({"delegate_to": "h0", "timeout": 100});
    let task = with(prints(&meet, "{{ inventory_hostname }}"), shared);
    let ran = site.play(json!([task, task]), "").succeeds();
    assert_eq!(ran.stdout.matches(": ok=2 ").count(), COUNT);
    site.assert_nothing_is_left();
}

#[test]
fn a_server_that_allows_one_session_is_logged_into_again() {
    let configuration = file_of("deep", "/etc/ssh/sshd_config");
    let limited = crate::site::read(&configuration) + "Match User noisy\nMaxSessions 1\n";
    let draft = configuration.with_extension("new");
    std::fs::write(&draft, limited).unwrap();
    std::fs::rename(draft, configuration).unwrap();

    let hop = |node, user, key| {
        let (port, key) = (crate::site::port(node), crate::site::LAB.variable(key));
        json!({"host": "127.0.0.1", "port": port, "user": user, "private_key_file": key})
    };
    let chain = [
        hop("bastion", "jump", "BASTION_KEY"),
        hop("inner", "alice", "OTHER_KEY"),
    ];
    let variables = with(login("deep", "noisy"), json!({"gatewright_bastion": chain}));
    let tasks = json!([
        prints("id -un", "noisy"),
        with(prints("id -un", "root"), json!({"become": true})),
        {"synchronize": {"src": "play.yml", "dest": "/srv/one-session"}},
    ]);
    Site::new(json!({"host": variables}))
        .play(tasks, "")
        .succeeds();
    assert!(file_of("deep", "/srv/one-session").exists());
}

#[test]
fn more_hosts_than_open_files_allow_still_all_run() {
    let host = |number: usize| {
        let own_login = json!({"ansible_ssh_timeout": 60 + number});
        (
            format!("h{number}"),
            with(login("node2", "deploy"), own_login),
        )
    };
    let site = Site::new((0..30).map(host).collect::<Map<_, _>>().into());
    site.write_play(json!([{"ping": null}]));
    let mut limited = site.scratch.program("sh");
    let line = r#"ulimit -n 100; exec "$0" play -i hosts.yml play.yml --forks 4"#;
    limited.args(["-c", line, crate::support::BINARY]);
    let ran = site.scratch.finish(limited, "").succeeds();
    assert_eq!(ran.stdout.matches(": ok=1 ").count(), 30);
}
