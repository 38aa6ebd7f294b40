//! Finds policies, roles, tokens, auth methods and binding rules.

use std::collections::HashSet;

use futures_util::{StreamExt, TryStreamExt, stream};
use gatewright_api::http::{REQUESTS_AT_ONCE, RequestError};
use gatewright_api::store::{Kind, Object, Query};
use gatewright_api::{Failure, Secret};
use parking_lot::Mutex;

use super::client::{Client, Request};
use super::{Cluster, option};
use crate::acl::{grants, is_from_login, is_uuid};
use crate::kinds::{AUTH_METHOD, BINDING_RULE, POLICY, TOKEN, list_path};

/// An option: a write follows that fails by itself if "not found" was wrong.
pub(crate) const BEFORE_CREATION: &str = "before_creation";
/// An option: only a local token is wanted.
pub(crate) const LOCAL_ONLY: &str = "local_only";

/// The callers that a check run has seen the cluster accept, with their agents.
#[derive(Default)]
struct KnownCallers(Mutex<HashSet<(String, Option<Secret>)>>);

/// One query, on the way to its answer.
struct Search<'a> {
    cluster: &'a Cluster,
    client: Client,
    kind: &'static Kind,
    is_before_creation: bool,
}

impl Cluster {
    /// At least the objects that the query admits.
    pub(super) async fn find_acl(
        &self,
        kind: &'static Kind,
        query: &Query,
    ) -> Result<Vec<Object>, RequestError> {
        let search = Search {
            cluster: self,
            client: self
                .client
                .clone()
                .wanting_local_token(option(query, LOCAL_ONLY).is_some()),
            kind,
            // The creation of an auth method would overwrite one.
            is_before_creation: option(query, BEFORE_CREATION).is_some() && *kind != AUTH_METHOD,
        };
        let indexed: &[_] = if *kind == TOKEN {
            &["AccessorID", "SecretID", "Description"]
        } else if *kind == BINDING_RULE {
            &["ID", "AuthMethod"]
        } else {
            &[kind.id, "Name"]
        };
        let Some((field, values)) = indexed.iter().find_map(|it| Some((*it, query.values(it)?)))
        else {
            return search.all().await;
        };
        let mut found = Vec::new();
        for value in values {
            found.extend(search.by(field, value).await?);
        }
        Ok(found)
    }
}

impl Search<'_> {
    async fn all(&self) -> Result<Vec<Object>, RequestError> {
        let listed = self.client.list_all(self.kind).await?;
        let reads = stream::iter(listed).map(|listed| self.whole(listed));
        let found: Vec<_> = reads.buffered(REQUESTS_AT_ONCE).try_collect().await?;
        Ok(found.into_iter().flatten().collect())
    }

    /// The lists leave out a policy's rules, a legacy token's, and an auth method's configuration.
    async fn whole(&self, listed: Object) -> Result<Option<Object>, RequestError> {
        if ![&POLICY, &AUTH_METHOD].contains(&self.kind) && listed.get("Legacy") != true {
            return Ok(Some(listed));
        }
        let read = self.by(self.kind.id, self.kind.id_of(&listed)).await?.pop();
        Ok(read.map(|it| it.with("Legacy", listed.0.get("Legacy").cloned())))
    }

    async fn by(&self, field: &str, value: &str) -> Result<Vec<Object>, RequestError> {
        let found = match field {
            "Description" => return self.tokens_described(value).await,
            "AuthMethod" => {
                let request = Request::to(&list_path(self.kind)).query("authmethod", Some(value));
                return self.client.list(&request).await;
            }
            "SecretID" => self.token_with(value).await?,
            _ => self.client.read(self.kind, field, value).await?,
        };
        if found.is_some() || self.confirm_absence(field, value).await? {
            return Ok(Vec::from_iter(found));
        }
        // A rival may have made it just now.
        if let Some(found) = self.client.read(self.kind, field, value).await? {
            return Ok(vec![found]);
        }
        let failure = Failure::new("it is listed, but the answer to reading it is 404");
        Err(failure.remedy("check any gateway before Consul").into())
    }

    async fn token_with(&self, secret: &str) -> Result<Option<Object>, RequestError> {
        let Some(own) = self.client.token_anywhere(&Secret::new(secret)).await? else {
            return Ok(None);
        };
        // Read again as the task's caller, whose own token must be good too.
        let accessor = TOKEN.id_of(&own);
        let token = self.client.read(&TOKEN, TOKEN.id, accessor).await?;
        Ok(token.map(|token| token.with("SecretID", Some(secret))))
    }

    async fn tokens_described(&self, description: &str) -> Result<Vec<Object>, RequestError> {
        let mut found = Vec::new();
        for home in self.client.homes(&TOKEN).await? {
            let directory = self.cluster.directories.of(&home);
            let (tokens, has_unreadable) = match &self.cluster.refreshed_for_loop {
                Some(refreshed) => {
                    directory
                        .search_in_loop(description, &home, refreshed)
                        .await?
                }
                None => directory.search(description, &home).await?,
            };
            if has_unreadable && !self.is_before_creation {
                require_revocable(description, &home).await?;
            }
            found.extend(tokens);
        }
        Ok(found)
    }

    /// "Not found" is also the answer to an unknown caller, and for some kinds it is a bare 404, as
    /// a gateway may give too. A list tells which it was.
    async fn confirm_absence(&self, field: &str, value: &str) -> Result<bool, RequestError> {
        let (client, kind) = (&self.client, self.kind);
        if self.is_before_creation {
            let known = client.context().run.shared::<KnownCallers>();
            let caller = (client.key(), client.token().cloned());
            if client.context().is_check() && !known.0.lock().contains(&caller) {
                client.require_known_caller(kind).await?;
                known.0.lock().insert(caller);
            }
            return Ok(true);
        }
        if [&POLICY, &TOKEN].contains(&kind) {
            return client.require_known_caller(kind).await.map(|()| true);
        }
        let listed = client.list_all(kind).await?;
        Ok(!listed
            .iter()
            .any(|it| it.text(field).eq_ignore_ascii_case(value)))
    }
}

impl Client {
    /// The object with this ID or name, or `None` also for a caller that the cluster does not know.
    pub(super) async fn read(
        &self,
        kind: &Kind,
        field: &str,
        value: &str,
    ) -> Result<Option<Object>, RequestError> {
        let request = if field != kind.id {
            Request::below(&format!("{}/name", kind.path), value)?
        } else if *kind == AUTH_METHOD || is_uuid(value) {
            Request::below(kind.path, value)?
        } else {
            return Ok(None);
        };
        self.find(kind, &request).await
    }

    /// Asks for the shortest list.
    pub(super) async fn require_known_caller(&self, kind: &Kind) -> Result<(), RequestError> {
        let homes = self.homes(kind).await?;
        let methods = Request::to(&list_path(&AUTH_METHOD));
        let reply = homes.first().unwrap_or(self).get(&methods).await?;
        reply.success().map(drop)
    }
}

/// After two creations under one accessor and one removal, the other token is listed and works,
/// but no call reaches it.
async fn require_revocable(description: &str, home: &Client) -> Result<(), RequestError> {
    let mut listed = home.list(&Request::to(&list_path(&TOKEN))).await?;
    listed.retain(|token| {
        token.text("Description") == description && home.holds(token) && !is_from_login(token)
    });
    for token in listed.iter().filter(|token| grants::has_rights(token)) {
        let accessor = TOKEN.id_of(token);
        if home.token_here(accessor).await?.is_none() {
            let message = format!(
                "Consul lists token {accessor} and cannot remove it, as two were made under that accessor"
            );
            let remedy = "take its rights away: remove the policies and roles that it links, and make them anew";
            return Err(Failure::new(message).remedy(remedy).into());
        }
    }
    Ok(())
}
