//! A request as `uri` and `get_url` make it: with its login and redirects, and never repeated.

mod answer;
mod cookies;
mod curl;
mod fetch;
mod login;
mod scratch;
mod settings;

use std::collections::BTreeMap;
use std::io::Read;
use std::time::Duration;

use gatewright_api::http::redirect::is_same_server;
pub(super) use gatewright_api::http::redirect::{Follow, Request};
use gatewright_api::http::{Client, Options, read_body};
use gatewright_api::{Context, Failure, Result};
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Response, StatusCode, Url};

pub(super) use self::answer::{Answer, file_name_in};
pub(super) use self::cookies::cookie_line;
use self::cookies::{add_cookies, set_cookies};
pub(crate) use self::fetch::{fetch_bytes, fetch_file, fetch_text};
pub(crate) use self::scratch::Scratch;
pub(super) use self::settings::Settings;
use crate::step::expand::expand;
use crate::step::{perform, tool};

/// The largest body that is held in memory.
pub(super) const BODY_LIMIT: usize = 256 << 20;

/// A GET of the task's URL. The task's own headers are later laid over the request's.
pub(super) fn get_request(url: &str) -> Result<Request> {
    let url = Url::parse(url.trim()).map_err(|error| {
        Failure::new(format!("the URL is not valid: {error}"))
            .remedy("write it as https://HOST/PATH")
            .parameter("url")
    })?;
    Ok(Request::get(url, Follow::Safe))
}

/// Asks for a fresh copy, or else for none if the one from `modified` is still good.
pub(super) fn with_cache_headers(
    mut request: Request,
    force: bool,
    modified: Option<i64>,
) -> Request {
    let since = modified.and_then(|seconds| jiff::Timestamp::from_second(seconds).ok());
    let since = since.map(|time| time.strftime("%a, %d %b %Y %H:%M:%S GMT").to_string());
    if force {
        let fresh = HeaderValue::from_static("no-cache");
        request.headers.insert(header::CACHE_CONTROL, fresh);
    } else if let Some(since) = since.and_then(|since| since.try_into().ok()) {
        request.headers.insert(header::IF_MODIFIED_SINCE, since);
    }
    request
}

pub(super) struct Session<'a> {
    settings: Settings,
    timeout: Duration,
    context: &'a Context,
}

impl<'a> Session<'a> {
    pub(super) async fn new(
        settings: &Settings,
        seconds: u32,
        context: &'a Context,
    ) -> Result<Self> {
        if settings.use_gssapi {
            return Err(Failure::new("`use_gssapi: true` is not supported")
                .remedy("run `curl --negotiate` with `command`")
                .parameter("use_gssapi"));
        }
        let mut settings = settings.clone();
        for path in [
            &mut settings.ca_path,
            &mut settings.client_cert,
            &mut settings.client_key,
            &mut settings.unix_socket,
        ] {
            if let Some(written) = path.take().filter(|written| !written.is_empty()) {
                *path = Some(expand(&written, context).await?);
            }
        }
        Ok(Self {
            settings,
            timeout: Duration::from_secs(seconds.max(1).into()),
            context,
        })
    }

    /// Sends the request and reads the reply into memory.
    pub(super) async fn read(&self, request: Request) -> Result<(Answer, Vec<u8>)> {
        let context = self.context;
        if self.settings.needs_curl() || request.url.scheme() == "file" {
            let scratch = Scratch::new("", "body", context).await?;
            let read = async {
                let answer = self.save(request, &scratch).await?;
                Ok((answer, scratch.content(context).await?))
            };
            let read = read.await;
            scratch.discard(context).await;
            return read;
        }
        let (answer, response) = self.send(request, None).await?;
        let mut body = match response {
            Some(response) => read_body(response, BODY_LIMIT).await?,
            None => Vec::new(),
        };
        if self.is_packed(&answer) && !body.is_empty() {
            body = gunzip(&body)?;
        }
        Ok((answer, body))
    }

    /// Sends the request and leaves the reply's body in a file on the host.
    pub(super) async fn save(&self, request: Request, into: &Scratch) -> Result<Answer> {
        let context = self.context;
        if request.url.scheme() == "file" {
            return copy_file(request.url, into, context).await;
        }
        let bypasses_controller =
            into.has_curl && !context.host.is_local() && request.body.is_empty();
        let curl = (bypasses_controller || self.settings.needs_curl()).then_some(into);
        let has_body = request.method != Method::HEAD;
        let (answer, response) = self.send(request, curl).await?;
        if let Some(response) = response {
            into.store(response, context).await?;
        }
        if has_body && self.is_packed(&answer) && answer.status.is_success() {
            into.gunzip(context).await?;
        }
        Ok(answer)
    }

    fn is_packed(&self, answer: &Answer) -> bool {
        let encoding = answer.header(&header::CONTENT_ENCODING);
        self.settings.decompress && encoding.is_some_and(|it| it.eq_ignore_ascii_case("gzip"))
    }

    /// With `curl`, the body is left in that file, and there is no response to read.
    async fn send(
        &self,
        mut request: Request,
        curl: Option<&Scratch>,
    ) -> Result<(Answer, Option<Response>)> {
        self.add_headers(&mut request.headers)?;
        let login = login::find(&mut request.url, &self.settings, self.context).await?;
        if let Some(login) = login.as_ref().filter(|login| login.is_eager) {
            let entry = request.headers.entry(header::AUTHORIZATION);
            entry.or_insert(login.header.clone());
        }
        let first = request.url.clone();
        let mut cookies = BTreeMap::new();
        loop {
            let (status, headers, response) = self.exchange(&request, curl).await?;
            let fresh = set_cookies(&headers);
            cookies.extend(fresh.clone());
            let answer = Answer {
                status,
                headers,
                url: request.url.clone(),
                is_redirected: request.url != first,
                cookies: cookies.clone(),
            };
            let may_log_in = is_same_server(&first, &request.url)
                && !request.headers.contains_key(header::AUTHORIZATION);
            if let Some(login) = login
                .as_ref()
                .filter(|_| may_log_in && wants_basic(&answer))
            {
                (request.headers).insert(header::AUTHORIZATION, login.header.clone());
                continue;
            }
            add_cookies(&mut request.headers, &fresh);
            let dropped = &self.settings.unredirected_headers;
            if !request.redirect(status, &answer.headers, dropped)? {
                return Ok((answer, response));
            }
        }
    }

    fn add_headers(&self, headers: &mut HeaderMap) -> Result<()> {
        // A server that may choose could pack an archive once more, or call it packed already.
        headers.insert(
            header::ACCEPT_ENCODING,
            HeaderValue::from_static("identity"),
        );
        let agent = ("User-Agent", &self.settings.http_agent);
        let given = (self.settings.headers.iter()).map(|(name, value)| (name.as_str(), value));
        for (name, value) in [agent].into_iter().chain(given) {
            let lowered = name.to_lowercase();
            if lowered.ends_with("authorization") || lowered.ends_with("token") {
                self.context.run.secrets.conceal(value);
            }
            let header = HeaderName::try_from(name.trim()).ok();
            let header = header.zip(HeaderValue::from_bytes(value.trim().as_bytes()).ok());
            let added = header.and_then(|(name, value)| headers.try_insert(name, value).ok());
            added.ok_or_else(|| {
                Failure::new(format!("the header {name:?} is not valid"))
                    .remedy("remove line breaks from it, and spaces from its name")
                    .parameter("headers")
            })?;
        }
        Ok(())
    }

    async fn exchange(
        &self,
        request: &Request,
        curl: Option<&Scratch>,
    ) -> Result<(StatusCode, HeaderMap, Option<Response>)> {
        if let Some(into) = curl {
            let (status, headers) = self.curl(request, into, self.context).await?;
            return Ok((status, headers, None));
        }
        let options = Options {
            verify: self.settings.validate_certs,
            ca_file: self.settings.ca_path.clone(),
            client_cert: self.settings.client_cert.clone(),
            client_key: self.settings.client_key.clone(),
            use_proxy: self.settings.use_proxy,
            timeout: self.timeout,
            ..Options::default()
        };
        let client = Client::new(self.context, &options).await?;
        let mut headers = request.headers.clone();
        // Some servers refuse a write that gives no length.
        if matches!(request.method, Method::POST | Method::PUT | Method::PATCH) {
            headers.insert(header::CONTENT_LENGTH, request.body.len().into());
        }
        let draft = client.request(request.method.clone(), request.url.clone());
        let draft = draft.headers(headers).body(request.body.clone());
        let response = client.send(draft).await?;
        Ok((
            response.status(),
            response.headers().clone(),
            Some(response),
        ))
    }
}

fn gunzip(packed: &[u8]) -> Result<Vec<u8>> {
    let mut plain = Vec::new();
    let mut unpacker = flate2::read::MultiGzDecoder::new(packed).take(BODY_LIMIT as u64 + 1);
    match unpacker.read_to_end(&mut plain) {
        Ok(..=BODY_LIMIT) => Ok(plain),
        Ok(_) => Err(Failure::new(format!(
            "the reply unpacks to more than the limit of {} MiB",
            BODY_LIMIT >> 20
        ))),
        Err(error) => Err(Failure::new(format!("cannot unpack the reply: {error}"))),
    }
}

fn wants_basic(answer: &Answer) -> bool {
    let mut challenges = answer.headers.get_all(header::WWW_AUTHENTICATE).iter();
    answer.status == StatusCode::UNAUTHORIZED
        && challenges.any(|it| {
            it.to_str()
                .is_ok_and(|it| it.to_lowercase().contains("basic"))
        })
}

async fn copy_file(url: Url, into: &Scratch, context: &Context) -> Result<Answer> {
    let path = url.to_file_path();
    let path = path.map_err(|()| Failure::new("a file URL cannot name another machine"))?;
    let script = tool(["cp", "--", &path.to_string_lossy(), &into.path]);
    perform(script, "reading the file", context).await?;
    Ok(Answer {
        status: StatusCode::OK,
        headers: HeaderMap::new(),
        url,
        is_redirected: false,
        cookies: BTreeMap::new(),
    })
}
