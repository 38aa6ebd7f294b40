//! `security_group_info`: the groups that match some filters.

use gatewright_api::{About, CheckMode, Context, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::table::table;
use super::{OPENSTACK, with_notices};
use crate::client::{self, Query, Reader};
use crate::config::Access;
use crate::directory::Directory;
use crate::model::{Group, Names, looks_like_id};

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
        let directory = Directory::new(client::connect(&args.access, context).await?.0);
        let mut outcome = Outcome::ok();
        let mut groups = match args.project_id.as_deref().filter(|text| !text.is_empty()) {
            None => args.candidates(None, &directory.reader).await?,
            // Resolved first: asked by an admin, Neutron makes a `default` group for any string.
            Some(project) => match directory.reader.project_id(project).await? {
                Some(id) => args.candidates(Some(&id), &directory.reader).await?,
                None => {
                    outcome = outcome.warn(format!("project `{project}` was not found"));
                    Vec::new()
                }
            },
        };
        groups.retain(|group| args.admits(group));
        let projects = groups.iter().map(|group| group.project.clone()).collect();
        directory.learn_projects(projects).await?;
        let results = Vec::from_iter(groups.iter().map(Group::result));
        let outcome = outcome
            .with("security_groups", results)
            .summary(summary(&groups, &directory.names()));
        Ok(with_notices(outcome, &args.access))
    }
}

impl Args {
    async fn candidates(&self, project: Option<&str>, reader: &Reader) -> Result<Vec<Group>> {
        let Some(name) = self.name.as_deref().filter(|name| !name.is_empty()) else {
            return reader.groups(Query::default().within(project)).await;
        };
        if looks_like_id(name) {
            let ids = [name.to_ascii_lowercase()];
            let found = reader.groups(Query::ids(&ids).within(project)).await?;
            if !found.is_empty() {
                return Ok(found);
            }
        }
        let names = [name.to_owned()];
        reader.groups(Query::names(&names).within(project)).await
    }

    fn admits(&self, group: &Group) -> bool {
        // For a list that is given and not empty: whether the group has all of it, and any.
        let has = |list: &Option<Vec<String>>| {
            let list = list.as_ref().filter(|list| !list.is_empty())?;
            let count = list.iter().filter(|tag| group.tags.contains(*tag)).count();
            Some((count == list.len(), count > 0))
        };
        let (description, revision) = (self.description.as_ref(), self.revision_number);
        let verdicts = [
            description.map(|text| *text == group.description),
            revision.map(|number| group.revision() == Some(number)),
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
            names.project(&group.project),
            group.name.clone(),
            group.rules.iter().count().to_string(),
            Vec::from_iter(group.tags.iter().map(String::as_str)).join(","),
            group.id.clone(),
            group.description.clone(),
        ]
    };
    let mut rows: Vec<_> = groups.iter().map(row).collect();
    rows.sort();
    table(
        ["PROJECT", "NAME", "RULES", "TAGS", "ID", "DESCRIPTION"],
        rows,
    )
}
