//! Making, merging and taking apart mappings.

use std::sync::Arc;

use super::Filter;
use crate::arguments::Args;
use crate::catalogue::Table;
use crate::error::{EvalError, Result};
use crate::term::{Dict, List, Term, sorted};
use crate::{limits, methods};

pub(super) const FILTERS: Table<Filter> = &[
    ("combine", combine),
    ("dict2items", |input, args| {
        let key_name = args.text_or("key_name", "key")?;
        entries_as_items(&input, &key_name, &args.text_or("value_name", "value")?)
    }),
    ("items2dict", items_to_dict),
    ("items", |input, args| {
        input.dict()?;
        methods::call(&input, "items", args)
    }),
    ("dictsort", dictsort),
    ("extract", extract),
    ("attr", |input, args| {
        let name = args.text("name")?;
        Ok(input.attribute(&name, &name))
    }),
    ("rekey_on_member", rekey_on_member),
    ("subelements", |input, args| {
        let path = args.required("subelements")?;
        subelements_of(&input, &path, args.flag("skip_missing")?).map(Term::from)
    }),
];

const LIST_MERGES: [&str; 6] = [
    "replace",
    "keep",
    "append",
    "prepend",
    "append_rp",
    "prepend_rp",
];

/// `recursive` and `list_merge`.
pub(super) fn merge_options(args: &mut Args) -> Result<(bool, Arc<str>)> {
    let is_recursive = args.flag("recursive")?;
    let list_merge = args.text_or("list_merge", "replace")?;
    if !LIST_MERGES.contains(&&*list_merge) {
        let choices = LIST_MERGES.join(", ");
        return Err(EvalError::new(format!("`list_merge` is one of {choices}")));
    }
    Ok((is_recursive, list_merge))
}

fn combine(input: Term, args: &mut Args) -> Result<Term> {
    let sources: Term = [input].into_iter().chain(args.rest()).collect();
    let (is_recursive, list_merge) = merge_options(args)?;
    let mut merged = Dict::default();
    for source in super::lists::flattened(&sources, 1, true)? {
        merged = merge(&merged, source.dict()?, is_recursive, &list_merge)?;
    }
    Ok(merged.into())
}

pub(super) fn merge(
    under: &Dict,
    over: &Dict,
    is_recursive: bool,
    list_merge: &str,
) -> Result<Dict> {
    if under.len() == 0 {
        return over.copy();
    }
    limits::make_items(over.len())?;
    let merged = under.copy()?;
    // Ansible merges nothing into an equal mapping, not even its lists.
    let is_same = || Term::from(under.clone()).equals(&over.clone().into());
    if list_merge != "replace" && is_same()? {
        return Ok(merged);
    }
    for (key, new) in over.entries() {
        let term = match (merged.get(&key), &new) {
            (Some(Term::Dict(old)), Term::Dict(new)) if is_recursive => {
                limits::in_value(|| merge(&old, new, true, list_merge))?.into()
            }
            (Some(Term::List(old)), Term::List(new)) => {
                Term::List(merge_lists(&old, new, list_merge)?)
            }
            _ => new,
        };
        merged.insert(key, term);
    }
    Ok(merged)
}

fn merge_lists(old: &List, new: &List, how: &str) -> Result<List> {
    let kept = match how {
        "replace" => return Ok(new.clone()),
        "keep" => return Ok(old.clone()),
        "append_rp" | "prepend_rp" => without(old, new)?,
        _ => old.copy(),
    };
    if how.starts_with("append") {
        kept.concat(new)
    } else {
        new.copy().concat(&kept)
    }
}

fn without(list: &List, unwanted: &List) -> Result<List> {
    // Asking the longer list first lets it stay shared when the two have nothing in common.
    let is_absent = |item: &Term| matches!(list.contains(item), Ok(false));
    if unwanted.len() < list.len() && unwanted.to_vec().iter().all(is_absent) {
        return Ok(list.copy());
    }
    let mut kept = Vec::new();
    for item in Term::List(list.clone()).items()? {
        if !unwanted.contains(&item)? {
            kept.push(item);
        }
    }
    Ok(kept.into())
}

pub(crate) fn entries_as_items(dict: &Term, key: &str, value: &str) -> Result<Term> {
    let entries = dict.dict()?.entries();
    limits::spend(entries.len())?;
    let item = |(name, term)| Dict::from_iter([(key, Term::from(name)), (value, term)]);
    Ok(entries.into_iter().map(item).collect())
}

fn member(item: &Term, key: &Term) -> Result<Term> {
    let key = key.value()?;
    let missing = || EvalError::new(format!("an item has no key `{key}`"));
    item.dict()?.get(&key).ok_or_else(missing)
}

fn items_to_dict(input: Term, args: &mut Args) -> Result<Term> {
    let key = args.given("key_name").unwrap_or_else(|| "key".into());
    let value = args.given("value_name").unwrap_or_else(|| "value".into());
    input.list()?;
    let entry = |item: &Term| Ok((member(item, &key)?.value()?, member(item, &value)?));
    let entries: Result<Dict> = input.items()?.iter().map(entry).collect();
    entries.map(Term::from)
}

fn dictsort(input: Term, args: &mut Args) -> Result<Term> {
    let is_case_sensitive = args.flag("case_sensitive")?;
    let is_by_value = match &*args.text_or("by", "key")? {
        "key" => false,
        "value" => true,
        _ => return Err(EvalError::new("`by` is `key` or `value`")),
    };
    let keyed = input.dict()?.entries().into_iter().map(|(key, term)| {
        let key = Term::from(key);
        let by = if is_by_value { &term } else { &key };
        (by.clone().folded(is_case_sensitive), [key, term])
    });
    let ordered = sorted(keyed.collect(), args.flag("reverse")?)?.into_iter();
    Ok(ordered.map(|(_, pair)| Term::tuple(pair)).collect())
}

fn extract(key: Term, args: &mut Args) -> Result<Term> {
    let found = args.required("container")?.item(&key, "");
    let further = match args.optional("morekeys") {
        Some(Term::List(keys)) => keys.to_vec(),
        key => key.into_iter().collect(),
    };
    Ok(further.iter().fold(found, |held, key| held.item(key, "")))
}

/// The values of a mapping, or the items of a list.
fn members(input: &Term) -> Result<Vec<Term>> {
    match input {
        Term::Dict(dict) => Ok(dict.entries().into_values().collect()),
        _ => input.list().and_then(|_| input.items()),
    }
}

pub(super) fn rekey_on_member(input: Term, args: &mut Args) -> Result<Term> {
    let key = args.required("key")?;
    let may_overwrite = match &*args.text_or("duplicates", "error")? {
        "error" => false,
        "overwrite" => true,
        _ => return Err(EvalError::new("`duplicates` is `error` or `overwrite`")),
    };
    let rekeyed = Dict::default();
    for item in members(&input)? {
        let name = member(&item, &key)?.value()?;
        if rekeyed.contains(&name) && !may_overwrite {
            let error = EvalError::new(format!("the key `{name}` is not unique"));
            return Err(error.remedy("pass `duplicates='overwrite'` to keep the last"));
        }
        rekeyed.insert(name, item);
    }
    Ok(rekeyed.into())
}

/// Each element, paired with each item of the list that lies at `path` in it.
pub(crate) fn subelements_of(
    elements: &Term,
    path: &Term,
    skip_missing: bool,
) -> Result<Vec<Term>> {
    let keys = match path.as_str() {
        Some(dotted) => dotted.split('.').map(Term::from).collect(),
        None => path.list()?.to_vec(),
    };
    let mut pairs = Vec::new();
    'elements: for element in members(elements)? {
        let mut inner = element.clone();
        for key in &keys {
            if skip_missing && !inner.dict()?.contains(&key.value()?) {
                continue 'elements;
            }
            inner = member(&inner, key)?;
            if skip_missing && inner.is_null() {
                continue 'elements;
            }
        }
        limits::check_items(pairs.len() + inner.list()?.len())?;
        let items = inner.items()?.into_iter();
        pairs.extend(items.map(|item| Term::tuple([element.clone(), item])));
    }
    Ok(pairs)
}
