//! The names that every template has.

use gatewright_data::Kind;

use super::arguments::Args;
use super::catalogue::Table;
use super::error::{EvalError, Result};
use super::term::{Callable, Dict, List, Moment, Term};
use super::{Scope, limits, lookups, methods};

pub(super) type Function = fn(&mut Args) -> Result<Term>;

const FUNCTIONS: Table<Function> = &[
    ("lookup", lookups::lookup),
    ("query", lookups::query),
    ("q", lookups::query),
    ("range", range),
    ("dict", |args| Ok(Term::Dict(dict(args)?))),
    ("namespace", |args| Ok(Term::Namespace(dict(args)?))),
    ("now", now),
    ("undef", undef),
    ("joiner", joiner),
    ("cycler", cycler),
];

pub(super) fn is_builtin(name: &str) -> bool {
    name == "omit" || FUNCTIONS.iter().any(|(known, _)| *known == name)
}

/// Whether a template has this name without any variable defining it.
pub fn is_global(name: &str) -> bool {
    is_builtin(name) || matches!(name, "hostvars" | "vars")
}

pub(super) fn global(scope: &Scope, name: &str) -> Option<Term> {
    Some(match name {
        "omit" => Term::Scalar(Kind::Omit.into()),
        "hostvars" => Term::Dict(Dict::hosts(scope)),
        "vars" => Term::Dict(Dict::variables(scope)),
        _ => {
            let (name, function) = FUNCTIONS.iter().find(|(known, _)| *known == name)?;
            Callable::term(name, function)
        }
    })
}

fn range(args: &mut Args) -> Result<Term> {
    let first = args.required("stop")?.integer()?;
    let (start, stop) = args.integer("stop")?.map_or((0, first), |to| (first, to));
    let step = args.integer("step")?.unwrap_or(1);
    Ok(steps(start, stop, step)?.map(Term::from).collect())
}

/// Python's `range`.
pub(super) fn steps(start: i128, stop: i128, step: i128) -> Result<impl Iterator<Item = i128>> {
    if step == 0 {
        return Err(EvalError::new("the step of a range cannot be 0"));
    }
    let distance = if (start < stop) == (step > 0) {
        start.abs_diff(stop)
    } else {
        0
    };
    let count = usize::try_from(distance.div_ceil(step.unsigned_abs())).unwrap_or(usize::MAX);
    limits::make_items(count)?;
    Ok(std::iter::successors(Some(start), move |last| last.checked_add(step)).take(count))
}

fn dict(args: &mut Args) -> Result<Dict> {
    let mut sources = args.rest();
    let mut dict = Dict::default();
    if let Some(Term::Dict(first)) = sources.first() {
        dict = first.copy()?;
        sources.remove(0);
    }
    methods::update(
        &dict,
        &mut Args::new(args.scope, sources, args.rest_named()),
    )?;
    Ok(dict)
}

fn now(args: &mut Args) -> Result<Term> {
    let moment = Moment::now(args.flag("utc")?);
    Ok(match args.optional_text("fmt")? {
        Some(format) => moment.format(&format)?.into(),
        None => Term::Scalar(moment.into()),
    })
}

fn undef(args: &mut Args) -> Result<Term> {
    let hint = args.text_or("hint", "a mandatory variable has not been overridden")?;
    Ok(Term::Failed(EvalError::undefined(&*hint)))
}

/// A function that gives nothing at first, and the separator from then on.
fn joiner(args: &mut Args) -> Result<Term> {
    let separator = args.text_or("sep", ", ")?;
    let was_called = std::sync::atomic::AtomicBool::new(false);
    Ok(Callable::term("joiner", move |_| {
        let is_later = was_called.swap(true, std::sync::atomic::Ordering::Relaxed);
        Ok(if is_later { &*separator } else { "" }.into())
    }))
}

/// An object whose `next()` gives its items in turn, for ever.
fn cycler(args: &mut Args) -> Result<Term> {
    let queue = List::from(args.rest());
    let next = Callable::term("next", move |_| {
        let next = queue.get(0);
        let turn = queue.len().min(1);
        queue.change(|items| items.rotate_left(turn))?;
        next.ok_or_else(|| EvalError::new("the cycler has no items"))
    });
    Ok(Term::Namespace([("next", next)].into_iter().collect()))
}
