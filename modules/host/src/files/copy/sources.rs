//! Reads a source tree, on the controller or on the host, into a list of what to put where.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use gatewright_api::{Context, Failure, Host, Result};

use crate::files::disk::{
    Algorithm, FileKind, Payload, Source, Stat, checksums, list, look_up, stat_all, unreadable,
};

/// A folder comes before what it holds.
pub(super) struct Item {
    /// The place on the host.
    pub path: PathBuf,
    pub source_mode: Option<u32>,
    pub content: Content,
}

impl Item {
    /// A folder that has no counterpart in the source.
    pub(super) fn folder(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            source_mode: None,
            content: Content::Folder,
        }
    }
}

pub(super) enum Content {
    Folder,
    File(Source),
    Link(PathBuf),
}

pub(super) async fn on_controller(
    folder: &Path,
    root: &Path,
    follow: bool,
    decrypt: bool,
    context: &Context,
) -> Result<Vec<Item>> {
    let mut items = Vec::new();
    let mut pending = vec![(folder.to_owned(), root.to_owned(), Vec::new())];
    while let Some((source, path, mut folders_above)) = pending.pop() {
        let failed = |error| unreadable(&source, &error);
        let identity = |metadata: &std::fs::Metadata| (metadata.dev(), metadata.ino());
        // A link that dangles, or leads back to a folder above it, is copied as a link.
        let followed = source.metadata().ok().filter(|target| {
            (follow || items.is_empty()) && !folders_above.contains(&identity(target))
        });
        let metadata = followed
            .map_or_else(|| source.symlink_metadata(), Ok)
            .map_err(failed)?;
        let content = if metadata.is_symlink() {
            Content::Link(source.read_link().map_err(failed)?)
        } else if metadata.is_file() {
            Content::File(Source::on_controller(&source, decrypt, context).await?)
        } else if metadata.is_dir() {
            folders_above.push(identity(&metadata));
            let entries = source.read_dir().map_err(failed)?;
            let names = entries.map(|entry| Ok(entry.map_err(failed)?.file_name()));
            let mut names = names.collect::<Result<Vec<_>>>()?;
            names.sort();
            for name in names.iter().rev() {
                pending.push((source.join(name), path.join(name), folders_above.clone()));
            }
            Content::Folder
        } else {
            return Err(not_copyable(&source));
        };
        items.push(Item {
            path,
            source_mode: Some(metadata.mode() & 0o7777),
            content,
        });
    }
    Ok(items)
}

pub(super) async fn on_host(
    folder: &Stat,
    root: &Path,
    follow: bool,
    host: &dyn Host,
) -> Result<Vec<Item>> {
    let mut files = list(host, &folder.path, None, follow)
        .await?
        .complete(&folder.path)?;
    files.insert(0, folder.clone());
    if follow {
        let mut targets = stat_all(host, &paths_of(&files, FileKind::Link), true).await?;
        for file in &mut files {
            if let Some(target) = targets.remove(&file.path) {
                *file = target;
            }
        }
    }
    let mut sums = checksums(host, &paths_of(&files, FileKind::File), Algorithm::Sha1).await?;
    let mut links = look_up(host, "link", &paths_of(&files, FileKind::Link)).await?;
    let item = |file: Stat| {
        let below = file.path.strip_prefix(&folder.path).ok();
        let content = match file.kind {
            FileKind::Folder => Some(Content::Folder),
            FileKind::Link => links.remove(&file.path).map(Content::Link),
            _ => sums.remove(&file.path).map(|sha1| {
                let (payload, size) = (Payload::Host(file.path.clone()), file.size);
                Content::File(Source {
                    payload,
                    size,
                    sha1,
                    mode: Some(file.mode),
                })
            }),
        };
        let (below, content) = below.zip(content).ok_or_else(|| not_copyable(&file.path))?;
        Ok(Item {
            path: root.join(below).components().collect(),
            source_mode: Some(file.mode),
            content,
        })
    };
    files.into_iter().map(item).collect()
}

fn paths_of(files: &[Stat], kind: FileKind) -> Vec<&Path> {
    let of_kind = files.iter().filter(|file| file.kind == kind);
    of_kind.map(|file| file.path.as_path()).collect()
}

fn not_copyable(path: &Path) -> Failure {
    let path = path.display();
    Failure::new(format!(
        "cannot copy {path}: it is no readable file, folder or link"
    ))
    .remedy("move it out of the tree")
}
