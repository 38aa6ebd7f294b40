//! Keystone and Neutron, for the benchmark's new tenant.

use std::collections::HashMap;
use std::net::SocketAddr;

use serde_json::{Value as Json, json};

use super::cloud::Cloud;
use super::{Servers, items, text};
use crate::support::{Lab, Scratch};

/// Each collection with the fields to compare, in an order in which its objects can be deleted.
const COLLECTIONS: [(&str, &[&str]); 9] = [
    (
        "/v2.0/ports",
        &["network_id", "security_groups", "device_owner"],
    ),
    ("/v2.0/routers", &["project_id"]),
    ("/v2.0/subnets", &["project_id", "network_id", "cidr"]),
    ("/v2.0/networks", &["project_id", "router:external"]),
    ("/v2.0/security-groups", &["project_id"]),
    ("/v3/groups", &["domain_id"]),
    ("/v3/users", &["domain_id", "default_project_id", "enabled"]),
    ("/v3/projects", &["domain_id", "enabled"]),
    ("/v3/domains", &["enabled"]),
];

/// It has a lab of its own, as the firewall's sweep deletes every group that it finds.
pub(super) struct Tenant {
    cloud: Cloud,
    /// The IDs of all that the lab began with.
    kept: Vec<Json>,
    _lab: Lab,
}

impl Tenant {
    pub(super) fn start() -> Self {
        let lab = Lab::openstack();
        let cloud = Cloud::of(&lab);
        let objects = COLLECTIONS.iter().flat_map(|(path, _)| cloud.list(path));
        Self {
            kept: objects.map(|object| object["id"].clone()).collect(),
            cloud,
            _lab: lab,
        }
    }

    fn made(&self, path: &str) -> Vec<Json> {
        let mut objects = self.cloud.list(path);
        objects.retain(|object| !self.kept.contains(&object["id"]));
        objects
    }

    fn delete(&self, path: &str, object: &Json) {
        let own_path = format!("{path}/{}", text(&object["id"]));
        match object["device_owner"].as_str() {
            // It goes with its router.
            Some("network:router_gateway") => return,
            Some("network:router_interface") => {
                let router = text(&object["device_id"]);
                let call = format!("PUT /v2.0/routers/{router}/remove_router_interface");
                self.cloud.send(&call, &json!({ "port_id": object["id"] }));
                return;
            }
            _ => {}
        }
        if path == "/v3/domains" {
            let disabled = json!({ "domain": { "enabled": false } });
            self.cloud.send(&format!("PATCH {own_path}"), &disabled);
        }
        self.cloud.ask(&format!("DELETE {own_path}"));
    }

    /// What an object holds or is linked to, beside its own fields.
    fn links(&self, path: &str, object: &Json) -> Vec<Json> {
        let id = text(&object["id"]);
        match path {
            "/v2.0/routers" => {
                let gateway = object["external_gateway_info"].get("network_id");
                gateway.into_iter().cloned().collect()
            }
            "/v2.0/security-groups" => {
                let fields = ["direction", "ethertype", "protocol", "port_range_min"];
                let rules = items(&object["security_group_rules"]).iter();
                rules
                    .map(|rule| json!(fields.map(|field| &rule[field])))
                    .collect()
            }
            "/v3/groups" => {
                let members = self.cloud.list(&format!("/v3/groups/{id}/users"));
                let grants = self
                    .cloud
                    .list(&format!("/v3/role_assignments?group.id={id}"));
                let members = members.iter().map(|user| user["id"].clone());
                members
                    .chain(grants.iter().map(|it| json!([it["role"], it["scope"]])))
                    .collect()
            }
            _ => Vec::new(),
        }
    }
}

impl Servers for Tenant {
    fn playbook(&self) -> &'static str {
        "fixtures/bench/tenant.yml"
    }

    fn hosts(&self) -> &'static str {
        "localhost"
    }

    fn addresses(&self) -> Vec<String> {
        self.cloud.addresses()
    }

    fn site(&self, through: &[SocketAddr], time_limit: u32) -> Scratch {
        self.cloud.site(through, time_limit)
    }

    fn state(&self) -> Vec<String> {
        let (mut lines, mut names) = (Vec::new(), HashMap::new());
        for (path, fields) in COLLECTIONS {
            for object in self.made(path) {
                let name = format!("{path}/{}", text(&object["name"]));
                let values = Json::from_iter(fields.iter().map(|field| object[field].clone()));
                lines.push(format!("{name} {values}"));
                let links = self.links(path, &object);
                lines.extend(links.iter().map(|link| format!("{name} has {link}")));
                names.insert(text(&object["id"]).to_owned(), name);
            }
        }
        for (id, name) in &names {
            for line in &mut lines {
                *line = line.replace(id, name);
            }
        }
        lines
    }

    fn reset(&self) {
        for (path, _) in COLLECTIONS {
            for object in self.made(path) {
                self.delete(path, &object);
            }
        }
    }
}
