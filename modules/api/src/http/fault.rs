//! Why a request got no whole answer, and so whether it may be sent again.

use std::error::Error;
use std::fmt;

use reqwest::Url;

use crate::Failure;
use crate::host::RouteFault;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FaultKind {
    /// No connection was made, so nothing was applied. It may pass.
    NotSent,
    /// The server may have acted: a time-out, a reset, a cut-off body.
    Unknown,
    /// Trying again cannot help: a certificate, a bad URL, a limit, an unreachable task host.
    Final,
}

#[derive(Debug, Clone)]
pub struct Fault {
    pub kind: FaultKind,
    pub failure: Failure,
}

impl Fault {
    pub(super) fn of_setup(failure: Failure) -> Self {
        Self {
            kind: FaultKind::Final,
            failure,
        }
    }

    pub(super) fn of_request(error: &reqwest::Error) -> Self {
        let failure = Failure::new(format!("cannot make the request: {}", cause(error)));
        Self::of_setup(
            failure.remedy("check the URL, and that no header or token has a line break"),
        )
    }

    pub(super) fn too_large(url: &Url, limit: usize) -> Self {
        let message = format!(
            "the reply from {} is over the limit of {} MiB",
            server(url),
            limit.div_ceil(1 << 20)
        );
        Self::of_setup(Failure::new(message).remedy("check that the address is the right server's"))
    }

    pub(super) fn of_transport(
        error: &reqwest::Error,
        url: &Url,
        route: Option<RouteFault>,
    ) -> Self {
        let (server, cause) = (server(url), cause(error));
        let unanswered = "check the address and port, and that the server is running";
        let (kind, message, remedy) = match (route, tls_remedy(&cause)) {
            (Some(RouteFault::Prohibited), _) => (
                FaultKind::Final,
                format!("cannot reach {server}: the host's sshd prohibits TCP forwarding"),
                "set `AllowTcpForwarding local` in its sshd_config, or delegate the task",
            ),
            (Some(RouteFault::Refused(why)), _) => (
                FaultKind::NotSent,
                format!("cannot connect to {server}: {why}"),
                unanswered,
            ),
            (None, Some(remedy)) => (
                FaultKind::Final,
                format!("TLS with {server} failed: {cause}"),
                remedy,
            ),
            (None, None) if error.is_connect() => (
                FaultKind::NotSent,
                format!("cannot connect to {server}: {cause}"),
                unanswered,
            ),
            (None, None) if error.is_timeout() => (
                FaultKind::Unknown,
                format!("{server} timed out without a whole answer"),
                "check the server's health, then run again",
            ),
            (None, None) => (
                FaultKind::Unknown,
                format!("the connection to {server} broke: {cause}"),
                "check the scheme (http or https) and the server's health, then run again",
            ),
        };
        Self {
            kind,
            failure: Failure::new(message).remedy(remedy),
        }
    }
}

/// The scheme, host and port alone: the rest of a URL may hold a secret.
fn server(url: &Url) -> String {
    url.origin().ascii_serialization()
}

/// The innermost error, as the outer ones say only "error sending request" and quote the URL.
pub(super) fn cause(error: &reqwest::Error) -> String {
    let innermost = std::iter::successors(error.source(), |error| (*error).source()).last();
    innermost.map_or_else(|| "no reason given".to_owned(), ToString::to_string)
}

fn tls_remedy(cause: &str) -> Option<&'static str> {
    let remedies = [
        (
            "CaUsedAsEndEntity",
            "the server's certificate is marked CA:TRUE: issue it one with CA:FALSE",
        ),
        (
            "not valid for name",
            "use a name that the server's certificate lists",
        ),
        (
            "NotValidForName",
            "use a name that the server's certificate lists",
        ),
        (
            "xpired",
            "renew the server's certificate, or correct the clock",
        ),
        (
            "invalid peer certificate",
            "give the certificate of the CA that signed the server's",
        ),
        (
            "received fatal alert",
            "the server may want a client certificate, or another one",
        ),
        (
            "corrupt message",
            "this port does not seem to speak TLS: try http",
        ),
    ];
    remedies
        .into_iter()
        .find(|(sign, _)| cause.contains(sign))
        .map(|(_, remedy)| remedy)
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        fault.failure
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.failure.fmt(out)
    }
}

impl Error for Fault {}
