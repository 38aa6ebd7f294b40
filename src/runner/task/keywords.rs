//! Keywords, rendered and read as their types.

use std::time::Duration;

use gatewright_data::{Error, Value};

use crate::playbook::{Keyword, Task};
use crate::template::Scope;

/// The innermost value that is not `omit`.
pub(super) fn value(task: &Task, scope: &Scope, keyword: Keyword) -> Result<Option<Value>, Error> {
    for written in task.keywords.values(keyword) {
        let rendered = scope.render(written)?;
        // An omitted `delegate_to` means the play's own host, not the block's delegate.
        if !rendered.is_omit() || keyword == Keyword::DelegateTo {
            return Ok(Some(rendered).filter(|value| !value.is_null() && !value.is_omit()));
        }
    }
    Ok(None)
}

pub(super) fn switch(task: &Task, scope: &Scope, keyword: Keyword) -> Result<Option<bool>, Error> {
    value(task, scope, keyword)?
        .map(|value| as_switch(&value, keyword.name()))
        .transpose()
}

pub(super) fn number(task: &Task, scope: &Scope, keyword: Keyword) -> Result<Option<f64>, Error> {
    value(task, scope, keyword)?
        .map(|value| as_number(&value, keyword.name()))
        .transpose()
}

/// A number that a task gives under `name`, unless it is left out or `omit`.
pub(super) fn render_number(
    written: Option<&Value>,
    scope: &Scope,
    name: &str,
) -> Result<Option<f64>, Error> {
    let rendered = written.map(|value| scope.render(value)).transpose()?;
    rendered
        .filter(|value| !value.is_omit() && !value.is_null())
        .map(|value| as_number(&value, name))
        .transpose()
}

/// A number of seconds, clamped to between zero and a year.
pub(super) fn seconds(count: f64) -> Duration {
    Duration::from_secs_f64(count.clamp(0.0, 365.0 * 24.0 * 3600.0))
}

pub(crate) fn as_switch(value: &Value, name: &str) -> Result<bool, Error> {
    value
        .to_switch()
        .ok_or_else(|| wrong_type(value, name, "true or false"))
}

pub(crate) fn as_number(value: &Value, name: &str) -> Result<f64, Error> {
    value
        .to_number()
        .ok_or_else(|| wrong_type(value, name, "a number"))
}

fn wrong_type(value: &Value, name: &str, wanted: &str) -> Error {
    Error::new(format!(
        "`{name}` must be {wanted}, not {}",
        value.type_name()
    ))
    .remedy("correct it; an expression here needs `{{ }}` around it")
    .at(value.origin())
}
