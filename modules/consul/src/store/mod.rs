//! Consul as a [`Store`]. Every write to it is made in this folder, and starts as a `Change`.

mod acl_read;
mod acl_write;
mod agent_tokens;
mod bootstrap;
pub(crate) mod check_run;
pub(crate) mod client;
mod directory;
mod intentions;
mod keys;
mod lockout;
mod registrations;
mod sessions;
mod token_lock;
mod transactions;
mod visibility;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use async_trait::async_trait;
use futures_util::future::join_all;
use gatewright_api::http::RequestError;
use gatewright_api::record::Meaning;
use gatewright_api::snapshot::Comparison;
use gatewright_api::store::{
    Caller, Change, Kind, LoopItem, Object, OnFailure, Planner, Query, Reader, Reconciler, Store,
    Written,
};
use gatewright_api::{About, Context, Entry, Fields, Mode, Outcome, Result};
use gatewright_data::Map;

pub(crate) use acl_read::{BEFORE_CREATION, LOCAL_ONLY};
pub(crate) use agent_tokens::DATA_DIR;
use client::{Access, Client, Request};
use directory::{Directories, Refreshed};
pub(crate) use keys::{BEFORE_REMOVAL, PREFIX};
pub(crate) use token_lock::LOCK_POLICY;

use crate::acl::is_built_in;
use crate::kinds::{
    AGENT_TOKEN, BOOTSTRAP, CHECK, INTENTION, KEY, OPTIONS, POLICY, ROLE, SERVICE, SESSION, TOKEN,
};

const UNREADABLE: &str = "not predicted: the cluster cannot be read before its bootstrap, so \
                          it is taken to be empty, and the server has checked nothing";

/// A task's way to a cluster.
pub(crate) struct Connection {
    pub(crate) reconciler: Reconciler,
    /// For the questions that are about no kind of object. It cannot write.
    pub(crate) client: Client,
    pub(crate) reading: Reading,
}

/// The part of a [`Connection`] that a planner holds.
#[derive(Clone)]
pub(crate) struct Reading {
    pub(crate) reader: Reader,
    /// The task's token comes from a bootstrap that is only planned, so nothing can be read.
    pub(crate) is_unreadable: bool,
    key_index: Arc<AtomicU64>,
}

#[derive(Clone)]
struct Cluster {
    client: Client,
    system: String,
    is_unreadable: bool,
    directories: Arc<Directories>,
    refreshed_for_loop: Option<Arc<Refreshed>>,
    /// `X-Consul-Index` of the last read of keys. A missing key has one too.
    key_index: Arc<AtomicU64>,
}

impl Connection {
    pub(crate) async fn open(access: &Access, context: &Context) -> Result<Self> {
        Self::through(Client::open(access, context).await?).await
    }

    /// For the items of a loop, which share one list of tokens however busy the cluster is.
    pub(crate) async fn open_for_loop(access: &Access, context: &Context) -> Result<Self> {
        let client = Client::open(access, context).await?;
        Self::new(client, Some(Arc::default())).await
    }

    pub(crate) async fn through(client: Client) -> Result<Self> {
        Self::new(client, None).await
    }

    async fn new(client: Client, refreshed_for_loop: Option<Arc<Refreshed>>) -> Result<Self> {
        let shares_plans = client.context().mode == Mode::CheckRun;
        Self::sharing(client, refreshed_for_loop, shares_plans).await
    }

    /// With `shares_plans`, connections to one cluster's different agents see each other's plans.
    async fn sharing(
        client: Client,
        refreshed_for_loop: Option<Arc<Refreshed>>,
        shares_plans: bool,
    ) -> Result<Self> {
        let context = client.context().clone();
        let (client, is_unreadable) = check_run::readable(client);
        let system = if shares_plans {
            client.identity().await?
        } else {
            client.key()
        };
        let key_index = Arc::<AtomicU64>::default();
        let cluster = Cluster {
            system,
            client: client.clone(),
            is_unreadable,
            directories: context.run.shared(),
            refreshed_for_loop,
            key_index: Arc::clone(&key_index),
        };
        let reconciler = Reconciler::new(Arc::new(cluster), &context.run, context.mode)
            .hiding_data(context.hides_data);
        let reading = Reading {
            reader: reconciler.reader(),
            is_unreadable,
            key_index,
        };
        Ok(Self {
            reconciler,
            client,
            reading,
        })
    }
}

/// Converges the items of a loop. Those in a row that have one caller go together.
pub(crate) async fn converge_items<Args: Sync, P: Planner + Send>(
    items: &[Args],
    access: fn(&Args) -> &Access,
    planner: impl Fn(&Args, Reading) -> Result<P> + Send + Sync,
    context: &Context,
) -> Vec<Result<Outcome>> {
    let mut results = Vec::new();
    for group in Vec::from_iter(items.chunk_by(|a, b| access(a) == access(b))) {
        match Connection::open(access(&group[0]), context).await {
            Ok(Connection {
                reconciler,
                reading,
                ..
            }) => {
                let mut planners = Vec::new();
                for args in group {
                    planners.push(LoopItem::from(planner(args, reading.clone())));
                }
                results.extend(reconciler.converge_all(&planners).await);
            }
            Err(failure) => results.extend(vec![Err(failure); group.len()]),
        }
    }
    results
}

/// For an undo. The journal's address counts only where the environment gives none.
pub(crate) async fn reconnect(journaled: &Map, context: &Context) -> Result<Reconciler> {
    let environment = context.host.environment().await?;
    let is_given = environment
        .get("CONSUL_HTTP_ADDR")
        .is_some_and(|it| !it.trim().is_empty());
    let arguments = if is_given { &Map::default() } else { journaled };
    let access = Entry::declare::<Access>(About::BUILTIN).parse(arguments)?;
    let client = Client::open(&access, context).await?;
    Ok(Connection::sharing(client, None, true).await?.reconciler)
}

impl Reading {
    pub(crate) fn key_index(&self) -> u64 {
        self.key_index.load(Ordering::Relaxed)
    }

    /// Says what a prediction rests on.
    pub(crate) fn qualify(&self, mut outcome: Outcome) -> Outcome {
        let warning = self.is_unreadable.then(|| UNREADABLE.to_owned());
        outcome.warnings.extend(warning);
        outcome
    }
}

#[async_trait]
impl Store for Cluster {
    fn system(&self, kind: &Kind) -> String {
        if [&AGENT_TOKEN, &SERVICE, &CHECK].contains(&kind) {
            return self.client.key();
        }
        self.system.clone()
    }

    async fn identity(&self) -> Result<String> {
        self.client.identity().await
    }

    fn caller(&self) -> Caller {
        Caller {
            suite: "consul",
            arguments: self.client.address_arguments(),
            credentials: self.client.token().cloned(),
            sees_all: false,
        }
    }

    fn kinds(&self) -> &'static [&'static Kind] {
        &crate::kinds::ALL
    }

    async fn require_visible(&self, change: &Change, through: &Fields) -> Result<()> {
        visibility::require(change, through, &self.client).await
    }

    async fn meaning(&self, comparison: &Comparison, real: &Reader) -> Result<Meaning> {
        crate::access::meaning(comparison, real, &self.client).await
    }

    async fn unmanaged(
        &self,
        _: &str,
        managed: &HashSet<String>,
        planned: &Reader,
    ) -> Result<Vec<String>> {
        let own = self
            .client
            .find(&TOKEN, &Request::to("acl/token/self"))
            .await?;
        let mut found = Vec::new();
        for kind in [&POLICY, &ROLE, &TOKEN] {
            for object in planned.find(kind, &Query::all()).await? {
                let id = kind.id_of(&object);
                let is_callers = own.as_ref().is_some_and(|own| TOKEN.id_of(own) == id);
                let is_from_login = object.has("AuthMethod");
                if !managed.contains(id) && !is_built_in(id) && !is_callers && !is_from_login {
                    let name = kind.key.iter().map(|field| object.text(field));
                    found.push(format!(
                        "{} {} ({id})",
                        kind.noun(),
                        String::from_iter(name)
                    ));
                }
            }
        }
        Ok(found)
    }

    async fn find(&self, kind: &'static Kind, query: &Query) -> Result<Vec<Object>, RequestError> {
        let mut found = if self.is_unreadable || *kind == BOOTSTRAP {
            check_run::built_in(kind)
        } else if *kind == KEY {
            self.find_keys(query).await?
        } else if *kind == SERVICE || *kind == CHECK {
            self.find_registered(kind, query).await?
        } else if *kind == SESSION {
            // Consul takes the start of a session's ID for the whole.
            return self.find_sessions(query).await;
        } else if *kind == AGENT_TOKEN {
            self.find_agent_tokens(query).await?
        } else if *kind == INTENTION {
            self.find_intentions(query).await?
        } else {
            self.find_acl(kind, query).await?
        };
        found.retain(|object| query.admits(kind, object));
        Ok(found)
    }

    async fn write(&self, changes: &[Change], on_failure: OnFailure) -> Vec<Written> {
        if on_failure == OnFailure::Continue {
            if changes.iter().all(|change| *change.kind == KEY) {
                return self.write_keys(changes).await;
            }
            return join_all(changes.iter().map(|change| self.write_one(change))).await;
        }
        let mut results: Vec<Written> = Vec::new();
        for change in changes {
            results.push(match results.last() {
                Some(Err(fault)) => Err(fault.clone()),
                // The first removal below a prefix has taken all the keys there.
                Some(Ok(None)) if change.get(OPTIONS)[PREFIX].is_string() => Ok(None),
                _ => self.write_one(change).await,
            });
        }
        results
    }

    async fn affects_other_items(&self, change: &Change) -> bool {
        lockout::may_change_callers_rights(change, &self.client).await
    }

    async fn predict(&self, change: &mut Change, planned: &Reader) -> Result<Vec<Change>> {
        if !self.is_unreadable {
            lockout::refuse(change, &self.client, planned).await?;
        }
        if let Some(after) = &mut change.after {
            after.0.shift_remove(OPTIONS);
            if *change.kind == KEY {
                keys::set_id(after);
            } else if *change.kind == INTENTION {
                intentions::set_id(after);
            }
            check_run::complete(change.kind, after, self, planned).await?;
        }
        Ok(Vec::new())
    }
}

impl Cluster {
    async fn write_one(&self, change: &Change) -> Written {
        if *change.kind == KEY {
            self.write_key(change).await
        } else if *change.kind == SERVICE || *change.kind == CHECK {
            self.write_registration(change).await
        } else if *change.kind == SESSION {
            self.write_session(change).await
        } else if *change.kind == AGENT_TOKEN {
            self.write_agent_token(change).await
        } else if *change.kind == BOOTSTRAP {
            self.write_bootstrap(change).await
        } else if *change.kind == INTENTION {
            self.write_intention(change).await
        } else {
            self.write_acl(change).await
        }
    }
}

/// The value of one of a query's options.
fn option<'a>(query: &'a Query, name: &str) -> Option<&'a str> {
    let found = query.options.iter().find(|(known, _)| known == name);
    found.map(|(_, value)| value.as_str())
}
