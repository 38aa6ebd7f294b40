//! Observing, planning and changing one group.

use std::collections::BTreeSet;

use gatewright_api::{Applied, Context, Failure, Lock, Outcome, Resource, Result};
use tokio::sync::OnceCell;

use super::{Args, State, describe, in_list, rules};
use crate::client::{self, Writer};
use crate::directory::{self, Directory, Scope};
use crate::model::{Details, Group, Remote, RulePlan, RuleRequest, Share, WantedRule};

pub(super) struct GroupTask<'a> {
    observer: Observer<'a>,
    writer: Writer,
    lock: OnceCell<Option<Lock>>,
    is_check: bool,
}

/// The half of the task that reads; it has no means to write.
struct Observer<'a> {
    args: &'a Args,
    requests: Option<Vec<RuleRequest>>,
    project: String,
    directory: Directory,
}

#[derive(Clone, Default)]
pub(super) struct Seen {
    pub(super) group: Option<Group>,
    /// The task's lists, with IDs for names.
    rules: Option<Vec<WantedRule>>,
    shared_with: Option<BTreeSet<String>>,
    /// What Neutron would put in the group if it were made; read only in check mode.
    default_rules: Vec<WantedRule>,
    /// Other groups that would lose rules if this one were deleted.
    pub(super) dependents: Vec<Group>,
}

pub(super) enum Step {
    Create,
    Update(Details),
    Tag(BTreeSet<String>),
    /// Carries out the [`RulePlan`], which for a new group depends on what Neutron put in it.
    SetRules,
    Share(String),
    Unshare(Share),
    Delete,
}

impl<'a> GroupTask<'a> {
    pub(super) async fn new(
        args: &'a Args,
        requests: Option<Vec<RuleRequest>>,
        context: &Context,
    ) -> Result<Self> {
        let (reader, writer) = client::connect(&args.access, context).await?;
        let directory = Directory::new(reader);
        let project = match directory.given_project(&args.project).await? {
            Some(project) => project,
            None => {
                directory
                    .project("project", directory.reader.home())
                    .await?
            }
        };
        Ok(Self {
            observer: Observer {
                args,
                requests,
                project,
                directory,
            },
            writer,
            lock: OnceCell::new(),
            is_check: context.is_check(),
        })
    }

    fn details(&self) -> Details {
        Details {
            description: self.observer.args.description.clone(),
            stateful: self.observer.args.stateful,
        }
    }

    /// The group after one step.
    async fn change(&self, step: &Step, seen: &Seen) -> Result<Applied<Option<Group>>> {
        let (
            Observer {
                args,
                project,
                directory,
                ..
            },
            writer,
        ) = (&self.observer, &self.writer);
        let Some(group) = &seen.group else {
            let made = writer
                .create_group(&args.name, project, &self.details())
                .await?;
            return Ok(Applied::Done(Some(made)));
        };
        let (label, mut shares) = (group.label(), group.shares.clone());
        let mut after = match step {
            Step::Create => group.clone(),
            Step::Update(details) => writer.update_group(&label, details).await?,
            Step::Tag(tags) => {
                writer.set_tags(&label, tags).await?;
                directory
                    .reader
                    .refresh(&label)
                    .await
                    .map_err(after_a_change)?
            }
            Step::SetRules => {
                let plan = RulePlan::new(group, seen.rules.as_deref().unwrap_or_default());
                if let Applied::Overtaken = rules::apply(plan, &label, directory, writer).await? {
                    return Ok(Applied::Overtaken);
                }
                directory
                    .reader
                    .refresh(&label)
                    .await
                    .map_err(after_a_change)?
            }
            Step::Share(target) => {
                let share = writer.share(group, target).await?;
                shares.get_or_insert_default().push(share);
                group.clone()
            }
            Step::Unshare(share) => {
                writer.unshare(&label, share).await?;
                shares.get_or_insert_default().retain(|kept| kept != share);
                group.clone()
            }
            Step::Delete => {
                return writer
                    .delete_group(&label)
                    .await
                    .map(|()| Applied::Done(None));
            }
        };
        after.shares = shares;
        Ok(Applied::Done(Some(after)))
    }
}

pub(super) fn after_a_change(failure: Failure) -> Failure {
    failure.after(Outcome::changed())
}

impl Observer<'_> {
    async fn read(&self) -> Result<Seen> {
        let found = self
            .directory
            .group(&self.args.name, Scope::Only(&self.project));
        let mut seen = Seen {
            group: found.await.map_err(|failure| failure.parameter("name"))?,
            ..Seen::default()
        };
        let home = seen
            .group
            .as_ref()
            .map_or(&self.project, |group| &group.project);
        if let Some(requests) = &self.requests {
            let mut rules = Vec::with_capacity(requests.len());
            for (index, request) in requests.iter().enumerate() {
                let wanted = self.resolve(request, home).await;
                rules.push(wanted.map_err(|failure| in_list(index, failure))?);
            }
            seen.rules = Some(rules);
        }
        if let (Some(projects), State::Present) = (&self.args.shared_with, self.args.state) {
            seen.shared_with = Some(self.targets(projects).await?);
            if let Some(group) = &mut seen.group {
                group.shares = Some(self.directory.reader.shares(group).await?);
            }
        }
        Ok(seen)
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

    async fn targets(&self, projects: &[String]) -> Result<BTreeSet<String>> {
        let mut targets = BTreeSet::new();
        for project in projects {
            targets.insert(match project.trim() {
                Share::EVERYONE => Share::EVERYONE.to_owned(),
                project => self.directory.project("shared_with", project).await?,
            });
        }
        Ok(targets)
    }

    /// Reads what only the account of a change needs.
    async fn read_consequences(&self, seen: &mut Seen, context: &Context) -> Result<()> {
        let reader = &self.directory.reader;
        match &mut seen.group {
            None if context.is_check() => seen.default_rules = reader.default_rules().await?,
            Some(group) if self.args.state == State::Absent => {
                seen.dependents = reader.groups_pointing_to(&group.id).await?;
                self.directory
                    .note(seen.dependents.iter().map(Group::label));
                group.shares = Some(reader.shares(group).await?);
            }
            _ => {}
        }
        let mut shown = Vec::new();
        if let Some(group) = &seen.group {
            let targets = group.shared_with().into_iter().map(str::to_owned).collect();
            self.directory.learn_projects(targets).await?;
            if context.diff {
                shown.extend(group.rules.iter().map(|stored| &stored.rule));
            }
        }
        self.directory.learn(shown).await
    }
}

impl Resource for GroupTask<'_> {
    type State = Seen;
    type Step = Step;

    /// The lock is taken only when there is work, so hosts that find none do not queue.
    async fn observe(&self, context: &Context) -> Result<Seen> {
        let mut seen = self.observer.read().await?;
        if self.plan(&seen)?.is_empty() {
            return Ok(seen);
        }
        if !self.lock.initialized() {
            let (project, name) = match &seen.group {
                Some(group) => (&group.project, &group.name),
                None => (&self.observer.project, &self.observer.args.name),
            };
            let lock = || directory::lock(project, name, context);
            if self.lock.get_or_try_init(lock).await?.is_some() {
                seen = self.observer.read().await?;
            }
        }
        self.observer.read_consequences(&mut seen, context).await?;
        Ok(seen)
    }

    fn plan(&self, seen: &Seen) -> Result<Vec<Step>> {
        let args = self.observer.args;
        if args.state == State::Absent {
            return Ok(seen.group.iter().map(|_| Step::Delete).collect());
        }
        let blank = Group::planned(&args.name, &self.observer.project, &[]);
        let group = seen.group.as_ref().unwrap_or(&blank);
        let mut steps = Vec::new();
        match group.lacks(&self.details()) {
            _ if seen.group.is_none() => steps.push(Step::Create),
            details if details != Details::default() => steps.push(Step::Update(details)),
            _ => {}
        }
        if let Some(rules) = &seen.rules
            && (seen.group.is_none() || !RulePlan::new(group, rules).is_empty())
        {
            steps.push(Step::SetRules);
        }
        let tags = args.tags.clone().map(BTreeSet::from_iter);
        steps.extend(tags.filter(|tags| *tags != group.tags).map(Step::Tag));
        if let Some(targets) = &seen.shared_with {
            let shared = group.shared_with();
            let new = targets.iter().filter(|id| !shared.contains(id.as_str()));
            steps.extend(new.cloned().map(Step::Share));
            let shares = group.shares.iter().flatten();
            let stale = shares.filter(|share| !targets.contains(&share.target));
            steps.extend(stale.cloned().map(Step::Unshare));
        }
        Ok(steps)
    }

    async fn apply(&self, step: &Step, seen: Seen, _: &Context) -> Result<Applied<Seen>> {
        let changed = self.change(step, &seen).await.map_err(|failure| {
            let name = &self.observer.args.name;
            failure.during(format_args!("security group `{name}`"))
        })?;
        Ok(match changed {
            Applied::Done(group) => Applied::Done(Seen { group, ..seen }),
            Applied::Overtaken => Applied::Overtaken,
        })
    }

    fn pretend(&self, step: &Step, mut seen: Seen) -> Seen {
        let Observer { args, project, .. } = &self.observer;
        let blank = || Group::planned(&args.name, project, &seen.default_rules);
        let group = seen.group.get_or_insert_with(blank);
        match step {
            Step::Create | Step::Update(_) => group.set(&self.details()),
            Step::Tag(tags) => group.tags.clone_from(tags),
            Step::SetRules => {
                RulePlan::new(group, seen.rules.as_deref().unwrap_or_default()).pretend(group);
            }
            Step::Share(target) => group
                .shares
                .get_or_insert_default()
                .push(Share::planned(target)),
            Step::Unshare(share) => group
                .shares
                .get_or_insert_default()
                .retain(|kept| kept != share),
            Step::Delete => seen.group = None,
        }
        seen
    }

    fn remember(&self, before: &Seen, planned: &Seen, _: &Context) {
        let reader = &self.observer.directory.reader;
        match (&before.group, &planned.group) {
            (_, Some(group)) => reader.foresee(group.clone()),
            (Some(group), None) => reader.foresee_deletion(&group.id),
            (None, None) => {}
        }
    }

    fn describe(&self, before: &Seen, steps: &[Step], after: &Seen) -> Outcome {
        let Observer {
            args,
            project,
            directory,
            ..
        } = &self.observer;
        directory.note(after.group.iter().map(Group::label));
        let account = describe::Account {
            names: &directory.names(),
            is_check: self.is_check,
            sees_all: directory.reader.is_admin(),
        };
        match (&before.group, &after.group) {
            (_, Some(group)) if steps.is_empty() => account.unchanged(group),
            (before, Some(after)) => account.changed(before.as_ref(), after),
            (Some(group), None) => account.deleted(group, &before.dependents),
            (None, None) => account.absent(project, &args.name),
        }
    }
}
