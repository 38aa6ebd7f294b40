//! `gatewright doc`, and the reference that it generates.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::Path;

use serde_json::json;

use crate::support::{Scratch, project_path};

#[test]
fn a_module_is_described_under_any_of_its_names() {
    let scratch = Scratch::new();
    let short = scratch.run_line("doc consul_policy");
    let full = scratch.run_line("doc community.general.consul_policy");
    assert_eq!(short.stdout, full.stdout);
    insta::assert_snapshot!(short.snapshot());
}

#[test]
fn a_misspelt_module_gets_a_suggestion() {
    insta::assert_snapshot!(Scratch::new().run_line("doc consul_polcy").snapshot());
}

#[test]
fn the_list_and_the_json_have_the_same_modules() {
    let scratch = Scratch::new();
    let list = scratch.run_line("doc").succeeds().stdout;
    let listed = list
        .lines()
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let mut listed: Vec<_> = listed.collect();
    let modules = scratch.run_line("doc --json").json();
    let modules = modules.as_array().unwrap().iter();
    let mut described: Vec<_> = modules.map(|it| it["name"].as_str().unwrap()).collect();
    listed.sort_unstable();
    described.sort_unstable();
    assert_eq!(listed, described);
    assert!(listed.contains(&"command") && listed.contains(&"set_fact"));
}

#[test]
fn json_marks_a_secret() {
    let module = Scratch::new().run_line("doc consul_policy --json").json();
    let parameters = module["parameters"].as_array().unwrap().iter();
    let secret = parameters.filter(|it| it["secret"] == true);
    assert_eq!(secret.map(|it| &it["name"]).collect::<Vec<_>>(), ["token"]);
}

#[test]
fn the_schema_is_strict_about_names_and_knows_each_name_of_a_module() {
    let scratch = Scratch::new();
    let policy = scratch.run_line("doc consul_policy --schema").json();
    assert_eq!(policy["additionalProperties"], false);
    assert_eq!(
        policy["allOf"],
        json!([{ "anyOf": [{ "required": ["name"] }] }])
    );
    let task = scratch.run_line("doc --schema").json();
    for name in ["consul_policy", "community.general.consul_policy"] {
        assert_eq!(task["properties"][name]["$ref"], "#/$defs/consul_policy");
    }
    assert_eq!(
        task["$defs"]["consul_policy"]["properties"],
        policy["properties"]
    );
}

fn pages(folder: &Path) -> BTreeMap<OsString, String> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries
        .map(|it| (it.file_name(), fs::read_to_string(it.path()).unwrap()))
        .collect()
}

#[test]
fn the_references_are_fresh() {
    for (command, folder) in [("doc", "docs/modules"), ("man", "docs/commands")] {
        let scratch = Scratch::new();
        scratch.run(&[command, "--markdown", "fresh"]).succeeds();
        assert!(
            pages(&scratch.path("fresh")) == pages(&project_path(folder)),
            "{folder} is stale: rm -r {folder} && cargo run -- {command} --markdown {folder}"
        );
    }
}
