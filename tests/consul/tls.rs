//! An agent that asks for a client certificate.

use std::fs;
use std::process::Stdio;

use serde_json::{Value as Json, json};

use crate::cluster::{Cluster, files};

#[test]
fn a_client_certificate_comes_from_parameters_or_the_environment() {
    let cluster = Cluster::new(&["--tls"]);
    let folder = cluster.lab.folder().display();
    let scratch = cluster.scratch_through(cluster.lab.variable("LAB_CONSUL_URL"));
    let scratch = scratch.env("CONSUL_CACERT", format!("{folder}/ca.pem"));
    let mut openssl = scratch.program("openssl");
    let words = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=ci \
                 -CA ca.pem -CAkey ca.key -keyout client.key -out client.pem \
                 -addext basicConstraints=CA:FALSE -addext extendedKeyUsage=clientAuth";
    openssl.args(words.split(' '));
    openssl.current_dir(cluster.lab.folder());
    scratch.finish(openssl, "").succeeds();

    let path = format!("{folder}/consul1/config.json");
    let mut config: Json = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    config["verify_incoming_https"] = json!(true);
    config["ca_file"] = json!(format!("{folder}/ca.pem"));
    fs::write(&path, config.to_string()).unwrap();
    cluster.lab.act("stop", &["consul1"]);
    // The lab's own probe has no certificate, so it cannot be the one to wait for this agent.
    let binary = fs::read_to_string(format!("{folder}/binary")).unwrap();
    let mut agent = scratch.program(binary.trim());
    agent.args(["agent", "-config-file", &path]);
    agent.stdout(Stdio::null()).stderr(Stdio::null());
    let mut agent = agent.spawn().unwrap();
    fs::write(format!("{folder}/consul1/pid"), agent.id().to_string()).unwrap();

    let bootstrap = "consul acl-bootstrap --token-file root.token";
    scratch.run_line(bootstrap).exits(2).says("certificate");
    assert_eq!(files(&scratch), [""; 0]);
    let identity = format!("--client-cert {folder}/client.pem --client-key {folder}/client.key");
    scratch
        .run_line(&format!("{bootstrap} {identity}"))
        .succeeds();
    let scratch = scratch
        .env("CONSUL_HTTP_TOKEN_FILE", "root.token")
        .env("CONSUL_CLIENT_CERT", format!("{folder}/client.pem"))
        .env("CONSUL_CLIENT_KEY", format!("{folder}/client.key"));
    let ran = scratch.run_line("consul policy --name p --json").succeeds();
    assert_eq!(ran.json()["operation"], "create");
    agent.kill().unwrap();
    agent.wait().unwrap();
}
