//! The token file on the controller, and the two kinds of file beside it. Each holds one secret and
//! a newline.
//!
//! - `NAME.pending`: the secret that an old server chose, until its token is removed.
//! - `NAME.old`, `NAME.old.2`...: a secret that was replaced. It may be another cluster's only copy.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use gatewright_api::{Context, Failure, Lock, Outcome, Result, Secret, private_file};
use uuid::Uuid;

use crate::client::tidy_secret;
use crate::store::check_run::{plan_token_file, planned_file};

const SIZE_LIMIT: u64 = 4096;

pub(crate) struct TokenFile {
    path: PathBuf,
    /// Its bytes when the run found it, if it existed.
    found: Option<Vec<u8>>,
    held: Option<Secret>,
    is_rewritten: bool,
    /// Where this run has put the secret that it replaced.
    kept: Option<PathBuf>,
    _lock: Option<Lock>,
}

impl TokenFile {
    /// Outside check mode this makes the folder, and holds a lock until it is dropped.
    pub(crate) async fn open(given: &str, context: &Context) -> Result<Self> {
        let path = resolve(given, context).await?;
        let mut lock = None;
        if !context.is_check() {
            lock = Some(lock_folder(&path, context).await?);
        }
        let found = read(&path)?;
        Ok(Self {
            held: secret_in(found.as_deref(), &path, context)?,
            path,
            found,
            is_rewritten: false,
            kept: None,
            _lock: lock,
        })
    }

    /// For the parameter `save_to`. It fails now if no secret could be saved later.
    pub(crate) async fn open_to_save(
        given: Option<&str>,
        context: &Context,
    ) -> Result<Option<Self>> {
        let Some(given) = given else {
            return Ok(None);
        };
        let mut file = Self::open(given, context).await.map_err(blame_save_to)?;
        if context.is_check() {
            file.held = planned_file(&file.path, context).or(file.held);
        } else {
            file.probe().map_err(blame_save_to)?;
        }
        Ok(Some(file))
    }

    /// Brings the file to hold `secret`, with mode 0600. A `replaced` secret is not kept beside it.
    pub(crate) fn save(
        &mut self,
        secret: &Secret,
        replaced: Option<&Secret>,
        context: &Context,
    ) -> Result<Outcome> {
        if self.held.as_ref() == Some(secret) && !self.is_open_to_others() {
            return Ok(Outcome::ok());
        }
        if context.is_check() {
            plan_token_file(&self.path, secret, context);
            return Ok(Outcome::changed());
        }
        self.held
            .take_if(|held| *held == *secret || Some(&*held) == replaced);
        self.store(secret).map_err(blame_save_to)?;
        let mut outcome = Outcome::changed();
        outcome.warnings.extend(self.warnings());
        Ok(outcome)
    }

    pub(crate) fn warnings(&self) -> impl Iterator<Item = String> + use<> {
        let name = self.name();
        let kept = self.kept.as_ref().map(|kept| {
            let kept = kept.display();
            format!("the secret that was in {name} is replaced, and kept in {kept}")
        });
        let is_open = self.is_open_to_others();
        let open = is_open.then(|| format!("other users can read {name}: give it mode 0600"));
        kept.into_iter().chain(open)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn name(&self) -> std::path::Display<'_> {
        self.path.display()
    }

    pub(crate) fn held(&self) -> Option<&Secret> {
        self.held.as_ref()
    }

    pub(crate) fn is_rewritten(&self) -> bool {
        self.is_rewritten
    }

    fn is_open_to_others(&self) -> bool {
        let mode = fs::metadata(&self.path).map(|found| found.permissions().mode());
        mode.is_ok_and(|mode| mode & 0o077 != 0)
    }

    /// Proves that a secret can be saved here, on a full disk too.
    pub(crate) fn probe(&self) -> Result<()> {
        let attempt = tempfile::tempfile_in(folder_of(&self.path)).and_then(|mut file| {
            writeln!(file, "{}", Uuid::nil())?;
            file.sync_all()
        });
        attempt.map_err(|error| unwritable(&self.path, &error))
    }

    /// Saves a secret. Another that the file held is first kept beside it.
    pub(crate) fn store(&mut self, secret: &Secret) -> Result<()> {
        if self.held.as_ref() == Some(secret) {
            return Ok(());
        }
        if let Some(old) = &self.held {
            self.kept = Some(self.side_files().keep(old)?);
        }
        write(&self.path, secret)?;
        self.is_rewritten = true;
        self.held = Some(secret.clone());
        Ok(())
    }

    /// Undoes [`TokenFile::store`].
    pub(crate) fn restore(&mut self) -> Result<()> {
        match &self.found {
            _ if !self.is_rewritten => {}
            Some(found) => private_file::write(&self.path, found)
                .map_err(|error| unwritable(&self.path, &error))?,
            None => remove(&self.path)?,
        }
        self.is_rewritten = false;
        self.kept.take().map_or(Ok(()), |kept| remove(&kept))
    }

    pub(crate) fn side_files(&self) -> SideFiles {
        SideFiles(self.path.clone())
    }
}

/// The files beside this path.
pub(crate) struct SideFiles(PathBuf);

impl SideFiles {
    /// For a run with no token file: in the user's state folder, under a name that the secret gives.
    pub(crate) async fn of_secret(secret: &Secret, context: &Context) -> Result<Option<Self>> {
        let environment = context.controller.environment().await?;
        let folder = |name| {
            environment
                .get(name)
                .map(Path::new)
                .filter(|path| path.is_absolute())
        };
        let state = folder("XDG_STATE_HOME").map(Path::to_owned);
        let state = state.or_else(|| Some(folder("HOME")?.join(".local/state")));
        let digest = Uuid::new_v5(&Uuid::nil(), secret.expose().as_bytes());
        Ok(state.map(|state| Self(state.join(format!("gatewright/bootstrap-{digest}")))))
    }

    pub(crate) fn pending_path(&self) -> PathBuf {
        self.beside("pending")
    }

    pub(crate) fn pending(&self, context: &Context) -> Result<Option<Secret>> {
        let path = self.pending_path();
        if !path.exists() {
            return Ok(None);
        }
        secret_in(read(&path)?.as_deref(), &path, context)
    }

    pub(crate) fn save_pending(&self, secret: &Secret) -> Result<()> {
        make_folder(&self.0).map_err(|error| unwritable(&self.pending_path(), &error))?;
        write(&self.pending_path(), secret)
    }

    pub(crate) fn remove_pending(&self) -> Result<()> {
        if !self.pending_path().exists() {
            return Ok(());
        }
        remove(&self.pending_path())
    }

    /// Saves a secret under the first name that is free, and says which.
    pub(crate) fn keep(&self, secret: &Secret) -> Result<PathBuf> {
        let mut path = self.beside("old");
        for number in 2_u32.. {
            if path.symlink_metadata().is_err() {
                break;
            }
            path = self.beside(&format!("old.{number}"));
        }
        write(&path, secret).map(|()| path)
    }

    fn beside(&self, ending: &str) -> PathBuf {
        self.0.with_added_extension(ending)
    }
}

fn make_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder_of(path))
}

async fn resolve(given: &str, context: &Context) -> Result<PathBuf> {
    let environment = context.controller.environment().await?;
    let path = match (given.strip_prefix("~/"), environment.get("HOME")) {
        (Some(rest), Some(home)) => Path::new(home).join(rest),
        _ => context.files.base_folder().join(given),
    };
    if given.is_empty() || given.ends_with('/') || path.is_dir() {
        return Err(unwritable(&path, &ErrorKind::IsADirectory.into()));
    }
    // A rename would replace a link, and leave its target with the old secret.
    let target = fs::read_link(&path).map(|target| folder_of(&path).join(target));
    Ok(fs::canonicalize(&path).or(target).unwrap_or(path))
}

fn folder_of(path: &Path) -> &Path {
    let folder = path.parent().filter(|folder| *folder != Path::new(""));
    folder.unwrap_or(Path::new("."))
}

/// The folder, because a rename replaces the file, and a lock file would be left lying.
async fn lock_folder(path: &Path, context: &Context) -> Result<Lock> {
    let open = || {
        make_folder(path)?;
        let folder = fs::canonicalize(folder_of(path))?;
        Ok((File::open(&folder)?, folder.display().to_string()))
    };
    let (folder, name) = open().map_err(|error| unwritable(path, &error))?;
    let _waiting = match folder.try_lock() {
        // NFS locks only what is open for writing.
        Err(TryLockError::Error(_)) => return context.run.lock(&name).await,
        Err(TryLockError::WouldBlock) => {
            Some(context.waiting(format!("waiting for another bootstrap in {name}")))
        }
        // Let go again: to wait for our turn in this run while holding it could deadlock.
        Ok(()) => {
            folder.unlock().map_err(|error| unwritable(path, &error))?;
            None
        }
    };
    context.run.lock_file(&name, folder).await
}

fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    let read_some = |found: fs::Metadata| {
        if !found.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let mut content = Vec::new();
        File::open(path)?
            .take(SIZE_LIMIT)
            .read_to_end(&mut content)?;
        Ok(content)
    };
    match fs::metadata(path).and_then(read_some) {
        Ok(content) => Ok(Some(content)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(blame(format!("cannot read {}: {error}", path.display()))),
    }
}

fn secret_in(content: Option<&[u8]>, path: &Path, context: &Context) -> Result<Option<Secret>> {
    let content = content.unwrap_or_default();
    let text = gatewright_data::text::decode(content, path)?;
    let secret = tidy_secret(&Secret::new(text));
    let word = secret.as_ref().map_or("", Secret::expose);
    if content.len() as u64 == SIZE_LIMIT || !word.chars().all(|next| next.is_ascii_graphic()) {
        let message = format!("{} holds something other than one secret", path.display());
        return Err(blame(message).remedy("name a file that is new, or holds the secret alone"));
    }
    context.run.secrets.conceal(word);
    Ok(secret)
}

fn write(path: &Path, secret: &Secret) -> Result<()> {
    private_file::write(path, format!("{}\n", secret.expose()).as_bytes())
        .map_err(|error| unwritable(path, &error))
}

fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(unwritable(path, &error)),
        _ => Ok(()),
    }
}

fn unwritable(path: &Path, error: &io::Error) -> Failure {
    blame(format!("cannot write {}: {error}", path.display()))
}

fn blame(message: String) -> Failure {
    Failure::new(message)
        .remedy("`token_file` must be a file on the controller, in a writable folder with room")
        .parameter("token_file")
}

fn blame_save_to(failure: Failure) -> Failure {
    failure
        .remedy("`save_to` must be a new file or one with a secret alone, in a writable folder")
        .parameter("save_to")
}
