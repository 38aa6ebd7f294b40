//! Python's operators.

use std::cmp::Ordering;

use gatewright_data::Kind;

use super::{Term, time};
use crate::error::{EvalError, Result};
use crate::format::percent_format;
use crate::limits;

#[derive(Clone, Copy)]
pub(crate) enum Number {
    Int(i128),
    Float(f64),
}

impl Number {
    pub(crate) fn float(self) -> f64 {
        match self {
            Self::Int(whole) => whole as f64,
            Self::Float(float) => float,
        }
    }

    /// The number as an integer, if that loses nothing.
    pub(crate) fn whole(self) -> Option<i128> {
        match self {
            Self::Int(whole) => Some(whole),
            Self::Float(float) => {
                (float.fract() == 0.0 && float.abs() < i128::MAX as f64).then_some(float as i128)
            }
        }
    }

    pub(super) fn order(self, other: Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Int(left), Self::Int(right)) => left.partial_cmp(&right),
            _ => self.float().partial_cmp(&other.float()),
        }
    }
}

impl Term {
    /// A boolean is a number too.
    pub(crate) fn as_number(&self) -> Option<Number> {
        match self.kind()? {
            Kind::Bool(flag) => Some(Number::Int((*flag).into())),
            Kind::Int(whole) => Some(Number::Int(*whole)),
            Kind::Float(float) => Some(Number::Float(*float)),
            _ => None,
        }
    }

    pub(crate) fn negated(&self) -> Result<Self> {
        match self.as_number() {
            Some(Number::Float(float)) => Ok((-float).into()),
            _ => calculate(&0_i64.into(), "-", self),
        }
    }
}

pub(crate) fn add(left: &Term, right: &Term) -> Result<Term> {
    calculate(left, "+", right)
}

pub(crate) fn calculate(left: &Term, operator: &str, right: &Term) -> Result<Term> {
    let (left, right) = (left.checked()?, right.checked()?);
    match (left.as_number(), right.as_number()) {
        _ if operator == "~" => concatenate(&left.text()?, &right.text()?),
        (Some(Number::Int(left)), Some(Number::Int(right))) => on_integers(left, operator, right),
        (Some(left), Some(right)) => on_floats(left.float(), operator, right.float()),
        (Some(Number::Int(times)), None) if operator == "*" => repeat(right, times),
        (None, Some(Number::Int(times))) if operator == "*" => repeat(left, times),
        _ => on_others(left, operator, right),
    }
}

fn on_others(left: &Term, operator: &str, right: &Term) -> Result<Term> {
    match (left, operator, right, left.as_str(), right.as_str()) {
        (_, "+", _, Some(left), Some(right)) => concatenate(left, right),
        (_, "%", Term::List(list), Some(format), _) if list.is_tuple() => {
            percent_format(format, &list.to_vec())
        }
        (_, "%", _, Some(format), _) => percent_format(format, std::slice::from_ref(right)),
        (Term::List(first), "+", Term::List(second), ..) => first.concat(second).map(Term::List),
        _ => time::calculate(left, operator, right)?.ok_or_else(|| {
            let (left, right) = (left.type_name(), right.type_name());
            EvalError::new(format!("`{operator}` cannot take {left} and {right}"))
                .remedy("convert one of them with `| int` or `| string`, or join text with `~`")
        }),
    }
}

fn concatenate(left: &str, right: &str) -> Result<Term> {
    limits::make_text(left.len() + right.len())?;
    Ok([left, right].concat().into())
}

fn repeat(term: &Term, times: i128) -> Result<Term> {
    let times = usize::try_from(times.max(0)).unwrap_or(usize::MAX);
    if let Some(text) = term.as_str() {
        limits::make_text(text.len().saturating_mul(times))?;
        return Ok(text.repeat(times).into());
    }
    let wrong_type = |_| term.wrong_type("a number, a list or text to multiply");
    let items = term.list().map_err(wrong_type)?.to_vec();
    let length = items.len().saturating_mul(times);
    limits::make_items(length)?;
    Ok(items.into_iter().cycle().take(length).collect())
}

fn on_integers(left: i128, operator: &str, right: i128) -> Result<Term> {
    // Rust's division rounds towards zero, and Python's rounds down.
    let floored = || {
        let (quotient, remainder) = (left.checked_div(right)?, left.checked_rem(right)?);
        Some(if remainder != 0 && (remainder < 0) != (right < 0) {
            (quotient - 1, remainder + right)
        } else {
            (quotient, remainder)
        })
    };
    let result = match operator {
        "+" => left.checked_add(right),
        "-" => left.checked_sub(right),
        "*" => left.checked_mul(right),
        "//" if right != 0 => floored().map(|(quotient, _)| quotient),
        "%" if right != 0 => floored().map(|(_, remainder)| remainder),
        "**" if right >= 0 => right.try_into().ok().and_then(|to| left.checked_pow(to)),
        _ => return on_floats(left as f64, operator, right as f64),
    };
    let too_large = || EvalError::new("the number passes the limit of 128 bits");
    result.map(Term::from).ok_or_else(too_large)
}

fn on_floats(left: f64, operator: &str, right: f64) -> Result<Term> {
    let divides = matches!(operator, "/" | "//" | "%");
    if (divides && right == 0.0) || (operator == "**" && left == 0.0 && right < 0.0) {
        return Err(EvalError::new("division by zero"));
    }
    let remainder = match left % right {
        rest if rest != 0.0 && (rest < 0.0) != (right < 0.0) => rest + right,
        rest => rest.copysign(right),
    };
    Ok(Term::from(match operator {
        "+" => left + right,
        "-" => left - right,
        "*" => left * right,
        "/" => left / right,
        "//" => ((left - remainder) / right).round(),
        "%" => remainder,
        _ => left.powf(right),
    }))
}
