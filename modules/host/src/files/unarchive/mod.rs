//! `unarchive`: the content of a tar or zip archive.

mod staging;
mod unpacked;

use std::path::Path;

use gatewright_api::{
    About, CheckMode, Context, Failure, Module, Outcome, Property, Result, reconcile,
};

use schemars::JsonSchema;
use serde::Deserialize;

use self::staging::Staging;
use self::unpacked::Unpacked;
use super::disk::{
    Attributes, FileKind, PathInfo, Payload, Read, Source, Stat, expand, observe, shown,
};
use super::exclusive;
use crate::network::{Scratch, fetch_file};

pub(super) struct Unarchive;

/// Unpacks a zip or tar archive, compressed or not, into a folder on the host.
///
/// The host needs `unzip` or `tar`, and room in `TMPDIR` or `/var/tmp` to unpack the archive for
/// comparison. Each file is replaced atomically. In check mode, a tar archive is skipped.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The archive. A relative path is looked for in `files`. With `remote_src`, it is a path on
    /// the host, or a URL to download there.
    src: String,
    /// The folder to unpack into. It must exist.
    dest: String,
    /// `src` is on the host.
    remote_src: Option<bool>,
    /// The older spelling: `copy: false` means `remote_src: true`.
    copy: Option<bool>,
    /// Skip the task if this path exists on the host.
    creates: Option<String>,
    /// Unpack only these members.
    #[serde(default)]
    include: Vec<String>,
    /// Leave out the members that match these shell patterns.
    #[serde(default)]
    exclude: Vec<String>,
    /// Further arguments of `tar` or `unzip`, such as `--strip-components=1`.
    #[serde(default)]
    extra_opts: Vec<String>,
    /// Leave files alone that are newer than the archive's.
    #[serde(default)]
    keep_newer: bool,
    /// Return the members' names.
    #[serde(default)]
    list_files: bool,
    /// Unpack a vault file's plain content.
    #[schemars(extend("default" = true))]
    decrypt: bool,
    /// Check the certificate of an `https` URL.
    #[schemars(extend("default" = true))]
    validate_certs: bool,
    /// Accepted for older playbooks. The host's tools choose their own buffers.
    #[serde(rename = "io_buffer_size")]
    _io_buffer_size: Option<u64>,
    #[serde(flatten)]
    attributes: Attributes,
}

impl Module for Unarchive {
    type Args = Args;

    const ABOUT: About = About {
        name: "unarchive",
        summary: "Unpack a zip or tar archive on the host",
        examples: r#"
- name: Install the agent
  unarchive:
    src: /var/cache/consul.zip
    dest: /usr/local/bin
    remote_src: true
    include: [consul]
    mode: "0755"
"#,
        returns: &[
            (
                "dest",
                "The folder, whose owner, group and mode are returned too.",
            ),
            ("src", "The archive."),
            (
                "handler",
                "The archive's format, such as `ZipArchive` or `TgzArchive`.",
            ),
            ("files", "With `list_files`, the members' names."),
        ],
        check_mode: CheckMode::Partial,
        properties: &[Property::Pipelined],
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let is_on_host = match (args.remote_src, args.copy) {
            (Some(_), Some(_)) => return Err(exclusive("copy", "remote_src")),
            (remote_src, copy) => remote_src.or(copy.map(|copy| !copy)).unwrap_or(false),
        };
        if !args.include.is_empty() && !args.exclude.is_empty() {
            return Err(exclusive("include", "exclude"));
        }
        args.refuse_escaping_options()?;
        if let Some(creates) = args.creates.as_deref().filter(|path| !path.is_empty())
            && look_at(creates, context).await?.stat.is_some()
        {
            return Ok(Outcome::skipped(format!("skipped, since {creates} exists")));
        }
        let dest = look_at(&args.dest, context).await?;
        if !dest.stat.as_ref().is_some_and(Stat::is_folder) {
            let failure = Failure::new(format!("dest '{}' must be an existing dir", args.dest));
            return Err(failure
                .remedy("create it first with `file`")
                .parameter("dest"));
        }
        let outcome = if !is_on_host {
            let path = context.files.find("files", &args.src)?;
            let source = Source::on_controller(&path, args.decrypt, context).await?;
            args.unpack(source.payload, &dest, context).await?
        } else if args.src.contains("://") {
            args.unpack_download(&dest, context).await?
        } else {
            args.unpack(args.on_host(context).await?, &dest, context)
                .await?
        };
        let dest = expand(&args.dest, context).await?;
        Ok(outcome.with("dest", shown(&dest)).with("src", args.src))
    }
}

async fn look_at(path: &str, context: &Context) -> Result<PathInfo> {
    let path = expand(path, context).await?;
    Ok(observe(&*context.host, &path, Read::Nothing)
        .await?
        .followed())
}

impl Args {
    async fn on_host(&self, context: &Context) -> Result<Payload> {
        match look_at(&self.src, context).await?.stat {
            Some(archive) if archive.kind == FileKind::File => Ok(Payload::Host(archive.path)),
            _ => {
                let message = format!("Source '{}' does not exist, or is no file", self.src);
                Err(Failure::new(message).parameter("src"))
            }
        }
    }

    async fn unpack(
        &self,
        archive: Payload,
        dest: &PathInfo,
        context: &Context,
    ) -> Result<Outcome> {
        let staging = Staging {
            args: self,
            archive,
            dest: &dest.path,
        };
        let contents = staging.look(context).await?;
        if context.is_check() && !contents.is_zip() {
            return Ok(Outcome::skipped(
                "a tar archive is not compared in check mode",
            ));
        }
        let unpacked = Unpacked {
            staging: &staging,
            contents: &contents,
            dest,
        };
        let outcome = reconcile(&unpacked, context)
            .await?
            .with("handler", contents.handler);
        Ok(if self.list_files {
            outcome.with("files", contents.names)
        } else {
            outcome
        })
    }

    /// The download is only looked at, so it happens in check mode too.
    async fn unpack_download(&self, dest: &PathInfo, context: &Context) -> Result<Outcome> {
        let scratch = Scratch::new("", "archive", context).await?;
        let archive = Path::new(&scratch.path).to_owned();
        let outcome = match fetch_file(&self.src, self.validate_certs, &scratch, context).await {
            Ok(()) => self.unpack(Payload::Host(archive), dest, context).await,
            Err(failure) => Err(failure),
        };
        scratch.discard(context).await;
        outcome
    }
}
