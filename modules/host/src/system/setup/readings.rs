//! What gather.sh printed.

use std::collections::BTreeMap;

use crate::step::Reply;

pub(super) struct Readings {
    pub(super) reply: Reply,
    files: BTreeMap<String, String>,
}

impl Readings {
    pub(super) fn new(reply: Reply) -> Self {
        let mut files = BTreeMap::<String, String>::new();
        let lines = reply.text("files").lines();
        for (path, line) in lines.filter_map(|line| line.split_once(':')) {
            let content = files.entry(path.to_owned()).or_default();
            content.extend([line, "\n"]);
        }
        Self { reply, files }
    }

    /// A file's content without the space around it; `None` if it is empty or unreadable.
    pub(super) fn file(&self, path: &str) -> Option<&str> {
        let content = self.files.get(path)?.trim();
        Some(content).filter(|content| !content.is_empty())
    }

    pub(super) fn lines(&self, path: &str) -> std::str::Lines<'_> {
        self.file(path).unwrap_or_default().lines()
    }

    /// The middle of each path that was read and has this start and end.
    pub(super) fn between(&self, start: &str, end: &str) -> impl Iterator<Item = &str> {
        let paths = self.files.keys();
        paths.filter_map(move |path| path.strip_prefix(start)?.strip_suffix(end))
    }

    /// A value in a file of `NAME=value` or `NAME: value` lines, without its quotes.
    pub(super) fn setting(&self, path: &str, name: &str) -> Option<&str> {
        let value = self.lines(path).find_map(|line| {
            let rest = line.strip_prefix(name)?;
            rest.trim_start().strip_prefix(['=', ':'])
        })?;
        Some(value.trim().trim_matches(['"', '\'']))
    }

    /// Whether one of the paths or programs that gather.sh looks for is there.
    pub(super) fn present(&self, name: &str) -> bool {
        self.reply.text("present").lines().any(|line| line == name)
    }

    /// The kernel's name, such as `Linux`.
    pub(super) fn system(&self) -> &str {
        let mut words = self.reply.text("uname").split(' ');
        words.next().unwrap_or_default()
    }

    #[cfg(test)]
    pub(super) fn of(sections: &[(&str, &str)]) -> Self {
        let printed = sections
            .iter()
            .map(|(name, text)| format!("\0{name}\0{text}"));
        Self::new(Reply::parse(printed.collect::<String>().into_bytes()))
    }
}
