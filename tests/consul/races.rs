//! Controllers that share nothing make the same token at once.

use std::sync::{Condvar, Mutex};
use std::thread;
use std::time::Duration;

use serde_json::{Value as Json, json};

use crate::cluster::{Cluster, text};
use crate::support::proxy::{Fault, Moment, Proxy};

const RUNS: usize = 6;

fn described(cluster: &Cluster, description: &str) -> Vec<Json> {
    let mut tokens = cluster.list("acl/tokens");
    tokens.retain(|token| token["Description"] == description);
    tokens
}

/// Each creation waits for the others, so that they reach Consul together.
fn race(cluster: &Cluster, description: &str, flags: &str) {
    let (arrived, all_here) = (Mutex::new(0), Condvar::new());
    let proxy = Proxy::start(&cluster.address, move |_, call, moment| {
        if call.is("PUT /v1/acl/token") && moment == Moment::Request {
            let mut count = arrived.lock().unwrap();
            *count += 1;
            all_here.notify_all();
            drop(all_here.wait_timeout_while(count, Duration::from_secs(1), |count| *count < RUNS));
        }
        None
    });
    let line = format!("consul token --description {description} {flags} --json --show-secrets");
    let run = || {
        cluster
            .scratch_through(&proxy.address)
            .run_line(&line)
            .succeeds()
            .json()
    };
    let results = thread::scope(|scope| {
        [(); RUNS]
            .map(|()| scope.spawn(run))
            .map(|job| job.join().unwrap())
    });
    let tokens = described(cluster, description);
    assert_eq!(tokens.len(), 1);
    let filed = cluster.get(&format!("acl/token/{}", text(&tokens[0]["AccessorID"])));
    for result in &results {
        assert_eq!(result["token"]["SecretID"], filed["SecretID"]);
    }
    assert_eq!(
        results
            .iter()
            .filter(|result| result["changed"] == true)
            .count(),
        1
    );
}

#[test]
fn racing_controllers_hand_out_one_secret_under_a_description() {
    race(Cluster::shared(), "by-description", "");
}

#[test]
fn racing_controllers_hand_out_one_secret_under_an_accessor_and_leave_no_lock() {
    let cluster = Cluster::bootstrapped();
    let policies = cluster.list("acl/policies");
    race(
        &cluster,
        "by-accessor",
        &format!("--accessor-id {}", uuid::Uuid::new_v4()),
    );
    assert_eq!(cluster.list("acl/policies"), policies);
}

#[test]
fn the_lock_of_a_run_that_was_killed_is_taken_over() {
    let cluster = Cluster::bootstrapped();
    let policies = cluster.list("acl/policies");
    cluster.put("acl/policy", json!({ "Name": "gatewright-token-lock" }));
    let line = format!(
        "consul token --description late --accessor-id {}",
        uuid::Uuid::new_v4()
    );
    cluster.scratch().run_line(&line).succeeds();
    assert_eq!(cluster.list("acl/policies"), policies);
}

#[test]
fn a_duplicate_that_a_run_could_not_withdraw_is_removed_by_the_next() {
    let cluster = Cluster::shared();
    for (state, left) in [("present", 1), ("absent", 0)] {
        let description = format!("left-over-{state}");
        let rival = json!({ "Description": description });
        let proxy = Proxy::start(&cluster.address, move |_, call, moment| {
            if call.is("PUT /v1/acl/token") && moment == Moment::Request {
                cluster.put("acl/token", rival.clone());
            }
            (call.method() == "DELETE").then_some(Fault::Error500)
        });
        let line = format!("consul token --description {description}");
        cluster
            .scratch_through(&proxy.address)
            .run_line(&line)
            .exits(2);
        let both = described(cluster, &description);
        assert_eq!(both.len(), 2);
        let ran = cluster
            .scratch()
            .run_line(&format!("{line} --state {state}"));
        ran.succeeds().says("duplicate");
        let oldest = both
            .into_iter()
            .min_by_key(|token| token["CreateIndex"].as_u64());
        assert_eq!(
            described(cluster, &description),
            Vec::from_iter(oldest)[..left]
        );
    }
}
