//! Where a task runs: on its own host or on a delegate, whose variables then decide the connection.

use std::borrow::Cow;
use std::sync::Arc;

use gatewright_api::host::Environment;
use gatewright_api::{Failure, Property};
use gatewright_data::{Error, Map, Value};

use super::result::Cause;
use super::{Job, Prepared, TaskOutcome, keywords};
use crate::config::Settings;
use crate::connection::{self, Endpoint, Request, Setting, is_connection_variable};
use crate::playbook::{Keyword, Task};
use crate::runner::Workspace;
use crate::template::{Scope, Variables};
use crate::vars::HostVars;

#[derive(Clone)]
pub(super) struct Delegate {
    pub(super) name: Arc<str>,
    pub(super) vars: HostVars,
}

impl Delegate {
    /// `None` for a task that stays on `host`.
    fn of(task: &Task, host: &str, vars: &HostVars, scope: &Scope) -> Result<Option<Self>, Error> {
        let Some(written) = keywords::value(task, scope, Keyword::DelegateTo)? else {
            return Ok(None);
        };
        let refused = |what: &str| {
            Error::new(format!("`delegate_to` must name one host, but is {what}"))
                .remedy("give a host's name, or `omit` for the play's own host")
                .at(written.origin())
        };
        match written.as_str().map(str::trim) {
            None => Err(refused(written.type_name())),
            Some("") => Err(refused("empty")),
            Some(name) if name == host => Ok(None),
            Some(name) => Ok(Some(Self {
                name: name.into(),
                vars: vars.as_delegate(name)?,
            })),
        }
    }
}

/// The host that a task runs on, and everything that decides how it is reached.
pub(crate) struct Destination<'a> {
    pub(crate) name: Cow<'a, str>,
    /// That host's own variables.
    scope: Scope,
    keywords: connection::Keywords,
    is_implicit_localhost: bool,
    is_in_play: bool,
    settings: &'a Settings,
}

impl<'a> Destination<'a> {
    /// `vars` are those of the host to reach. `scope` renders the keywords, and is the play host's.
    fn new(
        workspace: &'a Workspace,
        task: &Task,
        name: &'a str,
        vars: &HostVars,
        scope: &Scope,
    ) -> Result<Self, Error> {
        Ok(Self {
            keywords: connection_keywords(task, scope)?,
            ..Self::of_host(workspace, name, vars)
        })
    }

    /// A host outside any task.
    pub(crate) fn of_host(
        workspace: &'a Workspace,
        name: impl Into<Cow<'a, str>>,
        vars: &HostVars,
    ) -> Self {
        Self {
            name: name.into(),
            scope: workspace.templar.scope(Arc::new(vars.clone())),
            keywords: connection::Keywords::default(),
            is_implicit_localhost: vars.is_implicit_localhost(),
            is_in_play: vars.is_in_play(),
            settings: &workspace.settings,
        }
    }

    /// Where `host` would run `task`, by what is known before a run.
    pub(crate) fn of_task(
        workspace: &'a Workspace,
        task: &Arc<Task>,
        host: &'a str,
        vars: &HostVars,
    ) -> Result<Self, Error> {
        let vars = vars.clone().in_task(task);
        let own = Self::of_host(workspace, host, &vars);
        let keywords = connection_keywords(task, &own.scope)?;
        let delegate = Delegate::of(task, host, &vars, &own.scope)?;
        let place = delegate.map_or(own, |delegate| {
            Self::of_host(workspace, delegate.name.to_string(), &delegate.vars)
        });
        Ok(Self { keywords, ..place })
    }

    fn request(&self) -> Request<'_> {
        Request {
            name: &self.name,
            scope: &self.scope,
            keywords: &self.keywords,
            is_implicit_localhost: self.is_implicit_localhost,
            is_delegate_outside_play: !self.is_in_play,
        }
    }

    pub(crate) fn endpoint(&self) -> Result<Endpoint, Error> {
        Endpoint::resolve(&self.request(), self.settings)
    }

    pub(crate) fn settings(&self) -> Result<Vec<Setting>, Error> {
        connection::explain(&self.request(), self.settings)
    }
}

/// A task's connection keywords, rendered.
pub(crate) fn connection_keywords(
    task: &Task,
    scope: &Scope,
) -> Result<connection::Keywords, Error> {
    let value = |keyword| keywords::value(task, scope, keyword);
    Ok(connection::Keywords {
        connection: value(Keyword::Connection)?,
        play_connection: value(Keyword::PlayConnection)?,
        remote_user: value(Keyword::RemoteUser)?,
        port: value(Keyword::Port)?,
        escalate: value(Keyword::Become)?,
        become_user: value(Keyword::BecomeUser)?,
        become_method: value(Keyword::BecomeMethod)?,
        become_exe: value(Keyword::BecomeExe)?,
        become_flags: value(Keyword::BecomeFlags)?,
    })
}

impl Job {
    /// The scope in which a task's own text is rendered.
    pub(super) fn scope(&self, vars: &HostVars) -> Scope {
        self.scope_on(vars, None)
    }

    /// As in Ansible, unset variables such as `ansible_host` fall back to those of the target host.
    pub(super) fn scope_on(&self, vars: &HostVars, delegate: Option<&Delegate>) -> Scope {
        let (runner, task) = (Arc::clone(&self.runner), Arc::clone(&self.task));
        let name = Arc::clone(delegate.map_or(&self.name, |delegate| &delegate.name));
        let used = delegate.map_or(vars, |delegate| &delegate.vars);
        let is_implicit = used.is_implicit_localhost();
        let name = if is_implicit {
            "127.0.0.1".into()
        } else {
            name
        };
        let play_host = Arc::clone(&self.name);
        let delegate_name = delegate.map(|delegate| Arc::clone(&delegate.name));
        let delegate = delegate.map(|delegate| Arc::new(delegate.vars.clone()));
        let fallback = move |wanted: &str| -> Option<Value> {
            let wanted = wanted.strip_prefix("ansible_")?;
            let wanted = wanted.strip_prefix("ssh_").unwrap_or(wanted);
            let settings = &runner.workspace.settings;
            let written = |keyword| {
                task.keywords
                    .values(keyword)
                    .find(|value| !value.is_template())
                    .cloned()
            };
            let unset = match wanted {
                "host" => Some(Arc::clone(&name).into()),
                "user" => {
                    written(Keyword::RemoteUser).or(settings.remote_user.as_deref().map(Into::into))
                }
                "port" => written(Keyword::Port)
                    .or(settings.remote_port.map(|port| i64::from(port).into())),
                "connection" => written(Keyword::Connection)
                    .or(written(Keyword::PlayConnection))
                    .or(Some(settings.transport.as_str().into())),
                "delegated_vars" => {
                    let (delegate_name, vars) = delegate_name.as_ref().zip(delegate.as_ref())?;
                    return Some(delegated_vars(delegate_name, &name, vars, &play_host));
                }
                "pipelining" => Some(false.into()),
                "shell_executable" => Some("/bin/sh".into()),
                "timeout" => Some((settings.timeout.as_secs() as usize).into()),
                _ => return None,
            };
            let theirs = delegate
                .clone()
                .map(|vars| runner.workspace.templar.scope(vars as Arc<dyn Variables>));
            theirs
                .and_then(|scope| scope.variable(&format!("ansible_{wanted}")).ok()?)
                .or(unset)
        };
        self.runner
            .workspace
            .templar
            .scope(Arc::new(vars.with_fallback(Arc::new(fallback))))
    }

    pub(super) fn delegate(
        &self,
        vars: &HostVars,
        scope: &Scope,
    ) -> Result<Option<Delegate>, Error> {
        Delegate::of(&self.task, &self.name, vars, scope)
    }

    pub(super) fn endpoint(
        &self,
        name: &str,
        vars: &HostVars,
        scope: &Scope,
    ) -> Result<Endpoint, Error> {
        Destination::new(&self.runner.workspace, &self.task, name, vars, scope)?.endpoint()
    }

    /// After a refused login or `become` the module has not run, so `failed_when` does not apply.
    pub(super) fn outcome_of(&self, failure: Failure, prepared: &Prepared) -> TaskOutcome {
        let blamed = failure.blamed_parameter();
        let Some(blamed) = blamed.filter(|name| is_connection_variable(name)) else {
            return failure.into();
        };
        let places = self.origins_of(blamed, prepared);
        let failure = match failure.error().remedy.clone() {
            Some(remedy) if !places.is_empty() => {
                failure.remedy(format!("{remedy} ({})", places.join(", ")))
            }
            _ => failure,
        };
        let mut outcome = TaskOutcome::from(failure);
        if !outcome.nothing_was_sent() {
            outcome.cause = Some(Cause::InvalidTask);
        }
        outcome
    }

    /// Where the connection setting behind `variable` was set.
    fn origins_of(&self, variable: &str, prepared: &Prepared) -> Vec<String> {
        // When a task uses two hosts, either one's setting could be the cause.
        if (prepared.placement.iter()).any(|place| place.play_host.is_some()) {
            return Vec::new();
        }
        let (name, vars) = match &prepared.delegate {
            Some(delegate) => (&delegate.name, &delegate.vars),
            None => (&self.name, &prepared.vars),
        };
        let workspace = &self.runner.workspace;
        let settings = Destination::new(workspace, &self.task, name, vars, &prepared.scope)
            .and_then(|destination| destination.settings())
            .unwrap_or_default();
        settings
            .iter()
            .filter(|setting| setting.is_made_by(variable))
            .filter_map(|setting| Some(setting.provenance.as_ref()?.to_string()))
            .collect()
    }

    pub(super) fn environment(&self, scope: &Scope) -> Result<Environment, Error> {
        let mut environment = Environment::new();
        for written in &self.task.keywords.environment {
            let rendered = match scope.render(written) {
                // A play's `environment` often reads the facts that this task is to gather.
                Err(error) if error.undefined && self.task.action.has(Property::GathersFacts) => {
                    defined_entries(written, scope)
                }
                rendered => rendered?,
            };
            let entries = crate::playbook::one_or_many(&rendered);
            for entry in entries.iter().filter(|entry| entry.is_truthy()) {
                let Some(map) = entry.as_map() else {
                    let kind = entry.type_name();
                    let warning = format!("`environment` is skipped: it is {kind}, not a mapping");
                    let warning = Error::new(warning).remedy("write `NAME: value` lines");
                    self.runner.warn(warning.at(written.origin()));
                    continue;
                };
                environment.extend(
                    map.iter()
                        .map(|(name, value)| (name.to_string(), value.to_string())),
                );
            }
        }
        Ok(environment)
    }

    pub(crate) async fn reset_connection(self) -> Result<(), Error> {
        let endpoint = self.endpoint(&self.name, &self.vars, &self.scope(&self.vars))?;
        self.runner
            .pool
            .host(&endpoint, Environment::new())
            .reset()
            .await;
        Ok(())
    }
}

/// The entries of a mapping that can be rendered.
fn defined_entries(written: &Value, scope: &Scope) -> Value {
    let render = |(name, value): (&Value, &Value)| {
        let rendered = scope.render(value).ok().filter(|it| !it.is_omit())?;
        Some((name.clone(), rendered))
    };
    let entries = written.as_map().into_iter().flatten();
    entries.filter_map(render).collect::<Map>().into()
}

/// `ansible_delegated_vars`: the delegate's variables under its name.
fn delegated_vars(name: &str, address: &str, vars: &HostVars, play_host: &str) -> Value {
    let mut all = Map::from_iter([("ansible_host", address)]);
    let names = vars.names().into_iter();
    all.extend(names.filter_map(|name| Some((Arc::clone(&name), vars.get(&name)?))));
    // As in Ansible, this one variable stays the play host's.
    all.insert("inventory_hostname", play_host);
    Map::from_iter([(name, all)]).into()
}
