//! The one-shot commands, and the parameters that Ansible lacks, against the real servers.

use crate::real::{self, CLOUD, lab, rules};
use crate::support::Ran;

fn openstack(line: &str) -> Ran {
    real::scratch().run_line(&format!("openstack {line}"))
}

#[test]
fn a_person_adds_lists_and_removes_a_rule() {
    lab("add-group alpha/cli-web");
    lab("add-group beta/cli-db");
    let rule = "security-group-rule --cloud admin --project alpha --security-group cli-web \
                --protocol tcp --port 8300-8302 --remote-group cli-db --remote-project beta";
    let session = [
        format!("{rule} --check --diff"),
        rule.to_owned(),
        rule.to_owned(),
        "security-group-rule-info --cloud admin --security-group cli-web".to_owned(),
        "security-group-info --cloud admin --name cli-web".to_owned(),
        format!("{rule} --state absent --diff"),
        rule.replace("cli-db", "cli-bd"),
        rule.replace("8300-8302", "ssh"),
    ];
    let shown = session.map(|line| format!("$ {line}\n{}", openstack(&line).snapshot()));
    insta::assert_snapshot!(shown.join("\n\n"));
}

#[test]
fn a_member_shares_a_group_and_takes_it_back() {
    lab("add-group alpha/lent-app");
    let share = format!("--shared-with {}", lab("id alpha").trim());
    let group = |flags: &str| {
        let line = format!("security-group --cloud beta --name lent-db --json {flags}");
        openstack(&line).succeeds().json()
    };
    let rule = "security-group-rule --cloud alpha --security-group lent-app --remote-group";
    let id = group("")["security_group"]["id"]
        .as_str()
        .unwrap()
        .to_owned();
    openstack(&format!("{rule} lent-db"))
        .exits(2)
        .says("must share");
    assert_eq!(group(&share)["changed"], true);
    assert_eq!(group(&share)["changed"], false);
    openstack(&format!("{rule} lent-db")).succeeds();
    let deletion = group("--state absent --check");
    assert!(
        deletion["warnings"][0]
            .as_str()
            .unwrap()
            .contains("is shared with")
    );

    assert_eq!(group("--shared-with ''")["changed"], true);
    // The rule stays, and its remote now has no name that alpha can see.
    openstack(&format!("{rule} lent-db --state absent")).exits(2);
    openstack(&format!("{rule} {id} --state absent")).succeeds();
    assert_eq!(rules("lent-app"), [""; 0]);
    openstack(&format!("{rule} lent-db --state absent")).succeeds();
}

#[test]
fn tags_are_exactly_those_given_and_stay_when_none_are() {
    let group = |flags: &str| {
        let line = format!("security-group --cloud alpha --name tagged-web --json {flags}");
        openstack(&line).succeeds().json()["changed"] == true
    };
    let changes = ["--tags b,a", "--tags a,b", "--tags a,c", ""].map(group);
    assert_eq!(changes, [true, false, true, false]);
    assert!(lab("groups tagged-").ends_with("tag=a tag=c\n"));
}

#[test]
fn a_token_in_the_environment_logs_in() {
    let url = CLOUD.variable("LAB_KEYSTONE_URL");
    let login = serde_json::json!({ "auth": { "identity": {
        "methods": ["password"],
        "password": { "user": {
            "name": "beta", "password": "beta-secret", "domain": { "id": "default" },
        } },
    } } });
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let request = client.post(format!("{url}/auth/tokens")).json(&login);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let reply = runtime.block_on(async { request.send().await }).unwrap();
    let token = reply.headers()["x-subject-token"].to_str().unwrap();
    let scratch = real::scratch()
        .env("OS_AUTH_URL", url)
        .env("OS_AUTH_TYPE", "token")
        .env("OS_TOKEN", token);
    let create = "openstack security-group --name token-web";
    scratch.run_line(create).exits(2).says("for no project");
    let scratch = scratch.env("OS_PROJECT_ID", lab("id beta").trim());
    scratch.run_line(create).succeeds().says("beta/token-web");
}

#[test]
fn a_broken_clouds_file_is_named_and_not_quoted() {
    let scratch = crate::support::Scratch::new();
    scratch.write("clouds.yaml", "clouds:\n  a:\n    password: hush-hush: x\n");
    let ran = scratch.run_line("openstack security-group-info --cloud a");
    ran.exits(2).says("clouds.yaml:3").hides("hush-hush");
}

#[test]
fn a_rule_is_removed_by_its_id() {
    lab("add-group alpha/by-id-web");
    lab("add-group alpha/by-id-db");
    // Neutron keeps these two spellings of one rule apart.
    lab("add-rule by-id-web protocol=tcp remote_ip_prefix=10.0.0.5/24");
    lab("add-rule by-id-web protocol=tcp remote_ip_prefix=10.0.0.0/24");
    let info = "security-group-rule-info --cloud alpha --security-group by-id-web --json";
    let listed = || openstack(info).succeeds().json()["security_group_rules"].take();
    let before = listed();
    let id = before[0]["id"].as_str().unwrap();
    let rule = |flags| {
        openstack(&format!(
            "security-group-rule --cloud alpha --id {id} {flags}"
        ))
    };
    rule("").exits(2).says("only for removing");
    rule("--state absent --protocol udp")
        .exits(2)
        .says("one or the other");
    rule("--state absent --security-group by-id-db")
        .exits(2)
        .says("alpha/by-id-web");
    rule("--state absent --check")
        .succeeds()
        .says("would remove");
    assert_eq!(listed(), before);
    let removal = rule("--state absent").succeeds();
    removal
        .says("removed ingress tcp from 10.0.0.0/24")
        .says("still allows");
    assert_eq!(listed(), serde_json::json!([before[1]]));
    rule("--state absent").succeeds().says("ok: no rule");
}

#[test]
fn a_project_is_named_with_its_domain_where_its_name_is_not_enough() {
    for domain in ["east", "west"] {
        lab(&format!("add domains {domain}"));
        lab(&format!("add projects {domain}/depot"));
        let group = format!("security-group --cloud admin --project {domain}/depot --name store");
        openstack(&group)
            .succeeds()
            .says(&format!("created {domain}/depot/store"));
    }
    let rule = "security-group-rule --cloud admin --security-group store --remote-group store";
    openstack(&format!("{rule} --project depot"))
        .exits(2)
        .says("east/depot");
    openstack(&format!(
        "{rule} --project east/depot --remote-project west/depot"
    ))
    .succeeds()
    .says("east/depot/store: added ingress any from west/depot/store");
    let export = openstack("export --cloud admin --project east/depot").succeeds();
    let export = export
        .says(" project: east/depot")
        .says("remote_project: west/depot");
    let ran = real::scratch().play(&export.stdout, "").succeeds();
    assert_eq!(ran.recap("localhost", "changed"), 0);
    let member = "security-group --cloud alpha --project east/depot --name store";
    openstack(member)
        .exits(2)
        .says("project `east/depot` was not found");
}
