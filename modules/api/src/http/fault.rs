//! Why a request to a cloud did not succeed, in enough detail to decide what to do next.

use std::error::Error;
use std::time::Duration;
use std::{fmt, io};

use reqwest::{StatusCode, Url};

use super::tls::TlsError;
use crate::Failure;
use crate::host::RouteError;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RequestErrorKind {
    /// No connection was made, so nothing was applied. It may pass.
    NotSent,
    /// The server cannot serve yet, and did nothing: a rate limit, no leader.
    Busy,
    /// The service itself said no, and did nothing.
    Refused(StatusCode),
    /// Somebody else changed the object first, and the write did nothing: read and plan again.
    Conflict,
    /// The server is done with the request, and did not say whether it took effect.
    Unconfirmed,
    /// No whole answer came, and the server may still be working: a reset, a gateway's 502.
    InFlight,
    /// As `InFlight`, after the whole time limit.
    TimedOut,
    /// Trying again cannot help: a certificate, a bad URL, a limit, an unreachable task host.
    Final,
}

#[derive(Debug, Clone)]
pub struct RequestError {
    pub kind: RequestErrorKind,
    pub failure: Failure,
    /// The pause that the server asked for.
    pub retry_after: Option<Duration>,
}

impl RequestError {
    pub fn new(kind: RequestErrorKind, failure: Failure) -> Self {
        Self {
            kind,
            failure,
            retry_after: None,
        }
    }

    /// Whether the service refused the request with this status.
    pub fn is(&self, status: StatusCode) -> bool {
        self.kind == RequestErrorKind::Refused(status)
    }

    pub fn may_have_acted(&self) -> bool {
        use RequestErrorKind::{InFlight, TimedOut, Unconfirmed};
        matches!(self.kind, Unconfirmed | InFlight | TimedOut)
    }

    /// Rewords the failure, and keeps its kind.
    pub fn map(self, reword: impl FnOnce(Failure) -> Failure) -> Self {
        Self {
            failure: reword(self.failure),
            ..self
        }
    }

    pub(super) fn of_request(error: &reqwest::Error) -> Self {
        let failure = Failure::new(format!("cannot make the request: {}", cause(error)));
        Self::from(failure.remedy("check the URL, and that no header or token has a line break"))
    }

    pub(super) fn too_large(url: &Url, limit: usize) -> Self {
        let message = format!(
            "the reply from {} is over the limit of {} MiB",
            server(url),
            limit.div_ceil(1 << 20)
        );
        Self::from(Failure::new(message).remedy("check that the address is the right server's"))
    }

    pub(super) fn of_transport(
        error: &(dyn Error + 'static),
        url: &Url,
        route: Option<RouteError>,
    ) -> Self {
        let (server, cause) = (server(url), cause(error));
        let unanswered = "check the address and port, and that the server is running";
        let (kind, message, remedy) = match (route, chain(error).find_map(TlsError::of)) {
            (Some(RouteError::Prohibited), _) => (
                RequestErrorKind::Final,
                format!("cannot reach {server}: the host's sshd prohibits TCP forwarding"),
                "set `AllowTcpForwarding local` in its sshd_config, or delegate the task",
            ),
            (Some(RouteError::Refused(why)), _) => (
                RequestErrorKind::NotSent,
                format!("cannot connect to {server}: {why}"),
                unanswered,
            ),
            (None, Some(tls)) => (
                RequestErrorKind::Final,
                format!("TLS with {server} failed: {tls}"),
                tls.remedy(),
            ),
            (None, None) if is_connect(error) => (
                RequestErrorKind::NotSent,
                format!("cannot connect to {server}: {cause}"),
                unanswered,
            ),
            (None, None) if is_timeout(error) => (
                RequestErrorKind::TimedOut,
                format!("{server} timed out without a whole answer"),
                "check the server's health, then run again",
            ),
            (None, None) => (
                RequestErrorKind::InFlight,
                format!("the connection to {server} broke: {cause}"),
                "check the scheme (http or https) and the server's health, then run again",
            ),
        };
        Self::new(kind, Failure::new(message).remedy(remedy))
    }
}

/// The scheme, host and port alone: the rest of a URL may hold a secret.
fn server(url: &Url) -> String {
    url.origin().ascii_serialization()
}

/// The innermost error, as the outer ones say only "error sending request" and quote the URL.
fn cause(error: &(dyn Error + 'static)) -> String {
    let innermost = chain(error).last();
    let innermost = innermost.filter(|error| !error.is::<reqwest::Error>());
    innermost.map_or_else(|| "no reason given".to_owned(), ToString::to_string)
}

fn chain<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| {
        // An `io::Error` gives its inner error's source, and not the inner error.
        match error.downcast_ref::<io::Error>() {
            Some(wrapper) => wrapper.get_ref().map(|inner| inner as &dyn Error),
            None => (*error).source(),
        }
    })
}

fn is_connect(error: &(dyn Error + 'static)) -> bool {
    let error = error.downcast_ref::<hyper_util::client::legacy::Error>();
    error.is_some_and(hyper_util::client::legacy::Error::is_connect)
}

pub(super) fn is_timeout(error: &(dyn Error + 'static)) -> bool {
    let mut causes = chain(error).filter_map(|error| error.downcast_ref::<io::Error>());
    causes.any(|error| error.kind() == io::ErrorKind::TimedOut)
}

impl From<Failure> for RequestError {
    fn from(failure: Failure) -> Self {
        Self::new(RequestErrorKind::Final, failure)
    }
}

impl From<RequestError> for Failure {
    fn from(fault: RequestError) -> Self {
        fault.failure
    }
}

impl fmt::Display for RequestError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.failure.fmt(out)
    }
}

impl Error for RequestError {}
