//! Changes and what they mean, for a person: at the end of a check, and from `gatewright show`.

use gatewright_api::MASK;
use gatewright_api::record::{Record, SavedPlan};
use gatewright_api::snapshot::AccessChange;
use gatewright_api::store::{Kind, Object, Operation};
use gatewright_api::table::{aligned, printable};
use serde_json::{Value as Json, json};

use super::journal::Journaled;
use crate::report::{Masker, diff_lines};

/// How many lines of context a changed text keeps.
const CONTEXT: usize = 3;

#[derive(Default)]
pub(crate) struct Summary {
    pub(crate) plan: SavedPlan,
    /// Whether the changes were made, and are no plan.
    is_past: bool,
    /// What `--own` found.
    pub(crate) unmanaged: Vec<String>,
}

impl Summary {
    pub(crate) fn of_plan(plan: SavedPlan) -> Self {
        Self {
            plan,
            ..Self::default()
        }
    }

    pub(crate) fn of_records(changes: Vec<Record>) -> Self {
        Self::of_plan(SavedPlan {
            changes,
            ..SavedPlan::default()
        })
    }

    pub(crate) fn of_journal(journal: &Journaled) -> Self {
        let marked = |(record, is_confirmed): (&Record, bool)| {
            let doubt = if is_confirmed { "" } else { " (not confirmed)" };
            Record {
                label: format!("{}{doubt}", record.label),
                ..record.clone()
            }
        };
        let plan = SavedPlan {
            planned_at: journal.header.started_at.clone(),
            command: journal.header.command.clone(),
            servers: journal.servers.clone(),
            changes: journal.changes().map(marked).collect(),
            ..SavedPlan::default()
        };
        Self {
            plan,
            is_past: true,
            unmanaged: Vec::new(),
        }
    }

    fn asked(&self) -> impl Iterator<Item = &Record> {
        self.plan.changes.iter().filter(|record| !record.is_implied)
    }

    pub(crate) fn has_changes(&self) -> bool {
        self.asked().next().is_some()
    }

    fn counts(&self) -> [usize; 3] {
        let count = |operation| {
            self.asked()
                .filter(|it| it.operation() == operation)
                .count()
        };
        [Operation::Create, Operation::Update, Operation::Delete].map(count)
    }

    pub(crate) fn counts_line(&self) -> String {
        let [add, change, remove] = self.counts();
        if self.is_past {
            return format!("{add} added, {change} changed, {remove} removed");
        }
        format!("{add} to add, {change} to change, {remove} to remove")
    }

    /// What follows the counts, in columns.
    fn rows(&self) -> Vec<[String; 4]> {
        let mut rows = Vec::from_iter(self.plan.meaning.access.iter().map(AccessChange::row));
        for record in self.asked() {
            let holders = record
                .takes
                .iter()
                .filter(|it| it.operation() == Operation::Update);
            let row = |it: &Record| {
                [
                    "loses".into(),
                    it.label.clone(),
                    record.label.clone(),
                    String::new(),
                ]
            };
            rows.extend(holders.map(row));
        }
        rows
    }

    fn notes(&self) -> Vec<(&'static str, &String)> {
        let lists = [
            ("unknown", &self.plan.meaning.unknown),
            ("not covered", &self.plan.not_covered),
            ("no task names", &self.unmanaged),
        ];
        let notes = lists
            .into_iter()
            .flat_map(|(word, list)| list.iter().map(move |it| (word, it)));
        notes.collect()
    }

    /// The lines that end a check.
    pub(crate) fn closing(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if self.has_changes() || self.unmanaged.is_empty() {
            lines.push(self.counts_line());
        }
        lines.extend(aligned(self.rows()));
        lines.extend(
            self.notes()
                .iter()
                .map(|(word, note)| format!("{word}: {}", printable(note))),
        );
        lines
    }

    /// Each change, with the fields that it sets.
    pub(crate) fn details(&self, kinds: &[&'static Kind]) -> Vec<String> {
        let mut lines = Vec::new();
        for record in self.asked() {
            lines.push(format!("{} {}", sign(record), printable(&record.label)));
            lines.extend(fields(record, kinds));
            for taken in &record.takes {
                lines.push(format!(
                    "{}   with it: {}",
                    sign(taken),
                    printable(&taken.label)
                ));
            }
        }
        lines
    }

    fn heading(&self) -> String {
        let what = if self.is_past { "Run of" } else { "Plan for" };
        printable(&format!(
            "{what} {}, {}",
            self.plan.command, self.plan.planned_at
        ))
    }

    pub(crate) fn text(&self, kinds: &[&'static Kind]) -> String {
        let parts = [vec![self.heading()], self.details(kinds), self.closing()];
        let parts = parts.iter().filter(|lines| !lines.is_empty());
        Vec::from_iter(parts.map(|lines| lines.join("\n"))).join("\n\n") + "\n"
    }

    pub(crate) fn markdown(&self, kinds: &[&'static Kind]) -> String {
        let mut text = format!(
            "### {}\n\n**{}**\n",
            escaped(&self.heading()),
            self.counts_line()
        );
        let rows = self.rows();
        if !rows.is_empty() {
            text += "\n| effect | who | what | detail |\n| --- | --- | --- | --- |\n";
            text.extend(
                rows.iter().map(|row| {
                    format!("| {} |\n", row.each_ref().map(|it| escaped(it)).join(" | "))
                }),
            );
        }
        let notes = self.notes();
        if !notes.is_empty() {
            text += "\n";
            text.extend(
                notes
                    .iter()
                    .map(|(word, note)| format!("- {word}: {}\n", escaped(note))),
            );
        }
        let details = self.details(kinds).join("\n");
        if !details.is_empty() {
            // Longer than any run of backticks in a name, which would end the block.
            let longest = details.split(|it| it != '`').map(str::len).max();
            let fence = "`".repeat(longest.unwrap_or_default().max(2) + 1);
            text += &format!("\n{fence}diff\n{details}\n{fence}\n");
        }
        text
    }

    pub(crate) fn json(&self) -> Json {
        let [add, change, remove] = self.counts();
        let plan = &self.plan;
        json!({
            "command": plan.command,
            "time": plan.planned_at,
            "servers": plan.servers,
            "counts": { "add": add, "change": change, "remove": remove },
            "changes": Json::from_iter(self.asked().map(described)),
            "access": plan.meaning.access,
            "unknown": plan.meaning.unknown,
            "not_covered": plan.not_covered,
            "unmanaged": self.unmanaged,
        })
    }
}

fn described(record: &Record) -> Json {
    let action = match record.operation() {
        Operation::Create => "add",
        Operation::Update => "change",
        Operation::Delete => "remove",
    };
    json!({
        "action": action,
        "kind": record.kind,
        "label": record.label,
        "before": record.before,
        "after": record.after,
        "takes": Json::from_iter(record.takes.iter().map(described)),
    })
}

fn sign(record: &Record) -> char {
    match record.operation() {
        Operation::Create => '+',
        Operation::Update => '~',
        Operation::Delete => '-',
    }
}

/// The lines for the fields that a change sets, but for those that its label already says.
fn fields(record: &Record, kinds: &[&'static Kind]) -> Vec<String> {
    let Ok(mut change) = record.change(kinds) else {
        return Vec::new();
    };
    let key = change.kind.key;
    let only_set = |object: &mut Object| {
        object.0.retain(|name, _| {
            record.sets.has(name) && !key.contains(&name.as_str()) && name != "project_id"
        });
    };
    change
        .before
        .iter_mut()
        .chain(&mut change.after)
        .for_each(only_set);
    // A masked value would look unchanged, and the server never sends a password back.
    for (name, value) in record.sets.0.iter().filter(|(_, value)| **value == MASK) {
        if let Some(before) = &mut change.before {
            before.0.shift_remove(name);
        }
        if let Some(after) = &mut change.after {
            after.set(name, value.clone());
        }
    }
    let diff = change.diff(String::new(), &|id| record.names.get(id).cloned());
    let lines = diff_lines(&diff, CONTEXT, &Masker::default())
        .into_iter()
        .skip(2);
    let indented = |line: String| {
        let (sign, rest) = line.split_at_checked(1)?;
        (sign != "@").then(|| format!("{sign}     {rest}"))
    };
    lines.filter_map(indented).collect()
}

/// A name stays text in Markdown: no link, mention, tag or table cell.
fn escaped(text: &str) -> String {
    let escape = |it: char| match it {
        '&' | '<' | '>' | '@' | '|' | '\\' | '`' | '*' | '_' | '[' | ']' | '#' | '~' | '$' => {
            format!("&#{};", u32::from(it))
        }
        _ => it.to_string(),
    };
    printable(text).chars().map(escape).collect()
}
