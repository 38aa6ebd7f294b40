//! A lock in the cluster itself, for making a token under an accessor that the task gives.
//!
//! Consul checks that an accessor is free before the write enters its log, but files tokens by
//! secret. So two creations in the same moment leave two tokens under one accessor, and the earlier
//! can never be removed. A policy's name is checked inside the log, and making one needs no other
//! right than making a token does. So the lock is a policy with no rules.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use gatewright_api::{Context, Result, SignalHold};
use serde_json::json;
use uuid::Uuid;

use crate::acl::{Kind, Object};
use crate::client::{ATTEMPTS, Backoff, Cause, Reader, Request};
use crate::locked;

pub(crate) const LOCK_POLICY: &str = "gatewright-token-lock";
/// For how long after it is taken the run's other creations may join it.
const OPEN_FOR: Duration = Duration::from_secs(2);
/// After this time, its holder is taken to have been killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(20);

pub(super) struct TokenLock {
    home: Reader,
    policy: Object,
    taken: Instant,
    /// The accessors that are being made under it.
    accessors: Mutex<HashSet<String>>,
    _signals: SignalHold,
}

/// The lock that this run holds through each agent.
#[derive(Default)]
struct Held(Mutex<HashMap<String, Arc<Slot>>>);

type Slot = tokio::sync::Mutex<Weak<TokenLock>>;

impl TokenLock {
    /// Every caller must [`TokenLock::release`] what it gets.
    pub(super) async fn acquire(
        accessor: &str,
        reader: &Reader,
        context: &Context,
    ) -> Result<Arc<Self>> {
        let home = reader.home(Kind::Policy).await?;
        let held = context.run.shared::<Held>();
        let slot = Arc::clone(locked(&held.0).entry(home.key()).or_default());
        let mut slot = slot.lock().await;
        if let Some(lock) = slot.upgrade() {
            if lock.taken.elapsed() < OPEN_FOR && lock.admit(accessor) {
                return Ok(lock);
            }
            lock.release(context).await?;
        }
        let lock = Arc::new(Self::take(home, context).await?);
        lock.admit(accessor);
        *slot = Arc::downgrade(&lock);
        Ok(lock)
    }

    /// The last to let go removes the policy.
    pub(super) async fn release(self: Arc<Self>, context: &Context) -> Result<()> {
        match Arc::into_inner(self) {
            Some(lock) => remove(&lock.policy, &lock.home, context).await,
            None => Ok(()),
        }
    }

    fn admit(&self, accessor: &str) -> bool {
        locked(&self.accessors).insert(accessor.to_lowercase())
    }

    async fn take(home: Reader, context: &Context) -> Result<Self> {
        let description = format!("Exists while gatewright makes a token ({})", Uuid::new_v4());
        let body = json!({ "Name": LOCK_POLICY, "Description": description });
        let create = Request::to(Kind::Policy.path()).json(&body);
        let read = Request::below("acl/policy/name", LOCK_POLICY)?;
        let (mut backoff, mut faults) = (Backoff::new(), 0);
        let (mut holder, mut since) = (None, Instant::now());
        loop {
            let signals = context.run.hold_signals().await;
            let (made, fault) = match home.writer(context)?.put(&create).await {
                Ok(reply) if reply.says("already exists") => (None, None),
                Ok(reply) if reply.status >= 500 => (None, Some(reply.refusal())),
                Ok(reply) => (Some(home.object(&reply)?), None),
                Err(miss) if miss.cause == Cause::Lost => (None, Some(miss.failure)),
                Err(miss) => return Err(miss.failure),
            };
            let now = match made {
                Some(policy) => Some(policy),
                None => home.found_of(Kind::Policy, &home.get(&read).await?)?,
            };
            match now {
                Some(policy) if policy.text("Description") == description => {
                    return Ok(Self {
                        home,
                        policy,
                        taken: Instant::now(),
                        accessors: Mutex::default(),
                        _signals: signals,
                    });
                }
                now if now != holder => (holder, since) = (now, Instant::now()),
                Some(policy) if since.elapsed() > ABANDONED_AFTER => {
                    remove(&policy, &home, context).await?
                }
                _ => {}
            }
            faults += usize::from(fault.is_some());
            if let Some(failure) = fault.filter(|_| faults == ATTEMPTS) {
                return Err(failure);
            }
            drop(signals);
            let _shown = context.waiting(format!("waiting for the policy `{LOCK_POLICY}` to go"));
            backoff.pause().await;
        }
    }
}

/// By its ID, which no later lock has.
async fn remove(policy: &Object, home: &Reader, context: &Context) -> Result<()> {
    let request = Request::below(Kind::Policy.path(), policy.text("ID"))?;
    let reply = home.writer(context)?.delete_freely(&request).await?;
    if reply.says("annot find") {
        return Ok(());
    }
    let removed = reply.success().map(drop);
    removed.map_err(|failure| failure.during(format!("removing the policy `{LOCK_POLICY}`")))
}
