//! Looks at one path, in one round trip.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gatewright_api::host::Script;
use gatewright_api::{Failure, Host, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use sha2::Digest;

use super::diff::DIFF_LIMIT;
use super::{Attributes, FileKind, Stat, operand};
use crate::step::Reply;

const OBSERVE: &str = concat!(
    include_str!("../../step/section.sh"),
    include_str!("format.sh"),
    include_str!("ids.sh"),
    include_str!("observe.sh")
);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Algorithm {
    Md5,
    Sha1,
    Sha224,
    Sha256,
    Sha384,
    Sha512,
}

impl Algorithm {
    pub(crate) fn tool(self) -> &'static str {
        match self {
            Self::Md5 => "md5sum",
            Self::Sha1 => "sha1sum",
            Self::Sha224 => "sha224sum",
            Self::Sha256 => "sha256sum",
            Self::Sha384 => "sha384sum",
            Self::Sha512 => "sha512sum",
        }
    }

    fn digest(self, content: &[u8]) -> String {
        match self {
            Self::Md5 => hex::encode(md5::Md5::digest(content)),
            Self::Sha1 => hex::encode(sha1::Sha1::digest(content)),
            Self::Sha224 => hex::encode(sha2::Sha224::digest(content)),
            Self::Sha256 => hex::encode(sha2::Sha256::digest(content)),
            Self::Sha384 => hex::encode(sha2::Sha384::digest(content)),
            Self::Sha512 => hex::encode(sha2::Sha512::digest(content)),
        }
    }
}

/// What to learn of the content, where the path leads to a regular file that may be read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Read {
    Nothing,
    Checksum(Algorithm),
    /// The content itself. A file larger than this many bytes is a failure.
    Content(u64),
}

#[derive(Debug, Clone, Default)]
pub(crate) struct PathInfo {
    pub path: PathBuf,
    /// The thing at `path` itself, even if it is a link.
    pub stat: Option<Stat>,
    pub link: Option<Link>,
    /// Where nothing is at `path`: the nearest thing above it that exists. Only its path,
    /// kind, mode and label are known.
    pub ancestor: Option<Stat>,
    pub umask: u32,
    pub checksum: Option<String>,
    pub content: Option<Arc<[u8]>>,
    /// The numbers of the [`Probe::owners`] that exist, where they are not the file's own.
    pub(super) user_id: Option<u32>,
    pub(super) group_id: Option<u32>,
}

#[derive(Debug, Clone)]
pub(crate) struct Link {
    /// What the link says.
    pub text: PathBuf,
    /// Where it leads in the end.
    pub real: PathBuf,
    pub target: Option<Stat>,
}

pub(crate) async fn observe(host: &dyn Host, path: &Path, read: Read) -> Result<PathInfo> {
    Probe::new(path, read).run(host).await
}

/// An [`observe`] that brings along what would take further round trips.
pub(crate) struct Probe<'a> {
    path: &'a Path,
    read: Read,
    name: &'a OsStr,
    owners: [&'a str; 2],
    wanted_checksum: &'a str,
}

impl<'a> Probe<'a> {
    pub(crate) fn new(path: &'a Path, read: Read) -> Self {
        Self {
            path,
            read,
            name: OsStr::new(""),
            owners: [""; 2],
            wanted_checksum: "",
        }
    }

    /// Looks at `name` in the path, if the path is a folder.
    pub(super) fn or_inside(mut self, name: Option<&'a OsStr>) -> Self {
        self.name = name.unwrap_or_default();
        self
    }

    /// Looks up the user and the group that these attributes give by name.
    pub(crate) fn owners(mut self, attributes: &'a Attributes) -> Self {
        let is_name = |given: &&str| given.trim().parse::<u32>().is_err();
        let given = [&attributes.owner, &attributes.group];
        self.owners = given.map(|given| given.as_deref().filter(is_name).unwrap_or_default());
        self
    }

    /// Reads the content for a diff, if the file is small enough and has another checksum.
    pub(super) fn content_unless(mut self, checksum: Option<&'a str>) -> Self {
        self.wanted_checksum = checksum.unwrap_or_default();
        self
    }

    pub(crate) async fn run(&self, host: &dyn Host) -> Result<PathInfo> {
        Ok(self.run_within(OBSERVE, &[], host).await?.0)
    }

    /// Runs `text`, a step that ends in `observe.sh` and takes `further` arguments after its seven.
    pub(crate) async fn run_within(
        &self,
        text: &'static str,
        further: &[&str],
        host: &dyn Host,
    ) -> Result<(PathInfo, Reply)> {
        let path = self.path;
        let reading = match self.read {
            Read::Nothing => String::new(),
            Read::Checksum(algorithm) => algorithm.tool().to_owned(),
            Read::Content(limit) => limit.saturating_add(1).to_string(),
        };
        let script = Script::new(text)
            .args([&operand(path), self.name.as_bytes(), reading.as_bytes()])
            .args(self.owners)
            .args([self.wanted_checksum, &DIFF_LIMIT.to_string()])
            .args(further);
        let output = host.script(script).await?;
        let output = output.or_fail(format_args!("cannot look at {}", path.display()))?;
        let reply = Reply::parse(output.stdout);
        let mut seen = if reply.has("inside") {
            PathInfo::parse(&path.join(self.name), &reply)?
        } else {
            PathInfo::parse(path, &reply)?
        };
        match (self.read, &seen.content) {
            (Read::Content(limit), Some(content)) if content.len() as u64 > limit => {
                let (path, limit) = (seen.path.display(), limit >> 20);
                let message = format!("{path} is larger than the limit of {limit} MiB");
                let remedy = "`copy` and `fetch` take files of any size";
                return Err(Failure::new(message).remedy(remedy));
            }
            // A small file comes in place of its checksum.
            (Read::Checksum(algorithm), Some(content)) if seen.checksum.is_none() => {
                seen.checksum = Some(algorithm.digest(content));
            }
            _ => {}
        }
        Ok((seen, reply))
    }
}

impl PathInfo {
    fn parse(path: &Path, reply: &Reply) -> Result<Self> {
        let stat = |name| reply.bytes(name).map(Stat::parse).transpose();
        let named = |name| Some(Path::new(OsStr::from_bytes(reply.line(name)?)));
        let target = stat("target")?;
        let link = named("link").map(|text| {
            let real = named("real").map_or_else(|| path.with_file_name(text), Path::to_owned);
            Link {
                text: text.to_owned(),
                target: target.map(|target| target.at(&real)),
                real,
            }
        });
        let umask = reply.text("umask");
        let checksum = reply.text("checksum").split_whitespace().next();
        Ok(Self {
            path: path.to_owned(),
            stat: stat("own")?.map(|stat| stat.at(path)),
            link,
            ancestor: stat("ancestor")?,
            umask: u32::from_str_radix(umask, 8)
                .map_err(|_| Failure::new(format!("the host gave {umask:?} as its umask")))?,
            checksum: checksum.map(str::to_owned),
            content: reply.bytes("content").map(Arc::from),
            user_id: reply.text("user").parse().ok(),
            group_id: reply.text("group").parse().ok(),
        })
    }

    /// The same, for the file that a link leads to.
    pub(crate) fn followed(mut self) -> Self {
        if let Some(link) = self.link.take() {
            self.path = link.real;
            self.stat = link.target;
        }
        self
    }

    pub(crate) fn followed_if(self, follow: bool) -> Self {
        if follow { self.followed() } else { self }
    }

    /// What is there once links are followed.
    pub(crate) fn target(&self) -> Option<&Stat> {
        match &self.link {
            Some(link) => link.target.as_ref(),
            None => self.stat.as_ref(),
        }
    }

    /// The folders that would have to be made to hold the path, outermost first.
    pub(crate) fn missing_folders(&self) -> Result<Vec<&Path>> {
        let Some(ancestor) = &self.ancestor else {
            return Ok(Vec::new());
        };
        if !ancestor.is_folder() {
            let (path, ancestor) = (self.path.display(), ancestor.path.display());
            let message = format!("cannot create {path}: {ancestor} is not a directory");
            return Err(Failure::new(message).remedy("remove that file, or choose another path"));
        }
        let above = self.path.ancestors().skip(1);
        let is_missing = |folder: &&Path| {
            let spelt = operand(folder);
            !spelt.is_empty() && Path::new(OsStr::from_bytes(&spelt)) != ancestor.path
        };
        let mut missing: Vec<_> = above.take_while(is_missing).collect();
        missing.reverse();
        Ok(missing)
    }

    /// What a new thing at `path`, here or among the missing folders, would look like.
    pub(crate) fn planned(&self, path: &Path, kind: FileKind) -> Stat {
        let above = self.ancestor.as_ref().or(self.stat.as_ref());
        Stat::planned(path, kind, self.umask, above)
    }

    /// The regular file that the path leads to, or a failure that says why it cannot be read.
    pub(crate) fn readable_file(&self) -> Result<&Stat> {
        let was_read = self.content.is_some() || self.checksum.is_some();
        let cause = match self.target() {
            Some(stat) if was_read => return Ok(stat),
            None => "file not found",
            Some(stat) if stat.is_folder() => "it is a directory and must be a file",
            Some(stat) if stat.kind == FileKind::File => "file is not readable (permission denied)",
            Some(_) => "it is not a regular file",
        };
        let path = self.path.display();
        Err(Failure::new(format!("cannot read {path}: {cause}")))
    }
}
