//! `copy`: given content, a file or a tree.

mod sources;
mod tree;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use gatewright_api::spec::Content;
use gatewright_api::{About, Context, Failure, Module, Outcome, Property, Result, reconcile};
use md5::{Digest, Md5};
use schemars::JsonSchema;
use serde::Deserialize;

use self::tree::Tree;
use super::disk::{
    Algorithm, Attributes, Install, Mode, Payload, Read, Safeguards, Source, digest_on_controller,
    expand, observe, shown, unreadable,
};
use super::exclusive;

/// The largest file on the controller that is read again for the sake of `md5sum`.
pub(super) const MD5_LIMIT: u64 = 64 << 20;

pub(super) const RETURNS: &[(&str, &str)] = &[
    ("dest", "The file on the host."),
    (
        "src",
        "The source, when the file changed; null for `content`.",
    ),
    ("checksum", "The content's SHA-1."),
    (
        "md5sum",
        "The MD5 of at most 64 MiB from the controller, when the file changed.",
    ),
    ("backup_file", "The backup's path, if one was made."),
    ("owner", "The file's owner; `uid` is the number."),
    ("group", "The file's group; `gid` is the number."),
    ("mode", "The file's mode, in octal."),
    ("size", "The file's size in bytes."),
    ("state", "`file`, or `hard` if it has several names."),
];

pub(super) struct Copy;

/// Puts text, a file or a folder's whole tree on the host. Each file is replaced atomically, and
/// keeps the owner and mode that it had unless others are given.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The file or folder to copy. A relative path is looked for in `files`. A folder that ends in
    /// a slash stands for what it holds.
    src: Option<String>,
    /// The content itself, in place of `src`. A list or mapping is written as JSON.
    content: Option<Content>,
    /// The file on the host, or a folder to put it in. One that ends in a slash is made.
    dest: String,
    /// `src` is on the host. A file that it replaces then gets its mode, and in a tree all do.
    #[serde(default)]
    remote_src: bool,
    /// Replace a file whose content differs. Otherwise an existing file is left alone.
    #[schemars(extend("default" = true))]
    force: bool,
    /// Write through a link on the host. Otherwise a file takes the link's place.
    #[serde(default)]
    follow: bool,
    /// In a tree, copy what links lead to, not the links. The default is on, but off with
    /// `remote_src`.
    local_follow: Option<bool>,
    /// The mode of the folders that are made.
    #[schemars(with = "Option<serde_json::Value>")]
    directory_mode: Option<Mode>,
    /// Copy a vault file's plain content.
    #[schemars(extend("default" = true))]
    decrypt: bool,
    /// The SHA-1 that the source must have.
    checksum: Option<String>,
    #[serde(flatten)]
    safeguards: Safeguards,
    #[serde(flatten)]
    attributes: Attributes,
}

impl Module for Copy {
    type Args = Args;

    const ABOUT: About = About {
        name: "copy",
        summary: "Put text, a file or a tree of files on the host",
        examples: r#"
- name: Install the CA certificate
  copy:
    src: ca.pem
    dest: /etc/consul.d/tls/
    mode: "0644"

- name: Store the agent's token
  copy:
    content: "{{ agent_token }}"
    dest: /etc/consul.d/token
    owner: consul
    mode: "0600"
"#,
        returns: RETURNS,
        properties: &[Property::ListsDiffs, Property::Pipelined],
        ..About::BUILTIN
    };

    async fn run(mut args: Args, context: &Context) -> Result<Outcome> {
        let dest = expand(&args.dest, context).await?;
        let src = args.src.as_deref().filter(|src| !src.is_empty());
        match (src, args.content.take()) {
            (Some(_), Some(_)) => Err(exclusive("src", "content")),
            (None, None) => Err(Failure::new("src (or content) is required").remedy("add one")),
            (None, Some(Content(bytes))) => {
                let source = Source::bytes(bytes);
                // Ansible sends content as a private file, whose mode `preserve` then keeps.
                let attributes = args.attributes.preserving(0o600);
                args.install(&source, None, &attributes, &dest, context)
                    .await
            }
            (Some(src), None) if args.remote_src => args.copy_on_host(src, &dest, context).await,
            (Some(src), None) => args.upload(src, &dest, context).await,
        }
    }
}

impl Args {
    async fn upload(&self, src: &str, dest: &Path, context: &Context) -> Result<Outcome> {
        let found = context.files.find("files", src);
        let path = found.map_err(|error| Failure::from(error).parameter("src"))?;
        let metadata = path.metadata().map_err(|error| unreadable(&path, &error))?;
        if metadata.is_dir() {
            let root = tree_root(src, &path, dest);
            let follow = self.local_follow.unwrap_or(true);
            let items = sources::on_controller(&path, &root, follow, self.decrypt, context).await?;
            let outcome = self.copy_tree(&root, &items, context).await?;
            return Ok(outcome.with("src", shown(&path)));
        }
        let source = Source::on_controller(&path, self.decrypt, context).await?;
        let attributes = self.attributes.preserving(metadata.mode());
        self.install(&source, Some(&path), &attributes, dest, context)
            .await
    }

    async fn copy_on_host(&self, src: &str, dest: &Path, context: &Context) -> Result<Outcome> {
        let path = expand(src, context).await?;
        let seen = observe(&*context.host, &path, Read::Checksum(Algorithm::Sha1)).await?;
        if let Some(folder) = seen.target().filter(|stat| stat.is_folder()) {
            let (root, dest) = (tree_root(src, &path, dest), tree_root("/", &path, dest));
            let follow = self.local_follow.unwrap_or(false);
            let mut items = sources::on_host(folder, &root, follow, &*context.host).await?;
            if root != dest {
                items.insert(0, sources::Item::folder(&dest));
            }
            let outcome = self.copy_tree(&dest, &items, context).await?;
            let outcome = outcome.with("src", src).with("dest", self.dest.as_str());
            return Ok(match self.attributes.mode {
                None | Some(Mode::Preserve) => outcome,
                Some(_) => {
                    outcome.warn("with `remote_src`, `mode` is set on the folder `dest` only")
                }
            });
        }
        let mut source = Source::seen_on_host(&seen).map_err(|failure| failure.parameter("src"))?;
        let mode = seen.readable_file()?.mode;
        source.mode = Some(mode);
        let attributes = self.attributes.preserving(mode);
        let outcome = self.install(&source, Some(&path), &attributes, dest, context);
        Ok(outcome.await?.with("src", src))
    }

    async fn install(
        &self,
        source: &Source,
        source_path: Option<&Path>,
        attributes: &Attributes,
        dest: &Path,
        context: &Context,
    ) -> Result<Outcome> {
        let expected = self.checksum.as_deref().filter(|sum| !sum.is_empty());
        if let Some(expected) = expected.filter(|sum| !sum.eq_ignore_ascii_case(&source.sha1)) {
            return Err(
                Failure::new("the source does not have the expected checksum")
                    .parameter("checksum")
                    .with("checksum", source.sha1.as_str())
                    .with("expected_checksum", expected),
            );
        }
        let install = Install {
            name: source_path.and_then(Path::file_name),
            folder_mode: self.directory_mode.as_ref(),
            force: self.force,
            follow: self.follow,
            ..Install::new(dest, source, attributes, &self.safeguards)
        };
        let src = source_path.and(self.src.as_deref());
        with_source_facts(install.converge(context).await?, source, src).await
    }

    async fn copy_tree(
        &self,
        root: &Path,
        items: &[sources::Item],
        context: &Context,
    ) -> Result<Outcome> {
        let tree = Tree {
            args: self,
            root,
            items,
        };
        let dest = format!("{}/", self.dest.trim_end_matches('/'));
        let outcome = reconcile(&tree, context).await?;
        Ok(outcome.with("dest", dest))
    }
}

/// Where a folder's content goes: `src/` fills `dest`, and `src` becomes a folder in it.
fn tree_root(src: &str, folder: &Path, dest: &Path) -> PathBuf {
    let names_content = src.ends_with('/') || src.ends_with("/.") || src == ".";
    let name = folder.file_name().filter(|_| !names_content);
    dest.join(name.unwrap_or_default()).components().collect()
}

/// Adds the return values that Ansible gives only for a file that it changed.
pub(super) async fn with_source_facts(
    outcome: Outcome,
    source: &Source,
    src: Option<&str>,
) -> Result<Outcome> {
    if !outcome.is_changed() {
        return Ok(outcome);
    }
    let md5 = match &source.payload {
        Payload::Bytes(bytes) => Some(hex::encode(Md5::digest(bytes))),
        Payload::Controller { path, size } if *size <= MD5_LIMIT => {
            Some(digest_on_controller::<Md5>(path).await?.0)
        }
        _ => None,
    };
    Ok(outcome.with("src", src).with("md5sum", md5))
}
