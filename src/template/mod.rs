//! Jinja as Ansible runs it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use gatewright_api::TemplateOptions;
use gatewright_data::{Error, Value};

use crate::config::Settings;
use crate::files::Files;

/// The variables of one host, at one task.
pub(crate) trait Variables: Send + Sync {
    /// A variable as it was written. Its templates are rendered when they are read.
    fn get(&self, name: &str) -> Option<Value>;
    fn names(&self) -> Vec<Arc<str>>;
    /// `hostvars[name]`.
    fn host(&self, name: &str) -> Option<Arc<dyn Variables>>;
    /// The list of `hostvars`' keys.
    fn host_names(&self) -> Value;
    /// The folders in which lookups and includes find files.
    fn search_path(&self) -> Vec<PathBuf>;
    /// Called with its short name before a lookup runs.
    fn on_lookup(&self, _name: &str) {}
}

#[derive(Debug, Clone)]
pub(crate) struct Fault {
    pub(crate) error: Error,
    pub(crate) undefined: bool,
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        fault.error
    }
}

pub(crate) struct Templar;

impl Templar {
    pub(crate) fn new(_: Arc<Files>, _: Arc<Settings>) -> Arc<Self> {
        Arc::new(Self)
    }

    pub(crate) fn take_warnings(&self) -> Vec<Error> {
        Vec::new()
    }

    pub(crate) fn scope(self: &Arc<Self>, variables: Arc<dyn Variables>) -> Scope {
        Scope(variables)
    }
}

#[derive(Clone)]
pub(crate) struct Scope(Arc<dyn Variables>);

fn unbuilt<T>() -> Result<T, Fault> {
    Err(Fault {
        error: Error::new("templates are not built yet"),
        undefined: false,
    })
}

impl Scope {
    pub(crate) fn render(&self, value: &Value) -> Result<Value, Fault> {
        if value.is_template() {
            unbuilt()
        } else {
            Ok(value.clone())
        }
    }

    pub(crate) fn variable(&self, name: &str) -> Result<Option<Value>, Fault> {
        self.0.get(name).map(|raw| self.render(&raw)).transpose()
    }

    pub(crate) fn evaluate(&self, _expression: &Value) -> Result<Value, Fault> {
        unbuilt()
    }

    pub(crate) fn condition(&self, _condition: &Value) -> Result<bool, Fault> {
        unbuilt()
    }

    pub(crate) fn render_file(&self, _: &Path, _: &TemplateOptions) -> Result<String, Fault> {
        unbuilt()
    }

    pub(crate) fn query(&self, _lookup: &str, _terms: &Value) -> Result<Vec<Value>, Fault> {
        unbuilt()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Syntax {
    Inline,
    Expression,
    File,
}

/// A name, and the line of the template (from 1) that has it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Use {
    pub(crate) name: String,
    pub(crate) line: usize,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Uses {
    pub(crate) variables: Vec<Use>,
    pub(crate) filters: Vec<Use>,
    pub(crate) tests: Vec<Use>,
    pub(crate) lookups: Vec<Use>,
}

pub(crate) fn inspect(_text: &str, _: Syntax) -> Result<Uses, Error> {
    Ok(unbuilt()?)
}

pub(crate) fn has_filter(_name: &str) -> bool {
    false
}

pub(crate) fn has_test(_name: &str) -> bool {
    false
}

pub(crate) fn has_lookup(_name: &str) -> bool {
    false
}
