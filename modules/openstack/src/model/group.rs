//! A security group with its rules.

use std::collections::BTreeSet;

use gatewright_api::{Failure, Fields, Result};
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::{Label, Remote, Rules, StoredRule, WantedRule, text};

#[derive(Debug, Clone)]
pub(crate) struct Group {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) project: String,
    pub(crate) description: String,
    pub(crate) stateful: bool,
    pub(crate) tags: BTreeSet<String>,
    pub(crate) rules: Rules,
    /// `None` until they have been read: they take a request of their own.
    pub(crate) shares: Option<Vec<Share>>,
    /// Neutron's other fields.
    raw: Fields,
}

/// An RBAC policy that lets another project use a group.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Share {
    pub(crate) id: String,
    /// A project's ID, or [`Share::EVERYONE`].
    pub(crate) target: String,
}

/// The fields of a group that one request sets. `None` leaves a field alone.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub(crate) struct Details {
    pub(crate) description: Option<String>,
    pub(crate) stateful: Option<bool>,
}

impl Share {
    pub(crate) const EVERYONE: &str = "*";
    pub(crate) const ACTION: &str = "access_as_shared";

    /// `None` for a policy that grants something else.
    pub(crate) fn read(policy: &Json) -> Option<Self> {
        let target = text(policy, "target_tenant").or(text(policy, "target_project"))?;
        (policy["action"] == Self::ACTION).then_some(Self {
            id: text(policy, "id")?.to_owned(),
            target: target.to_owned(),
        })
    }

    pub(crate) fn planned(target: &str) -> Self {
        Self {
            id: super::placeholder_id(),
            target: target.to_owned(),
        }
    }
}

impl Group {
    /// What stands for a new group's own ID in the rules that Neutron gives to every group.
    pub(crate) const PARENT: &str = "PARENT";

    /// Reads a group, which is taken to be in `project` if the reply names none.
    pub(crate) fn read(mut raw: Json, project: &str) -> Result<Self> {
        let label = Label::read(&raw, project)?;
        let Json::Array(rules) = raw["security_group_rules"].take() else {
            let message = format!("Neutron sent security group {} without its rules", label.id);
            return Err(Failure::new(message).remedy("check that you may read the group's rules"));
        };
        let rules = rules.into_iter();
        let rules = rules.map(|rule| StoredRule::read(rule, &label.project));
        let tags = raw["tags"].as_array().into_iter().flatten();
        Ok(Self {
            rules: rules.collect::<Result<_>>()?,
            description: text(&raw, "description").unwrap_or_default().to_owned(),
            stateful: raw["stateful"].as_bool().unwrap_or(true),
            tags: tags.filter_map(Json::as_str).map(str::to_owned).collect(),
            shares: None,
            raw: raw.as_object().cloned().unwrap_or_default(),
            id: label.id,
            name: label.name,
            project: label.project,
        })
    }

    /// What Neutron would make, given the rules that it puts in every new group.
    pub(crate) fn planned(name: &str, project: &str, defaults: &[WantedRule]) -> Self {
        let mut group = Self {
            id: super::placeholder_id(),
            name: name.to_owned(),
            project: project.to_owned(),
            description: String::new(),
            stateful: true,
            tags: BTreeSet::new(),
            rules: Rules::default(),
            shares: Some(Vec::new()),
            raw: Fields::from_iter([("revision_number".to_owned(), 1.into())]),
        };
        for wanted in defaults {
            let stored = StoredRule::planned(&group.adopt(wanted), &group);
            group.rules.insert(stored);
        }
        group
    }

    /// `wanted`, with a reference to [`Group::PARENT`] turned into one to this group.
    pub(crate) fn adopt(&self, wanted: &WantedRule) -> WantedRule {
        match wanted.rule.remote_group() {
            Some(Self::PARENT) => wanted.with_remote(Remote::Group(self.id.clone())),
            _ => wanted.clone(),
        }
    }

    pub(crate) fn label(&self) -> Label {
        Label {
            id: self.id.clone(),
            name: self.name.clone(),
            project: self.project.clone(),
        }
    }

    pub(crate) fn revision(&self) -> Option<i64> {
        self.raw.get("revision_number")?.as_i64()
    }

    /// Whether the cloud has the extension for `stateful`.
    pub(crate) fn can_be_stateless(&self) -> bool {
        self.raw.contains_key("stateful")
    }

    /// The projects that it is known to be shared with.
    pub(crate) fn shared_with(&self) -> BTreeSet<&str> {
        let shares = self.shares.iter().flatten();
        shares.map(|share| share.target.as_str()).collect()
    }

    /// Those of `wanted` that the group does not have yet.
    pub(crate) fn lacks(&self, wanted: &Details) -> Details {
        let description = wanted.description.clone();
        Details {
            description: description.filter(|text| *text != self.description),
            stateful: wanted.stateful.filter(|flag| *flag != self.stateful),
        }
    }

    pub(crate) fn set(&mut self, details: &Details) {
        if let Some(description) = &details.description {
            self.description.clone_from(description);
        }
        self.stateful = details.stateful.unwrap_or(self.stateful);
    }

    /// The group as Ansible's modules return it.
    pub(crate) fn result(&self) -> Json {
        let mut others = self.raw.clone();
        let rules: Vec<&Json> = self.rules.iter().map(|stored| &*stored.raw).collect();
        let mut result = json!({
            "id": self.id,
            "name": self.name,
            "description": self.description,
            "project_id": self.project,
            "tenant_id": self.project,
            "stateful": self.stateful,
            "tags": self.tags,
            "is_shared": others.shift_remove("shared").unwrap_or(false.into()),
            "if_match": null,
            "security_group_rules": rules,
        });
        for name in ["created_at", "updated_at", "revision_number"] {
            others.entry(name).or_insert(Json::Null);
        }
        for (name, value) in others {
            if result.get(&name).is_none() {
                result[name] = value;
            }
        }
        result
    }
}
