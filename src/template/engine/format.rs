//! Python's two ways to format text, through minijinja's implementation of them.

use std::sync::Arc;

use gatewright_data::{Kind, Value as Data};
use minijinja::formatting::{FormatStyle, format};
use minijinja::value::{Kwargs, Value};

use crate::template::limits;
use crate::template::problem::{Problem, Result};
use crate::template::term::{Term, printed};

/// `text % arguments`.
pub(in crate::template) fn percent_format(text: &str, arguments: &[Term]) -> Result<Term> {
    let fields = text.replace("%%", "").matches('%').count();
    let may_be_named = matches!(arguments, [Term::Dict(_) | Term::List(_)]);
    if arguments.len() > fields && !may_be_named {
        return Err(Problem::new("the format has fewer fields than values"));
    }
    formatted(FormatStyle::Printf, text, '%', arguments, None)
}

/// `text.format(...)`.
pub(in crate::template) fn brace_format(
    text: &str,
    arguments: &[Term],
    named: &[(Arc<str>, Term)],
) -> Result<Term> {
    let entry = |(name, term): &(Arc<str>, Term)| Ok((name.to_string(), converted(term)?));
    let keywords: Kwargs = named.iter().map(entry).collect::<Result<_>>()?;
    let keywords = (!named.is_empty()).then(|| keywords.into());
    formatted(FormatStyle::StrFormat, text, '{', arguments, keywords)
}

fn formatted(
    style: FormatStyle,
    text: &str,
    opening: char,
    arguments: &[Term],
    keywords: Option<Value>,
) -> Result<Term> {
    let widths = text.split(opening).skip(1).map(width);
    limits::make_text(widths.fold(text.len(), usize::saturating_add))?;
    let mut values: Vec<_> = arguments.iter().map(converted).collect::<Result<_>>()?;
    values.extend(keywords);
    let text = format(style, text, &values).map_err(|error| super::describe(&error))?;
    limits::make_text(text.len())?;
    Ok(text.into())
}

/// The largest number in the field that this text starts with.
fn width(field: &str) -> usize {
    let field = match field.split_once(['}', ')']) {
        Some((name, rest)) if field.starts_with('(') && !name.contains(' ') => rest,
        Some((inside, _)) if inside.contains(':') => return largest_number(inside),
        _ => field,
    };
    let mut parts = field.split(|letter: char| letter.is_alphabetic() || letter == '}');
    largest_number(parts.next().unwrap_or_default())
}

fn largest_number(text: &str) -> usize {
    let numbers = text.split(|letter: char| !letter.is_ascii_digit());
    let sizes = numbers.filter(|digits| !digits.is_empty());
    let sizes = sizes.map(|digits| digits.parse().unwrap_or(usize::MAX));
    sizes.max().unwrap_or(0)
}

fn converted(term: &Term) -> Result<Value> {
    Ok(native(&term.measured_value()?))
}

fn native(data: &Data) -> Value {
    match data.kind() {
        Kind::Null => Value::from(()),
        Kind::Bool(flag) => Value::from(*flag),
        Kind::Int(whole) => i64::try_from(*whole).map_or(Value::from(*whole), Value::from),
        Kind::Float(float) => Value::from(*float),
        Kind::List(items) => items.iter().map(native).collect(),
        Kind::Map(map) => Value::from_pairs(map.iter().map(|(key, it)| (native(key), native(it)))),
        _ => Value::from(&*printed(data)),
    }
}
