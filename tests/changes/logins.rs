//! An undo uses the login that made each change, and never takes what is hidden for deleted.

use crate::servers::{Servers, play};

#[test]
fn each_change_to_a_cloud_is_undone_by_a_login_that_sees_it() {
    let cloud = Servers::openstack();
    let scratch = cloud.scratch(&cloud.address);
    let groups = |name: &str| {
        format!(
            "{{security_group: {{cloud: '{{{{ item }}}}', name: {name}}}, loop: [alpha, beta]}}"
        )
    };
    play(&scratch, &[&groups("older")], "");
    let before = cloud.state();

    // The admin's rule must be gone before alpha's group can go, in the undo's own check too.
    let rule = "security_group_rule: {security_group: one, project: alpha, protocol: tcp}";
    play(&scratch, &[&groups("one"), rule, &groups("two")], "");
    scratch.run_line("undo --check").succeeds();
    scratch.run_line("undo").succeeds();
    assert_eq!(cloud.state(), before);

    play(&scratch, &["security_group: {cloud: alpha, name: own}"], "");
    scratch
        .run_line("undo --cloud beta")
        .exits(5)
        .says("this login cannot see project");
    scratch.run_line("undo --cloud admin").succeeds();
    assert_eq!(cloud.state(), before);

    let tasks = [
        "{application_credential: {cloud: alpha, name: 'ci{{ item }}'}, loop: [1, 2]}",
        "identity_group: {name: team}",
    ];
    for undo in ["undo", "undo --cloud admin"] {
        play(&scratch, &tasks, "");
        scratch.run_line(undo).succeeds().says("3 changes");
    }
}

#[test]
fn a_session_or_a_check_that_a_token_cannot_see_is_not_taken_for_gone() {
    const WEAK: &str = "5d0c1b7e-2f43-4a86-9c15-7e8f3a6b2d90";
    let cluster = Servers::consul();
    let scratch = cluster.scratch(&cluster.address);
    let weak = cluster
        .scratch(&cluster.address)
        .env("CONSUL_HTTP_TOKEN", WEAK);
    play(
        &scratch,
        &[&format!(
            "consul_token: {{description: weak, secret_id: {WEAK}}}"
        )],
        "",
    );
    for (name, task) in [
        ("session", "consul_session: {name: lock}"),
        (
            "check",
            "consul_agent_check: {id: beat, name: beat, ttl: 60s}",
        ),
    ] {
        play(&scratch, &[task], &format!("--journal {name}"));
        weak.write(name, scratch.read(name));
        weak.run(&["undo", name])
            .exits(5)
            .says("this token cannot see");
    }
    scratch.run_line("undo session").succeeds().says("1 change");
    scratch.run_line("undo check").succeeds().says("1 change");
    for name in ["session", "check"] {
        scratch
            .run(&["undo", name])
            .succeeds()
            .says("nothing is left");
    }
}
