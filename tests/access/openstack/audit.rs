//! Each check of `audit`, and the graph.

use serde_json::json;

use super::cloud::Cloud;
use crate::support::Scratch;

#[test]
fn a_clean_cloud_has_no_findings() {
    let cloud = Cloud::new()
        .group("pay/default")
        .rule("web ingress tcp 443 anywhere")
        .rule("web ingress tcp 22 198.51.100.0/24")
        .rule("db ingress tcp 5432 web")
        // Today's members are in this prefix, but tomorrow's need not be.
        .rule("db ingress tcp 5432 10.10.0.0/24")
        .pair("db-1", "10.20.0.50")
        .floating("203.0.113.9", "web-1", "10.10.0.7");
    let ran = cloud.ask("audit --json --fail-on low").succeeds();
    assert_eq!(ran.json()["findings"], json!([]));
}

#[test]
fn each_fault_is_found_once() {
    let halves = json!({ "addresses": ["0.0.0.0/1", "128.0.0.0/1"] });
    let share = json!({ "object_id": "web", "action": "access_as_shared", "target_tenant": "*" });
    let cloud = Cloud::new()
        .add("address_groups", "all", halves)
        .add("rbac_policies", "share", share)
        .rule("db ingress tcp 5432 @all")
        .rule("web ingress tcp 1-1024 anywhere")
        .rule("web ingress tcp 22 10.0.0.0/8")
        .rule("web ingress udp 100-200 db")
        .rule("web ingress udp 50-150 db")
        .rule("web ingress udp 151-250 anywhere")
        .floating("203.0.113.9", "web-1", "10.10.0.7")
        .group("shop/low")
        .group("shop/high")
        .rule("low ingress tcp 3389 0.0.0.0/1")
        .rule("high ingress tcp 3389 128.0.0.0/1")
        .rule("high ingress tcp 80 db")
        .port("both", "island", "10.30.0.5", "low high")
        .port("open", "island", "10.30.0.6", "")
        .set("ports", "open", json!({ "port_security_enabled": false }))
        .group("shop/vpn")
        .rule("vpn ingress any any vpn")
        .port("vpn-1", "front", "10.10.0.20", "vpn")
        .pair("vpn-1", "0.0.0.0/0")
        .add("security_groups", "twin", json!({ "name": "web" }))
        .group("gone/left");
    insta::assert_snapshot!(cloud.ask("audit --fail-on high").snapshot());
}

#[test]
fn the_matrix_and_the_graph_show_access_by_address_and_keep_names_as_text() {
    let cloud = Cloud::new()
        .set(
            "security_groups",
            "web",
            json!({ "name": "</script>\"web\"" }),
        )
        .rule("db ingress tcp 5432 10.0.0.0/8")
        .rule("db ingress tcp 22 0.0.0.0/1")
        .rule("db ingress tcp 22 128.0.0.0/1");
    let scratch = Scratch::new();
    cloud.ask_in(&scratch, "audit --html audit.html").succeeds();
    let page = scratch.read("audit.html");
    assert!(page.contains("pay/db: ingress tcp 5432 from 10.0.0.0/8"));
    assert!(!page.contains("</script>\\\"web"));
    insta::assert_snapshot!(cloud.ask("graph").succeeds().stdout);
}
