//! Python literals, which is what an INI inventory's values are where they parse as one.

use gatewright_data::{Kind, Map, Value};

const MAX_DEPTH: usize = 64;

/// `None` means that the text is no literal, and so stays text. Tuples and sets become lists.
pub(super) fn parse(text: &str) -> Option<Value> {
    let mut cursor = Cursor { rest: text };
    let first = cursor.value(0)?;
    cursor.tuple_from(first, None, 0)
}

struct Cursor<'a> {
    rest: &'a str,
}

impl Cursor<'_> {
    fn eat(&mut self, token: &str) -> bool {
        let after = self.rest.trim_start().strip_prefix(token);
        self.rest = after.unwrap_or(self.rest);
        after.is_some()
    }

    /// Takes a closing bracket, or with `None` the end of the text or a comment.
    fn close(&mut self, bracket: Option<&str>) -> bool {
        match bracket {
            Some(bracket) => self.eat(bracket),
            None => self.rest.trim().is_empty() || self.eat("#"),
        }
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        let depth = Some(depth + 1).filter(|depth| *depth <= MAX_DEPTH)?;
        if self.eat("[") {
            self.items(Vec::new(), Some("]"), depth)
        } else if self.eat("(") {
            if self.eat(")") {
                return Some(Vec::new().into());
            }
            let first = self.value(depth)?;
            self.tuple_from(first, Some(")"), depth)
        } else if self.eat("{") {
            self.braces(depth)
        } else if let Some(mut text) = self.string() {
            while let Some(more) = self.string() {
                text.push_str(&more);
            }
            Some(Value::authored(text))
        } else {
            self.word().map(Value::from)
        }
    }

    /// One value alone is itself; a comma after it makes a tuple.
    fn tuple_from(&mut self, first: Value, bracket: Option<&str>, depth: usize) -> Option<Value> {
        if self.eat(",") {
            return self.items(vec![first], bracket, depth);
        }
        self.close(bracket).then_some(first)
    }

    fn items(
        &mut self,
        mut items: Vec<Value>,
        bracket: Option<&str>,
        depth: usize,
    ) -> Option<Value> {
        while !self.close(bracket) {
            items.push(self.value(depth)?);
            if !self.eat(",") {
                return self.close(bracket).then(|| items.into());
            }
        }
        Some(items.into())
    }

    /// `{{ 1 }}` is no literal, because a set cannot hold a set.
    fn braces(&mut self, depth: usize) -> Option<Value> {
        let mut map = Map::new();
        let mut is_set = None;
        while !self.eat("}") {
            let key = self.value(depth);
            let key = key.filter(|key| key.as_list().is_none() && key.as_map().is_none())?;
            let has_value = self.eat(":");
            if *is_set.get_or_insert(!has_value) == has_value {
                return None;
            }
            map.insert(
                key,
                if has_value {
                    self.value(depth)?
                } else {
                    Value::NULL
                },
            );
            if !self.eat(",") && !self.rest.trim_start().starts_with('}') {
                return None;
            }
        }
        Some(match is_set {
            Some(true) => map.keys().cloned().collect(),
            _ => map.into(),
        })
    }

    fn word(&mut self) -> Option<Kind> {
        let text = self.rest.trim_start();
        let end =
            text.find(|character: char| character.is_whitespace() || ",:)]}#".contains(character));
        let (word, rest) = text.split_at_checked(end.unwrap_or(text.len()))?;
        self.rest = rest;
        match word {
            "True" => Some(Kind::Bool(true)),
            "False" => Some(Kind::Bool(false)),
            "None" => Some(Kind::Null),
            _ => number(&word.to_ascii_lowercase()),
        }
    }

    /// Takes nothing unless a whole string is there.
    fn string(&mut self) -> Option<String> {
        let text = self.rest.trim_start();
        let quoted = text
            .strip_prefix(['r', 'R', 'u', 'U', 'b', 'B'])
            .unwrap_or(text);
        let is_raw = text.starts_with(['r', 'R']);
        let mut quotes = ["'''", "\"\"\"", "'", "\""].into_iter();
        let quote = quotes.find(|quote| quoted.starts_with(quote))?;
        let mut characters = quoted.strip_prefix(quote)?.chars();
        let mut string = String::new();
        while !characters.as_str().starts_with(quote) {
            match characters.next()? {
                '\\' if is_raw => string.extend(['\\', characters.next()?]),
                '\\' => unescape(&mut characters, &mut string)?,
                character => string.push(character),
            }
        }
        self.rest = characters.as_str().strip_prefix(quote)?;
        Some(string)
    }
}

fn unescape(characters: &mut std::str::Chars<'_>, string: &mut String) -> Option<()> {
    let code = |characters: &mut std::str::Chars<'_>, width: usize, radix: u32| {
        let (digits, rest) = characters.as_str().split_at_checked(width)?;
        *characters = rest.chars();
        char::from_u32(u32::from_str_radix(digits, radix).ok()?)
    };
    let octal_digits = characters
        .clone()
        .take(3)
        .take_while(|digit| digit.is_digit(8));
    let character = match octal_digits.count() {
        0 => match characters.next()? {
            'n' => '\n',
            't' => '\t',
            'r' => '\r',
            'a' => '\x07',
            'b' => '\x08',
            'f' => '\x0c',
            'v' => '\x0b',
            'x' => code(characters, 2, 16)?,
            'u' => code(characters, 4, 16)?,
            'U' => code(characters, 8, 16)?,
            'N' => return None,
            escaped @ ('\\' | '\'' | '"') => escaped,
            other => {
                string.push('\\');
                other
            }
        },
        width => code(characters, width, 8)?,
    };
    string.push(character);
    Some(())
}

fn number(word: &str) -> Option<Kind> {
    let unsigned = word.strip_prefix(['+', '-']).unwrap_or(word);
    let sign: i8 = if word.starts_with('-') { -1 } else { 1 };
    let mut prefixes = [("0x", 16), ("0o", 8), ("0b", 2)].into_iter();
    let prefixed =
        prefixes.find_map(|(prefix, radix)| Some((unsigned.strip_prefix(prefix)?, radix)));
    let (written, radix) = prefixed.unwrap_or((unsigned, 10));
    let is_digit = |character: char| character.is_digit(radix);
    let underscores_join_digits = written.match_indices('_').all(|(position, _)| {
        let (before, after) = written.split_at(position);
        (before.ends_with(is_digit) || before.is_empty() && radix != 10)
            && after.chars().nth(1).is_some_and(is_digit)
    });
    let digits = underscores_join_digits.then(|| written.replace('_', ""))?;
    if digits.chars().all(is_digit) {
        let size = i128::from_str_radix(&digits, radix).ok()?;
        let is_padded = radix == 10 && digits.starts_with('0') && size != 0;
        return (!is_padded).then(|| Kind::Int(size * i128::from(sign)));
    }
    let is_float = radix == 10 && digits.starts_with(|first| is_digit(first) || first == '.');
    let size: f64 = digits.parse().ok().filter(|_| is_float)?;
    Some(Kind::Float(size * f64::from(sign)))
}
