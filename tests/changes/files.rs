//! Plans and journals as stored files: what they hold, and which are refused.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::servers::{Servers, playbook, tasks};
use crate::support::{Scratch, project_path};

/// A folder with `change.plan`, and `change.journal` from applying it.
fn applied(cluster: &Servers) -> Scratch {
    let scratch = cluster.scratch(&cluster.address);
    let playbook = playbook(&tasks("consul", "base"), false);
    scratch
        .play(&playbook, "--check --save-plan change.plan")
        .succeeds();
    scratch
        .play(&playbook, "--plan change.plan --journal change.journal")
        .succeeds();
    scratch
}

#[test]
fn a_file_that_is_cut_edited_newer_or_foreign_is_refused_with_the_cause() {
    let cluster = Servers::consul();
    let scratch = applied(&cluster);
    let state = cluster.state();
    let (plan, journal) = (scratch.read("change.plan"), scratch.read("change.journal"));
    for (text, cause) in [
        (plan[..plan.len() / 2].to_owned(), "cut short"),
        (plan.replace("deny", "read"), "was edited"),
        (
            plan.replace(r#""version": 1"#, r#""version": 2"#),
            "version 2",
        ),
        ("- hosts: all\n".to_owned(), "not a gatewright plan"),
    ] {
        scratch.write("bad", text);
        scratch
            .run_line("play play.yml --plan bad")
            .exits(1)
            .says(cause);
        scratch.run_line("show bad").exits(2).says(cause);
    }
    let mut lines = Vec::from_iter(journal.lines());
    lines.remove(3);
    for (text, cause) in [
        (journal[..40].to_owned(), "cut short"),
        (journal.replace("deny", "read"), "was edited"),
        (lines.join("\n"), "at line 4"),
        (
            journal.replace(r#""version":1"#, r#""version":2"#),
            "version 2",
        ),
        (plan, "not a gatewright journal"),
    ] {
        scratch.write("bad", text);
        scratch.run_line("undo bad").exits(2).says(cause);
    }
    assert_eq!(cluster.state(), state);

    let other = Servers::consul();
    let (scratch, state) = (other.point_at(scratch), other.state());
    scratch
        .run_line("play play.yml --plan change.plan")
        .exits(5)
        .says("another server");
    scratch
        .run_line("undo change.journal")
        .exits(5)
        .says("another server");
    assert_eq!(other.state(), state);
}

#[test]
fn a_journal_whose_last_line_was_cut_is_settled_by_reading_the_server() {
    let cluster = Servers::consul();
    let before = cluster.state();
    let scratch = applied(&cluster);
    let journal = scratch.read("change.journal");
    let last_confirmation = journal.rfind(r#"{"made""#).unwrap();
    scratch.write("change.journal", &journal[..last_confirmation + 20]);
    scratch
        .run_line("show change.journal")
        .succeeds()
        .says("key app/colour (not confirmed)");
    scratch.run_line("undo change.journal").succeeds();
    assert_eq!(cluster.state(), before);
}

#[test]
fn they_hold_no_secret_and_a_journal_holds_no_value() {
    const SECRET: &str = "7b1f0c52-93be-4e0f-8a41-6f2b0c9d7e13";
    let cluster = Servers::consul();
    let scratch = cluster.scratch(&cluster.address);
    let tasks = [
        format!("consul_token: {{description: given, secret_id: {SECRET}}}"),
        "{consul_token: {description: drawn}, register: drawn}".to_owned(),
        "copy: {content: '{{ drawn.token.SecretID }}', dest: ./drawn}".to_owned(),
        "consul_kv: {key: token, value: 'token={{ drawn.token.SecretID }}'}".to_owned(),
        "consul_kv: {key: colour, value: vermilion}".to_owned(),
    ];
    let playbook = playbook(&tasks, false);
    scratch
        .play(&playbook, "--check --save-plan change.plan")
        .succeeds()
        .says("not covered: copy");
    scratch
        .play(&playbook, "--plan change.plan --journal change.journal")
        .succeeds();
    scratch
        .run_line("undo change.journal --journal undo.journal")
        .succeeds();

    assert!(scratch.read("change.plan").contains("vermilion"));
    for name in ["change.plan", "change.journal", "undo.journal"] {
        let text = scratch.read(name);
        assert!(
            text.contains("given")
                && !text.contains(SECRET)
                && !text.contains(&scratch.read("drawn")),
            "{text}"
        );
        assert!(
            name == "change.plan" || !text.contains("vermilion"),
            "{text}"
        );
        assert_eq!(
            scratch.path(name).metadata().unwrap().permissions().mode() & 0o777,
            0o600
        );
    }
}

#[test]
fn a_run_goes_on_without_the_history_but_not_without_the_journal_that_it_was_given() {
    let cluster = Servers::consul();
    let scratch = cluster.scratch(&cluster.address);
    scratch.write("notes", "my own notes\n");
    let before = cluster.state();
    scratch
        .run_line("consul policy --name first --journal notes")
        .exits(2)
        .says("not a gatewright journal");
    assert_eq!(
        (cluster.state(), scratch.read("notes")),
        (before, "my own notes\n".to_owned())
    );

    let folder = scratch.path("notes");
    let scratch = scratch.env("XDG_STATE_HOME", folder);
    scratch
        .run_line("consul policy --name first")
        .succeeds()
        .says("cannot be undone");
}

#[test]
fn the_files_of_the_release_that_brought_them_are_still_read() {
    let scratch = Scratch::new();
    for name in ["change.plan", "change.journal"] {
        let stored = std::fs::read(project_path("fixtures/releases/0.2").join(name)).unwrap();
        // As a checkout on Windows leaves it.
        let with_crlf = format!(
            "\u{feff}{}",
            String::from_utf8_lossy(&stored).replace('\n', "\r\n")
        );
        for content in [stored.clone(), with_crlf.into_bytes()] {
            let shown = scratch
                .write(name, content)
                .run(&["show", name, "--json"])
                .succeeds()
                .json();
            assert_eq!(
                shown["counts"],
                json!({ "add": 1, "change": 1, "remove": 1 })
            );
        }
    }
}
