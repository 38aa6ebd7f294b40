//! Each line of a table is a template and what Ansible gave for it. `record.py` fills them in.

use gatewright_data::Value;
use serde_json::Value as Json;

use super::{fixtures, on_a_full_stack, scope};

fn check(table: &str) {
    let read = |name: &str| std::fs::read_to_string(fixtures().join(name)).unwrap();
    let (scope, table) = (scope(&read("vars.yml")), read(table));
    let mut differences = Vec::new();
    let rows = table
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    for row in rows {
        let (template, expected) = row.rsplit_once("  ⇒  ").unwrap();
        let expected = serde_json::from_str::<Json>(expected)
            .map_or(expected.to_owned(), |json| json.to_string());
        let result = scope.render(&Value::authored(template.replace('␤', "\n")));
        let (got, cause) = match result {
            Ok(value) => (value.to_json().to_string(), String::new()),
            Err(fault) if fault.undefined => ("undefined".into(), fault.error.message),
            Err(fault) => ("error".into(), fault.error.message),
        };
        if got != expected {
            differences.push(format!(
                "{template}\n  want {expected}\n  got  {got} {cause}"
            ));
        }
    }
    assert!(differences.is_empty(), "\n{}", differences.join("\n"));
}

#[test]
fn the_language_agrees_with_ansible() {
    on_a_full_stack(|| check("language.txt"));
}

#[test]
fn filters_agree_with_ansible() {
    check("filters.txt");
}

#[test]
fn tests_agree_with_ansible() {
    check("tests.txt");
}

#[test]
fn lookups_and_template_files_agree_with_ansible() {
    check("lookups.txt");
}

#[test]
fn addresses_agree_with_ansible() {
    check("addresses.txt");
}
