//! How the binary finds its command.

use crate::console::{on_one_host, two_hosts};
use crate::support::{BINARY, Scratch};

#[test]
fn the_version_is_the_packages() {
    let ran = Scratch::new().run(&["--version"]).succeeds();
    let version = env!("CARGO_PKG_VERSION");
    assert_eq!(ran.stdout, format!("gatewright {version}\n"));
}

#[test]
fn help_lists_the_commands() {
    insta::assert_snapshot!(Scratch::new().run(&["--help"]).snapshot());
}

#[test]
fn each_command_has_help_with_examples() {
    let scratch = Scratch::new();
    let commands = [
        "play",
        "run",
        "lint",
        "doc",
        "collection",
        "completions",
        "man",
    ];
    let help = |name| scratch.run(&[name, "--help"]).says("Examples:").snapshot();
    insta::assert_snapshot!(commands.map(help).join("\n\n"));
}

#[test]
fn under_ansibles_names_the_binary_is_that_command() {
    let scratch = two_hosts();
    scratch
        .write("play.yml", on_one_host("    - ping:\n"))
        .write("password", "hunter2")
        .write("secret", "text");
    for (name, line, answer) in [
        ("ansible-playbook", "play.yml", "ok: [a]"),
        ("ansible", "b -m ping", "b | SUCCESS"),
        (
            "ansible-vault",
            "encrypt secret --vault-password-file password --output -",
            "$ANSIBLE_VAULT;1.1;",
        ),
        ("ansible-inventory", "--graph", "|--b"),
    ] {
        std::os::unix::fs::symlink(BINARY, scratch.path(name)).unwrap();
        let run = |line: &str| {
            let mut command = scratch.program(scratch.path(name));
            command.args(line.split(' '));
            scratch.finish(command, "").succeeds()
        };
        run(line).says(answer);
        run("--version").says(&format!("{name} [core 2.19."));
    }
}

#[test]
fn a_flag_may_be_repeated_or_shortened_as_in_ansible() {
    let scratch = Scratch::new();
    let tasks = "[{debug: {msg: 'is {{ word }}'}, tags: a}, {fail: , tags: b}]";
    let playbook = format!("[{{hosts: all, gather_facts: false, tasks: {tasks}}}]");
    let flags = "-i one,two -c ssh -c local -l two -l one --diff --diff --tag a --extra-var word=x";
    let ran = scratch.play(&playbook, flags).succeeds();
    ran.says("is x").says("[one]").hides("[two]");
    scratch.play(&playbook, "--list").exits(2).says("--list");
}

#[test]
fn a_folder_that_cannot_be_written_is_named() {
    let scratch = Scratch::new();
    scratch.write("file", "");
    let lines = [
        "collection file",
        "man file",
        "doc --markdown file",
        "completions csh",
    ];
    let run = |line| format!("$ {line}\n{}", scratch.run_line(line).snapshot());
    insta::assert_snapshot!(lines.map(run).join("\n\n"));
}

#[test]
fn a_misspelt_command_gets_a_suggestion() {
    insta::assert_snapshot!(Scratch::new().run(&["consol"]).snapshot());
}

#[test]
fn completions_know_the_generated_flags() {
    let scratch = Scratch::new();
    for shell in ["zsh", "fish", "bash"] {
        let ran = scratch.run(&["completions", shell]).succeeds();
        scratch.write(shell, ran.says("valid-datacenters").stdout);
    }
    let mut bash = scratch.program("bash");
    bash.args(["-n", "./bash"]);
    scratch.finish(bash, "").succeeds();
}

#[test]
fn every_command_has_a_man_page() {
    let scratch = Scratch::new();
    let main_page = scratch.run(&["man"]).succeeds().says(".TH gatewright 1");
    scratch.run(&["man", "man1"]).succeeds();
    assert_eq!(scratch.read("man1/gatewright.1"), main_page.stdout);
    let page = scratch.read("man1/gatewright-consul-acl-bootstrap.1");
    assert!(page.contains(r"\-\-token\-file"), "{page}");
}
