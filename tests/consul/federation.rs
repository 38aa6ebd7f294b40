//! An agent of a secondary datacenter.

use std::fs;
use std::net::TcpListener;

use serde_json::{Value as Json, json};

use crate::cluster::{Cluster, files, text};

fn configure(cluster: &Cluster, edit: impl FnOnce(&mut Json)) {
    let path = cluster.lab.folder().join("consul1/config.json");
    let mut config: Json = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    edit(&mut config);
    fs::write(path, config.to_string()).unwrap();
    cluster.lab.act("start", &["consul1"]);
}

/// The primary `dc1`, and `dc2`, which replicates its tokens.
fn federation() -> (Cluster, Cluster) {
    let [mut primary, mut secondary] = [(); 2].map(|()| Cluster::new(&["--hold", "1"]));
    let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [first, second] = listeners.map(|listener| listener.local_addr().unwrap().port());
    configure(&primary, |config| {
        config["ports"]["serf_wan"] = first.into()
    });
    primary.lab.act("wait", &[]);
    primary.token = text(&primary.put("acl/bootstrap", json!({}))["SecretID"]);
    secondary.token.clone_from(&primary.token);
    configure(&secondary, |config| {
        config["datacenter"] = "dc2".into();
        config["ports"]["serf_wan"] = second.into();
        config["retry_join_wan"] = json!([format!("127.0.0.1:{first}")]);
        config["acl"]["enable_token_replication"] = true.into();
        config["acl"]["tokens"] = json!({ "replication": primary.token });
    });
    secondary.lab.act("wait", &[]);
    secondary.await_token();
    (primary, secondary)
}

#[test]
fn local_tokens_stay_in_their_datacenter_and_the_bootstrap_names_the_primary() {
    let (primary, secondary) = federation();
    let scratch = secondary.scratch();
    let ran = scratch.run_line("consul acl-bootstrap --token-file root.token");
    ran.exits(2).says("in the primary, `dc1`");
    assert_eq!(files(&scratch), [""; 0]);

    let elsewhere = primary.put(
        "acl/token",
        json!({ "Description": "agent", "Local": true }),
    );
    let changes = |flags: &str| {
        let ran = scratch.run_line(&format!("consul token {flags} --json"));
        ran.succeeds().json()["changed"] == true
    };
    assert!(changes("--description agent --local"));
    assert!(!changes("--description agent"));
    assert!(changes("--description agent --service-identities web"));
    assert!(changes("--description everywhere"));
    let exported = scratch.run_line("consul export").succeeds();
    let exported = exported.says("service_name: web").says("everywhere");
    exported.hides(&text(&elsewhere["AccessorID"]));
    for description in ["agent", "everywhere"] {
        assert!(changes(&format!(
            "--description {description} --state absent"
        )));
        assert!(!changes(&format!(
            "--description {description} --state absent"
        )));
    }
    let path = format!("acl/token/{}", text(&elsewhere["AccessorID"]));
    assert_eq!(primary.get(&path), elsewhere);
}
