//! Where a task runs: on its own host or on a delegate, whose variables then decide the connection.

use std::sync::Arc;

use gatewright_api::host::Environment;
use gatewright_data::{Error, Value};

use super::{Job, keywords};
use crate::connection::{self, Endpoint, Request};
use crate::playbook::{Keyword, Task};
use crate::template::{Scope, Variables};
use crate::vars::HostVars;

#[derive(Clone)]
pub(super) struct Delegate {
    pub(super) name: Arc<str>,
    pub(super) vars: HostVars,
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

    /// As in Ansible, `ansible_host` and its like fall back to those of the host that is used.
    pub(super) fn scope_on(&self, vars: &HostVars, delegate: Option<&Delegate>) -> Scope {
        let (runner, task) = (Arc::clone(&self.runner), Arc::clone(&self.task));
        let name = Arc::clone(delegate.map_or(&self.name, |delegate| &delegate.name));
        let used = delegate.map_or(vars, |delegate| &delegate.vars);
        let name = if used.is_implicit_localhost() {
            "127.0.0.1".into()
        } else {
            name
        };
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
        let Some(written) = keywords::value(&self.task, scope, Keyword::DelegateTo)? else {
            return Ok(None);
        };
        let Some(name) = written
            .as_str()
            .map(str::trim)
            .filter(|name| !name.is_empty())
        else {
            let what = if written.as_str().is_some() {
                "empty"
            } else {
                written.type_name()
            };
            return Err(
                Error::new(format!("`delegate_to` must name one host, but is {what}"))
                    .remedy("give a host's name, or `omit` for the play's own host")
                    .at(written.origin()),
            );
        };
        if *name == *self.name {
            return Ok(None);
        }
        Ok(Some(Delegate {
            name: name.into(),
            vars: vars.as_delegate(name)?,
        }))
    }

    /// `scope` renders the keywords, and is the play host's. `vars` are those of the host to reach.
    pub(super) fn endpoint(
        &self,
        name: &str,
        vars: &HostVars,
        scope: &Scope,
    ) -> Result<Endpoint, Error> {
        let workspace = &self.runner.workspace;
        let request = Request {
            name,
            scope: &workspace.templar.scope(Arc::new(vars.clone())),
            keywords: &connection_keywords(&self.task, scope)?,
            is_implicit_localhost: vars.is_implicit_localhost(),
            is_delegate_outside_play: !vars.is_in_play(),
        };
        Endpoint::resolve(&request, &workspace.settings)
    }

    pub(super) fn environment(&self, scope: &Scope) -> Result<Environment, Error> {
        let mut environment = Environment::new();
        for written in &self.task.keywords.environment {
            let rendered = match scope.render(written) {
                // A play's `environment` often reads the facts that this task is to gather.
                Err(fault) if fault.undefined && self.task.written.ends_with("gather_facts") => {
                    continue;
                }
                rendered => rendered?,
            };
            for entry in crate::playbook::one_or_many(&rendered) {
                let map = entry.as_map().ok_or_else(|| {
                    Error::new(format!(
                        "`environment` must be a mapping, not {}",
                        entry.type_name()
                    ))
                    .remedy("write `NAME: value` lines")
                    .at(written.origin())
                })?;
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
