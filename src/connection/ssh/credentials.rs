//! Hands passwords and key text to ssh without a file on disk, an argument or a variable.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use gatewright_api::{Failure, Result, Secret};
use gatewright_data::text;
use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio::net::UnixListener;
use tokio::task::JoinSet;
use zeroize::Zeroizing;

use super::scratch::{Entry, Scratch};
use crate::connection::endpoint::Hop;
use crate::connection::helper;
use crate::files;

/// The name of the link by which ssh starts gatewright to ask for a password.
pub(in crate::connection) const ASKPASS: &str = "gatewright-askpass";
const PASSWORD_SOCKET: &str = "GATEWRIGHT_PASSWORD_SOCKET";
const PASSPHRASE_SOCKET: &str = "GATEWRIGHT_PASSPHRASE_SOCKET";
/// The one ssh that may be answered. A jump host's ssh inherits all else, and asks alike.
const ASKER: &str = "GATEWRIGHT_ASKER";

/// The secrets that one login may ask for, for as long as this lives.
#[derive(Default)]
pub(super) struct AskpassServer {
    servers: JoinSet<()>,
    sockets: Vec<Entry>,
}

impl AskpassServer {
    /// The words that go before `ssh` so that it, and no child of it, gets the hop's secrets.
    pub(super) fn open_for(&mut self, hop: &Hop, scratch: &Scratch) -> Result<Vec<String>> {
        if hop.password.is_none() && hop.passphrase.is_none() {
            return Ok(Vec::new());
        }
        let failed = |error| Failure::new(format!("cannot pass a password to ssh: {error}"));
        let link = scratch.folder().join(ASKPASS);
        match symlink(helper::own_program()?, &link) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
                return Err(failed(error));
            }
            _ => {}
        }
        let mut words = vec![
            "env".to_owned(),
            format!("SSH_ASKPASS={}", link.display()),
            "SSH_ASKPASS_REQUIRE=force".to_owned(),
        ];
        for (name, secret) in [
            (PASSWORD_SOCKET, &hop.password),
            (PASSPHRASE_SOCKET, &hop.passphrase),
        ] {
            let socket = secret.as_ref().map(|secret| self.serve(secret, scratch));
            let socket = socket.transpose().map_err(failed)?.unwrap_or_default();
            words.push(format!("{name}={socket}"));
        }
        let note_own_id = format!(r#"export {ASKER}=$$; exec "$@""#);
        words.extend(["/bin/sh", "-c", &note_own_id, "sh"].map(String::from));
        Ok(words)
    }

    fn serve(&mut self, secret: &Secret, scratch: &Scratch) -> io::Result<String> {
        let socket = scratch.entry("ask");
        let listener = UnixListener::bind(socket.path())?;
        let secret = secret.clone();
        self.servers.spawn(async move {
            while let Ok((mut asker, _)) = listener.accept().await {
                let _gone = asker.write_all(secret.expose().as_bytes()).await;
            }
        });
        let path = socket.text();
        self.sockets.push(socket);
        Ok(path)
    }
}

/// The askpass role: prints the answer to ssh's `prompt`, or fails.
pub(in crate::connection) fn answer(prompt: &str) -> ExitCode {
    let reply = reply_to(&prompt.to_lowercase());
    match reply.map(|reply| writeln!(io::stdout(), "{}", reply.expose())) {
        Some(Ok(())) => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}

fn reply_to(prompt: &str) -> Option<Secret> {
    // An unknown host key is never trusted.
    if prompt.contains("yes/no") {
        return Some(Secret::new("no"));
    }
    let asker = std::env::var(ASKER).ok()?;
    if asker != std::os::unix::process::parent_id().to_string() {
        return None;
    }
    let socket = if prompt.starts_with("enter passphrase for") {
        PASSPHRASE_SOCKET
    } else {
        PASSWORD_SOCKET
    };
    let mut source = std::os::unix::net::UnixStream::connect(std::env::var_os(socket)?).ok()?;
    let mut secret = String::new();
    source.read_to_string(&mut secret).ok()?;
    Some(Secret::new(secret))
}

/// Key text, each in a file that exists only in this process's memory.
#[derive(Default)]
pub(super) struct MemoryKeys(Mutex<HashMap<Secret, (std::fs::File, PathBuf)>>);

impl MemoryKeys {
    /// A key file or, if it was pasted with CRLF or without its last line end, a copy that ssh reads.
    pub(super) fn readable_form_of(&self, path: &Path) -> PathBuf {
        let copy = normalised_key(path).and_then(|key| self.path_of(&key).ok());
        copy.unwrap_or_else(|| path.to_owned())
    }

    pub(super) fn path_of(&self, key: &Secret) -> Result<PathBuf> {
        let mut known = self.0.lock();
        if let Some((_, path)) = known.get(key) {
            return Ok(path.clone());
        }
        let (file, path) = store(key).map_err(|error| {
            Failure::new(format!("cannot keep a private key in memory: {error}"))
                .remedy("key text needs Linux and /proc; elsewhere use a key file or the agent")
        })?;
        known.insert(key.clone(), (file, path.clone()));
        Ok(path)
    }
}

fn normalised_key(path: &Path) -> Option<Secret> {
    // ssh refuses a key that others may read, and a pipe can be read only once.
    let found = path.metadata().ok()?;
    if !found.is_file() || found.mode() & 0o077 != 0 {
        return None;
    }
    let saved = Zeroizing::new(files::read(path).ok()?);
    let text = Zeroizing::new(text::with_lf(text::decode(&saved, path).ok()?));
    let key = Secret::new(format!("{}\n", text.trim()));
    let is_well_formed = saved.starts_with(key.expose().as_bytes());
    (!is_well_formed && text.contains("PRIVATE KEY-----")).then_some(key)
}

#[cfg(target_os = "linux")]
fn store(key: &Secret) -> io::Result<(std::fs::File, PathBuf)> {
    use std::os::fd::AsRawFd;

    use rustix::fs::{MemfdFlags, Mode, fchmod, memfd_create};
    let mut file = std::fs::File::from(memfd_create("key", MemfdFlags::CLOEXEC)?);
    fchmod(&file, Mode::RUSR)?;
    file.write_all(key.expose().as_bytes())?;
    // ssh closes the files that it inherits, so /dev/fd would not do.
    let path = Path::new("/proc/self").canonicalize()?;
    let path = path.join(format!("fd/{}", file.as_raw_fd()));
    Ok((file, path))
}

#[cfg(not(target_os = "linux"))]
fn store(_: &Secret) -> io::Result<(std::fs::File, PathBuf)> {
    Err(io::ErrorKind::Unsupported.into())
}
