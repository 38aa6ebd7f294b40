//! What `stat` says of one file, in the format that `format.sh` sets.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gatewright_api::{Failure, Result};
use serde_json::{Value as Json, json};

/// Ends each record. No name that `find` prints can hold it.
const RECORD_END: &[u8] = b"//\n";
const FIELDS: usize = 21;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum FileKind {
    #[default]
    File,
    Folder,
    Link,
    Block,
    Character,
    Pipe,
    Socket,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Stat {
    pub path: PathBuf,
    pub kind: FileKind,
    /// The twelve permission bits.
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    pub owner: Option<String>,
    pub group: Option<String>,
    /// The SELinux context, on a host that has SELinux.
    pub label: Option<String>,
    pub size: u64,
    pub links: u64,
    pub inode: u64,
    pub device: u64,
    pub device_type: u64,
    pub blocks: u64,
    pub block_size: u64,
    pub accessed: Moment,
    pub modified: Moment,
    pub changed: Moment,
    /// Whether this is a prediction for a file that a plan will create.
    pub is_planned: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment {
    pub seconds: i64,
    pub nanoseconds: u32,
}

impl Moment {
    pub(crate) fn as_float(self) -> f64 {
        self.seconds as f64 + f64::from(self.nanoseconds) * 1e-9
    }

    /// Only the readable form of a time has its fraction in both GNU's and busybox's `stat`.
    fn parse(seconds: &str, readable: &str) -> Option<Self> {
        let fraction = readable.split(['.', ' ']).nth(2);
        Some(Self {
            seconds: seconds.parse().ok()?,
            nanoseconds: fraction.and_then(|digits| digits.parse().ok()).unwrap_or(0),
        })
    }
}

impl Stat {
    pub(super) fn parse(record: &[u8]) -> Result<Self> {
        let record = record.strip_suffix(RECORD_END).unwrap_or(record);
        Self::from_fields(record).ok_or_else(|| {
            let said = String::from_utf8_lossy(record);
            Failure::new(format!("cannot understand the host's `stat`: {said:?}"))
                .remedy("install GNU coreutils or busybox on the host")
        })
    }

    pub(crate) fn parse_all(mut records: &[u8]) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        while !records.is_empty() {
            let mut windows = records.windows(RECORD_END.len());
            let end = windows.position(|window| window == RECORD_END);
            let (record, rest) = records.split_at(end.map_or(records.len(), |at| at + 3));
            all.push(Self::parse(record)?);
            records = rest;
        }
        Ok(all)
    }

    fn from_fields(record: &[u8]) -> Option<Self> {
        let mut fields = record.splitn(FIELDS, |byte| *byte == b'/');
        let mut next = || fields.next().map(String::from_utf8_lossy);
        let mode = u32::from_str_radix(&next()?, 16).ok()?;
        let known = |name: &str| (!["UNKNOWN", "-", "?"].contains(&name)).then(|| name.to_owned());
        let hex = |digits: &str| u32::from_str_radix(digits, 16).ok();
        Some(Self {
            kind: kind(mode),
            mode: mode & 0o7777,
            uid: next()?.parse().ok()?,
            gid: next()?.parse().ok()?,
            size: next()?.parse().ok()?,
            links: next()?.parse().ok()?,
            inode: next()?.parse().ok()?,
            device: next()?.parse().ok()?,
            blocks: next()?.parse().ok()?,
            block_size: next()?.parse().ok()?,
            device_type: device_number(hex(&next()?)?.into(), hex(&next()?)?.into()),
            accessed: Moment::parse(&next()?, &next()?)?,
            modified: Moment::parse(&next()?, &next()?)?,
            changed: Moment::parse(&next()?, &next()?)?,
            owner: known(&next()?),
            group: known(&next()?),
            label: known(&next()?),
            path: OsStr::from_bytes(fields.next()?).into(),
            is_planned: false,
        })
    }

    /// What a new file will look like, given the umask and the nearest folder above it.
    pub(crate) fn planned(path: &Path, kind: FileKind, umask: u32, above: Option<&Self>) -> Self {
        let setgid = above.map_or(0, |above| above.mode & 0o2000);
        Self {
            path: path.to_owned(),
            kind,
            mode: match kind {
                FileKind::Folder => 0o777 & !umask | setgid,
                FileKind::Link => 0o777,
                _ => 0o666 & !umask,
            },
            label: above.and_then(|above| above.label.clone()),
            links: 1,
            is_planned: true,
            ..Self::default()
        }
    }

    pub(crate) fn at(self, path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self { path, ..self }
    }

    pub(crate) fn is_folder(&self) -> bool {
        self.kind == FileKind::Folder
    }

    pub(crate) fn is_same_file(&self, other: &Self) -> bool {
        (self.device, self.inode) == (other.device, other.inode)
    }

    pub(crate) fn mode_text(&self) -> String {
        format!("{:04o}", self.mode)
    }

    /// The word for it in the `file` module's `state`.
    pub(crate) fn state(&self) -> &'static str {
        match self.kind {
            FileKind::Folder => "directory",
            FileKind::Link => "link",
            _ if self.links > 1 => "hard",
            _ => "file",
        }
    }

    /// The return values that every module gives for the file that it manages.
    pub(crate) fn summary(&self) -> Json {
        if self.is_planned {
            return json!({});
        }
        let name = |name: &Option<String>, id: u32| name.clone().unwrap_or_else(|| id.to_string());
        let mut summary = json!({
            "uid": self.uid,
            "gid": self.gid,
            "owner": name(&self.owner, self.uid),
            "group": name(&self.group, self.gid),
            // Unlike `stat`, these results put a zero before a setuid mode too.
            "mode": format!("0{:03o}", self.mode),
            "state": self.state(),
            "size": self.size,
        });
        if let Some(label) = &self.label {
            summary["secontext"] = label.as_str().into();
        }
        summary
    }
}

fn kind(mode: u32) -> FileKind {
    match mode & 0o170_000 {
        0o040_000 => FileKind::Folder,
        0o120_000 => FileKind::Link,
        0o060_000 => FileKind::Block,
        0o020_000 => FileKind::Character,
        0o010_000 => FileKind::Pipe,
        0o140_000 => FileKind::Socket,
        _ => FileKind::File,
    }
}

/// Linux's `makedev`.
fn device_number(major: u64, minor: u64) -> u64 {
    (major & !0xfff) << 32 | (major & 0xfff) << 8 | (minor & !0xff) << 12 | minor & 0xff
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::files::seeded;

    const FIELDS: &str = "89e8/1/4242/5/1/77/9/8/4096/0/0/\
        1/1970-01-01 00:00:01.500000000 +0000/2/1970-01-01 00:00:02.000000000 +0000/\
        3/1970-01-01 00:00:03.000000000 +0000/domain user/UNKNOWN/-/";

    #[test]
    fn names_with_newlines_stay_in_their_records() {
        let listing = format!("{FIELDS}./a\n/\nb//\n{FIELDS}./c//\n");
        let all = Stat::parse_all(listing.as_bytes()).unwrap();
        assert_eq!(all[0].path, Path::new("./a\n/\nb"));
        assert_eq!(all[1].path, Path::new("./c"));
        assert_eq!(all[0].accessed.as_float(), 1.5);
        assert_eq!(all[0].summary()["mode"], "04750");
        assert_eq!(all[0].summary()["owner"], "domain user");
        assert_eq!(all[0].summary()["group"], "4242");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_cut_off_record_is_refused(length in 1..FIELDS.len()) {
            prop_assert!(Stat::parse_all(&FIELDS.as_bytes()[..length]).is_err());
        }
    }
}
