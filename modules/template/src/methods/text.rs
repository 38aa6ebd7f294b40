//! The methods of text. Positions count characters.

use std::sync::Arc;

use crate::arguments::Args;
use crate::catalogue::Table;
use crate::error::{EvalError, Result};
use crate::format::brace_format;
use crate::limits;
use crate::term::{Dict, Term};

type Method = fn(&str, &mut Args) -> Result<Term>;

pub(super) const METHODS: Table<Method> = &[
    ("split", |text, args| split(text, args, End::Left)),
    ("rsplit", |text, args| split(text, args, End::Right)),
    ("splitlines", |text, args| {
        Ok(lines(text, args.flag("keepends")?)?.into_iter().collect())
    }),
    ("partition", |text, args| partition(text, args, End::Left)),
    ("rpartition", |text, args| partition(text, args, End::Right)),
    ("strip", |text, args| strip(text, args, End::Both)),
    ("lstrip", |text, args| strip(text, args, End::Left)),
    ("rstrip", |text, args| strip(text, args, End::Right)),
    ("removeprefix", |text, args| {
        let rest = text.strip_prefix(&*args.text("prefix")?);
        Ok(rest.unwrap_or(text).into())
    }),
    ("removesuffix", |text, args| {
        let rest = text.strip_suffix(&*args.text("suffix")?);
        Ok(rest.unwrap_or(text).into())
    }),
    ("startswith", |text, args| has_end(text, args, End::Left)),
    ("endswith", |text, args| has_end(text, args, End::Right)),
    ("find", |text, args| Ok(find(text, args, End::Left)?.into())),
    ("rfind", |text, args| {
        Ok(find(text, args, End::Right)?.into())
    }),
    ("index", |text, args| found(find(text, args, End::Left)?)),
    ("rindex", |text, args| found(find(text, args, End::Right)?)),
    ("count", |text, args| {
        let wanted = args.required("sub")?.string()?;
        Ok(window(text, args)?.1.matches(&*wanted).count().into())
    }),
    ("replace", |text, args| {
        let (old, new) = (args.required("old")?, args.required("new")?);
        replace(text, &old.string()?, &new.string()?, args.bound("count")?)
    }),
    ("join", |text, args| {
        let items = args.required("iterable")?.items()?;
        join(items.iter().map(Term::string), text)
    }),
    ("format", |text, args| {
        brace_format(text, args.rest(), args.rest_named().into_iter().collect())
    }),
    ("format_map", |text, args| {
        brace_format(text, Vec::new(), args.required("mapping")?.dict()?.clone())
    }),
    ("maketrans", translation),
    ("translate", translate),
    ("hex", |text, _| Ok(hex::encode(text).into())),
    ("isprintable", |text, _| {
        let is_unseen = |it: char| it.is_control() || (it.is_whitespace() && it != ' ');
        Ok((!text.contains(is_unseen)).into())
    }),
    ("lower", |text, _| Ok(text.to_lowercase().into())),
    ("casefold", |text, _| {
        Ok(text.to_lowercase().replace('ß', "ss").into())
    }),
    ("upper", |text, _| Ok(text.to_uppercase().into())),
    ("capitalize", |text, _| Ok(capitalize(text).into())),
    ("title", |text, _| Ok(title(text).into())),
    ("swapcase", |text, _| Ok(swap_case(text).into())),
    ("ljust", |text, args| pad(text, args, End::Right)),
    ("rjust", |text, args| pad(text, args, End::Left)),
    ("center", |text, args| pad(text, args, End::Both)),
    ("zfill", zero_fill),
    ("expandtabs", expand_tabs),
    ("encode", recode),
    ("decode", recode),
    ("isdigit", |text, _| all(text, |it| it.is_ascii_digit())),
    ("isdecimal", |text, _| all(text, |it| it.is_ascii_digit())),
    ("isnumeric", |text, _| all(text, char::is_numeric)),
    ("isalpha", |text, _| all(text, char::is_alphabetic)),
    ("isalnum", |text, _| all(text, char::is_alphanumeric)),
    ("isspace", |text, _| all(text, char::is_whitespace)),
    ("isascii", |text, _| Ok(text.is_ascii().into())),
    ("islower", |text, _| Ok(is_lower(text).into())),
    ("isupper", |text, _| Ok(is_upper(text).into())),
    ("istitle", |text, _| {
        Ok((text.contains(char::is_uppercase) && title(text) == text).into())
    }),
    ("isidentifier", |text, _| {
        let is_name = !text.starts_with(char::is_numeric);
        all(text, |it| is_name && (it.is_alphanumeric() || it == '_'))
    }),
];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum End {
    Left,
    Right,
    Both,
}

fn all(text: &str, test: impl Fn(char) -> bool) -> Result<Term> {
    Ok((!text.is_empty() && text.chars().all(test)).into())
}

pub(crate) fn is_lower(text: &str) -> bool {
    text.contains(char::is_lowercase) && !text.contains(char::is_uppercase)
}

pub(crate) fn is_upper(text: &str) -> bool {
    text.contains(char::is_uppercase) && !text.contains(char::is_lowercase)
}

fn separator(term: &Term) -> Result<Arc<str>> {
    let separator = Some(term.string()?).filter(|it| !it.is_empty());
    separator.ok_or_else(|| EvalError::new("the separator is empty"))
}

pub(crate) fn split(text: &str, args: &mut Args, from: End) -> Result<Term> {
    let separator = args.optional("sep").as_ref().map(separator).transpose()?;
    let most = args.bound("maxsplit")?.saturating_add(1);
    let mut parts = match (separator, from) {
        (None, _) => words(text, most, from)?,
        (Some(at), End::Right) => bounded(text.rsplitn(most, &*at))?,
        (Some(at), _) => bounded(text.splitn(most, &*at))?,
    };
    if from == End::Right {
        parts.reverse();
    }
    Ok(parts.into_iter().collect())
}

fn bounded<'t>(parts: impl Iterator<Item = &'t str>) -> Result<Vec<&'t str>> {
    let mut kept = Vec::new();
    for part in parts {
        limits::check_items(kept.len())?;
        kept.push(part);
    }
    limits::make_items(kept.len()).map(|()| kept)
}

/// At most `most` words, in the order found. The last holds all that is left.
fn words(text: &str, most: usize, from: End) -> Result<Vec<&str>> {
    let (mut rest, mut count) = (text, 0);
    bounded(std::iter::from_fn(|| {
        let (trimmed, cut) = match from {
            End::Right => {
                let cut = rest.trim_end().rsplit_once(char::is_whitespace);
                (rest.trim_end(), cut.map(|(rest, word)| (word, rest)))
            }
            _ => (
                rest.trim_start(),
                rest.trim_start().split_once(char::is_whitespace),
            ),
        };
        count += 1;
        let word;
        (word, rest) = cut.filter(|_| count < most).unwrap_or((trimmed, ""));
        Some(word).filter(|word| !word.is_empty())
    }))
}

pub(crate) fn lines(text: &str, keep_ends: bool) -> Result<Vec<&str>> {
    let lines = gatewright_data::lines::split(text);
    bounded(lines.map(|(line, whole)| if keep_ends { whole } else { line }))
}

fn partition(text: &str, args: &mut Args, from: End) -> Result<Term> {
    let at = &*separator(&args.required("sep")?)?;
    let around = |(before, after)| [before, at, after];
    let parts = match from {
        End::Right => text.rsplit_once(at).map_or(["", "", text], around),
        _ => text.split_once(at).map_or([text, "", ""], around),
    };
    Ok(Term::tuple(parts.map(Term::from)))
}

pub(crate) fn strip(text: &str, args: &mut Args, end: End) -> Result<Term> {
    let letters = args.optional_text("chars")?;
    let is_stripped = |letter: char| match &letters {
        Some(letters) => letters.contains(letter),
        None => letter.is_whitespace(),
    };
    Ok(Term::from(match end {
        End::Left => text.trim_start_matches(is_stripped),
        End::Right => text.trim_end_matches(is_stripped),
        End::Both => text.trim_matches(is_stripped),
    }))
}

/// The part between the optional `start` and `end`, and where it starts.
fn window(text: &str, args: &mut Args) -> Result<(usize, Arc<str>)> {
    let (start, end) = (args.integer("start")?, args.integer("end")?);
    if start.is_none() && end.is_none() {
        return Ok((0, text.into()));
    }
    let whole = Term::from(text);
    let skipped = whole.slice([None, start.or(Some(0)), None])?.len()?;
    Ok((skipped, whole.slice([start, end, None])?.text()?))
}

fn has_end(text: &str, args: &mut Args, end: End) -> Result<Term> {
    let choices = match args.required("prefix")? {
        Term::List(choices) => choices.to_vec(),
        only => vec![only],
    };
    let choices: Vec<_> = choices.iter().map(Term::string).collect::<Result<_>>()?;
    let (_, text) = window(text, args)?;
    let fits = |choice: &Arc<str>| match end {
        End::Right => text.ends_with(&**choice),
        _ => text.starts_with(&**choice),
    };
    Ok(choices.iter().any(fits).into())
}

/// -1 where there is none.
fn find(text: &str, args: &mut Args, from: End) -> Result<i128> {
    let wanted = &*args.required("sub")?.string()?;
    let (skipped, text) = window(text, args)?;
    let cut = match from {
        End::Right => text.rsplit_once(wanted),
        _ => text.split_once(wanted),
    };
    Ok(cut.map_or(-1, |(before, _)| (skipped + before.chars().count()) as i128))
}

fn found(position: i128) -> Result<Term> {
    match position {
        -1 => Err(EvalError::new("the text does not contain it")),
        _ => Ok(position.into()),
    }
}

pub(crate) fn replace(text: &str, old: &str, new: &str, most: usize) -> Result<Term> {
    let added = text
        .matches(old)
        .take(most)
        .count()
        .saturating_mul(new.len());
    limits::make_text(text.len().saturating_add(added))?;
    Ok(text.replacen(old, new, most).into())
}

pub(crate) fn join(parts: impl Iterator<Item = Result<Arc<str>>>, separator: &str) -> Result<Term> {
    let parts: Vec<_> = parts.collect::<Result<_>>()?;
    limits::make_text(parts.iter().map(|it| it.len() + separator.len()).sum())?;
    Ok(parts.join(separator).into())
}

pub(crate) fn capitalize(text: &str) -> String {
    let mut letters = text.chars();
    let first = letters.next().into_iter().flat_map(char::to_uppercase);
    first.collect::<String>() + &letters.as_str().to_lowercase()
}

fn title(text: &str) -> String {
    let is_uncased = |letter: char| !letter.is_lowercase() && !letter.is_uppercase();
    text.split_inclusive(is_uncased).map(capitalize).collect()
}

fn swap_case(text: &str) -> String {
    let swapped = |letter: char| {
        if letter.is_lowercase() {
            letter.to_uppercase().to_string()
        } else {
            letter.to_lowercase().to_string()
        }
    };
    text.chars().map(swapped).collect()
}

fn pad(text: &str, args: &mut Args, end: End) -> Result<Term> {
    let width = args.size_or("width", 0)?;
    Ok(padded(text, width, &args.text_or("fillchar", " ")?, end)?.into())
}

pub(crate) fn padded(text: &str, width: usize, fill: &str, end: End) -> Result<String> {
    if fill.chars().count() != 1 {
        return Err(EvalError::new("the fill must be one character"));
    }
    limits::make_text(width)?;
    let missing = width.saturating_sub(text.chars().count());
    let left = match end {
        End::Left => missing,
        End::Right => 0,
        // Python's rule for which side gets the odd space.
        End::Both => missing / 2 + (missing & width & 1),
    };
    Ok(fill.repeat(left) + text + &fill.repeat(missing - left))
}

fn zero_fill(text: &str, args: &mut Args) -> Result<Term> {
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    let sign = text.strip_suffix(digits).unwrap_or_default();
    let width = args.size_or("width", 0)?.saturating_sub(sign.len());
    Ok(format!("{sign}{}", padded(digits, width, "0", End::Left)?).into())
}

fn expand_tabs(text: &str, args: &mut Args) -> Result<Term> {
    let size = args.size_or("tabsize", 8)?;
    limits::make_text(size.saturating_mul(text.matches('\t').count()))?;
    let (mut out, mut column) = (String::new(), 0_usize);
    for letter in text.chars() {
        if letter == '\t' {
            let gap = column.checked_rem(size).map_or(0, |past| size - past);
            out.push_str(&" ".repeat(gap));
            column += gap;
        } else {
            out.push(letter);
            column = if "\n\r".contains(letter) {
                0
            } else {
                column + 1
            };
        }
    }
    Ok(out.into())
}

/// A table from the code of a character to what stands for it.
fn translation(_: &str, args: &mut Args) -> Result<Term> {
    let (from, to) = (args.text("x")?, args.text("y")?);
    if from.chars().count() != to.chars().count() {
        return Err(EvalError::new("the two texts differ in length"));
    }
    let code = |letter: char| i64::from(u32::from(letter));
    let swapped = from.chars().zip(to.chars().map(code).map(Some));
    let dropped = args.text_or("z", "")?;
    let entries = swapped.chain(dropped.chars().map(|letter| (letter, None)));
    Ok(Dict::from_iter(entries.map(|(from, to)| (code(from), to))).into())
}

fn translate(text: &str, args: &mut Args) -> Result<Term> {
    let table = args.required("table")?;
    let table = table.dict()?;
    limits::make_items(text.len())?;
    let swapped = |letter: char| match table.get(&i64::from(u32::from(letter)).into()) {
        None => Ok(letter.to_string().into()),
        Some(to) if to.is_null() => Ok("".into()),
        Some(to) => match to
            .integer()
            .ok()
            .and_then(|it| char::from_u32(it.try_into().ok()?))
        {
            Some(letter) => Ok(letter.to_string().into()),
            None => to.string(),
        },
    };
    join(text.chars().map(swapped), "")
}

/// Text and its UTF-8 bytes are one thing here.
fn recode(text: &str, args: &mut Args) -> Result<Term> {
    let encoding = args.text_or("encoding", "utf-8")?.to_lowercase();
    args.given("errors");
    match encoding.replace(['-', '_'], "").as_str() {
        "utf8" => Ok(text.into()),
        "ascii" | "latin1" if text.is_ascii() => Ok(text.into()),
        _ => Err(EvalError::new(format!(
            "the text cannot be had as {encoding}"
        ))),
    }
}
