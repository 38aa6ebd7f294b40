//! What a saved plan shows, and what it holds a run to besides its changes.

use crate::servers::{Servers, playbook};

fn playbook_of(tasks: &[&str]) -> String {
    playbook(
        &Vec::from_iter(tasks.iter().map(|it| (*it).to_owned())),
        false,
    )
}

#[test]
fn a_plan_shows_no_old_value_and_no_hidden_one_and_still_notices_a_new_one() {
    let cluster = Servers::consul();
    let scratch = cluster.scratch(&cluster.address);
    for key in ["shown", "hidden", "quiet", "drawn", "gone"] {
        let set = format!("consul kv --key {key} --value old-value");
        scratch.run_line(&set).succeeds();
    }
    let playbook = playbook_of(&[
        "consul_kv: {key: shown, value: vermilion}",
        "{consul_kv: {key: hidden, value: new-value}, no_log: true}",
        "{consul_kv: {key: quiet, value: new-value}, diff: false}",
        r#"consul_kv: {key: drawn, value: "{{ lookup('password', 'drawn') }}"}"#,
        "consul_kv: {key: gone, state: absent}",
        "consul_kv: {key: shown, value: carmine}",
    ]);
    let checked = scratch.play(&playbook, "--check --save-plan keys.plan --output json");
    let shown = scratch.run_line("show keys.plan").succeeds();
    let shown = shown
        .says("+     value: vermilion")
        .says("+     value: ********");
    let drawn = scratch.read("drawn");
    let events = checked.succeeds().stdout;
    let summary = events.lines().find(|it| it.contains("not_covered"));
    for text in [&scratch.read("keys.plan"), &shown.stdout, summary.unwrap()] {
        for value in ["old-value", "new-value", drawn.trim()] {
            assert!(!text.contains(value), "{text}");
        }
    }

    scratch
        .run_line("consul kv --key gone --value since")
        .succeeds();
    scratch
        .play(&playbook, "--plan keys.plan")
        .exits(5)
        .says("key gone");
    scratch
        .play(&playbook, "--check --save-plan keys.plan")
        .succeeds();
    scratch.play(&playbook, "--plan keys.plan").succeeds();
    scratch.run_line("consul kv --key hidden").says("new-value");
}

#[test]
fn a_plan_is_refused_once_its_changes_would_grant_more() {
    let cluster = Servers::consul();
    let scratch = cluster.scratch(&cluster.address);
    let policy = |rules: &str| scratch.run(&["consul", "policy", "--name=small", "--rules", rules]);
    policy(r#"operator = "read""#).succeeds();
    let playbook = playbook_of(&["consul_token: {description: holder, policies: [{name: small}]}"]);
    scratch
        .play(&playbook, "--check --save-plan token.plan")
        .succeeds();

    policy(r#"acl = "write""#).succeeds();
    let before = cluster.state();
    let refused = scratch.play(&playbook, "--plan token.plan").exits(5);
    refused.says("grants  token holder  write acl");
    assert_eq!(cluster.state(), before);

    policy("# no rights").succeeds();
    scratch.play(&playbook, "--plan token.plan").succeeds();
}

const STOP: &str = "{fail: {msg: interrupted}, when: stops is defined and not ansible_check_mode}";

/// `gives_back` uses the policy `new` to give the token `holder` the right that `takes` took. The
/// run is interrupted between the two, and may be resumed only while that policy is as reviewed.
fn resume_after_widening(base: &[&str], takes: &str, gives_back: &str) {
    let cluster = Servers::consul();
    let scratch = cluster.scratch(&cluster.address);
    let policy = |rules: &str| scratch.run(&["consul", "policy", "--name=new", "--rules", rules]);
    policy(r#"operator = "read""#).succeeds();
    scratch.play(&playbook_of(base), "").succeeds();
    let playbook = playbook_of(&[takes, STOP, gives_back]);
    let checked = scratch.play(&playbook, "--check --save-plan swap.plan");
    assert!(!checked.succeeds().has("grants"));
    scratch
        .play(&playbook, "--plan swap.plan -e stops=1")
        .exits(2);

    policy(r#"acl = "write""#).succeeds();
    let before = cluster.state();
    let refused = scratch.play(&playbook, "--plan swap.plan").exits(5);
    refused.says("grants  token holder  write acl");
    assert_eq!(cluster.state(), before);

    policy(r#"operator = "read""#).succeeds();
    scratch.play(&playbook, "--plan swap.plan").succeeds();
    assert_ne!(cluster.state(), before);
}

#[test]
fn the_rest_of_an_interrupted_plan_is_held_to_the_reviewed_access() {
    resume_after_widening(
        &[
            r#"consul_policy: {name: old, rules: 'operator = "read"'}"#,
            "consul_token: {description: holder, policies: [{name: old}]}",
        ],
        "consul_policy: {name: old, state: absent}",
        "consul_token: {description: holder, policies: [{name: new}]}",
    );
}

#[test]
fn a_resumed_plan_gives_back_only_what_it_took() {
    let link = "consul_role: {name: app, policies: [{name: new}]}";
    let holder = "consul_token: {description: holder, roles: [{name: app}]}";
    resume_after_widening(
        &[link, holder],
        "consul_role: {name: app, policies: []}",
        link,
    );
}

#[test]
fn a_resumed_plan_that_lifts_its_own_deny_grants_only_what_there_was() {
    let cluster = Servers::consul();
    let scratch = cluster.scratch(&cluster.address);
    let policy = |name: &str, level: &str| {
        let rules = format!(r#"key_prefix "a/" {{ policy = "{level}" }}"#);
        let words = ["consul", "policy", "--name", name, "--rules", &rules];
        scratch.run(&words).succeeds()
    };
    policy("lent", "read");
    policy("freeze", "deny");
    let thaw = "consul_role: {name: app, policies: []}";
    let holder =
        "consul_token: {description: holder, policies: [{name: lent}], roles: [{name: app}]}";
    scratch.play(&playbook_of(&[thaw, holder]), "").succeeds();
    let playbook = playbook_of(&[
        // The plan names this token by an ID that it will not get.
        "consul_token: {secret_id: 11111111-2222-4333-8444-555555555555, policies: [{name: lent}]}",
        "consul_role: {name: app, policies: [{name: freeze}]}",
        STOP,
        thaw,
    ]);
    scratch
        .play(&playbook, "--check --save-plan thaw.plan")
        .succeeds();
    scratch
        .play(&playbook, "--plan thaw.plan -e stops=1")
        .exits(2);

    policy("lent", "write");
    let refused = scratch.play(&playbook, "--plan thaw.plan").exits(5);
    refused.says(r#"grants  token holder  write key_prefix "a/""#);

    policy("lent", "read");
    scratch.play(&playbook, "--plan thaw.plan").succeeds();
}

#[test]
fn what_a_holder_has_gained_or_lost_since_the_plan_is_not_taken_for_the_plans_work() {
    let cluster = Servers::consul();
    let scratch = cluster.scratch(&cluster.address);
    let run = |tasks: &[&str]| scratch.play(&playbook_of(tasks), "").succeeds();
    run(&[
        r#"consul_policy: {name: old, rules: 'operator = "read"'}"#,
        r#"consul_policy: {name: new, rules: 'operator = "read"'}"#,
        r#"consul_policy: {name: admin, rules: 'acl = "write"'}"#,
        r#"consul_policy: {name: other, rules: 'keyring = "read"'}"#,
        "consul_role: {name: app}",
        "consul_token: {description: holder, policies: [{name: old}, {name: admin}], roles: [{name: app}]}",
    ]);
    let playbook = playbook_of(&[
        "consul_policy: {name: old, state: absent}",
        STOP,
        "consul_role: {name: app, policies: [{name: new}]}",
    ]);
    scratch
        .play(&playbook, "--check --save-plan swap.plan")
        .succeeds();
    scratch
        .play(&playbook, "--plan swap.plan -e stops=1")
        .exits(2);

    run(&[
        "consul_token: {description: holder, policies: [{name: other}]}",
        r#"consul_policy: {name: new, rules: 'acl = "write"'}"#,
    ]);
    let refused = scratch.play(&playbook, "--plan swap.plan").exits(5);
    refused.says("grants  token holder  write acl");

    // The holder's access still differs from that at the review.
    run(&[r#"consul_policy: {name: new, rules: 'operator = "read"'}"#]);
    let refused = scratch.play(&playbook, "--plan swap.plan").exits(5);
    refused.says("grants  token holder  read operator");

    run(&["consul_token: {description: holder, policies: [{name: admin}]}"]);
    scratch.play(&playbook, "--plan swap.plan").succeeds();
}

#[test]
fn a_question_after_a_plan_keeps_what_has_changed_since() {
    let cluster = Servers::consul();
    let scratch = cluster.scratch(&cluster.address);
    let policy = |rules: &str| scratch.run(&["consul", "policy", "--name=small", "--rules", rules]);
    policy(r#"operator = "read""#).succeeds();
    let holder = playbook_of(&["consul_token: {description: holder, policies: [{name: small}]}"]);
    scratch.play(&holder, "").succeeds();
    let note = playbook_of(&["consul_policy: {name: small, description: reviewed}"]);
    scratch
        .play(&note, "--check --save-plan note.plan")
        .succeeds();

    policy(r#"operator = "write""#).succeeds();
    let answer =
        scratch.run_line("consul who-can --access write --resource operator --after note.plan");
    answer.succeeds().says("holder");
}

#[test]
fn a_plan_names_roles_passwords_and_domains_and_is_refused_once_it_would_open_more() {
    let cloud = Servers::openstack();
    let scratch = cloud.scratch(&cloud.address);
    let base = playbook_of(&[
        "identity_domain: {name: acme}",
        "project: {name: alpha, domain: acme}",
        "network: {name: inner, project: acme/alpha}",
        "subnet: {name: inner, network_name: inner, cidr: 10.7.0.0/24, project: acme/alpha}",
        "security_group: {name: quiet, project: acme/alpha}",
        "openstack.cloud.port: {name: server, network: inner, security_groups: [], project: acme/alpha}",
        "openstack.cloud.port: {name: client, network: inner, project: acme/alpha}",
    ]);
    scratch.play(&base, "").succeeds();

    let playbook = playbook_of(&[
        "identity_user: {name: beta, password: another-1, update_password: always}",
        "role_assignment: {user: beta, role: admin, project: acme/alpha}",
    ]);
    let flags = "--check --fail-on-new-access --save-plan role.plan";
    let checked = scratch.play(&playbook, flags).exits(3);
    checked.says("grants  role admin for user beta on project acme/alpha");
    scratch
        .run_line("show role.plan")
        .says("+     password: ********");

    let playbook = playbook_of(&[
        "openstack.cloud.port: {name: server, network: inner, security_groups: [quiet], project: acme/alpha}",
    ]);
    scratch
        .play(&playbook, "--check --save-plan port.plan")
        .succeeds();
    let ssh = "openstack security-group-rule --project acme/alpha --security-group quiet \
               --protocol tcp --port-range-min 22 --port-range-max 22 --remote-ip-prefix 10.7.0.0/24";
    scratch.run_line(ssh).succeeds();
    let before = cloud.state();
    scratch
        .play(&playbook, "--plan port.plan")
        .exits(5)
        .says("tcp 22");
    assert_eq!(cloud.state(), before);
}
