//! Replies that the lab's Consul does not give. Their statuses, words and fields were read in the
//! source of releases from 1.15 on.

use std::sync::{Arc, Mutex};

use serde_json::{Value as Json, json};
use wiremock::matchers::{body_json, header, method, path, path_regex};
use wiremock::{Mock, MockServer, Request, ResponseTemplate};

use crate::cluster::{SECRET, files};
use crate::support::{Ran, Scratch};

const ID: &str = "7c0e9a10-0000-4000-8000-000000000001";
const MISSING: &str = "Requested object does not exist: ACL not found";

struct Agent {
    server: MockServer,
    scratch: Scratch,
}

fn ok(body: Json) -> ResponseTemplate {
    ResponseTemplate::new(200).set_body_json(body)
}

fn error(status: u16, words: &str) -> ResponseTemplate {
    ResponseTemplate::new(status).set_body_string(words)
}

fn at(verb: &str, below: &str) -> wiremock::MockBuilder {
    Mock::given(method(verb)).and(path(format!("/v1/{below}")))
}

impl Agent {
    async fn start() -> Self {
        let server = MockServer::builder().start().await;
        let scratch = Scratch::new()
            .env("CONSUL_HTTP_ADDR", server.uri())
            .env("CONSUL_HTTP_TOKEN", SECRET);
        let primary = at("GET", "acl/replication").respond_with(ok(json!({ "Enabled": false })));
        primary.mount(&server).await;
        Self { server, scratch }
    }

    async fn answer(&self, verb: &str, below: &str, reply: ResponseTemplate) {
        at(verb, below)
            .respond_with(reply)
            .mount(&self.server)
            .await;
    }

    /// The test fails unless exactly this is written, once, with the token in its header.
    async fn expect_put(&self, below: &str, body: Json, reply: Json) {
        let put = at("PUT", below).and(header("X-Consul-Token", SECRET));
        let put = put.and(body_json(body)).respond_with(ok(reply));
        put.expect(1).mount(&self.server).await;
    }

    fn run(&self, command: &str) -> Ran {
        self.scratch.run_line(&format!("consul {command} --json"))
    }

    #[track_caller]
    fn changes(&self, command: &str) -> bool {
        self.run(command).succeeds().json()["changed"] == true
    }
}

#[tokio::test]
async fn the_secret_is_on_disk_before_it_is_sent_so_a_lost_answer_costs_nothing() {
    let agent = Agent::start().await;
    let made = Arc::new(Mutex::new(None::<Json>));
    let (file, making) = (agent.scratch.path("root.token"), Arc::clone(&made));
    let bootstrap = at("PUT", "acl/bootstrap").respond_with(move |request: &Request| {
        let secret = request.body_json::<Json>().unwrap()["BootstrapSecret"].clone();
        if secret == std::fs::read_to_string(&file).unwrap().trim() {
            *making.lock().unwrap() = Some(json!({ "AccessorID": ID, "SecretID": secret }));
        }
        error(
            500,
            "rpc error making call: leadership lost while committing log",
        )
    });
    bootstrap.expect(1).mount(&agent.server).await;
    Mock::given(path_regex("^/v1/acl/token/"))
        .respond_with(move |_: &Request| match made.lock().unwrap().clone() {
            Some(token) => ok(token),
            None => error(404, "Supplied token does not exist"),
        })
        .mount(&agent.server)
        .await;
    assert!(agent.changes("acl-bootstrap --token-file root.token"));
    assert!(!agent.changes("acl-bootstrap --token-file root.token"));
    assert_eq!(files(&agent.scratch), ["root.token"]);
}

#[tokio::test]
async fn a_spent_bootstrap_is_known_with_or_without_its_index() {
    for ending in [" (reset index: 13)", ""] {
        let agent = Agent::start().await;
        let unknown = error(403, "token does not exist: ACL not found");
        agent.answer("GET", "acl/token/self", unknown).await;
        let words = format!("Permission denied: ACL bootstrap no longer allowed{ending}");
        agent
            .answer("PUT", "acl/bootstrap", error(403, &words))
            .await;
        assert!(!agent.changes("acl-bootstrap --show-secrets"));
    }
}

#[tokio::test]
async fn a_missing_object_is_a_404() {
    let agent = Agent::start().await;
    agent.answer("GET", "acl/auth-methods", ok(json!([]))).await;
    agent.answer("GET", "acl/roles", ok(json!([]))).await;
    for (noun, below, command) in [
        ("policy", "acl/policy/name/x", "policy --name x"),
        ("role", "acl/role/name/x", "role --name x"),
        ("auth method", "acl/auth-method/x", "auth-method --name x"),
        (
            "token",
            &format!("acl/token/{ID}"),
            &format!("token --accessor-id {ID}"),
        ),
    ] {
        let words = format!("Requested {noun} does not exist: ACL not found");
        agent.answer("GET", below, error(404, &words)).await;
        assert!(!agent.changes(&format!("{command} --state absent")));
    }
}

#[tokio::test]
async fn a_404_on_delete_is_success_unless_the_caller_has_just_been_revoked() {
    for (list, code) in [(ok(json!([])), 0), (error(403, "ACL not found"), 2)] {
        let agent = Agent::start().await;
        let below = format!("acl/token/{ID}");
        agent
            .answer("GET", &below, ok(json!({ "AccessorID": ID })))
            .await;
        let gone = error(404, "Cannot find token to delete");
        agent.answer("DELETE", &below, gone).await;
        agent.answer("GET", "acl/auth-methods", list).await;
        let command = format!("token --accessor-id {ID} --state absent");
        agent.run(&command).exits(code);
    }
}

#[tokio::test]
async fn an_update_carries_the_fields_of_newer_and_enterprise_servers() {
    let agent = Agent::start().await;
    let mut role = json!({
        "ID": ID, "Name": "edge", "Namespace": "team", "Partition": "eu",
        "NodeIdentities": [{ "NodeName": "edge1", "Datacenter": "dc1" }],
        "TemplatedPolicies": [{
            "TemplateID": "00000000-0000-0000-0000-000000000003",
            "TemplateName": "builtin/service",
            "TemplateVariables": { "name": "web" },
            "Datacenters": ["dc1"],
        }],
    });
    agent
        .answer("GET", "acl/role/name/edge", ok(role.clone()))
        .await;
    let template = "{template_name: builtin/service, template_variables: {name: web}}";
    assert!(!agent.changes(&format!(
        "role --name edge --templated-policies '{template}'"
    )));
    role["Description"] = json!("new");
    agent
        .expect_put(&format!("acl/role/{ID}"), role.clone(), role)
        .await;
    assert!(agent.changes("role --name edge --description new"));
}

#[tokio::test]
async fn an_oidc_method_is_compared_by_meaning_and_keeps_its_secret_masked() {
    let agent = Agent::start().await;
    let mut stored = json!({
        "Name": "sso", "Type": "oidc", "DisplayName": "SSO", "MaxTokenTTL": "1h0m0s",
        "Config": { "OIDCClientID": "consul", "OIDCClientSecret": "s3cr3t-of-the-client" },
    });
    agent
        .answer("GET", "acl/auth-method/sso", ok(stored.clone()))
        .await;
    let config = "{oidc_client_id: consul, oidc_client_secret: s3cr3t-of-the-client}";
    agent.scratch.write("config.yml", config);
    let same = "auth-method --name sso --max-token-ttl 60m --token-locality local";
    assert!(!agent.changes(&format!("{same} --config @config.yml")));
    stored["MaxTokenTTL"] = json!("2h");
    agent
        .expect_put("acl/auth-method/sso", stored.clone(), stored)
        .await;
    let ran = agent.run("auth-method --name sso --max-token-ttl 2h --diff");
    ran.succeeds().says("7200s").hides("s3cr3t");
}

#[tokio::test]
async fn a_binding_rule_takes_a_templated_policy() {
    let agent = Agent::start().await;
    agent
        .answer("GET", "acl/binding-rules", ok(json!([])))
        .await;
    let rule = json!({
        "AuthMethod": "m", "Description": "r: ", "BindType": "templated-policy",
        "BindName": "builtin/service", "BindVars": { "name": "web" },
    });
    agent
        .expect_put("acl/binding-rule", rule.clone(), rule)
        .await;
    assert!(agent.changes(
        "binding-rule --name r --auth-method m --bind-type templated-policy \
         --bind-name builtin/service --bind-vars name=web"
    ));
}

#[tokio::test]
async fn a_binding_rule_that_stops_being_templated_drops_its_variables() {
    let agent = Agent::start().await;
    let plain = json!({
        "ID": ID, "AuthMethod": "m", "Description": "r: ", "BindType": "role", "BindName": "ops",
    });
    let mut stored = plain.clone();
    stored["BindType"] = json!("templated-policy");
    stored["BindVars"] = json!({ "name": "web" });
    let rules = ok(json!([stored]));
    agent.answer("GET", "acl/binding-rules", rules).await;
    let below = format!("acl/binding-rule/{ID}");
    agent.expect_put(&below, plain.clone(), plain).await;
    assert!(agent.changes("binding-rule --name r --auth-method m --bind-type role"));
}

#[tokio::test]
async fn an_agents_settings_and_slots_are_found_under_their_newer_names() {
    let mut agent = Agent::start().await;
    agent.scratch = agent.scratch.env("GATEWRIGHT_CONSUL_SECRET", SECRET);
    let settings = json!({ "DataDir": "data", "ACLTokens": { "EnablePersistence": true } });
    let own = json!({ "Config": { "NodeID": ID }, "DebugConfig": settings });
    agent.answer("GET", "agent/self", ok(own)).await;
    agent
        .answer("GET", "acl/token/self", ok(json!({ "AccessorID": ID })))
        .await;
    let held = json!({ "agent_recovery": SECRET }).to_string();
    agent.scratch.write("data/node-id", ID);
    agent.scratch.write("data/acl-tokens.json", held);
    assert!(!agent.changes("agent-token --type agent_master"));
    agent
        .expect_put("agent/token/dns", json!({ "Token": SECRET }), json!(null))
        .await;
    assert!(agent.changes("agent-token --type dns"));
}

#[tokio::test]
async fn an_election_and_a_rate_limit_are_waited_out_but_a_missing_right_is_not() {
    let agent = Agent::start().await;
    for reply in [
        error(500, "No cluster leader"),
        error(429, "rate limit exceeded"),
    ] {
        let busy = at("GET", "acl/policy/name/x").respond_with(reply);
        busy.up_to_n_times(2).expect(2).mount(&agent.server).await;
    }
    let words = "Permission denied: token with AccessorID '1' lacks permission 'acl:read'";
    let denied = at("GET", "acl/policy/name/x").respond_with(error(403, words));
    denied.expect(1).mount(&agent.server).await;
    agent
        .run("policy --name x")
        .exits(2)
        .says("lacks permission");
}

#[tokio::test]
async fn a_404_without_a_true_index_does_not_cost_a_list_for_each_token() {
    let playbook = "
- hosts: localhost
  gather_facts: false
  tasks:
    - consul_token: {description: a, state: absent}
    - consul_token: {description: b, state: absent}
";
    let lowest = error(404, MISSING).insert_header("X-Consul-Index", "1");
    for missing in [error(404, MISSING), lowest] {
        let agent = Agent::start().await;
        let indexed = |body| ok(body).insert_header("X-Consul-Index", "7");
        let list = at("GET", "acl/tokens").respond_with(indexed(json!([])));
        list.expect(1).mount(&agent.server).await;
        let anonymous = "acl/token/00000000-0000-0000-0000-000000000002";
        agent.answer("GET", anonymous, indexed(json!({}))).await;
        let others = Mock::given(path_regex("^/v1/acl/token/")).respond_with(missing);
        others.mount(&agent.server).await;
        agent.scratch.play(playbook, "").succeeds();
    }
}

#[tokio::test]
async fn a_refused_write_names_its_true_cause() {
    let agent = Agent::start().await;
    let unlinked = error(500, r#"no such ACL policy with name "p""#);
    agent.answer("PUT", "acl/role", unlinked).await;
    let ran = agent.run("role --name r --policies p").exits(2);
    ran.says("make its target first");

    let missing = at("GET", "acl/policy/name/p").respond_with(error(404, MISSING));
    missing.up_to_n_times(1).mount(&agent.server).await;
    let taken = error(500, r#"A Policy with Name "p" already exists"#);
    agent.answer("PUT", "acl/policy", taken).await;
    let broken = at("GET", "acl/policy/name/p").respond_with(error(500, "out of order"));
    broken.mount(&agent.server).await;
    agent.run("policy --name p").exits(2).says("out of order");
}

#[tokio::test]
async fn a_redirect_or_a_web_page_is_never_taken_for_an_answer() {
    let agent = Agent::start().await;
    let moved = error(301, "").insert_header("Location", "/v1/acl/policy/name/page");
    agent.answer("GET", "acl/policy/name/moved", moved).await;
    agent
        .answer("GET", "acl/policy/name/page", error(200, "<html>"))
        .await;
    agent.run("policy --name moved").exits(2).says("301");
    agent
        .run("policy --name page")
        .exits(2)
        .says("not the JSON");
    agent
        .run("policy --name other --state absent")
        .exits(2)
        .says("404");
    agent.answer("GET", "kv/a", error(404, "<html>")).await;
    agent.run("kv --key a --state absent").exits(2).says("404");
}

#[tokio::test]
async fn a_reply_over_the_limit_is_refused() {
    let agent = Agent::start().await;
    let endless = ResponseTemplate::new(200).set_body_bytes(vec![b' '; 129 << 20]);
    agent.answer("GET", "acl/policies", endless).await;
    agent.run("export").exits(2).says("limit of 128 MiB");
}

#[tokio::test]
async fn a_gateways_404_never_means_absent() {
    for page in ["", "404 page not found", "<p>The page does not exist</p>"] {
        let agent = Agent::start().await;
        for list in ["acl/roles", "acl/auth-methods"] {
            agent
                .answer("GET", list, ok(json!([{ "ID": ID, "Name": "x" }])))
                .await;
        }
        agent
            .answer(
                "GET",
                "acl/policy/name/found",
                ok(json!({ "ID": ID, "Name": "found" })),
            )
            .await;
        Mock::given(path_regex(""))
            .respond_with(error(404, page))
            .mount(&agent.server)
            .await;
        for object in [
            "policy --name x",
            "policy --name found",
            "role --name x",
            "auth-method --name x",
            &format!("token --accessor-id {ID}"),
        ] {
            agent
                .run(&format!("{object} --state absent"))
                .exits(2)
                .says("404");
        }
    }
}

#[tokio::test]
async fn a_token_that_is_listed_and_cannot_be_removed_is_not_reported_absent() {
    let agent = Agent::start().await;
    let hidden = json!([{ "AccessorID": ID, "Description": "job", "Policies": [{ "Name": "p" }] }]);
    agent.answer("GET", "acl/tokens", ok(hidden)).await;
    let others = Mock::given(path_regex("^/v1/acl/token/")).respond_with(error(404, MISSING));
    others.mount(&agent.server).await;
    agent
        .run("token --description job --state absent")
        .exits(2)
        .says("cannot remove it");
}

#[tokio::test]
async fn an_export_has_the_newer_rights_and_nothing_from_logins() {
    let agent = Agent::start().await;
    let token = json!({
        "AccessorID": ID, "SecretID": "newer-lists-have-it",
        "NodeIdentities": [{ "NodeName": "edge1", "Datacenter": "dc1" }],
        "TemplatedPolicies": [{
            "TemplateName": "builtin/node",
            "TemplateVariables": { "name": "edge1" },
            "Datacenters": ["dc1"],
        }],
    });
    let tokens = json!([token, { "AccessorID": "from-a-login", "AuthMethod": "m" }]);
    let built_in = json!([{ "ID": "00000000-0000-0000-0000-000000000002" }]);
    agent.answer("GET", "acl/tokens", ok(tokens)).await;
    let below = "acl/policy/00000000-0000-0000-0000-000000000002";
    agent.answer("GET", below, ok(built_in[0].clone())).await;
    agent.answer("GET", "acl/policies", ok(built_in)).await;
    for list in [
        "acl/roles",
        "acl/auth-methods",
        "acl/binding-rules",
        "connect/intentions",
    ] {
        agent.answer("GET", list, ok(json!([]))).await;
    }
    let ran = agent.scratch.run_line("consul export --show-secrets");
    let ran = ran.succeeds().hides("newer-lists-have-it");
    let ran = ran
        .hides("from-a-login")
        .says("limits its templated policies");
    agent
        .answer("GET", &format!("acl/token/{ID}"), ok(token))
        .await;
    let played = agent.scratch.play(&ran.stdout, "").succeeds();
    assert_eq!(played.recap("localhost", "changed"), 0);
    ran.says("node_name: edge1")
        .says("template_name: builtin/node");
}

#[tokio::test]
async fn an_intention_is_written_by_its_names_and_keeps_its_permissions() {
    let agent = Agent::start().await;
    let permissions = json!([{ "Action": "allow", "HTTP": { "PathPrefix": "/v1" } }]);
    let mut stored = json!({ "SourceName": "web", "DestinationName": "db", "SourceType": "consul", "Permissions": permissions });
    let from_peer = json!({ "SourceName": "web", "SourcePeer": "eu", "DestinationName": "db", "Action": "deny" });
    let matches = at("GET", "connect/intentions/match")
        .respond_with(ok(json!({ "db": [stored, from_peer] })));
    matches.up_to_n_times(1).mount(&agent.server).await;
    stored["Description"] = json!("new");
    agent
        .answer(
            "GET",
            "connect/intentions/match",
            ok(json!({ "db": [stored] })),
        )
        .await;
    agent
        .answer(
            "GET",
            "connect/intentions/exact",
            error(404, "Intention not found"),
        )
        .await;
    agent
        .expect_put("connect/intentions/exact", stored, json!(true))
        .await;
    assert!(agent.changes("intention --source web --destination db --description new"));
    let same = "--permissions '{Action: allow, HTTP: {PathPrefix: /v1}}'";
    assert!(!agent.changes(&format!("intention --source web --destination db {same}")));
}
