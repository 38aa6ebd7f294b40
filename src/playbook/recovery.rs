//! Reading on past faults, so that `lint` can list them all.

use gatewright_data::{Error, Map, Value};

use super::loader::{LoadError, Loader};

/// A file that imports itself twice has no end of faults.
const MOST_FAULTS: usize = 1000;

impl Loader {
    /// Runs `load`, leaving out the keywords, tasks, roles and plays that cannot be read.
    /// Gives what is left, and every fault.
    pub(crate) fn collecting_faults<T>(
        &self,
        load: impl FnOnce() -> Result<T, LoadError>,
    ) -> (Option<T>, Vec<Error>) {
        let faults = || self.faults.lock();
        *faults() = Some(Vec::new());
        let loaded = load();
        let mut all = faults().take().unwrap_or_default();
        let loaded = loaded.map_err(|failure| all.push(failure.error));
        (loaded.ok(), all)
    }

    /// Reads one entry of a list. While faults are collected, a bad key is dropped and the rest read again.
    pub(super) fn entry<T: Default>(
        &self,
        written: &Value,
        mut read: impl FnMut(&Value) -> Result<T, LoadError>,
    ) -> Result<T, LoadError> {
        let mut entry = written.clone();
        loop {
            let failure = match read(&entry) {
                Ok(read) => return Ok(read),
                Err(failure) => failure,
            };
            let rest = without_blamed_key(&entry, &failure.error);
            let mut faults = self.faults.lock();
            match faults.as_mut().filter(|all| all.len() < MOST_FAULTS) {
                Some(faults) => faults.push(failure.error.at(written.origin())),
                None => return Err(failure),
            }
            match rest {
                Some(rest) => entry = rest,
                None => return Ok(T::default()),
            }
        }
    }
}

fn without_blamed_key(entry: &Value, error: &Error) -> Option<Value> {
    let is_blamed = |key: &Value| {
        key.origin() == error.origin.as_ref() && error.message.contains(&format!("`{key}`"))
    };
    let map = entry.as_map()?;
    let mut rest: Map = map.clone();
    rest.retain(|key, _| !is_blamed(key));
    if rest.len() == map.len() {
        let control = without_blamed_key(map.get("loop_control")?, error)?;
        rest.insert("loop_control", control);
    }
    Some(Value::from(rest).at(entry.origin().cloned()))
}
