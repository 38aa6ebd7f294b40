//! The little that lasts for a whole run: secrets, the suites' own state, and locks.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::sync::OwnedMutexGuard;

use crate::store::Journal;
use crate::{Failure, Result, Secrets};

const LOCK_PATIENCE: Duration = Duration::from_secs(900);
const LOCK_POLL: Duration = Duration::from_millis(15);

#[derive(Default)]
pub struct Run {
    pub secrets: Secrets,
    journal: Option<Arc<dyn Journal>>,
    shared: Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>,
    locks: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
}

/// Held until it is dropped, or its process ends.
pub struct Lock {
    _between_processes: File,
    _between_hosts: OwnedMutexGuard<()>,
}

impl Run {
    pub fn new(secrets: Secrets) -> Self {
        Self {
            secrets,
            ..Self::default()
        }
    }

    pub fn with_journal(mut self, journal: Arc<dyn Journal>) -> Self {
        self.journal = Some(journal);
        self
    }

    pub(crate) fn journal(&self) -> Option<&Arc<dyn Journal>> {
        self.journal.as_ref()
    }

    /// The run's one value of type `T`, made at first use: logins, clients, a check run's plans.
    pub fn shared<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let mut shared = self.shared.lock();
        let entry = shared
            .entry(TypeId::of::<T>())
            .or_insert_with(|| Arc::new(T::default()));
        Arc::clone(entry).downcast().unwrap_or_default()
    }

    /// Takes the lock called `name` against other hosts of this run and this user's other runs.
    pub async fn lock(&self, name: &str) -> Result<Lock> {
        let unusable = |error| {
            Failure::new(format!("cannot lock {name}: {error}"))
                .remedy("set TMPDIR to a folder that you can write")
        };
        let path = lock_folder()
            .map_err(unusable)?
            .join(hex::encode(Sha256::digest(name)));
        let file = File::options()
            .create(true)
            .append(true)
            .open(path)
            .map_err(unusable)?;
        self.lock_file(name, file).await
    }

    /// [`Run::lock`] on an open file or folder of the caller's choice.
    pub async fn lock_file(&self, name: &str, file: File) -> Result<Lock> {
        let turn = {
            let mut locks = self.locks.lock();
            Arc::clone(locks.entry(name.to_owned()).or_default())
        };
        let turn = turn.lock_owned().await;
        let start = Instant::now();
        loop {
            match file.try_lock() {
                Ok(()) => {
                    return Ok(Lock {
                        _between_processes: file,
                        _between_hosts: turn,
                    });
                }
                Err(TryLockError::Error(error)) => {
                    return Err(Failure::new(format!("cannot lock {name}: {error}")));
                }
                Err(TryLockError::WouldBlock) if start.elapsed() > LOCK_PATIENCE => {
                    let minutes = LOCK_PATIENCE.as_secs() / 60;
                    let message =
                        format!("another run has held the lock on {name} for {minutes} minutes");
                    return Err(
                        Failure::new(message).remedy("wait for that run to end, or stop it")
                    );
                }
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL).await,
            }
        }
    }
}

fn lock_folder() -> std::io::Result<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let folder = std::env::temp_dir().join(format!("gatewright-locks-{user}"));
    std::fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder)?;
    // The name is predictable, so somebody else may have made it first.
    let found = std::fs::symlink_metadata(&folder)?;
    if !found.is_dir() || found.uid() != user {
        return Err(std::io::Error::other(format!(
            "{} is not a folder of yours",
            folder.display()
        )));
    }
    Ok(folder)
}
