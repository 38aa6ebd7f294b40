//! Calls one module on this machine, with no playbook around it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use gatewright_api::{
    Caller, Context, Failure, Mode, Outcome, Run, Secrets, TaskFiles, TaskVariables,
    TemplateOptions,
};
use gatewright_data::{Error, Map, Value};

use crate::changes::{Purpose, Tracker};
use crate::connection::Pool;
use crate::files;
use crate::runner::events::{Event, Reporter, ReporterTerminal};

pub(super) struct Call {
    pub(super) mode: Mode,
    pub(super) tracker: Arc<Tracker>,
    pub(super) shows_diff: bool,
    pub(super) secrets: Secrets,
    /// Shows progress and answers prompts.
    pub(super) reporter: Option<Arc<dyn Reporter>>,
    pub(super) caller: Caller,
    /// Whether the caller is given the secrets in the result.
    pub(super) keeps_result: bool,
}

impl Call {
    pub(super) fn run(
        self,
        work: impl AsyncFnOnce(&Context) -> Result<Outcome, Failure>,
    ) -> Result<Outcome, Failure> {
        let tracker = Arc::clone(&self.tracker);
        let runtime = super::runtime()?;
        let reporter = self.reporter.clone();
        let notify = |notice: &str| {
            if let Some(reporter) = reporter {
                reporter.report(Event::Warning(Error::new(notice)));
            }
        };
        let result = runtime.block_on(async {
            let pool = Pool::new(self.secrets.clone());
            let context = Context {
                host: pool.controller(),
                play_host: None,
                controller: pool.controller(),
                run: Arc::new(Run::new(self.secrets.clone()).with_journal(tracker.clone())),
                mode: self.mode,
                diff: self.shows_diff,
                hides_data: false,
                host_name: "localhost".into(),
                files: Arc::new(NoPlaybook),
variables: Arc::new(NoPlaybook),
terminal: Arc::new(ReporterTerminal { reporter: self.reporter, host: "".into(), shows_requests: true }),
caller: self.caller,
keeps_result: self.keeps_result,
            task_number: None,
            };
            let result = tokio::select! {
                // Prefer the result of a module that delayed the signal until it finished.
                biased;
                result = work(&context) => result,
                _ = context.run.interruption(notify) => Err(Failure::new("the run was interrupted")),
            };
            pool.close().await;
            result
        });
        tracker.finish(result.is_ok());
        // A hanging DNS lookup must not delay the exit.
        runtime.shutdown_background();
        result
    }
}

/// Runs a read-only module for a lookup. It uses a new thread, because the caller may already be
/// inside a runtime.
pub(super) fn for_lookup(name: &str, arguments: &Map, secrets: &Secrets) -> Result<Value, Error> {
    let module = super::registry().iter().find(|it| it.about.name == name);
    let module = module.ok_or_else(|| Error::new(format!("there is no module `{name}`")))?;
    let call = Call {
        mode: Mode::CheckTask,
        tracker: Tracker::new(Purpose::default(), secrets, None),
        shows_diff: false,
        secrets: secrets.clone(),
        reporter: None,
        caller: Caller::Task,
        keeps_result: true,
    };
    let run = || call.run(async |context| module.call(arguments, context).await.result);
    let ended = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, run);
        thread.ok()?.join().ok()
    });
    let result = ended.ok_or_else(|| Error::new("no thread could be started for it"))?;
    let outcome = result.map_err(|failure| failure.error().clone())?;
    Ok(serde_json::Value::from(outcome.fields).into())
}

/// Files come from the working folder. There are no variables, roles or vault passwords.
struct NoPlaybook;

impl TaskFiles for NoPlaybook {
    fn find(&self, folder: &str, name: &str) -> Result<PathBuf, Error> {
        files::find(&[self.base_folder()], folder, name)
    }

    fn base_folder(&self) -> PathBuf {
        std::env::current_dir().unwrap_or_else(|_| ".".into())
    }

    fn decrypted(&self, path: &Path) -> Result<Option<Vec<u8>>, Error> {
        if files::is_encrypted(path) == Ok(true) {
            return Err(needs_a_playbook("is a vault", path));
        }
        Ok(None)
    }

    fn render(&self, path: &Path, _: &TemplateOptions) -> Result<String, Error> {
        Err(needs_a_playbook("is a template", path))
    }
}

impl TaskVariables for NoPlaybook {
    fn variable(&self, _: &str) -> Result<Option<Value>, Error> {
        Ok(None)
    }

    fn fact(&self, _: &str) -> Option<Value> {
        None
    }
}

fn needs_a_playbook(why: &str, path: &Path) -> Error {
    Error::new(format!("{} {why}", path.display()))
        .remedy("use the module in a playbook, with `gatewright play`")
}
