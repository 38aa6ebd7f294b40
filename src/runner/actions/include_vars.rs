//! `include_vars`. What it reads stays unrendered, like any other variable file.

use std::path::{Path, PathBuf};

use gatewright_api::Entry;
use gatewright_data::regex::{Flags, Regex};
use gatewright_data::{Error, Map, Value};

use crate::files;
use crate::playbook::{IncludeVarsArgs, variable_name};
use crate::runner::task::{Effect, Job, Prepared, TaskOutcome};
use crate::template::Variables;

pub(super) fn run(job: &Job, prepared: &Prepared, entry: &Entry) -> Result<TaskOutcome, Error> {
    let args: IncludeVarsArgs = entry
        .parse(&prepared.arguments)
        .map_err(|failure| failure.error().clone())?;
    let search = job.task.site.search_path();
    let mut paths = Vec::new();
    match (&args.file, &args.dir) {
        (Some(file), None) => {
            paths.push(files::find(&search, "vars", file.trim_end_matches('\n'))?)
        }
        (None, Some(folder)) => list(&files::find(&search, "vars", folder)?, &args, 1, &mut paths)?,
        _ => {
            return Err(Error::new("`include_vars` takes either `file` or `dir`")
                .remedy("give one of them"));
        }
    }
    let merges = match args.hash_behaviour.as_deref() {
        Some(behaviour) => behaviour == "merge",
        None => job.runner.workspace.settings.merges_hashes,
    };
    let mut values = Map::new();
    for path in &paths {
        let content = job
            .runner
            .workspace
            .loader
            .variables_file(path)
            .map_err(|failure| failure.error)?;
        values.combine(&content, job.runner.workspace.settings.merges_hashes);
    }
    if let Some(name) = args.name {
        values = Map::from_iter([(variable_name(name.into())?, values)]);
    }
    if merges {
        let earlier = |name: &Value| Some((name.clone(), prepared.vars.get(name.as_str()?)?));
        let mut merged: Map = values.keys().filter_map(earlier).collect();
        merged.merge(&values);
        values = merged;
    }
    let fields = Map::from_iter([
        ("ansible_facts", Value::from(values.clone())),
        (
            "ansible_included_var_files",
            paths.iter().map(PathBuf::as_path).collect(),
        ),
    ]);
    let mut outcome = TaskOutcome::ok(fields);
    outcome.is_hidden = paths
        .iter()
        .any(|path| files::is_encrypted(path) == Ok(true));
    Ok(outcome.with_effect(Effect::IncludeVars(prepared.facts_owner.clone(), values)))
}

/// A failed result with the same keys as Ansible's.
pub(super) fn failure(error: Error) -> TaskOutcome {
    let fields = [
        ("message", Value::from(error.message.as_str())),
        ("ansible_facts", Map::new().into()),
        ("ansible_included_var_files", Vec::new().into()),
    ];
    let mut outcome = TaskOutcome::failed(error);
    outcome.fields.extend(fields);
    outcome
}

/// A folder's files in name order, then those of its folders.
fn list(
    folder: &Path,
    args: &IncludeVarsArgs,
    depth: usize,
    found: &mut Vec<PathBuf>,
) -> Result<(), Error> {
    if depth > files::MAX_FOLDER_DEPTH {
        return Err(files::too_deep(folder));
    }
    let entries = std::fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.map_err(|error| files::unreadable(folder, &error))?;
    paths.sort();
    for path in paths.iter().filter(|path| !path.is_dir()) {
        if is_wanted(path, args)? {
            found.push(path.clone());
        }
    }
    let mut folders = paths
        .iter()
        .filter(|path| path.is_dir() && depth != args.depth);
    folders.try_for_each(|folder| list(folder, args, depth + 1, found))
}

fn is_wanted(path: &Path, args: &IncludeVarsArgs) -> Result<bool, Error> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let matches = |pattern: &str| Regex::new(pattern, Flags::default())?.search(&name);
    if args.files_matching.as_deref().map(matches).transpose()? == Some(false) {
        return Ok(false);
    }
    for pattern in &args.ignore_files {
        if matches(&format!("{pattern}$"))? {
            return Ok(false);
        }
    }
    let is_known = args
        .extensions
        .iter()
        .any(|ending| path.extension().unwrap_or_default() == ending.as_str());
    if is_known || args.ignore_unknown_extensions {
        return Ok(is_known);
    }
    Err(Error::new(format!(
        "{} does not end in one of {}",
        path.display(),
        args.extensions.join(", ")
    ))
    .remedy("set `ignore_unknown_extensions`, or add its ending to `extensions`"))
}
