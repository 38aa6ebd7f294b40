//! Finds unavailable filters, tests and lookups, following variables and template files.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use gatewright_api::TemplateOptions;
use gatewright_data::{Error, Kind as ValueKind, Origin, Source, Value};

use super::Linter;
use super::candidates::TEMPLATES;
use super::finding::{FindingKind, Reach, Reachability};
use super::view::{View, is_known};
use crate::files;
use crate::template::PluginKind;
use crate::template::{self, Syntax, Use, Uses, Variables};

/// How many variables and files deep a template is followed.
const MAX_DEPTH: usize = 100;

/// A cache of what each template refers to, since most are checked for every host.
pub(super) type Inspected = HashMap<(String, Syntax), Rc<Result<Uses, Error>>>;

/// The template, expression or file that a task renders.
#[derive(Clone, Copy)]
enum WalkStart<'a> {
    Value(&'a Value),
    Expression(&'a Value),
    File(&'a Path),
}

/// A walk from one of a task's templates through everything that it reads.
pub(super) struct TemplateWalk<'a, 'w> {
    linter: &'a mut Linter<'w>,
    view: &'a View,
    start: WalkStart<'a>,
    reach: &'a Reach,
    /// The variables and files visited, each with its `is_optional`.
    seen: HashSet<(String, bool)>,
    depth: usize,
}

impl<'w> Linter<'w> {
    /// Checks a value, and gives the names of the variables that it reads.
    pub(super) fn check_value(&mut self, value: &Value, view: &View, reach: &Reach) -> Vec<String> {
        let mut walk = self.walk(WalkStart::Value(value), view, reach);
        walk.value(value, false);
        walk.into_names()
    }

    pub(super) fn check_expression(&mut self, expression: &Value, view: &View, reach: &Reach) {
        let Some(text) = expression.as_str().filter(|it| !it.trim().is_empty()) else {
            return;
        };
        // Older playbooks put braces in conditions.
        let is_braced = expression.is_template() && self.inspect(text, Syntax::Expression).is_err();
        let syntax = if is_braced {
            Syntax::Inline
        } else {
            Syntax::Expression
        };
        let mut walk = self.walk(WalkStart::Expression(expression), view, reach);
        walk.text(text, syntax, expression.origin(), false);
    }

    /// Checks the template files that `name` can stand for, and gives the variables they read.
    pub(super) fn check_file(&mut self, name: &Value, view: &View, reach: &Reach) -> Vec<String> {
        let (paths, reach) = self.template_files(name, view, reach);
        let mut names = Vec::new();
        for path in &paths {
            let mut walk = self.walk(WalkStart::File(path), view, &reach);
            walk.file(path, false);
            names.extend(walk.into_names());
        }
        names
    }

    fn template_files(
        &mut self,
        name: &Value,
        view: &View,
        reach: &Reach,
    ) -> (Vec<PathBuf>, Reach) {
        if is_known(name) {
            let found = files::find(
                &view.vars.search_path(),
                TEMPLATES.folder,
                &name.to_string(),
            );
            let missing = |error: Error| {
                self.findings
                    .add(FindingKind::Template, error.at(name.origin()), reach);
            };
            return (Vec::from_iter(found.map_err(missing)), reach.clone());
        }
        let paths = TEMPLATES.candidates(name, view);
        if paths.is_empty() {
            self.findings
                .unchecked("the template's name", name.origin(), reach);
        }
        (
            paths,
            reach.then(
                Reachability::Maybe,
                format_args!("`{name}` names this file"),
            ),
        )
    }

    fn walk<'a>(
        &'a mut self,
        start: WalkStart<'a>,
        view: &'a View,
        reach: &'a Reach,
    ) -> TemplateWalk<'a, 'w> {
        TemplateWalk {
            linter: self,
            view,
            start,
            reach,
            seen: HashSet::new(),
            depth: 0,
        }
    }

    /// The finding for a filter, test or lookup that is not native.
    pub(super) fn check_plugin(
        &self,
        kind: PluginKind,
        name: &str,
    ) -> Option<(FindingKind, Error)> {
        let missing = match kind {
            PluginKind::Filter => FindingKind::Filter,
            PluginKind::Test => FindingKind::Test,
            PluginKind::Lookup => FindingKind::Lookup,
        };
        match self.workspace.templar.runs_in_python(kind, name) {
            Ok(false) => None,
            Ok(true) => {
                let error = Error::new(format!("the {} `{name}` runs in Python", kind.name()));
                Some((
                    FindingKind::Python,
                    error.remedy("keep ansible-core on the controller's PATH"),
                ))
            }
            Err(error) => Some((missing, error)),
        }
    }

    pub(super) fn inspect(&mut self, text: &str, syntax: Syntax) -> Rc<Result<Uses, Error>> {
        let known = self.inspected.entry((text.to_owned(), syntax));
        Rc::clone(known.or_insert_with(|| Rc::new(template::inspect(text, syntax))))
    }
}

/// In each method, `is_optional` means that rendering `start` may skip this part.
impl TemplateWalk<'_, '_> {
    fn into_names(self) -> Vec<String> {
        self.seen.into_iter().map(|(name, _)| name).collect()
    }

    fn value(&mut self, value: &Value, is_optional: bool) {
        // A variable's entries are rendered only as they are read.
        let in_part = is_optional || self.depth > 0;
        match value.kind() {
            ValueKind::List(items) => items.iter().for_each(|item| self.value(item, in_part)),
            ValueKind::Map(map) => map.values().for_each(|item| self.value(item, in_part)),
            ValueKind::Str(text) if value.is_template() => {
                self.text(text, Syntax::Inline, value.origin(), is_optional);
            }
            _ => {}
        }
    }

    fn file(&mut self, path: &Path, is_optional: bool) {
        if !self.seen.insert((path.display().to_string(), is_optional)) {
            return;
        }
        let origin = Origin::file(path);
        match self.linter.workspace.files.text(path) {
            Ok(text) => self.text(&text, Syntax::File, Some(&origin), is_optional),
            Err(error) => self.report(FindingKind::Template, error.at(&origin), is_optional),
        }
    }

    fn text(&mut self, text: &str, syntax: Syntax, origin: Option<&Origin>, is_optional: bool) {
        let place = |line| match (syntax, origin) {
            (Syntax::File, Some(file)) => Some(Origin::new(&Source::new(file.path()), line, 0)),
            _ => origin.cloned(),
        };
        let inspected = self.linter.inspect(text, syntax);
        let uses = match &*inspected {
            Ok(uses) if self.depth < MAX_DEPTH => uses,
            Ok(_) => return,
            Err(error) => {
                let origin = place(error.origin.as_ref().map_or(0, Origin::line));
                return self.report(
                    FindingKind::Template,
                    Error {
                        origin,
                        ..error.clone()
                    },
                    is_optional,
                );
            }
        };
        let kinds = [
            (PluginKind::Filter, &uses.filters),
            (PluginKind::Test, &uses.tests),
            (PluginKind::Lookup, &uses.lookups),
        ];
        for (kind, plugins) in kinds {
            for used in plugins {
                if let Some((kind, error)) = self.linter.check_plugin(kind, &used.name) {
                    let error = error.at(&place(used.line));
                    self.report(kind, error, is_optional || used.is_in_branch);
                }
            }
        }
        self.depth += 1;
        for used in &uses.variables {
            self.variable(&used.name, is_optional || used.is_in_branch);
        }
        let beside = origin
            .and_then(|it| it.path().parent())
            .filter(|_| syntax == Syntax::File);
        for used in &uses.templates {
            self.other_file(
                used,
                beside,
                place(used.line),
                is_optional || used.is_in_branch,
            );
        }
        self.depth -= 1;
    }

    fn variable(&mut self, name: &str, is_optional: bool) {
        // These hold no templates, and are as large as the inventory.
        let is_data = name == "groups" || name.starts_with("ansible_play_");
        if self.seen.insert((name.to_owned(), is_optional))
            && let Some(definition) = self.view.definition(name).filter(|_| !is_data)
        {
            self.value(&definition, is_optional);
        }
    }

    /// A file that a template includes or looks up. It may be missing by design.
    fn other_file(
        &mut self,
        used: &Use,
        beside: Option<&Path>,
        place: Option<Origin>,
        is_optional: bool,
    ) {
        let expression = Value::authored(used.name.as_str());
        let known = self.view.evaluate(|scope| scope.evaluate(&expression));
        let mut search = Vec::from_iter(beside.map(Path::to_owned));
        search.extend(self.view.vars.search_path());
        let paths = match &known {
            Ok(name) => Vec::from_iter(files::find(&search, TEMPLATES.folder, &name.to_string())),
            Err(_) => TEMPLATES.candidates(&Value::NULL, self.view),
        };
        if paths.is_empty() && known.is_err() {
            self.linter
                .findings
                .unchecked("the template's name", place.as_ref(), self.reach);
        }
        for path in paths {
            self.file(&path, is_optional || known.is_err());
        }
    }

    fn report(&mut self, kind: FindingKind, error: Error, is_optional: bool) {
        let reachability = if is_optional && !self.fails_with(&error) {
            Reachability::Maybe
        } else {
            Reachability::Sure
        };
        let reach = self
            .reach
            .then(reachability, "this part of the template is evaluated");
        self.linter.findings.add(kind, error, &reach);
    }

    /// Whether rendering `start` is certain to fail with this error.
    fn fails_with(&self, error: &Error) -> bool {
        let failure = self.view.certain_error(|scope| match self.start {
            WalkStart::Value(value) => scope.render(value).err(),
            WalkStart::Expression(expression) => scope.condition(expression).err(),
            WalkStart::File(path) => scope.render_file(path, &TemplateOptions::default()).err(),
        });
        failure.is_some_and(|failure| failure.message.contains(&error.message))
    }
}
