//! One number or text, laid out by minijinja's implementation of Python's formats.

use minijinja::Value;
use minijinja::formatting::{FormatStyle, format};

use crate::error::Result;
use crate::limits;
use crate::term::{Number, Term};

/// `field` is a single field, such as `%05.1f` or `{:>8}`.
pub(crate) fn format_field(field: &str, term: &Term) -> Result<String> {
    for digits in field.split(|letter: char| !letter.is_ascii_digit()) {
        if !digits.is_empty() {
            limits::make_text(digits.parse().unwrap_or(usize::MAX))?;
        }
    }
    let value = match term.as_number() {
        Some(Number::Int(whole)) => i64::try_from(whole).map_or(Value::from(whole), Value::from),
        Some(Number::Float(float)) => Value::from(float),
        None => Value::from(&*term.string()?),
    };
    let style = if field.starts_with('%') {
        FormatStyle::Printf
    } else {
        FormatStyle::StrFormat
    };
    format(style, field, &[value]).map_err(|error| super::describe(&error))
}
