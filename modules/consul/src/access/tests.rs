//! What no server of the lab can show. The rest is compared with Consul in `tests/access`.

use std::collections::BTreeMap;

use gatewright_api::snapshot::Snapshot;
use proptest::prelude::*;
use serde_json::{Value as Json, json};

use super::cluster::Cluster;
use super::policy_text::{Dialect, Rules};
use super::rights::{Action, Question};
use super::rule::Resource;
use super::{changes, checks};
use crate::acl::GLOBAL_MANAGEMENT;

const NEWER: &str = r#"mesh = "write" peering = "write""#;

/// One token `t`, which holds a policy `pN` for each text. `edit` changes the collections.
fn snapshot(texts: &[&str], edit: impl FnOnce(&mut Json)) -> Snapshot {
    let policy =
        |(at, text)| json!({ "ID": format!("p{at}"), "Name": format!("p{at}"), "Rules": text });
    let held: Vec<_> = texts.iter().enumerate().map(policy).collect();
    let management = json!({ "ID": GLOBAL_MANAGEMENT, "Name": "all", "Rules": NEWER });
    let mut collections = json!({
        "agent": [{ "Datacenter": "dc1", "DefaultPolicy": "deny" }],
        "tokens": [{ "AccessorID": "t", "Policies": held }],
        "policies": Vec::from_iter(held.iter().chain([&management])),
        "roles": [],
        "templated_policies": [],
    });
    edit(&mut collections);
    let collections = serde_json::from_value(collections).unwrap();
    Snapshot::new("consul", String::new(), &collections, BTreeMap::new())
}

fn question(action: Action, resource: Resource, name: &str) -> Question<'_> {
    Question {
        action,
        resource,
        name,
    }
}

fn can_write(snapshot: &Snapshot, resource: Resource, datacenter: &str) -> Option<bool> {
    let cluster = Cluster::of(snapshot).unwrap();
    let question = question(Action::Write, resource, "");
    cluster
        .answer(&cluster.tokens[0], &question, datacenter)
        .is_allowed
}

fn changes(before: &Snapshot, after: &Snapshot) -> Vec<String> {
    let (changes, _) = changes::between(before, after).unwrap();
    changes.iter().map(|it| it.row().join(" | ")).collect()
}

fn changes_of_text(before: &[&str], after: &[&str]) -> Vec<String> {
    changes(&snapshot(before, |_| {}), &snapshot(after, |_| {}))
}

#[test]
fn mesh_and_peering_follow_operator_unless_they_are_set() {
    let snapshot = snapshot(&[r#"operator = "write" peering = "read""#], |_| {});
    assert_eq!(can_write(&snapshot, Resource::Mesh, "dc1"), Some(true));
    assert_eq!(can_write(&snapshot, Resource::Peering, "dc1"), Some(false));
}

#[test]
fn in_another_datacenter_its_policies_hold_and_local_tokens_do_not() {
    for is_local in [false, true] {
        let snapshot = snapshot(&[r#"operator = "write""#], |all| {
            all["policies"][0]["Datacenters"] = json!(["dc2"]);
            all["tokens"][0]["Local"] = is_local.into();
        });
        assert_eq!(can_write(&snapshot, Resource::Operator, "dc1"), Some(false));
        assert_eq!(
            can_write(&snapshot, Resource::Operator, "dc2"),
            Some(!is_local)
        );
    }
}

#[test]
fn an_expired_token_is_left_out() {
    for (time, count) in [
        ("2020-01-01T00:00:00.5+01:00", 0),
        ("2999-01-01T00:00:00Z", 1),
    ] {
        let snapshot = snapshot(&[], |all| all["tokens"][0]["ExpirationTime"] = time.into());
        assert_eq!(Cluster::of(&snapshot).unwrap().tokens.len(), count);
    }
}

#[test]
fn the_default_policy_is_unknown_if_a_rule_may_have_hidden_it() {
    let hidden =
        |all: &mut Json| all["agent"][0] = json!({ "Datacenter": "dc1", "RefusedToken": "t" });
    let denied = snapshot(&[r#"agent_prefix "" { policy = "deny" }"#], hidden);
    assert_eq!(can_write(&denied, Resource::Operator, "dc1"), None);
    assert_eq!(can_write(&denied, Resource::Acl, "dc1"), Some(false));
    assert_eq!(
        can_write(&snapshot(&[], hidden), Resource::Operator, "dc1"),
        Some(false)
    );
}

#[test]
fn enterprise_is_refused() {
    let enterprise = r#"namespace_prefix "" { acl = "write" }"#;
    let snapshot = snapshot(&[], |all| all["policies"][0]["Rules"] = enterprise.into());
    let refusal = Cluster::of(&snapshot).err().unwrap();
    assert!(refusal.to_string().contains("Consul Enterprise"));
}

#[test]
fn a_service_rule_that_consuls_cache_can_spread_gets_a_warning() {
    let texts = [
        r#"service "a" { policy = "read" }"#,
        r#"service "a" { policy = "write" }"#,
    ];
    let warnings = |snapshot| {
        let question = question(Action::Write, Resource::Service, "a");
        checks::shared_rule_warnings(&Cluster::of(&snapshot).unwrap(), &question, "dc1").len()
    };
    assert_eq!(warnings(snapshot(&texts, |_| {})), 0);
    let other = json!({ "AccessorID": "u", "Policies": [{ "ID": "p0" }] });
    let shared = snapshot(&texts, |all| {
        all["tokens"].as_array_mut().unwrap().push(other)
    });
    assert_eq!(warnings(shared), 1);
}

#[test]
fn changes_are_differences_of_access_and_not_of_rules() {
    let all = r#"key_prefix "" { policy = "write" }"#;
    let covered = r#"key_prefix "a/" { policy = "write" }"#;
    let narrow = r#"key "a/b" { policy = "read" }"#;
    assert_eq!(changes_of_text(&[all], &[all, covered]), [""; 0]);
    assert_eq!(
        changes_of_text(&[all], &[all, narrow]),
        [r#"revokes | token t | write key "a/b" | by policy p1; keeps read"#]
    );
    assert_eq!(
        changes_of_text(&[all, narrow], &[all]),
        [r#"grants | token t | write key "a/b" | no longer has policy p1: key "a/b" read"#]
    );
    assert_eq!(
        changes_of_text(&[narrow], &[narrow, all, covered]),
        [r#"grants | token t | write key_prefix "" except key "a/b" | by policy p1"#]
    );
}

#[test]
fn a_change_in_some_datacenters_names_them() {
    let texts = [r#"keyring = "read""#];
    let limited = snapshot(&texts, |all| {
        all["policies"][0]["Datacenters"] = json!(["dc1"])
    });
    assert_eq!(
        changes(&limited, &snapshot(&texts, |_| {})),
        ["grants | token t | read keyring in other datacenters | by policy p0"]
    );
}

#[test]
fn ignored_text_is_reported_at_its_line() {
    for (text, message, denies) in [
        (
            "keys \"a\" { policy = \"deny\" }",
            "does not know `keys`",
            true,
        ),
        ("mesh = \"read\"", "does not know `mesh`", false),
        (
            "node \"\" { policy = \"read\", intentions = \"deny\" }",
            "`intentions`",
            true,
        ),
        ("key \"a\" { policy = \"Deny\" }", "\"Deny\" loses", true),
        ("acl = \"Write\"", "Consul ignores `acl", false),
        (
            "acl = \"deny\"\nacl = \"read\"",
            "set again on line 4",
            true,
        ),
        ("node_prefix { policy = \"read\" }", "has no name", false),
        (
            "{\"acl\": \"read\" \"operator\": \"deny\"}",
            "stops reading",
            true,
        ),
    ] {
        let parsed = Rules::parse(&format!("\n\r\n{text}"), Dialect::default()).unwrap();
        let [ignored] = parsed.ignored.as_slice() else {
            panic!("{text}: {:?}", parsed.ignored);
        };
        assert!(ignored.message.contains(message), "{ignored:?}");
        assert_eq!((ignored.line, ignored.denies), (3, denies), "{text}");
    }
}

#[test]
fn text_that_consul_refuses_is_a_fault() {
    for text in [
        "key \"a\" { policy = \"read\"",
        "key \"a\" { policy = read }",
        "key \"a\" { policy = \"raed\" }",
        "node \"a\" { policy = \"list\" }",
        "key \"a\" {}",
        "key = \"read\"",
        "acl = \"read\" }",
        "/* open",
        "a = <<EOF\nopen",
        &"a {".repeat(100_000),
    ] {
        assert!(
            Rules::parse(text, Dialect::default()).is_err(),
            "{text:.40}"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        cases: 2000,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_text_makes_the_parser_panic_or_hang(
        text in r#"(key |policy|"read"|[{}\[\]",:=\\$<#/*é0xu\n ]|<<A\n|\\U|\$\{){0,24}"#
    ) {
        let _ = Rules::parse(&text, Dialect::default());
    }
}
