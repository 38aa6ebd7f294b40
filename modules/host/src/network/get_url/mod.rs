mod checksum;

use std::path::{Path, PathBuf};
use std::time::Instant;

use gatewright_api::{About, Context, Failure, Module, Outcome, Result};
use reqwest::{Method, StatusCode};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use self::checksum::Checksum;
use super::http::{
    Answer, Request, Scratch, Session, Settings, file_name_in, get_request, with_cache_headers,
};
use crate::files::disk::{
    self, Algorithm, Attributes, Install, PathInfo, Read, Safeguards, Source, Stat, observe, shown,
};
use crate::step::expand::expand_or_empty;

pub(super) struct GetUrl;

/// Downloads a file to the host, from the host's own network. It lands whole or not at all.
///
/// With a `checksum` that the file already has, nothing is fetched. Without one, an existing file
/// is fetched again unless the server says that it is unchanged; check mode counts that as a change.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// An `http`, `https` or `file` URL.
    url: String,
    /// The file to write, or an existing folder to write it in under the server's name for it.
    dest: String,
    /// `ALGORITHM:DIGEST`, or `ALGORITHM:URL` of a list of digests. A download that differs fails.
    checksum: Option<String>,
    /// Fetch the file even if it seems current. It is still replaced only if it differs.
    #[serde(default)]
    force: bool,
    /// Keep the old version beside the file, with the time in its name.
    #[serde(default)]
    backup: bool,
    /// The seconds of silence after which the download fails.
    #[schemars(extend("default" = 10))]
    timeout: u32,
    /// The folder on the host that the download first arrives in.
    tmp_dest: Option<String>,
    #[serde(flatten)]
    settings: Settings,
    #[serde(flatten)]
    attributes: Attributes,
}

impl Module for GetUrl {
    type Args = Args;

    const ABOUT: About = About {
        name: "get_url",
        summary: "Download a file to a host",
        examples: "\
- name: Download Consul
  get_url:
    url: https://releases.hashicorp.com/consul/1.20.1/consul_1.20.1_linux_amd64.zip
    checksum: sha256:https://releases.hashicorp.com/consul/1.20.1/consul_1.20.1_SHA256SUMS
    dest: /tmp/consul.zip
    mode: '0644'
",
        returns: &[
            (
                "dest",
                "The file, with its `owner`, `group`, `mode` and `size`.",
            ),
            ("url", "The value of `url`."),
            ("status_code", "The server's status, if it was asked."),
            ("msg", "That status in words."),
            ("checksum_src", "The download's SHA-1."),
            ("checksum_dest", "The SHA-1 of the file that was there."),
            ("md5sum", "The download's MD5."),
            ("backup_file", "The old version, with `backup`."),
            ("elapsed", "The seconds that it took."),
        ],
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let start = Instant::now();
        let result = converge(&args, context).await;
        let elapsed = start.elapsed().as_secs();
        let known = json!({ "url": args.url, "elapsed": elapsed });
        match result {
            Ok(outcome) => Ok(outcome.with_all(known)),
            Err(failure) => {
                Err(failure.after(Outcome::ok().with_all(known).with("dest", args.dest)))
            }
        }
    }
}

struct Download<'a> {
    args: &'a Args,
    session: Session<'a>,
    checksum: Option<Checksum>,
    /// What is at `dest`.
    seen: PathInfo,
    context: &'a Context,
}

async fn converge(args: &Args, context: &Context) -> Result<Outcome> {
    let request = get_request(&args.url)?;
    let session = Session::new(&args.settings, args.timeout, context).await?;
    let dest = disk::expand(&args.dest, context).await?;
    let checksum = match args.checksum.as_deref().filter(|it| !it.trim().is_empty()) {
        Some(it) => Some(Checksum::resolve(it, &file_name_in(&request.url), &session).await?),
        None => None,
    };
    let read = (checksum.as_ref()).map_or(Read::Nothing, |it| Read::Checksum(it.algorithm));
    let seen = observe(&*context.host, &dest, read).await?;
    let is_current =
        (checksum.as_ref()).is_some_and(|it| seen.checksum.as_ref() == Some(&it.digest));
    if is_current && !args.force {
        return adjust(seen, args, context).await;
    }
    if let (false, Some(folder)) = (context.is_check(), seen.missing_folders()?.last()) {
        let message = format!("Destination {} does not exist", folder.display());
        return Err(Failure::new(message).remedy("create it first with `file`"));
    }
    let old = seen.target().filter(|old| !old.is_folder());
    let is_stale = old.is_some() && checksum.is_some();
    let mut request = with_cache_headers(
        request,
        args.force || is_stale,
        old.map(|it| it.modified.seconds),
    );
    if context.is_check() {
        request.method = Method::HEAD;
    }
    let download = Download {
        args,
        session,
        checksum,
        seen,
        context,
    };
    let parent = expand_or_empty(&args.tmp_dest, context).await?;
    let scratch = Scratch::new(&parent, "download", context).await?;
    let result = download.fetch(request, &scratch).await;
    scratch.discard(context).await;
    result
}

/// Gives a file that has the right content its attributes.
async fn adjust(seen: PathInfo, args: &Args, context: &Context) -> Result<Outcome> {
    let mut file = disk::FileState::new(seen.followed(), &args.attributes, context).await?;
    let steps = file.adjustment()?;
    for step in &steps {
        file = if context.is_check() {
            file.pretend(step)
        } else {
            match file.clone().apply(step, context).await? {
                gatewright_api::Applied::Done(file) => file,
                gatewright_api::Applied::Overtaken => file,
            }
        };
    }
    let mut outcome = file.outcome().with("dest", &*args.dest);
    outcome.status = Outcome::changed_if(!steps.is_empty()).status;
    let unfetched = json!({ "checksum_src": null, "checksum_dest": null });
    Ok(outcome
        .with("msg", "file already exists")
        .with_all(unfetched))
}

impl Download<'_> {
    async fn fetch(&self, request: Request, scratch: &Scratch) -> Result<Outcome> {
        let answer = self.session.save(request, scratch).await;
        let answer = answer.map_err(|it| it.during("Request failed").with("status_code", -1))?;
        let said = json!({ "status_code": answer.status.as_u16(), "msg": answer.message() });
        let dest = self.destination(&answer);
        let outcome = match answer.status {
            StatusCode::NOT_MODIFIED => {
                Outcome::ok().with_all(self.seen.target().map(Stat::summary).unwrap_or_default())
            }
            StatusCode::OK if self.context.is_check() => Outcome::changed(),
            StatusCode::OK => self.install(Path::new(&scratch.path), &dest).await?,
            status => {
                return Err(Failure::new(answer.message())
                    .during("Request failed")
                    .with("status_code", status.as_u16())
                    .with("response", answer.message()));
            }
        };
        Ok(outcome.with_all(said).with("dest", shown(&dest)))
    }

    fn destination(&self, answer: &Answer) -> PathBuf {
        if self.seen.target().is_some_and(Stat::is_folder) {
            self.seen.path.join(answer.file_name())
        } else {
            self.seen.path.clone()
        }
    }

    async fn install(&self, download: &Path, dest: &Path) -> Result<Outcome> {
        let host = &*self.context.host;
        let digest = async |path, algorithm| {
            let seen = observe(host, path, Read::Checksum(algorithm)).await?;
            Ok::<_, Failure>(seen.checksum)
        };
        if let Some(wanted) = &self.checksum {
            let found = digest(download, wanted.algorithm)
                .await?
                .unwrap_or_default();
            if found != wanted.digest {
                let (dest, wanted) = (dest.display(), &wanted.digest);
                let message =
                    format!("The checksum for {dest} did not match {wanted}; it was {found}");
                return Err(Failure::new(message)
                    .remedy("check the URL and the checksum; nothing was written")
                    .parameter("checksum"));
            }
        }
        let source = Source::on_host(host, download).await?;
        let digests = json!({
            "checksum_src": source.sha1,
            "checksum_dest": digest(dest, Algorithm::Sha1).await?,
            "md5sum": digest(download, Algorithm::Md5).await.ok().flatten(),
            "src": shown(download),
        });
        let safeguards = Safeguards {
            backup: self.args.backup,
            validate: None,
        };
        let install = Install::new(dest, &source, &self.args.attributes, &safeguards);
        Ok(install.converge(self.context).await?.with_all(digests))
    }
}
