//! The bootstrap's questions to the cluster, and its writes.

use std::time::Duration;

use gatewright_api::{Context, Failure, Result, Secret};
use serde_json::json;
use uuid::Uuid;

use crate::acl::{HIDDEN, Kind, Object};
use crate::client::{ATTEMPTS, Agent, Backoff, Cause, Miss, Reader, Reply, Request};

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
        if reply.is_not_found() {
            return Ok(Standing::Unknown);
        }
        if reply.status == 403 || self.reader.object(&reply)?.text("SecretID") == HIDDEN {
            return Ok(Standing::Limited);
        }
        Ok(Standing::Management(token))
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

    /// Makes a twin of `issued` whose secret is `candidate`, unless it exists. The accessor is
    /// ours, so sending this twice makes one token.
    pub(super) async fn copy_token(&self, issued: &Object, candidate: &Secret) -> Result<()> {
        let issuer = self.reader.acting_as(Secret::new(issued.text("SecretID")));
        let request = Request::to(Kind::Token.path()).json(&json!({
            "AccessorID": Uuid::new_v4().to_string(),
            "SecretID": candidate.expose(),
            "Description": issued.text("Description"),
            "Policies": [{ "ID": GLOBAL_MANAGEMENT }],
        }));
        let mut failure = None;
        for _ in 0..=ATTEMPTS {
            if self.reader.token_with(candidate).await?.is_some() {
                return Ok(());
            }
            match issuer.writer(self.context)?.put(&request).await {
                Ok(reply) if reply.is_ok() => return Ok(()),
                Ok(reply) => failure = Some(reply.refusal()),
                Err(miss) if miss.cause == Cause::Lost => failure = Some(miss.failure),
                Err(miss) => return Err(miss.failure),
            }
        }
        failure.map_or(Ok(()), Err)
    }

    /// A token cannot remove itself, so `caller` does.
    pub(super) async fn remove_token(&self, token: &Object, caller: &Secret) -> Result<()> {
        let caller = self.reader.acting_as(caller.clone());
        let request = Request::below(Kind::Token.path(), token.text("AccessorID"))?;
        let mut attempts = 1;
        loop {
            let failure = match caller.writer(self.context)?.delete(&request).await {
                Ok(reply) if reply.is_ok() || reply.status == 404 => return Ok(()),
                Ok(reply) => reply.refusal(),
                Err(miss) if miss.cause == Cause::Lost => miss.failure,
                Err(miss) => return Err(miss.failure),
            };
            if attempts == ATTEMPTS {
                return Err(failure);
            }
            attempts += 1;
        }
    }
}

fn reset_index(refusal: &Reply) -> Option<u64> {
    let words = refusal.words();
    let (_, rest) = words.rsplit_once("reset index: ")?;
    let digits = rest.split(|next: char| !next.is_ascii_digit()).next()?;
    digits.parse().ok()
}
