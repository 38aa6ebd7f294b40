//! What the lab's Consul lacks: templated policies, `mesh`, and secrets in the list of tokens.

use serde_json::{Value as Json, json};
use wiremock::matchers::{body_json, method, path};
use wiremock::{Mock, MockServer, ResponseTemplate};

use super::cluster::SECRET;
use super::column;
use crate::support::Scratch;

const MANAGEMENT: &str = "00000000-0000-0000-0000-000000000001";
const LISTED_SECRET: &str = "0b6f3c1e-7a52-4d09-9c3e-52a1f0e8d7b4";

fn ok(body: Json) -> ResponseTemplate {
    ResponseTemplate::new(200).set_body_json(body)
}

async fn start() -> (Scratch, MockServer) {
    let token = |name, template| {
        json!({
            "AccessorID": name, "SecretID": LISTED_SECRET, "Description": name,
            "TemplatedPolicies": [{ "TemplateName": template, "TemplateVariables": { "Name": name } }],
        })
    };
    let tokens = [
        token("edge", "builtin/api-gateway"),
        token("new", "builtin/next"),
    ];
    let policy =
        json!({ "ID": MANAGEMENT, "Name": "global-management", "Rules": "mesh = \"write\"" });
    let agent = json!({
        "Config": { "Datacenter": "dc1" },
        "DebugConfig": { "ACLResolverSettings": { "ACLDefaultPolicy": "deny" } },
    });
    let server = MockServer::start().await;
    let empty = [
        "acl/roles",
        "acl/auth-methods",
        "acl/binding-rules",
        "connect/intentions",
        "agent/members",
        "catalog/nodes",
    ];
    let replies = empty
        .map(|below| (below.to_owned(), json!([])))
        .into_iter()
        .chain([
            ("acl/replication".into(), json!({})),
            ("status/peers".into(), json!([])),
            ("acl/tokens".into(), json!(tokens)),
            ("acl/policies".into(), json!([policy])),
            (format!("acl/policy/{MANAGEMENT}"), policy),
            ("agent/self".into(), agent),
        ]);
    for (below, body) in replies {
        let read = Mock::given(method("GET")).and(path(format!("/v1/{below}")));
        read.respond_with(ok(body)).mount(&server).await;
    }
    Mock::given(method("POST"))
        .and(path("/v1/acl/templated-policy/preview/builtin/api-gateway"))
        .and(body_json(json!({ "Name": "edge" })))
        .respond_with(ok(json!({ "Rules": "mesh = \"read\"" })))
        .mount(&server)
        .await;
    let scratch = Scratch::new().env("CONSUL_HTTP_ADDR", server.uri());
    (scratch.env("CONSUL_HTTP_TOKEN", SECRET), server)
}

#[tokio::test]
async fn a_templates_rules_come_from_the_server_or_are_unknown() {
    let (scratch, _server) = start().await;
    let question = "consul who-can --access read --resource mesh --only edge --json";
    let answer = scratch.run_line(question).exits(2).json();
    let via = column(&answer["allowed"], "via");
    assert_eq!(via, ["template builtin/api-gateway edge: mesh read"]);
    let reason = "new: the server did not show template builtin/next new";
    assert_eq!(answer["unknown"], json!([reason]));

    let snapshot = scratch.run_line("consul snapshot --show-secrets");
    snapshot.succeeds().says("edge").hides(LISTED_SECRET);
}
