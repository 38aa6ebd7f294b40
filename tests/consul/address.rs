//! The `CONSUL_*` variables and address forms of the `consul` command.

use std::io;
use std::net::{Shutdown, TcpStream};
use std::os::unix::net::UnixListener;
use std::thread;

use serde_json::json;
use wiremock::matchers::{basic_auth, path, query_param};
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::cluster::Cluster;
use crate::support::Scratch;

#[test]
fn an_agent_is_reached_through_a_unix_socket() {
    let cluster = Cluster::shared();
    let scratch = cluster.scratch();
    let socket = scratch.path("consul.sock");
    let listener = UnixListener::bind(&socket).unwrap();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect(&cluster.address).unwrap();
            thread::scope(|scope| {
                scope.spawn(|| io::copy(&mut &server, &mut &client));
                io::copy(&mut &client, &mut &server).ok();
                server.shutdown(Shutdown::Both).ok();
            });
        }
    });
    let scratch = scratch.env("CONSUL_HTTP_ADDR", format!("unix://{}", socket.display()));
    scratch
        .run_line("consul kv --key socket --value 1")
        .succeeds();
    assert_eq!(cluster.get("kv/socket?raw"), 1);
}

#[tokio::test]
async fn a_prefix_a_login_a_namespace_and_a_partition_are_sent() {
    let server = MockServer::builder().start().await;
    let reply = |body| ResponseTemplate::new(200).set_body_json(body);
    let partition = Mock::given(path("/consul/v1/partition/eu"));
    partition
        .respond_with(reply(json!({ "Name": "eu" })))
        .mount(&server)
        .await;
    Mock::given(path("/consul/v1/kv/a"))
        .and(basic_auth("ci", "pass:word"))
        .and(query_param("ns", "team"))
        .and(query_param("partition", "eu"))
        .respond_with(reply(json!([{ "Key": "a", "Value": "Zm91bmQ=" }])))
        .mount(&server)
        .await;
    let scratch = Scratch::new()
        .env("CONSUL_HTTP_ADDR", format!("{}/consul/", server.uri()))
        .env("CONSUL_HTTP_AUTH", "ci:pass:word")
        .env("CONSUL_NAMESPACE", "team")
        .env("CONSUL_PARTITION", "eu");
    scratch
        .run_line("consul kv --key a")
        .succeeds()
        .says("found");
}

#[test]
fn a_partition_that_the_server_would_ignore_is_refused() {
    let cluster = Cluster::shared();
    cluster.put("kv/partitioned", json!(1));
    let scratch = cluster.scratch().env("CONSUL_PARTITION", "eu");
    let ran = scratch.run_line("consul kv --key partitioned --state absent");
    ran.exits(2).says("CONSUL_PARTITION");
    assert_eq!(cluster.get("kv/partitioned?raw"), 1);
}

#[test]
fn a_certificate_is_checked_against_the_server_name_and_a_folder_of_authorities() {
    let cluster = Cluster::new(&["--tls"]);
    let bootstrap = |name: &str| {
        let scratch = cluster.scratch_through(cluster.lab.variable("LAB_CONSUL_URL"));
        let authority = std::fs::read(cluster.lab.folder().join("ca.pem")).unwrap();
        scratch.write("trusted/ca.pem", authority);
        let scratch = scratch
            .env("CONSUL_CAPATH", "trusted")
            .env("CONSUL_TLS_SERVER_NAME", name);
        scratch.run_line("consul acl-bootstrap --token-file root.token")
    };
    bootstrap("other.invalid")
        .exits(2)
        .says("a name that the server's certificate lists");
    bootstrap("localhost").succeeds();
}

#[test]
fn the_bootstrap_and_a_key_follow_the_group_of_module_defaults() {
    let (named, other) = (Cluster::new(&[]), Cluster::shared());
    let playbook = r#"
- hosts: localhost
  gather_facts: false
  module_defaults:
    group/community.general.consul: {host: 127.0.0.1, port: "{{ wanted }}", token: "{{ acl.result.SecretID }}"}
  tasks:
    - {consul_acl_bootstrap: {}, register: acl}
    - consul_kv: {key: grouped, value: here}
"#;
    let flags = format!("-e wanted={}", named.lab.variable("LAB_CONSUL_PORT"));
    let ran = other.scratch().play(playbook, &flags).succeeds();
    assert_eq!(ran.recap("localhost", "changed"), 2);
    other
        .scratch()
        .run_line("consul kv --key grouped")
        .says("absent");
}
