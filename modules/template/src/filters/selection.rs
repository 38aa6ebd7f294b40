//! Filters that look at each item, or at an attribute of it.

use std::collections::HashSet;

use super::Filter;
use crate::arguments::Args;
use crate::catalogue::Table;
use crate::error::{EvalError, Result};
use crate::term::{Key, List, Term, add, sorted};
use crate::{limits, methods, predicates};

pub(super) const FILTERS: Table<Filter> = &[
    ("map", map),
    ("select", |input, args| select(&input, None, args, true)),
    ("reject", |input, args| select(&input, None, args, false)),
    ("selectattr", |input, args| {
        select(&input, Some(args.required("attribute")?), args, true)
    }),
    ("rejectattr", |input, args| {
        select(&input, Some(args.required("attribute")?), args, false)
    }),
    ("sort", sort),
    ("unique", unique),
    ("min", |input, args| extreme(&input, args, "<")),
    ("max", |input, args| extreme(&input, args, ">")),
    ("groupby", groupby),
    ("sum", sum),
    ("join", |input, args| {
        let separator = args.text_or("d", "")?;
        let parts = attributes(&input, args.optional("attribute").as_ref())?;
        methods::text::join(parts.iter().map(Term::text), &separator)
    }),
];

fn attribute(item: &Term, path: Option<&Term>) -> Term {
    path.map_or_else(|| item.clone(), |path| item.get_path(path))
}

fn attributes(input: &Term, path: Option<&Term>) -> Result<Vec<Term>> {
    let items = input.items()?;
    Ok(items.iter().map(|item| attribute(item, path)).collect())
}

fn or_default(term: Term, default: Option<&Term>) -> Result<Term> {
    match default {
        Some(default) if !term.is_defined()? => Ok(default.clone()),
        _ => Ok(term),
    }
}

/// Jinja takes anything false for an empty list here, null included.
fn items_if_any(input: &Term) -> Result<Vec<Term>> {
    if input.truth()? {
        input.items()
    } else {
        Ok(Vec::new())
    }
}

fn map(input: Term, args: &mut Args) -> Result<Term> {
    let items = items_if_any(&input)?.into_iter();
    if !args.has_positional() {
        let (path, default) = (args.required("attribute")?, args.optional("default"));
        let found = items.map(|item| or_default(item.get_path(&path), default.as_ref()));
        return found.collect();
    }
    let (name, rest) = (args.text("filter")?, args.remainder());
    let mapped = items.map(|item| limits::in_value(|| super::apply(&name, item, rest.clone())));
    mapped.collect()
}

fn select(input: &Term, path: Option<Term>, args: &mut Args, wanted: bool) -> Result<Term> {
    let (test, rest) = (args.optional_text("test")?, args.remainder());
    let mut kept = Vec::new();
    for item in items_if_any(input)? {
        let subject = attribute(&item, path.as_ref());
        let verdict = match &test {
            Some(test) => predicates::apply(test, &subject, rest.clone())?,
            None => subject.truth()?,
        };
        kept.extend((verdict == wanted).then_some(item));
    }
    Ok(kept.into())
}

/// Each item, after the key that `case_sensitive` and `attribute` make of it.
fn keyed(input: &Term, args: &mut Args) -> Result<Vec<(Term, Term)>> {
    let is_case_sensitive = args.flag("case_sensitive")?;
    let path = args.optional("attribute");
    let key_at = |item: &Term, path: Option<&Term>| attribute(item, path).folded(is_case_sensitive);
    let key = |item: &Term| match path.as_ref().and_then(Term::as_str) {
        Some(paths) if paths.contains(',') => {
            let paths = paths.split(',').map(Term::from);
            paths.map(|path| key_at(item, Some(&path))).collect()
        }
        _ => key_at(item, path.as_ref()),
    };
    let items = input.items()?.into_iter();
    Ok(items.map(|item| (key(&item), item)).collect())
}

fn sort(input: Term, args: &mut Args) -> Result<Term> {
    let reverse = args.flag("reverse")?;
    // As in Jinja, a key is a list, so that equal keys need have no order.
    let listed = |(key, item)| (Term::from(vec![key]), item);
    let pairs = keyed(&input, args)?.into_iter().map(listed).collect();
    let ordered = sorted(pairs, reverse)?.into_iter();
    Ok(ordered.map(|(_, item)| item).collect())
}

fn unique(input: Term, args: &mut Args) -> Result<Term> {
    let mut options = args.clone();
    let is_case_sensitive = options.flag("case_sensitive")?;
    let key_of = |item: &Term| item.clone().folded(is_case_sensitive);
    if let (Term::List(list), None) = (&input, options.optional("attribute"))
        && list.is_extended()
        && let Some(extended) = list.extended_without_repeats(&[], key_of)?
    {
        *args = options;
        return Ok(Term::List(extended));
    }
    let (mut seen, mut kept) = (HashSet::new(), Vec::new());
    for (key, item) in keyed(&input, args)? {
        kept.extend(seen.insert(Key::of(&key)?).then_some(item));
    }
    Ok(Term::List(List::searchable(kept)))
}

fn extreme(input: &Term, args: &mut Args, beats: &str) -> Result<Term> {
    let mut pairs = keyed(input, args)?.into_iter();
    let empty = || EvalError::undefined("the least or greatest of an empty list is undefined");
    let mut best = pairs.next().ok_or_else(empty)?;
    for pair in pairs {
        if pair.0.compare(beats, &best.0)? {
            best = pair;
        }
    }
    Ok(best.1)
}

fn groupby(input: Term, args: &mut Args) -> Result<Term> {
    let (path, default) = (args.required("attribute")?, args.optional("default"));
    let is_case_sensitive = args.flag("case_sensitive")?;
    let mut pairs = Vec::new();
    for item in input.items()? {
        let label = or_default(item.get_path(&path), default.as_ref())?;
        pairs.push((label.clone().folded(is_case_sensitive), (label, item)));
    }
    let mut groups: Vec<(Term, Term, Vec<Term>)> = Vec::new();
    for (key, (label, item)) in sorted(pairs, false)? {
        match groups.last_mut() {
            Some((last, _, members)) if last.equals(&key)? => members.push(item),
            _ => groups.push((key, label, vec![item])),
        }
    }
    let group = |(_, label, members): (_, _, Vec<_>)| Term::tuple([label, members.into()]);
    Ok(groups.into_iter().map(group).collect())
}

fn sum(input: Term, args: &mut Args) -> Result<Term> {
    let parts = attributes(&input, args.optional("attribute").as_ref())?;
    let start = args.given("start").unwrap_or_else(|| 0_i64.into());
    if let Term::List(start) = &start {
        let mut joined = start.to_vec();
        for part in parts {
            limits::check_items(joined.len() + part.list()?.len())?;
            joined.extend(part.items()?);
        }
        return Ok(joined.into());
    }
    parts.iter().try_fold(start, |sum, part| add(&sum, part))
}
