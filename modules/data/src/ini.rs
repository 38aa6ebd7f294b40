//! The INI syntax of Python's `configparser`. Letter case, duplicates and `[DEFAULT]` are left to
//! the caller, because each of Ansible's readers treats them differently.

#[derive(Debug, PartialEq, Eq)]
pub enum Item<'a> {
    /// What lies between `[` and the line's last `]`.
    Section(&'a str),
    /// `key = value` or `key: value`. A line with neither sign is a key with no value.
    Entry { key: &'a str, value: Option<String> },
}

/// The sections and entries, each with the number of its first line.
pub fn parse(text: &str) -> Vec<(usize, Item<'_>)> {
    let mut items = Vec::new();
    let mut key_indent = 0;
    let mut blank_lines = 0;
    for (raw, number) in text.lines().zip(1..) {
        let line = raw.trim();
        blank_lines += usize::from(line.is_empty());
        if line.is_empty() || line.starts_with(['#', ';']) {
            continue;
        }
        // Blank lines are part of a value only if it continues after them.
        let line_breaks = 1 + std::mem::take(&mut blank_lines);
        let indent = raw.len() - raw.trim_start().len();
        if indent > key_indent
            && let Some((_, Item::Entry { value, .. })) = items.last_mut()
        {
            if let Some(value) = value {
                value.push_str(&"\n".repeat(line_breaks));
                value.push_str(line);
            }
        } else {
            key_indent = indent;
            items.push((number, item(line)));
        }
    }
    items
}

fn item(line: &str) -> Item<'_> {
    if let Some((name, _)) = line.strip_prefix('[').and_then(|it| it.rsplit_once(']')) {
        return Item::Section(name);
    }
    let (key, value) = line.split_once(['=', ':']).unzip();
    Item::Entry {
        key: key.unwrap_or(line).trim_end(),
        value: value.map(|value| value.trim_start().to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_line_indented_past_its_key_continues_a_value() {
        let text = "[a[0]]\r\n  one = 1\r\n\r\n; note\r\n   more\r\n\r\n  two: x=y\r\nbare\r\n";
        let entry = |key, value: Option<&str>| Item::Entry {
            key,
            value: value.map(String::from),
        };
        let expected = [
            (1, Item::Section("a[0]")),
            (2, entry("one", Some("1\n\nmore"))),
            (7, entry("two", Some("x=y"))),
            (8, entry("bare", None)),
        ];
        assert_eq!(parse(text), expected);
    }
}
