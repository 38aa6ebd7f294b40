//! `assemble`: one file from a folder of fragments.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gatewright_api::{About, Context, Failure, Module, Outcome, Result};
use gatewright_data::regex::Flags;
use md5::{Digest, Md5};
use schemars::JsonSchema;
use serde::Deserialize;

use super::copy::RETURNS;
use super::disk::{
    Attributes, FileKind, Install, Safeguards, Source, TEXT_LIMIT, expand, list, read_all,
    stat_all, unreadable,
};
use super::text::{pattern, to_text};

pub(super) struct Assemble;

/// Joins the files of a folder, in the order of their names, into one file of up to 64 MiB.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The folder of fragments.
    src: String,
    /// The file to write on the host.
    dest: String,
    /// `src` is on the host. Otherwise it is on the controller, and looked for in `files`.
    #[schemars(extend("default" = true))]
    remote_src: bool,
    /// Take only the files whose names match this regular expression.
    regexp: Option<String>,
    /// Leave out the files whose names start with a dot.
    #[serde(default)]
    ignore_hidden: bool,
    /// A line to put between fragments. `\n`, `\r`, `\t` and `\\` in it are read as escapes.
    delimiter: Option<String>,
    /// Take the plain content of vault files on the controller.
    #[schemars(extend("default" = true))]
    decrypt: bool,
    #[serde(flatten)]
    safeguards: Safeguards,
    #[serde(flatten)]
    attributes: Attributes,
}

impl Module for Assemble {
    type Args = Args;

    const ABOUT: About = About {
        name: "assemble",
        summary: "Join a folder of fragments into one file",
        examples: r#"
- name: Bundle the CA certificates
  assemble:
    src: /etc/consul.d/tls/authorities
    dest: /etc/consul.d/tls/ca.pem
    regexp: \.pem$
    mode: "0644"
"#,
        returns: RETURNS,
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let fragments = if args.remote_src {
            args.fragments_on_host(context).await?
        } else {
            args.fragments_on_controller(context)?
        };
        let content = join(&fragments, args.delimiter.as_deref().unwrap_or_default());
        let md5 = hex::encode(Md5::digest(&content));
        let source = Source::bytes(content);
        let dest = expand(&args.dest, context).await?;
        let install = Install::new(&dest, &source, &args.attributes, &args.safeguards);
        let outcome = install.converge(context).await?.with("msg", "OK");
        Ok(outcome.with("src", args.src).with("md5sum", md5))
    }
}

impl Args {
    /// The paths whose names qualify, in order.
    fn select(&self, mut paths: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
        let regexp = self.regexp.as_deref().unwrap_or_default();
        let regex = pattern("regexp", regexp, Flags::default())?;
        paths.sort();
        let mut selected = Vec::new();
        for path in paths {
            let name = to_text(path.file_name().unwrap_or_default().as_bytes());
            if !(self.ignore_hidden && name.starts_with('.')) && regex.search(&name)? {
                selected.push(path);
            }
        }
        Ok(selected)
    }

    async fn fragments_on_host(&self, context: &Context) -> Result<Vec<Vec<u8>>> {
        let (host, folder) = (&*context.host, expand(&self.src, context).await?);
        let listed = list(host, &folder, Some(1), false)
            .await?
            .complete(&folder)?;
        let paths = self.select(listed.into_iter().map(|file| file.path).collect())?;
        let paths: Vec<&Path> = paths.iter().map(AsRef::as_ref).collect();
        let targets = stat_all(host, &paths, true).await?;
        let files = paths.iter().filter_map(|path| targets.get(*path));
        let files: Vec<_> = files.filter(|file| file.kind == FileKind::File).collect();
        self.within_limit(files.iter().map(|file| file.size))?;
        read_all(host, &files).await
    }

    fn fragments_on_controller(&self, context: &Context) -> Result<Vec<Vec<u8>>> {
        let folder = context.files.find("files", &self.src)?;
        let listed = (folder.read_dir())
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
            .map_err(|error| unreadable(&folder, &error))?;
        let mut paths = self.select(listed)?;
        paths.retain(|path| path.is_file());
        self.within_limit(
            paths
                .iter()
                .filter_map(|path| Some(path.metadata().ok()?.len())),
        )?;
        let read = |path: &PathBuf| {
            if self.decrypt
                && let Some(plain) = context.files.decrypted(path)?
            {
                return Ok(plain);
            }
            std::fs::read(path).map_err(|error| unreadable(path, &error))
        };
        paths.iter().map(read).collect()
    }

    fn within_limit(&self, sizes: impl Iterator<Item = u64>) -> Result<()> {
        if sizes.fold(0, u64::saturating_add) <= TEXT_LIMIT {
            return Ok(());
        }
        let (src, limit) = (&self.src, TEXT_LIMIT >> 20);
        let message = format!("the fragments in {src} pass the limit of {limit} MiB");
        Err(Failure::new(message).remedy("join them with `shell`"))
    }
}

/// Each fragment starts on a line of its own.
fn join(fragments: &[Vec<u8>], delimiter: &str) -> Vec<u8> {
    let unescape = |part: &str| {
        part.replace(r"\n", "\n")
            .replace(r"\r", "\r")
            .replace(r"\t", "\t")
    };
    let delimiter = delimiter
        .split(r"\\")
        .map(unescape)
        .collect::<Vec<_>>()
        .join(r"\");
    let mut joined = Vec::new();
    let mut previous: Option<&Vec<u8>> = None;
    for fragment in fragments {
        if previous.is_some_and(|previous| !previous.ends_with(b"\n")) {
            joined.push(b'\n');
        }
        if previous.is_some() && !delimiter.is_empty() {
            joined.extend(
                delimiter
                    .strip_suffix('\n')
                    .unwrap_or(&delimiter)
                    .as_bytes(),
            );
            joined.push(b'\n');
        }
        joined.extend(fragment);
        previous = Some(fragment);
    }
    joined
}
