//! Finds tokens by description.
//!
//! Consul can only list them all, and doing so for each of a thousand tokens would read a million.
//! So a list is kept for as long as the server's index proves that nobody else has written since.
//! It only suggests accessors: each token is then read afresh.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use gatewright_api::{Context, Failure, Result, Secret};
use uuid::Uuid;

use super::locator::by_id;
use crate::acl::{Kind, Object};
use crate::client::{Reader, Request};
use crate::locked;
use crate::rehearsal::{View, agent_key};

/// Part of the format: with another namespace, old and new releases would race to different tokens.
const NAMESPACE: Uuid = uuid::uuid!("6b0d3f7e-52c4-4c1b-9a57-1f6e0c8d2b94");
/// The accessor of a token that always exists.
const ANONYMOUS: &str = "00000000-0000-0000-0000-000000000002";
/// How many tokens may have been made under one description and then renamed.
const MOST_RENAMED: usize = 1000;

#[derive(Clone)]
pub(crate) struct Directory {
    listing: Arc<Mutex<Option<Listing>>>,
    /// Held while a list is fetched, so that those who need it meanwhile share it.
    fetching: Arc<tokio::sync::Mutex<()>>,
    lasts_one_loop: bool,
}

#[derive(Default)]
pub(crate) struct Directories {
    by_caller: Mutex<HashMap<(String, Option<Secret>), Directory>>,
    last_one_loop: bool,
}

#[derive(Default)]
struct Listing {
    /// The index of the token table up to which this is complete.
    index: u64,
    /// Our own writes beyond `index`, which may be answered out of order.
    own_writes: BTreeSet<u64>,
    accessors: HashMap<String, BTreeSet<String>>,
}

impl Directories {
    /// For the items of one loop, which share one list however busy the cluster is.
    pub(super) fn for_loop() -> Self {
        Self {
            last_one_loop: true,
            ..Self::default()
        }
    }

    pub(crate) fn of(&self, reader: &Reader, context: &Context) -> Directory {
        let caller = (agent_key(reader, context), reader.token().cloned());
        let new = || Directory {
            listing: Arc::default(),
            fetching: Arc::default(),
            lasts_one_loop: self.last_one_loop,
        };
        let mut by_caller = locked(&self.by_caller);
        by_caller.entry(caller).or_insert_with(new).clone()
    }
}

impl Directory {
    /// The tokens with this description, and the accessor that a new one gets. That is derived from
    /// the description, so that racing runs make one token between them.
    pub(super) async fn search(
        &self,
        description: &str,
        is_local: bool,
        view: &View,
    ) -> Result<(Vec<Object>, String)> {
        let is_match =
            |token: &Object| token.text("Description") == description && !token.is_from_login();
        let first = derived_accessor(description, is_local, 0);
        let real = match view.is_blind {
            true => Vec::new(),
            false => self.read(description, &first, &view.reader).await?,
        };
        let real_or_planned = view.planned().over(Kind::Token, description, real);
        let is_taken = |token: &Object| token.text("AccessorID") == first;
        let first_is_taken = real_or_planned.iter().any(is_taken);
        let mut tokens: Vec<_> = real_or_planned.into_iter().filter(is_match).collect();
        if !tokens.is_empty() || !first_is_taken {
            return Ok((tokens, first));
        }
        for attempt in 1..MOST_RENAMED {
            let accessor = derived_accessor(description, is_local, attempt);
            match by_id(Kind::Token, &accessor, view).await? {
                Some(token) if is_match(&token) => tokens.push(token),
                Some(_) => continue,
                None => {}
            }
            return Ok((tokens, accessor));
        }
        let message = format!("{MOST_RENAMED} tokens once had this description");
        Err(Failure::new(message).remedy("give an `accessor_id`"))
    }

    /// Takes note of a token that this run wrote.
    pub(super) fn note(&self, token: &Object) {
        if let Some(listing) = locked(&self.listing).as_mut() {
            listing.add(token);
            listing.own_writes.insert(token.number("ModifyIndex"));
            while let Some(next) = listing.own_writes.take(&listing.index.saturating_add(1)) {
                listing.index = next;
            }
        }
    }

    async fn read(&self, description: &str, derived: &str, reader: &Reader) -> Result<Vec<Object>> {
        let request = |accessor| Request::below(Kind::Token.path(), accessor);
        let reply = reader.get(&request(derived)?).await?;
        let mut tokens = Vec::from_iter(reader.found(&reply)?);
        let index = match reply.index {
            // For a missing token, newer servers leave the index out or give their lowest.
            None | Some(..=1) if !self.lasts_one_loop => {
                reader.get(&request(ANONYMOUS)?).await?.index
            }
            index => index,
        };
        let listed = {
            let _turn = self.fetching.lock().await;
            match self.known(description, index) {
                Some(listed) => listed,
                None => self.list(description, reader).await?,
            }
        };
        for accessor in &listed {
            // The derived one is read again if a rival made it between the two calls above.
            if !tokens
                .iter()
                .any(|read| read.text("AccessorID") == accessor)
            {
                tokens.extend(reader.found(&reader.get(&request(accessor)?).await?)?);
            }
        }
        Ok(tokens)
    }

    fn known(&self, description: &str, index: Option<u64>) -> Option<BTreeSet<String>> {
        let listing = locked(&self.listing);
        let is_current = |listing: &&Listing| self.lasts_one_loop || index == Some(listing.index);
        Some(listing.as_ref().filter(is_current)?.described(description))
    }

    async fn list(&self, description: &str, reader: &Reader) -> Result<BTreeSet<String>> {
        let reply = reader.get(&Request::to(Kind::Token.list_path())).await?;
        let mut listing = Listing {
            index: reply.index.unwrap_or_default(),
            ..Listing::default()
        };
        let tokens: Option<Vec<Object>> = reply.json()?;
        for token in tokens.iter().flatten() {
            listing.add(token);
        }
        Ok(locked(&self.listing).insert(listing).described(description))
    }
}

impl Listing {
    fn add(&mut self, token: &Object) {
        if !token.is_from_login() {
            let accessors = self.accessors.entry(token.text("Description").to_owned());
            let accessor = token.text("AccessorID").to_owned();
            accessors.or_default().insert(accessor);
        }
    }

    fn described(&self, description: &str) -> BTreeSet<String> {
        self.accessors.get(description).cloned().unwrap_or_default()
    }
}

/// A local token gets another accessor than a global one, which replication may bring along later.
fn derived_accessor(description: &str, is_local: bool, attempt: usize) -> String {
    let reach = if is_local { "local" } else { "global" };
    let name = format!("{reach} {attempt} {description}");
    Uuid::new_v5(&NAMESPACE, name.as_bytes()).to_string()
}

#[cfg(test)]
mod tests {
    /// The value is from Python's `uuid.uuid5`.
    #[test]
    fn a_description_gives_the_same_accessor_in_every_release() {
        let accessor = super::derived_accessor("backup", false, 0);
        assert_eq!(accessor, "3fbeef29-7bed-5938-9408-c05b3e38c525");
    }
}
