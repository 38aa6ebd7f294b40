//! All that a security group lives in: one file for each kind of Keystone's and Neutron's.

pub(crate) mod address;
pub(crate) mod address_group;
pub(crate) mod application_credential;
mod auth;
pub(crate) mod domain;
pub(crate) mod group;
pub(crate) mod group_assignment;
mod info;
pub(crate) mod listings;
mod managed;
pub(crate) mod network;
mod place;
pub(crate) mod port;
pub(crate) mod project;
pub(crate) mod quota;
pub(crate) mod rbac_policy;
mod result;
pub(crate) mod role;
pub(crate) mod role_assignment;
pub(crate) mod router;
pub(crate) mod router_interfaces;
pub(crate) mod subnet;
pub(crate) mod user;

use gatewright_api::Entry;

use info::{InDomain, Info, Listed, Search};
use managed::{Declared, Managed, at_most_one_of};
use place::Place;

pub(crate) fn modules() -> Vec<Entry> {
    vec![
        Entry::of::<Managed<domain::Domain>>(),
        Entry::of::<Info<domain::Domain>>(),
        Entry::of::<Managed<project::Project>>(),
        Entry::of::<Info<project::Project>>(),
        Entry::of::<Managed<user::User>>(),
        Entry::of::<Info<user::User>>(),
        Entry::of::<Managed<group::Group>>(),
        Entry::of::<Info<group::Group>>(),
        Entry::of::<Managed<group_assignment::GroupAssignment>>(),
        Entry::of::<Managed<role::Role>>(),
        Entry::of::<Info<role::Role>>(),
        Entry::of::<Managed<role_assignment::RoleAssignment>>(),
        Entry::of::<Managed<application_credential::ApplicationCredential>>(),
        Entry::of::<auth::Auth>(),
        Entry::of::<Managed<network::Network>>(),
        Entry::of::<Info<network::Network>>(),
        Entry::of::<Managed<subnet::Subnet>>(),
        Entry::of::<Info<subnet::Subnet>>(),
        Entry::of::<router_interfaces::RouterModule>(),
        Entry::of::<Info<router::Router>>(),
        Entry::of::<Managed<port::Port>>(),
        Entry::of::<Info<port::Port>>(),
        Entry::of::<quota::Quota>(),
        Entry::of::<Managed<address_group::AddressGroup>>(),
        Entry::of::<Managed<rbac_policy::RbacPolicy>>(),
        Entry::of::<Info<rbac_policy::RbacPolicy>>(),
    ]
}
