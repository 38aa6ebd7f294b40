//! Roles built into the binary. They are read as if they were files under [`COLLECTION`].

use std::path::Path;

/// The virtual folder of the collection `gatewright.cloud`.
pub const COLLECTION: &str = "/gatewright.cloud";

/// Each file's path in the collection, and its text.
pub const FILES: [(&str, &str); 3] = [
    (
        "roles/consul_acl/defaults/main.yml",
        include_str!("../../../../roles/consul_acl/defaults/main.yml"),
    ),
    (
        "roles/consul_acl/meta/main.yml",
        include_str!("../../../../roles/consul_acl/meta/main.yml"),
    ),
    (
        "roles/consul_acl/tasks/main.yml",
        include_str!("../../../../roles/consul_acl/tasks/main.yml"),
    ),
];

pub fn text(path: &Path) -> Option<&'static str> {
    let inner = path.strip_prefix(COLLECTION).ok()?;
    let (_, text) = FILES.iter().find(|(name, _)| inner == Path::new(name))?;
    Some(text)
}
