//! Which redirects are followed, and what the next request keeps.

use reqwest::header::{
    AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, COOKIE, HOST, HeaderMap, LOCATION,
};
use reqwest::{Method, StatusCode, Url};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Failure, Result};

const MOST_REDIRECTS: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Follow {
    Safe,
    All,
    None,
    Urllib2,
    Yes,
    No,
}

/// A request that may be redirected.
pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    pub follow: Follow,
    redirects: usize,
}

impl Request {
    pub fn get(url: Url, follow: Follow) -> Self {
        Self {
            method: Method::GET,
            url,
            headers: HeaderMap::new(),
            body: Vec::new(),
            follow,
            redirects: 0,
        }
    }

    /// Turns this into the request that a response redirects to, if that is to be followed. It
    /// loses the headers named in `dropped`.
    pub fn redirect(
        &mut self,
        status: StatusCode,
        headers: &HeaderMap,
        dropped: &[String],
    ) -> Result<bool> {
        let status = status.as_u16();
        let location = headers.get(LOCATION).and_then(|it| it.to_str().ok());
        let only_reads = matches!(self.method, Method::GET | Method::HEAD);
        let follows = match self.follow {
            Follow::All | Follow::Yes => true,
            Follow::None | Follow::No => false,
            Follow::Safe => only_reads,
            Follow::Urllib2 => only_reads || self.method == Method::POST && status < 307,
        };
        let (301..=303 | 307 | 308, true, Some(location)) = (status, follows, location) else {
            return Ok(false);
        };
        self.redirects += 1;
        if self.redirects > MOST_REDIRECTS {
            let message = format!("the server redirected more than {MOST_REDIRECTS} times");
            return Err(Failure::new(message).remedy("give the final URL"));
        }
        let is_web = |url: &Url| matches!(url.scheme(), "http" | "https");
        let next = self.url.join(location).ok().filter(is_web);
        let next = next.ok_or_else(|| Failure::new("the server redirects to no HTTP URL"))?;
        if status < 307 {
            self.body.clear();
            self.headers.remove(CONTENT_TYPE);
            self.headers.remove(CONTENT_LENGTH);
            if !only_reads && (status != 301 || self.method == Method::POST) {
                self.method = Method::GET;
            }
        }
        for name in dropped {
            self.headers.remove(name.to_lowercase());
        }
        if !is_same_server(&self.url, &next) {
            for name in [AUTHORIZATION, COOKIE, HOST] {
                self.headers.remove(name);
            }
        }
        self.url = next;
        Ok(true)
    }
}

/// Whether a login for `first` may go to `next`: the same place, or its upgrade to TLS.
pub fn is_same_server(first: &Url, next: &Url) -> bool {
    let is_upgrade = next.scheme() == "https" && first.port().or(next.port()).is_none();
    first.origin() == next.origin() || first.host() == next.host() && is_upgrade
}
