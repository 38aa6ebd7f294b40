//! Which entries of `module_defaults` apply to a module.

use gatewright_api::{About, Entry};
use gatewright_data::{Error, Map, Value, nearest};

use super::catalog::Catalog;

/// The entries for a module, lowest first: its groups', then its own.
pub(super) fn select(
    defaults: &Map,
    about: Option<&About>,
    written: &str,
    catalog: &Catalog,
) -> Vec<Value> {
    let mut groups = Vec::new();
    // An inner entry replaces an outer one, however each spells the module.
    let mut own = None;
    for (key, arguments) in defaults {
        let key = key.as_str().unwrap_or_default();
        let names_it = |about: &About| {
            catalog
                .entry(key)
                .is_some_and(|entry| entry.about.name == about.name)
        };
        match key.strip_prefix("group/") {
            Some(group) if about.is_some_and(|about| in_group(about, group)) => {
                groups.push(from_group(arguments, about));
            }
            None if key == written || about.is_some_and(names_it) => own = Some(arguments.clone()),
            _ => {}
        }
    }
    groups.into_iter().chain(own).collect()
}

fn from_group(arguments: &Value, about: Option<&About>) -> Value {
    let only = about.and_then(|about| about.group_parameters);
    let (Some(only), Some(mut taken)) = (only, arguments.as_map().cloned()) else {
        return arguments.clone();
    };
    taken.retain(|name, _| name.as_str().is_some_and(|name| only.contains(&name)));
    Value::from(taken).at(arguments.origin().cloned())
}

fn in_group(about: &About, group: &str) -> bool {
    let group = group.strip_prefix("ansible.builtin.").unwrap_or(group);
    let group = if group == "os" || group == "openstack.cloud.os" {
        "openstack"
    } else {
        group
    };
    about
        .groups
        .iter()
        .any(|full| *full == group || full.rsplit('.').next() == Some(group))
}

/// Refuses a misspelt group: its tasks would quietly run against other servers than were meant.
/// Entries for modules that we lack are harmless, as their tasks are refused.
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
        if entries.iter().any(|entry| in_group(&entry.about, group)) {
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
