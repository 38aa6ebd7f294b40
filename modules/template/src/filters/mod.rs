//! The filters, in one file for each subject. A new one is a line in its file's table.

mod addresses;
mod choice;
mod community;
mod dates;
mod dicts;
mod encoding;
mod json_query;
mod links;
mod lists;
mod numbers;
mod paths;
mod patterns;
mod random;
mod selection;
mod serialise;
mod subnets;
mod text;
mod web;
mod wrapping;

use std::sync::Arc;

use gatewright_data::Kind;

pub(super) use self::dicts::{entries_as_items, subelements_of};
pub(super) use self::lists::{flattened, product_of, zipped};
pub(super) use self::numbers::parse_integer;
pub(super) use self::patterns::flags;
pub(super) use self::web::Url;
use super::arguments::Args;
use super::catalogue::Catalogue;
use super::error::Result;
use super::python;
use super::term::Term;
use crate::PluginKind;

pub(super) type Filter = fn(Term, &mut Args) -> Result<Term>;

pub(super) static ALL: Catalogue<Filter> = Catalogue::new(
    "filter",
    &[
        random::FILTERS,
        choice::FILTERS,
        dates::FILTERS,
        dicts::FILTERS,
        encoding::FILTERS,
        lists::FILTERS,
        numbers::FILTERS,
        paths::FILTERS,
        patterns::FILTERS,
        selection::FILTERS,
        serialise::FILTERS,
        text::FILTERS,
        web::FILTERS,
        wrapping::FILTERS,
    ],
    &[
        ("ansible.utils", addresses::FILTERS),
        ("ansible.utils", subnets::FILTERS),
        ("community.general", community::FILTERS),
    ],
);

/// Something undefined passes through every filter but the few that exist to meet it.
pub(super) fn apply(name: &str, input: Term, args: Args) -> Result<Term> {
    let native = python::native(&ALL, PluginKind::Filter, name, &args.scope.templar)?;
    let name = native.map_or(name, |(short, _)| short);
    if matches!(input, Term::Failed(_)) && !choice::TAKE_UNDEFINED.contains(&name) {
        return Ok(input);
    }
    // These choose between their arguments, and give nothing of the input away.
    let is_choice = choice::FILTERS.iter().any(|(known, _)| *known == name);
    let text = match input.kind() {
        Some(Kind::Str(text)) if !is_choice => Some(Arc::clone(text)),
        _ => None,
    };
    let scope = args.scope;
    let result = match native {
        Some((_, filter)) => args.pass_to(|args| filter(input, args)),
        None => python::run(PluginKind::Filter, name, vec![input], args),
    };
    if let (Some(text), Ok(result)) = (&text, &result) {
        scope.note_derived(text, result);
    }
    Term::caught(result.map_err(|error| error.in_plugin("filter", name)))
}
