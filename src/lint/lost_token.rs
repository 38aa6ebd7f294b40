//! Finds tokens that a server returns only once and that the playbook never stores.

use gatewright_api::spec::Shape;
use gatewright_data::{Error, Origin, Value};

use super::Linter;
use super::finding::{FindingKind, Reach, Reachability};
use super::visit::{Call, Visit};
use crate::playbook::Control;

/// A token that is lost at the end of the run, unless a later task stores it.
pub(super) struct UnstoredToken {
    registered_as: Option<String>,
    kept_by: &'static [&'static str],
    origin: Option<Origin>,
    reach: Reach,
}

impl Linter<'_> {
    /// `variables` are those that the task's arguments read.
    pub(super) fn check_tokens(&mut self, visit: &Visit<'_>, call: &Call, variables: &[String]) {
        if visit.reach.reachability == Reachability::Never {
            return;
        }
        self.unstored_tokens
            .retain(|token| !token.is_stored_by(visit, call, variables));
        let entry = call.action.entry();
        let kept_by = entry.map_or(&[][..], |entry| entry.about.secret_kept_by);
        let is_set = |name: &&str| call.arguments.get(name).is_some_and(Value::is_truthy);
        if call.is_complete && !kept_by.is_empty() && !kept_by.iter().any(is_set) {
            self.unstored_tokens.push(UnstoredToken {
                registered_as: visit.task.register.as_ref().map(Value::to_string),
                kept_by,
                origin: visit.task.origin.clone(),
                reach: visit.reach.clone(),
            });
        }
    }

    pub(super) fn report_unstored_tokens(&mut self) {
        for token in std::mem::take(&mut self.unstored_tokens) {
            let parameters = token.kept_by.join("` or `");
            let error = Error::new("the token is kept nowhere, and is given out only once").remedy(
                format!("set `{parameters}`, or register the result and store it"),
            );
            self.findings.add(
                FindingKind::LostToken,
                error.at(&token.origin),
                &token.reach,
            );
        }
    }
}

impl UnstoredToken {
    fn is_stored_by(&self, visit: &Visit<'_>, call: &Call, variables: &[String]) -> bool {
        let Some(name) = &self.registered_as else {
            return false;
        };
        // Logging in with a token does not store it, so secret parameters do not count.
        let mut written = visit.task.arguments.written();
        written.retain(|key, _| {
            let spec = call.action.entry().map(|entry| entry.spec());
            let parameter = spec.and_then(|spec| spec.parameter(key.as_str()?));
            !parameter.is_some_and(|it| matches!(it.shape, Shape::Secret))
        });
        let logs_in = written.len() < visit.task.arguments.written().len();
        let written = Value::from(written).to_string();
        // `hostvars[leader].NAME` and `debug: var=NAME` use it without reading a variable of that
        // name.
        let is_indirect =
            call.action.control() == Some(Control::Debug) || written.contains("hostvars");
        let is_named = super::has_word(&written, name);
        let is_read = variables.contains(name);
        is_named && (is_read || is_indirect) || is_read && !logs_in
    }
}
