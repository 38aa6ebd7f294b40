//! The one way that gatewright writes a file of its own that may hold a secret.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

/// Replaces `path` with `content`, mode 0600. After a crash it holds the old content or the new.
pub fn write(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty());
    let folder = folder.unwrap_or(Path::new("."));
    let mut draft = tempfile::Builder::new()
        .prefix(".gatewright-")
        .tempfile_in(folder)?;
    draft.write_all(content)?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    File::open(folder)?.sync_all()
}
