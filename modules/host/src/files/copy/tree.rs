//! Converges a tree of files, in a number of round trips that grows only with its bulk.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use gatewright_api::{Applied, Context, Diff, Failure, Outcome, Resource, Result};

use super::Args;
use super::sources::{Content, Item};
use crate::files::disk::{
    Algorithm, FileState, Kind, Mode, Operation, Read, Source, Stat, Step, Wanted, checksums,
    look_up, observe, stat_all,
};

pub(super) struct Tree<'a> {
    pub args: &'a Args,
    pub root: &'a Path,
    pub items: &'a [Item],
}

#[derive(Clone)]
pub(super) struct Found {
    root: FileState,
    /// By an item's path. Where a link is followed, the `Stat` has the path that it leads to.
    files: HashMap<PathBuf, Stat>,
    sums: HashMap<PathBuf, String>,
    links: HashMap<PathBuf, PathBuf>,
    diffs: Vec<Diff>,
}

impl Resource for Tree<'_> {
    type State = Found;
    type Step = Step;

    async fn observe(&self, context: &Context) -> Result<Found> {
        let host = &*context.host;
        let seen = observe(host, self.root, Read::Nothing).await?;
        let files = match seen.stat {
            Some(_) => self.existing(context).await?,
            None => HashMap::new(),
        };
        let (mut same_size, mut links) = (Vec::new(), Vec::new());
        for item in self.items {
            match (&item.content, files.get(&item.path)) {
                (Content::File(source), Some(old))
                    if old.kind == Kind::File && old.size == source.size =>
                {
                    same_size.push(item.path.as_path());
                }
                (Content::Link(_), Some(old)) if old.kind == Kind::Link => links.push(&*item.path),
                _ => {}
            }
        }
        let others: Vec<_> = files.values().collect();
        let mut found = Found {
            root: FileState::among(seen, &others, &self.args.attributes, context).await?,
            sums: checksums(host, &same_size, Algorithm::Sha1).await?,
            links: look_up(host, "link", &links).await?,
            files,
            diffs: Vec::new(),
        };
        for item in self.items.iter().filter(|_| context.diff) {
            if let Content::File(source) = &item.content
                && self.needs_content(&item.path, source, &found)
            {
                let diff = source
                    .diff(&item.path, found.files.get(&item.path), host)
                    .await?;
                found.diffs.push(diff);
            }
        }
        Ok(found)
    }

    fn plan(&self, found: &Found) -> Result<Vec<Step>> {
        let root = &found.root;
        let folders = root.wanted.with_mode(self.args.directory_mode.clone());
        let mut operations = root.new_folders(&folders)?;
        for item in self.items {
            operations.extend(match &item.content {
                Content::Folder => self.folder(item, found)?,
                Content::File(source) => self.file(item, source, found)?,
                Content::Link(text) => self.link(item, text, found)?,
            });
        }
        Ok(Step::plan(operations, None))
    }

    async fn apply(&self, step: &Step, found: Found, context: &Context) -> Result<Applied<Found>> {
        let applied = found.root.apply(step, context).await?;
        Ok(applied.map(|root| Found { root, ..found }))
    }

    fn pretend(&self, _: &Step, found: Found) -> Found {
        found
    }

    fn describe(&self, before: &Found, _: &[Step], _: &Found) -> Outcome {
        Outcome {
            diffs: before.diffs.clone(),
            warnings: before.root.wanted.warnings.clone(),
            ..Outcome::ok()
        }
    }
}

impl Tree<'_> {
    async fn existing(&self, context: &Context) -> Result<HashMap<PathBuf, Stat>> {
        let host = &*context.host;
        let paths: Vec<_> = self.items.iter().map(|item| &*item.path).collect();
        let mut files = stat_all(host, &paths, false).await?;
        for item in self.items {
            let follows = match item.content {
                Content::Folder => true,
                Content::File(_) => self.args.follow,
                Content::Link(_) => false,
            };
            if let Some(link) = files.get_mut(&item.path)
                && follows
                && link.kind == Kind::Link
                && let Some(target) = observe(host, &item.path, Read::Nothing).await?.target()
            {
                *link = target.clone();
            }
        }
        Ok(files)
    }

    fn needs_content(&self, path: &Path, source: &Source, found: &Found) -> bool {
        let is_right = found.sums.get(path) == Some(&source.sha1);
        !is_right && (self.args.force || !found.files.contains_key(path))
    }

    /// With no mode given, a new copy of something on the host has that thing's mode.
    fn wanted(&self, mode: Option<&Mode>, item: &Item, found: &Found) -> Wanted {
        let is_new = !found.files.contains_key(&item.path);
        let source_mode = item.source_mode.map(Mode::Exact);
        found.root.wanted.with_mode(match mode {
            Some(Mode::Preserve) => source_mode,
            None if is_new && self.args.remote_src => source_mode,
            mode => mode.cloned(),
        })
    }

    /// Which mode goes where follows Ansible, so that neither undoes the other's work.
    fn folder(&self, item: &Item, found: &Found) -> Result<Vec<Operation>> {
        let (args, old) = (self.args, found.files.get(&item.path));
        let is_root = item.path == self.root;
        let mode = match &args.attributes.mode {
            Some(mode) if args.remote_src && is_root && *mode != Mode::Preserve => Some(mode),
            _ if args.remote_src && old.is_some() => None,
            _ => args.directory_mode.as_ref(),
        };
        let wanted = self.wanted(mode, item, found);
        match old {
            None => {
                let mut planned = found.root.seen.planned(&item.path, Kind::Folder);
                let made = Operation::Folder(item.path.clone());
                Ok([vec![made], wanted.for_selected(&mut planned)?].concat())
            }
            Some(old) if !old.is_folder() => Err(in_the_way(old, "a directory")),
            Some(_) if is_root && !args.remote_src => Ok(Vec::new()),
            Some(old) => wanted.adjust(&mut old.clone()),
        }
    }

    fn file(&self, item: &Item, source: &Source, found: &Found) -> Result<Vec<Operation>> {
        let mode = self.args.attributes.mode.as_ref();
        let mode = mode.filter(|mode| !self.args.remote_src || **mode == Mode::Preserve);
        let wanted = self.wanted(mode, item, found);
        let old = found.files.get(&item.path);
        if self.needs_content(&item.path, source, found) {
            let place = old.map_or(&item.path, |old| &old.path);
            let fresh = found.root.seen.planned(place, Kind::File);
            return Ok(source
                .replacement(old, fresh, &wanted, &self.args.safeguards)?
                .operations);
        }
        match old {
            Some(old) if self.args.force => wanted.adjust(&mut old.clone()),
            _ => Ok(Vec::new()),
        }
    }

    fn link(&self, item: &Item, text: &Path, found: &Found) -> Result<Vec<Operation>> {
        let wanted = found.root.wanted.with_mode(None);
        let is_right = |old: &PathBuf| old.as_os_str() == text.as_os_str();
        match found.files.get(&item.path) {
            Some(_) if !self.args.force => Ok(Vec::new()),
            Some(old) if old.is_folder() => Err(in_the_way(old, "a link")),
            Some(old) if found.links.get(&item.path).is_some_and(is_right) => {
                wanted.adjust(&mut old.clone())
            }
            _ => {
                let mut planned = found.root.seen.planned(&item.path, Kind::Link);
                let made = Operation::SymbolicLink(text.to_owned()).in_place_of(&item.path);
                Ok([made, wanted.for_selected(&mut planned)?].concat())
            }
        }
    }
}

fn in_the_way(old: &Stat, wanted: &str) -> Failure {
    let (path, state) = (old.path.display(), old.state());
    Failure::new(format!("{path} should be {wanted}, but is a {state}")).remedy("remove it first")
}
