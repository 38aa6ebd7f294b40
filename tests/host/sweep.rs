//! What must hold for every host module.

use std::collections::BTreeSet;

use gatewright_api::{CheckMode, Entry};
use gatewright_data::{Map, Source, yaml};
use serde_json::Value as Json;

use crate::site::playbook;
use crate::support::{BINARY, Ran, Scratch, project_path};

fn assert_documented(module: &str, parameters: &Json) {
    for parameter in parameters.as_array().into_iter().flatten() {
        let (name, help) = (&parameter["name"], parameter["help"].as_str().unwrap());
        assert!(help.ends_with('.'), "{module}: {name} has no sentence");
        assert_documented(module, &parameter["parameters"]);
    }
}

fn assert_examples_are_valid(module: &Entry) {
    let about = module.about;
    let tasks = yaml::parse(about.examples, &Source::new(about.name)).unwrap();
    let tasks = tasks.as_list().unwrap();
    assert!(!tasks.is_empty(), "{} has no example", about.name);
    for task in tasks.iter().map(|task| task.as_map().unwrap()) {
        let given = task.get(about.name).or(task.get(&about.full_name()));
        let given = given.unwrap_or_else(|| panic!("an example does not use {}", about.name));
        let arguments = match (given.as_map(), about.free_form) {
            (Some(arguments), _) => arguments.clone(),
            (None, Some(parameter)) => Map::from_iter([(parameter, given.clone())]),
            (None, None) => {
                assert!(given.is_null(), "{} takes no free text", about.name);
                Map::new()
            }
        };
        if let Err(fault) = module.validate(&arguments) {
            panic!("an example of {} is wrong: {fault}", about.name);
        }
    }
}

/// Runs `every_module.yml` on private overlays of the machine, and fails if any file changes.
fn check_every_module() -> Ran {
    let scratch = Scratch::new();
    let mut command = scratch.program("unshare");
    command.args(["--mount", "--net", "sh", &playbook("../unchanged.sh")]);
    command.arg(project_path("fixtures/cases/host"));
    command.args([
        BINARY,
        "play",
        "--check",
        "--diff",
        &playbook("every_module.yml"),
    ]);
    scratch.finish(command, "").succeeds()
}

/// What the console says of the task that is named after the module.
fn status<'a>(ran: &'a Ran, module: &Entry) -> &'a str {
    let heading = format!("TASK [{}]", module.about.name);
    let (_, after) = ran
        .stdout
        .split_once(&heading)
        .unwrap_or_else(|| panic!("no {heading}"));
    let mut lines = after.lines();
    lines
        .find_map(|line| Some(line.split_once(": [localhost")?.0))
        .unwrap()
}

#[test]
fn every_module_is_documented_has_valid_examples_and_changes_nothing_in_check_mode() {
    let (scratch, checked) = (Scratch::new(), check_every_module());

    let mut names = BTreeSet::new();
    for module in gatewright_host::modules() {
        let name = module.about.name;
        assert!(names.insert(name), "{name} is there twice");
        let described = scratch.run(&["doc", name, "--json"]).succeeds().json();
        assert_ne!(described["description"], "", "{name}");
        assert_documented(name, &described["parameters"]);
        assert_examples_are_valid(&module);

        let expected = match (name, module.about.check_mode) {
            // Check mode starts no job to ask after, and the controller is never rebooted.
            ("async_status" | "reboot", _) => "fatal",
            (_, CheckMode::Predicts | CheckMode::Partial) => "changed",
            (_, CheckMode::Reads) => "ok",
            (_, CheckMode::Skips) => "skipping",
        };
        assert_eq!(status(&checked, &module), expected, "{name} in:\n{checked}");
    }
}
