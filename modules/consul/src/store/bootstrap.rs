//! The bootstrap's writes. `crate::bootstrap` decides when to make them, and to make them again.

use gatewright_api::http::{Repeat, RequestError, RequestErrorKind};
use gatewright_api::store::{Change, Object, Written};
use gatewright_api::{Failure, Secret};
use reqwest::Method;
use serde_json::json;
use uuid::Uuid;

use super::Cluster;
use super::client::Request;
use crate::acl::GLOBAL_MANAGEMENT;
use crate::kinds::{BOOTSTRAP, TOKEN};

impl Cluster {
    pub(super) async fn write_bootstrap(&self, change: &Change) -> Written {
        match (&change.before, &change.after) {
            (None, Some(wanted)) => self.call(wanted).await.map(Some),
            (Some(issued), Some(wanted)) => self
                .exchange(issued, wanted.text("SecretID"))
                .await
                .map(Some),
            (_, None) => Err(Failure::new("a bootstrap cannot be taken back").into()),
        }
    }

    /// The one-time call, sent once. A bootstrap that is used up is a conflict.
    async fn call(&self, wanted: &Object) -> Result<Object, RequestError> {
        let body = Object::default().with("BootstrapSecret", wanted.0.get("SecretID").cloned());
        let request = Request::to(BOOTSTRAP.path).json(&body.into());
        let reply = self.client.send_once(Method::PUT, &request).await?;
        if reply.says("no longer allowed") || reply.says("Invalid bootstrap reset index") {
            return Err(RequestError::new(
                RequestErrorKind::Conflict,
                reply.refusal(),
            ));
        }
        let token = self.client.object(&reply.success()?).ok();
        let mut token = token
            .filter(|it| !it.text("SecretID").is_empty())
            .ok_or_else(|| {
                RequestError::new(
                    RequestErrorKind::Unconfirmed,
                    Failure::new("the reply holds no token"),
                )
            })?;
        // It is the secret again.
        token.0.shift_remove("ID");
        Ok(token)
    }

    /// Makes a copy of `issued` that has `secret`, and removes `issued`. Consul files tokens by
    /// secret, so this ends the same however often it is begun.
    async fn exchange(&self, issued: &Object, secret: &str) -> Result<Object, RequestError> {
        let copy = match self.client.token_with(&Secret::new(secret)).await? {
            Some(copy) => copy,
            None => {
                let issuer = self.client.acting_as(Secret::new(issued.text("SecretID")));
                let request = Request::to(TOKEN.path).json(&json!({
                    "AccessorID": Uuid::new_v4().to_string(),
                    "SecretID": secret,
                    "Description": issued.text("Description"),
                    "Policies": [{ "ID": GLOBAL_MANAGEMENT }],
                }));
                issuer.object(&issuer.put(&request, Repeat::Unsafe).await?)?
            }
        };
        // A token cannot remove itself.
        let successor = self.client.acting_as(Secret::new(secret));
        successor.delete(&TOKEN, TOKEN.id_of(issued)).await?;
        Ok(copy)
    }
}
