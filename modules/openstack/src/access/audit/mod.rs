//! What is wrong in a cloud, and the matrix of who reaches whom.

mod objects;
mod rules;
mod world;

use std::collections::HashMap;

use gatewright_api::audit::{Cell, Check, Finding, Matrix, Severity, Tone};
use gatewright_api::snapshot::Snapshot;

use super::cloud::Cloud;
use super::groups::Group;
use super::host::Host;
use super::links::{self, Node};
pub(crate) use world::world_rules;

pub(super) const CHECKS: [Check; 9] = [
    world::OPEN_TO_WORLD,
    rules::SHADOWED_RULE,
    rules::ADMITS_NOBODY,
    objects::UNUSED_GROUP,
    objects::WIDE_ADDRESS_PAIR,
    objects::NO_PORT_SECURITY,
    objects::SHARED_WITH_ALL,
    objects::DUPLICATE_NAME,
    objects::ORPHAN,
];

struct Auditor<'a> {
    cloud: &'a Cloud,
    /// For each group's ID, the hosts of its ports.
    hosts: HashMap<&'a str, Vec<&'a Host>>,
    findings: Vec<Finding>,
}

/// The findings, and what could not be checked.
pub(super) fn run(cloud: &Cloud, snapshot: &Snapshot) -> (Vec<Finding>, Vec<String>) {
    let mut hosts: HashMap<_, Vec<_>> = HashMap::new();
    for host in cloud.hosts.iter().filter(|it| !it.ports.is_empty()) {
        for group in &host.filter.groups {
            hosts.entry(&*group.label.id).or_default().push(host);
        }
    }
    let mut auditor = Auditor {
        cloud,
        hosts,
        findings: Vec::new(),
    };
    let knows_projects = !snapshot.unreadable.contains_key(super::read::PROJECT_NAMES);
    auditor.open_to_world();
    for group in cloud.groups.values() {
        auditor.shadowed_rules(group);
        auditor.rules_that_admit_nobody(group);
        auditor.group(group, knows_projects);
    }
    auditor.shares();
    auditor.ports();

    let unreadable = snapshot.unreadable.iter();
    let unreadable = unreadable.map(|(what, why)| format!("{what} could not be read: {why}"));
    let mut unknown: Vec<_> = unreadable.collect();
    let hidden = cloud.groups.values().filter(|it| it.has_hidden_ports);
    unknown.extend(hidden.map(|it| super::groups::hidden_ports(&it.name)));
    (auditor.findings, unknown)
}

impl<'a> Auditor<'a> {
    fn hosts_of(&self, group: &str) -> &[&'a Host] {
        self.hosts.get(group).map_or(&[], Vec::as_slice)
    }

    fn report(
        &mut self,
        check: &Check,
        severity: Severity,
        group: &Group,
        message: String,
        remedy: &str,
    ) {
        let finding = check.finding(severity, &group.name, message, remedy);
        self.findings.push(finding.with_id(&group.label.id));
    }
}

pub(super) fn matrix(cloud: &Cloud) -> Matrix {
    let mut matrix = Matrix::new("Who reaches whom", "from", "to");
    for ((from, to), link) in links::all(cloud) {
        let tone = if link.bounds.sure.is_empty() {
            Tone::Unknown
        } else if from == Node::Internet {
            Tone::Alert
        } else {
            Tone::Plain
        };
        let rules = link.rules.iter();
        let rules = rules.map(|(group, rule)| format!("{group}: {}", cloud.names.rule(rule)));
        let doubts = link.doubts.iter().map(|why| format!("unknown: {why}"));
        let cell = Cell {
            label: link.bounds.describe(),
            tone,
            rules: rules.chain(doubts).collect(),
        };
        matrix.add(&from.name(cloud), &to.name(cloud), cell);
    }
    matrix
}
