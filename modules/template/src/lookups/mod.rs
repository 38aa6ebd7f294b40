//! The lookups, in one file for each subject. A new one is a line in its file's table.
//! They all run on the controller, and what they give is data.

mod consul;
mod controller;
mod files;
mod loops;
mod passwords;
mod settings;
mod tables;
mod url;
mod variables;

use std::path::Path;
use std::time::Duration;

use gatewright_data::{Error, Kind, Value, key_value, text};
use tokio::runtime::{Builder, Handle, RuntimeFlavor};

pub(super) use self::files::matching_files;
use super::arguments::Args;
use super::catalogue::Catalogue;
use super::error::{EvalError, Result};
use super::term::Term;
use super::{Scope, limits, methods, python, reads};
use crate::{Outside, PluginKind};

/// Takes the terms, and the options by name.
pub(super) type Lookup = fn(Vec<Term>, &mut Args) -> Result<Vec<Term>>;

pub(super) static ALL: Catalogue<Lookup> = Catalogue::new(
    "lookup",
    &[
        controller::LOOKUPS,
        files::LOOKUPS,
        loops::LOOKUPS,
        passwords::LOOKUPS,
        tables::LOOKUPS,
        variables::LOOKUPS,
        &[("config", settings::config), ("url", url::url)],
    ],
    &[
        ("community.general", loops::COMMUNITY),
        (
            "community.general",
            &[
                ("consul_kv", consul::consul_kv),
                ("random_string", passwords::random_string),
            ],
        ),
    ],
);

/// The function `lookup`: several texts are joined with commas.
pub(super) fn lookup(args: &mut Args) -> Result<Term> {
    let wants_list = args.named("wantlist").map(|it| it.truth()).transpose()?;
    if wants_list == Some(true) {
        return query(args);
    }
    let Some(mut found) = call(args)? else {
        return Ok(Term::NULL);
    };
    if found.len() > 1 && found.iter().all(|item| item.as_str().is_some()) {
        return methods::text::join(found.iter().map(Term::text), ",");
    }
    Ok(match found.len() {
        1 => found.pop().into(),
        _ => found.into(),
    })
}

/// The function `query`: always a list.
pub(super) fn query(args: &mut Args) -> Result<Term> {
    args.named("wantlist");
    Ok(call(args)?.unwrap_or_default().into())
}

/// `None` for a failure that `errors=` ignores.
fn call(args: &mut Args) -> Result<Option<Vec<Term>>> {
    let (name, terms) = (args.text("name")?, args.rest());
    let errors = args.text_or("errors", "strict")?;
    // What a lookup gives is never a template, with or without this.
    args.named("allow_unsafe");
    python::native(&ALL, PluginKind::Lookup, &name, &args.scope.templar)?;
    match (run(&name, terms, args.remainder()), &*errors) {
        (Err(error), "warn" | "ignore") if !error.is_undefined() => {
            if &*errors == "warn" {
                args.scope.templar.warn(Error::new(error.to_string()));
            }
            Ok(None)
        }
        (result, _) => result.map(Some),
    }
}

pub(super) fn for_loop(scope: &Scope, name: &str, terms: &Value) -> Result<Vec<Value>> {
    let terms = match Term::lazy(terms, Some(scope)).checked()? {
        Term::List(terms) => terms.to_vec(),
        only => vec![only.clone()],
    };
    let found = run(name, terms, Args::new(scope, Vec::new(), Vec::new()))?;
    let kept = found.iter().filter(|item| !item.is_omit());
    kept.map(Term::value).collect()
}

fn run(name: &str, terms: Vec<Term>, options: Args) -> Result<Vec<Term>> {
    reads::note_unrepeatable();
    let templar = &options.scope.templar;
    let native = python::native(&ALL, PluginKind::Lookup, name, templar)?;
    let name = native.map_or(name, |(short, _)| short);
    let is_allowed = options.scope.variables.allows_lookup(name);
    if !is_allowed || templar.is_offline() && !works_offline(name) {
        return Err(EvalError::undefined(format!(
            "the lookup `{name}` is not run offline"
        )));
    }
    if let Some(outside) = outside_read_by(name) {
        options.scope.note_outside_read(outside);
    }
    // Most lookups reach outside the process, which costs far more than a step.
    limits::spend(100)?;
    let found = match native {
        Some((_, lookup)) => options.pass_to(|options| lookup(terms, options)),
        None => python::look_up(name, terms, options),
    };
    found.map_err(|error| error.in_plugin("lookup", name))
}

/// A lookup that is not known here to be harmless may read anything.
fn outside_read_by(name: &str) -> Option<Outside> {
    match name {
        "fileglob" | "password" => Some(Outside::File),
        // `files::find` tells which file it is.
        "csvfile" | "file" | "first_found" | "ini" | "template" | "unvault" => None,
        "config" | "env" | "random_choice" | "random_string" => None,
        _ if works_offline(name) => None,
        _ => Some(Outside::Anything),
    }
}

/// What is not text stays binary data, which can be copied or encoded but not joined with text.
fn text_or_binary(content: Vec<u8>, name: &Path) -> Result<Value> {
    limits::make_text(content.len())?;
    Ok(match text::decode(&content, name) {
        Ok(text) => text.into(),
        Err(error) => Value::from(Kind::Bytes(content.into())).at(error.origin),
    })
}

/// Whether a lookup only rearranges its terms, or looks for the names of files.
pub fn works_offline(name: &str) -> bool {
    let mut pure = [loops::LOOKUPS, loops::COMMUNITY, variables::LOOKUPS]
        .into_iter()
        .flatten();
    matches!(name, "first_found" | "fileglob") || pure.any(|(known, _)| *known == name)
}

/// Runs something that waits, without holding up the other hosts.
pub(super) fn blocking<T>(work: impl FnOnce() -> T) -> T {
    match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(work),
        _ => work(),
    }
}

/// Waits for a future, on a thread of its own because this one may be inside a runtime.
fn block_on<T: Send>(limit: Duration, work: impl Future<Output = T> + Send) -> Result<T> {
    let run = || {
        let runtime = Builder::new_current_thread().enable_all().build().ok()?;
        Some(runtime.block_on(async { tokio::time::timeout(limit, work).await }))
    };
    let ended = blocking(|| {
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().spawn_scoped(scope, run);
            thread.ok()?.join().ok()?
        })
    });
    let ended = ended.ok_or_else(|| EvalError::new("no thread could be started for it"))?;
    ended.map_err(|_| EvalError::new(format!("it passes the limit of {} s", limit.as_secs())))
}

/// Runs a lookup on each term, with the options that the term itself holds.
fn each_with_options(
    terms: &[Term],
    known: &[&str],
    given: &mut Args,
    lookup: fn(&str, &mut Args) -> Result<Vec<Term>>,
) -> Result<Vec<Term>> {
    let (given, mut found) = (given.remainder(), Vec::new());
    for term in terms {
        let (words, options) = with_options(term, known, &given)?;
        found.extend(options.pass_to(|options| lookup(&words, options))?);
    }
    Ok(found)
}

/// Splits a term such as `name length=8` into its plain words and its options, which come on top
/// of those that the lookup was given by name.
fn with_options<'s>(term: &Term, known: &[&str], given: &Args<'s>) -> Result<(String, Args<'s>)> {
    let split = key_value::split(&term.text()?.into(), |_| true)?;
    let mut named = given.clone().rest_named();
    for (key, value) in split.pairs {
        let key = key.to_string();
        if !known.contains(&key.as_str()) {
            let error = Error::new(format!("it has no option `{key}`"));
            return Err(EvalError::from(error.suggest(&key, known.iter().copied())));
        }
        named.retain(|(name, _)| **name != key);
        named.push((key.into(), value.into()));
    }
    let words = split.rest.map(|rest| rest.to_string()).unwrap_or_default();
    Ok((words, Args::new(given.scope, Vec::new(), named)))
}

/// An option that is on or off, also when written `yes` or `no`.
fn switch(options: &mut Args, name: &str, default: bool) -> Result<bool> {
    let Some(given) = options.optional(name) else {
        return Ok(default);
    };
    let wrong_type = || EvalError::new(format!("`{name}` must be true or false"));
    given.value()?.to_switch().ok_or_else(wrong_type)
}

/// An option that counts, also when written as text.
fn size(options: &mut Args, name: &str, default: usize) -> Result<usize> {
    let Some(given) = options.optional(name) else {
        return Ok(default);
    };
    let size = given
        .value()?
        .to_integer()
        .and_then(|it| it.try_into().ok());
    size.ok_or_else(|| EvalError::new(format!("`{name}` must be a whole number from 0 up")))
}
