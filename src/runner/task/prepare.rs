//! Everything that is rendered for a task or item once its condition holds, before it runs.

use std::sync::Arc;
use std::time::Duration;

use gatewright_api::host::Environment;
use gatewright_api::{Mode, Property};
use gatewright_data::{Error, Map, Value};

use super::target::Delegate;
use super::{Handling, Job, TaskOutcome, keywords};
use crate::connection::Endpoint;
use crate::playbook::{Action, Control, Keyword};
use crate::runner::events::Verdict;
use crate::runner::run_once::Trace;
use crate::template::{Scope, TemplateError};
use crate::vars::{HostVars, Owner};

pub(crate) struct Prepared {
    pub(crate) action: Action,
    pub(crate) arguments: Map,
    pub(crate) vars: HostVars,
    pub(crate) scope: Scope,
    pub(crate) loop_vars: Arc<Map>,
    /// The delegate, under `delegate_facts`.
    pub(crate) facts_owner: Option<Owner>,
    pub(super) delegate: Option<Delegate>,
    /// `None` for the runner's own actions, which connect to nothing.
    pub(super) placement: Option<Placement>,
}

#[derive(PartialEq)]
pub(super) struct Placement {
    pub(super) endpoint: Endpoint,
    /// The play's own host, for a delegated module that uses both.
    pub(super) play_host: Option<Endpoint>,
    pub(super) environment: Environment,
    pub(super) mode: Mode,
    pub(super) diff: bool,
    pub(super) hides_data: bool,
    pub(super) timeout: Option<Duration>,
}

impl Prepared {
    /// Whether this item can be in one batch with `leader`.
    pub(super) fn can_join(&self, leader: &Self) -> bool {
        let runs_alone = |placement: &Placement| {
            // Local steps cost no round trip, and may change the files that later items read.
            let is_local_pipeline =
                self.action.has(Property::Pipelined) && placement.endpoint.is_local();
            placement.timeout.is_some() || is_local_pipeline
        };
        !self.placement.as_ref().is_some_and(runs_alone) && self.placement == leader.placement
    }
}

impl Job {
    pub(super) fn prepare(
        &self,
        vars: HostVars,
        loop_vars: Arc<Map>,
    ) -> Result<Prepared, TemplateError> {
        let mut scope = self.scope(&vars);
        let delegate = self.delegate(&vars, &scope)?;
        if delegate.is_some() {
            scope = self.scope_on(&vars, delegate.as_ref());
        }
        for keyword in [
            Keyword::NoLog,
            Keyword::IgnoreErrors,
            Keyword::IgnoreUnreachable,
        ] {
            // `ignore_errors` may read the task's own result, and is rendered again afterwards.
            if keyword == Keyword::NoLog || self.task.register.is_none() {
                keywords::switch(&self.task, &scope, keyword)?;
            }
        }
        self.traced(Trace::begin_step);
        let rendered = self.action(&scope);
        // Checked even if rendering failed, because a withheld variable may be undefined.
        self.check_module_input()?;
        let (action, arguments) = rendered?;
        let placement = match action {
            Action::Missing(error) => return Err(error.into()),
            Action::Module(_) | Action::Library(_) | Action::Python(_) => {
                Some(self.place(&action, &vars, &scope, delegate.as_ref())?)
            }
            _ => None,
        };
        self.check_module_input()?;
        let delegates_facts = keywords::switch(&self.task, &scope, Keyword::DelegateFacts)?;
        let receiver = delegate.as_ref().filter(|_| delegates_facts == Some(true));
        let facts_owner = receiver.map(|delegate| match delegate.vars.host_id() {
            Some(host) => Owner::Listed(host),
            None => Owner::Unlisted(Arc::clone(&delegate.name)),
        });
        self.runner.workspace.store.check()?;
        Ok(Prepared {
            action,
            arguments,
            vars,
            scope,
            loop_vars,
            facts_owner,
            delegate,
            placement,
        })
    }

    fn check_module_input(&self) -> Result<(), Error> {
        match &self.trace {
            Some(trace) if self.task.action.control().is_none() => trace.end_module_input(),
            _ => Ok(()),
        }
    }

    /// Renders `set_fact` arguments one at a time, to trace what each one reads.
    fn traced_facts(&self, trace: &Trace, scope: &Scope) -> Result<Map, TemplateError> {
        let mut facts = Map::new();
        for layer in self.task.arguments.checked()? {
            let alone = |(name, value): (&Value, &Value)| {
                Value::from(Map::from_iter([(name.clone(), value.clone())]))
            };
            let parts: Vec<_> = match layer.as_map() {
                Some(written) => written.iter().map(alone).collect(),
                None => vec![layer.clone()],
            };
            for part in parts {
                let rendered = arguments(&[part], &self.task.action, scope)?;
                trace.end_facts(&rendered);
                facts.overlay(&rendered);
            }
        }
        Ok(facts)
    }

    fn action(&self, scope: &Scope) -> Result<(Action, Map), TemplateError> {
        if let (Some(trace), Some(Control::SetFact)) = (&self.trace, self.task.action.control()) {
            return Ok((self.task.action.clone(), self.traced_facts(trace, scope)?));
        }
        let Action::Templated(name) = &self.task.action else {
            return Ok((
                self.task.action.clone(),
                arguments(self.task.arguments.checked()?, &self.task.action, scope)?,
            ));
        };
        let catalog = &self.runner.workspace.loader.catalog;
        let (action, written) = self
            .task
            .resolve(&scope.render(name)?.with_trust(false), catalog)?;
        let arguments = arguments(written.checked()?, &action, scope)?;
        Ok((action, arguments))
    }

    fn place(
        &self,
        action: &Action,
        vars: &HostVars,
        scope: &Scope,
        delegate: Option<&Delegate>,
    ) -> Result<Placement, Error> {
        let (runner, task) = (&self.runner, &self.task);
        let endpoint = match delegate {
            Some(delegate) => self.endpoint(&delegate.name, &delegate.vars, scope)?,
            None => self.endpoint(&self.name, vars, scope)?,
        };
        // A host delegated to itself is both source and target. Without a delegate, the controller
        // is one.
        let uses_both = action.has(Property::UsesPlayHost)
            && keywords::value(task, scope, Keyword::DelegateTo)?.is_some();
        let mode = match (
            keywords::switch(task, scope, Keyword::CheckMode)?,
            runner.options.check,
        ) {
            (Some(false), _) | (None, false) => Mode::Apply,
            (Some(true), false) => Mode::CheckTask,
            (_, true) => Mode::CheckRun,
        };
        let settings = &runner.workspace.settings;
        let timeout = keywords::number(task, scope, Keyword::Timeout)?
            .map(keywords::seconds)
            .or(settings.task_timeout);
        let diff = keywords::switch(task, scope, Keyword::Diff)?;
        Ok(Placement {
            endpoint,
            play_host: uses_both
                .then(|| self.endpoint(&self.name, vars, scope))
                .transpose()?,
            environment: self.environment(scope)?,
            mode,
            diff: diff.unwrap_or(settings.diff_always),
            hides_data: diff == Some(false) || self.has_no_log(scope),
            timeout: timeout.filter(|limit| !limit.is_zero()),
        })
    }

    /// An invalid `no_log` counts as true.
    pub(super) fn has_no_log(&self, scope: &Scope) -> bool {
        let given = keywords::switch(&self.task, scope, Keyword::NoLog).unwrap_or(Some(true));
        given.unwrap_or(self.runner.workspace.settings.no_log)
    }

    /// Applies `no_log`, `ignore_errors` and `ignore_unreachable`.
    pub(super) fn apply_result_keywords(
        &self,
        mut outcome: TaskOutcome,
        scope: &Scope,
    ) -> TaskOutcome {
        let switch = |keyword| keywords::switch(&self.task, scope, keyword);
        outcome.is_hidden |= self.has_no_log(scope);
        let ignores = match outcome.verdict {
            Verdict::Failed => switch(Keyword::IgnoreErrors),
            Verdict::Unreachable => switch(Keyword::IgnoreUnreachable),
            _ => Ok(None),
        };
        outcome.handling = match ignores {
            Ok(Some(true)) => Handling::Ignore,
            _ => Handling::FailHost,
        };
        if let Err(error) = ignores {
            outcome
                .warnings
                .push(format!("the failure is not ignored: {}", error.message));
        }
        outcome
    }
}

/// Arguments that an action renders itself, and so receives unrendered.
fn is_deferred(action: &Action, name: &str) -> bool {
    matches!(
        (action.control(), name),
        (
            Some(Control::Assert),
            "that" | "fail_msg" | "msg" | "success_msg"
        ) | (Some(Control::IncludeRole | Control::IncludeTasks), "apply")
            | (Some(Control::ValidateArgumentSpec), "argument_spec")
    )
}

fn arguments(layers: &[Value], action: &Action, scope: &Scope) -> Result<Map, TemplateError> {
    let mut arguments = Map::new();
    for layer in layers {
        let mut now = layer.clone();
        if let Some(written) = layer
            .as_map()
            .filter(|map| map.names().any(|name| is_deferred(action, name)))
        {
            let (later, rest): (Map, Map) = written
                .clone()
                .into_iter()
                .partition(|(key, _)| is_deferred(action, &key.to_string()));
            arguments.overlay(&later);
            now = rest.into();
        }
        let rendered = scope.render(&now)?;
        match rendered.as_map() {
            Some(map) => arguments.overlay(map),
            None if rendered.is_null() || rendered.is_omit() => {}
            None => {
                let error = Error::new(format!(
                    "the arguments must be a mapping, not {}",
                    rendered.type_name()
                ));
                return Err(error
                    .remedy("give a mapping, or `key=value` words")
                    .at(layer.origin())
                    .into());
            }
        }
    }
    Ok(arguments)
}
