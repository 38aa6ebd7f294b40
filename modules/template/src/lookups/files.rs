//! Files of the playbook and its roles.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use gatewright_api::{TemplateOptions, accounts};
use gatewright_data::{Map, Value};

use super::{Lookup, switch, text_or_binary};
use crate::arguments::Args;
use crate::catalogue::Table;
use crate::error::{EvalError, Result};
use crate::file::{TEXT_OPTIONS, text_option};
use crate::scope::Caller;
use crate::term::Term;
use crate::{Outside, Scope, filters};
use gatewright_project::files;

pub(super) const LOOKUPS: Table<Lookup> = &[
    ("file", file),
    ("unvault", |terms, options| {
        let content = |name: &Term| read(options.scope, name).map(Term::from);
        terms.iter().map(content).collect()
    }),
    ("template", template),
    ("fileglob", fileglob),
    ("first_found", first_found),
];

pub(super) fn find(scope: &Scope, folder: &str, name: &str) -> Result<PathBuf> {
    scope.note_outside_read(Outside::of_file(name));
    Ok(files::find(&scope.variables.search_path(), folder, name)?)
}

fn read(scope: &Scope, name: &Term) -> Result<Value> {
    let path = find(scope, "files", &name.string()?)?;
    text_or_binary(scope.templar.files.bytes(&path)?, &path)
}

fn file(terms: Vec<Term>, options: &mut Args) -> Result<Vec<Term>> {
    let strips_start = switch(options, "lstrip", false)?;
    let strips_end = switch(options, "rstrip", true)?;
    let stripped = |name: &Term| {
        let content = read(options.scope, name)?;
        let Some(text) = content.as_str() else {
            return Ok(content.into());
        };
        let text = if strips_start {
            text.trim_start()
        } else {
            text
        };
        Ok(if strips_end { text.trim_end() } else { text }.into())
    };
    terms.iter().map(stripped).collect()
}

fn template(terms: Vec<Term>, options: &mut Args) -> Result<Vec<Term>> {
    let mut settings = TemplateOptions {
        trim_blocks: Some(switch(options, "trim_blocks", true)?),
        lstrip_blocks: Some(switch(options, "lstrip_blocks", false)?),
        ..TemplateOptions::default()
    };
    for name in TEXT_OPTIONS {
        if let Some(field) = text_option(name, &mut settings) {
            *field = options.optional_text(name)?.as_deref().map(String::from);
        }
    }
    // Ansible ignores these two as well: text is never parsed.
    options.named("convert_data");
    options.named("jinja2_native");
    let extra = options.optional("template_vars").map(|it| it.value());
    let extra = extra.transpose()?.unwrap_or_else(|| Map::new().into());
    let extra = extra
        .as_map()
        .ok_or_else(|| EvalError::new("`template_vars` must be a mapping"))?;
    let rendered = |name: &Term| {
        let name = name.string()?;
        let path = find(options.scope, "templates", &name)?;
        let settings = TemplateOptions {
            source: Some(name.to_string()),
            ..settings.clone()
        };
        let output = options
            .scope
            .run_file(&path, &settings, extra.clone(), Caller::Lookup)?;
        Ok(match output.pieces() {
            [] => output.text()?.into(),
            _ => output.into_value()?.with_trust(false).into(),
        })
    };
    terms.iter().map(rendered).collect()
}

/// The files, but not the folders, that a pattern matches, in name order.
pub(crate) fn matching_files(scope: &Scope, pattern: &str) -> Result<Vec<Term>> {
    scope.note_outside_read(Outside::File);
    // To Python's `glob`, two stars are no more than one.
    let paths = glob::glob(&pattern.replace("**", "*"))
        .map_err(|error| EvalError::new(format!("`{pattern}` is not a pattern: {}", error.msg)))?;
    // glob's own option for this also drops the hidden files that a pattern asks for.
    let is_hidden = |name: &OsStr| name.as_encoded_bytes().starts_with(b".");
    let is_asked_for = |path: &Path| {
        let mut names = path.iter().rev().zip(Path::new(pattern).iter().rev());
        names.all(|(name, wanted)| is_hidden(wanted) || !is_hidden(name))
    };
    let files = (paths.flatten()).filter(|path| path.is_file() && is_asked_for(path));
    Ok(files
        .map(|path| Term::Scalar(path.as_path().into()))
        .collect())
}

fn fileglob(terms: Vec<Term>, options: &mut Args) -> Result<Vec<Term>> {
    let search = options.scope.variables.search_path();
    let mut all = Vec::new();
    for term in terms {
        let pattern = accounts::expand_user(&term.string()?);
        for folder in search.iter().flat_map(|it| [it.join("files"), it.clone()]) {
            let folder = glob::Pattern::escape(&folder.to_string_lossy());
            let pattern = Path::new(&folder).join(&pattern);
            let found = matching_files(options.scope, &pattern.to_string_lossy())?;
            if !found.is_empty() {
                all.extend(found);
                break;
            }
        }
    }
    Ok(all)
}

/// The names among these terms. Those that are undefined are passed over.
fn names(given: Option<Term>, separators: &[char]) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for term in filters::flattened(&given.into_iter().collect(), usize::MAX, true)? {
        if term.is_defined()? && !term.is_omit() {
            names.extend(term.string()?.split(separators).map(String::from));
        }
    }
    Ok(names)
}

fn in_each(folders: Option<Term>, files: Option<Term>) -> Result<Vec<PathBuf>> {
    let (mut folders, files) = (
        names(folders, &[',', ';', ':'])?,
        names(files, &[',', ';'])?,
    );
    if folders.is_empty() {
        folders.push(String::new());
    }
    let within =
        |folder: &String| Vec::from_iter(files.iter().map(|it| Path::new(folder).join(it)));
    Ok(folders.iter().flat_map(within).collect())
}

fn first_found(terms: Vec<Term>, options: &mut Args) -> Result<Vec<Term>> {
    let (files, paths) = (options.named("files"), options.named("paths"));
    let mut may_skip = switch(options, "skip", false)?;
    let mut candidates = in_each(paths.clone(), files.filter(|_| terms.is_empty()))?;
    for term in filters::flattened(&terms.into(), usize::MAX, true)? {
        let Term::Dict(settings) = &term else {
            candidates.extend(in_each(paths.clone(), Some(term))?);
            continue;
        };
        let folders = settings.field("paths").or(paths.clone());
        candidates.extend(in_each(folders, settings.field("files"))?);
        if let Some(skip) = settings.field("skip") {
            may_skip = skip.value()?.to_switch().unwrap_or(false);
        }
    }
    let folder = options.scope.variables.file_folder();
    let names: Vec<_> = candidates.iter().map(|it| it.to_string_lossy()).collect();
    let locate = |name: &str| find(options.scope, folder, name).ok();
    match names
        .iter()
        .filter(|it| !it.is_empty())
        .find_map(|name| locate(name))
    {
        Some(path) => {
            let path = std::path::absolute(&path).unwrap_or(path);
            Ok(vec![Term::Scalar(path.as_path().into())])
        }
        None if may_skip => Ok(Vec::new()),
        None => Err(
            EvalError::new(format!("no file was found among: {}", names.join(", ")))
                .remedy("add one of them, or pass `skip=true`"),
        ),
    }
}
