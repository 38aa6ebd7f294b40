//! `--shard K/N`: parallel jobs together do what one run does, or say why they cannot.

use std::collections::BTreeMap;

use crate::support::{Ran, Scratch};

const SHARDS: usize = 4;
/// Appends the task's `note` and the host to a log that all shards share.
const NOTE: &str = "shell: 'echo {{ note }} {{ inventory_hostname }} >> {{ playbook_dir }}/log'";

fn inventory(hosts: impl Iterator<Item = usize>) -> String {
    let line = |number: usize| {
        let role = if number > 4 { "server" } else { "client" };
        format!("web{number} role={role}\n")
    };
    let lines: String = hosts.map(line).collect();
    format!("[web]\n{lines}[all:vars]\nansible_connection=local\n")
}

fn site(playbook: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("hosts", inventory(1..=10));
    scratch.write("site.yml", playbook.replace("NOTE", NOTE));
    scratch.write("log", "");
    scratch
}

fn play(tasks: &str) -> String {
    format!("- hosts: web\n  gather_facts: false\n  tasks:\n{tasks}\n")
}

/// Runs the four jobs at once.
fn run_shards(scratch: &Scratch) -> Vec<Ran> {
    let run = |number| scratch.run_line(&format!("play -i hosts site.yml --shard {number}/4"));
    std::thread::scope(|threads| {
        let jobs = Vec::from_iter((1..=SHARDS).map(|number| threads.spawn(move || run(number))));
        jobs.into_iter().map(|job| job.join().unwrap()).collect()
    })
}

fn take_log(scratch: &Scratch) -> Vec<String> {
    let mut lines = Vec::from_iter(scratch.read("log").lines().map(str::to_owned));
    lines.sort();
    scratch.write("log", "");
    lines
}

fn shares(scratch: &Scratch, flags: &str) -> BTreeMap<String, usize> {
    let mut shares = BTreeMap::new();
    for number in 1..=SHARDS {
        let line = format!("play -i hosts site.yml --list-hosts --shard {number}/4 {flags}");
        let listing = scratch.run_line(line.trim()).succeeds();
        let lines = listing.stdout.lines().map(str::trim);
        for host in lines.filter(|line| line.starts_with("web")) {
            assert_eq!(shares.insert(host.to_owned(), number), None, "{host}");
        }
    }
    shares
}

fn sizes(shares: &BTreeMap<String, usize>) -> Vec<usize> {
    let size = |number| shares.values().filter(|it| **it == number).count();
    (1..=SHARDS).map(size).collect()
}

/// Requires that all shards but one stop with `message`, and gives what ran.
fn all_but_one_stop(scratch: &Scratch, message: &str) -> Vec<String> {
    let (stopped, others): (Vec<_>, Vec<_>) = run_shards(scratch)
        .into_iter()
        .partition(|ran| ran.has(message));
    assert_eq!(stopped.len(), SHARDS - 1);
    for ran in stopped {
        ran.exits(1);
    }
    for ran in others {
        ran.succeeds();
    }
    take_log(scratch)
}

#[test]
fn shares_are_even_and_stable() {
    let scratch = site(&play("    - ping:"));
    scratch.write("hosts", inventory(1..=102));
    let first = shares(&scratch, "");
    assert_eq!(sizes(&first), [26, 25, 26, 25]);
    assert_eq!(sizes(&shares(&scratch, "--limit web?")), [3, 2, 2, 2]);

    scratch.write("hosts", inventory((1..=102).rev()));
    assert_eq!(shares(&scratch, ""), first);

    scratch.write("hosts", inventory(1..=103));
    let grown = shares(&scratch, "");
    let moved = first.iter().filter(|(host, was)| grown[*host] != **was);
    assert!(moved.count() < SHARDS);
}

#[test]
fn four_processes_together_do_what_one_run_does() {
    let scratch = site(
        "
- hosts: localhost
  gather_facts: false
  tasks:
    - {vars: {note: prepare}, NOTE}
- hosts: all
  gather_facts: false
  handlers:
    - {name: restart, vars: {note: handler}, NOTE}
  tasks:
    - include_vars: settings.yml
      run_once: true
    - {vars: {note: 'each-{{ colour }}-{{ ansible_play_hosts_all | first }}'}, notify: restart, NOTE}
    - {vars: {note: first}, run_once: true, NOTE}
    - {vars: {note: first-server}, run_once: true, when: role == 'server', NOTE}
    - include_tasks: servers.yml
      when: role == 'server' and inventory_hostname != 'web5'
    - meta: end_host
      when: inventory_hostname in ['web1', 'web2']
    - {vars: {note: first-left}, run_once: true, NOTE}
    - add_host: {name: extra, groups: added, ansible_connection: local}
- hosts: added
  gather_facts: false
  tasks:
    - {vars: {note: added}, run_once: true, NOTE}
",
    );
    scratch.write("settings.yml", "colour: green\n");
    let included = format!("- {NOTE}\n  vars: {{note: included}}\n  run_once: true\n");
    scratch.write("servers.yml", included);

    scratch.run_line("play -i hosts site.yml").succeeds();
    let whole = take_log(&scratch);
    for once in ["first-server web5", "included web6", "first-left web3"] {
        assert!(whole.contains(&once.to_owned()), "{whole:?}");
    }
    for ran in run_shards(&scratch) {
        ran.succeeds();
    }
    assert_eq!(take_log(&scratch), whole);
}

#[test]
fn a_shard_that_needs_a_result_of_another_stops_before_it_acts() {
    let sources = [
        "command: echo token\n      register: made",
        "set_fact: {made: {stdout: token}}",
    ];
    for source in sources {
        let scratch = site(&play(&format!(
            "    - name: Make it
      {source}
      run_once: true
    - NOTE
      vars: {{note: \"{{{{ made.stdout | default('nothing') }}}}\"}}
      ignore_errors: true"
        )));
        let message = "which is set by the run_once task `Make it` on web1 (shard";
        let log = all_but_one_stop(&scratch, message);
        assert!(log.contains(&"token web1".to_owned()));
        assert!(log.iter().all(|line| line.starts_with("token ")), "{log:?}");
    }
}

#[test]
fn a_shard_does_not_guess_what_another_has_learned() {
    let reads = [
        (
            "hostvars.web1.ansible_hostname",
            "whose facts another shard gathers",
        ),
        (
            "hostvars.web1.ansible_facts.hostname",
            "whose facts another shard gathers",
        ),
        ("hostvars.web1.own", "needs `own` of web1"),
        ("hostvars.localhost.central", "needs `central` of localhost"),
    ];
    for (read, message) in reads {
        let scratch = site(&format!(
            "
- hosts: localhost
  gather_facts: false
  tasks:
    - set_fact: {{central: 1}}
- hosts: web
  gather_subset: min
  tasks:
    - set_fact: {{own: 1}}
    - NOTE
      vars: {{note: \"{{{{ {read} | default('guess') }}}}-{{{{ hostvars.web1.role }}}}\"}}
"
        ));
        let log = all_but_one_stop(&scratch, message);
        assert!(
            !log.is_empty() && !log.concat().contains("guess"),
            "{log:?}"
        );
    }
}

#[test]
fn a_shard_stops_where_it_cannot_tell_who_runs_a_task_once() {
    let once = "{shell: 'echo once >> {{ playbook_dir }}/log', run_once: true, name: once}";
    let ways = [
        "    - {command: 'true', register: probe}
    - {include_tasks: once.yml, when: probe.rc == 0}",
        "    - {command: 'true', register: probe}
    - {meta: end_host, when: probe.rc != 0}
    - import_tasks: once.yml",
        "    - {block: [fail: null], rescue: [import_tasks: once.yml]}",
        "    - {command: 'true', notify: once}\n  handlers: [import_tasks: once.yml]",
    ];
    for way in ways {
        let scratch = site(&play(way));
        scratch.write("once.yml", format!("- {once}\n"));
        let log = all_but_one_stop(&scratch, "only its shard knows whether it gets there");
        assert_eq!(log, ["once"], "{way}");
    }
}

#[test]
fn groups_that_tasks_make_are_played_but_not_counted_on() {
    let grouped = |task: &str| {
        let first = play("    - group_by: key=is_{{ role }}");
        site(&(first + &play(task).replace("hosts: web", "hosts: is_server")))
    };
    let scratch = grouped("    - NOTE\n      vars: {note: server}");
    for ran in run_shards(&scratch) {
        ran.succeeds();
    }
    assert_eq!(take_log(&scratch).len(), 6);

    let unsafe_tasks = [
        "    - NOTE\n      vars: {note: server}\n      run_once: true",
        "    - NOTE\n      vars: {note: '{{ groups.is_server | length }}'}",
        "    - NOTE\n      vars: {note: '{{ ansible_play_hosts | length }}'}",
    ];
    for task in unsafe_tasks {
        let scratch = grouped(task);
        let runs = run_shards(&scratch);
        assert!(
            runs.iter()
                .any(|ran| ran.has("`group_by` in another shard"))
        );
        assert_eq!(take_log(&scratch), [""; 0]);
    }
}

#[test]
fn what_cannot_be_shared_out_is_refused_before_any_change() {
    let first = play("    - NOTE\n      vars: {note: early}");
    let scratch = site(&(first + "- {hosts: web, serial: 2, tasks: []}\n"));
    for ran in run_shards(&scratch) {
        ran.exits(1).says("`serial` cannot hold across shards");
    }
    assert_eq!(take_log(&scratch), [""; 0]);

    for wrong in ["0/4", "5/4", "2", "1/0", "a/b"] {
        let line = format!("play -i hosts site.yml --shard {wrong}");
        scratch.run_line(&line).exits(2).says("write K/N");
    }
}

#[test]
fn keywords_that_stop_all_hosts_are_refused() {
    let first = play("    - NOTE\n      vars: {note: early}");
    let plays = [
        (
            "any_errors_fatal",
            "any_errors_fatal: true, tasks: [ping: null]",
        ),
        (
            "any_errors_fatal",
            "tasks: [{block: [ping: null], any_errors_fatal: true}]",
        ),
        ("max_fail_percentage", "max_fail_percentage: 10, tasks: []"),
    ];
    for (keyword, rest) in plays {
        let scratch = site(&format!("{first}- {{hosts: web, {rest}}}\n"));
        for ran in run_shards(&scratch) {
            ran.exits(1)
                .says(&format!("`{keyword}` cannot hold across shards"));
        }
        assert_eq!(take_log(&scratch), [""; 0]);

        let on_one_host = format!("- {{hosts: web1, gather_facts: false, {rest}}}\n");
        for ran in run_shards(&site(&on_one_host)) {
            ran.succeeds();
        }
    }
    let templated = site(&play("    - {ping: null, any_errors_fatal: '{{ true }}'}"));
    for ran in run_shards(&templated) {
        ran.exits(1)
            .says("`any_errors_fatal` cannot hold across shards");
    }
}

/// Requires that exactly one shard stops, with `message`.
fn one_stops(scratch: &Scratch, message: &str) {
    let (stopped, _): (Vec<_>, Vec<_>) = run_shards(scratch)
        .into_iter()
        .partition(|ran| ran.has(message));
    assert_eq!(stopped.len(), 1);
    for ran in stopped {
        ran.exits(1);
    }
}

#[test]
fn a_rescue_does_not_hide_that_a_task_ran_in_no_shard() {
    let failure = r#"{fail: null, when: "inventory_hostname in ['web1', 'web2']"}"#;
    let once = "{vars: {note: once}, run_once: true, NOTE}";
    for hosts in [4, 10] {
        let scratch = site(&play(&format!(
            "    - {{block: [{failure}, {once}], rescue: [ping: null]}}"
        )));
        scratch.write("hosts", inventory(1..=hosts));
        one_stops(&scratch, "web1 is out, which the shard of the next host");
    }

    let after_rescue = site(&play(&format!(
        "    - {{block: [{failure}], rescue: [ping: null]}}\n    - {once}"
    )));
    for ran in run_shards(&after_rescue) {
        ran.succeeds();
    }
    assert_eq!(take_log(&after_rescue), ["once web1"]);
}

#[test]
fn a_rescue_for_all_hosts_fails_the_shard_that_ran_it_alone() {
    let block = "    - {block: [{fail: null, run_once: true}], rescue: [ping: null]}";
    one_stops(&site(&play(block)), "the other shards went on without it");
}

#[test]
fn a_shard_that_needs_the_facts_of_a_run_once_task_stops() {
    let setup = "setup: {gather_subset: min}";
    let getent = "getent: {database: passwd, key: root}";
    let cases = [
        (setup, "ansible_facts.system"),
        (setup, "ansible_system"),
        (getent, "getent_passwd.root.1"),
        (getent, "ansible_facts.getent_passwd.root.1"),
    ];
    for (module, read) in cases {
        let scratch = site(&play(&format!(
            "    - {{{module}, run_once: true}}
    - {{vars: {{note: unrelated}}, NOTE}}
    - {{vars: {{note: \"{{{{ {read} | default('guess') }}}}\"}}, NOTE}}"
        )));
        let log = all_but_one_stop(&scratch, "which is set by the run_once task").concat();
        assert_eq!(log.matches("unrelated").count(), 10, "{read}");
        assert!(!log.contains("guess"), "{read}");
    }

    let gathered_again = site(&play(&format!(
        "    - {{{setup}, run_once: true}}
    - {setup}
    - {{vars: {{note: '{{{{ ansible_facts.system }}}}'}}, NOTE}}"
    )));
    for ran in run_shards(&gathered_again) {
        ran.succeeds();
    }
}

#[test]
fn facts_that_no_shard_could_expect_stop_the_shard_that_got_them() {
    let scratch = site(&play(
        "    - {action: \"{{ 'getent' }} database=passwd\", run_once: true}",
    ));
    one_stops(&scratch, "gave facts, which the other shards lack");
}

#[test]
fn a_shard_does_not_list_variables_of_which_it_lacks_some() {
    let reads = [
        ("false", "hostvars.web1.keys() | list"),
        ("false", "hostvars.web1 | dict2items"),
        ("false", "hostvars.web1 | to_json"),
        ("true", "query('varnames', '^own$')"),
    ];
    for (once, read) in reads {
        let scratch = site(&play(&format!(
            "    - {{set_fact: {{own: 1}}, run_once: {once}}}
    - {{vars: {{note: \"{{{{ {read} | length }}}}\"}}, NOTE}}"
        )));
        all_but_one_stop(&scratch, "needs `own` of web");
    }
}

#[test]
fn a_check_that_stops_a_whole_run_stops_every_shard() {
    let work = "    - {NOTE, vars: {note: worked}}";
    let on_localhost = |tasks: &str| {
        let first = format!("- hosts: localhost\n  gather_facts: false\n  tasks:\n{tasks}\n");
        first + &play(work)
    };
    let once = |check: &str| play(&format!("    - {{{check}, run_once: true}}\n{work}"));
    for playbook in [
        once("assert: {that: 1 == 2}"),
        once("fail: {msg: frozen}"),
        once("assert: {that: true}, failed_when: true"),
        on_localhost("    - {block: [assert: {that: false}], rescue: [fail: {msg: frozen}]}"),
        on_localhost("    - assert: {that: approved | default(false)}"),
        on_localhost(
            "    - {command: echo no, register: it}\n    - assert: {that: it.stdout == 'yes'}",
        ),
    ] {
        let scratch = site(&playbook);
        let runs = run_shards(&scratch);
        assert!(runs.iter().all(|ran| ran.code != 0), "{playbook}");
        let stopped = runs.iter().filter(|ran| ran.has("the whole run"));
        assert_eq!(stopped.count(), SHARDS - 1, "{playbook}");
        assert_eq!(take_log(&scratch), [""; 0], "{playbook}");
    }

    let verification = "- hosts: localhost\n  gather_facts: false\n  tasks:
    - {command: echo yes, register: it}
    - assert: {that: it.stdout == 'yes'}";
    for playbook in [
        once("assert: {that: groups.web | length == 10}"),
        once("fail: {msg: frozen}, when: false"),
        once("fail: {msg: frozen}, failed_when: false"),
        once("fail: {msg: frozen}, ignore_errors: true"),
        play(work) + verification,
    ] {
        let scratch = site(&playbook);
        for ran in run_shards(&scratch) {
            ran.succeeds();
        }
        assert_eq!(take_log(&scratch).len(), 10, "{playbook}");
    }
}

#[test]
fn every_shard_cleans_up_after_a_check_that_stops_it() {
    let scratch = site(&play(
        "    - block:
        - {assert: {that: false}, run_once: true}
        - {NOTE, vars: {note: worked}}
      always:
        - {NOTE, vars: {note: cleaned}}
    - {NOTE, vars: {note: later}}",
    ));
    scratch.run_line("play -i hosts site.yml").exits(2);
    let whole = take_log(&scratch);
    assert_eq!(whole.len(), 10);
    for ran in run_shards(&scratch) {
        ran.exits(2);
    }
    assert_eq!(take_log(&scratch), whole);
}
