//! Plans the changes to a key of the key-value store.

use std::collections::BTreeMap;

use gatewright_api::store::{Change, Object, Plan, Planner, Query};
use gatewright_api::{Diff, Failure, Outcome, Result};
use serde_json::{Value as Json, json};

use crate::kinds::{KEY, OPTIONS};
use crate::store::{BEFORE_REMOVAL, PREFIX, Reading};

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
    pub(crate) action: Action,
    pub(crate) key: String,
    pub(crate) value: Option<String>,
    pub(crate) flags: Option<u64>,
    pub(crate) cas: Option<u64>,
    pub(crate) recurse: bool,
    pub(crate) retrieve: bool,
    /// Empty for the agent's own.
    pub(crate) datacenter: String,
}

pub(crate) struct KeyPlanner {
    pub(crate) wanted: WantedKey,
    pub(crate) reading: Reading,
    /// A script has only the exit code to tell it that a lock or a `cas` was lost.
    pub(crate) is_command: bool,
}

#[derive(Clone)]
pub(crate) struct Stored {
    index: u64,
    entries: BTreeMap<String, Object>,
    write: Write,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Write {
    NotSent,
    Made,
    /// This is final: the reason may be a lock delay, and no read shows those.
    Declined,
}

impl WantedKey {
    /// What the key is to hold, if its lock and `cas` allow the write.
    fn entry_after(&self, existing: Option<&Object>) -> Option<Object> {
        let cas_holds = self.cas.is_none_or(|cas| match existing {
            Some(entry) => cas != 0 && cas == entry.number("ModifyIndex"),
            None => cas == 0,
        });
        let new = || {
            json!({ "Datacenter": self.datacenter, "Key": self.key, "Flags": 0, "Value": null })
                .into()
        };
        let mut entry = existing.cloned().unwrap_or_else(new);
        match (&self.action, entry.text("Session")) {
            (Action::Acquire(ours), holder) if holder.is_empty() || holder == ours => {
                entry.set("Session", ours.as_str())
            }
            (Action::Release(ours), holder) if holder == ours => entry.set("Session", Json::Null),
            (Action::Acquire(_) | Action::Release(_), _) => return None,
            _ => {}
        }
        if let Some(value) = &self.value {
            entry.set("Value", Some(value.as_str()).filter(|it| !it.is_empty()));
            entry.0.shift_remove("Base64");
        }
        cas_holds.then(|| entry.with("Flags", self.flags))
    }

    fn changes(&self, stored: &Stored, after: Object) -> Vec<Change> {
        let existing = stored.entries.get(&self.key).cloned();
        if self.action == Action::Remove {
            let options = json!({ "cas": self.cas, PREFIX: self.recurse.then_some(&self.key) });
            let entries = stored
                .entries
                .values()
                .map(|it| it.clone().with(OPTIONS, Some(options.clone())));
            return entries.map(|entry| Change::delete(&KEY, entry)).collect();
        }
        if existing.as_ref() == Some(&after) {
            return Vec::new();
        }
        // A holder's new value must not be written once it has lost the lock.
        let is_holder = |it: &&Object| matches!(&self.action, Action::Acquire(ours) if it.text("Session") == ours);
        let cas = self.cas.or(existing
            .as_ref()
            .filter(is_holder)
            .map(|it| it.number("ModifyIndex")));
        let options = json!({ "cas": cas, "retrieve": self.retrieve });
        vec![Change {
            kind: &KEY,
            before: existing,
            after: Some(after.with(OPTIONS, Some(options))),
        }]
    }

    fn refusal(&self) -> Failure {
        let (cause, remedy) = match self.action {
            Action::Acquire(_) => (
                "the lock was not acquired: another session has or just had it",
                "try again later",
            ),
            Action::Release(_) => (
                "this session does not hold the lock",
                "check that the session has not ended",
            ),
            _ => (
                "`cas` does not hold, so nothing was written",
                "read the key again for its `ModifyIndex`",
            ),
        };
        Failure::new(cause).remedy(remedy)
    }

    fn data(&self, stored: &Stored) -> Json {
        let mut entries = stored.entries.values().map(|entry| {
            let mut shown = entry.clone();
            let ours = ["ID", "Datacenter", "Base64", OPTIONS];
            shown.0.retain(|field, value| {
                !ours.contains(&field.as_str()) && (field != "Session" || value.is_string())
            });
            Json::from(shown)
        });
        if self.recurse && !stored.entries.is_empty() {
            return entries.collect();
        }
        entries.next().unwrap_or_default()
    }

    fn listing(&self, stored: &Stored) -> String {
        let line = |(key, entry): (&String, &Object)| format!("{key}: {}", entry.text("Value"));
        match stored.entries.values().next() {
            None => format!("key `{}`: absent", self.key),
            Some(entry) if !self.recurse => entry.text("Value").to_owned(),
            Some(_) => Vec::from_iter(stored.entries.iter().map(line)).join("\n"),
        }
    }
}

impl Planner for KeyPlanner {
    type State = Stored;

    async fn observe(&self) -> Result<Stored> {
        let WantedKey {
            key, datacenter, ..
        } = &self.wanted;
        let query = Query::all().with("Datacenter", datacenter);
        let query = match (self.wanted.recurse, &self.wanted.action) {
            (false, _) => query.with("Key", key),
            (true, Action::Remove) => query.option(PREFIX, key).option(BEFORE_REMOVAL, ""),
            (true, _) => query.option(PREFIX, key),
        };
        let found = self.reading.reader.find(&KEY, &query).await?.into_iter();
        let found = found.map(|entry| (entry.text("Key").to_owned(), entry));
        Ok(Stored {
            entries: found.filter(|(name, _)| name.starts_with(key)).collect(),
            index: self.reading.key_index(),
            write: Write::NotSent,
        })
    }

    async fn observe_again(&self) -> Result<Stored> {
        let write = Write::Declined;
        Ok(Stored {
            write,
            ..self.observe().await?
        })
    }

    fn plan(&self, stored: &Stored) -> Result<Plan> {
        let wanted = &self.wanted;
        let is_gone = wanted.action == Action::Remove && stored.entries.is_empty();
        if wanted.action == Action::Read || stored.write == Write::Made || is_gone {
            return Ok(Plan::default());
        }
        let after = wanted.entry_after(stored.entries.get(&wanted.key));
        match after.filter(|_| stored.write != Write::Declined) {
            Some(after) => Ok(Plan::of(wanted.changes(stored, after))),
            None if self.is_command => Err(wanted.refusal()),
            None => Ok(Plan::default()),
        }
    }

    fn record(&self, stored: &mut Stored, made: &Change) {
        stored.write = Write::Made;
        // The index that a read of the key would give.
        stored.index = stored
            .index
            .max(made.get("ModifyIndex").as_u64().unwrap_or_default());
        let key = made.text("Key").to_owned();
        stored.entries.remove(&key);
        stored
            .entries
            .extend(made.after.clone().map(|entry| (key, entry)));
    }

    fn names(&self, _: &Stored) -> Vec<String> {
        vec![self.wanted.key.clone()]
    }

    fn describe(&self, before: &Stored, made: &[Change], after: &Stored) -> Outcome {
        let wanted = &self.wanted;
        let is_removal = wanted.action == Action::Remove;
        let shown = if is_removal { before } else { after };
        let outcome = self
            .reading
            .qualify(Outcome::ok().with("index", shown.index.to_string()));
        if wanted.action == Action::Read {
            return outcome
                .with("data", wanted.data(shown))
                .summary(wanted.listing(shown));
        }
        let data = (wanted.retrieve || is_removal).then(|| wanted.data(shown));
        let outcome = outcome.with("key", wanted.key.as_str()).with("data", data);
        let subject = format!("key `{}`", wanted.key);
        let holder = after
            .entries
            .get(&wanted.key)
            .map_or("", |it| it.text("Session"));
        let verb = match (&wanted.action, made.is_empty()) {
            (Action::Acquire(ours), true) if holder != ours => {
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
        let [before, after] = [before, after].map(|it| it.entries.values().map(render).collect());
        outcome
            .summary(format!("{subject}: {verb}"))
            .diff(Diff::Text {
                subject,
                before,
                after,
            })
    }
}

/// What a diff shows.
fn render(entry: &Object) -> String {
    let mut heading = format!("[{}]", entry.text("Key"));
    if entry.number("Flags") != 0 {
        heading += &format!(" flags {}", entry.number("Flags"));
    }
    if !entry.text("Session").is_empty() {
        heading += &format!(" locked by {}", entry.text("Session"));
    }
    format!("{heading}\n{}\n", entry.text("Value"))
}
