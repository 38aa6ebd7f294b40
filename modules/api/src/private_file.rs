//! The one way that gatewright writes a file of its own that may hold a secret.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

/// Replaces `path` with `content`, mode 0600. After a crash it holds the old content or the new.
pub fn write(path: &Path, content: &[u8]) -> io::Result<()> {
    // As root, the rename would put a file in the place of a device such as /dev/null.
    if path.metadata().is_ok_and(|about| !about.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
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

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_regular_file_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("socket");
        let _listener = std::os::unix::net::UnixListener::bind(&path).unwrap();
        assert!(super::write(&path, b"text").is_err());
        assert!(!path.is_file());
    }
}
