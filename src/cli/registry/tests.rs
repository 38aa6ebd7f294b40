//! A sweep of every module's declaration.

use std::collections::HashSet;

use gatewright_api::Entry;
use gatewright_api::spec::Spec;
use gatewright_data::{Kind, Map, Source, Value, shell, yaml};

use super::{documented, names, suites, takes_any_name};
use crate::cli::doc::words::{flatten, nested};
use crate::cli::{dispatch, oneshot};

/// Asserts that `check` finds no fault in any module or tool, and shows all that it finds.
fn sweep(check: impl Fn(&Entry) -> Vec<String>) {
    let tools: Vec<_> = suites().into_iter().flat_map(|suite| suite.tools).collect();
    let mut errors = Vec::new();
    for module in tools.iter().chain(documented().map(|it| -> &Entry { it })) {
        let name = module.about.name;
        errors.extend(check(module).iter().map(|fault| format!("{name}: {fault}")));
    }
    assert!(errors.is_empty(), "\n{}", errors.join("\n"));
}

fn is_task(module: &Entry) -> bool {
    documented().any(|known| std::ptr::eq(known, module))
}

#[test]
fn every_module_and_parameter_is_documented() {
    sweep(|module| {
        let (about, spec) = (&module.about, module.spec());
        let undocumented = flatten(spec)
            .into_iter()
            .filter(|(_, it)| it.help.is_empty());
        let mut errors: Vec<_> = undocumented
            .map(|(path, _)| format!("no help for {path}"))
            .collect();
        if about.summary.is_empty() || about.summary.ends_with('.') || about.summary.contains('\n')
        {
            errors.push("the summary must be one line without a full stop".into());
        }
        if spec.description.is_empty() {
            errors.push("its Args has no doc comment".into());
        }
        if about
            .free_form
            .is_some_and(|name| spec.parameter(name).is_none())
        {
            errors.push("free_form names no parameter".into());
        }
        errors
    });
}

#[test]
fn no_two_modules_share_a_name() {
    let mut seen = HashSet::new();
    for name in documented().flat_map(|module| names(&module.about)) {
        assert!(seen.insert(name.clone()), "`{name}` is taken twice");
    }
}

#[test]
fn no_two_parameters_share_a_name() {
    fn clashes(spec: &Spec) -> Vec<String> {
        let mut seen = HashSet::new();
        let names = spec.parameters.iter().flat_map(|it| it.names());
        let twice = names.filter(|name| !seen.insert(*name));
        let inner = spec.parameters.iter().filter_map(|it| nested(&it.shape));
        let twice = twice.map(|name| format!("`{name}` is taken twice"));
        twice.chain(inner.flat_map(clashes)).collect()
    }
    sweep(|module| clashes(module.spec()));
}

#[test]
fn no_two_flags_clash() {
    dispatch::tree().debug_assert();
}

/// The arguments of each task in the examples that uses this module.
fn example_arguments(module: &Entry) -> Result<Vec<Value>, String> {
    let tasks = yaml::parse(module.about.examples, &Source::new("examples"));
    let tasks = tasks.map_err(|error| error.to_string())?;
    let names = names(&module.about);
    let arguments = |task: &Value| {
        let own = names.iter().find_map(|name| task.get(name))?;
        let mut all = task
            .get("args")
            .and_then(Value::as_map)
            .cloned()
            .unwrap_or_default();
        match (own.kind(), module.about.free_form) {
            (Kind::Map(map), _) => all.overlay(map),
            (Kind::Null, _) => {}
            (_, Some(name)) => {
                all.insert(name, own.clone());
            }
            (_, None) => return Some(own.clone()),
        }
        Some(all.into())
    };
    Ok(tasks
        .as_list()
        .unwrap_or_default()
        .iter()
        .filter_map(arguments)
        .collect())
}

fn has_template(value: &Value) -> bool {
    value.to_string().contains("{{")
}

fn example_faults(module: &Entry, arguments: &Map) -> Vec<String> {
    let spec = module.spec();
    let unknown = arguments
        .names()
        .filter(|name| spec.parameter(name).is_none());
    let mut errors: Vec<_> = unknown
        .map(|name| format!("an example has `{name}`"))
        .collect();
    // What a template gives is not known, so a fault counts only if it is about something else.
    let templated: Vec<_> = arguments
        .iter()
        .filter(|(_, it)| has_template(it))
        .collect();
    if let Err(failure) = module.validate(arguments) {
        let message = failure.to_string();
        let is_excused = |(name, _): &(&Value, _)| message.contains(&format!("`{name}"));
        if !templated.iter().any(is_excused) && !message.contains("{{") {
            errors.push(message);
        }
    }
    errors
}

#[test]
fn every_example_is_valid() {
    sweep(|module| match example_arguments(module) {
        _ if !is_task(module) => Vec::new(),
        Err(error) => vec![error],
        Ok(examples) if examples.is_empty() => vec!["no example uses it".into()],
        Ok(_) if takes_any_name(module) => Vec::new(),
        Ok(examples) => {
            let check = |arguments: &Value| match arguments.as_map() {
                Some(arguments) => example_faults(module, arguments),
                None => vec![format!("write the example `{arguments}` as a mapping")],
            };
            examples.iter().flat_map(check).collect()
        }
    });
}

#[test]
fn every_command_has_examples_that_parse() {
    let mut tree = dispatch::tree();
    for suite in suites() {
        for entry in suite.modules.iter().chain(&suite.tools) {
            let own = format!(
                "gatewright {} {}",
                suite.name,
                oneshot::command_name(suite.name, entry)
            );
            let examples = entry.about.command_examples;
            assert!(examples.contains(&own), "no example of `{own}`");
            for line in examples.lines().filter(|line| line.contains(&own)) {
                let words = shell::split(line).unwrap();
                let words = words.into_iter().skip_while(|word| word != "gatewright");
                let words = words.take_while(|word| !word.starts_with(['|', '>', '<', '#']));
                if let Err(error) = tree.try_get_matches_from_mut(words) {
                    panic!("{line}\n{error}");
                }
            }
        }
    }
}
