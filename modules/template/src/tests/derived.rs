//! A costly variable is rendered again only when its value could differ.

use std::sync::Arc;

use gatewright_data::{Map, Source, Value, yaml};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use super::{Fixed, scope_of};
use crate::Scope;

/// Makes a template costly enough to be kept.
const WORK: &str = "{% for _ in range(300) %}{% endfor %}";

fn costly(expression: &str) -> Value {
    Value::authored(format!("{WORK}{{{{ {expression} }}}}"))
}

fn with(scope: &Scope, variables: &Map) -> Scope {
    scope.templar.scope(Arc::new(Fixed(variables.clone())))
}

fn read(scope: &Scope, expression: &str) -> Result<Value, String> {
    let result = scope.evaluate(&Value::authored(expression));
    result.map_err(|failure| failure.error.message)
}

/// Whether two reads of `expression` give the very same text.
fn is_reused(expression: &str) -> bool {
    let scope = scope_of(Map::from_iter([(
        "it",
        costly(&format!("'<' ~ {expression}")),
    )]));
    let [first, second] = [(); 2].map(|()| read(&scope, "it").unwrap());
    std::ptr::eq(first.as_str().unwrap(), second.as_str().unwrap())
}

#[test]
fn only_what_depends_on_variables_alone_is_reused() {
    for expression in [
        "1",
        "nosuch | default(1)",
        "9 | random(seed='a')",
        "'%Y' | strftime(0)",
    ] {
        assert!(is_reused(expression), "{expression}");
    }
    for expression in [
        "lookup('env', 'HOME')",
        "query('items', [1])",
        "now()",
        "'%s' | strftime",
        "9 | random",
        "[1, 2] | shuffle",
        "'a' | password_hash('md5')",
        "'a' | vault('pw')",
        "('/' is exists)",
        "'/' | realpath",
        "'/nosuch*' | fileglob",
        "vars | length",
        "hostvars.a.inventory_hostname",
    ] {
        assert!(!is_reused(expression), "{expression}");
    }
}

#[test]
fn a_variable_that_reads_a_random_one_is_rendered_each_time() {
    let scope = scope_of(Map::from_iter([
        ("inner", Value::authored("{{ (2 ** 100) | random }}")),
        ("outer", costly("[inner]")),
    ]));
    assert_ne!(read(&scope, "outer"), read(&scope, "outer"));
}

#[test]
fn a_reused_value_is_masked_once_its_source_has_become_a_secret() {
    let variables = [
        ("word", "hunter22".into()),
        ("loud", costly("word | upper")),
    ];
    let scope = scope_of(Map::from_iter(variables));
    let secrets = scope.templar.files.secrets();
    read(&scope, "loud").unwrap();
    secrets.conceal("hunter22");
    read(&scope, "loud").unwrap();
    assert!(secrets.contains("HUNTER22"));
}

const DERIVED: [&str; 9] = [
    "[a, b | default('none')]",
    "a if a else b",
    "rows | selectattr('n', 'gt', 0)",
    "rows | map(attribute='label')",
    "rows | groupby('n')",
    "{'k': a} | dictsort",
    "rows + [{'n': a}]",
    "rows[0].update(n=a) or rows",
    "[a, omit, nosuch]",
];
const READS: [&str; 6] = [
    "it",
    "it | string",
    "it[0] | type_debug",
    "[it.append(1), it]",
    "[it[0].update(z=1), it]",
    "outer",
];
const WRITTEN: [&str; 9] = [
    "0",
    "1",
    "1.0",
    "true",
    "x",
    "'{{ b }}'",
    "!unsafe '{{ b }}'",
    "{p: 1, q: 2}",
    "{q: 2, p: 1}",
];

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        cases: 100,
        ..Config::default()
    })]

    #[test]
    fn a_run_that_reuses_values_gives_what_a_fresh_one_gives(
        derived in select(&DERIVED[..]),
        steps in vec((select(vec!["a", "b", "c", "c"]), select(&WRITTEN[..]), select(&READS[..])), 2..10),
    ) {
        let parse = |text| yaml::parse(text, &Source::new("vars.yml")).unwrap();
        let mut variables = Map::from_iter([
            ("it", costly(derived)),
            ("outer", costly("[it]")),
            ("a", parse("0")),
            ("rows", parse("[{n: 1, label: '{{ a }}-x'}, {n: 0, label: '{{ c }}'}]")),
        ]);
        let run = scope_of(Map::new());
        for (name, written, expression) in steps {
            if !(name == "b" && written.starts_with('\'')) {
                variables.insert(name, parse(written));
            }
            let printed = |scope| read(&scope, expression).map(|value| value.repr());
            prop_assert_eq!(printed(with(&run, &variables)), printed(scope_of(variables.clone())));
        }
    }
}
