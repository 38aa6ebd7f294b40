//! ssh's command lines. The first value of an option wins, and the last of a flag.

use std::path::PathBuf;

use gatewright_data::shell;

use crate::connection::endpoint::{Hop, Login};

/// With ssh's four tries, a frozen server is given up after a minute.
const ALIVE_OPTIONS: [&str; 2] = ["ServerAliveInterval=15", "ServerAliveCountMax=4"];
/// They would silence the log, make the master ask, or leave us without a shell.
const HARMFUL_FLAGS: [&str; 7] = ["-q", "-M", "-N", "-n", "-f", "-t", "-tt"];

/// What was set up for one hop of a login.
pub(super) struct Prepared {
    /// The words before `ssh`, which give it a password.
    pub(super) launcher: Vec<String>,
    pub(super) key_file: Option<PathBuf>,
    pub(super) log: String,
}

#[derive(Default)]
struct Words(Vec<String>);

impl Words {
    fn add<'a>(&mut self, words: impl IntoIterator<Item = &'a str>) -> &mut Self {
        self.0.extend(words.into_iter().map(String::from));
        self
    }

    fn options<'a>(&mut self, options: impl IntoIterator<Item = &'a str>) -> &mut Self {
        self.add(options.into_iter().flat_map(|option| ["-o", option]))
    }

    fn users_own(&mut self, arguments: &[String]) -> &mut Self {
        let words = arguments.iter().map(String::as_str);
        self.add(words.filter(|word| !HARMFUL_FLAGS.contains(word)))
    }

    fn start(login: &Login, hop: &Hop, prepared: &Prepared, proxy: Option<&str>) -> Self {
        let mut words = Self(prepared.launcher.clone());
        // A key that went into the agent would be offered to the next bastion.
        words.add([login.program.as_str()]).options([
            "ControlPersist=no",
            "RemoteCommand=none",
            "AddKeysToAgent=no",
            "LogLevel=INFO",
        ]);
        if let Some(proxy) = proxy {
            words.options([format!("ProxyCommand={proxy}").as_str()]);
        }
        match (&hop.password, &hop.passphrase) {
            (None, None) => words.options(["BatchMode=yes"]),
            (None, Some(_)) => words.options([
                "BatchMode=no",
                "PasswordAuthentication=no",
                "KbdInteractiveAuthentication=no",
            ]),
            (Some(_), _) => words.options(["BatchMode=no", "NumberOfPasswordPrompts=1"]),
        };
        words
    }

    fn credentials(&mut self, login: &Login, hop: &Hop, prepared: &Prepared) -> &mut Self {
        if !login.checks_host_keys {
            self.options(["StrictHostKeyChecking=no"]);
        }
        if let Some(port) = hop.port {
            self.add(["-p", &port.to_string()]);
        }
        if let Some(user) = &hop.user {
            self.add(["-l", user]);
        }
        if let Some(path) = &prepared.key_file {
            let path = path.to_string_lossy().replace('%', "%%");
            let path = path.replace('\\', r"\\").replace('"', "\\\"");
            self.options([format!("IdentityFile=\"{path}\"").as_str()]);
        }
        self.options([format!("ConnectTimeout={}", login.timeout.as_secs()).as_str()])
    }

    fn session(&mut self, is_terminal: bool) -> &mut Self {
        self.add([if is_terminal { "-tt" } else { "-T" }, "-e", "none"])
    }
}

/// A login that runs `starter`. With a `socket`, it also carries further channels.
///
/// `prepared` has one entry for each of [`Login::hops`].
pub(super) fn log_in(
    login: &Login,
    prepared: &[Prepared],
    socket: Option<&str>,
    is_terminal: bool,
    starter: &str,
) -> Vec<String> {
    let Some((own, of_bastions)) = prepared.split_last() else {
        return Vec::new();
    };
    let proxy = (login.bastions.iter().zip(of_bastions)).fold(None, |nearer, (hop, prepared)| {
        Some(proxy_command(login, hop, prepared, nearer))
    });
    let mut words = Words::start(login, &login.target, own, proxy.as_deref());
    words
        .options([socket.map_or("ControlMaster=no", |_| "ControlMaster=yes")])
        .users_own(&login.leading_arguments)
        .credentials(login, &login.target, own)
        .users_own(&login.trailing_arguments)
        .options(ALIVE_OPTIONS)
        .session(is_terminal)
        .add(["-S", socket.unwrap_or("none"), "-E", &own.log])
        .add(["--", &login.target.address, &remote_command(starter)]);
    words.0
}

/// An ssh to `hop` with nothing of any other's login, as the ProxyCommand of the next.
fn proxy_command(login: &Login, hop: &Hop, prepared: &Prepared, nearer: Option<String>) -> String {
    let mut words = Words::start(login, hop, prepared, nearer.as_deref());
    words
        .options(["ControlMaster=no"])
        .credentials(login, hop, prepared)
        .options(prepared.key_file.iter().map(|_| "IdentitiesOnly=yes"))
        .options(hop.shuns_agent.then_some("IdentityAgent=none"))
        .add(
            configuration_file(login)
                .into_iter()
                .flat_map(|file| ["-F", file]),
        )
        .add(["-E", &prepared.log]);
    // The next ssh expands `%` once: here only its own address and port.
    let literal = |text: &str| text.replace('%', "%%");
    let (command, address) = (shell::join(words.0), shell::quote(&hop.address));
    format!(
        "{} -W '[%h]:%p' -- {}",
        literal(&command),
        literal(&address)
    )
}

/// The user's `-F`, which describes the bastions too, as it does for ProxyJump.
fn configuration_file(login: &Login) -> Option<&str> {
    let mut words = login.arguments().skip_while(|word| !word.starts_with("-F"));
    match words.next()?.strip_prefix("-F")? {
        "" => words.next().map(String::as_str),
        joined => Some(joined),
    }
}

fn remote_command(starter: &str) -> String {
    // The starter has no single quote, and this is the one spelling that every login shell reads.
    format!("exec /bin/sh -c '{starter}'")
}

/// The ProxyCommand makes ssh fail where the master is gone, instead of dialling `x`.
fn through_master(login: &Login, socket: &str) -> Words {
    let mut words = Words::default();
    words
        .add([login.program.as_str(), "-F", "none", "-S", socket])
        .options(["ProxyCommand=false"]);
    words
}

/// A further channel of a login.
pub(super) fn join(login: &Login, socket: &str, is_terminal: bool, starter: &str) -> Vec<String> {
    let mut words = through_master(login, socket);
    // The master grants the agent and variables only as far as its own options do.
    words
        .options(["ForwardAgent=yes", "SendEnv=*"])
        .session(is_terminal)
        .add(["--", "x", &remote_command(starter)]);
    words.0
}

/// Has a master forward the Unix socket `local_socket` to an address.
pub(super) fn forward(
    login: &Login,
    socket: &str,
    local_socket: &str,
    to: (&str, u16),
) -> Vec<String> {
    let (address, port) = to;
    let mut words = through_master(login, socket);
    words.add([
        "-O",
        "forward",
        "-L",
        &format!("{local_socket}:[{address}]:{port}"),
        "--",
        "x",
    ]);
    words.0
}
