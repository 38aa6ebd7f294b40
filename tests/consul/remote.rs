//! Over real SSH, to nodes that each have a network of their own with an agent on its loopback:
//! one reached directly, one behind a bastion, and one behind two, whose agent speaks TLS.

use std::fs;

use serde_json::Value as Json;

use crate::cluster::Cluster;
use crate::support::{Lab, Scratch};

/// Each node, and the user that its agent runs as.
const NODES: [(&str, &str); 3] = [("bastion", "jump"), ("inner", "app"), ("deep", "app")];

const RECOVER: &str = "
- hosts: inner
  gather_facts: false
  become: true
  tasks:
    - consul_acl_bootstrap:
        host: 127.0.0.1
        port: '{{ consul_port }}'
        token_file: '{{ token_file }}'
        reset: true
        data_dir: /var/lib/consul
";

fn scheme(node: &str) -> &'static str {
    if node == "deep" { "https" } else { "http" }
}

#[test]
fn each_host_reaches_the_agent_on_its_own_loopback() {
    let binary = fs::read_to_string(Cluster::shared().lab.folder().join("binary")).unwrap();
    let lab = Lab::ssh(&[]);
    let port = lab.variable("DEAD_PORT");
    for (node, user) in NODES {
        let installed = lab.folder().join(node).join("fs/opt/consul");
        fs::copy(binary.trim(), installed).unwrap();
        let script = include_str!("start_agent.sh");
        lab.act(
            "on",
            &[node, "sh", "-c", script, "sh", port, user, scheme(node)],
        );
    }
    let scratch = Scratch::new().with(&lab);
    scratch.write("hosts.yml", include_str!("playbooks/remote_hosts.yml"));
    let known_hosts = lab.variable("KNOWN_HOSTS");
    scratch.write("ssh_config", format!("UserKnownHostsFile {known_hosts}\n"));
    let playbook = include_str!("playbooks/secure_cluster.yml");
    let assert_changes = |flags: &str, changed| {
        let ran = scratch.play(playbook, &format!("-i hosts.yml {flags}"));
        let ran = ran.succeeds();
        for (node, _) in NODES {
            assert_eq!(ran.recap(node, "changed"), changed, "{ran}");
        }
    };
    assert_changes("--check", 4);
    assert_changes("", 4);
    assert_changes("", 0);

    let ask = |node: &str, secret: &str, path: &str| -> Json {
        let header = format!("X-Consul-Token: {}", secret.trim());
        let url = format!("{}://127.0.0.1:{port}/v1/{path}", scheme(node));
        serde_json::from_str(&lab.act("on", &[node, "curl", "-fksH", &header, &url])).unwrap()
    };
    for (node, _) in NODES {
        let root = scratch.read(&format!("{node}.token"));
        assert_eq!(ask(node, &root, "acl/tokens").as_array().unwrap().len(), 3);
        let held = lab.act("on", &[node, "cat", "/var/lib/consul/acl-tokens.json"]);
        let held: Json = serde_json::from_str(&held).unwrap();
        let token = ask(node, held["agent"].as_str().unwrap(), "acl/token/self");
        assert_eq!(token["Policies"][0]["Name"], format!("node-{node}"));
    }

    fs::remove_file(scratch.path("inner.token")).unwrap();
    scratch.play(RECOVER, "-i hosts.yml").succeeds();
    assert_changes("", 0);
}
