//! Why a login failed: which hop, and for what reason.

use gatewright_api::Failure;

use crate::connection::BASTION_VARIABLE;
use crate::connection::channel::last_lines;
use crate::connection::endpoint::{Hop, Key, Login};

#[derive(Clone)]
pub(super) struct Diagnosis {
    pub(super) failure: Failure,
    pub(super) kind: LoginErrorKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum LoginErrorKind {
    /// A server hung up before its greeting, as sshd does past `MaxStartups`.
    Throttled,
    /// The network may be back at another try.
    Transient,
    /// Another try would only risk a locked account.
    Permanent,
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
const NOISE: [&str; 12] = [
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
    "It is required that",
    "This private key will",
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
        (true, None) => {
            let seconds = login.time_limit().as_secs();
            format!("the login did not finish within the limit of {seconds} s")
        }
        (false, Some(code)) if !is_ssh_failure => {
            format!("no shell started (code {code}): {cause}")
        }
        (false, _) => cause,
    };
    let (kind, advice) = advise(&cause, hop, is_bastion);
    let mut failure =
        Failure::unreachable(format!("cannot connect to {}: {cause}", place(login, at)));
    if let Some(Advice { remedy, blamed }) = advice {
        let blamed = blamed.map(|name| if is_bastion { BASTION_VARIABLE } else { name });
        failure = blamed
            .into_iter()
            .fold(failure.remedy(remedy), Failure::parameter);
    }
    Diagnosis { failure, kind }
}

fn turned_away(login: &Login, logs: &[String]) -> Diagnosis {
    let at = logs.iter().position(|log| log.contains("Connection "));
    let log = at.and_then(|at| logs.get(at)).map_or("", String::as_str);
    // ssh names the version exchange only if the server hung up before its greeting.
    let kind = if log.contains("exchange") {
        LoginErrorKind::Throttled
    } else {
        LoginErrorKind::Transient
    };
    let remedy = "check that an sshd listens on this port; its log says why it hung up";
    let place = place(login, at.unwrap_or(logs.len()));
    let message = format!("cannot connect to {place}: {}", last_lines(meaningful(log)));
    Diagnosis {
        failure: Failure::unreachable(message).remedy(remedy),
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
    let is_cause = |line: &&str| !HANG_UPS.iter().any(|sign| line.contains(sign));
    let lines = meaningful(log).filter(is_cause);
    last_lines(lines.take_while(|line| !line.starts_with("usage: ssh")))
}

/// What to do about a cause, and the variable whose setting is most likely at fault.
struct Advice {
    remedy: &'static str,
    blamed: Option<&'static str>,
}

const PORT: Option<&str> = Some("ansible_port");
const ADDRESS: Option<&str> = Some("ansible_host");
/// Signs in ssh's words, each with its remedy and its blame. The first that fits applies.
const PASSING_CAUSES: [(&[&str], &str, Option<&str>); 4] = [
    (
        &["Connection refused"],
        "check that sshd runs there, and on this port",
        PORT,
    ),
    (
        &["Could not resolve", "not known", "name resolution"],
        "check the address",
        ADDRESS,
    ),
    (
        &[
            "timed out",
            "No route to host",
            "is unreachable",
            "did not finish",
        ],
        "check the address and the firewall, or raise `ansible_ssh_timeout`",
        ADDRESS,
    ),
    (
        &["no shell started"],
        "the user needs a login shell that can start /bin/sh",
        Some("ansible_user"),
    ),
];

fn advise(cause: &str, hop: &Hop, is_bastion: bool) -> (LoginErrorKind, Option<Advice>) {
    let has = |signs: &[&str]| signs.iter().any(|sign| cause.contains(sign));
    let (remedy, blamed) = if has(&["Host key verification failed"]) {
        let remedy = if has(&["has changed"]) {
            "if the host was rebuilt, remove its old key with `ssh-keygen -R`"
        } else {
            "check the host's key and add it to known_hosts, as a first `ssh` to it does"
        };
        (remedy, None)
    } else if has(&["Permission denied", "authentication failures"]) {
        refused_login(cause, hop, is_bastion)
    } else if has(&["administratively prohibited"]) {
        (
            "the jump host's sshd must allow forwarding (AllowTcpForwarding)",
            None,
        )
    } else if has(&["command-line", "Bad configuration option", "option --"]) {
        ("correct the ssh arguments, or ssh_config", None)
    } else {
        let known = PASSING_CAUSES.into_iter().find(|(signs, ..)| has(signs));
        let advice = known.map(|(_, remedy, blamed)| Advice { remedy, blamed });
        return (LoginErrorKind::Transient, advice);
    };
    (LoginErrorKind::Permanent, Some(Advice { remedy, blamed }))
}

fn refused_login(cause: &str, hop: &Hop, is_bastion: bool) -> (&'static str, Option<&'static str>) {
    const KEY: Option<&str> = Some("ansible_private_key_file");
    let takes_only_keys = cause.contains("(publickey)");
    match (&hop.password, &hop.key) {
        _ if cause.contains("UNPROTECTED PRIVATE KEY") || cause.contains("bad permissions") => {
            ("run `chmod 600` on the key file", KEY)
        }
        (_, Some(Key::File(path))) if !path.exists() => ("correct the path of the key file", KEY),
        (Some(_), _) if takes_only_keys => ("this server takes no password: give it a key", None),
        (Some(_), _) => ("check the user and the password", Some("ansible_password")),
        (None, _) if is_bastion => (
            "a bastion has its own `private_key_file`, or else uses the ssh-agent",
            None,
        ),
        (None, _) => (
            "check the user and the key; a key with a passphrase needs the agent",
            KEY,
        ),
    }
}
