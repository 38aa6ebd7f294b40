//! Planning and changing one group.

use std::collections::BTreeSet;

use gatewright_api::{Applied, Context, Failure, Outcome, Resource, Result};
use tokio::sync::OnceCell;

use super::observer::{Observer, Seen};
use super::{Args, State, describe, refuse_blank, rules};
use crate::client::{self, Writer};
use crate::directory::Directory;
use crate::model::{Details, Group, Label, RulePlan, RuleRequest, Share, looks_like_id};
use crate::modules::turn::Turn;

pub(super) struct GroupTask<'a> {
    observer: Observer<'a>,
    writer: Writer,
    turn: OnceCell<Turn>,
    is_check: bool,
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
        Ok(Self {
            observer: Observer::new(args, requests, Directory::new(reader)).await?,
            writer,
            turn: OnceCell::new(),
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
        let (observer, writer) = (&self.observer, &self.writer);
        let Some(group) = &seen.group else {
            let details = self.details();
            let made = writer.create_group(&observer.args.name, &observer.project, &details);
            return Ok(made.await?.map(Some));
        };
        let (label, mut shares) = (group.label(), group.shares.clone());
        let mut after = match step {
            Step::Create => group.clone(),
            Step::Update(details) => writer.update_group(&label, details).await?,
            Step::Tag(tags) => {
                writer.set_tags(&label, tags).await?;
                self.changed(&label).await?
            }
            Step::SetRules => {
                let list = seen.rules.as_deref().unwrap_or_default();
                match rules::set(group, list, &observer.directory, writer).await? {
                    Applied::Done(after) => after,
                    Applied::Overtaken => return Ok(Applied::Overtaken),
                }
            }
            Step::Share(target) => {
                let Applied::Done(share) = writer.share(group, target).await? else {
                    return Ok(Applied::Overtaken);
                };
                shares.get_or_insert_default().push(share);
                group.clone()
            }
            Step::Unshare(share) => {
                writer.unshare(&label, share).await?;
                shares.get_or_insert_default().retain(|kept| kept != share);
                group.clone()
            }
            Step::Delete => {
                writer.delete_group(&label).await?;
                return Ok(Applied::Done(None));
            }
        };
        after.shares = shares;
        Ok(Applied::Done(Some(after)))
    }

    /// The group with the revision that a change has given it, which only a read can tell.
    async fn changed(&self, group: &Label) -> Result<Group> {
        let group = self.observer.directory.reader.refresh(group).await;
        group.map_err(after_a_change)
    }
}

pub(super) fn after_a_change(failure: Failure) -> Failure {
    failure.after(Outcome::changed())
}

/// An ID that finds nothing is that of a deleted group, and no name for a new one. Without
/// hyphens it is more likely a project's ID, which people do use as a name.
fn refuse_id(name: &str) -> Result<()> {
    if looks_like_id(name) && name.contains('-') {
        let failure = Failure::new(format!("no security group has the ID {name}"));
        return Err(failure
            .remedy("to make a new group, give it a name that is not an ID")
            .parameter("name"));
    }
    Ok(())
}

fn only_adds_rules(steps: &[Step], seen: &Seen) -> bool {
    match (steps, &seen.group, &seen.rules) {
        ([Step::SetRules], Some(group), Some(rules)) => RulePlan::new(group, rules).only_adds(),
        _ => false,
    }
}

impl Resource for GroupTask<'_> {
    type State = Seen;
    type Step = Step;

    async fn observe(&self, context: &Context) -> Result<Seen> {
        let mut seen = self.observer.read().await?;
        let steps = self.plan(&seen)?;
        if steps.is_empty() {
            return Ok(seen);
        }
        if !self.turn.initialized() {
            let (project, name) = match &seen.group {
                Some(group) => (&group.project, &group.name),
                None => (&self.observer.project, &self.observer.args.name),
            };
            let take = || Turn::take(project, name, context);
            let turn = self.turn.get_or_try_init(take).await?;
            if turn.needs_new_read(only_adds_rules(&steps, &seen)) {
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
        if seen.group.is_none() {
            refuse_id(&args.name)?;
        }
        if let Some(rules) = &seen.rules {
            let mut new = RulePlan::new(group, rules).add.into_iter();
            let checked = new.try_for_each(|wanted| wanted.rule.check_new());
            checked.map_err(|failure| failure.parameter("security_group_rules"))?;
        }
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
        refuse_blank(
            "tags",
            tags.iter().flat_map(|tags| tags.difference(&group.tags)),
        )?;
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
        let mut outcome = match (&before.group, &after.group) {
            (_, Some(group)) if steps.is_empty() => account.unchanged(group),
            (before, Some(after)) => account.changed(before.as_ref(), after),
            (Some(group), None) => account.deleted(group, &before.dependents),
            (None, None) => account.absent(project, &args.name),
        };
        outcome.warnings.extend(after.warnings.iter().cloned());
        outcome
    }
}
