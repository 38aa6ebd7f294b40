//! Converges a file to the content of a source: bytes, or a file on the controller or the host.

use std::ffi::OsStr;
use std::io::Read as _;
use std::path::Path;
use std::sync::Arc;

use gatewright_api::{Applied, Context, Diff, Failure, Host, Outcome, Resource, Result, reconcile};
use sha1::{Digest, Sha1};

use super::diff::{DIFF_LIMIT, content_diff};
use super::{
    Algorithm, Attributes, FileChange, FileKind, FileState, Mode, PathInfo, Payload, Probe, Read,
    Safeguards, Stat, Wanted, attribute_diff, observe, shown, unreadable,
};

const SHA1: Read = Read::Checksum(Algorithm::Sha1);

#[derive(Debug, Clone)]
pub(crate) struct Source {
    pub payload: Payload,
    pub size: u64,
    pub sha1: String,
    /// The mode that it brings along when it replaces a file, in place of that file's own.
    pub mode: Option<u32>,
}

impl Source {
    pub(crate) fn bytes(bytes: Vec<u8>) -> Self {
        Self {
            size: bytes.len() as u64,
            sha1: hex::encode(Sha1::digest(&bytes)),
            payload: Payload::Bytes(bytes.into()),
            mode: None,
        }
    }

    /// A file of the author's. With `decrypt`, a vault file stands for its plain content.
    pub(crate) async fn on_controller(
        path: &Path,
        decrypt: bool,
        context: &Context,
    ) -> Result<Self> {
        if decrypt && let Some(plain) = context.files.decrypted(path)? {
            return Ok(Self::bytes(plain));
        }
        let (sha1, size) = digest_on_controller::<Sha1>(path).await?;
        let path = path.to_owned();
        let payload = Payload::Controller { path, size };
        Ok(Self {
            payload,
            size,
            sha1,
            mode: None,
        })
    }

    /// A file that is already on the host, such as a download. It is copied, not moved.
    pub(crate) async fn on_host(host: &dyn Host, path: &Path) -> Result<Self> {
        Self::seen_on_host(&observe(host, path, SHA1).await?)
    }

    /// [`Source::on_host`] for a file that was observed with its SHA-1.
    pub(crate) fn seen_on_host(seen: &PathInfo) -> Result<Self> {
        Ok(Self {
            size: seen.readable_file()?.size,
            sha1: seen.checksum.clone().unwrap_or_default(),
            payload: Payload::Host(seen.path.clone()),
            mode: None,
        })
    }

    /// The step that puts this source in the place of `old`, or makes `fresh` of it.
    pub(crate) fn replacement(
        &self,
        old: Option<&Stat>,
        fresh: Stat,
        wanted: &Wanted,
        safeguards: &Safeguards,
    ) -> Result<FileChange> {
        let old = old.map(|old| Stat {
            mode: self.mode.unwrap_or(old.mode),
            size: self.size,
            ..old.clone()
        });
        wanted.replacement(old.as_ref(), fresh, self.payload.clone(), safeguards)
    }

    /// What putting this source in the place of `old`, at `path`, would change. `content` is the old
    /// content, if that has been read.
    pub(crate) async fn diff(
        &self,
        path: &Path,
        old: Option<&Stat>,
        content: Option<Arc<[u8]>>,
        host: &dyn Host,
    ) -> Result<Diff> {
        let old = old.filter(|old| old.kind == FileKind::File);
        if self.size.max(old.map_or(0, |old| old.size)) > DIFF_LIMIT {
            return Ok(content_diff(path, None, None));
        }
        let read = async |path| {
            let seen = observe(host, path, Read::Content(super::TEXT_LIMIT)).await?;
            Ok::<_, Failure>(seen.content.unwrap_or_default())
        };
        let before = match (old, content) {
            (Some(_), Some(content)) => content,
            (Some(old), None) => read(&old.path).await?,
            (None, _) => Arc::default(),
        };
        let after = match &self.payload {
            Payload::Bytes(bytes) => Arc::clone(bytes),
            Payload::Host(path) => read(path).await?,
            Payload::Controller { path, .. } => {
                let content = tokio::fs::read(path).await;
                content.map_err(|error| unreadable(path, &error))?.into()
            }
        };
        Ok(content_diff(path, Some(&before), Some(&after)))
    }
}

/// The checksum and size of a file of any length.
pub(crate) async fn digest_on_controller<D: Digest>(path: &Path) -> Result<(String, u64)> {
    let owned = path.to_owned();
    let digest = move || {
        let mut file = std::fs::File::open(owned)?;
        let (mut digest, mut size, mut buffer) = (D::new(), 0, vec![0; 64 << 10]);
        while let count @ 1.. = file.read(&mut buffer)? {
            digest.update(buffer.get(..count).unwrap_or_default());
            size += count as u64;
        }
        Ok((hex::encode(digest.finalize()), size))
    };
    let digested = tokio::task::spawn_blocking(digest).await;
    let digested = digested.unwrap_or_else(|error| Err(error.into()));
    digested.map_err(|error| unreadable(path, &error))
}

pub(crate) struct Install<'a> {
    pub path: &'a Path,
    pub source: &'a Source,
    pub attributes: &'a Attributes,
    pub safeguards: &'a Safeguards,
    /// The file's name if `path` is a folder, or ends in a slash; that folder is then made.
    pub name: Option<&'a OsStr>,
    /// The mode of the folders that are made.
    pub folder_mode: Option<&'a Mode>,
    /// Whether an existing file is replaced. Otherwise it is left wholly alone.
    pub force: bool,
    /// Whether a link is written through. Otherwise a file takes its place.
    pub follow: bool,
}

impl<'a> Install<'a> {
    /// The usual way: an existing file or link is replaced, and the folder must exist.
    pub(crate) fn new(
        path: &'a Path,
        source: &'a Source,
        attributes: &'a Attributes,
        safeguards: &'a Safeguards,
    ) -> Self {
        Self {
            path,
            source,
            attributes,
            safeguards,
            name: None,
            folder_mode: None,
            force: true,
            follow: false,
        }
    }

    /// The outcome has `dest`, `checksum`, `backup_file`, the owner, mode and size, and the diffs.
    pub(crate) async fn converge(&self, context: &Context) -> Result<Outcome> {
        reconcile(self, context).await
    }

    fn makes_folder(&self) -> bool {
        self.name.is_some() && self.path.as_os_str().as_encoded_bytes().ends_with(b"/")
    }

    fn is_left_alone(&self, seen: &PathInfo) -> bool {
        !self.force && seen.stat.is_some()
    }

    fn needs_content(&self, seen: &PathInfo) -> bool {
        let is_right = seen.link.is_none() && seen.checksum.as_ref() == Some(&self.source.sha1);
        !is_right && !self.is_left_alone(seen)
    }
}

#[derive(Clone)]
pub(crate) struct InstallState {
    file: FileState,
    diff: Option<Diff>,
    /// In check mode, an earlier task may have been about to make the folder.
    needs_folder: bool,
}

impl Resource for Install<'_> {
    type State = InstallState;
    type Step = FileChange;

    async fn observe(&self, context: &Context) -> Result<InstallState> {
        let host = &*context.host;
        let read = if self.force { SHA1 } else { Read::Nothing };
        let (path, name) = match self.name {
            Some(name) if self.makes_folder() => (self.path.join(name), None),
            name => (self.path.to_owned(), name),
        };
        let probe = Probe::new(&path, read)
            .or_inside(name)
            .owners(self.attributes)
            .content_unless(context.diff.then_some(&self.source.sha1));
        let mut seen = probe.run(host).await?.followed_if(self.follow);
        let content = seen.content.take();
        let mut diff = None;
        if context.diff && self.needs_content(&seen) {
            let old = seen.target();
            diff = Some(self.source.diff(&seen.path, old, content, host).await?);
        }
        let attributes = if self.is_left_alone(&seen) {
            &Attributes::default()
        } else {
            self.attributes
        };
        Ok(InstallState {
            file: FileState::new(seen, attributes, context).await?,
            diff,
            needs_folder: !self.makes_folder() && !context.is_check(),
        })
    }

    fn plan(&self, place: &InstallState) -> Result<Vec<FileChange>> {
        let file = &place.file;
        if !self.needs_content(&file.seen) {
            return file.adjustment();
        }
        if let (true, Some(folder)) = (place.needs_folder, file.seen.missing_folders()?.last()) {
            let message = format!("Destination directory {} does not exist", folder.display());
            return Err(Failure::new(message).remedy("create it first with `file`"));
        }
        let fresh = file.seen.planned(&file.seen.path, FileKind::File);
        let old = file.seen.stat.as_ref();
        let mut step = (self.source).replacement(old, fresh, &file.wanted, self.safeguards)?;
        let folders = file.new_folders(&file.wanted.with_mode(self.folder_mode.cloned()))?;
        step.operations.splice(0..0, folders);

        Ok(vec![step])
    }

    async fn apply(
        &self,
        step: &FileChange,
        place: InstallState,
        context: &Context,
    ) -> Result<Applied<InstallState>> {
        let applied = place.file.apply(step, context).await?;
        Ok(applied.map(|file| InstallState { file, ..place }))
    }

    fn pretend(&self, step: &FileChange, place: InstallState) -> InstallState {
        let file = place.file.pretend(step);
        InstallState { file, ..place }
    }

    fn describe(
        &self,
        before: &InstallState,
        steps: &[FileChange],
        after: &InstallState,
    ) -> Outcome {
        let (old, new) = (&before.file.seen, &after.file.seen);
        let mut outcome = after.file.outcome().with("dest", shown(&new.path));
        if self.is_left_alone(old) {
            return outcome;
        }
        if !steps.iter().any(FileChange::changes_content) {
            outcome = outcome.with("path", shown(&new.path));
        }
        outcome.diffs.extend(before.diff.clone());
        if old.stat.is_some() && !steps.is_empty() {
            (outcome.diffs).extend(attribute_diff(old.stat.as_ref(), new.stat.as_ref()));
        }
        outcome.with("checksum", self.source.sha1.as_str())
    }
}
