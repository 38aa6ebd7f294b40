//! A cloud or a cluster with some objects in it, and its state as read without gatewright.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Value as Json, json};

use crate::support::http::{address_of, ask};
use crate::support::{Lab, Scratch};

const NEUTRON: [&str; 7] = [
    "networks",
    "subnets",
    "routers",
    "ports",
    "address_groups",
    "security_groups",
    "rbac_policies",
];
const KEYSTONE: [&str; 5] = ["projects", "users", "groups", "roles", "role_assignments"];
/// What the server chooses anew for an object that is made again or changed back.
const NOT_RESTORED: [&str; 18] = [
    "id",
    "created_at",
    "updated_at",
    "revision_number",
    "standard_attr_id",
    "links",
    "status",
    "mac_address",
    "dns_assignment",
    "ID",
    "Hash",
    "CreateIndex",
    "ModifyIndex",
    "CreateTime",
    "SecretID",
    "AccessorID",
    "security_group_rules",
    "external_fixed_ips",
];

pub(crate) struct Servers {
    pub(crate) suite: &'static str,
    lab: Lab,
    /// Neutron's or Consul's.
    pub(crate) address: String,
    token: String,
}

impl Servers {
    pub(crate) fn openstack() -> Self {
        let lab = Lab::openstack();
        let domain = json!({ "id": "default" });
        let user = json!({ "name": "admin", "domain": domain, "password": "admin-secret" });
        let login = json!({ "auth": {
            "identity": { "methods": ["password"], "password": { "user": user } },
            "scope": { "project": { "name": "admin", "domain": domain } },
        }});
        let keystone = address_of(lab.variable("LAB_KEYSTONE_URL"));
        let reply = ask(
            &keystone,
            "POST /v3/auth/tokens",
            ("Accept", "*/*"),
            &login.to_string(),
        );
        Self {
            suite: "openstack",
            address: address_of(lab.variable("LAB_NEUTRON_URL")),
            token: reply.header("X-Subject-Token").unwrap().into(),
            lab,
        }
    }

    pub(crate) fn consul() -> Self {
        let lab = Lab::consul(&[]);
        lab.act("bootstrap", &[]);
        let token = std::fs::read_to_string(lab.folder().join("token")).unwrap();
        Self {
            suite: "consul",
            address: address_of(lab.variable("LAB_CONSUL_URL")),
            token: token.trim().into(),
            lab,
        }
    }

    /// A folder, with a history of its own, whose commands reach Neutron or Consul at `address`.
    pub(crate) fn scratch(&self, address: &str) -> Scratch {
        let scratch = Scratch::new();
        self.write_clouds_file(&scratch, address);
        let address = format!("http://{address}");
        scratch
            .env("OS_CLOUD", "admin")
            .env("CONSUL_HTTP_ADDR", address)
            .env("CONSUL_HTTP_TOKEN", &self.token)
    }

    /// The same folder, with its commands led to this cluster.
    pub(crate) fn point_at(&self, scratch: Scratch) -> Scratch {
        scratch
            .env("CONSUL_HTTP_ADDR", &self.address)
            .env("CONSUL_HTTP_TOKEN", &self.token)
    }

    fn write_clouds_file(&self, scratch: &Scratch, address: &str) {
        if self.suite == "openstack" {
            let cloud = |name: &str| {
                let auth = json!({
                    "auth_url": self.lab.variable("LAB_KEYSTONE_URL"), "username": name, "password": format!("{name}-secret"),
                    "project_name": name, "domain_name": "Default",
                });
                json!({ "auth": auth, "network_endpoint_override": format!("http://{address}") })
            };
            let clouds =
                json!({ "admin": cloud("admin"), "alpha": cloud("alpha"), "beta": cloud("beta") });
            scratch.write("clouds.yaml", json!({ "clouds": clouds }).to_string());
        }
    }

    /// A line for each object, with names for IDs.
    pub(crate) fn state(&self) -> BTreeSet<String> {
        let objects = if self.suite == "openstack" {
            self.cloud_objects()
        } else {
            self.cluster_objects()
        };
        let named = |object: &Json| {
            let id = object["id"].as_str().or(object["ID"].as_str())?;
            Some((
                id.to_owned(),
                object["name"]
                    .as_str()
                    .or(object["Name"].as_str())?
                    .to_owned(),
            ))
        };
        let names = HashMap::from_iter(objects.iter().filter_map(named));
        objects
            .iter()
            .map(|it| normalised(it, &names).to_string())
            .collect()
    }

    fn cloud_objects(&self) -> Vec<Json> {
        let get = |address: &str, path: &str| {
            ask(
                address,
                &format!("GET {path}"),
                ("X-Auth-Token", &self.token),
                "",
            )
            .json()
        };
        let mut objects = Vec::new();
        for collection in NEUTRON {
            let mut next = Some(format!("/v2.0/{}", collection.replace('_', "-")));
            while let Some(path) = next {
                let page = get(&self.address, &path);
                objects.extend(page[collection].as_array().unwrap().clone());
                let mut links = page[format!("{collection}_links")]
                    .as_array()
                    .into_iter()
                    .flatten();
                let link = links
                    .find(|link| link["rel"] == "next")
                    .map(|it| it["href"].as_str().unwrap());
                next = link.map(|url| url[url.find("/v2.0").unwrap()..].to_owned());
            }
        }
        let rules = objects
            .iter()
            .filter_map(|it| it["security_group_rules"].as_array());
        objects.extend(rules.flatten().cloned().collect::<Vec<_>>());
        let keystone = address_of(self.lab.variable("LAB_KEYSTONE_URL"));
        for collection in KEYSTONE {
            objects.extend(
                get(&keystone, &format!("/v3/{collection}"))[collection]
                    .as_array()
                    .unwrap()
                    .clone(),
            );
        }
        objects
    }

    fn cluster_objects(&self) -> Vec<Json> {
        let get = |path: &str| {
            let reply = ask(
                &self.address,
                &format!("GET /v1/{path}"),
                ("X-Consul-Token", &self.token),
                "",
            );
            serde_json::from_str(&reply.text()).unwrap_or(json!([]))
        };
        let list = |path: &str| get(path).as_array().unwrap().clone();
        let whole = |policy: &Json| get(&format!("acl/policy/{}", policy["ID"].as_str().unwrap()));
        let policies = list("acl/policies").iter().map(whole).collect();
        [
            policies,
            list("acl/roles"),
            list("acl/tokens"),
            list("kv/?recurse"),
            list("connect/intentions"),
        ]
        .concat()
    }
}

fn normalised(value: &Json, names: &HashMap<String, String>) -> Json {
    match value {
        Json::String(id) => names.get(id).unwrap_or(id).as_str().into(),
        Json::Array(items) => {
            let mut items = Vec::from_iter(items.iter().map(|it| normalised(it, names)));
            items.sort_by_key(Json::to_string);
            items.into()
        }
        Json::Object(fields) => {
            let is_blank = |it: &Json| it.is_null() || *it == json!([]) || *it == "";
            let kept = fields
                .iter()
                .filter(|(name, it)| !NOT_RESTORED.contains(&name.as_str()) && !is_blank(it));
            let mut kept: Json = kept
                .map(|(name, it)| (name.clone(), normalised(it, names)))
                .collect();
            kept.sort_all_objects();
            kept
        }
        other => other.clone(),
    }
}

/// The tasks under `part` in the suite's file, each as one line of YAML.
pub(crate) fn tasks(suite: &str, part: &str) -> Vec<String> {
    let text = match suite {
        "openstack" => include_str!("playbooks/openstack.yml"),
        _ => include_str!("playbooks/consul.yml"),
    };
    let lines = text
        .lines()
        .skip_while(|line| *line != format!("{part}:"))
        .skip(1);
    let tasks = lines.map_while(|line| line.strip_prefix("  - "));
    tasks.map(str::to_owned).collect()
}

pub(crate) fn playbook(tasks: &[String], ignores_errors: bool) -> String {
    let tasks = String::from_iter(tasks.iter().map(|task| format!("    - {task}\n")));
    format!(
        "- hosts: localhost\n  gather_facts: false\n  ignore_errors: {ignores_errors}\n  tasks:\n{tasks}"
    )
}

/// Runs tasks that must succeed.
pub(crate) fn play(scratch: &Scratch, tasks: &[&str], flags: &str) {
    let tasks = Vec::from_iter(tasks.iter().map(|&task| task.to_owned()));
    scratch.play(&playbook(&tasks, false), flags).succeeds();
}
