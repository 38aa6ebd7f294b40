//! Tells a condition that selects hosts from a guard.
//!
//! A selector depends only on the inventory and variable files, like `role == 'server'`. Any other
//! condition is a guard, like "no key exists yet". Trying a guard on a second host could create a
//! second key.

use std::fmt;
use std::sync::Arc;

use gatewright_data::Value;

use crate::playbook::Task;
use crate::runner::loop_variables;
use crate::template::Templar;
use crate::vars::HostVars;

/// Why a task does not apply to a host.
pub(crate) enum Exclusion<'t> {
    Condition(&'t Value),
    EmptyLoop,
}

impl fmt::Display for Exclusion<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Condition(condition) => {
                write!(out, "`{}` is false", condition.to_string().trim())
            }
            Self::EmptyLoop => out.write_str("the loop is empty"),
        }
    }
}

/// The selector that excludes the host of `vars`, if any. Lookups are not run.
pub(crate) fn exclusion<'t>(
    task: &'t Task,
    vars: &HostVars,
    templar: &Templar,
) -> Option<Exclusion<'t>> {
    let vars = vars.files_only();
    let scope = |vars: HostVars| templar.for_selectors().scope(Arc::new(vars));
    let false_selector = |vars: HostVars| {
        let scope = scope(vars);
        let mut conditions = task.keywords.when.iter();
        let found = conditions.find(|condition| matches!(scope.condition(condition), Ok(false)));
        found.map(Exclusion::Condition)
    };
    let Some(looping) = &task.looping else {
        return false_selector(vars);
    };
    let Ok(items) = loop_variables(looping, &scope(vars.clone())) else {
        return false_selector(vars);
    };
    items.iter().try_fold(Exclusion::EmptyLoop, |_, item| {
        false_selector(vars.with_local(item))
    })
}
