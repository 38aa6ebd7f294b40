//! Events from the runner to the reports. `no_log` is already applied; secrets are not yet masked.

use std::sync::Arc;
use std::time::Duration;

use gatewright_api::{Diff, Property, Terminal};
use gatewright_data::{Error, Map, Origin, Value};

pub(crate) use super::stats::Stats;

/// Receives events in order, from many tasks at once.
pub(crate) trait Reporter: Send + Sync {
    fn report(&self, event: Event);

    /// Prompts the user after all earlier output, and blocks. `None` if there is no terminal.
    fn ask(&self, prompt: &str, echo: bool) -> Option<String>;
}

/// Sends a module's prompts and progress messages to a reporter, if there is one.
pub(crate) struct ReporterTerminal {
    pub(crate) reporter: Option<Arc<dyn Reporter>>,
    pub(crate) host: Arc<str>,
    pub(crate) shows_requests: bool,
}

impl Terminal for ReporterTerminal {
    fn ask(&self, prompt: &str, echo: bool) -> Option<String> {
        self.reporter.as_ref()?.ask(prompt, echo)
    }

    fn waiting(&self, reason: Option<String>) {
        if let Some(reporter) = &self.reporter {
            let host = Arc::clone(&self.host);
            reporter.report(Event::Waiting { host, reason });
        }
    }

    fn request(&self, line: String) {
        if let Some(reporter) = self.reporter.as_ref().filter(|_| self.shows_requests) {
            let host = Arc::clone(&self.host);
            reporter.report(Event::Request { host, line });
        }
    }
}

pub(crate) enum Event {
    /// Once for each batch of a play.
    PlayStarted {
        name: String,
        check: bool,
    },
    NoHostsMatched,
    /// A failure has ended the run early.
    NoHostsLeft,
    /// With `strategy: free`, results of several tasks interleave: each names its task.
    TaskStarted(Arc<TaskInfo>),
    HostStarted {
        host: Arc<str>,
    },
    /// For `-vvv`: where a task runs and by which route.
    Route {
        host: Arc<str>,
        route: String,
    },
    /// For `-vvv`: one request to a cloud's API.
    Request {
        host: Arc<str>,
        line: String,
    },
    /// Why a host takes long, or `None` when that wait is over.
    Waiting {
        host: Arc<str>,
        reason: Option<String>,
    },
    Retrying {
        task: Arc<TaskInfo>,
        host: Arc<str>,
        retries_left: u64,
    },
    ItemFinished(Box<TaskResult>),
    HostFinished(Box<TaskResult>),
    Included {
        what: String,
        hosts: Vec<Arc<str>>,
        item: Option<Value>,
    },
    /// A summary of a run's changes, or how they differ from its plan, as text and as JSON.
    Changes {
        lines: Vec<String>,
        fields: serde_json::Value,
    },
    Warning(Error),
    /// An error outside any host's task, which ends the run.
    Fatal(Error),
    Finished(Recap),
}

pub(crate) struct TaskInfo {
    /// Unique in the run.
    pub(crate) id: u64,
    /// The heading, rendered: `role : name`.
    pub(crate) name: String,
    /// The module name as written in the playbook.
    pub(crate) action: String,
    pub(crate) properties: &'static [Property],
    pub(crate) is_debug: bool,
    pub(crate) origin: Option<Origin>,
    pub(crate) is_handler: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    Ok,
    Changed,
    Skipped,
    Failed,
    Unreachable,
}

/// How much of a result the console shows without `-v`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Shown {
    /// The status line, and the result only of a failure.
    #[default]
    Status,
    /// The result too, indented, as for `assert`.
    Result,
    /// A `debug` task: the result without `changed` and `failed`, and with secrets unmasked.
    Debug,
    /// No line unless skipped or failed: an include, a `meta` task, or a loop whose items were
    /// shown. A failed loop shows only `...ignoring`, where that applies.
    Nothing,
}

pub(crate) struct TaskResult {
    pub(crate) task: Arc<TaskInfo>,
    pub(crate) host: Arc<str>,
    /// Set when the task ran on another host.
    pub(crate) delegate: Option<Arc<str>>,
    /// The label of a loop's item.
    pub(crate) item: Option<Value>,
    pub(crate) verdict: Verdict,
    /// The failure is ignored by `ignore_errors` or `ignore_unreachable`.
    pub(crate) ignored: bool,
    /// Whether this is a loop's total. Its items were reported before it.
    pub(crate) is_loop: bool,
    /// The result in Ansible's shape, as `register` would store it.
    pub(crate) fields: Arc<Map>,
    /// The cause, place and remedy of a failure.
    pub(crate) error: Option<Error>,
    /// Empty unless diffs were asked for.
    pub(crate) diffs: Vec<Diff>,
    pub(crate) warnings: Vec<String>,
    pub(crate) shown: Shown,
    pub(crate) elapsed: Duration,
}

#[derive(Default)]
pub(crate) struct Recap {
    /// Sorted by name.
    pub(crate) hosts: Vec<(Arc<str>, Tally)>,
    /// Warnings to repeat after the recap.
    pub(crate) warnings: Vec<Error>,
    pub(crate) stats: Stats,
    pub(crate) interrupted: bool,
    /// Handlers that were notified and did not run, each with its hosts.
    pub(crate) handlers_due: Vec<(String, Vec<Arc<str>>)>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Tally {
    pub(crate) ok: u64,
    pub(crate) changed: u64,
    pub(crate) unreachable: u64,
    pub(crate) failed: u64,
    pub(crate) skipped: u64,
    pub(crate) rescued: u64,
    pub(crate) ignored: u64,
}
