//! `security_group_info`: the groups that match some filters.

use gatewright_api::store::Query;
use gatewright_api::table::aligned;
use gatewright_api::{About, CheckMode, Context, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{OPENSTACK, with_notices};
use crate::config::Access;
use crate::lookup::{Lookup, LookupError};
use crate::model::{Group, Names, looks_like_id};
use crate::store::connect;
use crate::tenant::project::PROJECT;

pub(crate) struct SecurityGroupInfo;

/// Lists the security groups that you can see and that match every filter given.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
    /// A group's exact name, or its ID.
    name: Option<String>,
    /// The ID or name of the project that owns the groups.
    #[schemars(extend("x-aliases" = ["project"]))]
    project_id: Option<String>,
    /// A group's exact description.
    description: Option<String>,
    /// A group's revision.
    revision_number: Option<i64>,
    /// Only groups that have all of these tags.
    tags: Option<Vec<String>>,
    /// Only groups that have at least one of these tags.
    any_tags: Option<Vec<String>>,
    /// Leave out groups that have all of these tags.
    not_tags: Option<Vec<String>>,
    /// Leave out groups that have at least one of these tags.
    not_any_tags: Option<Vec<String>>,
    #[serde(flatten)]
    access: Access,
}

impl Module for SecurityGroupInfo {
    type Args = Args;

    const ABOUT: About = About {
        name: "security_group_info",
        summary: "List security groups",
        examples: "\
- name: Find the production groups
  openstack.cloud.security_group_info:
    cloud: alpha
    tags: [production]
  register: found
",
        command_examples: "\
gatewright openstack security-group-info --cloud alpha
gatewright openstack security-group-info --cloud admin --name web --json",
        returns: &[(
            "security_groups",
            "The groups, each with its `security_group_rules`.",
        )],
        check_mode: CheckMode::Reads,
        ..OPENSTACK
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let (_, lookup) = connect(&args.access, context).await?;
        let mut outcome = Outcome::ok();
        // Resolved first: asked by an admin, Neutron makes a `default` group for any string.
        let project = args.project_id.clone().filter(|text| !text.is_empty());
        let mut groups = match lookup.given_project(&project).await {
            Err(LookupError::Missing(why)) => {
                outcome = outcome.warn(why.to_string());
                Vec::new()
            }
            project => args.candidates(project?, &lookup).await?,
        };
        groups.retain(|group| args.admits(group));
        let projects = groups.iter().map(|group| group.label.project.clone());
        lookup.learn(&PROJECT, projects.collect()).await?;
        let results = Vec::from_iter(groups.iter().map(Group::result));
        let outcome = outcome
            .with("security_groups", results)
            .summary(summary(&groups, &lookup.rule_names()));
        Ok(with_notices(outcome, &args.access))
    }
}

impl Args {
    async fn candidates(&self, project: Option<String>, lookup: &Lookup) -> Result<Vec<Group>> {
        let query = Query::all().with_some("project_id", project);
        let name = self.name.as_deref().filter(|name| !name.is_empty());
        if let Some(id) = name.filter(|name| looks_like_id(name)) {
            let by_id = query.clone().with("id", id.to_ascii_lowercase());
            let found = lookup.groups(by_id).await?;
            if !found.is_empty() {
                return Ok(found);
            }
        }
        lookup.groups(query.with_some("name", name)).await
    }

    fn admits(&self, group: &Group) -> bool {
        let tags = group.tags();
        // For a list that is given and not empty: whether the group has all of it, and any.
        let has = |list: &Option<Vec<String>>| {
            let list = list.as_ref().filter(|list| !list.is_empty())?;
            let count = list
                .iter()
                .filter(|tag| tags.contains(tag.as_str()))
                .count();
            Some((count == list.len(), count > 0))
        };
        let (description, revision) = (self.description.as_ref(), self.revision_number);
        let verdicts = [
            description.map(|text| text == group.fields.text("description")),
            revision.map(|number| *group.fields.get("revision_number") == number),
            has(&self.tags).map(|(all, _)| all),
            has(&self.any_tags).map(|(_, any)| any),
            has(&self.not_tags).map(|(all, _)| !all),
            has(&self.not_any_tags).map(|(_, any)| !any),
        ];
        !verdicts.contains(&Some(false))
    }
}

fn summary(groups: &[Group], names: &Names) -> String {
    if groups.is_empty() {
        return "no security group matches".to_owned();
    }
    let row = |group: &Group| {
        [
            names.project(&group.label.project),
            group.label.name.clone(),
            group.rules.iter().count().to_string(),
            Vec::from_iter(group.tags()).join(","),
            group.label.id.clone(),
            group.fields.text("description").to_owned(),
        ]
    };
    let mut rows: Vec<_> = groups.iter().map(row).collect();
    rows.sort();
    let headings = ["PROJECT", "NAME", "RULES", "TAGS", "ID", "DESCRIPTION"];
    aligned([headings.map(str::to_owned)].into_iter().chain(rows)).join(
        "
",
    )
}
