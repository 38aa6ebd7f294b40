//! Reshaping lists, and using them as sets.

use std::collections::HashSet;

use super::Filter;
use crate::arguments::Args;
use crate::catalogue::Table;
use crate::error::{EvalError, Result};
use crate::limits;
use crate::term::{Key, List, Term};

pub(super) const FILTERS: Table<Filter> = &[
    ("length", |input, _| Ok(input.len()?.into())),
    ("count", |input, _| Ok(input.len()?.into())),
    ("list", |input, _| match &input {
        Term::List(list) => Ok(Term::List(list.copy())),
        _ => Ok(input.items()?.into()),
    }),
    ("first", |input, _| end(&input, "first")),
    ("last", |input, _| end(&input, "last")),
    ("reverse", |input, _| match input.as_str() {
        Some(text) => Ok(text.chars().rev().collect::<String>().into()),
        None => Ok(input.items()?.into_iter().rev().collect()),
    }),
    ("flatten", |input, args| {
        let levels = args.bound("levels")?;
        flattened(&input, levels, args.flag_or("skip_nulls", true)?).map(Term::from)
    }),
    ("batch", batch),
    ("slice", slice),
    ("zip", zip),
    ("zip_longest", |input, args| {
        let lists = with_the_rest(input, args)?;
        let fill = args.named("fillvalue").into();
        Ok(zipped(&lists, Some(fill)).into())
    }),
    ("product", product),
    ("permutations", |input, args| choose(&input, args, true)),
    ("combinations", |input, args| choose(&input, args, false)),
    ("union", union),
    ("intersect", |input, args| {
        set_operation(&input, &args.required("b")?, |first, second| {
            first && second
        })
    }),
    ("difference", |input, args| {
        set_operation(&input, &args.required("b")?, |first, second| {
            first && !second
        })
    }),
    ("symmetric_difference", |input, args| {
        set_operation(&input, &args.required("b")?, |first, second| {
            first != second
        })
    }),
];

fn end(input: &Term, which: &str) -> Result<Term> {
    let index = match which {
        "first" => 0,
        _ => input.len()?.saturating_sub(1),
    };
    let found = match input {
        Term::List(list) => list.get(index),
        _ => input.items()?.into_iter().nth(index),
    };
    found.ok_or_else(|| EvalError::undefined(format!("an empty list's {which} item is undefined")))
}

pub(crate) fn flattened(input: &Term, levels: usize, skip_nulls: bool) -> Result<Vec<Term>> {
    let mut flat = Vec::new();
    for item in input.items()? {
        let is_null = item.is_null() || matches!(item.as_str(), Some("None" | "null"));
        if matches!(item, Term::List(_)) && levels > 0 {
            flat.extend(limits::in_value(|| {
                flattened(&item, levels - 1, skip_nulls)
            })?);
            limits::check_items(flat.len())?;
        } else if !(is_null && skip_nulls) {
            flat.push(item);
        }
    }
    Ok(flat)
}

fn positive(args: &mut Args, name: &str) -> Result<usize> {
    let size = Some(args.size_or(name, 0)?).filter(|size| *size > 0);
    size.ok_or_else(|| EvalError::new(format!("`{name}` must be 1 or more")))
}

fn batch(input: Term, args: &mut Args) -> Result<Term> {
    let (size, fill) = (positive(args, "linecount")?, args.optional("fill_with"));
    let mut batches: Vec<_> = input.items()?.chunks(size).map(<[_]>::to_vec).collect();
    if let (Some(last), Some(fill)) = (batches.last_mut(), fill) {
        limits::make_items(size)?;
        last.resize(size, fill);
    }
    Ok(batches.into_iter().collect())
}

fn slice(input: Term, args: &mut Args) -> Result<Term> {
    let (count, fill) = (positive(args, "slices")?, args.optional("fill_with"));
    limits::make_items(count)?;
    let mut items = input.items()?.into_iter();
    let (size, longer) = (items.len() / count, items.len() % count);
    let column = |index: usize| -> Term {
        let own = items.by_ref().take(size + usize::from(index < longer));
        own.chain(fill.clone().filter(|_| index >= longer))
            .collect()
    };
    Ok((0..count).map(column).collect())
}

fn with_the_rest(input: Term, args: &mut Args) -> Result<Vec<Vec<Term>>> {
    let lists = [input].into_iter().chain(args.rest());
    lists.map(|list| list.items()).collect()
}

fn zip(input: Term, args: &mut Args) -> Result<Term> {
    let lists = with_the_rest(input, args)?;
    let lengths: HashSet<_> = lists.iter().map(Vec::len).collect();
    if args.flag("strict")? && lengths.len() > 1 {
        return Err(EvalError::new("the lists differ in length"));
    }
    Ok(zipped(&lists, None).into())
}

/// With a fill, goes on to the end of the longest list.
pub(crate) fn zipped(lists: &[Vec<Term>], fill: Option<Term>) -> Vec<Term> {
    let lengths = lists.iter().map(Vec::len);
    let length = if fill.is_some() {
        lengths.max()
    } else {
        lengths.min()
    };
    let row = |index: usize| {
        let cells = lists.iter().map(|list| list.get(index).or(fill.as_ref()));
        Term::tuple(cells.flatten().cloned())
    };
    (0..length.unwrap_or(0)).map(row).collect()
}

fn product(input: Term, args: &mut Args) -> Result<Term> {
    let lists = with_the_rest(input, args)?;
    let width = lists.len().saturating_mul(args.size_or("repeat", 1)?);
    limits::make_items(width)?;
    product_of(lists.iter().cycle().take(width)).map(Term::from)
}

pub(crate) fn product_of<'l>(lists: impl Iterator<Item = &'l Vec<Term>>) -> Result<Vec<Term>> {
    let mut rows = vec![Vec::new()];
    for (width, list) in lists.enumerate() {
        let count = rows.len().saturating_mul(list.len());
        limits::make_items(count.saturating_mul(width + 1))?;
        let pairs = rows
            .iter()
            .flat_map(|row| list.iter().map(move |it| (row, it)));
        rows = pairs.map(|(row, item)| longer(row, item)).collect();
    }
    Ok(rows.into_iter().map(Term::tuple).collect())
}

fn longer<T: Clone>(row: &[T], item: &T) -> Vec<T> {
    row.iter().chain([item]).cloned().collect()
}

/// The ways to choose `r` items: in any order, or only in the order that they have.
fn choose(input: &Term, args: &mut Args, in_any_order: bool) -> Result<Term> {
    let items = input.items()?;
    let width = args.size_or("r", items.len())?;
    let Some(spare) = items.len().checked_sub(width) else {
        return Ok(Vec::new().into());
    };
    let mut rows: Vec<Vec<usize>> = vec![Vec::new()];
    for column in 0..width {
        let mut next = Vec::new();
        for row in &rows {
            let choices = if in_any_order {
                0..items.len()
            } else {
                row.last().map_or(0, |last| last + 1)..spare + column + 1
            };
            limits::spend(choices.len())?;
            next.extend(
                choices
                    .filter(|it| !row.contains(it))
                    .map(|it| longer(row, &it)),
            );
            limits::check_items(next.len() * (column + 1))?;
        }
        rows = next;
    }
    let row = |row: Vec<usize>| Term::tuple(row.iter().filter_map(|at| items.get(*at)).cloned());
    Ok(rows.into_iter().map(row).collect())
}

fn union(input: Term, args: &mut Args) -> Result<Term> {
    let other = args.required("b")?;
    if let (Term::List(list), Term::List(more)) = (&input, &other)
        && more.len() < list.len()
        && let Some(extended) = list.extended_without_repeats(&more.to_vec(), Term::clone)?
    {
        return Ok(Term::List(extended));
    }
    set_operation(&input, &other, |_, _| true)
}

/// The items of both lists, once each, that `keep(is in the first, is in the second)` accepts.
fn set_operation(input: &Term, other: &Term, keep: fn(bool, bool) -> bool) -> Result<Term> {
    let (first, second) = (input.items()?, other.items()?);
    let members = |items: &[Term]| items.iter().map(Key::of).collect::<Result<HashSet<_>>>();
    let (in_first, in_second) = (members(&first)?, members(&second)?);
    let (mut seen, mut kept) = (HashSet::new(), Vec::new());
    for item in first.into_iter().chain(second) {
        let key = Key::of(&item)?;
        if keep(in_first.contains(&key), in_second.contains(&key)) && seen.insert(key) {
            kept.push(item);
        }
    }
    Ok(Term::List(List::searchable(kept)))
}
