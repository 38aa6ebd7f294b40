//! Chooses how a scalar is quoted, and folds it.

use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::{Place, Style, Writer};
use crate::{Kind, Value};

/// Text that YAML 1.1 would read as something else if it stood unquoted.
static TYPED: LazyLock<Option<fancy_regex::Regex>> = LazyLock::new(|| {
    let shapes = [
        r"[-+]?(0b[01_]+|0[0-7_]*|0x[0-9a-fA-F_]+|[1-9][0-9_]*(:[0-5]?[0-9])*)",
        r"([-+]?[0-9][0-9_]*\.|\.[0-9])[0-9_]*([eE][-+][0-9]+)?",
        r"[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+\.[0-9_]*",
        r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)",
        r"[0-9]{4}-[0-9]{2}-[0-9]{2}",
        concat!(
            r"[0-9]{4}(-[0-9]{1,2}){2}([Tt]|[ \t]+)[0-9]{1,2}(:[0-9]{2}){2}(\.[0-9]*)?",
            r"([ \t]*(Z|[-+][0-9]{1,2}(:[0-9]{2})?))?"
        ),
    ];
    fancy_regex::Regex::new(&format!("^({})$", shapes.join("|"))).ok()
});

const TYPED_WORDS: &str = "yes Yes YES no No NO true True TRUE false False FALSE \
                           on On ON off Off OFF null Null NULL ~ << =";

fn looks_typed(text: &str) -> bool {
    let has_typed_shape = || {
        let matched = TYPED.as_ref().and_then(|typed| typed.is_match(text).ok());
        matched.unwrap_or(true)
    };
    let could_be_number = |first: char| first.is_ascii_digit() || "+-.".contains(first);
    text.is_empty()
        || TYPED_WORDS.split(' ').any(|word| word == text)
        || (text.starts_with(could_be_number) && has_typed_shape())
}

pub(super) struct Scalar {
    text: String,
    tag: Option<&'static str>,
    is_text: bool,
    quote: Option<char>,
}

impl Scalar {
    pub(super) fn new(value: &Value, style: &Style) -> Self {
        let mut scalar = Self {
            text: value.to_string(),
            tag: None,
            is_text: false,
            quote: style.quote,
        };
        match value.kind() {
            Kind::Null | Kind::Omit => scalar.text = "null".into(),
            Kind::Bool(flag) => scalar.text = flag.to_string(),
            Kind::Float(_) => scalar.text = spell_float(&scalar.text),
            Kind::Date(_) => scalar.text = scalar.text.replacen('T', " ", 1),
            Kind::Sealed(_) => (scalar.tag, scalar.quote) = (Some("!vault"), Some('|')),
            Kind::Bytes(bytes) => {
                let line = |chunk| BASE64_STANDARD.encode(chunk) + "\n";
                scalar.text = bytes.chunks(57).map(line).collect();
                (scalar.tag, scalar.quote) = (Some("!!binary"), Some('|'));
            }
            Kind::Str(_) => {
                let is_marked = style.mark_unsafe && value.with_trust(true).is_template();
                (scalar.is_text, scalar.tag) = (true, is_marked.then_some("!unsafe"));
                if style.literal_lines && scalar.text.contains('\n') {
                    scalar.quote = Some('|');
                }
            }
            Kind::Int(_) | Kind::List(_) | Kind::Map(_) => {}
        }
        scalar
    }

    pub(super) fn fits_a_simple_key(&self) -> bool {
        self.text.len() <= 128 && !self.text.contains(is_break)
    }

    fn can_be_plain(&self, in_flow: bool) -> bool {
        let text = self.text.as_str();
        let mut letters = text.chars();
        let (first, second) = (letters.next().unwrap_or(' '), letters.next());
        let starts_badly = " #,[]{}&*!|>'\"%@`".contains(first)
            || ("-?".contains(first) && second.is_none_or(|second| second == ' '))
            || text.starts_with("---")
            || text.starts_with("...");
        !(starts_badly
            || text.ends_with([' ', ':'])
            || text.contains(": ")
            || text.contains(" #")
            || text.contains('\n')
            || (in_flow && text.contains([',', '?', '[', ']', '{', '}', ':']))
            || (self.is_text && looks_typed(text)))
    }
}

fn spell_float(python: &str) -> String {
    match python {
        "nan" | "inf" => format!(".{python}"),
        "-inf" => "-.inf".into(),
        _ if python.contains('.') => python.into(),
        _ => python.replacen('e', ".0e", 1),
    }
}

fn is_break(letter: char) -> bool {
    matches!(letter, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

impl Writer<'_> {
    pub(super) fn scalar(&mut self, scalar: &Scalar, indent: usize, place: Place) {
        let text = scalar.text.as_str();
        let is_key = place == Place::SimpleKey;
        let is_special = |letter| letter != '\n' && self.must_escape(letter);
        let needs_escapes = text.contains(is_special) || text.contains(" \n");
        let fits_a_block = !(self.in_flow || is_key || text.is_empty() || text.ends_with(' '));
        let quote = match scalar.quote {
            _ if needs_escapes => Some('"'),
            None if scalar.can_be_plain(self.in_flow) => None,
            None | Some('\'') if !text.contains("\n ") => Some('\''),
            Some('|') if fits_a_block => Some('|'),
            _ => Some('"'),
        };
        // A quoted number needs the bare tag to be read as a number again.
        let bare_tag = (quote.is_some() && !scalar.is_text).then_some("!");
        if let Some(tag) = scalar.tag.or(bare_tag) {
            self.word(tag);
        }
        let fold_at = if is_key { usize::MAX } else { self.width };
        match quote {
            None => {
                self.word("");
                self.folded(text, indent, fold_at);
            }
            Some('\'') => {
                self.word("'");
                self.folded(&text.replace('\'', "''"), indent, fold_at);
                self.put("'");
            }
            Some('|') => self.literal(text, indent),
            Some(_) => self.double_quoted(text, indent, fold_at),
        }
    }

    fn must_escape(&self, letter: char) -> bool {
        let is_wide = matches!(letter, '\u{a0}'..='\u{fffd}') && letter != '\u{feff}';
        is_break(letter) || !(matches!(letter, ' '..='~') || (is_wide && !self.style.ascii))
    }

    fn folded(&mut self, text: &str, indent: usize, fold_at: usize) {
        for (before, letter, after) in with_neighbours(text) {
            let is_lone_space = letter == ' '
                && before.is_some_and(|before| before != ' ')
                && after.is_some_and(|after| after != ' ');
            if is_lone_space && self.column > fold_at {
                self.start_line(indent);
            } else if letter == '\n' {
                // A single break would be read as a space.
                if before != Some('\n') {
                    self.break_line();
                }
                self.break_line();
                if after != Some('\n') {
                    self.start_line(indent);
                }
            } else {
                self.put(letter.encode_utf8(&mut [0; 4]));
            }
        }
    }

    fn double_quoted(&mut self, text: &str, indent: usize, fold_at: usize) {
        self.word("\"");
        for (before, letter, after) in with_neighbours(text) {
            let can_fold =
                letter == ' ' && before.is_some_and(|before| before != ' ') && after.is_some();
            if can_fold && self.column > fold_at {
                self.start_line(indent);
                if after == Some(' ') {
                    self.put("\\");
                }
            } else if self.must_escape(letter) || matches!(letter, '"' | '\\') {
                self.put(&escaped(letter));
            } else {
                self.put(letter.encode_utf8(&mut [0; 4]));
            }
        }
        self.put("\"");
    }

    fn literal(&mut self, text: &str, indent: usize) {
        self.word("|");
        if text.starts_with([' ', '\n']) {
            self.put(&self.step.to_string());
        }
        if !text.ends_with('\n') {
            self.put("-");
        } else if text == "\n" || text.ends_with("\n\n") {
            self.put("+");
        }
        for line in text.split('\n') {
            self.break_line();
            if !line.is_empty() {
                self.start_line(indent);
                self.put(line);
            }
        }
    }
}

fn with_neighbours(text: &str) -> impl Iterator<Item = (Option<char>, char, Option<char>)> {
    let before = [None].into_iter().chain(text.chars().map(Some));
    let after = text.chars().skip(1).map(Some).chain([None]);
    let triples = before.zip(text.chars()).zip(after);
    triples.map(|((before, letter), after)| (before, letter, after))
}

fn escaped(letter: char) -> String {
    let special = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{a0}\u{2028}\u{2029}".chars();
    let mut names = special.zip("0abtnvfre\"\\N_LP".chars());
    match (names.find(|(known, _)| *known == letter), u32::from(letter)) {
        (Some((_, name)), _) => format!("\\{name}"),
        (None, code @ ..=0xff) => format!("\\x{code:02X}"),
        (None, code @ ..=0xffff) => format!("\\u{code:04X}"),
        (None, code) => format!("\\U{code:08X}"),
    }
}
