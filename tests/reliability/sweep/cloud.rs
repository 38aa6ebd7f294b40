//! Keystone and Neutron, for the demo's first play.

use std::net::SocketAddr;

use serde_json::{Value as Json, json};

use super::{Servers, items, text};
use crate::CLOUD;
use crate::support::Scratch;
use crate::support::http::{address_of, ask};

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
        let keystone = address_of(CLOUD.variable("LAB_KEYSTONE_URL"));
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
            neutron: address_of(CLOUD.variable("LAB_NEUTRON_URL")),
            keystone,
        }
    }

    fn ask(&self, call: &str) -> Json {
        ask(&self.neutron, call, ("X-Auth-Token", &self.token), "").json()
    }

    fn groups(&self) -> Vec<Json> {
        items(&self.ask("GET /v2.0/security-groups")["security_groups"]).into()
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
