//! Renders a task's input without running it, to learn whether it would stop the play.

use std::sync::Arc;

use gatewright_api::{TaskFiles, TemplateOptions};

use super::module_context::PlaybookFiles;
use super::{Conclusion, Job, Prepared, Work};
use crate::playbook::Action;
use crate::runner::run_once::Trace;

impl Job {
    /// The failure that stops the play if this host would pass a withheld variable to a module.
    /// Whatever cannot be rendered here is checked when the task runs.
    pub(in crate::runner) fn dry_run(self) -> Option<Conclusion> {
        if matches!(self.task.action, Action::Control(..)) {
            return None;
        }
        self.traced(Trace::begin_dry_run);
        match self.find_work() {
            Work::Done(_) => {}
            Work::Single => {
                if let Ok(prepared) = self.prepare(self.vars.clone(), Arc::default()) {
                    self.render_template(&prepared);
                }
            }
            Work::Loop(items) => {
                let prepared_item =
                    (0..items.len()).map(|at| self.prepare_item(&self.vars, &items, at));
                for prepared in prepared_item.flatten() {
                    self.render_template(&prepared);
                }
            }
        }
        let error = self.trace.as_ref()?.stop(false)?;
        Some(self.conclude_or_stop(error.into()))
    }

    fn render_template(&self, prepared: &Prepared) -> Option<String> {
        let parameter = prepared.action.entry()?.about.template_parameter?;
        let name = prepared.arguments.get(parameter)?.as_str()?;
        let files = PlaybookFiles::new(self, prepared);
        let path = files.find("templates", name).ok()?;
        files.render(&path, &TemplateOptions::default()).ok()
    }
}
