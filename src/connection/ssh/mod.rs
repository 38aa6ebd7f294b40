//! Channels over the system's OpenSSH client.

mod arguments;
mod client;
pub(super) mod credentials;
mod diagnosis;
mod master;
mod scratch;

use std::sync::{Arc, Weak};
use std::time::Instant;

use gatewright_api::{Failure, Result};
use parking_lot::Mutex;

pub(super) use self::client::Client;
use self::master::Master;
pub(super) use self::master::{SessionSlot, Tunnel};
use super::channel::{Channel, Purpose};
use super::endpoint::Login;
use super::process;

/// Opens channels for one [`Login`], with as few real logins as the server allows.
pub(super) struct Dialer {
    login: Arc<Login>,
    client: Arc<Client>,
    masters: Mutex<Vec<Weak<Master>>>,
    /// Held during a login. Those who waited for one that failed share its failure.
    last_failure: tokio::sync::Mutex<Option<(Instant, Failure)>>,
}

impl Dialer {
    pub(super) fn new(login: Arc<Login>, client: Arc<Client>) -> Self {
        Self {
            login,
            client,
            masters: Mutex::default(),
            last_failure: tokio::sync::Mutex::default(),
        }
    }

    pub(super) async fn open(&self, purpose: &Purpose) -> Result<Channel> {
        let asked = Instant::now();
        loop {
            let mut last_failure = self.last_failure.lock().await;
            if let Some(slot) = self.live_masters().into_iter().find_map(Master::take_slot) {
                drop(last_failure);
                match self.client.join(&self.login, slot, purpose).await? {
                    Some(channel) => return Ok(channel),
                    None => continue,
                }
            }
            if let Some((when, failure)) = &*last_failure
                && *when > asked
            {
                return Err(failure.clone());
            }
            let outcome = self.client.log_in(&self.login, purpose).await;
            match &outcome {
                Ok(channel) => {
                    let master = channel.slot.iter().map(|slot| Arc::downgrade(&slot.0));
                    self.masters.lock().extend(master);
                }
                Err(failure) => *last_failure = Some((Instant::now(), failure.clone())),
            }
            return outcome;
        }
    }

    fn live_masters(&self) -> Vec<Arc<Master>> {
        let mut masters = self.masters.lock();
        masters.retain(|master| master.strong_count() > 0);
        masters.iter().filter_map(Weak::upgrade).collect()
    }

    /// Has the next channel log in again.
    pub(super) fn clear_masters(&self) {
        self.masters.lock().clear();
    }

    pub(super) fn known_tunnel(&self, address: &str, port: u16) -> Option<Tunnel> {
        let masters = self.live_masters();
        (masters.iter()).find_map(|master| master.known_tunnel(address, port))
    }

    /// A tunnel that lasts as long as the login of `slot`.
    pub(super) async fn open_tunnel(
        &self,
        slot: &SessionSlot,
        address: &str,
        port: u16,
    ) -> Result<Tunnel> {
        let scratch = self.client.scratch()?;
        slot.0
            .open_tunnel(&self.login, &scratch, (address, port))
            .await
    }
}

fn command(words: &[String]) -> tokio::process::Command {
    let mut command = process::piped(words.first().map_or("ssh", String::as_str));
    command.args(words.iter().skip(1));
    command
}
