//! Fetches a source by HTTP, by git, or from a local file.

use std::cell::OnceCell;
use std::error::Error as _;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use gatewright_api::http::{ControllerClient, ControllerOptions};
use gatewright_data::Error;
use reqwest::header::{CONTENT_LENGTH, LOCATION};
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url};
use tokio::process::Command;

use super::{Progress, Result};
use crate::config::expand_path;
use crate::files::unwritable;

const MAX_DOWNLOAD_BYTES: u64 = 1 << 30;
const MAX_REDIRECTS: usize = 10;
/// Galaxy rate-limits clients. These are the delays before each retry.
const RETRY_DELAYS: [Duration; 3] = [
    Duration::from_secs(1),
    Duration::from_secs(3),
    Duration::from_secs(9),
];

pub(super) struct HttpClient {
    verifies: bool,
    timeout: Duration,
    client: OnceCell<ControllerClient>,
}

impl HttpClient {
    pub(super) fn new(verifies: bool, timeout: Duration) -> Self {
        Self {
            verifies,
            timeout,
            client: OnceCell::new(),
        }
    }

    pub(super) fn request(&self, method: Method, url: &Url) -> Result<RequestBuilder> {
        Ok(self.client()?.request(method, url.clone()))
    }

    fn client(&self) -> Result<&ControllerClient> {
        if let Some(client) = self.client.get() {
            return Ok(client);
        }
        let client = ControllerClient::new(ControllerOptions {
            verify: self.verifies,
            ca_file: None,
            socket: None,
            use_proxy: true,
            timeout: self.timeout,
        });
        let client = client.map_err(|failure| failure.error().clone())?;
        Ok(self.client.get_or_init(|| client))
    }

    /// Follows the redirects of a GET. Another server gets none of its headers, which hold the login.
    async fn follow(&self, request: &RequestBuilder, url: &Url) -> Result<Response> {
        let invalid = || fetch_error(url, "the token is not valid in a header");
        let copy = || request.try_clone().ok_or_else(invalid);
        let first = copy()?.build().map_err(|_| invalid())?;
        let mut current = copy()?;
        for _ in 0..=MAX_REDIRECTS {
            let response = self.client()?.send(current).await;
            let response = response.map_err(|error| fetch_error(url, error))?;
            let Some(target) = redirect_of(&response).filter(|_| first.method() == Method::GET)
            else {
                return Ok(response);
            };
            current = self.request(Method::GET, &target)?;
            if target.origin() == url.origin() && response.url().origin() == url.origin() {
                current = current.headers(first.headers().clone());
            }
        }
        Err(fetch_error(url, "the server redirects too many times"))
    }
}

fn redirect_of(response: &Response) -> Option<Url> {
    let location = response.headers().get(LOCATION)?.to_str().ok()?;
    let target = response.url().join(location).ok();
    target.filter(|_| response.status().is_redirection())
}

/// Sends a request, and retries while the server is busy. `None` means 404.
pub(super) async fn send(
    http: &HttpClient,
    request: RequestBuilder,
    url: &Url,
) -> Result<Option<Response>> {
    let mut pauses = RETRY_DELAYS.into_iter();
    loop {
        let response = http.follow(&request, url).await?;
        let status = response.status();
        let is_busy = matches!(status.as_u16(), 429 | 502..=504 | 520);
        match (status, pauses.next()) {
            (_, Some(pause)) if is_busy => tokio::time::sleep(pause).await,
            (StatusCode::NOT_FOUND, _) => return Ok(None),
            _ if status.is_success() => return Ok(Some(response)),
            (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _) => {
                let remedy = "check the `token` of its [galaxy_server.NAME] in ansible.cfg";
                return Err(
                    fetch_error(url, format_args!("the server answered {status}")).remedy(remedy),
                );
            }
            _ => {
                return Err(fetch_error(
                    url,
                    format_args!("the server answered {status}"),
                ));
            }
        }
    }
}

pub(super) fn fetch_error(url: &Url, cause: impl std::fmt::Display) -> Error {
    Error::new(format!(
        "cannot fetch {}: {cause}",
        without_credentials(url.as_str())
    ))
    .remedy("check the URL, the network and the proxy variables")
}

/// Gives the innermost cause, as the outer ones quote the URL.
pub(super) fn transport_error(url: &Url, error: reqwest::Error) -> Error {
    let error = error.without_url();
    let innermost = std::iter::successors(error.source(), |error| (*error).source()).last();
    fetch_error(
        url,
        innermost.map_or_else(|| error.to_string(), ToString::to_string),
    )
}

pub(super) async fn download(
    http: &HttpClient,
    request: RequestBuilder,
    url: &Url,
    path: &Path,
    progress: &dyn Progress,
) -> Result<()> {
    let response = send(http, request, url).await?;
    let mut response = response.ok_or_else(|| fetch_error(url, "the server has no such file"))?;
    let length = response.headers().get(CONTENT_LENGTH);
    let size = length
        .and_then(|length| length.to_str().ok()?.parse::<u64>().ok())
        .map(|size| format!(" ({} KiB)", size.div_ceil(1024)));
    progress.step(&format!(
        "Downloading {}{}",
        without_credentials(url.as_str()),
        size.unwrap_or_default()
    ));
    let mut file = File::create(path).map_err(|error| unwritable(path, &error))?;
    let mut received = 0;
    while let Some(chunk) = response
        .chunk()
        .await
        .map_err(|error| transport_error(url, error))?
    {
        received += chunk.len() as u64;
        if received > MAX_DOWNLOAD_BYTES {
            return Err(fetch_error(
                url,
                format_args!("it is larger than {} GiB", MAX_DOWNLOAD_BYTES >> 30),
            ));
        }
        file.write_all(&chunk)
            .map_err(|error| unwritable(path, &error))?;
    }
    Ok(())
}

/// The local path of a tarball that a URL or a path names. A download goes into `scratch`.
pub(super) async fn tarball(
    source: &str,
    scratch: &Path,
    http: &HttpClient,
    progress: &dyn Progress,
) -> Result<PathBuf> {
    let Some(url) = Url::parse(source).ok().filter(|_| source.contains("://")) else {
        return Ok(expand_path(source, Path::new("")));
    };
    if url.scheme() == "file" {
        return url
            .to_file_path()
            .map_err(|()| fetch_error(&url, "it names no file of this machine"));
    }
    let path = scratch.join("download");
    download(
        http,
        http.request(Method::GET, &url)?,
        &url,
        &path,
        progress,
    )
    .await?;
    Ok(path)
}

/// Clones a repository into the new folder `checkout`, at a tag, a branch or a commit.
pub(super) async fn clone(
    url: &str,
    version: Option<&str>,
    checkout: &Path,
    progress: &dyn Progress,
) -> Result<()> {
    progress.step(&format!("Cloning {}", without_credentials(url)));
    let cloned = git(Command::new("git")
        .args(["clone", "--quiet", "--", url])
        .arg(checkout))
    .await;
    cloned.map_err(|cause| {
        Error::new(format!(
            "cannot clone {}: {}",
            without_credentials(url),
            without_login(&cause, url)
        ))
        .remedy("check the URL, and that `git clone` can reach it")
    })?;
    let Some(version) = version else {
        return Ok(());
    };
    let unknown = || {
        Error::new(format!(
            "{} has no tag, branch or commit `{version}`",
            without_credentials(url)
        ))
        .remedy("correct `version`; `git ls-remote` lists them")
    };
    if version.starts_with('-') {
        return Err(unknown());
    }
    git(git_in(checkout).args(["checkout", "--quiet", version, "--"]))
        .await
        .map_err(|_| unknown())
}

/// Writes a checkout's files, less `.git` and what it marks `export-ignore`, to a tarball.
pub(super) async fn export(checkout: &Path, tarball: &Path) -> Result<()> {
    let exported = git(git_in(checkout)
        .args(["archive", "--format=tar", "--output"])
        .arg(tarball)
        .arg("HEAD"))
    .await;
    exported.map_err(|cause| {
        Error::new(format!("git cannot export it: {cause}")).remedy("name a `version` that it has")
    })
}

fn git_in(checkout: &Path) -> Command {
    let mut command = Command::new("git");
    command.arg("-C").arg(checkout);
    command
}

/// The error is git's stderr.
async fn git(command: &mut Command) -> std::result::Result<(), String> {
    // In a git hook, these would point every command at the user's own repository.
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        command.env_remove(name);
    }
    let output = command
        .stdin(Stdio::null())
        .kill_on_drop(true)
        .output()
        .await;
    match output.map_err(|error| format!("cannot run git: {error}"))? {
        output if output.status.success() => Ok(()),
        output => Err(String::from_utf8_lossy(&output.stderr)
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")),
    }
}

/// The credentials in a URL, between `://` and `@`.
fn login_of(url: &str) -> Option<&str> {
    let (_, rest) = url.split_once("://")?;
    Some(rest.rsplit_once('@')?.0).filter(|login| !login.is_empty())
}

fn without_login(text: &str, url: &str) -> String {
    let text = login_of(url).map_or_else(
        || text.to_owned(),
        |login| text.replace(&format!("{login}@"), ""),
    );
    let query = url.split_once('?').map(|(_, query)| format!("?{query}"));
    query.map_or_else(|| text.clone(), |query| text.replace(&query, ""))
}

/// A source without its login and query, either of which may hold a token.
pub(super) fn without_credentials(source: &str) -> String {
    without_login(source, source)
}
