//! Files on the controller.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use super::Test;
use crate::arguments::Args;
use crate::catalogue::Table;
use crate::error::Result;
use crate::reads;
use crate::term::Term;
use gatewright_project::files;

pub(super) const TESTS: Table<Test> = &[
    ("exists", |it, _| Ok(path(it)?.exists())),
    ("link_exists", |it, _| {
        Ok(path(it)?.symlink_metadata().is_ok())
    }),
    ("file", |it, _| Ok(path(it)?.is_file())),
    ("is_file", |it, _| Ok(path(it)?.is_file())),
    ("directory", |it, _| Ok(path(it)?.is_dir())),
    ("is_dir", |it, _| Ok(path(it)?.is_dir())),
    ("link", |it, _| Ok(path(it)?.is_symlink())),
    ("is_link", |it, _| Ok(path(it)?.is_symlink())),
    ("abs", |it, _| Ok(path(it)?.is_absolute())),
    ("is_abs", |it, _| Ok(path(it)?.is_absolute())),
    ("same_file", is_same_file),
    ("is_same_file", is_same_file),
    ("mount", is_mount),
    ("is_mount", is_mount),
    ("vaulted_file", is_vaulted),
];

fn path(term: &Term) -> Result<PathBuf> {
    reads::note_unrepeatable();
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
    Ok(identify(path(subject)?)? == identify(path(&args.required("f2")?)?)?)
}

fn is_mount(subject: &Term, _: &mut Args) -> Result<bool> {
    let path = path(subject)?;
    Ok(
        match (path.symlink_metadata(), path.join("..").metadata()) {
            (Ok(own), Ok(parent)) if own.is_dir() => {
                own.dev() != parent.dev() || own.ino() == parent.ino()
            }
            _ => false,
        },
    )
}

fn is_vaulted(subject: &Term, _: &mut Args) -> Result<bool> {
    Ok(files::is_encrypted(&path(subject)?)?)
}
