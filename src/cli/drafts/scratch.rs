//! A private folder for plain text, removed even if this process is killed.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Child;

use tempfile::TempDir;

use crate::files::cleanup_command;

pub(crate) struct Scratch {
    folder: TempDir,
    cleaner: Child,
}

impl Scratch {
    pub(crate) fn within(parent: &Path) -> io::Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix(".gatewright-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent)?;
        let cleaner = cleanup_command(folder.path(), None).spawn()?;
        Ok(Self { folder, cleaner })
    }

    /// Prefers a RAM-backed folder, so that a power cut leaves no plain text behind.
    pub(crate) fn in_memory() -> io::Result<Self> {
        let runtime = std::env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from);
        let runtime = runtime.filter(|folder| folder.is_absolute());
        let mut places = runtime.into_iter().chain(["/dev/shm".into()]);
        match places.find_map(|place| Self::within(&place).ok()) {
            Some(scratch) => Ok(scratch),
            None => Self::within(&std::env::temp_dir()),
        }
    }

    /// A new file in the folder, with mode 0600.
    pub(crate) fn write(&self, name: impl AsRef<Path>, content: &[u8]) -> io::Result<PathBuf> {
        let path = self.folder.path().join(name);
        let mut options = File::options();
        let mut file = options
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&path)?;
        file.write_all(content)?;
        file.sync_all()?;
        Ok(path)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // Waiting closes its stdin first.
        let _ = self.cleaner.wait();
    }
}
