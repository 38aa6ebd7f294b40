//! How the binary finds its command.

use crate::support::Scratch;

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
