//! Flattens the JSON schema of an `Args` struct into a [`Spec`].

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value as Json;

use super::{Parameter, Shape, Spec};

impl Spec {
    pub fn of<Args: JsonSchema>() -> Self {
        let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
        spec(
            settings
                .into_generator()
                .into_root_schema_for::<Args>()
                .as_value(),
        )
    }
}

fn spec(schema: &Json) -> Spec {
    let required = texts(&schema["required"]);
    let parameter = |(name, schema): (&String, &Json)| {
        let default = Some(schema["default"].clone()).filter(|default| !default.is_null());
        Parameter {
            name: name.clone(),
            aliases: texts(&schema["x-aliases"]),
            help: description(schema),
            shape: shape(schema),
            required: required.contains(name) && default.is_none(),
            refuses_blank: schema["x-refuses-blank"] == true,
            has_secret_keys: schema["x-secret-keys"] == true,
            default,
        }
    };
    let properties = schema["properties"].as_object().into_iter().flatten();
    Spec {
        description: description(schema),
        parameters: properties.map(parameter).collect(),
    }
}

/// A doc comment with the lines of each paragraph joined.
fn description(schema: &Json) -> String {
    let paragraphs = schema["description"]
        .as_str()
        .unwrap_or_default()
        .split("\n\n");
    paragraphs
        .map(|lines| lines.replace('\n', " "))
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn texts(value: &Json) -> Vec<String> {
    let items = value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice);
    items
        .iter()
        .filter_map(Json::as_str)
        .map(str::to_owned)
        .collect()
}

fn shape(schema: &Json) -> Shape {
    if let Some(variants) = schema["oneOf"].as_array().or(schema["anyOf"].as_array()) {
        return union(variants);
    }
    let choices = [texts(&schema["enum"]), texts(&schema["const"])].concat();
    if !choices.is_empty() {
        return Shape::Choice(choices);
    }
    let bound = |name: &str| {
        schema[name]
            .as_number()
            .and_then(serde_json::Number::as_i128)
    };
    let mut types = texts(&schema["type"]);
    types.retain(|name| name != "null");
    let [only] = types.as_slice() else {
        return Shape::Any;
    };
    match only.as_str() {
        "string" if schema["writeOnly"] == true => Shape::Secret,
        "string" if schema["format"] == "content" => Shape::Content,
        "string" => Shape::Text,
        "boolean" => Shape::Switch,
        "integer" => Shape::Integer {
            minimum: bound("minimum"),
            maximum: bound("maximum"),
        },
        "number" => Shape::Number,
        "array" => Shape::List(Box::new(shape(&schema["items"]))),
        _ if schema["properties"].is_object() => Shape::Nested(spec(schema)),
        _ => Shape::Mapping(Box::new(shape(&schema["additionalProperties"]))),
    }
}

/// Documented enum variants come as one schema each, and `Option` adds one for null.
fn union(variants: &[Json]) -> Shape {
    let shapes = variants
        .iter()
        .filter(|variant| variant["type"] != "null")
        .map(shape);
    let merged = shapes.reduce(|first, second| match (first, second) {
        (Shape::Choice(first), Shape::Choice(second)) => Shape::Choice([first, second].concat()),
        _ => Shape::Any,
    });
    merged.unwrap_or(Shape::Any)
}
