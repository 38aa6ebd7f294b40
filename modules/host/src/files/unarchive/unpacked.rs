//! The resource of `unarchive`: a folder that holds what an archive holds.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gatewright_api::{Applied, Context, Diff, Outcome, Resource, Result};

use super::staging::{Contents, Entry, Keep, Staging};
use crate::files::disk::{
    Algorithm, FileChange, FileKind, FileState, Operation, PathInfo, Stat, checksums, look_up,
    shown, stat_all,
};

pub(super) struct Unpacked<'a> {
    pub staging: &'a Staging<'a>,
    pub contents: &'a Contents,
    pub dest: &'a PathInfo,
}

#[derive(Clone)]
pub(super) struct DestinationState {
    dest: FileState,
    files: Arc<HashMap<PathBuf, Stat>>,
    /// Each file's SHA-1, and each link's text.
    holds: Arc<HashMap<PathBuf, PathBuf>>,
}

pub(super) enum Action {
    Unpack,
    Adjust(Box<FileChange>),
}

impl Resource for Unpacked<'_> {
    type State = DestinationState;
    type Step = Action;

    async fn observe(&self, context: &Context) -> Result<DestinationState> {
        let (host, entries) = (&*context.host, &self.contents.entries);
        let paths = |wanted: &dyn Fn(&Stat) -> bool| -> Vec<&Path> {
            let stats = entries.iter().map(|entry| &entry.stat);
            stats
                .filter(|new| wanted(new))
                .map(|new| &*new.path)
                .collect()
        };
        let (folders, others) = (paths(&Stat::is_folder), paths(&|new| !new.is_folder()));
        // A link may stand in for a folder.
        let (mut files, others) = tokio::try_join!(
            stat_all(host, &folders, true),
            stat_all(host, &others, false)
        )?;
        files.extend(others);
        let alike = |kind| {
            let is_alike = |old: &Stat, new: &Stat| (old.kind, old.size) == (kind, new.size);
            paths(&|new| {
                new.kind == kind && files.get(&new.path).is_some_and(|old| is_alike(old, new))
            })
        };
        let (links, plain_files) = (alike(FileKind::Link), alike(FileKind::File));
        let existing = Vec::from_iter(files.values());
        let attributes = &self.staging.args.attributes;
        let (mut holds, sums, dest) = tokio::try_join!(
            look_up(host, "link", &links),
            checksums(host, &plain_files, Algorithm::Sha1),
            FileState::among(self.dest.clone(), &existing, attributes, context),
        )?;
        holds.extend(sums.into_iter().map(|(path, sum)| (path, sum.into())));
        Ok(DestinationState {
            dest,
            files: Arc::new(files),
            holds: Arc::new(holds),
        })
    }

    fn plan(&self, current: &DestinationState) -> Result<Vec<Action>> {
        let entries = &self.contents.entries;
        let unpacks = entries.iter().any(|entry| self.is_stale(entry, current));
        let mut operations = Vec::new();
        // The innermost first: a folder's mode may shut us out of it.
        for entry in entries.iter().rev() {
            operations.extend(self.adjustment(entry, current, unpacks)?);
        }
        let adjustments = FileChange::plan(operations, current.dest.seen.stat.clone());
        let adjustments = adjustments.into_iter().map(Box::new).map(Action::Adjust);
        Ok(unpacks
            .then_some(Action::Unpack)
            .into_iter()
            .chain(adjustments)
            .collect())
    }

    async fn apply(
        &self,
        step: &Action,
        current: DestinationState,
        context: &Context,
    ) -> Result<Applied<DestinationState>> {
        let Action::Adjust(step) = step else {
            self.staging.merge(context).await?;
            return Ok(Applied::Done(current));
        };
        let applied = current.dest.apply(step, context).await?;
        Ok(applied.map(|dest| DestinationState { dest, ..current }))
    }

    fn pretend(&self, _: &Action, current: DestinationState) -> DestinationState {
        current
    }

    fn describe(
        &self,
        before: &DestinationState,
        steps: &[Action],
        after: &DestinationState,
    ) -> Outcome {
        let outcome = after.dest.outcome();
        if steps.is_empty() {
            return outcome;
        }
        let line = |entry: &Entry| {
            let is_adjusted = || {
                self.adjustment(entry, before, false)
                    .is_ok_and(|all| !all.is_empty())
            };
            let sign = match before.files.get(&entry.stat.path) {
                None => '+',
                Some(_) if self.is_stale(entry, before) || is_adjusted() => '~',
                Some(_) => return None,
            };
            Some(format!("{sign} {}", entry.stat.path.display()))
        };
        outcome.diff(Diff::Lines {
            subject: shown(self.staging.dest),
            lines: self.contents.entries.iter().filter_map(line).collect(),
        })
    }
}

impl Unpacked<'_> {
    fn is_kept(&self, old: &Stat, new: &Stat) -> bool {
        match self.staging.args.keep() {
            _ if old.is_folder() && new.is_folder() => true,
            Keep::None => false,
            Keep::Newer => old.modified >= new.modified,
            Keep::All => true,
        }
    }

    fn is_stale(&self, entry: &Entry, current: &DestinationState) -> bool {
        let new = &entry.stat;
        current.files.get(&new.path).is_none_or(|old| {
            let has_time = new.kind == FileKind::File && self.contents.sets_times;
            let is_same = old.kind == new.kind
                && current.holds.get(&new.path) == entry.holds.as_ref()
                && (!has_time || old.modified.seconds == new.modified.seconds);
            !is_same && !self.is_kept(old, new)
        })
    }

    /// A program that the task gives to another owner or group loses its setuid and setgid bits.
    fn archived_mode(&self, new: &Stat, current: &DestinationState) -> u32 {
        let is_given_away = current.dest.wanted.changes_owner_of(new);
        match new.kind {
            FileKind::File if is_given_away && new.mode & 0o010 != 0 => new.mode & !0o6000,
            FileKind::File if is_given_away => new.mode & !0o4000,
            _ => new.mode,
        }
    }

    /// Gives an entry the archive's owner and mode, where the task names none, and the task's.
    fn adjustment(
        &self,
        entry: &Entry,
        current: &DestinationState,
        unpacks: bool,
    ) -> Result<Vec<Operation>> {
        let (new, given) = (&entry.stat, &self.staging.args.attributes);
        let old = current.files.get(&new.path);
        let staying = old.filter(|old| !unpacks || self.is_kept(old, new));
        let mut file = staying.unwrap_or(new).clone();
        if entry.is_implied && new.path.parent() != Some(self.staging.dest) {
            return Ok(Vec::new());
        }
        if file.is_folder() {
            file.path.push(".");
        }
        if staying.is_none() {
            // The folder that it was unpacked in may have given it another group and mode.
            file.is_planned = self
                .dest
                .stat
                .as_ref()
                .is_some_and(|dest| dest.mode & 0o2000 != 0);
            file.mode |= if file.is_folder() { 0o700 } else { 0 };
        }
        let mut operations = Vec::new();
        let is_left_alone = staying.is_some() && self.staging.args.keep() != Keep::None;
        if !entry.is_implied && !is_left_alone {
            let archived = |given: &Option<String>, new: u32, old: u32| {
                (self.contents.sets_owners && given.is_none() && new != old).then_some(new)
            };
            let uid = archived(&given.owner, new.uid, file.uid);
            let gid = archived(&given.group, new.gid, file.gid);
            operations.extend(uid.or(gid).map(|_| Operation::Owner(uid, gid)));
            let inherited = if file.is_folder() {
                file.mode & 0o2000
            } else {
                0
            };
            let mode = self.archived_mode(new, current) | inherited;
            if given.mode.is_none() && file.kind != FileKind::Link && file.mode != mode {
                operations.push(Operation::Mode(mode));
            }
        }
        operations.extend(current.dest.wanted.for_selected(&mut file)?);
        Ok(Operation::on(&file.path, operations))
    }
}
