//! `--shard K/N`: which of several parallel jobs each host belongs to.

use std::collections::HashMap;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use gatewright_data::Error;
use sha2::{Digest, Sha256};

use super::{HostId, Inventory, pattern};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Shard {
    /// From 1.
    number: u64,
    count: u64,
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = |part: &str| part.trim().parse::<u32>().ok().map(u64::from);
        let (number, count) = text.split_once('/').unwrap_or_default();
        match (parse(number), parse(count)) {
            (Some(number), Some(count)) if (1..=count).contains(&number) => {
                Ok(Self { number, count })
            }
            _ => Err("write K/N, as in 2/4, where K counts from 1 to N".to_owned()),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.number, self.count)
    }
}

#[derive(Clone)]
pub(super) struct Shares {
    own: Shard,
    /// A host that a task adds is not here: it belongs to the shard that added it.
    numbers: HashMap<HostId, u64>,
}

/// The same in every process and release, since the jobs of one run must agree.
pub(crate) fn stable_hash(name: &str) -> u64 {
    let digest = Sha256::digest(name);
    u64::from_be_bytes(digest.first_chunk().copied().unwrap_or_default())
}

impl Inventory {
    /// Orders the hosts within the limit by a hash of their names, and cuts that list into equal
    /// parts. So the order of the inventory does not matter, and one more host moves fewer than N.
    pub(crate) fn set_shard(&mut self, own: Shard) -> Result<(), Error> {
        let mut hosts = self.hosts().to_vec();
        if let Some(limit) = &self.limit {
            let allowed = pattern::evaluate(limit, &self.graph)?.hosts;
            hosts.retain(|host| allowed.contains(host));
        }
        hosts.sort_by_cached_key(|host| stable_hash(self.name(*host)));
        let total = hosts.len() as u64;
        let numbers = hosts
            .into_iter()
            .zip(0..)
            .map(|(host, index)| (host, 1 + index * own.count / total))
            .collect();
        self.shares = Some(Arc::new(Shares { own, numbers }));
        Ok(())
    }

    /// Takes over the shares of `earlier`, and shares out the hosts that a refresh has brought.
    pub(super) fn keep_shares(&mut self, earlier: &Self) {
        let Some(mut shares) = earlier.shares.as_deref().cloned() else {
            return;
        };
        for host in self.hosts() {
            let name = self.name(*host);
            if earlier.find(name).is_none() {
                let number = 1 + stable_hash(name) % shares.own.count;
                shares.numbers.insert(*host, number);
            }
        }
        self.shares = Some(Arc::new(shares));
    }

    /// Whether some hosts may belong to other processes.
    pub(crate) fn is_sharded(&self) -> bool {
        self.shares.as_ref().is_some_and(|it| it.own.count > 1)
    }

    /// The shard that every job gives `host` to. `None` for a host that a task has added.
    pub(crate) fn shard_of(&self, host: HostId) -> Option<Shard> {
        let shares = self.shares.as_ref()?;
        let listed = shares.numbers.get(&host).copied();
        let number = listed.or(self.is_implicit(host).then_some(1))?;
        Some(Shard {
            number,
            ..shares.own
        })
    }

    /// The shard that has `host`, unless that is this one.
    pub(crate) fn other_shard(&self, host: HostId) -> Option<Shard> {
        let own = self.shares.as_ref()?.own;
        self.shard_of(host).filter(|shard| *shard != own)
    }

    pub(crate) fn is_foreign(&self, host: HostId) -> bool {
        self.other_shard(host).is_some()
    }

    /// `web1 (shard 2/4)`.
    pub(crate) fn name_with_shard(&self, host: HostId) -> String {
        let name = self.name(host);
        match self.shard_of(host) {
            Some(shard) => format!("{name} (shard {shard})"),
            None => name.to_string(),
        }
    }
}
