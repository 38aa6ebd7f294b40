//! Finds the groups that rules name as their remotes, with one request for many of them.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use gatewright_api::{Failure, Result};
use indexmap::{IndexMap, IndexSet};

use super::Directory;
use super::search::{Scope, Search};
use crate::client::{Kind, Query, waves};
use crate::model::{
    Group, Label, Reference, Remote, RuleRequest, Unresolved, WantedRule, printable,
};

#[derive(Default)]
pub(super) struct Remotes {
    found: HashMap<(Kind, Reference), Result<Option<Remote>>>,
    /// Those that the group's rules have. They exist, even if they are no longer shared with us.
    in_use: HashSet<Remote>,
}

/// A reference that has not been found yet.
struct Quest<'a> {
    kind: Kind,
    reference: &'a Reference,
    /// The ID of its `remote_project`.
    project: Option<String>,
    searches: VecDeque<Search>,
}

impl Remotes {
    pub(super) fn note_use(&mut self, group: &Group) {
        let remotes = group.rules.iter().map(|stored| stored.rule.remote.clone());
        self.in_use = remotes.collect();
    }

    /// `None` until it has been sought.
    fn known(&self, kind: Kind, reference: &Reference) -> Option<Result<Option<Remote>>> {
        let as_id = kind.remote(reference.name.clone());
        if reference.project.is_none() && self.in_use.contains(&as_id) {
            return Some(Ok(Some(as_id)));
        }
        self.found.get(&(kind, reference.clone())).cloned()
    }
}

impl Directory {
    /// Seeks the remotes of rules whose group is in the project `home`, so that
    /// [`Directory::resolve`] needs no request. Until the group has been read there is no `home`,
    /// and only the remotes that name their project can be sought.
    pub(crate) async fn prepare(&self, requests: &[&RuleRequest], home: Option<&str>) {
        let rules = requests.iter().filter_map(|request| unresolved(request));
        let references = rules.map(|(kind, rule)| (kind, &rule.reference)).collect();
        self.seek(references, home).await;
    }

    /// The rule with its remote looked up, or the failure to give if there is no such remote.
    pub(crate) async fn resolve(
        &self,
        request: &RuleRequest,
        home: &str,
    ) -> Result<Result<WantedRule, Failure>> {
        let (kind, parameter, rule) = match request {
            RuleRequest::Complete(wanted) => return Ok(Ok(wanted.clone())),
            RuleRequest::Group(rule) => (Kind::SecurityGroup, "remote_group", rule),
            RuleRequest::AddressGroup(rule) => (Kind::AddressGroup, "remote_address_group", rule),
        };
        let remote = self.remote(kind, &rule.reference, home).await?;
        let missing = || self.not_found(kind, &rule.reference).parameter(parameter);
        Ok(remote.map(|found| rule.resolve(found)).ok_or_else(missing))
    }

    /// A warning, if a remote's bare name was found outside `home`, the project of the rule's group.
    pub(crate) fn stranger(&self, request: &RuleRequest, home: &str) -> Option<String> {
        let (kind, Unresolved { reference, .. }) = unresolved(request)?;
        let found = self.remotes().known(kind, reference)?.ok()??;
        let names = self.names();
        let label = names.labels.get(found.id()?)?;
        let is_guess = reference.project.is_none() && reference.name == label.name;
        (is_guess && label.project != home).then(|| {
            let (noun, name) = (kind.noun(), printable(&label.name));
            format!(
                "project {} has no {noun} `{name}`, so the remote is {}; \
                 if you mean that one, give `remote_project`",
                names.project(home),
                names.group(label),
            )
        })
    }

    /// The remote of a rule whose group is in the project `home`.
    pub(crate) async fn remote(
        &self,
        kind: Kind,
        reference: &Reference,
        home: &str,
    ) -> Result<Option<Remote>> {
        self.seek([(kind, reference)].into(), Some(home)).await;
        self.remotes().known(kind, reference).unwrap_or(Ok(None))
    }

    /// Each round makes the next search of every quest, with one request for those that are alike.
    async fn seek(&self, mut references: IndexSet<(Kind, &Reference)>, home: Option<&str>) {
        references.retain(|(kind, reference)| self.remotes().known(*kind, reference).is_none());
        let mut quests = self.start(references, home).await;
        while !quests.is_empty() {
            let mut alike: IndexMap<_, Vec<_>> = IndexMap::new();
            for mut quest in std::mem::take(&mut quests) {
                match quest.searches.pop_front() {
                    Some(search) => alike.entry((quest.kind, search)).or_default().push(quest),
                    None => self.record(quest.kind, quest.reference, Ok(None)),
                }
            }
            let search = |((kind, search), quests)| self.search(kind, search, quests);
            let work = waves(alike.into_iter().map(search));
            for wave in work {
                quests.extend(wave.await.into_iter().flatten());
            }
        }
    }

    async fn start<'a>(
        &self,
        references: IndexSet<(Kind, &'a Reference)>,
        home: Option<&str>,
    ) -> Vec<Quest<'a>> {
        let given = references.iter();
        let given: BTreeSet<_> = given.filter_map(|(_, it)| it.project.as_deref()).collect();
        let mut ids = Vec::new();
        let work = waves(given.iter().map(|it| self.project("remote_project", it)));
        for wave in work {
            ids.extend(wave.await);
        }
        let ids: HashMap<_, _> = given.into_iter().zip(ids).collect();
        let mut quests = Vec::new();
        for (kind, reference) in references {
            let project = reference.project.as_deref().and_then(|name| ids.get(name));
            let (project, scope) = match (project, home) {
                (Some(Ok(id)), _) => (Some(id.clone()), Scope::Only(id)),
                (Some(Err(failure)), _) => {
                    self.record(kind, reference, Err(failure.clone()));
                    continue;
                }
                (None, Some(home)) => (None, Scope::First(home)),
                (None, None) => continue,
            };
            quests.push(Quest {
                kind,
                reference,
                project,
                searches: scope.searches(&reference.name).into(),
            });
        }
        quests
    }

    /// Makes one search for all of `quests`, and gives back those for which it found nothing.
    async fn search<'a>(
        &self,
        kind: Kind,
        search: Search,
        quests: Vec<Quest<'a>>,
    ) -> Vec<Quest<'a>> {
        let keys = quests.iter().map(|quest| search.key(&quest.reference.name));
        let keys = Vec::from_iter(BTreeSet::from_iter(keys));
        let listed = self.reader.labels(kind, search.query(&keys)).await;
        let mut unsettled = Vec::new();
        for quest in quests {
            let found = match &listed {
                Ok(listed) => self.pick(&quest, &search, listed).await,
                Err(failure) => Err(failure.clone()),
            };
            match found {
                Ok(None) => unsettled.push(quest),
                found => self.record(kind, quest.reference, found),
            }
        }
        unsettled
    }

    async fn pick(
        &self,
        quest: &Quest<'_>,
        search: &Search,
        listed: &[Label],
    ) -> Result<Option<Remote>> {
        let name = &quest.reference.name;
        let key = [search.key(name)];
        let query = search.query(&key);
        let in_project = Query::default().within(quest.project.as_deref());
        let is_meant = |label: &&Label| query.admits(label) && in_project.admits(label);
        let mut found = Vec::from_iter(listed.iter().filter(is_meant).cloned());
        self.expect_one(quest.kind, name, &found).await?;
        if let (Search::ByName { project: None }, [stranger]) = (search, found.as_slice()) {
            let project = stranger.project.clone();
            self.learn_projects([project].into()).await?;
        }
        Ok(found.pop().map(|label| quest.kind.remote(label.id)))
    }

    fn record(&self, kind: Kind, reference: &Reference, found: Result<Option<Remote>>) {
        let key = (kind, reference.clone());
        self.remotes().found.insert(key, found);
    }
}

fn unresolved(request: &RuleRequest) -> Option<(Kind, &Unresolved)> {
    match request {
        RuleRequest::Complete(_) => None,
        RuleRequest::Group(rule) => Some((Kind::SecurityGroup, rule)),
        RuleRequest::AddressGroup(rule) => Some((Kind::AddressGroup, rule)),
    }
}
