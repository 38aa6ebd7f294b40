//! Wording shared by all documentation formats.

use gatewright_api::spec::{Parameter, Shape, Spec};
use gatewright_api::{About, CheckMode, Entry};
use gatewright_data::Value;

use crate::cli::registry::documented;

/// The modules by collection, each sorted by name.
pub(super) fn collections() -> Vec<(&'static str, Vec<&'static Entry>)> {
    let mut collections = indexmap::IndexMap::<_, Vec<_>>::new();
    for module in documented() {
        let collection = collections.entry(module.about.collection).or_default();
        collection.push(module);
    }
    for modules in collections.values_mut() {
        modules.sort_by_key(|module| module.about.name);
    }
    collections.into_iter().collect()
}

/// The parameters inside a mapping, or inside each mapping of a list.
pub(crate) fn nested(shape: &Shape) -> Option<&Spec> {
    match shape {
        Shape::Nested(spec) => Some(spec),
        Shape::List(inner) | Shape::Mapping(inner) => nested(inner),
        _ => None,
    }
}

/// Every parameter at every depth, with its path, as in `rules.protocol`.
pub(crate) fn flatten(spec: &Spec) -> Vec<(String, &Parameter)> {
    let mut rows = Vec::new();
    for parameter in &spec.parameters {
        rows.push((parameter.name.clone(), parameter));
        let inner = nested(&parameter.shape).into_iter().flat_map(flatten);
        rows.extend(inner.map(|(path, inner)| (format!("{}.{path}", parameter.name), inner)));
    }
    rows
}

/// Ansible's name for a type.
pub(crate) fn type_name(shape: &Shape) -> &'static str {
    match shape {
        Shape::Text | Shape::Secret | Shape::Content | Shape::Choice(_) => "str",
        Shape::Switch => "bool",
        Shape::Integer { .. } => "int",
        Shape::Number => "float",
        Shape::List(_) => "list",
        Shape::Mapping(_) | Shape::Nested(_) => "dict",
        Shape::Any => "raw",
    }
}

pub(crate) fn choices(shape: &Shape) -> &[String] {
    match shape {
        Shape::Choice(choices) => choices,
        Shape::List(inner) => choices(inner),
        _ => &[],
    }
}

/// A type in a few words, and whether the parameter is required.
pub(super) fn kind(parameter: &Parameter) -> String {
    let kind = match &parameter.shape {
        Shape::Secret => "str, secret".to_owned(),
        Shape::Any => "any".to_owned(),
        Shape::List(inner) if **inner != Shape::Any => format!("list of {}", type_name(inner)),
        shape => type_name(shape).to_owned(),
    };
    kind + if parameter.required { ", required" } else { "" }
}

/// A sentence each for the choices, the default and the aliases.
pub(super) fn notes(parameter: &Parameter) -> Vec<String> {
    let default = parameter.default.clone().map(Value::from);
    let default = default.map(|default| match default.as_str() {
        Some(text) if !text.is_empty() && !text.contains(char::is_control) => text.to_owned(),
        _ => default.to_python_json(),
    });
    [
        ("One of", choices(&parameter.shape)),
        ("Default", default.as_slice()),
        ("Also", &parameter.aliases),
    ]
    .into_iter()
    .filter(|(_, items)| !items.is_empty())
    .map(|(label, items)| format!("{label}: `{}`.", items.join("`, `")))
    .collect()
}

/// The names, the free form and the check mode, a sentence each.
pub(super) fn facts(about: &About) -> Vec<String> {
    let names = std::iter::once(about.full_name()).chain(about.aliases.iter().map(|&it| it.into()));
    let mut facts = vec![format!(
        "Also named `{}`.",
        names.collect::<Vec<_>>().join("`, `")
    )];
    if let Some(name) = about.free_form {
        facts.push(format!(
            "Text straight after the module's name is `{name}`."
        ));
    }
    facts.push(check_mode(about.check_mode).to_owned());
    facts
}

pub(crate) fn check_mode(mode: CheckMode) -> &'static str {
    match mode {
        CheckMode::Predicts => "In check mode it says what it would change.",
        CheckMode::Reads => "In check mode it runs as usual.",
        CheckMode::Partial => "In check mode it predicts where it can, and is otherwise skipped.",
        CheckMode::Skips => "In check mode it is skipped.",
    }
}
