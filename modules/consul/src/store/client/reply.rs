//! What Consul's answers mean. Its errors are plain text, to which each forwarding hop adds words,
//! so they are told apart by substrings.

use gatewright_api::Failure;
use gatewright_api::http::{self, RequestError, RequestErrorKind};
use reqwest::StatusCode;
use serde::de::DeserializeOwned;

/// How much of an error's text is quoted.
const QUOTED_CHARACTERS: usize = 1000;

/// The request was turned away before it reached the log.
const NOT_READY: [&str; 7] = [
    "currently in legacy mode",
    "No cluster leader",
    "failed to get conn",
    "No known Consul servers",
    "node is not the leader",
    "Not ready to serve consistent reads",
    "rate limit exceeded",
];

/// The request broke off somewhere behind the agent.
const INTERRUPTED: [&str; 7] = [
    "leadership lost",
    "making call: EOF",
    "connection reset",
    "broken pipe",
    "i/o deadline reached",
    "stream closed",
    "raft is already shutdown",
];

/// Consul refuses most bad input with a 500. Some releases start these words with a capital.
const BAD_INPUT: [&str; 12] = [
    "duplicate intention",
    "nvalid ",
    "ailed to parse",
    "o such ACL",
    "annot ",
    "not permitted",
    "must ",
    "is required",
    "is missing",
    "Missing ",
    "disabled",
    "nable to delete",
];

/// Consul's words in a 404.
const MISSING: [&str; 7] = [
    "Intention not found",
    "ACL not found",
    "unknown service",
    "does not exist",
    "annot find",
    "is unknown",
    "artition not found",
];

#[derive(Debug, Clone)]
pub(crate) struct Reply {
    pub(super) origin: String,
    pub(crate) status: StatusCode,
    /// `X-Consul-Index`.
    pub(crate) index: Option<u64>,
    pub(super) body: Vec<u8>,
}

impl Reply {
    pub(crate) fn is_ok(&self) -> bool {
        self.status == 200
    }

    pub(crate) fn says(&self, words: &str) -> bool {
        !self.is_ok() && String::from_utf8_lossy(&self.body).contains(words)
    }

    fn says_any(&self, signs: &[&str]) -> bool {
        signs.iter().any(|sign| self.says(sign))
    }

    /// Whether a rival's change would explain this refusal.
    pub(crate) fn may_be_conflict(&self) -> bool {
        self.status == 404
            || self.says_any(&[
                "already exists",
                "already in use",
                "is immutable",
                "annot find",
            ])
    }

    /// Whether the object is missing, or else the caller: older servers have one answer for both.
    pub(crate) fn is_not_found(&self) -> bool {
        self.status == 404 || self.status == 403 && self.says("ACL not found")
    }

    /// Consul's answer for some missing objects, and some gateways' for a missing route.
    pub(crate) fn is_bare_404(&self) -> bool {
        self.status == 404 && self.index.is_none() && self.body.is_empty()
    }

    /// Whether this is the 404 page of a server in front of Consul.
    fn is_foreign_404(&self) -> bool {
        let is_markup = self.words().starts_with(['<', '{']);
        let is_consuls = !is_markup && self.says_any(&MISSING);
        self.status == 404 && self.index.is_none() && !self.body.is_empty() && !is_consuls
    }

    pub(crate) fn words(&self) -> String {
        let text = String::from_utf8_lossy(&self.body).replace("rpc error making call: ", "");
        let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
        words.chars().take(QUOTED_CHARACTERS).collect()
    }

    pub(crate) fn success(self) -> Result<Self, RequestError> {
        self.require_success().map(|()| self)
    }

    fn require_success(&self) -> Result<(), RequestError> {
        if self.is_ok() {
            return Ok(());
        }
        Err(RequestError::new(
            RequestErrorKind::Refused(self.status),
            self.refusal(),
        ))
    }

    pub(crate) fn json<T: DeserializeOwned>(&self) -> Result<T, RequestError> {
        self.require_success()?;
        // serde's message would quote the reply, which may hold a secret.
        serde_json::from_slice(&self.body).map_err(|_| {
            Failure::new(format!(
                "the reply from {} is not the JSON that Consul sends",
                self.origin
            ))
            .remedy("check that `host` and `port` are those of an agent's HTTP API")
            .into()
        })
    }

    pub(crate) fn refusal(&self) -> Failure {
        let (origin, status, words) = (&self.origin, self.status.as_u16(), self.words());
        let message = format!("Consul at {origin} answered {status} {words}");
        let failure = Failure::new(message.trim_end());
        match self.remedy() {
            Some(remedy) => failure.remedy(remedy),
            None => failure,
        }
    }

    fn remedy(&self) -> Option<&'static str> {
        Some(match self.status.as_u16() {
            401 => "enable ACLs in the agents' configuration (`acl.enabled`)",
            403 if self.says("ACL not found") => {
                "the cluster does not know the token: check `token` or CONSUL_HTTP_TOKEN"
            }
            403 => "give a `token` that has the right for this, such as a management token",
            400 if self.says("unknown field") => {
                "this Consul is too old for that field: leave its parameter out, or upgrade"
            }
            400 if self.says("HTTPS server") => "set `scheme` to https",
            500 if self.words().to_lowercase().contains("no such acl") => {
                "check the link's spelling, or make its target first"
            }
            500 if self.says("Failed to parse ACL rules") => {
                "correct `rules`: the line and column count from the start of that text"
            }
            400 if self.says("Enterprise feature") => {
                "unset CONSUL_NAMESPACE and CONSUL_PARTITION, or give the address of the cluster \
                 that has them"
            }
            404 if self.is_foreign_404() || self.is_bare_404() => {
                "this may not be Consul's own answer: check the address, and any gateway before it"
            }
            300..400 => "redirects are not followed: give the agent's own address",
            _ => return None,
        })
    }

    /// Sets apart the replies that say nothing about the request itself.
    pub(super) fn classified(raw: http::Reply, origin: String) -> Result<Self, RequestError> {
        let index = raw.headers.get("X-Consul-Index");
        let index = index.and_then(|it| it.to_str().ok()?.parse().ok());
        let retry_after = raw.retry_after();
        let reply = Self {
            origin,
            status: raw.status,
            index,
            body: raw.body,
        };
        let kind = match reply.status.as_u16() {
            429 => RequestErrorKind::Busy,
            500.. if reply.says_any(&NOT_READY) => RequestErrorKind::Busy,
            500 if reply.says_any(&INTERRUPTED) => RequestErrorKind::InFlight,
            500 if reply.says_any(&BAD_INPUT) || reply.may_be_conflict() => return Ok(reply),
            500 => {
                return Err(RequestError::new(
                    RequestErrorKind::Unconfirmed,
                    reply.refusal(),
                ));
            }
            404 if reply.is_foreign_404() => {
                return Err(RequestError::new(
                    RequestErrorKind::Unconfirmed,
                    reply.refusal(),
                ));
            }
            502..=504 => RequestErrorKind::InFlight,
            _ => return Ok(reply),
        };
        let remedy = "check that the cluster has a leader and a quorum of servers, then run again";
        let failure = reply.refusal().remedy(remedy);
        Err(RequestError {
            kind,
            failure,
            retry_after,
        })
    }
}
