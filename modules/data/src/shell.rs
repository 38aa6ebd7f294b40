//! Shell words: the one place that quotes, splits or expands text as a shell does.

use std::borrow::Cow;

use crate::Error;

fn is_plain(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_@%+=:,./-".contains(&byte)
}

/// One word for a POSIX shell, spelt as Python's `shlex.quote` spells it.
pub fn quote(word: &str) -> Cow<'_, str> {
    match quote_bytes(word.as_bytes()) {
        Cow::Borrowed(_) => word.into(),
        Cow::Owned(quoted) => String::from_utf8_lossy(&quoted).into_owned().into(),
    }
}

/// [`quote`] for a word that need not be UTF-8.
pub fn quote_bytes(word: &[u8]) -> Cow<'_, [u8]> {
    if !word.is_empty() && word.iter().copied().all(is_plain) {
        return word.into();
    }
    let pieces: Vec<_> = word.split(|byte| *byte == b'\'').collect();
    [&b"'"[..], &pieces.join(&br#"'"'"'"#[..]), b"'"]
        .concat()
        .into()
}

/// A command line that a shell splits back into these words.
pub fn join(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let quoted: Vec<_> = words
        .into_iter()
        .map(|word| quote(word.as_ref()).into_owned())
        .collect();
    quoted.join(" ")
}

/// Splits as Python's `shlex.split` does: quotes and backslashes count, nothing is expanded.
pub fn split(line: &str) -> Result<Vec<String>, Error> {
    split_until(line, None)
}

/// [`split`], where an unquoted `#` ends the line.
pub fn split_without_comment(line: &str) -> Result<Vec<String>, Error> {
    split_until(line, Some('#'))
}

/// Replaces `$NAME` and `${NAME}`. One that `value_of` does not know stays as it is written.
pub fn expand_variables(text: &str, value_of: impl Fn(&str) -> Option<String>) -> String {
    let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let mut pieces = text.split('$');
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let braced = piece.strip_prefix('{').and_then(|it| it.split_once('}'));
        let end = piece.find(|letter| !is_in_name(letter));
        let (name, rest) = braced.unwrap_or(piece.split_at(end.unwrap_or(piece.len())));
        match value_of(name) {
            Some(value) => expanded.extend([&value, rest]),
            None => expanded.extend(["$", piece]),
        }
    }
    expanded
}

fn split_until(line: &str, comment: Option<char>) -> Result<Vec<String>, Error> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut letters = line.chars();
    while let Some(letter) = letters.next() {
        match letter {
            _ if Some(letter) == comment => break,
            ' ' | '\t' | '\r' | '\n' => words.extend(word.take()),
            '\'' | '"' => read_quoted(letter, &mut letters, word.get_or_insert_default())?,
            '\\' => word
                .get_or_insert_default()
                .push(letters.next().ok_or_else(|| {
                    Error::new("the line ends in a backslash").remedy("remove it, or double it")
                })?),
            _ => word.get_or_insert_default().push(letter),
        }
    }
    words.extend(word);
    Ok(words)
}

fn read_quoted(
    quote: char,
    letters: &mut std::str::Chars<'_>,
    word: &mut String,
) -> Result<(), Error> {
    while let Some(letter) = letters.next() {
        match letter {
            _ if letter == quote => return Ok(()),
            '\\' if quote == '"' => match letters.next() {
                Some(escaped @ ('"' | '\\')) => word.push(escaped),
                other => word.extend(Some('\\').into_iter().chain(other)),
            },
            _ => word.push(letter),
        }
    }
    Err(Error::new(format!("a {quote} quote is never closed"))
        .remedy("close it, or put a backslash before it"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_known_variables_are_expanded() {
        let known = |name: &str| (name == "A_1").then(|| "$A_1!".to_owned());
        let expanded = expand_variables("$A_1/${A_1}x $A_1x ${B} $ ${A_1", known);
        assert_eq!(expanded, "$A_1!/$A_1!x $A_1x ${B} $ ${A_1");
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn joined_words_split_back(words in prop::collection::vec("[ -~\n\té]{0,8}", 0..5)) {
            prop_assert_eq!(split(&join(&words)).unwrap(), words);
        }

        #[test]
        fn any_line_is_refused_or_split_as_a_real_shell_splits_it(line in "[ab é'\"\\\\]{0,12}") {
            let script = format!("printf '%s\\n' first {line}");
            let output = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
            match split(&line) {
                Ok(words) => {
                    let printed = String::from_utf8(output.stdout).unwrap();
                    prop_assert_eq!(Vec::from_iter(printed.lines().skip(1)), words);
                }
                Err(_) => prop_assert!(!output.status.success() || line.ends_with('\\')),
            }
        }

        #[test]
        fn a_real_shell_reads_a_quoted_word_unchanged(word in "[ -~\n\té]{0,12}") {
            let line = format!("printf %s {}", quote(&word));
            let output = std::process::Command::new("sh").args(["-c", &line]).output().unwrap();
            prop_assert_eq!(output.stdout, word.as_bytes());
        }
    }
}
