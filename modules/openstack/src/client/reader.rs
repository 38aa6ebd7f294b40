//! A handle that can only read. In a `--check` run it shows the cloud as planned so far.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use gatewright_api::http::{Backoff, Fault};
use gatewright_api::{Context, Failure, Result};
use serde_json::{Value as Json, json};

use super::forecast::Forecast;
use super::projects::Sight;
use super::query::Query;
use super::{Cloud, is_missing_or_forbidden};
use crate::config::Service;
use crate::model::{Group, Label, Remote, Share, StoredRule, WantedRule, owner, text};

/// How often to look whether the loser of a race has deleted its group.
pub(super) const TWIN_ROUNDS: usize = 6;

#[derive(Clone)]
pub(crate) struct Reader {
    cloud: Arc<Cloud>,
    forecast: Forecast,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Kind {
    SecurityGroup,
    AddressGroup,
}

impl Kind {
    pub(crate) fn remote(self, id: String) -> Remote {
        match self {
            Self::SecurityGroup => Remote::Group(id),
            Self::AddressGroup => Remote::AddressGroup(id),
        }
    }

    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::SecurityGroup => "security group",
            Self::AddressGroup => "address group",
        }
    }
}

impl Reader {
    pub(super) fn new(cloud: Arc<Cloud>, context: &Context) -> Self {
        let forecast = Forecast::of(cloud.server(Service::Network).unwrap_or_default(), context);
        Self { cloud, forecast }
    }

    /// The ID of the token's project.
    pub(crate) fn home(&self) -> &str {
        self.cloud.token.project_id().unwrap_or_default()
    }

    pub(crate) fn home_name(&self) -> Option<&str> {
        self.cloud.token.project_name()
    }

    pub(crate) fn is_admin(&self) -> bool {
        self.cloud.token.is_admin
    }

    pub(crate) async fn project_id(&self, reference: &str) -> Result<Option<String>> {
        self.cloud.project_id(reference).await
    }

    pub(crate) async fn project(&self, id: &str) -> Result<Sight> {
        self.cloud.project(id).await
    }

    /// What Keystone says of each of these IDs, in their order.
    pub(crate) async fn projects(&self, ids: &[String]) -> Result<Vec<Sight>> {
        self.cloud.projects(ids).await
    }

    pub(crate) async fn groups(&self, query: Query<'_>) -> Result<Vec<Group>> {
        let (real, planned) = self.list("security_groups", query, &[]).await?;
        let project = query.project.unwrap_or(self.home());
        let real = real.into_iter().map(|raw| Group::read(raw, project));
        let mut groups = real
            .chain(planned.into_iter().map(Ok))
            .collect::<Result<Vec<_>>>()?;
        for group in &mut groups {
            self.forecast.prune(group);
        }
        Ok(groups)
    }

    /// Like [`Reader::groups`], without the cost of their rules.
    pub(crate) async fn labels(&self, kind: Kind, query: Query<'_>) -> Result<Vec<Label>> {
        let fields = ["id", "name", "project_id", "tenant_id", "revision_number"]
            .map(|name| ("fields", name));
        let (real, planned) = match kind {
            Kind::SecurityGroup => self.list("security_groups", query, &fields).await?,
            Kind::AddressGroup => (self.list("address_groups", query, &[]).await?.0, Vec::new()),
        };
        let project = query.project.unwrap_or(self.home());
        let real = real.iter().map(|raw| Label::read(raw, project));
        real.chain(planned.iter().map(Group::label).map(Ok))
            .collect()
    }

    /// The group as it is now, if it still exists.
    pub(crate) async fn again(&self, group: &Label) -> Result<Option<Group>> {
        let query = Query::ids(std::slice::from_ref(&group.id));
        Ok(self.groups(query).await?.pop())
    }

    /// [`Reader::again`] for a group that is being worked on.
    pub(crate) async fn refresh(&self, group: &Label) -> Result<Group> {
        self.again(group).await?.ok_or_else(|| {
            Failure::new(format!(
                "security group `{}` was deleted meanwhile",
                group.name
            ))
            .remedy("find what else manages it, and run again")
        })
    }

    /// The groups that the user can see and that have a rule whose remote is the group `id`.
    pub(crate) async fn groups_pointing_to(&self, id: &str) -> Result<Vec<Group>> {
        let points = |group: &Group| {
            let mut rules = group.rules.iter();
            group.id != id && rules.any(|stored| stored.rule.remote_group() == Some(id))
        };
        // A member's filtered list of rules can end early, but a member has few groups to read.
        let mut ids = None;
        if self.is_admin() {
            let filter = [("remote_group_id", id)];
            let rules = self.pages("security_group_rules", &filter).await?;
            let real = rules
                .iter()
                .filter_map(|rule| text(rule, "security_group_id"));
            let mut all: BTreeSet<_> = real.map(str::to_owned).collect();
            let planned = self.forecast.groups(points);
            all.extend(planned.into_iter().map(|group| group.id));
            ids = Some(Vec::from_iter(all));
        }
        let query = ids.as_deref().map(Query::ids).unwrap_or_default();
        let mut groups = self.groups(query).await?;
        groups.retain(points);
        Ok(groups)
    }

    /// The ID of the group that holds a rule, where Neutron will say.
    pub(crate) async fn group_of_rule(&self, id: &str) -> Result<Option<String>> {
        let rule = self.get(&["security-group-rules", id]).await?;
        Ok(text(&rule["security_group_rule"], "security_group_id").map(str::to_owned))
    }

    /// The policies that share a group; none where the cloud has no such extension.
    pub(crate) async fn shares(&self, group: &Group) -> Result<Vec<Share>> {
        match &group.shares {
            Some(known) => Ok(known.clone()),
            None => self.stored_shares(&group.id).await,
        }
    }

    pub(super) async fn stored_shares(&self, group: &str) -> Result<Vec<Share>> {
        let filter = [("object_type", "security_group"), ("object_id", group)];
        let policies = self.optional_list("rbac_policies", &filter).await?;
        Ok(policies.iter().flatten().filter_map(Share::read).collect())
    }

    /// The rules that Neutron puts in a new group.
    pub(crate) async fn default_rules(&self) -> Result<Vec<WantedRule>> {
        let usual = |family| json!({ "id": family, "direction": "egress", "ethertype": family });
        let templates = self.optional_list("default_security_group_rules", &[]);
        let templates = templates.await?;
        let templates = templates.unwrap_or_else(|| vec![usual("IPv4"), usual("IPv6")]);
        let used = |template: &Json| template["used_in_non_default_sg"] != false;
        let read = |template| Ok(StoredRule::read(template, self.home())?.as_wanted());
        templates.into_iter().filter(used).map(read).collect()
    }

    /// How many more rules a project may own. `None` if there is no limit, or none is told.
    pub(crate) async fn room_for_rules(&self, project: &str) -> Result<Option<i64>> {
        let details = self.get(&["quotas", project, "details"]).await?;
        let number = |name: &str| details["quota"]["security_group_rule"][name].as_i64();
        let taken = number("used").unwrap_or(0);
        let taken = taken.saturating_add(number("reserved").unwrap_or(0));
        let limit = number("limit").filter(|limit| *limit >= 0);
        Ok(limit.map(|limit| limit.saturating_sub(taken)))
    }

    /// Has the later tasks of a `--check` run see this group.
    pub(crate) fn foresee(&self, group: Group) {
        self.forecast.put(group);
    }

    pub(crate) fn foresee_deletion(&self, id: &str) {
        self.forecast.delete(id);
    }

    /// What Neutron lists and the forecast leaves standing, and the forecast's own groups.
    async fn list(
        &self,
        collection: &str,
        query: Query<'_>,
        more: &[(&str, &str)],
    ) -> Result<(Vec<Json>, Vec<Group>)> {
        let (mut real, mut listed) = (Vec::new(), HashSet::new());
        for filter in query.filters() {
            let filter = [more, filter.as_slice()].concat();
            for raw in self.list_after_race(collection, query, &filter).await? {
                let label = Label::read(&raw, query.project.unwrap_or(self.home()))?;
                let stands = query.admits(&label) && !self.forecast.supersedes(&label.id);
                if listed.insert(label.id) && stands {
                    real.push(raw);
                }
            }
        }
        let wanted = |group: &Group| {
            query.admits(&group.label()) && self.would_see(group, listed.contains(&group.id))
        };
        Ok((real, self.forecast.groups(wanted)))
    }

    /// Gives the maker of a twin, which nothing has changed yet, the time to withdraw it.
    async fn list_after_race(
        &self,
        collection: &str,
        query: Query<'_>,
        filter: &[(&str, &str)],
    ) -> Result<Vec<Json>> {
        let mut backoff = Backoff::default();
        for _ in 0..TWIN_ROUNDS {
            let listed = self.pages(collection, filter).await?;
            if !query.is_by_name() || !has_new_twin(&listed) {
                return Ok(listed);
            }
            backoff.pause().await;
        }
        Ok(self.pages(collection, filter).await?)
    }

    fn would_see(&self, planned: &Group, sees_now: bool) -> bool {
        let targets = planned.shared_with();
        let is_shared = match planned.shares {
            Some(_) => targets.contains(self.home()) || targets.contains(Share::EVERYONE),
            None => sees_now,
        };
        is_shared || self.is_admin() || planned.project == self.home()
    }

    pub(super) async fn pages(
        &self,
        collection: &str,
        filter: &[(&str, &str)],
    ) -> Result<Vec<Json>, Fault> {
        let path = collection.replace('_', "-");
        self.cloud
            .list(Service::Network, &[&path], collection, filter)
            .await
    }

    /// Null for what is missing or forbidden.
    async fn get(&self, path: &[&str]) -> Result<Json> {
        let reply = self.cloud.get(Service::Network, path, &[]);
        match reply.await {
            Err(fault) if is_missing_or_forbidden(&fault) => Ok(Json::Null),
            reply => Ok(reply?),
        }
    }

    async fn optional_list(
        &self,
        collection: &str,
        filter: &[(&str, &str)],
    ) -> Result<Option<Vec<Json>>> {
        match self.pages(collection, filter).await {
            Err(fault) if is_missing_or_forbidden(&fault) => Ok(None),
            listed => Ok(Some(listed?)),
        }
    }
}

fn has_new_twin(listed: &[Json]) -> bool {
    let mut new = listed.iter().filter(|raw| raw["revision_number"] == 1);
    new.any(|raw| {
        let is_namesake =
            |other: &&Json| other["name"] == raw["name"] && owner(other) == owner(raw);
        listed.iter().filter(is_namesake).count() > 1
    })
}
