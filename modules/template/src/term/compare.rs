//! Python's equality and order.

use std::cmp::Ordering;

use gatewright_data::{Kind, Map, Value};

use super::{Moment, Number, Term};
use crate::error::{EvalError, Result};
use crate::limits;

impl Term {
    pub(crate) fn equals(&self, other: &Self) -> Result<bool> {
        match (self.checked()?, other.checked()?) {
            (Self::Scalar(left), Self::Scalar(right)) => {
                Ok(match self.as_number().zip(other.as_number()) {
                    Some((left, right)) => left.order(right) == Some(Ordering::Equal),
                    None => left == right,
                })
            }
            (Self::List(left), Self::List(right)) if left.len() == right.len() => {
                all_equal(left.to_vec().into_iter().zip(right.to_vec()).map(Some))
            }
            (Self::Dict(left), Self::Dict(right)) if left.len() == right.len() => {
                let pair = |(key, term)| Some((term, right.get(&key)?));
                all_equal(left.entries().into_iter().map(pair))
            }
            (Self::Span(left), Self::Span(right)) => Ok(left == right),
            _ => Ok(false),
        }
    }

    /// `None` where a number is NaN.
    pub(crate) fn order(&self, other: &Self) -> Result<Option<Ordering>> {
        if let Some((left, right)) = self.as_number().zip(other.as_number()) {
            return Ok(left.order(right));
        }
        match (self.checked()?, other.checked()?, self.kind(), other.kind()) {
            (.., Some(Kind::Str(left)), Some(Kind::Str(right))) => Ok(left.partial_cmp(right)),
            (.., Some(Kind::Date(left)), Some(Kind::Date(right))) => {
                let (left, right) = (Moment::parse(left)?, Moment::parse(right)?);
                Ok(Some(left.since(&right)?.sign()))
            }
            (Self::Span(left), Self::Span(right), ..) => Ok(left.partial_cmp(right)),
            (Self::List(left), Self::List(right), ..) => limits::in_value(|| {
                for (left, right) in left.to_vec().iter().zip(&right.to_vec()) {
                    if !left.equals(right)? {
                        return left.order(right);
                    }
                }
                Ok(left.len().partial_cmp(&right.len()))
            }),
            _ => {
                let (left, right) = (self.type_name(), other.type_name());
                Err(
                    EvalError::new(format!("{left} cannot be compared with {right}"))
                        .remedy("convert one of them, for example with `| int`"),
                )
            }
        }
    }

    pub(crate) fn compare(&self, operator: &str, other: &Self) -> Result<bool> {
        let is = |wanted: fn(Ordering) -> bool| Ok(self.order(other)?.is_some_and(wanted));
        match operator {
            "==" => self.equals(other),
            "!=" => Ok(!self.equals(other)?),
            "<" => is(Ordering::is_lt),
            "<=" => is(Ordering::is_le),
            ">" => is(Ordering::is_gt),
            ">=" => is(Ordering::is_ge),
            "in" => other.contains(self),
            _ => Ok(!other.contains(self)?),
        }
    }

    /// The term in lower case, if it is text and case is to be ignored.
    pub(crate) fn folded(self, is_case_sensitive: bool) -> Self {
        match self.as_str() {
            Some(text) if !is_case_sensitive => text.to_lowercase().into(),
            _ => self,
        }
    }
}

fn all_equal(pairs: impl Iterator<Item = Option<(Term, Term)>>) -> Result<bool> {
    limits::in_value(|| {
        for pair in pairs {
            limits::spend(1)?;
            if !pair.map_or(Ok(false), |(left, right)| left.equals(&right))? {
                return Ok(false);
            }
        }
        Ok(true)
    })
}

/// A stable sort of `(key, item)` pairs. Keys that have no common order are an error.
pub(crate) fn sorted<T>(mut pairs: Vec<(Term, T)>, reverse: bool) -> Result<Vec<(Term, T)>> {
    if pairs.len() < 2 {
        return Ok(pairs);
    }
    // A merge sort of our own, because the standard one cannot stop at an error.
    let later = sorted(pairs.split_off(pairs.len() / 2), reverse)?;
    let mut earlier = sorted(pairs, reverse)?.into_iter().peekable();
    let mut later = later.into_iter().peekable();
    let operator = if reverse { ">" } else { "<" };
    let mut merged = Vec::new();
    while let (Some((first, _)), Some((second, _))) = (earlier.peek(), later.peek()) {
        let overtakes = second.compare(operator, first)?;
        merged.extend(if overtakes {
            later.next()
        } else {
            earlier.next()
        });
    }
    merged.extend(earlier.chain(later));
    limits::spend(merged.len() / 4)?;
    Ok(merged)
}

/// A term as the member of a set: `1`, `1.0` and `true` are one, and so are reordered mappings.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Key(Value);

impl Key {
    pub(crate) fn of(term: &Term) -> Result<Self> {
        Ok(Self(canonical(&term.measured_value()?)))
    }
}

fn canonical(value: &Value) -> Value {
    match value.kind() {
        Kind::Bool(flag) => i64::from(*flag).into(),
        Kind::Float(number) => match Number::Float(*number).whole() {
            Some(whole) => Kind::Int(whole).into(),
            None => value.clone(),
        },
        Kind::List(items) => items.iter().map(canonical).collect(),
        // A mapping has no hash, so it becomes a marked list of its sorted entries.
        Kind::Map(map) => {
            let mut entries: Vec<_> = map.iter().collect();
            entries.sort_by_cached_key(|(key, _)| key.repr());
            let parts = entries.into_iter().flat_map(<[_; 2]>::from).map(canonical);
            parts.chain([Map::new().into()]).collect()
        }
        _ => value.clone(),
    }
}
