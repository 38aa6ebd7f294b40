//! `export`: a playbook of the security groups and address groups that exist.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use futures_util::future::try_join3;
use gatewright_api::store::{Object, Query};
use gatewright_api::{About, CheckMode, Context, Module, Outcome, Result};
use gatewright_data::yaml::{self, Flow, Style};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::config::Access;
use crate::lookup::{Lookup, names_only};
use crate::model::{
    Direction, Family, Group, Label, Names, Remote, RemoteKind, RuleFields, StoredRule,
    looks_like_id,
};
use crate::modules::OPENSTACK;
use crate::store::{connect, in_parallel};
use crate::tenant::address_group::ADDRESS_GROUP;
use crate::tenant::rbac_policy::EVERYONE;

pub(crate) struct Export;

/// Prints a playbook of the security groups and address groups that exist, with references by name
/// and project. Played on the same cloud it changes nothing; on empty projects it builds the same.
///
/// It has their rules, tags and sharing, also where groups refer to each other. It makes no
/// projects. A group whose name would not find it is given by its ID, with a warning, and its task
/// fails once that group is gone. If a group holds a rule that a task would refuse, its rules are
/// left out, with a warning.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
    /// The name, `DOMAIN/NAME` or ID of the one project to export. Left out, an admin exports every
    /// project and a member its own.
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
        let (_, lookup) = connect(&args.access, context).await?;
        let own = Some(lookup.home()?).filter(|_| !lookup.token().is_admin);
        let given = lookup.given_project(&args.project).await?;
        let query = Query::all().with_some("project_id", given.as_deref().or(own));
        let (address_groups, mut groups, shares) = try_join3(
            lookup.optional(&ADDRESS_GROUP, &query),
            lookup.groups(query.clone()),
            lookup.all_shares(),
        )
        .await?;
        lookup.note(&ADDRESS_GROUP, &address_groups);

        let rules = groups.iter().flat_map(|group| group.rules.iter());
        lookup
            .learn_remotes(rules.map(|it| &it.rule).collect())
            .await?;
        let names = lookup.rule_names();
        groups.sort_by_cached_key(|group| (names.group(&group.label), group.label.id.clone()));
        let mut writer = Writer::new(&groups, &address_groups, &shares, &lookup).await?;
        let tasks = writer.tasks(&groups, &address_groups);
        let style = Style {
            flow: Flow::Leaves,
            width: usize::MAX,
            mark_unsafe: true,
            ..Style::default()
        };
        let playbook = yaml::write(&play(&args.access, tasks).into(), &style);
        let mut outcome = Outcome::ok().with("playbook", playbook.as_str());
        outcome.warnings.extend(writer.warnings);
        Ok(outcome.summary(playbook.trim_end()))
    }
}

/// Writes tasks that refer to things by name where that finds the one meant, and else by ID.
struct Writer {
    names: Names,
    /// What to call each project, by ID. One that no longer exists is not here.
    projects: HashMap<String, String>,
    /// The groups that their names find, by ID.
    by_name: HashMap<String, Label>,
    /// Whom each group is shared with, by ID. Only its owner and an admin are told.
    shares: HashMap<String, Vec<String>>,
    warnings: BTreeSet<String>,
}

impl Writer {
    async fn new(
        groups: &[Group],
        address_groups: &[Object],
        policies: &[Object],
        lookup: &Lookup,
    ) -> Result<Self> {
        let is_told = |label: &&Label| {
            lookup.token().is_admin || lookup.token().project_id() == Some(&label.project)
        };
        let told = groups.iter().map(|group| &group.label).filter(is_told);
        let mut shares: HashMap<_, _> = told.map(|it| (it.id.clone(), Vec::new())).collect();
        for policy in policies {
            if let Some(targets) = shares.get_mut(policy.text("object_id")) {
                targets.push(policy.text("target_tenant").to_owned());
            }
        }
        let mut by_name = unique_names(groups, address_groups, lookup).await?;
        let exported = groups.iter().map(|group| group.label.project.as_str());
        let exported = exported.chain(address_groups.iter().map(|it| it.text("project_id")));
        let mut ids = BTreeSet::from_iter(exported.map(str::to_owned));
        ids.extend(by_name.values().map(|label| label.project.clone()));
        ids.extend(
            shares
                .values()
                .flatten()
                .filter(|id| *id != EVERYONE)
                .cloned(),
        );
        let references = Vec::from_iter(ids.iter().map(|id| lookup.project_reference(id)));
        let mut projects = HashMap::new();
        for (id, reference) in ids.iter().zip(in_parallel(references).await) {
            projects.extend(reference?.map(|name| (id.clone(), name)));
        }
        by_name.retain(|_, label| projects.contains_key(&label.project));
        Ok(Self {
            names: lookup.rule_names(),
            projects,
            by_name,
            shares,
            warnings: BTreeSet::new(),
        })
    }

    /// A group's rules go in its own task, unless they name a group that a later task makes.
    fn tasks(&mut self, groups: &[Group], address_groups: &[Object]) -> Vec<Json> {
        let mut sorted = BTreeMap::new();
        for object in address_groups {
            let label = Label::of(object);
            let addresses = object.list("addresses").iter().filter_map(Json::as_str);
            let fields = json!({
                "description": object.text("description"),
                "addresses": BTreeSet::from_iter(addresses),
            });
            let task = self.task(
                "Address group",
                "gatewright.cloud.address_group",
                &label,
                fields,
            );
            sorted.insert((self.names.group(&label), label.id), task);
        }
        let (mut tasks, mut postponed) = (Vec::from_iter(sorted.into_values()), Vec::new());
        let mut unmade: HashSet<_> = groups.iter().map(|it| it.label.id.as_str()).collect();
        for group in groups {
            const MODULE: &str = "openstack.cloud.security_group";
            unmade.remove(group.label.id.as_str());
            let mut fields = self.settings(group);
            let rules = self.rules(group);
            let mut remotes = group.rules.iter().filter_map(|it| it.rule.remote_group());
            if rules.is_some() && remotes.any(|id| unmade.contains(id)) {
                let rules = json!({ "security_group_rules": rules });
                postponed.push(self.task("Rules of", MODULE, &group.label, rules));
            } else {
                fields["security_group_rules"] = json!(rules);
            }
            tasks.push(self.task("Group", MODULE, &group.label, fields));
        }
        tasks.into_iter().chain(postponed).flatten().collect()
    }

    fn task(&mut self, title: &str, module: &str, label: &Label, fields: Json) -> Option<Json> {
        let shown = self.names.group(label);
        let Some(project) = self.projects.get(&label.project).cloned() else {
            self.warnings
                .insert(format!("{shown} is left out: its project no longer exists"));
            return None;
        };
        let name = self.reference(&label.id, &shown);
        let mut arguments = Object::from(json!({ "project": project, "name": name }));
        arguments.0.extend(without_nulls(fields).0);
        Some(json!({ "name": format!("{title} {shown}"), module: arguments }))
    }

    fn reference(&mut self, id: &str, shown: &str) -> String {
        if let Some(label) = self.by_name.get(id) {
            return label.name.clone();
        }
        self.warnings.insert(format!(
            "{shown} is given by its ID, {id}: no name would find it"
        ));
        id.to_owned()
    }

    fn settings(&self, group: &Group) -> Json {
        let name = |id| self.projects.get(id).unwrap_or(id);
        let targets = self.shares.get(&group.label.id);
        json!({
            "description": group.fields.text("description"),
            "stateful": group.fields.get("stateful"),
            "tags": group.tags(),
            "shared_with": targets.map(|ids| BTreeSet::from_iter(ids.iter().map(name))),
        })
    }

    /// Older clouds hold rules that a task refuses, such as ports without a protocol. A list
    /// without such a rule would remove it, so then there is no list.
    fn rules(&mut self, group: &Group) -> Option<Vec<Object>> {
        self.projects.get(&group.label.project)?;
        let mut rules = self.names.sorted(group.rules.iter());
        rules.dedup_by(|one, other| one.rule == other.rule);
        let rules = Vec::from_iter(rules.into_iter().map(|it| self.rule(it, &group.label)));
        let is_valid = |rule: &Object| {
            RuleFields::deserialize(json!(rule)).is_ok_and(|fields| fields.check().is_ok())
        };
        if rules.iter().all(is_valid) {
            return Some(rules);
        }
        let name = self.names.group(&group.label);
        let warning = format!("the rules of {name} are left out: no task could make one of them");
        self.warnings.insert(warning);
        None
    }

    fn rule(&mut self, stored: &StoredRule, group: &Label) -> Object {
        let (wanted, rule) = (stored.as_wanted(), &stored.rule);
        let is_bare = wanted.protocol.is_none() && rule.remote == Remote::Anywhere;
        let mut fields = json!({
            "direction": Some(rule.direction).filter(|way| *way == Direction::Egress || is_bare),
            "ether_type": Some(rule.family).filter(|family| *family == Family::V6),
            "protocol": wanted.protocol,
            "port_range_min": rule.ports.min,
            "port_range_max": rule.ports.max,
            "remote_ip_prefix": wanted.prefix.map(|prefix| prefix.to_string()),
        });
        if let Some((kind, id)) = rule.named_remote() {
            let label = self.names.labels.get(id);
            let shown = label.map_or("a remote".to_owned(), |it| self.names.group(it));
            fields[kind.parameter()] = self.reference(id, &shown).into();
            let elsewhere = self
                .by_name
                .get(id)
                .filter(|it| it.project != group.project);
            fields["remote_project"] =
                json!(elsewhere.and_then(|it| self.projects.get(&it.project)));
        }
        fields["description"] = stored.description.as_str().into();
        without_nulls(fields)
    }
}

/// Those of the exported groups and of their remotes that have a name of their own in their project.
async fn unique_names(
    groups: &[Group],
    address_groups: &[Object],
    lookup: &Lookup,
) -> Result<HashMap<String, Label>> {
    let (known, mut unique) = (lookup.rule_names().labels, HashMap::new());
    let exported: [(_, Vec<_>); 2] = [
        (
            RemoteKind::Group,
            groups.iter().map(|it| it.label.clone()).collect(),
        ),
        (
            RemoteKind::AddressGroup,
            address_groups.iter().map(Label::of).collect(),
        ),
    ];
    for (kind, mut labels) in exported {
        let listed: HashSet<_> = labels.iter().map(|label| label.project.clone()).collect();
        let rules = groups.iter().flat_map(|group| group.rules.iter());
        let remotes = rules
            .filter_map(|it| it.rule.named_remote())
            .filter(|it| it.0 == kind);
        let remotes = remotes.filter_map(|(_, id)| known.get(id));
        let outside = Vec::from_iter(remotes.filter(|it| !listed.contains(&it.project)));
        let namesakes = names_only(kind.stored())
            .with_any(
                "project_id",
                BTreeSet::from_iter(outside.iter().map(|it| &it.project)),
            )
            .with_any(
                "name",
                BTreeSet::from_iter(outside.iter().map(|it| &it.name)),
            );
        let namesakes = lookup.reader.find(kind.stored(), &namesakes).await?;
        labels.extend(namesakes.iter().map(Label::of));
        let mut places = HashMap::<_, Vec<_>>::new();
        for label in &labels {
            places
                .entry((&label.project, &label.name))
                .or_default()
                .push(label);
        }
        for alike in places.into_values() {
            if let [only] = alike[..]
                && !only.name.trim().is_empty()
                && !looks_like_id(&only.name)
            {
                unique.insert(only.id.clone(), only.clone());
            }
        }
    }
    Ok(unique)
}

/// The play has the options that chose the cloud, and none that could be a secret.
fn play(access: &Access, tasks: Vec<Json>) -> Json {
    let options = without_nulls(json!({
        "cloud": access.cloud.as_str(),
        "region_name": access.region_name,
        "interface": access.interface,
        "validate_certs": access.validate_certs,
        "ca_cert": access.ca_cert,
        "client_cert": access.client_cert,
        "client_key": access.client_key,
    }));
    let defaults = json!({ "group/openstack.cloud.openstack": options });
    json!([without_nulls(json!({
        "name": "Security groups",
        "hosts": "localhost",
        "gather_facts": false,
        "module_defaults": Some(defaults).filter(|_| !options.0.is_empty()),
        "tasks": tasks,
    }))])
}

fn without_nulls(fields: Json) -> Object {
    let mut object = Object::from(fields);
    object.0.retain(|_, value| !value.is_null());
    object
}
