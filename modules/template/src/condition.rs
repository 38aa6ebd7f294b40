//! Conditions, with the leniency that older playbooks rely on.

use std::sync::Arc;

use gatewright_data::{Kind, Value};

use super::engine::{Form, Output, Piece};
use super::error::{EvalError, Result, TemplateError};
use super::scope::evaluate_within_limits;
use super::{Scope, Syntax, inspect};

impl Scope {
    /// One entry of `when`, `until` or `that`.
    pub fn condition(&self, condition: &Value) -> std::result::Result<bool, TemplateError> {
        evaluate_within_limits(condition, || match condition.kind() {
            Kind::Null => Ok(true),
            Kind::Str(text) if condition.is_template() => self.braced_condition(text),
            _ => self.holds(&self.finish(condition)?),
        })
    }

    /// Text is an expression, and anything else has Python's truth.
    fn holds(&self, condition: &Value) -> Result<bool> {
        let Kind::Str(text) = condition.kind() else {
            return Ok(condition.is_truthy());
        };
        match text.trim() {
            "" | "true" | "True" => Ok(true),
            "false" | "False" => Ok(false),
            _ if condition.is_trusted() => self.is_true(text),
            _ => Err(untrusted()),
        }
    }

    fn is_true(&self, expression: &Arc<str>) -> Result<bool> {
        let output = self.run(expression, Form::Condition)?;
        Ok(output.into_value()?.is_truthy())
    }

    fn braced_condition(&self, text: &Arc<str>) -> Result<bool> {
        // Braces that lie within quotes are rendered where they are, and so stay text.
        if inspect(text, Syntax::Expression).is_ok() {
            return self.is_true(text);
        }
        if let Some(logic) = braced_logic(text) {
            return self.is_true(&logic.into());
        }
        let output = self.run(text, Form::Inline)?;
        if output.is_one_value() {
            let value = output.into_value()?;
            return value.to_switch().map_or_else(|| self.holds(&value), Ok);
        }
        self.holds(&Value::authored(spliced(&output)?))
    }
}

/// The inside of `{{ a and b }}`, whose operands are conditions as they are without the braces.
fn braced_logic(text: &str) -> Option<&str> {
    let inside = text.trim().strip_prefix("{{")?.strip_suffix("}}")?;
    // A backslash is an escape only outside braces.
    let uses = inspect(inside, Syntax::Expression).ok()?;
    (uses.is_logic && !inside.contains('\\')).then_some(inside)
}

/// The expression that `n == {{ n }}` stands for.
fn spliced(output: &Output) -> Result<String> {
    let text = |piece: &Piece| match piece {
        Piece::Value(value) if !is_safe_to_splice(value) => Err(untrusted()),
        piece => Ok(piece.text()?.into_owned()),
    };
    output.pieces().iter().map(text).collect()
}

/// Data may be pasted into an expression only if it cannot close a quote or call anything.
fn is_safe_to_splice(value: &Value) -> bool {
    let is_inert = |letter: char| letter.is_alphanumeric() || "_.:/@-".contains(letter);
    match value.kind() {
        Kind::List(items) => items.iter().all(is_safe_to_splice),
        Kind::Map(map) => map.keys().chain(map.values()).all(is_safe_to_splice),
        _ => value.is_trusted() || value.to_string().chars().all(is_inert),
    }
}

pub(super) fn untrusted() -> EvalError {
    EvalError::new("the expression comes from data, such as a result or a fact, which is never run")
        .remedy("write the expression without `{{ }}`, and use the variable in it by name")
}
