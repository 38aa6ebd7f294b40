//! Keystone can only replace an application credential by deleting it first.

use serde_json::{Value as Json, json};

use crate::real::{self, CLOUD};
use crate::support::Scratch;
use crate::support::http::address_of;
use crate::support::proxy::{Fault, Moment, Proxy};

fn command(name: &str) -> String {
    format!("openstack application-credential --name {name} --unrestricted --json --show-secrets")
}

/// Makes a credential of the user `alpha`, and gives the result.
fn make(scratch: &Scratch, name: &str) -> Json {
    let line = format!("{} --cloud alpha", command(name));
    scratch.run_line(&line).succeeds().json()
}

fn logs_in(made: &Json) -> bool {
    let [id, secret] = ["id", "secret"].map(|it| made["application_credential"][it].as_str());
    real::lab(&format!("login {} {}", id.unwrap(), secret.unwrap())).trim() == "accepted"
}

#[test]
fn a_credential_is_kept_while_keystone_cannot_make_its_successor() {
    let scratch = real::scratch();
    let old = make(&scratch, "kept-in-outage");
    let keystone = address_of(CLOUD.variable("LAB_KEYSTONE_URL"));
    let proxy = Proxy::start(&keystone, |_, call, moment| {
        let creates = call.method() == "POST" && call.path().ends_with("/application_credentials");
        (creates && moment == Moment::Request).then_some(Fault::Error500)
    });
    let secure = json!({ "clouds": { "alpha": { "auth": { "auth_url": proxy.url() } } } });
    let broken = real::scratch();
    broken.write("secure.yaml", secure.to_string());
    let replace = format!(
        "{} --cloud alpha --description new",
        command("kept-in-outage")
    );
    broken.run_line(&replace).exits(2).says("is kept");
    assert!(logs_in(&old));

    let new = scratch.run_line(&replace).succeeds().json();
    assert!(logs_in(&new) && !logs_in(&old));
}

#[test]
fn a_login_does_not_replace_the_credential_that_it_depends_on() {
    let scratch = real::scratch();
    let old = make(&scratch, "own-login");
    let task = json!({ "application_credential": {
        "cloud": old["cloud"], "name": "own-login", "unrestricted": true, "description": "new",
    }});
    let ran = scratch.play(&crate::playbook("alpha", [task]), "");
    ran.exits(2).says("logs in with this credential");
    assert!(logs_in(&old));
}
