//! The bootstrap's questions to the cluster, and its writes.

use std::time::Duration;

use gatewright_api::{Context, Failure, Result, Secret};
use serde_json::json;
use uuid::Uuid;

use crate::acl::{HIDDEN, Kind, Object};
use crate::client::{Agent, Backoff, Cause, Miss, Reader, Reply, Request};

pub(super) const GLOBAL_MANAGEMENT: &str = "00000000-0000-0000-0000-000000000001";
/// How many times `api_timeout` the one call gets: giving up early loses an old server's token.
const CALL_PATIENCE: u32 = 10;
/// What one probe may take when the time to wait is already used up.
const SHORTEST_PROBE: Duration = Duration::from_secs(2);

pub(super) struct Cluster<'a> {
    reader: Reader,
    agent: &'a Agent,
    context: &'a Context,
}

/// What a secret is to the cluster.
pub(super) enum Standing {
    Unknown,
    /// A token without `acl:write`.
    Limited,
    Management(Object),
}

/// What came of the one-time call.
pub(super) enum Answer {
    Granted(Object),
    /// With the reset index, which a lost race may leave out.
    Refused(Option<u64>),
    /// The cluster did not take the call.
    NotYet(Failure),
    /// It may have been granted.
    Lost(Failure),
}

impl<'a> Cluster<'a> {
    pub(super) async fn open(agent: &'a Agent, context: &'a Context) -> Result<Self> {
        Ok(Self {
            reader: Reader::anonymous(agent, context).await?,
            agent,
            context,
        })
    }

    /// `status/leader` would not do: it names a leader before ACL calls work, and a dead one too.
    pub(super) async fn await_leader(&self, patience: Duration) -> Result<()> {
        let origin = self.reader.origin();
        let probe = Request::to("acl/token/self");
        let mut backoff = Backoff::new();
        let mut waiting = None;
        let mut last = Failure::new(format!("{origin} did not answer"));
        loop {
            let left = patience.saturating_sub(backoff.elapsed());
            let answer = self.reader.get_once(&probe);
            match tokio::time::timeout(left.max(SHORTEST_PROBE), answer).await {
                Ok(Ok(reply)) if matches!(reply.status, 200 | 403 | 404) => return Ok(()),
                Ok(Ok(reply)) if reply.status < 500 => return Err(reply.refusal()),
                Ok(Ok(reply)) => last = reply.refusal(),
                Ok(Err(miss)) if miss.cause == Cause::Final => return Err(miss.failure),
                Ok(Err(miss)) => last = miss.failure,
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

    pub(super) async fn standing(&self, secret: &Secret) -> Result<Standing> {
        let Some(token) = self.reader.token_with(secret).await? else {
            return Ok(Standing::Unknown);
        };
        // Only a caller with `acl:write` is shown a secret by its accessor.
        let request = Request::below(Kind::Token.path(), token.text("AccessorID"))?;
        let reply = self.reader.acting_as(secret.clone()).get(&request).await?;
        if reply.says("Permission denied") {
            return Ok(Standing::Limited);
        }
        Ok(match self.reader.found_of(Kind::Token, &reply)? {
            None => Standing::Unknown,
            Some(read) if read.text("SecretID") == HIDDEN => Standing::Limited,
            Some(_) => Standing::Management(token),
        })
    }

    pub(super) async fn call(&self, candidate: Option<&Secret>) -> Result<Answer> {
        let patient = Reader::patient(self.agent, CALL_PATIENCE, self.context).await?;
        let body = Object::default().with("BootstrapSecret", candidate.map(Secret::expose));
        let request = Request::to("acl/bootstrap").json(&body.into());
        let reply = match patient.writer(self.context)?.put_once(&request).await {
            Ok(reply) => reply,
            Err(Miss { cause, failure }) => {
                return match cause {
                    Cause::NoConnection | Cause::NotReady => Ok(Answer::NotYet(failure)),
                    Cause::Lost | Cause::Final => Ok(Answer::Lost(failure)),
                };
            }
        };
        if reply.says("no longer allowed") || reply.says("Invalid bootstrap reset index") {
            return Ok(Answer::Refused(reset_index(&reply)));
        }
        match patient.object(&reply) {
            Ok(token) if !token.text("SecretID").is_empty() => Ok(Answer::Granted(token)),
            Ok(_) => Ok(Answer::Lost(Failure::new("the reply holds no token"))),
            Err(failure) if reply.is_ok() || reply.status >= 500 => Ok(Answer::Lost(failure)),
            Err(failure) => Err(failure),
        }
    }

    /// A secondary datacenter would answer the call with "ACL support disabled".
    pub(super) async fn require_primary(&self) -> Result<()> {
        let Some(primary) = self.reader.primary().await? else {
            return Ok(());
        };
        let (origin, primary) = (self.reader.origin(), primary.name);
        Err(Failure::new(format!(
            "{origin} is in a secondary datacenter, and ACLs are bootstrapped in the primary, `{primary}`"
        ))
        .remedy(format!("run this against an agent of `{primary}`: its token serves here too")))
    }

    /// Makes a copy of `issued` whose secret is `candidate`, unless it exists. Consul files tokens
    /// by secret, so sending this twice makes one token.
    pub(super) async fn copy_token(&self, issued: &Object, candidate: &Secret) -> Result<()> {
        if self.reader.token_with(candidate).await?.is_some() {
            return Ok(());
        }
        let issuer = self.reader.acting_as(Secret::new(issued.text("SecretID")));
        let request = Request::to(Kind::Token.path()).json(&json!({
            "AccessorID": Uuid::new_v4().to_string(),
            "SecretID": candidate.expose(),
            "Description": issued.text("Description"),
            "Policies": [{ "ID": GLOBAL_MANAGEMENT }],
        }));
        issuer
            .writer(self.context)?
            .put(&request)
            .await?
            .success()
            .map(drop)
    }

    /// A token cannot remove itself, so `caller` does.
    pub(super) async fn remove_token(&self, token: &Object, caller: &Secret) -> Result<()> {
        let caller = self.reader.acting_as(caller.clone());
        let request = Request::below(Kind::Token.path(), token.text("AccessorID"))?;
        let reply = caller.writer(self.context)?.delete(&request).await?;
        if reply.says("annot find") {
            return Ok(());
        }
        reply.success().map(drop)
    }
}

fn reset_index(refusal: &Reply) -> Option<u64> {
    let words = refusal.words();
    let (_, rest) = words.rsplit_once("reset index: ")?;
    let digits = rest.split(|next: char| !next.is_ascii_digit()).next()?;
    digits.parse().ok()
}
