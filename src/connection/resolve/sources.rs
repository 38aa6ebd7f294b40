//! Finds a setting: a variable beats a keyword, which beats what is configured.

use std::cell::RefCell;

use gatewright_api::MASK;
use gatewright_data::{Error, Value};

use super::settings::{Spec, spec_of};
use super::value::SettingValue;
use crate::config::{Provenance, Settings};
use crate::template::Scope;

/// A setting as it was resolved, and where it comes from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Setting {
    pub(crate) name: &'static str,
    /// Masked, if it is a secret.
    pub(crate) value: String,
    /// `None` for a default.
    pub(crate) provenance: Option<Provenance>,
}

impl Setting {
    /// Whether `variable` is one of those that make this setting.
    pub(crate) fn is_made_by(&self, variable: &str) -> bool {
        match spec_of(variable) {
            Some(spec) => spec.name == self.name,
            None => (self.provenance.iter()).any(|provenance| provenance.name == variable),
        }
    }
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

    pub(super) fn variable(
        &self,
        name: &'static str,
    ) -> Result<Option<SettingValue<'static>>, Error> {
        let value = self.scope.variable(name).map_err(|fault| {
            let cause = Error::from(fault);
            Error {
                message: format!("cannot render `{name}`: {}", cause.message),
                ..cause
            }
        })?;
        Ok(value.and_then(|value| SettingValue::new(name, value)))
    }

    /// [`Sources::find`] for a setting that has no keyword.
    pub(super) fn get(&self, spec: &Spec) -> Result<Option<SettingValue<'static>>, Error> {
        self.find(spec, ("", &None))
    }

    pub(super) fn find(
        &self,
        spec: &Spec,
        (keyword, given): (&'static str, &Option<Value>),
    ) -> Result<Option<SettingValue<'static>>, Error> {
        let shown = |found: &SettingValue<'_>| {
            if spec.is_secret {
                MASK.to_owned()
            } else {
                found.value.to_string()
            }
        };
        for name in spec.variables {
            if let Some(found) = self.variable(name)? {
                self.note(spec.name, &found, || shown(&found));
                return Ok(Some(found));
            }
        }
        if let Some(found) = given
            .clone()
            .and_then(|value| SettingValue::new(keyword, value))
        {
            self.note(spec.name, &found, || shown(&found));
            return Ok(Some(found));
        }
        let found = SettingValue::new(spec.name, (spec.configured)(self.settings));
        if let Some(found) = &found {
            self.write(|| Setting {
                name: spec.name,
                value: shown(found),
                provenance: self.settings.provenance.get(spec.key).cloned(),
            });
        }
        Ok(found)
    }

    /// Records a setting that comes from a variable or a keyword.
    pub(super) fn note(
        &self,
        name: &'static str,
        found: &SettingValue<'_>,
        value: impl FnOnce() -> String,
    ) {
        self.write(|| Setting {
            name,
            value: value(),
            provenance: Some(Provenance {
                name: found.name.to_owned(),
                origin: found.value.origin().cloned(),
            }),
        });
    }

    /// Records what applies to a setting that nothing has made.
    pub(super) fn note_default(&self, spec: &Spec, value: &str) {
        self.write(|| Setting {
            name: spec.name,
            value: value.to_owned(),
            provenance: None,
        });
    }

    /// [`Sources::find`], where `default` says what applies to an unset setting.
    pub(super) fn find_or_note(
        &self,
        spec: &Spec,
        keyword: (&'static str, &Option<Value>),
        default: &str,
    ) -> Result<Option<SettingValue<'static>>, Error> {
        let found = self.find(spec, keyword)?;
        if found.is_none() {
            self.note_default(spec, default);
        }
        Ok(found)
    }

    fn write(&self, setting: impl FnOnce() -> Setting) {
        if let Some(record) = &self.record {
            record.borrow_mut().push(setting());
        }
    }
}
