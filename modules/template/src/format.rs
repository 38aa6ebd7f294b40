//! Python's two ways to format text: which value goes into which field, and as what.

use gatewright_data::Kind;

use super::engine::format_field;
use super::error::{EvalError, Result};
use super::limits;
use super::term::{Dict, Moment, Number, Term};

fn too_few() -> EvalError {
    EvalError::new("the format has more fields than values")
}

fn append(out: &mut String, plain: &str, field: &str) -> Result<()> {
    limits::make_text(field.len())?;
    out.extend([plain, field]);
    limits::check_text(out.len())
}

/// `text % arguments`.
pub(super) fn percent_format(mut rest: &str, arguments: &[Term]) -> Result<Term> {
    let (mut out, mut unused) = (String::new(), arguments.iter());
    while let Some((plain, field)) = rest.split_once('%') {
        let named = field.strip_prefix('(').and_then(|it| it.split_once(')'));
        let field = named.map_or(field, |(_, field)| field);
        let after =
            field.trim_start_matches(|it: char| it.is_ascii_digit() || "#-+ .*".contains(it));
        let mut layout = field.strip_suffix(after).unwrap_or_default().to_owned();
        while layout.contains('*') {
            let size = unused.next().ok_or_else(too_few)?.integer()?;
            layout = layout.replacen('*', &size.to_string(), 1);
        }
        let mut letters = after.trim_start_matches(['h', 'l', 'L']).chars();
        let filled = match (letters.next(), named, arguments) {
            (None, ..) => return Err(EvalError::new("the format ends in the middle of a field")),
            (Some('%'), ..) => "%".into(),
            (Some(kind), Some((name, _)), [only]) => {
                let missing = || EvalError::new(format!("the mapping has no key `{name}`"));
                percent_field(
                    &layout,
                    kind,
                    &only.dict()?.field(name).ok_or_else(missing)?,
                )?
            }
            (Some(kind), ..) => percent_field(&layout, kind, unused.next().ok_or_else(too_few)?)?,
        };
        append(&mut out, plain, &filled)?;
        rest = letters.as_str();
    }
    if unused.next().is_some() && !matches!(arguments, [Term::Dict(_) | Term::List(_)]) {
        return Err(EvalError::new("the format has fewer fields than values"));
    }
    Ok((out + rest).into())
}

fn percent_field(layout: &str, kind: char, term: &Term) -> Result<String> {
    let (kind, term) = match (kind, term.as_number()) {
        ('s', _) => ('s', term.text()?.into()),
        ('r' | 'a', _) => ('s', term.repr()?.into()),
        ('d' | 'i' | 'u', Some(Number::Float(float))) => {
            ('d', Number::Float(float.trunc()).whole().into())
        }
        ('c', _) | (_, Some(_)) => (if kind == 'u' { 'd' } else { kind }, term.clone()),
        (_, None) => return Err(term.wrong_type(&format!("a number for `%{kind}`"))),
    };
    format_field(&format!("%{layout}{kind}"), &term)
}

/// `text.format(...)`.
pub(super) fn brace_format(text: &str, positional: Vec<Term>, named: Dict) -> Result<Term> {
    let next = 0;
    Ok(Braces {
        positional,
        named,
        next,
    }
    .fill(text)?
    .into())
}

struct Braces {
    positional: Vec<Term>,
    named: Dict,
    /// The value of the next `{}`.
    next: usize,
}

impl Braces {
    fn fill(&mut self, mut rest: &str) -> Result<String> {
        let mut out = String::new();
        while let Some(start) = rest.find(['{', '}']) {
            let (plain, field) = rest.split_at(start);
            let (filled, length) = match field.get(..2) {
                Some("{{") => ("{".into(), 2),
                Some("}}") => ("}".into(), 2),
                _ => {
                    let inside = enclosed(field).ok_or_else(|| {
                        EvalError::new("a brace has no partner").remedy("double it to keep it")
                    })?;
                    (limits::in_value(|| self.field(inside))?, inside.len() + 2)
                }
            };
            append(&mut out, plain, &filled)?;
            rest = field.get(length..).unwrap_or_default();
        }
        Ok(out + rest)
    }

    fn field(&mut self, field: &str) -> Result<String> {
        let (path, layout) = field.split_once(':').unwrap_or((field, ""));
        let (path, conversion) = path.split_once('!').unwrap_or((path, ""));
        let term = self.find(path)?;
        let term = match conversion {
            "" => term,
            "s" => term.text()?.into(),
            "r" | "a" => term.repr()?.into(),
            _ => return Err(EvalError::new(format!("`!{conversion}` is no conversion"))),
        };
        apply_format_spec(&term, &self.fill(layout)?)
    }

    fn find(&mut self, path: &str) -> Result<Term> {
        let mut steps = path.split(['.', '[']).map(|it| it.trim_end_matches(']'));
        let first = steps.next().unwrap_or_default();
        let index = first.parse().ok().or(first.is_empty().then_some(self.next));
        self.next += usize::from(first.is_empty());
        let missing = || EvalError::new(format!("no value is given for `{{{first}}}`"));
        let start = match index {
            Some(index) => self.positional.get(index).cloned().ok_or_else(too_few)?,
            None => self.named.field(first).ok_or_else(missing)?,
        };
        Ok(steps.fold(start, |holder, step| holder.get_path(&step.into())))
    }
}

/// What lies between the brace at the start and its partner.
fn enclosed(text: &str) -> Option<&str> {
    let (inside, mut depth) = (text.strip_prefix('{')?, 1);
    let end = inside.find(|letter| {
        depth += i32::from(letter == '{') - i32::from(letter == '}');
        depth == 0
    });
    inside.get(..end?)
}

fn apply_format_spec(term: &Term, layout: &str) -> Result<String> {
    let by = |layout: &str, term: &Term| format_field(&format!("{{:{layout}}}"), term);
    let is_width = |letter: char| letter.is_ascii_digit();
    // The fill, the alignment and the width of a number that has been made text.
    let padded = |text: String, padding: &str| {
        if padding.contains(['<', '>', '^']) {
            by(padding, &text.into())
        } else {
            by(&format!(">{padding}"), &text.into())
        }
    };
    match (term.kind(), layout.strip_suffix('%')) {
        _ if layout.is_empty() => Ok(term.text()?.to_string()),
        (Some(Kind::Date(date)), _) => Moment::parse(date)?.format(layout),
        (_, Some(layout)) => {
            let (padding, places) = layout.split_once('.').unwrap_or((layout, "6"));
            let number = by(&format!(".{places}f"), &(term.float()? * 100.0).into())?;
            padded(number + "%", padding)
        }
        (Some(Kind::Float(_)), _)
            if layout.trim_end_matches(is_width).ends_with(['<', '>', '^']) =>
        {
            padded(term.text()?.to_string(), layout)
        }
        _ => by(layout, term),
    }
}
