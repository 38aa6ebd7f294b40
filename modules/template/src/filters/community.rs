//! The everyday filters of community.general.

use std::collections::HashMap;

use gatewright_data::regex::Flags;

use super::{Filter, dicts, json_query};
use crate::arguments::Args;
use crate::catalogue::Table;
use crate::error::Result;
use crate::methods;
use crate::term::{Dict, Key, Term, sorted};

pub(super) const FILTERS: Table<Filter> = &[
    ("json_query", json_query::json_query),
    ("dict", |pairs, args| {
        let dict = Dict::default();
        methods::update(&dict, &mut Args::new(args.scope, vec![pairs], Vec::new()))?;
        Ok(dict.into())
    }),
    ("dict_kv", |value, args| {
        Ok(Dict::from_iter([(args.required("key")?.value()?, value)]).into())
    }),
    ("groupby_as_dict", |input, args| {
        let key = args.required("attribute")?;
        input.list()?;
        dicts::rekey_on_member(input, &mut Args::new(args.scope, vec![key], Vec::new()))
    }),
    ("counter", counter),
    ("lists_mergeby", merge_by),
    ("version_sort", version_sort),
];

fn counter(input: Term, _: &mut Args) -> Result<Term> {
    if input.as_str().is_none() {
        input.list()?;
    }
    let counts = Dict::default();
    for item in input.items()? {
        if matches!(item, Term::Dict(_)) {
            return Err(item.wrong_type("text or a number to count"));
        }
        let key = item.measured_value()?;
        let count = counts.get(&key).map_or(Ok(0), |count| count.integer())?;
        counts.insert(key, count + 1);
    }
    Ok(counts.into())
}

/// Merges the mappings that agree on one key, the last argument, and sorts them by it.
fn merge_by(input: Term, args: &mut Args) -> Result<Term> {
    let mut lists = args.rest();
    let index = lists.pop().map_or_else(|| args.required("index"), Ok)?;
    let (is_recursive, list_merge) = dicts::merge_options(args)?;
    lists.insert(0, input);
    for list in &lists {
        list.list()?;
    }
    let index = Term::from(index.string()?);
    let mut merged = HashMap::<Key, (Term, Dict)>::new();
    for item in super::flattened(&lists.into(), usize::MAX, true)? {
        if let Some(name) = item.dict()?.get(&index.value()?) {
            let entry = merged.entry(Key::of(&name)?);
            let (_, earlier) = entry.or_insert((name, Dict::default()));
            *earlier = dicts::merge(earlier, item.dict()?, is_recursive, &list_merge)?;
        }
    }
    let ordered = sorted(merged.into_values().collect(), false)?.into_iter();
    Ok(ordered.map(|(_, dict)| dict).collect())
}

fn version_sort(input: Term, args: &mut Args) -> Result<Term> {
    let pattern = crate::predicates::LOOSE_PART;
    let parts = args.scope.templar.regex(pattern, Flags::default())?;
    let part = |text: &str| {
        text.parse::<i128>()
            .map_or_else(|_| text.into(), Term::from)
    };
    let mut keyed = Vec::new();
    for item in input.items()? {
        let text = item.string()?;
        let found = parts.find_all(&text)?;
        keyed.push((
            found.iter().filter_map(|it| it.get(0)).map(part).collect(),
            item,
        ));
    }
    let ordered = sorted(keyed, args.flag("reverse")?)?.into_iter();
    Ok(ordered.map(|(_, item)| item).collect())
}
