//! The resource of `unarchive`: a folder that holds what an archive holds.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gatewright_api::{Applied, Context, Diff, Outcome, Resource, Result};

use super::staging::{Contents, Entry, Keep, Staging};
use crate::files::disk::{
    Algorithm, FileState, Kind, Operation, Seen, Stat, Step, checksums, look_up, shown, stat_all,
};

pub(super) struct Unpacked<'a> {
    pub staging: &'a Staging<'a>,
    pub contents: &'a Contents,
    pub dest: &'a Seen,
}

#[derive(Clone)]
pub(super) struct Found {
    dest: FileState,
    files: Arc<HashMap<PathBuf, Stat>>,
    /// Each file's SHA-1, and each link's text.
    holds: Arc<HashMap<PathBuf, PathBuf>>,
}

pub(super) enum Action {
    Unpack,
    Adjust(Box<Step>),
}

impl Resource for Unpacked<'_> {
    type State = Found;
    type Step = Action;

    async fn observe(&self, context: &Context) -> Result<Found> {
        let (host, entries) = (&*context.host, &self.contents.entries);
        let paths = |wanted: &dyn Fn(&Stat) -> bool| -> Vec<&Path> {
            let stats = entries.iter().map(|entry| &entry.stat);
            stats
                .filter(|new| wanted(new))
                .map(|new| &*new.path)
                .collect()
        };
        // A link may stand in for a folder.
        let mut files = stat_all(host, &paths(&Stat::is_folder), true).await?;
        files.extend(stat_all(host, &paths(&|new| !new.is_folder()), false).await?);
        let alike = |kind| {
            let is_alike = |old: &Stat, new: &Stat| (old.kind, old.size) == (kind, new.size);
            paths(&|new| {
                new.kind == kind && files.get(&new.path).is_some_and(|old| is_alike(old, new))
            })
        };
        let mut holds = look_up(host, "link", &alike(Kind::Link)).await?;
        let sums = checksums(host, &alike(Kind::File), Algorithm::Sha1).await?;
        holds.extend(sums.into_iter().map(|(path, sum)| (path, sum.into())));
        let (others, attributes) = (
            Vec::from_iter(files.values()),
            &self.staging.args.attributes,
        );
        Ok(Found {
            dest: FileState::among(self.dest.clone(), &others, attributes, context).await?,
            files: Arc::new(files),
            holds: Arc::new(holds),
        })
    }

    fn plan(&self, found: &Found) -> Result<Vec<Action>> {
        let entries = &self.contents.entries;
        let unpacks = entries.iter().any(|entry| self.is_stale(entry, found));
        let mut operations = Vec::new();
        // The innermost first: a folder's mode may shut us out of it.
        for entry in entries.iter().rev() {
            operations.extend(self.adjustment(entry, found, unpacks)?);
        }
        let adjustments = Step::plan(operations, found.dest.seen.stat.clone());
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
        found: Found,
        context: &Context,
    ) -> Result<Applied<Found>> {
        let Action::Adjust(step) = step else {
            self.staging.merge(context).await?;
            return Ok(Applied::Done(found));
        };
        let applied = found.dest.apply(step, context).await?;
        Ok(applied.map(|dest| Found { dest, ..found }))
    }

    fn pretend(&self, _: &Action, found: Found) -> Found {
        found
    }

    fn describe(&self, before: &Found, steps: &[Action], after: &Found) -> Outcome {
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

    fn is_stale(&self, entry: &Entry, found: &Found) -> bool {
        let new = &entry.stat;
        found.files.get(&new.path).is_none_or(|old| {
            let has_time = new.kind == Kind::File && self.contents.sets_times;
            let is_same = old.kind == new.kind
                && found.holds.get(&new.path) == entry.holds.as_ref()
                && (!has_time || old.modified.seconds == new.modified.seconds);
            !is_same && !self.is_kept(old, new)
        })
    }

    /// A program that the task gives to another owner or group loses its setuid and setgid bits.
    fn archived_mode(&self, new: &Stat, found: &Found) -> u32 {
        let is_given_away = found.dest.wanted.changes_owner_of(new);
        match new.kind {
            Kind::File if is_given_away && new.mode & 0o010 != 0 => new.mode & !0o6000,
            Kind::File if is_given_away => new.mode & !0o4000,
            _ => new.mode,
        }
    }

    /// Gives an entry the archive's owner and mode, where the task names none, and the task's.
    fn adjustment(&self, entry: &Entry, found: &Found, unpacks: bool) -> Result<Vec<Operation>> {
        let (new, given) = (&entry.stat, &self.staging.args.attributes);
        let old = found.files.get(&new.path);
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
        let is_spared = staying.is_some() && self.staging.args.keep() != Keep::None;
        if !entry.is_implied && !is_spared {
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
            let mode = self.archived_mode(new, found) | inherited;
            if given.mode.is_none() && file.kind != Kind::Link && file.mode != mode {
                operations.push(Operation::Mode(mode));
            }
        }
        operations.extend(found.dest.wanted.for_selected(&mut file)?);
        Ok(Operation::on(&file.path, operations))
    }
}
