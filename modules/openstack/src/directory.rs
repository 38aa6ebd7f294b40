//! From a task's references to exactly one object each, and from IDs back to names.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use gatewright_api::{Context, Failure, Lock, Mode, Result};

use crate::client::{Kind, Query, Reader, Sight};
use crate::model::{
    Group, Label, Names, Reference, Remote, Rule, RuleRequest, Share, WantedRule, looks_like_id,
};

/// One task's look-ups. It lasts no longer, so that each task reads afresh.
pub(crate) struct Directory {
    pub(crate) reader: Reader,
    names: Mutex<Names>,
    remotes: Mutex<Remotes>,
}

#[derive(Default)]
struct Remotes {
    found: HashMap<(Kind, Reference), Option<Label>>,
    /// Those that the group's rules have. They exist, even if they are no longer shared with us.
    in_use: HashSet<Remote>,
}

/// Where a name is sought, by a project's ID.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Scope<'a> {
    Only(&'a str),
    /// There, and then among all that the user can see.
    First(&'a str),
}

impl Directory {
    pub(crate) fn new(reader: Reader) -> Self {
        Self {
            reader,
            names: Mutex::default(),
            remotes: Mutex::default(),
        }
    }

    pub(crate) fn names(&self) -> MutexGuard<'_, Names> {
        self.names.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn remotes(&self) -> MutexGuard<'_, Remotes> {
        self.remotes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The ID of the project that `parameter` names.
    pub(crate) async fn project(&self, parameter: &str, reference: &str) -> Result<String> {
        let found = self.reader.project_id(reference).await;
        let found = found.and_then(|found| {
            let remedy = match self.reader.is_admin() {
                true => "check the project's name or ID",
                false => "a member can give only its own projects by name; give another's ID",
            };
            let message = format!("project `{reference}` was not found");
            found.ok_or_else(|| Failure::new(message).remedy(remedy))
        });
        let id = found.map_err(|failure| failure.parameter(parameter))?;
        self.learn_projects([id.clone()].into()).await?;
        Ok(id)
    }

    /// [`Directory::project`] for an optional parameter `project`.
    pub(crate) async fn given_project(&self, reference: &Option<String>) -> Result<Option<String>> {
        match crate::model::named("project", reference)? {
            Some(reference) => self.project("project", reference).await.map(Some),
            None => Ok(None),
        }
    }

    /// The scope for the group of a rule: the project that the task gives, else ours first.
    pub(crate) fn scope<'a>(&'a self, project: Option<&'a str>) -> Scope<'a> {
        project.map_or(Scope::First(self.reader.home()), Scope::Only)
    }

    /// The group with this ID, wherever it is, or else the one with this name in `scope`.
    pub(crate) async fn group(&self, reference: &str, scope: Scope<'_>) -> Result<Option<Group>> {
        let id = [reference.to_ascii_lowercase()];
        for query in searches(reference, &id, scope) {
            let mut found = self.reader.groups(query).await?;
            let labels: Vec<_> = found.iter().map(Group::label).collect();
            self.expect_one(Kind::SecurityGroup, reference, &labels)
                .await?;
            if let Some(group) = found.pop() {
                let remotes = group.rules.iter().map(|stored| stored.rule.remote.clone());
                self.remotes().in_use = remotes.collect();
                return Ok(Some(group));
            }
        }
        Ok(None)
    }

    /// The remote of a rule whose group is in the project `home`.
    pub(crate) async fn remote(
        &self,
        kind: Kind,
        reference: &Reference,
        home: &str,
    ) -> Result<Option<Remote>> {
        let remote = match kind {
            Kind::SecurityGroup => Remote::Group,
            Kind::AddressGroup => Remote::AddressGroup,
        };
        let as_id = remote(reference.name.clone());
        if reference.project.is_none() && self.remotes().in_use.contains(&as_id) {
            return Ok(Some(as_id));
        }
        let key = (kind, reference.clone());
        let known = self.remotes().found.get(&key).cloned();
        let label = match known {
            Some(label) => label,
            None => self.seek(kind, reference, home).await?,
        };
        self.remotes().found.insert(key, label.clone());
        Ok(label.map(|label| remote(label.id)))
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

    pub(crate) fn not_found(&self, kind: Kind, Reference { name, project }: &Reference) -> Failure {
        let place = project.as_ref().map(|name| format!(" in project `{name}`"));
        let place = place.unwrap_or_default();
        let remedy = match self.reader.is_admin() {
            true => "check the name, or make it in an earlier task",
            false => "check the name; another project must share its group with yours first",
        };
        Failure::new(format!("{} `{name}` was not found{place}", kind.noun())).remedy(remedy)
    }

    /// Learns the names of the remotes of `rules`, and of the projects of all that is known.
    pub(crate) async fn learn(&self, rules: Vec<&Rule>) -> Result<()> {
        for kind in [Kind::SecurityGroup, Kind::AddressGroup] {
            let remotes = rules.iter().filter_map(|rule| match kind {
                Kind::SecurityGroup => rule.remote_group(),
                Kind::AddressGroup => rule.remote_address_group(),
            });
            let unknown = remotes.filter(|id| !self.names().labels.contains_key(*id));
            let ids = Vec::from_iter(BTreeSet::from_iter(unknown.map(str::to_owned)));
            let query = Query {
                ids: Some(&ids),
                ..Query::default()
            };
            self.note(self.reader.labels(kind, query).await?);
        }
        let projects = {
            let names = self.names();
            let labels = names.labels.values();
            labels.map(|label| label.project.clone()).collect()
        };
        self.learn_projects(projects).await
    }

    pub(crate) async fn learn_projects(&self, ids: BTreeSet<String>) -> Result<()> {
        for id in ids {
            if id != Share::EVERYONE
                && let Sight::Named(name) = self.reader.project(&id).await?
            {
                self.names().projects.insert(id, name);
            }
        }
        Ok(())
    }

    pub(crate) fn note(&self, labels: impl IntoIterator<Item = Label>) {
        let labels = labels.into_iter().map(|label| (label.id.clone(), label));
        self.names().labels.extend(labels);
    }

    async fn seek(&self, kind: Kind, reference: &Reference, home: &str) -> Result<Option<Label>> {
        let project = match &reference.project {
            Some(project) => Some(self.project("remote_project", project).await?),
            None => None,
        };
        let scope = project.as_deref().map_or(Scope::First(home), Scope::Only);
        let id = [reference.name.to_ascii_lowercase()];
        for query in searches(&reference.name, &id, scope) {
            let mut found = self.reader.labels(kind, query).await?;
            found.retain(|label| project.as_ref().is_none_or(|id| *id == label.project));
            self.expect_one(kind, &reference.name, &found).await?;
            if let Some(label) = found.pop() {
                return Ok(Some(label));
            }
        }
        Ok(None)
    }

    /// Notes what a search found, and fails if it found several.
    async fn expect_one(&self, kind: Kind, name: &str, found: &[Label]) -> Result<()> {
        const MOST_SHOWN: usize = 10;
        let shown = found.iter().take(MOST_SHOWN);
        self.note(shown.clone().cloned());
        if found.len() < 2 {
            return Ok(());
        }
        let projects: BTreeSet<_> = shown.clone().map(|label| label.project.clone()).collect();
        let remedy = match projects.len() {
            1 => "give the ID of the one that you mean",
            _ => "name its project with `project` or `remote_project`, or give its ID",
        };
        self.learn_projects(projects).await?;
        let names = self.names();
        let candidate = |label: &Label| format!("{} ({})", names.group(label), label.id);
        let candidates = Vec::from_iter(shown.map(candidate)).join(", ");
        let (count, noun) = (found.len(), kind.noun());
        Err(
            Failure::new(format!("{count} {noun}s are named `{name}`: {candidates}"))
                .remedy(remedy),
        )
    }
}

/// The searches for a reference, in order. The first that finds anything decides.
fn searches<'a>(name: &'a str, as_id: &'a [String], scope: Scope<'a>) -> Vec<Query<'a>> {
    let named = |project| Query {
        ids: None,
        name: Some(name),
        project,
    };
    let by_id = Query {
        ids: Some(as_id),
        ..Query::default()
    };
    let mut searches = Vec::from_iter(looks_like_id(name).then_some(by_id));
    match scope {
        Scope::Only(project) => searches.push(named(Some(project))),
        Scope::First(project) => searches.extend([named(Some(project)), named(None)]),
    }
    searches
}

/// Keeps other hosts and runs off a group's name: Neutron lets them all make it, and its rules.
pub(crate) async fn lock(project: &str, name: &str, context: &Context) -> Result<Option<Lock>> {
    if context.mode == Mode::CheckTask {
        return Ok(None);
    }
    let name = format!("security group {project}/{name}");
    context.run.lock(&name).await.map(Some)
}
