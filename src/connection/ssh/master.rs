//! A login that carries further channels, and tunnels.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use gatewright_api::host::RouteError;
use gatewright_api::{Failure, Result};
use parking_lot::Mutex;

use super::scratch::{Entry, Scratch};
use super::{arguments, command};
use crate::connection::channel::last_lines;
use crate::connection::endpoint::Login;
use crate::connection::process::Supervised;

/// sshd's default `MaxSessions`.
const USUAL_SEATS: usize = 10;
const FORWARD_LIMIT: Duration = Duration::from_secs(30);

/// Its ssh ends when the last [`SessionSlot`] is dropped.
pub(super) struct Master {
    pub(super) socket: Entry,
    log: Arc<Entry>,
    logged_at_login: u64,
    process: Arc<Supervised>,
    taken: AtomicUsize,
    slots: AtomicUsize,
    local_sockets: Mutex<HashMap<(String, u16), Entry>>,
}

/// One channel's share of a master.
pub(in crate::connection) struct SessionSlot(pub(super) Arc<Master>);

/// A Unix socket that leads to an address as the host sees it.
pub(in crate::connection) struct Tunnel {
    pub(in crate::connection) local_socket: PathBuf,
    log: Arc<Entry>,
    /// How much of the log was written before this was last looked at.
    seen: u64,
}

impl Master {
    pub(super) fn first_slot(
        socket: Entry,
        log: Arc<Entry>,
        process: Arc<Supervised>,
    ) -> SessionSlot {
        SessionSlot(Arc::new(Self {
            socket,
            logged_at_login: log.size(),
            log,
            process,
            taken: AtomicUsize::new(1),
            slots: AtomicUsize::new(USUAL_SEATS),
            local_sockets: Mutex::default(),
        }))
    }

    pub(super) fn take_slot(self: Arc<Self>) -> Option<SessionSlot> {
        let is_free =
            self.taken.fetch_add(1, Ordering::Relaxed) < self.slots.load(Ordering::Relaxed);
        let slot = SessionSlot(self);
        (is_free && !slot.0.process.has_ended()).then_some(slot)
    }

    /// After a refusal: this server allows fewer sessions than usual, or the login is gone.
    pub(super) fn close_slots(&self) {
        self.slots.store(0, Ordering::Relaxed);
    }

    pub(super) fn known_tunnel(&self, address: &str, port: u16) -> Option<Tunnel> {
        let local_sockets = self.local_sockets.lock();
        let local_socket = local_sockets.get(&(address.to_owned(), port))?;
        (!self.process.has_ended()).then(|| self.tunnel_at(local_socket))
    }

    fn tunnel_at(&self, local_socket: &Entry) -> Tunnel {
        Tunnel {
            local_socket: local_socket.path().to_owned(),
            log: Arc::clone(&self.log),
            seen: self.log.size(),
        }
    }

    pub(super) async fn open_tunnel(
        &self,
        login: &Login,
        scratch: &Scratch,
        (address, port): (&str, u16),
    ) -> Result<Tunnel> {
        let failed = |cause: &str| {
            Failure::new(format!(
                "cannot open a tunnel to {address}:{port} from {login}: {cause}"
            ))
        };
        let is_plain = |letter: char| letter.is_alphanumeric() || "._-:%".contains(letter);
        if address.is_empty() || !address.chars().all(is_plain) {
            return Err(failed("that is no host name or address"));
        }
        let local_socket = scratch.entry("tcp");
        let (socket, path) = (self.socket.text(), local_socket.text());
        let mut ssh = command(&arguments::forward(login, &socket, &path, (address, port)));
        let output = tokio::time::timeout(FORWARD_LIMIT, ssh.kill_on_drop(true).output()).await;
        let output = output.map_err(|_| failed("ssh did not answer"))?;
        let output = output.map_err(|error| failed(&error.to_string()))?;
        if !output.status.success() {
            return Err(failed(&last_lines(
                String::from_utf8_lossy(&output.stderr).lines(),
            )));
        }
        let mut local_sockets = self.local_sockets.lock();
        let local_socket = local_sockets
            .entry((address.to_owned(), port))
            .or_insert(local_socket);
        Ok(self.tunnel_at(local_socket))
    }
}

impl SessionSlot {
    /// What ssh logged last, which after a lost connection is the reason.
    pub(in crate::connection) fn last_logged(&self) -> Option<String> {
        let log = self.0.log.read_from(self.0.logged_at_login);
        let last = log.lines().map(str::trim).rfind(|line| !line.is_empty());
        last.map(|line| last_lines([line]))
    }
}

impl Drop for SessionSlot {
    fn drop(&mut self) {
        self.0.taken.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Tunnel {
    /// ssh resets a stream that the host could not open, and only its log says why.
    pub(in crate::connection) fn new_fault(&mut self) -> Option<RouteError> {
        let news = self.log.read_from(self.seen);
        self.seen = self.log.size();
        news.lines().rev().find_map(|line| {
            let (_, reason) = line.trim().split_once("open failed: ")?;
            match reason.strip_prefix("connect failed: ") {
                // This is how a session over `MaxSessions` is refused.
                Some("open failed") => None,
                Some(cause) => Some(RouteError::Refused(cause.to_owned())),
                None => (reason.contains("prohibited")).then_some(RouteError::Prohibited),
            }
        })
    }
}
