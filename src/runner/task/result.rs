//! A task's outcome, and its conversion to Ansible's result mapping.

use std::sync::Arc;
use std::time::Duration;

use gatewright_api::{Diff, Failure, Outcome, Status};
use gatewright_data::{Error, Kind, List, Map, Value};

use crate::inventory::HostId;
use crate::runner::events::{Shown, TaskInfo, TaskResult, Verdict};
use crate::runner::includes::IncludeRequest;
use crate::runner::run_once::Trace;
use crate::template::TemplateError;
use crate::vars::Owner;

const CENSORED: &str =
    "the output has been hidden due to the fact that 'no_log: true' was specified for this result";
/// What `exception` holds in Ansible unless tracebacks are asked for.
pub(super) const NO_TRACEBACK: &str = "(traceback unavailable)";

/// A change to the run that a task requests. An `Owner` is the delegate that gets the values.
#[derive(Clone)]
pub(crate) enum Effect {
    Facts(Option<Owner>, Map),
    Set(Option<Owner>, Map),
    IncludeVars(Option<Owner>, Map),
    AddHost {
        name: String,
        groups: Vec<String>,
        vars: Map,
    },
    GroupBy {
        group: String,
        parents: Vec<String>,
    },
    Include(IncludeRequest),
    Stats(crate::runner::stats::StatsUpdate),
    Notify(Value),
}

/// Why a task did not succeed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cause {
    /// The module or the action reported it.
    Module,
    /// The task's arguments or keywords are wrong.
    InvalidTask,
    /// A variable or a key is undefined.
    Undefined,
    /// The host was unreachable before anything was sent, so another host may run the task.
    NothingSent,
    /// `until` never held. `failed_when` can pass the task, but its result still says `failed`.
    RetriesExhausted,
}

/// What a failure does to the play.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Handling {
    FailHost,
    /// `ignore_errors` or `ignore_unreachable` applies.
    Ignore,
    /// Every host fails, and nothing can ignore or rescue it.
    StopPlay,
}

/// Which keys Ansible puts in the result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    /// `failed` is always there.
    Full,
    /// An include or a false `when`: `failed` is there only if it is true.
    Short,
    /// A loop's total: as `Short`, and never with `exception`.
    LoopTotal,
}

#[derive(Clone)]
pub(crate) struct TaskOutcome {
    pub(crate) verdict: Verdict,
    /// A failed task may have changed something too.
    pub(crate) is_changed: bool,
    /// Whether `no_log` applies.
    pub(crate) is_hidden: bool,
    pub(crate) cause: Option<Cause>,
    pub(crate) handling: Handling,
    pub(crate) form: Form,
    /// The return values, without the flags that the verdict gives.
    pub(crate) fields: Map,
    /// The module's arguments, which only a loop's results and the reports carry.
    pub(crate) invocation: Option<Value>,
    pub(crate) error: Option<Error>,
    pub(crate) diffs: Vec<Diff>,
    pub(crate) warnings: Vec<String>,
    pub(crate) shown: Shown,
    pub(crate) delegate: Option<Arc<str>>,
    pub(crate) effects: Vec<Effect>,
}

impl TaskOutcome {
    pub(crate) fn ok(fields: Map) -> Self {
        Self {
            verdict: Verdict::Ok,
            is_changed: false,
            is_hidden: false,
            cause: None,
            handling: Handling::FailHost,
            form: Form::Full,
            fields,
            invocation: None,
            error: None,
            diffs: Vec::new(),
            warnings: Vec::new(),
            shown: Shown::Status,
            delegate: None,
            effects: Vec::new(),
        }
    }

    pub(crate) fn failed(error: Error) -> Self {
        let fields = Map::from_iter([("msg", error.message.as_str())]);
        Self {
            verdict: Verdict::Failed,
            cause: Some(Cause::Module),
            error: Some(error),
            ..Self::ok(fields)
        }
    }

    pub(super) fn skipped(false_condition: &Value) -> Self {
        let reason = Value::from("Conditional result was False");
        let fields = Map::from_iter([
            ("skip_reason", reason),
            ("false_condition", false_condition.with_trust(false)),
        ]);
        Self {
            verdict: Verdict::Skipped,
            form: Form::Short,
            ..Self::ok(fields)
        }
    }

    pub(crate) fn with_effect(mut self, effect: Effect) -> Self {
        self.effects.push(effect);
        self
    }

    pub(crate) fn set_changed(&mut self, is_changed: bool) {
        self.is_changed = is_changed;
        if self.has_succeeded() {
            self.verdict = if is_changed {
                Verdict::Changed
            } else {
                Verdict::Ok
            };
        }
    }

    pub(super) fn has_succeeded(&self) -> bool {
        matches!(self.verdict, Verdict::Ok | Verdict::Changed)
    }

    /// Whether the playbook is wrong, which `failed_when` and `until` cannot override.
    pub(super) fn is_invalid_task(&self) -> bool {
        matches!(self.cause, Some(Cause::InvalidTask | Cause::Undefined))
    }

    pub(crate) fn is_ignored(&self) -> bool {
        self.handling == Handling::Ignore
    }

    pub(crate) fn nothing_was_sent(&self) -> bool {
        self.cause == Some(Cause::NothingSent)
    }

    /// Turns a success into a failure, keeping what it returned.
    pub(super) fn fail(&mut self, error: Error) {
        self.verdict = Verdict::Failed;
        self.error.get_or_insert(error);
    }

    pub(super) fn has_exception(&self) -> bool {
        let has_failed = matches!(self.verdict, Verdict::Failed | Verdict::Unreachable);
        self.form != Form::LoopTotal && (has_failed || self.cause == Some(Cause::RetriesExhausted))
    }

    /// The result as `register` stores it.
    pub(super) fn to_map(&self) -> Map {
        let mut map = Map::from_iter([("changed", self.is_changed)]);
        map.overlay(&self.fields);
        let flag = match self.verdict {
            Verdict::Skipped => Some("skipped"),
            Verdict::Unreachable => Some("unreachable"),
            _ => None,
        };
        map.extend(flag.map(|flag| (flag, true)));
        let has_verdict = self.verdict == Verdict::Failed || self.form == Form::Full;
        if has_verdict && self.verdict != Verdict::Unreachable {
            map.insert(
                "failed",
                self.verdict == Verdict::Failed || self.cause == Some(Cause::RetriesExhausted),
            );
        }
        if self.has_exception() {
            map.insert("exception", NO_TRACEBACK);
        }
        if !self.warnings.is_empty() {
            map.insert(
                "warnings",
                self.warnings.iter().map(String::as_str).collect::<Value>(),
            );
        }
        map
    }

    /// The result with the module's arguments, as a loop stores each item's.
    pub(super) fn to_full_map(&self) -> Map {
        let mut map = self.to_map();
        map.extend(
            self.invocation
                .clone()
                .filter(|_| self.verdict != Verdict::Unreachable)
                .map(|arguments| ("invocation", Map::from_iter([("module_args", arguments)]))),
        );
        map
    }
}

impl From<TemplateError> for TaskOutcome {
    fn from(failure: TemplateError) -> Self {
        let cause = if failure.undefined {
            Cause::Undefined
        } else {
            Cause::InvalidTask
        };
        Self {
            cause: Some(cause),
            ..Self::failed(failure.error)
        }
    }
}

impl From<Error> for TaskOutcome {
    fn from(error: Error) -> Self {
        Self {
            cause: Some(Cause::InvalidTask),
            ..Self::failed(error)
        }
    }
}

impl From<Outcome> for TaskOutcome {
    fn from(outcome: Outcome) -> Self {
        let mut fields: Map = outcome.fields.into_iter().collect();
        for (stream, split) in [("stdout", "stdout_lines"), ("stderr", "stderr_lines")] {
            if let Some(Kind::Str(text)) = fields.get(stream).map(Value::kind)
                && !fields.contains(split)
            {
                fields.insert(split, List::lines(text));
            }
        }
        let verdict = match outcome.status {
            Status::Ok => Verdict::Ok,
            Status::Changed => Verdict::Changed,
            Status::Skipped => Verdict::Skipped,
        };
        let is_changed = verdict == Verdict::Changed;
        Self {
            verdict,
            is_changed,
            diffs: outcome.diffs,
            warnings: outcome.warnings,
            ..Self::ok(fields)
        }
    }
}

impl From<Failure> for TaskOutcome {
    fn from(failure: Failure) -> Self {
        let mut outcome = Self::from(failure.partial().clone());
        outcome.verdict = if failure.is_unreachable() {
            Verdict::Unreachable
        } else {
            Verdict::Failed
        };
        outcome.cause = Some(if failure.nothing_was_sent() {
            Cause::NothingSent
        } else {
            Cause::Module
        });
        outcome
            .fields
            .insert("msg", failure.error().message.as_str());
        outcome.error = Some(failure.error().clone());
        outcome
    }
}

/// The `diff` of a registered result.
pub(super) fn diff_field(diffs: &[Diff], is_list: bool) -> Option<Value> {
    let mut described = diffs.iter().map(|diff| match diff {
        Diff::Text {
            subject,
            before,
            after,
        } => Map::from_iter([
            ("before", before.as_str()),
            ("after", after),
            ("before_header", subject),
            ("after_header", subject),
        ]),
        Diff::Lines { lines, .. } => Map::from_iter([("prepared", lines.join("\n"))]),
    });
    if is_list {
        return Some(described.collect());
    }
    described.next().map(Value::from)
}

/// The finished task of one host, or of one loop item.
pub(crate) struct Conclusion {
    pub(crate) host: HostId,
    pub(crate) name: Arc<str>,
    pub(crate) result: TaskOutcome,
    pub(crate) trace: Option<Arc<Trace>>,
    pub(super) label: Option<Value>,
    pub(super) elapsed: Duration,
}

pub(crate) struct Report {
    /// Not censored by `no_log`.
    pub(crate) registered: Arc<Map>,
    pub(crate) event: Box<TaskResult>,
}

impl Conclusion {
    pub(crate) fn into_report(self, task: &Arc<TaskInfo>) -> Report {
        let mut result = self.result;
        let registered = Arc::new(result.to_map());
        let mut label = self.label;
        let mut fields = match result.invocation {
            Some(_) => Arc::new(result.to_full_map()),
            None => Arc::clone(&registered),
        };
        if result.has_exception() {
            Arc::make_mut(&mut fields).remove("exception");
        }
        if result.is_hidden {
            fields = Arc::new(Map::from_iter([
                ("censored", Value::from(CENSORED)),
                ("changed", result.is_changed.into()),
            ]));
            label = label.map(|_| "(censored due to no_log)".into());
            hide(&mut result);
        }
        let ignored = result.is_ignored();
        let event = Box::new(TaskResult {
            task: Arc::clone(task),
            host: self.name,
            delegate: result.delegate,
            item: label,
            verdict: result.verdict,
            ignored,
            is_loop: result.form == Form::LoopTotal,
            fields,
            error: result.error,
            diffs: result.diffs,
            warnings: result.warnings,
            shown: result.shown,
            elapsed: self.elapsed,
        });
        Report { registered, event }
    }
}

/// `no_log` keeps an error's location and kind, and drops all values.
fn hide(result: &mut TaskOutcome) {
    result.diffs.clear();
    if !result.warnings.is_empty() {
        result.warnings = vec!["the task gave a warning, which `no_log` hides".to_owned()];
    }
    if result.shown != Shown::Nothing {
        result.shown = Shown::Status;
    }
    let kind = match (result.verdict, result.cause) {
        (_, Some(Cause::Undefined)) => "a variable or a key is undefined",
        (Verdict::Unreachable, _) => "the host is unreachable",
        (_, Some(Cause::InvalidTask)) => "the task's arguments or keywords are at fault",
        _ => "the module failed",
    };
    result.error = result.error.take().map(|error| {
        Error::new(format!("{kind}; `no_log` hides the details"))
            .remedy("turn `no_log` off to see them")
            .at(&error.origin)
    });
}
