//! The `file` module's resource.

use std::path::PathBuf;

use gatewright_api::{Applied, Context, Diff, Failure, Outcome, Resource, Result};

use super::times::Times;
use super::{Args, State, recurse};
use crate::files::disk::{
    Attributes, FileChange, FileKind, FileState, Operation, PathInfo, Probe, Read, Stat,
    attribute_changes, attribute_diff, observe, shown,
};

pub(super) struct ManagedPath {
    pub args: Args,
    pub path: PathBuf,
    pub src: Option<PathBuf>,
    pub times: Times,
    pub shows_diff: bool,
    pub is_check: bool,
}

#[derive(Clone)]
pub(super) struct PathState {
    /// The given state or, without one, that of what is there.
    pub state: State,
    pub file: FileState,
    /// What a link is to lead to, if that exists.
    pub source: Option<Stat>,
    below: Vec<Stat>,
}

impl Resource for ManagedPath {
    type State = PathState;
    type Step = FileChange;

    async fn observe(&self, context: &Context) -> Result<PathState> {
        let host = &*context.host;
        let probe = Probe::new(&self.path, Read::Nothing).owners(&self.args.attributes);
        let mut seen = probe.run(host).await?;
        let state = self.state(&seen)?;
        if let (State::Hard, Some(src)) = (state, &self.src)
            && seen.target().is_some_and(Stat::is_folder)
        {
            let inside = self.path.join(src.file_name().unwrap_or_default());
            seen = observe(host, &inside, Read::Nothing).await?;
        }
        let source = self.link_source(state, &seen, host).await?;
        let is_about_target = matches!(state, State::File | State::Directory | State::Touch);
        let seen = seen.followed_if(self.args.follow && is_about_target);
        let below = match seen.stat.as_ref().filter(|stat| stat.is_folder()) {
            Some(folder) if self.args.recurse => {
                recurse::below(folder, self.args.follow, host).await?
            }
            _ => Vec::new(),
        };
        let attributes = match state {
            State::Absent => &Attributes::default(),
            _ => &self.args.attributes,
        };
        let others: Vec<_> = below.iter().chain(&source).collect();
        Ok(PathState {
            state,
            file: FileState::among(seen, &others, attributes, context).await?,
            source,
            below,
        })
    }

    fn plan(&self, current: &PathState) -> Result<Vec<FileChange>> {
        let seen = &current.file.seen;
        let path = seen.path.display();
        match (current.state, &seen.stat) {
            (State::Absent, None) => Ok(Vec::new()),
            (State::Absent, Some(_)) => self.removal(),
            (State::Link, _) => self.symbolic_link(current),
            (State::Hard, _) => self.hard_link(current),
            (State::Directory, None) => self.creation(FileKind::Folder, current),
            (State::Touch, None) => self.creation(FileKind::File, current),
            (State::Directory, Some(old)) if !old.is_folder() => {
                let message = format!("{path} already exists as a {}", old.state());
                Err(Failure::new(message).remedy("remove it first, with `state: absent`"))
            }
            (State::File, None) => Err(Failure::new(format!("file ({path}) is absent"))
                .remedy("`state: touch` creates a file")
                .with("state", "absent")),
            (State::File, Some(old)) if matches!(old.kind, FileKind::Folder | FileKind::Link) => {
                let message = format!("file ({path}) is a {}", old.state());
                Err(Failure::new(message).remedy("correct `state`, or leave it out"))
            }
            (_, Some(old)) => {
                let mut file = old.clone();
                let mut operations = self.adjust(&mut file, current)?;
                for inner in &current.below {
                    operations.extend(self.adjust(&mut inner.clone(), current)?);
                }
                Ok(FileChange::plan(operations, Some(file)))
            }
        }
    }

    async fn apply(
        &self,
        step: &FileChange,
        current: PathState,
        context: &Context,
    ) -> Result<Applied<PathState>> {
        let applied = current.file.apply(step, context).await?;
        Ok(applied.map(|file| PathState { file, ..current }))
    }

    fn pretend(&self, step: &FileChange, current: PathState) -> PathState {
        let file = current.file.pretend(step);
        PathState { file, ..current }
    }

    fn describe(&self, before: &PathState, steps: &[FileChange], after: &PathState) -> Outcome {
        let (old, new) = (&before.file.seen, &after.file.seen);
        let mut outcome = after.file.outcome();
        outcome = match after.state {
            State::Absent => outcome
                .with("path", shown(&self.path))
                .with("state", "absent"),
            State::File | State::Directory => outcome.with("path", shown(&new.path)),
            State::Touch => outcome.with("dest", shown(&self.path)),
            State::Link | State::Hard => {
                let src = self
                    .src
                    .as_ref()
                    .or(old.link.as_ref().map(|link| &link.text));
                let outcome = outcome.with("dest", shown(&new.path));
                outcome.with("src", src.map(|src| shown(src)))
            }
        };
        outcome.warnings.extend(self.link_warning(before));
        if self.shows_diff && !steps.is_empty() {
            (outcome.diffs).extend(attribute_diff(old.stat.as_ref(), new.stat.as_ref()));
            outcome.diffs.extend(self.link_diff(before));
        }
        let changes = attribute_changes(&shown(&new.path), old.stat.as_ref(), new.stat.as_ref());
        outcome.with("diff", changes)
    }
}

impl ManagedPath {
    fn state(&self, seen: &PathInfo) -> Result<State> {
        let state = self.args.state.unwrap_or(match &seen.stat {
            Some(old) if old.is_folder() => State::Directory,
            Some(old) if old.kind == FileKind::Link => State::Link,
            Some(old) if old.links > 1 => State::Hard,
            None if self.args.recurse => State::Directory,
            _ => State::File,
        });
        if self.args.recurse && state != State::Directory {
            let message = "recurse option requires state to be 'directory'";
            return Err(Failure::new(message).parameter("recurse"));
        }
        if self.src.is_some() && !matches!(state, State::Link | State::Hard) {
            let message = "src option requires state to be 'link' or 'hard'";
            return Err(Failure::new(message).parameter("src"));
        }
        Ok(state)
    }

    fn removal(&self) -> Result<Vec<FileChange>> {
        // With a slash after a link's name, `rm` would empty the folder that it leads to.
        let path: PathBuf = self.path.components().collect();
        if path.file_name().is_none() {
            let message = format!("refusing to remove {}", self.path.display());
            return Err(Failure::new(message).remedy("check the variables in `path`"));
        }
        Ok(FileChange::plan(vec![Operation::Remove(path)], None))
    }

    fn creation(&self, kind: FileKind, current: &PathState) -> Result<Vec<FileChange>> {
        let (seen, wanted) = (&current.file.seen, &current.file.wanted);
        let path = seen.path.clone();
        let mut file = seen.planned(&path, kind);
        let mut operations = match kind {
            FileKind::Folder => [
                current.file.new_folders(wanted)?,
                vec![Operation::Folder(path)],
            ]
            .concat(),
            _ => vec![Operation::Create(path)],
        };
        operations.extend(self.times.for_selected(&file));
        operations.extend(wanted.for_selected(&mut file)?);
        Ok(FileChange::plan(operations, Some(file)))
    }

    /// The operations that give an existing file its attributes and times.
    pub(super) fn adjust(&self, file: &mut Stat, current: &PathState) -> Result<Vec<Operation>> {
        let mut operations = self.times.for_selected(file);
        operations.extend(current.file.wanted.for_selected(file)?);
        Ok(Operation::on(&file.path, operations))
    }

    fn link_diff(&self, before: &PathState) -> Option<Diff> {
        let seen = &before.file.seen;
        let line = |text: &PathBuf| format!("src: {}\n", text.display());
        let old = seen.link.as_ref().map(|link| line(&link.text));
        let new = line(self.src.as_ref()?);
        (old.as_ref() != Some(&new)).then(|| Diff::Text {
            subject: shown(&seen.path),
            before: old.unwrap_or_default(),
            after: new,
        })
    }
}
