//! Makes one change to an ACL object, and settles lost answers and races.
//!
//! Consul takes any number of tokens under one description, and of rules that are alike. So a run
//! looks again after it has made one, and withdraws its own if another is older.

use std::sync::Arc;

use gatewright_api::http::{Duplicate, Repeat, RequestError, RequestErrorKind, write_once};
use gatewright_api::store::{Change, Kind, Object, Query, Reader, Written};
use gatewright_api::{Failure, Outcome, Secret};
use reqwest::Method;
use uuid::Uuid;

use super::client::{Client, Request};
use super::token_lock::TokenLock;
use super::{Cluster, lockout};
use crate::acl::{body, marked_accessor};
use crate::kinds::{BINDING_RULE, OPTIONS, TOKEN};

/// A creation or an update.
struct Put<'a> {
    cluster: &'a Cluster,
    home: Client,
    change: &'a Change,
    body: Object,
}

impl Cluster {
    pub(super) async fn write_acl(&self, change: &Change) -> Written {
        lockout::refuse(change, &self.client, &Reader::new(Arc::new(self.clone()))).await?;
        let is_local = change.get("Local") == true;
        let home = self.client.home_of(change.kind, is_local).await?;
        let Some(after) = &change.after else {
            return home.delete(change.kind, change.id()).await.map(|()| None);
        };
        let mut put = Put {
            cluster: self,
            home,
            change,
            body: body(after),
        };
        if change.before.is_some() {
            put.body.0.shift_remove("SecretID");
            put.send().await.map(Some)
        } else if *change.kind == TOKEN {
            put.create_token().await.map(Some)
        } else {
            put.keep_if_first(put.send().await?).await.map(Some)
        }
    }
}

impl Client {
    /// A removal is the same however often it is made.
    pub(super) async fn delete(&self, kind: &Kind, id: &str) -> Result<(), RequestError> {
        let request = Request::below(kind.path, id)?;
        let reply = self.send(Method::DELETE, &request, Repeat::Safe).await?;
        // Newer servers say this also to a caller who was revoked a moment ago.
        if reply.says("annot find") {
            return self.require_known_caller(&BINDING_RULE).await;
        }
        reply.success().map(drop)
    }
}

impl Put<'_> {
    /// With an accessor and a secret of our own, a request that is sent twice writes one token.
    async fn create_token(mut self) -> Result<Object, RequestError> {
        let (has_accessor, has_secret) = (self.body.has("AccessorID"), self.body.has("SecretID"));
        if !has_accessor {
            let marked = self.description().map(marked_accessor);
            let accessor = marked.unwrap_or_else(|| Uuid::new_v4().to_string());
            self.body.set("AccessorID", accessor);
        }
        if !has_secret {
            let secret = Uuid::new_v4().to_string();
            self.home.context().run.secrets.conceal(&secret);
            self.body.set("SecretID", secret);
        }
        if has_secret || !has_accessor {
            return self.keep_if_first(self.send().await?).await;
        }
        let lock = TokenLock::acquire(self.change.id(), &self.cluster.client).await?;
        let made = self.send().await;
        let released = lock.release().await;
        let made = made?;
        released.map(|()| made).map_err(after_change)
    }

    /// The description of a new token that nothing else identifies.
    fn description(&self) -> Option<&str> {
        let has_id = !self.change.id().is_empty() || !self.change.text("SecretID").is_empty();
        let description = self.change.text("Description");
        (*self.change.kind == TOKEN && !has_id && !description.is_empty()).then_some(description)
    }

    async fn send(&self) -> Result<Object, RequestError> {
        // A rule has no key that would stop a first request, if that is still on its way.
        let duplicate = if *self.change.kind == BINDING_RULE && self.change.before.is_none() {
            Duplicate::Accepted
        } else {
            Duplicate::Refused
        };
        let context = self.home.context();
        let send = || write_once(context, duplicate, || self.send_once(), || self.effect());
        if *self.change.kind != TOKEN {
            return send().await;
        }
        let directory = self.cluster.directories.of(&self.home);
        let _writing = directory.writing().await;
        send().await.inspect(|token| directory.note(token))
    }

    async fn send_once(&self) -> Result<Object, RequestError> {
        let request = match self.change.before {
            Some(_) => Request::below(self.change.kind.path, self.change.id())?,
            None => Request::to(self.change.kind.path),
        };
        let request = request.json(&self.body.clone().into());
        let reply = self.home.put(&request, Repeat::Unsafe).await?;
        // These words are a refusal too, if the object is as it was.
        if reply.may_be_conflict() && self.current().await? != self.change.before {
            return Err(RequestError::new(
                RequestErrorKind::Conflict,
                reply.refusal(),
            ));
        }
        let reply = reply.success()?;
        let object = self.home.object(&reply);
        object.map_err(|fault| RequestError::new(RequestErrorKind::Unconfirmed, fault.failure))
    }

    /// The object, if the write has brought it about.
    async fn effect(&self) -> Result<Option<Object>, RequestError> {
        let current = self.current().await?;
        if current == self.change.before {
            return Ok(None);
        }
        let secret = self.body.0.get("SecretID").cloned();
        let sent = self.change.differences().with("SecretID", secret);
        let ours = current.filter(|now| matches(self.change.kind, now, &sent));
        ours.map(Some).ok_or_else(overtaken)
    }

    /// What is now in the place of the object.
    async fn current(&self) -> Result<Option<Object>, RequestError> {
        let (kind, secret) = (self.change.kind, self.change.text("SecretID"));
        let is_local = self.change.get("Local") == true;
        let client = self.cluster.client.clone().wanting_local_token(is_local);
        if self.change.id().is_empty() && !secret.is_empty() {
            client.token_anywhere(&Secret::new(secret)).await
        } else if self.body.has(kind.id) {
            client.read(kind, kind.id, kind.id_of(&self.body)).await
        } else if *kind == BINDING_RULE {
            let rules = self.rival_rules().await?.into_iter();
            Ok(rules.max_by_key(|rule| rule.number("CreateIndex")))
        } else {
            client.read(kind, "Name", self.body.text("Name")).await
        }
    }

    /// Gives what we have just made, unless another controller's stands.
    async fn keep_if_first(&self, ours: Object) -> Result<Object, RequestError> {
        let kind = self.change.kind;
        let rivals = if let Some(description) = self.description() {
            self.rival_tokens(description, &ours).await
        } else if *kind == BINDING_RULE {
            self.rival_rules().await
        } else if *kind == TOKEN && !self.change.id().is_empty() {
            let filed = self.current().await.map_err(after_change)?;
            let is_filed = filed.is_none_or(|it| it.get("SecretID") == ours.get("SecretID"));
            return is_filed.then_some(ours).ok_or_else(overtaken);
        } else {
            return Ok(ours);
        };
        let is_older = |rival: &Object| rival.number("CreateIndex") < ours.number("CreateIndex");
        if !rivals.map_err(after_change)?.iter().any(is_older) {
            return Ok(ours);
        }
        let withdrawn = self.home.delete(kind, kind.id_of(&ours)).await;
        Err(withdrawn.map_or_else(after_change, |()| overtaken()))
    }

    /// The other tokens that had this description when ours was made.
    async fn rival_tokens(
        &self,
        description: &str,
        ours: &Object,
    ) -> Result<Vec<Object>, RequestError> {
        let (home, made) = (&self.home, ours.number("CreateIndex"));
        let directory = self.cluster.directories.of(home);
        let mut accessors = directory.accessors(description, made, home).await?;
        accessors.remove(TOKEN.id_of(ours));
        let mut tokens = Vec::new();
        for accessor in accessors {
            tokens.extend(home.token_here(&accessor).await?);
        }
        tokens.retain(|token| token.text("Description") == description);
        Ok(tokens)
    }

    /// The rules with the new one's name or, if it has none, with its values.
    async fn rival_rules(&self) -> Result<Vec<Object>, RequestError> {
        let query = Query::all().with("AuthMethod", self.change.text("AuthMethod"));
        let mut rules = self.cluster.find_acl(&BINDING_RULE, &query).await?;
        match self.change.get(OPTIONS)["prefix"].as_str() {
            Some(prefix) => rules.retain(|rule| rule.text("Description").starts_with(prefix)),
            None => rules.retain(|rule| matches(&BINDING_RULE, rule, &self.change.differences())),
        }
        Ok(rules)
    }
}

fn matches(kind: &'static Kind, object: &Object, sent: &Object) -> bool {
    let declared = kind.fields.iter().filter(|it| it.name != "ExpirationTTL");
    let mut names = declared.map(|it| it.name).filter(|name| sent.has(name));
    names.all(|name| kind.is_same(name, object.get(name), sent.get(name)))
}

fn overtaken() -> RequestError {
    let failure = Failure::new("something else changed it first");
    RequestError::new(RequestErrorKind::Conflict, failure)
}

pub(super) fn after_change(fault: RequestError) -> RequestError {
    fault.failure.after(Outcome::changed()).into()
}
