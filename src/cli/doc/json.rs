//! `gatewright doc --json`.

use gatewright_api::spec::{Parameter, Shape, Spec};
use gatewright_api::{CheckMode, Entry};
use serde_json::{Value as Json, json};

use super::words;

pub(super) fn module(module: &Entry) -> Json {
    let (about, spec) = (&module.about, module.spec());
    let check_mode = match about.check_mode {
        CheckMode::Predicts => "predicts",
        CheckMode::Reads => "reads",
        CheckMode::Partial => "partial",
        CheckMode::Skips => "skips",
    };
    json!({
        "name": about.name,
        "full_name": about.full_name(),
        "aliases": about.aliases,
        "summary": about.summary,
        "description": spec.description,
        "check_mode": check_mode,
        "free_form": about.free_form,
        "parameters": parameters(spec),
        "returns": Json::from_iter(about.returns.iter().copied()),
        "examples": about.examples.trim(),
        "command_examples": Json::from_iter(about.command_examples.trim().lines()),
    })
}

fn parameters(spec: &Spec) -> Json {
    let described = |parameter: &Parameter| {
        let elements = match &parameter.shape {
            Shape::List(inner) => Some(words::type_name(inner)),
            _ => None,
        };
        json!({
            "name": parameter.name,
            "aliases": parameter.aliases,
            "help": parameter.help,
            "type": words::type_name(&parameter.shape),
            "elements": elements,
            "required": parameter.required,
            "secret": parameter.shape == Shape::Secret,
            "default": parameter.default,
            "choices": words::choices(&parameter.shape),
            "parameters": words::nested(&parameter.shape).map(parameters),
        })
    };
    spec.parameters.iter().map(described).collect()
}
