//! The file beside a module from which `ansible-doc` reads.

use gatewright_api::Entry;
use gatewright_api::spec::{Parameter, Shape, Spec};
use serde_json::{Value as Json, json};

use crate::cli::doc::words;

pub(super) fn documentation(module: &Entry) -> Json {
    let (about, spec) = (&module.about, module.spec());
    let returns = about.returns.iter().map(|(name, meaning)| {
        let value = json!({ "description": markup(meaning), "returned": "success", "type": "raw" });
        (*name, value)
    });
    let full_name = format!("{}.{}.{}:", super::NAMESPACE, super::NAME, about.name);
    let examples = about.examples.trim();
    let examples = examples.replace(&format!("{}.{}:", about.collection, about.name), &full_name);
    json!({
        "DOCUMENTATION": {
            "module": about.name,
            "short_description": about.summary,
            "description": paragraphs(&spec.description),
            "author": "gatewright",
            "requirements": ["gatewright on the host that runs the task"],
            "notes": [words::check_mode(about.check_mode)],
            "options": options(spec),
        },
        "EXAMPLES": examples.replace(&format!(" {}:", about.name), &format!(" {full_name}")),
        "RETURN": Json::from_iter(returns),
    })
}

fn options(spec: &Spec) -> Json {
    let parameters = spec.parameters.iter();
    parameters.map(|it| (&*it.name, option(it))).collect()
}

fn option(parameter: &Parameter) -> Json {
    let shape = &parameter.shape;
    let mut option = json!({
        "description": paragraphs(&parameter.help),
        "type": words::type_name(shape),
        "required": parameter.required,
    });
    if let Shape::List(inner) = shape {
        option["elements"] = words::type_name(inner).into();
    }
    if let Some(default) = &parameter.default {
        option["default"] = default.clone();
    }
    for (key, names) in [
        ("aliases", &*parameter.aliases),
        ("choices", words::choices(shape)),
    ] {
        if !names.is_empty() {
            option[key] = names.into();
        }
    }
    if let Some(spec) = words::nested(shape) {
        option["suboptions"] = options(spec);
    }
    option
}

fn paragraphs(text: &str) -> Json {
    text.split("\n\n").map(markup).collect()
}

/// Markdown's `code` as Ansible's C(code), which cannot hold a closing bracket.
fn markup(text: &str) -> String {
    let piece = |(index, piece): (usize, &str)| match index % 2 {
        0 => piece.to_owned(),
        _ if piece.contains(')') => format!("`{piece}`"),
        _ => format!("C({piece})"),
    };
    text.split('`').enumerate().map(piece).collect()
}
