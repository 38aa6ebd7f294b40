//! Rendering with one host's variables.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use gatewright_data::{Error, Kind, List, Map, Value};

use super::engine::{Form, Output};
use super::error::{EvalError, Result, TemplateError};
use super::term::{Dict, Term};
use super::{Outside, Templar, Variables, functions, limits, lookups};

#[derive(Clone)]
pub struct Scope {
    pub(super) templar: Arc<Templar>,
    pub(super) variables: Arc<dyn Variables>,
}

/// The way in from outside: a fresh budget of steps, and an error that can be reported.
pub(super) fn evaluate_within_limits<T>(
    source: &Value,
    work: impl FnOnce() -> Result<T>,
) -> std::result::Result<T, TemplateError> {
    limits::with_budget(work).map_err(|error| error.at(source.origin()).into())
}

impl Scope {
    /// Renders every template in a value, and drops what is `omit` inside it.
    pub fn render(&self, value: &Value) -> std::result::Result<Value, TemplateError> {
        evaluate_within_limits(value, || match self.rendered(value)? {
            Some(rendered) => limits::check_value(&rendered).map(|()| rendered),
            None => limits::check_shape(value).map(|()| value.clone()),
        })
    }

    pub fn variable(&self, name: &str) -> std::result::Result<Option<Value>, TemplateError> {
        let raw = self.variables.get(name);
        raw.map(|raw| self.render(&raw)).transpose()
    }

    /// The value of a bare expression, as in `debug: var=`.
    pub fn evaluate(&self, expression: &Value) -> std::result::Result<Value, TemplateError> {
        evaluate_within_limits(expression, || {
            let expression = self.finish(expression)?;
            let Some(text) = expression.as_str() else {
                return Ok(expression);
            };
            if !expression.is_trusted() && !text.chars().all(is_part_of_a_path) {
                return Err(super::condition::untrusted());
            }
            let value = self.run(&text.into(), Form::Expression)?.into_value()?;
            limits::check_value(&value)?;
            Ok(value.at(expression.origin().cloned()))
        })
    }

    /// The items of `with_NAME: terms`.
    pub fn query(
        &self,
        lookup: &str,
        terms: &Value,
    ) -> std::result::Result<Vec<Value>, TemplateError> {
        evaluate_within_limits(terms, || lookups::for_loop(self, lookup, terms))
    }

    pub(super) fn finish(&self, value: &Value) -> Result<Value> {
        Ok(self.rendered(value)?.unwrap_or_else(|| value.clone()))
    }

    /// A template or a sealed value, as another template reads it.
    pub(super) fn read(&self, value: &Value) -> Result<Term> {
        let Kind::Str(text) = value.kind() else {
            return Ok(self.finish(value)?.into());
        };
        let term = self.derived_term(text);
        Ok(match term.map_err(|error| error.at(value.origin()))? {
            Term::Scalar(scalar) => Term::Scalar(self.in_place_of(value, scalar)),
            other => other,
        })
    }

    /// Gives a rendered value the origin of what was written, and its secrecy.
    fn in_place_of(&self, written: &Value, rendered: Value) -> Value {
        if written.is_from_vault() && written.is_template() && !written.is_reference() {
            self.templar.files.mask_derived(&rendered);
        }
        // An error about binary data has to name the file that it was read from.
        if matches!(rendered.kind(), Kind::Bytes(_)) && rendered.origin().is_some() {
            return rendered;
        }
        rendered.at(written.origin().cloned())
    }

    /// What is made of a secret, by decoding or splitting it for example, is a secret too.
    pub(super) fn note_derived(&self, input: &str, result: &Term) {
        let files = &self.templar.files;
        if files.is_secret(input)
            && let Ok(value) = result.value()
        {
            files.mask_derived(&value);
        }
    }

    /// Whether both are the very same variables.
    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.variables, &other.variables)
    }

    /// What a name means in a template.
    pub(super) fn resolve(&self, name: &str) -> Term {
        self.member(name)
            .or_else(|| functions::global(self, name))
            .unwrap_or_else(|| {
                let error = EvalError::undefined(format!("`{name}` is undefined"));
                Term::Failed(error.with_missing_key(name.into(), Dict::variables(self)))
            })
    }

    /// One of the variables, rendered as far as its first level.
    pub(super) fn member(&self, name: &str) -> Option<Term> {
        Some(Term::lazy(&self.unrendered(name)?, Some(self)))
    }

    /// The scope of a template file, which has more variables and a folder of its own.
    pub(super) fn inside_file(&self, path: &Path, extra: Map, caller: Caller) -> Self {
        self.templar.scope(Arc::new(InFile {
            extra,
            folder: path.parent().unwrap_or(path).into(),
            caller,
            under: Arc::clone(&self.variables),
        }))
    }

    pub(super) fn run(&self, text: &Arc<str>, form: Form) -> Result<Output> {
        self.templar.engine().run(self, text, form)
    }

    /// `None` where there is nothing to render, so that data is passed on without a copy.
    fn rendered(&self, value: &Value) -> Result<Option<Value>> {
        let rendered = match value.kind() {
            Kind::Str(text) if value.is_template() => self.derived_value(text).map(Some),
            Kind::Sealed(envelope) => self.templar.open(envelope).map(Some),
            Kind::List(_) | Kind::Map(_) if value.summary().is_plain => {
                return Ok(None);
            }
            Kind::List(items) => limits::in_value(|| self.rendered_list(items)),
            Kind::Map(map) => limits::in_value(|| self.rendered_map(map)),
            _ => return Ok(None),
        };
        let rendered = rendered.map_err(|error| error.at(value.origin()))?;
        Ok(rendered.map(|rendered| self.in_place_of(value, rendered)))
    }

    fn rendered_list(&self, items: &List) -> Result<Option<Value>> {
        let mut copy = items.is_tuple().then(Vec::new);
        for (index, item) in items.iter().enumerate() {
            let rendered = self.rendered(item)?;
            if rendered.is_none() && copy.is_none() && !item.is_omit() {
                continue;
            }
            let item = rendered.unwrap_or_else(|| item.clone());
            copy.get_or_insert_with(|| items.iter().take(index).cloned().collect())
                .extend((!item.is_omit()).then_some(item));
        }
        Ok(copy.map(Value::from))
    }

    /// Keys are never templates.
    fn rendered_map(&self, map: &Map) -> Result<Option<Value>> {
        let mut copy: Option<Map> = None;
        for (index, (key, item)) in map.iter().enumerate() {
            let rendered = self.rendered(item)?;
            if rendered.is_none() && copy.is_none() && !item.is_omit() {
                continue;
            }
            let item = rendered.unwrap_or_else(|| item.clone());
            let earlier = map.iter().take(index);
            let earlier = earlier.map(|(key, item)| (key.clone(), item.clone()));
            copy.get_or_insert_with(|| earlier.collect())
                .extend((!item.is_omit()).then(|| (key.clone(), item)));
        }
        Ok(copy.map(Value::from))
    }
}

/// Without brackets, quotes or pipes, computed text can name a variable but can call nothing.
fn is_part_of_a_path(letter: char) -> bool {
    letter.is_alphanumeric() || "_.".contains(letter)
}

/// What renders a template file. In Ansible, each searches the file's folder in its own way.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Caller {
    /// Last, for includes and lookups.
    Module,
    /// First, and for includes alone.
    Lookup,
}

struct InFile {
    extra: Map,
    folder: PathBuf,
    caller: Caller,
    under: Arc<dyn Variables>,
}

impl Variables for InFile {
    fn get(&self, name: &str) -> Option<Value> {
        let extra = self.extra.get(name).cloned();
        extra.or_else(|| self.under.get(name))
    }

    fn names(&self) -> Vec<Arc<str>> {
        let mut names = self.under.names();
        names.retain(|name| !self.extra.contains(name));
        names.extend(self.extra.names().map(Arc::from));
        names
    }

    fn host(&self, name: &str) -> Option<Arc<dyn Variables>> {
        self.under.host(name)
    }

    fn host_names(&self) -> Value {
        self.under.host_names()
    }

    fn hostvars_version(&self) -> u64 {
        self.under.hostvars_version()
    }

    fn is_hostvars_unchanged(&self, version: u64, names: &[&str]) -> bool {
        self.under.is_hostvars_unchanged(version, names)
    }

    fn hosts_matching(&self, pattern: &str) -> std::result::Result<Vec<Value>, Error> {
        self.under.hosts_matching(pattern)
    }

    fn search_path(&self) -> Vec<PathBuf> {
        let mut folders = self.under.search_path();
        if self.caller == Caller::Module {
            folders.push(self.folder.clone());
        }
        folders
    }

    fn include_path(&self) -> Vec<PathBuf> {
        let mut folders = self.search_path();
        if self.caller == Caller::Lookup {
            folders.insert(0, self.folder.clone());
        }
        folders
    }

    fn playbook_folder(&self) -> Option<PathBuf> {
        self.under.playbook_folder()
    }

    fn file_folder(&self) -> &'static str {
        self.under.file_folder()
    }

    fn allows_lookup(&self, name: &str) -> bool {
        self.under.allows_lookup(name)
    }

    fn on_outside_read(&self, outside: Outside) {
        self.under.on_outside_read(outside);
    }

    fn on_listing(&self) {
        self.under.on_listing();
    }

    fn on_missing_key(&self, mapping: &Arc<Map>) {
        self.under.on_missing_key(mapping);
    }
}
