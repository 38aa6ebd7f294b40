//! One call below `/v1`.

use gatewright_api::{Failure, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Url;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'-')
    .remove(b'_')
    .remove(b'.');

#[derive(Clone)]
pub(crate) struct Request {
    path: String,
    query: Vec<(&'static str, String)>,
    pub(super) body: Vec<u8>,
}

impl Request {
    pub(crate) fn to(path: &str) -> Self {
        Self {
            path: format!("/v1/{path}"),
            query: Vec::new(),
            body: Vec::new(),
        }
    }

    /// A path that ends in a name or a key, which may be any text that a URL can carry.
    pub(crate) fn below(path: &str, name: &str) -> Result<Self> {
        // Clients and servers tidy such paths, and would reach another object.
        let is_relative = name.split('/').any(|part| part == "." || part == "..");
        if is_relative || name.starts_with('/') || name.contains("//") {
            return Err(
                Failure::new(format!("Consul's API cannot address '{name}'"))
                    .remedy("leave out a leading `/`, `//`, and `.` or `..` between slashes"),
            );
        }
        Ok(Self {
            path: format!("/v1/{path}/{}", utf8_percent_encode(name, ESCAPED)),
            ..Self::to(path)
        })
    }

    /// Adds a query parameter, if there is a value.
    pub(crate) fn query(mut self, name: &'static str, value: Option<impl ToString>) -> Self {
        self.query
            .extend(value.map(|value| (name, value.to_string())));
        self
    }

    /// An empty name stands for the agent's own.
    pub(crate) fn datacenter(self, name: &str) -> Self {
        self.query("dc", Some(name).filter(|name| !name.is_empty()))
    }

    pub(crate) fn flag(self, name: &'static str, is_set: bool) -> Self {
        self.query(name, is_set.then_some(""))
    }

    pub(crate) fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self {
            body: body.into(),
            ..self
        }
    }

    pub(crate) fn json(self, body: &serde_json::Value) -> Self {
        self.body(body.to_string())
    }

    /// `base` may have a path and a query of its own.
    pub(super) fn url(&self, base: &Url) -> Url {
        let mut url = base.clone();
        url.set_path(&format!(
            "{}{}",
            base.path().trim_end_matches('/'),
            self.path
        ));
        if !self.query.is_empty() {
            url.query_pairs_mut().extend_pairs(&self.query);
        }
        url
    }
}
