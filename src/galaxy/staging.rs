//! Content staged next to its target, and moved into place all together or not at all.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::Result;
use crate::files::unwritable;

#[derive(Default)]
pub(super) struct Staging {
    /// Each is removed with whatever is still in it, such as the versions that were replaced.
    scratch: Vec<TempDir>,
    ready: Vec<StagedFolder>,
}

struct StagedFolder {
    what: String,
    folder: PathBuf,
    target: PathBuf,
    /// Where the existing target is moved.
    replaced: PathBuf,
}

impl Staging {
    /// A new, empty folder inside `place`, and so on the file system of the targets there.
    pub(super) fn scratch(&mut self, place: &Path) -> Result<PathBuf> {
        let made = fs::create_dir_all(place).and_then(|()| {
            tempfile::Builder::new()
                .prefix(".gatewright-")
                .tempdir_in(place)
        });
        let made = made.map_err(|error| unwritable(place, &error))?;
        let path = made.path().to_owned();
        self.scratch.push(made);
        Ok(path)
    }

    /// Notes that `folder` is to become `name` inside `place`.
    pub(super) fn add(
        &mut self,
        what: String,
        folder: PathBuf,
        place: &Path,
        name: &str,
    ) -> Result<()> {
        let replaced = self.scratch(place)?.join("replaced");
        self.ready.push(StagedFolder {
            what,
            folder,
            target: place.join(name),
            replaced,
        });
        Ok(())
    }

    /// Gives what was installed, and where.
    pub(super) fn commit(&mut self) -> Result<Vec<(String, PathBuf)>> {
        let mut renames = Vec::new();
        for ready in &self.ready {
            if let Err(error) = ready.commit(&mut renames) {
                let undo = |(from, to): &(&Path, &Path)| fs::rename(to, from).is_ok();
                if !renames.iter().rev().all(undo) {
                    // Keep the scratch folders: they still hold the replaced content.
                    self.scratch
                        .iter_mut()
                        .for_each(|it| it.disable_cleanup(true));
                }
                return Err(unwritable(&ready.target, &error));
            }
        }
        Ok(self
            .ready
            .drain(..)
            .map(|it| (it.what, it.target))
            .collect())
    }
}

impl StagedFolder {
    fn commit<'a>(&'a self, renames: &mut Vec<(&'a Path, &'a Path)>) -> std::io::Result<()> {
        fs::create_dir_all(self.target.parent().unwrap_or(&self.target))?;
        if self.target.symlink_metadata().is_ok() {
            fs::rename(&self.target, &self.replaced)?;
            renames.push((&self.target, &self.replaced));
        }
        fs::rename(&self.folder, &self.target)?;
        renames.push((&self.folder, &self.target));
        Ok(())
    }
}
