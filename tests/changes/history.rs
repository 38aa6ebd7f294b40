//! Undoing one run of several.

use crate::servers::{Servers, play};

/// `second` deletes something that `first` made, so its undo gives that a new ID.
fn undone_in_reverse_order(servers: &Servers, first: &[&str], second: &[&str]) {
    let scratch = servers.scratch(&servers.address);
    let before = servers.state();
    play(&scratch, first, "--journal first.journal");
    for _ in 0..2 {
        play(&scratch, second, "");
        scratch.run_line("undo").succeeds();
    }

    let (without_history, after) = (servers.scratch(&servers.address), servers.state());
    without_history.write("first.journal", scratch.read("first.journal"));
    without_history
        .run_line("undo first.journal")
        .exits(5)
        .says("since");
    assert_eq!(servers.state(), after);

    scratch.run_line("undo first.journal").succeeds();
    assert_eq!(servers.state(), before);
    scratch
        .run_line("undo first.journal")
        .succeeds()
        .says("nothing is left");
}

#[test]
fn an_undo_follows_what_another_made_again_in_a_cloud() {
    let cloud = Servers::openstack();
    play(
        &cloud.scratch(&cloud.address),
        &["security_group: {name: web}"],
        "",
    );
    let rule = "security_group_rule: {security_group: web, protocol: tcp}";
    let no_rule = "security_group_rule: {security_group: web, protocol: tcp, state: absent}";
    undone_in_reverse_order(&cloud, &[rule], &[no_rule]);
    undone_in_reverse_order(
        &cloud,
        &[rule],
        &["security_group: {name: web, state: absent}"],
    );
    let first = [
        "security_group: {name: db}",
        "network: {name: inside}",
        "subnet: {name: front, network: inside, cidr: 10.1.0.0/24}",
        "openstack.cloud.port: {name: db-1, network: inside, security_groups: [db]}",
    ];
    let second = [
        "openstack.cloud.port: {name: db-1, network: inside, state: absent}",
        "security_group: {name: db, state: absent}",
    ];
    undone_in_reverse_order(&cloud, &first, &second);
}

#[test]
fn an_undo_follows_what_another_made_again_in_a_cluster() {
    let first = [
        "consul_policy: {name: web}",
        "consul_role: {name: ops, policies: [{name: web}]}",
    ];
    let second = ["consul_policy: {name: web, state: absent}"];
    undone_in_reverse_order(&Servers::consul(), &first, &second);
}

#[test]
fn a_run_with_its_own_journal_is_in_the_history_too() {
    let cluster = Servers::consul();
    let scratch = cluster.scratch(&cluster.address);
    scratch.run_line("consul policy --name older").succeeds();
    scratch
        .run_line("consul policy --name first --journal both.journal")
        .succeeds();
    let before = cluster.state();
    scratch
        .run_line("consul role --name last --journal both.journal")
        .succeeds();

    let runs = scratch.run_line("history --json").succeeds().json();
    assert_eq!(runs.as_array().unwrap().len(), 3);
    assert_eq!(runs[0]["result"], "ok");
    scratch.run_line("undo").succeeds();
    assert_eq!(cluster.state(), before);
}
