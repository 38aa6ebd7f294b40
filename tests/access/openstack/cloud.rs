//! A small cloud, written as a snapshot. An object's ID is its name.

use serde_json::{Value as Json, json};

use crate::support::{Ran, Scratch};

const COLLECTIONS: &str = "security_groups security_group_rules address_groups rbac_policies \
    networks subnets ports routers floatingips firewall_groups agents";

#[derive(Clone)]
pub(super) struct Cloud(Json);

impl Cloud {
    /// The router `edge` joins `front` and `back`, and has source NAT to `public`. `island` has no
    /// router. web-1 is on `front`, may send anything, and db-1 is on `back`.
    pub(super) fn new() -> Self {
        let empty = COLLECTIONS.split_whitespace().map(|name| (name, json!([])));
        let mut objects: Json = empty.collect();
        objects["caller"] = json!([{ "project_id": "shop", "is_admin": true }]);
        objects["projects"] =
            json!([{ "id": "shop", "name": "shop" }, { "id": "pay", "name": "pay" }]);
        Self(objects)
            .network("public", "203.0.113.0/24")
            .set("networks", "public", json!({ "router:external": true }))
            .network("front", "10.10.0.0/24")
            .network("back", "10.20.0.0/24")
            .network("island", "10.30.0.0/24")
            .router("edge", "203.0.113.2")
            .interface("edge", "front", "10.10.0.1")
            .interface("edge", "back", "10.20.0.1")
            .group("shop/web")
            .group("pay/db")
            .rule("web egress any any anywhere")
            .port("web-1", "front", "10.10.0.7", "web")
            .port("db-1", "back", "10.20.0.9", "db")
    }

    pub(super) fn add(mut self, collection: &str, id: &str, fields: Json) -> Self {
        let object = json!({ "id": id, "name": id, "project_id": "shop" });
        self.0[collection].as_array_mut().unwrap().push(object);
        self.set(collection, id, fields)
    }

    pub(super) fn set(mut self, collection: &str, id: &str, fields: Json) -> Self {
        let mut objects = self.0[collection].as_array_mut().unwrap().iter_mut();
        let object = objects.find(|it| it["id"] == id).unwrap();
        let fields = fields.as_object().unwrap().clone();
        object.as_object_mut().unwrap().extend(fields);
        self
    }

    pub(super) fn remove(mut self, collection: &str, id: &str) -> Self {
        self.0[collection]
            .as_array_mut()
            .unwrap()
            .retain(|it| it["id"] != id);
        self
    }

    pub(super) fn seen_by_member(mut self) -> Self {
        self.0["caller"][0]["is_admin"] = false.into();
        self
    }

    pub(super) fn network(self, name: &str, cidr: &str) -> Self {
        let subnet = json!({ "network_id": name, "cidr": cidr });
        self.add("networks", name, json!({}))
            .add("subnets", name, subnet)
    }

    pub(super) fn router(self, name: &str, address: &str) -> Self {
        let own = json!([{ "subnet_id": "public", "ip_address": address }]);
        let gateway = json!({ "network_id": "public", "external_fixed_ips": own });
        self.add("routers", name, json!({ "external_gateway_info": gateway }))
    }

    pub(super) fn interface(self, router: &str, network: &str, address: &str) -> Self {
        let device = json!({ "device_owner": "network:router_interface", "device_id": router });
        self.port(address, network, address, "")
            .set("ports", address, device)
    }

    pub(super) fn group(self, full_name: &str) -> Self {
        let (project, name) = full_name.split_once('/').unwrap();
        self.add("security_groups", name, json!({ "project_id": project }))
    }

    /// `GROUP DIRECTION PROTOCOL PORTS REMOTE`, which is also its ID. `@NAME` is an address group.
    pub(super) fn rule(self, line: &str) -> Self {
        let [group, direction, protocol, ports, remote] = line.split(' ').collect::<Vec<_>>()[..]
        else {
            panic!("{line}");
        };
        let (min, max) = ports.split_once('-').unwrap_or((ports, ports));
        let mut rule = json!({
            "security_group_id": group,
            "direction": direction,
            "ethertype": if remote.contains(':') { "IPv6" } else { "IPv4" },
            "protocol": (protocol != "any").then_some(protocol),
            "port_range_min": min.parse::<u16>().ok(),
            "port_range_max": max.parse::<u16>().ok(),
        });
        match remote.strip_prefix('@') {
            Some(list) => rule["remote_address_group_id"] = list.into(),
            None if remote.contains('/') => rule["remote_ip_prefix"] = remote.into(),
            None if remote != "anywhere" => rule["remote_group_id"] = remote.into(),
            None => {}
        }
        self.add("security_group_rules", line, rule)
    }

    pub(super) fn port(self, name: &str, network: &str, address: &str, groups: &str) -> Self {
        let port = json!({
            "network_id": network,
            "fixed_ips": [{ "subnet_id": network, "ip_address": address }],
            "security_groups": groups.split_whitespace().collect::<Vec<_>>(),
        });
        self.add("ports", name, port)
    }

    pub(super) fn pair(self, port: &str, address: &str) -> Self {
        self.set(
            "ports",
            port,
            json!({ "allowed_address_pairs": [{ "ip_address": address }] }),
        )
    }

    /// A floating IP on the router `edge`.
    pub(super) fn floating(self, address: &str, port: &str, fixed: &str) -> Self {
        let floating = json!({
            "floating_ip_address": address,
            "floating_network_id": "public",
            "router_id": "edge",
            "port_id": port,
            "fixed_ip_address": fixed,
        });
        self.add("floatingips", address, floating)
    }

    pub(super) fn text(&self) -> String {
        let snapshot = json!({
            "format": "gatewright-snapshot",
            "version": 1,
            "system": "openstack",
            "server": "test",
            "taken_at": "2026-01-01T00:00:00Z",
            "unreadable": {},
            "collections": self.0,
        });
        format!("{snapshot:#}")
    }

    /// Runs `gatewright openstack LINE` on it.
    pub(super) fn ask(&self, line: &str) -> Ran {
        self.ask_in(&Scratch::new(), line)
    }

    pub(super) fn ask_in(&self, scratch: &Scratch, line: &str) -> Ran {
        scratch.write("cloud.json", self.text());
        scratch.run_line(&format!("openstack {line} --snapshot cloud.json"))
    }

    /// `question` is `FROM TO TCP_PORT FLAGS...`.
    #[track_caller]
    pub(super) fn expect(&self, question: &str, verdict: &str) -> &Self {
        let [from, to, rest] = question.splitn(3, ' ').collect::<Vec<_>>()[..] else {
            panic!("{question}");
        };
        let line = format!("reach --json --from {from} --to {to} --protocol tcp --port {rest}");
        let answer = self.ask(&line).succeeds().json();
        assert_eq!(
            answer["verdict"],
            verdict,
            "{}",
            answer["summary"].as_str().unwrap()
        );
        assert!(verdict != "unknown" || answer["unknown"][0].is_string());
        self
    }
}
