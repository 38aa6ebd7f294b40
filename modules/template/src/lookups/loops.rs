//! The lookups that only reshape their terms, for `with_*`.

use super::{Lookup, each_with_options, switch};
use crate::arguments::Args;
use crate::catalogue::Table;
use crate::error::{EvalError, Result};
use crate::format::percent_format;
use crate::term::Term;
use crate::{filters, functions, limits};

pub(super) const LOOKUPS: Table<Lookup> = &[
    ("list", |terms, _| Ok(terms)),
    ("items", |terms, _| flatten_once(terms)),
    ("indexed_items", |terms, _| {
        let pair = |(index, item): (usize, Term)| Term::tuple([index.into(), item]);
        Ok(flatten_once(terms)?
            .into_iter()
            .enumerate()
            .map(pair)
            .collect())
    }),
    ("dict", |terms, _| {
        let items = |dict: &Term| filters::entries_as_items(dict, "key", "value");
        flatten_once(terms.iter().map(items).collect::<Result<_>>()?)
    }),
    ("nested", nested),
    ("together", |terms, _| {
        flatten_each_once(filters::zipped(&lists(terms)?, Some(Term::NULL)))
    }),
    ("subelements", subelements),
    ("sequence", sequence),
];

pub(super) const COMMUNITY: Table<Lookup> = &[
    ("cartesian", nested),
    ("flattened", |terms, _| {
        filters::flattened(&terms.into(), usize::MAX, true)
    }),
];

/// Opens the lists among these terms, by one level.
fn flatten_once(terms: Vec<Term>) -> Result<Vec<Term>> {
    let mut flat = Vec::new();
    for term in terms {
        match term {
            Term::List(_) => flat.extend(term.items()?),
            only => flat.push(only),
        }
        limits::check_items(flat.len())?;
    }
    Ok(flat)
}

fn flatten_each_once(rows: Vec<Term>) -> Result<Vec<Term>> {
    let flat = |row: &Term| flatten_once(row.items()?).map(Term::from);
    rows.iter().map(flat).collect()
}

fn lists(terms: Vec<Term>) -> Result<Vec<Vec<Term>>> {
    if terms.is_empty() {
        return Err(EvalError::new("it needs at least one list"));
    }
    terms
        .into_iter()
        .map(|term| flatten_once(vec![term]))
        .collect()
}

fn nested(terms: Vec<Term>, _: &mut Args) -> Result<Vec<Term>> {
    flatten_each_once(filters::product_of(lists(terms)?.iter())?)
}

fn subelements(terms: Vec<Term>, options: &mut Args) -> Result<Vec<Term>> {
    let (elements, path, flags) = match terms.as_slice() {
        [elements, path] => (elements, path, None),
        [elements, path, flags] => (elements, path, Some(flags.dict()?)),
        _ => {
            return Err(EvalError::new(
                "it takes a list, a key, and optionally flags",
            ));
        }
    };
    let is_skipped = |result: &Term| {
        let flag = result.dict().ok().and_then(|dict| dict.field("skipped"));
        flag.is_some_and(|flag| flag.truth().unwrap_or(false))
    };
    let elements = match elements {
        _ if is_skipped(elements) => return Ok(Vec::new()),
        Term::Dict(dict) => dict.entries().into_values().collect(),
        _ => elements.list()?.to_vec(),
    };
    let flags = flags.into_iter().flat_map(|flags| flags.entries());
    let flags = flags.map(|(key, flag)| (key.to_string().into(), flag));
    let flags = Args::new(options.scope, Vec::new(), flags.collect());
    let skip_missing = flags.pass_to(|flags| switch(flags, "skip_missing", false))?;
    let elements: Term = elements.into_iter().filter(|it| !is_skipped(it)).collect();
    let pairs = filters::subelements_of(&elements, path, skip_missing)?;
    let key = path.text()?;
    pairs.iter().map(|pair| without_list(pair, &key)).collect()
}

/// Unlike the filter, the lookup leaves the list out of the element.
fn without_list(pair: &Term, path: &str) -> Result<Term> {
    let (element, item) = (pair.get_path(&0_i64.into()), pair.get_path(&1_i64.into()));
    Ok(Term::tuple([without(&element, path)?, item]))
}

fn without(element: &Term, path: &str) -> Result<Term> {
    let mut entries = element.dict()?.entries();
    limits::spend(entries.len())?;
    match path.split_once('.') {
        None => drop(entries.shift_remove(&gatewright_data::Value::from(path))),
        Some((first, rest)) => {
            let inner = limits::in_value(|| without(&element.item(&first.into(), ""), rest))?;
            entries.insert(first.into(), inner);
        }
    }
    Ok(Term::Dict(entries.into()))
}

fn sequence(mut terms: Vec<Term>, options: &mut Args) -> Result<Vec<Term>> {
    if terms.is_empty() {
        terms.push("".into());
    }
    let known = ["start", "end", "count", "stride", "format"];
    each_with_options(&terms, &known, options, one_sequence)
}

/// The shorthand is `[start-]end[/stride][:format]`.
fn one_sequence(shorthand: &str, options: &mut Args) -> Result<Vec<Term>> {
    let (range, format) = shorthand.split_once(':').unwrap_or((shorthand, "%d"));
    let (range, stride) = range.split_once('/').unwrap_or((range, "1"));
    let (start, end) = range.split_once('-').unwrap_or(("1", range));
    let mut number = |name: &str, short: &str| {
        let text = options.text_or(name, short)?;
        let wrong_type = || EvalError::new(format!("`{text}` is not a whole number"));
        let number =
            (!text.is_empty()).then(|| filters::parse_integer(&text, 0).ok_or_else(wrong_type));
        number.transpose()
    };
    let (start, stride) = (number("start", start)?, number("stride", stride)?);
    let (start, stride) = (start.unwrap_or(1), stride.unwrap_or(1));
    let stop = match (number("end", end)?, number("count", "")?) {
        (None, Some(count)) => start.saturating_add(count.saturating_mul(stride)),
        (Some(end), None) if end != start && (end > start) != (stride > 0) => {
            return Err(EvalError::new("the stride leads away from the end")
                .remedy("to count down, give a negative `stride`"));
        }
        (Some(end), None) => end.saturating_add(stride.signum()),
        _ => return Err(EvalError::new("give either `end` or `count`")),
    };
    let format = options.text_or("format", format)?;
    let numbers = functions::steps(start, stop, stride)?;
    numbers
        .map(|it| percent_format(&format, &[it.into()]))
        .collect()
}
