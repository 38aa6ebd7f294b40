//! `gatewright consul export`, played back.

use serde_json::json;

use crate::cluster::{Cluster, JWT, SECRET, kubernetes_method, text};

/// Text that YAML or the templates could take for something else.
const AWKWARD: [&str; 14] = [
    "yes",
    "0644",
    "1:30",
    "a: b # c",
    " padded ",
    "{{ 1 + 1 }}",
    "{% raw %}\n{# x #}\n",
    "it's \"quoted\" \\ here",
    "two\nlines",
    "windows\r\nlines\r\n",
    "\n  indented\n\n",
    "trailing \nspace\n",
    "tab\n\tbed\n\n---\n",
    "grüß \u{1f600} \u{85}\u{2028}\u{feff}\u{7}",
];

fn fill(cluster: &Cluster) {
    for (number, text) in AWKWARD.iter().enumerate() {
        let rules = format!("# {{{{ {number} }}}}\nkey \"a\" {{\n\tpolicy = \"read\"\n}}\n");
        let policy = json!({ "Name": number.to_string(), "Description": text, "Rules": rules });
        cluster.put("acl/policy", policy);
        cluster.put("acl/token", json!({ "Description": text }));
    }
    cluster.put(
        "acl/policy",
        json!({ "Name": "near", "Datacenters": ["dc1"] }),
    );
    let grants = json!({
        "Name": "ops",
        "Policies": [{ "Name": "1" }, { "Name": "global-management" }],
        "ServiceIdentities": [{ "ServiceName": "web", "Datacenters": ["dc1"] }],
    });
    cluster.put("acl/role", grants);
    let roles = json!([{ "Name": "ops" }]);
    let token = json!({ "SecretID": SECRET, "Roles": roles, "Local": true, "ExpirationTTL": "1h" });
    cluster.put("acl/token", token);
    let anonymous = "acl/token/00000000-0000-0000-0000-000000000002";
    let grants = json!({ "Description": "Anybody", "Policies": [{ "Name": "near" }] });
    cluster.put(anonymous, grants);
    for description in [
        "named: with: colons",
        "bare: ",
        "",
        "twin: a",
        "twin: b",
        "by hand",
    ] {
        let rule = json!({
            "AuthMethod": "m", "Description": description,
            "BindType": "service", "BindName": "${serviceaccount.name}",
        });
        cluster.put("acl/binding-rule", rule);
    }
}

#[test]
fn an_export_holds_no_secret_changes_nothing_and_rebuilds_another_cluster() {
    let (source, copy) = (Cluster::bootstrapped(), Cluster::bootstrapped());
    kubernetes_method(&source, "m");
    kubernetes_method(&copy, "m");
    fill(&source);
    let exported = source.scratch().run_line("consul export --show-secrets");
    let exported = exported.succeeds().says("`config` holds a secret");
    let playbook = exported
        .hides(SECRET)
        .hides(JWT)
        .hides(&source.token)
        .stdout;

    let before = source.everything();
    let ran = source.scratch().play(&playbook, "--diff").succeeds();
    assert_eq!(ran.recap("localhost", "changed"), 0, "{ran}");
    assert_eq!(ran.recap("localhost", "ok"), 15 + 1 + 17 + 1 + 6);
    assert_eq!(source.everything(), before);

    let tokens = copy.list("acl/tokens").len();
    let unasked = copy.scratch().play(&playbook, "");
    unasked.succeeds().says("`create` is false");
    assert_eq!(copy.list("acl/tokens").len(), tokens);
    copy.scratch()
        .play(&playbook, "-e create_tokens=true")
        .succeeds();
    let again = copy.scratch().play(&playbook, "").succeeds();
    assert_eq!(again.recap("localhost", "changed"), 0, "{again}");
    assert_eq!(copy.list("acl/binding-rules").len(), 6);
    for what in ["policies", "roles", "rules"] {
        let show = |cluster: &Cluster| {
            let mut command = cluster.lab.command();
            command.env("TOKEN", &cluster.token).arg("show");
            command.arg(cluster.lab.folder()).arg(what);
            cluster.scratch().finish(command, "").succeeds().stdout
        };
        assert_eq!(show(&copy), show(&source));
    }
    for token in source.list("acl/tokens") {
        let copied = copy.get(&format!("acl/token/{}", text(&token["AccessorID"])));
        assert_eq!(copied["Description"], token["Description"]);
        let expires = |token: &serde_json::Value| token["ExpirationTime"].is_string();
        assert_eq!(expires(&copied), expires(&token));
    }
}

#[test]
fn an_export_takes_back_whatever_was_added_to_an_empty_field() {
    let cluster = Cluster::bootstrapped();
    kubernetes_method(&cluster, "m");
    let rule = json!({ "AuthMethod": "m", "BindType": "role", "BindName": "r" });
    let (linked, web) = (json!([{ "Name": "p" }]), json!([{ "ServiceName": "web" }]));
    let objects = [
        (
            "policy",
            json!({ "Name": "p" }),
            json!({ "Rules": "operator = \"write\"", "Datacenters": ["dc1"] }),
        ),
        (
            "role",
            json!({ "Name": "r" }),
            json!({ "Policies": linked, "ServiceIdentities": web }),
        ),
        (
            "token",
            json!({}),
            json!({ "Roles": [{ "Name": "r" }], "Description": "new" }),
        ),
        (
            "binding-rule",
            rule,
            json!({ "Selector": "serviceaccount.name==a" }),
        ),
    ];
    let made =
        objects.map(|(kind, bare, added)| (kind, cluster.put(&format!("acl/{kind}"), bare), added));
    let export = || {
        cluster
            .scratch()
            .run_line("consul export")
            .succeeds()
            .stdout
    };
    let playbook = export();
    for (kind, mut object, added) in made {
        let id = text(object.get("ID").unwrap_or(&object["AccessorID"]));
        object
            .as_object_mut()
            .unwrap()
            .extend(added.as_object().cloned().unwrap());
        cluster.put(&format!("acl/{kind}/{id}"), object);
    }
    let ran = cluster.scratch().play(&playbook, "").succeeds();
    assert_eq!(ran.recap("localhost", "changed"), 4);
    assert_eq!(export(), playbook);
}
