//! The actions that run on the controller and change only the run itself.

mod argument_spec;
mod checks;
mod include_vars;
mod option_rules;

use std::sync::Arc;

use gatewright_data::{Error, Map, Value};

use super::events::Shown;
use super::includes::IncludeRequest;
use super::task::{Effect, Form, Job, Prepared, TaskOutcome};
use crate::inventory::split_port;
use crate::playbook::{Action, Control, one_or_many, variable_name};
use crate::template::TemplateError;

pub(super) fn run(job: &Job, prepared: &Prepared) -> Result<TaskOutcome, TemplateError> {
    let Action::Control(control, entry) = prepared.action else {
        return Err(Error::new("this action cannot be chosen by a template").into());
    };
    // An argument spec is kept unrendered, and may be a template until its action reads it.
    if !control.takes_any_argument() && control != Control::ValidateArgumentSpec {
        entry
            .validate(&prepared.arguments)
            .map_err(|failure| failure.error().clone())?;
    }
    match control {
        Control::AddHost => Ok(add_host(job, &prepared.arguments)?),
        Control::Assert => checks::assert(prepared),
        Control::Debug => checks::debug(prepared, job.runner.workspace.settings.verbosity),
        Control::Fail => Ok(checks::fail(&prepared.arguments)),
        Control::GroupBy => Ok(group_by(job, &prepared.arguments)),
        Control::IncludeRole | Control::IncludeTasks if job.task.is_include() => {
            Ok(include(prepared))
        }
        Control::IncludeVars => {
            Ok(include_vars::run(job, prepared, entry).unwrap_or_else(include_vars::failure))
        }
        Control::SetFact => Ok(set_fact(prepared)?),
        Control::SetStats => Ok(super::stats::set_stats(&prepared.arguments)?),
        Control::ValidateArgumentSpec => {
            argument_spec::run(prepared, entry, &job.runner.run.secrets)
        }
        _ => Err(Error::new(format!(
            "`{}` cannot be chosen by a template",
            entry.about.name
        ))
        .remedy("write its name out")
        .into()),
    }
}

fn set_fact(prepared: &Prepared) -> Result<TaskOutcome, Error> {
    let (mut values, mut cacheable) = (Map::new(), None);
    for (name, value) in &prepared.arguments {
        if name.as_str() == Some("cacheable") {
            cacheable = Some(super::task::as_switch(value, "cacheable")?);
        } else {
            // Unlike other keys, a fact's name can be a template.
            values.insert(variable_name(prepared.scope.render(name)?)?, value.clone());
        }
    }
    if values.is_empty() {
        return Err(Error::new("`set_fact` sets nothing").remedy("indent the variables under it"));
    }
    let mut outcome = TaskOutcome::ok(Map::from_iter([("ansible_facts", values.clone())]));
    if cacheable == Some(true) {
        outcome
            .effects
            .push(Effect::Facts(prepared.facts_owner.clone(), values.clone()));
    }
    Ok(outcome.with_effect(Effect::Set(prepared.facts_owner.clone(), values)))
}

/// A list of names, or one comma-separated string.
fn names(value: Option<Value>) -> Vec<String> {
    let value = value.unwrap_or_default();
    let texts: Vec<_> = one_or_many(&value).iter().map(Value::to_string).collect();
    texts
        .iter()
        .flat_map(|text| text.split(','))
        .map(str::trim)
        .filter(|name| !name.is_empty())
        .map(str::to_owned)
        .collect()
}

fn add_host(job: &Job, arguments: &Map) -> Result<TaskOutcome, Error> {
    let mut vars = arguments.clone();
    let mut take = |keys: [&str; 3]| {
        keys.map(|key| vars.remove(key))
            .into_iter()
            .flatten()
            .next()
    };
    let name = take(["name", "hostname", "host"])
        .filter(Value::is_truthy)
        .map(|name| name.to_string());
    let address =
        name.ok_or_else(|| Error::new("missing required arguments: name").remedy("add `name`"))?;
    let groups = names(take(["groupname", "groups", "group"]));
    let (name, port) = split_port(&address)?;
    let name = name.to_owned();
    vars.extend(port.map(|port| ("ansible_ssh_port", port)));
    let mut added = job.added_hosts.lock();
    let inventory = added.get_or_insert_with(|| job.runner.workspace.store.inventory());
    let is_known = inventory
        .find(&name)
        .filter(|host| !inventory.is_implicit(*host))
        .is_some_and(|host| {
            let held = |key: &Value| {
                inventory
                    .layers(host)
                    .iter()
                    .rev()
                    .find_map(|layer| layer.lookup(key))
            };
            let has_group = |group: &String| {
                group == "all"
                    || one_or_many(&inventory.group_names(host)).contains(&group.as_str().into())
            };
            groups.iter().all(has_group) && vars.iter().all(|(key, value)| held(key) == Some(value))
        });
    if job.task.looping.is_some() {
        Arc::make_mut(inventory).add_host(&name, &groups, vars.clone())?;
    }
    let described = Map::from_iter([
        ("host_name", Value::from(name.as_str())),
        ("groups", groups.iter().map(String::as_str).collect()),
        ("host_vars", vars.clone().into()),
    ]);
    let mut outcome = TaskOutcome::ok(Map::from_iter([("add_host", described)]));
    outcome.set_changed(!is_known);
    Ok(outcome.with_effect(Effect::AddHost { name, groups, vars }))
}

fn group_by(job: &Job, arguments: &Map) -> TaskOutcome {
    let group = arguments
        .get("key")
        .map(Value::to_string)
        .unwrap_or_default()
        .replace(' ', "-");
    let mut parents: Vec<_> = names(arguments.get("parents").cloned())
        .iter()
        .map(|name| name.replace(' ', "-"))
        .collect();
    if parents.is_empty() {
        parents.push("all".to_owned());
    }
    let fields = [
        ("add_group", Value::from(group.as_str())),
        (
            "parent_groups",
            parents.iter().map(String::as_str).collect(),
        ),
    ];
    let mut outcome = TaskOutcome::ok(Map::from_iter(fields));
    let current = job.runner.workspace.store.inventory().group_names(job.host);
    outcome.set_changed(!one_or_many(&current).contains(&group.as_str().into()));
    outcome.with_effect(Effect::GroupBy { group, parents })
}

/// Requests an include. It is loaded after all hosts finish this task, once for all who ask.
fn include(prepared: &Prepared) -> TaskOutcome {
    let arguments = prepared.arguments.clone();
    let mut others = arguments.clone();
    let mut fields = Map::from_iter(others.remove("file").map(|file| ("include", file)));
    fields.insert("include_args", Value::from(others).with_trust(false));
    let outcome = TaskOutcome {
        shown: Shown::Nothing,
        form: Form::Short,
        ..TaskOutcome::ok(fields)
    };
    let request = IncludeRequest {
        arguments,
        loop_vars: Arc::clone(&prepared.loop_vars),
        label: None,
    };
    outcome.with_effect(Effect::Include(request))
}
