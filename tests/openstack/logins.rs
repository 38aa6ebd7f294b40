//! Logins other than by password, and the files that describe a cloud.

use std::time::{SystemTime, UNIX_EPOCH};

use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value as Json, json};
use tokio::runtime::Runtime;
use wiremock::matchers::{body_json, body_string, header, method, path};
use wiremock::{Mock, MockServer};

use crate::fake::answer;
use crate::real::{self, CLOUD, api, lab};
use crate::support::{Ran, Scratch};
use crate::with;

const LIST_GROUPS: &str = "openstack security-group-info --name default -vvv";

fn list_groups(cloud: &Json) -> Ran {
    let scratch = Scratch::new();
    scratch.write(
        "clouds.yaml",
        json!({ "clouds": { "only": cloud } }).to_string(),
    );
    scratch.run_line(LIST_GROUPS)
}

/// The present one-time code for a key, as RFC 6238 defines it.
fn passcode(key: &[u8]) -> String {
    let period = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap()
        .as_secs()
        / 30;
    let mac = Hmac::<sha1::Sha1>::new_from_slice(key).unwrap();
    let digest = mac
        .chain_update(period.to_be_bytes())
        .finalize()
        .into_bytes();
    let start = usize::from(digest[19] & 0xf);
    let number = u32::from_be_bytes(digest[start..start + 4].try_into().unwrap());
    format!("{:06}", (number & 0x7fff_ffff) % 1_000_000)
}

#[test]
fn a_one_time_code_logs_in_alone_or_beside_a_password() {
    let (key, in_base32) = (b"12345678901234567890", "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ");
    lab("add-project factors");
    let user = &api("GET", "/v3/users?name=factors", &Json::Null)["users"][0]["id"];
    let credential = json!({ "type": "totp", "user_id": user, "blob": in_base32 });
    api(
        "POST",
        "/v3/credentials",
        &json!({ "credential": credential }),
    );
    let log_in = |how: Json| {
        let auth = json!({
            "auth_url": CLOUD.variable("LAB_KEYSTONE_URL"),
            "user_id": user,
            "password": "factors-secret",
            "passcode": passcode(key),
            "project_name": "factors",
            "project_domain_id": "default",
        });
        list_groups(&with(how, json!({ "auth": auth })))
    };
    log_in(json!({ "auth_type": "v3totp" }))
        .succeeds()
        .says("Default security group");

    let options = json!({
        "multi_factor_auth_enabled": true,
        "multi_factor_auth_rules": [["password", "totp"]],
    });
    let address = format!("/v3/users/{}", user.as_str().unwrap());
    api(
        "PATCH",
        &address,
        &json!({ "user": { "options": options } }),
    );
    log_in(json!({}))
        .exits(2)
        .says("wants more factors")
        .says("v3multifactor");
    for methods in [json!(["v3password", "v3totp"]), json!("v3password, v3totp")] {
        let ran = log_in(json!({ "auth_type": "v3multifactor", "auth_methods": methods }));
        ran.succeeds()
            .says("Default security group")
            .hides("factors-secret");
    }
}

#[test]
fn neutron_is_not_asked_with_a_token_that_has_no_project() {
    let auth = json!({
        "auth_url": CLOUD.variable("LAB_KEYSTONE_URL"),
        "username": "admin",
        "password": "admin-secret",
        "user_domain_id": "default",
        "system_scope": "all",
    });
    let ran = list_groups(&json!({ "auth": auth }));
    ran.exits(2).says("the token is for no project");
}

/// An OpenID Connect provider that takes the form `grant`, and a cloud that trusts it.
async fn federated_cloud(grant: &str) -> MockServer {
    let server = MockServer::builder().start().await;
    let url = server.uri();
    let endpoint = json!({ "interface": "public", "url": url });
    let scoped = json!({ "token": {
        "project": { "id": "p1", "name": "research" },
        "catalog": [{ "type": "network", "endpoints": [endpoint] }],
    }});
    let rescoping = json!({ "auth": {
        "identity": { "methods": ["token"], "token": { "id": "unscoped-token" } },
        "scope": { "project": { "id": "p1" } },
    }});
    let group = json!({ "id": "g1", "name": "default", "security_group_rules": [] });
    let refusal = json!({ "error": "invalid_grant", "error_description": "Bad credentials" });
    let mocks = [
        Mock::given(path("/discovery")).respond_with(answer(
            200,
            json!({ "token_endpoint": format!("{url}/token") }),
        )),
        Mock::given(path("/token"))
            .and(header("Authorization", "Basic Y2k6Y2xpZW50LWh1c2g="))
            .and(body_string(grant))
            .respond_with(answer(200, json!({ "access_token": "from-the-provider" }))),
        Mock::given(path("/token")).respond_with(answer(400, refusal)),
        Mock::given(path(
            "/v3/OS-FEDERATION/identity_providers/sso/protocols/openid/auth",
        ))
        .and(method("POST"))
        .and(header("Authorization", "Bearer from-the-provider"))
        .respond_with(
            answer(201, json!({ "token": {} })).insert_header("X-Subject-Token", "unscoped-token"),
        ),
        Mock::given(path("/v3/auth/tokens"))
            .and(body_json(rescoping))
            .respond_with(answer(201, scoped).insert_header("X-Subject-Token", "scoped-token")),
        Mock::given(path("/v2.0/security-groups"))
            .and(header("X-Auth-Token", "scoped-token"))
            .respond_with(answer(200, json!({ "security_groups": [group] }))),
    ];
    for mock in mocks {
        mock.mount(&server).await;
    }
    server
}

fn federated_login(auth_type: &str, grant: &str, more: Json) -> Ran {
    let server = Runtime::new().unwrap().block_on(federated_cloud(grant));
    let auth = json!({
        "auth_url": server.uri(),
        "identity_provider": "sso",
        "protocol": "openid",
        "discovery_endpoint": "{auth_url}/discovery",
        "client_id": "ci",
        "client_secret": "client-hush",
        "project_id": "p1",
    });
    let ran = list_groups(&json!({ "auth_type": auth_type, "auth": with(auth, more) }));
    ran.hides("client-hush")
        .hides("from-the-provider")
        .hides("scoped-token")
}

#[test]
fn each_openid_grant_ends_in_a_token_for_the_project() {
    let logins = [
        (
            "v3oidcclientcredentials",
            "scope=openid+profile&grant_type=client_credentials",
            json!({}),
        ),
        (
            "v3oidcpassword",
            "scope=openid&grant_type=password&username=ann&password=a%26b%3Dc",
            json!({ "username": "ann", "password": "a&b=c", "openid_scope": "openid" }),
        ),
        (
            "v3oidcaccesstoken",
            "none is sent",
            json!({ "access_token": "from-the-provider" }),
        ),
    ];
    for (auth_type, grant, more) in logins {
        federated_login(auth_type, grant, more)
            .succeeds()
            .says("research");
    }
}

#[test]
fn a_provider_that_refuses_is_quoted() {
    federated_login("v3oidcclientcredentials", "another grant", json!({}))
        .exits(2)
        .says("client `ci` of provider `sso`")
        .says("Bad credentials")
        .says("check `client_id`");
}

#[test]
fn a_file_of_the_wrong_shape_is_named_without_its_secrets() {
    let files = [
        ("- clouds: {}", "clouds.yaml:1", "must be a mapping"),
        (
            "clouds:\n- auth: {password: hush}",
            "clouds.yaml:2",
            "`clouds` must be a mapping",
        ),
        (
            "clouds:\n  east: hush",
            "clouds.yaml:2",
            "a cloud must be a mapping",
        ),
        (
            "clouds:\n  east:\n    auth:\n    - password: hush",
            "clouds.yaml:4",
            "`auth` must be",
        ),
        (
            "east:\n  auth: {password: hush}",
            "clouds.yaml",
            "has no `clouds:` at its top",
        ),
    ];
    for (content, place, cause) in files {
        let scratch = Scratch::new();
        let ran = scratch.write("clouds.yaml", content).run_line(LIST_GROUPS);
        ran.exits(2).says(place).says(cause).hides("hush");
    }
}

#[test]
fn a_vendor_profile_is_never_fetched() {
    let server = Runtime::new()
        .unwrap()
        .block_on(MockServer::builder().start());
    list_groups(&json!({ "profile": server.uri() }))
        .exits(2)
        .says("clouds-public.yaml");
    let requests = Runtime::new().unwrap().block_on(server.received_requests());
    assert_eq!(requests.unwrap().len(), 0);
}

#[test]
fn certificates_are_checked_against_a_folder_and_despite_os_insecure_1() {
    let scratch = real::scratch()
        .env("OS_AUTH_URL", CLOUD.variable("LAB_KEYSTONE_TLS_URL"))
        .env("OS_AUTH_TYPE", "v3applicationcredential")
        .env(
            "OS_APPLICATION_CREDENTIAL_ID",
            CLOUD.variable("LAB_OPENSTACK_APPCRED_ID"),
        )
        .env("OS_APPLICATION_CREDENTIAL_SECRET", "appcred-secret")
        .env("OS_INSECURE", "1");
    scratch.run_line(LIST_GROUPS).exits(2).says("TLS with");
    let authority = std::fs::read(CLOUD.variable("LAB_OPENSTACK_CA")).unwrap();
    scratch
        .write("certs/README", "Our authorities")
        .write("certs/1a2b3c4d.0", authority);
    scratch
        .env("OS_CACERT", "certs")
        .run_line(LIST_GROUPS)
        .succeeds();
}
