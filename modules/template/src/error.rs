//! Why a template gave no value.

use std::fmt;
use std::sync::Arc;

use gatewright_data::{Error, Origin};

use super::term::Dict;

pub(super) type Result<T> = std::result::Result<T, EvalError>;

/// A failed template, as the rest of the program sees it.
#[derive(Debug, Clone)]
pub struct TemplateError {
    pub error: Error,
    /// Whether the cause is something undefined, which some keywords ignore.
    pub undefined: bool,
}

impl From<TemplateError> for Error {
    fn from(failure: TemplateError) -> Self {
        failure.error
    }
}

impl From<Error> for TemplateError {
    fn from(error: Error) -> Self {
        Self {
            error,
            undefined: false,
        }
    }
}

/// A failure inside a template, where `default` may yet catch it.
#[derive(Clone)]
pub(super) struct EvalError(Arc<Details>);

#[derive(Clone)]
struct Details {
    error: Error,
    undefined: bool,
    /// A missing name and where it was looked up. Near names are costly, so they wait for a report.
    missing_key: Option<(String, Dict)>,
}

impl EvalError {
    pub(super) fn new(message: impl Into<String>) -> Self {
        Error::new(message).into()
    }

    pub(super) fn undefined(message: impl Into<String>) -> Self {
        Self::new(message).edit(|details| details.undefined = true)
    }

    pub(super) fn with_missing_key(self, name: String, holder: Dict) -> Self {
        self.edit(|details| details.missing_key = Some((name, holder)))
    }

    pub(super) fn remedy(self, remedy: impl Into<String>) -> Self {
        self.edit(|details| details.error.remedy = Some(remedy.into()))
    }

    /// Names the place, unless a more exact one is already known.
    pub(super) fn at(self, origin: Option<&Origin>) -> Self {
        if self.0.error.origin.is_some() || origin.is_none() {
            return self;
        }
        self.edit(|details| details.error.origin = origin.cloned())
    }

    /// Says which plug-in failed, unless the failure is that of a variable that it read.
    pub(super) fn in_plugin(self, kind: &str, name: &str) -> Self {
        if self.is_undefined() || self.0.error.origin.is_some() {
            return self;
        }
        let message = format!("the {kind} `{name}` failed: {self}");
        self.edit(|details| details.error.message = message)
    }

    pub(super) fn is_undefined(&self) -> bool {
        self.0.undefined
    }

    fn edit(mut self, change: impl FnOnce(&mut Details)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }
}

impl From<Error> for EvalError {
    fn from(error: Error) -> Self {
        Self(Arc::new(Details {
            error,
            undefined: false,
            missing_key: None,
        }))
    }
}

impl From<EvalError> for TemplateError {
    fn from(failure: EvalError) -> Self {
        let Details {
            mut error,
            undefined,
            missing_key,
        } = Arc::unwrap_or_clone(failure.0);
        if undefined && error.remedy.is_none() {
            error = error.remedy("define it, or give it a fallback with `| default(...)`");
        }
        if let Some((name, holder)) = missing_key {
            holder.report_missing_key();
            let keys = holder.keys();
            error = error.suggest(&name, keys.iter().filter_map(|key| key.as_str()));
        }
        Self { error, undefined }
    }
}

impl fmt::Display for EvalError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.error.message)
    }
}

impl fmt::Debug for EvalError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.error.fmt(out)
    }
}

impl std::error::Error for EvalError {}
