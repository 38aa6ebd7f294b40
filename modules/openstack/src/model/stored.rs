//! Rules as Neutron holds them.

use std::sync::Arc;

use gatewright_api::store::{Change, Object, Operation};
use gatewright_api::{Failure, Result};
use indexmap::IndexMap;
use serde_json::{Value as Json, json};

use super::kinds::SECURITY_GROUP_RULE;
use super::{Direction, Family, Ports, Protocol, Remote, Rule, WantedRule, network, text};

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct StoredRule {
    pub(crate) id: String,
    pub(crate) rule: Rule,
    pub(crate) description: String,
    pub(crate) owner: String,
    pub(crate) raw: Arc<Json>,
}

/// A group's rules, by meaning. Neutron may hold several spellings of one.
#[derive(Debug, Clone, Default)]
pub(crate) struct Rules(IndexMap<Rule, Vec<StoredRule>>);

impl StoredRule {
    /// Reads a rule of a group in `project`, which is taken to own it unless the reply differs.
    pub(crate) fn read(mut raw: Json, project: &str) -> Result<Self> {
        let (Some(id), Some(rule)) = (text(&raw, "id"), Rule::read(&raw)) else {
            let raw = raw.to_string();
            let message = format!("Neutron sent a rule that cannot be understood: {raw:.600}");
            return Err(Failure::new(message).remedy("look at that rule with the cloud's tools"));
        };
        let id = id.to_owned();
        let owner = super::owner(&raw).unwrap_or(project).to_owned();
        raw["project_id"] = owner.as_str().into();
        raw["tenant_id"] = owner.as_str().into();
        Ok(Self {
            id,
            rule,
            description: text(&raw, "description").unwrap_or_default().to_owned(),
            owner,
            raw: Arc::new(raw),
        })
    }

    /// The rules in a change: its own, or those of the group that it makes or deletes.
    pub(crate) fn changed_by(change: &Change) -> Vec<Self> {
        let rules = match change.after.as_ref().or(change.before.as_ref()) {
            Some(rule) if *change.kind == SECURITY_GROUP_RULE => vec![rule.clone().into()],
            Some(group) if change.operation() != Operation::Update => {
                group.list("security_group_rules").to_vec()
            }
            _ => Vec::new(),
        };
        let read = |rule| Self::read(rule, change.text("project_id")).ok();
        rules.into_iter().filter_map(read).collect()
    }

    pub(crate) fn object(&self) -> Object {
        Json::clone(&self.raw).into()
    }

    pub(crate) fn deletion(&self) -> Change {
        Change::delete(&SECURITY_GROUP_RULE, self.object())
    }

    pub(crate) fn is_described_as(&self, wanted: &WantedRule) -> bool {
        let wanted = wanted.description.as_ref();
        wanted.is_none_or(|text| *text == self.description)
    }

    /// What to ask for in order to get this rule again.
    pub(crate) fn as_wanted(&self) -> WantedRule {
        let prefix = match self.rule.remote {
            Remote::Anywhere | Remote::Network(_) => text(&self.raw, "remote_ip_prefix"),
            Remote::Group(_) | Remote::AddressGroup(_) => None,
        };
        // A task's 0 means any, so protocol 0 needs its name.
        let spelling = protocol(&self.raw).as_deref().and_then(Protocol::spelling);
        let is_zero = self.rule.protocol == Protocol::Number(0);
        WantedRule {
            rule: self.rule.clone(),
            description: Some(self.description.clone()).filter(|text| !text.is_empty()),
            protocol: spelling.or_else(|| is_zero.then(|| self.rule.protocol.to_string())),
            prefix: prefix.and_then(|prefix| network(prefix).ok()),
        }
    }

    /// The rule as Ansible's modules return it.
    pub(crate) fn result(&self) -> Json {
        let mut fields = self.raw.as_object().cloned().unwrap_or_default();
        fields.shift_remove("ethertype");
        fields.shift_remove("standard_attr_id");
        fields.insert("ether_type".into(), json!(self.rule.family));
        fields.entry("tags").or_insert(json!([]));
        for name in ["name", "if_match", "remote_address_group_id"] {
            fields.entry(name).or_insert(Json::Null);
        }
        fields.into()
    }
}

impl Rule {
    /// Reads Neutron's fields leniently: back ends differ in case, types and omissions.
    pub(crate) fn read(raw: &Json) -> Option<Self> {
        let direction = match text(raw, "direction")?.to_ascii_lowercase().as_str() {
            "ingress" => Direction::Ingress,
            "egress" => Direction::Egress,
            _ => return None,
        };
        let family = match text(raw, "ethertype") {
            Some(name) if name.eq_ignore_ascii_case("IPv6") => Family::V6,
            Some(name) if !name.eq_ignore_ascii_case("IPv4") => return None,
            _ => Family::V4,
        };
        let remote = if let Some(id) = text(raw, "remote_group_id") {
            Remote::Group(id.to_owned())
        } else if let Some(id) = text(raw, "remote_address_group_id") {
            Remote::AddressGroup(id.to_owned())
        } else {
            let prefix = text(raw, "remote_ip_prefix").map(network);
            prefix.transpose().ok()?.into()
        };
        let port = |field: &str| {
            let written = || text(raw, field)?.parse().ok();
            raw[field].as_i64().or_else(written)
        };
        Some(Self {
            direction,
            family,
            protocol: protocol(raw).map_or(Protocol::Any, |name| Protocol::stored(&name, family)),
            ports: Ports::new(port("port_range_min"), port("port_range_max")),
            remote,
        })
    }
}

fn protocol(raw: &Json) -> Option<String> {
    match &raw["protocol"] {
        Json::Number(number) => Some(number.to_string()),
        _ => text(raw, "protocol").map(str::to_owned),
    }
}

impl Rules {
    /// The stored rules with this meaning.
    pub(crate) fn matching(&self, rule: &Rule) -> &[StoredRule] {
        self.0.get(rule).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn allow(&self, rule: &Rule) -> bool {
        !self.matching(rule).is_empty()
    }

    pub(crate) fn with_id(&self, id: &str) -> Option<&StoredRule> {
        self.iter()
            .find(|stored| stored.id.eq_ignore_ascii_case(id))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &StoredRule> {
        self.0.values().flatten()
    }

    pub(crate) fn insert(&mut self, stored: StoredRule) {
        self.0.entry(stored.rule.clone()).or_default().push(stored);
    }

    pub(crate) fn remove(&mut self, stored: &StoredRule) {
        if let Some(alike) = self.0.get_mut(&stored.rule) {
            alike.retain(|other| other.id != stored.id);
        }
    }
}

impl FromIterator<StoredRule> for Rules {
    fn from_iter<I: IntoIterator<Item = StoredRule>>(stored: I) -> Self {
        let mut rules = Self::default();
        stored.into_iter().for_each(|rule| rules.insert(rule));
        rules
    }
}
