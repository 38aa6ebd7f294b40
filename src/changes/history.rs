//! The folder with the journals of the recent runs.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use gatewright_data::Error;

use super::ids::IdMap;
use super::journal::Journaled;
use crate::files;

const MOST_KEPT: usize = 500;
const ENDING: &str = "jsonl";

pub(crate) fn folder() -> Result<PathBuf, Error> {
    let absolute = |name| {
        std::env::var_os(name)
            .map(PathBuf::from)
            .filter(|it| it.is_absolute())
    };
    let state = absolute("XDG_STATE_HOME").or_else(|| Some(absolute("HOME")?.join(".local/state")));
    let state = state.ok_or_else(|| {
        Error::new("there is no folder for journals").remedy("set XDG_STATE_HOME or HOME")
    })?;
    Ok(state.join("gatewright"))
}

/// The journals, the newest first.
pub(crate) fn journals() -> Result<Vec<PathBuf>, Error> {
    let folder = folder()?;
    let entries = match std::fs::read_dir(&folder) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.map_err(|error| files::unreadable(&folder, &error))?,
    };
    let mut paths = Vec::from_iter(entries.flatten().map(|entry| entry.path()));
    // A file of the user's in this folder is neither listed nor removed.
    let is_ours = |name: &str| name.chars().all(|it| it.is_ascii_digit() || it == '-');
    paths
        .retain(|path| path.extension().is_some_and(|it| it == ENDING) && is_ours(&run_name(path)));
    paths.sort_unstable_by(|one, other| other.cmp(one));
    Ok(paths)
}

/// The path for a journal that starts now. The oldest are removed to make room.
pub(super) fn new_path() -> Result<PathBuf, Error> {
    let folder = folder()?;
    let made = DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder);
    made.map_err(|error| files::unwritable(&folder, &error))?;
    for old in journals()?.iter().skip(MOST_KEPT - 1) {
        // Another run may be removing it too.
        let _ = std::fs::remove_file(old);
    }
    let name = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S-%6f");
    Ok(folder.join(format!("{name}.{ENDING}")))
}

/// The new IDs that the recent undos gave, but for those of the journal `except`.
pub(super) fn new_ids(except: Option<&Path>) -> IdMap {
    let mut ids = IdMap::default();
    // What an unreadable journal would tell is not guessed: an undo then stops at that object.
    for path in journals().unwrap_or_default().iter().rev() {
        let content = std::fs::read(path).unwrap_or_default();
        if Some(path.as_path()) != except
            && memchr::memmem::find(&content, b"\"new_ids\"").is_some()
        {
            ids.follow(Journaled::parse(&content, path).unwrap_or_default().new_ids);
        }
    }
    ids
}

/// What `history` calls the run of this journal.
pub(crate) fn run_name(path: &Path) -> String {
    path.file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// The file of this name, or else the journal of the run of this name.
pub(crate) fn find(given: &Path) -> Result<PathBuf, Error> {
    if given.exists() {
        return Ok(given.to_owned());
    }
    let mut journals = journals()?.into_iter();
    journals
        .find(|path| Path::new(&run_name(path)) == given)
        .ok_or_else(|| {
            Error::new(format!("there is no file or run `{}`", given.display()))
                .remedy("`gatewright history` lists the runs")
        })
}
