//! The files that a templated name could match when part of it is unknown before the run.

use std::path::{Path, PathBuf};

use gatewright_data::Value;

use super::view::View;
use crate::template::Variables;

/// The usual folder for a kind of file, and the extensions that identify it elsewhere.
pub(super) struct FileKind {
    pub(super) folder: &'static str,
    endings: &'static [&'static str],
}

const YAML: &[&str] = &["yml", "yaml", "json"];
pub(super) const TASKS: FileKind = FileKind {
    folder: "tasks",
    endings: YAML,
};
pub(super) const VARS: FileKind = FileKind {
    folder: "vars",
    endings: YAML,
};
pub(super) const TEMPLATES: FileKind = FileKind {
    folder: "templates",
    endings: &["j2"],
};

impl FileKind {
    /// The files that match `name`, from the nearest folder that has any.
    pub(super) fn candidates(&self, name: &Value, view: &View) -> Vec<PathBuf> {
        let pattern = pattern(name, view);
        let is_open_ended = pattern.ends_with('*');
        let has_ending = |path: &PathBuf| {
            let ending = path.extension().unwrap_or_default();
            self.endings.iter().any(|known| ending == *known)
        };
        for base in view.vars.search_path() {
            let mut found = matches(&base.join(self.folder), &pattern);
            if found.is_empty() {
                found = matches(&base, &pattern);
                found.retain(|path| !is_open_ended || has_ending(path));
            }
            if !found.is_empty() {
                return found;
            }
        }
        Vec::new()
    }
}

fn matches(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let folder = glob::Pattern::escape(&folder.to_string_lossy());
    let whole = Path::new(&folder).join(pattern);
    let options = glob::MatchOptions {
        require_literal_leading_dot: true,
        ..glob::MatchOptions::new()
    };
    let found = glob::glob_with(&whole.to_string_lossy(), options);
    let found = found.into_iter().flatten().flatten();
    found.filter(|path| path.is_file()).collect()
}

/// A glob with a star for each `{{ }}` that is not known.
fn pattern(name: &Value, view: &View) -> String {
    let Some(mut rest) = name.as_str().map(str::trim).filter(|it| !it.contains("{%")) else {
        return "*".to_owned();
    };
    let mut pattern = String::new();
    while let Some((before, after)) = rest.split_once("{{") {
        let (expression, after) = after.split_once("}}").unwrap_or((after, ""));
        pattern += &glob::Pattern::escape(before);
        match view.render(&Value::authored(["{{", expression, "}}"].concat())) {
            Ok(known) => pattern += &glob::Pattern::escape(&known.to_string()),
            Err(_) if pattern.ends_with('*') => {}
            Err(_) => pattern.push('*'),
        }
        rest = after;
    }
    pattern + &glob::Pattern::escape(rest)
}
