//! The order of imports that docs/architecture.md states.

use std::fs;
use std::path::{Path, PathBuf};

use fancy_regex::Regex;

use crate::support::project_path;

const SUITES: [&str; 3] = ["consul", "host", "openstack"];

/// The folders of `src/`, in the order of the code map.
fn layers() -> Vec<String> {
    let page = fs::read_to_string(project_path("docs/architecture.md")).unwrap();
    let rows = page.lines().filter(|line| line.starts_with("| `src/"));
    let cells = rows.map(|row| row.split('|').nth(1).unwrap());
    let names = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2));
    let short = |name: &str| name.trim_start_matches("src/").to_owned();
    names.map(short).collect()
}

fn sources(folder: &Path) -> Vec<PathBuf> {
    let pattern = format!(
        "{}/**/*.rs",
        glob::Pattern::escape(folder.to_str().unwrap())
    );
    glob::glob(&pattern).unwrap().map(Result::unwrap).collect()
}

/// The folders that a file's paths start from. `depth` is how many `super::` lead to the root.
fn imports(code: &str, depth: usize) -> Vec<String> {
    let root = format!(r"(?<![\w:])(?:crate::|(?:super::){{{depth}}})");
    let path = Regex::new(&format!(r"{root}(\w+|\{{[^;]*\}})")).unwrap();
    let first_name = Regex::new(r"(?:^\{?|,)\s*(\w+)").unwrap();
    let inner_group = Regex::new(r"::\{[^{}]*\}").unwrap();
    let mut names = Vec::new();
    for found in path.captures_iter(code) {
        let group = inner_group.replace_all(found.unwrap().get(1).unwrap().as_str(), "");
        let first_names = first_name.captures_iter(&*group);
        names.extend(first_names.map(|name| name.unwrap()[1].to_owned()));
    }
    names
}

#[test]
fn imports_are_found_in_every_form() {
    let code = "use crate::a::X; use crate::{b, c::{d, e}}; crate::f::g(); super::super::h::i();";
    assert_eq!(imports(code, 2), ["a", "b", "c", "f", "h"]);
}

#[test]
fn a_folder_imports_only_those_below_it() {
    let (layers, root) = (layers(), project_path("src"));
    for file in sources(&root) {
        let parts: Vec<_> = file.strip_prefix(&root).unwrap().iter().collect();
        if parts == ["main.rs"] {
            continue;
        }
        let folder = parts[0].to_str().unwrap().trim_end_matches(".rs");
        let place = layers.iter().position(|layer| layer == folder);
        let place = place.unwrap_or_else(|| panic!("the code map lacks src/{folder}"));
        let depth = parts.len() - usize::from(file.ends_with("mod.rs"));
        let code = fs::read_to_string(&file).unwrap();
        for name in imports(&code, depth) {
            let is_above = layers[..place].contains(&name);
            assert!(!is_above, "{} imports {name}", file.display());
        }
        for suite in SUITES {
            let names_suite = code.contains(&format!("gatewright_{suite}::"));
            assert!(
                folder == "cli" || !names_suite,
                "{} names {suite}",
                file.display()
            );
        }
    }
}

#[test]
fn the_suites_do_not_know_each_other() {
    for own in SUITES
        .into_iter()
        .chain(["api", "data", "project", "template"])
    {
        let manifest = project_path(&format!("modules/{own}/Cargo.toml"));
        let manifest = fs::read_to_string(manifest).unwrap();
        for other in SUITES.into_iter().filter(|other| *other != own) {
            let name = format!("gatewright-{other}");
            assert!(!manifest.contains(&name), "modules/{own} needs {name}");
        }
    }
}
