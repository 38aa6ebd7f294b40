//! Servers that are busy, confused or hidden behind a proxy.

use std::thread;
use std::time::Instant;

use serde_json::json;
use wiremock::ResponseTemplate;

use crate::fake::{Fake, Trick, answer, refusal};
use crate::support::Ran;
use crate::support::http::address_of;
use crate::{group_task, playbook, rule_task, tcp, with};

const LOGIN: &str = "POST /v3/auth/tokens";
const LIST: &str = "GET /v2.0/security-groups";
const ADD: &str = "POST /v2.0/security-group-rules";
const REMOVE: &str = "DELETE /v2.0/security-group-rules";

fn web() -> Fake {
    Fake::start().with_group("web")
}

fn open_ssh(cloud: &Fake, flags: &str) -> Ran {
    let command = "openstack security-group-rule --security-group web --protocol tcp --port 22";
    cloud.scratch().run_line(&format!("{command} {flags}"))
}

fn declare(cloud: &Fake, rules: serde_json::Value) -> Ran {
    let task = group_task(json!({ "name": "web", "security_group_rules": rules }));
    cloud.scratch().play(&playbook("fake", [task]), "")
}

fn only(ports: &[u64]) -> [(String, Vec<u64>); 1] {
    [("web".to_owned(), ports.to_vec())]
}

#[test]
fn a_token_that_expires_mid_run_costs_one_more_login() {
    let cloud = web();
    cloud.on(ADD, Trick::None).on(ADD, Trick::ExpireToken);
    let task = |port| rule_task(with(tcp(port), json!({ "security_group": "web" })));
    let play = playbook("fake", [21, 22, 23].map(task));
    let ran = cloud.scratch().play(&play, "-vvvv").succeeds();
    ran.hides("token-number").hides("open-sesame");
    assert_eq!(cloud.ports(), only(&[21, 22, 23]));
    assert_eq!(cloud.count(LOGIN), 2);
}

#[test]
fn a_fresh_token_that_is_rejected_too_fails_the_task() {
    let cloud = web();
    cloud
        .on(LIST, Trick::ExpireToken)
        .on(LIST, Trick::ExpireToken);
    open_ssh(&cloud, "").exits(2).says("401");
    assert_eq!(cloud.count(LOGIN), 2);
}

#[test]
fn a_busy_server_gets_the_pause_that_it_asks_for() {
    let waits = |status: u16, request: &str| {
        let cloud = web();
        let busy = ResponseTemplate::new(status).insert_header("Retry-After", "2");
        cloud.on(request, Trick::Instead(busy));
        let start = Instant::now();
        open_ssh(&cloud, "").succeeds();
        assert!(start.elapsed().as_secs() >= 2, "{status} to {request}");
        assert_eq!(cloud.ports(), only(&[22]));
    };
    thread::scope(|scope| {
        for (status, request) in [(429, LOGIN), (429, ADD), (503, LIST), (503, ADD)] {
            scope.spawn(move || waits(status, request));
        }
    });
}

#[test]
fn a_server_that_stays_busy_is_given_up_on() {
    let busy = |pause| ResponseTemplate::new(429).insert_header("Retry-After", pause);
    let cloud = web();
    for _ in 0..200 {
        cloud.on(LIST, Trick::Instead(busy("0")));
    }
    open_ssh(&cloud, "").exits(2).says("429");
    assert!((2..200).contains(&cloud.count(LIST)));

    let cloud = web();
    cloud.on(LIST, Trick::Instead(busy("Fri, 01 Jan 2100 00:00:00 GMT")));
    open_ssh(&cloud, "").exits(2).says("the limit is 120");
}

#[test]
fn an_error_after_the_write_took_effect_is_settled_by_reading() {
    for status in [500, 502, 503, 504] {
        let cloud = Fake::start();
        let lost = Trick::After(ResponseTemplate::new(status));
        cloud
            .on("POST /v2.0/security-groups", lost.clone())
            .on(ADD, lost);
        let ran = declare(&cloud, json!([tcp(21), tcp(22)])).succeeds();
        assert_eq!(ran.recap("localhost", "changed"), 1);
        assert_eq!(cloud.ports(), only(&[21, 22]));
        assert_eq!(cloud.count("POST /v2.0"), 2);
    }
}

#[test]
fn losing_the_race_for_a_rule_is_ok() {
    for quota in [None, Some(1)] {
        let cloud = web();
        cloud.on(ADD, Trick::Race).state().rule_quota = quota;
        let result = open_ssh(&cloud, "--json").succeeds().json();
        assert_eq!(result["changed"], false);
        assert_eq!(result["rule"]["port_range_min"], 22);
        assert_eq!(cloud.ports(), only(&[22]));
    }
}

#[test]
fn losing_the_race_to_remove_a_rule_is_no_failure() {
    let cloud = web();
    open_ssh(&cloud, "").succeeds();
    cloud.on(REMOVE, Trick::Race);
    open_ssh(&cloud, "--state absent").succeeds();
    assert_eq!(cloud.ports(), only(&[]));
}

#[test]
fn pages_that_form_a_loop_are_refused() {
    let cloud = web();
    for marker in ["a", "b", "a", "b"] {
        let next = format!("{}/v2.0/security-groups?marker={marker}", cloud.url);
        let links = json!([{ "rel": "next", "href": next }]);
        let page = json!({ "security_groups": [], "security_groups_links": links });
        cloud.on(LIST, Trick::Instead(answer(200, page)));
    }
    open_ssh(&cloud, "").exits(2).says("pages form a loop");
    assert_eq!(cloud.count(LIST), 3);
}

#[test]
fn a_reply_over_the_limit_is_refused() {
    let cloud = web();
    let endless = ResponseTemplate::new(200).set_body_bytes(vec![b' '; 65 << 20]);
    cloud.on(LIST, Trick::Instead(endless));
    open_ssh(&cloud, "").exits(2).says("limit of 64 MiB");
}

#[test]
fn a_page_from_a_proxy_is_quoted_and_never_read_as_absence() {
    let page = "<html><head><title>Blocked</title></head>\n<body>by \x1b[31mpolicy</body></html>";
    for status in [200, 404, 502] {
        let cloud = web();
        let html = ResponseTemplate::new(status).set_body_raw(page, "text/html");
        for _ in 0..4 {
            cloud.on(LIST, Trick::Instead(html.clone()));
        }
        let ran = open_ssh(&cloud, "--state absent").exits(2);
        let ran = ran.says(&status.to_string()).says("Blocked by");
        ran.hides("<html>").hides("\x1b");
    }
}

#[test]
fn neither_a_redirect_nor_a_link_takes_a_secret_to_another_host() {
    let stranger = Fake::start();
    let elsewhere = format!("{}/v2.0/security-groups?name=web&page=2", stranger.url);
    for request in [LOGIN, LIST, ADD] {
        let cloud = web();
        let redirect = ResponseTemplate::new(307).insert_header("Location", &*elsewhere);
        cloud.on(request, Trick::Instead(redirect));
        open_ssh(&cloud, "")
            .exits(2)
            .says("redirect")
            .says(&stranger.url);
    }
    let cloud = web();
    let links = json!([{ "rel": "next", "href": elsewhere }]);
    let page = json!({ "security_groups": [], "security_groups_links": links });
    cloud.on(LIST, Trick::Instead(answer(200, page)));
    open_ssh(&cloud, "").succeeds();
    assert_eq!(stranger.count(""), 0);
}

#[test]
fn the_proxy_variables_are_heeded() {
    let (cloud, proxy) = (web(), web());
    let info = "openstack security-group-info";
    let mut scratch = cloud.scratch().env("http_proxy", &proxy.url);
    scratch.run_line(info).succeeds();
    assert_eq!((cloud.count(""), proxy.count("")), (0, 2));
    for (exempt, requests) in [
        ("127.0.0.1", (2, 2)),
        (&format!("example.org, {}", address_of(&cloud.url)), (4, 2)),
        ("127.0.0.1:1", (4, 4)),
    ] {
        scratch = scratch.env("no_proxy", exempt);
        scratch.run_line(info).succeeds();
        assert_eq!((cloud.count(""), proxy.count("")), requests, "{exempt}");
    }
    let scratch = scratch.env("http_proxy", proxy.url.replace("http", "ftp"));
    scratch
        .run_line(info)
        .exits(2)
        .says("an http:// or https://");
}

#[test]
fn another_back_end_is_read_leniently() {
    let cloud = web();
    cloud.state().groups[0]["security_group_rules"] = json!([
        { "id": "1", "direction": "ingress", "protocol": 6, "remote_ip_prefix": "",
          "port_range_min": 0, "port_range_max": 65535 },
        { "id": "2", "direction": "egress", "ethertype": "ipv6", "protocol": "any" },
    ]);
    let list = json!([{ "protocol": "tcp" }, { "direction": "egress", "ether_type": "IPv6" }]);
    assert_eq!(
        declare(&cloud, list)
            .succeeds()
            .recap("localhost", "changed"),
        0
    );
    let export = cloud.scratch().run_line("openstack export").succeeds();
    export.says("- {protocol: '6', description: ''}");
}

#[test]
fn a_rule_that_had_to_go_first_is_put_back_if_its_successor_is_refused() {
    let described = |port, text| with(tcp(port), json!({ "description": text }));
    for successor in [described(22, "new"), described(23, "new")] {
        let cloud = web();
        declare(&cloud, json!([described(22, "old")])).succeeds();
        cloud.state().rule_quota = Some(1);
        cloud.on(ADD, Trick::Instead(refusal(403, "PolicyNotAuthorized")));
        declare(&cloud, json!([successor])).exits(2).says("403");
        assert_eq!(
            (cloud.count(REMOVE), cloud.ports()),
            (1, only(&[22]).into())
        );
        let restored = cloud.state().groups[0]["security_group_rules"][0].clone();
        assert_eq!(restored["description"], "old");
    }
}

#[test]
fn a_long_list_whose_last_rule_is_refused_leaves_the_old_rules() {
    let cloud = web();
    declare(&cloud, json!([tcp(999)])).succeeds();
    let refused = with(tcp(201), json!({ "description": "forbidden" }));
    let list = Vec::from_iter((1..=200).map(tcp).chain([refused]));
    declare(&cloud, list.into()).exits(2).says("403");
    assert_eq!(cloud.count(REMOVE), 200);
    assert_eq!(cloud.ports(), only(&[999]));
}

#[test]
fn new_rules_are_added_before_old_ones_are_removed() {
    let cloud = web();
    declare(&cloud, json!([tcp(21)])).succeeds();
    cloud.state().requests.clear();
    declare(&cloud, json!([tcp(22)])).succeeds();
    let requests = cloud.state().requests.clone();
    let place = |start| {
        requests
            .iter()
            .position(|it| it.starts_with(start))
            .unwrap()
    };
    assert!(place(ADD) < place(REMOVE), "{requests:?}");
}
