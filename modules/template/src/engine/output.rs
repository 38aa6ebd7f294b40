//! What a template emitted: one value keeps its type, and several make a text.

use std::borrow::Cow;
use std::sync::Arc;

use gatewright_data::{Kind, Value};

use crate::error::Result;
use crate::limits;
use crate::term::{Term, printed};

pub(crate) enum Piece {
    /// The template's own text.
    Text(Arc<str>),
    Value(Value),
}

#[derive(Default)]
pub(super) struct Ending {
    pub(super) newline: Cow<'static, str>,
    pub(super) count: usize,
}

#[derive(Default)]
pub(crate) struct Output {
    pieces: Vec<Piece>,
    ending: Ending,
    /// Whether a collection that is the whole output may stay unrendered.
    is_lazy: bool,
    /// That collection, until something follows it.
    held: Option<Term>,
}

impl Piece {
    pub(crate) fn text(&self) -> Result<Cow<'_, str>> {
        match self {
            Self::Text(text) => Ok(Cow::Borrowed(text)),
            Self::Value(value) if value.is_omit() => Ok("".into()),
            Self::Value(value) => printed(value),
        }
    }
}

impl Output {
    /// The output of a variable that another template reads, and which [`Self::into_term`] ends.
    pub(super) fn lazy() -> Self {
        Self {
            is_lazy: true,
            ..Self::default()
        }
    }

    /// A null is no output at all.
    pub(super) fn emit(&mut self, term: Term) -> Result<()> {
        let is_first = self.pieces.is_empty() && self.held.is_none();
        if self.is_lazy && is_first && term.can_stay_lazy() {
            self.held = Some(term);
        } else if !term.is_null() {
            return self.push(Piece::Value(term.value()?));
        }
        limits::spend(4)
    }

    pub(super) fn push(&mut self, piece: Piece) -> Result<()> {
        if let Some(held) = self.held.take() {
            self.pieces.push(Piece::Value(held.value()?));
        }
        self.pieces.push(piece);
        limits::spend(4)
    }

    pub(crate) fn into_term(mut self) -> Result<Term> {
        match self.held.take() {
            Some(term) => Ok(term),
            None => Ok(self.into_value()?.into()),
        }
    }

    pub(super) fn ending_in(self, ending: Ending) -> Self {
        Self { ending, ..self }
    }

    pub(crate) fn pieces(&self) -> &[Piece] {
        &self.pieces
    }

    pub(crate) fn is_one_value(&self) -> bool {
        matches!(self.pieces(), [Piece::Value(_)])
    }

    pub(crate) fn into_value(self) -> Result<Value> {
        let is_text = |value: &Value| matches!(value.kind(), Kind::Str(_));
        match self.pieces() {
            [] => Ok(Value::NULL),
            [Piece::Value(value)] if self.ending.count == 0 || !is_text(value) => Ok(value.clone()),
            [Piece::Value(value)] if value.is_trusted() => {
                let whole = Value::authored(self.text()?);
                Ok(whole.with_trust(!whole.is_template()))
            }
            _ => Ok(self.text()?.into()),
        }
    }

    pub(crate) fn text(&self) -> Result<String> {
        let mut text = String::new();
        for piece in &self.pieces {
            let length = match piece {
                Piece::Text(text) => text.len(),
                Piece::Value(value) => limits::walk_value(value)?,
            };
            limits::check_text(text.len() + length)?;
            text.push_str(&piece.text()?);
        }
        limits::make_text(text.len())?;
        let Ending { newline, count } = &self.ending;
        if *count > 0 && !newline.is_empty() {
            let kept = text.len() - text.trim_end_matches(&**newline).len();
            text.push_str(&newline.repeat(count.saturating_sub(kept / newline.len())));
        }
        Ok(text)
    }
}
