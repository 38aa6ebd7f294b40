//! Finds tokens by description.
//!
//! Consul can only list them all, and doing so for each of a thousand tokens would read a million.
//! So a list is kept for as long as the server's index proves that nobody else has written since.
//! It only suggests accessors: each token is then read afresh.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use gatewright_api::Secret;
use gatewright_api::http::RequestError;
use gatewright_api::store::Object;
use parking_lot::Mutex;
use tokio::sync::{OnceCell, RwLock, RwLockReadGuard};

use super::client::{Client, Request};
use crate::acl::{ANONYMOUS, is_from_login};
use crate::kinds::{TOKEN, list_path};

/// The tokens of one datacenter, as one caller sees them.
#[derive(Default)]
pub(super) struct Directory {
    listing: Mutex<Option<Listing>>,
    /// Shared by the writes that are on their way, and exclusive while a list is fetched.
    turn: RwLock<()>,
}

#[derive(Default)]
pub(super) struct Directories(Mutex<HashMap<Caller, Arc<Directory>>>);

/// The datacenters whose lists a loop has brought up to date, by [`Client::key`]. It does so once,
/// however busy the cluster is.
#[derive(Default)]
pub(super) struct Refreshed(Mutex<HashMap<String, Arc<OnceCell<()>>>>);

type Caller = (String, Option<Secret>);

#[derive(Default)]
struct Listing {
    /// The index of the token table up to which this is complete.
    index: u64,
    /// Our own writes beyond `index`, which may be answered out of order.
    own_writes: BTreeSet<u64>,
    accessors: HashMap<String, BTreeSet<String>>,
}

impl Directories {
    pub(super) fn of(&self, home: &Client) -> Arc<Directory> {
        let caller = (home.key(), home.token().cloned());
        Arc::clone(self.0.lock().entry(caller).or_default())
    }
}

impl Directory {
    /// The tokens that may have this description, and whether one is listed but cannot be read.
    pub(super) async fn search(
        &self,
        description: &str,
        home: &Client,
    ) -> Result<(Vec<Object>, bool), RequestError> {
        // Any read of a token also gives the index of them all.
        let first = self.known(description, 0).and_then(|mut it| it.pop_first());
        let (mut tokens, mut index) = (Vec::new(), None);
        if let Some(accessor) = &first {
            let reply = home.get(&Request::below(TOKEN.path, accessor)?).await?;
            tokens.extend(home.found_of(&TOKEN, &reply)?);
            // For a missing token, newer servers leave the index out or give their lowest.
            index = reply.index.filter(|index| *index > 1);
        }
        let index = match index {
            Some(index) => index,
            None => self.current_index(home).await?,
        };
        let listed = self.accessors(description, index, home).await?;
        for accessor in &listed {
            if Some(accessor) != first.as_ref() {
                tokens.extend(home.token_here(accessor).await?);
            }
        }
        let has_unreadable = tokens.len() < listed.len();
        Ok((tokens, has_unreadable))
    }

    /// [`Directory::search`] for an item of a loop.
    pub(super) async fn search_in_loop(
        &self,
        description: &str,
        home: &Client,
        refreshed: &Refreshed,
    ) -> Result<(Vec<Object>, bool), RequestError> {
        let once = Arc::clone(refreshed.0.lock().entry(home.key()).or_default());
        let refresh = || async {
            let index = self.current_index(home).await?;
            self.accessors(description, index, home).await.map(drop)
        };
        once.get_or_try_init(refresh).await?;
        let (listed, mut tokens) = (self.accessors(description, 0, home).await?, Vec::new());
        for accessor in &listed {
            tokens.extend(home.token_here(accessor).await?);
        }
        let has_unreadable = tokens.len() < listed.len();
        Ok((tokens, has_unreadable))
    }

    /// The index that a list must reach to have all the tokens that exist now.
    async fn current_index(&self, home: &Client) -> Result<u64, RequestError> {
        // A list that nobody has asked for yet will be new enough.
        if self.turn.try_read().is_ok() && self.listing.lock().is_none() {
            return Ok(0);
        }
        let reply = home.get(&Request::below(TOKEN.path, ANONYMOUS)?).await?;
        Ok(reply.index.unwrap_or(u64::MAX))
    }

    /// The accessors under a description, from a list that is complete up to `index`.
    pub(super) async fn accessors(
        &self,
        description: &str,
        index: u64,
        home: &Client,
    ) -> Result<BTreeSet<String>, RequestError> {
        if let Some(known) = self.known(description, index) {
            return Ok(known);
        }
        // The writes that we have not heard of may be our own, or another task may be listing.
        let _turn = self.turn.write().await;
        if let Some(known) = self.known(description, index) {
            return Ok(known);
        }
        let reply = home.get(&Request::to(&list_path(&TOKEN))).await?;
        let mut listing = Listing {
            index: reply.index.unwrap_or_default(),
            ..Listing::default()
        };
        let tokens: Option<Vec<Object>> = reply.json()?;
        for token in tokens.iter().flatten().filter(|token| home.holds(token)) {
            listing.add(token);
        }
        Ok(self.listing.lock().insert(listing).described(description))
    }

    /// To be held from before a write until it is noted.
    pub(super) async fn writing(&self) -> RwLockReadGuard<'_, ()> {
        self.turn.read().await
    }

    /// Takes note of a token that this run wrote.
    pub(super) fn note(&self, token: &Object) {
        if let Some(listing) = self.listing.lock().as_mut() {
            listing.add(token);
            listing.own_writes.insert(token.number("ModifyIndex"));
            while let Some(next) = listing.own_writes.take(&listing.index.saturating_add(1)) {
                listing.index = next;
            }
        }
    }

    fn known(&self, description: &str, index: u64) -> Option<BTreeSet<String>> {
        let listing = self.listing.lock();
        let current = listing.as_ref().filter(|listing| listing.index >= index);
        Some(current?.described(description))
    }
}

impl Listing {
    fn add(&mut self, token: &Object) {
        if !is_from_login(token) {
            let accessors = self.accessors.entry(token.text("Description").to_owned());
            let accessor = token.text("AccessorID").to_owned();
            accessors.or_default().insert(accessor);
        }
    }

    fn described(&self, description: &str) -> BTreeSet<String> {
        self.accessors.get(description).cloned().unwrap_or_default()
    }
}
