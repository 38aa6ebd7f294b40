//! Validates variables against a role's argument spec, using the validator for module arguments.

use gatewright_api::spec::{Parameter, Shape, Spec};
use gatewright_api::{Entry, Secrets};
use gatewright_data::{Error, Map, Value};

use super::option_rules;
use crate::playbook::one_or_many;
use crate::runner::task::{Prepared, TaskOutcome};
use crate::template::{Scope, TemplateError};

/// Option keys that are either validated or only documentation.
const KNOWN_KEYS: [&str; 12] = [
    "aliases",
    "apply_defaults",
    "choices",
    "context",
    "default",
    "description",
    "elements",
    "no_log",
    "options",
    "required",
    "type",
    "version_added",
];

pub(super) fn run(
    prepared: &Prepared,
    entry: &Entry,
    secrets: &Secrets,
) -> Result<TaskOutcome, TemplateError> {
    let (mut arguments, scope) = (prepared.arguments.clone(), &prepared.scope);
    if let Some(template) = arguments.get("argument_spec").filter(|it| it.is_template()) {
        arguments.insert("argument_spec", scope.render(template)?);
    }
    entry
        .validate(&arguments)
        .map_err(|failure| failure.error().clone())?;
    let options = arguments.get("argument_spec").cloned().unwrap_or_default();
    let spec = spec_of(&options, scope)?;
    let mut given = Map::new();
    for name in spec.parameters.iter().flat_map(Parameter::names) {
        given.extend(scope.variable(name)?.map(|value| (name, value)));
    }
    given.overlay(
        arguments
            .get("provided_arguments")
            .and_then(Value::as_map)
            .unwrap_or(&Map::new()),
    );
    apply_defaults(&options, &mut given);
    let mut errors = Vec::new();
    if let Err(failure) = spec.coerce("the role", &given, secrets) {
        errors = with_missing_together(&failure.to_string());
    }
    option_rules::check(&options, &given, "", &mut errors);
    let mut outcome = verdict(&errors);
    warn_of_unchecked(&options, &mut outcome.warnings);
    let context = arguments.get("validate_args_context").cloned();
    let context = context.unwrap_or_else(|| Map::new().into());
    outcome.fields.insert("validate_args_context", context);
    if !errors.is_empty() {
        outcome
            .fields
            .insert("argument_spec_data", options.with_trust(false));
    }
    Ok(outcome)
}

/// Ansible's `argument_errors` has one entry for all the options that are missing.
fn with_missing_together(message: &str) -> Vec<String> {
    const MISSING: &str = "missing required arguments: ";
    let (mut listed, mut missing) = (Vec::new(), Vec::new());
    for error in message.split("; ") {
        match error.strip_prefix(MISSING) {
            Some(name) if !name.contains(' ') => missing.push(name),
            _ => listed.push(error.to_owned()),
        }
    }
    missing.sort_unstable();
    if !missing.is_empty() {
        listed.insert(0, format!("{MISSING}{}", missing.join(", ")));
    }
    listed
}

/// Under `apply_defaults`, a mapping that is left out is checked as an empty one.
fn apply_defaults(options: &Value, given: &mut Map) {
    for (name, option) in options.as_map().into_iter().flatten() {
        let applies = option.get("apply_defaults").and_then(Value::to_switch) == Some(true);
        let inner = match option_rules::find(name, option, given) {
            Some(value) if !value.is_null() => given.lookup(name).and_then(Value::as_map).cloned(),
            _ => applies.then(Map::new),
        };
        if let Some((mut inner, options)) = inner.zip(option.get("options")) {
            apply_defaults(options, &mut inner);
            given.insert(name.clone(), inner);
        }
    }
}

fn verdict(errors: &[String]) -> TaskOutcome {
    if errors.is_empty() {
        return TaskOutcome::ok(Map::from_iter([("msg", "The arg spec validation passed")]));
    }
    let error = Error::new(format!(
        "Validation of arguments failed: {}",
        errors.join("; ")
    ));
    let error = error.remedy("set the variables as this argument spec asks");
    let mut outcome = TaskOutcome::failed(error);
    let errors: Value = errors.iter().map(String::as_str).collect();
    outcome.fields.insert("argument_errors", errors);
    outcome
}

/// Warns about option keys that are not validated, such as misspelt ones.
fn warn_of_unchecked(options: &Value, warnings: &mut Vec<String>) {
    for (name, option) in options.as_map().into_iter().flatten() {
        let keys = option.as_map().into_iter().flat_map(Map::names);
        let unchecked =
            keys.filter(|key| !KNOWN_KEYS.contains(key) && !option_rules::KEYS.contains(key));
        warnings
            .extend(unchecked.map(|key| format!("`{key}` of the option `{name}` is not checked")));
        warn_of_unchecked(option.get("options").unwrap_or(&Value::NULL), warnings);
    }
}

fn spec_of(options: &Value, scope: &Scope) -> Result<Spec, TemplateError> {
    let parameter = |(name, option): (&Value, &Value)| -> Result<Parameter, TemplateError> {
        let required = option
            .get("required")
            .map(|flag| scope.render(flag))
            .transpose()?;
        Ok(Parameter {
            name: name.to_string(),
            aliases: option
                .get("aliases")
                .map(one_or_many)
                .unwrap_or_default()
                .iter()
                .map(Value::to_string)
                .collect(),
            help: String::new(),
            refuses_blank: false,
            has_secret_keys: false,
            shape: shape_of(option, "type", scope)?,
            required: required.and_then(|flag| flag.to_switch()) == Some(true),
            default: None,
        })
    };
    let parameters = options
        .as_map()
        .into_iter()
        .flatten()
        .map(parameter)
        .collect::<Result<_, _>>()?;
    Ok(Spec {
        description: String::new(),
        parameters,
    })
}

/// `key` is `type`, or `elements` for the items of a list.
fn shape_of(option: &Value, key: &str, scope: &Scope) -> Result<Shape, TemplateError> {
    let kind = option.get(key).map_or_else(
        || if key == "type" { "str" } else { "raw" }.to_owned(),
        Value::to_string,
    );
    let choices = option
        .get("choices")
        .map(|choices| scope.render(choices))
        .transpose()?;
    Ok(match (kind.as_str(), choices, option.get("options")) {
        ("list", ..) if key == "type" => {
            Shape::List(Box::new(shape_of(option, "elements", scope)?))
        }
        ("list", ..) => Shape::List(Box::new(Shape::Any)),
        ("bool", Some(choices), _) if one_or_many(&choices).len() > 1 => Shape::Switch,
        (_, Some(choices), _) => {
            Shape::Choice(one_or_many(&choices).iter().map(Value::to_string).collect())
        }
        ("dict", _, Some(options)) => Shape::Nested(spec_of(options, scope)?),
        ("dict", ..) => Shape::Mapping(Box::new(Shape::Any)),
        ("str", ..) if option.get("no_log").and_then(Value::to_switch) == Some(true) => {
            Shape::Secret
        }
        ("str" | "path", ..) => Shape::Text,
        ("bool", ..) => Shape::Switch,
        ("int", ..) => Shape::Integer {
            minimum: None,
            maximum: None,
        },
        ("float", ..) => Shape::Number,
        ("raw" | "json" | "jsonarg" | "bytes" | "bits", ..) => Shape::Any,
        _ => {
            let error = Error::new(format!("`{kind}` is no type of an argument spec"));
            return Err(error
                .remedy("use str, int, float, bool, list, dict, path or raw")
                .at(option.origin())
                .into());
        }
    })
}
