//! Which cloud a task means and how to log in to it, from its arguments, files and environment.

mod access;
mod credentials;
mod endpoint;
mod layer;
mod openid;
mod settings;
mod sources;
#[cfg(test)]
mod tests;

pub(crate) use access::Access;
pub(crate) use credentials::{Credentials, Proof};
pub(crate) use endpoint::{Endpoint, Service};
pub(crate) use openid::{AccessToken, Grant, OpenId, TokenEndpoint};
pub(crate) use settings::{Settings, Tls};
