//! A closed stdout and a full disk end cleanly, with nothing half done.

use std::io::pipe;

use crate::support::{BINARY, Ran, Scratch, project_path};

const PLAYBOOK: &str = "
- hosts: localhost
  gather_facts: false
  tasks:
    - debug: {msg: \"{{ 'x' * 200000 }}\"}
    - set_fact: {kept: 1, cacheable: true}
    - copy: {content: done, dest: ./done}
";
const COMMANDS: [&str; 11] = [
    "play play.yml",
    "play play.yml --output json",
    "play play.yml --list-tasks",
    "run localhost -m ping",
    "inventory -i a, --list",
    "vault encrypt_string --vault-id password text",
    "doc copy",
    "completions bash",
    "man",
    "--help",
    "--version",
];

fn site() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("play.yml", PLAYBOOK).write("password", "pw");
    scratch
}

/// Runs a shell line, in which `$0` is gatewright, while `disk` holds only `disk/old` and is full.
fn on_full_disk(scratch: &Scratch, line: &str) -> Ran {
    let mut command = scratch.program("unshare");
    command.args(["--map-root-user", "--mount", "sh"]);
    command.arg(project_path("tests/reliability/on_full_disk.sh"));
    command.args(["sh", "-c", line, BINARY]);
    scratch.finish(command, "").hides("panicked")
}

#[test]
fn a_reader_that_has_gone_is_no_failure_and_the_run_goes_on() {
    for line in COMMANDS {
        let scratch = site();
        let (_, unread) = pipe().unwrap();
        let mut command = scratch.command(&Vec::from_iter(line.split(' ')));
        command.stdout(unread.try_clone().unwrap()).stderr(unread);
        assert_eq!(command.status().unwrap().code(), Some(0), "{line}");
        assert_eq!(scratch.path("done").exists(), COMMANDS[..2].contains(&line));
    }
}

#[test]
fn a_run_started_with_its_streams_closed_writes_its_report_into_no_other_file() {
    let scratch = site();
    let mut command = scratch.program("sh");
    command.args(["-c", r#""$0" play play.yml <&- >&- 2>&-"#, BINARY]);
    scratch.finish(command, "").succeeds();
    assert_eq!(scratch.read("done"), "done");
}

#[test]
fn output_lost_to_a_full_disk_is_a_failure_and_the_run_goes_on() {
    for line in COMMANDS {
        let scratch = site();
        let ran = on_full_disk(&scratch, &format!(r#""$0" {line} >disk/output"#));
        assert!(ran.code == 1 && ran.has("No space left"), "{line}: {ran}");
        assert_eq!(scratch.path("done").exists(), COMMANDS[..2].contains(&line));
    }
}

#[test]
fn a_junit_report_lost_to_a_full_disk_is_a_failure() {
    let ran = on_full_disk(&site(), r#""$0" play play.yml --junit disk/report.xml"#);
    ran.exits(1).says("disk/report.xml: No space left");
}

#[test]
fn a_file_that_does_not_fit_leaves_the_old_one_and_no_draft() {
    let cache = "ANSIBLE_CACHE_PLUGIN=jsonfile ANSIBLE_CACHE_PLUGIN_CONNECTION=disk";
    for (line, code) in [
        (r#""$0" vault encrypt --vault-id password disk/old"#, 1),
        (r#""$0" inventory -i a, --list --output disk/old"#, 1),
        (&format!(r#"{cache} "$0" play play.yml"#), 0),
        (
            r#""$0" run localhost -m copy -a 'content=new dest=disk/old'"#,
            2,
        ),
        (
            r#""$0" run localhost -m lineinfile -a 'line=new path=disk/old'"#,
            2,
        ),
    ] {
        let scratch = site();
        let ran = on_full_disk(&scratch, line);
        assert!(
            ran.code == code && ran.has("No space left"),
            "{line}: {ran}"
        );
        assert_eq!(scratch.read("left/old"), "old\n", "{line}");
        assert_eq!(
            scratch.path("left").read_dir().unwrap().count(),
            1,
            "{line}"
        );
    }
}
