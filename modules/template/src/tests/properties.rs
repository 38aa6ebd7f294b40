//! Seeded random templates: none may panic, and the rewrite must keep what they mean.

use gatewright_data::Value;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use super::scope;
use crate::{Syntax, filters, inspect, predicates};

const FRAGMENTS: &str = "{{ }} {% %} {# #} {{- -%} {%+ ( ) [ ] { } , : . | = == < + - * ** / // % ~ \
    ' \" \\ \n \r \u{a0} \u{fdd0} é 1 1.5 1e9 n l if else elif endif for in endfor set endset not \
    and or is macro endmacro call endcall caller loop recursive filter endfilter raw endraw with \
    endwith block endblock self super do break varargs default defined __run __emit";

const STATEMENTS: [&str; 12] = [
    "{{ @ }}",
    "{% if @ %}a{% elif @ %}b{% else %}c{% endif %}",
    "{% for i in @ if @ %}{{ i }}{{ loop.index }}{% else %}-{% endfor %}",
    "{% for i, j in @ recursive %}{{ loop(@) }}{% endfor %}",
    "{% set n = @ %}",
    "{% set n, l = @ %}",
    "{% set n | trim %}\n{{ @ }}{% endset %}",
    "{% macro m(a, b=@) %}{{ a }}{{ kwargs }}{% endmacro %}{{ m(@) }}",
    "{% macro c() %}{{ caller(@) }}{% endmacro %}{% call(x) c() %}{{ x }}{% endcall %}",
    "{% with n = @ %}{{ n }}{% endwith %}",
    "{% filter upper %}é{{ @ }}{% endfilter %}",
    "\\'\"\n",
];

const VALUES: &str = "n l d nosuch none true omit 0 -1 3 129 2.5 1e308 -1e308 2**126 -(2**126)*2 '' \
    'é' 'a,b' '%s{}%(é' '10.0.0.1/8' '::/0' '::1' '[*].é' [] [[1,2]] ['a',none] {} (1,) now()";

fn word(words: &'static str) -> impl Strategy<Value = String> + Clone {
    select(words.split(' ').map(String::from).collect::<Vec<_>>())
}

fn expression() -> impl Strategy<Value = String> {
    word(VALUES).prop_recursive(3, 12, 3, |inner| {
        let forms = select(vec![
            "(@ + @)",
            "(@ % @)",
            "(@ // @)",
            "(@ ** @)",
            "(@ ~ @)",
            "(@ and @ or @)",
            "(not @)",
            "(@ < @ <= @)",
            "(@ not in @)",
            "(@ if @)",
            "(@)[@]",
            "(@)[@::@]",
            "(@).a",
            "(-(@))",
            "[@, @]",
            "{@: @ }",
            "((@) | default(@))",
            "(@).format(@)",
            "((@) is defined)",
        ]);
        (forms, [inner.clone(), inner.clone(), inner])
            .prop_map(|(form, parts)| filled(form, &parts))
    })
}

fn filled(form: &str, parts: &[String]) -> String {
    let fill = |text: String, part: &String| text.replacen('@', part, 1);
    parts.iter().fold(form.into(), fill)
}

fn render(template: &str) -> Result<Value, String> {
    let result = scope("{n: 5, l: [1, a], d: {a: '{{ n }}'}}").render(&Value::authored(template));
    result.map_err(|failure| failure.error.message)
}

/// Hashing a password is slow on purpose.
fn plugin() -> impl Strategy<Value = String> {
    let filters = filters::ALL.names().into_iter();
    let filters = filters.filter(|name| !["password_hash", "vault"].contains(name));
    let tests = predicates::ALL.names().into_iter();
    let tests = tests.filter(|name| name.starts_with(char::is_alphabetic));
    let calls = filters.map(|name| format!("| {name}"));
    select(
        calls
            .chain(tests.map(|name| format!("is {name}")))
            .collect::<Vec<_>>(),
    )
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        cases: Config::default().cases * 4,
        ..Config::default()
    })]

    #[test]
    fn what_inspection_accepts_has_no_syntax_error(parts in prop::collection::vec(word(FRAGMENTS), 0..12), form in select(vec!["@", "{{ @ }}", "{% @ %}"])) {
        let template = filled(form, &[parts.join(" ")]);
        let is_sound = inspect(&template, Syntax::Inline).is_ok();
        let cause = render(&template).err().unwrap_or_default();
        prop_assert!(!is_sound || !cause.contains("syntax error"), "{cause}");
    }

    #[test]
    fn a_sound_template_is_rewritten_to_a_sound_one(statements in prop::collection::vec((select(&STATEMENTS[..]), [expression(), expression()]), 1..4)) {
        let template: String = statements.iter().map(|(form, parts)| filled(form, parts)).collect();
        let cause = render(&template).err().unwrap_or_default();
        prop_assert!(!cause.contains("syntax error"), "{template}: {cause}");
    }

    #[test]
    fn text_and_quoted_text_come_out_as_they_went_in(text in "[^{}\r\u{fdd0}-\u{fdd2}]{0,20}|[\\\\'\"\n a]{0,9}") {
        let quoted = text.replace('\\', r"\\").replace('\'', r"\'");
        let template = format!("<{text}>{{% set t = '{quoted}' %}}{{{{ t }}}}.");
        prop_assert_eq!(render(&template), Ok(format!("<{text}>{text}.").into()));
    }

    #[test]
    fn a_plugin_gives_a_value_or_a_cause(input in word(VALUES), plugin in plugin(), arguments in prop::collection::vec(word(VALUES), 0..3)) {
        let template = format!("{{{{ ({input}) {plugin}({}) }}}}", arguments.join(", "));
        let result = render(&template);
        prop_assert!(result.err().is_none_or(|cause| !cause.is_empty() && !cause.contains("syntax error in the template")));
    }
}
