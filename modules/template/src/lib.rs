//! Jinja as Ansible runs it: lazy, recursive, and giving values rather than only text.
//!
//! `engine` is the one place that knows minijinja. Everything else works on a `Term`, which is a
//! value while a template is using it.

mod arguments;
mod catalogue;
mod condition;
mod crypt;
mod derived;
mod engine;
mod error;
mod file;
mod filters;
mod format;
mod functions;
mod limits;
mod lookups;
mod methods;
mod network;
mod outside;
mod plugins;
mod predicates;
mod python;
mod random;
mod reads;
mod scope;
mod templar;
mod term;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::Arc;

use gatewright_data::{Error, Map, Value};

pub use self::engine::inspect;
pub use self::functions::is_global;
pub use self::lookups::works_offline;

pub use self::error::TemplateError;
pub use self::outside::Outside;
pub use self::plugins::{Answerer, PluginKind, PythonPlugins, Question};
pub use self::scope::Scope;
pub use self::templar::Templar;

/// The variables of one host, at one task.
pub trait Variables: Send + Sync {
    /// A variable as it was written. Its templates are rendered when they are read.
    fn get(&self, name: &str) -> Option<Value>;
    fn names(&self) -> Vec<Arc<str>>;
    /// `hostvars[name]`.
    fn host(&self, name: &str) -> Option<Arc<dyn Variables>>;
    /// The list of `hostvars`' keys.
    fn host_names(&self) -> Value;
    /// A number that grows when `hostvars` changes.
    fn hostvars_version(&self) -> u64 {
        0
    }
    /// Whether `hostvars` surely has the same hosts as at that version, with the same `names`.
    fn is_hostvars_unchanged(&self, _version: u64, _names: &[&str]) -> bool {
        false
    }
    /// The names of the hosts that a pattern selects.
    fn hosts_matching(&self, _pattern: &str) -> Result<Vec<Value>, Error> {
        Err(Error::new("the inventory is not known at this place"))
    }
    /// The folders in which lookups find files.
    fn search_path(&self) -> Vec<PathBuf>;
    /// The folders in which `include`, `import` and `extends` find templates.
    fn include_path(&self) -> Vec<PathBuf> {
        self.search_path()
    }
    fn playbook_folder(&self) -> Option<PathBuf> {
        self.search_path().pop()
    }
    /// Where `first_found` looks first: `templates` or `vars` if the task's action has
    /// `template` or `var` in its name.
    fn file_folder(&self) -> &'static str {
        "files"
    }
    /// Asked with its short name before a lookup runs. A refused lookup is undefined.
    fn allows_lookup(&self, _name: &str) -> bool {
        true
    }
    /// Called when a template reads something other than a variable.
    fn on_outside_read(&self, _outside: Outside) {}
    /// Called when a template's result depends on which variables there are.
    fn on_listing(&self) {}
    /// Called when a template fails because `mapping` lacks a key.
    fn on_missing_key(&self, _mapping: &Arc<Map>) {}
}

/// Where a template was written, which decides what a backslash means.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Syntax {
    /// Text in a playbook or a variable.
    Inline,
    /// A bare expression, as in `when`.
    Expression,
    File,
}

/// A name, and the line of the template (from 1) that has it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Use {
    pub name: String,
    pub line: usize,
    /// Inside a statement or a choice, and so perhaps never evaluated.
    pub is_in_branch: bool,
}

/// What a template refers to. Its own variables and the built-in functions are left out.
#[derive(Debug, Clone, Default)]
pub struct Uses {
    pub variables: Vec<Use>,
    pub filters: Vec<Use>,
    pub tests: Vec<Use>,
    pub lookups: Vec<Use>,
    /// The expressions that name other template files; `(...)` for one that is not a plain one.
    pub templates: Vec<Use>,
    /// Also true for one whose name is computed, which `lookups` lacks.
    has_lookup: bool,
    /// Whether the text is a condition whose outermost operator is `and`, `or` or `not`.
    is_logic: bool,
}
