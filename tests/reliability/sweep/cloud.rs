//! Keystone and Neutron, for the demo's first play.

use std::net::SocketAddr;

use serde_json::{Value as Json, json};

use super::{Servers, items, text};
use crate::CLOUD;
use crate::support::http::{address_of, ask};
use crate::support::{Lab, Scratch};

const RULE_FIELDS: [&str; 7] = [
    "direction",
    "ethertype",
    "protocol",
    "port_range_min",
    "port_range_max",
    "remote_ip_prefix",
    "project_id",
];

pub(super) struct Cloud {
    keystone: String,
    neutron: String,
    token: String,
}

impl Cloud {
    pub(super) fn start() -> Self {
        Self::of(&CLOUD)
    }

    pub(super) fn of(lab: &Lab) -> Self {
        let keystone = address_of(lab.variable("LAB_KEYSTONE_URL"));
        let domain = json!({"id": "default"});
        let user = json!({"name": "admin", "domain": domain, "password": "admin-secret"});
        let login = json!({"auth": {
            "identity": {"methods": ["password"], "password": {"user": user}},
            "scope": {"project": {"name": "admin", "domain": domain}},
        }});
        let accept = ("Accept", "application/json");
        let reply = ask(
            &keystone,
            "POST /v3/auth/tokens",
            accept,
            &login.to_string(),
        );
        Self {
            token: reply.header("X-Subject-Token").unwrap().into(),
            neutron: address_of(lab.variable("LAB_NEUTRON_URL")),
            keystone,
        }
    }

    pub(super) fn ask(&self, call: &str) -> Json {
        self.send(call, &Json::Null)
    }

    pub(super) fn send(&self, call: &str, body: &Json) -> Json {
        let server = if call.contains(" /v3/") {
            &self.keystone
        } else {
            &self.neutron
        };
        let body = if body.is_null() {
            String::new()
        } else {
            body.to_string()
        };
        ask(server, call, ("X-Auth-Token", &self.token), &body).json()
    }

    /// The first page of a collection.
    pub(super) fn list(&self, path: &str) -> Vec<Json> {
        let collection = path.split('?').next().unwrap().rsplit('/').next().unwrap();
        items(&self.ask(&format!("GET {path}"))[collection.replace('-', "_")]).into()
    }

    fn groups(&self) -> Vec<Json> {
        self.list("/v2.0/security-groups")
    }
}

impl Servers for Cloud {
    fn hosts(&self) -> &'static str {
        "localhost"
    }

    fn addresses(&self) -> Vec<String> {
        vec![self.keystone.clone(), self.neutron.clone()]
    }

    fn site(&self, through: &[SocketAddr], time_limit: u32) -> Scratch {
        let cloud = json!({
            "auth": {
                "auth_url": format!("http://{}/v3", through[0]),
                "username": "admin",
                "password": "admin-secret",
                "project_name": "admin",
                "user_domain_name": "Default",
                "project_domain_name": "Default",
            },
            "network_endpoint_override": format!("http://{}", through[1]),
            "api_timeout": time_limit,
        });
        let scratch = Scratch::new();
        scratch
            .write(
                "../home/.config/openstack/clouds.yaml",
                json!({"clouds": {"admin": cloud}}).to_string(),
            )
            .write("hosts", "[consul_instances]\n");
        scratch
    }

    fn state(&self) -> Vec<String> {
        let groups = self.groups();
        let name = |group: &Json| format!("{}/{}", text(&group["project_id"]), group["name"]);
        let mut lines = Vec::new();
        for group in &groups {
            lines.push(format!("group {} {}", name(group), group["stateful"]));
            for rule in items(&group["security_group_rules"]) {
                let mut remotes = groups.iter();
                let remote = remotes.find(|remote| remote["id"] == rule["remote_group_id"]);
                let fields = json!(RULE_FIELDS.map(|field| &rule[field]));
                lines.push(format!(
                    "rule {} {fields} {:?}",
                    name(group),
                    remote.map(name)
                ));
            }
        }
        lines
    }

    fn reset(&self) {
        for group in self.groups() {
            if group["name"] != "default" {
                self.ask(&format!(
                    "DELETE /v2.0/security-groups/{}",
                    text(&group["id"])
                ));
            }
        }
    }
}
