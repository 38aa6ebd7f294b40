//! `gatewright explain`, which connects to nothing.

use crate::support::Scratch;

const HOSTS: &str = "\
[web]
web1 ansible_host=10.0.2.15 workers=8
web2

[db]
db1 ansible_host=10.0.3.4 ansible_user=postgres

[web:vars]
workers=4
";

const WEB: &str = r#"
workers: 6
ansible_port: "{{ vault_ports.web }}"
ansible_password: "{{ login }}"
ansible_become_password: sudo-secret
login: login-secret
url: "postgres://app:{{ vault_db }}@db1/app"
auth: {username: admin, password: cloud-secret}
gatewright_bastion:
  - host: gate.example.org
    user: jump
  - host: 10.0.1.4
    password: hop-secret
"#;

const PLAYBOOK: &str = r#"
- name: Databases
  hosts: db
  tasks: []

- name: Web servers
  hosts: web
  become: true
  vars:
    workers: "{{ cores * 2 }}"
    cores: 8
  roles: [app]
  tasks:
    - ping:
    - name: Dump
      command: pg_dump app
      delegate_to: db1
      become: false
      vars: {workers: 1}
    - name: Tell each
      ping:
      delegate_to: "{{ item }}"
      loop: [a, b]
"#;

fn site() -> Scratch {
    let scratch = Scratch::new();
    scratch
        .write("hosts", HOSTS)
        .write("group_vars/web.yml", WEB.trim_start())
        .write("group_vars/all/plain.yml", "login: old-secret\n")
        .write("group_vars/all/vault.yml", "vault_db: db-secret\nvault_ports:\n  web: 2222\n")
        .write("roles/app/defaults/main.yml", "workers: 2\n")
        .write("site.yml", PLAYBOOK.trim_start())
        .write("vault-password", "sesame\n")
        .write(
            "ansible.cfg",
            "[defaults]\ninventory = hosts\nremote_user = deploy\nvault_password_file = vault-password\n",
        );
    scratch
        .run_line("vault encrypt group_vars/all/vault.yml")
        .succeeds();
    scratch.env("ANSIBLE_TIMEOUT", "5")
}

fn transcript(scratch: &Scratch, lines: &[&str]) -> String {
    let run = |line: &&str| {
        let ran = scratch.run_line(&format!("explain {line}"));
        format!(
            "$ gatewright explain {line}\n{}\n",
            ran.hides("-secret").snapshot()
        )
    };
    lines.iter().map(run).collect::<Vec<_>>().join("\n")
}

#[test]
fn each_setting_of_a_connection_has_its_source() {
    let lines = [
        "web1",
        "db1 --private-key /keys/db -b",
        "localhost",
        "web1 --playbook site.yml",
    ];
    insta::assert_snapshot!(transcript(&site(), &lines));
}

#[test]
fn a_variable_has_its_value_and_every_definition() {
    let lines = [
        "web1 workers",
        "web1 workers --playbook site.yml",
        "web2 workers -e workers=3",
        "web1 group_names",
    ];
    insta::assert_snapshot!(transcript(&site(), &lines));
}

#[test]
fn secrets_stay_masked_under_any_name() {
    let lines = [
        "web1 ansible_password",
        "web1 ansible_become_password",
        "web1 login",
        "web1 vault_db",
        "web1 url",
        "web1 auth",
        "web1 gatewright_bastion",
    ];
    let scratch = site();
    insta::assert_snapshot!(transcript(&scratch, &lines));
    let ran = scratch.run_line("explain web1 url --show-secrets");
    ran.succeeds().says("app:db-secret@db1");
}

#[test]
fn what_cannot_be_explained_has_its_cause() {
    let lines = [
        "web3",
        "web1 wokers",
        "web1 nowhere",
        "localhost --playbook site.yml",
        "web1 -e ansible_port=70000",
        "web1 late -e 'late={{ansible_facts.fqdn}}'",
    ];
    insta::assert_snapshot!(transcript(&site(), &lines));
}
