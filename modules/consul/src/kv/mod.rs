//! A key of the key-value store, as a resource.

mod entry;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use gatewright_api::{Applied, Context, Diff, Failure, Outcome, Resource, Result};
use serde_json::Value as Json;

pub(crate) use entry::Entry;

use crate::client::{ATTEMPTS, Cause, Miss, Reply, Request};
use crate::rehearsal::View;

#[derive(PartialEq, Eq)]
pub(crate) enum Action {
    Read,
    Set,
    Remove,
    /// With the session.
    Acquire(String),
    Release(String),
}

pub(crate) struct WantedKey {
    pub(crate) view: View,
    pub(crate) action: Action,
    pub(crate) key: String,
    pub(crate) value: Option<String>,
    pub(crate) flags: Option<u64>,
    pub(crate) cas: Option<u64>,
    pub(crate) recurse: bool,
    pub(crate) retrieve: bool,
    /// Empty for the agent's own.
    pub(crate) datacenter: String,
    /// The server answered `false`, which is final: its reason may be a lock delay, and no read
    /// shows those.
    pub(crate) is_declined: AtomicBool,
    /// A script has only the exit code to tell it that a lock or a `cas` was lost.
    pub(crate) is_command: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Stored {
    index: Option<u64>,
    entries: BTreeMap<String, Entry>,
}

pub(crate) enum Write {
    Put(Entry),
    Delete,
}

impl WantedKey {
    fn request(&self) -> Result<Request> {
        let datacenter = Some(&self.datacenter).filter(|name| !name.is_empty());
        Ok(Request::below("kv", &self.key)?.query("dc", datacenter))
    }

    async fn read(&self) -> Result<Stored> {
        let reader = &self.view.reader;
        let request = self.request()?.flag("recurse", self.recurse);
        let mut reply = reader.get(&request).await?;
        // Consul's own 404 has an index. This may be a gateway's, or one that lost its headers.
        if reply.is_bare_404() {
            reply = reader.get(&request).await?;
        }
        let mut stored = Stored {
            index: reply.index,
            ..Stored::default()
        };
        if reply.status != 404 {
            for object in reply.json::<Vec<_>>()? {
                let entry = Entry::decode(object)?;
                stored.entries.insert(entry.key.clone(), entry);
            }
        } else if self.recurse && self.action == Action::Remove {
            // A list hides what the caller may not read, where a single key is refused.
            let single = reader.get(&self.request()?).await?;
            if single.status != 404 {
                single.success()?;
            }
        }
        Ok(stored)
    }

    async fn send(&self, write: &Write, context: &Context) -> Result<Result<Reply, Miss>> {
        let writer = self.view.reader.writer(context)?;
        let request = self.request()?.query("cas", self.cas);
        let Write::Put(entry) = write else {
            return Ok(writer.delete(&request.flag("recurse", self.recurse)).await);
        };
        let request = match &self.action {
            Action::Acquire(session) => request.query("acquire", Some(session)),
            Action::Release(session) => request.query("release", Some(session)),
            _ => request,
        };
        let request = request.query("flags", Some(entry.flags));
        Ok(writer.put(&request.body(entry.value.clone())).await)
    }

    /// What the key is to hold, if the lock allows the write.
    fn entry_after(&self, existing: Option<&Entry>) -> Option<Entry> {
        let mut entry = existing.cloned().unwrap_or_else(|| Entry::new(&self.key));
        entry.holder = match (&self.action, entry.holder) {
            (Action::Acquire(ours), Some(holder)) if holder != *ours => return None,
            (Action::Acquire(ours), _) => Some(ours.clone()),
            (Action::Release(ours), Some(holder)) if holder == *ours => None,
            (Action::Release(_), _) => return None,
            (_, holder) => holder,
        };
        if let Some(value) = &self.value {
            entry.value = value.clone().into_bytes();
        }
        entry.flags = self.flags.unwrap_or(entry.flags);
        Some(entry)
    }

    fn require_success(&self, existing: Option<&Entry>, is_allowed: bool) -> Result<()> {
        let is_refused = !is_allowed || self.entry_after(existing).is_none();
        let (cause, remedy) = match self.action {
            Action::Acquire(_) if is_refused => (
                "the lock was not acquired: another session has or just had it",
                "try again later",
            ),
            Action::Release(_) if is_refused => (
                "this session does not hold the lock",
                "check that the session has not ended",
            ),
            Action::Remove if existing.is_none() => return Ok(()),
            Action::Set | Action::Remove if is_refused => (
                "`cas` does not hold, so nothing was written",
                "read the key again for its `ModifyIndex`",
            ),
            _ => return Ok(()),
        };
        Err(Failure::new(cause).remedy(remedy))
    }

    fn is_reached(&self, write: &Write, now: &Stored) -> bool {
        match (write, now.entries.get(&self.key)) {
            (Write::Delete, _) => now.entries.is_empty(),
            (Write::Put(want), Some(have)) => have.render() == want.render(),
            (Write::Put(_), None) => false,
        }
    }

    fn data(&self, stored: &Stored) -> Json {
        let mut entries = stored.entries.values().map(Json::from);
        match self.recurse && !stored.entries.is_empty() {
            true => entries.collect(),
            false => entries.next().unwrap_or_default(),
        }
    }

    fn reading(&self, stored: &Stored) -> String {
        let line = |entry: &Entry| match self.recurse {
            true => format!("{}: {}", entry.key, entry.text()),
            false => entry.text(),
        };
        match stored.entries.is_empty() {
            true => format!("key `{}`: absent", self.key),
            false => Vec::from_iter(stored.entries.values().map(line)).join("\n"),
        }
    }
}

impl Resource for WantedKey {
    type State = Stored;
    type Step = Write;

    async fn observe(&self, _: &Context) -> Result<Stored> {
        let mut stored = match self.view.is_blind {
            true => self.request().map(|_| Stored::default())?,
            false => self.read().await?,
        };
        let planned = self.view.planned();
        let from_key = planned
            .keys
            .range((self.datacenter.clone(), self.key.clone())..);
        for ((datacenter, key), entry) in from_key {
            let is_covered = *key == self.key || self.recurse && key.starts_with(&self.key);
            match entry {
                _ if *datacenter != self.datacenter || !is_covered => break,
                Some(entry) => stored.entries.insert(key.clone(), entry.clone()),
                None => stored.entries.remove(key),
            };
        }
        Ok(stored)
    }

    fn plan(&self, stored: &Stored) -> Result<Vec<Write>> {
        let existing = stored.entries.get(&self.key);
        let cas_holds = self.cas.is_none_or(|cas| match existing {
            Some(entry) => cas != 0 && cas == entry.stored.number("ModifyIndex"),
            None => cas == 0,
        });
        let write = match self.action {
            Action::Read => None,
            Action::Remove => (!stored.entries.is_empty()).then_some(Write::Delete),
            _ => (self.entry_after(existing))
                .filter(|entry| Some(entry) != existing)
                .map(Write::Put),
        };
        let is_allowed = cas_holds && !self.is_declined.load(Ordering::Relaxed);
        if self.is_command {
            self.require_success(existing, is_allowed)?;
        }
        Ok(Vec::from_iter(write.filter(|_| is_allowed)))
    }

    async fn apply(
        &self,
        write: &Write,
        was: Stored,
        context: &Context,
    ) -> Result<Applied<Stored>> {
        let mut attempts = 1;
        loop {
            let (failure, is_lost) = match self.send(write, context).await? {
                Ok(reply) if reply.status >= 500 => (reply.refusal(), false),
                Ok(reply) if !reply.json::<bool>()? => {
                    self.is_declined.store(true, Ordering::Relaxed);
                    return Ok(Applied::Overtaken);
                }
                Ok(_) if self.retrieve && self.action != Action::Remove => {
                    let now = self.read().await.map(Applied::Done);
                    return now.map_err(|failure| failure.after(Outcome::changed()));
                }
                Ok(_) => return Ok(Applied::Done(self.pretend(write, was))),
                Err(miss) if miss.cause == Cause::Lost => (miss.failure, true),
                Err(miss) => return Err(miss.failure),
            };
            match self.read().await {
                Ok(now) if self.is_reached(write, &now) => return Ok(Applied::Done(now)),
                Ok(_) if is_lost && attempts < ATTEMPTS => attempts += 1,
                _ => return Err(failure),
            }
        }
    }

    fn pretend(&self, write: &Write, mut stored: Stored) -> Stored {
        match write {
            Write::Put(entry) => drop(stored.entries.insert(self.key.clone(), entry.clone())),
            Write::Delete => stored.entries.clear(),
        }
        stored
    }

    fn remember(&self, before: &Stored, after: &Stored, _: &Context) {
        let mut planned = self.view.planned();
        for key in before.entries.keys().chain(after.entries.keys()) {
            let place = (self.datacenter.clone(), key.clone());
            planned.keys.insert(place, after.entries.get(key).cloned());
        }
    }

    fn describe(&self, before: &Stored, writes: &[Write], after: &Stored) -> Outcome {
        let shown = match self.action {
            Action::Remove => before,
            _ => after,
        };
        let outcome = Outcome::ok().with("index", shown.index.unwrap_or_default().to_string());
        if self.action == Action::Read {
            let outcome = outcome.with("data", self.data(shown));
            return outcome.summary(self.reading(shown));
        }
        let is_returned = self.retrieve || self.action == Action::Remove;
        let outcome = outcome
            .with("key", self.key.as_str())
            .with("data", is_returned.then(|| self.data(shown)));
        let subject = format!("key `{}`", self.key);
        let render = |stored: &Stored| stored.entries.values().map(Entry::render).collect();
        let holder = after
            .entries
            .get(&self.key)
            .and_then(|entry| entry.holder.as_ref());
        let verb = match (&self.action, writes.is_empty()) {
            (Action::Acquire(ours), true) if holder != Some(ours) => {
                let warning =
                    format!("{subject} was not acquired: another session has or just had it");
                return outcome.summary(format!("{subject}: locked")).warn(warning);
            }
            (_, true) => return outcome.summary(format!("{subject}: unchanged")),
            (Action::Remove, _) => "remove",
            (Action::Acquire(_), _) => "acquire",
            (Action::Release(_), _) => "release",
            (Action::Set | Action::Read, _) => "set",
        };
        outcome
            .summary(format!("{subject}: {verb}"))
            .diff(Diff::Text {
                subject,
                before: render(before),
                after: render(after),
            })
    }
}
