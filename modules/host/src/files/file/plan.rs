//! The `file` module's resource.

use std::path::PathBuf;

use gatewright_api::{Applied, Context, Diff, Failure, Outcome, Resource, Result};

use super::times::Times;
use super::{Args, State, recurse};
use crate::files::disk::{
    Attributes, FileState, Kind, Operation, Read, Seen, Stat, Step, attribute_changes,
    attribute_diff, observe, shown,
};

pub(super) struct Node {
    pub args: Args,
    pub path: PathBuf,
    pub src: Option<PathBuf>,
    pub times: Times,
    pub shows_diff: bool,
    pub is_check: bool,
}

#[derive(Clone)]
pub(super) struct Found {
    /// The given state or, without one, that of what is there.
    pub state: State,
    pub file: FileState,
    /// What a link is to lead to, if that exists.
    pub source: Option<Stat>,
    below: Vec<Stat>,
}

impl Resource for Node {
    type State = Found;
    type Step = Step;

    async fn observe(&self, context: &Context) -> Result<Found> {
        let host = &*context.host;
        let mut seen = observe(host, &self.path, Read::Nothing).await?;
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
        Ok(Found {
            state,
            file: FileState::among(seen, &others, attributes, context).await?,
            source,
            below,
        })
    }

    fn plan(&self, found: &Found) -> Result<Vec<Step>> {
        let seen = &found.file.seen;
        let path = seen.path.display();
        match (found.state, &seen.stat) {
            (State::Absent, None) => Ok(Vec::new()),
            (State::Absent, Some(_)) => self.removal(),
            (State::Link, _) => self.symbolic_link(found),
            (State::Hard, _) => self.hard_link(found),
            (State::Directory, None) => self.creation(Kind::Folder, found),
            (State::Touch, None) => self.creation(Kind::File, found),
            (State::Directory, Some(old)) if !old.is_folder() => {
                let message = format!("{path} already exists as a {}", old.state());
                Err(Failure::new(message).remedy("remove it first, with `state: absent`"))
            }
            (State::File, None) => Err(Failure::new(format!("file ({path}) is absent"))
                .remedy("`state: touch` creates a file")
                .with("state", "absent")),
            (State::File, Some(old)) if matches!(old.kind, Kind::Folder | Kind::Link) => {
                let message = format!("file ({path}) is a {}", old.state());
                Err(Failure::new(message).remedy("correct `state`, or leave it out"))
            }
            (_, Some(old)) => {
                let mut file = old.clone();
                let mut operations = self.adjust(&mut file, found)?;
                for inner in &found.below {
                    operations.extend(self.adjust(&mut inner.clone(), found)?);
                }
                Ok(Step::plan(operations, Some(file)))
            }
        }
    }

    async fn apply(&self, step: &Step, found: Found, context: &Context) -> Result<Applied<Found>> {
        let applied = found.file.apply(step, context).await?;
        Ok(applied.map(|file| Found { file, ..found }))
    }

    fn pretend(&self, step: &Step, found: Found) -> Found {
        let file = found.file.pretend(step);
        Found { file, ..found }
    }

    fn describe(&self, before: &Found, steps: &[Step], after: &Found) -> Outcome {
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

impl Node {
    fn state(&self, seen: &Seen) -> Result<State> {
        let state = self.args.state.unwrap_or(match &seen.stat {
            Some(old) if old.is_folder() => State::Directory,
            Some(old) if old.kind == Kind::Link => State::Link,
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

    fn removal(&self) -> Result<Vec<Step>> {
        // With a slash after a link's name, `rm` would empty the folder that it leads to.
        let path: PathBuf = self.path.components().collect();
        if path.file_name().is_none() {
            let message = format!("refusing to remove {}", self.path.display());
            return Err(Failure::new(message).remedy("check the variables in `path`"));
        }
        Ok(Step::plan(vec![Operation::Remove(path)], None))
    }

    fn creation(&self, kind: Kind, found: &Found) -> Result<Vec<Step>> {
        let (seen, wanted) = (&found.file.seen, &found.file.wanted);
        let path = seen.path.clone();
        let mut file = seen.planned(&path, kind);
        let mut operations = match kind {
            Kind::Folder => [
                found.file.new_folders(wanted)?,
                vec![Operation::Folder(path)],
            ]
            .concat(),
            _ => vec![Operation::Create(path)],
        };
        operations.extend(self.times.for_selected(&file));
        operations.extend(wanted.for_selected(&mut file)?);
        Ok(Step::plan(operations, Some(file)))
    }

    /// The operations that give an existing file its attributes and times.
    pub(super) fn adjust(&self, file: &mut Stat, found: &Found) -> Result<Vec<Operation>> {
        let mut operations = self.times.for_selected(file);
        operations.extend(found.file.wanted.for_selected(file)?);
        Ok(Operation::on(&file.path, operations))
    }

    fn link_diff(&self, before: &Found) -> Option<Diff> {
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
