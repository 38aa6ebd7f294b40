//! What templates need of the filters, tests and lookups that the user has in Python.

use gatewright_data::{Error, Map, Value};
use serde::Deserialize;

use crate::TemplateError;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum PluginKind {
    Filter,
    Test,
    Lookup,
}

impl PluginKind {
    pub const ALL: [Self; 3] = [Self::Filter, Self::Test, Self::Lookup];

    pub fn name(self) -> &'static str {
        match self {
            Self::Filter => "filter",
            Self::Test => "test",
            Self::Lookup => "lookup",
        }
    }

    pub fn folder_name(self) -> String {
        format!("{}_plugins", self.name())
    }
}

/// A running plug-in's request for variables. Without a host, it means the task's own.
#[derive(Deserialize)]
#[serde(tag = "ask", rename_all = "snake_case")]
pub enum Question {
    Hosts,
    Names { host: Option<String> },
    Variable { host: Option<String>, name: String },
}

pub type Answerer<'a> = &'a dyn Fn(Question) -> Result<Value, TemplateError>;

pub trait PythonPlugins: Send + Sync {
    /// Whether a plug-in in the user's folders overrides the built-in one.
    fn replaces(&self, kind: PluginKind, name: &str) -> Result<bool, Error>;

    /// Checks that Python has a plug-in. `unknown` is the error when there is no more specific one.
    fn check(&self, kind: PluginKind, name: &str, unknown: Error) -> Result<(), Error>;

    /// Runs a plug-in that [`Self::check`] has found. A filter's or test's subject comes first.
    fn run(
        &self,
        kind: PluginKind,
        name: &str,
        arguments: (Vec<Value>, Map),
        answer: Answerer<'_>,
    ) -> Result<Value, TemplateError>;

    /// What plug-ins have printed since the last call.
    fn take_printed(&self) -> Option<Error>;
}
