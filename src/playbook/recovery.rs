//! Continues loading after errors, so that `lint` can list them all.

use gatewright_data::{Error, Map, Value};

use super::loader::{LoadError, Loader};

/// A file that imports itself twice would produce errors without end.
const MAX_ERRORS: usize = 1000;

impl Loader {
    /// Runs `load`, skipping invalid keywords, tasks, roles and plays. Returns the rest and all
    /// errors.
    pub(crate) fn collecting_errors<T>(
        &self,
        load: impl FnOnce() -> Result<T, LoadError>,
    ) -> (Option<T>, Vec<Error>) {
        let errors = || self.errors.lock();
        *errors() = Some(Vec::new());
        let loaded = load();
        let mut all = errors().take().unwrap_or_default();
        let loaded = loaded.map_err(|failure| all.push(failure.error));
        (loaded.ok(), all)
    }

    /// Reads one list entry. When collecting errors, it drops a bad key and reads the entry again.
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
            let mut errors = self.errors.lock();
            match errors.as_mut().filter(|all| all.len() < MAX_ERRORS) {
                Some(errors) => errors.push(failure.error.at(written.origin())),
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
