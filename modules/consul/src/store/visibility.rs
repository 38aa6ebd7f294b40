//! Whether "not found" means that an object is gone. Consul refuses a read that a token may not
//! make, except of sessions and checks, which it leaves out of its answer.

use gatewright_api::http::Repeat;
use gatewright_api::store::{Change, Object};
use gatewright_api::{Failure, Fields, Result};
use reqwest::Method;
use serde_json::json;

use super::client::{Client, Request};
use crate::kinds::{CHECK, SERVICE, SESSION};

pub(super) async fn require(change: &Change, through: &Fields, client: &Client) -> Result<()> {
    let kind = change.kind;
    if [&SERVICE, &CHECK].contains(&kind) && *through != client.address_arguments() {
        let failure = Failure::new("it belongs to one agent, and the run used another address");
        return Err(failure.remedy("unset CONSUL_HTTP_ADDR, or set it to the run's address"));
    }
    let (resource, name) = match change.text("ServiceName") {
        _ if *kind == SESSION => ("session", change.text("Node")),
        _ if *kind != CHECK => return Ok(()),
        "" => ("node", change.text("Node")),
        service => ("service", service),
    };
    let question = json!([{ "Resource": resource, "Segment": name, "Access": "read" }]);
    let request = Request::to("internal/acl/authorize").json(&question);
    let reply = client.send(Method::POST, &request, Repeat::Safe).await?;
    if reply.says("ACL support disabled") {
        return Ok(());
    }
    let answers: Vec<Object> = reply.json()?;
    if answers.first().is_some_and(|it| it.get("Allow") == true) {
        return Ok(());
    }
    let failure = Failure::new("this token cannot see whether it is there");
    Err(failure.remedy(format!("use a token that has `{resource}:read` for it")))
}
