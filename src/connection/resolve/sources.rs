//! Finds a setting: a variable beats a keyword, which beats what is configured.

use std::cell::RefCell;

use gatewright_api::MASK;
use gatewright_data::{Error, Value};

use super::found::Found;
use super::settings::Spec;
use crate::config::Settings;
use crate::template::Scope;

/// One line of `gatewright explain`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Setting {
    pub(crate) name: &'static str,
    /// Masked, if it is a secret.
    pub(crate) value: String,
    pub(crate) source: String,
}

pub(super) struct Sources<'a> {
    scope: &'a Scope,
    settings: &'a Settings,
    record: Option<RefCell<Vec<Setting>>>,
}

impl<'a> Sources<'a> {
    pub(super) fn new(scope: &'a Scope, settings: &'a Settings) -> Self {
        Self {
            scope,
            settings,
            record: None,
        }
    }

    pub(super) fn recording(mut self) -> Self {
        self.record = Some(RefCell::default());
        self
    }

    pub(super) fn into_record(self) -> Vec<Setting> {
        self.record.unwrap_or_default().into_inner()
    }

    pub(super) fn variable(&self, name: &'static str) -> Result<Option<Found<'static>>, Error> {
        let value = self.scope.variable(name).map_err(|fault| {
            let cause = Error::from(fault);
            Error {
                message: format!("cannot render `{name}`: {}", cause.message),
                ..cause
            }
        })?;
        Ok(value.and_then(|value| Found::new(name, value)))
    }

    /// [`Sources::find`] for a setting that has no keyword.
    pub(super) fn get(&self, spec: &Spec) -> Result<Option<Found<'static>>, Error> {
        self.find(spec, ("", &None))
    }

    pub(super) fn find(
        &self,
        spec: &Spec,
        (keyword, given): (&'static str, &Option<Value>),
    ) -> Result<Option<Found<'static>>, Error> {
        let shown = |found: &Found<'_>| match spec.is_secret {
            true => MASK.to_owned(),
            false => found.value.to_string(),
        };
        for name in spec.variables {
            if let Some(found) = self.variable(name)? {
                self.note(spec.name, &found, || shown(&found));
                return Ok(Some(found));
            }
        }
        if let Some(found) = given.clone().and_then(|value| Found::new(keyword, value)) {
            self.write(spec.name, || (shown(&found), placed("keyword", &found)));
            return Ok(Some(found));
        }
        let found = Found::new(spec.name, (spec.configured)(self.settings));
        if let Some(found) = &found {
            self.write(spec.name, || {
                let source = match found.value == (spec.configured)(&Settings::default()) {
                    true => "default",
                    false => "command line, environment or ansible.cfg",
                };
                (shown(found), source.to_owned())
            });
        }
        Ok(found)
    }

    /// Records a setting that comes from a variable.
    pub(super) fn note(
        &self,
        name: &'static str,
        found: &Found<'_>,
        value: impl FnOnce() -> String,
    ) {
        self.write(name, || (value(), placed("variable", found)));
    }

    fn write(&self, name: &'static str, value_and_source: impl FnOnce() -> (String, String)) {
        if let Some(record) = &self.record {
            let (value, source) = value_and_source();
            record.borrow_mut().push(Setting {
                name,
                value,
                source,
            });
        }
    }
}

fn placed(kind: &str, found: &Found<'_>) -> String {
    match found.value.origin() {
        Some(origin) => format!("{kind} {} at {origin}", found.name),
        None => format!("{kind} {}", found.name),
    }
}
