//! The files that release 0.1 wrote are still read. `fixtures/releases/README.md` lists them.

use std::fs;

use serde_json::json;

use crate::support::{Lab, Scratch, project_path};

/// A folder with a copy of the release's file.
fn with_stored(name: &str) -> Scratch {
    let scratch = Scratch::new();
    let stored = project_path("fixtures/releases/0.1").join(name);
    scratch.write(name, fs::read(stored).unwrap());
    scratch
}

#[test]
fn its_vault_still_opens() {
    let scratch = with_stored("secrets.vault");
    scratch.write("password", "first release\n");
    let ran = scratch.run_line("vault view --vault-id ops@password secrets.vault");
    assert_eq!(ran.succeeds().stdout, "greeting: grüß dich\n");
}

#[test]
fn its_fact_cache_is_still_read() {
    let scratch = with_stored("facts/web1")
        .env("ANSIBLE_CACHE_PLUGIN", "jsonfile")
        .env("ANSIBLE_CACHE_PLUGIN_CONNECTION", "facts");
    let facts = "[ansible_facts.system, ansible_system, site]";
    let task = format!("copy: {{content: '{{{{ {facts} | to_json }}}}', dest: ./seen}}");
    let playbook = format!("- {{hosts: all, gather_facts: false, tasks: [{task}]}}");
    scratch.play(&playbook, "-i web1, -c local").succeeds();
    let seen: serde_json::Value = serde_json::from_str(&scratch.read("seen")).unwrap();
    let site = json!({"name": "Zürich", "racks": [1, 2.5, true, null]});
    assert_eq!(seen, json!(["Linux", "Linux", site]));
}

#[test]
fn its_token_file_is_still_the_key_to_its_cluster() {
    let consul = Lab::consul(&[]);
    let scratch = with_stored("management.token");
    let scratch = scratch.env("CONSUL_HTTP_ADDR", consul.variable("LAB_CONSUL_URL"));
    let stored = scratch.read("management.token");
    consul.act("bootstrap", &[]);
    let policies = json!([{"Name": "global-management"}]);
    let token = json!({"SecretID": stored.trim(), "Policies": policies});
    consul.act("api", &["PUT", "acl/token", &token.to_string()]);

    let line = "consul acl-bootstrap --token-file management.token --json --show-secrets";
    let result = scratch.run_line(line).succeeds().json();
    assert_eq!(result["changed"], false);
    assert_eq!(result["result"]["SecretID"], token["SecretID"]);
    assert_eq!(scratch.read("management.token"), stored);
}
