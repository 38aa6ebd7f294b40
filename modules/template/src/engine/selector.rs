//! The helpers for deciding whether a condition selects hosts, as `role == 'server'` does.
//!
//! They compare values and little else. Any other operation gives an unknown value: above all a
//! lookup, and every way to ask whether a value exists or is empty.

use minijinja::value::Value;
use minijinja::{Environment, State};

use super::helpers::{self, Answer, Arguments};
use super::objects::{to_engine, to_term};
use crate::error::EvalError;
use crate::term::Term;

const FILTERS: [&str; 23] = [
    "bool",
    "dict2items",
    "difference",
    "first",
    "flatten",
    "float",
    "int",
    "intersect",
    "join",
    "last",
    "list",
    "lower",
    "max",
    "min",
    "regex_replace",
    "replace",
    "reverse",
    "sort",
    "split",
    "string",
    "trim",
    "union",
    "upper",
];
const TESTS: [&str; 16] = [
    "contains",
    "divisibleby",
    "eq",
    "equalto",
    "even",
    "false",
    "match",
    "ne",
    "odd",
    "regex",
    "search",
    "subset",
    "superset",
    "true",
    "version",
    "version_compare",
];
const METHODS: [&str; 7] = [
    "endswith",
    "index",
    "lower",
    "split",
    "startswith",
    "strip",
    "upper",
];

pub(super) fn restrict(environment: &mut Environment<'static>) {
    environment.add_filter("holds", holds);
    environment.add_filter("decides", |value: &Value| truth(value, true));
    environment.add_filter("truth", |value: &Value| truth(value, true));
    environment.add_filter("falsity", |value: &Value| truth(value, false));
    environment.add_filter("check", |value: &Value| {
        truth(value, true).map(|_| value.clone())
    });
    environment.add_filter("compare", compare);
    environment.add_filter("filter", filter);
    environment.add_filter("test", test);
    environment.add_filter("method", method);
    environment.add_filter("call", |_: &Value, _: Arguments| unknown());
}

fn refusal() -> EvalError {
    EvalError::new("this does not select hosts")
}

fn unknown() -> Value {
    to_engine(Term::Failed(refusal()))
}

/// An unknown operand holds, so that only the known ones can make a condition false.
fn holds(value: &Value, wanted: bool) -> Value {
    truth(value, wanted).unwrap_or(Value::from(true))
}

/// The truth of anything but a switch is whether it is empty.
fn truth(value: &Value, wanted: bool) -> Answer {
    match to_term(value) {
        Term::Scalar(scalar) if scalar.to_switch().is_some() => helpers::holds(value, wanted),
        _ => Err(refusal().into()),
    }
}

fn is_empty(term: &Term) -> bool {
    term.is_null() || term.is_omit() || matches!(term.len(), Ok(0))
}

fn asks_for_presence(left: &Term, operator: Option<&str>, right: &Term) -> bool {
    is_empty(left)
        || match (operator, right) {
            (Some("in" | "not in"), Term::List(list)) => list.to_vec().iter().any(is_empty),
            (Some("in" | "not in"), Term::Dict(_)) => true,
            _ => is_empty(right),
        }
}

fn compare(first: &Value, links: &[Value]) -> Value {
    let mut left = to_term(first);
    for [operator, right] in links.as_chunks().0 {
        let right = to_term(right);
        if asks_for_presence(&left, operator.as_str(), &right) {
            return unknown();
        }
        left = right;
    }
    helpers::compare(first, links).unwrap_or_else(|_| unknown())
}

/// The result of `apply`, if `name` is among those that are allowed.
fn if_allowed(name: &str, allowed: &[&str], apply: impl FnOnce() -> Answer) -> Value {
    let short = name.strip_prefix("ansible.builtin.").unwrap_or(name);
    if !allowed.contains(&short) {
        return unknown();
    }
    apply().unwrap_or_else(|_| unknown())
}

fn filter(state: &State, input: &Value, name: &str, arguments: Arguments) -> Value {
    if_allowed(name, &FILTERS, || {
        helpers::filter(state, input, name, arguments)
    })
}

fn test(state: &State, input: &Value, name: &str, arguments: Arguments) -> Value {
    let mut operands = arguments.iter().map(|argument| to_term(argument));
    if is_empty(&to_term(input)) || operands.any(|operand| is_empty(&operand)) {
        return unknown();
    }
    if_allowed(name, &TESTS, || {
        helpers::test(state, input, name, arguments)
    })
}

fn method(state: &mut State, receiver: &Value, name: &str, arguments: Arguments) -> Value {
    if_allowed(name, &METHODS, || {
        helpers::method(state, receiver, name, arguments)
    })
}
