//! When two spellings of a field mean the same to Consul. Each takes the server's value first.

use std::collections::{BTreeMap, BTreeSet};

use gatewright_api::store::{is_blank, same};
use serde_json::Value as Json;

use super::parse_duration;

pub(crate) fn links(have: &Json, want: &Json) -> bool {
    same::set_by(have, want, |held, wanted| {
        let matches =
            |key| !is_blank(&wanted[key]) && same::ignoring_case(&held[key], &wanted[key]);
        matches("ID") || matches("Name")
    })
}

pub(crate) fn entries(have: &Json, want: &Json) -> bool {
    in_words(have) == in_words(want)
}

pub(crate) fn mapping(have: &Json, want: &Json) -> bool {
    folded(have) == folded(want)
}

pub(crate) fn duration(have: &Json, want: &Json) -> bool {
    parse_duration(text(have)) == parse_duration(text(want))
}

pub(crate) fn locality(have: &Json, want: &Json) -> bool {
    (have == "global") == (want == "global")
}

pub(crate) fn switch(have: &Json, want: &Json) -> bool {
    (have == true) == (want == true)
}

/// A list as a set, each entry in the words that a diff shows.
pub(crate) fn in_words(entries: &Json) -> BTreeSet<String> {
    list(entries).map(entry).collect()
}

pub(super) fn entry(item: &Json) -> String {
    if let Some(service) = item["ServiceName"].as_str() {
        let datacenters = Vec::from_iter(in_words(&item["Datacenters"]));
        if datacenters.is_empty() {
            return service.to_owned();
        }
        format!("{service} in {}", datacenters.join(", "))
    } else if let Some(node) = item["NodeName"].as_str() {
        format!("{node} in {}", text(&item["Datacenter"]))
    } else if let Some(template) = item["TemplateName"].as_str() {
        let variables = folded(&item["TemplateVariables"]).into_iter();
        let variables = variables.map(|(name, value)| format!(" {name}={value}"));
        template.to_owned() + &variables.collect::<String>()
    } else {
        let mut names = [&item["Name"], &item["ID"], item].into_iter().map(text);
        names
            .find(|name| !name.is_empty())
            .unwrap_or_default()
            .to_owned()
    }
}

/// A mapping whose keys the server matches without regard to case.
pub(super) fn folded(mapping: &Json) -> BTreeMap<String, &Json> {
    let entries = mapping.as_object().into_iter().flatten();
    entries
        .filter(|(_, value)| !is_blank(value))
        .map(|(key, value)| (key.to_lowercase(), value))
        .collect()
}

pub(super) fn text(value: &Json) -> &str {
    value.as_str().unwrap_or_default()
}

/// Empty lists come back absent or null.
fn list(value: &Json) -> impl Iterator<Item = &Json> {
    value.as_array().into_iter().flatten()
}
