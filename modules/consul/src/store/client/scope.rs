//! Which namespace, partition and datacenter a request goes to.
//!
//! An agent of a secondary datacenter answers reads from a replica, which may lag by any time, and
//! sends writes on to the primary. So whatever the primary holds is read there too.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use gatewright_api::http::RequestError;
use gatewright_api::store::{Kind, Object};
use gatewright_api::{Context, Failure, Result};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::address::variable;
use super::{Client, Request};
use crate::kinds::{INTENTION, POLICY, ROLE, TOKEN, list_path};

#[derive(Clone)]
pub(crate) struct Primary {
    pub(crate) name: String,
    /// Without token replication, a secondary has no tokens of its own.
    replicates_tokens: bool,
}

/// What this run knows of each agent.
#[derive(Default)]
struct Agents(Mutex<HashMap<String, Arc<Known>>>);

#[derive(Default)]
pub(super) struct Known {
    primary: OnceCell<Option<Primary>>,
    has_partition: OnceCell<()>,
    servers: OnceCell<String>,
    /// When a request was last given up, and why.
    pub(super) outage: Mutex<Option<(Instant, RequestError)>>,
}

impl Client {
    /// Applies `CONSUL_NAMESPACE` and `CONSUL_PARTITION`.
    pub(super) async fn scoped(mut self, context: &Context) -> Result<Self> {
        let environment = context.host.environment().await?;
        if let Some(partition) = variable(&environment, "CONSUL_PARTITION") {
            self.base
                .query_pairs_mut()
                .append_pair("partition", partition);
            let check = || self.require_partition(partition);
            self.known().has_partition.get_or_try_init(check).await?;
        }
        if let Some(namespace) = variable(&environment, "CONSUL_NAMESPACE") {
            self.base.query_pairs_mut().append_pair("ns", namespace);
        }
        Ok(self)
    }

    /// A server that predates partitions ignores the parameter, and would change the default one.
    async fn require_partition(&self, name: &str) -> Result<()> {
        if name == "default" {
            return Ok(());
        }
        let reply = self.get(&Request::below("partition", name)?).await?;
        if reply.is_ok() || reply.status == 403 {
            return Ok(());
        }
        let origin = self.origin();
        Err(Failure::new(format!(
            "CONSUL_PARTITION is `{name}`, and Consul at {origin} has no such partition"
        ))
        .remedy("unset it, or give the address of the cluster that has it"))
    }

    /// Names the cluster by its servers, whichever agent leads to it, and the part of it in use.
    pub(crate) async fn identity(&self) -> Result<String> {
        let ask = || async {
            let anybody = self.acting_as(None);
            let reply = anybody.get(&Request::to("status/peers")).await?;
            let mut servers: Vec<String> = reply.json().unwrap_or_default();
            servers.sort();
            if servers.is_empty() {
                servers.push(self.key());
            }
            // A loopback address is another server on each host.
            let host = &self.context.host;
            for server in servers
                .iter_mut()
                .filter(|it| it.starts_with("127.") && !host.is_local())
            {
                *server += &format!(" on {}", host.identity());
            }
            Ok::<_, RequestError>(servers.join(", "))
        };
        let servers = self.known().servers.get_or_try_init(ask).await?.clone();
        let scoped = |server| format!("{server} {}", self.scope()).trim_end().to_owned();
        Ok(Vec::from_iter(servers.split(", ").map(scoped)).join(", "))
    }

    /// The parameters that lead to this agent.
    pub(crate) fn address_arguments(&self) -> gatewright_api::Fields {
        let (base, host) = (&self.base, self.base.host_str().unwrap_or_default());
        let port = base.port_or_known_default();
        let arguments = serde_json::json!({ "host": host.trim_matches(['[', ']']), "port": port, "scheme": base.scheme() });
        gatewright_api::store::Object::from(arguments).0
    }

    /// The primary datacenter, if that is not the agent's own.
    pub(crate) async fn primary(&self) -> Result<Option<Primary>, RequestError> {
        let ask = || async {
            let reply = self.get(&Request::to("acl/replication")).await?;
            let status = if reply.is_bare_404() {
                Object::default()
            } else {
                reply.json()?
            };
            let primary = Primary {
                name: status.text("SourceDatacenter").to_owned(),
                replicates_tokens: status.text("ReplicationType") == "tokens",
            };
            Ok(Some(primary).filter(|primary| !primary.name.is_empty()))
        };
        self.known().primary.get_or_try_init(ask).await.cloned()
    }

    /// A client for the datacenter that holds the objects of this kind, local tokens aside.
    pub(crate) async fn home(&self, kind: &Kind) -> Result<Self, RequestError> {
        let mut home = self.clone();
        if [&POLICY, &ROLE, &TOKEN, &INTENTION].contains(&kind)
            && let Some(primary) = self.primary().await?
        {
            home.base.query_pairs_mut().append_pair("dc", &primary.name);
            home.local_tokens = primary.replicates_tokens.then_some(false);
        }
        Ok(home)
    }

    /// A client for each datacenter that holds objects of this kind.
    pub(crate) async fn homes(&self, kind: &Kind) -> Result<Vec<Self>, RequestError> {
        let home = self.home(kind).await?;
        if *kind != TOKEN || home.local_tokens != Some(false) {
            return Ok(vec![home]);
        }
        let own = Self {
            local_tokens: Some(true),
            ..self.clone()
        };
        if self.wants_local_token {
            return Ok(vec![own]);
        }
        Ok(vec![home, own])
    }

    /// The one of [`Client::homes`] that holds a local token, or else any other object.
    pub(crate) async fn home_of(&self, kind: &Kind, is_local: bool) -> Result<Self, RequestError> {
        let mut homes = self.homes(kind).await?.into_iter();
        let home = homes.find(|home| home.local_tokens.is_none_or(|local| local == is_local));
        Ok(home.unwrap_or_else(|| self.clone()))
    }

    /// Leaves the primary out of the search for a token: a local caller is unknown there.
    pub(crate) fn wanting_local_token(self, wants_local_token: bool) -> Self {
        Self {
            wants_local_token,
            ..self
        }
    }

    /// False for a replica of a global token, and for another datacenter's local token.
    pub(crate) fn holds(&self, object: &Object) -> bool {
        let is_local = object.get("Local") == true;
        self.local_tokens.is_none_or(|local| local == is_local)
    }

    /// The object that a request names, from the datacenter that holds it.
    pub(crate) async fn find(
        &self,
        kind: &Kind,
        request: &Request,
    ) -> Result<Option<Object>, RequestError> {
        for home in self.homes(kind).await? {
            let found = home.found_of(kind, &home.get(request).await?)?;
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    /// Every object of a kind, as Consul lists them.
    pub(crate) async fn list_all(&self, kind: &Kind) -> Result<Vec<Object>, RequestError> {
        let mut all = Vec::new();
        for home in self.homes(kind).await? {
            let listed = home.list(&Request::to(&list_path(kind))).await?;
            all.extend(listed.into_iter().filter(|object| home.holds(object)));
        }
        Ok(all)
    }

    pub(super) fn known(&self) -> Arc<Known> {
        let agents = self.context.run.shared::<Agents>();
        Arc::clone(agents.0.lock().entry(self.key()).or_default())
    }
}
