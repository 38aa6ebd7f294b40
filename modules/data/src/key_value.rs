//! Arguments written as `k=v` text. It is split before templating, so quotes and Jinja stay whole.

use std::ops::Range;

use crate::{Error, Map, Value};

#[derive(Debug, Default, PartialEq)]
pub struct Split {
    pub pairs: Map,
    /// The text that is no pair, with its spacing and line breaks.
    pub rest: Option<Value>,
}

/// Takes the `k=v` words whose key `is_option` out of `text`. The parts keep its trust and origin.
pub fn split(text: &Value, is_option: impl Fn(&str) -> bool) -> Result<Split, Error> {
    let whole = text.to_string();
    let part = |part: String| {
        Value::from(part)
            .with_trust(text.is_trusted())
            .at(text.origin().cloned())
    };
    let words = words(&whole).map_err(|error| error.at(text.origin()))?;
    let next_starts = words.iter().skip(1).map(|word| word.start);
    let mut pairs = Map::new();
    let mut rest = String::new();
    for (word, next_start) in words.iter().zip(next_starts.chain([whole.len()])) {
        let written = whole.get(word.clone()).unwrap_or_default();
        let gap = whole.get(word.end..next_start).unwrap_or_default();
        let pair = written.split_once('=');
        match pair.filter(|(key, _)| is_key(key) && is_option(key)) {
            Some((key, value)) => {
                let value = unquote(&unescape(value)).to_owned();
                pairs.insert(part(key.to_owned()), part(value));
            }
            None if written == "\\" => rest.push_str(&continued(gap)),
            None => rest.extend([without_escaped_equals(written).as_str(), spacing(gap)]),
        }
    }
    let rest = rest.trim_start().trim_end_matches(' ');
    Ok(Split {
        pairs,
        rest: (!rest.is_empty()).then(|| part(rest.to_owned())),
    })
}

/// A lone backslash continues its line, also where YAML has folded the line break into a space.
fn continued(gap: &str) -> String {
    let (trailing, next_line) = gap.split_once('\n').unwrap_or(("", gap));
    [trailing, next_line.strip_prefix(' ').unwrap_or(next_line)].concat()
}

/// Ansible loses an indent of exactly one space, and a here-document shows that.
fn spacing(gap: &str) -> &str {
    let unindented = gap.strip_suffix(' ');
    unindented.filter(|gap| gap.ends_with('\n')).unwrap_or(gap)
}

/// `\=` keeps a word from being a pair. Its escapes are then read as those of a value are.
fn without_escaped_equals(word: &str) -> String {
    let escaped = word.matches("\\=").count();
    if escaped > 0 && escaped == word.matches('=').count() {
        unescape(word).replace("\\=", "=")
    } else {
        word.to_owned()
    }
}

/// A key may be a template, but an `=` inside a template or quotes makes no pair.
fn is_key(key: &str) -> bool {
    let closed = |open: &str, close: &str| key.matches(open).count() == key.matches(close).count();
    !key.is_empty()
        && !key.ends_with('\\')
        && !key.starts_with(['"', '\''])
        && closed("{{", "}}")
        && closed("{%", "%}")
}

fn words(text: &str) -> Result<Vec<Range<usize>>, Error> {
    let mut words = Vec::new();
    let mut start = None;
    let mut quote = None;
    let mut depth = 0_usize;
    let mut previous = ' ';
    // A shell's `${#name}` is no comment unless something closes it.
    let last_comment_end = text.rfind("#}");
    for (at, letter) in text.char_indices() {
        let mut spent = true;
        match (previous, letter) {
            ('\\', '"' | '\'') => {}
            (_, '"' | '\'') if quote.is_none() => quote = Some(letter),
            _ if quote == Some(letter) => quote = None,
            ('{', '{' | '%') => depth += 1,
            ('{', '#') if last_comment_end >= Some(at) => depth += 1,
            ('}' | '%' | '#', '}') => depth = depth.saturating_sub(1),
            _ => spent = false,
        }
        if letter.is_ascii_whitespace() && quote.is_none() && depth == 0 {
            words.extend(start.take().map(|start| start..at));
        } else {
            start.get_or_insert(at);
        }
        previous = if spent { ' ' } else { letter };
    }
    if quote.is_some() || depth > 0 {
        let open = if quote.is_some() {
            "a quote"
        } else {
            "a Jinja block"
        };
        return Err(
            Error::new(format!("the arguments have {open} that is never closed"))
                .remedy("close it, or write the arguments as a mapping"),
        );
    }
    words.extend(start.map(|start| start..text.len()));
    Ok(words)
}

fn unquote(value: &str) -> &str {
    let inside = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).unwrap_or(value)
}

/// Python's escapes; an unknown one is kept as it is.
fn unescape(value: &str) -> String {
    let mut out = String::new();
    let mut rest = value;
    while let Some((before, after)) = rest.split_once('\\') {
        out.push_str(before);
        let (letter, length) = escape(after).unwrap_or(('\\', 0));
        out.push(letter);
        rest = after.get(length..).unwrap_or_default();
    }
    out + rest
}

fn escape(text: &str) -> Option<(char, usize)> {
    let hex = |digits: usize| {
        let code = u32::from_str_radix(text.get(1..=digits)?, 16).ok()?;
        Some((char::from_u32(code)?, digits + 1))
    };
    let letter = match text.chars().next()? {
        'x' => return hex(2),
        'u' => return hex(4),
        'U' => return hex(8),
        'a' => '\x07',
        'b' => '\x08',
        'f' => '\x0c',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'v' => '\x0b',
        same @ ('\\' | '\'' | '"') => same,
        _ => return None,
    };
    Some((letter, 1))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn parts(text: &str, is_option: fn(&str) -> bool) -> serde_json::Value {
        let Split { pairs, rest } = split(&Value::authored(text), is_option).unwrap();
        json!([Value::from(pairs).to_json(), Value::from(rest).to_json()])
    }

    #[test]
    fn quotes_and_jinja_stay_whole() {
        assert_eq!(
            parts(
                r#"a="x y" b={{ c | default('d e') }} f=g=h i='1\n'"#,
                |_| true
            ),
            json!([{"a": "x y", "b": "{{ c | default('d e') }}", "f": "g=h", "i": "1\n"}, null])
        );
    }

    #[test]
    fn a_command_keeps_its_own_pairs_and_spacing() {
        assert_eq!(
            parts("chdir=/tmp env  A=1\n  x 'creates=y' creates=z\n", |key| [
                "chdir", "creates"
            ]
            .contains(&key)),
            json!([{"chdir": "/tmp", "creates": "z"}, "env  A=1\n  x 'creates=y'"])
        );
    }

    #[test]
    fn a_command_is_respaced_as_ansible_does() {
        for (written, command) in [
            ("a \\ b", "a b"),
            ("a \\\nb", "a b"),
            ("a \\\n  b", "a  b"),
            ("a \\  \n  b", "a    b"),
            ("a \\\n", "a"),
            ("a b\\\nc 'd \\\n e'", "a b\\\nc 'd \\\n e'"),
            ("a\n b\n  c\n", "a\nb\n  c\n"),
            ("a chdir=/x\nb", "a b"),
            ("a\n  chdir=/x\n  b", "a\n  b"),
            ("'a\\=b\\n' c\\=d=e", "'a=b\n' c\\=d=e"),
        ] {
            assert_eq!(parts(written, |key| key == "chdir")[1], command);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(5000))]

        #[test]
        fn plain_text_without_options_is_kept_or_refused(text in "[a=\\\\'\"{}%#é xu0\n]{0,24}") {
            let _ = split(&Value::authored(text.as_str()), |_| true);
            let is_plain = !text.contains('\\') && !text.contains("\n ");
            let whole = split(&Value::authored(text.as_str()), |_| false);
            if let Ok(Split { rest, .. }) = whole && is_plain {
                let rest = rest.map(|rest| rest.to_string()).unwrap_or_default();
                prop_assert_eq!(rest.trim(), text.trim());
            }
        }
    }
}
