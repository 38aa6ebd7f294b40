//! Files on the controller.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use super::Test;
use crate::Outside;
use crate::arguments::Args;
use crate::catalogue::Table;
use crate::error::Result;
use crate::term::Term;
use gatewright_project::files;

pub(super) const TESTS: Table<Test> = &[
    ("exists", |it, args| Ok(path(it, args)?.exists())),
    ("link_exists", |it, args| {
        Ok(path(it, args)?.symlink_metadata().is_ok())
    }),
    ("file", |it, args| Ok(path(it, args)?.is_file())),
    ("is_file", |it, args| Ok(path(it, args)?.is_file())),
    ("directory", |it, args| Ok(path(it, args)?.is_dir())),
    ("is_dir", |it, args| Ok(path(it, args)?.is_dir())),
    ("link", |it, args| Ok(path(it, args)?.is_symlink())),
    ("is_link", |it, args| Ok(path(it, args)?.is_symlink())),
    ("abs", |it, args| Ok(path(it, args)?.is_absolute())),
    ("is_abs", |it, args| Ok(path(it, args)?.is_absolute())),
    ("same_file", is_same_file),
    ("is_same_file", is_same_file),
    ("mount", is_mount),
    ("is_mount", is_mount),
    ("vaulted_file", is_vaulted),
];

pub(crate) fn is_path_test(name: &str) -> bool {
    TESTS.iter().any(|(known, _)| *known == name)
}

fn path(term: &Term, args: &Args) -> Result<PathBuf> {
    args.scope.note_outside_read(Outside::File);
    Ok(PathBuf::from(&*term.string()?))
}

fn identity(found: Metadata) -> (u64, u64) {
    (found.dev(), found.ino())
}

fn is_same_file(subject: &Term, args: &mut Args) -> Result<bool> {
    let identify = |path: PathBuf| {
        let found = path.metadata().map(identity);
        found.map_err(|error| files::unreadable(&path, &error))
    };
    let other = args.required("f2")?;
    Ok(identify(path(subject, args)?)? == identify(path(&other, args)?)?)
}

fn is_mount(subject: &Term, args: &mut Args) -> Result<bool> {
    let path = path(subject, args)?;
    Ok(
        match (path.symlink_metadata(), path.join("..").metadata()) {
            (Ok(own), Ok(parent)) if own.is_dir() => {
                own.dev() != parent.dev() || own.ino() == parent.ino()
            }
            _ => false,
        },
    )
}

fn is_vaulted(subject: &Term, args: &mut Args) -> Result<bool> {
    Ok(files::is_encrypted(&path(subject, args)?)?)
}
