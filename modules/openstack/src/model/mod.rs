//! Security groups and what their rules mean. Nothing here does I/O.

mod cover;
mod fields;
mod group;
pub(crate) mod kinds;
mod names;
mod plan;
#[cfg(test)]
mod properties;
mod protocol;
mod rule;
mod stored;

pub(crate) use cover::open_to_the_world;
pub(crate) use fields::{
    Reference, RemoteKind, RuleFields, RuleRequest, check_length, named, network,
};
pub(crate) use gatewright_api::table::printable;
pub(crate) use group::Group;
pub(crate) use names::{Label, Names};
pub(crate) use plan::RulePlan;
pub(crate) use protocol::Protocol;
pub(crate) use rule::{Direction, Family, Ports, Remote, Rule, WantedRule};
pub(crate) use stored::{Rules, StoredRule};

/// Whether a reference has the form of an ID, with or without hyphens.
pub(crate) fn looks_like_id(reference: &str) -> bool {
    matches!(reference.len(), 32 | 36) && uuid::Uuid::try_parse(reference).is_ok()
}

/// A field of a reply, unless it is missing, null or empty.
pub(crate) fn text<'a>(object: &'a serde_json::Value, field: &str) -> Option<&'a str> {
    object[field].as_str().filter(|text| !text.is_empty())
}

/// The project that owns something. Some back ends give only the older of the two fields.
pub(crate) fn owner(object: &serde_json::Value) -> Option<&str> {
    text(object, "project_id").or_else(|| text(object, "tenant_id"))
}

/// The same cases on every run, and no files left beside the source.
#[cfg(test)]
pub(crate) fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases: 512,
        rng_seed: proptest::test_runner::RngSeed::Fixed(20),
        failure_persistence: None,
        ..Default::default()
    }
}
