//! Neutron refuses to delete what is in use. A check says so too, and names what uses it.

use gatewright_api::store::{Change, Kind, Object, Query};
use gatewright_api::{Failure, Result};

use crate::lookup::Lookup;
use crate::model::kinds::{SECURITY_GROUP, SECURITY_GROUP_RULE};
use crate::tenant::address_group::ADDRESS_GROUP;
use crate::tenant::network::NETWORK;
use crate::tenant::port::PORT;
use crate::tenant::router::ROUTER;
use crate::tenant::subnet::SUBNET;

const MOST_SHOWN: usize = 10;
/// Neutron removes these ports by itself.
const OWN_PORTS: [&str; 2] = ["network:dhcp", "network:distributed"];

pub(super) async fn refuse(deletion: &Change, lookup: &Lookup) -> Result<()> {
    let (kind, id) = (deletion.kind, deletion.id());
    let (user_kind, query): (&'static Kind, _) = if *kind == SECURITY_GROUP {
        (&PORT, Query::all().with("security_groups", id))
    } else if *kind == NETWORK {
        (&PORT, Query::all().with("network_id", id))
    } else if *kind == SUBNET {
        (
            &PORT,
            Query::all().with("network_id", deletion.text("network_id")),
        )
    } else if *kind == ADDRESS_GROUP {
        (
            &SECURITY_GROUP_RULE,
            Query::all().with("remote_address_group_id", id),
        )
    } else {
        return Ok(());
    };
    let mut users = lookup.reader.find(user_kind, &query).await?;
    let has_address = |port: &Object| {
        port.list("fixed_ips")
            .iter()
            .any(|it| it["subnet_id"] == id)
    };
    users.retain(|it| {
        !OWN_PORTS.contains(&it.text("device_owner")) && (*kind != SUBNET || has_address(it))
    });
    let mut staying = Vec::new();
    for user in users {
        if !is_former_gateway(&user, lookup).await? {
            staying.push(user);
        }
    }
    let mut users = staying;
    let count = users.len();
    if count == 0 {
        return Ok(());
    }
    users.truncate(MOST_SHOWN);
    lookup.learn_owners(&users).await?;
    let names = Vec::from_iter(users.iter().map(|it| lookup.label(it))).join(", ");
    let users = gatewright_api::table::counted(count, &user_kind.noun());
    Err(Failure::new(format!("it is in use, by {users}: {names}"))
        .remedy("change or remove those in an earlier task"))
}

/// Whether this is the gateway port of a router that is planned to go, or to move its gateway.
async fn is_former_gateway(port: &Object, lookup: &Lookup) -> Result<bool> {
    if port.text("device_owner") != "network:router_gateway" {
        return Ok(false);
    }
    let router = lookup.reader.get(&ROUTER, port.text("device_id")).await?;
    Ok(router
        .is_none_or(|it| it.get("external_gateway_info")["network_id"] != *port.get("network_id")))
}
