//! One request and its JSON reply, under the shared retry policy.

use std::time::Duration;

use gatewright_api::http::{self, Repeat, RequestError, RequestErrorKind};
use gatewright_api::{Context, Failure, Result};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap};
use reqwest::{Method, RequestBuilder, StatusCode, Url};
use serde_json::Value as Json;

use super::fault::{not_json, of_reply};
use crate::config::Settings;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const LARGEST_REPLY: usize = 64 << 20;

pub(super) struct Exchange {
    client: http::Client,
    timeout: Option<Duration>,
    pub(super) context: Context,
}

/// What a request does, which decides whether it may be sent twice.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    Repeatable,
    /// It makes this many things, and Neutron takes its time over each.
    Creates(usize),
}

pub(super) struct Reply {
    pub(super) headers: HeaderMap,
    pub(super) body: Json,
    pub(super) size: usize,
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
            ..http::Options::default()
        };
        Ok(Self {
            client: http::Client::new(context, &options).await?,
            timeout: settings.timeout,
            context: context.clone(),
        })
    }

    pub(super) fn request(&self, method: Method, url: Url) -> RequestBuilder {
        let request = self.client.request(method, url);
        request.header(ACCEPT, "application/json")
    }

    /// `server` is the name that messages use.
    pub(super) async fn send(
        &self,
        server: &str,
        request: RequestBuilder,
        effect: Effect,
    ) -> Result<Reply, RequestError> {
        let (repeat, extra_seconds) = match effect {
            Effect::Repeatable => (Repeat::Safe, 0),
            Effect::Creates(count) => (Repeat::Unsafe, count as u64),
        };
        let usual_limit = DEFAULT_TIMEOUT + Duration::from_secs(extra_seconds);
        let request = request.timeout(self.timeout.unwrap_or(usual_limit));
        let attempt = || self.attempt(server, &request, repeat);
        http::retry(&self.context, repeat, attempt).await
    }

    async fn attempt(
        &self,
        server: &str,
        request: &RequestBuilder,
        repeat: Repeat,
    ) -> Result<Reply, RequestError> {
        let request = request.try_clone().ok_or_else(|| {
            Failure::new("the request cannot be made")
                .remedy("check the cloud's addresses, and that no token has a line break")
        })?;
        let built = request.try_clone().and_then(|copy| copy.build().ok());
        let is_delete = built.is_some_and(|built| built.method() == Method::DELETE);
        let reply = self.client.exchange(request, LARGEST_REPLY).await?;
        if !reply.status.is_success() {
            return Err(of_reply(server, &reply, repeat));
        }
        // Nova and Cinder answer a DELETE with 200 or 202 and nothing else.
        let may_be_empty = is_delete || reply.status == StatusCode::NO_CONTENT;
        let body = match serde_json::from_slice(&reply.body) {
            Ok(body) => body,
            Err(_) if may_be_empty && reply.body.is_empty() => Json::Null,
            Err(_) => {
                return Err(RequestError::new(
                    RequestErrorKind::InFlight,
                    not_json(server, &reply),
                ));
            }
        };
        Ok(Reply {
            size: reply.body.len(),
            headers: reply.headers,
            body,
        })
    }
}

pub(super) fn json_body(request: RequestBuilder, body: String) -> RequestBuilder {
    request.header(CONTENT_TYPE, "application/json").body(body)
}
