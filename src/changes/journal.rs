//! The journal's file: one JSON line before each write and one after it. Each line's checksum
//! covers the one before, so that an edit shows and a last line cut by a kill does not matter.

use std::collections::BTreeMap;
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

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Line {
    /// The server and the login of the writes that follow.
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
        #[serde(default, skip_serializing_if = "NewIds::is_empty")]
        new_ids: NewIds,
    },
}

/// The IDs of the objects that an undo made again, by the IDs that they had.
pub(super) type NewIds = BTreeMap<String, String>;

/// A journal as it was read.
#[derive(Default)]
pub(crate) struct Journaled {
    pub(crate) header: Header,
    pub(crate) servers: Vec<Server>,
    /// Places in `servers`, the most recently named last.
    named: Vec<usize>,
    writes: Vec<Written>,
    pub(super) new_ids: NewIds,
    /// `None` if the run was killed, or is still running.
    pub(crate) succeeded: Option<bool>,
    last_checksum: String,
    /// In bytes, without a last line that was cut.
    length: u64,
}

pub(super) struct Written {
    pub(super) record: Record,
    /// The place in `servers` of the login that made it.
    pub(super) server: usize,
    fate: Fate,
}

impl Written {
    pub(super) fn is_confirmed(&self) -> bool {
        self.fate == Fate::Made
    }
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
            Line::Server(server) => {
                let known = self.servers.iter().position(|it| *it == server);
                self.named.push(known.unwrap_or(self.servers.len()));
                self.servers.extend(known.is_none().then_some(server));
            }
            Line::Write(record) => {
                let is_its_server = |place: &usize| self.servers[*place].identity == record.server;
                let server = self.named.iter().copied().rfind(is_its_server)?;
                self.writes.push(Written {
                    record: *record,
                    server,
                    fate: Fate::Unconfirmed,
                });
            }
            Line::Made { write, after } => {
                let written = self.writes.get_mut(write)?;
                (written.record.after, written.fate) = (after, Fate::Made);
            }
            Line::Refused { write } => self.writes.get_mut(write)?.fate = Fate::Refused,
            Line::End { succeeded, new_ids } => {
                self.succeeded = Some(succeeded);
                self.new_ids.extend(new_ids);
            }
        }
        Some(())
    }

    /// The writes that were made or may have been.
    pub(super) fn sent(&self) -> impl Iterator<Item = &Written> {
        self.writes.iter().filter(|it| it.fate != Fate::Refused)
    }

    /// The changes of [`Journaled::sent`], each with whether it is confirmed.
    pub(crate) fn changes(&self) -> impl Iterator<Item = (&Record, bool)> {
        self.sent().map(|it| (&it.record, it.is_confirmed()))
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
    last_server: Option<Server>,
    /// How many writes it holds.
    pub(super) writes: usize,
    /// A second journal that gets the same lines, for as long as it can be written.
    copy: Option<Box<Writer>>,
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
            last_server: None,
            copy: None,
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

    pub(super) fn with_copy(mut self, copy: Option<Self>) -> Self {
        self.copy = copy.map(Box::new);
        self
    }

    pub(super) fn append(&mut self, lines: Vec<Line>) -> Result<(), Error> {
        self.append_to_copy(&lines);
        let mut text = String::new();
        for line in lines {
            match &line {
                Line::Server(server) if self.last_server.as_ref() == Some(server) => continue,
                Line::Server(server) => self.last_server = Some(server.clone()),
                Line::Write(_) => self.writes += 1,
                _ => {}
            }
            text += &self.line(json!(line));
        }
        let written = self.file.write_all(text.as_bytes());
        written.map_err(|error| files::unwritable(&self.path, &error))
    }

    fn append_to_copy(&mut self, lines: &[Line]) {
        let Some(copy) = &mut self.copy else {
            return;
        };
        // Either file may hold the writes of earlier runs, so each has its own numbers.
        let mut lines = lines.to_vec();
        for line in &mut lines {
            if let Line::Made { write, .. } | Line::Refused { write } = line {
                *write = (*write + copy.writes).saturating_sub(self.writes);
            }
        }
        if copy.append(lines).is_err() {
            self.copy = None;
        }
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
