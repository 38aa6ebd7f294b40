//! Calling a module that is written in Python.

use std::sync::Arc;
use std::time::Duration;

use gatewright_api::{Called, Context};

use super::execute::within;
use super::prepare::Placement;
use super::{Job, Prepared, TaskOutcome};
use crate::bridge::{Call, PythonModule};

impl Job {
    pub(super) async fn call_python(
        &self,
        module: &PythonModule,
        prepared: &Prepared,
        placement: &Placement,
        context: &Context,
    ) -> Result<Called, Box<TaskOutcome>> {
        let workspace = &self.runner.workspace;
        let target = prepared
            .delegate
            .as_ref()
            .map_or(&prepared.vars, |delegate| &delegate.vars);
        let interpreter = workspace
            .templar
            .scope(Arc::new(target.clone()))
            .variable("ansible_python_interpreter");
        let interpreter = interpreter.map_err(|error| Box::new(error.into()))?;
        let background = self.background(prepared, context)?;
        let call = Call {
            arguments: &prepared.arguments,
            interpreter: interpreter
                .filter(|it| !it.is_null())
                .map(|it| it.to_string()),
            is_implicit_localhost: target.is_implicit_localhost(),
            is_ordinary_user: placement.endpoint.becomes_ordinary_user(),
            no_log: self.has_no_log(&prepared.scope),
            job_limit: background
                .filter(|(_, poll)| poll.is_zero())
                .map(|(limit, _)| limit),
        };
        let running = module.call(&call, &workspace.loader.plugins.content, context);
        match background {
            None | Some((_, Duration::ZERO)) => Ok(running.await),
            Some((limit, _)) => within(limit, running).await,
        }
    }
}
