use std::time::Duration;

use gatewright_api::Result;
use gatewright_api::store::{Change, Kind, Object, Presence, Wanted};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value as Json, json};

use super::*;
use crate::kinds::{AUTH_METHOD, POLICY, ROLE, TOKEN};

fn planned(kind: &'static Kind, have: Option<&Object>, fields: Object) -> Result<Option<Change>> {
    let presence = Presence::Present;
    change(
        &Wanted {
            kind,
            presence,
            fields,
        },
        have,
    )
}

/// What an update sends.
fn update(kind: &'static Kind, have: Json, want: Json) -> Option<Json> {
    let change = planned(kind, Some(&have.into()), want.into()).unwrap()?;
    Some(body(&change.after?).into())
}

#[test]
fn other_spellings_of_the_same_need_no_write() {
    let links = json!([{ "ID": "1", "Name": "a" }, { "ID": "2", "Name": "b" }]);
    let web = |datacenters: &[&str]| json!({ "ServiceName": "web", "Datacenters": datacenters });
    let template = |variables| json!([{ "TemplateName": "t", "TemplateVariables": variables }]);
    for (field, have, want) in [
        ("Name", json!("App"), json!("app")),
        ("Policies", links, json!([{ "ID": "2" }, { "Name": "A" }])),
        ("Policies", json!(null), json!([])),
        ("Description", json!(null), json!("")),
        ("Datacenters", json!(["a", "b"]), json!(["b", "a", "b"])),
        (
            "ServiceIdentities",
            json!([web(&["a", "b"])]),
            json!([web(&["b", "a"])]),
        ),
        (
            "TemplatedPolicies",
            template(json!({ "name": "x" })),
            template(json!({ "Name": "x" })),
        ),
        ("MaxTokenTTL", json!("1h30m0s"), json!("90m")),
        ("MaxTokenTTL", json!(null), json!("0s")),
        ("TokenLocality", json!(null), json!("local")),
        ("Config", json!({ "CACert": "x" }), json!({ "CaCert": "x" })),
        ("ExpirationTTL", json!(null), json!("1h")),
    ] {
        let mut kinds = [&TOKEN, &POLICY, &AUTH_METHOD].into_iter();
        let kind = kinds.find(|kind| kind.field(field).is_some()).unwrap();
        let planned = update(kind, json!({ field: have }), json!({ field: want }));
        assert_eq!(planned, None, "{field}");
    }
}

#[test]
fn an_update_keeps_unknown_fields_and_drops_the_servers_own() {
    let have = json!({
        "ID": "1", "Namespace": "team", "Policies": [{ "ID": "2" }], "Roles": null,
        "Hash": "x", "ModifyIndex": 4,
    });
    assert_eq!(
        update(&ROLE, have, json!({ "Description": "new", "Policies": [] })),
        Some(json!({ "ID": "1", "Namespace": "team", "Description": "new" }))
    );
}

#[test]
fn a_templated_policy_that_stays_keeps_its_datacenters() {
    let narrow = json!({ "TemplateName": "a", "Datacenters": ["dc1"] });
    let want = json!({ "TemplatedPolicies": [{ "TemplateName": "a" }, { "TemplateName": "b" }] });
    assert_eq!(
        update(&ROLE, json!({ "TemplatedPolicies": [narrow] }), want),
        Some(json!({ "TemplatedPolicies": [narrow, { "TemplateName": "b" }] }))
    );
}

#[test]
fn what_cannot_change_is_refused_by_its_parameter() {
    let token = Object::from(json!({ "SecretID": "old", "Local": false }));
    for (fields, parameter) in [
        (json!({ "SecretID": "new" }), "secret_id"),
        (json!({ "Local": true }), "local"),
    ] {
        let failure = planned(&TOKEN, Some(&token), fields.into()).unwrap_err();
        assert_eq!(failure.blamed_parameter(), Some(parameter));
    }
}

#[test]
fn durations_read_as_in_go() {
    assert_eq!(parse_duration("1.5h"), Some(Duration::from_secs(5400)));
    assert_eq!(
        parse_duration("1m500ms"),
        Some(Duration::from_millis(60500))
    );
    for bad in ["1", "h", "1d", "-1h", "1h ", "1.2.3s"] {
        assert_eq!(parse_duration(bad), None, "{bad}");
    }
}

#[test]
fn a_diff_says_that_a_secret_changes_without_showing_it() {
    let method = |jwt| Object::from(json!({ "Config": { "ServiceAccountJWT": jwt } }));
    let (before, after) = render::sides(&AUTH_METHOD, Some(&method("old")), Some(&method("next")));
    assert_eq!(before, "config:\n  serviceaccountjwt: ********\n");
    assert_eq!(after, "config:\n  serviceaccountjwt: ******** (new)\n");
}

fn any_role() -> impl Strategy<Value = Object> {
    let list = |key: &'static str| {
        let item = "[a-cA]".prop_map(move |name| json!({ key: name }));
        prop::option::of(prop::collection::vec(item, 0..4))
    };
    let lists = (list("Name"), list("ServiceName"), list("TemplateName"));
    (prop::option::of("[ab]?"), lists).prop_map(|(description, (policies, services, templates))| {
        Object::default()
            .with("Description", description)
            .with("Policies", policies)
            .with("ServiceIdentities", services)
            .with("TemplatedPolicies", templates)
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_second_run_plans_nothing(have in prop::option::of(any_role()), want in any_role()) {
        if let Some(change) = planned(&ROLE, have.as_ref(), want.clone()).unwrap() {
            let after = change.after.as_ref().map(body);
            prop_assert_eq!(planned(&ROLE, after.as_ref(), want).unwrap(), None);
        }
    }

    #[test]
    fn a_field_that_is_left_out_stays(have in any_role(), want in any_role()) {
        if let Some(change) = planned(&ROLE, Some(&have), want.clone()).unwrap() {
            let body = body(&change.after.unwrap());
            for field in grants::FIELDS.into_iter().filter(|field| !want.has(field)) {
                prop_assert_eq!(body.list(field), have.list(field));
            }
        }
    }
}
