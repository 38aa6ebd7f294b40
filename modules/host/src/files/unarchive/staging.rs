//! Has the host unpack an archive where nobody sees it, to learn what it holds or to install it.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use gatewright_api::host::Output;
use gatewright_api::{Context, Failure, Result};

use super::Args;
use crate::files::disk::{Payload, Stat, operand};
use crate::step::{Reply, attempt, step};

/// Options that would make the tool write outside the private folder.
const ESCAPING_OPTIONS: [&str; 8] = [
    "-P",
    "--absolute-names",
    "-C",
    "--directory",
    "--one-top-level",
    "--to-command",
    "-d",
    "-:",
];
const KEEPING_OPTIONS: [&str; 4] = ["--skip-old-files", "--keep-old-files", "-k", "-n"];

/// An archive's first bytes as `od` prints them, and Ansible's name for its format. It calls
/// every other one `TarArchive`, however that is packed.
const FORMATS: [(&str, &str); 2] = [("50 4b 0", "ZipArchive"), ("1f 8b", "TgzArchive")];

/// Which existing files stay as they are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Keep {
    None,
    Newer,
    All,
}

pub(super) struct Staging<'a> {
    pub args: &'a Args,
    pub archive: Payload,
    pub dest: &'a Path,
}

#[derive(Default)]
pub(super) struct Contents {
    /// Ansible's name for the archive's format.
    pub handler: &'static str,
    /// The members' names, as the archive has them.
    pub names: Vec<String>,
    /// A folder comes before what it holds.
    pub entries: Vec<Entry>,
    /// Whether unpacking gives files the owners that the archive names.
    pub sets_owners: bool,
    /// Whether it gives them the archive's times.
    pub sets_times: bool,
}

pub(super) struct Entry {
    /// What unpacking makes, at its path in the destination.
    pub stat: Stat,
    /// A file's SHA-1, or a link's text.
    pub holds: Option<PathBuf>,
    /// Whether it is a folder that the archive does not list, made for the sake of its content.
    pub is_implied: bool,
}

impl Contents {
    pub(super) fn is_zip(&self) -> bool {
        self.handler == "ZipArchive"
    }
}

impl Args {
    pub(super) fn keep(&self) -> Keep {
        let has = |option: &str| self.extra_opts.iter().any(|given| given == option);
        if KEEPING_OPTIONS.into_iter().any(has) {
            Keep::All
        } else if self.keep_newer || has("--keep-newer-files") || has("-u") {
            Keep::Newer
        } else {
            Keep::None
        }
    }

    pub(super) fn refuse_escaping_options(&self) -> Result<()> {
        let escapes = |given: &&String| {
            let is_it = |option: &&str| match given.strip_prefix(*option) {
                Some(rest) if *option == "--one-top-level" => rest.starts_with("=/"),
                rest => rest.is_some(),
            };
            ESCAPING_OPTIONS.iter().any(is_it)
        };
        self.extra_opts
            .iter()
            .find(escapes)
            .map_or(Ok(()), |option| {
                let message = format!("`{option}` is not supported: it can write outside `dest`");
                Err(Failure::new(message)
                    .remedy("run the tool with `command`")
                    .parameter("extra_opts"))
            })
    }

    /// The arguments of both tools, as `stage.sh` takes them.
    fn tool_words(&self) -> Vec<String> {
        let marked = |mark: &str, words: &[String]| -> Vec<String> {
            words.iter().map(|word| format!("{mark}{word}")).collect()
        };
        let before =
            |word: &str, words: &[String]| Vec::from_iter(words.first().map(|_| word.into()));
        [
            marked("t:", &self.extra_opts),
            marked("t:--exclude=", &self.exclude),
            before("t:--", &self.include),
            marked("t:", &self.include),
            marked("z:", &self.extra_opts),
            vec!["archive".into()],
            marked("z:", &self.include),
            before("z:-x", &self.exclude),
            marked("z:", &self.exclude),
        ]
        .concat()
    }
}

impl Staging<'_> {
    /// In check mode, only a zip archive is looked into.
    pub(super) async fn look(&self, context: &Context) -> Result<Contents> {
        let action = if context.is_check() {
            "look-at-zip"
        } else {
            "look"
        };
        let output = self.run(action, context).await?;
        let contents = parse(&Reply::parse(output.stdout), self.dest)?;
        let was_listed = !contents.entries.is_empty();
        if was_listed && contents.names.is_empty() && self.args.exclude.is_empty() {
            let message = format!("{} is empty, or is no tar or zip archive", self.args.src);
            return Err(Failure::new(message).parameter("src"));
        }
        Ok(contents)
    }

    pub(super) async fn merge(&self, context: &Context) -> Result<()> {
        self.run("merge", context).await.map(drop)
    }

    async fn run(&self, action: &str, context: &Context) -> Result<Output> {
        let script = step!("../disk/format.sh", "stage.sh").arg(action);
        let script = match &self.archive {
            Payload::Host(path) => script.arg(operand(path)).arg(""),
            sent => (script.args(["", &sent.size().to_string()]))
                .stream(sent.size(), sent.open().await?),
        };
        let script = script.arg(operand(self.dest)).arg(match self.args.keep() {
            Keep::None => "",
            Keep::Newer => "newer",
            Keep::All => "all",
        });
        let output = attempt(script.args(self.args.tool_words()), context).await?;
        output.or_fail(format_args!("cannot unpack {}", self.args.src))
    }
}

fn parse(reply: &Reply, dest: &Path) -> Result<Contents> {
    let path = |bytes: &[u8]| PathBuf::from(OsStr::from_bytes(bytes));
    let lines = |name| {
        let lines = reply
            .bytes(name)
            .unwrap_or_default()
            .split(|byte| *byte == b'\n');
        lines.filter(|line| !line.is_empty())
    };
    let sums = lines("sums").filter_map(|line| Some((line.get(42..)?, line.get(..40)?)));
    let others = reply
        .all("holds")
        .map(|line| line.strip_suffix(b"\n").unwrap_or(line));
    let holds = sums.chain(reply.all("name").zip(others));
    let mut holds: HashMap<_, _> = holds
        .map(|(name, holds)| (path(name), path(holds)))
        .collect();
    let listed: HashSet<_> = lines("members")
        .map(|name| inside(dest, &path(name)))
        .collect();
    let mut files = Stat::parse_all(reply.bytes("files").unwrap_or_default())?;
    files.sort_by(|one, other| one.path.cmp(&other.path));
    let entry = |stat: Stat| {
        let place = inside(dest, &stat.path);
        Entry {
            holds: holds.remove(&stat.path),
            is_implied: stat.is_folder() && !listed.contains(&place),
            stat: stat.at(place),
        }
    };
    let magic = reply.text("magic");
    let format = FORMATS.iter().find(|(start, _)| magic.starts_with(start));
    let handler = format.map_or("TarArchive", |(_, handler)| handler);
    Ok(Contents {
        handler,
        names: (lines("members").map(|name| String::from_utf8_lossy(name).into_owned())).collect(),
        entries: files.into_iter().map(entry).collect(),
        sets_owners: handler != "ZipArchive" && reply.line("user") == Some(b"0"),
        sets_times: !reply.has("timeless"),
    })
}

fn inside(dest: &Path, member: &Path) -> PathBuf {
    let names = member
        .components()
        .filter(|part| matches!(part, Component::Normal(_)));
    dest.components().chain(names).collect()
}
