//! The lines of a text, split only as far as they are read.

use std::sync::{Arc, OnceLock};

/// Where Python's `splitlines` ends a line: a lone carriage return or a form feed does too.
pub fn is_line_break(letter: char) -> bool {
    matches!(letter, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// Python's `splitlines`: each line, and the same with its line break.
pub fn split(mut rest: &str) -> impl Iterator<Item = (&str, &str)> {
    std::iter::from_fn(move || {
        let (line, mut after) = rest.split_once(is_line_break).unwrap_or((rest, ""));
        if rest.get(line.len()..)?.starts_with("\r\n") {
            after = after.get(1..)?;
        }
        let (whole, after) = rest.split_at(rest.len() - after.len());
        rest = after;
        (!whole.is_empty()).then_some((line, whole))
    })
}

pub(crate) struct Lines {
    text: Arc<str>,
    /// The offset of each line: 4 bytes, where a line as a value takes about 100.
    starts: OnceLock<Vec<u32>>,
}

impl Lines {
    /// `None` for a text that is too long for the offsets.
    pub(crate) fn new(text: &Arc<str>) -> Option<Self> {
        u32::try_from(text.len()).ok()?;
        Some(Self {
            text: Arc::clone(text),
            starts: OnceLock::new(),
        })
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &str> {
        split(&self.text).map(|(line, _)| line)
    }

    pub(crate) fn len(&self) -> usize {
        self.starts().len()
    }

    pub(crate) fn get(&self, index: usize) -> Option<&str> {
        let start = *self.starts().get(index)? as usize;
        let (line, _) = split(self.text.get(start..)?).next()?;
        Some(line)
    }

    fn starts(&self) -> &[u32] {
        self.starts.get_or_init(|| {
            let (mut starts, mut offset) = (Vec::new(), 0);
            for (_, whole) in split(&self.text) {
                starts.push(offset);
                offset += whole.len() as u32;
            }
            starts
        })
    }
}
