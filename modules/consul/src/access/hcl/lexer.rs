//! Rule text as tokens.

use super::SyntaxError;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Token {
    /// One of `{ } [ ] , = :`.
    Mark(char),
    Word(String),
    Quoted(String),
    /// A number, a boolean or a heredoc. None of them is a valid name or level.
    OtherValue,
    End,
}

#[derive(Clone)]
pub(super) struct Lexer<'a> {
    rest: &'a str,
    is_json: bool,
    /// Of the token that was read last.
    pub(super) line: usize,
    /// The line breaks within that token.
    lines_in_token: usize,
}

impl<'a> Lexer<'a> {
    pub(super) fn new(text: &'a str, is_json: bool) -> Self {
        Self {
            rest: text,
            is_json,
            line: 1,
            lines_in_token: 0,
        }
    }

    pub(super) fn fault(&self, message: impl Into<String>) -> SyntaxError {
        SyntaxError::new(self.line, message)
    }

    pub(super) fn next(&mut self) -> Result<Token, SyntaxError> {
        self.skip_blanks()?;
        let Some(first) = self.rest.chars().next() else {
            return Ok(Token::End);
        };
        match first {
            '{' | '}' | '[' | ']' | ',' | '=' | ':' => {
                self.take(1);
                Ok(Token::Mark(first))
            }
            '"' => self.quoted().map(Token::Quoted),
            '<' => self.heredoc(),
            '0'..='9' | '-' | '.' => {
                self.take_while(|next| next.is_ascii_hexdigit() || "xX.+-".contains(next));
                Ok(Token::OtherValue)
            }
            _ if first.is_alphabetic() || first == '_' => Ok(
                match self.take_while(|next| next.is_alphanumeric() || "_-.".contains(next)) {
                    "true" | "false" => Token::OtherValue,
                    "null" if self.is_json => Token::Quoted(String::new()),
                    word => Token::Word(word.to_owned()),
                },
            ),
            _ => Err(self.fault(format!("{first:?} is not allowed here"))),
        }
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at_checked(bytes).unwrap_or((self.rest, ""));
        self.lines_in_token += taken.matches('\n').count();
        self.rest = rest;
        taken
    }

    fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        self.take(self.rest.len() - self.rest.trim_start_matches(belongs).len())
    }

    fn skip_blanks(&mut self) -> Result<(), SyntaxError> {
        loop {
            self.take_while(|next| " \t\r\n".contains(next));
            self.line += std::mem::take(&mut self.lines_in_token);
            if self.is_json {
                return Ok(());
            } else if self.rest.starts_with('#') || self.rest.starts_with("//") {
                self.take_while(|next| next != '\n');
            } else if let Some(comment) = self.rest.strip_prefix("/*") {
                let length = comment.find("*/");
                self.take(length.ok_or_else(|| self.fault("a comment is not closed"))? + 4);
            } else {
                return Ok(());
            }
        }
    }

    fn heredoc(&mut self) -> Result<Token, SyntaxError> {
        let opening = self.take_while(|next| next != '\n');
        let Some(anchor) = opening.strip_prefix("<<") else {
            return Err(self.fault("'<' is not allowed here"));
        };
        while !self.take(1).is_empty() {
            let line = self.take_while(|next| next != '\n');
            if line.trim() == anchor.trim_start_matches('-').trim() {
                return Ok(Token::OtherValue);
            }
        }
        Err(self.fault("a heredoc is not closed"))
    }

    fn quoted(&mut self) -> Result<String, SyntaxError> {
        self.take(1);
        // Bytes, because `\x` escapes may spell a character in parts.
        let mut bytes = Vec::new();
        loop {
            bytes.extend(self.take_while(|next| !"\"\\$\n".contains(next)).bytes());
            if self.rest.starts_with("${") && !self.is_json {
                bytes.extend(self.interpolation()?.bytes());
                continue;
            }
            match self.take(1) {
                "\"" => break,
                "$" => bytes.push(b'$'),
                "\\" => match self.escape() {
                    Some(escaped) => bytes.extend(escaped),
                    None => return Err(self.fault("a string has a bad escape")),
                },
                _ => return Err(self.fault("a string is not closed")),
            }
        }
        String::from_utf8(bytes).map_err(|_| self.fault("a string's escapes are not UTF-8"))
    }

    /// `${...}` stays as it is written, with any quotes and backslashes inside it.
    fn interpolation(&mut self) -> Result<&'a str, SyntaxError> {
        let mut depth = 0;
        let end = self.rest.find(|next| {
            depth += i32::from(next == '{') - i32::from(next == '}');
            next == '}' && depth == 0
        });
        let end = end.ok_or_else(|| self.fault("`${` is not closed"))?;
        Ok(self.take(end + 1))
    }

    /// What follows a backslash.
    fn escape(&mut self) -> Option<Vec<u8>> {
        if self.rest.starts_with(|next: char| next.is_digit(8)) {
            return Some(vec![u8::try_from(self.digits(3, 8)?).ok()?]);
        }
        let character = match self.take(1) {
            "x" => return Some(vec![u8::try_from(self.digits(2, 16)?).ok()?]),
            "u" => char::from_u32(self.digits(4, 16)?)?,
            "U" => char::from_u32(self.digits(8, 16)?)?,
            "a" => '\x07',
            "b" => '\x08',
            "f" => '\x0c',
            "n" => '\n',
            "r" => '\r',
            "t" => '\t',
            "v" => '\x0b',
            "\\" => '\\',
            "\"" => '"',
            _ => return None,
        };
        Some(character.to_string().into_bytes())
    }

    fn digits(&mut self, count: usize, radix: u32) -> Option<u32> {
        let mut digits = self.take(count).chars();
        let next = |number: u32, _| Some(number * radix + digits.next()?.to_digit(radix)?);
        (0..count).try_fold(0, next)
    }
}
