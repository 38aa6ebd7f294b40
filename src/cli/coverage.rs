//! A reporter that lists the tasks a plan does not cover, and can hide all output but failures.

use std::sync::Arc;

use gatewright_api::{CheckMode, Entry};
use indexmap::IndexSet;
use parking_lot::Mutex;

use super::registry::{documented, names, registry};
use crate::runner::events::{Event, Reporter, TaskResult, Verdict};

pub(super) struct Coverage {
    reports: Arc<dyn Reporter>,
    /// Whether to pass on only failures.
    is_silent: bool,
    tasks: Mutex<IndexSet<String>>,
}

impl Coverage {
    pub(super) fn new(reports: Arc<dyn Reporter>, is_silent: bool) -> Arc<Self> {
        Arc::new(Self {
            reports,
            is_silent,
            tasks: Mutex::default(),
        })
    }

    /// The names of the tasks that may change a host.
    pub(super) fn not_covered(&self) -> Vec<String> {
        let tasks = self.tasks.lock();
        tasks.iter().cloned().collect()
    }

    fn note(&self, result: &TaskResult) {
        let is_noted = self.tasks.lock().contains(&result.task.name);
        let is_left_out = result.fields.get("false_condition").is_some() || result.is_loop;
        if !is_noted && !is_left_out && may_change_a_host(&result.task.action) {
            let mut tasks = self.tasks.lock();
            tasks.insert(result.task.name.clone());
        }
    }
}

fn may_change_a_host(action: &str) -> bool {
    let short = action.rsplit('.').next().unwrap_or(action);
    let is_match =
        |module: &&Entry| module.about.name == short || module.about.aliases.contains(&short);
    // An installed module, such as `awx.awx.project`, may share its short name with one of ours.
    let collection = action.rsplit_once('.').map(|(collection, _)| collection);
    let is_named = |module: &&Entry| {
        let ours = [
            module.about.collection,
            "ansible.builtin",
            "ansible.legacy",
            "gatewright.cloud",
        ];
        let is_in_ours = collection.is_none_or(|collection| ours.contains(&collection));
        names(&module.about)
            .iter()
            .any(|name| name == action || is_in_ours && name == short)
    };
    let Some(module) = documented().filter(is_match).find(is_named) else {
        return action != "gather_facts";
    };
    let is_module = registry().iter().any(|it| std::ptr::eq(it, module));
    let is_cloud_module = !module.about.command_examples.is_empty();
    is_module && !is_cloud_module && module.about.check_mode != CheckMode::Reads
}

impl Reporter for Coverage {
    fn report(&self, event: Event) {
        let mut is_failure = matches!(event, Event::Fatal(_));
        if let Event::HostFinished(result) | Event::ItemFinished(result) = &event {
            self.note(result);
            is_failure =
                matches!(result.verdict, Verdict::Failed | Verdict::Unreachable) && !result.ignored;
        }
        match event {
            Event::HostFinished(result) | Event::ItemFinished(result) if self.is_silent => {
                if let Some(mut error) = result.error.filter(|_| is_failure) {
                    error.message = format!("in the check, on {}: {}", result.host, error.message);
                    self.reports.report(Event::Warning(error));
                }
            }
            event if is_failure || !self.is_silent => self.reports.report(event),
            _ => {}
        }
    }

    fn ask(&self, prompt: &str, echo: bool) -> Option<String> {
        self.reports.ask(prompt, echo)
    }
}
