//! Which redirects are followed, and what the next request keeps.

use gatewright_api::{Failure, Result};
use reqwest::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, COOKIE, HOST, LOCATION};
use reqwest::{Method, Url};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Answer, Request};

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(in crate::network) enum Follow {
    Safe,
    All,
    None,
    Urllib2,
    Yes,
    No,
}

impl Request {
    /// Turns this into the request that the answer redirects to, if that is to be followed.
    pub(super) fn redirect(&mut self, answer: &Answer, dropped: &[String]) -> Result<bool> {
        let status = answer.status.as_u16();
        let only_reads = matches!(self.method, Method::GET | Method::HEAD);
        let follows = match self.follow {
            Follow::All | Follow::Yes => true,
            Follow::None | Follow::No => false,
            Follow::Safe => only_reads,
            Follow::Urllib2 => only_reads || self.method == Method::POST && status < 307,
        };
        let (301..=303 | 307 | 308, true, Some(location)) =
            (status, follows, answer.header(&LOCATION))
        else {
            return Ok(false);
        };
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
pub(super) fn is_same_server(first: &Url, next: &Url) -> bool {
    let is_upgrade = next.scheme() == "https" && first.port().or(next.port()).is_none();
    first.origin() == next.origin() || first.host() == next.host() && is_upgrade
}
