//! Past a limit comes a refusal that names it.

use gatewright_data::{Map, Value};

use super::{on_a_full_stack, scope, scope_of};

#[test]
fn runaway_templates_are_refused_by_their_limit() {
    on_a_full_stack(|| {
        let scope = scope("own: '{{ own }}'\nheld: {a: '{{ held }}'}\nendless: ['{{ endless }}']");
        let nested = |open: &str, close: &str| {
            format!("{{{{ {}1{} }}}}", open.repeat(5000), close.repeat(5000))
        };
        let doubled = "{% set n = namespace(a=1) %}{% for i in range(999) %}{% set n.a = [n.a] %}{% endfor %}";
        for (template, limit) in [
            ("{{ own }}", "levels of recursion"),
            ("{{ own | default(1) }}", "levels of recursion"),
            ("{{ held }}", "levels of recursion"),
            ("{{ held == held.a }}", "levels of recursion"),
            ("{{ endless | flatten }}", "levels of recursion"),
            (
                "{% set n = namespace(a=held) %}{% for i in range(50000) %}{% set n.a = n.a.a %}{% endfor %}{{ n.a }}",
                "levels of recursion",
            ),
            (
                "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
                "recursion",
            ),
            (
                "{% for i in [1] recursive %}{{ loop([1]) }}{% endfor %}",
                "recursion",
            ),
            (
                "{% set a = [] %}{{ a.append(a) }}{{ a }}",
                "levels of recursion",
            ),
            (
                &format!("{doubled}{{{{ n.a | to_json }}}}"),
                "levels of recursion",
            ),
            ("{{ range(10 ** 12) }}", "2000000 items"),
            ("{{ [1] * 10 ** 12 }}", "2000000 items"),
            (
                "{% set n = namespace(a=[1]) %}{% for i in range(99) %}{% set n.a = n.a + n.a %}{% endfor %}",
                "2000000 items",
            ),
            ("{{ range(99) | product(repeat=9) }}", "2000000 items"),
            ("{{ '::/0' | ansible.utils.usable_range }}", "2000000 items"),
            ("{{ 'a' * 10 ** 12 }}", "128 MiB"),
            ("{{ '%999999999999d' % 1 }}", "128 MiB"),
            ("{{ '{:{}}'.format(1, 10 ** 12) }}", "128 MiB"),
            ("{{ 'a' | center(10 ** 12) }}", "128 MiB"),
            ("{{ 9 ** 9 ** 9 ** 9 }}", "128 bits"),
            (
                "{{ 'a' | password_hash(rounds=999999999) }}",
                "20000000 steps",
            ),
            (
                "{% for i in range(9999) %}{{ ('a' * 10 ** 8) is none }}{% endfor %}",
                "20000000 steps",
            ),
            ("{{ 1 | json_query('(' * 9999) }}", "250 operators"),
            (&nested("(", ")"), "limit"),
            (&nested("[", "]"), "limit"),
            (&nested("not ", ""), "limit of 1000"),
            (&nested("", " + 1"), "limit of 1000"),
            (
                &format!(
                    "{}{}",
                    "{% if 1 %}".repeat(5000),
                    "{% endif %}".repeat(5000)
                ),
                "limit",
            ),
        ] {
            let error = scope.render(&Value::authored(template)).unwrap_err().error;
            assert!(error.message.contains(limit), "{template:.70}: {error}");
        }
    });
}

#[test]
fn a_fact_cannot_double_for_ever_by_sharing_its_halves() {
    let doubling: Value = [Value::authored("{{ fact }}"), Value::authored("{{ fact }}")]
        .into_iter()
        .collect();
    let doubled = |fact| scope_of(Map::from_iter([("fact", fact)])).render(&doubling);
    let start = Value::from("a".repeat(100_000));
    let error = (0..60)
        .try_fold(start, |fact, _| doubled(fact))
        .err()
        .unwrap()
        .error;
    assert!(error.message.contains("128 MiB"), "{error}");
}

#[test]
fn data_passes_through_a_template_without_a_copy() {
    let hosts: Value = (0..10_000_usize).collect();
    let groups = Map::from_iter([("all", hosts.clone())]);
    let scope = scope_of(Map::from_iter([("groups", groups)]));
    let rendered = scope
        .render(&Value::authored("{{ groups.all | default([]) | list }}"))
        .unwrap();
    assert!(std::ptr::eq(
        rendered.as_list().unwrap(),
        hosts.as_list().unwrap()
    ));
}
