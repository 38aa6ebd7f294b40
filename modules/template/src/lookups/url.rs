//! Fetching a URL from the controller.

use std::error::Error as _;
use std::time::Duration;

use gatewright_api::http::redirect::{Follow, Request};
use gatewright_api::http::{ControllerClient, ControllerOptions, PemFile};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue, USER_AGENT};
use reqwest::{Method, Response, StatusCode, Url};

use super::{block_on, switch};
use crate::arguments::Args;
use crate::error::{EvalError, Result};
use crate::term::Term;
use crate::{limits, methods};
use gatewright_project::files;

const TOTAL_TIMEOUT: Duration = Duration::from_secs(600);

struct Fetcher {
    connection: ControllerOptions,
    agent: String,
    headers: HeaderMap,
    login: Option<(String, String)>,
    logs_in_unasked: bool,
    follow: Follow,
}

pub(super) fn url(terms: Vec<Term>, options: &mut Args) -> Result<Vec<Term>> {
    let splits_lines = switch(options, "split_lines", true)?;
    let (fetcher, mut found) = (Fetcher::new(options)?, Vec::new());
    for term in terms {
        let url = Url::parse(term.string()?.trim());
        let url = url.map_err(|error| EvalError::new(format!("the URL is not valid: {error}")))?;
        let body = block_on(TOTAL_TIMEOUT, fetcher.body(&url))?;
        // The login and the query may be secret.
        let shown = format!("{}{}", url.origin().ascii_serialization(), url.path());
        let body =
            body.map_err(|cause| EvalError::new(format!("cannot fetch {shown}: {cause}")))?;
        let body = Term::from(super::text_or_binary(body, shown.as_ref())?);
        if splits_lines {
            let text = body.text()?;
            found.extend(
                methods::text::lines(&text, false)?
                    .into_iter()
                    .map(Term::from),
            );
        } else {
            found.push(body);
        }
    }
    Ok(found)
}

/// The innermost error, as the outer ones quote the URL.
fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let innermost = std::iter::successors(error.source(), |error| (*error).source()).last();
    innermost.map_or_else(|| error.to_string(), ToString::to_string)
}

fn connection(options: &mut Args) -> Result<ControllerOptions> {
    let seconds = options
        .optional("timeout")
        .map(|it| it.value())
        .transpose()?;
    let seconds = seconds.map_or(Some(10.0), |seconds| seconds.to_number());
    let patience = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let patience =
        patience.ok_or_else(|| EvalError::new("`timeout` must be a number of seconds"))?;
    let mut ca_file = None;
    if let Some(path) = options.optional_text("ca_path")? {
        ca_file = Some(PemFile::new(&path, &files::read((*path).as_ref())?));
    }
    let socket = options.optional_text("unix_socket")?;
    Ok(ControllerOptions {
        verify: switch(options, "validate_certs", true)?,
        ca_file,
        socket: socket.map(|path| path.to_string().into()),
        use_proxy: switch(options, "use_proxy", true)?,
        timeout: patience.min(TOTAL_TIMEOUT),
    })
}

fn headers(options: &mut Args) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    if switch(options, "force", false)? {
        headers.insert("cache-control", HeaderValue::from_static("no-cache"));
    }
    let given = options.optional("headers");
    for (name, value) in given
        .as_ref()
        .map(Term::dict)
        .transpose()?
        .iter()
        .flat_map(|it| it.entries())
    {
        let header = HeaderName::try_from(name.to_string()).ok();
        let header = header.zip(HeaderValue::from_str(&value.text()?).ok());
        let wrong_type = || {
            EvalError::new(format!(
                "the header `{name}` has a character that is not allowed"
            ))
        };
        headers.extend([header.ok_or_else(wrong_type)?]);
    }
    Ok(headers)
}

impl Fetcher {
    fn new(options: &mut Args) -> Result<Self> {
        let user = options.optional_text("username")?;
        let password = options.text_or("password", "")?;
        // No header follows a redirect to another server, listed or not.
        options.named("unredirected_headers");
        let redirects = options
            .text_or("follow_redirects", "urllib2")?
            .to_lowercase();
        Ok(Self {
            connection: connection(options)?,
            agent: (options.text_or("http_agent", "ansible-httpget")?).to_string(),
            headers: headers(options)?,
            login: user.map(|user| (user.to_string(), password.to_string())),
            logs_in_unasked: switch(options, "force_basic_auth", false)?,
            follow: match redirects.as_str() {
                "none" | "no" | "false" => Follow::None,
                _ => Follow::All,
            },
        })
    }

    async fn body(&self, url: &Url) -> std::result::Result<Vec<u8>, String> {
        // Each URL is fetched on a runtime of its own, with which its connections end.
        let client = ControllerClient::new(self.connection.clone());
        let client = client.map_err(|failure| failure.to_string())?;
        let mut response = self.follow(&client, url).await?;
        if !response.status().is_success() {
            return Err(format!("the server answered {}", response.status()));
        }
        let mut body = Vec::new();
        while body.len() <= limits::MAX_TEXT_BYTES
            && let Some(chunk) = response.chunk().await.map_err(cause)?
        {
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    async fn follow(
        &self,
        client: &ControllerClient,
        first: &Url,
    ) -> std::result::Result<Response, String> {
        let mut target = Request::get(first.clone(), self.follow);
        let mut logs_in = self.logs_in_unasked;
        loop {
            let request = client.request(Method::GET, target.url.clone());
            let mut request = request.header(USER_AGENT, &self.agent);
            if target.url.origin() == first.origin() {
                request = request.headers(self.headers.clone());
                if let Some((user, password)) = self.login.as_ref().filter(|_| logs_in) {
                    request = request.basic_auth(user, Some(password));
                }
            }
            let response = client.send(request).await;
            let response = response.map_err(|error| error.to_string())?;
            if response.status() == StatusCode::UNAUTHORIZED && !logs_in && self.login.is_some() {
                logs_in = true;
                continue;
            }
            let is_redirected = target.redirect(response.status(), response.headers(), &[]);
            if !is_redirected.map_err(|failure| failure.to_string())? {
                return Ok(response);
            }
        }
    }
}
