//! Intentions. Before Consul 1.9 each has an ID. Later releases address them by their two names.

use gatewright_api::Failure;
use gatewright_api::http::{Duplicate, Repeat, RequestError, RequestErrorKind, write_once};
use gatewright_api::store::{Change, Object, Query, Written, is_blank};
use reqwest::Method;

use super::Cluster;
use super::client::{Client, Request};
use crate::acl::body;
use crate::kinds::INTENTION;

const ARROW: &str = " => ";

impl Cluster {
    pub(super) async fn find_intentions(&self, query: &Query) -> Result<Vec<Object>, RequestError> {
        let home = self.client.home(&INTENTION).await?;
        let by_id = query
            .value(INTENTION.id)
            .and_then(|it| it.split_once(ARROW));
        // The answer for one destination has those for `*` too.
        let named = match query.values("DestinationName") {
            Some([name]) => Some(name.as_str()),
            Some([name, any]) if any == "*" => Some(name.as_str()),
            _ => None,
        };
        if let Some(destination) = by_id.map(|(_, name)| name).or(named) {
            return leading_to(destination, &home).await;
        }
        let reply = home.get(&Request::to(INTENTION.path)).await?;
        if reply.says("Connect must be enabled") {
            return Ok(Vec::new());
        }
        Ok(managed(reply.json::<Option<_>>()?.unwrap_or_default()))
    }

    pub(super) async fn write_intention(&self, change: &Change) -> Written {
        let home = self.client.home(&INTENTION).await?;
        let (source, destination) = (change.text("SourceName"), change.text("DestinationName"));
        let read = || async {
            let mut found = leading_to(destination, &home).await?;
            found.retain(|it| INTENTION.key_of(it) == change.key());
            Ok::<_, RequestError>(found.pop())
        };
        let (method, request) = request_for(change, exact(source, destination), &home).await?;
        let write = || async {
            let reply = home.send(method.clone(), &request, Repeat::Unsafe).await?;
            if reply.says("duplicate intention") || reply.says("non-existent intention") {
                return Err(RequestError::new(
                    RequestErrorKind::Conflict,
                    reply.refusal(),
                ));
            }
            reply.success()?;
            match change.after {
                Some(_) => read().await,
                None => Ok(None),
            }
        };
        let effect = || async {
            let now = read().await?;
            let is_made = match (&now, &change.after) {
                (Some(now), Some(after)) => {
                    let mut names = INTENTION.fields.iter().map(|field| field.name);
                    names.all(|name| INTENTION.is_same(name, now.get(name), after.get(name)))
                }
                (now, after) => now.is_none() && after.is_none(),
            };
            Ok(is_made.then_some(now))
        };
        write_once(home.context(), Duplicate::Refused, write, effect).await
    }
}

fn exact(source: &str, destination: &str) -> Request {
    let request = Request::to("connect/intentions/exact");
    request
        .query("source", Some(source))
        .query("destination", Some(destination))
}

async fn request_for(
    change: &Change,
    exact: Request,
    home: &Client,
) -> Result<(Method, Request), RequestError> {
    // An old server takes `exact` for an ID.
    let is_old = home.get(&exact).await?.says("UUID");
    let request = match &change.before {
        _ if !is_old => exact,
        Some(before) => Request::below(INTENTION.path, before.text("ID"))?,
        None => Request::to(INTENTION.path),
    };
    let Some(after) = &change.after else {
        return Ok((Method::DELETE, request));
    };
    if is_old && !is_blank(after.get("Permissions")) {
        let failure =
            Failure::new("this Consul is too old for `permissions`, and would ignore them");
        return Err(failure
            .remedy("give an `action`, or upgrade to 1.9")
            .parameter("permissions")
            .into());
    }
    let mut body = body(after);
    let servers_own = [INTENTION.id, "ID", "Precedence", "CreatedAt", "UpdatedAt"];
    body.0
        .retain(|field, _| !servers_own.contains(&field.as_str()));
    body.set("SourceType", "consul");
    let method = if is_old && change.before.is_none() {
        Method::POST
    } else {
        Method::PUT
    };
    Ok((method, request.json(&body.into())))
}

/// Unlike the list of all, this refuses a caller who may not read them. It includes `*`.
async fn leading_to(destination: &str, home: &Client) -> Result<Vec<Object>, RequestError> {
    let request = Request::to("connect/intentions/match").query("by", Some("destination"));
    let matches: Object = home
        .get(&request.query("name", Some(destination)))
        .await?
        .json()?;
    Ok(managed(
        matches
            .list(destination)
            .iter()
            .cloned()
            .map(Object::from)
            .collect(),
    ))
}

/// Leaves out those whose source is in a peer, or in another namespace or partition.
fn managed(mut intentions: Vec<Object>) -> Vec<Object> {
    intentions.retain(|it| {
        it.text("SourcePeer").is_empty()
            && it.text("SourceSamenessGroup").is_empty()
            && it.text("SourceNS") == it.text("DestinationNS")
            && it.text("SourcePartition") == it.text("DestinationPartition")
    });
    intentions.iter_mut().for_each(set_id);
    intentions
}

pub(super) fn set_id(intention: &mut Object) {
    let (source, destination) = (
        intention.text("SourceName"),
        intention.text("DestinationName"),
    );
    intention.set(INTENTION.id, format!("{source}{ARROW}{destination}"));
}
