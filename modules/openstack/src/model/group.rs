//! A security group with its rules.

use std::collections::BTreeSet;

use gatewright_api::store::{Change, Object};
use gatewright_api::{Failure, Result};
use serde_json::Value as Json;

use super::{Label, Rules, StoredRule};

const RULES: &str = "security_group_rules";

#[derive(Debug, Clone)]
pub(crate) struct Group {
    pub(crate) label: Label,
    pub(crate) rules: Rules,
    /// Neutron's other fields.
    pub(crate) fields: Object,
}

impl Group {
    /// Stands for a group's own ID, in a task's rules and in Neutron's templates for new groups.
    pub(crate) const PARENT: &str = "PARENT";

    pub(crate) fn read(mut fields: Object) -> Result<Self> {
        let label = Label::of(&fields);
        let Some(Json::Array(rules)) = fields.0.shift_remove(RULES) else {
            let message = format!("Neutron sent security group {} without its rules", label.id);
            return Err(Failure::new(message).remedy("check that you may read the group's rules"));
        };
        let read = |rule: Json| {
            let rule = Object::from(rule).with("security_group_id", Some(label.id.as_str()));
            StoredRule::read(rule.into(), &label.project)
        };
        Ok(Self {
            rules: rules.into_iter().map(read).collect::<Result<_>>()?,
            label,
            fields,
        })
    }

    pub(crate) fn object(&self) -> Object {
        let rules = self.rules.iter().map(|stored| Json::clone(&stored.raw));
        self.fields
            .clone()
            .with(RULES, Some(Json::from_iter(rules)))
    }

    /// Takes in a change that was made to one of its rules.
    pub(crate) fn record(&mut self, made: &Change) {
        for stored in StoredRule::changed_by(made) {
            self.rules.remove(&stored);
            if made.after.is_some() {
                self.rules.insert(stored);
            }
        }
    }

    pub(crate) fn tags(&self) -> BTreeSet<&str> {
        let tags = self.fields.list("tags").iter();
        tags.filter_map(Json::as_str).collect()
    }

    /// The group as Ansible's modules return it.
    pub(crate) fn result(&self) -> Json {
        let mut result = self.object();
        let is_shared = result.0.shift_remove("shared");
        result.set("is_shared", is_shared.unwrap_or(false.into()));
        result.set("description", self.fields.text("description"));
        result.set("stateful", self.fields.get("stateful") != false);
        result.set("tags", Json::from_iter(self.tags()));
        for name in ["if_match", "created_at", "updated_at", "revision_number"] {
            result.0.entry(name).or_insert(Json::Null);
        }
        result.into()
    }
}
