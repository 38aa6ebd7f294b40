//! Nova's and Cinder's limits, against the replies in their API references.

use serde_json::{Value as Json, json};
use tokio::runtime::Runtime;
use wiremock::matchers::{method, path};
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::support::Scratch;

const PROJECT: &str = "0123456789abcdef0123456789abcdef";

struct Cloud {
    runtime: Runtime,
    server: MockServer,
}

impl Cloud {
    /// Its catalog has Nova and Cinder, and no Neutron.
    fn start() -> Self {
        let runtime = Runtime::new().unwrap();
        let server = runtime.block_on(MockServer::builder().start());
        let service = |kind: &str, root: String| {
            let url = format!("{}/{root}", server.uri());
            json!({ "type": kind, "endpoints": [{ "interface": "public", "url": url }] })
        };
        let token = json!({ "token": {
            "project": { "id": PROJECT, "name": "shop" },
            "catalog": [
                service("compute", "nova/v2.1".to_owned()),
                service("volumev3", format!("cinder/v3/{PROJECT}")),
            ],
        }});
        let login = ResponseTemplate::new(201).insert_header("X-Subject-Token", "the-token");
        let cloud = Self { runtime, server };
        cloud.on("POST", "/v3/auth/tokens", login.set_body_json(token));
        cloud
    }

    fn on(&self, verb: &str, at: &str, answer: ResponseTemplate) {
        let mock = Mock::given(method(verb)).and(path(at));
        self.runtime
            .block_on(mock.respond_with(answer).mount(&self.server));
    }

    fn limits(&self, verb: &str, at: &str, limits: &Json) {
        let body = json!({ "quota_set": limits });
        self.on(verb, at, ResponseTemplate::new(200).set_body_json(body));
    }

    fn quota(&self, flags: &str) -> Json {
        let auth =
            json!({ "auth_url": self.server.uri(), "user_id": "ann", "password": "open-sesame" });
        let scratch = Scratch::new();
        scratch.write(
            "clouds.yaml",
            json!({ "clouds": { "only": { "auth": auth } } }).to_string(),
        );
        let ran = scratch.run_line(&format!("openstack quota --name shop --json {flags}"));
        ran.succeeds().json()
    }

    /// `METHOD PATH BODY` of each write to Nova and Cinder.
    fn writes(&self) -> Vec<String> {
        let requests = self
            .runtime
            .block_on(self.server.received_requests())
            .unwrap();
        let writes = requests
            .iter()
            .filter(|it| it.method == "PUT" || it.method == "DELETE");
        let line = |it: &wiremock::Request| {
            format!(
                "{} {} {}",
                it.method,
                it.url.path(),
                String::from_utf8_lossy(&it.body)
            )
        };
        writes.map(line).collect()
    }
}

fn nova() -> String {
    format!("/nova/v2.1/os-quota-sets/{PROJECT}")
}

fn cinder() -> String {
    format!("/cinder/v3/{PROJECT}/os-quota-sets/{PROJECT}")
}

#[test]
fn each_service_gets_only_the_limits_that_differ_and_a_missing_one_is_a_warning() {
    let cloud = Cloud::start();
    cloud.limits(
        "GET",
        &nova(),
        &json!({ "id": PROJECT, "cores": 20, "ram": 51200 }),
    );
    cloud.limits("PUT", &nova(), &json!({ "cores": 45, "ram": 51200 }));
    cloud.limits(
        "GET",
        &cinder(),
        &json!({ "id": PROJECT, "volumes": 10, "gigabytes": 1000 }),
    );
    cloud.limits("PUT", &cinder(), &json!({ "volumes": 10, "gigabytes": -1 }));
    let flags = "--cores 45 --ram 51200 --volumes 10 --gigabytes -1 --networks 3";

    let planned = cloud.quota(&format!("{flags} --check"));
    assert_eq!(cloud.writes(), [""; 0]);
    let made = cloud.quota(flags);
    let expected = json!({
        "compute": { "cores": 45, "ram": 51200 },
        "volume": { "volumes": 10, "gigabytes": -1 },
    });
    assert_eq!([&planned["quotas"], &made["quotas"]], [&expected; 2]);
    assert_eq!(
        made["warnings"],
        json!(["the cloud has no Neutron, so its limits are not set"])
    );
    assert_eq!(
        cloud.writes(),
        [
            format!(r#"PUT {} {{"quota_set":{{"cores":45}}}}"#, nova()),
            format!(r#"PUT {} {{"quota_set":{{"gigabytes":-1}}}}"#, cinder()),
        ]
    );
}

#[test]
fn absent_resets_only_the_service_that_is_not_at_its_defaults() {
    let cloud = Cloud::start();
    cloud.limits("GET", &nova(), &json!({ "cores": 45 }));
    cloud.limits(
        "GET",
        &format!("{}/defaults", nova()),
        &json!({ "cores": 20 }),
    );
    cloud.on("DELETE", &nova(), ResponseTemplate::new(202));
    cloud.limits("GET", &cinder(), &json!({ "volumes": 10 }));
    cloud.limits(
        "GET",
        &format!("{}/defaults", cinder()),
        &json!({ "volumes": 10 }),
    );

    let reset = cloud.quota("--state absent");
    assert_eq!(reset["quotas"]["compute"]["cores"], 20);
    assert_eq!(cloud.writes(), [format!("DELETE {} ", nova())]);
}
