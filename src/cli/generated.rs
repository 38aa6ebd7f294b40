//! Writes a set of generated files.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use gatewright_data::Error;

pub(super) struct File {
    path: PathBuf,
    content: String,
}

impl File {
    pub(super) fn new(path: impl Into<PathBuf>, content: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            content: content.into(),
        }
    }
}

/// Files that are there are replaced, and others in the folder are left alone.
pub(super) fn write(folder: &Path, files: impl IntoIterator<Item = File>) -> Result<(), Error> {
    files.into_iter().try_for_each(|file| {
        let path = folder.join(file.path);
        write_one(&path, &file.content).map_err(|error| unwritable(&path, &error))
    })
}

fn write_one(path: &Path, content: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, content)?;
    if content.starts_with("#!") {
        fs::set_permissions(path, Permissions::from_mode(0o755))?;
    }
    Ok(())
}

pub(super) fn unwritable(path: &Path, error: &io::Error) -> Error {
    Error::new(format!("cannot write {}: {error}", path.display()))
        .remedy("name a folder that you can write")
}

/// Text as one cell of a Markdown table.
pub(super) fn cell(text: &str) -> String {
    text.replace('|', "\\|")
        .replace("\n\n", " ")
        .replace('\n', " ")
}
