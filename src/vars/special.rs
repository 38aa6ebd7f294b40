//! The special variables of a run, and those of a task's role.

use gatewright_data::{Map, Value};

use crate::config::Settings;
use crate::playbook::RoleUse;

/// The release of ansible-core whose behaviour gatewright follows.
const ANSIBLE_VERSION: [i64; 3] = [2, 19, 15];

pub(super) const OF_ROLE: [&str; 6] = [
    "ansible_collection_name",
    "ansible_parent_role_names",
    "ansible_parent_role_paths",
    "ansible_role_name",
    "role_name",
    "role_path",
];

/// What the command line says of a run, besides its settings.
#[derive(Debug, Clone, Default)]
pub(crate) struct RunFacts {
    pub(crate) check: bool,
    pub(crate) limit: Option<String>,
}

pub(crate) fn run_variables(settings: &Settings, facts: &RunFacts) -> Map {
    let texts = |items: &[String]| items.iter().map(String::as_str).collect::<Value>();
    let [major, minor, revision] = ANSIBLE_VERSION;
    let full = Value::from(format!("{major}.{minor}.{revision}"));
    let version = [
        ("string", full.clone()),
        ("full", full),
        ("major", major.into()),
        ("minor", minor.into()),
        ("revision", revision.into()),
    ];
    let run_tags = match settings.tags_run.as_slice() {
        [] => Value::from_iter(["all"]),
        tags => texts(tags),
    };
    let mut variables = Map::from_iter([
        ("ansible_check_mode", Value::from(facts.check)),
        (
            "ansible_config_file",
            settings.config_file.as_deref().into(),
        ),
        ("ansible_diff_mode", settings.diff_always.into()),
        ("ansible_forks", settings.forks.into()),
        (
            "ansible_inventory_sources",
            settings
                .inventory
                .iter()
                .map(|path| path.as_path())
                .collect(),
        ),
        (
            "ansible_playbook_python",
            crate::bridge::playbook_python().into(),
        ),
        ("ansible_run_tags", run_tags),
        ("ansible_skip_tags", texts(&settings.tags_skip)),
        ("ansible_verbosity", i64::from(settings.verbosity).into()),
        ("ansible_version", Map::from_iter(version).into()),
        ("gatewright_version", env!("CARGO_PKG_VERSION").into()),
    ]);
    variables.extend(facts.limit.as_deref().map(|limit| ("ansible_limit", limit)));
    variables
}

pub(super) fn of_role(role: &RoleUse, name: &str) -> Option<Value> {
    // Only an include or an import makes a parent, and a dependency has none.
    let parent = role.parent.as_ref().filter(|_| !role.is_dependency);
    let parents = || parent.map(|parent| parent.lineage());
    match name {
        "role_name" => Some(role.short_name().into()),
        "role_path" => Some(role.path.as_path().into()),
        "ansible_role_name" => Some(role.name.as_str().into()),
        "ansible_collection_name" => Some(role.collection.as_deref().into()),
        "ansible_parent_role_names" => Some(parents()?.map(|role| role.name.as_str()).collect()),
        "ansible_parent_role_paths" => Some(parents()?.map(|role| role.path.as_path()).collect()),
        _ => None,
    }
}
