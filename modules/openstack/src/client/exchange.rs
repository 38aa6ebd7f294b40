//! One request and its reply, with limits, and with as many retries as are safe.

use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBuilder};
use gatewright_api::http::{self, FaultKind};
use gatewright_api::{Context, Failure, Result};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, LOCATION, RETRY_AFTER};
use reqwest::{Method, RequestBuilder, StatusCode, Url};
use serde_json::Value as Json;

use super::Fault;
use super::fault::not_json;
use crate::config::Settings;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const LARGEST_REPLY: usize = 64 << 20;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const RETRIES_AFTER_FAULT: usize = 3;
const RETRIES_WHEN_BUSY: usize = 6;
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub(super) struct Exchange {
    client: http::Client,
    timeout: Option<Duration>,
    context: Context,
}

/// What a request does, which decides whether it may be sent twice.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    Repeatable,
    /// It makes this many things, and Neutron takes its time over each.
    Creates(usize),
}

pub(super) struct Reply {
    pub(super) headers: HeaderMap,
    pub(super) body: Json,
    pub(super) size: usize,
}

/// An attempt that did not succeed.
enum Miss {
    /// 429 or 503, with the pause that the server asked for.
    Busy(StatusCode, Option<Duration>, Failure),
    NotSent(Failure),
    Broken(Fault),
    Final(Fault),
}

impl Exchange {
    pub(super) async fn new(settings: &Settings, context: &Context) -> Result<Self> {
        let options = http::Options {
            verify: settings.tls.verify,
            ca_file: settings.tls.authority.clone(),
            client_cert: settings.tls.certificate.clone(),
            client_key: settings.tls.key.clone(),
            use_proxy: true,
            // Each request carries its own, shorter limit.
            timeout: Settings::LONGEST_TIMEOUT,
        };
        Ok(Self {
            client: http::Client::new(context, &options).await?,
            timeout: settings.timeout,
            context: context.clone(),
        })
    }

    pub(super) fn request(&self, method: Method, url: Url, body: Option<&str>) -> RequestBuilder {
        let request = self.client.request(method, url);
        let request = request.header(ACCEPT, "application/json");
        match body {
            Some(body) => request
                .header(CONTENT_TYPE, "application/json")
                .body(body.to_owned()),
            None => request,
        }
    }

    pub(super) async fn send(
        &self,
        service: &str,
        request: RequestBuilder,
        effect: Effect,
    ) -> Result<Reply, Fault> {
        let limit = self.time_limit(effect);
        let (mut after_fault, mut when_busy) =
            (pauses(RETRIES_AFTER_FAULT), pauses(RETRIES_WHEN_BUSY));
        let mut stalls = 0;
        loop {
            let copy = request.try_clone().ok_or_else(unusable_request)?;
            let start = Instant::now();
            let miss = match self.attempt(service, copy.timeout(limit)).await {
                Ok(reply) => return Ok(reply),
                Err(miss) => miss,
            };
            stalls += usize::from(start.elapsed() >= limit);
            let (pause, failure) = match miss {
                Miss::Final(fault) => return Err(fault),
                Miss::Broken(fault) if effect != Effect::Repeatable => return Err(fault),
                Miss::Broken(fault) => (after_fault.next().filter(|_| stalls < 2), fault.into()),
                Miss::NotSent(failure) => (after_fault.next(), failure),
                Miss::Busy(_, Some(asked), failure) if asked > LONGEST_RETRY_AFTER => {
                    return Err(too_long(asked, failure).into());
                }
                // A proxy may say 503 for a request that it did pass on.
                Miss::Busy(StatusCode::SERVICE_UNAVAILABLE, asked, failure)
                    if effect != Effect::Repeatable =>
                {
                    self.pause(asked.unwrap_or_default(), &failure).await;
                    return Err(Fault::Unconfirmed(failure));
                }
                Miss::Busy(_, asked, failure) => {
                    let pause = when_busy.next();
                    (pause.map(|own| asked.unwrap_or(own)), failure)
                }
            };
            match pause {
                Some(pause) => self.pause(pause, &failure).await,
                None => return Err(failure.into()),
            }
        }
    }

    pub(super) async fn pause(&self, length: Duration, cause: &Failure) {
        let _shown = self.context.waiting(format!("trying again: {cause}"));
        tokio::time::sleep(length).await;
    }

    fn time_limit(&self, effect: Effect) -> Duration {
        self.timeout.unwrap_or(match effect {
            Effect::Repeatable => DEFAULT_TIMEOUT,
            Effect::Creates(count) => DEFAULT_TIMEOUT + Duration::from_secs(count as u64),
        })
    }

    async fn attempt(&self, service: &str, request: RequestBuilder) -> Result<Reply, Miss> {
        let response = self.client.send(request).await?;
        let (status, headers) = (response.status(), response.headers().clone());
        if status.is_redirection() {
            return Err(Miss::Final(redirected(service, status, &headers).into()));
        }
        let bytes = http::read_body(response, LARGEST_REPLY).await?;
        let fault = || Fault::of_reply(service, status, &bytes);
        let body = match status.as_u16() {
            204 => Json::Null,
            200..300 => serde_json::from_slice(&bytes)
                .map_err(|_| Miss::Broken(Fault::InFlight(not_json(service, status, &bytes))))?,
            429 | 503 => return Err(Miss::Busy(status, retry_after(&headers), fault().into())),
            500 => return Err(Miss::Broken(Fault::Unconfirmed(fault().into()))),
            // A gateway has given up, which the server behind it may not have.
            502 | 504.. => return Err(Miss::Broken(Fault::InFlight(fault().into()))),
            _ => return Err(Miss::Final(fault())),
        };
        Ok(Reply {
            headers,
            body,
            size: bytes.len(),
        })
    }
}

impl From<http::Fault> for Miss {
    fn from(fault: http::Fault) -> Self {
        match fault.kind {
            FaultKind::NotSent => Self::NotSent(fault.failure),
            _ if fault.may_have_acted() => Self::Broken(Fault::InFlight(fault.failure)),
            _ => Self::Final(Fault::Failed(fault.failure)),
        }
    }
}

/// Pauses that double, with jitter so that hosts do not come back in step.
pub(super) fn pauses(count: usize) -> impl Iterator<Item = Duration> + Send {
    ExponentialBuilder::new()
        .with_min_delay(FIRST_PAUSE)
        .with_max_times(count)
        .with_jitter()
        .build()
}

/// `Retry-After` is a number of seconds or a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    if let Ok(seconds) = value.parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let then = jiff::fmt::rfc2822::parse(value).ok()?.timestamp();
    then.duration_since(jiff::Timestamp::now()).try_into().ok()
}

fn too_long(asked: Duration, failure: Failure) -> Failure {
    let (asked, limit) = (asked.as_secs(), LONGEST_RETRY_AFTER.as_secs());
    failure.remedy(format!(
        "it asks for a pause of {asked} seconds, and the limit is {limit}: run again later"
    ))
}

fn redirected(service: &str, status: StatusCode, headers: &HeaderMap) -> Failure {
    let target = headers.get(LOCATION).and_then(|value| value.to_str().ok());
    let target = match target.and_then(|target| Url::parse(target).ok()) {
        Some(url) => url.origin().ascii_serialization(),
        None => "another address".to_owned(),
    };
    Failure::new(format!(
        "{service} answered {status}: a redirect to {target}, which is not followed"
    ))
    .remedy("if you trust that address, give it as `auth_url` or `network_endpoint_override`")
}

fn unusable_request() -> Failure {
    Failure::new("the request cannot be made").remedy("check the cloud's addresses")
}
