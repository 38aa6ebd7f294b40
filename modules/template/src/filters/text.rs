//! Case, spacing and layout of text.

use std::sync::Arc;

use super::Filter;
use crate::arguments::Args;
use crate::catalogue::Table;
use crate::error::{EvalError, Result};
use crate::format::percent_format;
use crate::limits;
use crate::methods::text::{self, End};
use crate::term::{Dict, Term};

pub(super) const FILTERS: Table<Filter> = &[
    ("string", |input, _| match input.as_str() {
        Some(_) => Ok(input),
        None => Ok(input.text()?.into()),
    }),
    ("lower", |input, _| Ok(input.text()?.to_lowercase().into())),
    ("upper", |input, _| Ok(input.text()?.to_uppercase().into())),
    ("capitalize", |input, _| {
        Ok(text::capitalize(&input.text()?).into())
    }),
    ("title", title),
    ("trim", |input, args| {
        text::strip(&input.text()?, args, End::Both)
    }),
    ("split", |input, args| {
        text::split(&input.string()?, args, End::Left)
    }),
    ("replace", |input, args| {
        let (old, new) = (args.text("old")?, args.text("new")?);
        text::replace(&input.text()?, &old, &new, args.bound("count")?)
    }),
    ("center", |input, args| {
        Ok(text::padded(&input.text()?, args.size_or("width", 80)?, " ", End::Both)?.into())
    }),
    ("format", format),
    ("indent", indent),
    ("truncate", truncate),
    ("wordcount", |input, _| {
        let text = input.text()?;
        let words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        Ok(words.filter(|word| !word.is_empty()).count().into())
    }),
    ("comment", comment),
];

/// Unlike the method, the filter does not start a word after an apostrophe.
fn title(input: Term, _: &mut Args) -> Result<Term> {
    let text = input.text()?;
    let words = text.split_inclusive(|it: char| it.is_whitespace() || "-({[<".contains(it));
    Ok(words.map(text::capitalize).collect::<String>().into())
}

fn format(input: Term, args: &mut Args) -> Result<Term> {
    let mut values = args.rest();
    if values.is_empty() {
        values.push(Dict::from_iter(args.rest_named()).into());
    }
    percent_format(&input.text()?, &values)
}

fn indent(input: Term, args: &mut Args) -> Result<Term> {
    let margin = match args.given("width").unwrap_or_else(|| 4_i64.into()) {
        given if given.as_str().is_some() => given.text()?,
        width => crate::term::calculate(&" ".into(), "*", &width)?.text()?,
    };
    let (with_first, with_blank) = (args.flag("first")?, args.flag("blank")?);
    let whole = format!("{}\n", input.string()?);
    let lines = text::lines(&whole, false)?;
    limits::make_text(whole.len() + lines.len().saturating_mul(margin.len()))?;
    let indented = lines.iter().enumerate().map(|(index, line)| {
        let is_indented = match index {
            0 => with_first,
            _ => with_blank || !line.is_empty(),
        };
        format!("{}{line}", if is_indented { &margin } else { "" })
    });
    Ok(indented.collect::<Vec<_>>().join("\n").into())
}

fn truncate(input: Term, args: &mut Args) -> Result<Term> {
    let (length, cuts_words) = (args.size_or("length", 255)?, args.flag("killwords")?);
    let (end, leeway) = (args.text_or("end", "...")?, args.size_or("leeway", 5)?);
    let room = length.checked_sub(end.chars().count());
    let room = room.ok_or_else(|| EvalError::new("`length` is shorter than `end`"))?;
    if input.len()? <= length.saturating_add(leeway) {
        return Ok(input);
    }
    let kept: String = input.string()?.chars().take(room).collect();
    let whole_words = kept.rsplit_once(' ').filter(|_| !cuts_words);
    Ok(format!("{}{end}", whole_words.map_or(&*kept, |(words, _)| words)).into())
}

fn comment(input: Term, args: &mut Args) -> Result<Term> {
    let (beginning, decoration, end) = match &*args.text_or("style", "plain")? {
        "plain" => ("", "# ", ""),
        "erlang" => ("", "% ", ""),
        "c" => ("", "// ", ""),
        "cblock" => ("/*", " * ", " */"),
        "xml" => ("<!--", " - ", "-->"),
        _ => return Err(EvalError::new("`style` is plain, erlang, c, cblock or xml")),
    };
    let newline = args.text_or("newline", "\n")?;
    let decoration = args.text_or("decoration", decoration)?;
    let bare = decoration.trim_end();
    let unless_empty = |line: Arc<str>| Some(line).filter(|line| !line.is_empty());
    let mut repeated = |name: &str| -> Result<(Arc<str>, usize)> {
        let count = args.size_or(&format!("{name}_count"), 1)?;
        limits::make_items(count)?;
        Ok((args.text_or(name, bare)?, count))
    };
    let ((prefix, before), (postfix, after)) = (repeated("prefix")?, repeated("postfix")?);

    let mut lines = Vec::from_iter(unless_empty(args.text_or("beginning", beginning)?));
    if !prefix.is_empty() {
        let prefix = if prefix == newline { "".into() } else { prefix };
        lines.extend(std::iter::repeat_n(prefix, before));
    }
    let text = input.string()?;
    let mut body = text.split(&*newline).peekable();
    while let Some(line) = body.next() {
        limits::make_text(decoration.len())?;
        lines.push(if line.is_empty() && body.peek().is_some() {
            bare.into()
        } else {
            format!("{decoration}{line}").into()
        });
    }
    lines.extend(std::iter::repeat_n(postfix, after));
    lines.extend(unless_empty(args.text_or("end", end)?));
    text::join(lines.into_iter().map(Ok), &newline)
}
