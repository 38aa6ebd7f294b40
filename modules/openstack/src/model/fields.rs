//! A rule as a task writes it, and the checks that keep it from meaning more than was asked.

use std::net::IpAddr;

use gatewright_api::store::Kind;
use gatewright_api::{Failure, Result};
use gatewright_data::Error;
use ipnet::IpNet;
use schemars::JsonSchema;
use serde::Deserialize;

use super::kinds::SECURITY_GROUP;
use super::protocol::NAMES;
use super::{Direction, Family, Ports, Protocol, Remote, Rule, WantedRule};
use crate::tenant::address_group::ADDRESS_GROUP;

/// Of a name or a description, in characters.
const LONGEST_TEXT: usize = 255;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub(crate) struct RuleFields {
    /// Whether the rule is for traffic that arrives or that leaves.
    #[serde(default)]
    pub(crate) direction: Direction,
    /// The IP version. It is never inferred from the prefix.
    #[serde(default)]
    #[schemars(extend("x-aliases" = ["ethertype"]))]
    pub(crate) ether_type: Family,
    /// A name such as tcp, udp or icmp, or a number. Left out, or `any`, it is every protocol.
    pub(crate) protocol: Option<String>,
    /// The first port, or the ICMP type. Left out, or -1, it is all of them.
    #[schemars(range(min = -1, max = 65535))]
    pub(crate) port_range_min: Option<i64>,
    /// The last port, or the ICMP code.
    #[schemars(range(min = -1, max = 65535))]
    pub(crate) port_range_max: Option<i64>,
    /// The address or network at the other end. With no remote at all, it is anywhere.
    pub(crate) remote_ip_prefix: Option<String>,
    /// The name or ID of the security group at the other end. A name is sought in the project of
    /// the rule's group, then among all groups that you can see.
    pub(crate) remote_group: Option<String>,
    /// The name, `DOMAIN/NAME` or ID of the only project in which to seek `remote_group` or
    /// `remote_address_group`.
    pub(crate) remote_project: Option<String>,
    /// The name or ID of the address group at the other end.
    pub(crate) remote_address_group: Option<String>,
    /// A note on the rule. It is no part of what the rule means.
    pub(crate) description: Option<String>,
}

/// A valid rule whose remote may have yet to be looked up.
#[derive(Debug, Clone)]
pub(crate) struct RuleRequest {
    pub(crate) reference: Option<Reference>,
    /// Private, so that a rule whose remote was not found never stands for "anywhere".
    rest: WantedRule,
}

/// A name or ID, with the name or ID of the only project to look in.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Reference {
    pub(crate) kind: RemoteKind,
    pub(crate) name: String,
    pub(crate) project: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum RemoteKind {
    Group,
    AddressGroup,
}

impl RemoteKind {
    pub(crate) fn stored(self) -> &'static Kind {
        match self {
            Self::Group => &SECURITY_GROUP,
            Self::AddressGroup => &ADDRESS_GROUP,
        }
    }

    pub(crate) fn parameter(self) -> &'static str {
        match self {
            Self::Group => "remote_group",
            Self::AddressGroup => "remote_address_group",
        }
    }

    pub(crate) fn remote(self, id: &str) -> Remote {
        match self {
            Self::Group => Remote::Group(id.to_owned()),
            Self::AddressGroup => Remote::AddressGroup(id.to_owned()),
        }
    }
}

impl RuleRequest {
    /// The rule, unless its remote has a name.
    pub(crate) fn complete(&self) -> Option<&WantedRule> {
        self.reference.is_none().then_some(&self.rest)
    }

    pub(crate) fn resolve(&self, remote: Remote) -> WantedRule {
        self.rest.with_remote(remote)
    }

    /// Whether `rule` is this one, for some remote that has a name.
    pub(crate) fn could_be(&self, rule: &Rule) -> bool {
        rule.named_remote().is_some() && self.rest.rule.with_remote(rule.remote.clone()) == *rule
    }
}

impl RuleFields {
    pub(crate) fn check(&self) -> Result<RuleRequest> {
        check_length("description", self.description.as_deref())?;
        let protocol = self.protocol()?;
        let prefix = self.prefix()?;
        let rest = WantedRule {
            rule: Rule {
                direction: self.direction,
                family: self.ether_type,
                ports: self.ports(&protocol)?,
                protocol,
                remote: prefix.into(),
            },
            description: self.description.clone(),
            protocol: self.protocol.as_deref().and_then(Protocol::spelling),
            prefix,
        };
        let reference = self.reference()?;
        Ok(RuleRequest { reference, rest })
    }

    /// Whether it says nothing of the traffic.
    pub(crate) fn is_bare(&self) -> bool {
        let remotes = [
            &self.remote_ip_prefix,
            &self.remote_group,
            &self.remote_address_group,
        ];
        self.protocol.is_none() && remotes.iter().all(|remote| remote.is_none())
    }

    /// The remote, if it has a name.
    pub(crate) fn reference(&self) -> Result<Option<Reference>> {
        let group = named("remote_group", &self.remote_group)?;
        let addresses = named("remote_address_group", &self.remote_address_group)?;
        let project = named("remote_project", &self.remote_project)?;
        let remotes = [
            self.remote_ip_prefix.as_ref().map(|_| "remote_ip_prefix"),
            group.map(|_| "remote_group"),
            addresses.map(|_| "remote_address_group"),
        ];
        let remotes: Vec<_> = remotes.into_iter().flatten().collect();
        if let [_, second, ..] = remotes[..] {
            let message = format!("parameters are mutually exclusive: {}", remotes.join("|"));
            return Err(refuse(second, message, "write one rule for each remote"));
        }
        let reference = |kind, name: &str| Reference {
            kind,
            name: name.to_owned(),
            project: project.map(str::to_owned),
        };
        match (group, addresses, project) {
            (Some(name), ..) => Ok(Some(reference(RemoteKind::Group, name))),
            (_, Some(name), _) => Ok(Some(reference(RemoteKind::AddressGroup, name))),
            (.., None) => Ok(None),
            (.., Some(_)) => Err(refuse(
                "remote_project",
                "`remote_project` needs `remote_group` or `remote_address_group`",
                "name the group of that project; a rule cannot admit a whole project",
            )),
        }
    }

    fn protocol(&self) -> Result<Protocol> {
        let Some(text) = named("protocol", &self.protocol)? else {
            return Ok(Protocol::Any);
        };
        match Protocol::parse(text, self.ether_type) {
            Protocol::Unknown(_) => {
                let error = Error::new(format!("`{text}` is not a protocol"))
                    .remedy("give a name such as tcp, udp, icmp or any, or a number up to 255")
                    .suggest(text, NAMES.iter().map(|(name, _)| *name).chain(["any"]));
                Err(Failure::from(error).parameter("protocol"))
            }
            protocol if protocol.needs_ipv6() && self.ether_type == Family::V4 => Err(refuse(
                "protocol",
                format!("protocol `{text}` exists only over IPv6, and the rule is for IPv4"),
                "add `ether_type: IPv6`",
            )),
            protocol => Ok(protocol),
        }
    }

    fn ports(&self, protocol: &Protocol) -> Result<Ports> {
        let ports = Ports::new(self.port_range_min, self.port_range_max);
        let (message, remedy) = match (ports.min, ports.max) {
            (None, None) => return Ok(ports),
            (None, Some(code)) if protocol.is_icmp() => (
                format!("ICMP code {code} (`port_range_max`) has no type"),
                "give the type as `port_range_min`",
            ),
            (kind, code) if protocol.is_icmp() => match kind.max(code) {
                Some(number @ 256..) => (
                    format!("{number} is no ICMP type or code"),
                    "`port_range_min` is the type and `port_range_max` the code, each up to 255",
                ),
                _ => return Ok(ports),
            },
            _ if !protocol.has_ports() => (
                format!("protocol `{protocol}` has no ports, so the rule would allow all of it"),
                "set `protocol` to tcp, udp or sctp, or leave the ports out",
            ),
            (None, _) | (_, None) => (
                "only one of `port_range_min` and `port_range_max` is given".to_owned(),
                "give both; for one port, give the same number twice",
            ),
            (Some(0), _) => (
                format!("0 is not a port of {protocol}"),
                "ports run from 1 to 65535; for all, leave them out",
            ),
            (Some(min), Some(max)) if min > max => (
                format!("`port_range_min` {min} is above `port_range_max` {max}"),
                "swap them",
            ),
            _ => return Ok(ports),
        };
        Err(refuse("port_range_min", message, remedy))
    }

    fn prefix(&self) -> Result<Option<IpNet>> {
        let Some(text) = named("remote_ip_prefix", &self.remote_ip_prefix)? else {
            return Ok(None);
        };
        let prefix = network(text)?;
        let (family, wanted) = (Family::of(&prefix), self.ether_type);
        if family != wanted {
            return Err(refuse(
                "remote_ip_prefix",
                format!("`{text}` is an {family} prefix, and the rule is for {wanted}"),
                format!("set `ether_type: {family}`"),
            ));
        }
        Ok(Some(prefix))
    }
}

/// Refuses a text that Neutron would refuse, so that a check run does too.
pub(crate) fn check_length(parameter: &str, text: Option<&str>) -> Result<()> {
    match text.map(|text| text.chars().count()) {
        Some(length) if length > LONGEST_TEXT => Err(refuse(
            parameter,
            format!("`{parameter}` has {length} characters"),
            format!("shorten it to {LONGEST_TEXT}, which is all that Neutron keeps"),
        )),
        _ => Ok(()),
    }
}

/// An optional parameter that must not be empty: that is usually a variable which came out so,
/// and to read it as left out would widen the task.
pub(crate) fn named<'a>(parameter: &str, value: &'a Option<String>) -> Result<Option<&'a str>> {
    match value.as_deref() {
        Some(text) if text.trim().is_empty() => Err(refuse(
            parameter,
            format!("`{parameter}` is empty"),
            "give it a value, or leave it out (with `default(omit)`) if that is what you mean",
        )),
        value => Ok(value),
    }
}

/// Reads an address, alone or with a length or a netmask, and clears its host bits.
pub(crate) fn network(text: &str) -> Result<IpNet> {
    let parse = || {
        let Some((address, size)) = text.trim().split_once('/') else {
            return text.trim().parse::<IpAddr>().ok().map(IpNet::from);
        };
        let address: IpAddr = address.parse().ok()?;
        match size.parse::<IpAddr>() {
            Ok(mask) if mask.is_ipv4() == address.is_ipv4() => {
                IpNet::with_netmask(address, mask).ok()
            }
            _ => IpNet::new(address, size.parse().ok()?).ok(),
        }
    };
    parse().map(|network| network.trunc()).ok_or_else(|| {
        refuse(
            "remote_ip_prefix",
            format!("`{text}` is not an address or a network"),
            "write it as 192.0.2.7, 10.0.0.0/8 or 2001:db8::/32",
        )
    })
}

fn refuse(parameter: &str, message: impl Into<String>, remedy: impl Into<String>) -> Failure {
    Failure::new(message).remedy(remedy).parameter(parameter)
}
