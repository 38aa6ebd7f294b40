//! The `_info` module for each kind of ACL object, and the search and table that `list` shares.

use std::marker::PhantomData;

use gatewright_api::store::{Kind, Object, Query, Reader};
use gatewright_api::table::aligned;
use gatewright_api::{About, Context, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value as Json;

use super::READING;
use crate::acl::{is_uuid, same};
use crate::client::Access;
use crate::kinds::{AUTH_METHOD, BINDING_RULE, INTENTION, KEY, POLICY, ROLE, TOKEN};
use crate::store::Connection;

pub(crate) trait Listed: 'static {
    const KIND: &'static Kind;
    /// The result has the list under the first of `returns`.
    const ABOUT: About;
}

/// `Entry::of::<Info<Tokens>>()` is the module.
pub(crate) struct Info<L>(PhantomData<L>);

/// Lists all that the token may see, or those of one name. Only a token that is asked for by name
/// comes with its `SecretID`.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
    /// A name or an ID; for a token, its description or accessor.
    name: Option<String>,
    #[serde(flatten)]
    access: Access,
}

impl<L: Listed> Module for Info<L> {
    type Args = Args;

    const ABOUT: About = L::ABOUT;

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let key = L::ABOUT.returns.first().map_or("", |(key, _)| key);
        list(L::KIND, key, &args, context).await
    }
}

async fn list(kind: &'static Kind, key: &str, args: &Args, context: &Context) -> Result<Outcome> {
    let reading = Connection::open(&args.access, context).await?.reading;
    let mut found = match &args.name {
        Some(name) => named(kind, name, Query::all(), &reading.reader).await?,
        None => reading.reader.find(kind, &Query::all()).await?,
    };
    for object in found.iter_mut().filter(|_| args.name.is_none()) {
        object.0.shift_remove("SecretID");
    }
    found.sort_by_cached_key(|object| name_of(kind, object).to_owned());
    let outcome = Outcome::ok().summary(table(kind, &found));
    Ok(reading.qualify(outcome.with(key, found)))
}

/// What a person calls the object.
pub(crate) fn name_of<'a>(kind: &Kind, object: &'a Object) -> &'a str {
    match kind.name {
        "token" => object.text("Description"),
        "intention" => kind.id_of(object),
        "key" => object.text("Key"),
        "agent_service" => object.text("Service"),
        // The module keeps a rule's name in front of its description.
        "binding_rule" => object
            .text("Description")
            .split(": ")
            .next()
            .unwrap_or_default(),
        _ => object.text("Name"),
    }
}

/// The object with this ID, or else those of this name, among the objects that `all` admits.
pub(crate) async fn named(
    kind: &'static Kind,
    name: &str,
    all: Query,
    reader: &Reader,
) -> Result<Vec<Object>> {
    if *kind == KEY {
        return Ok(reader.find(kind, &all.with("Key", name)).await?);
    }
    if is_uuid(name) {
        let found = reader.find(kind, &all.clone().with(kind.id, name)).await?;
        if !found.is_empty() {
            return Ok(found);
        }
    }
    if [&POLICY, &ROLE, &AUTH_METHOD].contains(&kind) {
        return Ok(reader.find(kind, &all.with("Name", name)).await?);
    }
    let listed = reader.find(kind, &all).await?;
    let with_id = listed.iter().find(|object| kind.id_of(object) == name);
    let with_name = listed
        .iter()
        .filter(|it| with_id.is_none() && name_of(kind, it) == name);
    let mut found = Vec::new();
    // Read again by ID, which gives the whole object.
    for object in with_id.into_iter().chain(with_name) {
        let by_id = all.clone().with(kind.id, kind.id_of(object));
        found.extend(reader.find(kind, &by_id).await?);
    }
    Ok(found)
}

pub(crate) fn table(kind: &Kind, objects: &[Object]) -> String {
    if objects.is_empty() {
        return format!("no {} matches", kind.noun());
    }
    let row = |object: &Object| {
        let id = if [&KEY, &AUTH_METHOD, &INTENTION].contains(&kind) {
            ""
        } else {
            kind.id_of(object)
        };
        [
            name_of(kind, object).to_owned(),
            id.to_owned(),
            facts(object),
        ]
    };
    let mut rows = Vec::from_iter(objects.iter().map(row));
    rows.sort();
    let has_ids = rows.iter().any(|[_, id, _]| !id.is_empty());
    let noun = kind.noun().to_uppercase();
    let headings = [noun.as_str(), if has_ids { "ID" } else { "" }, "DETAILS"];
    rows.insert(0, headings.map(str::to_owned));
    aligned(rows).join("\n")
}

/// The fields that say most about an object. A key's value is not among them: it may be a secret.
fn facts(object: &Object) -> String {
    const SHOWN: [(&str, &str); 19] = [
        ("Action", "action"),
        ("Policies", "policies"),
        ("Roles", "roles"),
        ("ServiceIdentities", "services"),
        ("NodeIdentities", "nodes"),
        ("TemplatedPolicies", "templates"),
        ("Datacenters", "datacenters"),
        ("Local", "local"),
        ("ExpirationTime", "expires"),
        ("Type", "type"),
        ("AuthMethod", "method"),
        ("BindType", "binds"),
        ("BindName", "to"),
        ("Node", "node"),
        ("Session", "locked by"),
        ("Address", "address"),
        ("Port", "port"),
        ("Tags", "tags"),
        ("Status", "status"),
    ];
    let fact = |(field, label): &(&str, &str)| {
        let value = match object.get(field) {
            Json::Null | Json::Bool(false) => String::new(),
            Json::String(text) => text.clone(),
            list @ Json::Array(_) => Vec::from_iter(same::in_words(list)).join(", "),
            other => other.to_string(),
        };
        (!value.is_empty()).then(|| format!("{label}: {value}"))
    };
    let description = object
        .has("Name")
        .then(|| object.text("Description").to_owned());
    let facts = SHOWN.iter().filter_map(fact);
    Vec::from_iter(facts.chain(description.filter(|it| !it.is_empty()))).join("; ")
}

pub(crate) struct Policies;

impl Listed for Policies {
    const KIND: &Kind = &POLICY;
    const ABOUT: About = About {
        name: "consul_policy_info",
        summary: "List Consul ACL policies",
        examples: "- gatewright.cloud.consul_policy_info: {name: web}",
        command_examples: "gatewright consul policy-info --json",
        returns: &[("policies", "The policies, with their rules.")],
        ..READING
    };
}

pub(crate) struct Roles;

impl Listed for Roles {
    const KIND: &Kind = &ROLE;
    const ABOUT: About = About {
        name: "consul_role_info",
        summary: "List Consul ACL roles",
        examples: "- gatewright.cloud.consul_role_info: {name: ops}",
        command_examples: "gatewright consul role-info --json",
        returns: &[("roles", "The roles.")],
        ..READING
    };
}

pub(crate) struct Tokens;

impl Listed for Tokens {
    const KIND: &Kind = &TOKEN;
    const ABOUT: About = About {
        name: "consul_token_info",
        summary: "List Consul ACL tokens",
        examples: "- gatewright.cloud.consul_token_info: {name: web service}",
        command_examples: "gatewright consul token-info --json",
        returns: &[("tokens", "The tokens.")],
        ..READING
    };
}

pub(crate) struct AuthMethods;

impl Listed for AuthMethods {
    const KIND: &Kind = &AUTH_METHOD;
    const ABOUT: About = About {
        name: "consul_auth_method_info",
        summary: "List Consul ACL auth methods",
        examples: "- gatewright.cloud.consul_auth_method_info: {name: k8s}",
        command_examples: "gatewright consul auth-method-info --json",
        returns: &[(
            "auth_methods",
            "The auth methods, with their configuration.",
        )],
        ..READING
    };
}

pub(crate) struct BindingRules;

impl Listed for BindingRules {
    const KIND: &Kind = &BINDING_RULE;
    const ABOUT: About = About {
        name: "consul_binding_rule_info",
        summary: "List Consul ACL binding rules",
        examples: "- gatewright.cloud.consul_binding_rule_info: {name: services}",
        command_examples: "gatewright consul binding-rule-info --json",
        returns: &[("binding_rules", "The binding rules.")],
        ..READING
    };
}
