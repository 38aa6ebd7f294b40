//! A [`Host`] that runs nothing: it answers each step with the next prepared reply.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gatewright_api::host::{Environment, Output, Process, Route, RouteError, Script};
use gatewright_api::{
    Caller, Context, Failure, Host, Mode, Result, TaskFiles, TaskVariables, TemplateOptions,
    Terminal,
};
use gatewright_data::{Error, Value};
use parking_lot::Mutex;
use tokio::io::AsyncWrite;

pub(super) struct FakeHost {
    replies: Mutex<VecDeque<String>>,
    /// Each step's arguments, without the empty ones, joined by spaces.
    pub(super) steps: Mutex<Vec<String>>,
}

impl FakeHost {
    /// A reply is a step's standard output. Once they are used up, steps print nothing.
    pub(super) fn new(replies: &[String]) -> Arc<Self> {
        Arc::new(Self {
            replies: Mutex::new(replies.iter().cloned().collect()),
            steps: Mutex::default(),
        })
    }

    pub(super) fn context(self: &Arc<Self>, mode: Mode) -> Context {
        Context {
            host: Arc::<Self>::clone(self),
            play_host: None,
            controller: Arc::<Self>::clone(self),
            files: Arc::new(NoPlaybook),
            variables: Arc::new(NoPlaybook),
            terminal: Arc::new(NoPlaybook),
            run: Arc::default(),
            mode,
            diff: false,
            host_name: "fake".into(),
            caller: Caller::Task,
            keeps_result: false,
            task_number: None,
            hides_data: false,
        }
    }
}

fn unsupported<T>() -> Result<T> {
    Err(Failure::new("the fake host only answers shell steps"))
}

#[async_trait::async_trait]
impl Host for FakeHost {
    fn identity(&self) -> &str {
        "fake"
    }

    fn is_local(&self) -> bool {
        false
    }

    fn is_escalated(&self) -> bool {
        false
    }

    async fn script(&self, script: Script) -> Result<Output> {
        let words = script.arguments.iter().filter(|word| !word.is_empty());
        let words: Vec<_> = words.map(|word| String::from_utf8_lossy(word)).collect();
        self.steps.lock().push(words.join(" "));
        Ok(Output {
            stdout: self.replies.lock().pop_front().unwrap_or_default().into(),
            ..Output::default()
        })
    }

    async fn command(&self, script: Script) -> Result<Output> {
        self.script(script).await
    }

    async fn script_into(
        &self,
        _: Script,
        _: &mut (dyn AsyncWrite + Send + Unpin),
    ) -> Result<Output> {
        unsupported()
    }

    async fn spawn(&self, _: Script) -> Result<Process> {
        unsupported()
    }

    async fn environment(&self) -> Result<Arc<Environment>> {
        Ok(Arc::default())
    }

    async fn route(&self, _: &str, _: u16) -> Result<Route> {
        unsupported()
    }

    async fn route_fault(&self) -> Option<RouteError> {
        None
    }

    async fn read_file(&self, _: &str) -> Result<Option<Vec<u8>>> {
        unsupported()
    }

    async fn reset(&self) {}
}

struct NoPlaybook;

impl TaskFiles for NoPlaybook {
    fn find(&self, _: &str, name: &str) -> Result<PathBuf, Error> {
        Err(Error::new(format!("there is no {name}")))
    }

    fn base_folder(&self) -> PathBuf {
        PathBuf::new()
    }

    fn decrypted(&self, _: &Path) -> Result<Option<Vec<u8>>, Error> {
        Ok(None)
    }

    fn render(&self, _: &Path, _: &TemplateOptions) -> Result<String, Error> {
        Err(Error::new("there are no templates"))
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

impl Terminal for NoPlaybook {
    fn ask(&self, _: &str, _: bool) -> Option<String> {
        None
    }

    fn waiting(&self, _: Option<String>) {}

    fn request(&self, _: String) {}
}
