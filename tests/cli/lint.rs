//! `gatewright lint`.

use serde_json::Value as Json;

use crate::support::{Ran, Scratch, project_path};

const HOSTS: &str = "first role=client\nsecond role=server\n[outside]\nvm\n";

fn lint(scratch: &Scratch, playbook: &str, flags: &str) -> Ran {
    scratch.write("hosts", HOSTS).write("play.yml", playbook);
    scratch.run_line(&format!("lint play.yml --json {flags}"))
}

fn play(keywords: &str, tasks: &str) -> String {
    format!("- {{hosts: 'first:second', {keywords} tasks: [\n{tasks}\n]}}")
}

/// Each finding as `level kind`.
fn found(ran: &Ran) -> Vec<String> {
    let word = |finding: &Json, key| finding[key].as_str().unwrap().to_owned();
    let describe = |finding| word(finding, "level") + " " + &word(finding, "kind");
    ran.json()["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(describe)
        .collect()
}

/// Checks the findings for each list of tasks, in a play with these keywords.
#[track_caller]
fn check(keywords: &str, flags: &str, table: &[(&str, &[&str])]) {
    for (tasks, expected) in table {
        let ran = lint(&Scratch::new(), &play(keywords, tasks), flags);
        assert_eq!(found(&ran), *expected, "{tasks}\n{ran}");
        let can_run = !expected.iter().any(|it| it.starts_with("will_run"));
        assert_eq!(
            ran.exits(if can_run { 0 } else { 4 }).json()["can_run"],
            can_run
        );
    }
}

#[test]
fn every_fault_is_listed_with_its_place() {
    // What is said of a missing module depends on whether Ansible is installed.
    let scratch = Scratch::new().env("PATH", "/nonexistent");
    let mut command = scratch.command(&["lint", "site.yml", "-i", "hosts"]);
    let folder = project_path("tests/cli/faulty");
    command.current_dir(&folder);
    let text = scratch.finish(command, "").exits(4).snapshot();
    let text = text.replace(folder.to_str().unwrap(), ".");
    insta::assert_snapshot!(text.replace(scratch.home().to_str().unwrap(), "~"));
}

#[test]
fn the_json_has_each_finding_with_its_conditions() {
    let tasks = "{block: [{win_ping: , when: ansible_x}], when: ansible_y}";
    insta::assert_snapshot!(lint(&Scratch::new(), &play("", tasks), "-i hosts").snapshot());
}

#[test]
fn a_sound_playbook_gets_one_line() {
    let demo = project_path("fixtures/demo/site.yml");
    let scratch = Scratch::new();
    scratch.write("hosts", "[consul_instances]\none consul_node_role=server\n");
    let ran = scratch.run(&["lint", "-i", "hosts", demo.to_str().unwrap()]);
    assert_eq!(ran.succeeds().stdout, "The playbook can run.\n");
}

#[test]
fn a_playbook_that_is_missing_or_no_yaml_cannot_run() {
    let scratch = Scratch::new();
    scratch
        .run_line("lint absent.yml")
        .exits(4)
        .says("absent.yml: it does not exist");
    let ran = lint(&scratch, "- hosts: [a\n", "").exits(4);
    assert_eq!(ran.json()["findings"][0]["file"], "play.yml");
    lint(&scratch, "", "-i absent").exits(1);
}

#[test]
fn a_condition_that_the_files_decide_is_no_condition() {
    let (sure, maybe): (&[_], &[_]) = (&["will_run module"], &["conditional module"]);
    check(
        "vars: {wanted: true},",
        "-i hosts",
        &[
            ("{absent: , when: wanted}", sure),
            ("{absent: , when: role == 'server'}", sure),
            ("{absent: , loop: [1]}", sure),
            ("{action: \"{{ 'absent' }}\"}", sure),
            (
                "{set_fact: {wanted: '{{ wanted }}'}}, {absent: , when: wanted}",
                sure,
            ),
            ("{absent: , when: not wanted}", maybe),
            ("{absent: , loop: []}", maybe),
            ("{absent: , tags: never}", maybe),
            ("{absent: , when: undefined_here | default(true)}", maybe),
            (
                "{absent: , when: \"lookup('env', 'HOME') | default(1, true)\"}",
                maybe,
            ),
            (
                "{set_fact: {wanted: false}}, {absent: , when: wanted}",
                maybe,
            ),
            (
                "{ping: , register: wanted}, {absent: , when: wanted}",
                maybe,
            ),
        ],
    );
}

#[test]
fn a_fault_stops_the_playbook_only_if_it_stops_a_run() {
    let faulty = "debug: {msg: '{{ 1 | no_such }}'}";
    let rescued = |task: &str, rescue| format!("{{block: [{{{task}}}], rescue: [{{{rescue}}}]}}");
    for (tasks, finding) in [
        (format!("{{{faulty}, ignore_errors: true}}"), "forgiven"),
        (format!("{{{faulty}, ignore_errors: false}}"), "will_run"),
        (
            format!("{{block: [{{{faulty}}}], ignore_errors: true}}"),
            "forgiven",
        ),
        (rescued(faulty, "debug: "), "forgiven"),
        (rescued(faulty, "fail: "), "will_run"),
        (rescued("win_ping: ", "debug: "), "will_run"),
        ("{win_ping: , ignore_errors: true}".into(), "will_run"),
        (
            "{include_tasks: none.yml, ignore_errors: true}".into(),
            "will_run",
        ),
        (rescued("include_tasks: none.yml", "debug: "), "forgiven"),
    ] {
        let (scratch, playbook) = (Scratch::new(), play("gather_facts: false,", &tasks));
        let linted = lint(&scratch, &playbook, "-i hosts -c local");
        assert_eq!(linted.json()["findings"][0]["level"], finding, "{tasks}");
        let ran = scratch.run_line("play play.yml -i hosts -c local");
        assert_eq!(linted.code == 0, ran.code == 0, "{tasks}\n{ran}");
    }
}

#[test]
fn a_part_of_a_template_counts_if_it_is_sure_to_be_evaluated() {
    let (sure, maybe): (&[_], &[_]) = (&["will_run filter"], &["conditional filter"]);
    check(
        "vars: {both: {good: 1, bad: '{{ 1 | absent }}'}},",
        "-i hosts",
        &[
            ("{debug: {msg: '{{ both.good }}'}}", maybe),
            ("{debug: {msg: '{{ both.bad }}'}}", sure),
            ("{debug: {var: both.bad}}", sure),
            ("{assert: {that: [true, both.bad]}}", sure),
            (
                "{debug: {msg: '{{ both.bad if role == \"server\" }}'}}",
                sure,
            ),
            ("{debug: {msg: '{{ both.bad if ansible_x }}'}}", maybe),
            ("{ping: , when: [ansible_x, both.bad]}", maybe),
        ],
    );
}

#[test]
fn arguments_are_checked_as_far_as_they_are_known() {
    let bad: &[_] = &["will_run parameter"];
    check(
        "module_defaults: {stat: {path: /}},",
        "-i hosts",
        &[
            ("{stat: }", &[]),
            ("{file: {path: x, state: '{{ ansible_x }}'}}", &[]),
            ("{set_fact: {any_name: 1}}", &[]),
            ("{file: '{{ ansible_x }}'}", &["unchecked unknown"]),
            (
                "{file: {path: x, state: '{{ item }}'}, loop: [file, folder]}",
                bad,
            ),
            ("{file: {path: x, colour: '{{ ansible_x }}'}}", bad),
            (
                "{consul_role: {name: x, policies: [{nam: '{{ ansible_x }}'}]}}",
                bad,
            ),
        ],
    );
}

#[test]
fn nothing_is_run_or_written() {
    let scratch = Scratch::new();
    let touch = "{{ lookup('pipe', 'touch touched') }}";
    let playbook = format!(
        "- hosts: \"{touch}all\"
  vars_files: [\"{touch}\"]
  tasks:
    - shell: touch touched \"{touch}\"
      when: \"{touch}\"
      with_lines: touch touched
      delegate_to: \"{touch}\"
    - import_tasks: \"{touch}\""
    );
    lint(&scratch, &playbook, "-i hosts").says("known only at run time");
    assert!(!scratch.path("touched").exists());
}

#[test]
fn a_play_whose_hosts_wait_for_a_variable_is_checked_all_the_same() {
    for (hosts, expected) in [
        (
            "{{ target }}",
            &["will_run module", "unchecked unknown"][..],
        ),
        ("{{ target | default('all') }}", &["will_run module"]),
    ] {
        let playbook = format!("- {{hosts: \"{hosts}\", tasks: [absent: ]}}");
        assert_eq!(
            found(&lint(&Scratch::new(), &playbook, "-i hosts")),
            expected
        );
    }
}

#[test]
fn files_that_include_themselves_come_to_an_end() {
    let scratch = Scratch::new();
    scratch.write("self.yml", "- import_tasks: self.yml\n");
    scratch.write(
        "any.yml",
        "- include_tasks: '{{ ansible_x }}'\n- include_tasks: any.yml\n",
    );
    lint(&scratch, &play("", "include_tasks: any.yml"), "-i hosts").says("includes itself");
}

#[test]
fn run_once_is_a_hazard_where_the_first_host_is_passed_over() {
    let hazard: &[_] = &["hazard run_once"];
    let once = |rest| format!("{{ping: , run_once: true, {rest}}}");
    let in_block = "{block: [ping: , ping: ], run_once: true, when: role == 'server'}";
    let changed = "{set_fact: {role: '{{ ansible_x }}'}},".to_owned() + in_block;
    let table: [(&str, &[_]); 9] = [
        (&once("when: role == 'server'"), hazard),
        (&once("loop: [server], when: item == role"), hazard),
        (in_block, hazard),
        (&once("when: role == 'client'"), &[]),
        (&once("when: role == 'other'"), &[]),
        (&once("when: ansible_os_family == 'Debian'"), &[]),
        (&once("when: key is undefined"), &[]),
        (&changed, &[]),
        (&once(""), &[]),
    ];
    check("", "-i hosts", &table);
    check("order: shuffle,", "-i hosts", &[(table[3].0, hazard)]);
    let ran = lint(&Scratch::new(), &play("", table[0].0), "-i hosts");
    ran.says("asks first, where `role == 'server'` is false; gatewright goes on to second");
}

#[test]
fn a_module_that_is_missing_behind_a_condition_has_a_verdict_of_its_own() {
    for (task, verdict) in [
        ("{win_ping: , when: ansible_x}", "lacks_module"),
        ("{win_ping: , loop: '{{ ansible_x }}'}", "lacks_module"),
        ("{ping: {colour: red}, when: ansible_x}", "may_fail"),
    ] {
        let (scratch, playbook) = (Scratch::new(), play("", task));
        let ran = lint(&scratch, &playbook, "-i hosts").succeeds();
        assert_eq!(ran.json()["verdict"], verdict);
        let strict = scratch.run_line("lint play.yml -i hosts --strict");
        strict.exits(4).says("may fail").hides("can run");
    }
    lint(&Scratch::new(), &play("", "ping: "), "-i hosts --strict").succeeds();
}

#[test]
fn a_play_names_the_modules_that_it_lacks_before_its_first_task() {
    let scratch = Scratch::new();
    scratch.write("hosts", HOSTS);
    scratch.write("roles/r/tasks/main.yml", "- include_tasks: more.yml\n");
    scratch.write("roles/r/tasks/more.yml", "- win_file:\n");
    let tasks = "{win_ping: , when: false}, {include_role: {name: r}, when: false}, \
                 {win_user: , tags: never}";
    let playbook = play("gather_facts: false, handlers: [win_service: ],", tasks);
    let events = scratch
        .play(&playbook, "-i hosts --output json")
        .succeeds()
        .json_lines();
    let mut before = events
        .iter()
        .take_while(|event| event["event"] != "play_started");
    let listed = "`win_ping`, `win_file`, `win_service`";
    assert!(before.any(|event| event.to_string().contains(listed)));
}

#[test]
fn a_delegate_outside_a_local_play_is_a_hazard() {
    check(
        "connection: local,",
        "-i hosts",
        &[
            ("{ping: , delegate_to: vm}", &["hazard delegate"]),
            (
                "{ping: , delegate_to: '{{ ansible_x }}'}",
                &["hazard delegate"],
            ),
            ("{ping: , delegate_to: vm, connection: ssh}", &[]),
            ("{ping: , delegate_to: second}", &[]),
            ("{ping: , delegate_to: localhost}", &[]),
            (
                "{ping: , become: true, become_method: pfexec}",
                &["will_run connection"],
            ),
        ],
    );
}

#[test]
fn a_rule_for_the_world_on_all_ports_is_a_hazard() {
    let rule = |fields| format!("{{security_group_rule: {{security_group: web, {fields}}}}}");
    let hazard: &[_] = &["hazard open_rule"];
    let listed = "{security_group: {name: web, security_group_rules: '{{ rules }}'}}";
    let looped = "{os_security_group_rule: {security_group: '{{ ansible_x }}', \
                  remote_group: '{{ item.remote_group | default(omit) }}'}, loop: '{{ rules }}'}";
    check(
        "vars: {rules: [{remote_group: '{{ ansible_x }}'}, {protocol: udp}]},",
        "-i hosts",
        &[
            (&rule(""), hazard),
            (&rule("protocol: tcp, remote_ip_prefix: 0.0.0.0/0"), hazard),
            (
                &rule("protocol: tcp, port_range_min: 1, port_range_max: 65535"),
                hazard,
            ),
            (&rule("ethertype: IPv6, remote_ip_prefix: '::/0'"), hazard),
            (&rule("protocol: TCP"), hazard),
            (&rule("protocol: '06', port_range_min: '-1'"), hazard),
            (
                &rule("protocol: tcp, description: '{{ ansible_x }}'"),
                hazard,
            ),
            (listed, hazard),
            (looped, hazard),
            (
                &rule("protocol: tcp, port_range_min: 443, port_range_max: 443"),
                &[],
            ),
            (&rule("remote_ip_prefix: 10.0.0.0/8"), &[]),
            (&rule("remote_ip_prefix: '{{ ansible_x }}'"), &[]),
            (&rule("protocol: icmp"), &[]),
            (&rule("direction: egress"), &[]),
            (&rule("state: absent"), &[]),
        ],
    );
}

#[test]
fn a_module_checks_its_own_arguments_as_far_as_they_are_known() {
    let rule = |fields| {
        format!("{{security_group_rule: {{security_group: '{{{{ ansible_x }}}}', {fields}}}}}")
    };
    let listed = "{security_group: {name: web, security_group_rules: \
                  [{remote_group: '{{ ansible_x }}'}, {protocol: tpc}]}}";
    let bad: &[_] = &["will_run parameter"];
    check(
        "",
        "-i hosts",
        &[
            (&rule("protocol: tpc"), bad),
            (&rule("remote_ip_prefix: 10.0.0.300/8"), bad),
            (
                &rule("protocol: tcp, port_range_min: 90, port_range_max: 80"),
                bad,
            ),
            (listed, bad),
            (
                &rule("protocol: tcp, port_range_min: 90, port_range_max: '{{ ansible_y }}'"),
                &[],
            ),
            (
                &rule("protocol: '{{ ansible_y }}', port_range_min: 1, port_range_max: 2"),
                &[],
            ),
            (
                &rule("remote_group: '{{ ansible_y }}', remote_ip_prefix: 10.0.0.0/8"),
                &[],
            ),
        ],
    );
}

#[test]
fn a_bootstrap_must_keep_its_token() {
    let hazard: &[_] = &["hazard lost_token"];
    let then = |task| format!("{{consul_acl_bootstrap: , register: acl}}, {task}");
    check(
        "",
        "-i hosts",
        &[
            ("{consul_acl_bootstrap: }", hazard),
            (
                &then("{consul_policy: {name: x, token: '{{ acl.result.SecretID }}'}}"),
                hazard,
            ),
            (
                &then("{copy: {dest: x, content: '{{ acl.result.SecretID }}'}}"),
                &[],
            ),
            (
                &then("{copy: {dest: x, content: '{{ hostvars.first.acl }}'}}"),
                &[],
            ),
            ("{consul_acl_bootstrap: {token_file: root.token}}", &[]),
            (
                "{consul_acl_bootstrap: {bootstrap_secret: '{{ from_vault }}'}}",
                &[],
            ),
        ],
    );
}
