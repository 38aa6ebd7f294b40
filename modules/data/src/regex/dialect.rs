//! Rewrites a pattern from Python's dialect into fancy-regex's.

use std::fmt::Write;
use std::str::Chars;

use super::Flags;

/// What a text asks of the pattern. Either makes it slower, so it is there only where needed.
#[derive(Clone, Copy, Default)]
pub(super) struct Needs {
    /// Python's `$` also matches before a final newline.
    pub(super) final_newline: bool,
    /// `\w` and its like take in all of Unicode.
    pub(super) unicode: bool,
}

struct Translation<'p> {
    rest: Chars<'p>,
    out: String,
    multiline: bool,
    verbose: bool,
    ascii: bool,
}

pub(super) fn translate(pattern: &str, flags: Flags, needs: Needs) -> Result<String, String> {
    let mut this = Translation {
        rest: pattern.chars(),
        out: String::new(),
        multiline: flags.multiline,
        verbose: false,
        ascii: !needs.unicode,
    };
    while let Some(letter) = this.rest.next() {
        match letter {
            '\\' => this.escape(false)?,
            '[' => this.class()?,
            '(' => this.group(),
            '{' => this.repetition(),
            '}' | ']' => this.literal(letter),
            '$' if !this.multiline && needs.final_newline => {
                this.out.push_str(r"(?:$|(?=\n\z))");
            }
            '#' if this.verbose => this.skip_past('\n'),
            _ if this.verbose && letter.is_ascii_whitespace() => {}
            _ => this.out.push(letter),
        }
    }
    Ok(this.out)
}

impl<'p> Translation<'p> {
    fn eat(&mut self, prefix: &str) -> bool {
        let rest = self.rest.as_str().strip_prefix(prefix);
        rest.map(|rest| self.rest = rest.chars()).is_some()
    }

    /// What lies before the next `end`, and what follows it.
    fn peek_until(&self, end: char) -> Option<(&'p str, &'p str)> {
        self.rest.as_str().split_once(end)
    }

    fn skip_past(&mut self, end: char) {
        self.rest = self.peek_until(end).unwrap_or_default().1.chars();
    }

    fn literal(&mut self, letter: char) {
        let _ = write!(self.out, r"\x{{{:x}}}", u32::from(letter));
    }

    fn group(&mut self) {
        if self.eat("?#") {
            return self.skip_past(')');
        }
        let inline_flags = self.peek_until(')').and_then(|(inside, rest)| {
            let letters = inside.strip_prefix('?')?;
            let all_known = letters.chars().all(|flag| "aimsux".contains(flag));
            (all_known && !letters.is_empty()).then_some((letters, rest))
        });
        let Some((letters, rest)) = inline_flags else {
            return self.out.push('(');
        };
        self.rest = rest.chars();
        self.multiline |= letters.contains('m');
        self.verbose |= letters.contains('x');
        self.ascii |= letters.contains('a');
        for flag in letters.chars().filter(|flag| "ims".contains(*flag)) {
            let _ = write!(self.out, "(?{flag})");
        }
    }

    /// A brace that opens no count is an ordinary character.
    fn repetition(&mut self) {
        let is_count = |inside: &str| {
            let digits = inside.replacen(',', "", 1);
            !inside.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
        };
        match self.peek_until('}').filter(|(inside, _)| is_count(inside)) {
            Some((inside, rest)) => {
                let least = if inside.starts_with(',') { "0" } else { "" };
                let _ = write!(self.out, "{{{least}{inside}}}");
                self.rest = rest.chars();
            }
            None => self.literal('{'),
        }
    }

    /// Python has no nested classes and no set operators.
    fn class(&mut self) -> Result<(), String> {
        let opening = if self.eat("^") { "[^" } else { "[" };
        self.out.push_str(opening);
        let (mut first, mut can_start_range, mut in_range) = (true, false, false);
        loop {
            let letter = self.rest.next().ok_or("a `[` is never closed")?;
            let is_range = letter == '-' && can_start_range && !self.rest.as_str().starts_with(']');
            let is_set = letter == '\\' && self.rest.as_str().starts_with(is_set_letter);
            match letter {
                ']' if !first => break,
                '\\' => self.escape(true)?,
                _ if is_range || letter.is_alphanumeric() => self.out.push(letter),
                _ => self.literal(letter),
            }
            can_start_range = !is_range && !in_range && !is_set;
            (first, in_range) = (false, is_range);
        }
        self.out.push(']');
        Ok(())
    }

    fn escape(&mut self, in_class: bool) -> Result<(), String> {
        if let Some((letter, rest)) = octal(self.rest.as_str(), in_class) {
            self.rest = rest.chars();
            self.literal(letter);
            return Ok(());
        }
        let letter = self.rest.next().ok_or("it ends in a backslash")?;
        match letter {
            'b' if in_class => self.literal('\x08'),
            'v' => self.literal('\x0b'),
            'Z' | 'z' if !in_class => self.out.push_str(r"\z"),
            _ if self.ascii && is_set_letter(letter) => self.ascii_set(letter),
            _ if is_set_letter(letter) || "AbBafnrtxuU123456789".contains(letter) => {
                self.out.extend(['\\', letter]);
            }
            _ if letter.is_ascii_alphabetic() => return Err(format!(r"`\{letter}` is no escape")),
            _ => self.literal(letter),
        }
        Ok(())
    }

    fn ascii_set(&mut self, letter: char) {
        let members = match letter.to_ascii_lowercase() {
            'd' => "0-9",
            'w' => "0-9A-Za-z_",
            _ => r"\x20\t-\r",
        };
        let negation = if letter.is_ascii_uppercase() { "^" } else { "" };
        let _ = write!(self.out, "[{negation}{members}]");
    }
}

fn is_set_letter(letter: char) -> bool {
    "dDsSwW".contains(letter)
}

/// The character of an octal escape at the start of `text`, and the rest. Where a group could be
/// meant, it takes a leading zero or three digits.
pub(super) fn octal(text: &str, no_groups: bool) -> Option<(char, &str)> {
    let is_octal = |byte: &u8| (b'0'..=b'7').contains(byte);
    let length = text.bytes().take(3).take_while(is_octal).count();
    let (digits, rest) = text.split_at_checked(length)?;
    let code = u8::from_str_radix(digits, 8).ok()?;
    (no_groups || length == 3 || digits.starts_with('0')).then_some((code.into(), rest))
}
