//! Security groups as objects of the store.

use gatewright_api::store::{Field, Kind};

pub(crate) static SECURITY_GROUP: Kind = Kind {
    name: "security_group",
    service: "network",
    path: "security-groups",
    key: &["project_id", "name"],
    fields: &[Field::new("name"), Field::new("project_id").fixed()],
    ..Kind::NAMED
};
