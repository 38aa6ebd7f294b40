//! `export`: a playbook of the groups that exist.

use std::collections::{BTreeSet, HashMap, HashSet};

use gatewright_api::{About, CheckMode, Context, Module, Outcome, Result};
use gatewright_data::yaml::export::one_line;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::survey;
use crate::client::{Kind, Query, Reader, Sight, waves};
use crate::config::Access;
use crate::directory::Directory;
use crate::model::{
    Direction, Family, Group, Label, Names, Remote, RuleFields, StoredRule, looks_like_id,
};
use crate::modules::OPENSTACK;

pub(crate) struct Export;

/// Prints a playbook of the security groups that exist, with references by name and project.
/// Played on the same cloud it changes nothing; on empty projects it builds the same groups.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
    /// The name or ID of the one project to export. Left out, an admin exports every project and
    /// a member its own.
    project: Option<String>,
    #[serde(flatten)]
    access: Access,
}

impl Module for Export {
    type Args = Args;

    const ABOUT: About = About {
        name: "export",
        summary: "Print a playbook of the security groups that exist",
        command_examples: "\
gatewright openstack export --cloud alpha
gatewright openstack export --cloud admin --project beta",
        returns: &[("playbook", "The playbook's text.")],
        check_mode: CheckMode::Reads,
        ..OPENSTACK
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let (seen, directory) = survey(&args.access, &args.project, context).await?;
        let reader = &directory.reader;
        let mut outcome = Outcome::ok();
        let mut groups = Vec::new();
        for group in seen {
            let is_ours = group.project == reader.home();
            if !is_ours && !reader.is_admin() && args.project.is_none() {
                continue;
            }
            if reader.project(&group.project).await? == Sight::Missing {
                let name = directory.names().group(&group.label());
                outcome = outcome.warn(format!("{name} is left out: its project no longer exists"));
                continue;
            }
            groups.push(group);
        }
        read_shares(&mut groups, reader).await?;
        for group in groups.iter().filter(|group| !can_state_rules(group)) {
            let name = directory.names().group(&group.label());
            outcome = outcome.warn(format!(
                "the rules of {name} are left out: no task could make one of them"
            ));
        }
        let references = References::find(&groups, &directory).await?;
        outcome.warnings.extend(references.warnings(&groups));
        let playbook = references.playbook(&groups, &args.access);
        Ok(outcome
            .with("playbook", playbook.as_str())
            .summary(playbook))
    }
}

async fn read_shares(groups: &mut [Group], reader: &Reader) -> Result<()> {
    let mut all = Vec::new();
    let work = waves(groups.iter().map(|group| reader.shares(group)));
    for wave in work {
        for shares in wave.await {
            all.push(shares?);
        }
    }
    for (group, shares) in groups.iter_mut().zip(all) {
        // Only its owner and an admin are told whom a group is shared with.
        group.shares = Some(shares).filter(|_| reader.is_admin() || group.project == reader.home());
    }
    Ok(())
}

/// How the playbook refers to things: by name where that finds the one meant, else by ID.
struct References {
    names: Names,
    /// The IDs of projects and groups whose names would not find them.
    by_id: HashSet<String>,
}

impl References {
    async fn find(groups: &[Group], directory: &Directory) -> Result<Self> {
        let reader = &directory.reader;
        let targets = groups.iter().flat_map(Group::shared_with);
        let targets = targets.map(str::to_owned).collect();
        directory.learn_projects(targets).await?;
        let names = directory.names().clone();
        let mut by_id = HashSet::new();
        for (id, name) in &names.projects {
            if reader.project_id(name).await.ok().flatten().as_ref() != Some(id) {
                by_id.insert(id.clone());
            }
        }
        for label in names.labels.values() {
            if looks_like_id(&label.name) || reader.project(&label.project).await? == Sight::Missing
            {
                by_id.insert(label.id.clone());
            }
        }
        let mut places = BTreeSet::new();
        for group in groups {
            places.insert((Kind::SecurityGroup, &group.project));
            for stored in group.rules.iter() {
                let remote = named_remote(stored);
                let label = remote.and_then(|(kind, id)| Some((kind, names.labels.get(id)?)));
                places.extend(label.map(|(kind, label)| (kind, &label.project)));
            }
        }
        let work = waves(places.into_iter().map(|(kind, project)| {
            reader.labels(kind, Query::default().within(Some(project.as_str())))
        }));
        for wave in work {
            for labels in wave.await {
                by_id.extend(without_own_name(labels?));
            }
        }
        Ok(Self { names, by_id })
    }

    fn project<'a>(&'a self, id: &'a str) -> &'a str {
        let name = self.names.projects.get(id);
        name.filter(|_| !self.by_id.contains(id))
            .map_or(id, String::as_str)
    }

    /// The label of a group that its name finds.
    fn named(&self, id: &str) -> Option<&Label> {
        self.names
            .labels
            .get(id)
            .filter(|_| !self.by_id.contains(id))
    }

    fn warnings(&self, groups: &[Group]) -> BTreeSet<String> {
        let remotes = groups.iter().flat_map(|group| group.rules.iter());
        let remotes = remotes.filter_map(named_remote).map(|(_, id)| id);
        let ids = groups.iter().map(|group| group.id.as_str()).chain(remotes);
        let warning = |id: &str| match self.names.labels.get(id) {
            Some(label) => format!(
                "{} is given by its ID, {id}: its name would not find it",
                self.names.group(label)
            ),
            None => format!("the remote {id} is given by its ID: it is not shared with you"),
        };
        ids.filter(|id| self.named(id).is_none())
            .map(warning)
            .collect()
    }

    /// A group's rules go in its own task, unless they name a group that a later task makes.
    fn playbook(&self, groups: &[Group], access: &Access) -> String {
        let mut lines = header(access);
        if groups.is_empty() {
            lines.push("  tasks: []".to_owned());
            return lines.join("\n");
        }
        lines.push("  tasks:".to_owned());
        let mut unmade: HashSet<_> = groups.iter().map(|group| group.id.as_str()).collect();
        let (mut tasks, mut postponed) = (Vec::new(), Vec::new());
        for group in groups {
            unmade.remove(group.id.as_str());
            let mut remotes = group
                .rules
                .iter()
                .filter_map(|stored| stored.rule.remote_group());
            let mut task = self.task("Group", group);
            task.extend(
                self.settings(group)
                    .iter()
                    .map(|line| format!("        {line}")),
            );
            match can_state_rules(group).then(|| self.rules(group)) {
                Some(rules) if remotes.any(|id| unmade.contains(id)) => {
                    postponed.push([self.task("Rules of", group), rules].concat());
                }
                rules => task.extend(rules.unwrap_or_default()),
            }
            tasks.push(task);
        }
        let tasks = tasks.iter().chain(&postponed).map(|task| task.join("\n"));
        lines.push(Vec::from_iter(tasks).join("\n\n"));
        lines.join("\n")
    }

    fn task(&self, title: &str, group: &Group) -> Vec<String> {
        let title = format!("{title} {}", self.names.group(&group.label()));
        let name = self.named(&group.id).map_or(&group.id, |label| &label.name);
        vec![
            format!("    - name: {}", one_line(&title)),
            "      openstack.cloud.security_group:".to_owned(),
            format!(
                "        project: {}",
                one_line(self.project(&group.project))
            ),
            format!("        name: {}", one_line(name)),
        ]
    }

    fn settings(&self, group: &Group) -> Vec<String> {
        let targets = group.shared_with().into_iter().map(|id| self.project(id));
        entries(&json!({
            "description": group.description,
            "stateful": group.can_be_stateless().then_some(group.stateful),
            "tags": group.tags,
            "shared_with": group.shares.as_ref().map(|_| BTreeSet::from_iter(targets)),
        }))
    }

    fn rules(&self, group: &Group) -> Vec<String> {
        let mut rules = self.names.sorted(group.rules.iter());
        rules.dedup_by(|one, other| one.rule == other.rule);
        let end = if rules.is_empty() { " []" } else { "" };
        let line = |stored| format!("          - {{{}}}", self.rule(stored, group).join(", "));
        let heading = format!("        security_group_rules:{end}");
        [heading]
            .into_iter()
            .chain(rules.into_iter().map(line))
            .collect()
    }

    fn rule(&self, stored: &StoredRule, group: &Group) -> Vec<String> {
        let (wanted, rule) = (stored.as_wanted(), &stored.rule);
        let remote = named_remote(stored);
        let label = remote.and_then(|(_, id)| self.named(id));
        let reference = |wanted: Kind| {
            let (_, id) = remote.filter(|(kind, _)| *kind == wanted)?;
            Some(label.map_or(id, |label| &label.name))
        };
        let elsewhere = label.filter(|label| label.project != group.project);
        let is_bare = wanted.protocol.is_none() && rule.remote == Remote::Anywhere;
        entries(&json!({
            "direction": Some(rule.direction).filter(|way| *way == Direction::Egress || is_bare),
            "ether_type": Some(rule.family).filter(|family| *family == Family::V6),
            "protocol": wanted.protocol,
            "port_range_min": rule.ports.min,
            "port_range_max": rule.ports.max,
            "remote_ip_prefix": wanted.prefix.map(|prefix| prefix.to_string()),
            "remote_group": reference(Kind::SecurityGroup),
            "remote_address_group": reference(Kind::AddressGroup),
            "remote_project": elsewhere.map(|label| self.project(&label.project)),
            "description": stored.description,
        }))
    }
}

/// Older clouds hold rules that a task refuses, such as ports without a protocol. A list without
/// such a rule would remove it.
fn can_state_rules(group: &Group) -> bool {
    group.rules.iter().all(|stored| {
        let fields = stored.as_wanted().fields(&group.id, &group.project);
        let fields = serde_json::from_value(fields).map(|fields| RuleFields {
            ether_type: stored.rule.family,
            ..fields
        });
        fields.is_ok_and(|fields| fields.check().is_ok())
    })
}

fn named_remote(stored: &StoredRule) -> Option<(Kind, &str)> {
    match &stored.rule.remote {
        Remote::Group(id) => Some((Kind::SecurityGroup, id)),
        Remote::AddressGroup(id) => Some((Kind::AddressGroup, id)),
        Remote::Anywhere | Remote::Network(_) => None,
    }
}

/// The IDs of those among one project's groups whose name is blank or is another's too.
fn without_own_name(labels: Vec<Label>) -> impl Iterator<Item = String> {
    let mut by_name: HashMap<String, Vec<String>> = HashMap::new();
    for label in labels {
        by_name.entry(label.name).or_default().push(label.id);
    }
    by_name.retain(|name, ids| ids.len() > 1 || name.trim().is_empty());
    by_name.into_values().flatten()
}

/// The play's start, with the options that chose the cloud and none that could be a secret.
fn header(access: &Access) -> Vec<String> {
    let start = [
        "- name: Security groups",
        "  hosts: localhost",
        "  gather_facts: false",
    ];
    let mut lines = Vec::from(start.map(str::to_owned));
    let options = entries(&json!({
        "cloud": access.cloud.as_str(),
        "region_name": access.region_name,
        "interface": access.interface,
        "validate_certs": access.validate_certs,
        "ca_cert": access.ca_cert,
        "client_cert": access.client_cert,
        "client_key": access.client_key,
    }));
    if !options.is_empty() {
        lines.push("  module_defaults:".to_owned());
        lines.push("    group/openstack.cloud.openstack:".to_owned());
        lines.extend(options.iter().map(|option| format!("      {option}")));
    }
    lines
}

/// `key: value` for each field that is not null.
fn entries(fields: &Json) -> Vec<String> {
    let simple = |value: &Json| value.as_str().map_or_else(|| value.to_string(), one_line);
    let entry = |(key, value): (&String, &Json)| match value {
        Json::Null => None,
        Json::Array(items) => {
            let items = Vec::from_iter(items.iter().map(simple));
            Some(format!("{key}: [{}]", items.join(", ")))
        }
        _ => Some(format!("{key}: {}", simple(value))),
    };
    let fields = fields.as_object().into_iter().flatten();
    fields.filter_map(entry).collect()
}
