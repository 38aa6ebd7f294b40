//! Which cloud a task means and how to log in to it, from its arguments, files and environment.

mod access;
mod credentials;
mod layer;
mod settings;
mod sources;
#[cfg(test)]
mod tests;

pub(crate) use access::{Access, Interface};
pub(crate) use credentials::Credentials;
pub(crate) use settings::{Settings, Tls};
