//! A rule is its meaning: two that let the same packets through are equal, however written.

use std::fmt;

use gatewright_api::store::{Change, Object};
use gatewright_api::{Failure, Result};
use ipnet::{IpNet, Ipv4Net, Ipv6Net};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::kinds::SECURITY_GROUP_RULE;
use super::{Group, Label, Protocol, RemoteKind};

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Deserialize,
    Serialize,
    JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Direction {
    #[default]
    Ingress,
    Egress,
}

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Deserialize,
    Serialize,
    JsonSchema,
)]
pub(crate) enum Family {
    #[default]
    #[serde(rename = "IPv4")]
    V4,
    #[serde(rename = "IPv6")]
    V6,
}

/// A range of ports, or ICMP's type and code. Neither bound means all.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Ports {
    pub(crate) min: Option<u16>,
    pub(crate) max: Option<u16>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Remote {
    Anywhere,
    /// Never of length 0, and with no host bits.
    Network(IpNet),
    Group(String),
    AddressGroup(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Rule {
    pub(crate) direction: Direction,
    pub(crate) family: Family,
    pub(crate) protocol: Protocol,
    pub(crate) ports: Ports,
    pub(crate) remote: Remote,
}

/// A rule to make, with what is stored beside its meaning.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct WantedRule {
    pub(crate) rule: Rule,
    /// `None` accepts whatever description an existing rule has.
    pub(crate) description: Option<String>,
    /// As the user chose to write them, since playbooks compare results with their own text.
    pub(crate) protocol: Option<String>,
    pub(crate) prefix: Option<IpNet>,
}

impl Family {
    pub(crate) fn of(network: &IpNet) -> Self {
        match network {
            IpNet::V4(_) => Self::V4,
            IpNet::V6(_) => Self::V6,
        }
    }

    pub(super) fn everywhere(self) -> IpNet {
        match self {
            Self::V4 => IpNet::V4(Ipv4Net::default()),
            Self::V6 => IpNet::V6(Ipv6Net::default()),
        }
    }
}

impl Ports {
    /// -1 is no bound, and the full range is no ports; some back ends start it at 0.
    pub(crate) fn new(min: Option<i64>, max: Option<i64>) -> Self {
        let bound = |number: Option<i64>| number.and_then(|number| number.try_into().ok());
        match (bound(min), bound(max)) {
            (Some(0 | 1), Some(u16::MAX)) => Self::default(),
            (min, max) => Self { min, max },
        }
    }
}

impl From<Option<IpNet>> for Remote {
    fn from(network: Option<IpNet>) -> Self {
        match network {
            Some(network) if network.prefix_len() > 0 => Self::Network(network.trunc()),
            _ => Self::Anywhere,
        }
    }
}

impl Rule {
    /// The protocol and ports, as in `tcp 8300-8302` or `IPv6 ipv6-icmp type 128`.
    pub(crate) fn traffic(&self) -> String {
        let family = match self.family {
            Family::V4 => "",
            Family::V6 => "IPv6 ",
        };
        let ports = match (self.ports.min, self.ports.max, self.protocol.is_icmp()) {
            (None, None, _) => String::new(),
            (Some(kind), None, true) => format!(" type {kind}"),
            (Some(kind), Some(code), true) => format!(" type {kind} code {code}"),
            (Some(min), Some(max), _) if min == max => format!(" {min}"),
            (min, max, _) => format!(" {}-{}", min.unwrap_or(1), max.unwrap_or(u16::MAX)),
        };
        format!("{family}{}{ports}", self.protocol)
    }

    /// Refuses to make a rule that most clouds would enforce as a wider one. One that exists may
    /// be kept or removed.
    pub(crate) fn check_new(&self) -> Result<()> {
        if !self.protocol.may_ignore_ports() || self.ports == Ports::default() {
            return Ok(());
        }
        let (traffic, protocol) = (self.traffic(), &self.protocol);
        Err(Failure::new(format!(
            "{traffic} would open every port: OVN and Open vSwitch ignore the ports of {protocol}"
        ))
        .remedy("leave the ports out, if you mean to allow all of them"))
    }

    /// The kind and ID of a remote that has a name.
    pub(crate) fn named_remote(&self) -> Option<(RemoteKind, &str)> {
        match &self.remote {
            Remote::Group(id) => Some((RemoteKind::Group, id)),
            Remote::AddressGroup(id) => Some((RemoteKind::AddressGroup, id)),
            Remote::Anywhere | Remote::Network(_) => None,
        }
    }

    pub(crate) fn remote_group(&self) -> Option<&str> {
        match &self.remote {
            Remote::Group(id) => Some(id),
            _ => None,
        }
    }

    pub(crate) fn remote_address_group(&self) -> Option<&str> {
        match &self.remote {
            Remote::AddressGroup(id) => Some(id),
            _ => None,
        }
    }

    /// A key to sort by that holds no ID.
    pub(crate) fn order(&self) -> Self {
        self.with_remote(Remote::Anywhere)
    }

    pub(crate) fn with_remote(&self, remote: Remote) -> Self {
        Self {
            remote,
            ..self.clone()
        }
    }
}

impl WantedRule {
    pub(crate) fn with_remote(&self, remote: Remote) -> Self {
        Self {
            rule: self.rule.with_remote(remote),
            ..self.clone()
        }
    }

    /// This rule, with a reference to [`Group::PARENT`] turned into one to `group`.
    pub(crate) fn for_group(&self, group: &Label) -> Self {
        match self.rule.remote_group() {
            Some(Group::PARENT) => self.with_remote(Remote::Group(group.id.clone())),
            _ => self.clone(),
        }
    }

    /// A new rule belongs to its group's project, whoever makes it.
    pub(crate) fn creation(&self, group: &Label) -> Change {
        let mut fields = Object::from(json!({
            "security_group_id": group.id,
            "project_id": group.project,
            "direction": self.rule.direction,
            "ethertype": self.rule.family,
            "protocol": self.protocol,
            "port_range_min": self.rule.ports.min,
            "port_range_max": self.rule.ports.max,
            "remote_ip_prefix": self.prefix.map(|prefix| prefix.to_string()),
            "remote_group_id": self.rule.remote_group(),
            "remote_address_group_id": self.rule.remote_address_group(),
            "description": self.description,
        }));
        // Neutron refuses a null.
        fields.0.retain(|_, value| !value.is_null());
        Change::create(&SECURITY_GROUP_RULE, fields)
    }
}

impl fmt::Display for Direction {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Ingress => "ingress",
            Self::Egress => "egress",
        })
    }
}

impl fmt::Display for Family {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::V4 => "IPv4",
            Self::V6 => "IPv6",
        })
    }
}
