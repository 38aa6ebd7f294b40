//! `stat`: facts about one path.

use gatewright_api::{
    About, CheckMode, Context, Fields, Module, Outcome, Property, Result, pipeline,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::disk::{Algorithm, FileKind, Probe, Read, Stat, expand, shown};
use crate::step::flag;

const LOOK: &str = concat!(
    include_str!("../../step/section.sh"),
    include_str!("../disk/format.sh"),
    include_str!("details.sh"),
    include_str!("../disk/observe.sh"),
);

const KINDS: [(&str, FileKind); 7] = [
    ("isdir", FileKind::Folder),
    ("ischr", FileKind::Character),
    ("isblk", FileKind::Block),
    ("isreg", FileKind::File),
    ("isfifo", FileKind::Pipe),
    ("islnk", FileKind::Link),
    ("issock", FileKind::Socket),
];

const MODE_BITS: [(&str, u32); 11] = [
    ("wusr", 0o200),
    ("rusr", 0o400),
    ("xusr", 0o100),
    ("wgrp", 0o020),
    ("rgrp", 0o040),
    ("xgrp", 0o010),
    ("woth", 0o002),
    ("roth", 0o004),
    ("xoth", 0o001),
    ("isuid", 0o4000),
    ("isgid", 0o2000),
];

const FLAG_NAMES: [(char, &str); 19] = [
    ('A', "noatime"),
    ('a', "append"),
    ('c', "compressed"),
    ('C', "nocow"),
    ('d', "nodump"),
    ('D', "dirsync"),
    ('e', "extents"),
    ('E', "encrypted"),
    ('h', "blocksize"),
    ('i', "immutable"),
    ('I', "indexed"),
    ('j', "journalled"),
    ('N', "inline"),
    ('s', "zero"),
    ('S', "synchronous"),
    ('t', "notail"),
    ('T', "blockroot"),
    ('u', "undelete"),
    ('X', "compressedraw"),
];

pub(super) struct StatModule;

/// Describes a path on the host: its kind, owner, mode, size, times and checksum.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The path.
    #[schemars(extend("x-aliases" = ["dest", "name"]))]
    path: String,
    /// Describe what a link leads to, not the link.
    #[serde(default)]
    follow: bool,
    /// Return a regular file's checksum.
    #[schemars(extend("default" = true))]
    get_checksum: bool,
    /// The kind of checksum.
    #[schemars(extend("default" = "sha1", "x-aliases" = ["checksum", "checksum_algo"]))]
    checksum_algorithm: Algorithm,
    /// Return `mimetype` and `charset`. They are `unknown` on a host without `file`.
    #[schemars(extend("default" = true, "x-aliases" = ["mime", "mime_type", "mime-type"]))]
    get_mime: bool,
    /// Return the flags that `lsattr` shows.
    #[schemars(extend("default" = true, "x-aliases" = ["attr", "attributes"]))]
    get_attributes: bool,
}

impl Module for StatModule {
    type Args = Args;

    const ABOUT: About = About {
        name: "stat",
        summary: "Describe a file, folder or link",
        examples: r"
- name: Look for the agent
  stat:
    path: /usr/local/bin/consul
    checksum_algorithm: sha256
  register: agent
",
        returns: &[(
            "stat",
            "`exists`, and for a path that does: `path`, `mode`, `isreg`, `isdir`, `islnk` and \
             the other kinds, `uid`, `gid`, `pw_name`, `gr_name`, `size`, `inode`, `dev`, \
             `nlink`, `atime`, `mtime`, `ctime`, each permission bit (`rusr` to `xoth`, `isuid`, \
             `isgid`), `readable`, `writeable`, `executable`, `checksum`, `mimetype`, `charset`, \
             `attributes`, `version`, and for a link `lnk_target` and `lnk_source`.",
        )],
        check_mode: CheckMode::Reads,
        properties: &[Property::Pipelined],
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let path = expand(&args.path, context).await?;
        let read = if args.get_checksum {
            Read::Checksum(args.checksum_algorithm)
        } else {
            Read::Nothing
        };
        let details = [flag(args.get_mime), flag(args.get_attributes)];
        let (probe, host) = (Probe::new(&path, read), &*context.host);
        let look = || probe.run_within(LOOK, &details, host);
        let (seen, reply) = pipeline::observe_ahead(host, look).await?;
        let seen = seen.followed_if(args.follow);
        let Some(stat) = seen.stat.map(|stat| stat.at(path)) else {
            return Ok(Outcome::ok().with("stat", json!({ "exists": false })));
        };
        let access = reply.text("access");
        let mut facts = Outcome::ok()
            .with("exists", true)
            .with_all(facts(&stat).into())
            .with("blocks", stat.blocks)
            .with("block_size", stat.block_size)
            .with("device_type", stat.device_type)
            .with("readable", access.contains('r'))
            .with("writeable", access.contains('w'))
            .with("executable", access.contains('x'));
        if let Some(link) = &seen.link {
            facts = facts.with("lnk_source", shown(&link.real));
            facts = facts.with("lnk_target", shown(&link.text));
        } else if let Some(checksum) = seen.checksum {
            facts = facts.with("checksum", checksum);
        }
        if args.get_mime {
            facts = facts.with_all(mime(reply.text("mime")));
        }
        if args.get_attributes {
            facts = facts.with_all(flags(reply.text("flags")));
        }
        Ok(Outcome::ok().with("stat", facts.fields))
    }
}

/// What both `stat` and `find` return of a file.
pub(super) fn facts(stat: &Stat) -> Fields {
    let mut facts = Outcome::ok().with_all(json!({
        "path": shown(&stat.path),
        "mode": stat.mode_text(),
        "uid": stat.uid,
        "gid": stat.gid,
        "size": stat.size,
        "inode": stat.inode,
        "dev": stat.device,
        "nlink": stat.links,
        "atime": stat.accessed.as_float(),
        "mtime": stat.modified.as_float(),
        "ctime": stat.changed.as_float(),
    }));
    for (name, kind) in KINDS {
        facts = facts.with(name, stat.kind == kind);
    }
    for (name, bit) in MODE_BITS {
        facts = facts.with(name, stat.mode & bit != 0);
    }
    for (name, known) in [("pw_name", &stat.owner), ("gr_name", &stat.group)] {
        if let Some(known) = known {
            facts = facts.with(name, known.as_str());
        }
    }
    facts.fields
}

fn mime(printed: &str) -> Json {
    let (kind, charset) = printed
        .split_once("; charset=")
        .unwrap_or(("unknown", "unknown"));
    json!({ "mimetype": kind, "charset": charset })
}

fn flags(printed: &str) -> Json {
    let mut words = printed.split_whitespace();
    let version = words.next();
    let letters = words.next().unwrap_or_default().replace('-', "");
    let named = |letter| FLAG_NAMES.iter().find(|(known, _)| *known == letter);
    let names: Vec<_> = letters
        .chars()
        .filter_map(named)
        .map(|(_, name)| name)
        .collect();
    json!({ "version": version, "attributes": names, "attr_flags": letters })
}
