//! The bootstrap's questions to the cluster, and its writes.

use std::time::Duration;

use gatewright_api::http::{Backoff, RequestErrorKind};
use gatewright_api::store::{Change, Object, Written};
use gatewright_api::{Context, Failure, Result, Secret};

use crate::acl::HIDDEN;
use crate::client::{Agent, Client, Request};
use crate::kinds::{BOOTSTRAP, TOKEN};
use crate::store::Connection;

/// How many times `api_timeout` the one call gets: giving up early loses an old server's token.
const CALL_PATIENCE: u32 = 10;
/// What one probe may take when the time to wait is already used up.
const SHORTEST_PROBE: Duration = Duration::from_secs(2);

pub(super) struct Cluster<'a> {
    client: Client,
    agent: &'a Agent,
    context: &'a Context,
}

/// What a secret is to the cluster.
pub(super) enum Rights {
    Unknown,
    /// A token without `acl:write`.
    Limited,
    Management(Object),
}

impl<'a> Cluster<'a> {
    pub(super) async fn open(agent: &'a Agent, context: &'a Context) -> Result<Self> {
        Ok(Self {
            client: Client::anonymous(agent, context).await?,
            agent,
            context,
        })
    }

    /// `status/leader` would not do: it names a leader before ACL calls work, and a dead one too.
    pub(super) async fn await_leader(&self, patience: Duration) -> Result<()> {
        let origin = self.client.origin();
        let probe = Request::to("acl/token/self");
        let mut backoff = Backoff::default();
        let mut waiting = None;
        let mut last = Failure::new(format!("{origin} did not answer"));
        loop {
            let left = patience.saturating_sub(backoff.elapsed());
            let answer = self.client.get_once(&probe);
            match tokio::time::timeout(left.max(SHORTEST_PROBE), answer).await {
                Ok(Ok(reply)) if matches!(reply.status.as_u16(), 200 | 403 | 404) => return Ok(()),
                Ok(Ok(reply)) if !reply.status.is_server_error() => return Err(reply.refusal()),
                Ok(Ok(reply)) => last = reply.refusal(),
                Ok(Err(fault)) if fault.kind == RequestErrorKind::Final => {
                    return Err(fault.failure);
                }
                Ok(Err(fault)) => last = fault.failure,
                Err(_) => {}
            }
            if backoff.elapsed() >= patience {
                let seconds = patience.as_secs();
                return Err(last
                    .during(format_args!("found no leader within {seconds} s"))
                    .remedy("start the agent and a quorum of servers, or raise `wait_timeout`"));
            }
            let reason = || format!("waiting for a Consul leader at {origin}");
            waiting.get_or_insert_with(|| self.context.waiting(reason()));
            backoff.pause().await;
        }
    }

    pub(super) async fn rights(&self, secret: &Secret) -> Result<Rights> {
        let Some(token) = self.client.token_with(secret).await? else {
            return Ok(Rights::Unknown);
        };
        // Only a caller with `acl:write` is shown a secret by its accessor.
        let request = Request::below(TOKEN.path, token.text("AccessorID"))?;
        let reply = self.client.acting_as(secret.clone()).get(&request).await?;
        if reply.says("Permission denied") {
            return Ok(Rights::Limited);
        }
        Ok(match self.client.found_of(&TOKEN, &reply)? {
            None => Rights::Unknown,
            Some(read) if read.text("SecretID") == HIDDEN => Rights::Limited,
            Some(_) => Rights::Management(token),
        })
    }

    /// The one-time call.
    pub(super) async fn call(&self, candidate: Option<&Secret>) -> Written {
        let patient = Client::patient(self.agent, CALL_PATIENCE, self.context).await?;
        let wanted = Object::default().with("SecretID", candidate.map(Secret::expose));
        let reconciler = Connection::through(patient).await?.reconciler;
        let change = Change::create(&BOOTSTRAP, wanted);
        Ok(reconciler.write_one(change).await?.after)
    }

    /// A secondary datacenter would answer the call with "ACL support disabled".
    pub(super) async fn require_primary(&self) -> Result<()> {
        let Some(primary) = self.client.primary().await? else {
            return Ok(());
        };
        let (origin, primary) = (self.client.origin(), primary.name);
        Err(Failure::new(format!(
            "{origin} is in a secondary datacenter, and ACLs are bootstrapped in the primary, `{primary}`"
        ))
        .remedy(format!("run this against an agent of `{primary}`: its token serves here too")))
    }

    /// Replaces the token that an old server issued with one whose secret is `candidate`.
    pub(super) async fn exchange(&self, issued: &Object, candidate: &Secret) -> Result<Object> {
        let wanted = issued.clone().with("SecretID", Some(candidate.expose()));
        let reconciler = Connection::through(self.client.clone()).await?.reconciler;
        let change = Change::update(&BOOTSTRAP, issued.clone(), wanted);
        Ok(reconciler
            .write_one(change)
            .await?
            .after
            .unwrap_or_default())
    }
}

/// The refusal of a run that lost a race may leave it out.
pub(super) fn reset_index(refusal: &Failure) -> Option<u64> {
    let words = refusal.to_string();
    let (_, rest) = words.rsplit_once("reset index: ")?;
    let digits = rest.split(|next: char| !next.is_ascii_digit()).next()?;
    digits.parse().ok()
}
