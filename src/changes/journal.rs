//! The journal's file: one JSON line before each write and one after it. Each line's checksum
//! covers the one before, so that an edit shows and a last line cut by a kill does not matter.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use gatewright_api::record::{Record, checksum};
use gatewright_api::store::{Object, Server};
use gatewright_data::{Error, Origin};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::files;

const FORMAT: &str = "gatewright-journal";
const VERSION: u64 = 1;
const CHECKSUM: &str = "sum";
const CHECKSUM_LENGTH: usize = 16;

#[derive(Debug, Clone, Default, Deserialize, Serialize)]
pub(crate) struct Header {
    pub(crate) started_at: String,
    /// As in `play site.yml`. It has no flags, which could hold a secret.
    pub(crate) command: String,
    /// The journal of the run that this one undoes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) undoes: Option<PathBuf>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Line {
    Server(Server),
    /// Comes before the request. They are numbered from 0.
    Write(Box<Record>),
    Made {
        write: usize,
        after: Option<Object>,
    },
    /// The server did not make it.
    Refused {
        write: usize,
    },
    End {
        succeeded: bool,
    },
}

/// A journal as it was read.
#[derive(Default)]
pub(crate) struct Journaled {
    pub(crate) header: Header,
    pub(crate) servers: Vec<Server>,
    writes: Vec<(Record, Fate)>,
    /// `None` if the run was killed, or is still running.
    pub(crate) succeeded: Option<bool>,
    last_checksum: String,
    /// In bytes, without a last line that was cut.
    length: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Unconfirmed,
    Made,
    Refused,
}

impl Journaled {
    pub(crate) fn read(path: &Path) -> Result<Self, Error> {
        Self::parse(&files::read(path)?, path)
    }

    pub(crate) fn is_journal(content: &[u8]) -> bool {
        let first = content.split(|byte| *byte == b'\n').next();
        memchr::memmem::find(first.unwrap_or_default(), FORMAT.as_bytes()).is_some()
    }

    pub(crate) fn parse(content: &[u8], path: &Path) -> Result<Self, Error> {
        let refusal = |cause: String| {
            Error::new(cause)
                .remedy("use the file as gatewright wrote it; `gatewright history` lists its own")
                .at(&Origin::file(path.display().to_string()))
        };
        if !Self::is_journal(content) {
            return Err(refusal("this is not a gatewright journal".to_owned()));
        }
        // A kill may cut a line within a character, so only whole lines are decoded.
        let whole = memchr::memrchr(b'\n', content).map_or(0, |end| end + 1);
        let is_last_whole = serde_json::from_slice::<Json>(&content[whole..]).is_ok();
        let whole = if is_last_whole { content.len() } else { whole };
        let text = gatewright_data::text::decode(&content[..whole], path)?;
        let mut journal = Self {
            length: whole as u64,
            ..Self::default()
        };
        let mut lines = (1..)
            .zip(text.lines())
            .filter(|(_, line)| !line.trim().is_empty());
        let (_, first) = lines
            .next()
            .ok_or_else(|| refusal("the journal is cut short in its first line".to_owned()))?;
        let version = serde_json::from_str::<Json>(first).unwrap_or_default()["version"].as_u64();
        if let Some(newer) = version.filter(|version| *version > VERSION) {
            let cause = format!(
                "this is a journal of version {newer}, and this gatewright reads {VERSION}"
            );
            return Err(refusal(cause).remedy("upgrade gatewright"));
        }
        let edited = |number| {
            refusal(format!(
                "the journal was edited or damaged, at line {number}"
            ))
        };
        journal.header = journal.verified(first).ok_or_else(|| edited(1))?;
        for (number, text) in lines {
            let line = journal.verified(text);
            line.and_then(|line| journal.take(line))
                .ok_or_else(|| edited(number))?;
        }
        Ok(journal)
    }

    fn verified<T: serde::de::DeserializeOwned>(&mut self, text: &str) -> Option<T> {
        let mut line: Json = serde_json::from_str(text).ok()?;
        let stated = line.as_object_mut()?.shift_remove(CHECKSUM)?;
        self.last_checksum = chained(&self.last_checksum, &line);
        (stated == self.last_checksum).then(|| serde_json::from_value(line).ok())?
    }

    fn take(&mut self, line: Line) -> Option<()> {
        self.succeeded = None;
        match line {
            Line::Server(server) => self.servers.push(server),
            Line::Write(record) => self.writes.push((*record, Fate::Unconfirmed)),
            Line::Made { write, after } => {
                let (record, fate) = self.writes.get_mut(write)?;
                (record.after, *fate) = (after, Fate::Made);
            }
            Line::Refused { write } => self.writes.get_mut(write)?.1 = Fate::Refused,
            Line::End { succeeded } => self.succeeded = Some(succeeded),
        }
        Some(())
    }

    /// The changes that were made or may have been, each with whether that is confirmed.
    pub(crate) fn changes(&self) -> impl Iterator<Item = (&Record, bool)> {
        let sent = self
            .writes
            .iter()
            .filter(|(_, fate)| *fate != Fate::Refused);
        sent.map(|(record, fate)| (record, *fate == Fate::Made))
    }
}

fn chained(previous: &str, line: &Json) -> String {
    let mut sum = checksum(&format!("{previous}{line}"));
    sum.truncate(CHECKSUM_LENGTH);
    sum
}

pub(super) struct Writer {
    file: File,
    pub(super) path: PathBuf,
    last_checksum: String,
    servers: Vec<Server>,
    /// How many writes it holds.
    pub(super) writes: usize,
}

impl Writer {
    /// Makes the journal, or goes on with the one that is there. It is locked until dropped.
    pub(super) fn open(path: &Path, header: &Header) -> Result<Self, Error> {
        let unwritable = |error: io::Error| files::unwritable(path, &error);
        let mut options = File::options();
        let file = options.create(true).append(true).mode(0o600).open(path);
        let file = file.map_err(unwritable)?;
        lock(&file, path)?;
        let content = files::read(path)?;
        let mut earlier = Journaled::default();
        if !content.is_empty() {
            earlier = Journaled::parse(&content, path)?;
            file.set_len(earlier.length).map_err(unwritable)?;
        }
        let mut writer = Self {
            file,
            path: path.to_owned(),
            last_checksum: earlier.last_checksum,
            servers: earlier.servers,
            writes: earlier.writes.len(),
        };
        let mut text = String::new();
        if content.is_empty() {
            let mut first = Object::from(json!({ "format": FORMAT, "version": VERSION }));
            first.0.extend(Object::from(json!(header)).0);
            text = writer.line(first.into());
        } else if content.get(earlier.length.saturating_sub(1) as usize) != Some(&b'\n') {
            text.push('\n');
        }
        writer.file.write_all(text.as_bytes()).map_err(unwritable)?;
        Ok(writer)
    }

    pub(super) fn append(&mut self, lines: Vec<Line>) -> Result<(), Error> {
        let mut text = String::new();
        for line in lines {
            match &line {
                Line::Server(server) if self.servers.contains(server) => continue,
                Line::Server(server) => self.servers.push(server.clone()),
                Line::Write(_) => self.writes += 1,
                _ => {}
            }
            text += &self.line(json!(line));
        }
        let written = self.file.write_all(text.as_bytes());
        written.map_err(|error| files::unwritable(&self.path, &error))
    }

    fn line(&mut self, mut line: Json) -> String {
        self.last_checksum = chained(&self.last_checksum, &line);
        line[CHECKSUM] = self.last_checksum.as_str().into();
        format!("{line}\n")
    }
}

/// Fails if a run still has the journal open. A file system without locks cannot tell.
pub(crate) fn lock(file: &File, path: &Path) -> Result<(), Error> {
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            let message = format!("another run is using the journal {}", path.display());
            Err(Error::new(message).remedy("wait for that run to end"))
        }
        Ok(()) | Err(TryLockError::Error(_)) => Ok(()),
    }
}
