//! What comes from a vault stays out of every report.

use crate::support::{Ran, Scratch};

/// A folder in which each of these files is a vault.
fn with_vaults(files: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("pw", "vault password\n");
    for (name, content) in files {
        scratch.write(name, content);
        let line = format!("vault encrypt --vault-id pw {name}");
        scratch.run_line(&line).succeeds();
    }
    scratch
}

fn play(scratch: &Scratch, tasks: &str, flags: &str) -> Ran {
    let play = format!("- hosts: localhost\n  gather_facts: false\n  tasks:\n{tasks}");
    scratch.write("play.yml", play);
    scratch.run_line(format!("play play.yml --vault-id pw {flags}").trim_end())
}

#[test]
fn each_way_into_a_vault_is_masked_in_each_report() {
    let scratch = with_vaults(&[
        (
            "group_vars/all.yml",
            "phrase: leak1 with spaces\nurl: 'db://{{ 1 + 1 }}:leak2@db'\npacked: bGVhazMtaW5zaWRl\n",
        ),
        (
            "hosts",
            "localhost ansible_connection=local pin=leak4-ini\n",
        ),
        ("key.pem", "BEGIN\nleak5-line\nEND\n"),
        ("app.j2", "user={{ 6 * 7 }} password=leak6-template\n"),
        ("data.json", r#"{"db": {"password": "leak7-field"}}"#),
        ("app.ini", "[db]\npassword = leak8-option\n"),
        (
            "tasks.yml",
            "- name: Use the password\n  command: test leak9-task\n",
        ),
    ]);
    let tasks = r#"
    - command: echo {{ item }}
      loop:
        - "{{ phrase }}"
        - "{{ url }}"
        - "{{ packed | b64decode }}"
        - "{{ pin }}"
        - "{{ (lookup('file', 'data.json') | from_json).db.password }}"
        - "{{ lookup('ini', 'password', section='db', file='app.ini') }}"
    - copy: {src: key.pem, dest: ./key}
    - template: {src: app.j2, dest: ./app}
    - include_tasks: tasks.yml
    - wait_for: {port: "{{ url }}"}
"#;
    for flags in ["--junit report.xml", "--output json"] {
        scratch.write("key", "").write("app", "");
        let ran = play(&scratch, tasks, &format!("-i hosts -vvv --diff {flags}"));
        ran.exits(2).says("Use the password").hides("leak");
    }
    assert!(!scratch.read("report.xml").contains("leak"));
    assert_eq!(scratch.read("app"), "user=42 password=leak6-template\n");
}

#[test]
fn the_secret_that_a_new_one_replaces_is_masked_in_the_diff() {
    let scratch = with_vaults(&[("v.yml", "password: new-s3cret\n")]);
    scratch.write("app", "size = 1\npassword = old-s3cret\n");
    let tasks = r#"    - copy: {content: "size = 2\npassword = {{ password }}\n", dest: ./app}"#;
    play(&scratch, tasks, "-e @v.yml --diff")
        .succeeds()
        .says("-size = 1\n-password = ********\n+size = 2\n+password = ********\n");
}

#[test]
fn words_in_headings_small_numbers_and_debug_stay_readable() {
    let scratch = with_vaults(&[("v.yml", "owner: deploy\ncount: 1\ntoken: s3cret-value\n")]);
    let tasks = "    - {name: Add deploy, command: echo 10.0.0.1}\n    - debug: var=token\n";
    play(&scratch, tasks, "-e @v.yml -v")
        .succeeds()
        .says("TASK [Add deploy]")
        .says(r#""stdout": "10.0.0.1""#)
        .says(r#""token": "s3cret-value""#);
}

#[test]
fn lint_does_not_quote_a_value_from_a_vault() {
    let scratch = with_vaults(&[("v.yml", "state: s3cret-value\n")]);
    let task = r#"{file: {path: a, state: "{{ state }}"}}"#;
    scratch.write(
        "play.yml",
        format!("- {{hosts: localhost, tasks: [{task}]}}"),
    );
    let ran = scratch.run_line("lint play.yml --vault-id pw -e @v.yml");
    ran.says("`state`").hides("s3cret");
}

#[test]
fn a_fact_that_equals_a_value_from_a_vault_stays_in_the_cache() {
    let scratch = with_vaults(&[("v.yml", "system: Linux\n")])
        .env("ANSIBLE_CACHE_PLUGIN", "jsonfile")
        .env("ANSIBLE_CACHE_PLUGIN_CONNECTION", "facts");
    play(&scratch, "    - setup: {gather_subset: min}", "-e @v.yml").succeeds();
    assert!(
        scratch
            .read("facts/localhost")
            .contains(r#""ansible_system": "Linux""#)
    );
}

#[test]
fn a_vault_in_any_form_is_opened_or_refused_but_never_installed() {
    let scratch = with_vaults(&[("key", "the key\n")]);
    let vault = scratch.read("key");
    let tasks = "    - copy: {src: saved, dest: ./installed}";
    let unmarked: Vec<_> = vault.encode_utf16().flat_map(u16::to_le_bytes).collect();
    scratch.write("saved", unmarked);
    play(&scratch, tasks, "").exits(2).says("save it as UTF-8");
    assert!(!scratch.path("installed").exists());
    scratch.write("saved", format!("\n  {vault}"));
    play(&scratch, tasks, "").succeeds();
    assert_eq!(scratch.read("installed"), "the key\n");
}

#[test]
fn a_file_that_is_not_utf_8_can_be_encoded_but_not_joined_with_text() {
    let scratch = with_vaults(&[]);
    scratch.write("keytab", b"caf\xe9");
    let copy = |content: &str| {
        let read = r#"{read: "{{ lookup('file', 'keytab') }}"}"#;
        let task = format!("    - {{copy: {{content: '{content}', dest: ./out}}, vars: {read}}}");
        play(&scratch, &task, "")
    };
    copy("{{ read | b64encode }}").succeeds();
    assert_eq!(scratch.read("out"), "Y2Fm6Q==");
    for content in [
        "a={{ read }}",
        "{{ read | trim }}",
        "{{ [read] | to_json }}",
    ] {
        copy(content).exits(2).says("not UTF-8").says("keytab:1");
    }
}
