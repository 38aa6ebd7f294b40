//! When two spellings of a field mean the same to Consul.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use super::object::{is_blank, list, text};
use super::parse_duration;

pub(super) fn is_same(field: &str, have: &Json, want: &Json) -> bool {
    match field {
        "Name" | "AuthMethod" => text(have).eq_ignore_ascii_case(text(want)),
        "Policies" | "Roles" => same_links(list(have), list(want)),
        "Datacenters" | "ServiceIdentities" | "NodeIdentities" | "TemplatedPolicies" => {
            members(field, have) == members(field, want)
        }
        "Config" | "BindVars" => folded(have) == folded(want),
        "MaxTokenTTL" => parse_duration(text(have)) == parse_duration(text(want)),
        "TokenLocality" => (have == "global") == (want == "global"),
        "Local" => (have == true) == (want == true),
        _ => have == want || is_blank(have) && is_blank(want),
    }
}

/// A list as a set, each member in the words that a diff shows.
pub(super) fn members(field: &str, value: &Json) -> BTreeSet<String> {
    match field {
        "ServiceIdentities" => services(list(value)),
        _ => list(value).iter().map(|item| member(field, item)).collect(),
    }
}

/// `want`, with the server's own entry for each templated policy that stays: the server has
/// fields there, such as `Datacenters`, that narrow the rights and that no parameter can give.
pub(super) fn carry_over(field: &str, have: &Json, want: &Json) -> Json {
    if field != "TemplatedPolicies" {
        return want.clone();
    }
    let (held, wanted) = (members(field, have), members(field, want));
    let staying = list(have)
        .iter()
        .filter(|item| wanted.contains(&member(field, item)));
    let new = list(want)
        .iter()
        .filter(|item| !held.contains(&member(field, item)));
    staying.chain(new).cloned().collect()
}

fn member(field: &str, item: &Json) -> String {
    match field {
        "Policies" | "Roles" => match text(&item["Name"]) {
            "" => text(&item["ID"]).to_owned(),
            name => name.to_owned(),
        },
        "NodeIdentities" => {
            let (node, datacenter) = (text(&item["NodeName"]), text(&item["Datacenter"]));
            format!("{node} in {datacenter}")
        }
        "TemplatedPolicies" => {
            let variables = folded(&item["TemplateVariables"]).into_iter();
            let variables = variables.map(|(name, value)| format!(" {name}={value}"));
            text(&item["TemplateName"]).to_owned() + &variables.collect::<String>()
        }
        _ => text(item).to_owned(),
    }
}

/// The server merges the identities of one service.
fn services(identities: &[Json]) -> BTreeSet<String> {
    let mut merged: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for identity in identities {
        let datacenters = merged.entry(text(&identity["ServiceName"])).or_default();
        datacenters.extend(list(&identity["Datacenters"]).iter().map(text));
    }
    let describe = |(service, datacenters): (&str, BTreeSet<&str>)| match datacenters.is_empty() {
        true => service.to_owned(),
        false => format!("{service} in {}", Vec::from_iter(datacenters).join(", ")),
    };
    merged.into_iter().map(describe).collect()
}

fn same_links(have: &[Json], want: &[Json]) -> bool {
    let keys = |link: &Json| {
        let keys = ["ID", "Name"].map(|key| (key, text(&link[key]).to_lowercase()));
        keys.into_iter().filter(|(_, value)| !value.is_empty())
    };
    let all_among = |links: &[Json], others: &[Json]| {
        let known: BTreeSet<_> = others.iter().flat_map(keys).collect();
        let is_known = |link: &Json| keys(link).any(|key| known.contains(&key));
        links.iter().all(is_known)
    };
    all_among(want, have) && all_among(have, want)
}

/// A mapping whose keys the server matches without regard to case.
pub(super) fn folded(mapping: &Json) -> BTreeMap<String, &Json> {
    let entries = mapping.as_object().into_iter().flatten();
    entries
        .filter(|(_, value)| !is_blank(value))
        .map(|(key, value)| (key.to_lowercase(), value))
        .collect()
}
