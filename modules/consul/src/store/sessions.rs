//! Sessions.

use gatewright_api::http::{Repeat, RequestError};
use gatewright_api::store::{Change, Object, Query, Written};

use super::Cluster;
use super::client::Request;
use crate::acl::body;

impl Cluster {
    pub(super) async fn find_sessions(&self, query: &Query) -> Result<Vec<Object>, RequestError> {
        let request = match (query.value("ID"), query.value("Node")) {
            (Some(id), _) => Request::below("session/info", id)?,
            (None, Some(node)) => Request::below("session/node", node)?,
            (None, None) => Request::to("session/list"),
        };
        let datacenter = query.value("Datacenter").unwrap_or_default();
        let mut sessions = self.client.list(&request.datacenter(datacenter)).await?;
        sessions.retain(|it| {
            query
                .value("Name")
                .is_none_or(|name| it.text("Name") == name)
        });
        for session in sessions.iter_mut().filter(|_| !datacenter.is_empty()) {
            session.set("Datacenter", datacenter);
        }
        Ok(sessions)
    }

    pub(super) async fn write_session(&self, change: &Change) -> Written {
        let datacenter = change.text("Datacenter");
        let Some(after) = &change.after else {
            let request = Request::below("session/destroy", change.id())?.datacenter(datacenter);
            self.client.put(&request, Repeat::Safe).await?.success()?;
            return Ok(None);
        };
        // No checks and the default check are two things.
        let mut body = body(after).with("Checks", after.0.get("Checks").cloned());
        body.0.shift_remove("Datacenter");
        body.set("LockDelay", format!("{}ns", after.number("LockDelay")));
        let request = Request::to("session/create")
            .datacenter(datacenter)
            .json(&body.into());
        // Never sent twice: the server chooses the ID, so nothing tells our session from another's.
        match self.client.put(&request, Repeat::Unsafe).await {
            Ok(reply) => Ok(Some(
                after
                    .clone()
                    .with("ID", Some(reply.json::<Object>()?.text("ID"))),
            )),
            Err(fault) if fault.may_have_acted() => Err(fault.map(|failure| {
                failure
                    .during("it is not known whether the session was made")
                    .remedy("`state: list` shows it if it was; it holds no lock")
            })),
            Err(fault) => Err(fault),
        }
    }
}
