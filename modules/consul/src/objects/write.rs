//! Makes one change, and finds out what became of it when the answer does not say.

use gatewright_api::{Applied, Context, Failure, Outcome, Resource, Result};

use super::Managed;
use super::locator::Found;
use crate::acl::{Change, Kind, Object};
use crate::client::{ATTEMPTS, Cause, Miss, Reader, Reply, Request};

/// Why a write may not have done its work.
enum Doubt {
    /// The server said no, in words that a rival's change would explain.
    Conflict(Failure),
    /// The server, or something in front of it, said no, but that may have been after the fact.
    Error(Failure),
    Lost(Failure),
}

impl Managed {
    pub(super) async fn write(
        &self,
        change: &Change,
        before: &Found,
        context: &Context,
    ) -> Result<Applied<Found>> {
        let mut change = change.clone();
        let lock = self.guard_token_creation(&mut change, context).await?;
        let applied = self.write_once(&change, before, context).await;
        let Some(lock) = lock else {
            return applied;
        };
        let released = lock.release(context).await;
        let applied = applied?;
        let done = Outcome::changed_if(matches!(applied, Applied::Done(_)));
        released
            .map(|()| applied)
            .map_err(|failure| failure.after(done))
    }

    async fn write_once(
        &self,
        change: &Change,
        before: &Found,
        context: &Context,
    ) -> Result<Applied<Found>> {
        let subject = before.object.as_ref().unwrap_or(&self.wanted.fields);
        let home = self.view.reader.home_of(self.wanted.kind, subject).await?;
        // A rule has no key that would stop a first request, if that is still on its way.
        let is_repeatable =
            self.wanted.kind != Kind::BindingRule || !matches!(change, Change::Create(_));
        let mut attempts = 1;
        loop {
            let doubt = match self.send_and_note(change, &home, context).await? {
                Ok(None) => return Ok(Applied::Done(self.pretend(change, before.clone()))),
                Ok(Some(object)) => return self.accept(change, object, &home, context).await,
                Err(doubt) => doubt,
            };
            let (Doubt::Conflict(failure) | Doubt::Error(failure) | Doubt::Lost(failure)) = &doubt;
            let now = match (self.read(context).await, &doubt) {
                (Ok(now), _) => now,
                // A conflict is no fault by itself, so what stopped the read is the cause.
                (Err(cause), Doubt::Conflict(_)) => return Err(cause),
                (Err(_), _) => return Err(failure.clone()),
            };
            if now != *before {
                let may_be_ours = attempts > 1 || !matches!(doubt, Doubt::Conflict(_));
                return Ok(match may_be_ours && self.plan(&now)?.is_empty() {
                    true => Applied::Done(now),
                    false => Applied::Overtaken,
                });
            }
            let may_repeat = matches!(doubt, Doubt::Lost(_)) && is_repeatable;
            if !may_repeat || attempts == ATTEMPTS {
                return Err(failure.clone());
            }
            attempts += 1;
        }
    }

    /// Keeps the list of tokens up to date.
    async fn send_and_note(
        &self,
        change: &Change,
        home: &Reader,
        context: &Context,
    ) -> Result<Result<Option<Object>, Doubt>> {
        if self.wanted.kind != Kind::Token {
            return self.send(change, home, context).await;
        }
        let directory = self.directories.of(home);
        let _writing = directory.writing().await;
        let sent = self.send(change, home, context).await?;
        match &sent {
            Ok(Some(token)) => directory.note(token),
            Ok(None) => {}
            Err(_) => directory.forget(),
        }
        Ok(sent)
    }

    async fn send(
        &self,
        change: &Change,
        home: &Reader,
        context: &Context,
    ) -> Result<Result<Option<Object>, Doubt>> {
        let writer = home.writer(context)?;
        let path = self.wanted.kind.path();
        let sent = match change {
            Change::Create(body) => {
                let request = Request::to(path);
                writer.put(&request.json(&body.clone().into())).await
            }
            Change::Update { id, body } => {
                let request = Request::below(path, id)?;
                writer.put(&request.json(&body.clone().into())).await
            }
            Change::Remove { id } => writer.delete(&Request::below(path, id)?).await,
        };
        let is_removal = matches!(change, Change::Remove { .. });
        Ok(match sent {
            Ok(reply) if is_removal && reply.is_ok() => Ok(None),
            // Newer servers give this 404 also to a caller who was revoked a moment ago.
            Ok(reply) if is_removal && reply.says("annot find") => match self.probe_caller().await?
            {
                denial if denial.status == 403 => return Err(denial.refusal()),
                _ => Ok(None),
            },
            Ok(reply) if reply.is_ok() => {
                let object = self.view.reader.object(&reply);
                object.map(Some).map_err(Doubt::Error)
            }
            Ok(reply) if is_conflict(&reply) => Err(Doubt::Conflict(reply.refusal())),
            Ok(reply) if reply.status >= 500 => Err(Doubt::Error(reply.refusal())),
            Ok(reply) => return Err(reply.refusal()),
            Err(Miss {
                cause: Cause::Lost,
                failure,
            }) => Err(Doubt::Lost(failure)),
            Err(miss) => return Err(miss.failure),
        })
    }

    async fn accept(
        &self,
        change: &Change,
        object: Object,
        home: &Reader,
        context: &Context,
    ) -> Result<Applied<Found>> {
        if let Change::Create(_) = change {
            let won = self.won_race(&object, home, context).await;
            if !won.map_err(|failure| failure.after(Outcome::changed()))? {
                return Ok(Applied::Overtaken);
            }
        }
        Ok(Applied::Done(Found {
            object: Some(object),
            duplicates: Vec::new(),
        }))
    }
}

fn is_conflict(reply: &Reply) -> bool {
    let signs = [
        "already exists",
        "already in use",
        "is immutable",
        "annot find",
    ];
    reply.is_not_found() || signs.iter().any(|sign| reply.says(sign))
}
