//! `consul audit`, and the reports that both suites share.

use insta::assert_snapshot;
use serde_json::{Value as Json, json};

use super::cluster::{Cluster, text};
use super::column;
use crate::support::Scratch;
use crate::support::eventually;

/// Each finding as `SEVERITY CHECK OBJECT`.
fn findings(scratch: &Scratch) -> Vec<String> {
    let result = scratch.run_line("consul audit --json").succeeds().json();
    let line = |it: &Json| {
        ["severity", "check", "object"]
            .map(|key| text(&it[key]))
            .join(" ")
    };
    result["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

#[test]
fn each_fault_is_found() {
    let cluster = Cluster::with_application();
    cluster.policy(
        "spare",
        "operator = \"read\"\nkey \"a\" { policy = \"Read\" }",
    );
    cluster.holder("nothing", &[]);
    let anonymous = json!({ "Description": "Anonymous Token", "Policies": [{ "Name": "app" }] });
    cluster.put("acl/token/00000000-0000-0000-0000-000000000002", anonymous);
    cluster.allow_by_default();
    let scratch = cluster.scratch();
    // Under that default the agent can register, and does so in its own time.
    let audit = || scratch.run_line("consul audit --fail-on high");
    let mut runs = std::iter::repeat_with(audit).take(200);
    let ran = runs.find(|ran| !ran.has("agent-not-registered")).unwrap();
    assert_snapshot!(ran.snapshot());
}

#[test]
fn a_cluster_loses_its_findings_as_it_is_set_up() {
    let mut cluster = Cluster::new(&[]);
    assert_eq!(
        findings(&cluster.scratch()),
        ["high bootstrap-unclaimed dc1"]
    );

    cluster.token = text(&cluster.put("acl/bootstrap", json!({}))["SecretID"]);
    let outsider = cluster.scratch().env("CONSUL_HTTP_TOKEN", "");
    outsider.run_line("consul audit").exits(2).says("403");
    let scratch = cluster.scratch();
    let first_token = "low management-token Bootstrap Token (Global Management)";
    assert_eq!(
        findings(&scratch),
        ["medium agent-not-registered consul1", first_token]
    );

    let agent = cluster.token_that_may("agent", r#"node "consul1" { policy = "write" }"#);
    cluster.put("agent/token/agent", json!({ "Token": agent }));
    eventually("the node is registered", || {
        !cluster.get("catalog/nodes")[0]["TaggedAddresses"].is_null()
    });
    assert_eq!(findings(&scratch), [first_token]);
    scratch.run_line("consul audit --fail-on medium").succeeds();
}

#[test]
fn waivers_silence_findings_in_every_report_and_names_stay_text() {
    let cluster = Cluster::with_application();
    let name = "</script><img src=x onerror=alert(1)> [a](b) {0}\n\u{1b}[2J";
    cluster.holder(name, &["acl"]);
    let waiver = |check, object, until| {
        format!("- {{check: {check}, object: {object}, reason: agreed, until: {until}}}\r\n")
    };
    let waivers = [
        waiver("management-token", "helpdesk", "2999-01-01"),
        waiver("ignored-rule", "misspelt", "2020-01-01"),
    ];
    let scratch = cluster.scratch();
    scratch.write("waivers.yml", format!("\u{feff}{}", waivers.concat()));
    let audit = "consul audit --waivers waivers.yml --html page --sarif log --fail-on high";
    scratch
        .run_line(audit)
        .exits(2)
        .hides("\u{1b}")
        .hides("helpdesk");
    let ran = scratch.run_line(&format!("{audit} --json")).exits(2);
    let result = ran.says("misspelt ended on 2020-01-01").json();
    assert_eq!(
        column(&result["findings"], "object")[..2],
        ["misspelt", name]
    );
    assert_eq!(column(&result["waived"], "object"), ["helpdesk"]);

    let page = scratch.read("page");
    assert!(page.contains("&lt;img src=x") && !page.contains("<img"));
    assert_eq!(page.matches("</script>").count(), 2);

    let log: Json = serde_json::from_str(&scratch.read("log")).unwrap();
    let results = log["runs"][0]["results"].as_array().unwrap();
    assert_eq!(results[1]["level"], "error");
    assert!(text(&results[1]["message"]["text"]).contains(r"\[a\](b) {{0}}"));
    let suppressed = results.iter().filter(|it| it["suppressions"].is_array());
    let objects = suppressed.map(|it| &it["locations"][0]["logicalLocations"][0]);
    assert_eq!(
        column(&objects.cloned().collect(), "fullyQualifiedName"),
        ["helpdesk"]
    );

    let unwritable = scratch.run_line("consul audit --html missing/page");
    unwritable.exits(2).says("cannot write missing/page");
}
