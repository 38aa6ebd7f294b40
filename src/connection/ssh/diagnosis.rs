//! Why a login failed: which hop, and for what reason.

use gatewright_api::Failure;

use crate::connection::channel::digest;
use crate::connection::endpoint::{Hop, Login};

#[derive(Clone)]
pub(super) struct Diagnosis {
    pub(super) failure: Failure,
    pub(super) kind: Kind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// A server hung up before its greeting, as sshd does past `MaxStartups`.
    TurnedAway,
    /// The network may be back at another try.
    Passing,
    /// Another try would only risk a locked account.
    Lasting,
}

/// What ssh says when the cause lies before it, or when it was never told one.
const HANG_UPS: [&str; 6] = [
    "exchange_identification",
    "Connection closed by",
    "Connection reset by",
    "banner exchange: Connection to",
    "Exceeded MaxStartups",
    "stdio forwarding failed",
];
const NOISE: [&str; 10] = [
    "debug",
    "OpenSSH_",
    "Warning: Permanently added",
    "@@@",
    "IT IS POSSIBLE",
    "Someone could be",
    "It is also possible",
    "Please contact",
    "Add correct host key",
    "Killed by signal",
];

/// `logs` has one text for each of [`Login::hops`]; `said` came on the standard streams.
pub(super) fn diagnose(login: &Login, logs: &[String], said: &str, code: Option<i32>) -> Diagnosis {
    let hops: Vec<&Hop> = login.hops().collect();
    let mut accounts = logs.iter().map(|log| causes(log)).enumerate();
    let (at, cause) = match accounts.find(|(_, cause)| !cause.is_empty()) {
        // A bastion that was entered tells why the next could not be reached.
        Some((at, cause)) if cause.contains("open failed") => (at + 1, cause),
        Some(found) => found,
        None => (hops.len(), String::new()),
    };
    let (hop, is_bastion) = match login.bastions.get(at) {
        Some(bastion) => (bastion, true),
        None => (&login.target, false),
    };
    // A user's own jump host, and the remote shell, speak on standard error. So does a banner.
    let is_ssh_failure = code.is_none_or(|code| code == 255);
    let cause = match (cause.is_empty(), is_ssh_failure) {
        (false, true) => cause,
        _ => causes(said),
    };
    let has_hung_up = |text: &str| HANG_UPS.iter().any(|sign| text.contains(sign));
    if cause.is_empty() && is_ssh_failure && logs.iter().any(|log| has_hung_up(log)) {
        return turned_away(login, logs);
    }
    let cause = match (cause.is_empty(), code) {
        (true, Some(code)) => format!("ssh ended with code {code} before a shell started"),
        (true, None) => "the login did not finish in time".to_owned(),
        (false, Some(code)) if !is_ssh_failure => {
            format!("no shell started (code {code}): {cause}")
        }
        (false, _) => cause,
    };
    let (kind, remedy) = classify(&cause, hop, is_bastion);
    let failure = Failure::unreachable(format!("cannot connect to {}: {cause}", place(login, at)));
    Diagnosis {
        failure: match remedy {
            Some(remedy) => failure.remedy(remedy),
            None => failure,
        },
        kind,
    }
}

fn turned_away(login: &Login, logs: &[String]) -> Diagnosis {
    let at = logs.iter().position(|log| log.contains("Connection "));
    let log = at.and_then(|at| logs.get(at)).map_or("", String::as_str);
    // ssh names the version exchange only if the server hung up before its greeting.
    let kind = match log.contains("exchange") {
        true => Kind::TurnedAway,
        false => Kind::Passing,
    };
    let place = place(login, at.unwrap_or(logs.len()));
    let message = format!("cannot connect to {place}: {}", digest(meaningful(log)));
    Diagnosis {
        failure: Failure::unreachable(message),
        kind,
    }
}

/// The hop with this index, and the way to it.
fn place(login: &Login, at: usize) -> String {
    match login.bastions.get(at) {
        Some(bastion) => format!("the bastion {bastion} (hop {}) of {}", at + 1, login.target),
        None => login.to_string(),
    }
}

fn meaningful(log: &str) -> impl Iterator<Item = &str> {
    let lines = log.lines().map(|line| line.trim_matches([' ', '\r']));
    lines.filter(|line| !line.is_empty() && !NOISE.iter().any(|noise| line.starts_with(noise)))
}

fn causes(log: &str) -> String {
    digest(meaningful(log).filter(|line| !HANG_UPS.iter().any(|sign| line.contains(sign))))
}

fn classify(cause: &str, hop: &Hop, is_bastion: bool) -> (Kind, Option<&'static str>) {
    let remedy = if cause.contains("Host key verification failed") {
        match cause.contains("has changed") {
            true => "if the host was rebuilt, remove its old key with `ssh-keygen -R`",
            false => "check the host's key and add it to known_hosts, as a first `ssh` to it does",
        }
    } else if cause.contains("Permission denied") || cause.contains("authentication failures") {
        match (&hop.password, is_bastion) {
            (Some(_), _) => "check the user and the password",
            (None, true) => "a bastion has its own `private_key_file`, or else uses the ssh-agent",
            (None, false) => "check the user and the key; a key with a passphrase needs the agent",
        }
    } else if cause.contains("administratively prohibited") {
        "the jump host's sshd must allow forwarding (AllowTcpForwarding)"
    } else {
        return (Kind::Passing, None);
    };
    (Kind::Lasting, Some(remedy))
}
