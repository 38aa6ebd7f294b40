use std::sync::Arc;

use gatewright_api::{Result, Secrets};
use gatewright_data::{Source, yaml};
use openstack::InterfaceType;
use serde_json::{Value as Json, json};

use super::sources::Sources;
use super::{Proof, Service, Settings};

const CLOUDS: &str = "
  east:
    profile: vendor
    region_name: One
    interface: internal
    auth: {username: ann, password: public, tenant_name: alpha, domain_name: Default}
  wide:
    auth_type: v3applicationcredential
    regions: [One, {name: Two, values: {network_endpoint_override: 'https://two.example'}}]
    auth:
      auth_url: https://{region_name}.example/identity/
      application_credential_id: 17
      application_credential_secret: hush
  federated:
    auth_type: v3samlpassword
    auth: {auth_url: 'https://id.example'}
";
const OPENRC: &[(&str, &str)] = &[
    ("OS_AUTH_URL", "https://env.example/v3"),
    ("OS_USERNAME", "eve"),
    ("OS_PASSWORD", "from-the-shell"),
    ("OS_PROJECT_ID", "1234"),
    ("OS_USER_DOMAIN_ID", "default"),
    ("OS_PROJECT_DOMAIN_ID", "default"),
    ("OS_REGION_NAME", "Far"),
    ("OS_INSECURE", "true"),
];

fn settings(task: Json, variables: &[(&str, &str)]) -> Result<Settings> {
    let file = |text| yaml::parse(text, &Source::new("clouds.yaml")).unwrap();
    let variables = variables
        .iter()
        .map(|&(name, value)| (name.into(), value.into()));
    let sources = Sources {
        environment: Arc::new(variables.collect()),
        clouds: file(CLOUDS),
        secure: file("east: {auth: {password: private}}"),
        public: file("vendor: {auth: {auth_url: 'https://id.example'}}"),
        unused_files: Vec::new(),
    };
    let access = serde_json::from_value(task).unwrap();
    Settings::new(&access, &sources, &Secrets::default())
}

fn login(settings: &Settings) -> Json {
    let Proof::Keystone(body) = &settings.credentials.proof else {
        unreachable!("no cloud here is federated");
    };
    let body: Json = serde_json::from_str(body.expose()).unwrap();
    body["auth"].clone()
}

fn region(settings: &Settings) -> Option<&str> {
    settings.endpoint(Service::Network).region.as_deref()
}

/// A cloud as a mapping: a user with a password, and these keys beside `auth` and within it.
fn cloud(beside: Json, within: Json) -> Result<Settings> {
    let mut cloud = beside;
    cloud["auth"] = json!({ "auth_url": "https://id.example", "user_id": "ann", "password": "pw" });
    for (key, value) in within.as_object().unwrap() {
        cloud["auth"][key] = value.clone();
    }
    settings(json!({ "cloud": cloud }), &[])
}

#[test]
fn a_cloud_is_its_profile_its_entry_and_its_secrets_and_nothing_of_the_environment() {
    let east = settings(json!({ "cloud": "east" }), OPENRC).unwrap();
    let domain = json!({ "name": "Default" });
    let user = json!({ "name": "ann", "domain": domain, "password": "private" });
    let expected = json!({
        "identity": { "methods": ["password"], "password": { "user": user } },
        "scope": { "project": { "name": "alpha", "domain": domain } },
    });
    assert_eq!(login(&east), expected);
    assert_eq!(east.auth_url.as_str(), "https://id.example/v3");
    assert_eq!(region(&east), Some("One"));
    assert_eq!(
        *east.endpoint(Service::Network).interfaces,
        [InterfaceType::Internal]
    );
    assert!(east.tls.verify);
}

#[test]
fn a_project_that_the_task_names_beats_an_id_in_the_environment() {
    let task = json!({ "auth": { "project_name": "beta" }, "validate_certs": true });
    let mixed = settings(task, OPENRC).unwrap();
    let project = json!({ "name": "beta", "domain": { "id": "default" } });
    assert_eq!(login(&mixed)["scope"]["project"], project);
    assert!(mixed.tls.verify);
    assert!(!settings(json!({}), OPENRC).unwrap().tls.verify);
}

#[test]
fn a_password_in_the_task_beats_an_application_credential_in_the_environment() {
    let variables = [OPENRC, &[("OS_AUTH_TYPE", "v3applicationcredential")]].concat();
    let mixed = settings(json!({ "auth": { "password": "mine" } }), &variables).unwrap();
    assert_eq!(login(&mixed)["identity"]["methods"], json!(["password"]));
}

#[test]
fn an_openrc_with_crlf_line_ends_and_stray_spaces_reads_like_a_clean_one() {
    let clean = settings(json!({}), OPENRC).unwrap();
    let untidy = |&(name, value): &(&'static str, &str)| match name {
        "OS_PASSWORD" => (name, format!("{value}\r")),
        _ => (name, format!("{value} \r")),
    };
    let untidy = Vec::from_iter(OPENRC.iter().map(untidy));
    let variables = Vec::from_iter(untidy.iter().map(|(name, value)| (*name, &**value)));
    let read = settings(json!({}), &variables).unwrap();
    assert_eq!(login(&read), login(&clean));
    assert_eq!(region(&read), region(&clean));
    assert_eq!(read.tls, clean.tls);
}

#[test]
fn a_region_brings_its_own_values() {
    let two = settings(json!({ "cloud": "wide", "region_name": "Two" }), &[]).unwrap();
    assert_eq!(two.auth_url.as_str(), "https://two.example/identity/v3");
    assert_eq!(login(&two).get("scope"), None);
    assert!(two.endpoint(Service::Network).address.is_some());
    let first = settings(json!({}), &[("OS_CLOUD", "wide")]).unwrap();
    assert_eq!(region(&first), Some("One"));
    assert!(first.endpoint(Service::Network).address.is_none());
}

#[test]
fn neutron_may_have_a_region_and_an_address_of_its_own() {
    let own = [
        ("OS_NETWORK_REGION_NAME", "Near"),
        ("OS_NETWORK_ENDPOINT", "https://net.example"),
    ];
    let read = settings(json!({}), &[OPENRC, &own].concat()).unwrap();
    assert_eq!(region(&read), Some("Near"));
    assert_eq!(
        read.endpoint(Service::Network)
            .address
            .as_ref()
            .unwrap()
            .as_str(),
        "https://net.example/"
    );
}

#[test]
fn only_the_spellings_that_openstacksdk_takes_turn_certificate_checks_off() {
    let checks =
        |key: &str, value: Json| cloud(json!({ key: value }), json!({})).unwrap().tls.verify;
    for text in ["1", "yes", "on", "false", "0"] {
        assert!(checks("insecure", text.into()), "{text}");
        assert!(checks("verify", text.into()), "{text}");
    }
    assert!(checks("validate_certs", false.into()));
    assert!(!checks("insecure", "True".into()));
    assert!(!checks("insecure", true.into()));
    assert!(!checks("verify", false.into()));
}

#[test]
fn a_scope_beside_auth_outranks_the_one_within_and_a_user_does_not() {
    let beside = json!({ "tenant_name": "beta", "project_domain_name": "B", "user_id": "bob" });
    let within =
        json!({ "project_id": "1234", "project_name": "alpha", "project_domain_name": "A" });
    let login = login(&cloud(beside, within).unwrap());
    let project = json!({ "name": "beta", "domain": { "name": "B" } });
    assert_eq!(login["scope"], json!({ "project": project }));
    assert_eq!(login["identity"]["password"]["user"]["id"], "ann");
}

#[test]
fn a_login_has_one_scope() {
    let scope = |within| cloud(json!({}), within).map(|cloud| login(&cloud)["scope"].clone());
    let (system, domain) = (
        json!({ "system": { "all": true } }),
        json!({ "domain": { "id": "d" } }),
    );
    assert_eq!(scope(json!({ "domain_id": "d" })).unwrap(), domain);
    assert_eq!(scope(json!({ "system_scope": "all" })).unwrap(), system);
    assert!(scope(json!({ "system_scope": "all", "project_id": "p" })).is_err());
    let task = json!({ "auth": { "system_scope": "all" } });
    assert_eq!(login(&settings(task, OPENRC).unwrap())["scope"], system);
}

#[test]
fn lists_and_placeholders_read_as_in_openstacksdk() {
    for regions in [json!("One, Two"), json!(["One", "Two"])] {
        let beside =
            json!({ "region_name": regions, "site": "s", "interface": ["adminURL", "public"] });
        let within = json!({ "auth_url": "https://{site}.example/{region_name}/{auth[user_id]}" });
        let read = cloud(beside, within).unwrap();
        assert_eq!(read.auth_url.as_str(), "https://s.example/One/ann/v3");
        assert_eq!(region(&read), Some("One"));
        let interfaces = read.endpoint(Service::Compute).interfaces;
        assert_eq!(*interfaces, [InterfaceType::Admin, InterfaceType::Public]);
    }
}

#[test]
fn what_cannot_work_is_refused_by_name() {
    let url = "https://id.example";
    let cases = [
        (json!({}), "`auth_url` is missing"),
        (json!({ "cloud": "west" }), "`west` was not found"),
        (json!({ "cloud": "federated" }), "`v3samlpassword` is not"),
        (json!({ "cloud": "east", "region_name": "Two" }), "`Two`"),
        (json!({ "cloud": "east", "api_timeout": 0 }), "api_timeout"),
        (json!({ "cloud": {}, "region_name": "One" }), "region_name"),
        (json!({ "auth": { "auth_url": "id.example" } }), "https"),
        (json!({ "cloud": { "auth": "ann" } }), "must be a mapping"),
        (
            json!({ "cloud": { "auth": { "username": ["a"] } } }),
            "not text",
        ),
        (
            json!({ "auth": { "auth_url": "https://{site}.example" } }),
            "braces",
        ),
        (
            json!({ "cloud": "east", "auth": { "auth_url": "https://{password}" } }),
            "braces",
        ),
        (
            json!({ "cloud": "east", "auth_type": "v3multifactor" }),
            "lack `auth_methods`",
        ),
        (
            json!({ "cloud": "east", "auth_type": "v3oidcpassword" }),
            "lack `discovery_endpoint`",
        ),
        (
            json!({ "cloud": "east", "auth": { "system_scope": "some" } }),
            "`all`",
        ),
        // The cloud's password must not log in for a task that brings another secret.
        (
            json!({ "cloud": "east", "auth": { "application_credential_secret": "mine" } }),
            "lack `password`",
        ),
        (
            json!({ "cloud": "east", "auth": { "token": "mine" } }),
            "lack `password`",
        ),
        (json!({ "auth": { "auth_url": url } }), "lack `password`"),
        (
            json!({ "auth": { "auth_url": url, "username": "a", "password": "b" } }),
            "user_domain_name",
        ),
    ];
    for (task, cause) in cases {
        let failure = settings(task.clone(), &[]).unwrap_err().to_string();
        assert!(failure.contains(cause), "{task}: {failure}");
    }
}
