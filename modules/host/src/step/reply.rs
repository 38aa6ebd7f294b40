//! What a shell step prints with `section`: values that each follow a `NUL name NUL` heading.

use std::ops::Range;
use std::sync::OnceLock;

/// The one section that may hold a NUL, and therefore comes last.
const CONTENT: &str = "content";

#[derive(Debug, Clone, Default)]
pub(crate) struct Reply {
    stdout: Vec<u8>,
    sections: Vec<Section>,
}

#[derive(Debug, Clone)]
struct Section {
    name: String,
    value: Range<usize>,
    text: OnceLock<String>,
}

impl Reply {
    pub(crate) fn parse(stdout: Vec<u8>) -> Self {
        let nul_from = |start: usize| {
            let offset = stdout.get(start..)?.iter().position(|byte| *byte == 0)?;
            Some(start + offset)
        };
        let mut sections = Vec::new();
        let mut heading = nul_from(0);
        while let Some(start) = heading
            && let Some(end) = nul_from(start + 1)
        {
            let name = String::from_utf8_lossy(stdout.get(start + 1..end).unwrap_or_default());
            heading = nul_from(end + 1).filter(|_| name != CONTENT);
            sections.push(Section {
                name: name.into_owned(),
                value: end + 1..heading.unwrap_or(stdout.len()),
                text: OnceLock::new(),
            });
        }
        Self { stdout, sections }
    }

    fn bytes_of(&self, section: &Section) -> &[u8] {
        self.stdout.get(section.value.clone()).unwrap_or_default()
    }

    fn text_of<'a>(&self, section: &'a Section) -> &'a str {
        let decode = || String::from_utf8_lossy(self.bytes_of(section)).into_owned();
        section.text.get_or_init(decode)
    }

    fn find(&self, name: &str) -> Option<&Section> {
        self.sections.iter().find(|section| section.name == name)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    /// Every section's name and text, in order.
    pub(crate) fn sections(&self) -> impl Iterator<Item = (&str, &str)> {
        (self.sections.iter()).map(|section| (section.name.as_str(), self.text_of(section)))
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.find(name).map(|section| self.text_of(section))
    }

    /// A section's text without the space around it; empty if it was not printed.
    pub(crate) fn text(&self, name: &str) -> &str {
        self.get(name).unwrap_or_default().trim()
    }

    pub(crate) fn bytes(&self, name: &str) -> Option<&[u8]> {
        self.find(name).map(|section| self.bytes_of(section))
    }

    /// Every section of this name, in order.
    pub(crate) fn all(&self, name: &str) -> impl Iterator<Item = &[u8]> {
        let named = self.sections.iter().filter(move |it| it.name == name);
        named.map(|section| self.bytes_of(section))
    }

    /// A section without the newline that its utility added; `None` if that leaves nothing.
    pub(crate) fn line(&self, name: &str) -> Option<&[u8]> {
        let value = self.bytes(name)?;
        Some(value.strip_suffix(b"\n").unwrap_or(value)).filter(|line| !line.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn content_cannot_pose_as_another_section() {
        let reply = Reply::parse(b"\0inside\0\0link\0a\n\n\0content\0x\0link\0b".to_vec());
        assert_eq!(reply.bytes("inside"), Some(&b""[..]));
        assert_eq!(reply.line("link"), Some(&b"a\n"[..]));
        assert_eq!(reply.text("link"), "a");
        assert_eq!(reply.bytes("content"), Some(&b"x\0link\0b"[..]));
    }
}
