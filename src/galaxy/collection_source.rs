//! One collection's files: its description, its checksums, and building it from `galaxy.yml`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use gatewright_data::{Error, Value};
use semver::Version;
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use super::requirements::{Document, collection_name, entries};
use super::{Result, archive, version};
use crate::files::{self, unreadable, unwritable};

const MANIFEST: &str = "MANIFEST.json";
const LISTING: &str = "FILES.json";
const SOURCE: &str = "galaxy.yml";
const IGNORED_PATHS: [&str; 6] = [
    SOURCE,
    MANIFEST,
    LISTING,
    "*.pyc",
    "*.retry",
    "tests/output",
];
const IGNORED_NAMES: [&str; 7] = [".bzr", ".git", ".hg", ".svn", ".tox", "CVS", "__pycache__"];

pub(super) struct Description {
    pub(super) name: String,
    /// A collection in development may have none, and then fits every range.
    pub(super) version: Option<Version>,
    /// The range, or the git version, of each name or URL.
    pub(super) dependencies: BTreeMap<String, String>,
}

impl Description {
    pub(super) fn read(folder: &Path) -> Result<Self> {
        let is_built = folder.join(MANIFEST).is_file();
        let document = Document::read(&folder.join(if is_built { MANIFEST } else { SOURCE }))?;
        let about = document
            .root
            .get("collection_info")
            .unwrap_or(&document.root);
        let field = |key| document.field(about, key).unwrap_or_default();
        let dependencies = about.get("dependencies").cloned().unwrap_or_default();
        let names = dependencies
            .as_map()
            .into_iter()
            .flat_map(|map| map.names());
        let range = |name| {
            document
                .field(&dependencies, name)
                .unwrap_or_else(|| "*".to_owned())
        };
        Ok(Self {
            name: collection_name(&format!("{}.{}", field("namespace"), field("name")))?,
            version: version::parse(&field("version")),
            dependencies: names.map(|name| (name.to_owned(), range(name))).collect(),
        })
    }
}

/// The collections in a folder: itself, or else its subfolders.
pub(super) fn find_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_one = |folder: &Path| {
        [SOURCE, MANIFEST]
            .iter()
            .any(|name| folder.join(name).is_file())
    };
    if is_one(folder) {
        return Ok(vec![folder.to_owned()]);
    }
    let inner = files::list(folder)?
        .into_iter()
        .map(|entry| folder.join(entry.name));
    let found: Vec<_> = inner
        .filter(|path| !path.is_symlink() && is_one(path))
        .collect();
    if found.is_empty() {
        let error = Error::new(format!("it has no {SOURCE} or {MANIFEST}"));
        return Err(error.remedy("name the collection's folder; in a repository, as URL#/FOLDER/"));
    }
    Ok(found)
}

pub(super) fn checksum(path: &Path) -> Result<String> {
    let content = fs::read(path).map_err(|error| unreadable(path, &error))?;
    Ok(hex::encode(Sha256::digest(content)))
}

/// Unpacks a built collection, and checks its files against its own list of them.
pub(super) fn unpack(tarball: &Path, folder: &Path) -> Result<Description> {
    archive::unpack(tarball, folder)?;
    archive::check_links(folder)?;
    let read = |name: &str| {
        let json = fs::read(folder.join(name))
            .ok()
            .and_then(|text| serde_json::from_slice::<Json>(&text).ok());
        json.ok_or_else(|| {
            Error::new(format!("the archive has no readable {name}"))
                .remedy("name a tarball that `ansible-galaxy collection build` made")
        })
    };
    let (manifest, listing) = (read(MANIFEST)?, read(LISTING)?);
    let listed = listing["files"].as_array().into_iter().flatten();
    for entry in listed.chain([&manifest["file_manifest_file"]]) {
        let (Some(name), Some(expected)) =
            (entry["name"].as_str(), entry["chksum_sha256"].as_str())
        else {
            continue;
        };
        if !archive::stays_inside(Path::new(name))
            || checksum(&folder.join(name)).ok().as_deref() != Some(expected)
        {
            let error = Error::new(format!(
                "the archive's `{name}` does not have the checksum that it lists"
            ));
            return Err(error.remedy("fetch it again, or tell its author"));
        }
    }
    Description::read(folder)
}

/// Copies a collection's source to the new folder `built`, with the two files that describe it.
/// A link that leaves the collection is replaced by its file, if that lies inside `boundary`.
pub(super) fn build(source: &Path, boundary: &Path, built: &Path) -> Result<Description> {
    let about = source
        .join(SOURCE)
        .is_file()
        .then(|| Document::read(&source.join(SOURCE)))
        .transpose()?;
    let ignored = about
        .as_ref()
        .map(ignored_paths)
        .transpose()?
        .unwrap_or_default();
    let is_wanted = |path: &Path| {
        let is_named = |name: &&str| path.ends_with(name);
        let inner = path.strip_prefix(source).unwrap_or(path);
        // The target may lie inside the source, as with `-p ./collections`.
        let holds_target = built.starts_with(path);
        !holds_target
            && !IGNORED_NAMES.iter().any(is_named)
            && !ignored.iter().any(|it| it.matches_path(inner))
    };
    let paths = archive::tree(source, is_wanted)?;
    fs::create_dir(built).map_err(|error| unwritable(built, &error))?;
    for path in &paths {
        let target = built.join(path.strip_prefix(source).unwrap_or(path));
        let copied = if path.is_symlink() && archive::link_stays_inside(path, source) {
            path.read_link()
                .and_then(|link| std::os::unix::fs::symlink(link, &target))
        } else if path.is_dir() && !path.is_symlink() {
            fs::create_dir(&target)
        } else if path
            .canonicalize()
            .is_ok_and(|real| real.is_file() && real.starts_with(boundary))
        {
            fs::copy(path, &target).map(drop)
        } else {
            return Err(archive::leaving_link(path, source));
        };
        copied.map_err(|error| unwritable(&target, &error))?;
    }
    if let Some(about) = about {
        describe(built, &about)?;
    }
    Description::read(built)
}

fn ignored_paths(about: &Document) -> Result<Vec<glob::Pattern>> {
    let field = |key| about.field(&about.root, key).unwrap_or_default();
    let own = entries(about.root.get("build_ignore"))?
        .iter()
        .map(Value::to_string);
    let tarballs = format!("{}-{}-*.tar.gz", field("namespace"), field("name"));
    let all = IGNORED_PATHS
        .map(str::to_owned)
        .into_iter()
        .chain(own)
        .chain([tarballs]);
    // As in Python's `fnmatch`, one star crosses folders too.
    Ok(all
        .filter_map(|text| glob::Pattern::new(&text.replace("**", "*")).ok())
        .collect())
}

fn describe(built: &Path, about: &Document) -> Result<()> {
    let entry = |path: &Path| {
        let name = path.strip_prefix(built).unwrap_or(path).to_string_lossy();
        let sum = path.is_file().then(|| checksum(path)).transpose()?;
        Ok(json!({
            "name": if name.is_empty() { "." } else { &name },
            "ftype": if sum.is_some() { "file" } else { "dir" },
            "chksum_type": sum.as_ref().map(|_| "sha256"),
            "chksum_sha256": sum,
            "format": 1,
        }))
    };
    let write = |name: &str, json: Json| {
        let path = built.join(name);
        fs::write(&path, format!("{json:#}")).map_err(|error| unwritable(&path, &error))
    };
    let paths = [vec![built.to_owned()], archive::tree(built, |_| true)?].concat();
    let listed = paths
        .iter()
        .map(|path| entry(path))
        .collect::<Result<Json>>()?;
    write(LISTING, json!({ "files": listed, "format": 1 }))?;
    let mut info = about.root.as_map().cloned().unwrap_or_default();
    info.retain(|key, _| !matches!(key.as_str(), Some("build_ignore" | "manifest")));
    info.insert(
        "version",
        about
            .field(&about.root, "version")
            .unwrap_or_else(|| "*".to_owned()),
    );
    if !info.get("dependencies").is_some_and(Value::is_truthy) {
        info.insert("dependencies", gatewright_data::Map::new());
    }
    let (info, listing) = (Value::from(info).to_json(), entry(&built.join(LISTING))?);
    write(
        MANIFEST,
        json!({ "collection_info": info, "file_manifest_file": listing, "format": 1 }),
    )
}
