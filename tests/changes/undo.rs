//! A random playbook of changes, and then `undo`, gives the first state again.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::servers::{Servers, playbook, tasks};

/// `UNDO_ROUNDS` asks for more.
fn random_runs_are_undone(servers: &Servers, usual_rounds: usize) {
    let rounds = std::env::var("UNDO_ROUNDS").map_or(usual_rounds, |it| it.parse().unwrap());
    let scratch = servers.scratch(&servers.address);
    scratch
        .play(&playbook(&tasks(servers.suite, "base"), false), "")
        .succeeds();
    let at_first = servers.state();
    let any_tasks =
        prop::sample::subsequence(tasks(servers.suite, "random"), 6..=10).prop_shuffle();
    let mut seeded = TestRunner::deterministic();
    for round in 0..rounds {
        let playbook = playbook(&any_tasks.new_tree(&mut seeded).unwrap().current(), true);
        println!("round {round}:\n{playbook}");
        scratch.play(&playbook, "").succeeds();
        let changed = servers.state();
        assert_ne!(changed, at_first);
        scratch.run_line("undo").succeeds();
        let left = servers.state();
        assert_eq!(
            Vec::from_iter(left.symmetric_difference(&at_first)),
            [""; 0]
        );
    }
}

#[test]
fn random_changes_to_a_cloud_are_undone() {
    random_runs_are_undone(&Servers::openstack(), 4);
}

#[test]
fn random_changes_to_a_cluster_are_undone() {
    random_runs_are_undone(&Servers::consul(), 30);
}

#[test]
fn an_undo_can_be_undone_and_stops_at_what_has_changed_since() {
    let cluster = Servers::consul();
    let (scratch, other) = (
        cluster.scratch(&cluster.address),
        cluster.scratch(&cluster.address),
    );
    scratch
        .play(&playbook(&tasks("consul", "base"), false), "")
        .succeeds();
    let before = cluster.state();
    scratch
        .run_line("consul policy --name guard --state absent")
        .succeeds();
    let after = cluster.state();

    scratch
        .run_line("undo --check --diff")
        .succeeds()
        .says("+ policy guard");
    assert_eq!(cluster.state(), after);
    scratch.run_line("undo").succeeds();
    assert_eq!(cluster.state(), before);
    scratch.run_line("undo").succeeds();
    assert_eq!(cluster.state(), after);

    other
        .run_line("consul role --name ops --description Since")
        .succeeds();
    let since = cluster.state();
    scratch
        .run_line("undo")
        .exits(5)
        .says("role ops: it has been changed since");
    assert_eq!(cluster.state(), since);
}

#[test]
fn what_cannot_be_brought_back_is_said_first_and_needs_partial() {
    let cluster = Servers::consul();
    let scratch = cluster.scratch(&cluster.address);
    scratch
        .play(&playbook(&tasks("consul", "base"), false), "")
        .succeeds();
    let changes = [
        "consul_token: {description: developers, state: absent}",
        "consul_kv: {key: app/colour, value: blue}",
        "consul_policy: {name: extra}",
    ];
    scratch
        .play(&playbook(&changes.map(str::to_owned), false), "")
        .succeeds();
    let after = cluster.state();

    let refused = scratch.run_line("undo").exits(2).says("--partial");
    refused
        .says("cannot undo token developers")
        .says("cannot undo key app/colour");
    assert_eq!(cluster.state(), after);
    scratch.run_line("undo --partial").succeeds();
    let left = cluster.state();
    let gone = Vec::from_iter(after.symmetric_difference(&left));
    assert!(
        matches!(gone[..], [policy] if policy.contains("extra")),
        "{gone:?}"
    );
}
