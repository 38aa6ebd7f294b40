//! The reports for programs: JSON lines and JUnit, and the profile.

use serde_json::{Value as Json, json};

use crate::console::{on_one_host, two_hosts};
use crate::support::{Scratch, project_path};

const TASKS: &str = r#"
    - name: "Awkward <&\"'> \e[2J\nname"
      copy: {content: "new\n", dest: ./file}
    - name: Skipped
      ping:
      when: false
    - name: Forgiven
      fail:
      ignore_errors: true
    - block:
        - name: Rescued
          fail:
      rescue:
        - name: Rescue
          ping:
    - name: Failed
      fail: {msg: "item {{ item }} ]]> \uffff"}
      loop: [1]
"#;

/// The JUnit file, as Python's XML parser reads it.
fn parsed(scratch: &Scratch, path: &str) -> Json {
    let mut python = scratch.program("python3");
    python.arg(project_path("tests/cli/junit.py")).arg(path);
    scratch.finish(python, "").succeeds().json()
}

fn without_times(mut event: Json) -> Json {
    let fields = event.as_object_mut().unwrap();
    let time = fields.shift_remove("time").unwrap();
    time.as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    fields.shift_remove("seconds");
    event
}

/// Whether `new` has everything that `old` has. It may have more keys.
fn keeps(new: &Json, old: &Json) -> bool {
    match old.as_object() {
        // The wording of an error is no promise.
        Some(fields) if fields.contains_key("remedy") => ["file", "line"]
            .iter()
            .all(|key| new[key] == old[key] && new["message"].is_string()),
        Some(fields) => fields
            .iter()
            .all(|(key, old)| new.get(key).is_some_and(|new| keeps(new, old))),
        None => new == old,
    }
}

#[test]
fn the_events_keep_everything_that_version_1_had() {
    let scratch = two_hosts();
    let recorded = |name| {
        std::fs::read_to_string(project_path("fixtures/releases/0.1/events").join(name)).unwrap()
    };
    let ran = scratch
        .play(&recorded("play.yml"), "--output json --diff")
        .exits(2);
    let text = ran
        .stdout
        .replace(&format!("{}/", scratch.folder().display()), "");
    let events = |text: &str| -> Vec<_> {
        let lines = text.lines().map(|line| serde_json::from_str(line).unwrap());
        lines.map(without_times).collect()
    };
    let (new, old) = (events(&text), events(&recorded("version-1.jsonl")));
    assert_eq!(new.len(), old.len(), "{ran}");
    for (new, old) in new.iter().zip(&old) {
        assert!(keeps(new, old), "was {old}\nis  {new}");
    }
}

#[test]
fn json_keeps_names_as_text_and_stdout_to_itself() {
    let ran = two_hosts().play(&on_one_host(TASKS), "--output json -vvv --profile");
    let events = ran.json_lines();
    assert_eq!(events[1]["task"]["name"], "Awkward <&\"'> \x1b[2J\nname");
    assert_eq!(events.last().unwrap()["hosts"]["a"]["failed"], 1);
    assert!(ran.stderr.contains("SLOWEST TASKS"));
}

#[test]
fn junit_fails_only_what_failed_the_run() {
    let scratch = two_hosts();
    scratch
        .play(&on_one_host(TASKS), "--junit reports/run.xml --diff")
        .exits(2);
    let report = parsed(&scratch, "reports/run.xml");
    let expected = json!([
        ["a", "Awkward <&\"'> \\u001b[2J\nname", "system-out"],
        ["a", "Skipped", "skipped"],
        ["a", "Forgiven", "system-out"],
        ["a", "Rescued", "system-out"],
        ["a", "Rescue", null],
        ["a", "Failed", "failure"],
    ]);
    assert_eq!(report["cases"], expected);
    assert_eq!(
        report["totals"],
        json!({ "tests": 6, "failures": 1, "errors": 0, "skipped": 1 })
    );
    let text = report["text"].as_str().unwrap();
    assert!(
        text.contains("item 1 ]]>") && text.contains("\n+new\n"),
        "{text}"
    );
}

#[test]
fn a_playbook_that_cannot_be_read_is_an_error_in_every_report() {
    let scratch = two_hosts();
    let ran = scratch
        .play("- hosts: [a\n", "--junit run.xml --output json")
        .exits(4);
    assert_eq!(ran.json_lines().last().unwrap()["event"], "error");
    assert_eq!(
        parsed(&scratch, "run.xml")["cases"],
        json!([["gatewright", "the run", "error"]])
    );
}

#[test]
fn a_report_with_nowhere_to_go_stops_the_run_before_it_starts() {
    let scratch = two_hosts();
    let ran = scratch.play(&on_one_host(TASKS), "--junit hosts/run.xml");
    ran.exits(2).says("hosts is no folder");
    assert!(!scratch.path("file").exists());
}

#[test]
fn the_profile_lists_each_task_with_its_place() {
    let ran = two_hosts().play(&on_one_host("    - name: Only\n      ping:\n"), "--profile");
    let last = ran.stdout.lines().last().unwrap();
    assert!(
        last.contains("s  Only  (") && last.ends_with("play.yml:4)"),
        "{ran}"
    );
}

#[test]
fn drift_has_an_exit_code_of_its_own() {
    let scratch = two_hosts();
    let playbook = on_one_host("    - copy: {content: x, dest: ./file}\n");
    scratch.play(&playbook, "--check --fail-on-change").exits(3);
    scratch.play(&playbook, "").succeeds();
    scratch
        .play(&playbook, "--check --fail-on-change")
        .succeeds();
    scratch
        .play(&on_one_host(TASKS), "--check --fail-on-change")
        .exits(2);
}
