//! Reading security groups, and what belongs to them.

use std::collections::{BTreeSet, HashMap};

use gatewright_api::Result;
use gatewright_api::store::{Kind, Object, Query};

use super::Lookup;
use super::remotes::Search;
use crate::client::is_missing_or_forbidden;

use crate::model::kinds::{SECURITY_GROUP, SECURITY_GROUP_RULE};
use crate::model::{Group, Rule, Rules, StoredRule};
use crate::tenant::address_group::ADDRESS_GROUP;
use crate::tenant::project::PROJECT;
use crate::tenant::rbac_policy::{RBAC_POLICY, SHARED};

type NameInProject<'a> = (&'a str, Option<&'a str>);

impl Lookup {
    pub(crate) async fn groups(&self, query: Query) -> Result<Vec<Group>> {
        let found = self.reader.find(&SECURITY_GROUP, &query).await?;
        self.note(&SECURITY_GROUP, &found);
        found.into_iter().map(Group::read).collect()
    }

    pub(crate) async fn group_by_id(&self, id: &str) -> Result<Option<Group>> {
        Ok(self.groups(Query::all().with("id", id)).await?.pop())
    }

    /// The rules of the group with this ID: none if it is gone.
    pub(crate) async fn rules_of(&self, id: &str) -> Result<Rules> {
        let group = self.group_by_id(id).await?;
        Ok(group.map(|group| group.rules).unwrap_or_default())
    }

    /// The group with this ID, wherever it is, or else the one of this name in the project with the
    /// ID `project`. Without one: in the token's, and then among all that the caller sees.
    pub(crate) async fn group(&self, name: &str, project: Option<&str>) -> Result<Option<Group>> {
        let found = self.groups_named(BTreeSet::from([(name, project)])).await?;
        found.into_values().next().unwrap_or(Ok(None))
    }

    /// [`Lookup::group`] for each name and project, with one request for many of them.
    pub(crate) async fn groups_named<'a>(
        &self,
        wanted: BTreeSet<NameInProject<'a>>,
    ) -> Result<HashMap<NameInProject<'a>, Result<Option<Group>>>> {
        let mut searches = Vec::new();
        for &(name, project) in &wanted {
            searches.push(Search::new(name, project, self.home()?));
        }
        self.search_all(&SECURITY_GROUP, Query::all(), &mut searches)
            .await?;
        let mut groups = HashMap::new();
        for ((name, project), search) in wanted.into_iter().zip(searches) {
            let found = self.at_most_one(&SECURITY_GROUP, name, search.found).await;
            let group = found.and_then(|found| found.map(Group::read).transpose());
            groups.insert((name, project), group);
        }
        Ok(groups)
    }

    pub(crate) async fn group_of_rule(&self, id: &str) -> Result<Option<Group>> {
        let query = Query::all().with("id", id.to_ascii_lowercase());
        match self.optional(&SECURITY_GROUP_RULE, &query).await?.pop() {
            Some(rule) => self.group_by_id(rule.text("security_group_id")).await,
            None => Ok(None),
        }
    }

    /// The rules of the other groups that the caller sees whose remote is the group `id`.
    pub(crate) async fn rules_pointing_to(&self, id: &str) -> Result<Vec<Object>> {
        // A member's rules are read from all its groups anyway, which also gives their names.
        let mut holders = Query::all();
        if self.token().is_admin {
            let query = Query::all().with("remote_group_id", id);
            let rules = self.reader.find(&SECURITY_GROUP_RULE, &query).await?;
            let ids = rules.iter().map(|rule| rule.text("security_group_id"));
            holders = holders.with_any("id", BTreeSet::from_iter(ids.filter(|it| *it != id)));
        }
        let groups = self.groups(holders).await?;
        let others = groups.iter().filter(|group| group.label.id != id);
        let rules = others.flat_map(|group| group.rules.iter());
        let pointing = rules.filter(|stored| stored.rule.remote_group() == Some(id));
        Ok(pointing.map(StoredRule::object).collect())
    }

    /// The policies that let other projects use the groups with these IDs.
    pub(crate) async fn shares(&self, groups: Vec<&str>) -> Result<Vec<Object>> {
        let query = sharing_a_group().with_any("object_id", groups);
        self.optional(&RBAC_POLICY, &query).await
    }

    pub(crate) async fn all_shares(&self) -> Result<Vec<Object>> {
        self.optional(&RBAC_POLICY, &sharing_a_group()).await
    }

    /// None where the cloud lacks the extension, or the caller the right.
    pub(crate) async fn optional(&self, kind: &'static Kind, query: &Query) -> Result<Vec<Object>> {
        match self.reader.find(kind, query).await {
            Err(fault) if is_missing_or_forbidden(&fault) => Ok(Vec::new()),
            found => Ok(found?),
        }
    }

    /// How many more rules a project may own. `None` if there is no limit, or none is told.
    pub(crate) async fn room_for_rules(&self, project: &str) -> Result<Option<i64>> {
        self.cloud
            .quota_left(project, SECURITY_GROUP_RULE.name)
            .await
    }

    /// Learns the names of the remotes of `rules`, and of the projects of all the groups met so far.
    pub(crate) async fn learn_remotes(&self, rules: Vec<&Rule>) -> Result<()> {
        let groups = rules.iter().filter_map(|rule| rule.remote_group());
        self.learn(&SECURITY_GROUP, groups.map(str::to_owned).collect())
            .await?;
        let lists = rules.iter().filter_map(|rule| rule.remote_address_group());
        self.learn(&ADDRESS_GROUP, lists.map(str::to_owned).collect())
            .await?;
        let labels = self.rule_names().labels.into_values();
        let projects = BTreeSet::from_iter(labels.map(|label| label.project));
        self.learn(&PROJECT, Vec::from_iter(projects)).await
    }
}

fn sharing_a_group() -> Query {
    let query = Query::all().with("object_type", SECURITY_GROUP.name);
    query.with("action", SHARED)
}
