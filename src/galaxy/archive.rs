//! Unpacks a tarball, refusing members and links that lead outside its folder.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Component, Path, PathBuf};

use flate2::bufread::MultiGzDecoder;
use gatewright_data::Error;
use tar::EntryType;

use super::Result;
use crate::files::{unreadable, unwritable};

const MAX_BYTES: u64 = 2 << 30;
const MAX_MEMBERS: usize = 200_000;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// Unpacks a `.tar` or `.tar.gz` into a new folder. [`check_links`] must follow.
pub(super) fn unpack(path: &Path, folder: &Path) -> Result<()> {
    let mut file = BufReader::new(File::open(path).map_err(|error| unreadable(path, &error))?);
    let is_compressed = file
        .fill_buf()
        .map_err(|error| unreadable(path, &error))?
        .starts_with(&GZIP_MAGIC);
    let stream: Box<dyn Read> = if is_compressed {
        Box::new(MultiGzDecoder::new(file))
    } else {
        Box::new(file)
    };
    fs::create_dir(folder).map_err(|error| unwritable(folder, &error))?;
    let mut archive = tar::Archive::new(stream);
    archive.set_mask(0o022);
    // Links are made last, so that nothing is written through one.
    let (mut links, mut size) = (BTreeMap::new(), 0_u64);
    for (count, entry) in archive.entries().map_err(unpack_error)?.enumerate() {
        let mut entry = entry.map_err(unpack_error)?;
        size = size.saturating_add(entry.size());
        if size > MAX_BYTES || count >= MAX_MEMBERS {
            let limit = format!("{} GiB or {MAX_MEMBERS} files", MAX_BYTES >> 30);
            return Err(refused(format!("the archive holds more than {limit}")));
        }
        let name = entry.path().map_err(unpack_error)?.into_owned();
        let link = entry
            .link_name()
            .map_err(unpack_error)?
            .unwrap_or_default()
            .into_owned();
        let kind = entry.header().entry_type();
        if !stays_inside(&name) || kind == EntryType::Link && !stays_inside(&link) {
            return Err(refused(format!(
                "the archive's member `{}` leaves its folder",
                name.display()
            )));
        }
        match kind {
            EntryType::Symlink => {
                links.insert(folder.join(&name), link);
            }
            EntryType::Directory => fs::create_dir_all(folder.join(&name)).map_err(unpack_error)?,
            EntryType::Regular | EntryType::Continuous | EntryType::Link => {
                entry.unpack_in(folder).map_err(unpack_error)?;
            }
            EntryType::XGlobalHeader => {}
            _ => {
                return Err(refused(format!(
                    "the archive's member `{}` is a device or a pipe",
                    name.display()
                )));
            }
        }
    }
    // Only the end of the stream has gzip's checksum.
    io::copy(&mut archive.into_inner().take(MAX_BYTES), &mut io::sink()).map_err(unpack_error)?;
    for (path, target) in &links {
        if path
            .ancestors()
            .skip(1)
            .any(|above| links.contains_key(above))
        {
            return Err(leaving_link(path, folder));
        }
        let made = fs::create_dir_all(path.parent().unwrap_or(folder));
        made.and_then(|()| std::os::unix::fs::symlink(target, path))
            .map_err(unpack_error)?;
    }
    Ok(())
}

/// Whether a path, put after a folder, names something in that folder.
pub(super) fn stays_inside(path: &Path) -> bool {
    (path.components()).all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

/// Refuses a link below `root` that could lead out of it.
pub(super) fn check_links(root: &Path) -> Result<()> {
    for path in tree(root, |_| true)? {
        if path.is_symlink() && !link_stays_inside(&path, root) {
            return Err(leaving_link(&path, root));
        }
    }
    Ok(())
}

/// `..` is allowed only at the start of the target: after another link it could lead anywhere.
pub(super) fn link_stays_inside(link: &Path, root: &Path) -> bool {
    let (Ok(target), Ok(name)) = (link.read_link(), link.strip_prefix(root)) else {
        return false;
    };
    let mut parts = target
        .components()
        .skip_while(|part| *part == Component::CurDir)
        .peekable();
    let climbs = std::iter::from_fn(|| parts.next_if_eq(&Component::ParentDir)).count();
    climbs < name.components().count() && stays_inside(&parts.collect::<PathBuf>())
}

/// What is below `root` and passes `is_wanted`, each folder before its entries. Links are not followed.
pub(super) fn tree(root: &Path, is_wanted: impl Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    let (mut found, mut folders) = (Vec::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        let cannot_read = |error| unreadable(&folder, &error);
        for entry in folder.read_dir().map_err(cannot_read)? {
            let path = entry.map_err(cannot_read)?.path();
            if is_wanted(&path) {
                folders.extend((!path.is_symlink() && path.is_dir()).then(|| path.clone()));
                found.push(path);
            }
        }
    }
    found.sort();
    Ok(found)
}

pub(super) fn leaving_link(link: &Path, root: &Path) -> Error {
    let name = link.strip_prefix(root).unwrap_or(link);
    refused(format!("the link `{}` leaves its folder", name.display()))
}

fn refused(message: String) -> Error {
    Error::new(message).remedy("tell its author, and take another version")
}

fn unpack_error(error: io::Error) -> Error {
    Error::new(format!("cannot unpack the archive: {error}"))
        .remedy("check that the source is a whole .tar.gz file, and that the disk has room")
}
