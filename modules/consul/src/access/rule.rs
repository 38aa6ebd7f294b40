//! One ACL rule: a resource, a name or prefix, and a level.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Resource {
    Acl,
    Agent,
    Event,
    Intention,
    Key,
    Keyring,
    Mesh,
    Node,
    Operator,
    Peering,
    Query,
    Service,
    Session,
}

/// In the order in which they win a merge.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Read,
    List,
    Write,
    Deny,
}

/// A level as it is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Setting {
    pub(super) level: Level,
    /// Consul enforces `"Deny"`, but its merge knows only `"deny"`.
    pub(super) is_lower_case: bool,
}

/// What a rule is about. A resource without names, such as `acl`, has the prefix "".
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Scope<'a> {
    pub(super) resource: Resource,
    pub(super) name: &'a str,
    pub(super) is_prefix: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Rule {
    resource: Resource,
    name: String,
    is_prefix: bool,
    pub(super) policy: Setting,
    /// Only in a service's rule.
    pub(super) intentions: Option<Setting>,
}

impl Resource {
    pub(super) const ALL: [Self; 13] = [
        Self::Acl,
        Self::Agent,
        Self::Event,
        Self::Intention,
        Self::Key,
        Self::Keyring,
        Self::Mesh,
        Self::Node,
        Self::Operator,
        Self::Peering,
        Self::Query,
        Self::Service,
        Self::Session,
    ];

    pub(super) fn word(self) -> &'static str {
        match self {
            Self::Acl => "acl",
            Self::Agent => "agent",
            Self::Event => "event",
            Self::Intention => "intention",
            Self::Key => "key",
            Self::Keyring => "keyring",
            Self::Mesh => "mesh",
            Self::Node => "node",
            Self::Operator => "operator",
            Self::Peering => "peering",
            Self::Query => "query",
            Self::Service => "service",
            Self::Session => "session",
        }
    }

    pub(super) fn has_names(self) -> bool {
        !matches!(
            self,
            Self::Acl | Self::Keyring | Self::Mesh | Self::Operator | Self::Peering
        )
    }
}

impl Level {
    pub(super) fn word(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::List => "list",
            Self::Write => "write",
            Self::Deny => "deny",
        }
    }

    pub(super) fn permits(self, wanted: Self) -> bool {
        self != Self::Deny && self >= wanted
    }
}

impl Setting {
    pub(super) fn wins_over(self, earlier: Self) -> bool {
        self.is_lower_case && (!earlier.is_lower_case || self.level > earlier.level)
    }
}

impl<'a> Scope<'a> {
    pub(super) fn all_of(resource: Resource) -> Self {
        Self::prefix(resource, "")
    }

    pub(super) fn prefix(resource: Resource, name: &'a str) -> Self {
        Self {
            resource,
            name,
            is_prefix: true,
        }
    }

    pub(super) fn exact(resource: Resource, name: &'a str) -> Self {
        Self {
            resource,
            name,
            is_prefix: false,
        }
    }

    /// This scope, and then each prefix that covers it, the longest first.
    pub(super) fn and_wider(self) -> impl Iterator<Item = Self> {
        let longest = self.name.len() + usize::from(!self.is_prefix);
        let names = (0..longest).rev().filter_map(|end| self.name.get(..end));
        let wider = names.map(move |name| Self::prefix(self.resource, name));
        std::iter::once(self).chain(wider)
    }

    /// Whether every name in `other` is in this scope.
    pub(super) fn covers(self, other: Scope) -> bool {
        let is_within = self.is_prefix && other.name.starts_with(self.name);
        self.resource == other.resource && (is_within || self == other)
    }
}

impl fmt::Display for Scope<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (word, name) = (self.resource.word(), self.name);
        let suffix = if self.is_prefix { "_prefix" } else { "" };
        match self.resource {
            Resource::Intention => write!(out, "service{suffix} {name:?} intentions"),
            resource if resource.has_names() => write!(out, "{word}{suffix} {name:?}"),
            _ => out.write_str(word),
        }
    }
}

impl Rule {
    pub(super) fn new(scope: Scope, level: Level) -> Self {
        let is_lower_case = true;
        Self {
            resource: scope.resource,
            name: scope.name.to_owned(),
            is_prefix: scope.is_prefix,
            policy: Setting {
                level,
                is_lower_case,
            },
            intentions: None,
        }
    }

    pub(super) fn scope(&self) -> Scope<'_> {
        Scope {
            resource: self.resource,
            name: &self.name,
            is_prefix: self.is_prefix,
        }
    }
}
