//! Text and values laid out within a width, breaking where Python's `textwrap` and `pprint` do.

use std::collections::VecDeque;

use gatewright_data::regex::Flags;
use gatewright_data::{Kind, Value};

use super::Filter;
use crate::template::arguments::Args;
use crate::template::catalogue::Table;
use crate::template::limits;
use crate::template::methods::text;
use crate::template::problem::{Problem, Result};
use crate::template::term::Term;

pub(super) const FILTERS: Table<Filter> = &[
    ("wordwrap", word_wrap),
    ("pprint", |input, _| {
        Ok(pretty(&input.measured_value()?, 0, 0)?.into())
    }),
];

const SPACES_OR_WORD: &str = r"(?a)\s+|\S+";
/// A word also ends after a hyphen that has two letters on either side, and around a long dash.
const SPACES_OR_SYLLABLES: &str = r#"(?x) [\t-\r\ ]+ | (?<=[\w!"'&.,?]) -{2,} (?=\w)
    | [^\t-\r\ ]+? (?: - (?: (?<=[^\d\W]{2}-) | (?<=[^\d\W]-[^\d\W]-) ) (?=[^\d\W]-?[^\d\W])
                     | (?=[\t-\r\ ]|\Z) | (?<=[\w!"'&.,?]) (?=-{2,}\w) )"#;

fn length(text: &str) -> usize {
    text.chars().count()
}

struct Wrapper {
    width: usize,
    breaks_words: bool,
    breaks_at_hyphens: bool,
}

fn word_wrap(input: Term, args: &mut Args) -> Result<Term> {
    let (width, breaks_words) = (
        args.size_or("width", 79)?,
        args.flag_or("break_long_words", true)?,
    );
    let newline = args.text_or("wrapstring", "\n")?;
    let wrapper = Wrapper {
        width,
        breaks_words,
        breaks_at_hyphens: args.flag_or("break_on_hyphens", true)?,
    };
    let pattern = match wrapper.breaks_at_hyphens {
        _ if width == 0 => return Err(Problem::new("`width` must be 1 or more")),
        true => SPACES_OR_SYLLABLES,
        false => SPACES_OR_WORD,
    };
    let chunks = args.scope.templar.regex(pattern, Flags::default())?;
    let (whole, mut lines) = (input.string()?, Vec::new());
    limits::spend(whole.len())?;
    for paragraph in text::lines(&whole, false)? {
        let found = chunks.find_all(paragraph)?;
        let wrapped = wrapper.lines(found.iter().filter_map(|it| it.get(0)).collect());
        lines.extend(
            wrapped
                .is_empty()
                .then(String::new)
                .into_iter()
                .chain(wrapped),
        );
    }
    text::join(lines.into_iter().map(|line| Ok(line.into())), &newline)
}

impl Wrapper {
    fn lines(&self, mut chunks: VecDeque<&str>) -> Vec<String> {
        let is_blank = |chunk: &mut &str| chunk.trim().is_empty();
        let is_longer = |chunk: &str, room: usize| chunk.chars().nth(room).is_some();
        let mut lines = Vec::new();
        while !chunks.is_empty() {
            chunks.pop_front_if(|chunk| !lines.is_empty() && is_blank(chunk));
            let (mut line, mut room) = (Vec::new(), self.width);
            while let Some(chunk) = chunks.pop_front_if(|chunk| !is_longer(chunk, room)) {
                room -= length(chunk);
                line.push(chunk);
            }
            let must_go_here = self.breaks_words || line.is_empty();
            if let Some(long) = chunks.pop_front_if(|it| must_go_here && is_longer(it, self.width))
            {
                let (head, tail) = self.cut(long, room);
                line.push(head);
                if !tail.is_empty() {
                    chunks.push_front(tail);
                }
            }
            line.pop_if(is_blank);
            lines.extend((!line.is_empty()).then(|| line.concat()));
        }
        lines
    }

    fn cut<'t>(&self, word: &'t str, room: usize) -> (&'t str, &'t str) {
        let end = word.char_indices().nth(room).filter(|_| self.breaks_words);
        let Some((head, tail)) = end.map(|(end, _)| word.split_at(end)) else {
            return (word, "");
        };
        match head.rsplit_once('-') {
            Some((before, _)) if self.breaks_at_hyphens && before.contains(|it| it != '-') => {
                word.split_at(before.len() + 1)
            }
            _ => (head, tail),
        }
    }
}

const PRETTY_WIDTH: usize = 80;

/// `reserved` is the room for the brackets that close after this value.
fn pretty(value: &Value, indent: usize, reserved: usize) -> Result<String> {
    let flat = sorted_keys(value).repr();
    limits::make_text(flat.len() + indent)?;
    if length(&flat) + indent + reserved <= PRETTY_WIDTH {
        return Ok(flat);
    }
    let sorted = sorted_keys(value);
    let (brackets, entries): (_, Vec<_>) = match sorted.kind() {
        Kind::List(items) => ("[]", items.iter().map(|it| (String::new(), it)).collect()),
        Kind::Map(map) => {
            let labelled = map.iter().map(|(key, it)| (key.repr() + ": ", it));
            ("{}", labelled.collect())
        }
        Kind::Str(text) => return pretty_text(text, indent, reserved),
        _ => return Ok(flat),
    };
    let mut lines = Vec::new();
    for (index, (label, item)) in entries.iter().enumerate() {
        let after = if index + 1 == entries.len() {
            reserved
        } else {
            0
        };
        lines.push(label.clone() + &pretty(item, indent + 1 + length(label), after + 1)?);
    }
    let (open, close) = brackets.split_at(1);
    let separator = format!(",\n{}", " ".repeat(indent + 1));
    Ok(format!("{open}{}{close}", lines.join(&separator)))
}

fn sorted_keys(value: &Value) -> Value {
    match value.kind() {
        Kind::List(items) => items.iter().map(sorted_keys).collect(),
        Kind::Map(map) => {
            let mut entries: Vec<_> = map.iter().collect();
            entries.sort_by_key(|(key, _)| (key.as_str(), key.to_integer()));
            let entries = entries.into_iter();
            let map: gatewright_data::Map = entries
                .map(|(key, it)| (key.clone(), sorted_keys(it)))
                .collect();
            map.into()
        }
        _ => value.clone(),
    }
}

/// Long text becomes several quoted parts, in brackets if it stands alone.
fn pretty_text(text: &str, indent: usize, reserved: usize) -> Result<String> {
    let bracket = usize::from(indent == 0);
    let (indent, reserved) = (indent + bracket, reserved + bracket);
    let quoted = |part: &str| Value::from(part).repr();
    let (mut parts, mut left) = (Vec::new(), text.len());
    for line in text::lines(text, true)? {
        let mut part = String::new();
        let letters: Vec<_> = line.chars().collect();
        for word in letters.chunk_by(|this, next| !this.is_whitespace() || next.is_whitespace()) {
            let word = String::from_iter(word);
            left -= word.len();
            let needed = indent + length(&quoted(&format!("{part}{word}")));
            if !part.is_empty() && needed + if left == 0 { reserved } else { 0 } > PRETTY_WIDTH {
                parts.push(quoted(&std::mem::take(&mut part)));
            }
            part.push_str(&word);
        }
        parts.push(quoted(&part));
    }
    limits::make_text(parts.len().saturating_mul(indent))?;
    let joined = parts.join(&format!("\n{}", " ".repeat(indent)));
    Ok(match bracket == 1 && parts.len() > 1 {
        true => format!("({joined})"),
        false => joined,
    })
}
