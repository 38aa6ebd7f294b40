//! A lab cluster, and the way to ask it for the truth without going through gatewright.

use std::fs;
use std::sync::LazyLock;

use serde_json::{Value as Json, json};

use crate::support::eventually;
use crate::support::http::{Message, ask};
use crate::support::{Lab, Scratch};

pub(crate) const SECRET: &str = "5d1c7a52-93be-4e0f-8a41-6f2b0c9d7e13";
pub(crate) const JWT: &str = "eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJsYWIifQ.bm90LWEtc2lnbmF0dXJl";

pub(crate) struct Cluster {
    pub(crate) lab: Lab,
    /// Of the agent that is asked.
    pub(crate) address: String,
    /// A management token's secret, once there is one.
    pub(crate) token: String,
}

impl Cluster {
    pub(crate) fn new(options: &[&str]) -> Self {
        let lab = Lab::consul(options);
        Self {
            address: format!("127.0.0.1:{}", lab.variable("LAB_CONSUL_PORT")),
            lab,
            token: String::new(),
        }
    }

    pub(crate) fn bootstrapped() -> Self {
        let mut cluster = Self::new(&[]);
        cluster.token = text(&cluster.put("acl/bootstrap", json!({}))["SecretID"]);
        cluster
    }

    /// For the tests that touch only objects of their own, and count no others.
    pub(crate) fn shared() -> &'static Self {
        static SHARED: LazyLock<Cluster> = LazyLock::new(Cluster::bootstrapped);
        &SHARED
    }

    pub(crate) fn allow_by_default(&self) {
        let path = self.lab.folder().join("consul1/config.json");
        let config = fs::read_to_string(&path).unwrap();
        self.lab.act("stop", &["consul1"]);
        fs::write(path, config.replace("\"deny\"", "\"allow\"")).unwrap();
        self.lab.act("start", &["consul1"]);
        self.lab.act("wait", &[]);
    }

    pub(crate) fn data_dir(&self, node: &str) -> String {
        format!("{}/{node}/data", self.lab.folder().display())
    }

    pub(crate) fn address_of(&self, node: &str) -> String {
        let url = fs::read_to_string(self.lab.folder().join(node).join("url")).unwrap();
        url.trim().replace("http://", "")
    }

    /// The address is always set, so that no command can fall back to the default port.
    pub(crate) fn scratch(&self) -> Scratch {
        self.scratch_through(&self.address)
    }

    pub(crate) fn scratch_through(&self, address: &str) -> Scratch {
        Scratch::new()
            .env("CONSUL_HTTP_ADDR", address)
            .env("CONSUL_HTTP_TOKEN", &self.token)
    }

    fn call(&self, method: &str, path: &str, body: &str) -> Message {
        let call = format!("{method} /v1/{path}");
        ask(&self.address, &call, ("X-Consul-Token", &self.token), body)
    }

    #[track_caller]
    pub(crate) fn get(&self, path: &str) -> Json {
        self.call("GET", path, "").json()
    }

    #[track_caller]
    pub(crate) fn put(&self, path: &str, body: Json) -> Json {
        self.call("PUT", path, &body.to_string()).json()
    }

    #[track_caller]
    pub(crate) fn delete(&self, path: &str) {
        self.call("DELETE", path, "").json();
    }

    #[track_caller]
    pub(crate) fn list(&self, path: &str) -> Vec<Json> {
        self.get(path).as_array().cloned().unwrap_or_default()
    }

    /// Waits until this datacenter knows the token.
    pub(crate) fn await_token(&self) {
        eventually("the token works", || {
            self.call("GET", "acl/token/self", "").status() == 200
        });
    }

    /// Every ACL object with its index: equal before and after means that nothing was written.
    pub(crate) fn everything(&self) -> Vec<Json> {
        let lists = [
            "policies",
            "roles",
            "tokens",
            "auth-methods",
            "binding-rules",
        ];
        lists.map(|list| self.get(&format!("acl/{list}"))).into()
    }

    pub(crate) fn management_accessors(&self) -> Vec<String> {
        let tokens = self.list("acl/tokens?policy=00000000-0000-0000-0000-000000000001");
        let accessors = tokens.iter().map(|token| text(&token["AccessorID"]));
        accessors.collect()
    }

    /// Acts from now on with the secret in a token file.
    pub(crate) fn take_token(&mut self, scratch: &Scratch, file: &str) {
        self.token = scratch.read(file).trim().to_owned();
    }

    /// A token with only these rules.
    pub(crate) fn token_that_may(&self, name: &str, rules: &str) -> String {
        self.put("acl/policy", json!({ "Name": name, "Rules": rules }));
        text(&self.put("acl/token", json!({ "Policies": [{ "Name": name }] }))["SecretID"])
    }

    /// Whether this release gives the bootstrap token the secret that it is asked to.
    pub(crate) fn takes_bootstrap_secret(&mut self) -> bool {
        let token = self.put("acl/bootstrap", json!({ "BootstrapSecret": SECRET }));
        self.token = text(&token["SecretID"]);
        self.token == SECRET
    }

    /// Allows one more bootstrap, which is much quicker than starting another cluster.
    pub(crate) fn reopen_bootstrap(&self) {
        let refusal = self.call("PUT", "acl/bootstrap", "").text();
        let (_, index) = refusal.rsplit_once("reset index: ").unwrap();
        let file = format!("{}/acl-bootstrap-reset", self.data_dir("consul1"));
        fs::write(file, index.trim().trim_end_matches(')')).unwrap();
    }
}

#[track_caller]
pub(crate) fn text(value: &Json) -> String {
    value.as_str().unwrap().to_owned()
}

/// The names of the files in the scratch folder, hidden ones too.
pub(crate) fn files(scratch: &Scratch) -> Vec<String> {
    let entries = fs::read_dir(scratch.folder()).unwrap().flatten();
    let mut names = Vec::from_iter(entries.map(|entry| entry.file_name().into_string().unwrap()));
    names.sort();
    names
}

/// Writes `NAME.pem` and `NAME.key`, and gives the certificate.
pub(crate) fn self_signed(scratch: &Scratch, name: &str) -> String {
    let key = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes";
    let words = format!("req -x509 {key} -subj /CN={name} -keyout {name}.key -out {name}.pem");
    let mut openssl = scratch.program("openssl");
    openssl.args(words.split(' '));
    scratch.finish(openssl, "").succeeds();
    scratch.read(&format!("{name}.pem"))
}

/// An auth method that the server only stores: nothing logs in, so its host is never called.
pub(crate) fn kubernetes_method(cluster: &Cluster, name: &str) {
    let config = json!({
        "Host": format!("https://{}", cluster.address),
        "CACert": self_signed(&Scratch::new(), name),
        "ServiceAccountJWT": JWT,
    });
    let method = json!({ "Name": name, "Type": "kubernetes", "Config": config });
    cluster.put("acl/auth-method", method);
}
