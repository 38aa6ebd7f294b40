//! A known value enters by every way that a secret can, and comes out by none.

use std::fs;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value as Json, json};

use crate::CLOUD;
use crate::support::{BINARY, Lab, Ran, Scratch};

/// Part of every secret that this test makes up, be it a word or a UUID.
const PLANTED: &str = "5ec2e75ec2e7";
/// The lab's own passwords, and the start of any Keystone token.
const CLOUD_SECRETS: [&str; 4] = ["alpha-secret", "beta-secret", "appcred-secret", "gAAAAA"];

fn uuid(number: u8) -> String {
    format!("{number:08}-0000-4000-8000-{PLANTED}")
}

/// The secrets as the playbook's variables. They reach it in a vault.
fn variables(ssh: &Lab) -> Json {
    let key = |name| fs::read_to_string(ssh.variable(name)).unwrap();
    json!({
        "planted": PLANTED,
        "management_secret": uuid(1),
        "client_secret": uuid(2),
        "unknown_secret": uuid(3),
        "login_password": ssh.variable("LOGIN_PASSWORD"),
        "sudo_password": ssh.variable("SUDO_PASSWORD"),
        "bastion_password": ssh.variable("BASTION_PASSWORD"),
        "target_key": key("TARGET_KEY"),
        "bastion_key": key("BASTION_KEY"),
        "stranger_key": key("STRANGER_KEY"),
    })
}

/// What must be found nowhere: each secret, plain and in base64, and the private part of a key.
fn needles(variables: &Json) -> Vec<String> {
    let mut needles = Vec::from(CLOUD_SECRETS.map(String::from));
    for secret in variables.as_object().unwrap().values() {
        let secret = secret.as_str().unwrap();
        needles.push(secret.lines().nth(4).unwrap_or(secret).to_owned());
        needles.push(BASE64_STANDARD.encode(secret).replace('=', ""));
    }
    needles
}

/// A folder whose `given` holds all that the run reads.
fn site(ssh: &Lab, consul: &Lab, variables: &Json) -> Scratch {
    let scratch = Scratch::new()
        .with(&CLOUD)
        .env("CONSUL_HTTP_ADDR", consul.variable("LAB_CONSUL_URL"))
        .env("LAB_CONSUL_PORT", consul.variable("LAB_CONSUL_PORT"))
        .env("CONSUL_HTTP_TOKEN", uuid(1))
        // No task of this run reads these, but gathered facts hold the whole environment.
        .env("GATEWRIGHT_CONSUL_BOOTSTRAP_SECRET", uuid(4))
        .env(
            "OS_APPLICATION_CREDENTIAL_SECRET",
            format!("unused-{PLANTED}"),
        )
        .env("ANSIBLE_CACHE_PLUGIN", "jsonfile")
        .env("ANSIBLE_CACHE_PLUGIN_CONNECTION", "facts");
    let ssh_config = format!(
        "UserKnownHostsFile {}\nGlobalKnownHostsFile /dev/null\nIdentityFile none\n\
         KexAlgorithms curve25519-sha256\n",
        ssh.variable("KNOWN_HOSTS")
    );
    let port = |node: &str| ssh.variable(&format!("{}_PORT", node.to_uppercase()));
    let ports = ["node1", "bastion", "inner"].map(|node| format!("{node}_port: {}", port(node)));
    scratch
        .write("given/play.yml", include_str!("secrets/play.yml"))
        .write("given/hosts.yml", include_str!("secrets/hosts.yml"))
        .write("given/ssh_config", ssh_config)
        .write("given/ports.yml", ports.join("\n"))
        .write("given/vault.yml", variables.to_string())
        .write("given/vault-password", format!("vault-{PLANTED}"))
        .write("given/login-password", format!("login-{PLANTED}"))
        .write("given/become-password", format!("become-{PLANTED}"))
        .run_line("vault encrypt --vault-id given/vault-password given/vault.yml")
        .succeeds();
    scratch
}

/// Runs gatewright with every program that it starts, and their arguments, listed in `NAME.trace`.
fn traced(scratch: &Scratch, name: &str, line: &str) -> Ran {
    let mut command = scratch.program("strace");
    command.args([
        "-f",
        "--seccomp-bpf",
        "-qq",
        "-s",
        "1000000",
        "-e",
        "trace=execve",
    ]);
    command.args(["-o", &format!("{name}.trace"), BINARY]);
    command.args(gatewright_data::shell::split(line).unwrap());
    let ran = scratch.finish(command, "");
    scratch.write(&format!("{name}.output"), ran.to_string());
    ran
}

/// Adds each line below `path` that holds a needle.
fn search(path: &Path, needles: &[String], leaks: &mut Vec<String>) {
    let kind = path.symlink_metadata().unwrap();
    if kind.is_dir() {
        let entries = path.read_dir().unwrap();
        entries.for_each(|entry| search(&entry.unwrap().path(), needles, leaks));
    } else if kind.is_file() {
        let content = fs::read(path).unwrap();
        for line in String::from_utf8_lossy(&content).lines() {
            if let Some(needle) = needles.iter().find(|needle| line.contains(*needle)) {
                leaks.push(format!("{needle} in {}: {line:.600}", path.display()));
            }
        }
    }
}

#[test]
fn no_secret_reaches_a_report_an_argument_list_or_a_file() {
    let (ssh, consul) = (Lab::ssh(&[]), Lab::consul(&[]));
    let variables = variables(&ssh);
    let scratch = site(&ssh, &consul, &variables);
    let play = "play given/play.yml -i given/hosts.yml -e @given/vault.yml -e @given/ports.yml \
                --vault-id given/vault-password --connection-password-file given/login-password \
                --become-password-file given/become-password -vvvv --diff --profile";
    for name in ["console", "json"] {
        let ran = traced(
            &scratch,
            name,
            &format!("{play} --output {name} --junit {name}.xml"),
        );
        ran.exits(4).says("********").says("every way was tried");
    }
    let one_shot = "consul token --description one-shot --diff --json";
    let planned = format!("{one_shot} --check --save-plan change.plan");
    traced(&scratch, "planned", &planned).succeeds();
    traced(&scratch, "made", &format!("{one_shot} --plan change.plan")).succeeds();
    let history = traced(&scratch, "history", "history").succeeds();
    history.says("play given/play.yml").says("consul token");
    let refused = format!("{one_shot} --token-file given/vault-password");
    traced(&scratch, "refused", &refused).exits(2);

    // What is searched must hold what a leak would be part of.
    assert!(scratch.read("console.trace").contains("given/ssh_config"));
    assert!(scratch.read("facts/localhost").contains("LAB_CONSUL_PORT"));
    assert!(scratch.read("change.plan").contains("one-shot"));
    assert!(scratch.read("json.xml").contains("<failure"));
    assert_eq!(scratch.read("given/root.token").trim(), uuid(1));
    fs::remove_dir_all(scratch.path("given")).unwrap();

    let (needles, mut leaks) = (needles(&variables), Vec::new());
    search(scratch.folder().parent().unwrap(), &needles, &mut leaks);
    for node in ["node1", "bastion", "inner"] {
        for folder in ["tmp", "home", "var"] {
            let folder = ssh.folder().join(node).join("fs").join(folder);
            search(&folder, &needles, &mut leaks);
        }
    }
    assert!(leaks.is_empty(), "{}", leaks.join("\n\n"));
}
