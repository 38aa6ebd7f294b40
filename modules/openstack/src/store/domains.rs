//! A login must not disable its own domain: it could then neither delete nor enable it.

use async_trait::async_trait;
use gatewright_api::store::{Change, Kind, Object, Reader, Written};
use gatewright_api::{Failure, Result};

use super::{Api, Driver};
use crate::tenant::domain::DOMAIN;

pub(crate) struct Domains;

#[async_trait]
impl Driver for Domains {
    fn kind(&self) -> &'static Kind {
        &DOMAIN
    }

    async fn write(&self, api: &Api, change: &Change) -> Written {
        refuse_lockout(api, change)?;
        // Keystone deletes only a disabled domain. A task plans that step, and an undo does not.
        let is_enabled = |_: &&Object| change.after.is_none() && change.get("enabled") == true;
        if let Some(domain) = change.before.as_ref().filter(is_enabled) {
            let disabled = domain.clone().with("enabled", Some(false));
            api.send(&Change::update(&DOMAIN, domain.clone(), disabled))
                .await?;
        }
        api.send(change).await
    }

    async fn predict(&self, api: &Api, change: &mut Change, _: &Reader) -> Result<Vec<Change>> {
        refuse_lockout(api, change).map(|()| Vec::new())
    }
}

fn refuse_lockout(api: &Api, change: &Change) -> Result<()> {
    let token = &api.cloud.token.details;
    let own = [
        &token["domain"],
        &token["project"]["domain"],
        &token["user"]["domain"],
    ];
    let is_disabled = change.get("enabled") == false || change.after.is_none();
    if is_disabled && own.iter().any(|domain| domain["id"] == change.id()) {
        let failure = Failure::new("this login is in that domain, and would lock itself out");
        return Err(failure.remedy("use an admin whose user and project are in another domain"));
    }
    Ok(())
}
