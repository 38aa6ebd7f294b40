//! A fault at each request in turn. The run succeeds or names the cause, and a clean run after it
//! leaves what an undisturbed run leaves.

use std::thread;

use serde_json::Value as Json;

use crate::cluster::{Cluster, files, kubernetes_method, text};
use crate::support::proxy::{Fault, Moment, Proxy, QUICK_FAULTS};

const RULE: &str = "binding-rule --name NAME --auth-method cluster";

/// Sweeps `command`, each time on a new `NAME` for which `prepare` has been run.
fn sweep(cluster: &Cluster, prepare: Option<&str>, command: &str, check: impl Fn(&str)) {
    let scratch = cluster.scratch();
    for fault in QUICK_FAULTS {
        for number in 0.. {
            let name = uuid::Uuid::new_v4().to_string();
            let line = |words: &str| format!("consul {} --json", words.replace("NAME", &name));
            if let Some(prepare) = prepare {
                scratch.run_line(&line(prepare)).succeeds();
            }
            let proxy = Proxy::breaking(&cluster.address, number, fault);
            let ran = cluster
                .scratch_through(&proxy.address)
                .run_line(&line(command));
            let Some(struck) = proxy.calls().get(number).cloned() else {
                break;
            };
            let when = format!("{fault:?} of {}:\n{ran}", struck.call());
            let is_unsafe_to_repeat = struck.is("PUT /v1/acl/binding-rule");
            if ran.code == 0 {
                assert_eq!(ran.json()["changed"], true, "{when}");
                check(&name);
            } else if fault.0 == Fault::Error500 {
                assert!(ran.has("injected fault"), "{when}");
            } else {
                assert!(is_unsafe_to_repeat && ran.has("broke"), "{when}");
            }
            scratch.run_line(&line(command)).succeeds();
            check(&name);
        }
    }
}

fn described(cluster: &Cluster, list: &str, name: &str) -> Vec<Json> {
    let mut objects = cluster.list(list);
    objects.retain(|object| text(&object["Description"]).contains(name));
    objects
}

#[test]
fn no_fault_duplicates_or_spares_a_token() {
    let cluster = Cluster::shared();
    let count = |name: &str| described(cluster, "acl/tokens", name).len();
    let create = "token --description NAME";
    sweep(cluster, None, create, |name| assert_eq!(count(name), 1));
    let under_accessor = "token --accessor-id NAME --description NAME";
    sweep(cluster, None, under_accessor, |name| {
        assert_eq!(count(name), 1)
    });
    let remove = "token --description NAME --state absent";
    sweep(cluster, Some(create), remove, |name| {
        assert_eq!(count(name), 0);
    });
}

#[test]
fn no_fault_duplicates_a_binding_rule() {
    let cluster = Cluster::shared();
    kubernetes_method(cluster, "cluster");
    let create = format!("{RULE} --bind-type role --bind-name ops");
    sweep(cluster, None, &create, |name| {
        assert_eq!(described(cluster, "acl/binding-rules", name).len(), 1);
    });
}

#[test]
fn no_fault_loses_a_change_to_a_policy_or_a_key() {
    let cluster = Cluster::shared();
    let check = |name: &str| assert_eq!(described(cluster, "acl/policies", name).len(), 1);
    let describe = "policy --name NAME --description NAME";
    sweep(cluster, None, describe, check);
    sweep(cluster, Some("policy --name NAME"), describe, check);
    sweep(cluster, None, "kv --key NAME --value 1", |name| {
        assert_eq!(cluster.get(&format!("kv/{name}?raw")), 1);
    });
}

#[test]
fn a_token_that_nothing_identifies_is_still_made_once() {
    let cluster = Cluster::bootstrapped();
    let before = cluster.list("acl/tokens").len();
    let proxy = Proxy::breaking(&cluster.address, 2, (Fault::Reset, Moment::Reply));
    let scratch = cluster.scratch_through(&proxy.address);
    scratch
        .run_line("consul token --service-identities web")
        .succeeds()
        .says("every run");
    assert!(proxy.calls()[2].is("PUT /v1/acl/token"));
    assert_eq!(cluster.list("acl/tokens").len(), before + 1);
}

#[test]
fn a_stalled_write_is_given_up_and_settled_by_reading() {
    let cluster = Cluster::shared();
    // No write is ever answered, so only a read can show that it worked.
    let proxy = Proxy::start(&cluster.address, |_, call, moment| {
        (call.method() == "PUT" && moment == Moment::Reply).then_some(Fault::Stall)
    });
    let scratch = cluster.scratch_through(&proxy.address);
    let ran = scratch.run_line("consul token --description slow --api-timeout 3 --json");
    assert_eq!(ran.succeeds().json()["changed"], true);
    assert_eq!(described(cluster, "acl/tokens", "slow").len(), 1);
}

#[test]
fn no_fault_loses_the_bootstrap_token_but_an_old_servers_lost_answer() {
    let mut cluster = Cluster::new(&[]);
    let is_old_server = !cluster.takes_bootstrap_secret();
    let line = "consul acl-bootstrap --token-file root.token";
    for fault in QUICK_FAULTS {
        for number in 0.. {
            let before = cluster.management_accessors().len();
            cluster.reopen_bootstrap();
            let proxy = Proxy::breaking(&cluster.address, number, fault);
            let scratch = cluster.scratch_through(&proxy.address);
            let ran = scratch.run_line(line);
            let Some(struck) = proxy.calls().get(number).cloned() else {
                break;
            };
            if is_old_server && struck.is("PUT /v1/acl/bootstrap") && fault.1 == Moment::Reply {
                ran.exits(2).says("was lost").says("reset: true");
                continue;
            }
            assert!(ran.code == 0 || ran.has("injected fault"), "{ran}");
            scratch.run_line(line).succeeds();
            cluster.take_token(&scratch, "root.token");
            assert_eq!(cluster.management_accessors().len(), before + 1, "{ran}");
            assert_eq!(files(&scratch), ["root.token"]);
        }
    }
}

/// Runs a command eight times at once, each with a TMPDIR of its own.
fn race(command: &str, list: &str) {
    let run = || {
        Cluster::shared()
            .scratch()
            .run_line(&format!("consul {command} --json"))
    };
    let runs = thread::scope(|scope| [(); 8].map(|()| scope.spawn(run)).map(|job| job.join()));
    let results = runs.map(|ran| ran.unwrap().succeeds().json());
    let changed = results.iter().filter(|result| result["changed"] == true);
    assert_eq!(changed.count(), 1, "{command}");
    assert_eq!(
        described(Cluster::shared(), list, "raced").len(),
        1,
        "{command}"
    );
}

#[test]
fn eight_controllers_make_one_policy_role_and_rule() {
    let cluster = Cluster::shared();
    kubernetes_method(cluster, "cluster");
    let rule = RULE.replace("NAME", "raced") + " --bind-type role --bind-name ops";
    for (command, list) in [
        ("policy --name raced --description raced", "acl/policies"),
        ("role --name raced --description raced", "acl/roles"),
        (&rule, "acl/binding-rules"),
    ] {
        race(command, list);
    }
}

#[test]
fn a_token_that_is_sent_again_has_the_same_secret() {
    let cluster = Cluster::shared();
    let proxy = Proxy::start(&cluster.address, |number, call, _| {
        (call.method() == "PUT" && number < 5).then_some(Fault::Reset)
    });
    let scratch = cluster.scratch_through(&proxy.address);
    scratch
        .run_line("consul token --description again")
        .succeeds();
    let mut writes = proxy.calls();
    writes.retain(|call| call.method() == "PUT");
    assert!(writes[0].text().contains("SecretID"));
    assert_eq!(writes[0].text(), writes[1].text());
}
