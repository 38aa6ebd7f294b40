//! Checks arguments against a spec and converts them by Ansible's rules, finding every fault.
//!
//! No message here quotes a value that could be a secret.

use gatewright_data::{Error, Kind, Map, Value, shell};
use serde_json::Value as Json;

use super::{Parameter, Shape, Spec};
use crate::{Fields, Result, Secrets};

impl Spec {
    /// Resolves aliases, fills in defaults and converts values. It conceals the secrets that it
    /// meets, also when it fails.
    pub fn coerce(&self, module: &str, arguments: &Map, secrets: &Secrets) -> Result<Fields> {
        let mut walk = Walk {
            module,
            secrets,
            faults: Vec::new(),
        };
        let fields = walk.fields(self, arguments, "");
        match walk.faults.into_iter().reduce(combine) {
            Some(error) => Err(error.into()),
            None => Ok(fields),
        }
    }
}

fn combine(first: Error, next: Error) -> Error {
    let line = next
        .origin
        .as_ref()
        .map(|origin| format!(" (line {})", origin.line()));
    let remedy = match (first.remedy, next.remedy) {
        (Some(first), Some(next)) if !first.contains(&next) => Some(format!("{first}\n{next}")),
        (first, next) => first.or(next),
    };
    let message = format!(
        "{}; {}{}",
        first.message,
        next.message,
        line.unwrap_or_default()
    );
    Error {
        message,
        remedy,
        origin: first.origin,
    }
}

struct Walk<'a> {
    module: &'a str,
    secrets: &'a Secrets,
    faults: Vec<Error>,
}

impl Walk<'_> {
    fn fields(&mut self, spec: &Spec, given: &Map, prefix: &str) -> Fields {
        let mut fields = Fields::new();
        let mut meant = Vec::new();
        for (key, value) in given {
            let name = key.to_string();
            match spec.parameter(&name) {
                Some(parameter) => self.field(parameter, key, value, prefix, &mut fields),
                None => meant.extend(self.unknown(spec, key, value, prefix)),
            }
        }
        for parameter in &spec.parameters {
            let name = &parameter.name;
            if fields.contains_key(name) {
                continue;
            }
            if let Some(default) = &parameter.default {
                fields.insert(name.clone(), default.clone());
            } else if parameter.required && !meant.contains(name) {
                let message = format!("missing required arguments: {prefix}{name}");
                self.faults
                    .push(Error::new(message).remedy(format!("add `{name}`")));
            }
        }
        fields
    }

    fn field(
        &mut self,
        parameter: &Parameter,
        key: &Value,
        value: &Value,
        prefix: &str,
        fields: &mut Fields,
    ) {
        if value.is_omit() || value.is_null() && parameter.shape != Shape::Any {
            return;
        }
        let path = format!("{prefix}{key}");
        if parameter.refuses_blank && value.as_str() == Some("") {
            let error = Error::new(format!("`{path}` must be a list, not empty text"));
            let remedy = "write [] for an empty list, or leave it out with `omit`";
            self.faults.push(error.remedy(remedy).at(key.origin()));
        }
        if parameter.has_secret_keys {
            self.conceal_within(value);
        }
        let converted = self.value(&parameter.shape, value, &path, key);
        // As in Ansible, an alias wins over the name, which may come from `module_defaults`.
        if key.as_str() != Some(&parameter.name) || !fields.contains_key(&parameter.name) {
            fields.insert(parameter.name.clone(), converted);
        }
    }

    fn conceal_within(&self, value: &Value) {
        for (key, inner) in value.as_map().into_iter().flatten() {
            if crate::is_secret_key(&key.to_string()) && !inner.is_null() {
                self.secrets.conceal(&inner.to_string());
            }
            self.conceal_within(inner);
        }
    }

    /// Reports a name that the spec lacks, and gives the parameter that was probably meant.
    fn unknown(&mut self, spec: &Spec, key: &Value, value: &Value, prefix: &str) -> Option<String> {
        let name = key.to_string();
        let known = || spec.parameters.iter().flat_map(Parameter::names);
        let module = self.module;
        self.faults.push(
            Error::new(format!(
                "unsupported parameter for {module}: `{prefix}{name}`"
            ))
            .remedy(format!("`gatewright doc {module}` lists the parameters"))
            .suggest(&name, known())
            .at(key.origin()),
        );
        let meant = spec.parameter(gatewright_data::nearest(&name, known())?)?;
        if meant.shape == Shape::Secret {
            self.secrets.conceal(&value.to_string());
        }
        Some(meant.name.clone())
    }

    fn value(&mut self, shape: &Shape, value: &Value, path: &str, key: &Value) -> Json {
        self.convert(shape, value, path, key).unwrap_or_else(|| {
            let got = match (shape, value.kind()) {
                (
                    Shape::Choice(_) | Shape::Switch | Shape::Integer { .. },
                    Kind::Str(_) | Kind::Int(_),
                ) => value.repr(),
                _ => value.type_name().to_owned(),
            };
            let wanted = wanted(shape);
            let mut error =
                Error::new(format!("`{path}` must be {wanted}, not {got}")).remedy(format!(
                    "correct `{path}`; `gatewright doc {}` describes it",
                    self.module
                ));
            if let Shape::Choice(choices) = shape {
                error = error.suggest(&value.to_string(), choices.iter().map(String::as_str));
            }
            self.faults.push(error.at(key.origin()));
            Json::Null
        })
    }

    fn convert(&mut self, shape: &Shape, value: &Value, path: &str, key: &Value) -> Option<Json> {
        Some(match shape {
            Shape::Any => value.to_json(),
            Shape::Text => text(value)?.into(),
            Shape::Secret => {
                let secret = text(value)?;
                self.secrets.conceal(&secret);
                secret.into()
            }
            Shape::Content => match value.kind() {
                Kind::Bytes(bytes) => bytes.to_vec().into(),
                Kind::List(_) | Kind::Map(_) => value.to_python_json().into(),
                _ => value.to_string().into(),
            },
            Shape::Switch => value.to_switch()?.into(),
            Shape::Integer { minimum, maximum } => {
                let range = minimum.unwrap_or(i128::MIN)..=maximum.unwrap_or(i128::MAX);
                serde_json::Number::from_i128(
                    value.to_integer().filter(|whole| range.contains(whole))?,
                )?
                .into()
            }
            Shape::Number => value.to_number()?.into(),
            Shape::Choice(choices) => choice(choices, value)?.as_str().into(),
            Shape::List(inner) => {
                let items = list(inner, value)?.into_iter().enumerate();
                items
                    .map(|(index, item)| self.value(inner, &item, &format!("{path}[{index}]"), key))
                    .collect()
            }
            Shape::Mapping(inner) => {
                let entry = |(name, item): (Value, Value)| {
                    (
                        name.to_json_key(),
                        self.value(inner, &item, &format!("{path}.{name}"), key),
                    )
                };
                mapping(value)?.into_iter().map(entry).collect()
            }
            Shape::Nested(spec) => self
                .fields(spec, &mapping(value)?, &format!("{path}."))
                .into(),
        })
    }
}

fn wanted(shape: &Shape) -> String {
    match shape {
        Shape::Switch => "true or false".into(),
        Shape::Integer {
            minimum: Some(least),
            maximum: Some(most),
        } => format!("a whole number from {least} to {most}"),
        Shape::Integer {
            minimum: Some(least),
            ..
        } => format!("a whole number of {least} or more"),
        Shape::Integer { .. } => "a whole number".into(),
        Shape::Number => "a number".into(),
        Shape::Choice(choices) => format!("one of {}", choices.join(", ")),
        Shape::List(_) => "a list".into(),
        Shape::Mapping(_) | Shape::Nested(_) => "a mapping".into(),
        Shape::Text | Shape::Secret | Shape::Content | Shape::Any => "text".into(),
    }
}

fn text(value: &Value) -> Option<String> {
    match value.kind() {
        Kind::Null | Kind::Omit | Kind::Sealed(_) | Kind::Bytes(_) => None,
        _ => Some(value.to_string()),
    }
}

fn choice<'a>(choices: &'a [String], value: &Value) -> Option<&'a String> {
    // YAML reads the choices `yes` and `no` as booleans.
    if let Kind::Bool(flag) = value.kind() {
        return choices
            .iter()
            .find(|choice| Value::from(choice.as_str()).to_switch() == Some(*flag));
    }
    let text = text(value)?;
    choices.iter().find(|choice| **choice == text)
}

fn list(inner: &Shape, value: &Value) -> Option<Vec<Value>> {
    // Such a list is often all of a thing's rules or rights, which a blank variable must not clear.
    let holds_mappings = matches!(inner, Shape::Mapping(_) | Shape::Nested(_));
    match value.kind() {
        Kind::List(items) => Some(items.to_vec()),
        Kind::Str(text) if text.is_empty() => (!holds_mappings).then(Vec::new),
        Kind::Str(text) => Some(text.split(',').map(Value::from).collect()),
        Kind::Int(_) | Kind::Float(_) => Some(vec![value.clone()]),
        _ => None,
    }
}

fn mapping(value: &Value) -> Option<Map> {
    let Some(text) = value.as_str() else {
        return value.as_map().cloned();
    };
    if text.trim_start().starts_with('{') {
        return Value::from(serde_json::from_str::<Json>(text).ok()?)
            .as_map()
            .cloned();
    }
    let words = shell::split(text).ok()?;
    let pairs = words
        .iter()
        .flat_map(|word| word.split(','))
        .filter(|pair| !pair.is_empty());
    pairs
        .map(|pair| pair.split_once('='))
        .collect::<Option<Map>>()
        .filter(|map| !map.is_empty())
}
