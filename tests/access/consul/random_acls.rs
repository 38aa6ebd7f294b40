//! Seeded random tokens, roles, policies and questions. Few names are used, so that rules overlap.

use rand_mt::Mt;
use serde_json::{Value as Json, json};

use super::cluster::Cluster;

const NAMED: [&str; 10] = [
    "key", "key", "key", "service", "service", "node", "agent", "event", "query", "session",
];
const UNNAMED: [&str; 3] = ["acl", "keyring", "operator"];
const NAMES: [&str; 10] = [
    "",
    "",
    "a",
    "ab",
    "a/",
    "a/b",
    "A",
    "*",
    "é\"",
    "a-sidecar-proxy",
];
const DATACENTERS: [&[&str]; 6] = [&[], &[], &[], &["dc1"], &["dc2"], &["dc2", "dc1"]];

/// Text that Consul accepts, and that a stricter or a simpler reader gets wrong.
const ODD_TEXTS: [&str; 16] = [
    r#"key { policy = "write" } key_prefix "a" { policy = "read" }"#,
    r#"operator = "write", operator = "read", keyring = "Write", acl = """#,
    r#"key "a" { policy = "deny" policy = "write" }"#,
    r#"key "\x61\142" { policy = "\u0077rite" } key "\xc3\xa9\"" { policy = "read" }"#,
    r#"key_prefix "${"}a" { policy = "write" } /* key "a" { policy = "write" } */"#,
    "key \"a\" {\r\n policy = \"write\"\r\n sentinel { code = <<-EOF\r\n }\"\r\n EOF\r\n}}",
    r#"limits = [1, -2.5e3, 0x1F, true, ["a"], { b = 1 },] node a { policy = "write" }"#,
    r#"ſervice "a" { policy = "write" } // operator = "write""#,
    r#"key = { "a" = { policy = "Read" } } key "a" { policy = "Write" } key = []"#,
    r#"service "a" { policy = "read" } service "a" { policy = "read" intentions = "Write" }"#,
    r#"{"key": {"a": {"policy": "write",},}, "operator": null,}"#,
    r#"{"key_prefix": {"a": {"policy": "write"}"#,
    r#"{"operator": "read" "keyring": "write"}"#,
    r#"{"key": {"a": {"policy": "write"} "ab": {"policy": "write"}}, "acl": "read"}"#,
    r#"{"operator": "write"}, "keyring": "write"}"#,
    r#"{"key": {"a": {"policy": "read"}, "ab": [{"policy": "list"}]}, "key": {}}"#,
];

pub(super) struct Random {
    numbers: Mt,
    has_node_identities: bool,
}

impl Random {
    pub(super) fn new(seed: u32, version: &str) -> Self {
        Self {
            numbers: Mt::new(seed),
            has_node_identities: !version.starts_with("1.7."),
        }
    }

    fn below(&mut self, limit: usize) -> usize {
        self.numbers.next_u32() as usize % limit
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    fn up_to<T>(&mut self, most: usize, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.below(most + 1)).map(|_| make(self)).collect()
    }

    /// In the form that the authorize endpoint takes.
    pub(super) fn question(&mut self) -> Json {
        let resource = match self.below(6) {
            0 => self.pick(&UNNAMED),
            1 => "intention",
            _ => self.pick(&NAMED),
        };
        let access = match resource {
            "key" => self.pick(&["read", "list", "write", "write-prefix"]),
            _ => self.pick(&["read", "write"]),
        };
        let name = match resource {
            "acl" | "keyring" | "operator" => String::new(),
            "intention" if self.one_in(4) => "*".to_owned(),
            "key" if self.one_in(20) => "policy".to_owned(),
            _ => self.pick(&NAMES).to_owned() + self.pick(&["", "", "", "x"]),
        };
        json!({ "Resource": resource, "Segment": name, "Access": access })
    }

    /// Makes `count` tokens and one for each odd text. No two share a policy, because Consul's
    /// cache carries merged service rules from one holder of a policy to the others.
    pub(super) fn tokens(&mut self, count: usize, cluster: &Cluster) -> Vec<Json> {
        let mut tokens: Vec<_> = (0..count).map(|_| self.token(cluster)).collect();
        for text in ODD_TEXTS {
            let name = self.unique_name();
            cluster.policy(&name, text);
            tokens.push(cluster.holder(&name, &[&name]));
        }
        tokens
    }

    fn unique_name(&mut self) -> String {
        format!("n{}", self.numbers.next_u64())
    }

    fn token(&mut self, cluster: &Cluster) -> Json {
        let is_local = self.one_in(5);
        let mut token = self.grants(cluster, is_local);
        let roles = self.up_to(2, |random| {
            let mut role = random.grants(cluster, false);
            role["Name"] = random.unique_name().into();
            json!({ "ID": cluster.put("acl/role", role)["ID"] })
        });
        token["Roles"] = roles.into();
        token["Local"] = is_local.into();
        let token = cluster.put("acl/token", token);
        for (field, path) in [("Policies", "policy"), ("Roles", "role")] {
            if let Some(id) = token[field][0]["ID"].as_str().filter(|_| self.one_in(10)) {
                cluster.delete(&format!("acl/{path}/{id}"));
            }
        }
        token
    }

    fn grants(&mut self, cluster: &Cluster, is_local: bool) -> Json {
        let policies = self.up_to(3, |random| {
            let (name, datacenters) = (random.unique_name(), random.pick(&DATACENTERS));
            let policy =
                json!({ "Name": name, "Datacenters": datacenters, "Rules": random.text() });
            json!({ "ID": cluster.put("acl/policy", policy)["ID"] })
        });
        let mut grants = json!({ "Policies": policies });
        if self.one_in(4) {
            let datacenters = if is_local {
                &[]
            } else {
                self.pick(&DATACENTERS)
            };
            let name = self.pick(&["a", "ab"]);
            grants["ServiceIdentities"] =
                json!([{ "ServiceName": name, "Datacenters": datacenters }]);
        }
        if self.has_node_identities && self.one_in(4) {
            let (name, datacenter) = (self.pick(&["a", "ab"]), self.pick(&["dc1", "dc2"]));
            grants["NodeIdentities"] = json!([{ "NodeName": name, "Datacenter": datacenter }]);
        }
        grants
    }

    fn level(&mut self, kind: &str) -> String {
        let level = match kind {
            "key" => self.pick(&["read", "list", "write", "write", "deny"]),
            _ => self.pick(&["read", "write", "write", "deny"]),
        };
        self.sometimes_upper(level)
    }

    fn sometimes_upper(&mut self, word: &str) -> String {
        if self.one_in(8) {
            word.to_uppercase()
        } else {
            word.to_owned()
        }
    }

    fn text(&mut self) -> String {
        let is_json = self.one_in(3);
        let rules = self.up_to(8, |random| random.rule(is_json));
        if is_json {
            format!("{{{}}}", rules.join(",\n"))
        } else {
            rules.join(self.pick(&["\n", " ", ", ", " # comment\r\n"]))
        }
    }

    fn rule(&mut self, is_json: bool) -> String {
        let attribute = |name: &str, level: String| {
            if is_json {
                format!("{name:?}: {level:?}")
            } else {
                format!("{name} = {level:?}")
            }
        };
        if self.one_in(6) {
            let kind = self.pick(&UNNAMED);
            return attribute(kind, self.level(kind));
        }
        let kind = self.pick(&NAMED);
        let mut body = attribute(&self.sometimes_upper("policy"), self.level(kind));
        if kind == "service" && self.one_in(2) {
            let name = self.pick(&["intentions", "intentions", "intentions", "intention"]);
            body = format!("{body}, {}", attribute(name, self.level(kind)));
        }
        let suffix = self.pick(&["", "", "_prefix", "_prefix", "_prefix", "s_prefix"]);
        let word = self.sometimes_upper(&format!("{kind}{suffix}"));
        let name = json!(self.pick(&NAMES));
        match (is_json, self.below(4)) {
            (true, 0) => format!("{word:?}: [{{{name}: [{{{body}}}]}}]"),
            (true, _) => format!("{word:?}: {{{name}: {{{body}}}}}"),
            (false, 0) => format!("{word} = {{ {name} = {{ {body} }} }}"),
            (false, _) => format!("{word} {name} {{ {body} }}"),
        }
    }
}
