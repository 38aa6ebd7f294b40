//! Long lists and mappings share their items, and must read as if they had been copied.

use gatewright_data::{List, Map, Value};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value as Json, json};

use super::scope_of;

fn render(template: &str, variables: Map) -> Result<Value, String> {
    let result = scope_of(variables).render(&Value::authored(template));
    result.map_err(|failure| failure.error.message)
}

/// Each way to change `it`, and the same written so that it goes through every item.
const LIST_STEPS: [(&str, &str); 9] = [
    ("it + [X]", "[it, [X]] | sum(start=[])"),
    ("[X] + it", "[[X], it] | sum(start=[])"),
    ("it + it[:40]", "[it, it[:40]] | sum(start=[])"),
    ("it | union([X, X])", "it[:] | union([X, X])"),
    ("(it + [X]) | unique", "(it + [X])[:] | unique"),
    ("it + [X in it]", "it[:] + [it.count(X) > 0]"),
    ("it + [it[-1], it[3]]", "it[:] + [it[:][-1], it[:][3]]"),
    ("it.append(X) or it", "[it, [X]] | sum(start=[])"),
    ("it.pop(2) and [] or it + [X]", "it[:2] + it[3:] + [X]"),
];
const MAPPING_STEPS: [(&str, &str); 6] = [
    ("it | combine({K: X})", "dict(it.items() + [(K, X)])"),
    ("it.update({K: X}) or it", "dict(it.items() + [(K, X)])"),
    ("dict(it, a=X)", "dict(it.items() + [('a', X)])"),
    (
        "[it.setdefault(K, X), it][1]",
        "dict(it.items() + [(K, it.get(K, X))])",
    ),
    (
        "it | combine({K: [it | length, K in it]})",
        "dict(it.items() + [(K, [it.keys() | length, K in it.keys()])])",
    ),
    (
        "it | combine({'deep': {K: X} }, recursive=true)",
        "dict(it.items() + [('deep', dict(it.deep.items() + [(K, X)]))])",
    ),
];
const ITEMS: [&str; 10] = [
    "1",
    "1.0",
    "true",
    "77",
    "'a'",
    "'A'",
    "'b'",
    "[1]",
    "{'k': 1}",
    "{'k': 1.0}",
];
const KEYS: [&str; 5] = ["'a'", "'b'", "3", "'k7'", "900"];

type Step = ((&'static str, &'static str), &'static str, &'static str);

fn steps(forms: &'static [(&str, &str)]) -> impl Strategy<Value = Vec<Step>> {
    vec(
        (select(forms), select(&KEYS[..]), select(&ITEMS[..])),
        1..10,
    )
}

/// Takes the steps as a `set_fact` loop does, and again within one template.
fn assert_same_as_copying(start: &Value, steps: &[Step]) {
    let step = |form: &str, it: &Value| {
        render(
            &format!("{{{{ {form} }}}}"),
            Map::from_iter([("it", it.clone())]),
        )
        .unwrap()
    };
    let (mut shared, mut copied) = (start.clone(), start.clone());
    let mut in_one = String::from("{% set it = it %}");
    for ((sharing, copying), key, item) in steps {
        let fill = |form: &str| form.replace('K', key).replace('X', item);
        let (earlier, printed) = (shared.clone(), shared.to_string());
        shared = step(&fill(sharing), &shared);
        copied = step(&fill(copying), &copied);
        assert_eq!(shared.to_string(), copied.to_string(), "{sharing}");
        assert_eq!(earlier.to_string(), printed, "{sharing} changed its input");
        in_one += &format!("{{% set it = {} %}}", fill(sharing));
    }
    let whole = render(
        &(in_one + "{{ it }}"),
        Map::from_iter([("it", start.clone())]),
    );
    assert_eq!(whole.unwrap().to_string(), copied.to_string());
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        cases: 100,
        ..Config::default()
    })]

    #[test]
    fn a_list_reads_as_if_copied(steps in steps(&LIST_STEPS), len in 28..45_i64, is_nested: bool) {
        let item = |number: i64| if is_nested { json!({"k": number}) } else { json!(number) };
        assert_same_as_copying(&(1..len).map(item).collect(), &steps);
    }

    #[test]
    fn a_mapping_reads_as_if_copied(steps in steps(&MAPPING_STEPS), len in 28..45) {
        let mut start: Json = (0..len).map(|number| (format!("k{number}"), number)).collect();
        start["deep"] = start.clone();
        assert_same_as_copying(&start.into(), &steps);
    }
}

#[test]
fn a_change_to_an_item_shows_in_every_list_that_has_it_and_an_append_in_one() {
    let rows: Value = (0..40).map(|number| json!({"n": number})).collect();
    let template = "{% set more = rows + [1] %}{% do more[0].update(n='new') %}{% do rows.append(2) %}\
        {{ [rows[0].n, more[0].n, rows[40:], more[40:]] }}";
    let result = render(template, Map::from_iter([("rows", rows)]));
    assert_eq!(result, Ok(json!(["new", "new", [2], [1]]).into()));
}

#[test]
fn a_list_that_is_searched_often_gives_the_same_answers() {
    let template = "{% set found = [] %}{% for n in range(50) %}\
        {% do found.append([n * 1.0 in l, 'A' in l, 'a' in l, {'k': true} in l, (1,) in l]) %}\
        {% endfor %}{{ [found[0], found[39], found[40]] }}";
    let others = [json!("a"), json!({"k": 1}), json!([1])];
    let list: Value = (0..40).map(Json::from).chain(others).collect();
    let row = |has_number: bool| json!([has_number, false, true, true, true]);
    let expected = json!([row(true), row(true), row(false)]);
    assert_eq!(
        render(template, Map::from_iter([("l", list)])),
        Ok(expected.into())
    );
}

#[test]
fn twenty_thousand_additions_keep_to_the_limit_on_steps() {
    for (start, step) in [
        ("[]", "ns.it + [n]"),
        ("[]", "[{'n': n}] + ns.it"),
        ("[]", "ns.it | union([n])"),
        ("[]", "(ns.it + [n, 0]) | unique"),
        ("[]", "ns.it if n in ns.it else ns.it + [n]"),
        ("{}", "ns.it | combine({n: n})"),
    ] {
        let template = format!(
            "{{% set ns = namespace(it={start}) %}}{{% for n in range(20000) %}}\
             {{% set ns.it = {step} %}}{{% endfor %}}{{{{ ns.it | length }}}}"
        );
        assert_eq!(
            render(&template, Map::new()),
            Ok(20_000_i64.into()),
            "{step}"
        );
    }
}

#[test]
fn more_lines_than_a_list_may_have_can_be_counted_and_indexed_but_not_copied() {
    let text = "y\n".repeat(2_000_000) + "last";
    let lines = Value::from(List::lines(&text.into()));
    let read = |template| render(template, Map::from_iter([("lines", lines.clone())]));
    let answer = read("{{ [lines | length, lines[0], lines | last, lines[-2:]] }}");
    assert_eq!(
        answer,
        Ok(json!([2_000_001, "y", "last", ["y", "last"]]).into())
    );
    for template in [
        "{{ lines }}",
        "{{ lines | sort }}",
        "{{ lines.pop() }}",
        "{{ lines + [1] }}",
    ] {
        assert!(
            read(template).unwrap_err().contains("2000000 items"),
            "{template}"
        );
    }
}
