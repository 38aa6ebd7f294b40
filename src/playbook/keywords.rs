//! The keywords that plays, roles, blocks and imports pass down to their tasks.

use std::sync::Arc;

use gatewright_data::{Error, Kind, Map, Value};

use super::{mapping, one_or_many};

/// A keyword of which the innermost value wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Keyword {
    AnyErrorsFatal,
    Become,
    BecomeExe,
    BecomeFlags,
    BecomeMethod,
    BecomeUser,
    CheckMode,
    Connection,
    DelegateFacts,
    DelegateTo,
    Diff,
    IgnoreErrors,
    IgnoreUnreachable,
    NoLog,
    Notify,
    /// `connection` written on the play, which does not cover delegates outside it.
    PlayConnection,
    Port,
    RemoteUser,
    RunOnce,
    Throttle,
    Timeout,
}

const SINGLE: [(&str, Keyword); 20] = [
    ("any_errors_fatal", Keyword::AnyErrorsFatal),
    ("become", Keyword::Become),
    ("become_exe", Keyword::BecomeExe),
    ("become_flags", Keyword::BecomeFlags),
    ("become_method", Keyword::BecomeMethod),
    ("become_user", Keyword::BecomeUser),
    ("check_mode", Keyword::CheckMode),
    ("connection", Keyword::Connection),
    ("delegate_facts", Keyword::DelegateFacts),
    ("delegate_to", Keyword::DelegateTo),
    ("diff", Keyword::Diff),
    ("ignore_errors", Keyword::IgnoreErrors),
    ("ignore_unreachable", Keyword::IgnoreUnreachable),
    ("no_log", Keyword::NoLog),
    ("notify", Keyword::Notify),
    ("port", Keyword::Port),
    ("remote_user", Keyword::RemoteUser),
    ("run_once", Keyword::RunOnce),
    ("throttle", Keyword::Throttle),
    ("timeout", Keyword::Timeout),
];

const ACCUMULATING: [&str; 7] = [
    "collections",
    "debugger",
    "environment",
    "module_defaults",
    "tags",
    "vars",
    "when",
];

impl Keyword {
    pub(crate) fn name(self) -> &'static str {
        let entry = SINGLE.iter().find(|(_, keyword)| *keyword == self);
        entry.map_or("connection", |(name, _)| name)
    }
}

/// Everything that a task inherits, with its own on top. Each list runs from outermost to innermost.
#[derive(Debug, Clone, Default)]
pub(crate) struct Keywords {
    single: Vec<(Keyword, Value)>,
    pub(crate) when: Vec<Value>,
    pub(crate) tags: Vec<String>,
    pub(crate) environment: Vec<Value>,
    pub(super) module_defaults: Map,
    pub(super) collections: Vec<String>,
    /// `vars` of blocks, imports and tasks.
    pub(crate) vars: Vec<Arc<Map>>,
    /// `vars` and loop items of includes. They take precedence over `set_fact`.
    pub(crate) include_vars: Vec<Arc<Map>>,
}

impl Keywords {
    pub(super) fn names() -> impl Iterator<Item = &'static str> + Clone {
        SINGLE.iter().map(|(name, _)| *name).chain(ACCUMULATING)
    }

    /// The keyword's values, innermost first. If one is `omit`, the next applies.
    pub(crate) fn values(&self, wanted: Keyword) -> impl Iterator<Item = &Value> {
        let given = self
            .single
            .iter()
            .rev()
            .filter(move |(keyword, _)| *keyword == wanted);
        given.map(|(_, value)| value)
    }

    /// The values of all keywords but `when`, `tags` and `vars`.
    pub(crate) fn all_values(&self) -> impl Iterator<Item = &Value> {
        let single = self.single.iter().map(|(_, value)| value);
        single.chain(&self.environment)
    }

    pub(super) fn set(&mut self, keyword: Keyword, value: Value) {
        if !value.is_null() {
            self.single.push((keyword, value));
        }
    }

    /// Adds one keyword, and returns false for any other key. `tags` are rendered and added
    /// elsewhere.
    pub(super) fn take(&mut self, key: &Value, value: &Value) -> Result<bool, Error> {
        let name = key.as_str().unwrap_or_default();
        if let Some((_, keyword)) = SINGLE.iter().find(|(known, _)| *known == name) {
            self.set(*keyword, value.clone());
            return Ok(true);
        }
        let entries = one_or_many(value);
        match name {
            "when" => self.when.extend_from_slice(entries),
            "environment" => self.environment.extend_from_slice(entries),
            "collections" => self
                .collections
                .extend(entries.iter().map(Value::to_string)),
            "vars" => self.vars.extend(variables(value)?),
            "module_defaults" => {
                for entry in entries {
                    for (name, arguments) in mapping(entry, "`module_defaults`")? {
                        // Moved to the end, so that the innermost spelling of a module is last.
                        self.module_defaults.retain(|known, _| known != name);
                        self.module_defaults.insert(name.clone(), arguments.clone());
                    }
                }
            }
            "debugger" if value.is_null() || value.as_str() == Some("never") => {}
            "debugger" => {
                return Err(Error::new("the task `debugger` is not supported")
                    .remedy("remove `debugger`, or set it to `never`")
                    .at(key.origin()));
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}

/// The content of `vars`: a mapping or, in older playbooks, a list of them.
pub(super) fn variables(value: &Value) -> Result<Vec<Arc<Map>>, Error> {
    let layer = |entry: &Value| match entry.kind() {
        Kind::Map(map) => Ok(Arc::clone(map)),
        _ => mapping(entry, "`vars`").map(|_| Arc::default()),
    };
    one_or_many(value).iter().map(layer).collect()
}
