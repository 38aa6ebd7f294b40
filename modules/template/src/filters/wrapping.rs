//! Text laid out within a width, breaking where Python's `textwrap` and `pprint` do.

use std::collections::VecDeque;

use gatewright_data::Value;
use gatewright_data::regex::Flags;

use super::Filter;
use crate::arguments::Args;
use crate::catalogue::Table;
use crate::error::{EvalError, Result};
use crate::limits;
use crate::methods::text;
use crate::term::Term;

pub(super) const FILTERS: Table<Filter> = &[("wordwrap", word_wrap), ("pprint", pretty)];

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
    if width == 0 {
        return Err(EvalError::new("`width` must be 1 or more"));
    }
    let pattern = if wrapper.breaks_at_hyphens {
        SPACES_OR_SYLLABLES
    } else {
        SPACES_OR_WORD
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

/// Long text becomes several quoted parts in brackets. Ansible prints all else on one line.
fn pretty(input: Term, _: &mut Args) -> Result<Term> {
    let flat = input.repr()?;
    let Some(text) = input.as_str().filter(|_| length(&flat) > PRETTY_WIDTH) else {
        return Ok(flat.into());
    };
    limits::spend(text.len())?;
    let quoted = |part: &str| Value::from(part).repr();
    let (mut parts, mut left) = (Vec::new(), text.len());
    for line in text::lines(text, true)? {
        let mut part = String::new();
        let letters: Vec<_> = line.chars().collect();
        for word in letters.chunk_by(|this, next| !this.is_whitespace() || next.is_whitespace()) {
            let word = String::from_iter(word);
            left -= word.len();
            let brackets = if left == 0 { 2 } else { 1 };
            let needed = brackets + length(&quoted(&format!("{part}{word}")));
            if !part.is_empty() && needed > PRETTY_WIDTH {
                parts.push(quoted(&std::mem::take(&mut part)));
            }
            part.push_str(&word);
        }
        parts.push(quoted(&part));
    }
    Ok(Term::from(match parts.len() {
        1 => flat,
        _ => format!("({})", parts.join("\n ")),
    }))
}
