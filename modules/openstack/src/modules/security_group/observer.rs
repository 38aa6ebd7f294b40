//! The half of the task that reads; it has no means to write.

use std::collections::BTreeSet;

use futures_util::future::join;
use gatewright_api::{Context, Result};

use super::{Args, State, in_list};
use crate::directory::{Directory, Scope};
use crate::model::{Group, Remote, RuleRequest, Share, WantedRule};

pub(super) struct Observer<'a> {
    pub(super) args: &'a Args,
    /// The ID of the project in which the name is sought.
    pub(super) project: String,
    pub(super) directory: Directory,
    requests: Option<Vec<RuleRequest>>,
}

#[derive(Clone, Default)]
pub(super) struct Seen {
    pub(super) group: Option<Group>,
    /// The task's lists, with IDs for names.
    pub(super) rules: Option<Vec<WantedRule>>,
    pub(super) shared_with: Option<BTreeSet<String>>,
    /// What Neutron would put in the group if it were made; read only in check mode.
    pub(super) default_rules: Vec<WantedRule>,
    /// Other groups that would lose rules if this one were deleted.
    pub(super) dependents: Vec<Group>,
    pub(super) warnings: BTreeSet<String>,
}

impl<'a> Observer<'a> {
    pub(super) async fn new(
        args: &'a Args,
        requests: Option<Vec<RuleRequest>>,
        directory: Directory,
    ) -> Result<Self> {
        let project = directory.given_project(&args.project).await?;
        let project = project.unwrap_or_else(|| directory.reader.home().to_owned());
        Ok(Self {
            args,
            project,
            directory,
            requests,
        })
    }

    pub(super) async fn read(&self) -> Result<Seen> {
        let (directory, name) = (&self.directory, &self.args.name);
        let mut to_seek = Vec::from_iter(self.requests.iter().flatten());
        to_seek.retain(|request| !is_plainly_to(name, request));
        let found = directory.group(name, Scope::Only(&self.project));
        let (found, ()) = join(found, directory.prepare(&to_seek, None)).await;
        let mut seen = Seen {
            group: found.map_err(|failure| failure.parameter("name"))?,
            ..Seen::default()
        };
        let home = seen.group.as_ref().map_or(&self.project, |it| &it.project);
        directory.prepare(&to_seek, Some(home)).await;
        if let Some(requests) = &self.requests {
            let mut rules = Vec::with_capacity(requests.len());
            for (index, request) in requests.iter().enumerate() {
                let wanted = self.resolve(request, home).await;
                rules.push(wanted.map_err(|failure| in_list(index, failure))?);
                seen.warnings.extend(directory.stranger(request, home));
            }
            seen.rules = Some(rules);
        }
        if let (Some(projects), State::Present) = (&self.args.shared_with, self.args.state) {
            if let Some(group) = &mut seen.group {
                group.shares = Some(directory.reader.shares(group).await?);
            }
            let now = seen.group.iter().flat_map(Group::shared_with).collect();
            seen.shared_with = Some(self.targets(projects, &now).await?);
        }
        Ok(seen)
    }

    /// Reads what only the account of a change needs.
    pub(super) async fn read_consequences(&self, seen: &mut Seen, context: &Context) -> Result<()> {
        let (directory, reader) = (&self.directory, &self.directory.reader);
        let Some(group) = &mut seen.group else {
            if context.is_check() {
                seen.default_rules = reader.default_rules().await?;
            }
            if context.diff {
                directory.learn_owners().await?;
            }
            return Ok(());
        };
        if self.args.state == State::Absent {
            let dependents = reader.groups_pointing_to(&group.id);
            let (dependents, shares) = join(dependents, reader.shares(group)).await;
            (seen.dependents, group.shares) = (dependents?, Some(shares?));
            directory.note(seen.dependents.iter().map(Group::label));
        }
        let mut projects = BTreeSet::from([group.project.clone()]);
        projects.extend(seen.dependents.iter().map(|other| other.project.clone()));
        projects.extend(group.shared_with().into_iter().map(str::to_owned));
        directory.learn_projects(projects).await?;
        if context.diff {
            let rules = group.rules.iter().map(|stored| &stored.rule).collect();
            directory.learn(rules).await?;
        }
        Ok(())
    }

    /// A rule may name its own group, which need not exist yet.
    async fn resolve(&self, request: &RuleRequest, home: &str) -> Result<WantedRule> {
        if let RuleRequest::Group(rule) = request
            && rule.reference.name == self.args.name
        {
            let is_here = match &rule.reference.project {
                Some(project) => self.directory.project("remote_project", project).await? == home,
                None => true,
            };
            if is_here {
                return Ok(rule.resolve(Remote::Group(Group::PARENT.to_owned())));
            }
        }
        self.directory.resolve(request, home).await?
    }

    /// A share that exists `now` may be kept although its project has been deleted.
    async fn targets(&self, projects: &[String], now: &BTreeSet<&str>) -> Result<BTreeSet<String>> {
        let mut targets = BTreeSet::new();
        for project in projects {
            targets.insert(match project.trim() {
                Share::EVERYONE => Share::EVERYONE.to_owned(),
                id if now.contains(id) && self.directory.reader.project_id(id).await?.is_none() => {
                    id.to_owned()
                }
                project => self.directory.project("shared_with", project).await?,
            });
        }
        Ok(targets)
    }
}

/// Whether a rule's remote is the group `name`, with no project given that could say otherwise.
fn is_plainly_to(name: &str, request: &RuleRequest) -> bool {
    matches!(request, RuleRequest::Group(rule)
        if rule.reference.name == name && rule.reference.project.is_none())
}
