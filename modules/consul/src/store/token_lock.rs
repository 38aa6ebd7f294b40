//! A lock in the cluster itself, for making a token under an accessor that the task gives.
//!
//! Consul checks that an accessor is free before the write enters its log, but files tokens by
//! secret. So two creations in the same moment leave two tokens under one accessor, and the earlier
//! can never be removed. A policy's name is checked inside the log, and making one needs no other
//! right than making a token does. So the lock is a policy with no rules.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use gatewright_api::SignalHold;
use gatewright_api::http::{Backoff, Duplicate, Repeat, RequestError, write_once};
use gatewright_api::store::Object;
use parking_lot::Mutex;
use serde_json::json;
use uuid::Uuid;

use super::client::{Client, Request};
use crate::kinds::POLICY;

pub(crate) const LOCK_POLICY: &str = "gatewright-token-lock";
/// For how long after it is taken the run's other creations may join it.
const OPEN_FOR: Duration = Duration::from_secs(2);
/// After this time, its holder is taken to have been killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(20);

pub(super) struct TokenLock {
    home: Client,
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
        client: &Client,
    ) -> Result<Arc<Self>, RequestError> {
        let held = client.context().run.shared::<Held>();
        let slot = Arc::clone(held.0.lock().entry(client.key()).or_default());
        let mut slot = slot.lock().await;
        if let Some(lock) = slot.upgrade() {
            if lock.taken.elapsed() < OPEN_FOR && lock.admit(accessor) {
                return Ok(lock);
            }
            lock.release().await?;
        }
        let lock = Arc::new(Self::take(client).await?);
        lock.admit(accessor);
        *slot = Arc::downgrade(&lock);
        Ok(lock)
    }

    /// The last to let go removes the policy, by its ID, which no later lock has.
    pub(super) async fn release(self: Arc<Self>) -> Result<(), RequestError> {
        let Some(lock) = Arc::into_inner(self) else {
            return Ok(());
        };
        let removed = lock.home.delete(&POLICY, POLICY.id_of(&lock.policy)).await;
        let doing = format!("removing the policy `{LOCK_POLICY}`");
        removed.map_err(|fault| fault.map(|failure| failure.during(doing)))
    }

    fn admit(&self, accessor: &str) -> bool {
        self.accessors.lock().insert(accessor.to_lowercase())
    }

    async fn take(client: &Client) -> Result<Self, RequestError> {
        let (home, context) = (client.home(&POLICY).await?, client.context());
        let description = format!("Exists while gatewright makes a token ({})", Uuid::new_v4());
        let body = json!({ "Name": LOCK_POLICY, "Description": description });
        let request = Request::to(POLICY.path).json(&body);
        let read = || client.read(&POLICY, "Name", LOCK_POLICY);
        // Each gives the lock as it then is, which may be another run's.
        let create = || async {
            let reply = home.put(&request, Repeat::Unsafe).await?;
            if reply.says("already exists") {
                return Ok(read().await?.unwrap_or_default());
            }
            home.object(&reply)
        };
        let mut backoff = Backoff::default();
        let (mut holder, mut since) = (Object::default(), Instant::now());
        loop {
            let signals = context.run.hold_signals().await;
            let policy = write_once(context, Duplicate::Refused, create, read).await?;
            if policy.text("Description") == description {
                return Ok(Self {
                    home: home.clone(),
                    policy,
                    taken: Instant::now(),
                    accessors: Mutex::default(),
                    _signals: signals,
                });
            }
            drop(signals);
            if policy != holder {
                (holder, since) = (policy, Instant::now());
            } else if since.elapsed() > ABANDONED_AFTER {
                home.delete(&POLICY, POLICY.id_of(&policy)).await?;
            }
            let _shown = context.waiting(format!("waiting for the policy `{LOCK_POLICY}` to go"));
            backoff.pause().await;
        }
    }
}
