//! The playbook's side of a module's context.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use gatewright_api::{Author, TemplateOptions};
use gatewright_data::{Error, Value};

use super::{Job, Prepared};
use crate::files;
use crate::playbook::Task;
use crate::runner::Runner;
use crate::runner::events::Event;
use crate::runner::run_once::Trace;
use crate::template::Scope;
use crate::vars::HostVars;

pub(super) struct TaskAuthor {
    runner: Arc<Runner>,
    task: Arc<Task>,
    host: Arc<str>,
    scope: Scope,
    /// The variables of the host that the task runs on.
    target: HostVars,
    trace: Option<Arc<Trace>>,
}

impl TaskAuthor {
    pub(super) fn new(job: &Job, prepared: &Prepared) -> Self {
        Self {
            runner: Arc::clone(&job.runner),
            task: Arc::clone(&job.task),
            host: Arc::clone(&job.name),
            trace: job.trace.clone(),
            scope: prepared.scope.clone(),
            target: prepared
                .delegate
                .as_ref()
                .map_or(&prepared.vars, |delegate| &delegate.vars)
                .clone(),
        }
    }
}

impl Author for TaskAuthor {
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

    fn variable(&self, name: &str) -> Result<Option<Value>, Error> {
        Ok(self.scope.variable(name)?)
    }

    fn fact(&self, name: &str) -> Option<Value> {
        self.target.fact(name)
    }

    fn ask(&self, prompt: &str, echo: bool) -> Option<String> {
        self.runner.reporter.ask(prompt, echo)
    }

    fn waiting(&self, reason: Option<String>) {
        self.runner.report(Event::Waiting {
            host: Arc::clone(&self.host),
            reason,
        });
    }

    fn keeps_result(&self) -> bool {
        self.task.register.is_some()
    }

    fn request(&self, line: String) {
        if self.runner.workspace.settings.verbosity >= 3 {
            let host = Arc::clone(&self.host);
            self.runner.report(Event::Request { host, line });
        }
    }
}
