//! The files and variables that a playbook's task gives to its module.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use gatewright_api::{TaskFiles, TaskVariables, TemplateOptions};
use gatewright_data::{Error, Value};

use super::{Job, Prepared};
use crate::files;
use crate::playbook::Task;
use crate::runner::Runner;
use crate::runner::run_once::Trace;
use crate::template::Scope;
use crate::vars::HostVars;

pub(super) struct PlaybookFiles {
    runner: Arc<Runner>,
    task: Arc<Task>,
    scope: Scope,
    trace: Option<Arc<Trace>>,
}

impl PlaybookFiles {
    pub(super) fn new(job: &Job, prepared: &Prepared) -> Self {
        Self {
            runner: Arc::clone(&job.runner),
            task: Arc::clone(&job.task),
            scope: prepared.scope.clone(),
            trace: job.trace.clone(),
        }
    }
}

impl TaskFiles for PlaybookFiles {
    fn find(&self, folder: &str, name: &str) -> Result<PathBuf, Error> {
        files::find(&self.task.site.search_path(), folder, name)
    }

    fn base_folder(&self) -> PathBuf {
        self.task.site.playbook_folder().to_owned()
    }

    fn decrypted(&self, path: &Path) -> Result<Option<Vec<u8>>, Error> {
        files::is_encrypted(path)?
            .then(|| self.runner.workspace.files.bytes(path))
            .transpose()
    }

    fn render(&self, path: &Path, options: &TemplateOptions) -> Result<String, Error> {
        let text = self.scope.render_file(path, options);
        if let Some(trace) = &self.trace {
            trace.end_module_input()?;
        }
        self.runner.workspace.store.check()?;
        Ok(text?)
    }
}

pub(super) struct PlaybookVariables {
    scope: Scope,
    /// The variables of the host that the task runs on.
    target: HostVars,
}

impl PlaybookVariables {
    pub(super) fn new(prepared: &Prepared) -> Self {
        let delegate = prepared.delegate.as_ref();
        Self {
            scope: prepared.scope.clone(),
            target: delegate.map_or(&prepared.vars, |it| &it.vars).clone(),
        }
    }
}

impl TaskVariables for PlaybookVariables {
    fn variable(&self, name: &str) -> Result<Option<Value>, Error> {
        Ok(self.scope.variable(name)?)
    }

    fn fact(&self, name: &str) -> Option<Value> {
        self.target.fact(name)
    }
}
