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
use tokio::sync::{RwLock, RwLockReadGuard};

use super::client::{Client, Request};
use crate::acl::{ANONYMOUS, is_from_login};
use crate::kinds::{TOKEN, list_path};

/// The tokens of one datacenter, as one caller sees them.
#[derive(Default)]
pub(super) struct Directory {
    listing: Mutex<Option<Listing>>,
    /// Shared by the writes that are on their way, and exclusive while a list is fetched.
    turn: RwLock<()>,
    lasts_one_loop: bool,
}

#[derive(Default)]
pub(super) struct Directories {
    by_caller: Mutex<HashMap<Caller, Arc<Directory>>>,
    last_one_loop: bool,
}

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
    pub(super) fn for_loop() -> Self {
        Self {
            last_one_loop: true,
            ..Self::default()
        }
    }

    pub(super) fn of(&self, home: &Client) -> Arc<Directory> {
        let new = || Directory {
            lasts_one_loop: self.last_one_loop,
            ..Directory::default()
        };
        let mut by_caller = self.by_caller.lock();
        let entry = by_caller.entry((home.key(), home.token().cloned()));
        Arc::clone(entry.or_insert_with(|| Arc::new(new())))
    }
}

impl Directory {
    /// The tokens that may have this description, and whether one is listed but cannot be read.
    pub(super) async fn search(
        &self,
        description: &str,
        home: &Client,
    ) -> Result<(Vec<Object>, bool), RequestError> {
        let request = |accessor: &str| Request::below(TOKEN.path, accessor);
        // Any read of a token also gives the index of them all.
        let first = self.known(description, 0).and_then(|mut it| it.pop_first());
        let (mut tokens, mut index) = (Vec::new(), None);
        if let Some(accessor) = &first {
            let reply = home.get(&request(accessor)?).await?;
            tokens.extend(home.found_of(&TOKEN, &reply)?);
            // For a missing token, newer servers leave the index out or give their lowest.
            index = reply.index.filter(|index| *index > 1);
        }
        let anonymous = request(ANONYMOUS)?;
        let index = match index {
            _ if self.lasts_one_loop => 0,
            Some(index) => index,
            None => home.get(&anonymous).await?.index.unwrap_or(u64::MAX),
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
