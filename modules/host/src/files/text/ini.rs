//! Options and sections of an INI file.

use std::borrow::Cow;
use std::ops::Range;

use gatewright_data::text::split_bom;

use super::{Lines, to_bytes, to_text, without_ending};

const BLANKS: [char; 2] = [' ', '\t'];
const COMMENT_MARKS: [char; 2] = ['#', ';'];

/// An option with values that tells apart sections of one name.
#[derive(Debug, Clone)]
pub(crate) struct Condition {
    pub option: String,
    /// None means any value.
    pub values: Vec<String>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Ini<'a> {
    /// `None` is the part above the first heading.
    pub section: Option<&'a str>,
    pub conditions: &'a [Condition],
    pub option: Option<&'a str>,
    pub values: &'a [String],
    pub exclusive: bool,
    pub allow_no_value: bool,
    pub no_extra_spaces: bool,
    pub ignore_spaces: bool,
    pub modify_inactive_option: bool,
}

/// A line that sets an option, or would if it were no comment.
struct Setting<'a> {
    value: &'a str,
    is_active: bool,
}

fn setting<'a>(line: &'a str, option: &str) -> Option<Setting<'a>> {
    let line = without_ending(line).trim_start_matches(BLANKS);
    let read = |text: &'a str, is_active| {
        let rest = text.strip_prefix(option)?.trim_start_matches(BLANKS);
        let value = rest.strip_prefix('=').or(rest.is_empty().then_some(rest))?;
        let value = value.trim_start_matches(BLANKS);
        Some(Setting { value, is_active })
    };
    let commented = line.strip_prefix(COMMENT_MARKS);
    read(line, true).or_else(|| read(commented?.trim_start_matches(BLANKS), false))
}

fn active_value<'a>(line: &'a str, option: &str) -> Option<&'a str> {
    let found = setting(line, option).filter(|found| found.is_active);
    found.map(|found| found.value)
}

fn is_heading_of(line: &str, section: &str) -> bool {
    let inside = line.strip_prefix('[').map(str::trim_start);
    let rest = inside.and_then(|inside| inside.strip_prefix(section.trim()));
    rest.is_some_and(|rest| rest.trim_start().starts_with(']'))
}

fn line_ending(text: &str) -> &'static str {
    match text.split_once('\n') {
        Some((first, _)) if first.ends_with('\r') => "\r\n",
        _ => "\n",
    }
}

impl Ini<'_> {
    /// The content with the section and the option's values, and what was done.
    pub(crate) fn set(&self, content: &[u8]) -> (Vec<u8>, &'static str) {
        let text = to_text(content);
        let (mark, text) = split_bom(&text);
        let ending = line_ending(text);
        // Ansible starts an empty file with a blank line.
        let mut lines = Lines::of(if text.is_empty() { ending } else { text });
        lines.end_line_before(lines.len(), ending);
        let message = match self.find_section(&lines) {
            Some(range) => {
                let mut section: Vec<_> = lines.0.drain(range.clone()).collect();
                let message = self.set_in(&mut section, ending);
                lines.0.splice(range.start..range.start, section);
                message
            }
            None => {
                let (added, message) = self.new_section();
                (lines.0).extend(added.into_iter().map(|line| Cow::from(line + ending)));
                message
            }
        };
        ([to_bytes(mark), lines.into_bytes()].concat(), message)
    }

    /// The content without the option, its named values or the whole section, and what was done.
    pub(crate) fn unset(&self, content: &[u8]) -> (Vec<u8>, &'static str) {
        let text = to_text(content);
        let (mark, text) = split_bom(&text);
        let mut lines = Lines::of(text);
        lines.end_line_before(lines.len(), line_ending(text));
        let range = self.find_section(&lines).unwrap_or_default();
        let is_named = |value: &str| self.exclusive || self.values.iter().any(|one| one == value);
        let goes = |line: &mut Cow<'_, str>| {
            (self.option).is_none_or(|option| active_value(line, option).is_some_and(is_named))
        };
        let message = match (lines.0.extract_if(range, goes).count(), self.option) {
            (0, _) => "OK",
            (_, Some(_)) => "option changed",
            (_, None) => "section removed",
        };
        ([to_bytes(mark), lines.into_bytes()].concat(), message)
    }

    /// The lines of the first section that fits, with its heading.
    fn find_section(&self, lines: &Lines<'_>) -> Option<Range<usize>> {
        let is_heading =
            |index: &usize| lines.get(*index).is_some_and(|line| line.starts_with('['));
        let from = |start: usize, body: usize| {
            start..(body..lines.len()).find(is_heading).unwrap_or(lines.len())
        };
        let Some(section) = self.section else {
            return Some(from(0, 0));
        };
        let headings = lines.0.iter().enumerate();
        headings
            .filter(|(_, line)| is_heading_of(line, section))
            .map(|(index, _)| from(index, index + 1))
            .find(|range| self.meets_conditions(lines.0.get(range.clone()).unwrap_or_default()))
    }

    fn meets_conditions(&self, section: &[Cow<'_, str>]) -> bool {
        self.conditions.iter().all(|Condition { option, values }| {
            let mut found = section.iter().filter_map(|line| setting(line, option));
            found.any(|found| values.is_empty() || values.iter().any(|value| value == found.value))
        })
    }

    fn assignment(&self, option: &str, value: Option<&str>) -> String {
        match value {
            None => option.to_owned(),
            Some(value) if self.no_extra_spaces => format!("{option}={value}"),
            Some(value) => format!("{option} = {value}"),
        }
    }

    /// The wanted values, each once. `None` is the option's bare name.
    fn wanted(&self) -> Vec<Option<&str>> {
        let mut wanted = Vec::new();
        for value in self.values {
            if !wanted.contains(&Some(value.as_str())) {
                wanted.push(Some(value.as_str()));
            }
        }
        if wanted.is_empty() && self.allow_no_value {
            wanted.push(None);
        }
        wanted
    }

    fn set_in(&self, section: &mut Vec<Cow<'_, str>>, ending: &str) -> &'static str {
        let Some(option) = self.option else {
            return "OK";
        };
        let (fates, missing) = self.assign(section, option);
        let mut message = "OK";
        for (index, fate) in fates.into_iter().rev() {
            let Some(line) = section.get_mut(index) else {
                continue;
            };
            match fate {
                Fate::Holds(value) => {
                    let new = self.assignment(option, value);
                    let only_spaces_differ =
                        active_value(line, option) == active_value(&new, option);
                    if without_ending(line) == new || self.ignore_spaces && only_spaces_differ {
                        continue;
                    }
                    *line = (new + ending).into();
                }
                Fate::Goes => drop(section.remove(index)),
                Fate::Stays => continue,
            }
            message = "option changed";
        }
        let has_content = |line: &Cow<'_, str>| {
            let line = without_ending(line).trim_start_matches(BLANKS);
            !line.is_empty() && !line.starts_with(COMMENT_MARKS)
        };
        let end = section
            .iter()
            .rposition(has_content)
            .map_or(0, |last| last + 1);
        for value in missing.into_iter().rev() {
            section.insert(end, (self.assignment(option, value) + ending).into());
            message = "option added";
        }
        message
    }

    /// Decides what becomes of each line that names the option, and which values need a new line.
    fn assign(&self, section: &[Cow<'_, str>], option: &str) -> Assignment<'_> {
        let mut missing = self.wanted();
        let mut fates = Vec::new();
        for (index, line) in section.iter().enumerate() {
            let found = setting(line, option);
            let Some(found) = found.filter(|found| found.is_active || self.modify_inactive_option)
            else {
                continue;
            };
            let fits = |wanted: &Option<&str>| wanted.is_none_or(|value| value == found.value);
            let fate = missing.iter().position(fits).map_or(Fate::Stays, |at| {
                let is_written = |value: &&str| !value.is_empty() || !self.allow_no_value;
                Fate::Holds(missing.remove(at).filter(is_written))
            });
            fates.push((index, fate));
        }
        if self.exclusive && !self.allow_no_value {
            for (_, fate) in fates.iter_mut().filter(|(_, fate)| *fate == Fate::Stays) {
                *fate = if missing.is_empty() {
                    Fate::Goes
                } else {
                    Fate::Holds(missing.remove(0))
                };
            }
        }
        (fates, missing)
    }

    /// A new section has what its conditions ask for, so that the next run finds it.
    fn new_section(&self) -> (Vec<String>, &'static str) {
        let mut lines = vec![format!("[{}]", self.section.unwrap_or_default())];
        let mut wanted = self.wanted();
        for Condition { option, values } in self.conditions {
            let values = values.iter().map(|value| Some(value.as_str()));
            if Some(option.as_str()) != self.option {
                let bare = (values.len() == 0 && self.allow_no_value).then_some(None);
                lines.extend(
                    values
                        .chain(bare)
                        .map(|value| self.assignment(option, value)),
                );
            } else if !self.exclusive {
                let further: Vec<_> = values.filter(|value| !wanted.contains(value)).collect();
                wanted.extend(further);
            }
        }
        let Some(option) = self.option.filter(|_| !wanted.is_empty()) else {
            return (lines, "only section added");
        };
        lines.extend(
            wanted
                .into_iter()
                .map(|value| self.assignment(option, value)),
        );
        (lines, "section and option added")
    }
}

type Assignment<'a> = (Vec<(usize, Fate<'a>)>, Vec<Option<&'a str>>);

#[derive(PartialEq)]
enum Fate<'a> {
    Holds(Option<&'a str>),
    Stays,
    Goes,
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::files::seeded;
    use crate::files::text::any_file;

    fn ini<'a>(option: &'a str, values: &'a [String]) -> Ini<'a> {
        Ini {
            section: Some("s"),
            option: Some(option),
            values,
            exclusive: true,
            modify_inactive_option: true,
            ..Ini::default()
        }
    }

    #[test]
    fn a_windows_file_keeps_its_mark_and_line_ends() {
        let (content, _) = ini("b", &["2".into()]).set(b"\xef\xbb\xbf[s]\r\na = \xe9\r\n");
        assert_eq!(content, b"\xef\xbb\xbf[s]\r\na = \xe9\r\nb = 2\r\n");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_second_edit_changes_nothing(
            top in any_file(),
            body in any_file(),
            values in prop::collection::vec("[ab]{1,2}", 1..3),
            exclusive: bool,
        ) {
            let edit = Ini { exclusive, ..ini("a", &values) };
            let (once, _) = edit.set(&[&top, &b"\n[s]\n"[..], &body].concat());
            prop_assert_eq!(edit.set(&once), (once, "OK"));
        }

        #[test]
        fn setting_and_unsetting_keeps_all_other_bytes(top in any_file(), body in any_file()) {
            let file = [&top, &b"\n[s]\n"[..], &body, b"\n[t]\nnew = 1\n"].concat();
            let values = ["2".into()];
            let (set, _) = ini("new", &values).set(&file);
            prop_assert_eq!(ini("new", &[]).unset(&set), (file, "option changed"));
        }
    }
}
