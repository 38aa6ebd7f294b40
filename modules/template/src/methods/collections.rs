//! The methods of lists and mappings. Those that change one give null, which prints as nothing.

use std::collections::HashSet;

use gatewright_data::Value;

use crate::arguments::Args;
use crate::catalogue::Table;
use crate::error::{EvalError, Result};
use crate::limits;
use crate::term::{Dict, Key, List, Term, position, sorted};

type Method<Receiver> = fn(&Receiver, &mut Args) -> Result<Term>;

pub(super) const LIST: Table<Method<List>> = &[
    ("append", |list, args| {
        extend(list, vec![args.required("object")?.checked()?.clone()])
    }),
    ("extend", |list, args| {
        extend(list, args.required("iterable")?.items()?)
    }),
    ("insert", insert),
    ("pop", pop),
    ("remove", |list, args| {
        let index = index(list, args)?;
        changed(list, |items| drop(items.remove(index)))
    }),
    ("clear", |list, _| changed(list, Vec::clear)),
    ("reverse", |list, _| changed(list, |items| items.reverse())),
    ("sort", sort),
    ("copy", |list, _| Ok(Term::List(list.copy()))),
    ("index", |list, args| Ok(index(list, args)?.into())),
    ("count", count),
    // Older playbooks call these on the sets that filters once gave.
    ("issubset", |list, args| {
        is_subset(&Term::List(list.clone()), &args.required("other")?)
    }),
    ("issuperset", |list, args| {
        is_subset(&args.required("other")?, &Term::List(list.clone()))
    }),
];

pub(super) const DICT: Table<Method<Dict>> = &[
    ("get", |dict, args| {
        let found = dict.get(&args.required("key")?.value()?);
        Ok(found.or(args.given("default")).into())
    }),
    ("keys", |dict, _| {
        Ok(Term::from(dict.clone()).items()?.into())
    }),
    ("values", |dict, _| {
        limits::make_items(dict.len())?;
        Ok(dict.entries().into_values().collect())
    }),
    ("items", |dict, _| {
        limits::make_items(dict.len())?;
        Ok(dict.entries().into_iter().map(pair).collect())
    }),
    ("copy", |dict, _| Ok(dict.copy()?.into())),
    ("fromkeys", |_, args| from_keys(args)),
    ("update", |dict, args| {
        update(dict, args).map(|()| Term::NULL)
    }),
    ("__setitem__", |dict, args| {
        dict.insert(args.required("key")?.value()?, args.required("value")?);
        Ok(Term::NULL)
    }),
    ("setdefault", |dict, args| {
        let key = args.required("key")?.value()?;
        let default = Term::from(args.given("default"));
        Ok(dict.get(&key).unwrap_or_else(|| {
            dict.insert(key, default.clone());
            default
        }))
    }),
    ("pop", |dict, args| {
        let key = args.required("key")?.value()?;
        let taken = dict.change(|entries| entries.shift_remove(&key));
        let missing = || EvalError::new(format!("the mapping has no key `{key}`"));
        taken.or(args.given("default")).ok_or_else(missing)
    }),
    ("popitem", |dict, _| {
        let last = dict.change(|entries| entries.pop()).map(pair);
        last.ok_or_else(|| EvalError::new("the mapping is empty"))
    }),
    ("clear", |dict, _| {
        dict.change(|entries| entries.clear());
        Ok(Term::NULL)
    }),
];

pub(super) fn from_keys(args: &mut Args) -> Result<Term> {
    let (keys, value) = (
        args.required("iterable")?.items()?,
        Term::from(args.given("value")),
    );
    let entry = |key: &Term| Ok((key.measured_value()?, value.clone()));
    Ok(keys.iter().map(entry).collect::<Result<Dict>>()?.into())
}

fn pair((key, term): (Value, Term)) -> Term {
    Term::tuple([key.into(), term])
}

fn changed(list: &List, change: impl FnOnce(&mut Vec<Term>)) -> Result<Term> {
    list.change(change)?;
    Ok(Term::NULL)
}

fn extend(list: &List, more: Vec<Term>) -> Result<Term> {
    list.push_all(more)?;
    Ok(Term::NULL)
}

fn insert(list: &List, args: &mut Args) -> Result<Term> {
    let (index, length) = (args.required("index")?.integer()?, list.len());
    let at = position(index, length).unwrap_or(if index < 0 { 0 } else { length });
    let item = args.required("object")?;
    limits::spend((length - at) / 64)?;
    changed(list, |items| items.insert(at, item))
}

fn pop(list: &List, args: &mut Args) -> Result<Term> {
    let index = args.integer("index")?.unwrap_or(-1);
    let missing = || EvalError::new(format!("the list has no element {index}"));
    let at = position(index, list.len()).ok_or_else(missing)?;
    limits::spend((list.len() - at) / 64)?;
    list.change(|items| items.remove(at))
}

fn sort(list: &List, args: &mut Args) -> Result<Term> {
    let pairs = list.to_vec().into_iter().map(|item| (item, ())).collect();
    let ordered = sorted(pairs, args.flag("reverse")?)?;
    let ordered = ordered.into_iter().map(|(item, ())| item).collect();
    changed(list, |items| *items = ordered)
}

fn index(list: &List, args: &mut Args) -> Result<usize> {
    let (wanted, whole) = (args.required("value")?, Term::List(list.clone()));
    let found = match (args.integer("start")?, args.integer("stop")?) {
        (None, None) => list.position_of(&wanted)?,
        (start, stop) => {
            let skipped = whole.slice([None, start.or(Some(0)), None])?.len()?;
            let found = whole
                .slice([start, stop, None])?
                .list()?
                .position_of(&wanted)?;
            found.map(|index| skipped + index)
        }
    };
    found.ok_or_else(|| EvalError::new("the value is not in the list"))
}

fn count(list: &List, args: &mut Args) -> Result<Term> {
    let wanted = args.required("value")?;
    let mut count = 0;
    for item in Term::List(list.clone()).items()? {
        count += usize::from(item.equals(&wanted)?);
    }
    Ok(count.into())
}

pub(crate) fn is_subset(part: &Term, whole: &Term) -> Result<Term> {
    let members =
        |term: &Term| -> Result<HashSet<Key>> { term.items()?.iter().map(Key::of).collect() };
    Ok(members(part)?.is_subset(&members(whole)?).into())
}

/// Takes a mapping or a list of pairs, and then keywords.
pub(crate) fn update(dict: &Dict, args: &mut Args) -> Result<()> {
    for source in args.rest() {
        if let Term::Dict(other) = &source {
            let more = other.entries();
            limits::spend(more.len())?;
            for (key, term) in more {
                dict.insert(key, term);
            }
            continue;
        }
        for pair in source.items()? {
            let [key, term] = <[Term; 2]>::try_from(pair.items()?)
                .map_err(|_| EvalError::new("each item must be a pair of a key and a value"))?;
            dict.insert(key.measured_value()?, term);
        }
    }
    for (name, term) in args.rest_named() {
        dict.insert(name, term);
    }
    Ok(())
}
