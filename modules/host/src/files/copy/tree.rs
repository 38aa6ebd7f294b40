//! Converges a tree of files, in a number of round trips that grows only with its bulk.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use futures_util::future::try_join_all;
use gatewright_api::{Applied, Context, Diff, Failure, Outcome, Resource, Result};

use super::Args;
use super::sources::{Content, Item};
use crate::files::disk::{
    Algorithm, FileChange, FileKind, FileState, Mode, Operation, Probe, Read, Source, Stat, Wanted,
    checksums, look_up, observe, stat_all,
};

pub(super) struct Tree<'a> {
    pub args: &'a Args,
    pub root: &'a Path,
    pub items: &'a [Item],
}

#[derive(Clone)]
pub(super) struct TreeState {
    root: FileState,
    /// By an item's path. Where a link is followed, the `Stat` has the path that it leads to.
    files: HashMap<PathBuf, Stat>,
    sums: HashMap<PathBuf, String>,
    links: HashMap<PathBuf, PathBuf>,
    diffs: Vec<Diff>,
}

impl Resource for Tree<'_> {
    type State = TreeState;
    type Step = FileChange;

    async fn observe(&self, context: &Context) -> Result<TreeState> {
        let host = &*context.host;
        let root = Probe::new(self.root, Read::Nothing).owners(&self.args.attributes);
        let (seen, files) = tokio::try_join!(root.run(host), self.existing(context))?;
        let (mut same_size, mut links) = (Vec::new(), Vec::new());
        for item in self.items {
            match (&item.content, files.get(&item.path)) {
                (Content::File(source), Some(old))
                    if old.kind == FileKind::File && old.size == source.size =>
                {
                    same_size.push(item.path.as_path());
                }
                (Content::Link(_), Some(old)) if old.kind == FileKind::Link => {
                    links.push(&*item.path)
                }
                _ => {}
            }
        }
        let others: Vec<_> = files.values().collect();
        let (root, sums, links) = tokio::try_join!(
            FileState::among(seen, &others, &self.args.attributes, context),
            checksums(host, &same_size, Algorithm::Sha1),
            look_up(host, "link", &links),
        )?;
        let mut current = TreeState {
            root,
            files,
            sums,
            links,
            diffs: Vec::new(),
        };
        if context.diff {
            current.diffs = self.diffs(&current, context).await?;
        }
        Ok(current)
    }

    fn plan(&self, current: &TreeState) -> Result<Vec<FileChange>> {
        let root = &current.root;
        let folders = root.wanted.with_mode(self.args.directory_mode.clone());
        let mut operations = root.new_folders(&folders)?;
        for item in self.items {
            operations.extend(match &item.content {
                Content::Folder => self.folder(item, current)?,
                Content::File(source) => self.file(item, source, current)?,
                Content::Link(text) => self.link(item, text, current)?,
            });
        }
        Ok(FileChange::plan(operations, None))
    }

    async fn apply(
        &self,
        step: &FileChange,
        current: TreeState,
        context: &Context,
    ) -> Result<Applied<TreeState>> {
        let applied = current.root.apply(step, context).await?;
        Ok(applied.map(|root| TreeState { root, ..current }))
    }

    fn pretend(&self, _: &FileChange, current: TreeState) -> TreeState {
        current
    }

    fn describe(&self, before: &TreeState, _: &[FileChange], _: &TreeState) -> Outcome {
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
                && link.kind == FileKind::Link
                && let Some(target) = observe(host, &item.path, Read::Nothing).await?.target()
            {
                *link = target.clone();
            }
        }
        Ok(files)
    }

    async fn diffs(&self, current: &TreeState, context: &Context) -> Result<Vec<Diff>> {
        let mut diffs = Vec::new();
        for Item { path, content, .. } in self.items {
            if let Content::File(source) = content
                && self.needs_content(path, source, current)
            {
                diffs.push(source.diff(path, current.files.get(path), None, &*context.host));
            }
        }
        try_join_all(diffs).await
    }

    fn needs_content(&self, path: &Path, source: &Source, current: &TreeState) -> bool {
        let is_right = current.sums.get(path) == Some(&source.sha1);
        !is_right && (self.args.force || !current.files.contains_key(path))
    }

    /// With no mode given, a new copy of something on the host has that thing's mode.
    fn wanted(&self, mode: Option<&Mode>, item: &Item, current: &TreeState) -> Wanted {
        let is_new = !current.files.contains_key(&item.path);
        let source_mode = item.source_mode.map(Mode::Exact);
        current.root.wanted.with_mode(match mode {
            Some(Mode::Preserve) => source_mode,
            None if is_new && self.args.remote_src => source_mode,
            mode => mode.cloned(),
        })
    }

    /// Which mode goes where follows Ansible, so that neither undoes the other's work.
    fn folder(&self, item: &Item, current: &TreeState) -> Result<Vec<Operation>> {
        let (args, old) = (self.args, current.files.get(&item.path));
        let is_root = item.path == self.root;
        let mode = match &args.attributes.mode {
            Some(mode) if args.remote_src && is_root && *mode != Mode::Preserve => Some(mode),
            _ if args.remote_src && old.is_some() => None,
            _ => args.directory_mode.as_ref(),
        };
        let wanted = self.wanted(mode, item, current);
        match old {
            None => {
                let mut planned = current.root.seen.planned(&item.path, FileKind::Folder);
                let made = Operation::Folder(item.path.clone());
                Ok([vec![made], wanted.for_selected(&mut planned)?].concat())
            }
            Some(old) if !old.is_folder() => Err(in_the_way(old, "a directory")),
            Some(_) if is_root && !args.remote_src => Ok(Vec::new()),
            Some(old) => wanted.adjust(&mut old.clone()),
        }
    }

    fn file(&self, item: &Item, source: &Source, current: &TreeState) -> Result<Vec<Operation>> {
        let mode = self.args.attributes.mode.as_ref();
        let mode = mode.filter(|mode| !self.args.remote_src || **mode == Mode::Preserve);
        let wanted = self.wanted(mode, item, current);
        let old = current.files.get(&item.path);
        if self.needs_content(&item.path, source, current) {
            let place = old.map_or(&item.path, |old| &old.path);
            let fresh = current.root.seen.planned(place, FileKind::File);
            return Ok(source
                .replacement(old, fresh, &wanted, &self.args.safeguards)?
                .operations);
        }
        match old {
            Some(old) if self.args.force => wanted.adjust(&mut old.clone()),
            _ => Ok(Vec::new()),
        }
    }

    fn link(&self, item: &Item, text: &Path, current: &TreeState) -> Result<Vec<Operation>> {
        let wanted = current.root.wanted.with_mode(None);
        let is_right = |old: &PathBuf| old.as_os_str() == text.as_os_str();
        match current.files.get(&item.path) {
            Some(_) if !self.args.force => Ok(Vec::new()),
            Some(old) if old.is_folder() => Err(in_the_way(old, "a link")),
            Some(old) if current.links.get(&item.path).is_some_and(is_right) => {
                wanted.adjust(&mut old.clone())
            }
            _ => {
                let mut planned = current.root.seen.planned(&item.path, FileKind::Link);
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
