//! Sends reqwest's requests over our own connections.
//!
//! reqwest's own client takes neither an OpenSSL context nor a proxy behind a Unix socket.

use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{StreamExt, TryFutureExt, stream};
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use reqwest::header::{ACCEPT, ACCEPT_ENCODING, HeaderValue, PROXY_AUTHORIZATION, USER_AGENT};
use reqwest::{Body, Request, Response, ResponseBuilderExt};
use tokio::time::Instant;
use tower::{BoxError, ServiceExt};
use tower_http::decompression::Decompression;

use super::dial::{Connector, Dialer, timed_out};

const CONNECT_LIMIT: Duration = Duration::from_secs(15);
/// Shorter than servers keep an idle connection, so that a write never meets a closing one.
const IDLE_LIMIT: Duration = Duration::from_secs(2);
const AGENT: &str = concat!("gatewright/", env!("CARGO_PKG_VERSION"));

/// A pool of connections to one server. Cheap to clone.
#[derive(Clone)]
pub(super) struct Transport {
    client: Client<Connector, Body>,
    proxy_authorization: Option<HeaderValue>,
    longest_silence: Duration,
}

#[derive(Clone, Copy)]
struct TimeLimits {
    start: Instant,
    whole: Duration,
    silence: Duration,
}

impl Transport {
    pub(super) fn new(dialer: Dialer, longest_silence: Duration) -> Self {
        let proxy_authorization = (dialer.proxy.clone()).and_then(|proxy| proxy.authorization);
        let client = Client::builder(TokioExecutor::new())
            .http1_title_case_headers(true)
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_LIMIT)
            .build(dialer.into_connector(longest_silence.min(CONNECT_LIMIT)));
        Self {
            client,
            proxy_authorization,
            longest_silence,
        }
    }

    pub(super) async fn execute(&self, mut request: Request) -> Result<Response, BoxError> {
        let url = request.url().clone();
        let limits = TimeLimits {
            start: Instant::now(),
            whole: request.timeout().copied().unwrap_or(Duration::MAX),
            silence: self.longest_silence,
        };
        self.add_headers(&mut request);
        let sending = self.start(request.try_into()?);
        let (mut head, body) = limits.wait_for(sending).await??.into_parts();
        // reqwest keeps a response's URL in an extension that only a builder can make.
        let (with_url, ()) = hyper::Response::builder().url(url).body(())?.into_parts();
        head.extensions.extend(with_url.extensions);
        Ok(hyper::Response::from_parts(head, limits.watch(body)).into())
    }

    fn start(
        &self,
        request: hyper::Request<Body>,
    ) -> BoxFuture<'static, Result<hyper::Response<Body>, BoxError>> {
        // A caller that chooses the encoding gets the body as it was sent.
        let unpacks = !request.headers().contains_key(ACCEPT_ENCODING);
        let service = Decompression::new(self.client.clone()).gzip(unpacks);
        let sending = service.oneshot(request).map_err(BoxError::from);
        Box::pin(sending.map_ok(|response| response.map(Body::wrap)))
    }

    fn add_headers(&self, request: &mut Request) {
        // For https, the login is in the request that opens the tunnel. The server must not see it.
        let is_plain = request.url().scheme() == "http";
        let proxy_login = self.proxy_authorization.clone().filter(|_| is_plain);
        let usual = [(ACCEPT, "*/*"), (USER_AGENT, AGENT)]
            .map(|(name, value)| (name, HeaderValue::from_static(value)));
        let proxy_login = proxy_login.map(|login| (PROXY_AUTHORIZATION, login));
        for (name, value) in usual.into_iter().chain(proxy_login) {
            request.headers_mut().entry(name).or_insert(value);
        }
    }
}

impl TimeLimits {
    async fn wait_for<F: Future>(self, work: F) -> Result<F::Output, BoxError> {
        let left = self.whole.checked_sub(self.start.elapsed());
        let limit = left.ok_or_else(timed_out)?.min(self.silence);
        let ended = tokio::time::timeout(limit, work).await;
        ended.map_err(|_| timed_out())
    }

    fn watch(self, body: Body) -> Body {
        let chunks = http_body_util::BodyDataStream::new(body);
        Body::wrap_stream(stream::try_unfold(chunks, move |mut chunks| async move {
            let chunk = self.wait_for(chunks.next()).await?.transpose()?;
            Ok::<_, BoxError>(chunk.map(|chunk| (chunk, chunks)))
        }))
    }
}
