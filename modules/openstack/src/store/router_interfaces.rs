//! A router's interfaces are read as its ports, and changed through two actions on the router.

use async_trait::async_trait;
use gatewright_api::http::{Duplicate, RequestError, RequestErrorKind, write_once};
use gatewright_api::store::{Change, Kind, Object, Query, Reader, Written};
use gatewright_api::{Failure, Result};
use reqwest::{Method, StatusCode};
use serde_json::{Value as Json, json};

use super::{Api, Driver};
use crate::client::{Effect, lacking};
use crate::config::Service;
use crate::tenant::address::same_meaning;
use crate::tenant::port::PORT;
use crate::tenant::router::ROUTER;
use crate::tenant::router_interfaces::ROUTER_INTERFACE;
use crate::tenant::subnet::SUBNET;

/// The `device_owner` of an interface. The router's other ports are its gateway's and its own.
const INTERFACE_OWNERS: [&str; 3] = [
    "network:router_interface",
    "network:router_interface_distributed",
    "network:ha_router_replicated_interface",
];

pub(crate) struct RouterInterfaces;

#[async_trait]
impl Driver for RouterInterfaces {
    fn kind(&self) -> &'static Kind {
        &ROUTER_INTERFACE
    }

    async fn find(&self, api: &Api, query: &Query) -> Result<Vec<Object>, RequestError> {
        let of_routers = Query::all().with_any("device_owner", INTERFACE_OWNERS);
        let of_routers = of_routers.with_some("device_id", query.value("router_id"));
        let mut found = Vec::new();
        for port in api.list(&PORT, &of_routers).await? {
            found.extend(port.list("fixed_ips").iter().map(|it| interface(&port, it)));
        }
        found.retain(|it| query.admits(&ROUTER_INTERFACE, it));
        Ok(found)
    }

    async fn write(&self, api: &Api, change: &Change) -> Written {
        let Some(new) = &change.after else {
            let by_subnet = json!({ "subnet_id": change.get("subnet_id") });
            let removed = act(
                api,
                change,
                "remove_router_interface",
                &by_subnet,
                Effect::Repeatable,
            );
            return match removed.await {
                Err(fault) if self.on_subnet(api, change).await?.is_some() => Err(fault),
                _ => Ok(None),
            };
        };
        let port = own_port(api, new).await?;
        let body = match &port {
            Some(port) => json!({ "port_id": port.get("id") }),
            None => json!({ "subnet_id": new.get("subnet_id") }),
        };
        let add = || async {
            act(
                api,
                change,
                "add_router_interface",
                &body,
                Effect::Creates(1),
            )
            .await?;
            Ok(self
                .on_subnet(api, change)
                .await?
                .ok_or_else(|| lacking("port_id"))?)
        };
        let find = || self.on_subnet(api, change);
        match write_once(&api.context, Duplicate::Refused, add, find).await {
            Err(fault) if is_refusal(&fault) && find().await?.is_some() => {
                Err(RequestError::new(RequestErrorKind::Conflict, fault.failure))
            }
            added => added.map(Some),
        }
    }

    async fn predict(&self, _: &Api, change: &mut Change, planned: &Reader) -> Result<Vec<Change>> {
        let Some(new) = &mut change.after else {
            let mut ports = Vec::from_iter(planned.get(&PORT, change.text("port_id")).await?);
            ports.retain(|port| port.list("fixed_ips").len() == 1);
            return Ok(ports
                .into_iter()
                .map(|it| Change::delete(&PORT, it))
                .collect());
        };
        let subnet = planned
            .get(&SUBNET, new.text("subnet_id"))
            .await?
            .unwrap_or_default();
        let router = planned
            .get(&ROUTER, new.text("router_id"))
            .await?
            .unwrap_or_default();
        if !new.has("ip_address") {
            new.set("ip_address", subnet.get("gateway_ip").clone());
        }
        new.set("port_id", new.get("id").clone());
        let port = port_for(new, &subnet, &router)
            .with("id", Some(new.text("id")))
            .with("device_id", Some(new.text("router_id")))
            .with("device_owner", Some(INTERFACE_OWNERS[0]))
            .with("port_security_enabled", Some(false))
            .with("security_groups", Some(json!([])));
        Ok(vec![Change::create(&PORT, port)])
    }
}

impl RouterInterfaces {
    /// The router's interface on the subnet that a change is about.
    async fn on_subnet(&self, api: &Api, change: &Change) -> Result<Option<Object>, RequestError> {
        let query = Query::all().with("router_id", change.text("router_id"));
        let query = query.with("subnet_id", change.text("subnet_id"));
        Ok(self.find(api, &query).await?.pop())
    }
}

fn interface(port: &Object, address: &Json) -> Object {
    let subnet = address["subnet_id"].as_str().unwrap_or_default();
    Object::from(json!({
        "id": format!("{}/{subnet}", port.text("id")),
        "router_id": port.get("device_id"),
        "subnet_id": subnet,
        "ip_address": address["ip_address"],
        "port_id": port.get("id"),
    }))
}

fn port_for(interface: &Object, subnet: &Object, router: &Object) -> Object {
    Object::from(json!({
        "name": "",
        "project_id": router.get("project_id"),
        "network_id": subnet.get("network_id"),
        "fixed_ips": [{ "subnet_id": subnet.get("id"), "ip_address": interface.get("ip_address") }],
    }))
}

fn is_refusal(fault: &RequestError) -> bool {
    fault.is(StatusCode::BAD_REQUEST) || fault.is(StatusCode::CONFLICT)
}

async fn act(
    api: &Api,
    change: &Change,
    action: &str,
    body: &Json,
    effect: Effect,
) -> Result<Json, RequestError> {
    let path = [ROUTER.path, change.text("router_id"), action];
    api.cloud
        .send(Service::Network, Method::PUT, &path, Some(body), effect)
        .await
}

/// An interface at another address than the gateway's needs a port first. One that is there is
/// used, so a run that was cut short can be finished.
async fn own_port(api: &Api, new: &Object) -> Result<Option<Object>, RequestError> {
    let Some(address) = new.get("ip_address").as_str() else {
        return Ok(None);
    };
    let read = async |kind: &'static Kind, field: &str| {
        let found = api.get_at(kind, &[kind.path, new.text(field)]).await?;
        found
            .ok_or_else(|| RequestError::from(Failure::new(format!("the {} is gone", kind.noun()))))
    };
    let subnet = read(&SUBNET, "subnet_id").await?;
    if same_meaning(subnet.get("gateway_ip"), new.get("ip_address")) {
        return Ok(None);
    }
    let at_address = Query::all()
        .with("network_id", subnet.text("network_id"))
        .option("fixed_ips", format!("ip_address={address}"));
    let find = || async { Ok(api.list(&PORT, &at_address).await?.pop()) };
    if let Some(port) = find().await? {
        return Ok(Some(port));
    }
    let port = port_for(new, &subnet, &read(&ROUTER, "router_id").await?);
    let path = [PORT.path];
    let post = || api.post(&PORT, &path, &port);
    match write_once(&api.context, Duplicate::Refused, post, find).await {
        Err(fault) if is_refusal(&fault) => find().await?.ok_or(fault).map(Some),
        made => made.map(Some),
    }
}
