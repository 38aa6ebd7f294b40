//! All that gatewright can change in Consul.

use gatewright_api::store::{Field, Kind, Undo};
use gatewright_api::table::printable;
use serde_json::json;

use crate::acl::same;

pub static ALL: [&Kind; 12] = [
    &POLICY,
    &ROLE,
    &TOKEN,
    &AUTH_METHOD,
    &BINDING_RULE,
    &KEY,
    &SERVICE,
    &CHECK,
    &SESSION,
    &AGENT_TOKEN,
    &BOOTSTRAP,
    &INTENTION,
];

/// A field of a change that says how to make it. It is no part of the object.
pub(crate) const OPTIONS: &str = "_options";

const BASE: Kind = Kind {
    service: "consul",
    id: "ID",
    key: &["Name"],
    ..Kind::NAMED
};

const fn field(name: &'static str, parameter: &'static str) -> Field {
    Field::new(name).parameter(parameter)
}

const fn entries(name: &'static str, parameter: &'static str) -> Field {
    field(name, parameter).compared_by(same::entries)
}

const NAME: Field = field("Name", "name").ignoring_case();
const DESCRIPTION: Field = field("Description", "description");
/// Empty for the agent's own.
const DATACENTER: Field = field("Datacenter", "datacenter").fixed();
const SERVICE_IDENTITIES: Field = entries("ServiceIdentities", "service_identities");
const NODE_IDENTITIES: Field = entries("NodeIdentities", "node_identities");
const TEMPLATED_POLICIES: Field = entries("TemplatedPolicies", "templated_policies");

const fn links(name: &'static str, parameter: &'static str, target: &'static Kind) -> Field {
    Field::new(name)
        .parameter(parameter)
        .links(target)
        .compared_by(same::links)
}

pub(crate) static POLICY: Kind = Kind {
    name: "policy",
    path: "acl/policy",
    fields: &[
        NAME,
        DESCRIPTION,
        entries("Datacenters", "valid_datacenters"),
        field("Rules", "rules"),
    ],
    ..BASE
};

pub(crate) static ROLE: Kind = Kind {
    name: "role",
    path: "acl/role",
    fields: &[
        NAME,
        DESCRIPTION,
        links("Policies", "policies", &POLICY),
        SERVICE_IDENTITIES,
        NODE_IDENTITIES,
        TEMPLATED_POLICIES,
    ],
    ..BASE
};

pub(crate) static TOKEN: Kind = Kind {
    name: "token",
    path: "acl/token",
    id: "AccessorID",
    key: &["Description"],
    fields: &[
        field("AccessorID", "accessor_id").ignoring_case().fixed(),
        field("SecretID", "secret_id").fixed().secret(),
        DESCRIPTION,
        links("Policies", "policies", &POLICY),
        links("Roles", "roles", &ROLE),
        SERVICE_IDENTITIES,
        NODE_IDENTITIES,
        TEMPLATED_POLICIES,
        field("Local", "local").fixed().compared_by(same::switch),
        field("ExpirationTTL", "expiration_ttl").at_creation(),
    ],
    defaults: || json!({ "Local": false }),
    undo: Undo::NotDeletion("no journal holds a token's secret"),
    ..BASE
};

pub(crate) static AUTH_METHOD: Kind = Kind {
    name: "auth_method",
    path: "acl/auth-method",
    id: "Name",
    fields: &[
        NAME.fixed(),
        field("Type", "type").fixed().required(),
        field("DisplayName", "display_name"),
        DESCRIPTION,
        field("MaxTokenTTL", "max_token_ttl").compared_by(same::duration),
        field("TokenLocality", "token_locality").compared_by(same::locality),
        field("Config", "config")
            .required()
            .secret()
            .compared_by(same::mapping),
    ],
    ..BASE
};

pub(crate) static BINDING_RULE: Kind = Kind {
    name: "binding_rule",
    path: "acl/binding-rule",
    key: &["AuthMethod", "Description"],
    fields: &[
        field("AuthMethod", "auth_method")
            .ignoring_case()
            .belongs_to(&AUTH_METHOD),
        DESCRIPTION,
        field("Selector", "selector"),
        field("BindType", "bind_type").required(),
        field("BindName", "bind_name").required(),
        field("BindVars", "bind_vars").compared_by(same::mapping),
    ],
    label: Some(|rule, _| {
        let fields = ["Description", "AuthMethod", "BindType", "BindName"];
        let [name, method, kind, bound] = fields.map(|it| printable(rule.text(it)));
        format!("binding rule {name} ({kind} {bound} for logins by {method})")
    }),
    is_grant: true,
    ..BASE
};

/// An entry of the key-value store. Its ID is `DATACENTER:KEY`.
pub(crate) static KEY: Kind = Kind {
    name: "key",
    path: "kv",
    key: &["Datacenter", "Key"],
    fields: &[
        DATACENTER,
        Field::new("Key").parameter("key").fixed(),
        Field::new("Value").parameter("value").private(),
        // Only for a value that is not UTF-8, of which `Value` shows what it can.
        Field::new("Base64").parameter("base64").private(),
        Field::new("Flags").parameter("flags"),
        Field::new("Session").parameter("session"),
    ],
    defaults: || json!({ "Flags": 0, "Value": null }),
    revision: Some("ModifyIndex"),
    found_within: Some(DATACENTER.name),
    ..BASE
};

pub(crate) static SESSION: Kind = Kind {
    name: "session",
    path: "session",
    fields: &[
        DATACENTER,
        Field::new("Name").parameter("name").fixed(),
        // Left out, it is the agent's own, which the answer to a creation does not tell.
        Field::new("Node")
            .parameter("node")
            .ignoring_case()
            .at_creation(),
        Field::new("Checks").parameter("checks").at_creation(),
        Field::new("LockDelay").parameter("delay").fixed(),
        Field::new("Behavior").parameter("behavior").fixed(),
        Field::new("TTL").parameter("ttl").fixed(),
    ],
    undo: Undo::NotDeletion("a session that has ended cannot go on"),
    found_within: Some(DATACENTER.name),
    ..BASE
};

/// A service that is registered with one agent.
#[rustfmt::skip]
pub(crate) static SERVICE: Kind = Kind {
    name: "agent_service",
    path: "agent/service",
    key: &["ID"],
    fields: &[
        Field::new("ID").parameter("id").fixed(),
        Field::new("Service").parameter("name"),
        Field::new("Tags").parameter("tags"),
        Field::new("Address").parameter("address"),
        Field::new("Port").parameter("service_port"),
        Field::new("Meta").parameter("meta"),
        Field::new("EnableTagOverride").parameter("enable_tag_override"),
        Field::new("Weights").parameter("weights"),
    ],
    defaults: || json!({ "Port": 0 }),
    ..BASE
};

/// A health check of one agent, which does not report what the check calls.
#[rustfmt::skip]
pub(crate) static CHECK: Kind = Kind {
    name: "agent_check",
    path: "agent/check",
    id: "CheckID",
    key: &["CheckID"],
    fields: &[
        Field::new("CheckID").parameter("id").fixed(),
        Field::new("Name").parameter("name"),
        Field::new("ServiceID").parameter("service_id"),
        Field::new("Notes").parameter("notes"),
        Field::new("Args").parameter("args").unreported(),
        Field::new("HTTP").parameter("http").unreported(),
        Field::new("TCP").parameter("tcp").unreported(),
        Field::new("TTL").parameter("ttl").compared_by(same::duration).unreported(),
        Field::new("Interval").parameter("interval").compared_by(same::duration).unreported(),
        Field::new("Timeout").parameter("timeout").compared_by(same::duration).unreported(),
    ],
    undo: Undo::NotDeletion("the agent does not report what a check calls"),
    ..BASE
};

/// The token in one slot of one agent. Where it cannot be read, `Unknown` says why.
pub(crate) static AGENT_TOKEN: Kind = Kind {
    name: "agent_token",
    path: "agent/token",
    id: "Slot",
    key: &["Slot"],
    fields: &[
        Field::new("Slot").parameter("type").fixed(),
        Field::new("Token").parameter("secret").secret(),
    ],
    undo: Undo::Nothing("no journal holds the token that an agent had"),
    ..BASE
};

/// The first management token. Its creation is the one-time call. An update exchanges the secret
/// that an old server chose for the one that was asked for.
pub(crate) static BOOTSTRAP: Kind = Kind {
    name: "bootstrap",
    path: "acl/bootstrap",
    id: "AccessorID",
    key: &[],
    undo: Undo::Nothing("a cluster is bootstrapped once"),
    fields: &[Field::new("SecretID")
        .parameter("bootstrap_secret")
        .secret()],
    defaults: || {
        json!({
            "Description": "Bootstrap Token (Global Management)",
            "Policies": [{ "ID": crate::acl::GLOBAL_MANAGEMENT, "Name": "global-management" }],
        })
    },
    ..BASE
};

/// Its ID is `SOURCE => DESTINATION`, as newer servers give it none.
pub(crate) static INTENTION: Kind = Kind {
    name: "intention",
    path: "connect/intentions",
    id: "Services",
    key: &["SourceName", "DestinationName"],
    fields: &[
        field("SourceName", "source").ignoring_case().fixed(),
        field("DestinationName", "destination")
            .ignoring_case()
            .fixed(),
        field("Action", "action"),
        field("Permissions", "permissions"),
        DESCRIPTION,
    ],
    ..BASE
};

/// Where the ACL objects of a kind are listed.
pub(crate) fn list_path(kind: &Kind) -> String {
    match kind.path.strip_suffix('y') {
        Some(stem) => format!("{stem}ies"),
        None => format!("{}s", kind.path),
    }
}
