//! Regular expressions.

use gatewright_data::regex::{self, Captures, Flags, Regex};

use super::Filter;
use crate::arguments::Args;
use crate::catalogue::Table;
use crate::error::{EvalError, Result};
use crate::limits;
use crate::term::Term;

pub(super) const FILTERS: Table<Filter> = &[
    ("regex_replace", replace),
    ("regex_search", search),
    ("regex_findall", find_all),
    ("regex_escape", escape),
];

/// The parameters `ignorecase` and `multiline`, in that order.
pub(crate) fn flags(args: &mut Args) -> Result<Flags> {
    Ok(Flags {
        ignore_case: args.flag("ignorecase")?,
        multiline: args.flag("multiline")?,
        dot_all: false,
    })
}

fn replace(input: Term, args: &mut Args) -> Result<Term> {
    let (pattern, replacement) = (
        args.text_or("pattern", "")?,
        args.text_or("replacement", "")?,
    );
    let regex = args.scope.templar.regex(&pattern, flags(args)?)?;
    let (text, count) = regex.sub(&replacement, &input.text()?, args.size_or("count", 0)?)?;
    limits::make_text(text.len())?;
    match args.size_or("mandatory_count", 0)? {
        wanted if wanted != 0 && wanted != count => Err(EvalError::new(format!(
            "`{pattern}` should match {wanted} times, but matches {count} times"
        ))),
        _ => Ok(text.into()),
    }
}

fn search(input: Term, args: &mut Args) -> Result<Term> {
    let (pattern, references) = (args.text("regex")?, args.rest());
    let regex = args.scope.templar.regex(&pattern, flags(args)?)?;
    let text = input.text()?;
    let Some(found) = regex.captures(&text)? else {
        return Ok(Term::NULL);
    };
    if references.is_empty() {
        return Ok(found.get(0).into());
    }
    let group = |reference: &Term| Ok(found.get(group_index(&regex, &reference.text()?)?));
    references.iter().map(group).collect()
}

fn group_index(regex: &Regex, reference: &str) -> Result<usize> {
    let named = reference
        .strip_prefix(r"\g<")
        .and_then(|it| it.strip_suffix('>'));
    let name = named.or_else(|| reference.strip_prefix('\\'));
    let unknown = || EvalError::new(r"a group is asked for as `\1` or `\g<name>`");
    Ok(regex.group_index(name.ok_or_else(unknown)?)?)
}

fn find_all(input: Term, args: &mut Args) -> Result<Term> {
    let pattern = args.text("regex")?;
    // Here Ansible has the two the other way round.
    let flags = Flags {
        multiline: args.flag("multiline")?,
        ignore_case: args.flag("ignorecase")?,
        dot_all: false,
    };
    let regex = args.scope.templar.regex(&pattern, flags)?;
    let group = |found: &Captures, index| Term::from(found.get(index).unwrap_or_default());
    let item = |found: &Captures| match regex.group_count() {
        only @ (0 | 1) => group(found, only),
        count => Term::tuple((1..=count).map(|index| group(found, index))),
    };
    let text = input.text()?;
    let matches = regex.find_all(&text)?;
    limits::make_items(matches.len())?;
    Ok(matches.iter().map(item).collect())
}

fn escape(input: Term, args: &mut Args) -> Result<Term> {
    let text = input.text()?;
    limits::make_text(text.len() * 2)?;
    match &*args.text_or("re_type", "python")? {
        "python" => Ok((&*regex::escape(&text)).into()),
        "posix_basic" => {
            let mark = |letter| r"[].^$*\".contains(letter).then_some('\\');
            let escaped = text.chars().flat_map(|it| mark(it).into_iter().chain([it]));
            Ok(escaped.collect::<String>().into())
        }
        _ => Err(EvalError::new("`re_type` is `python` or `posix_basic`")),
    }
}
