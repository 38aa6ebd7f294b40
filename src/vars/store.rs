//! What a run knows of its hosts: the inventory, and what tasks have learned and set.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use gatewright_api::{Secret, Secrets};
use gatewright_data::{Error, Kind, Map, Value};
use parking_lot::{Mutex, MutexGuard, RwLock};

use super::GATHERED;
use super::cache;
use super::foreign::Unknown;
use super::versions::Versions;
use crate::config::Settings;
use crate::inventory::{HostId, Inventory};

pub(crate) struct Store {
    settings: Arc<Settings>,
    inventory: RwLock<Arc<Inventory>>,
    hosts: RwLock<Vec<Option<Learned>>>,
    /// What `delegate_facts` gave to hosts that the inventory lacks, kept for `add_host`.
    unlisted: Mutex<HashMap<Arc<str>, Learned>>,
    /// The variables that the run has set on any host.
    learned_names: RwLock<HashSet<String>>,
    /// Hosts whose facts the cache has yet to get.
    unsaved: Mutex<BTreeSet<HostId>>,
    unknown: Mutex<Unknown>,
    /// A fault met inside a template, which has no way to report it.
    fault: Mutex<Option<Error>>,
    warning: Mutex<Option<Error>>,
    pub(super) versions: Versions,
    /// `-e`, lowest first.
    pub(super) extra: Vec<Arc<Map>>,
    /// The special variables that hold for the whole run.
    pub(super) special: Arc<Map>,
}

/// The host that gets a task's variables.
#[derive(Clone, PartialEq)]
pub(crate) enum Owner {
    Listed(HostId),
    /// A delegate that the inventory lacks.
    Unlisted(Arc<str>),
}

/// A snapshot of one host's own layers.
#[derive(Clone, Default)]
pub(crate) struct Learned {
    /// Facts under their variable names: `ansible_os_family`.
    pub(super) facts: Option<Arc<Map>>,
    /// The variable `ansible_facts`: `os_family`.
    pub(super) namespace: Option<Arc<Map>>,
    pub(super) included: Option<Arc<Map>>,
    pub(super) set: Option<Arc<Map>>,
}

fn extend(layer: &mut Option<Arc<Map>>, values: &Map) {
    Arc::make_mut(layer.get_or_insert_default()).overlay(values);
}

/// A mapping such as `env` loses only the entries that hold one.
fn without_secrets(facts: &Map, secrets: &[Secret]) -> Map {
    let kept = |(name, value): (&Value, &Value)| match value.as_map() {
        Some(inner) => Some((name.clone(), without_secrets(inner, secrets).into())),
        None => (!holds_any(value, secrets)).then(|| (name.clone(), value.clone())),
    };
    facts.iter().filter_map(kept).collect()
}

fn holds_any(value: &Value, secrets: &[Secret]) -> bool {
    let holds = |value: &Value| holds_any(value, secrets);
    match value.kind() {
        Kind::List(items) => items.iter().any(holds),
        Kind::Map(map) => map.keys().chain(map.values()).any(holds),
        _ => {
            let text = value.to_string();
            secrets.iter().any(|secret| text.contains(secret.expose()))
        }
    }
}

impl Learned {
    pub(super) fn has(&self, name: &str) -> bool {
        let mut layers = [&self.facts, &self.included, &self.set]
            .into_iter()
            .flatten();
        layers.any(|layer| layer.contains(name))
    }

    pub(super) fn add_facts(&mut self, facts: &Map) {
        extend(&mut self.facts, facts);
        let short = facts.iter().map(|(key, value)| {
            let name = key.as_str().filter(|name| *name != "ansible_local");
            let short = name.and_then(|name| name.strip_prefix("ansible_"));
            (short.map_or_else(|| key.clone(), Into::into), value.clone())
        });
        extend(&mut self.namespace, &short.collect());
    }

    pub(super) fn set(&mut self, values: &Map) {
        extend(&mut self.set, values);
    }

    pub(super) fn include(&mut self, values: &Map) {
        extend(&mut self.included, values);
    }
}

impl Store {
    pub(crate) fn new(
        settings: Arc<Settings>,
        inventory: Inventory,
        extra: Vec<Arc<Map>>,
        special: Arc<Map>,
    ) -> Arc<Self> {
        Arc::new(Self {
            settings,
            inventory: RwLock::new(Arc::new(inventory)),
            hosts: RwLock::default(),
            unlisted: Mutex::default(),
            learned_names: RwLock::default(),
            unsaved: Mutex::default(),
            unknown: Mutex::default(),
            fault: Mutex::default(),
            warning: Mutex::default(),
            versions: Versions::default(),
            extra,
            special,
        })
    }

    pub(crate) fn inventory(&self) -> Arc<Inventory> {
        Arc::clone(&self.inventory.read())
    }

    /// Changes the inventory. Variables that were made earlier keep the one that they had.
    pub(crate) fn change_inventory<T>(&self, change: impl FnOnce(&mut Inventory) -> T) -> T {
        let result = change(Arc::make_mut(&mut self.inventory.write()));
        self.versions.note_change_of_all();
        result
    }

    /// What only other shards know.
    pub(crate) fn unknown(&self) -> MutexGuard<'_, Unknown> {
        self.unknown.lock()
    }

    pub(crate) fn is_extra(&self, name: &str) -> bool {
        self.extra.iter().any(|layer| layer.contains(name))
    }

    pub(super) fn merges_hashes(&self) -> bool {
        self.settings.merges_hashes
    }

    pub(super) fn injects_facts(&self) -> bool {
        self.settings.inject_facts_as_vars
    }

    pub(super) fn learned(&self, host: HostId) -> Learned {
        let known = self.hosts.read().get(host.index()).cloned();
        known
            .flatten()
            .unwrap_or_else(|| self.change(host, |learned| learned.clone()))
    }

    fn change<T>(&self, host: HostId, change: impl FnOnce(&mut Learned) -> T) -> T {
        let mut hosts = self.hosts.write();
        let length = hosts.len().max(host.index() + 1);
        hosts.resize(length, None);
        change(hosts[host.index()].get_or_insert_with(|| self.initial(host)))
    }

    fn change_owner(&self, owner: &Owner, change: impl FnOnce(&mut Learned)) {
        match owner {
            Owner::Listed(host) => self.change(*host, change),
            Owner::Unlisted(name) => {
                let mut unlisted = self.unlisted.lock();
                change(unlisted.entry(Arc::clone(name)).or_default());
            }
        }
    }

    pub(super) fn learned_of_unlisted(&self, name: &str) -> Learned {
        let unlisted = self.unlisted.lock();
        unlisted.get(name).cloned().unwrap_or_default()
    }

    /// What a host starts with: the cache's facts, under what it was given before it was added.
    fn initial(&self, host: HostId) -> Learned {
        let inventory = self.inventory();
        let name = inventory.name(host);
        let mut learned = self.learned_of_unlisted(name);
        let cache = self.settings.fact_cache.as_ref();
        match cache.map(|cache| cache::read(cache, name)) {
            Some(Ok(Some(mut facts))) => {
                self.note_learned(facts.names());
                facts.overlay(learned.facts.as_deref().unwrap_or(&Map::new()));
                learned.add_facts(&facts);
            }
            Some(Err(error)) => self.note_fault(error),
            Some(Ok(None)) | None => {}
        }
        learned
    }

    /// Notes that these variables no longer depend on the inventory and the files alone.
    pub(crate) fn note_learned<'a>(&self, names: impl IntoIterator<Item = &'a str>) {
        let mut learned = self.learned_names.write();
        for name in names {
            if !learned.contains(name) && !self.is_extra(name) {
                learned.insert(name.to_owned());
            }
        }
    }

    pub(super) fn is_learned(&self, name: &str) -> bool {
        let learned = self.learned_names.read();
        name == "ansible_facts" || learned.contains(name)
    }

    pub(super) fn learned_names(&self) -> Vec<String> {
        self.learned_names.read().iter().cloned().collect()
    }

    pub(crate) fn has_fact(&self, host: HostId, name: &str) -> bool {
        self.learned(host).facts.is_some_and(|it| it.contains(name))
    }

    pub(crate) fn has_gathered(&self, host: HostId) -> bool {
        self.has_fact(host, GATHERED) || self.has_fact(host, "_ansible_facts_gathered")
    }

    pub(crate) fn add_facts(&self, owner: &Owner, facts: &Map) {
        self.change_owner(owner, |learned| learned.add_facts(facts));
        self.versions.note_change_of_all();
        if let Owner::Listed(host) = owner {
            self.unknown().remove_facts(*host, facts);
            let mut unsaved = self.unsaved.lock();
            unsaved.insert(*host);
        }
    }

    /// `set_fact` and `register`.
    pub(crate) fn set(&self, owner: &Owner, values: &Map) {
        self.unknown().remove(owner, values.names());
        self.change_owner(owner, |learned| learned.set(values));
        self.versions.note_change(values);
    }

    /// `include_vars`.
    pub(crate) fn include(&self, owner: &Owner, values: &Map) {
        self.change_owner(owner, |learned| learned.include(values));
        self.versions.note_change(values);
    }

    pub(crate) fn clear_facts(&self, host: HostId) -> Result<(), Error> {
        if let Some(cache) = &self.settings.fact_cache {
            cache::forget(cache, self.inventory().name(host))?;
        }
        self.change(host, |learned| {
            (learned.facts, learned.namespace) = (None, None)
        });
        self.versions.note_change_of_all();
        Ok(())
    }

    /// Writes new facts to the cache, but for those that hold a secret.
    pub(crate) fn save_facts(&self, secrets: &Secrets) -> Result<(), Error> {
        let unsaved = std::mem::take(&mut *self.unsaved.lock());
        let Some(cache) = &self.settings.fact_cache else {
            return Ok(());
        };
        let secrets = secrets.credentials();
        for host in unsaved {
            let facts = self.learned(host).facts.clone().unwrap_or_default();
            let facts = without_secrets(&facts, &secrets);
            cache::write(cache, self.inventory().name(host), facts)?;
        }
        Ok(())
    }

    pub(super) fn note_fault(&self, error: Error) {
        self.fault.lock().get_or_insert(error);
    }

    pub(super) fn warn(&self, warning: Error) {
        *self.warning.lock() = Some(warning);
    }

    pub(crate) fn take_warning(&self) -> Option<Error> {
        self.warning.lock().take()
    }

    /// Fails if some host's variables could not be read, as templates then saw too few.
    pub(crate) fn check(&self) -> Result<(), Error> {
        self.fault.lock().clone().map_or(Ok(()), Err)
    }
}
