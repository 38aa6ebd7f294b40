//! Replaces a token with its successor.
//!
//! No step is recorded. The successor's accessor is derived from the old token's, so a later run
//! finds both in the cluster and goes on where the last one stopped.

use std::collections::HashMap;
use std::time::Duration;

use gatewright_api::http::{Backoff, RequestErrorKind};
use gatewright_api::store::{Change, Object, Query, Reader};
use gatewright_api::{Context, Diff, Failure, Outcome, Result, Secret, Status};
use jiff::{Span, Timestamp, tz::TimeZone};

use crate::acl::{HIDDEN, is_built_in, is_from_login, is_successor, successor, successor_accessor};
use crate::client::{Access, Client, Request};
use crate::kinds::TOKEN;
use crate::modules::agent_token::{Slot, set_slot};
use crate::store::Connection;
use crate::token_file::TokenFile;

/// How many rotations ago an accessor may have been current.
const MOST_ROTATIONS: usize = 10_000;
/// How long a new token may take to reach the agent's datacenter.
const REPLICATION_PATIENCE: Duration = Duration::from_secs(30);
/// For the requests that an agent began with its old token.
const DRAIN: Duration = Duration::from_secs(1);

pub(crate) enum Subject<'a> {
    Accessor(&'a str),
    Description(&'a str),
    /// The token in `save_to`.
    Saved,
}

pub(crate) struct Rotation<'a> {
    pub(crate) subject: Subject<'a>,
    pub(crate) save_to: Option<&'a str>,
    pub(crate) slot: Option<Slot>,
    pub(crate) older_than: Option<Span>,
    pub(crate) has_grace: bool,
}

struct Progress<'a> {
    rotation: &'a Rotation<'a>,
    connection: Connection,
    context: &'a Context,
    file: Option<TokenFile>,
    /// `changed` once anything is, with the warnings and diffs so far.
    outcome: Outcome,
}

impl Rotation<'_> {
    pub(crate) async fn run(&self, access: &Access, context: &Context) -> Result<Outcome> {
        let file = TokenFile::open_to_save(self.save_to, context).await?;
        let mut client = Client::open(access, context).await?;
        if client.token().is_none() {
            client = client.acting_as(file.as_ref().and_then(TokenFile::held).cloned());
        }
        let mut progress = Progress {
            rotation: self,
            connection: Connection::through(client).await?,
            context,
            file,
            outcome: Outcome::ok(),
        };
        match progress.finish().await {
            Ok(()) => Ok(progress.connection.reading.qualify(progress.outcome)),
            Err(failure) => Err(failure.after(progress.outcome)),
        }
    }

    fn is_due(&self, token: &Object) -> bool {
        let Some(age) = self.older_than else {
            return true;
        };
        let made = token.text("CreateTime").parse::<Timestamp>();
        let due = made.and_then(|made| made.to_zoned(TimeZone::UTC).checked_add(age));
        due.is_ok_and(|due| due.timestamp() <= Timestamp::now())
    }
}

impl Progress<'_> {
    async fn finish(&mut self) -> Result<()> {
        let (mut token, mut old) = self.locate().await?;
        let is_starting = old.is_none() && self.rotation.is_due(&token);
        let is_own = self.is_callers(old.as_ref().unwrap_or(&token)).await?;
        if is_own && self.file.is_none() && (is_starting || old.is_some()) {
            return Err(Failure::new(
                "this is the task's own token, and nothing would keep its successor",
            )
            .remedy("give `save_to`"));
        }
        if is_starting {
            let new = self.make_successor(&token).await?;
            old = Some(std::mem::replace(&mut token, new));
        }
        let is_new_to_holder = self.deliver(&token, old.as_ref()).await? || is_starting;
        let revokes = old.is_some() && !(self.rotation.has_grace && is_new_to_holder);
        if let Some(old) = old.as_ref().filter(|_| revokes) {
            self.revoke(old, is_own.then(|| secret_of(&token))).await?;
        }
        let (accessor, previous) = (TOKEN.id_of(&token), old.as_ref().map(|it| TOKEN.id_of(it)));
        let state = match previous {
            Some(previous) if revokes => format!("replaces {previous}, which is revoked"),
            Some(previous) => format!("replaces {previous}, which works until the next run"),
            None => "is not due".to_owned(),
        };
        let summary = format!(
            "token {accessor} (secret {}) {state}",
            token.text("SecretID")
        );
        let outcome = std::mem::take(&mut self.outcome).summary(summary);
        self.outcome = outcome
            .with("previous", previous)
            .with("revoked", revokes)
            .with("token", token.clone());
        Ok(())
    }

    /// The newest token of the subject's line, and the one before it if that still exists.
    async fn locate(&self) -> Result<(Object, Option<Object>)> {
        let reader = &self.connection.reading.reader;
        let all = reader.find(&TOKEN, &Query::all()).await?;
        let start = self.named(&all).await?;
        let next = successor_accessor(TOKEN.id_of(&start));
        let (token, old) = match all.iter().find(|it| TOKEN.id_of(it) == next) {
            Some(next) if is_successor(next, &start) => (next, Some(&start)),
            Some(_) => {
                return Err(Failure::new(format!(
                    "the token was made again after {next} replaced it"
                ))
                .remedy("remove one of the two, and manage a rotated token by its `description`"));
            }
            None => (&start, all.iter().find(|old| is_successor(&start, old))),
        };
        let old = match old {
            Some(old) => reader.get(&TOKEN, TOKEN.id_of(old)).await?,
            None => None,
        };
        Ok((whole(token, reader).await?, old))
    }

    async fn named(&self, all: &[Object]) -> Result<Object> {
        let found = match self.rotation.subject {
            Subject::Accessor(accessor) => {
                let by_accessor: HashMap<_, _> = all
                    .iter()
                    .map(|it| (TOKEN.id_of(it).to_lowercase(), it))
                    .collect();
                let line = std::iter::successors(Some(accessor.to_lowercase()), |it| {
                    Some(successor_accessor(it))
                });
                line.take(MOST_ROTATIONS)
                    .find_map(|it| by_accessor.get(&it).copied())
                    .cloned()
            }
            Subject::Description(description) => described(description, all)?.cloned(),
            Subject::Saved => match self.file.as_ref().and_then(TokenFile::held) {
                Some(secret) => {
                    let query = Query::all().with("SecretID", secret.expose());
                    self.connection
                        .reading
                        .reader
                        .find(&TOKEN, &query)
                        .await?
                        .pop()
                }
                None => None,
            },
        };
        let token = found.ok_or_else(|| {
            Failure::new("there is no such token to rotate")
                .remedy("check `description`, `accessor_id` or the content of `save_to`")
        })?;
        if is_built_in(TOKEN.id_of(&token)) || is_from_login(&token) || token.get("Legacy") == true
        {
            return Err(Failure::new(
                "the anonymous token, a legacy token and a login's token have no successor",
            ));
        }
        Ok(token)
    }

    async fn is_callers(&self, token: &Object) -> Result<bool> {
        let client = &self.connection.client;
        if let Some(secret) = client.token() {
            return Ok(*secret == secret_of(token));
        }
        let own = client.find(&TOKEN, &Request::to("acl/token/self")).await?;
        Ok(own.is_some_and(|own| TOKEN.id_of(&own) == TOKEN.id_of(token)))
    }

    async fn make_successor(&mut self, old: &Object) -> Result<Object> {
        let wanted = successor(old);
        let change = Change::create(&TOKEN, wanted.clone());
        match self.connection.reconciler.write_one(change).await {
            Ok(made) => {
                self.note_change(format!("+{}", made.id()));
                Ok(made.after.unwrap_or_default())
            }
            Err(fault) if fault.kind == RequestErrorKind::Conflict => {
                whole(&wanted, &self.connection.reading.reader).await
            }
            Err(fault) => Err(fault.failure.during("making the successor")),
        }
    }

    /// Puts the secret where it is used. Says whether it was not there yet.
    async fn deliver(&mut self, token: &Object, old: Option<&Object>) -> Result<bool> {
        let secret = secret_of(token);
        let mut is_new = false;
        if old.is_some() && !self.context.is_check() {
            await_replication(&secret, &self.connection.client).await?;
        }
        if let Some(file) = &mut self.file {
            is_new = file.held() != Some(&secret);
            let saved = file.save(&secret, old.map(secret_of).as_ref(), self.context)?;
            self.absorb(saved);
        }
        if let Some(slot) = self.rotation.slot.filter(|_| old.is_some()) {
            let set = set_slot(slot, Some(&secret), None, &self.connection).await?;
            // With a warning, the slot could not be read, and is set on every run.
            is_new |= set.is_changed() && set.warnings.is_empty();
            if set.is_changed() && !self.context.is_check() {
                tokio::time::sleep(DRAIN).await;
            }
            self.absorb(set);
        }
        Ok(is_new)
    }

    /// A token cannot remove itself, so for the task's own the successor does.
    async fn revoke(&mut self, old: &Object, as_successor: Option<Secret>) -> Result<()> {
        if let Some(secret) = as_successor.filter(|_| !self.context.is_check()) {
            self.connection = Connection::through(self.connection.client.acting_as(secret)).await?;
        }
        let change = Change::delete(&TOKEN, old.clone());
        let removed = self.connection.reconciler.write_one(change).await;
        removed.map_err(|fault| {
            fault
                .failure
                .during("the successor is in place, but the old token still works")
        })?;
        self.note_change(format!("-{}", TOKEN.id_of(old)));
        Ok(())
    }

    fn note_change(&mut self, line: String) {
        let (subject, lines) = ("token".to_owned(), vec![line]);
        self.absorb(Outcome::changed().diff(Diff::Lines { subject, lines }));
    }

    fn absorb(&mut self, step: Outcome) {
        if step.is_changed() {
            self.outcome.status = Status::Changed;
        }
        self.outcome.warnings.extend(step.warnings);
        self.outcome.diffs.extend(step.diffs);
    }
}

/// The one token with this description, leaving aside any that it is replacing.
fn described<'a>(description: &str, all: &'a [Object]) -> Result<Option<&'a Object>> {
    let named = Vec::from_iter(
        all.iter()
            .filter(|it| it.text("Description") == description && !is_from_login(it)),
    );
    let mut newest = named
        .iter()
        .filter(|old| !named.iter().any(|new| is_successor(new, old)));
    match (newest.next(), newest.next()) {
        (Some(first), Some(second)) => {
            let (first, second) = (TOKEN.id_of(first), TOKEN.id_of(second));
            Err(Failure::new(format!(
                "several match ({first}, {second}), so `accessor_id` is needed"
            )))
        }
        (found, _) => Ok(found.copied()),
    }
}

/// A list has no secrets.
async fn whole(listed: &Object, reader: &Reader) -> Result<Object> {
    let token = reader.get(&TOKEN, TOKEN.id_of(listed)).await?;
    let token = token.ok_or_else(|| Failure::new("the token was removed just now"))?;
    if token.text("SecretID") == HIDDEN {
        return Err(Failure::new("the task's token may not see secrets")
            .remedy("give a `token` with `acl:write`"));
    }
    Ok(token)
}

async fn await_replication(secret: &Secret, client: &Client) -> Result<()> {
    let mut backoff = Backoff::default();
    while client.token_with(secret).await?.is_none() {
        if backoff.elapsed() > REPLICATION_PATIENCE {
            return Err(Failure::new(
                "the successor does not work at this agent yet, so the old token stays",
            )
            .remedy("check the datacenter's ACL replication, and run again"));
        }
        let _shown = client
            .context()
            .waiting("waiting for the new token to be replicated");
        backoff.pause().await;
    }
    Ok(())
}

fn secret_of(token: &Object) -> Secret {
    Secret::new(token.text("SecretID"))
}
