//! Three Consul servers, for the demo's second play.

use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;

use serde_json::{Value as Json, json};

use super::{Servers, items, text};
use crate::support::eventually;
use crate::support::http::{Message, address_of, ask};
use crate::support::{Lab, Scratch};

const NODES: [(&str, &str); 3] = [
    ("consul1", "bootstrap"),
    ("consul2", "server"),
    ("consul3", "server"),
];
const BUILT_IN: &str = "00000000-0000-0000-0000-";

pub(super) struct Cluster {
    lab: Lab,
    agents: Vec<String>,
    /// The management token that the sweep itself uses. It is no part of the state.
    keeper: Json,
}

impl Cluster {
    pub(super) fn start() -> Self {
        let lab = Lab::consul(&["3"]);
        let url = |node| fs::read_to_string(lab.folder().join(node).join("url")).unwrap();
        let mut cluster = Self {
            agents: NODES.map(|(node, _)| address_of(&url(node))).into(),
            keeper: json!({"SecretID": ""}),
            lab,
        };
        cluster.keeper = cluster.ask("PUT /v1/acl/bootstrap").json();
        // A follower learns of a token a moment after the leader. Other calls would make it
        // remember the token as unknown.

        for agent in &cluster.agents {
            let call = "GET /v1/acl/token/self?stale";
            eventually("the agent knows the token", || {
                ask(agent, call, cluster.token(), "").status() == 200
            });
        }
        cluster
    }

    fn token(&self) -> (&str, &str) {
        ("X-Consul-Token", text(&self.keeper["SecretID"]))
    }

    fn ask(&self, call: &str) -> Message {
        ask(&self.agents[0], call, self.token(), "")
    }

    /// The IDs in a list, but for the built-in ones and the keeper's.
    fn made(&self, list: &str, key: &str) -> Vec<String> {
        let list = self.ask(&format!("GET /v1/acl/{list}")).json();
        let ids = items(&list).iter().map(|item| text(&item[key]).to_owned());
        ids.filter(|id| !id.starts_with(BUILT_IN) && self.keeper["AccessorID"] != *id)
            .collect()
    }

    fn data_dir(&self, node: &str) -> PathBuf {
        self.lab.folder().join(node).join("data")
    }

    fn agent_secret(&self, node: &str) -> Option<Json> {
        let stored = fs::read(self.data_dir(node).join("acl-tokens.json")).ok()?;
        let stored: Json = serde_json::from_slice(&stored).unwrap();
        stored.get("agent").filter(|secret| *secret != "").cloned()
    }
}

impl Servers for Cluster {
    fn hosts(&self) -> &'static str {
        "consul_instances"
    }

    fn addresses(&self) -> Vec<String> {
        self.agents.clone()
    }

    fn site(&self, through: &[SocketAddr], time_limit: u32) -> Scratch {
        let mut hosts = String::from("[consul_instances]\n");
        for ((node, role), address) in NODES.iter().zip(through) {
            let port = address.port();
            hosts += &format!("{node} consul_node_role={role} consul_port={port}\n");
        }
        hosts += "[all:vars]\nansible_connection=local\nconsul_host=127.0.0.1\n";
        let scratch = Scratch::new().env("GATEWRIGHT_CONSUL_TIMEOUT", time_limit.to_string());
        scratch.write("hosts", hosts);
        scratch
    }

    fn state(&self) -> Vec<String> {
        let read = |kind, id| self.ask(&format!("GET /v1/acl/{kind}/{id}")).json();
        let mut lines = Vec::new();
        for id in self.made("policies", "ID") {
            let policy = read("policy", id);
            lines.push(format!("policy {} {}", policy["Name"], policy["Rules"]));
        }
        let tokens = self.made("tokens", "AccessorID").into_iter();
        let tokens = Vec::from_iter(tokens.map(|id| read("token", id)));
        for token in &tokens {
            let policies = items(&token["Policies"]).iter();
            let policies = Vec::from_iter(policies.map(|policy| text(&policy["Name"])));
            lines.push(format!("token {} {policies:?}", token["Description"]));
        }
        for (node, _) in NODES {
            if let Some(secret) = self.agent_secret(node) {
                let token = tokens.iter().find(|token| token["SecretID"] == secret);
                let description = token.map(|token| text(&token["Description"]));
                lines.push(format!("{node} holds {description:?}"));
            }
        }
        lines
    }

    fn reset(&self) {
        for agent in &self.agents {
            let call = "PUT /v1/agent/token/agent";
            ask(agent, call, self.token(), r#"{"Token": ""}"#).json();
        }
        for id in self.made("tokens", "AccessorID") {
            self.ask(&format!("DELETE /v1/acl/token/{id}")).json();
        }
        for id in self.made("policies", "ID") {
            self.ask(&format!("DELETE /v1/acl/policy/{id}")).json();
        }
        // Any of them may be the leader by the time of the next bootstrap.
        let files = NODES.map(|(node, _)| self.data_dir(node).join("acl-bootstrap-reset"));
        files.iter().for_each(|file| drop(fs::remove_file(file)));
        let refusal = self.ask("PUT /v1/acl/bootstrap").text();
        let (_, index) = refusal.rsplit_once("reset index: ").unwrap();
        for file in files {
            fs::write(file, index.trim().trim_end_matches(')')).unwrap();
        }
    }

    fn recover_lost_bootstrap(&self, site: &Scratch) {
        // The token that nobody holds, which the reset's warning says to remove.
        for id in self.made("tokens", "AccessorID") {
            self.ask(&format!("DELETE /v1/acl/token/{id}")).json();
        }
        let leader = self.lab.act("show", &["leader"]);
        let line = "consul acl-bootstrap --token-file root.token --reset --data-dir";
        let mut reset = site.command(&Vec::from_iter(line.split(' ')));
        reset.arg(self.data_dir(leader.trim()));
        reset.env("CONSUL_HTTP_ADDR", &self.agents[0]);
        reset.env_remove("GATEWRIGHT_CONSUL_TIMEOUT");
        site.finish(reset, "").succeeds();
    }
}
