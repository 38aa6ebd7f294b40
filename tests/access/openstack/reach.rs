//! What `reach` answers where the proofs do not go: ends, verdicts, doubts and bad input.

use serde_json::json;

use super::cloud::Cloud;
use crate::support::{Scratch, project_path};

fn exposed() -> Cloud {
    Cloud::new().floating("203.0.113.9", "db-1", "10.20.0.9")
}

#[test]
fn an_answer_shows_the_path_and_the_rules_or_the_drop() {
    let cloud = exposed()
        .rule("db ingress tcp 5000-6000 10.0.0.0/8")
        .rule("db ingress tcp 443 anywhere")
        .port("web-2", "front", "10.10.0.8", "web")
        .port("web-3", "island", "10.30.0.8", "web");
    let questions = [
        "--from shop/web --to pay/db --protocol tcp --port 5432",
        "--from pay/db --to shop/web --expect allowed",
        "--to pay/db",
        "--from internet",
    ];
    let answers =
        questions.map(|it| format!("$ {it}\n{}", cloud.ask(&format!("reach {it}")).snapshot()));
    insta::assert_snapshot!(answers.join("\n\n"));
}

#[test]
fn the_internet_needs_a_rule_for_public_addresses_and_a_way_in() {
    let rule = "db ingress tcp 22 anywhere";
    Cloud::new().rule(rule).expect("internet db 22", "denied");
    exposed().rule(rule).expect("internet db 22", "allowed");
    let cloud = exposed().rule("db ingress tcp 22 10.0.0.0/8");
    cloud
        .expect("internet db 22", "denied")
        .expect("10.99.0.1 db 22", "allowed");
    let cloud = exposed().rule("db ingress tcp 22 0.0.0.0/1");
    cloud.expect("internet db 22", "partly");
    cloud
        .rule("db ingress tcp 22 128.0.0.0/1")
        .expect("internet db 22", "allowed");
}

#[test]
fn who_reaches_an_outside_address_lists_the_ports_with_a_way_out() {
    let answer = Cloud::new().ask("reach --to 198.51.100.1").succeeds();
    answer
        .says("shop/web-1 (10.10.0.7 as 203.0.113.2) -> 198.51.100.1")
        .hides("db-1");
}

#[test]
fn a_remote_group_does_not_match_through_nat() {
    let cloud = exposed()
        .router("other", "203.0.113.3")
        .interface("other", "island", "10.30.0.1")
        .port("far", "island", "10.30.0.8", "web")
        .rule("db ingress tcp 22 web")
        .rule("db ingress tcp 23 203.0.113.3/32");
    cloud
        .expect("port:far db 22", "denied")
        .expect("port:far db 23", "allowed");
    cloud
        .expect("web db 22", "partly")
        .expect("web 203.0.113.9 22", "denied");
}

#[test]
fn a_port_forwarding_opens_one_port_under_another_number() {
    let forwarding = json!({
        "protocol": "tcp", "external_port": 2222, "internal_port": 22, "internal_ip_address": "10.20.0.9",
    });
    let fields =
        json!({ "port_id": null, "fixed_ip_address": null, "port_forwardings": [forwarding] });
    let cloud = exposed().set("floatingips", "203.0.113.9", fields);
    let cloud = cloud.rule("db ingress tcp any anywhere");
    cloud
        .expect("internet db 22", "allowed")
        .expect("internet db 2222", "denied");
    cloud.expect("internet 203.0.113.9 2222", "allowed");
    cloud.expect("internet 203.0.113.9 22", "denied");
}

#[test]
fn static_routes_are_followed_and_must_lead_back() {
    let route = |to, hop| json!({ "routes": [{ "destination": to, "nexthop": hop }] });
    let cloud = Cloud::new()
        .router("other", "203.0.113.3")
        .interface("other", "back", "10.20.0.2")
        .interface("other", "island", "10.30.0.1")
        .port("db-2", "island", "10.30.0.9", "db")
        .rule("db ingress tcp 22 web");
    cloud.expect("web port:db-2 22", "denied");
    let cloud = cloud.set("routers", "edge", route("10.30.0.0/16", "10.20.0.2"));
    cloud.expect("web port:db-2 22", "unknown");
    let cloud = cloud.set("routers", "other", route("10.10.0.0/24", "10.20.0.1"));
    cloud.expect("web port:db-2 22", "allowed");
    let by_server = cloud.set("routers", "edge", route("10.30.0.0/16", "10.20.0.9"));
    by_server.expect("web port:db-2 22", "unknown");
}

#[test]
fn a_planned_port_is_judged_by_its_subnet() {
    let planned = json!({ "fixed_ips": [{ "subnet_id": "front" }] });
    let cloud = Cloud::new()
        .set("ports", "web-1", planned)
        .rule("db ingress tcp 22 10.0.0.0/8")
        .rule("db ingress tcp 23 10.10.0.0/25")
        .rule("db ingress tcp 24 10.30.0.0/24");
    cloud
        .expect("web db 22", "allowed")
        .expect("web db 23", "unknown");
    cloud.expect("web db 24", "denied");
}

#[test]
fn what_is_down_cuts_the_path() {
    let cloud = Cloud::new().rule("db ingress tcp 22 web");
    cloud.expect("web db 22", "allowed");
    for (collection, id) in [
        ("ports", "db-1"),
        ("ports", "10.10.0.1"),
        ("networks", "back"),
        ("routers", "edge"),
    ] {
        let down = cloud
            .clone()
            .set(collection, id, json!({ "admin_state_up": false }));
        down.expect("web db 22", "denied");
    }
}

#[test]
fn where_back_ends_disagree_the_answer_is_unknown() {
    let stateless = json!({ "stateful": false });
    let paired = Cloud::new().pair("db-1", "0.0.0.0/0");
    let untracked = Cloud::new().set("security_groups", "db", stateless);
    for (cloud, [ovn, iptables, ovs]) in [
        (
            paired.rule("db ingress tcp 22 db"),
            ["denied", "allowed", "allowed"],
        ),
        (
            Cloud::new().rule("db ingress 0 any web"),
            ["denied", "allowed", "denied"],
        ),
        (
            untracked.rule("db ingress tcp 22 web"),
            ["denied", "denied", "allowed"],
        ),
    ] {
        cloud.expect("web db 22", "unknown");
        cloud.expect("web db 22 --backend ovn", ovn);
        cloud.expect("web db 22 --backend iptables", iptables);
        cloud.expect("web db 22 --backend ovs", ovs);
        for expected in ["allowed", "denied"] {
            cloud
                .ask(&format!(
                    "reach --from web --to db --port 22 --expect {expected}"
                ))
                .exits(2);
        }
        let agent = json!({ "agent_type": "OVN Controller agent" });
        cloud.add("agents", "one", agent).expect("web db 22", ovn);
    }
}

#[test]
fn what_neutron_does_not_decide_is_unknown() {
    let open = Cloud::new().rule("db ingress tcp 22 anywhere");
    let provider = json!({ "provider:physical_network": "physnet1" });
    let cloud = open.clone().set("networks", "island", provider);
    let cloud = cloud.port("db-2", "island", "10.30.0.9", "db");
    cloud
        .expect("internet port:db-2 22", "unknown")
        .expect("internet port:db-2 23", "denied");
    let firewall = json!({ "ports": ["10.20.0.1"] });
    open.clone()
        .add("firewall_groups", "wall", firewall)
        .expect("web db 22", "unknown");
    let hardware = json!({ "binding:vnic_type": "direct" });
    open.clone()
        .set("ports", "db-1", hardware)
        .expect("web db 23", "unknown");
    let virtual_address = open
        .port("vip", "back", "10.20.0.50", "")
        .pair("db-1", "10.20.0.50");
    virtual_address.expect("web 10.20.0.50 22", "unknown");
    virtual_address
        .floating("203.0.113.50", "vip", "10.20.0.50")
        .expect("internet db 22", "unknown");
}

#[test]
fn a_member_is_told_that_it_cannot_see_another_projects_ports() {
    let cloud = Cloud::new()
        .remove("ports", "db-1")
        .rule("web ingress tcp 22 db");
    cloud.expect("10.20.0.9 web 22", "denied");
    let cloud = cloud.seen_by_member();
    cloud
        .expect("10.20.0.9 web 22", "unknown")
        .expect("10.20.0.9 web 23", "denied");
    cloud.expect("web pay/db 22", "unknown");
}

#[test]
fn a_group_with_no_ports_is_judged_as_if_it_had_one() {
    let cloud = Cloud::new()
        .group("pay/new")
        .rule("new ingress tcp 22 web")
        .rule("new ingress tcp 443 anywhere")
        .rule("new egress any any anywhere")
        .rule("db ingress tcp 22 10.0.0.0/8");
    cloud
        .expect("web new 22", "allowed")
        .expect("web new 23", "denied");
    cloud
        .expect("internet new 443", "allowed")
        .expect("new db 22", "unknown");
    cloud
        .ask("reach --from web --to new")
        .says("pay/new has no ports");
}

#[test]
fn bad_input_gets_an_error_and_no_verdict() {
    let cloud = Cloud::new()
        .add("security_groups", "twin", json!({ "name": "web" }))
        .network("copy", "10.10.0.0/24")
        .port("stranger", "copy", "10.10.0.7", "");
    for (flags, error) in [
        ("--from shop/web", "names several groups"),
        ("--from shop/db", "did you mean pay/db?"),
        ("--from ''", "is no security group"),
        ("--from 10.10.0.7", "names several ports"),
        ("--from 10.10.0.0/33", "is no security group"),
        ("--to port:nothing", "is no port"),
        ("--from internet --to 198.51.100.1", "is in the cloud"),
        ("--to db --port 70000", "is not a port"),
        ("--to db --port 9-1", "is not a port"),
        ("--to db --protocol gre --port 1", "has no such port"),
        ("--to db --protocol tpc", "is not a protocol"),
        ("", "neither `from` nor `to`"),
    ] {
        cloud
            .ask(&format!("reach --json {flags}"))
            .exits(2)
            .says(error)
            .hides("verdict");
    }
    let text = cloud.text();
    for (text, error) in [
        (text[..text.len() / 2].to_owned(), "is cut short"),
        (
            text.replace("\"version\": 1", "\"version\": 2"),
            "version 2",
        ),
        (text.replace("10.20.0.9", "10.20.0"), "is damaged"),
        (
            text.replace("\"egress\"", "\"out\""),
            "cannot be understood",
        ),
        (
            text.replace("\"routers\"", "\"other\""),
            "missing field `routers`",
        ),
    ] {
        let scratch = Scratch::new();
        scratch.write("cloud.json", text);
        let ran = scratch.run_line("openstack reach --json --snapshot cloud.json --to db");
        ran.exits(2).says(error).hides("verdict");
    }
}

#[test]
fn the_snapshot_of_an_earlier_release_gives_the_same_answer() {
    let sample = project_path("fixtures/releases/0.2/openstack-snapshot.json");
    let scratch = Scratch::new();
    scratch.write("cloud.json", std::fs::read_to_string(sample).unwrap());
    scratch
        .run_line("openstack reach --snapshot cloud.json --from alpha/web --to alpha/db")
        .succeeds()
        .says("web-1 (10.1.0.41) -> db-1 (10.1.0.246), on network inside: tcp 5432\n");
}
