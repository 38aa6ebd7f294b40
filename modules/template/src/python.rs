//! Filters, tests and lookups that the user has in Python.

use gatewright_data::{Error, Map, Value};

use super::arguments::Args;
use super::catalogue::Catalogue;
use super::error::{EvalError, Result, TemplateError};
use super::term::Term;
use super::{Scope, Templar, filters, limits, lookups, predicates};
use crate::{Outside, PluginKind, Question};

/// The native plug-in of a name, with its short name. `None` if Python has the one to use.
pub(super) fn native<F: Copy>(
    catalogue: &Catalogue<F>,
    kind: PluginKind,
    name: &str,
    templar: &Templar,
) -> Result<Option<(&'static str, F)>> {
    if templar.plugins.replaces(kind, name)? {
        return Ok(None);
    }
    catalogue.find(name).map(Some).or_else(|unknown| {
        lookups::blocking(|| {
            templar
                .plugins
                .check(kind, name, TemplateError::from(unknown).error)
        })?;
        Ok(None)
    })
}

impl Templar {
    /// Whether a plug-in runs in Python. The error is what a template that uses it fails with.
    pub fn runs_in_python(&self, kind: PluginKind, name: &str) -> std::result::Result<bool, Error> {
        let found = match kind {
            PluginKind::Filter => native(&filters::ALL, kind, name, self).map(|it| it.is_none()),
            PluginKind::Test => native(&predicates::ALL, kind, name, self).map(|it| it.is_none()),
            PluginKind::Lookup => native(&lookups::ALL, kind, name, self).map(|it| it.is_none()),
        };
        found.map_err(|error| TemplateError::from(error).error)
    }
}

/// Runs a plug-in on its subject or terms, and the arguments. What it gives is data.
/// If one of them is undefined, so is the result, and nothing is run.
pub(super) fn run(
    kind: PluginKind,
    name: &str,
    subject: Vec<Term>,
    mut args: Args,
) -> Result<Term> {
    let scope = args.scope;
    scope.note_outside_read(Outside::Anything);
    let positional = subject
        .into_iter()
        .chain(args.rest())
        .map(|term| term.measured_value());
    let positional = positional.collect::<Result<Vec<_>>>()?;
    let named = args
        .rest_named()
        .into_iter()
        .map(|(name, term)| Ok((name, term.measured_value()?)));
    let named = named.collect::<Result<Map>>()?;
    if scope.templar.is_offline() {
        return Err(EvalError::undefined(format!(
            "the {} `{name}` is not run offline",
            kind.name()
        )));
    }
    // A call to another process costs far more than a step.
    limits::spend(100)?;
    let answer = |question| answer(question, scope);
    let value = lookups::blocking(|| {
        scope
            .templar
            .plugins
            .run(kind, name, (positional, named), &answer)
    });
    let value = value.map_err(|failure| {
        if failure.undefined {
            return EvalError::undefined(failure.error.message);
        }
        EvalError::from(failure.error)
    })?;
    limits::check_value(&value)?;
    Ok(value.into())
}

pub(super) fn look_up(name: &str, terms: Vec<Term>, options: Args) -> Result<Vec<Term>> {
    Ok(match run(PluginKind::Lookup, name, terms, options)? {
        Term::List(found) => found.to_vec(),
        only => vec![only],
    })
}

/// Lookups find their files through `ansible_search_path`, which `vars` does not list.
fn names(scope: &Scope) -> Value {
    let names = scope.variables.names().into_iter();
    names.chain(["ansible_search_path".into()]).collect()
}

fn answer(question: Question, scope: &Scope) -> std::result::Result<Value, TemplateError> {
    let of_host = |host: Option<String>| match host {
        Some(host) => scope
            .variables
            .host(&host)
            .map(|it| scope.templar.scope(it)),
        None => Some(scope.clone()),
    };
    let value = match question {
        Question::Hosts => Ok(Some(scope.variables.host_names())),
        // Each lookup is given its own host's names, whether it needs them or not.
        Question::Names { host: None } => Ok(Some(names(scope))),
        Question::Names { host } => {
            let other = of_host(host).inspect(|it| it.variables.on_listing());
            Ok(other.map(|it| names(&it)))
        }
        Question::Variable { host, name } => {
            of_host(host).map_or(Ok(None), |it| it.variable(&name))
        }
    };
    value.map(Option::unwrap_or_default)
}
