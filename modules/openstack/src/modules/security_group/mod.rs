//! `security_group`: a group, and perhaps all of its rules.

mod describe;
mod planner;

use gatewright_api::store::{LoopItem, Presence, Reconciler};
use gatewright_api::{About, Context, Failure, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Batched, OPENSTACK, absent_with_project, hazards, run_alone, run_batch};
use crate::config::Access;
use crate::lookup::{Lookup, LookupError, require_text};
use crate::model::{RuleFields, RuleRequest, check_length};
use crate::store::in_parallel;
use planner::GroupPlanner;

pub(crate) struct SecurityGroup;

/// Makes, changes or deletes a security group. With `security_group_rules` it also gives the
/// group exactly those rules, adding the new before it removes the old.
///
/// If the list is refused, the old rules stay. A rule is removed first only to make room in the
/// quota or to take a new description, and is put back if its successor is refused. SIGINT and
/// SIGTERM wait until such a replacement is done. Empty text does not clear a list: write `[]`. An
/// ID that no group has fails the task.
///
/// Neutron does not keep names unique, so the runs of one user on one controller lock a group's
/// name while they change it. Other controllers settle races through Neutron. After making a group,
/// a run lists the groups of that name, and deletes its own unless it is the oldest. After setting
/// the rules, a run reads them back. If another run has changed them, it pauses and sets them
/// again, and fails after five attempts.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
    /// The group's name, or the ID of one that exists.
    name: String,
    /// The name, `DOMAIN/NAME` or ID of the project that the group is in. Left out, it is the
    /// token's.
    project: Option<String>,
    /// Whether the group should exist. Deleting it also deletes other groups' rules that point
    /// to it.
    #[serde(default)]
    state: Presence,
    /// A note on the group.
    description: Option<String>,
    /// Whether replies to allowed traffic pass without a rule of their own.
    stateful: Option<bool>,
    /// All of the group's rules. Any other is removed, the default egress rules too. Left out,
    /// the rules are not touched.
    security_group_rules: Option<Vec<RuleFields>>,
    /// All of the group's tags. Left out, they are not touched.
    #[schemars(extend("x-refuses-blank" = true))]
    tags: Option<Vec<String>>,
    /// All the projects, by name or ID, that may use the group, as a remote and on their ports;
    /// `*` is every project. Left out, sharing is not touched.
    #[schemars(extend("x-refuses-blank" = true))]
    shared_with: Option<Vec<String>>,
    #[serde(flatten)]
    access: Access,
}

impl Module for SecurityGroup {
    type Args = Args;

    const ABOUT: About = About {
        name: "security_group",
        aliases: &["os_security_group", "openstack.cloud.os_security_group"],
        summary: "Make, change or delete a security group",
        examples: include_str!("examples.yml"),
        command_examples: "\
gatewright openstack security-group --cloud alpha --name web --description 'Web servers'
gatewright openstack security-group --cloud admin --project beta --name db --shared-with alpha
gatewright openstack security-group --cloud alpha --name web --state absent --check --diff",
        returns: &[(
            "security_group",
            "The group with its `security_group_rules`, unless it is absent. \
             In check mode it is the group as planned, and new IDs are stand-ins.",
        )],
        batches: true,
        ..OPENSTACK
    };

    fn check(args: &Args) -> Result<Vec<Failure>> {
        let requests = args.check()?.unwrap_or_default();
        let placed = hazards(&requests).map(|(index, hazard)| in_list(index, hazard));
        Ok(placed.collect())
    }

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        run_alone(args, context).await
    }

    async fn run_batch(items: Vec<Args>, context: &Context) -> Vec<Result<Outcome>> {
        run_batch(&items, context).await
    }
}

impl Batched for Args {
    fn access(&self) -> &Access {
        &self.access
    }

    async fn converge(
        items: &[Self],
        reconciler: &Reconciler,
        lookup: &Lookup,
        context: &Context,
    ) -> Result<Vec<Result<Outcome>>> {
        let planners = Vec::from_iter(items.iter().map(|it| it.planner(lookup, context)));
        Ok(reconciler.converge_all(&in_parallel(planners).await).await)
    }
}

impl Args {
    async fn planner<'a>(
        &'a self,
        lookup: &'a Lookup,
        context: &'a Context,
    ) -> LoopItem<GroupPlanner<'a>> {
        match lookup.given_project(&self.project).await {
            Ok(project) => GroupPlanner::new(self, project, lookup, context).into(),
            Err(LookupError::Missing(why)) if self.state == Presence::Absent => {
                LoopItem::Decided(Ok(absent_with_project(&why)))
            }
            Err(error) => LoopItem::Decided(Err(error.into())),
        }
    }

    /// Finds what is wrong before anything is sent, and gives the rules to look up.
    fn check(&self) -> Result<Option<Vec<RuleRequest>>> {
        require_text("name", &self.name)?;
        if self.state == Presence::Absent {
            return Ok(None);
        }
        check_length("name", Some(&self.name))?;
        check_length("description", self.description.as_deref())?;
        refuse_blank("shared_with", self.shared_with.iter().flatten())?;
        let Some(list) = &self.security_group_rules else {
            return Ok(None);
        };
        let checked = list.iter().enumerate().map(|(index, fields)| {
            let request = fields.check();
            request.map_err(|failure| in_list(index, failure))
        });
        checked.collect::<Result<_>>().map(Some)
    }
}

fn refuse_blank<'a>(parameter: &str, mut list: impl Iterator<Item = &'a String>) -> Result<()> {
    if list.any(|entry| entry.trim().is_empty()) {
        let failure = Failure::new(format!("`{parameter}` has an empty entry"));
        return Err(failure.remedy("remove it").parameter(parameter));
    }
    Ok(())
}

fn in_list(index: usize, failure: Failure) -> Failure {
    let entry = format!("security_group_rules[{index}]");
    failure.during(format_args!("`{entry}`")).parameter(&entry)
}
