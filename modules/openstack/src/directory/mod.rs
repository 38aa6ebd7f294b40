//! From a task's references to exactly one object each, and from IDs back to names.

mod remotes;
mod search;

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use gatewright_api::{Failure, Result};

use crate::client::{Kind, Query, Reader, Sight};
use crate::model::{Group, Label, Names, Reference, Rule, Share};
use remotes::Remotes;
pub(crate) use search::Scope;

/// One task's look-ups. It lasts no longer, so that each task reads afresh.
pub(crate) struct Directory {
    pub(crate) reader: Reader,
    names: Mutex<Names>,
    remotes: Mutex<Remotes>,
}

impl Directory {
    pub(crate) fn new(reader: Reader) -> Self {
        let mut names = Names::default();
        if let Some(name) = reader.home_name() {
            names.projects.insert(reader.home().into(), name.into());
        }
        Self {
            reader,
            names: Mutex::new(names),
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
        for search in scope.searches(reference) {
            let key = [search.key(reference)];
            let mut found = self.reader.groups(search.query(&key)).await?;
            let labels: Vec<_> = found.iter().map(Group::label).collect();
            self.expect_one(Kind::SecurityGroup, reference, &labels)
                .await?;
            if let Some(group) = found.pop() {
                self.remotes().note_use(&group);
                return Ok(Some(group));
            }
        }
        Ok(None)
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
            self.note(self.reader.labels(kind, Query::ids(&ids)).await?);
        }
        self.learn_owners().await
    }

    /// Learns the names of the projects of all the groups that have been found.
    pub(crate) async fn learn_owners(&self) -> Result<()> {
        let projects = {
            let names = self.names();
            let labels = names.labels.values();
            labels.map(|label| label.project.clone()).collect()
        };
        self.learn_projects(projects).await
    }

    pub(crate) async fn learn_projects(&self, mut ids: BTreeSet<String>) -> Result<()> {
        ids.remove(Share::EVERYONE);
        let ids = Vec::from_iter(ids);
        let sights = self.reader.projects(&ids).await?;
        for (id, sight) in ids.into_iter().zip(sights) {
            if let Sight::Named(name) = sight {
                self.names().projects.insert(id, name);
            }
        }
        Ok(())
    }

    pub(crate) fn note(&self, labels: impl IntoIterator<Item = Label>) {
        let labels = labels.into_iter().map(|label| (label.id.clone(), label));
        self.names().labels.extend(labels);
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
