//! The temporary folder of Python files and bytecode that a run keeps for each host and user.
//!
//! A shell on a separate channel owns the folder and removes it when the channel closes, so nothing
//! is left behind even if gatewright is killed.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use flate2::Compression;
use flate2::write::GzEncoder;
use futures_util::future::join_all;
use gatewright_api::host::{Output, Process, Script};
use gatewright_api::{Context, Failure, Result};
use gatewright_data::Error;
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::Content;
use super::ansible::Ansible;
use super::imports::Sources;
use crate::files;

const REMOVAL_LIMIT: Duration = Duration::from_secs(5);
/// What `run.sh` says if the folder is gone.
const NO_FOLDER: &[u8] = b"gatewright: no folder\n";

/// The run's folders, keyed by host and user.
#[derive(Default)]
pub(crate) struct ModuleFolders(Mutex<HashMap<String, Arc<RemoteFilesEntry>>>);

pub(super) struct RemoteFilesEntry {
    /// If it belongs to a `become` user other than root, the identity of the login.
    ordinary_user_of: Option<String>,
    pub(super) pack: tokio::sync::Mutex<RemoteFiles>,
}

#[derive(Default)]
pub(super) struct RemoteFiles {
    /// The host's own Python, once it has been found.
    python: Option<String>,
    folder: Option<Folder>,
}

struct Folder {
    path: String,
    keeper: Process,
    has_core: bool,
    sent: HashSet<String>,
}

impl ModuleFolders {
    pub(super) fn slot(context: &Context, is_ordinary_user: bool) -> Arc<RemoteFilesEntry> {
        let packs = context.run.shared::<Self>();
        let mut slots = packs.0.lock();
        let slot = slots.entry(context.host.identity().to_owned());
        Arc::clone(slot.or_insert_with(|| {
            Arc::new(RemoteFilesEntry {
                ordinary_user_of: is_ordinary_user.then(|| login_of(context)),
                pack: tokio::sync::Mutex::default(),
            })
        }))
    }

    /// Removes every folder, at the end of the run.
    pub(crate) async fn remove_all(&self) {
        let slots: Vec<_> = self.0.lock().values().cloned().collect();
        join_all(slots.iter().map(|slot| slot.remove())).await;
    }

    /// `usermod` and `userdel` refuse a user who has a process, such as a folder's cleanup shell.
    pub(crate) async fn remove_those_of_ordinary_users(&self, context: &Context) {
        let mut slots: Vec<_> = self.0.lock().values().cloned().collect();
        slots.retain(|slot| slot.ordinary_user_of == Some(login_of(context)));
        join_all(slots.iter().map(|slot| slot.remove())).await;
    }
}

fn login_of(context: &Context) -> String {
    let login = context.host.as_login_user();
    login
        .as_ref()
        .unwrap_or(&context.host)
        .identity()
        .to_owned()
}

impl RemoteFilesEntry {
    async fn remove(&self) {
        // An abandoned task may still hold the lock. Its cleanup shell ends when gatewright exits.
        if let Ok(mut pack) = tokio::time::timeout(REMOVAL_LIMIT, self.pack.lock()).await {
            pack.remove().await;
        }
    }
}

impl RemoteFiles {
    async fn remove(&mut self) {
        let Some(Folder { mut keeper, .. }) = self.folder.take() else {
            return;
        };
        // Dropping this would kill the shell by process ID, which may be reused after a reboot.
        let exit = tokio::spawn(keeper.exit);
        let _gone = keeper.stdin.write_all(b"\n").await;
        let _gone = keeper.stdin.flush().await;
        // If the host does not answer, the shell cleans up when its connection ends.
        let _unanswered = tokio::time::timeout(REMOVAL_LIMIT, exit).await;
    }

    /// Forgets a folder that has vanished, unless another task has made a new one since.
    pub(super) async fn forget(&mut self, path: &str) {
        if self
            .folder
            .as_ref()
            .is_some_and(|folder| folder.path == path)
        {
            self.remove().await;
        }
    }

    /// The host's own Python; `None` if it has none.
    pub(super) async fn python(
        &mut self,
        ansible: &Ansible,
        context: &Context,
    ) -> Result<Option<String>> {
        // A later task may install Python, so its absence is not cached.
        if self.python.is_none() {
            let script = Script::new(include_str!("find_python.sh"));
            let script = script.arg(ansible.oldest_host_python().to_string());
            let path = context.host.script(script).await?.stdout_text();
            self.python = Some(path).filter(|path| !path.is_empty());
        }
        Ok(self.python.clone())
    }

    /// Sends those of the files that the host lacks. Gives the folder's path, and the output of
    /// the step that failed, if one did.
    pub(super) async fn send(
        &mut self,
        sources: &Sources,
        python: &[String],
        content: &Content,
        context: &Context,
    ) -> Result<(String, Option<Output>)> {
        let folder = match &mut self.folder {
            Some(folder) => folder,
            empty => empty.insert(Folder::make(context).await?),
        };
        let path = folder.path.clone();
        let unpack = async |archive: Vec<u8>| {
            let script =
                in_folder(&path, python).args(["-c", include_str!("python/unpack.py"), &path]);
            context.host.command(script.input(archive)).await
        };
        if !folder.has_core {
            let core = content
                .core_archive
                .get_or_init(|| archive(&core_sources(content.ansible()?)?));
            let output = unpack(core.clone()?).await?;
            if !output.succeeded() {
                return Ok((path, Some(output)));
            }
            folder.has_core = true;
        }
        let mut new = with_packages(sources.clone());
        new.retain(|path, _| !folder.sent.contains(path));
        if !new.is_empty() {
            let output = unpack(archive(&new)?).await?;
            if !output.succeeded() {
                return Ok((path, Some(output)));
            }
            folder.sent.extend(new.into_keys());
        }
        Ok((path, None))
    }
}

impl Folder {
    async fn make(context: &Context) -> Result<Self> {
        let mut keeper = context
            .host
            .spawn(Script::new(include_str!("keep.sh")))
            .await?;
        let mut path = String::new();
        let _ended = BufReader::new(&mut keeper.stdout)
            .read_line(&mut path)
            .await;
        if path.trim().is_empty() {
            let mut stderr_text = String::new();
            let _ended = keeper.stderr.read_to_string(&mut stderr_text).await;
            keeper.exit.await?;
            return Err(Failure::new(format!(
                "cannot make a folder for Python modules: {}",
                stderr_text.trim()
            ))
            .remedy("set TMPDIR in the task's `environment` to a folder that its user can write"));
        }
        Ok(Self {
            path: path.trim_end_matches(['\r', '\n']).to_owned(),
            keeper,
            has_core: false,
            sent: HashSet::new(),
        })
    }
}

/// A step that runs `python` if the folder is still this user's. Further arguments are Python's.
pub(super) fn in_folder(path: &str, python: &[String]) -> Script {
    Script::new(include_str!("run.sh")).arg(path).args(python)
}

/// Whether a step of [`in_folder`] ran nothing, because the folder is gone.
pub(super) fn lacked_folder(output: &Output) -> bool {
    output.stdout.is_empty() && output.stderr.ends_with(NO_FOLDER)
}

/// All of core's `module_utils`, parts of which are imported by computed names, and our own files.
fn core_sources(ansible: &Ansible) -> std::result::Result<Sources, Error> {
    let about = format!(
        "__version__ = {:?}\n__author__ = \"Ansible, Inc.\"\n",
        ansible.version
    );
    let ours = [
        (
            "gatewright_launcher.py",
            include_str!("python/gatewright_launcher.py"),
        ),
        (
            "gatewright_job.py",
            include_str!("python/gatewright_job.py"),
        ),
        ("ansible/__init__.py", &about),
    ];
    let mut sources: Sources = ours
        .map(|(path, text)| (path.to_owned(), text.into()))
        .into();
    add_python_files(
        &ansible.package.join("module_utils"),
        "ansible/module_utils",
        &mut sources,
    )?;
    Ok(sources)
}

fn add_python_files(
    folder: &Path,
    name: &str,
    sources: &mut Sources,
) -> std::result::Result<(), Error> {
    for entry in files::list(folder)? {
        let (path, name) = (folder.join(&entry.name), format!("{name}/{}", entry.name));
        if entry.name.ends_with(".py") {
            sources.insert(name, files::read(&path)?);
        } else if entry.name != "__pycache__" && path.is_dir() {
            add_python_files(&path, &name, sources)?;
        }
    }
    Ok(())
}

/// Adds `__init__.py` to collection folders, or an `ansible_collections` package installed on the
/// host could shadow ours.
fn with_packages(mut sources: Sources) -> Sources {
    let paths = sources
        .keys()
        .filter(|path| path.starts_with("ansible_collections/"));
    let folders = paths.flat_map(|path| {
        path.match_indices('/')
            .take(3)
            .filter_map(|(at, _)| path.get(..at))
    });
    let inits: Vec<_> = folders
        .map(|folder| format!("{folder}/__init__.py"))
        .collect();
    sources.extend(inits.into_iter().map(|init| (init, Vec::new())));
    sources
}

fn archive(sources: &Sources) -> std::result::Result<Vec<u8>, Error> {
    let build = || {
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        for (path, content) in sources {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            archive.append_data(&mut header, path, content.as_slice())?;
        }
        archive.into_inner()?.finish()
    };
    build().map_err(|error| Error::new(format!("cannot pack the module's files: {error}")))
}
