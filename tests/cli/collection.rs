//! `gatewright collection`, under the real Ansible.

use crate::support::{Ran, Scratch, ansible_folder};
use crate::{CONSUL, management_token, with_consul};

const PLAYBOOK: &str = r#"
- hosts: localhost
  gather_facts: false
  module_defaults:
    group/gatewright.cloud.consul:
      token: "{{ lookup('file', 'token') }}"
  tasks:
    - gatewright.cloud.consul_policy:
        name: from-ansible
        rules: operator = "read"
      register: made
    - assert:
        that: made.policy.Name == 'from-ansible'
    - gatewright.cloud.consul_policy:
        nme: slip
      ignore_errors: true
"#;

fn ansible(scratch: &Scratch, program: &str, words: &[&str]) -> Ran {
    let mut command = scratch.program(ansible_folder().join(program));
    command
        .args(words)
        .env("ANSIBLE_COLLECTIONS_PATH", "odd 'place'");
    scratch.finish(command, "").succeeds()
}

#[test]
fn ansible_runs_the_modules_with_check_mode_and_diffs() {
    let scratch = with_consul();
    scratch
        .write("play.yml", PLAYBOOK)
        .run(&["collection", "odd 'place'"])
        .succeeds();
    let play = |flags: &[&str]| {
        ansible(
            &scratch,
            "ansible-playbook",
            &[&["play.yml"], flags].concat(),
        )
    };
    let exists = || CONSUL.act("show", &["policies"]).contains("from-ansible");

    let check = play(&["--check", "--diff"]).says("+  operator = \"read\"");
    assert_eq!(
        check
            .says("did you mean `name`?")
            .recap("localhost", "changed"),
        1
    );
    assert!(!exists());
    let first = play(&["-vvv"]).hides(&management_token());
    assert_eq!(first.recap("localhost", "changed"), 1);
    assert!(exists());
    assert_eq!(play(&[]).recap("localhost", "changed"), 0);
}

#[test]
fn ansible_doc_lists_and_describes_every_module() {
    let scratch = Scratch::new();
    scratch.run(&["collection", "odd 'place'"]).succeeds();
    let listed = ansible(
        &scratch,
        "ansible-doc",
        &["--json", "-l", "gatewright.cloud"],
    )
    .json();
    let names: Vec<_> = listed
        .as_object()
        .unwrap()
        .keys()
        .map(String::as_str)
        .collect();
    let described = ansible(&scratch, "ansible-doc", &[&["--json"], &*names].concat()).json();
    for name in names {
        assert_eq!(
            described[name]["doc"]["short_description"], listed[name],
            "{name}"
        );
    }
    let options = &described["gatewright.cloud.consul_policy"]["doc"]["options"];
    assert_eq!(options["name"]["required"], true);
    assert_eq!(options["state"]["choices"][1], "absent");
}

#[test]
fn a_host_without_gatewright_is_told_what_to_do() {
    let scratch = Scratch::new().env("GATEWRIGHT_BIN", "/nowhere");
    scratch.run_line("collection .").succeeds();
    let module = "ansible_collections/gatewright/cloud/plugins/modules/consul_kv.sh";
    let ran = scratch
        .finish(scratch.program(scratch.path(module)), "")
        .exits(1);
    assert!(
        ran.json()["msg"]
            .as_str()
            .unwrap()
            .contains("GATEWRIGHT_BIN")
    );
}
