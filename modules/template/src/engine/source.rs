//! Prepares a template's text for minijinja's parser.
//!
//! That parser reads escapes in its own way, so backslashes are hidden from it behind
//! non-characters, and given their meaning afterwards.

use gatewright_api::TemplateOptions;
use minijinja::machinery::{Token, tokenize};
use minijinja::syntax::SyntaxConfig;
use minijinja::{Error, ErrorKind};

const BACKSLASH: char = '\u{fdd0}';
/// A character that a backslash may protect, and its placeholder.
const PROTECTED: [(char, char); 3] = [('\\', BACKSLASH), ('\'', '\u{fdd1}'), ('"', '\u{fdd2}')];

/// The parser and the compiler recurse once for each link of a chain of operators or `elif`s.
const MAX_CHAIN: usize = 1000;

pub(super) fn hide_escapes(text: &str) -> String {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut is_escaped = false;
    let replaced = |letter: char| {
        let placeholder = PROTECTED.iter().find(|(plain, _)| *plain == letter);
        let placeholder = placeholder.filter(|_| is_escaped || letter == '\\');
        is_escaped = !is_escaped && letter == '\\';
        placeholder.map_or(letter, |(_, placeholder)| *placeholder)
    };
    text.chars().map(replaced).collect()
}

pub(super) fn restore_escapes(text: &str) -> String {
    let restored = |letter: char| {
        let plain = PROTECTED
            .iter()
            .find(|(_, placeholder)| *placeholder == letter);
        plain.map_or(letter, |(plain, _)| *plain)
    };
    text.chars().map(restored).collect()
}

/// Reads the escapes of a Python string. An unknown one is kept.
pub(crate) fn unescape(text: &str) -> String {
    let mut out = String::new();
    let mut rest = text;
    while let Some((plain, escape)) = rest.split_once('\\') {
        out.push_str(plain);
        let (letter, after) = read_escape(escape).unwrap_or(('\\', escape));
        out.extend((!escape.starts_with('\n')).then_some(letter));
        rest = after;
    }
    out + rest
}

fn read_escape(escape: &str) -> Option<(char, &str)> {
    let coded = |skip: usize, length: usize, radix: u32| {
        let (digits, rest) = escape.get(skip..)?.split_at_checked(length)?;
        let code = u32::from_str_radix(digits, radix).ok()?;
        Some((char::from_u32(code)?, rest))
    };
    let mut rest = escape.chars();
    match rest.next()? {
        'x' => coded(1, 2, 16),
        'u' => coded(1, 4, 16),
        'U' => coded(1, 8, 16),
        '0'..='7' => (1..=3).rev().find_map(|length| coded(0, length, 8)),
        name => {
            let meanings = "\\'\"\n\x07\x08\x0c\n\r\t\x0b".chars();
            let mut known = "\\'\"\nabfnrtv".chars().zip(meanings);
            let (_, letter) = known.find(|(known, _)| *known == name)?;
            Some((letter, rest.as_str()))
        }
    }
}

pub(super) fn syntax(options: &TemplateOptions) -> Result<SyntaxConfig, Error> {
    let mark =
        |given: &Option<String>, usual: &str| hide_escapes(given.as_deref().unwrap_or(usual));
    SyntaxConfig::builder()
        .trim_blocks(options.trim_blocks.unwrap_or(true))
        .lstrip_blocks(options.lstrip_blocks.unwrap_or(false))
        .keep_trailing_newline(false)
        .block_delimiters(
            mark(&options.block_start_string, "{%"),
            mark(&options.block_end_string, "%}"),
        )
        .variable_delimiters(
            mark(&options.variable_start_string, "{{"),
            mark(&options.variable_end_string, "}}"),
        )
        .comment_delimiters(
            mark(&options.comment_start_string, "{#"),
            mark(&options.comment_end_string, "#}"),
        )
        .build()
}

/// Jinja does not trim the newline after `{% raw %}`, and the parser does. `part` lies in `whole`.
pub(super) fn newline_lost_after_raw(
    whole: &str,
    part: &str,
    options: &TemplateOptions,
) -> &'static str {
    let follows_raw = || {
        let before = whole.get(..part.as_ptr().addr().checked_sub(whole.as_ptr().addr())?)?;
        let end = options.block_end_string.as_deref().unwrap_or("%}");
        let tag = before.strip_suffix('\n')?.strip_suffix(end)?;
        let opening = tag.trim_end().strip_suffix("raw")?.trim_end();
        let start = options.block_start_string.as_deref().unwrap_or("{%");
        Some(opening.trim_end_matches(['-', '+']).ends_with(start))
    };
    if follows_raw() == Some(true) {
        "\n"
    } else {
        ""
    }
}

/// How deep the tree may go within one pair of brackets.
#[derive(Default)]
struct Level {
    chain: usize,
    deepest: usize,
}

/// Within a tag, Jinja takes any white space for a space: a pasted no-break space too.
pub(super) fn with_plain_spaces(
    mut text: String,
    is_expression: bool,
    syntax: &SyntaxConfig,
) -> String {
    let is_odd = |letter: char| letter.is_whitespace() && !letter.is_ascii_whitespace();
    for _ in 0..text.matches(is_odd).count().min(MAX_CHAIN) {
        let tokens = tokenize(&text, is_expression, syntax.clone()).map_while(Result::ok);
        let read = tokens
            .last()
            .map_or(0, |(_, span)| span.end_offset as usize);
        let rest = text.get(read..).unwrap_or_default();
        let gap = rest.strip_suffix(rest.trim_start()).unwrap_or_default();
        if !gap.contains(is_odd) {
            break;
        }
        let (place, plain) = (read..read + gap.len(), gap.replace(is_odd, " "));
        text.replace_range(place, &plain);
    }
    text
}

/// Refuses a template whose tree would be too deep to handle, and rewrites the forms of Jinja that
/// the parser lacks: a tuple without brackets, a leading `+`, and a colon at the end of a tag.
pub(super) fn check_and_fix(
    text: &str,
    is_expression: bool,
    syntax: &SyntaxConfig,
) -> Result<String, Error> {
    let (mut level, mut outer) = (Level::default(), Vec::new());
    let mut branches = 0;
    let mut fixes = SyntaxFixes::default();
    // A syntax error is left for the parser, which says more about it.
    for (token, span) in tokenize(text, is_expression, syntax.clone()).map_while(Result::ok) {
        fixes.note(&token, span, outer.len());
        match token {
            Token::ParenOpen | Token::BracketOpen | Token::BraceOpen => {
                outer.push(std::mem::take(&mut level));
            }
            Token::ParenClose | Token::BracketClose | Token::BraceClose => {
                let inner = level.deepest.max(level.chain);
                level = outer.pop().unwrap_or_default();
                level.chain += 1;
                level.deepest = level.deepest.max(inner + level.chain);
            }
            Token::Comma => level.chain = 0,
            Token::VariableEnd | Token::BlockEnd => level = Level::default(),
            Token::Ident("elif") => branches += 1,
            _ => level.chain += 1,
        }
        if level.chain.max(level.deepest).max(branches) > MAX_CHAIN {
            let cause = format!("a chain of operators or `elif`s passes the limit of {MAX_CHAIN}");
            return Err(Error::new(ErrorKind::SyntaxError, cause));
        }
    }
    Ok(fixes.apply(text))
}

#[derive(Default)]
struct SyntaxFixes {
    /// Where the expression of a `{{` or a `for` starts, and whether a bare comma is in it.
    print: Option<(usize, bool)>,
    is_in_for: bool,
    /// Where the last token was, if it was a colon.
    colon: Option<usize>,
    follows_an_operand: bool,
    /// Offset, bytes to drop, text to put.
    edits: Vec<(usize, usize, &'static str)>,
}

impl SyntaxFixes {
    fn note(&mut self, token: &Token, span: minijinja::machinery::Span, depth: usize) {
        let (start, end) = (span.start_offset as usize, span.end_offset as usize);
        if let (Token::BlockEnd, Some(colon)) = (token, self.colon) {
            self.edits.push((colon, 1, " "));
        }
        match (token, &mut self.print) {
            (Token::VariableStart, print) => *print = Some((end, false)),
            (Token::Comma, Some((_, is_tuple))) if depth == 0 => *is_tuple = true,
            (Token::Ident("for"), None) => self.is_in_for = true,
            (Token::Ident("in"), print @ None) if self.is_in_for => *print = Some((end, false)),
            (Token::VariableEnd | Token::BlockEnd, _) => self.close(start),
            (Token::Ident("if" | "recursive"), _) if self.is_in_for && depth == 0 => {
                self.close(start)
            }
            (Token::Plus, _) if !self.follows_an_operand => self.edits.push((start, 1, " ")),
            _ => {}
        }
        self.colon = matches!(token, Token::Colon).then_some(start);
        self.follows_an_operand = match token {
            Token::Ident(word) => !["and", "or", "not", "in", "if", "else"].contains(word),
            Token::Str(_) | Token::String(_) | Token::Int(_) | Token::Int128(_) => true,
            Token::Float(_) | Token::ParenClose | Token::BracketClose | Token::BraceClose => true,
            _ => false,
        };
    }

    fn close(&mut self, at: usize) {
        if let Some((opening, true)) = self.print.take() {
            self.edits.extend([(opening, 0, "("), (at, 0, ")")]);
        }
        self.is_in_for = false;
    }

    fn apply(mut self, text: &str) -> String {
        self.edits.sort_unstable();
        let (mut out, mut copied) = (String::new(), 0);
        for (offset, dropped, put) in self.edits {
            out.extend([text.get(copied..offset).unwrap_or_default(), put]);
            copied = offset + dropped;
        }
        out + text.get(copied..).unwrap_or_default()
    }
}
