//! The ACL objects, when two of them mean the same, and what it takes to get from one to another.
//! Nothing here does I/O.

mod duration;
pub(crate) mod grants;
mod object;
mod plan;
pub(crate) mod render;
mod sameness;
#[cfg(test)]
mod tests;

pub(crate) use duration::parse_duration;
pub(crate) use object::{HIDDEN, Object, is_blank, is_built_in, is_uuid, require_new_id};
pub(crate) use plan::{Change, Presence, Wanted};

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
