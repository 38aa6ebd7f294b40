//! The methods of Python's `str`, `list`, `dict` and dates.

mod collections;
pub(super) mod text;

use gatewright_data::Kind;

pub(super) use self::collections::{is_subset, update};
use super::arguments::Args;
use super::catalogue::Table;
use super::error::Result;
use super::term::{Moment, Term};

fn find<F: Copy>(table: Table<F>, name: &str) -> Option<F> {
    let entry = table.iter().find(|(known, _)| *known == name);
    entry.map(|(_, method)| *method)
}

pub(super) fn exists(receiver: &Term, name: &str) -> bool {
    match (receiver, receiver.kind()) {
        (Term::List(_), _) => find(collections::LIST, name).is_some(),
        (Term::Dict(_), _) => find(collections::DICT, name).is_some(),
        (Term::Callable(function), _) => (&*function.name, name) == ("dict", "fromkeys"),
        (Term::Span(_), _) => name == "total_seconds",
        (_, Some(Kind::Str(_) | Kind::Bytes(_))) => find(text::METHODS, name).is_some(),
        (_, Some(Kind::Date(_))) => Moment::METHODS.split(' ').any(|known| known == name),
        _ => false,
    }
}

/// Calls a method that [`exists`].
pub(super) fn call(receiver: &Term, name: &str, args: &mut Args) -> Result<Term> {
    let result = match (receiver, receiver.kind()) {
        (Term::List(list), _) => find(collections::LIST, name).map(|method| method(list, args)),
        (Term::Dict(dict), _) => find(collections::DICT, name).map(|method| method(dict, args)),
        (Term::Callable(_), _) => Some(collections::from_keys(args)),
        (Term::Span(span), _) => Some(Ok(span.total_seconds().into())),
        (_, Some(Kind::Date(date))) => Some(Moment::parse(date)?.call(name, args)),
        _ => find(text::METHODS, name).map(|method| {
            let text = receiver.text()?;
            method(&text, args).inspect(|result| args.scope.note_derived(&text, result))
        }),
    };
    result.unwrap_or_else(|| Err(receiver.wrong_type(&format!("a value with the method `{name}`"))))
}
