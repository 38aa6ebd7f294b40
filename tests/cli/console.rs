//! What `play` and `run` print. The snapshots were compared with ansible-core 2.19's output.

use crate::support::{BINARY, Scratch};

const TOUR: &str = include_str!("tour.yml");

pub(crate) fn two_hosts() -> Scratch {
    let scratch = Scratch::new()
        .env("ANSIBLE_INVENTORY", "hosts")
        .env("ANSIBLE_FORKS", "1");
    scratch.write("hosts", "a\nb\n[all:vars]\nansible_connection=local\n");
    scratch.write("included.yml", "- ping:\n");
    scratch
}

/// A playbook of these tasks on host `a`.
pub(crate) fn on_one_host(tasks: &str) -> String {
    format!("- hosts: a\n  gather_facts: false\n  tasks:\n{tasks}")
}

const SHORT: &str = "
    - ping:
    - ping:
      when: false
    - debug:
        msg: [one, 'two\n\n          lines']
    - name: Fail
      fail:
";

#[test]
fn a_run_reads_as_ansibles() {
    insta::assert_snapshot!(two_hosts().play(TOUR, "--diff").snapshot());
}

#[test]
fn each_verbosity_shows_more() {
    let scratch = two_hosts();
    let runs = ["-v", "-vvv"].map(|flag| scratch.play(&on_one_host(SHORT), flag).snapshot());
    insta::assert_snapshot!(
        runs.join("\n\n")
            .replace(scratch.home().to_str().unwrap(), "~")
    );
}

#[test]
fn hidden_results_take_their_headings_with_them() {
    let scratch = two_hosts()
        .env("ANSIBLE_DISPLAY_OK_HOSTS", "no")
        .env("ANSIBLE_DISPLAY_SKIPPED_HOSTS", "no");
    let ran = scratch.play(&on_one_host(SHORT), "").says("TASK [Fail]");
    ran.hides("TASK [ping]").hides("ok: [a]").hides("skipping");
}

#[test]
fn results_can_be_yaml() {
    let scratch = two_hosts().env("ANSIBLE_CALLBACK_RESULT_FORMAT", "yaml");
    insta::assert_snapshot!(scratch.play(&on_one_host(SHORT), "").snapshot());
}

#[test]
fn colours_are_ansibles_and_need_a_terminal_or_a_request() {
    let playbook = on_one_host(SHORT);
    two_hosts().play(&playbook, "").hides("\x1b");
    let forced = two_hosts().env("ANSIBLE_FORCE_COLOR", "1");
    forced
        .play(&playbook, "")
        .says("\x1b[0;32mok: [a]\x1b[0m\n")
        .says("\x1b[0;36mskipping: [a]\x1b[0m\n")
        .says("\x1b[0;31ma\x1b[0m                          : \x1b[0;32mok=2   \x1b[0m changed=0 ");
    forced
        .env("NO_COLOR", "1")
        .play(&playbook, "")
        .hides("\x1b");
}

#[test]
fn ad_hoc_runs_have_their_two_layouts() {
    let scratch = two_hosts();
    let mut runs = Vec::new();
    for flags in ["", "-o"] {
        for task in [
            "-m ping",
            "-m shell -a 'echo 1; echo 2; echo 3 >&2'",
            "-a false",
            "-m fail",
        ] {
            let line = format!("run a {task} {flags}");
            runs.push(format!("$ {line}\n{}", scratch.run_line(&line).snapshot()));
        }
    }
    insta::assert_snapshot!(runs.join("\n\n"));
}

#[test]
fn custom_stats_are_summed_and_shown_on_request() {
    let playbook = "
- hosts: all
  gather_facts: false
  tasks:
    - set_stats: {data: {n: 2, t: x, l: [1], m: {a: {b: 1}}}}
    - set_stats: {data: {n: '7', m: {a: {c: 2}}}}
    - set_stats: {data: {own: 1}, per_host: true}
      run_once: true
    - set_stats: {data: {own: 5}, per_host: true, aggregate: false}
      when: inventory_hostname == 'b'
";
    two_hosts().play(playbook, "").succeeds().hides("STATS");
    let scratch = two_hosts().env("ANSIBLE_SHOW_CUSTOM_STATS", "yes");
    scratch
        .play(playbook, "")
        .says("*\n\ta: { \"own\": 1}\n\tb: { \"own\": 5}\n\n\tRUN: {")
        .says(r#"{ "l": [  1,  1 ], "m": {  "a": {   "b": 1,   "c": 2  } }, "n": 4, "t": "xx"}"#);
    let events = scratch.play(playbook, "--output json").json_lines();
    assert_eq!(events.last().unwrap()["stats"]["run"]["n"], 4);
}

#[test]
fn a_terminal_gets_colour_and_a_progress_line_that_is_erased() {
    let scratch = two_hosts().env("TERM", "xterm");
    // The task ends only once the terminal has shown who is at work.
    let waits = "    - shell: until grep -q 'at work' screen; do sleep 0.1; done\n";
    scratch.write("play.yml", on_one_host(waits));
    let on_terminal = |scratch: &Scratch| {
        let mut script = scratch.program("script");
        script
            .env("BINARY", BINARY)
            .args(["-qefc", "\"$BINARY\" play play.yml", "screen"]);
        scratch.finish(script, "").succeeds().says("at work: a")
    };
    on_terminal(&scratch).says("\r\x1b[K\x1b[0;33mchanged: [a]\x1b[0m");
    on_terminal(&scratch.env("NO_COLOR", "1")).says("\r\x1b[Kchanged: [a]");
}

#[test]
fn a_host_cannot_drive_the_terminal_or_forge_a_line() {
    let scratch = two_hosts();
    scratch.write("evil", "\x1b[2J\r\u{9b}x\nok: [forged]");
    let tasks = "
    - command: cat evil
      register: said
    - name: '{{ said.stdout }}'
      copy: {content: '{{ item }}', dest: ./copied}
      loop: ['{{ said.stdout }}']
    - fail: {msg: '{{ said.stdout }}'}
";
    let played = scratch
        .play(&on_one_host(tasks), "-v --diff")
        .exits(2)
        .hides("\nok: [forged]");
    for ran in [played, scratch.run_line("run a -a 'cat evil'")] {
        ran.says("\\u001b[2J\\r\\u009bx")
            .hides("\x1b")
            .hides("\r")
            .hides("\u{9b}");
    }
}

#[test]
fn a_password_that_is_a_word_is_masked_in_results_and_not_in_headings() {
    let scratch = two_hosts();
    scratch.write("hosts", "deploy ansible_connection=local\n");
    let playbook = "
- hosts: deploy
  gather_facts: false
  tasks:
    - uri: {url_password: deploy}
      ignore_errors: true
    - name: Now deploy
      command: echo deploy
";
    let ran = scratch
        .play(playbook, "-v")
        .succeeds()
        .says("TASK [Now deploy]");
    ran.says("changed: [deploy]")
        .says(r#""stdout": "********""#);
    scratch
        .play(playbook, "-v --show-secrets")
        .says(r#""stdout": "deploy""#);
}

#[test]
fn a_lost_stdout_does_not_stop_the_run() {
    let scratch = two_hosts();
    scratch.write(
        "play.yml",
        on_one_host("    - ping:\n    - shell: echo >>ran\n"),
    );
    let (reader, closed) = std::io::pipe().unwrap();
    drop(reader);
    let piped = scratch
        .command(&["play", "play.yml"])
        .stdout(closed)
        .output()
        .unwrap();
    assert_eq!((piped.status.code(), &*piped.stderr), (Some(0), &b""[..]));

    let disk = std::fs::File::options()
        .write(true)
        .open("/dev/full")
        .unwrap();
    let full = scratch
        .command(&["play", "play.yml"])
        .stdout(disk)
        .output()
        .unwrap();
    assert_eq!(full.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&full.stderr).contains("No space left on device"));
    assert_eq!(scratch.read("ran"), "\n\n");
}
