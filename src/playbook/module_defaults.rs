//! Which entries of `module_defaults` apply to a module.

use gatewright_api::Entry;
use gatewright_data::{Error, Map, Value, nearest};

use super::catalog::{Action, Catalog};
use super::task::Task;

/// The entries for a module, lowest first: its groups', then its own.
pub(super) fn select(task: &Task, action: &Action, catalog: &Catalog) -> Result<Vec<Value>, Error> {
    let mut groups = Vec::new();
    // An inner entry replaces an outer one, however each spells the module.
    let mut own = None;
    for (key, arguments) in task.keywords.module_defaults.iter() {
        match key.as_str().and_then(|key| key.strip_prefix("group/")) {
            Some(group)
                if in_group(action, group, catalog).map_err(|error| error.at(key.origin()))? =>
            {
                groups.push(from_group(arguments, action));
            }
            None if names(key, action, task, catalog) => own = Some(arguments.clone()),
            _ => {}
        }
    }
    Ok(groups.into_iter().chain(own).collect())
}

fn from_group(arguments: &Value, action: &Action) -> Value {
    let only = action
        .entry()
        .and_then(|entry| entry.about.group_parameters);
    let (Some(only), Some(mut taken)) = (only, arguments.as_map().cloned()) else {
        return arguments.clone();
    };
    taken.retain(|name, _| name.as_str().is_some_and(|name| only.contains(&name)));
    Value::from(taken).at(arguments.origin().cloned())
}

fn names(key: &Value, action: &Action, task: &Task, catalog: &Catalog) -> bool {
    if matches!(action, Action::Templated(_) | Action::Missing(_)) {
        return false;
    }
    match (action, catalog.resolve_in(key, &task.collections())) {
        (Action::Python(module), Action::Python(named)) => module.path == named.path,
        (Action::Library(path), Action::Library(named)) => *path == named,
        (_, named) => {
            (action.entry().zip(named.entry())).is_some_and(|(one, other)| std::ptr::eq(one, other))
        }
    }
}

fn in_group(action: &Action, group: &str, catalog: &Catalog) -> Result<bool, Error> {
    let native = native_group(group, catalog.modules);
    match (action, native) {
        (Action::Module(entry), Some(group)) => Ok(entry.about.groups.contains(&group)),
        (Action::Module(entry), None) => Ok(catalog
            .content
            .group(group)?
            .contains(&entry.about.full_name())),
        (Action::Python(module), _) => {
            let members = catalog.content.group(native.unwrap_or(group))?;
            let is_own = group
                .rsplit_once('.')
                .is_some_and(|(collection, _)| module.name.starts_with(&format!("{collection}.")));
            if members.is_empty() && is_own && native.is_none() {
                return Err(Error::new(format!(
                    "`module_defaults` names an unknown group, `{group}`"
                ))
                .remedy("the collection's meta/runtime.yml lists its `action_groups`"));
            }
            Ok(members.contains(&module.name))
        }
        _ => Ok(false),
    }
}

/// The full name of a group that has native modules.
fn native_group(group: &str, entries: &[Entry]) -> Option<&'static str> {
    let group = match group.strip_prefix("ansible.builtin.").unwrap_or(group) {
        "os" | "openstack.cloud.os" => "openstack",
        other => other,
    };
    let mut known = entries
        .iter()
        .flat_map(|entry| entry.about.groups.iter().copied());
    known.find(|full| *full == group || full.rsplit('.').next() == Some(group))
}

/// Refuses a misspelt group. Its tasks would silently lose their defaults and use the wrong server.
pub(super) fn check(defaults: &Value, entries: &[Entry]) -> Result<(), Error> {
    let keys = super::one_or_many(defaults)
        .iter()
        .filter_map(Value::as_map)
        .flat_map(Map::keys);
    for key in keys {
        let written = key.to_string();
        if key.is_template() {
            return Err(
                Error::new("a name in `module_defaults` cannot be a template")
                    .remedy("write the module's or the group's name out")
                    .at(key.origin()),
            );
        }
        let Some(group) = written.strip_prefix("group/") else {
            continue;
        };
        if native_group(group, entries).is_some() {
            continue;
        }
        let known = entries
            .iter()
            .flat_map(|entry| entry.about.groups.iter().copied());
        if let Some(near) = nearest(group, known) {
            return Err(Error::new(format!(
                "`module_defaults` names an unknown group, `{group}`"
            ))
            .remedy(format!("did you mean `group/{near}`?"))
            .at(key.origin()));
        }
    }
    Ok(())
}
