//! `who-can`, `audit`, `snapshot` and `diff` for Consul.

mod audit;
#[path = "../../consul/cluster.rs"]
#[expect(dead_code, reason = "shared with the tests of the other modules")]
mod cluster;
mod newer_server;
mod proof;
mod questions;
mod random_acls;

use serde_json::{Value as Json, json};

use self::cluster::{Cluster, text};

impl Cluster {
    fn policy(&self, name: &str, rules: &str) -> String {
        text(&self.put("acl/policy", json!({ "Name": name, "Rules": rules }))["ID"])
    }

    fn holder(&self, description: &str, policies: &[&str]) -> Json {
        let links: Json = policies.iter().map(|it| json!({ "Name": it })).collect();
        self.put(
            "acl/token",
            json!({ "Description": description, "Policies": links }),
        )
    }

    /// A few tokens, of which `deploy` and `typo` can write below `app/db/`.
    fn with_application() -> Self {
        let cluster = Self::bootstrapped();
        cluster.policy("app", r#"key_prefix "app/" { policy = "write" }"#);
        cluster.policy("no-db", r#"key_prefix "app/db/" { policy = "deny" }"#);
        cluster.policy("misspelt", r#"keys_prefix "app/db/" { policy = "deny" }"#);
        cluster.policy("acl", r#"acl = "write""#);
        let role = json!({ "Name": "deployer", "Policies": [{ "Name": "app" }] });
        cluster.put("acl/role", role);
        let deploy = json!({ "Description": "deploy", "Roles": [{ "Name": "deployer" }] });
        cluster.put("acl/token", deploy);
        cluster.holder("dev", &["app", "no-db"]);
        cluster.holder("typo", &["app", "misspelt"]);
        cluster.holder("helpdesk", &["acl"]);
        cluster
    }

    fn accessor(&self, description: &str) -> String {
        let mut tokens = self.list("acl/tokens").into_iter();
        text(&tokens.find(|it| it["Description"] == description).unwrap()["AccessorID"])
    }
}

/// One field of each item.
fn column(items: &Json, field: &str) -> Vec<String> {
    let items = items.as_array().unwrap().iter();
    items.map(|item| text(&item[field])).collect()
}
