//! Where a value was written.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A file, or a named piece of text such as `-e`, that values were read from.
///
/// It keeps no content, so an error can never quote a decrypted vault file.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Source {
    path: PathBuf,
    is_encrypted: bool,
}

impl Source {
    pub fn new(path: impl Into<PathBuf>) -> Arc<Self> {
        Arc::new(Self {
            path: path.into(),
            is_encrypted: false,
        })
    }

    /// A file that is a vault.
    pub fn encrypted(path: impl Into<PathBuf>) -> Arc<Self> {
        Arc::new(Self {
            path: path.into(),
            is_encrypted: true,
        })
    }

    pub fn is_encrypted(&self) -> bool {
        self.is_encrypted
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

/// A place in a source. Lines and columns count from 1; 0 means unknown.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Origin {
    source: Arc<Source>,
    line: u32,
    column: u32,
}

impl Origin {
    pub fn new(source: &Arc<Source>, line: usize, column: usize) -> Self {
        Self {
            source: Arc::clone(source),
            line: u32::try_from(line).unwrap_or(0),
            column: u32::try_from(column).unwrap_or(0),
        }
    }

    /// A source as a whole.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self::new(&Source::new(path), 0, 0)
    }

    pub fn path(&self) -> &Path {
        self.source.path()
    }

    pub fn is_encrypted(&self) -> bool {
        self.source.is_encrypted
    }

    pub fn line(&self) -> usize {
        self.line as usize
    }

    pub fn column(&self) -> usize {
        self.column as usize
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.path().display())?;
        match (self.line, self.column) {
            (0, _) => Ok(()),
            (line, 0) => write!(out, ":{line}"),
            (line, column) => write!(out, ":{line}:{column}"),
        }
    }
}
