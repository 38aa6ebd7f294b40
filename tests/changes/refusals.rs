//! What an undo cannot do to a cloud, it says.

use crate::servers::{Servers, play};

#[test]
fn an_undo_strands_nothing_of_a_project_without_a_word() {
    let cloud = Servers::openstack();
    let (scratch, other) = (cloud.scratch(&cloud.address), cloud.scratch(&cloud.address));
    play(
        &scratch,
        &["network: {name: older}", "security_group: {name: older}"],
        "",
    );
    let before = cloud.state();
    let made = [
        "project: {name: shop}",
        "security_group: {name: web, project: shop}",
    ];
    play(&scratch, &made, "");
    play(&other, &["network: {name: inside, project: shop}"], "");
    scratch
        .run_line("undo")
        .exits(5)
        .says("would strand network inside");
    other.run_line("undo").succeeds();
    scratch.run_line("undo").succeeds();
    assert_eq!(cloud.state(), before);

    play(&scratch, &made, "");
    let owned = [
        "network: {name: inside, project: shop}",
        "quota: {name: shop, networks: 3}",
        "identity_user: {name: clerk, default_project: shop}",
    ];
    play(&scratch, &owned, "");
    play(&scratch, &["project: {name: shop, state: absent}"], "");
    scratch
        .run_line("undo")
        .exits(2)
        .says("network inside, security group web, its network quota");
    scratch.run_line("undo --partial").succeeds();
    let state = cloud.state();
    let clerk = state.iter().find(|it| it.contains("clerk")).unwrap();
    assert!(clerk.contains(r#""default_project_id":"shop""#), "{clerk}");
}

#[test]
fn the_users_of_a_deleted_domain_get_their_default_project_back() {
    let cloud = Servers::openstack();
    let scratch = cloud.scratch(&cloud.address);
    let made = [
        "identity_domain: {name: firm}",
        "project: {name: shop, domain: firm}",
        "identity_user: {name: clerk, domain: firm, default_project: shop}",
    ];
    let project = "project: {name: shop, domain: firm, state: absent}";
    let domain = "identity_domain: {name: firm, state: absent}";
    play(&scratch, &made, "");
    scratch.run_line("undo").succeeds();
    assert!(!cloud.state().iter().any(|it| it.contains("clerk")));
    play(&scratch, &made, "");
    for teardown in [&[domain][..], &[project, domain]] {
        play(&scratch, teardown, "");
        scratch.run_line("undo --partial").succeeds();
        let state = cloud.state();
        let clerk = state.iter().find(|it| it.contains("clerk")).unwrap();
        assert!(clerk.contains(r#""default_project_id":"shop""#), "{clerk}");
    }
}

#[test]
fn a_partial_undo_goes_on_after_a_refusal() {
    let cloud = Servers::openstack();
    let (scratch, other) = (cloud.scratch(&cloud.address), cloud.scratch(&cloud.address));
    let base = [
        "network: {name: inside, shared: true}",
        "security_group: {name: web, project: alpha}",
    ];
    play(&scratch, &base, "");
    let changes = [
        "identity_group: {name: latecomers}",
        "security_group: {name: web, project: alpha, shared_with: [beta]}",
    ];
    play(&scratch, &changes, "");
    let port =
        "openstack.cloud.port: {cloud: beta, name: user, network: inside, security_groups: [web]}";
    play(&other, &[port], "");
    let has_group = || cloud.state().iter().any(|it| it.contains("latecomers"));

    scratch
        .run_line("undo")
        .exits(2)
        .says("409")
        .says("--partial")
        .hides("\\n");
    assert!(has_group());
    scratch
        .run_line("undo --partial")
        .exits(2)
        .says("cannot undo rbac policy")
        .says("1 change could not be undone");
    assert!(!has_group());
    other.run_line("undo").succeeds();
    scratch.run_line("undo").succeeds().says("1 change");
    assert!(!has_group());
}
