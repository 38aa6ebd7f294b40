//! Why a request did not succeed, in enough detail to decide what to do next.

use gatewright_api::Failure;
use reqwest::StatusCode;
use serde_json::{Value as Json, json};

use crate::model::{printable, text};

const LONGEST_QUOTE: usize = 500;

#[derive(Debug, Clone)]
pub(crate) enum Fault {
    /// The service itself said no, and did nothing.
    Refused {
        status: StatusCode,
        failure: Failure,
    },
    /// The server is done with a write, and did not say whether it took effect.
    Unconfirmed(Failure),
    /// A write got no answer, and the server may still be working on it.
    InFlight(Failure),
    Failed(Failure),
}

impl Fault {
    pub(super) fn is(&self, wanted: StatusCode) -> bool {
        matches!(self, Self::Refused { status, .. } if *status == wanted)
    }

    /// Whether the thing is missing or not ours to see, which the services do not tell apart.
    pub(super) fn is_out_of_sight(&self) -> bool {
        self.is(StatusCode::NOT_FOUND) || self.is(StatusCode::FORBIDDEN)
    }

    /// Reads a reply that is no success. Only the service's own error counts as its refusal: a
    /// proxy's 404 page does not show that anything is absent.
    pub(super) fn of_reply(service: &str, status: StatusCode, body: &[u8]) -> Self {
        let Ok(reply) = serde_json::from_slice::<Json>(body) else {
            let failure = not_json(service, status, body);
            return match status {
                StatusCode::UNAUTHORIZED => Self::Refused { status, failure },
                _ => Self::Failed(failure),
            };
        };
        let error = reply.get("NeutronError").or(reply.get("error"));
        let error = error.unwrap_or(&reply);
        let said = text(error, "message").or(error.as_str());
        let said = quote(said.unwrap_or("no reason given"));
        let kind = text(error, "type").unwrap_or_default();
        let failure = Failure::new(format!("{service} answered {status}: {said}"))
            .remedy(remedy(status, kind, &said));
        if status == StatusCode::UNAUTHORIZED {
            // Its reply gives no reason, on purpose.
            return Self::Refused { status, failure };
        }
        let details = json!({ "details": said, "response": quote(&reply.to_string()) });
        let failure = failure.with("extra_data", details);
        Self::Refused { status, failure }
    }
}

pub(super) fn not_json(service: &str, status: StatusCode, body: &[u8]) -> Failure {
    let page = String::from_utf8_lossy(body);
    let between_tags = page.split('<').map(|part| match part.split_once('>') {
        Some((_, words)) => words,
        None => part,
    });
    let words: Vec<_> = between_tags.flat_map(str::split_whitespace).collect();
    let message = match words.as_slice() {
        [] => format!("{service} answered {status}, with no text"),
        _ => format!(
            "{service} answered {status}, not in JSON: {}",
            quote(&words.join(" "))
        ),
    };
    Failure::new(message).remedy("check the address, the server, and any proxy in between")
}

fn quote(said: &str) -> String {
    printable(&said.chars().take(LONGEST_QUOTE).collect::<String>())
}

fn remedy(status: StatusCode, kind: &str, said: &str) -> &'static str {
    let not_ours = "use credentials of the project that owns it, or an admin's";
    match (status.as_u16(), kind) {
        (400, _) if said.contains("other than") && said.contains("project") => not_ours,
        (_, "OverQuota") => "remove what is not needed, or have the project's quota raised",
        (_, "SecurityGroupInUse") => "first take the group off the ports that use it",
        (_, "SecurityGroupCannotRemoveDefault") => "empty it with `security_group_rules: []`",
        (_, "SecurityGroupDefaultAlreadyExists") => {
            "write the name as `default`, or choose another"
        }
        (401, _) => {
            "check the user, its secret, the domains, and that it has a role in the project"
        }
        (403, _) => not_ours,
        (404, _) => "check that it still exists, and that your project owns it or shares it",
        (429 | 500.., _) => "check the server's health, then run again",
        _ => "correct what the server names",
    }
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Refused { failure, .. }
            | Fault::Unconfirmed(failure)
            | Fault::InFlight(failure)
            | Fault::Failed(failure) => failure,
        }
    }
}
