//! `save_to` and the rotation of tokens.

use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use serde_json::{Value as Json, json};

use crate::cluster::{Cluster, files, text};
use crate::crashes::{kill_at, moments};
use crate::support::Scratch;
use crate::support::http::ask;
use crate::support::proxy::{Proxy, QUICK_FAULTS};

const ROTATE: &str = "consul token-rotate --save-to own.token";

fn described(cluster: &Cluster, description: &str) -> Vec<Json> {
    let mut tokens = cluster.list("acl/tokens");
    tokens.retain(|token| token["Description"] == description);
    tokens
}

fn works(cluster: &Cluster, secret: &str) -> bool {
    let token = ("X-Consul-Token", secret.trim());
    ask(&cluster.address, "GET /v1/acl/token/self", token, "").status() == 200
}

/// A folder with a new management token in `own.token`, which is also the caller's.
fn with_own_token(cluster: &Cluster, description: &str) -> Scratch {
    let token =
        json!({ "Description": description, "Policies": [{ "Name": "global-management" }] });
    let scratch = cluster.scratch().env("CONSUL_HTTP_TOKEN_FILE", "own.token");
    scratch.write(
        "own.token",
        text(&cluster.put("acl/token", token)["SecretID"]),
    );
    scratch
}

/// After any end of a run the file's token works, and a rerun leaves it as the only one.
#[track_caller]
fn assert_rerun_finishes(cluster: &Cluster, scratch: &Scratch, description: &str) {
    assert!(works(cluster, &scratch.read("own.token")), "{description}");
    scratch.run_line(ROTATE).succeeds();
    assert!(works(cluster, &scratch.read("own.token")), "{description}");
    assert_eq!(described(cluster, description).len(), 1, "{description}");
    assert_eq!(files(scratch), ["own.token"]);
}

#[test]
fn a_saved_secret_is_private_and_outlasts_a_failure() {
    let cluster = Cluster::shared();
    let scratch = cluster.scratch();
    let line = "consul token --description saved --save-to new/saved.token --json";
    assert_eq!(
        scratch
            .run_line(&format!("{line} --check"))
            .succeeds()
            .json()["changed"],
        true
    );
    assert_eq!(files(&scratch), [""; 0]);
    let ran = scratch.run_line(line).succeeds();
    let secret = scratch.read("new/saved.token");
    ran.hides(secret.trim());
    assert!(works(cluster, &secret));
    let mode = scratch
        .path("new/saved.token")
        .metadata()
        .unwrap()
        .permissions()
        .mode();
    assert_eq!(mode & 0o777, 0o600);
    assert_eq!(scratch.run_line(line).succeeds().json()["changed"], false);
    scratch
        .run_line(&format!("{line} --policies missing"))
        .exits(2);
    assert_eq!(scratch.read("new/saved.token"), secret);
    scratch
        .run_line("consul token --description unsaved --save-to new")
        .exits(2)
        .says("save_to");
    assert_eq!(described(cluster, "unsaved").len(), 0);
}

#[test]
fn with_grace_the_old_token_works_and_follows_changes_until_the_next_run() {
    let cluster = Cluster::shared();
    let scratch = cluster.scratch();
    let token = "consul token --description graced --save-to job.token";
    scratch
        .run_line(&format!(
            "{token} --service-identities web,db --expiration-ttl 1h"
        ))
        .succeeds();
    let (old, first) = (
        scratch.read("job.token"),
        text(&described(cluster, "graced")[0]["AccessorID"]),
    );
    let rotate = format!("consul token-rotate --accessor-id {first} --save-to job.token --grace");
    scratch
        .run_line(&format!("{rotate} --check"))
        .succeeds()
        .says("would change");
    assert_eq!(scratch.read("job.token"), old);
    scratch.run_line(&rotate).succeeds();
    let new = scratch.read("job.token");
    assert!(new != old && works(cluster, &old) && works(cluster, &new));

    scratch
        .run_line(&format!("{token} --service-identities web"))
        .succeeds();
    assert_eq!(scratch.read("job.token"), new);
    for token in described(cluster, "graced") {
        assert_eq!(
            token["ServiceIdentities"],
            json!([{ "ServiceName": "web" }])
        );
        assert!(token["ExpirationTime"].is_string());
    }
    let monthly = format!("{rotate} --older-than 30d --json");
    assert_eq!(
        scratch.run_line(&monthly).succeeds().json()["revoked"],
        true
    );
    assert!(!works(cluster, &old) && works(cluster, &new));
    assert_eq!(
        scratch.run_line(&monthly).succeeds().json()["changed"],
        false
    );
}

#[test]
fn the_callers_own_token_is_not_rotated_into_nowhere() {
    let cluster = Cluster::shared();
    let scratch = with_own_token(cluster, "nowhere");
    scratch
        .run_line("consul token-rotate --description nowhere")
        .exits(2)
        .says("`save_to`");
    assert_eq!(described(cluster, "nowhere").len(), 1);
}

#[test]
fn no_fault_at_any_request_loses_the_token() {
    let cluster = Cluster::bootstrapped();
    for fault in QUICK_FAULTS {
        for number in 0.. {
            let description = format!("{fault:?} {number}");
            let proxy = Proxy::breaking(&cluster.address, number, fault);
            let scratch = with_own_token(&cluster, &description);
            let mut command = scratch.command(&Vec::from_iter(ROTATE.split(' ')));
            command.env("CONSUL_HTTP_ADDR", &proxy.address);
            let ran = scratch.finish(command, "");
            assert!(
                ran.code == 0 || ran.has("injected fault") || ran.has("broke"),
                "{ran}"
            );
            assert_rerun_finishes(&cluster, &scratch, &description);
            if proxy.calls().len() <= number {
                break;
            }
        }
    }
}

#[test]
fn no_kill_at_any_request_loses_the_token() {
    let cluster = Cluster::bootstrapped();
    for moment in moments() {
        let description = format!("{moment:?}");
        let scratch = with_own_token(&cluster, &description);
        let struck = kill_at(&cluster, &scratch, ROTATE, moment);
        // The wait for an abandoned lock has a test of its own.
        for policy in cluster
            .list("acl/policies")
            .iter()
            .filter(|it| it["Name"] == "gatewright-token-lock")
        {
            cluster.delete(&format!("acl/policy/{}", text(&policy["ID"])));
        }
        assert_rerun_finishes(&cluster, &scratch, &description);
        if struck.is_none() {
            assert!(moment.0 > 6);
            break;
        }
    }
}

#[test]
fn a_client_that_writes_through_the_agent_loses_no_request_to_a_rotation() {
    let cluster = Cluster::bootstrapped();
    let scratch = cluster.scratch();
    cluster.put(
        "acl/policy",
        json!({ "Name": "writer", "Rules": r#"key_prefix "" { policy = "write" }"# }),
    );
    let token = cluster.put(
        "acl/token",
        json!({ "Description": "default", "Policies": [{ "Name": "writer" }] }),
    );
    cluster.put("agent/token/default", json!({ "Token": token["SecretID"] }));
    let removal = scratch.run_line("consul token --description default --state absent --check");
    removal.succeeds().says("it is the agent's `default` token");

    let is_over = AtomicBool::new(false);
    let write = || {
        ask(
            &cluster.address,
            "PUT /v1/kv/beat",
            ("X-Consul-Token", ""),
            "1",
        )
        .status()
    };
    let (statuses, runs) = thread::scope(|scope| {
        let client = scope.spawn(|| {
            Vec::from_iter(std::iter::from_fn(|| {
                (!is_over.load(Ordering::Relaxed)).then(write)
            }))
        });
        let runs = [(); 3].map(|()| {
            scratch.run_line("consul token-rotate --description default --agent-slot default")
        });
        is_over.store(true, Ordering::Relaxed);
        (client.join().unwrap(), runs)
    });
    assert_eq!(
        runs.map(|ran| ran.succeeds().has("which is revoked")),
        [true; 3]
    );
    println!("{} writes", statuses.len());
    assert!(
        statuses.len() > 10 && statuses.iter().all(|status| *status == 200),
        "{statuses:?}"
    );
    assert!(!works(&cluster, &text(&token["SecretID"])));
}
