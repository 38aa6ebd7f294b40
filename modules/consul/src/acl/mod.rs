//! The ACL objects, when two of them mean the same, and what it takes to get from one to another.
//! Nothing here does I/O.

mod duplicates;
mod duration;
pub(crate) mod grants;
mod object;
mod plan;
pub(crate) mod render;
mod sameness;
#[cfg(test)]
mod tests;

pub(crate) use duplicates::{is_duplicate, marked_accessor};
pub(crate) use duration::parse_duration;
pub(crate) use object::{
    HIDDEN, Object, is_blank, is_built_in, is_secret_key, is_uuid, require_new_id,
};
pub(crate) use plan::{Change, Presence, Wanted};

/// The fields that diffs and exports show, with their parameters. `SecretID` is not among them.
pub(crate) const PARAMETERS: [(&str, &str); 21] = [
    ("Name", "name"),
    ("AccessorID", "accessor_id"),
    ("AuthMethod", "auth_method"),
    ("Type", "type"),
    ("DisplayName", "display_name"),
    ("Description", "description"),
    ("Datacenters", "valid_datacenters"),
    ("Rules", "rules"),
    ("Policies", "policies"),
    ("Roles", "roles"),
    ("ServiceIdentities", "service_identities"),
    ("NodeIdentities", "node_identities"),
    ("TemplatedPolicies", "templated_policies"),
    ("Local", "local"),
    ("MaxTokenTTL", "max_token_ttl"),
    ("TokenLocality", "token_locality"),
    ("Config", "config"),
    ("Selector", "selector"),
    ("BindType", "bind_type"),
    ("BindName", "bind_name"),
    ("BindVars", "bind_vars"),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Policy,
    Role,
    Token,
    AuthMethod,
    BindingRule,
}

impl Kind {
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Policy => "policy",
            Self::Role => "role",
            Self::Token => "token",
            Self::AuthMethod => "auth method",
            Self::BindingRule => "binding rule",
        }
    }

    /// Where one is created. With its [`Kind::id_field`] added, where it is read and changed.
    pub(crate) fn path(self) -> &'static str {
        match self {
            Self::Policy => "acl/policy",
            Self::Role => "acl/role",
            Self::Token => "acl/token",
            Self::AuthMethod => "acl/auth-method",
            Self::BindingRule => "acl/binding-rule",
        }
    }

    pub(crate) fn list_path(self) -> &'static str {
        match self {
            Self::Policy => "acl/policies",
            Self::Role => "acl/roles",
            Self::Token => "acl/tokens",
            Self::AuthMethod => "acl/auth-methods",
            Self::BindingRule => "acl/binding-rules",
        }
    }

    pub(crate) fn id_field(self) -> &'static str {
        match self {
            Self::Token => "AccessorID",
            Self::AuthMethod => "Name",
            Self::Policy | Self::Role | Self::BindingRule => "ID",
        }
    }
}
