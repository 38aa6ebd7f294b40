//! Which host takes a `run_once` task, and the two faults that stop a play for every host.

use crate::support::{Ran, Scratch};

const HOSTS: &str = r#"
[servers]
a role=bootstrap primary=false key=abc owns="[]" settings="{'key': 1}"
b role=server primary=true owns="['x']" settings="{}"
[db]
b
[clients]
c role=client primary=false key=abc owns="[]" settings="{'key': 1}"
[all:vars]
ansible_connection=local
"#;

fn play(scratch: &Scratch, tasks: &str, flags: &str) -> Ran {
    let playbook = format!(
        "- hosts: all
  gather_facts: false
  vars:
    secret: ''
    needs_key: false
    is_server: \"{{{{ role == 'server' }}}}\"
    lacks_key: '{{{{ key is undefined }}}}'
    key_or_blank: \"{{{{ key | default('') }}}}\"
  tasks:
{tasks}"
    );
    scratch.write("hosts", HOSTS);
    scratch.play(&playbook, &format!("-i hosts {flags}"))
}

/// Whether `b` takes a task whose condition holds there and not on `a`.
fn second_host_takes(before: &str, condition: &str, flags: &str) -> bool {
    let tasks = format!(
        "    - {before}
    - debug: {{msg: 'taken by {{{{ inventory_hostname }}}}'}}
      run_once: true
      when: >-
        {condition}"
    );
    let ran = play(&Scratch::new(), &tasks, flags).succeeds();
    ran.hides("taken by a").has("taken by b")
}

const PROBE: &str = "{command: 'echo {{ role }}', register: probe}";

#[test]
fn a_condition_that_selects_hosts_passes_over_the_first() {
    for (before, condition) in [
        ("ping:", "role == 'server'"),
        ("ping:", "role not in ['bootstrap', 'client']"),
        ("ping:", "primary"),
        ("ping:", "primary | bool"),
        ("ping:", "is_server"),
        ("ping:", "{{ role == 'server' }}"),
        ("ping:", "inventory_hostname in groups.db"),
        ("ping:", "inventory_hostname == groups['db'] | first"),
        ("ping:", "'db' in group_names"),
        ("ping:", "'x' in owns"),
        ("ping:", "hostvars[inventory_hostname].role is match('ser')"),
        ("ping:", "key is undefined and role == 'server'"),
        ("ping:", "not (key is defined or role != 'server')"),
        (PROBE, "probe.rc == 0 and role == 'server'"),
        ("set_fact: {role: '{{ role }}'}", "role == 'server'"),
    ] {
        assert!(second_host_takes(before, condition, ""), "{condition}");
    }
}

#[test]
fn a_guard_is_asked_of_the_first_host_alone() {
    let on_one_host = "{set_fact: {needs_key: true}, when: primary}";
    for (before, condition) in [
        ("ping:", "key is not defined"),
        ("ping:", "key | default('') | length == 0"),
        ("ping:", "not key | default(false)"),
        ("ping:", "key_or_blank == ''"),
        ("ping:", "key_or_blank in ['', none]"),
        ("ping:", "not key_or_blank"),
        ("ping:", "lacks_key"),
        ("ping:", "owns"),
        ("ping:", "owns != []"),
        ("ping:", "'key' not in settings"),
        ("ping:", "'key' not in hostvars[inventory_hostname]"),
        ("ping:", "key is undefined or role == 'server'"),
        ("ping:", "lookup('pipe', 'echo ' ~ role) == 'server'"),
        (
            "{command: touch b, run_once: true}",
            "inventory_hostname is exists",
        ),
        (PROBE, "probe.stdout == 'server'"),
        (
            PROBE,
            "hostvars[inventory_hostname].probe.stdout == 'server'",
        ),
        ("set_fact: {kind: '{{ role }}'}", "kind == 'server'"),
        (on_one_host, "needs_key"),
        (
            "group_by: {key: 'is_{{ role }}'}",
            "'is_server' in group_names",
        ),
    ] {
        assert!(!second_host_takes(before, condition, ""), "{condition}");
        let flag = "--run-once first-eligible";
        assert!(second_host_takes(before, condition, flag), "{condition}");
    }
}

#[test]
fn choosing_a_host_runs_no_lookup_twice() {
    let scratch = Scratch::new();
    let tasks = "
    - ping:
      run_once: true
      when: [role == 'server', \"lookup('pipe', 'echo asked >>log') == ''\"]";
    play(&scratch, tasks, "").succeeds();
    assert_eq!(scratch.read("log"), "asked\n");
}

const MADE_ON_SERVERS: &str = "
    - {command: echo made-once, register: made, run_once: true, when: role == 'server'}
    - {set_fact: {secret: '{{ made.stdout }}', port: 1}, when: role == 'server'}
";

#[test]
fn a_withheld_value_stops_the_play_before_any_host_uses_it() {
    let copy = "copy: {dest: 'written-{{ role }}', content: 'x{{ secret }}'}";
    let uses = [
        format!("- {{{copy}}}"),
        format!("- {{{copy}, no_log: true, ignore_errors: true, failed_when: false}}"),
        format!("- {{block: [{{{copy}}}], rescue: [command: touch written-by-rescue]}}"),
        format!("- {{{copy}, when: role != 'bootstrap'}}"),
        "- template: {src: secret.j2, dest: 'written-{{ role }}'}".to_owned(),
        "- {command: 'touch written-{{ item }}', loop: ['{{ secret }}']}".to_owned(),
        "- {command: touch written, environment: {TOKEN: '{{ secret }}'}}".to_owned(),
        "- set_fact: {line: 'x{{ secret }}'}\n    - command: touch written-{{ line }}".to_owned(),
    ];
    for task in uses {
        let scratch = Scratch::new();
        scratch.write("secret.j2", "{% if secret %}{{ secret }}{% endif %}");
        let tasks = format!("{MADE_ON_SERVERS}    {task}\n    - command: touch written-later");
        play(&scratch, &tasks, "")
            .exits(2)
            .says("is about to use `secret`, which b has set")
            .says("where `role == 'server'` is false");
        let names = std::fs::read_dir(scratch.folder()).unwrap();
        let mut names = names.map(|file| file.unwrap().file_name().into_string().unwrap());
        assert!(!names.any(|name| name.starts_with("written")), "{task}");
        play(&scratch, &tasks, "--run-once first-eligible").succeeds();
    }
}

#[test]
fn a_host_that_has_what_it_needs_goes_on() {
    let write = "command: 'echo {{ secret }}'";
    for (tasks, flags) in [
        (format!("- {{{write}, when: role == 'server'}}"), ""),
        (format!("- {{{write}}}"), "-e secret=given"),
        (format!("- set_fact: {{secret: own}}\n    - {write}"), ""),
        (
            format!("- set_fact: {{secret: '{{{{ hostvars.b.secret }}}}'}}\n    - {write}"),
            "",
        ),
        (
            "- command: 'echo {{ port | default(2) }} {{ made.stdout }}'".to_owned(),
            "",
        ),
        (
            "- {ping: , when: secret == ''}\n    - debug: {var: secret}".to_owned(),
            "",
        ),
    ] {
        play(
            &Scratch::new(),
            &format!("{MADE_ON_SERVERS}    {tasks}"),
            flags,
        )
        .succeeds();
    }
}

#[test]
fn a_field_of_a_result_that_was_made_nowhere_stops_the_play() {
    let skipped = "
    - {command: echo key, register: made, run_once: true, when: key is undefined}
    - {command: echo key, register: each, run_once: true, when: key is undefined, loop: [1]}
";
    for task in [
        "set_fact: {secret: '{{ made.stdout }}'}, no_log: true",
        "debug: {msg: '{{ each.results[0].stdout }}'}",
        "template: {src: made.j2, dest: made}",
        "ping: , failed_when: hostvars.a.made.rc != 0",
    ] {
        let scratch = Scratch::new();
        scratch.write("made.j2", "{{ made.stdout }}");
        let tasks =
            format!("{skipped}    - {{{task}, when: primary}}\n    - debug: {{msg: went on}}");
        play(&scratch, &tasks, "")
            .exits(2)
            .says("b needs a field of")
            .hides("went on");
        play(&scratch, &tasks, "--run-once first-host")
            .exits(2)
            .says("went on");
    }
    let unrelated = format!(
        "{skipped}    - {{debug: {{msg: '{{{{ made.rc | default(0) }}}} {{{{ settings.key }}}}'}}}}
    - debug: {{msg: went on}}"
    );
    play(&Scratch::new(), &unrelated, "")
        .exits(2)
        .says("went on");
}
