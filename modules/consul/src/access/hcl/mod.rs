//! HCL version 1 and its JSON form, read as Consul reads them. The Rust HCL crates read version 2,
//! which refuses text that Consul honours, such as a repeated attribute or `a = 1, b = 2`.

mod lexer;

use lexer::{Lexer, Token};

const DEEPEST_NESTING: usize = 32;

/// `key "a" { ... }` has two keys, and `policy = "read"` has one.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Entry {
    pub(super) keys: Vec<String>,
    pub(super) value: Value,
    pub(super) line: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Value {
    Text(String),
    Block(Vec<Entry>),
    List(Vec<Value>),
    Other,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct SyntaxError {
    pub(super) line: usize,
    pub(super) message: String,
}

pub(super) struct Document {
    pub(super) entries: Vec<Entry>,
    /// The line from which Consul stops reading JSON, without a word, as after a missing comma.
    pub(super) abandoned_at: Option<usize>,
}

impl SyntaxError {
    pub(super) fn new(line: usize, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { line, message }
    }
}

pub(super) fn parse(text: &str) -> Result<Document, SyntaxError> {
    let is_json = text.trim_start().starts_with('{');
    let mut parser = Parser {
        lexer: Lexer::new(text, is_json),
        is_json,
        abandoned_at: None,
    };
    let entries = if is_json {
        parser.lexer.next()?;
        let entries = parser.json_members(0)?;
        if parser.lexer.next() != Ok(Token::End) {
            parser.abandoned_at.get_or_insert(parser.lexer.line);
        }
        entries
    } else {
        parser.hcl_entries(&Token::End, 0)?
    };
    Ok(Document {
        entries,
        abandoned_at: parser.abandoned_at,
    })
}

struct Parser<'a> {
    lexer: Lexer<'a>,
    is_json: bool,
    abandoned_at: Option<usize>,
}

impl Parser<'_> {
    fn hcl_entries(&mut self, closing: &Token, depth: usize) -> Result<Vec<Entry>, SyntaxError> {
        let mut entries = Vec::new();
        let mut token = self.lexer.next()?;
        while token != *closing {
            let (mut keys, line) = (Vec::new(), self.lexer.line);
            while let Token::Word(key) | Token::Quoted(key) = token {
                keys.push(key);
                token = self.lexer.next()?;
            }
            let start = match (keys.len(), &token) {
                (0, Token::End) => return Err(self.lexer.fault("a `}` is missing")),
                (0, _) => return Err(self.lexer.fault("a name is expected")),
                (1, Token::Mark('=')) => self.lexer.next()?,
                (_, Token::Mark('{')) => token,
                (1, _) => return Err(self.lexer.fault("`=` or `{` is expected")),
                _ => return Err(self.lexer.fault("`{` is expected")),
            };
            let value = self.value(start, depth)?;
            entries.push(Entry { keys, value, line });
            token = self.lexer.next()?;
            if token == Token::Mark(',') {
                token = self.lexer.next()?;
            }
        }
        Ok(entries)
    }

    /// An object ends at the first token after a value that is not a comma, whatever it is.
    fn json_members(&mut self, depth: usize) -> Result<Vec<Entry>, SyntaxError> {
        let mut entries = Vec::new();
        loop {
            let key = match self.lexer.next()? {
                Token::Quoted(key) => key,
                Token::Mark('}') | Token::End => return Ok(entries),
                _ => return Err(self.lexer.fault("a name in quotes is expected")),
            };
            let line = self.lexer.line;
            if self.lexer.next()? != Token::Mark(':') {
                return Err(self.lexer.fault("`:` is expected"));
            }
            let start = self.lexer.next()?;
            let (keys, value) = (vec![key], self.value(start, depth)?);
            push_as_blocks(Entry { keys, value, line }, &mut entries);
            match self.lexer.next()? {
                Token::Mark(',') => {}
                Token::Mark('}') | Token::End => return Ok(entries),
                _ => {
                    self.abandoned_at.get_or_insert(self.lexer.line);
                    return Ok(entries);
                }
            }
        }
    }

    fn value(&mut self, start: Token, depth: usize) -> Result<Value, SyntaxError> {
        if depth == DEEPEST_NESTING {
            return Err(self.lexer.fault("the text is nested too deeply"));
        }
        match start {
            Token::Quoted(text) => Ok(Value::Text(text)),
            Token::OtherValue => Ok(Value::Other),
            Token::Mark('{') if self.is_json => self.json_members(depth + 1).map(Value::Block),
            Token::Mark('{') => {
                let entries = self.hcl_entries(&Token::Mark('}'), depth + 1)?;
                Ok(Value::Block(entries))
            }
            Token::Mark('[') => self.list(depth + 1).map(Value::List),
            Token::Word(word) => Err(self.lexer.fault(format!("`{word}` needs quotes"))),
            _ => Err(self.lexer.fault("a value is expected")),
        }
    }

    fn list(&mut self, depth: usize) -> Result<Vec<Value>, SyntaxError> {
        let mut items = Vec::new();
        loop {
            match self.lexer.next()? {
                Token::Mark(']') => return Ok(items),
                Token::Mark(',') => {}
                // Consul's reader loses its place there, and what it then honours is arbitrary.
                Token::Mark('[') if self.is_json => {
                    return Err(self.lexer.fault("a list within a list is not supported"));
                }
                start => items.push(self.value(start, depth)?),
            }
        }
    }
}

/// In JSON, a list of objects stands for one block each.
fn push_as_blocks(entry: Entry, entries: &mut Vec<Entry>) {
    let is_block = |item: &Value| matches!(item, Value::Block(_));
    match entry.value {
        Value::List(items) if !items.is_empty() && items.iter().all(is_block) => {
            entries.extend(items.into_iter().map(|value| Entry {
                keys: entry.keys.clone(),
                value,
                line: entry.line,
            }));
        }
        _ => entries.push(entry),
    }
}
