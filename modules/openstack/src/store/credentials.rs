//! Application credentials lie below their user, and Keystone tells a secret only once.

use async_trait::async_trait;
use gatewright_api::http::{RequestError, RequestErrorKind};
use gatewright_api::store::{Change, Kind, Object, Operation, Query, Reader, Written};
use gatewright_api::{Failure, Result};
use serde_json::{Value as Json, json};
use uuid::Uuid;

use super::{Api, Driver};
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

/// 244 random bits, within the 72 characters that Keystone's hash reads.
fn new_secret() -> String {
    format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())
}
