//! Addresses, ranges and MACs are compared by what they mean, not by how they are spelt.

use std::net::IpAddr;

use gatewright_api::store::same;
use gatewright_api::{Failure, Result};
use ipnet::IpNet;
use serde_json::Value as Json;

/// A range without its host bits. A bare address is a range of one.
pub(super) fn range(parameter: &str, text: &str) -> Result<IpNet> {
    let text = text.trim();
    let parsed = text.parse::<IpNet>().map(|range| range.trunc());
    let parsed = parsed.or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    parsed.map_err(|_| {
        Failure::new(format!(
            "`{parameter}` has `{text}`, which is no address or range"
        ))
        .remedy("write it as in 192.0.2.7, 192.0.2.0/24 or 2001:db8::/64")
        .parameter(parameter)
    })
}

pub(super) fn address(parameter: &str, text: &str) -> Result<IpAddr> {
    text.trim().parse().map_err(|_| {
        Failure::new(format!("`{parameter}` has `{text}`, which is no address"))
            .remedy("write it as in 192.0.2.7 or 2001:db8::7")
            .parameter(parameter)
    })
}

/// Whether the server's value has all that is wanted. Neutron adds keys to each mapping, so only
/// those that are given count. Lists are sets.
pub(crate) fn same_meaning(have: &Json, want: &Json) -> bool {
    match (have, want) {
        (Json::String(have), Json::String(want)) => canonical(have) == canonical(want),
        (Json::Object(_), Json::Object(wanted)) => {
            let mut given = wanted.iter().filter(|(_, value)| !value.is_null());
            given.all(|(key, value)| same_meaning(&have[key], value))
        }
        (Json::Array(held), Json::Array(wanted)) => {
            // Two entries that name one subnet ask for two addresses in it.
            let is_counted = wanted.iter().any(|entry| entry.get("subnet_id").is_some());
            same::set_by(have, want, same_meaning) && (!is_counted || held.len() == wanted.len())
        }
        _ => same::exact(have, want),
    }
}

/// As [`same_meaning`], for a list whose order counts.
pub(super) fn same_sequence(have: &Json, want: &Json) -> bool {
    let [have, want] = [have, want].map(|list| list.as_array().map_or(&[][..], Vec::as_slice));
    have.len() == want.len() && have.iter().zip(want).all(|(a, b)| same_meaning(a, b))
}

fn canonical(text: &str) -> String {
    let is_digits = |part: &str| part.len() == 2 && u8::from_str_radix(part, 16).is_ok();
    let parts = Vec::from_iter(text.split([':', '-']));
    if parts.len() == 6 && parts.iter().copied().all(is_digits) {
        return parts.join(":").to_ascii_lowercase();
    }
    range("", text).map_or_else(|_| text.to_owned(), |range| range.to_string())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::same_meaning;

    #[test]
    fn spellings_of_one_value_are_the_same_and_other_values_are_not() {
        let held = json!([{ "ip_address": "2001:db8::9", "subnet_id": "a" }]);
        for (have, want, expected) in [
            (json!("10.1.0.0/24"), json!("10.1.0.5/24"), true),
            (json!("10.1.0.0/24"), json!("10.1.0.0/25"), false),
            (json!("10.1.0.9"), json!("10.1.0.9/32"), true),
            (json!("fa:16:3e:00:00:0a"), json!("FA-16-3E-00-00-0A"), true),
            (json!("pxelinux.0"), json!("PXELINUX.0"), false),
            (
                held.clone(),
                json!([{ "ip_address": "2001:DB8:0::9" }]),
                true,
            ),
            (
                held.clone(),
                json!([{ "subnet_id": "a" }, { "subnet_id": "a" }]),
                false,
            ),
            (held, json!([]), false),
        ] {
            assert_eq!(same_meaning(&have, &want), expected, "{have} and {want}");
        }
    }
}
