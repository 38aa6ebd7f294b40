//! Neutron's firewall drivers, which disagree on a few kinds of rule.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::objects::{Objects, Port};

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Backend {
    Ovn,
    Iptables,
    Ovs,
}

/// Those that the cloud may use.
pub(super) struct Backends(BTreeSet<Backend>);

impl Backends {
    /// The one given, else those that agents and bound ports show, else all.
    pub(super) fn new(given: Option<Backend>, objects: &Objects) -> Self {
        if let Some(backend) = given {
            return Self([backend].into());
        }
        let mut seen: BTreeSet<_> = objects.ports.iter().filter_map(of_port).collect();
        let mut agents = objects.agents.iter();
        if agents.any(|agent| agent.agent_type.starts_with("OVN Controller")) {
            seen.insert(Backend::Ovn);
        }
        if seen.is_empty() {
            seen = [Backend::Ovn, Backend::Iptables, Backend::Ovs].into();
        }
        Self(seen)
    }

    /// Whether the cloud uses one of `these`, if that is known.
    pub(super) fn is_among(&self, these: &[Backend]) -> Option<bool> {
        match self.0.iter().filter(|it| these.contains(it)).count() {
            0 => Some(false),
            count if count == self.0.len() => Some(true),
            _ => None,
        }
    }
}

fn of_port(port: &Port) -> Option<Backend> {
    let details = port.vif_details.as_ref()?;
    let is_bound_by = |driver: &str| details.bound_drivers.values().any(|it| it == driver);
    if details.ovs_hybrid_plug == Some(true) || port.vif_type.as_deref() == Some("bridge") {
        Some(Backend::Iptables)
    } else if is_bound_by("ovn") {
        Some(Backend::Ovn)
    } else {
        is_bound_by("openvswitch").then_some(Backend::Ovs)
    }
}
