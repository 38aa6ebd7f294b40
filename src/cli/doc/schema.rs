//! JSON schemas of arguments as a playbook writes them: with aliases, templates and loose types.

use gatewright_api::Entry;
use gatewright_api::spec::{Parameter, Shape, Spec};
use gatewright_data::Value;
use serde_json::{Map, Value as Json, json};

use crate::cli::registry::{documented, names, takes_any_name};

const DIALECT: &str = "https://json-schema.org/draft/2020-12/schema";

pub(super) fn of_module(module: &Entry) -> Json {
    let mut schema = arguments(module);
    schema["$schema"] = DIALECT.into();
    schema
}

/// A mapping in which each module's name has that module's arguments. Keywords are not checked,
/// nor that required arguments are there: `args` and `module_defaults` may hold them.
pub(super) fn of_task() -> Json {
    let (mut properties, mut definitions) = (Map::new(), Map::new());
    for module in documented() {
        let name = module.about.name;
        let mut schema = arguments(module);
        schema["type"] = json!(["object", "string", "null"]);
        if let Some(fields) = schema.as_object_mut() {
            fields.shift_remove("allOf");
        }
        definitions.insert(name.to_owned(), schema);
        let reference = json!({ "$ref": format!("#/$defs/{name}") });
        properties.extend(
            names(&module.about)
                .into_iter()
                .map(|it| (it, reference.clone())),
        );
    }
    json!({
        "$schema": DIALECT,
        "title": "A gatewright task",
        "type": "object",
        "properties": properties,
        "$defs": definitions,
    })
}

fn arguments(module: &Entry) -> Json {
    let mut schema = object(module.spec());
    schema["title"] = module.about.name.into();
    schema["description"] = module.about.summary.into();
    schema["additionalProperties"] = takes_any_name(module).into();
    schema
}

fn object(spec: &Spec) -> Json {
    let mut properties = Map::new();
    let mut required = Vec::new();
    for parameter in &spec.parameters {
        properties.extend(
            parameter
                .names()
                .map(|name| (name.to_owned(), property(parameter))),
        );
        if parameter.required {
            let ways = parameter.names().map(|name| json!({ "required": [name] }));
            required.push(json!({ "anyOf": Json::from_iter(ways) }));
        }
    }
    let mut schema =
        json!({ "type": "object", "properties": properties, "additionalProperties": false });
    if !required.is_empty() {
        schema["allOf"] = required.into();
    }
    schema
}

fn property(parameter: &Parameter) -> Json {
    let mut schema = value(&parameter.shape);
    schema["description"] = parameter.help.as_str().into();
    if let Some(default) = &parameter.default {
        schema["default"] = default.clone();
    }
    schema
}

fn value(shape: &Shape) -> Json {
    let text_like = |pattern: &str| json!({ "type": "string", "pattern": pattern });
    let mut ways = match shape {
        Shape::Any | Shape::Content => return json!({}),
        Shape::Text => return json!({ "type": ["string", "number", "boolean", "null"] }),
        Shape::Secret => return json!({ "type": ["string", "number", "null"], "writeOnly": true }),
        Shape::Switch => vec![
            json!({ "enum": [true, false, 0, 1] }),
            text_like("^([Tt]rue|[Ff]alse|[Yy]es|[Nn]o|[Oo]n|[Oo]ff|[YyNnTtFf01])$"),
        ],
        Shape::Integer { minimum, maximum } => {
            let mut integer = json!({ "type": "integer" });
            for (name, bound) in [("minimum", minimum), ("maximum", maximum)] {
                if let Some(bound) = bound.and_then(serde_json::Number::from_i128) {
                    integer[name] = bound.into();
                }
            }
            vec![integer, text_like("^-?[0-9]+$")]
        }
        Shape::Number => vec![json!({ "type": "number" }), text_like("^-?[0-9.]+$")],
        Shape::Choice(choices) => {
            // YAML reads the choices `yes` and `no` as booleans.
            let switches = choices
                .iter()
                .filter_map(|it| Value::from(&**it).to_switch());
            let choices = choices.iter().map(|it| Json::from(&**it));
            vec![json!({ "enum": Json::from_iter(choices.chain(switches.map(Json::from))) })]
        }
        Shape::List(inner) => {
            return json!({ "type": ["array", "string", "number", "null"], "items": value(inner) });
        }
        Shape::Mapping(inner) => vec![
            json!({ "type": "object", "additionalProperties": value(inner) }),
            text_like("[={]"),
        ],
        Shape::Nested(spec) => vec![object(spec), text_like("[={]")],
    };
    ways.extend([text_like(r"\{[{%]"), json!({ "type": "null" })]);
    json!({ "anyOf": ways })
}
