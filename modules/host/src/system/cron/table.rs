//! A crontab's lines. A job is known by the comment above it, which is the one Ansible writes.

use gatewright_api::{Failure, Result};

const MARK: &str = "#Ansible: ";

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Table(Vec<String>);

/// Where a new variable goes: before or after another, or else at the top.
pub(super) enum Place<'a> {
    Top,
    Before(&'a str),
    After(&'a str),
}

impl Table {
    pub(super) fn parse(text: &str) -> Self {
        Self(text.lines().map(str::to_owned).collect())
    }

    pub(super) fn render(&self) -> String {
        match self.0.join("\n").trim_end_matches('\n') {
            "" => String::new(),
            lines => format!("{lines}\n"),
        }
    }

    pub(super) fn jobs(&self) -> Vec<&str> {
        self.0
            .iter()
            .filter_map(|it| it.strip_prefix(MARK))
            .collect()
    }

    pub(super) fn variables(&self) -> Vec<&str> {
        self.0.iter().filter_map(|line| variable_in(line)).collect()
    }

    /// Sets the job's line, or with `None` removes the job.
    pub(super) fn set_job(&mut self, name: &str, line: Option<&str>) {
        let mark = format!("{MARK}{name}");
        let entry = line.map(|line| [mark.clone(), line.to_owned()]);
        let mut is_placed = false;
        let mut lines = std::mem::take(&mut self.0).into_iter().peekable();
        while let Some(next) = lines.next() {
            if next != mark {
                self.0.push(next);
                continue;
            }
            lines.next_if(|job| !job.starts_with(MARK));
            self.0
                .extend(entry.clone().into_iter().flatten().filter(|_| !is_placed));
            is_placed = true;
        }
        let Some([mark, line]) = entry.filter(|_| !is_placed) else {
            return;
        };
        // The same job without a name is adopted, so that it does not run twice.
        let above = std::iter::once("").chain(self.0.iter().map(String::as_str));
        let unnamed = above
            .zip(&self.0)
            .position(|(above, it)| *it == line && !above.starts_with(MARK));
        match unnamed {
            Some(index) => self.0.insert(index, mark),
            None => self.0.extend([mark, line]),
        }
    }

    /// Sets the variable, or with `None` removes it.
    pub(super) fn set_variable(
        &mut self,
        name: &str,
        value: Option<&str>,
        place: Place<'_>,
    ) -> Result<()> {
        let is_it = |line: &String| variable_in(line) == Some(name);
        let Some(value) = value else {
            self.0.retain(|line| !is_it(line));
            return Ok(());
        };
        let line = format!("{name}=\"{value}\"");
        if self.0.iter().any(is_it) {
            let present = self.0.iter_mut().filter(|line| is_it(line));
            present.for_each(|present| present.clone_from(&line));
            return Ok(());
        }
        let find = |other: &str| {
            let index = self.0.iter().position(|it| variable_in(it) == Some(other));
            index.ok_or_else(|| Failure::new(format!("the crontab has no variable `{other}`")))
        };
        let index = match place {
            Place::Top => 0,
            Place::Before(other) => find(other)?,
            Place::After(other) => find(other)? + 1,
        };
        self.0.insert(index, line);
        Ok(())
    }
}

fn variable_in(line: &str) -> Option<&str> {
    let (name, _) = line.split_once('=')?;
    Some(name).filter(|name| !name.is_empty() && !name.contains(char::is_whitespace))
}
