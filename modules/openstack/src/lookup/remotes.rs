//! Finds the groups that rules name as their remotes, with one request for many of them.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use gatewright_api::store::{Kind, Object, Query};
use gatewright_api::table::printable;
use gatewright_api::{Failure, Result};

use super::{Lookup, LookupError};
use crate::model::kinds::SECURITY_GROUP;
use crate::model::{Group, Reference, Remote, RemoteKind, looks_like_id};
use crate::store::{AFTER_RACES, in_parallel};

/// The group whose rules the remotes are for.
pub(crate) struct Holder<'a> {
    pub(crate) project: &'a str,
    /// What its task calls it, if it may not exist yet. A remote of this name is [`Group::PARENT`].
    pub(crate) own_name: Option<&'a str>,
    /// The remotes that its rules have. They exist, even if they are no longer shared with it.
    pub(crate) in_use: HashSet<&'a Remote>,
}

impl<'a> Holder<'a> {
    pub(crate) fn of(group: Option<&'a Group>, project: &'a str) -> Self {
        let rules = group.into_iter().flat_map(|group| group.rules.iter());
        Self {
            project: group.map_or(project, |group| &group.label.project),
            own_name: None,
            in_use: rules.map(|stored| &stored.rule.remote).collect(),
        }
    }

    /// The remote, if it takes no request. `given` is the ID of the reference's project.
    fn find(&self, reference: &Reference, given: Option<&str>) -> Option<FoundRemote> {
        let is_own = reference.kind == RemoteKind::Group
            && self.own_name == Some(&reference.name)
            && given.is_none_or(|project| project == self.project);
        let id = if is_own {
            Group::PARENT
        } else {
            &reference.name
        };
        let remote = reference.kind.remote(id);
        let is_known = is_own || given.is_none() && self.in_use.contains(&remote);
        is_known.then_some(FoundRemote {
            remote,
            warning: None,
        })
    }
}

#[derive(Clone)]
pub(crate) struct FoundRemote {
    pub(crate) remote: Remote,
    /// Says so if it was found in a project that the task did not name.
    pub(crate) warning: Option<String>,
}

/// One name or ID that is being looked up.
pub(super) struct Search<'a> {
    name: &'a str,
    project: String,
    /// Whether the name may be outside `project`.
    goes_further: bool,
    pub(super) found: Vec<Object>,
}

impl<'a> Search<'a> {
    /// Only in the project `given`, else first in `usual`.
    pub(super) fn new(name: &'a str, given: Option<&str>, usual: &str) -> Self {
        Self {
            name,
            project: given.unwrap_or(usual).to_owned(),
            goes_further: given.is_none(),
            found: Vec::new(),
        }
    }

    /// The project and the value to ask for in a step, unless the step is not for this search.
    fn question(&self, stage: SearchStage) -> Option<(Option<String>, String)> {
        match stage {
            _ if !self.found.is_empty() => None,
            SearchStage::ById if looks_like_id(self.name) => {
                Some((None, self.name.to_ascii_lowercase()))
            }
            SearchStage::InProject => Some((Some(self.project.clone()), self.name.to_owned())),
            SearchStage::Anywhere if self.goes_further => Some((None, self.name.to_owned())),
            SearchStage::ById | SearchStage::Anywhere => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum SearchStage {
    ById,
    InProject,
    Anywhere,
}

/// Reads no more than a name needs: a security group's rules can be many.
pub(crate) fn names_only(kind: &Kind) -> Query {
    let fields = ["id", "name", "project_id", "tenant_id", "revision_number"].into_iter();
    let fields = fields.filter(|_| *kind == SECURITY_GROUP);
    fields.fold(Query::all(), |query, field| query.option("fields", field))
}

impl Lookup {
    /// Each step takes one request for each project. The first that finds anything decides.
    pub(super) async fn search_all(
        &self,
        kind: &'static Kind,
        base: Query,
        searches: &mut [Search<'_>],
    ) -> Result<()> {
        let base = base.option(AFTER_RACES, "");
        for stage in [
            SearchStage::ById,
            SearchStage::InProject,
            SearchStage::Anywhere,
        ] {
            let field = if stage == SearchStage::ById {
                "id"
            } else {
                "name"
            };
            let mut questions = BTreeMap::<_, BTreeSet<_>>::new();
            for (project, value) in searches.iter().filter_map(|it| it.question(stage)) {
                questions.entry(project).or_default().insert(value);
            }
            let mut reads = Vec::new();
            for (project, values) in &questions {
                let query = base.clone().with_some("project_id", project.as_ref());
                let query = query.with_any(field, values);
                reads.push(async move { self.reader.find(kind, &query).await });
            }
            let mut answers = HashMap::<_, Vec<_>>::new();
            for (project, found) in questions.keys().zip(in_parallel(reads).await) {
                for object in found? {
                    let question = (project.clone(), object.text(field).to_owned());
                    answers.entry(question).or_default().push(object);
                }
            }
            for search in &mut *searches {
                if let Some(found) = search.question(stage).and_then(|it| answers.get(&it)) {
                    search.found.clone_from(found);
                }
            }
        }
        Ok(())
    }

    /// The remote of each reference, for the group that holds its rule.
    pub(crate) async fn remotes(
        &self,
        references: &[(&Reference, &Holder<'_>)],
    ) -> Vec<Result<FoundRemote, LookupError>> {
        let names = BTreeSet::from_iter(
            references
                .iter()
                .filter_map(|(it, _)| it.project.as_deref()),
        );
        let projects = self.project_ids("remote_project", names).await;
        let mut remotes = BTreeMap::new();
        for kind in [RemoteKind::Group, RemoteKind::AddressGroup] {
            let (mut unknown, mut searches) = (Vec::new(), Vec::new());
            for (place, &(reference, holder)) in references.iter().enumerate() {
                if reference.kind != kind {
                    continue;
                }
                let given = reference.project.as_deref().and_then(|it| projects.get(it));
                let given = match given.cloned().transpose() {
                    Ok(given) => given,
                    Err(error) => {
                        remotes.insert(place, Err(error));
                        continue;
                    }
                };
                if let Some(known) = holder.find(reference, given.as_deref()) {
                    remotes.insert(place, Ok(known));
                    continue;
                }
                unknown.push((place, reference));
                searches.push(Search::new(
                    &reference.name,
                    given.as_deref(),
                    holder.project,
                ));
            }
            let searched = self.search_all(kind.stored(), names_only(kind.stored()), &mut searches);
            let searched = searched.await;
            for ((place, reference), search) in unknown.into_iter().zip(searches) {
                let found = match searched.clone() {
                    Ok(()) => self.choose(reference, search).await,
                    Err(failure) => Err(failure.into()),
                };
                remotes.insert(place, found);
            }
        }
        remotes.into_values().collect()
    }

    /// [`Lookup::project_id`] for each of the names.
    pub(crate) async fn project_ids<'a>(
        &self,
        parameter: &str,
        names: BTreeSet<&'a str>,
    ) -> HashMap<&'a str, Result<String, LookupError>> {
        let ids = names
            .iter()
            .map(|name| self.project_id(parameter, name, None));
        let ids = in_parallel(Vec::from_iter(ids)).await;
        names.into_iter().zip(ids).collect()
    }

    async fn choose(
        &self,
        reference: &Reference,
        mut search: Search<'_>,
    ) -> Result<FoundRemote, LookupError> {
        let (kind, parameter) = (reference.kind.stored(), reference.kind.parameter());
        let is_elsewhere = |object: &Object| object.text("project_id") != search.project;
        search
            .found
            .retain(|it| search.goes_further || !is_elsewhere(it));
        let found = self.at_most_one(kind, search.name, search.found).await;
        let Some(found) = found.map_err(|failure| failure.parameter(parameter))? else {
            let failure = self.not_found(kind, search.name, reference.project.as_deref());
            return Err(LookupError::Missing(failure.parameter(parameter)));
        };
        let mut warning = None;
        if is_elsewhere(&found) && found.text("name") == search.name {
            self.learn_owners(std::slice::from_ref(&found)).await?;
            warning = Some(format!(
                "project {} has no {} `{}`, so the remote is {}; \
                 if you mean that one, give `remote_project`",
                self.name_or_id(&search.project),
                kind.noun(),
                printable(search.name),
                self.label(&found),
            ));
        }
        let remote = reference.kind.remote(found.text("id"));
        Ok(FoundRemote { remote, warning })
    }

    pub(crate) fn not_found(&self, kind: &Kind, name: &str, project: Option<&str>) -> Failure {
        let place = project.map(|name| format!(" in project `{name}`"));
        let message = format!(
            "{} `{name}` was not found{}",
            kind.noun(),
            place.unwrap_or_default()
        );
        Failure::new(message).remedy(if self.token().is_admin {
            "check the name, or make it in an earlier task"
        } else {
            "check the name; another project must share its group with yours first"
        })
    }
}
