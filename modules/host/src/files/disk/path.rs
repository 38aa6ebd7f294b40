//! Paths on a host: `~` and `$NAME` in them, and their spelling for a shell step or a report.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gatewright_api::{Context, Failure, Result};

/// A path parameter, with `~` and `$NAME` as the host sees them.
pub(crate) async fn expand(written: &str, context: &Context) -> Result<PathBuf> {
    if written.contains('\0') {
        let message = format!("the path {written:?} holds a NUL character");
        return Err(Failure::new(message).remedy("remove it: no file name can hold one"));
    }
    Ok(crate::step::expand::expand(written, context).await?.into())
}

/// The path as an argument that no utility takes for an option or for standard input.
pub(crate) fn operand(path: &Path) -> Vec<u8> {
    let bytes = path.as_os_str().as_bytes();
    if bytes.is_empty() || path.is_absolute() {
        return bytes.to_vec();
    }
    [b"./", bytes].concat()
}

/// The path as a return value.
pub(crate) fn shown(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_path_never_becomes_the_working_folder() {
        assert_eq!(operand(Path::new("")), b"");
        assert_eq!(operand(Path::new("-rf")), b"./-rf");
    }
}
