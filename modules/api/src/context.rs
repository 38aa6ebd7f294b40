//! Everything that a module may use while it runs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use gatewright_data::{Error, Value};

use crate::{Host, Run};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Apply,
    /// One task's `check_mode: true` in a real run. It must leave no trace.
    CheckTask,
    /// The whole run is `--check`: later tasks may see what this one would have done.
    CheckRun,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    /// A task of a playbook, run by gatewright or by Ansible.
    Task,
    /// A one-shot command.
    Command,
}

#[derive(Clone)]
pub struct Context {
    /// Where the task runs: the delegate, if there is one.
    pub host: Arc<dyn Host>,
    /// The play's own host, when the task is delegated.
    pub play_host: Option<Arc<dyn Host>>,
    /// The controller, without `become`.
    pub controller: Arc<dyn Host>,
    pub files: Arc<dyn TaskFiles>,
    pub variables: Arc<dyn TaskVariables>,
    pub terminal: Arc<dyn Terminal>,
    pub run: Arc<Run>,
    pub mode: Mode,
    /// Whether diffs will be shown, and so are worth an extra read.
    pub diff: bool,
    /// Whether the task has `no_log` or `diff: false`, so that no plan may show its data.
    pub hides_data: bool,
    /// The playbook's name for the play's host.
    pub host_name: Arc<str>,
    pub caller: Caller,
    /// Whether a secret in the result reaches the user: it is registered, or printed unmasked.
    pub keeps_result: bool,
    /// The same for all the hosts and items of a task, so that they can share a refusal. `None`
    /// outside a playbook, and where `until` asks to try again.
    pub task_number: Option<u64>,
}

impl Context {
    pub fn is_check(&self) -> bool {
        self.mode != Mode::Apply
    }

    /// Whether this is a one-shot command. A command is often typed just to look,
    /// and a script sees only its exit code, so it may refuse or fail where a task would not.
    pub fn is_command(&self) -> bool {
        self.caller == Caller::Command
    }

    /// Shows on the terminal why the task takes long, until the guard is dropped.
    pub fn waiting(&self, reason: impl Into<String>) -> Waiting {
        self.terminal.waiting(Some(reason.into()));
        Waiting(Arc::clone(&self.terminal))
    }
}

#[must_use = "the reason is shown only while this lives"]
pub struct Waiting(Arc<dyn Terminal>);

impl Drop for Waiting {
    fn drop(&mut self) {
        self.0.waiting(None);
    }
}

/// The files that come with a task, on the controller.
pub trait TaskFiles: Send + Sync {
    /// Finds a file or folder as Ansible does: in `folder` (`files`, `templates`) of the role,
    /// then beside the task and the playbook. The error lists the places tried.
    fn find(&self, folder: &str, name: &str) -> Result<PathBuf, Error>;

    /// The folder that relative paths on the controller start from: the playbook's.
    fn base_folder(&self) -> PathBuf;

    /// The plain content of a vault file; `None` for any other file, which can be streamed.
    fn decrypted(&self, path: &Path) -> Result<Option<Vec<u8>>, Error>;

    /// Renders a template file with the task's variables.
    fn render(&self, path: &Path, options: &TemplateOptions) -> Result<String, Error>;
}

/// The variables and facts that a module may read.
pub trait TaskVariables: Send + Sync {
    /// A rendered variable of the task, such as `ansible_async_dir`. Never a connection variable.
    fn variable(&self, name: &str) -> Result<Option<Value>, Error>;

    /// A gathered fact of the host that the task runs on, such as `pkg_mgr`.
    fn fact(&self, name: &str) -> Option<Value>;
}

/// Prompts and progress messages.
pub trait Terminal: Send + Sync {
    /// Prompts the user and blocks; `None` when there is no terminal.
    fn ask(&self, prompt: &str, echo: bool) -> Option<String>;

    /// Use [`Context::waiting`].
    fn waiting(&self, reason: Option<String>);

    /// For `-vvv`: one request to a cloud's API, with its status and time.
    fn request(&self, line: String);
}

/// The `template` module's Jinja settings. `None` leaves Ansible's default.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct TemplateOptions {
    pub trim_blocks: Option<bool>,
    pub lstrip_blocks: Option<bool>,
    pub newline_sequence: Option<String>,
    pub block_start_string: Option<String>,
    pub block_end_string: Option<String>,
    pub variable_start_string: Option<String>,
    pub variable_end_string: Option<String>,
    pub comment_start_string: Option<String>,
    pub comment_end_string: Option<String>,
    /// The variable `template_path`: the template's name as the author wrote it.
    pub source: Option<String>,
    /// The variable `template_destpath`.
    pub destination: Option<String>,
}
