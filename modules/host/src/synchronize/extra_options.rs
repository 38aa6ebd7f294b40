//! `rsync_opts`, as the arguments that rsync gets.

use gatewright_api::{Failure, Result};
use gatewright_data::shell;

/// Each item is read as shell words, as in Ansible.
pub(super) fn arguments(items: &[String]) -> Result<Vec<String>> {
    let mut arguments = Vec::new();
    for item in items {
        arguments.extend(split(item.trim())?);
    }
    // To rsync an empty word is the current folder, as one more source.
    arguments.retain(|argument| !argument.is_empty());
    Ok(arguments)
}

/// A word that rsync would take for one more source belongs to the value before it, so that
/// `--exclude=my data` is one pattern.
fn split(item: &str) -> Result<Vec<String>> {
    let words = match shell::split(item) {
        Ok(words) => words,
        // An apostrophe, as in `--exclude=bob's`.
        Err(_) if !opens_a_quote(item) => item.split_whitespace().map(str::to_owned).collect(),
        Err(error) => return Err(Failure::from(error).parameter("rsync_opts")),
    };
    let mut arguments: Vec<String> = Vec::new();
    for word in words {
        match arguments.last_mut() {
            Some(last) if !is_option(&word) && (!is_option(last) || last.contains('=')) => {
                last.extend([" ", &word]);
            }
            _ => arguments.push(word),
        }
    }
    if arguments.len() == 1 && !item.contains(['\'', '"', '\\']) {
        // With its spacing as it was written.
        return Ok(vec![item.to_owned()]);
    }
    Ok(arguments)
}

fn opens_a_quote(item: &str) -> bool {
    item.split([' ', '='])
        .any(|part| part.starts_with(['\'', '"']))
}

/// The filter rules `- *.log` and `-! */` are not options.
fn is_option(word: &str) -> bool {
    let name = word.strip_prefix('-').unwrap_or_default();
    name.starts_with(|letter: char| letter == '-' || letter.is_ascii_alphanumeric())
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn quotes_are_removed_and_a_value_keeps_its_spaces() {
        for (item, expected) in [
            ("--exclude='uploads'", &["--exclude=uploads"][..]),
            (r#"--exclude="a b" -v"#, &["--exclude=a b", "-v"]),
            (r"--exclude=a\ b", &["--exclude=a b"]),
            ("--exclude=my  data", &["--exclude=my  data"]),
            ("--exclude my data -v", &["--exclude", "my data", "-v"]),
            ("--filter=- *.log", &["--filter=- *.log"]),
            ("-f '- *.log'", &["-f", "- *.log"]),
            ("- *.log", &["- *.log"]),
            ("--exclude=bob's files", &["--exclude=bob's files"]),
        ] {
            assert_eq!(split(item).unwrap(), expected, "{item}");
        }
    }

    #[test]
    fn a_quote_that_is_never_closed_is_refused() {
        assert!(split("--exclude='uploads").is_err());
    }
}
