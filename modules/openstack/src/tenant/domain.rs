use gatewright_api::store::{Field, Kind};
use serde_json::json;

pub(crate) static DOMAIN: Kind = Kind {
    name: "domain",
    service: "identity",
    path: "domains",
    fields: &[
        Field::new("name").ignoring_case(),
        Field::new("description"),
        Field::new("enabled").parameter("is_enabled"),
    ],
    defaults: || json!({ "description": "", "enabled": true, "tags": [], "options": {} }),
    ..Kind::NAMED
};
