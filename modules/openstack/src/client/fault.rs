//! What a reply that is no success means, and what to do about it.

use gatewright_api::Failure;
use gatewright_api::http::{Repeat, Reply, RequestError, RequestErrorKind};
use reqwest::header::LOCATION;
use reqwest::{StatusCode, Url};
use serde_json::{Value as Json, json};

use crate::config::Service;
use crate::model::{printable, text};

const LONGEST_QUOTE: usize = 500;
pub(super) const NOT_OURS: &str = "use credentials of the project that owns it, or an admin's";
const CHECK_THE_WAY: &str = "check the address, the server, and any proxy in between";

/// Whether the thing is missing or not ours to see, which the services do not tell apart.
pub(crate) fn is_missing_or_forbidden(fault: &RequestError) -> bool {
    fault.is(StatusCode::NOT_FOUND) || fault.is(StatusCode::FORBIDDEN)
}

/// The failure for a reply in JSON that is not the one asked for.
pub(crate) fn lacking(field: &str) -> Failure {
    Failure::new(format!("the server's reply has no `{field}`"))
        .remedy("check that the address is the right service's")
}

pub(super) fn of_reply(server: &str, reply: &Reply, repeat: Repeat) -> RequestError {
    let status = reply.status;
    if status.is_redirection() {
        return redirected(server, reply).into();
    }
    let body = serde_json::from_slice::<Json>(&reply.body).ok();
    let kind = match status.as_u16() {
        // A proxy may say 503 for a request that it did pass on.
        503 if repeat == Repeat::Unsafe => RequestErrorKind::Unconfirmed,
        429 | 503 => RequestErrorKind::Busy,
        500 => RequestErrorKind::Unconfirmed,
        // A gateway has given up, which the server behind it may not have.
        502 | 504.. => RequestErrorKind::InFlight,
        401 => RequestErrorKind::Refused(status),
        // A gateway's 403 or 404 does not show that anything is absent.
        403 | 404 if body.as_ref().and_then(service_error).is_none() => RequestErrorKind::Final,
        _ if body.is_some() => RequestErrorKind::Refused(status),
        _ => RequestErrorKind::Final,
    };
    let failure = match body {
        Some(body) => explained(server, status, &body),
        None => not_json(server, reply),
    };
    RequestError {
        kind,
        failure,
        retry_after: reply.retry_after(),
    }
}

/// The error in a reply, if it has the shape that an OpenStack service gives one.
fn service_error(body: &Json) -> Option<&Json> {
    let has_code = |error: &&Json| error.get("code").is_some() && error.get("message").is_some();
    // Keystone's is under `error`, and Nova's and Cinder's under a name such as `itemNotFound`.
    let wrapped = || body.as_object()?.values().find(has_code);
    // The web framework's own, for a path that an older Neutron lacks.
    let bare = || Some(body).filter(|body| has_code(body) && body.get("title").is_some());
    body.get("NeutronError").or_else(wrapped).or_else(bare)
}

fn explained(server: &str, status: StatusCode, body: &Json) -> Failure {
    if let Some(methods) = body.get("required_auth_methods") {
        let methods = quote(&methods.to_string());
        return Failure::new(format!("{server} wants more factors: {methods}"))
            .remedy("set `auth_type: v3multifactor`, and name them in `auth_methods`");
    }
    let error = service_error(body).or(body.get("error")).unwrap_or(body);
    // An OpenID Connect provider gives a description beside its error code.
    let said = text(error, "message").or(text(body, "error_description"));
    let said = said.or(error.as_str()).unwrap_or("no reason given");
    let said = quote(&Vec::from_iter(said.lines().map(str::trim)).join(" "));
    let failure = Failure::new(format!("{server} answered {status}: {said}"));
    let error_type = text(error, "type").unwrap_or_default();
    let failure = match status {
        StatusCode::NOT_FOUND if service_error(body).is_none() => failure.remedy(CHECK_THE_WAY),
        _ => failure.remedy(remedy(server, status, error_type)),
    };
    if status == StatusCode::UNAUTHORIZED {
        // Its reply gives no reason, on purpose.
        return failure;
    }
    let details = json!({ "details": said, "response": quote(&body.to_string()) });
    failure.with("extra_data", details)
}

pub(super) fn not_json(server: &str, reply: &Reply) -> Failure {
    let page = String::from_utf8_lossy(&reply.body);
    let between_tags = page.split('<').map(|part| match part.split_once('>') {
        Some((_, words)) => words,
        None => part,
    });
    let words: Vec<_> = between_tags.flat_map(str::split_whitespace).collect();
    let status = reply.status;
    let message = match words.as_slice() {
        [] => format!("{server} answered {status}, with no text"),
        _ => format!(
            "{server} answered {status}, not in JSON: {}",
            quote(&words.join(" "))
        ),
    };
    Failure::new(message).remedy(CHECK_THE_WAY)
}

fn redirected(server: &str, reply: &Reply) -> Failure {
    let target = reply.headers.get(LOCATION);
    let target = match target.and_then(|target| Url::parse(target.to_str().ok()?).ok()) {
        Some(url) => url.origin().ascii_serialization(),
        None => "another address".to_owned(),
    };
    let status = reply.status;
    Failure::new(format!(
        "{server} answered {status}: a redirect to {target}, which is not followed"
    ))
    .remedy("if you trust that address, give it as `auth_url` or `network_endpoint_override`")
}

fn quote(said: &str) -> String {
    printable(&said.chars().take(LONGEST_QUOTE).collect::<String>())
}

fn remedy(server: &str, status: StatusCode, error_type: &str) -> &'static str {
    match (status.as_u16(), error_type) {
        (_, "OverQuota") => "remove what is not needed, or have the project's quota raised",
        (_, "SecurityGroupInUse") => "first take the group off the ports that use it",
        (_, "NetworkInUse" | "SubnetInUse") => "first remove the ports and router interfaces on it",
        (_, "AddressGroupInUse") => "first remove the rules that refer to it",
        (_, "SecurityGroupCannotRemoveDefault") => "empty it with `security_group_rules: []`",
        (_, "SecurityGroupDefaultAlreadyExists") => {
            "write the name as `default`, or choose another"
        }
        (401, _) => {
            "check the user, its secret, the domains, and that it has a role in the project"
        }
        (403, _) if server == Service::Identity.name() => {
            "use credentials with a role that may do this, such as an admin's"
        }
        (403, _) => NOT_OURS,
        (404, _) => "check that it still exists, and that your project owns it or shares it",
        (429 | 500.., _) => "check the server's health, then run again",
        _ => "correct what the server names",
    }
}
