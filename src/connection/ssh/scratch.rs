//! The run's private folder, for sockets and logs. It is removed even if gatewright is killed.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use gatewright_api::{Failure, Result};
use parking_lot::Mutex;
use tokio::process::{Child, Command};

use crate::files::cleanup_command;

/// A socket's path has about 100 bytes, of which ssh wants 17 and we 30.
const LONGEST_PARENT: usize = 48;
const PID_ENDING: &str = "pid";
const CLEANUP_LIMIT: Duration = Duration::from_secs(5);

pub(super) struct Scratch {
    folder: PathBuf,
    next_number: AtomicU64,
    /// A shell that waits for the end of its input, which comes however this process ends.
    cleaner: Mutex<Option<Child>>,
}

/// A path in the folder, whose file is removed when this is dropped.
pub(super) struct Entry(PathBuf);

impl Scratch {
    pub(super) fn create() -> Result<Self> {
        use std::os::unix::fs::PermissionsExt;
        let parent = parent_folder();
        let failed = |error: std::io::Error| {
            let message = format!("cannot make a folder in {}: {error}", parent.display());
            Failure::new(message).remedy("set TMPDIR to a short path that can be written")
        };
        let folder = tempfile::Builder::new()
            .prefix("gatewright-")
            .permissions(std::fs::Permissions::from_mode(0o700))
            .tempdir_in(&parent)
            .map_err(failed)?;
        let cleaner = Command::from(cleanup_command(folder.path(), Some(PID_ENDING)))
            .spawn()
            .map_err(failed)?;
        Ok(Self {
            folder: folder.keep(),
            next_number: AtomicU64::new(1),
            cleaner: Mutex::new(Some(cleaner)),
        })
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(super) fn entry(&self, ending: &str) -> Entry {
        let number = self.next_number.fetch_add(1, Ordering::Relaxed);
        Entry(self.folder.join(format!("{number}.{ending}")))
    }

    /// Has the cleaner end this process, should it outlive gatewright while the entry lives.
    pub(super) fn kill_on_cleanup(&self, child: &Child) -> Entry {
        let entry = self.entry(PID_ENDING);
        if let Some(pid) = child.id() {
            let _disk_is_full = std::fs::write(entry.path(), format!("{pid}\n"));
        }
        entry
    }

    pub(super) async fn remove(&self) {
        let cleaner = self.cleaner.lock().take();
        if let Some(mut cleaner) = cleaner {
            // Waiting closes its input.
            let _stuck = tokio::time::timeout(CLEANUP_LIMIT, cleaner.wait()).await;
        }
    }
}

/// ssh gives a meaning to `%`, `:`, `$` and spaces in a socket's path.
fn parent_folder() -> PathBuf {
    let wanted = std::env::temp_dir();
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/._-".contains(&byte);
    let is_usable = wanted.to_str().is_some_and(|path| {
        path.starts_with('/') && path.len() <= LONGEST_PARENT && path.bytes().all(is_plain)
    });
    if is_usable { wanted } else { "/tmp".into() }
}

impl Entry {
    pub(super) fn path(&self) -> &Path {
        &self.0
    }

    pub(super) fn text(&self) -> String {
        self.0.to_string_lossy().into_owned()
    }

    /// What ssh has logged here from `offset` on, or the last of it.
    pub(super) fn read_from(&self, offset: u64) -> String {
        use std::io::{Read, Seek, SeekFrom};
        const LIMIT: u64 = 64 * 1024;
        let mut bytes = Vec::new();
        let _not_written_yet = std::fs::File::open(&self.0).and_then(|mut file| {
            file.seek(SeekFrom::Start(
                offset.max(self.size().saturating_sub(LIMIT)),
            ))?;
            file.take(LIMIT).read_to_end(&mut bytes)
        });
        String::from_utf8_lossy(&bytes).into_owned()
    }

    pub(super) fn size(&self) -> u64 {
        std::fs::metadata(&self.0).map_or(0, |file| file.len())
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        let _never_made = std::fs::remove_file(&self.0);
    }
}
