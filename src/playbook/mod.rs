//! Loads YAML into typed plays, roles, blocks and tasks, and resolves static imports.

mod actions;
mod arguments;
mod catalog;
mod keywords;
mod loader;
mod module_defaults;
mod play;
mod recovery;
mod role;
mod role_files;
mod static_vars;
mod steps;
mod tags;
mod task;

pub(crate) use actions::{Control, IncludeVarsArgs, Meta, actions};
pub(crate) use arguments::failing_argument;
pub(crate) use catalog::{Action, Catalog};
pub(crate) use keywords::Keyword;
pub(crate) use loader::{LoadError, Loader, Playbook, absolute};
pub(crate) use play::{Play, Prompt, VarsFile};
pub(crate) use role::RoleUse;
pub(crate) use steps::{Block, Handlers, HandlersAndRoles, Included, Step};
pub(crate) use tags::TagFilter;
pub(crate) use task::{Loop, Task, variable_name};

use gatewright_data::{Error, Map, Value};

/// The entries of a keyword that takes one value or a list of them.
pub(crate) fn one_or_many(value: &Value) -> &[Value] {
    match value.as_list() {
        Some(items) => items,
        None if value.is_null() || value.is_omit() => &[],
        None => std::slice::from_ref(value),
    }
}

fn mapping<'a>(value: &'a Value, what: &str) -> Result<&'a Map, Error> {
    value.as_map().ok_or_else(|| {
        Error::new(format!(
            "{what} must be a mapping, not {}",
            value.type_name()
        ))
        .remedy("write it as `key: value` lines, and check their indentation")
        .at(value.origin())
    })
}

fn list<'a>(value: &'a Value, what: &str) -> Result<&'a [Value], Error> {
    if value.is_null() {
        return Ok(&[]);
    }
    value.as_list().ok_or_else(|| {
        Error::new(format!("{what} must be a list, not {}", value.type_name()))
            .remedy("start each entry with `- `")
            .at(value.origin())
    })
}

fn unknown_keyword<'a>(
    key: &Value,
    context: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Error {
    Error::new(format!("`{key}` is not a keyword of {context}"))
        .remedy("remove it, or check its indentation")
        .suggest(&key.to_string(), known)
        .at(key.origin())
}
