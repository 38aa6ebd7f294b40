//! Reads one group, and plans the changes to it, its rules and its sharing.

use std::collections::BTreeSet;

use futures_util::future::try_join;
use gatewright_api::http::{Backoff, RequestError, RequestErrorKind};
use gatewright_api::store::{Change, Exclusion, Object, Plan, Planner, Presence, Wanted};
use gatewright_api::{Context, Failure, Outcome, Result};
use serde_json::json;

use super::{Args, describe, in_list, refuse_blank};
use crate::lookup::{Holder, Lookup, LookupError};
use crate::model::kinds::{SECURITY_GROUP, SECURITY_GROUP_RULE};
use crate::model::{Group, Label, RulePlan, RuleRequest, StoredRule, WantedRule, looks_like_id};
use crate::modules::{exclusion, resolve};
use crate::store::rules::LARGEST_BULK;
use crate::tenant::project::PROJECT;
use crate::tenant::rbac_policy::{EVERYONE, RBAC_POLICY, SHARED};

pub(super) struct GroupPlanner<'a> {
    args: &'a Args,
    /// The ID of the project in which the name is sought.
    project: String,
    requests: Option<Vec<RuleRequest>>,
    lookup: &'a Lookup,
    context: &'a Context,
}

#[derive(Clone, Default)]
pub(super) struct State {
    group: Option<Group>,
    /// The task's rules with their remotes found, and the warnings that this gave.
    rules: Option<Vec<WantedRule>>,
    warnings: BTreeSet<String>,
    /// The policies that share it. They are read only if the task needs them.
    shares: Vec<Object>,
    /// The IDs of the projects in `shared_with`.
    targets: Option<BTreeSet<String>>,
    /// How many more rules the quota allows, where that matters.
    room: Option<i64>,
    /// Other groups' rules that would be deleted with it.
    remote_rules: Vec<Object>,
}

impl State {
    fn rule_plan(&self, group: &Group) -> RulePlan {
        let plan = self.rules.as_ref().map(|rules| RulePlan::new(group, rules));
        plan.unwrap_or_default()
    }
}

impl<'a> GroupPlanner<'a> {
    pub(super) fn new(
        args: &'a Args,
        project: Option<String>,
        lookup: &'a Lookup,
        context: &'a Context,
    ) -> Result<Self> {
        Ok(Self {
            args,
            project: project.unwrap_or(lookup.home()?.to_owned()),
            requests: args.check()?,

            lookup,
            context,
        })
    }

    async fn resolve(
        &self,
        requests: &[RuleRequest],
        group: Option<&Group>,
    ) -> Result<(Vec<WantedRule>, BTreeSet<String>)> {
        let mut holder = Holder::of(group, &self.project);
        holder.own_name = Some(&self.args.name);
        let (mut rules, mut warnings) = (Vec::new(), BTreeSet::new());
        let requests = Vec::from_iter(requests.iter().map(|request| (request, &holder)));
        for (index, found) in resolve(&requests, self.lookup)
            .await
            .into_iter()
            .enumerate()
        {
            let found = found.map_err(|unresolved| in_list(index, unresolved.into()))?;
            rules.push(found.wanted);
            warnings.extend(found.warning);
        }
        Ok((rules, warnings))
    }

    /// One of the group's `shares` may be kept although its project has been deleted.
    async fn targets(&self, projects: &[String], shares: &[Object]) -> Result<BTreeSet<String>> {
        let mut targets = BTreeSet::new();
        for name in projects.iter().map(|name| name.trim()) {
            let is_kept = shares.iter().any(|it| it.text("target_tenant") == name);
            if name == EVERYONE {
                targets.insert(EVERYONE.to_owned());
                continue;
            }
            targets.insert(
                match self.lookup.project_id("shared_with", name, None).await {
                    Err(LookupError::Missing(_)) if is_kept => name.to_owned(),
                    id => id?,
                },
            );
        }
        Ok(targets)
    }

    fn label(&self, state: &State) -> Label {
        let planned = || Label {
            id: String::new(),
            name: self.args.name.clone(),
            project: self.project.clone(),
        };
        state
            .group
            .as_ref()
            .map_or_else(planned, |it| it.label.clone())
    }

    /// The change to the group's own fields.
    fn own_change(&self, group: Option<&Group>) -> Result<Option<Change>> {
        let args = self.args;
        let tags = args.tags.as_ref().map(BTreeSet::from_iter);
        // A blank tag that the group has may stay.
        let held = group.map(Group::tags).unwrap_or_default();
        let new = args.tags.iter().flatten();
        refuse_blank("tags", new.filter(|tag| !held.contains(tag.as_str())))?;
        let mut fields = Object::default()
            .with("description", args.description.clone())
            .with("stateful", args.stateful)
            .with("tags", tags.map(|tags| json!(tags)));
        if group.is_none() {
            refuse_id(&args.name)?;
            fields.set("name", args.name.as_str());
            fields.set("project_id", self.project.as_str());
        }
        let wanted = Wanted {
            kind: &SECURITY_GROUP,
            presence: Presence::Present,
            fields,
        };
        wanted.change(group.map(Group::object).as_ref())
    }

    fn plan_present(&self, state: &State) -> Result<Plan> {
        let in_rules = |failure: Failure| failure.parameter("security_group_rules");
        let plan = Plan::of(self.own_change(state.group.as_ref())?);
        let Some(group) = &state.group else {
            let mut rules = state.rules.iter().flatten();
            rules
                .try_for_each(|it| it.rule.check_new())
                .map_err(in_rules)?;
            return Ok(plan);
        };
        let rules = state.rule_plan(group);
        rules
            .add
            .iter()
            .try_for_each(|it| it.rule.check_new())
            .map_err(in_rules)?;
        let plan = rules
            .append_to(plan, &group.label, state.room)
            .map_err(in_rules)?;
        let Some(targets) = &state.targets else {
            return Ok(plan);
        };
        let (kept, stale): (Vec<_>, Vec<_>) = state
            .shares
            .iter()
            .partition(|it| targets.contains(it.text("target_tenant")));
        let is_new = |target: &&String| !kept.iter().any(|it| it.text("target_tenant") == *target);
        let new = targets
            .iter()
            .filter(is_new)
            .map(|it| share(&group.label, it));
        let stale = stale
            .into_iter()
            .map(|it| Change::delete(&RBAC_POLICY, it.clone()));
        Ok(plan.then(new).then(stale))
    }
}

/// An ID that finds nothing is that of a deleted group, and no name for a new one. Without
/// hyphens it is more likely a project's ID, which people do use as a name.
fn refuse_id(name: &str) -> Result<()> {
    if looks_like_id(name) && name.contains('-') {
        let failure = Failure::new(format!("no security group has the ID {name}"));
        let remedy = "to make a new group, give it a name that is not an ID";
        return Err(failure.remedy(remedy).parameter("name"));
    }
    Ok(())
}

fn share(group: &Label, target: &str) -> Change {
    let policy = json!({
        "object_type": SECURITY_GROUP.name,
        "object_id": group.id,
        "project_id": group.project,
        "action": SHARED,
        "target_tenant": target,
    });
    Change::create(&RBAC_POLICY, policy.into())
}

impl Planner for GroupPlanner<'_> {
    type State = State;

    async fn observe(&self) -> Result<State> {
        let found = self
            .lookup
            .group(&self.args.name, Some(&self.project))
            .await;
        let mut state = State {
            group: found.map_err(|failure| failure.parameter("name"))?,
            ..State::default()
        };
        if let Some(requests) = &self.requests {
            let (rules, warnings) = self.resolve(requests, state.group.as_ref()).await?;
            (state.rules, state.warnings) = (Some(rules), warnings);
        }
        if let (Some(projects), Presence::Present) = (&self.args.shared_with, self.args.state) {
            let id = state.group.iter().map(|group| group.label.id.as_str());
            state.shares = self.lookup.shares(id.collect()).await?;
            state.targets = Some(self.targets(projects, &state.shares).await?);
        }
        Ok(state)
    }

    fn managed_id(&self, state: &State) -> Option<String> {
        Some(state.group.as_ref()?.label.id.clone())
    }

    fn plan(&self, state: &State) -> Result<Plan> {
        if self.args.state == Presence::Present {
            return self.plan_present(state);
        }
        let delete = |group: &Group| {
            let mut object = group.object();
            object.set("remote_rules", json!(state.remote_rules));
            object.set("rbac_policies", json!(state.shares));
            Change::delete(&SECURITY_GROUP, object)
        };
        Ok(Plan::of(state.group.iter().map(delete)))
    }

    fn exclusion(&self, state: &State, plan: &Plan) -> Option<Exclusion> {
        let adds_rule = |it: &Change| *it.kind == SECURITY_GROUP_RULE && it.before.is_none();
        let label = self.label(state);
        Some(exclusion(
            &label.project,
            &label.name,
            plan.changes().all(adds_rule),
        ))
    }

    async fn prepare(&self, state: &mut State) -> Result<bool> {
        let (lookup, Some(group)) = (self.lookup, &state.group) else {
            return Ok(false);
        };
        let Label { id, project, .. } = &group.label;
        if self.args.state == Presence::Absent {
            let reads = try_join(lookup.rules_pointing_to(id), lookup.shares(vec![id]));
            (state.remote_rules, state.shares) = reads.await?;
        }
        let needs_room = state.rule_plan(group).depends_on_quota(LARGEST_BULK);
        state.room = None;
        if needs_room && !self.context.is_check() {
            state.room = lookup.room_for_rules(project).await?;
        }
        let targets = state.shares.iter().map(|it| it.text("target_tenant"));
        let projects = targets.chain([project.as_str()]).map(str::to_owned);
        lookup.learn(&PROJECT, projects.collect()).await?;
        if self.context.diff || !state.remote_rules.is_empty() {
            let shown = group.rules.iter().filter(|_| self.context.diff);
            lookup
                .learn_remotes(shown.map(|it| &it.rule).collect())
                .await?;
        }
        Ok(needs_room || self.args.state == Presence::Absent)
    }

    fn record(&self, state: &mut State, made: &Change) {
        if *made.kind == SECURITY_GROUP {
            self.lookup.note(made.kind, made.after.as_slice());
            state.group = made.after.clone().and_then(|it| Group::read(it).ok());
        } else if *made.kind == RBAC_POLICY {
            state.shares.retain(|policy| policy.text("id") != made.id());
            state.shares.extend(made.after.clone());
        } else if let Some(group) = &mut state.group {
            group.record(made);
        }
    }

    /// Only a read gives the new revision. It also shows whether another controller is setting
    /// another list, in which case each of the two removes what the other adds.
    async fn confirm(&self, state: &mut State, made: &[Change]) -> Result<(), RequestError> {
        let is_unread = |change: &Change| {
            let old_tags = change.before.as_ref().map_or(&[][..], |it| it.list("tags"));
            let sets_tags = change
                .after
                .as_ref()
                .is_some_and(|it| it.list("tags") != old_tags);
            *change.kind == SECURITY_GROUP_RULE || sets_tags
        };
        let Some(group) = state.group.as_ref().filter(|_| made.iter().any(is_unread)) else {
            return Ok(());
        };
        state.group = self.lookup.group_by_id(&group.label.id).await?;
        if state
            .group
            .as_ref()
            .is_some_and(|now| state.rule_plan(now).is_empty())
        {
            return Ok(());
        }
        // Each pause is uneven, so that one of two rivals finishes first.
        let mut backoff = Backoff::default();
        for _ in 0..3 {
            backoff.pause().await;
        }
        Err(RequestError::new(
            RequestErrorKind::Conflict,
            Failure::new("another run is changing the group"),
        ))
    }

    fn names(&self, state: &State) -> Vec<String> {
        let label = self.label(state);
        let mut names = vec![self.args.name.clone(), label.name, label.id];
        for request in self.requests.iter().flatten() {
            names.extend(request.reference.iter().map(|remote| remote.name.clone()));
        }
        names
    }

    fn explain(&self, change: &Change, mut failure: Failure) -> Failure {
        if *change.kind == SECURITY_GROUP_RULE {
            failure = match (&change.after, StoredRule::changed_by(change).first()) {
                (None, Some(old)) => {
                    let rule = self.lookup.rule_names().rule(&old.rule);
                    failure.during(format_args!("removing {rule}"))
                }
                _ => failure.during("adding rules"),
            };
        }
        let name = self
            .lookup
            .name(&self.args.name)
            .filter(|_| looks_like_id(&self.args.name));
        let name = name.as_ref().unwrap_or(&self.args.name);
        failure.during(format_args!("security group `{name}`"))
    }

    fn describe(&self, before: &State, made: &[Change], after: &State) -> Outcome {
        let (names, is_check) = (self.lookup.rule_names(), self.context.is_check());
        let name = names.group(&self.label(if after.group.is_some() { after } else { before }));
        let mut outcome = match (made.last(), &after.group) {
            (None, None) => Outcome::ok().summary(format!("{name} does not exist")),
            (None, Some(_)) => Outcome::ok().summary(format!("{name} is as asked")),
            (Some(_), Some(_)) => describe::changed(&name, made, &names, is_check),
            (Some(deletion), None) => {
                let mut outcome = describe::deleted(&name, deletion, &names, is_check);
                let unseen = describe::unseen_losses(&name, deletion, &names);
                outcome
                    .warnings
                    .extend(unseen.filter(|_| !self.lookup.token().is_admin));
                outcome
            }
        };
        outcome.warnings.extend(after.warnings.iter().cloned());
        match &after.group {
            Some(group) => outcome.with("security_group", group.result()),
            None => outcome,
        }
    }
}
