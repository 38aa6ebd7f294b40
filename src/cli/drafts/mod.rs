//! Atomic writes: each file is written in full next to its target, then renamed.

mod scratch;

use std::collections::hash_map::{Entry, HashMap};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, chown};
use std::path::{Path, PathBuf};

use gatewright_data::Error;
use zeroize::Zeroizing;

pub(super) use self::scratch::Scratch;
use crate::files::unwritable;
use crate::report;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Private,
    /// Keep the mode of the replaced file, for a vault that stays encrypted.
    Kept,
}

/// Nothing changes unless [`Drafts::commit`] is called.
#[derive(Default)]
pub(super) struct Drafts {
    by_folder: HashMap<PathBuf, Scratch>,
    moves: Vec<(PathBuf, PathBuf)>,
    streamed: Vec<(PathBuf, Zeroizing<Vec<u8>>)>,
}

impl Drafts {
    /// `-` is stdout.
    pub(super) fn add(&mut self, path: &Path, content: &[u8], mode: Mode) -> Result<(), Error> {
        let is_device = path.metadata().is_ok_and(|about| !about.is_file());
        if is_stdout(path) || is_device {
            self.streamed
                .push((path.to_owned(), content.to_vec().into()));
            return Ok(());
        }
        self.draft(path, content, mode)
            .map_err(|error| unwritable(path, &error))
    }

    /// Fails now if `path` cannot be written, before the user has typed what would be lost.
    pub(super) fn reserve(&mut self, path: &Path) -> Result<(), Error> {
        self.beside(path)
            .map(drop)
            .map_err(|error| unwritable(path, &error))
    }

    /// Resolves `path`, and returns it with a scratch folder on the same file system.
    fn beside(&mut self, path: &Path) -> io::Result<(PathBuf, &Scratch)> {
        // Replacing a link would leave the plain text where it points.
        let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let folder = target.parent().ok_or(io::ErrorKind::InvalidFilename)?;
        let scratch = match self.by_folder.entry(folder.to_owned()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(slot) => slot.insert(Scratch::within(folder)?),
        };
        Ok((target, scratch))
    }

    fn draft(&mut self, path: &Path, content: &[u8], mode: Mode) -> io::Result<()> {
        let name = self.moves.len().to_string();
        let (target, scratch) = self.beside(path)?;
        let draft = scratch.write(name, content)?;
        if let Ok(old) = target.metadata() {
            // Only root can change the owner. For anyone else the file becomes their own.
            let _ = chown(&draft, Some(old.uid()), Some(old.gid()));
            if mode == Mode::Kept {
                fs::set_permissions(&draft, old.permissions())?;
            }
            if old.nlink() > 1 {
                let message = format!(
                    "other hard links to {} keep its old content",
                    path.display()
                );
                report::print_warning(&Error::new(message).remedy("remove or replace them"));
            }
        }
        self.moves.push((draft, target));
        Ok(())
    }

    pub(super) fn commit(self) -> Result<(), Error> {
        for (draft, target) in &self.moves {
            fs::rename(draft, target).map_err(|error| unwritable(target, &error))?;
        }
        for folder in self.by_folder.keys() {
            let synced = File::open(folder).and_then(|folder| folder.sync_all());
            synced.map_err(|error| unwritable(folder, &error))?;
        }
        for (path, content) in &self.streamed {
            if is_stdout(path) {
                report::print_answer(content)?;
            } else {
                fs::write(path, content).map_err(|error| unwritable(path, &error))?;
            }
        }
        Ok(())
    }
}

/// Writes one file with mode 0600. `-` is stdout, and a device or a pipe is written to as it is.
pub(super) fn write(path: &Path, content: &[u8]) -> Result<(), Error> {
    let mut drafts = Drafts::default();
    drafts.add(path, content, Mode::Private)?;
    drafts.commit()
}

fn is_stdout(path: &Path) -> bool {
    path == Path::new("-") || path == Path::new("/dev/stdout")
}
