//! A cloud made by hand, exported and drawn.

use serde_json::Value as Json;

use crate::real::{self, CLOUD, api, lab, rules};

const AWKWARD: &str = "hand-{{ 1 + 1 }}: \"yes\" #1";

/// Two projects whose groups refer to each other.
fn build_by_hand() {
    for line in [
        "add-project north",
        "add-project south",
        "add-group north/hand-app description=no stateful=false tags=prod,007",
        "add-group south/hand-db",
        "add-rule hand-app protocol=tcp ports=8080 remote=hand-db",
        "add-rule hand-app protocol=6 ports=443 remote_ip_prefix=0.0.0.0/0",
        "add-rule hand-app protocol=icmp port_range_min=0 remote_ip_prefix=10.0.0.5/24",
        r#"add address_groups north/hand-offices {"addresses":["192.0.2.0/24","::1/128"]}"#,
        "add-rule hand-db protocol=tcp ports=5432 remote=hand-app",
        "add-rule hand-db direction=egress ethertype=IPv6 remote=hand-db",
        "add-rule north/default protocol=tcp ports=22 remote=hand-db",
        "share hand-db north",
    ] {
        lab(line);
    }
    let offices = api("GET", "/v2.0/address-groups?name=hand-offices", &Json::Null);
    let offices = offices["address_groups"][0]["id"].as_str().unwrap();
    lab(&format!(
        "add-rule hand-app protocol=udp remote_address_group_id={offices}"
    ));
    let description = "description={% raw %} é\n\t'two' \\ lines ";
    CLOUD.ask(&["add-group", &format!("south/{AWKWARD}"), description]);
    let remote = format!("remote={AWKWARD}");
    CLOUD.ask(&["add-rule", "hand-app", &remote, description]);
}

fn state() -> (String, Vec<Vec<String>>) {
    let groups = [
        "hand-app",
        "hand-db",
        AWKWARD,
        "north/default",
        "south/default",
    ];
    let addresses = lab("show address_groups hand- addresses");
    (lab("groups hand-") + &addresses, groups.map(rules).into())
}

/// An export without the tasks for the projects that other tests are changing.
fn only_ours(export: &str) -> String {
    const TASK: &str = "\n  - name: ";
    let is_ours = |task: &&str| {
        let lines = ["north", "south"].map(|name| format!(" project: {name}\n"));
        task.contains("hosts: localhost") || lines.iter().any(|line| task.contains(line))
    };
    Vec::from_iter(export.split(TASK).filter(is_ours)).join(TASK)
}

#[test]
fn an_export_changes_nothing_and_rebuilds_emptied_projects() {
    build_by_hand();
    let before = state();
    let scratch = real::scratch();
    let export = scratch
        .run_line("openstack export --cloud admin")
        .succeeds();
    let export = export
        .says("remote_group: hand-db, remote_project: south")
        .says("shared_with: [north]");
    let ours = only_ours(&export.stdout);
    let ran = scratch.play(&ours, "").succeeds();
    assert_eq!(ran.recap("localhost", "changed"), 0);

    for project in [lab("id north"), lab("id south")] {
        for kind in ["security-groups", "address-groups"] {
            let query = format!("/v2.0/{kind}?project_id={}", project.trim());
            let listed = api("GET", &query, &Json::Null);
            for group in listed[kind.replace('-', "_")].as_array().unwrap() {
                let path = format!("/v2.0/{kind}/{}", group["id"].as_str().unwrap());
                api("DELETE", &path, &Json::Null);
            }
        }
    }
    assert!(lab("groups hand-").ends_with("none\n"));
    scratch.play(&ours, "").succeeds();
    assert_eq!(state(), before);
}

#[test]
fn a_graph_marks_what_crosses_projects_and_what_is_open_to_the_world() {
    for line in [
        "add-project drawn",
        "add-group drawn/drawn-\"web\"",
        "add-group beta/drawn-probe",
        "add-rule drawn-\"web\" protocol=tcp ports=443",
        "add-rule drawn-\"web\" protocol=tcp ports=80",
        "add-rule drawn-\"web\" protocol=tcp ports=22 remote_ip_prefix=10.0.0.0/8",
        "add-rule drawn-\"web\" protocol=tcp ports=9100 remote=drawn-probe",
    ] {
        lab(line);
    }
    let draw = |flags| {
        let line = format!("openstack graph --cloud admin --project drawn {flags}");
        real::scratch().run_line(&line).succeeds().stdout
    };
    insta::assert_snapshot!("dot", draw(""));
    insta::assert_snapshot!("mermaid", draw("--format mermaid --egress"));
}

#[test]
fn an_export_sees_what_is_added_to_an_empty_field() {
    lab("add-project drift");
    lab("add-group drift/drift-web");
    let scratch = real::scratch();
    let export = scratch.run_line("openstack export --cloud admin --project drift");
    let export = export.succeeds().stdout;
    let group = "openstack security-group --cloud admin --project drift --name drift-web";
    for flags in [
        "--description new",
        "--stateful false",
        "--tags new",
        "--shared-with '*'",
    ] {
        scratch.run_line(&format!("{group} {flags}")).succeeds();
        let ran = scratch.play(&export, "").succeeds();
        assert_eq!(ran.recap("localhost", "changed"), 1, "{flags}");
    }
}

#[test]
fn an_export_of_leftovers_and_oddities_changes_nothing() {
    for line in [
        "add-project odd",
        "add-project gone",
        "add-group odd/odd-web",
        "add-group gone/odd-orphan",
        "add-rule odd-web protocol=0",
        "add-rule odd-web protocol=dccp ports=5004",
        "add-rule odd-web protocol=tcp remote=odd-orphan",
        "share odd-web gone",
    ] {
        lab(line);
    }
    let web = lab("id odd/odd-web");
    lab(&format!("add-group odd/{}", web.trim()));
    let tags = format!("/v2.0/security-groups/{}/tags", web.trim());
    api("PUT", &tags, &serde_json::json!({ "tags": [" "] }));
    let gone = format!("/v3/projects/{}", lab("id gone").trim());
    api("DELETE", &gone, &Json::Null);
    let scratch = real::scratch();
    let export = scratch.run_line("openstack export --cloud admin --project odd");
    let ran = scratch.play(&export.succeeds().stdout, "").succeeds();
    let ran = ran.says("takes protocol 0");
    assert_eq!(ran.recap("localhost", "changed"), 0);
}

#[test]
fn rules_that_no_task_could_make_are_not_exported_for_removal() {
    let cloud = crate::fake::Fake::start().with_group("web");
    cloud.state().groups[0]["security_group_rules"] = serde_json::json!([
        { "id": "1", "direction": "ingress", "port_range_min": 80, "port_range_max": 80 },
    ]);
    let scratch = cloud.scratch();
    let export = scratch.run_line("openstack export").succeeds();
    let export = export.says("the rules of alpha/web are left out");
    let ran = scratch.play(&export.stdout, "").succeeds();
    assert_eq!(ran.recap("localhost", "changed"), 0);
}
