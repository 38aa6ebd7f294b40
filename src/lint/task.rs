//! The checks of one task: its module, its arguments and its templates.

use gatewright_data::{Error, Map};

use super::finding::{FindingKind, Reach, Reachability};
use super::view::{View, is_known};
use super::visit::{Call, Visit};
use super::{Linter, has_word, module_check, parameters};
use crate::files;
use crate::playbook::{Action, Control, Task, one_or_many};
use crate::template::PluginKind;

impl Linter<'_> {
    pub(super) fn check_action(&mut self, visit: &Visit<'_>, call: &Call) {
        let (task, reach) = (visit.task, &visit.reach);
        let arguments = self.unguarded_arguments(visit, call);
        let mut add = |kind, error: Error| self.findings.add(kind, error.at(&task.origin), reach);
        if let Some(error) = &task.arguments.parse_error {
            add(FindingKind::Parameter, error.clone());
        }
        match &call.action {
            // A run refuses this before it starts, so it cannot be rescued or ignored.
            Action::Missing(error) if is_always_missing(task) => {
                let error = error.clone().at(&task.origin);
                self.findings
                    .add(FindingKind::Module, error, &reach.without_recovery());
            }
            Action::Missing(error) => add(FindingKind::Module, error.clone()),
            Action::Library(path) => {
                if let Err(error) = files::read(path) {
                    add(FindingKind::Module, error);
                }
            }
            Action::Python(module) => {
                let error = Error::new(format!(
                    "the module `{}` runs in Python",
                    module.shown_name()
                ));
                let note = "its host needs Python 3; lint does not check its arguments, and a plan does not cover it";
                add(FindingKind::Python, error.remedy(note));
            }
            Action::Control(control, _) if control.takes_any_argument() => {}
            Action::Module(entry) | Action::Control(_, entry) => {
                let (name, spec) = (entry.about.name, entry.spec());
                let errors = parameters::errors(name, spec, &arguments, call.is_complete);
                // The runner's own actions read some of their arguments in their own way.
                if errors.is_empty() && call.is_complete && call.action.control().is_none() {
                    for (kind, error) in module_check::findings(entry, &arguments) {
                        if kind == FindingKind::Parameter
                            || reach.reachability > Reachability::Never
                        {
                            add(kind, error);
                        }
                    }
                }
                for error in errors {
                    add(FindingKind::Parameter, error);
                }
                if !call.is_complete {
                    self.findings
                        .unchecked("a part of the arguments", task.origin.as_ref(), reach);
                }
            }
            Action::Templated(name) => self.findings.unchecked("the module", name.origin(), reach),
            Action::Meta(_) => {}
        }
    }

    /// The call's arguments. One that reads a variable tested by the task's conditions stays
    /// unknown: with `when: path is not none`, the module never sees a null `path`.
    fn unguarded_arguments(&mut self, visit: &Visit<'_>, call: &Call) -> Map {
        let mut arguments = call.arguments.clone();
        let conditions = visit.unproven_conditions();
        if conditions.is_empty() {
            return arguments;
        }
        let unreached = visit
            .reach
            .then(Reachability::Never, "the argument is rendered");
        for (key, written) in visit.task.arguments.written() {
            let read = self.check_value(&written, &visit.view, &unreached);
            if read.iter().any(|name| has_word(&conditions, name)) {
                arguments.insert(key, written);
            }
        }
        arguments
    }

    /// Checks the templates of the task's keywords.
    pub(super) fn check_keywords(&mut self, visit: &Visit<'_>) {
        let (task, view, reach) = (visit.task, &visit.view, &visit.reach);
        for (index, condition) in task.keywords.when.iter().enumerate() {
            self.check_expression(condition, view, &visit.after_conditions(index));
        }
        if let Some(name) = &task.name {
            // A heading that cannot be rendered is printed as it is.
            self.check_value(
                name,
                view,
                &reach.then(Reachability::Never, "the task's name is rendered"),
            );
        }
        let mut values: Vec<_> = task.keywords.all_values().collect();
        let mut conditions: Vec<_> = task.changed_when.iter().chain(&task.failed_when).collect();
        if let Some(retry) = &task.retry {
            conditions.extend(&retry.until);
            values.extend(retry.retries.iter().chain(&retry.delay));
        }
        if let Some(job) = &task.background {
            values.extend(job.poll.iter().chain([&job.limit]));
        }
        if let Action::Templated(name) = &task.action {
            values.push(name);
        }
        if let Some(looping) = &task.looping {
            let before = visit.after_conditions(usize::MAX);
            self.check_value(&looping.source, view, &before);
            let lookup = looping.lookup.as_ref();
            if let Some((kind, error)) =
                lookup.and_then(|name| self.check_plugin(PluginKind::Lookup, name))
            {
                let place = looping.source.origin().or(task.origin.as_ref());
                self.findings.add(kind, error.at(place), &before);
            }
            for (key, value) in &looping.control {
                match key.as_str() {
                    Some("break_when") => conditions.extend(one_or_many(value)),
                    _ => values.push(value),
                }
            }
        }
        for value in values {
            self.check_value(value, view, reach);
        }
        for condition in conditions {
            self.check_expression(condition, view, reach);
        }
    }

    /// Checks the templates of the arguments, and gives the names of the variables they read.
    pub(super) fn check_arguments(&mut self, visit: &Visit<'_>, call: &Call) -> Vec<String> {
        let (task, view, reach) = (visit.task, &visit.view, &visit.reach);
        let mut names = Vec::new();
        let whole = task
            .arguments
            .layers
            .iter()
            .filter(|layer| layer.as_map().is_none());
        for value in whole.chain(&task.unsplit) {
            names.extend(self.check_value(value, view, reach));
        }
        for (key, value) in &task.arguments.written() {
            match (call.action.control(), key.as_str().unwrap_or_default()) {
                (Some(Control::Assert), "that") | (Some(Control::Debug), "var") => {
                    for expression in one_or_many(value) {
                        self.check_expression(expression, view, reach);
                    }
                }
                (Some(Control::Assert), "fail_msg" | "msg") => {
                    self.check_value(
                        value,
                        view,
                        &reach.then(Reachability::Maybe, "the assertion fails"),
                    );
                }
                // Those of `apply` are checked with the tasks that they apply to.
                (Some(Control::IncludeRole | Control::IncludeTasks), "apply") => {}
                (Some(Control::ValidateArgumentSpec), "argument_spec") => {}
                _ => names.extend(self.check_value(value, view, reach)),
            }
        }
        names.extend(self.check_source(call, visit));
        names
    }

    fn check_source(&mut self, call: &Call, visit: &Visit<'_>) -> Vec<String> {
        let (entry, arguments) = (call.action.entry(), &call.arguments);
        let parameter = entry.and_then(|entry| entry.about.template_parameter);
        let Some(source) = parameter.and_then(|name| arguments.get(name)) else {
            return Vec::new();
        };
        let source = source
            .clone()
            .at(source.origin().or(visit.task.origin.as_ref()).cloned());
        if !arguments
            .names()
            .any(|name| name.ends_with("_start_string"))
        {
            return self.check_file(&source, &visit.view, &visit.reach);
        }
        let error = Error::new("a template with delimiters of its own is not read")
            .remedy("to have it checked, set them in a `#jinja2:` first line");
        self.findings.add(
            FindingKind::Unknown,
            error.at(source.origin()),
            &visit.reach,
        );
        Vec::new()
    }

    /// Checks variables that no task may ever read.
    pub(super) fn check_definitions(&mut self, variables: &Map, view: &View) {
        for (name, value) in variables.iter().filter(|(_, value)| !is_known(value)) {
            let reach = Reach::SURE.then(Reachability::Never, format_args!("`{name}` is used"));
            self.check_value(value, view, &reach);
        }
    }
}

fn is_always_missing(task: &Task) -> bool {
    task.is_unconditional() && matches!(task.action, Action::Missing(_))
}
