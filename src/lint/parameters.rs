//! Checks a module's arguments one by one, as far as their values are known.

use gatewright_api::Secrets;
use gatewright_api::spec::{Parameter, Shape, Spec};
use gatewright_data::{Error, Map, Value};

use super::view::is_known;
use crate::playbook::one_or_many;

/// `is_complete` is false if there may be further arguments.
pub(super) fn errors(module: &str, spec: &Spec, arguments: &Map, is_complete: bool) -> Vec<Error> {
    let mut errors = Vec::new();
    for (key, value) in arguments {
        let given = Map::from_iter([(key.clone(), value.clone())]);
        let Some(parameter) = spec.parameter(&key.to_string()) else {
            errors.extend(validation_error(
                module,
                spec.parameters.iter().map(optional),
                &given,
            ));
            continue;
        };
        let entries = one_or_many(value);
        match nested(&parameter.shape).filter(|_| entries.iter().any(|it| it.as_map().is_some())) {
            Some(inner) => {
                for entry in entries.iter().filter_map(Value::as_map) {
                    let inside = self::errors(module, inner, entry, true);
                    errors.extend(inside.into_iter().map(|error| error.at(key.origin())));
                }
            }
            None if is_known(value) => {
                errors.extend(validation_error(module, [optional(parameter)], &given))
            }
            None => {}
        }
    }
    // A required parameter is often missing only because it is misspelt, which is already reported.
    if is_complete && errors.is_empty() {
        let is_given = |name| arguments.get(name).is_some_and(|value| !value.is_null());
        let required = spec.parameters.iter().filter(|it| it.required);
        let missing = required.filter(|it| !it.names().any(is_given));
        errors.extend(validation_error(module, missing.cloned(), &Map::new()));
    }
    errors
}

/// The parameters inside a mapping, or inside each mapping of a list.
fn nested(shape: &Shape) -> Option<&Spec> {
    match shape {
        Shape::Nested(spec) => Some(spec),
        Shape::List(inner) => nested(inner),
        _ => None,
    }
}

fn optional(parameter: &Parameter) -> Parameter {
    Parameter {
        required: false,
        ..parameter.clone()
    }
}

/// The validation error for `given` if the module had only these parameters.
fn validation_error(
    module: &str,
    parameters: impl IntoIterator<Item = Parameter>,
    given: &Map,
) -> Option<Error> {
    let spec = Spec {
        parameters: parameters.into_iter().collect(),
        ..Spec::default()
    };
    let failure = spec.coerce(module, given, &Secrets::default()).err()?;
    Some(failure.error().clone())
}
