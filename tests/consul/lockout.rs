//! The last token that may manage ACLs keeps that right.

use serde_json::json;

use crate::cluster::{Cluster, text};

#[test]
fn no_change_to_its_links_role_or_policy_takes_the_last_right_away() {
    let mut cluster = Cluster::bootstrapped();
    let first = text(&cluster.get("acl/token/self")["AccessorID"]);
    cluster.put(
        "acl/policy",
        json!({ "Name": "admin", "Rules": r#"acl = "write""# }),
    );
    cluster.put(
        "acl/policy",
        json!({ "Name": "never", "Rules": r#"{"acl": "deny"}"# }),
    );
    cluster.put(
        "acl/role",
        json!({ "Name": "admins", "Policies": [{ "Name": "admin" }] }),
    );
    let own = cluster.put(
        "acl/token",
        json!({ "Description": "own", "Roles": [{ "Name": "admins" }] }),
    );
    cluster.token = text(&own["SecretID"]);
    cluster.delete(&format!("acl/token/{first}"));
    let management = json!([{ "Name": "global-management" }]);
    cluster.put(
        "acl/token",
        json!({ "Policies": management, "ExpirationTTL": "1h" }),
    );

    let (scratch, before) = (cluster.scratch(), cluster.everything());
    for command in [
        "token --description own --roles ''",
        "token --description own --roles '' --check",
        "token --description own --policies never",
        "role --name admins --policies ''",
        "role --name admins --state absent",
        r#"policy --name admin --rules 'acl = "read"'"#,
        "policy --name admin --valid-datacenters dc2",
        "policy --name admin --state absent",
    ] {
        let ran = scratch.run_line(&format!("consul {command}"));
        ran.exits(2).says("no other lasting token");
    }
    assert_eq!(cluster.everything(), before);

    for command in [
        "policy --name admin --valid-datacenters dc1",
        "policy --name never --state absent",
        "token --description own --roles '' --policies admin",
        "token --description heir --policies global-management",
        "token --description own --policies ''",
    ] {
        scratch.run_line(&format!("consul {command}")).succeeds();
    }
}
