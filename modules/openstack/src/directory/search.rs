//! The order in which a name or an ID is sought.

use crate::client::Query;
use crate::model::looks_like_id;

/// Where a name is sought, by a project's ID.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Scope<'a> {
    Only(&'a str),
    /// There, and then among all that the user can see.
    First(&'a str),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Search {
    ById,
    ByName { project: Option<String> },
}

impl Scope<'_> {
    /// The searches for a reference, in order. The first that finds anything decides.
    pub(super) fn searches(self, reference: &str) -> Vec<Search> {
        let (Self::Only(project) | Self::First(project)) = self;
        let mut searches = Vec::from_iter(looks_like_id(reference).then_some(Search::ById));
        searches.push(Search::ByName {
            project: Some(project.to_owned()),
        });
        if matches!(self, Self::First(_)) {
            searches.push(Search::ByName { project: None });
        }
        searches
    }
}

impl Search {
    /// What to ask for in order to find `reference`.
    pub(super) fn key(&self, reference: &str) -> String {
        match self {
            Self::ById => reference.to_ascii_lowercase(),
            Self::ByName { .. } => reference.to_owned(),
        }
    }

    pub(super) fn query<'a>(&'a self, keys: &'a [String]) -> Query<'a> {
        match self {
            Self::ById => Query::ids(keys),
            Self::ByName { project } => Query::names(keys).within(project.as_deref()),
        }
    }
}
