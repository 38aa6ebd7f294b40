//! The operations that change files, and how many of them travel in one round trip.

use std::io::Cursor;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gatewright_api::host::{Output, Reader, Script};
use gatewright_api::{Failure, Host, Result};
use tokio::io::AsyncReadExt;

use super::survey::ARGUMENT_BYTES;
use super::{Stat, operand};
use crate::step::Reply;

const CHANGE: &str = concat!(
    include_str!("../../step/section.sh"),
    include_str!("format.sh"),
    include_str!("change.sh")
);
/// Files share a round trip up to this size in all. A larger one streams alone.
const SHARED_INPUT_BYTES: u64 = 1 << 20;
/// A shell reads a pipe byte by byte, which beats starting a program only up to this size.
const PLAIN_TEXT_BYTES: usize = 1024;
/// What an operation is taken to add to a request, apart from its path.
const OPERATION_BYTES: usize = 32;

/// The content of a new file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Payload {
    Bytes(Arc<[u8]>),
    Controller { path: PathBuf, size: u64 },
    Host(PathBuf),
}

impl Payload {
    /// How many bytes have to be sent to the host.
    pub(crate) fn size(&self) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::Controller { size, .. } => *size,
            Self::Host(_) => 0,
        }
    }

    /// The number of lines, if this is text that any shell's `read` takes quickly and faithfully.
    fn plain_lines(&self) -> Option<usize> {
        let Self::Bytes(bytes) = self else {
            return None;
        };
        let is_plain = |byte: &u8| matches!(byte, b' '..=b'~' | b'\t' | b'\n');
        (bytes.len() <= PLAIN_TEXT_BYTES && bytes.ends_with(b"\n") && bytes.iter().all(is_plain))
            .then(|| bytes.iter().filter(|byte| **byte == b'\n').count())
    }

    pub(crate) async fn open(&self) -> Result<Reader> {
        Ok(match self {
            Self::Bytes(bytes) => Box::new(Cursor::new(Arc::clone(bytes))),
            Self::Controller { path, size } => {
                let file = tokio::fs::File::open(path).await;
                Box::new(file.map_err(|error| unreadable(path, &error))?.take(*size))
            }
            Self::Host(_) => Box::new(tokio::io::empty()),
        })
    }
}

/// Those without a path act on the file that was last selected, made or drafted.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Operation {
    Select(PathBuf),
    Folder(PathBuf),
    Create(PathBuf),
    Remove(PathBuf),
    RemoveEmptyFolder(PathBuf),
    /// Starts a new version of `path`, which nobody sees before [`Operation::Commit`].
    Draft {
        path: PathBuf,
        /// Unset leaves it to `ANSIBLE_UNSAFE_WRITES` on the host.
        may_write_in_place: Option<bool>,
    },
    Fill(Payload),
    SymbolicLink(PathBuf),
    HardLink(PathBuf),
    /// Takes over the old version's owner, group and SELinux context.
    Inherit(u32, u32, Option<String>),
    PolicyLabel,
    /// The SELinux user, role, type and level.
    Label([Option<String>; 4]),
    Owner(Option<u32>, Option<u32>),
    Mode(u32),
    Flags(String),
    /// Seconds since 1970, or now.
    Accessed(Option<i64>),
    Modified(Option<i64>),
    /// Sets both times to now, which takes only the right to write.
    Touch,
    /// A command line, in which `"$it"` is the draft.
    Validate(String),
    /// Stops unless the path still has this inode, size and time, or is still absent.
    Expect(PathBuf, Option<(u64, u64, i64)>),
    Backup(PathBuf),
    Commit,
    Describe(PathBuf),
}

#[derive(Debug, Default)]
pub(super) struct Performed {
    pub stat: Option<Stat>,
    /// What the backup's name has after the file's.
    pub backup_ending: Option<String>,
    pub was_overtaken: bool,
}

type Words = [Vec<u8>; 3];

fn words(name: &str, first: impl Into<Vec<u8>>, second: impl Into<Vec<u8>>) -> Words {
    [name.into(), first.into(), second.into()]
}

impl Operation {
    /// Has these operations, if there are any, act on an existing file.
    pub(crate) fn on(path: &Path, mut operations: Vec<Self>) -> Vec<Self> {
        if !operations.is_empty() {
            operations.insert(0, Self::Select(path.to_owned()));
        }
        operations
    }

    /// Has this operation, which makes a link, atomically replace whatever is at `path`.
    pub(crate) fn in_place_of(self, path: &Path) -> Vec<Self> {
        let draft = Self::Draft {
            path: path.to_owned(),
            may_write_in_place: Some(false),
        };
        vec![draft, self, Self::Commit]
    }

    /// The path, if the operation needs nothing of those before it.
    fn subject(&self) -> Option<&Path> {
        match self {
            Self::Select(path)
            | Self::Folder(path)
            | Self::Create(path)
            | Self::Remove(path)
            | Self::Draft { path, .. } => Some(path),
            _ => None,
        }
    }

    fn input_size(&self) -> u64 {
        match self {
            Self::Fill(payload) => payload.size(),
            _ => 0,
        }
    }

    fn encode(&self) -> Vec<Words> {
        let on = |name, path: &Path| words(name, operand(path), "");
        let time = |which, seconds: &Option<i64>| {
            let date = seconds.map(|seconds| format!("@{seconds}"));
            words("time", which, date.unwrap_or_default())
        };
        vec![match self {
            Self::Select(path) => on("select", path),
            Self::Folder(path) => on("folder", path),
            Self::Create(path) => on("create", path),
            Self::Remove(path) => on("remove", path),
            Self::RemoveEmptyFolder(path) => on("remove-folder", path),
            Self::Draft {
                path,
                may_write_in_place,
            } => {
                let flag = may_write_in_place.map(|may| may.to_string());
                words("draft", operand(path), flag.unwrap_or_default())
            }
            Self::Fill(Payload::Host(path)) => on("copy", path),
            Self::Fill(payload) => {
                let lines = payload.plain_lines().map(|count| count.to_string());
                words(
                    "receive",
                    payload.size().to_string(),
                    lines.unwrap_or_default(),
                )
            }
            Self::SymbolicLink(text) => words("link", "-s", text.as_os_str().as_bytes()),
            Self::HardLink(source) => words("link", "-f", operand(source)),
            Self::Inherit(uid, gid, label) => {
                let label = label.as_deref().unwrap_or_default();
                words("inherit", format!("{uid}:{gid}"), label)
            }
            Self::PolicyLabel => words("policy-label", "", ""),
            Self::Label(parts) => {
                let options = ["-u", "-r", "-t", "-l"].into_iter().zip(parts);
                return options
                    .filter_map(|(option, part)| Some(words("label", option, part.as_deref()?)))
                    .collect();
            }
            Self::Owner(uid, gid) => {
                let user = uid.map(|uid| uid.to_string()).unwrap_or_default();
                let group = gid.map(|gid| format!(":{gid}")).unwrap_or_default();
                words("owner", user + &group, "")
            }
            // With fewer than five digits, GNU's chmod leaves a folder's setgid bit on.
            Self::Mode(bits) => words("mode", format!("{bits:05o}"), ""),
            Self::Flags(flags) => words("flags", flags.as_str(), ""),
            Self::Accessed(seconds) => time("-a", seconds),
            Self::Modified(seconds) => time("-m", seconds),
            Self::Touch => time("-am", &None),
            Self::Validate(line) => words("validate", line.as_str(), ""),
            Self::Expect(path, version) => {
                let version = version.map(|(inode, size, time)| format!("{inode}/{size}/{time}"));
                words("expect", operand(path), version.unwrap_or_default())
            }
            Self::Backup(path) => on("backup", path),
            Self::Commit => words("commit", "", ""),
            Self::Describe(path) => on("describe", path),
        }]
    }
}

/// Carries out the operations in order, and stops at the first that fails. `is_last` is
/// [`Script::is_last`].
pub(super) async fn perform(
    host: &dyn Host,
    operations: &[Operation],
    subject: &Path,
    is_last: bool,
) -> Result<Performed> {
    let mut performed = Performed::default();
    let mut rounds = rounds(operations).into_iter().peekable();
    while let Some(round) = rounds.next() {
        let mut script = script(&round).await?;
        script.is_last = is_last && rounds.peek().is_none();
        let validates = |operation: &&Operation| matches!(operation, Operation::Validate(_));
        let mut output = if round.iter().any(validates) {
            host.command(script).await?
        } else {
            host.script(script).await?
        };
        let reply = Reply::parse(std::mem::take(&mut output.stdout));
        if reply.has("overtaken") {
            performed.was_overtaken = true;
            break;
        }
        if reply.has("refused") {
            return Err(refusal(subject, &reply, &output));
        }
        if reply.has("backup") {
            performed.backup_ending = Some(reply.text("backup").to_owned());
        }
        let stat = reply.bytes("stat").map(Stat::parse);
        output.or_fail(format_args!("cannot change {}", subject.display()))?;
        performed.stat = stat.transpose()?;
    }
    Ok(performed)
}

fn refusal(subject: &Path, reply: &Reply, output: &Output) -> Failure {
    let (path, status, stderr) = (
        subject.display(),
        reply.text("refused"),
        output.stderr_text(),
    );
    let said = format!("failed to validate {path}: exit code {status} {stderr}");
    Failure::new(said.trim_end())
        .remedy("correct the content; the file was left as it was")
        .parameter("validate")
        .with("exit_status", status.parse::<i64>().ok())
        .with("stdout", reply.get("said").unwrap_or_default())
        .with("stderr", stderr)
}

/// Splits between files, never within the operations on one.
fn rounds(operations: &[Operation]) -> Vec<Vec<&Operation>> {
    let mut rounds: Vec<Vec<&Operation>> = Vec::new();
    let (mut arguments, mut input) = (0, 0);
    for file in operations.chunk_by(|_, next| next.subject().is_none()) {
        let path = file.first().and_then(Operation::subject);
        let length = path.map_or(0, |path| path.as_os_str().len()) + file.len() * OPERATION_BYTES;
        let size: u64 = file.iter().map(Operation::input_size).sum();
        (arguments, input) = (arguments + length, input + size);
        let fits = arguments <= ARGUMENT_BYTES && (input <= SHARED_INPUT_BYTES || input == size);
        match rounds.last_mut() {
            Some(round) if fits => round.extend(file),
            _ => {
                rounds.push(file.iter().collect());
                (arguments, input) = (length, size);
            }
        }
    }
    rounds
}

async fn script(round: &[&Operation]) -> Result<Script> {
    let words = round.iter().flat_map(|operation| operation.encode());
    let script = Script::new(CHANGE).args(words.flatten());
    let mut input = Vec::new();
    for operation in round {
        let (Operation::Fill(payload), size @ 1..) = (operation, operation.input_size()) else {
            continue;
        };
        let mut reader = payload.open().await?;
        if size > SHARED_INPUT_BYTES {
            return Ok(script.stream(size, reader));
        }
        if reader.read_to_end(&mut input).await.ok() != usize::try_from(size).ok() {
            return Err(Failure::new("a source file changed while it was copied"));
        }
    }
    Ok(script.input(input))
}

/// The failure for a file on the controller.
pub(crate) fn unreadable(path: &Path, error: &std::io::Error) -> Failure {
    let path = path.display();
    Failure::new(format!("cannot read {path} on the controller: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn upload(size: u64) -> [Operation; 3] {
        let path = PathBuf::from("/srv/file");
        let draft = Operation::Draft {
            path: path.clone(),
            may_write_in_place: Some(false),
        };
        let fill = Operation::Fill(Payload::Controller { path, size });
        [draft, fill, Operation::Commit]
    }

    #[test]
    fn small_files_share_a_round_trip_and_a_large_one_goes_alone() {
        let operations = [10, 20, 1 << 30, 0, 30, 40].map(upload).concat();
        let files = |round: &Vec<&Operation>| round.len() / 3;
        let counts: Vec<_> = rounds(&operations).iter().map(files).collect();
        assert_eq!(counts, [2, 1, 3]);
    }
}
