//! Playbooks against real servers, with a fault at each request in turn.
//!
//! The demo's two plays and a new tenant are each swept alone. `make sweep` runs the ignored tests.

mod cloud;
mod cluster;
mod network;
mod tenant;
mod trial;

use std::collections::BTreeMap;
use std::net::SocketAddr;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::Value as Json;

use self::cloud::Cloud;
use self::cluster::Cluster;
use self::network::{RequestKey, Scenario};
use self::tenant::Tenant;
use self::trial::{Baseline, Ending, Trial};
use crate::support::Scratch;

/// The servers of one play, asked without gatewright.
trait Servers {
    fn playbook(&self) -> &'static str {
        "tests/reliability/sweep/site.yml"
    }

    /// The pattern of the play's hosts.
    fn hosts(&self) -> &'static str;

    fn addresses(&self) -> Vec<String>;

    /// A folder whose `hosts` and settings lead to other addresses, with a limit in seconds for
    /// each request.
    fn site(&self, through: &[SocketAddr], time_limit: u32) -> Scratch;

    /// A line for each object, without its random ID.
    fn state(&self) -> Vec<String>;

    /// Removes all that the play makes.
    fn reset(&self);

    fn recover_lost_bootstrap(&self, _site: &Scratch) {
        panic!("only Consul has a bootstrap");
    }
}

#[track_caller]
fn items(list: &Json) -> &[Json] {
    list.as_array().unwrap()
}

#[track_caller]
fn text(value: &Json) -> &str {
    value.as_str().unwrap()
}

/// Runs every trial even if one fails, and prints how many ended in each way.
fn sweep(servers: &dyn Servers, baseline: &Baseline, trials: impl Iterator<Item = Trial>) {
    let mut counts = BTreeMap::<(usize, Ending), usize>::new();
    let mut breaches = Vec::new();
    for trial in trials {
        let name = format!("{trial:?} at {:?}", baseline.steps[trial.step]);
        match trial.run(servers, baseline) {
            Ok(ending) => {
                println!("{name}: {ending:?}");
                *counts.entry((trial.runs, ending)).or_default() += 1;
            }
            Err(breach) => {
                println!("{name}: {breach}");
                breaches.push(name);
            }
        }
    }
    let requests = baseline.steps.len();
    println!("{}: {requests} requests: {counts:?}", servers.hosts());
    assert!(breaches.is_empty(), "{breaches:#?}");
    assert!(
        counts
            .keys()
            .any(|(_, ending)| *ending != Ending::NotReached)
    );
}

/// Each fault at each request that `is_swept` takes.
fn whole(servers: &dyn Servers, run_counts: &[usize], is_swept: fn(&RequestKey) -> bool) {
    let baseline = Baseline::record(servers);
    let mut trials = Vec::new();
    for &runs in run_counts {
        for step in (0..baseline.steps.len()).filter(|it| is_swept(&baseline.steps[*it])) {
            trials.extend(Scenario::ALL.map(|scenario| Trial {
                scenario,
                step,
                runs,
            }));
        }
    }
    sweep(servers, &baseline, trials.into_iter());
}

fn is_write(step: &RequestKey) -> bool {
    !step.call.starts_with("GET") && !step.call.ends_with("/auth/tokens")
}

/// Each fault once, at a write chosen by a fixed seed. One of them meets eight runs. The bootstrap
/// call is left to the whole sweep, as giving it up is slow on purpose.
fn sample(servers: &dyn Servers) {
    let baseline = Baseline::record(servers);
    let mut writes = Vec::from_iter(0..baseline.steps.len());
    writes.retain(|step| {
        let step = &baseline.steps[*step];
        is_write(step) && !step.call.ends_with("/bootstrap")
    });
    let mut seeded = TestRunner::deterministic();
    let writes = prop::sample::select(writes);
    let trials = Scenario::ALL.into_iter().map(|scenario| Trial {
        scenario,
        step: writes.new_tree(&mut seeded).unwrap().current(),
        runs: if scenario == Scenario::ResetAfter {
            8
        } else {
            1
        },
    });
    sweep(servers, &baseline, trials);
}

#[test]
fn the_firewall_survives_a_sample_of_faults() {
    sample(&Cloud::start());
}

#[test]
fn the_acls_survive_a_sample_of_faults() {
    sample(&Cluster::start());
}

#[test]
fn a_new_tenant_survives_a_sample_of_faults() {
    sample(&Tenant::start());
}

#[test]
#[ignore = "slow: `make sweep` runs it"]
fn a_new_tenant_survives_every_fault_at_every_request() {
    whole(&Tenant::start(), &[1], |_| true);
}

#[test]
#[ignore = "slow: `make sweep` runs it"]
fn a_new_tenant_survives_every_fault_at_every_write_with_eight_runs_at_once() {
    whole(&Tenant::start(), &[8], is_write);
}

#[test]
#[ignore = "slow: `make sweep` runs it"]
fn the_firewall_survives_every_fault_at_every_request() {
    whole(&Cloud::start(), &[1, 8], |_| true);
}

#[test]
#[ignore = "slow: `make sweep` runs it"]
fn the_acls_survive_every_fault_at_every_request() {
    whole(&Cluster::start(), &[1], |_| true);
}

#[test]
#[ignore = "slow: `make sweep` runs it"]
fn the_acls_survive_every_fault_with_eight_runs_at_once() {
    whole(&Cluster::start(), &[8], |_| true);
}
