//! Groups and rules in words, with names in place of IDs.

use std::collections::HashMap;

use gatewright_api::store::Object;

use super::{Direction, Remote, Rule, StoredRule, printable};
use crate::tenant::rbac_policy::EVERYONE;

/// What identifies a security group or an address group.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Label {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) project: String,
}

/// The names learnt so far, by ID. What has none is shown by its ID.
#[derive(Debug, Clone, Default)]
pub(crate) struct Names {
    pub(crate) projects: HashMap<String, String>,
    /// Of security groups and address groups.
    pub(crate) labels: HashMap<String, Label>,
}

impl Label {
    pub(crate) fn of(object: &Object) -> Self {
        let [id, name, project] = ["id", "name", "project_id"].map(|it| object.text(it).to_owned());
        Self { id, name, project }
    }

    pub(crate) fn name_or_id(&self) -> &str {
        if self.name.is_empty() {
            &self.id
        } else {
            &self.name
        }
    }
}

impl Names {
    pub(crate) fn project(&self, id: &str) -> String {
        match self.projects.get(id) {
            Some(name) => printable(name),
            None if id == EVERYONE => "every project".to_owned(),
            None => printable(id),
        }
    }

    /// `PROJECT/NAME`.
    pub(crate) fn group(&self, label: &Label) -> String {
        let name = printable(label.name_or_id());
        format!("{}/{name}", self.project(&label.project))
    }

    /// As in `ingress tcp 8300-8302 from beta/consul-clients`.
    pub(crate) fn rule(&self, rule: &Rule) -> String {
        rule_in_words(rule, &|id| self.group_by_id(id))
    }

    pub(crate) fn remote(&self, remote: &Remote) -> String {
        remote_in_words(remote, &|id| self.group_by_id(id))
    }

    fn group_by_id(&self, id: &str) -> String {
        let label = self.labels.get(id);
        label.map_or_else(|| printable(id), |label| self.group(label))
    }

    /// Rules in an order that does not depend on IDs, so that two clouds that are alike, or a
    /// check and the real run, read alike.
    pub(crate) fn sorted<'a>(
        &self,
        rules: impl Iterator<Item = &'a StoredRule>,
    ) -> Vec<&'a StoredRule> {
        let mut rules = Vec::from_iter(rules);
        rules.sort_by_cached_key(|stored| (stored.rule.order(), self.stored(stored)));
        rules
    }

    /// [`Names::rule`], with the description if there is one.
    pub(crate) fn stored(&self, stored: &StoredRule) -> String {
        match stored.description.as_str() {
            "" => self.rule(&stored.rule),
            description => format!("{} {description:?}", self.rule(&stored.rule)),
        }
    }
}

pub(super) fn rule_in_words(rule: &Rule, name_of: &dyn Fn(&str) -> String) -> String {
    let way = match rule.direction {
        Direction::Ingress => "from",
        Direction::Egress => "to",
    };
    let remote = remote_in_words(&rule.remote, name_of);
    format!("{} {} {way} {remote}", rule.direction, rule.traffic())
}

fn remote_in_words(remote: &Remote, name_of: &dyn Fn(&str) -> String) -> String {
    match remote {
        Remote::Anywhere => "anywhere".to_owned(),
        Remote::Network(network) => network.to_string(),
        Remote::Group(id) => name_of(id),
        Remote::AddressGroup(id) => format!("address group {}", name_of(id)),
    }
}
