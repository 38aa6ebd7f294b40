use serde_json::{Map, Value as Json, json};

use crate::site::{LAB, Site, file_of, login, port, prints, read, with};
use crate::support::Lab;

fn hop(node: &str, user: &str, credentials: Json) -> Json {
    let place = json!({"host": "127.0.0.1", "port": port(node), "user": user});
    with(place, credentials)
}

fn by_key(name: &str) -> Json {
    json!({"private_key_file": LAB.variable(name)})
}

fn deep_through(first: Json, second: Json) -> Site {
    let chain = json!({"gatewright_bastion": [first, second]});
    Site::new(json!({"host": with(login("deep", "deploy"), chain)}))
}

#[test]
fn each_hop_gets_its_own_password() {
    let (outer, inner) = (
        LAB.variable("BASTION_PASSWORD"),
        LAB.variable("LOGIN_PASSWORD"),
    );
    let site = Site::new(json!({"host": {
        "ansible_port": port("deep"),
        "ansible_user": "guest",
        "ansible_password": inner,
        "gatewright_bastion": [
            hop("bastion", "guest", json!({"password": outer})),
            hop("inner", "alice", json!({"private_key": read(LAB.variable("OTHER_KEY"))})),
        ],
    }}));
    let ran = site.play(json!([prints("hostname", "deep")]), "-vvv");
    let route = format!("through guest@127.0.0.1:{} and alice@", port("bastion"));
    ran.succeeds().says(&route).hides(outer).hides(inner);
    site.assert_nothing_is_left();
}

#[test]
fn a_keys_path_may_hold_anything() {
    let path = r#"it's a "%h" $key\n"#;
    let odd = json!({"private_key_file": path});
    let site = deep_through(
        hop("bastion", "jump", odd),
        hop("inner", "alice", by_key("OTHER_KEY")),
    );
    std::fs::copy(LAB.variable("BASTION_KEY"), site.scratch.path(path)).unwrap();
    site.play(json!([prints("hostname", "deep")]), "")
        .succeeds();
}

#[test]
fn a_failure_names_the_hop_and_the_cause() {
    let first = hop("bastion", "jump", by_key("BASTION_KEY"));
    let second = hop("inner", "alice", by_key("OTHER_KEY"));
    let closed = json!({"port": port("dead")});
    for (first, second, number, cause) in [
        (
            with(first.clone(), closed.clone()),
            second.clone(),
            1,
            "Connection refused",
        ),
        (
            with(first.clone(), by_key("OTHER_KEY")),
            second.clone(),
            1,
            "Permission denied",
        ),
        (
            first.clone(),
            with(second.clone(), closed),
            2,
            "Connection refused",
        ),
        (
            first,
            with(second, by_key("BASTION_KEY")),
            2,
            "Permission denied",
        ),
    ] {
        let ran = deep_through(first, second).play(json!([{"ping": null}]), "");
        ran.exits(4).says(&format!("(hop {number})")).says(cause);
    }
}

#[test]
fn a_hops_host_key_is_checked() {
    let first = hop("bastion", "jump", by_key("BASTION_KEY"));
    let site = deep_through(first, hop("inner", "alice", by_key("OTHER_KEY")));
    let known = site.scratch.read("known_hosts");
    let others: Vec<_> = known
        .lines()
        .filter(|line| !line.ends_with(" inner"))
        .collect();
    site.scratch.write("known_hosts", others.join("\n") + "\n");
    let ran = site.play(json!([{"ping": null}]), "");
    ran.exits(4)
        .says("(hop 2)")
        .says("Host key verification failed");
}

/// The jump host would accept the target's password, so a login there shows that it was sent.
#[test]
fn a_jump_host_is_not_sent_the_targets_password() {
    let site = Site::new(json!({"host": {
        "ansible_port": port("node1"),
        "ansible_user": "guest",
        "ansible_password": LAB.variable("LOGIN_PASSWORD"),
        "ansible_ssh_common_args": format!("-J guest@127.0.0.1:{}", port("node3")),
    }}));
    let ran = site.play(json!([{"ping": null}]), "");
    ran.exits(4).says("Permission denied");
    let log = read(file_of("node3", "/var/log/auth.log"));
    assert!(!log.contains("Accepted password"));
}

#[test]
fn a_hundred_hosts_connect_through_a_bastion_with_the_default_max_startups() {
    let lab = Lab::ssh(&["100"]);
    let (fleet_port, gate_port) = (lab.variable("FLEET_PORT"), lab.variable("DEAD_PORT"));
    let start_gate = format!(
        "sed '/^MaxStartups/d; s/:{fleet_port}$/:{gate_port}/' /etc/ssh/sshd_config >/etc/ssh/gate
         /usr/sbin/sshd -f /etc/ssh/gate -E /var/log/gate.log"
    );
    lab.act("on", &["fleet", "sh", "-c", &start_gate]);
    let key = lab.variable("TARGET_KEY");
    let gate =
        json!({"host": "127.0.0.1", "port": gate_port, "user": "root", "private_key_file": key});

    for names_bastion in [true, false] {
        let host = |number| {
            let name = format!("host{number:04}");
            let variables = json!({
                "ansible_host": name,
                "ansible_user": name,
                "ansible_private_key_file": key,
                "gatewright_bastion": names_bastion.then_some(&gate),
            });
            (name, variables)
        };
        let site = Site::in_lab(&lab, (1..=100).map(host).collect::<Map<_, _>>().into());
        let known = site.scratch.read("known_hosts");
        site.append("known_hosts", &known.replacen(fleet_port, gate_port, 1));
        let aliases = format!(
            "HostName 127.0.0.1\nHost host*\nPort {fleet_port}\nProxyJump gate\n\
             Host gate\nPort {gate_port}\nUser root\nIdentityFile {key}\n"
        );
        site.append("ssh_config", &aliases);
        let ran = site.play(json!([{"ping": null}]), "--forks 100").succeeds();
        assert_eq!(ran.stdout.matches(": ok=1 ").count(), 100);
        site.assert_nothing_is_left();
    }
}
