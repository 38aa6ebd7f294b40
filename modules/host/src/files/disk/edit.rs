//! Converges a text file through a pure function of its content.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use gatewright_api::{
    Applied, Context, Failure, Fields, Outcome, Resource, Result, pipeline, reconcile,
};
use parking_lot::Mutex;
use serde_json::Value as Json;
use tokio::sync::OwnedMutexGuard;

use super::diff::content_diff;
use super::{
    Attributes, FileChange, FileState, Operation, PathInfo, Payload, Probe, Read, Safeguards,
    Wanted, attribute_diff,
};

/// The largest file that is edited or read into memory.
pub(crate) const TEXT_LIMIT: u64 = 64 << 20;

pub(crate) struct TextFile<'a> {
    pub path: &'a Path,
    pub attributes: &'a Attributes,
    pub safeguards: &'a Safeguards,
    /// Whether a link is written through. Otherwise a file takes its place.
    pub follow: bool,
}

/// What a file should be.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Edit {
    /// `None` removes the file, or leaves it absent.
    pub content: Option<Vec<u8>>,
    /// Return values.
    pub fields: Fields,
}

impl Edit {
    pub(crate) fn to(content: impl Into<Option<Vec<u8>>>) -> Self {
        Self {
            content: content.into(),
            fields: Fields::new(),
        }
    }

    pub(crate) fn with(mut self, name: &str, value: impl Into<Json>) -> Self {
        self.fields.insert(name.to_owned(), value.into());
        self
    }
}

impl TextFile<'_> {
    /// Gives the file the content that `edit` makes of the present one (`None`: there is no file),
    /// and its attributes. Missing folders are made. The outcome has the edit's return values,
    /// `backup_file` and the diffs.
    pub(crate) async fn converge(
        &self,
        context: &Context,
        edit: impl Fn(Option<&[u8]>) -> Result<Edit> + Sync,
    ) -> Result<Outcome> {
        self.converge_and_describe(context, edit, false).await
    }

    /// [`TextFile::converge`], optionally with the file's owner, mode and size as return values.
    pub(crate) async fn converge_and_describe(
        &self,
        context: &Context,
        edit: impl Fn(Option<&[u8]>) -> Result<Edit> + Sync,
        describes_file: bool,
    ) -> Result<Outcome> {
        let editing = Editing {
            describes_file,
            ..self.editing(context, edit).await?
        };
        reconcile(&editing, context).await
    }

    /// The resource of [`TextFile::converge`], for a module that makes it a part of its own.
    pub(crate) async fn editing<F>(&self, context: &Context, edit: F) -> Result<Editing<'_, F>> {
        let mutex = context.run.shared::<FileLocks>().of(context, self.path);
        Ok(Editing {
            file: self,
            edit,
            describes_file: false,
            shows_diff: context.diff,
            _lock: pipeline::lock(&*context.host, mutex).await?,
        })
    }
}

/// Hosts that delegate edits of one file to one machine take turns, so that none is lost.
#[derive(Default)]
struct FileLocks(Mutex<HashMap<(String, PathBuf), Weak<FileLock>>>);
type FileLock = tokio::sync::Mutex<()>;

impl FileLocks {
    fn of(&self, context: &Context, path: &Path) -> Arc<FileLock> {
        let mut locks = self.0.lock();
        locks.retain(|_, lock| lock.strong_count() > 0);
        let key = (context.host.identity().to_owned(), path.to_owned());
        let entry = locks.entry(key).or_default();
        let lock = entry.upgrade().unwrap_or_default();
        *entry = Arc::downgrade(&lock);
        lock
    }
}

pub(crate) struct Editing<'a, F> {
    file: &'a TextFile<'a>,
    edit: F,
    describes_file: bool,
    shows_diff: bool,
    _lock: Arc<OwnedMutexGuard<()>>,
}

impl<F: Fn(Option<&[u8]>) -> Result<Edit> + Sync> Resource for Editing<'_, F> {
    type State = (FileState, Arc<Edit>);
    type Step = FileChange;

    async fn observe(&self, context: &Context) -> Result<Self::State> {
        let probe = Probe::new(self.file.path, Read::Content(TEXT_LIMIT));
        let seen = probe
            .owners(self.file.attributes)
            .run(&*context.host)
            .await?;
        if seen.target().is_some() {
            let with_code = |failure: Failure| failure.with("rc", 256);
            seen.readable_file().map_err(with_code)?;
        }
        let edit = (self.edit)(seen.content.as_deref())?;
        let is_rewritten = edit.content.as_deref() != seen.content.as_deref();
        let seen = seen.followed_if(self.file.follow || !is_rewritten);
        let attributes = match edit.content {
            Some(_) => self.file.attributes,
            None => &Attributes::default(),
        };
        let state = FileState::new(seen, attributes, context).await?;
        Ok((state, Arc::new(edit)))
    }

    fn plan(&self, (state, edit): &Self::State) -> Result<Vec<FileChange>> {
        let seen = &state.seen;
        if edit.content.as_deref() == seen.content.as_deref() {
            return state.adjustment();
        }
        let Some(content) = edit.content.as_deref() else {
            let backup = self.file.safeguards.backup;
            let backup = backup.then(|| Operation::Backup(seen.path.clone()));
            let removal = Operation::Remove(seen.path.clone());
            let operations = [Some(unchanged(seen)), backup, Some(removal)];
            return Ok(FileChange::plan(
                operations.into_iter().flatten().collect(),
                None,
            ));
        };
        let mut step = state.replacement(Payload::Bytes(content.into()), self.file.safeguards)?;
        let is_visible = |one: &Operation| matches!(one, Operation::Backup(_) | Operation::Commit);
        let first_visible = step.operations.iter().position(is_visible);
        (step.operations).insert(first_visible.unwrap_or_default(), unchanged(seen));
        (step.operations).splice(0..0, state.new_folders(&Wanted::default())?);
        Ok(vec![step])
    }

    async fn apply(
        &self,
        step: &FileChange,
        (state, edit): Self::State,
        context: &Context,
    ) -> Result<Applied<Self::State>> {
        Ok(state.apply(step, context).await?.map(|state| (state, edit)))
    }

    fn pretend(&self, step: &FileChange, (state, edit): Self::State) -> Self::State {
        (state.pretend(step), edit)
    }

    fn describe(&self, before: &Self::State, steps: &[FileChange], after: &Self::State) -> Outcome {
        let (before, (after, edit)) = (&before.0.seen, after);
        let mut outcome = if self.describes_file {
            after.outcome()
        } else {
            after.brief_outcome()
        };
        outcome.fields.extend(edit.fields.clone());
        let is_rewritten = steps.iter().any(FileChange::changes_content);
        if self.shows_diff && is_rewritten {
            let old = before.content.as_deref().unwrap_or_default();
            let new = edit.content.as_deref().unwrap_or_default();
            outcome = outcome.diff(content_diff(self.file.path, Some(old), Some(new)));
        }
        if let (true, Some(old), Some(new)) = (self.shows_diff, &before.stat, &after.seen.stat) {
            outcome.diffs.extend(attribute_diff(Some(old), Some(new)));
        }
        if !steps.is_empty() && !is_rewritten && outcome.fields.get("msg") == Some(&"".into()) {
            outcome = outcome.with("msg", "ownership, perms or SE linux context changed");
        }
        outcome
    }
}

/// An edit holds only for the version that it was made from.
fn unchanged(seen: &PathInfo) -> Operation {
    let version = (seen.stat.as_ref()).map(|file| (file.inode, file.size, file.modified.seconds));
    Operation::Expect(seen.path.clone(), version)
}
