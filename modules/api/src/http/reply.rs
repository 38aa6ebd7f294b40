//! An API's whole reply to one request.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use reqwest::{RequestBuilder, Response, StatusCode, Url};
use tokio::sync::Semaphore;

use super::{Client, RequestError};

/// From one host to one API, for the whole run. A Consul agent allows an address 200 connections,
/// which other jobs share. A few more than this may be open, on their way back to the pool.
pub const REQUESTS_AT_ONCE: usize = 50;

/// By the host's identity and the server's origin.
#[derive(Default)]
struct Limits(Mutex<HashMap<(String, String), Arc<Semaphore>>>);

#[derive(Debug, Clone)]
pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    /// The pause that the server asks for, as a number of seconds or as a date.
    pub fn retry_after(&self) -> Option<Duration> {
        let value = self.headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
        if let Ok(seconds) = value.parse() {
            return Duration::try_from_secs_f64(seconds).ok();
        }
        let then = jiff::fmt::rfc2822::parse(value).ok()?.timestamp();
        then.duration_since(jiff::Timestamp::now()).try_into().ok()
    }
}

impl Client {
    /// Sends a request to a cloud's API once, and reads a reply of at most `limit` bytes.
    /// `-vvv` shows its method and path, and never its query, headers or body.
    pub async fn exchange(
        &self,
        request: RequestBuilder,
        limit: usize,
    ) -> Result<Reply, RequestError> {
        let request = request
            .build()
            .map_err(|error| RequestError::of_request(&error))?;
        let line = format!("{} {}", request.method(), request.url().path());
        let requests = self.limit_for(request.url());
        let _permit = requests.acquire().await;
        let start = Instant::now();
        let reply = async {
            let mut response = self.execute(request).await?;
            Ok(Reply {
                status: response.status(),
                headers: std::mem::take(response.headers_mut()),
                body: read_body(response, limit).await?,
            })
        };
        let reply: Result<Reply, RequestError> = reply.await;
        let status = reply.as_ref().map(|reply| reply.status.as_str());
        let (status, time) = (status.unwrap_or("no answer"), start.elapsed().as_millis());
        self.terminal.request(format!("{line} {status} {time} ms"));
        reply
    }

    fn limit_for(&self, url: &Url) -> Arc<Semaphore> {
        let key = (
            self.host.identity().to_owned(),
            url.origin().ascii_serialization(),
        );
        let new = || Arc::new(Semaphore::new(REQUESTS_AT_ONCE));
        let limits = self.run.shared::<Limits>();
        Arc::clone(limits.0.lock().entry(key).or_insert_with(new))
    }
}

/// The whole body of a reply, refused once it is over `limit` bytes.
pub async fn read_body(mut response: Response, limit: usize) -> Result<Vec<u8>, RequestError> {
    let url = response.url().clone();
    let mut body = Vec::new();
    while let Some(chunk) = response
        .chunk()
        .await
        .map_err(|error| RequestError::of_transport(&error, &url, None))?
    {
        if body.len().saturating_add(chunk.len()) > limit {
            return Err(RequestError::too_large(&url, limit));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}
