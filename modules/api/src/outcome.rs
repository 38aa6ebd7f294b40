//! What a module reports.

use serde_json::Value as Json;

/// A module's return values, in Ansible's shape.
pub type Fields = serde_json::Map<String, Json>;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Status {
    #[default]
    Ok,
    Changed,
    Skipped,
}

/// What `--diff` shows.
#[derive(Debug, Clone, PartialEq)]
pub enum Diff {
    /// Two versions of `subject`, compared line by line.
    Text {
        subject: String,
        before: String,
        after: String,
    },
    /// Lines that are ready to read. Those that start with `+` or `-` are coloured.
    Lines { subject: String, lines: Vec<String> },
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Outcome {
    pub status: Status,
    /// Return values other than `changed`, `failed`, `skipped`, `warnings` and `diff`.
    /// `ansible_facts` among them become the host's facts.
    pub fields: Fields,
    pub diffs: Vec<Diff>,
    pub warnings: Vec<String>,
    /// What a one-shot command prints for a person: a line, a table or an export.
    pub summary: Option<String>,
}

impl Outcome {
    pub fn ok() -> Self {
        Self::default()
    }

    pub fn changed() -> Self {
        Self::changed_if(true)
    }

    pub fn changed_if(changed: bool) -> Self {
        let status = if changed { Status::Changed } else { Status::Ok };
        Self {
            status,
            ..Self::default()
        }
    }

    pub fn skipped(reason: impl Into<String>) -> Self {
        Self {
            status: Status::Skipped,
            ..Self::default()
        }
        .with("msg", reason.into())
    }

    pub fn is_changed(&self) -> bool {
        self.status == Status::Changed
    }

    pub fn with(mut self, name: &str, value: impl Into<Json>) -> Self {
        self.fields.insert(name.to_owned(), value.into());
        self
    }

    /// Adds every field of a JSON object.
    pub fn with_all(mut self, object: Json) -> Self {
        if let Json::Object(fields) = object {
            self.fields.extend(fields);
        }
        self
    }

    pub fn diff(mut self, diff: Diff) -> Self {
        self.diffs.push(diff);
        self
    }

    pub fn warn(mut self, warning: impl Into<String>) -> Self {
        self.warnings.push(warning.into());
        self
    }

    pub fn summary(mut self, summary: impl Into<String>) -> Self {
        self.summary = Some(summary.into());
        self
    }
}
