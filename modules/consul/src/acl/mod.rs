//! What ACL objects mean, and the change that brings one to a wanted state. Nothing here does I/O.

mod duplicates;
mod duration;
pub(crate) mod grants;
mod plan;
pub(crate) mod render;
pub(crate) mod same;
mod secrets;
mod succession;
#[cfg(test)]
mod tests;

pub(crate) use duplicates::{is_duplicate, marked_accessor};
pub(crate) use duration::parse_duration;
pub(crate) use plan::{body, change};
pub(crate) use secrets::{HIDDEN, is_built_in, is_from_login, is_uuid, require_new_id, secrets_of};
pub(crate) use succession::{is_successor, lifetime, successor, successor_accessor};

/// The ID of the built-in policy.
pub(crate) const GLOBAL_MANAGEMENT: &str = "00000000-0000-0000-0000-000000000001";
/// The accessor of the built-in token.
pub(crate) const ANONYMOUS: &str = "00000000-0000-0000-0000-000000000002";
