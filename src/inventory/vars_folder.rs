//! `group_vars` and `host_vars`: listed once, and each file read at its first use, so that a vault
//! is opened only if one of its hosts is wanted.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use gatewright_data::{Error, Map, Origin};

use crate::files::{self, Entry, Files, VARIABLE_ENDINGS};

/// The variables kept beside an inventory or a playbook.
pub(super) struct VarsFolder {
    pub(super) path: PathBuf,
    pub(super) groups: Listing,
    pub(super) hosts: Listing,
}

impl VarsFolder {
    pub(super) fn list(
        path: &Path,
        files: &Files,
        warnings: &mut Vec<Error>,
    ) -> Result<Self, Error> {
        Ok(Self {
            path: path.to_owned(),
            groups: Listing::new(path.join("group_vars"), files, warnings)?,
            hosts: Listing::new(path.join("host_vars"), files, warnings)?,
        })
    }
}

pub(super) struct Listing {
    folder: PathBuf,
    files: Files,
    by_owner: HashMap<String, Vars>,
}

struct Vars {
    entry: Entry,
    content: OnceLock<Result<Vec<Arc<Map>>, Error>>,
}

impl Listing {
    fn new(folder: PathBuf, files: &Files, warnings: &mut Vec<Error>) -> Result<Self, Error> {
        let entries = if folder.is_dir() {
            files::list(&folder)?
        } else {
            Vec::new()
        };
        let mut by_owner = HashMap::<String, Vars>::new();
        for ending in VARIABLE_ENDINGS {
            for entry in &entries {
                let Some(owner) = entry.name.strip_suffix(ending) else {
                    continue;
                };
                if let Some(first) = by_owner.get(owner) {
                    warnings.push(shadowed(&folder.join(&entry.name), &first.entry.name));
                } else {
                    let (entry, content) = (entry.clone(), OnceLock::new());
                    by_owner.insert(owner.to_owned(), Vars { entry, content });
                }
            }
        }
        let files = files.clone();
        Ok(Self {
            folder,
            files,
            by_owner,
        })
    }

    /// The variables of the group or host called `owner`, lowest precedence first.
    pub(super) fn of(&self, owner: &str) -> Result<&[Arc<Map>], Error> {
        let Some(Vars { entry, content }) = self.by_owner.get(owner) else {
            return Ok(&[]);
        };
        let read = || {
            let path = self.folder.join(&entry.name);
            self.files.variables_in(&path, entry.is_folder)
        };
        content.get_or_init(read).as_deref().map_err(Error::clone)
    }
}

fn shadowed(path: &Path, by: &str) -> Error {
    Error::new(format!(
        "these variables are not read, because `{by}` is beside them"
    ))
    .remedy("merge the two, or put both in one folder")
    .at(&Origin::file(path))
}
