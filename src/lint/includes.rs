//! Follows includes of tasks, roles and variables, also where their names are templates.

use std::path::Path;
use std::sync::Arc;

use gatewright_data::{Error, Map, Value};
use indexmap::IndexMap;

use super::Linter;
use super::candidates::{TASKS, VARS};
use super::finding::{FindingKind, Reach, Reachability};
use super::view::{View, is_known};
use super::visit::{Call, LintHost, Visit};
use crate::files;
use crate::playbook::{Control, Task, absolute};
use crate::template::Variables;

/// Includes multiply, and the conditions that end a recursion may be unknown.
const MAX_INCLUDES: usize = 20_000;

/// The includes that hosts request. Hosts with the same request are checked together.
#[derive(Default)]
pub(super) struct Requests(IndexMap<String, Request>);

struct Request {
    arguments: Map,
    loop_vars: Arc<Map>,
    lint_hosts: Vec<LintHost>,
    /// The file's name is one of several that a template could give.
    is_candidate: bool,
}

impl Requests {
    fn add(&mut self, mut arguments: Map, visit: &Visit<'_>, reach: Reach, is_candidate: bool) {
        if let Some(apply) = visit.task.arguments.written().get("apply") {
            arguments.insert("apply", apply.clone());
        }
        let key = Value::from_iter([arguments.clone(), visit.loop_vars.clone()]).repr();
        let request = self.0.entry(key).or_insert_with(|| Request {
            arguments,
            loop_vars: Arc::new(visit.loop_vars.clone()),
            lint_hosts: Vec::new(),
            is_candidate,
        });
        request.lint_hosts.push(visit.lint_host.with(reach));
    }
}

impl Linter<'_> {
    pub(super) fn request(&mut self, visit: &Visit<'_>, call: &Call, requests: &mut Requests) {
        let (arguments, reach) = (&call.arguments, &visit.reach);
        match (call.action.control(), arguments.get("file")) {
            (Some(Control::IncludeTasks), Some(name)) => self.request_file(name, visit, requests),
            (Some(Control::IncludeRole), _) => {
                let mut named = arguments.clone();
                named.remove("apply");
                if named.values().all(is_known) && call.is_complete {
                    requests.add(named, visit, reach.clone(), false);
                } else {
                    self.findings.unchecked(
                        "the role to include",
                        visit.task.origin.as_ref(),
                        reach,
                    );
                }
            }
            (Some(Control::IncludeVars), _) => self.include_vars(arguments, visit),
            _ => {}
        }
    }

    fn request_file(&mut self, name: &Value, visit: &Visit<'_>, requests: &mut Requests) {
        let file = |path: &Path| Map::from_iter([("file", absolute(path).as_path())]);
        let origin = name.origin().or(visit.task.origin.as_ref());
        if is_known(name) {
            return match visit.task.site.find_included(name) {
                Ok(path) => requests.add(file(&path), visit, visit.reach.clone(), false),
                Err(error) => {
                    // `ignore_errors` does not cover a missing file of tasks.
                    let reach = visit.reach.ignored(false);
                    self.findings
                        .add(FindingKind::Playbook, error.at(origin), &reach);
                }
            };
        }
        let own = visit
            .task
            .origin
            .as_ref()
            .map(|origin| absolute(origin.path()));
        let mut paths = TASKS.candidates(name, &visit.view);
        paths.retain(|path| Some(absolute(path)) != own && self.holds_tasks(path));
        if paths.is_empty() {
            self.findings
                .unchecked("the file to include", origin, &visit.reach);
        }
        let reach = visit.reach.then(
            Reachability::Maybe,
            format_args!("`{name}` names this file"),
        );
        for path in paths {
            requests.add(file(&path), visit, reach.clone(), true);
        }
    }

    /// Tells task files from playbooks, variable files and requirements, which have the same
    /// extensions.
    fn holds_tasks(&self, path: &Path) -> bool {
        let is_other = |entry: &Value| {
            let Some(entry) = entry.as_map() else {
                return true;
            };
            let marks =
                |name: &str| matches!(name, "hosts" | "src") || name.ends_with("import_playbook");
            entry.names().any(marks) || entry.names().all(|name| matches!(name, "name" | "version"))
        };
        let document = self.workspace.loader.yaml(path).unwrap_or_default();
        document
            .as_list()
            .is_some_and(|entries| !entries.iter().any(is_other))
    }

    pub(super) fn follow(&mut self, task: &Task, requests: Requests) {
        for request in requests.0.into_values() {
            let mut target = request.arguments.clone();
            target.remove("apply");
            let target = Value::from(target).repr();
            let is_new = !request.is_candidate || self.checked_candidates.insert(target.clone());
            if is_new && !self.inside.contains(&target) {
                self.inside.push(target);
                self.enter(task, &request);
                self.inside.pop();
            }
        }
    }

    fn enter(&mut self, task: &Task, request: &Request) {
        let reaches = request.lint_hosts.iter().map(|lint_host| &lint_host.reach);
        let Some(reach) = reaches.rev().max_by_key(|reach| reach.reachability) else {
            return;
        };
        self.includes_read += 1;
        if self.includes_read > MAX_INCLUDES {
            return self.findings.unchecked(
                "where these includes end",
                task.origin.as_ref(),
                reach,
            );
        }
        let loader = &self.workspace.loader;
        let (included, errors) = loader
            .collecting_errors(|| loader.include(task, &request.arguments, &request.loop_vars));
        for error in errors {
            self.findings.add(
                FindingKind::Playbook,
                error.at(&task.origin),
                &reach.without_recovery(),
            );
        }
        if let Some(included) = included {
            self.steps(&included.steps, &request.lint_hosts);
            self.handlers(&included.found.handlers, &request.lint_hosts);
            self.define_roles(&included.found.roles);
        }
    }

    fn include_vars(&mut self, arguments: &Map, visit: &Visit<'_>) {
        let (view, origin) = (&visit.view, visit.task.origin.as_ref());
        let name = match (arguments.get("file"), arguments.get("dir")) {
            (Some(file), _) if is_known(file) => {
                let search = view.vars.search_path();
                let path = files::find(&search, VARS.folder, file.to_string().trim_end());
                let read = path.and_then(|path| self.load_variables(&path));
                if let Err(error) = read {
                    self.findings
                        .add(FindingKind::Playbook, error.at(origin), &visit.reach);
                }
                None
            }
            (Some(file), _) => Some(file.clone()),
            (None, folder) => {
                folder.map(|folder| Value::authored(format!("{folder}/{{{{ each }}}}")))
            }
        };
        if let Some(name) = name {
            self.load_possible_variables(&name, view);
        }
        if let Some(name) = arguments.get("name") {
            self.mark_unknown(&name.to_string());
        }
    }

    /// Unreadable files are ignored, since `name` may never resolve to them.
    pub(super) fn load_possible_variables(&mut self, name: &Value, view: &View) {
        for path in VARS.candidates(name, view) {
            self.load_variables(&path).ok();
        }
    }

    fn load_variables(&mut self, path: &Path) -> Result<(), Error> {
        let variables = self.workspace.loader.variables_file(path);
        let variables = variables.map_err(|failure| failure.error)?;
        for name in variables.names() {
            self.mark_unknown(name);
        }
        self.define([&variables]);
        Ok(())
    }
}
