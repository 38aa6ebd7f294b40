//! Folders, read in the order of their entries' names.

use std::path::{Path, PathBuf};

use gatewright_data::{Error, Origin};

use super::{VARIABLE_ENDINGS, unreadable};

pub const MAX_FOLDER_DEPTH: usize = 16;

#[derive(Debug, Clone)]
pub struct Entry {
    pub name: String,
    pub is_folder: bool,
}

/// The entries that are not hidden. Only a link costs a system call of its own.
pub fn list(folder: &Path) -> Result<Vec<Entry>, Error> {
    let cannot_read = |error| unreadable(folder, &error);
    let mut entries = Vec::new();
    for entry in folder.read_dir().map_err(cannot_read)? {
        let entry = entry.map_err(cannot_read)?;
        let kind = entry.file_type().map_err(cannot_read)?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if !name.starts_with('.') {
            let is_folder = kind.is_dir() || kind.is_symlink() && entry.path().is_dir();
            entries.push(Entry { name, is_folder });
        }
    }
    entries.sort_unstable_by(|left, right| left.name.cmp(&right.name));
    Ok(entries)
}

pub fn too_deep(folder: &Path) -> Error {
    let message = format!("folders are nested past the limit of {MAX_FOLDER_DEPTH} levels");
    Error::new(message)
        .remedy("look for a link that leads back to a folder above it")
        .at(&Origin::file(folder))
}

pub(super) fn variable_files(folder: &Path, depth: usize) -> Result<Vec<PathBuf>, Error> {
    if depth > MAX_FOLDER_DEPTH {
        return Err(too_deep(folder));
    }
    let mut paths = Vec::new();
    for Entry { name, is_folder } in list(folder)? {
        let ending = name.rfind('.').and_then(|dot| name.get(dot..));
        if name.ends_with('~') {
            continue;
        }
        if is_folder && ending.is_none() {
            paths.extend(variable_files(&folder.join(name), depth + 1)?);
        } else if !is_folder && VARIABLE_ENDINGS.contains(&ending.unwrap_or_default()) {
            paths.push(folder.join(name));
        }
    }
    Ok(paths)
}
