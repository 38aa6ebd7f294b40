//! How flags become a module's arguments, and what comes back. The suites test the modules.

use serde_json::{Value as Json, json};

use crate::support::Scratch;
use crate::{CONSUL, management_token, with_consul};

fn policy_on_server(name: &str) -> Option<Json> {
    let policies = CONSUL.act("show", &["policies"]);
    let mut policies = policies
        .lines()
        .map(|line| serde_json::from_str::<Json>(line).unwrap());
    policies.find(|policy| policy["Name"] == name)
}

#[test]
fn help_has_the_flags_and_examples() {
    insta::assert_snapshot!(Scratch::new().run_line("consul policy -h").snapshot());
}

#[test]
fn check_predicts_and_a_second_run_changes_nothing() {
    let scratch = with_consul();
    scratch.write("rules.hcl", "\u{feff}operator = \"read\"\r\n");
    let line = "consul policy --name life --rules @rules.hcl --token-file token --diff";
    let check = scratch.run_line(&format!("{line} --check"));
    assert_eq!(policy_on_server("life"), None);
    let runs = [check, scratch.run_line(line), scratch.run_line(line)];
    assert_eq!(
        policy_on_server("life").unwrap()["Rules"],
        "operator = \"read\"\n"
    );
    insta::assert_snapshot!(runs.map(|ran| ran.snapshot()).join("\n\n"));
}

#[test]
fn a_list_is_repeated_split_or_emptied() {
    let scratch = with_consul();
    for (flags, datacenters) in [
        (
            "--valid-datacenters a --valid_datacenters b,c",
            json!(["a", "b", "c"]),
        ),
        ("", json!(["a", "b", "c"])),
        ("--valid-datacenters '[d, e]'", json!(["d", "e"])),
        ("--valid-datacenters ''", Json::Null),
    ] {
        let line = format!("consul policy --name lists --token-file token {flags}");
        scratch.run_line(&line).succeeds();
        assert_eq!(
            policy_on_server("lists").unwrap()["Datacenters"],
            datacenters,
            "{flags}"
        );
    }
}

#[test]
fn a_nested_value_is_a_name_pairs_yaml_json_or_a_file() {
    let scratch = with_consul();
    scratch.write("more.yml", "- service_name: e\n- service_name: f\n");
    let values = [
        "a",
        "service_name=b",
        "service_name: c",
        r#"{"name": "d"}"#,
        "@more.yml",
        "g,h",
    ];
    let flags = values
        .map(|value| format!("--service-identities '{value}'"))
        .join(" ");
    scratch
        .run_line(&format!(
            "consul role --name nested --token-file token {flags}"
        ))
        .succeeds();
    let expected = r#"{"Name":"nested","Services":["a","b","c","d","e","f","g","h"]}"#;
    assert!(CONSUL.act("show", &["roles"]).contains(expected));
}

#[test]
fn text_stays_text() {
    let scratch = with_consul();
    for (word, text) in [
        ("no", "no"),
        ("0644", "0644"),
        ("{{ x }}: y", "{{ x }}: y"),
        ("@@ops", "@ops"),
    ] {
        let line = format!("consul policy --name text --token-file token --description '{word}'");
        scratch.run_line(&line).succeeds();
        assert_eq!(policy_on_server("text").unwrap()["Description"], text);
    }
}

#[test]
fn a_secret_comes_from_stdin_or_the_environment() {
    let scratch = with_consul();
    let command = scratch.command(&["consul", "policy", "--name", "stdin", "--token-file", "-"]);
    scratch
        .finish(command, management_token() + "\r\n")
        .succeeds();
    let mut command = scratch.command(&["consul", "policy", "--name", "stdin"]);
    command.args(["--rules", "@-", "--token-file", "-"]);
    let ran = scratch.finish(command, management_token());
    ran.exits(2).says("two flags read stdin");
    let scratch = scratch.env("GATEWRIGHT_CONSUL_TOKEN", management_token());
    scratch
        .run_line("consul policy --name stdin")
        .succeeds()
        .says("ok: ");
}

#[test]
fn a_secret_is_printed_only_on_request() {
    let scratch = with_consul();
    let line = "consul token --description shown --token-file token";
    let shown = scratch
        .run_line(&format!("{line} --json --show-secrets"))
        .json();
    let secret = shown["token"]["SecretID"].as_str().unwrap();
    assert_eq!(secret.len(), 36);
    scratch
        .run_line(&format!("{line} --show-secrets"))
        .says(secret);
    scratch
        .run_line(&format!("{line} --diff"))
        .succeeds()
        .hides(secret);
    let masked = scratch.run_line(&format!("{line} --json")).json();
    assert_eq!(masked["token"]["SecretID"], "********");
    assert_eq!(masked["changed"], false);
}

#[test]
fn a_secret_inside_a_value_of_any_type_is_refused_too() {
    let line = "openstack security-group-info --cloud '{auth: {password: hunter2}}'";
    let ran = Scratch::new().run_line(line).exits(2);
    ran.says("would show a secret").hides("hunter2");
}

#[test]
fn bad_flags_and_failures_name_their_cause_and_exit_2() {
    let scratch = with_consul();
    scratch
        .write("blank.txt", "\n")
        .write("broken.yml", "- name: [a\n");
    let lines = [
        "policy --name refused --token hunter2-secret",
        "auth-method --name refused --config '{service_account_jwt: hunter2-secret}'",
        "policy --name refused --token-file missing",
        "policy --name refused --token-file blank.txt",
        "policy --name refused --description @ops",
        "policy --name refused --port many",
        "policy --nme refused",
        "policy --name refused --rules @- --token-file -",
        "role --name refused --policies @blank.txt",
        "role --name refused --policies @broken.yml",
        "policy --name refused --json",
    ];
    let refusal = |line| {
        let ran = scratch.run_line(&format!("consul {line}"));
        format!("$ {line}\n{}", ran.exits(2).hides("hunter2").snapshot())
    };
    insta::assert_snapshot!(lines.map(refusal).join("\n\n"));
    assert_eq!(policy_on_server("refused"), None);
}
