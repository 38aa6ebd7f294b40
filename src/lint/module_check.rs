//! Runs a module's own argument validation, even when some arguments are unknown.

use gatewright_api::spec::{Shape, Spec};
use gatewright_api::{Entry, Failure};
use gatewright_data::{Error, Map, Value};

use super::finding::FindingKind;
use super::view::is_known;
use crate::playbook::failing_argument;

/// What replaces an unknown argument.
#[derive(Clone, Copy, PartialEq)]
enum Substitute {
    /// Nothing, as for `omit`, unless the parameter is required.
    Omitted,
    Placeholder,
}

/// The error or hazards that the module reports both with and without the unknown arguments.
pub(super) fn findings(entry: &Entry, arguments: &Map) -> Vec<(FindingKind, Error)> {
    let spec = entry.spec();
    let placed = |failure: &Failure| {
        let blamed = failing_argument(failure, entry, arguments);
        failure
            .error()
            .clone()
            .at(blamed.and_then(|(_, origin)| origin))
    };
    let caused_by_unknown = |failure: &Failure| {
        failing_argument(failure, entry, arguments).is_some_and(|(value, _)| is_unknown(value))
    };
    let mut without = filled(spec, arguments, Substitute::Omitted);
    // A module may require a parameter that its spec marks optional.
    if let Err(failure) = entry.validate(&without)
        && caused_by_unknown(&failure)
        && let Some(needed) = failure.blamed_parameter().and_then(|it| spec.parameter(it))
    {
        let value = placeholder(&needed.shape, Substitute::Omitted);
        without.insert(needed.name.as_str(), value);
    }
    let with = filled(spec, arguments, Substitute::Placeholder);
    match (entry.validate(&without), entry.validate(&with)) {
        (Err(failure), Err(same)) if failure == same && !caused_by_unknown(&failure) => {
            vec![(FindingKind::Parameter, placed(&failure))]
        }
        (Ok(hazards), Ok(others)) => {
            let in_both = hazards.iter().filter(|hazard| others.contains(hazard));
            in_both
                .map(|it| (FindingKind::OpenRule, placed(it)))
                .collect()
        }
        _ => Vec::new(),
    }
}

/// Whether the value itself is unknown, rather than a list or mapping with an unknown item.
fn is_unknown(value: &Value) -> bool {
    !is_known(value) && value.as_list().is_none() && value.as_map().is_none()
}

fn filled(spec: &Spec, arguments: &Map, substitute: Substitute) -> Map {
    let fill = |(key, value): (&Value, &Value)| {
        let parameter = spec.parameter(key.as_str()?)?;
        let is_omitted = is_unknown(value) && substitute == Substitute::Omitted;
        if is_omitted && !parameter.required {
            return None;
        }
        Some((
            key.clone(),
            filled_value(&parameter.shape, value, substitute),
        ))
    };
    arguments.iter().filter_map(fill).collect()
}

fn filled_value(shape: &Shape, value: &Value, substitute: Substitute) -> Value {
    match (shape, value.as_list(), value.as_map()) {
        _ if is_known(value) => value.clone(),
        (Shape::List(inner), Some(items), _) => {
            let fill = |item| filled_value(inner, item, substitute);
            items.iter().map(fill).collect()
        }
        (Shape::Mapping(inner), _, Some(entries)) => {
            let fill = |(key, item)| (Value::clone(key), filled_value(inner, item, substitute));
            entries.iter().map(fill).collect::<Map>().into()
        }
        (Shape::Nested(spec), _, Some(arguments)) => filled(spec, arguments, substitute).into(),
        _ => placeholder(shape, substitute),
    }
}

/// A dummy value of this shape. It differs for each `substitute`, so errors it causes do not
/// repeat.
fn placeholder(shape: &Shape, substitute: Substitute) -> Value {
    let is_second = substitute == Substitute::Placeholder;
    match shape {
        Shape::Switch => is_second.into(),
        Shape::Integer { .. } | Shape::Number => Value::from(1 + usize::from(is_second)),
        Shape::Choice(choices) if is_second => choices.last().map(String::as_str).into(),
        Shape::Choice(choices) => choices.first().map(String::as_str).into(),
        Shape::List(inner) => Value::from_iter([placeholder(inner, substitute)]),
        Shape::Mapping(_) => Map::new().into(),
        Shape::Nested(spec) => {
            let required = spec.parameters.iter().filter(|it| it.required);
            let fields = required.map(|it| (it.name.as_str(), placeholder(&it.shape, substitute)));
            fields.collect::<Map>().into()
        }
        _ if is_second => "second".into(),
        _ => "first".into(),
    }
}
