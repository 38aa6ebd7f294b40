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
            Err(failure) if failure.undefined => ("undefined".into(), failure.error.message),
            Err(failure) => ("error".into(), failure.error.message),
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

/// Ansible 2.19 fails each of these, or gives null where older versions gave text.
#[test]
fn what_older_playbooks_rely_on_is_accepted() {
    let scope = scope("{n: 1, d: {a: 1}, lazy: {bad: '{{ nosuch }}'}, path: '{{ nosuch }}/x'}");
    for (template, expected) in [
        ("{{ d.get('a', nosuch) }}", "1"),
        ("{{ lazy | combine(d) | list }}", "['bad', 'a']"),
        ("{{ {'a': omit, 'b': n} | to_json }}", r#"{"b": 1}"#),
        (
            "{{ [d, {}] | map(attribute='a') | list | select('defined') }}",
            "[1]",
        ),
        ("{{ vars.n }}", "1"),
        ("{{ '10.0.0.1/8' | ipaddr('network') }}", "10.0.0.0"),
        ("{{ '::1' | ansible.netcommon.ipwrap }}", "[::1]"),
        (
            "{{ lookup('first_found', [path, 'a.txt']) | basename }}",
            "a.txt",
        ),
        ("{{ lookup('template', 'empty.j2') | trim }}", ""),
        ("{% macro m() %}{% endmacro %}{{ m() ~ n }}", "1"),
    ] {
        let value = scope.render(&Value::authored(template)).unwrap();
        assert_eq!(value.to_string(), expected, "{template}");
    }
}
