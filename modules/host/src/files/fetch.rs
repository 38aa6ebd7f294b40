//! `fetch`: a file from the host to the controller.

use std::fs::File;
use std::io::{self, Seek};
use std::os::fd::AsRawFd;
use std::path::{Component, Path, PathBuf};

use gatewright_api::host::Script;
use gatewright_api::{About, CheckMode, Context, Failure, Module, Outcome, Result, accounts};
use md5::Md5;
use rustix::fs::{AtFlags, CWD, linkat};
use schemars::JsonSchema;
use serde::Deserialize;
use sha1::Sha1;
use tokio::io::AsyncWriteExt;

use super::copy::MD5_LIMIT;
use super::disk::{Algorithm, Read, Source, digest_on_controller, expand, observe, operand, shown};

pub(super) struct Fetch;

/// Copies a file of any size from the host to the controller, where it is replaced atomically.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The file on the host.
    src: String,
    /// A folder on the controller; the file becomes `DEST/HOST/SRC`. A relative path starts at the
    /// playbook's folder.
    dest: String,
    /// `dest` is the file itself or, if it ends in a slash, the folder that holds it.
    #[serde(default)]
    flat: bool,
    /// Fail if `src` is missing, unreadable or no file.
    #[schemars(extend("default" = true))]
    fail_on_missing: bool,
    /// Fail if what arrived differs from the checksum taken on the host just before.
    #[schemars(extend("default" = true))]
    validate_checksum: bool,
}

impl Module for Fetch {
    type Args = Args;

    const ABOUT: About = About {
        name: "fetch",
        summary: "Copy a file from the host to the controller",
        examples: r"
- name: Keep the cluster's CA certificate
  fetch:
    src: /etc/consul.d/tls/ca.pem
    dest: tls/
    flat: true
",
        returns: &[
            ("dest", "The file on the controller."),
            ("file", "The file on the host."),
            ("checksum", "The SHA-1 of the file on the controller."),
            ("remote_checksum", "The SHA-1 of the file on the host."),
            ("md5sum", "The MD5 of a file of at most 64 MiB."),
        ],
        check_mode: CheckMode::Skips,
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let src = expand(&args.src, context).await?;
        let dest = args.destination(&src, context)?;
        let seen = observe(&*context.host, &src, Read::Checksum(Algorithm::Sha1)).await?;
        let source = match Source::seen_on_host(&seen) {
            Ok(source) => source,
            Err(failure) if args.fail_on_missing => return Err(failure.with("file", shown(&src))),
            Err(failure) => {
                let message = format!("{failure}, not transferring, ignored");
                return Ok(Outcome::ok().with("file", shown(&src)).with("msg", message));
            }
        };
        let is_there =
            dest.is_file() && digest_on_controller::<Sha1>(&dest).await?.0 == source.sha1;
        let checksum = if is_there {
            source.sha1.clone()
        } else {
            args.download(&src, &source, &dest, context).await?
        };
        let md5 = match source.size {
            ..=MD5_LIMIT => Some(digest_on_controller::<Md5>(&dest).await?.0),
            _ => None,
        };
        Ok(Outcome::changed_if(!is_there)
            .with("file", shown(&src))
            .with("dest", shown(&dest))
            .with("checksum", checksum)
            .with("remote_checksum", source.sha1)
            .with("remote_md5sum", None::<String>)
            .with("md5sum", md5))
    }
}

impl Args {
    fn destination(&self, src: &Path, context: &Context) -> Result<PathBuf> {
        let dest = (context.files.base_folder()).join(accounts::expand_user(&self.dest));
        if self.flat && self.dest.ends_with('/') {
            return Ok(dest.join(src.file_name().unwrap_or_default()));
        }
        if self.flat && dest.is_dir() {
            return Err(Failure::new(format!("{} is a directory", dest.display()))
                .remedy("end `dest` in a slash to fetch into it")
                .parameter("dest"));
        }
        if self.flat {
            return Ok(dest);
        }
        // The path may come from the host, which must not choose where the controller writes.
        let mut below = PathBuf::new();
        for part in Path::new(&*context.host_name)
            .components()
            .chain(src.components())
        {
            match part {
                Component::Normal(name) => below.push(name),
                Component::ParentDir if !below.pop() || below.as_os_str().is_empty() => {
                    let message = format!("{} would be stored outside `dest`", src.display());
                    return Err(Failure::new(message).remedy("write `src` without `..`"));
                }
                _ => {}
            }
        }
        Ok(dest.join(below))
    }

    /// Gives the checksum of what arrived.
    async fn download(
        &self,
        src: &Path,
        source: &Source,
        dest: &Path,
        context: &Context,
    ) -> Result<String> {
        let unwritable = |error: io::Error| {
            let dest = dest.display();
            Failure::new(format!("cannot write {dest} on the controller: {error}"))
        };
        let dest = dest.canonicalize().unwrap_or_else(|_| dest.to_owned());
        let draft = Draft::new(&dest).map_err(unwritable)?;
        let mut sink = tokio::fs::File::from_std(draft.file.try_clone().map_err(unwritable)?);
        let script = Script::program(["cat"]).arg(operand(src));
        let output = context.host.script_into(script, &mut sink).await?;
        output.or_fail(format_args!("cannot read {}", src.display()))?;
        sink.flush().await.map_err(unwritable)?;
        let (checksum, _) =
            digest_on_controller::<Sha1>(&draft.rewound().map_err(unwritable)?).await?;
        if self.validate_checksum && checksum != source.sha1 {
            let message = format!("checksum mismatch: {} changed meanwhile", src.display());
            let remedy = "add `validate_checksum: false` for a file that keeps changing";
            return Err(Failure::new(message).remedy(remedy));
        }
        draft.commit().map_err(unwritable)?;
        Ok(checksum)
    }
}

/// The next version of a file. It has no name until it is whole, so a killed run leaves nothing.
struct Draft<'a> {
    file: File,
    folder: &'a Path,
    dest: &'a Path,
}

impl<'a> Draft<'a> {
    fn new(dest: &'a Path) -> io::Result<Self> {
        let folder = dest.parent().unwrap_or(Path::new("."));
        std::fs::create_dir_all(folder)?;
        let file = tempfile::tempfile_in(folder)?;
        if let Ok(old) = dest.metadata() {
            if !old.is_file() {
                return Err(io::Error::other("it is no regular file"));
            }
            file.set_permissions(old.permissions())?;
        }
        Ok(Self { file, folder, dest })
    }

    /// A path by which to read the content from its start.
    fn rewound(&self) -> io::Result<PathBuf> {
        (&self.file).rewind()?;
        Ok(format!("/dev/fd/{}", self.file.as_raw_fd()).into())
    }

    fn commit(self) -> io::Result<()> {
        let content = self.rewound()?;
        let named =
            tempfile::Builder::new()
                .prefix(".gatewright-")
                .make_in(self.folder, |name| {
                    // Only some file systems can give a name to a file that has none.
                    linkat(CWD, &content, CWD, name, AtFlags::SYMLINK_FOLLOW)
                        .or_else(|_| std::fs::copy(&content, name).map(drop))
                })?;
        Ok(named.persist(self.dest)?)
    }
}
