//! Where a task runs and as whom: the resolver's result, and the key of the pool.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use gatewright_api::Secret;
use gatewright_data::Error;

/// The time for authentication and the shell's start, beyond each hop's connect limit.
const LOGIN_LIMIT: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Endpoint {
    /// `None` is the controller.
    pub(super) login: Option<Arc<Login>>,
    pub(super) escalation: Option<Arc<Escalation>>,
    /// The name of a delegate that the play's `connection: local` did not cover.
    pub(super) spared_delegate: Option<String>,
}

/// Everything that decides an SSH login.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Login {
    pub(super) target: Hop,
    /// Nearest first.
    pub(super) bastions: Vec<Hop>,
    pub(super) program: String,
    /// `ssh_args`, which win over the port, user and key.
    pub(super) leading_arguments: Vec<String>,
    /// The common and extra arguments, which do not.
    pub(super) trailing_arguments: Vec<String>,
    pub(super) checks_host_keys: bool,
    pub(super) timeout: Duration,
    pub(super) retries: u32,
}

/// One SSH server, with the credentials that are shown to it and to no other.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Hop {
    pub(super) address: String,
    pub(super) port: Option<u16>,
    pub(super) user: Option<String>,
    pub(super) key: Option<Key>,
    pub(super) passphrase: Option<Secret>,
    pub(super) password: Option<Secret>,
    pub(super) shuns_agent: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Key {
    File(PathBuf),
    Text(Secret),
}

/// A task's `become`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Escalation {
    pub(super) method: Method,
    pub(super) user: String,
    /// The program, as words: `sudo su -` is three.
    pub(super) program: Vec<String>,
    /// `None` leaves the method's usual flags.
    pub(super) flags: Option<Vec<String>>,
    pub(super) password: Option<Secret>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Method {
    Sudo,
    Su,
    Doas,
}

impl Endpoint {
    pub(crate) fn becomes_ordinary_user(&self) -> bool {
        self.escalation.as_ref().is_some_and(|to| to.user != "root")
    }

    pub(crate) fn is_local(&self) -> bool {
        self.login.is_none()
    }

    /// Where the task runs and how it gets there, with no secret.
    pub(crate) fn route(&self) -> String {
        let place = match &self.login {
            None => "local".to_owned(),
            Some(login) => format!("ssh {login}"),
        };
        match &self.escalation {
            None => place,
            Some(to) => format!("{place}, then {} to {}", to.method.name(), to.user),
        }
    }

    /// What to tell the user where Ansible would have run the task elsewhere.
    pub(crate) fn notice(&self) -> Option<Error> {
        let name = self.spared_delegate.as_ref()?;
        let message = format!(
            "the play's `connection: local` does not cover the delegate `{name}`: \
             the task runs there over SSH, where Ansible would run it on the controller"
        );
        let remedy = "put `connection: local` or `connection: ssh` on the task to choose";
        Some(Error::new(message).remedy(remedy))
    }

    pub(super) fn secrets(&self) -> impl Iterator<Item = &Secret> {
        let hops = self.login.iter().flat_map(|login| login.hops());
        let escalation = self.escalation.iter().flat_map(|to| &to.password);
        hops.flat_map(Hop::secrets).chain(escalation)
    }
}

impl Login {
    /// The servers in the order in which they are entered.
    pub(super) fn hops(&self) -> impl Iterator<Item = &Hop> {
        self.bastions.iter().chain([&self.target])
    }

    pub(super) fn time_limit(&self) -> Duration {
        self.hops().fold(LOGIN_LIMIT, |sum, _| sum + self.timeout)
    }

    pub(super) fn arguments(&self) -> impl Iterator<Item = &String> {
        (self.leading_arguments.iter()).chain(&self.trailing_arguments)
    }

    /// Whether the user's own arguments name a jump host or a proxy command.
    pub(super) fn has_own_proxy(&self) -> bool {
        self.arguments().any(|word| {
            let option = word.strip_prefix("-o").unwrap_or(word).to_ascii_lowercase();
            let is_proxy = ["proxyjump", "proxycommand"]
                .iter()
                .any(|name| option.trim_start().starts_with(name));
            word.starts_with("-J") || is_proxy
        })
    }
}

impl Hop {
    fn secrets(&self) -> impl Iterator<Item = &Secret> {
        let key = match &self.key {
            Some(Key::Text(text)) => Some(text),
            _ => None,
        };
        (self.password.iter()).chain(&self.passphrase).chain(key)
    }
}

impl Method {
    pub(super) const ALL: [Self; 3] = [Self::Sudo, Self::Su, Self::Doas];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Sudo => "sudo",
            Self::Su => "su",
            Self::Doas => "doas",
        }
    }
}

impl fmt::Display for Login {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.target)?;
        for (index, bastion) in self.bastions.iter().enumerate() {
            let joint = if index == 0 { "through" } else { "and" };
            write!(out, " {joint} {bastion}")?;
        }
        if self.has_own_proxy() {
            out.write_str(" through the proxy in its ssh arguments")?;
        }
        Ok(())
    }
}

impl fmt::Display for Hop {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(user) = &self.user {
            write!(out, "{user}@")?;
        }
        match self.port {
            None => out.write_str(&self.address),
            Some(port) if self.address.contains(':') => write!(out, "[{}]:{port}", self.address),
            Some(port) => write!(out, "{}:{port}", self.address),
        }
    }
}
