//! The access that `diff` finds opened and closed.

use serde_json::json;

use super::cloud::Cloud;
use crate::support::Scratch;

fn access(before: &Cloud, after: &Cloud) -> Vec<String> {
    let scratch = Scratch::new();
    scratch.write("before.json", before.text());
    let ran = after.ask_in(&scratch, "diff --since before.json --json");
    let answer = ran.succeeds().json();
    let line = |change: &serde_json::Value| {
        let words = ["effect", "subject", "access"].map(|it| change[it].as_str().unwrap());
        words.join(" ")
    };
    answer["access"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

/// The change opens exactly this, and undoing it closes the same.
#[track_caller]
fn opens(before: &Cloud, change: impl Fn(Cloud) -> Cloud, expected: &[&str]) {
    let after = change(before.clone());
    let as_lines = |effect| Vec::from_iter(expected.iter().map(|it| format!("{effect} {it}")));
    assert_eq!(access(before, &after), as_lines("opens"));
    assert_eq!(access(&after, before), as_lines("closes"));
}

#[test]
fn only_what_did_not_pass_before_is_opened() {
    let cloud = Cloud::new().rule("db ingress tcp 8000-8999 10.0.0.0/8");
    opens(&cloud, |it| it, &[]);
    opens(&cloud, |it| it.rule("db ingress tcp 8443 web"), &[]);
    let wider = |it: Cloud| it.rule("db ingress tcp 8900-9100 web");
    opens(&cloud, wider, &["shop/web -> pay/db tcp 9000-9100"]);
}

#[test]
fn access_for_one_more_port_of_a_group_is_opened() {
    let cloud = Cloud::new().port("web-2", "front", "10.10.0.8", "web");
    let cloud = cloud.rule("db ingress tcp 22 10.10.0.7/32");
    opens(
        &cloud,
        |it| it.rule("db ingress tcp 22 web"),
        &["shop/web -> pay/db tcp 22"],
    );
}

#[test]
fn a_floating_ip_a_route_or_an_egress_rule_opens_what_ingress_allowed_already() {
    let cloud = Cloud::new().rule("db ingress tcp 22 anywhere");
    let floating = |it: Cloud| it.floating("203.0.113.9", "db-1", "10.20.0.9");
    opens(&cloud, floating, &["internet -> pay/db tcp 22"]);
    let cut = cloud.clone().remove("ports", "10.20.0.1");
    opens(
        &cut,
        |it| it.interface("edge", "back", "10.20.0.1"),
        &["shop/web -> pay/db tcp 22"],
    );
    let mute = floating(cloud).remove("security_group_rules", "web egress any any anywhere");
    opens(
        &mute,
        |it| it.rule("web egress tcp any db"),
        &["shop/web -> pay/db tcp 22"],
    );
}

#[test]
fn a_group_with_no_ports_counts() {
    let cloud = Cloud::new().group("shop/new");
    opens(
        &cloud,
        |it| it.rule("new ingress tcp 443 anywhere"),
        &["internet -> shop/new tcp 443"],
    );
    opens(
        &cloud,
        |it| it.rule("new ingress tcp 22 10.0.0.0/8"),
        &["10.0.0.0/8 -> shop/new tcp 22"],
    );
    opens(
        &cloud,
        |it| it.rule("new ingress tcp 22 web"),
        &["shop/web -> shop/new tcp 22"],
    );
}

#[test]
fn turning_off_port_security_opens_the_port() {
    let off = json!({ "port_security_enabled": false });
    let cloud = Cloud::new().port("box", "back", "10.20.0.5", "");
    let expected = [
        "port:shop/box -> internet any",
        "shop/web -> port:shop/box any",
    ];
    opens(&cloud, |it| it.set("ports", "box", off.clone()), &expected);
}
