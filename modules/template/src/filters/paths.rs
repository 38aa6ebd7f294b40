//! Paths, as Python's `os.path` handles them. Those that look at files do so on the controller.

use std::path::{Path, PathBuf};

use gatewright_api::accounts::expand_user;

use super::Filter;
use crate::Outside;
use crate::arguments::Args;
use crate::catalogue::Table;
use crate::error::{EvalError, Result};
use crate::lookups::matching_files;
use crate::reads;
use crate::term::Term;

pub(super) const FILTERS: Table<Filter> = &[
    ("basename", |path, _| {
        Ok(split(&path.string()?, &['/']).1.into())
    }),
    ("dirname", |path, _| {
        Ok(split(&path.string()?, &['/']).0.into())
    }),
    ("splitext", |path, _| {
        Ok(pair(split_extension(&path.string()?)))
    }),
    ("normpath", |path, _| Ok(normalise(&path.string()?).into())),
    ("expanduser", |path, _| {
        reads::note_unrepeatable();
        Ok(expand_user(&path.string()?).into())
    }),
    ("expandvars", expand_variables),
    ("path_join", path_join),
    ("commonpath", common_path),
    ("relpath", relative_path),
    ("realpath", real_path),
    ("fileglob", |pattern, args| {
        Ok(matching_files(args.scope, &pattern.string()?)?.into())
    }),
    ("win_basename", |path, _| {
        Ok(split(split_drive(&path.string()?).1, WINDOWS).1.into())
    }),
    ("win_dirname", |path, _| {
        let path = path.string()?;
        let (drive, rest) = split_drive(&path);
        Ok(format!("{drive}{}", split(rest, WINDOWS).0).into())
    }),
    ("win_splitdrive", |path, _| {
        Ok(pair(split_drive(&path.string()?)))
    }),
];

const WINDOWS: &[char] = &['/', '\\'];

fn pair((first, second): (&str, &str)) -> Term {
    Term::tuple([first.into(), second.into()])
}

/// The folder and the name.
fn split<'p>(path: &'p str, separators: &[char]) -> (&'p str, &'p str) {
    let name = path.rsplit(separators).next().unwrap_or_default();
    let folder = path.strip_suffix(name).unwrap_or_default();
    match folder.trim_end_matches(separators) {
        "" => (folder, name),
        trimmed => (trimmed, name),
    }
}

fn split_extension(path: &str) -> (&str, &str) {
    let name = split(path, &['/']).1.trim_start_matches('.');
    let length = name.rfind('.').map_or(0, |dot| name.len() - dot);
    let parts = path.split_at_checked(path.len() - length);
    parts.unwrap_or((path, ""))
}

/// `C:` or `\\server\share`, and the rest.
fn split_drive(path: &str) -> (&str, &str) {
    let length = match path.as_bytes() {
        [b'/' | b'\\', b'/' | b'\\', ..] => {
            let fourth = path.match_indices(WINDOWS).nth(3);
            fourth.map_or(path.len(), |(at, _)| at)
        }
        [_, b':', ..] => 2,
        _ => 0,
    };
    path.split_at_checked(length).unwrap_or(("", path))
}

fn parts(path: &str) -> Vec<&str> {
    let parts = path.split('/');
    parts.filter(|part| !matches!(*part, "" | ".")).collect()
}

fn normalise(path: &str) -> String {
    let root = match path.len() - path.trim_start_matches('/').len() {
        0 => "",
        2 => "//",
        _ => "/",
    };
    let mut kept = Vec::new();
    for part in parts(path) {
        match (part, kept.last()) {
            ("..", Some(last)) if *last != ".." => drop(kept.pop()),
            ("..", None) if !root.is_empty() => {}
            _ => kept.push(part),
        }
    }
    let path = format!("{root}{}", kept.join("/"));
    if path.is_empty() { ".".into() } else { path }
}

fn absolute(path: &str) -> PathBuf {
    std::env::current_dir().unwrap_or_default().join(path)
}

/// A variable that is not set stays as it is written.
fn expand_variables(input: Term, _: &mut Args) -> Result<Term> {
    let text = input.string()?;
    let expanded = gatewright_data::shell::expand_variables(&text, |name| std::env::var(name).ok());
    Ok(expanded.into())
}

fn path_join(input: Term, _: &mut Args) -> Result<Term> {
    if input.as_str().is_some() {
        return Ok(input);
    }
    let mut joined = PathBuf::new();
    for part in input.list()?.to_vec() {
        joined.push(&*part.string()?);
    }
    Ok(Term::Scalar(joined.as_path().into()))
}

fn shared_length(first: &[&str], second: &[&str]) -> usize {
    let pairs = first.iter().zip(second);
    pairs.take_while(|(first, second)| first == second).count()
}

fn common_path(input: Term, _: &mut Args) -> Result<Term> {
    let paths = input.list()?.to_vec();
    let paths: Vec<_> = paths.iter().map(Term::string).collect::<Result<_>>()?;
    let first = paths
        .first()
        .ok_or_else(|| EvalError::new("no path is given"))?;
    let mut shared = parts(first);
    for path in &paths {
        if path.starts_with('/') != first.starts_with('/') {
            return Err(EvalError::new("absolute and relative paths are mixed"));
        }
        shared.truncate(shared_length(&shared, &parts(path)));
    }
    let root = if first.starts_with('/') { "/" } else { "" };
    Ok(format!("{root}{}", shared.join("/")).into())
}

fn relative_path(input: Term, args: &mut Args) -> Result<Term> {
    let whole = |path: &str| normalise(&absolute(path).to_string_lossy());
    let (path, start) = (whole(&input.string()?), whole(&args.text_or("start", ".")?));
    let (path, start) = (parts(&path), parts(&start));
    let shared = shared_length(&path, &start);
    let up = std::iter::repeat_n("..", start.len() - shared);
    let steps: Vec<_> = up.chain(path.into_iter().skip(shared)).collect();
    Ok(normalise(&steps.join("/")).into())
}

/// Follows links as far as the path exists.
fn real_path(input: Term, args: &mut Args) -> Result<Term> {
    args.scope.note_outside_read(Outside::File);
    let mut real = PathBuf::from("/");
    for part in parts(&absolute(&input.string()?).to_string_lossy()) {
        let next = real.join(part);
        let target = std::fs::read_link(&next).map(|target| real.join(target));
        let next = next.canonicalize().or(target).unwrap_or(next);
        real = Path::new(&normalise(&next.to_string_lossy())).into();
    }
    Ok(Term::Scalar(real.as_path().into()))
}
