//! Application credentials lie below their user, and Keystone tells a secret only once.

use async_trait::async_trait;
use gatewright_api::http::{RequestError, RequestErrorKind};
use gatewright_api::store::{Change, Kind, Object, OnFailure, Operation, Query, Reader, Written};
use gatewright_api::{Failure, Result};
use serde_json::{Value as Json, json};
use uuid::Uuid;

use super::{Api, Driver, write_each};
use crate::tenant::application_credential::APPLICATION_CREDENTIAL;

const KIND: &Kind = &APPLICATION_CREDENTIAL;

pub(crate) struct Credentials;

#[async_trait]
impl Driver for Credentials {
    fn kind(&self) -> &'static Kind {
        KIND
    }

    async fn find(&self, api: &Api, query: &Query) -> Result<Vec<Object>, RequestError> {
        let own = [api.cloud.token.user_id().to_owned()];
        // Older servers leave the user out of their replies.
        let mut of_any_user = query.clone();
        of_any_user.filters.retain(|(field, _)| field != "user_id");
        let mut found = Vec::new();
        for user in query.values("user_id").unwrap_or(&own) {
            let listed = api
                .list_at(KIND, &["users", user, KIND.path], &of_any_user)
                .await?;
            found.extend(
                listed
                    .into_iter()
                    .map(|it| it.with("user_id", Some(user.as_str()))),
            );
        }
        Ok(found)
    }

    async fn write(&self, api: &Api, change: &Change) -> Written {
        let user = change.text("user_id");
        let collection = ["users", user, KIND.path];
        if change.operation() != Operation::Create {
            return api.send_at(change, &collection).await;
        }
        // A secret of Keystone's choosing would be lost with a lost answer.
        let secret = change
            .get("secret")
            .as_str()
            .map_or_else(new_secret, str::to_owned);
        api.context.run.secrets.conceal(&secret);
        let mut fields = change.differences().with("secret", Some(secret.as_str()));
        fields.0.shift_remove("user_id");
        if let Some(Json::Array(roles)) = fields.0.get_mut("roles") {
            // Keystone takes a role's ID or its name, and refuses both.
            for role in roles.iter_mut().filter(|role| role["id"].is_string()) {
                *role = json!({ "id": role["id"] });
            }
        }
        let made = api.create(KIND, &collection, &fields).await?;
        // It was found after a lost answer, and so may be another run's.
        if !made.has("secret")
            && !api
                .cloud
                .accepts_credential(made.text("id"), &secret)
                .await?
        {
            let failure = Failure::new("another run has just made a credential of the same name");
            return Err(RequestError::new(RequestErrorKind::Conflict, failure));
        }
        Ok(Some(
            made.with("user_id", Some(user))
                .with("secret", Some(secret)),
        ))
    }

    /// Keystone can neither rename a credential nor hold two of one name, so a replacement must
    /// delete first.
    async fn write_all(&self, api: &Api, changes: &[Change], stop: OnFailure) -> Vec<Written> {
        let (old, new) = match changes {
            [old, new] if old.after.is_none() && new.before.is_none() => (old, new),
            _ => return write_each(changes, stop, |change| self.write(api, change)).await,
        };
        let _hold = api.context.run.hold_signals().await;
        if let Err(error) = self.try_out(api, old, new).await {
            let error =
                error.map(|failure| failure.during("it is kept, as its successor cannot be made"));
            return vec![Err(error); 2];
        }
        match self.write(api, old).await {
            Ok(deleted) => vec![Ok(deleted), self.write(api, new).await],
            failed => vec![failed; 2],
        }
    }

    async fn predict(&self, api: &Api, change: &mut Change, _: &Reader) -> Result<Vec<Change>> {
        if let Some(new) = &mut change.after {
            new.set("project_id", api.cloud.token.project_id());
            if new.list("roles").is_empty() {
                new.set("roles", api.cloud.token.details["roles"].clone());
            }
            if !new.has("secret") {
                new.set("secret", "not made yet");
            }
        }
        Ok(Vec::new())
    }
}

impl Credentials {
    /// Makes the successor under another name, with a secret that nobody learns, and deletes it.
    async fn try_out(&self, api: &Api, old: &Change, new: &Change) -> Result<(), RequestError> {
        if api.cloud.token.details[KIND.name]["id"] == old.id() {
            let failure = Failure::new("the task logs in with this credential");
            return Err(failure
                .remedy("log in with the user's password to replace it")
                .into());
        }
        let mut trial = new.differences();
        trial.set("name", format!("gatewright-trial-{}", Uuid::new_v4()));
        trial.set("secret", new_secret());
        if let Some(made) = self.write(api, &Change::create(KIND, trial)).await? {
            self.write(api, &Change::delete(KIND, made)).await?;
        }
        Ok(())
    }
}

/// 244 random bits, within the 72 characters that Keystone's hash reads.
fn new_secret() -> String {
    format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())
}
