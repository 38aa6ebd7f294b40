//! Chooses one version of each collection, so that every range is met.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::rc::Rc;

use gatewright_data::{Error, Origin};
use indexmap::IndexMap;
use semver::Version;

use super::collection_source::Description;
use super::requirements::collection_name;
use super::server::{self, Release, Server, Servers};
use super::version::{self, Range};
use super::{Options, Result, during};

const MAX_TRIES: usize = 10_000;

/// A version constraint on a collection.
#[derive(Clone)]
pub(super) struct Constraint {
    pub(super) name: String,
    pub(super) range: Range,
    pub(super) server: Option<String>,
    /// The collection that asks for it; `None` for the user.
    pub(super) dependent: Option<String>,
    pub(super) origin: Option<Origin>,
}

#[derive(Clone)]
pub(super) struct Choice<'a> {
    pub(super) version: Option<Version>,
    pub(super) place: Location<'a>,
}

#[derive(Clone)]
pub(super) enum Location<'a> {
    Installed,
    /// From git, a tarball or a folder, and ready in this folder.
    Fetched(PathBuf),
    Server(&'a Server, Rc<Release>),
}

pub(super) type Choices<'a> = IndexMap<String, Choice<'a>>;
type Listed<'a> = Rc<[(Version, String, &'a Server)]>;

/// Why the current choices fail, and the collections for which another version might help.
struct Conflict {
    error: Error,
    culprits: BTreeSet<String>,
}

pub(super) struct Resolver<'a> {
    options: &'a Options,
    servers: &'a Servers,
    /// The `ansible_collections` folders.
    places: &'a [PathBuf],
    /// The collections that the user has named.
    named: BTreeSet<String>,
    listed: HashMap<String, Listed<'a>>,
    releases: HashMap<(String, Version), Rc<Release>>,
    tries: usize,
}

impl Constraint {
    pub(super) fn all_of(
        dependent: &str,
        dependencies: &BTreeMap<String, String>,
    ) -> Result<Vec<Self>> {
        let constraint = |(name, range): (&String, &String)| {
            Ok(Self {
                name: collection_name(name)?,
                range: Range::parse(range)?,
                server: None,
                dependent: Some(dependent.to_owned()),
                origin: None,
            })
        };
        // A dependency on a repository has been fetched with the collection that names it.
        let on_servers = dependencies.iter().filter(|(name, _)| !name.contains('/'));
        let constraints: Result<_> = on_servers.map(constraint).collect();
        constraints.map_err(|error| during(format_args!("the dependencies of {dependent}"), error))
    }

    fn is_met_by(&self, version: Option<&Version>) -> bool {
        version.is_none_or(|version| self.range.has(version))
    }
}

/// What is installed under a name, in the first of `places` that has it.
pub(super) fn installed(name: &str, places: &[PathBuf]) -> Option<Description> {
    let mut folders = places
        .iter()
        .map(|place| place.join(name.replace('.', "/")));
    let folder =
        folders.find(|folder| folder.read_dir().is_ok_and(|mut it| it.next().is_some()))?;
    Some(Description::read(&folder).unwrap_or_else(|_| Description {
        name: name.to_owned(),
        version: None,
        dependencies: BTreeMap::new(),
    }))
}

impl<'a> Resolver<'a> {
    pub(super) fn new(options: &'a Options, servers: &'a Servers, places: &'a [PathBuf]) -> Self {
        Self {
            options,
            servers,
            places,
            named: BTreeSet::new(),
            listed: HashMap::new(),
            releases: HashMap::new(),
            tries: 0,
        }
    }

    /// Adds a choice for each need, and for their dependencies, to those that are `fixed`.
    pub(super) async fn resolve(
        &mut self,
        constraints: &[Constraint],
        fixed: Choices<'a>,
    ) -> Result<Choices<'a>> {
        let named = constraints
            .iter()
            .filter(|constraint| constraint.dependent.is_none());
        self.named = named.map(|constraint| constraint.name.clone()).collect();
        self.search(constraints, fixed)
            .await?
            .map_err(|conflict| conflict.error)
    }

    async fn search(
        &mut self,
        constraints: &[Constraint],
        chosen: Choices<'a>,
    ) -> Result<std::result::Result<Choices<'a>, Conflict>> {
        let is_broken = |constraint: &&Constraint| {
            chosen
                .get(&constraint.name)
                .is_some_and(|it| !constraint.is_met_by(it.version.as_ref()))
        };
        if let Some(broken) = constraints.iter().find(is_broken) {
            return Ok(Err(conflict_for(&broken.name, constraints)));
        }
        let Some(Constraint { name, .. }) = constraints
            .iter()
            .find(|constraint| !chosen.contains_key(&constraint.name))
        else {
            return Ok(Ok(chosen));
        };
        let own: Vec<_> = constraints
            .iter()
            .filter(|constraint| constraint.name == *name)
            .collect();
        let fits =
            |version: Option<&Version>| own.iter().all(|constraint| constraint.is_met_by(version));
        let mut conflict = None::<Conflict>;
        let mut culprits = conflict_for(name, constraints).culprits;
        let present = installed(name, self.places)
            .filter(|it| fits(it.version.as_ref()) && !self.is_forced(name));
        let mut candidates = Candidates::new(present, self.options.upgrade);
        while let Some((choice, dependencies)) = self.next(&mut candidates, name, &own).await? {
            let (mut constraints, mut chosen) = (constraints.to_vec(), chosen.clone());
            if !self.options.no_deps {
                constraints.extend(Constraint::all_of(name, &dependencies)?);
            }
            chosen.insert(name.clone(), choice);
            match Box::pin(self.search(&constraints, chosen)).await? {
                Err(found) if found.culprits.contains(name) => {
                    culprits.extend(found.culprits.iter().cloned());
                    conflict.get_or_insert(found);
                }
                // No other version of this collection would help.
                ended => return Ok(ended),
            }
        }
        let error = match conflict {
            Some(conflict) => conflict.error,
            None => self.no_version_error(name, &own, constraints).await?,
        };
        Ok(Err(Conflict { error, culprits }))
    }

    fn is_forced(&self, name: &str) -> bool {
        self.options.force_with_deps || self.options.force && self.named.contains(name)
    }

    /// The next version to try, with its dependencies. A suitable installed version needs no
    /// request.
    async fn next(
        &mut self,
        candidates: &mut Candidates,
        name: &str,
        constraints: &[&Constraint],
    ) -> Result<Option<(Choice<'a>, BTreeMap<String, String>)>> {
        self.tries += 1;
        if self.tries > MAX_TRIES {
            let error = Error::new(format!(
                "no versions that fit together were found in {MAX_TRIES} tries"
            ));
            return Err(error.remedy("narrow the ranges in the requirements"));
        }
        let keep = |it: Description| {
            (
                Choice {
                    version: it.version,
                    place: Location::Installed,
                },
                it.dependencies,
            )
        };
        if let Some(present) = candidates
            .present
            .take_if(|it| !candidates.prefers_newest || it.version.is_none())
        {
            return Ok(Some(keep(present)));
        }
        let listed = self.versions(name, constraints).await?;
        let takes_pre = self.options.pre
            || constraints
                .iter()
                .any(|constraint| constraint.range.names_a_pre_release());
        let fits = |version: &Version| {
            (takes_pre || version.pre.is_empty())
                && constraints
                    .iter()
                    .all(|constraint| constraint.range.has(version))
        };
        let offered = listed
            .iter()
            .filter(|(version, ..)| fits(version))
            .nth(candidates.tried);
        let is_no_older =
            |it: &mut Description| it.version.as_ref() >= offered.map(|(version, ..)| version);
        if let Some(present) = candidates.present.take_if(is_no_older) {
            return Ok(Some(keep(present)));
        }
        let Some((version, written, server)) = offered else {
            return Ok(None);
        };
        candidates.tried += 1;
        let key = (name.to_owned(), version.clone());
        let release = match self.releases.get(&key) {
            Some(release) => Rc::clone(release),
            None => Rc::new(
                server
                    .release(name, written)
                    .await
                    .map_err(|error| during(name, error))?,
            ),
        };
        self.releases.insert(key, Rc::clone(&release));
        let dependencies = release.metadata.dependencies.clone().unwrap_or_default();
        let place = Location::Server(server, release);
        Ok(Some((
            Choice {
                version: Some(version.clone()),
                place,
            },
            dependencies,
        )))
    }

    fn servers_for(&self, constraints: &[&Constraint]) -> &'a [Server] {
        let source = constraints
            .iter()
            .find_map(|constraint| constraint.server.as_deref());
        source.map_or(self.servers.configured(), |source| {
            self.servers.named(source)
        })
    }

    /// Every version on offer, the newest first. Of two servers that have one, the first gives it.
    async fn versions(&mut self, name: &str, constraints: &[&Constraint]) -> Result<Listed<'a>> {
        if let Some(listed) = self.listed.get(name) {
            return Ok(Rc::clone(listed));
        }
        let mut listed = Vec::new();
        for server in self.servers_for(constraints) {
            let versions = server
                .collection_versions(name)
                .await
                .map_err(|error| during(name, error))?;
            listed.extend(
                versions
                    .into_iter()
                    .filter_map(|it| Some((version::parse(&it)?, it, server))),
            );
        }
        listed.sort_by(|left, right| right.0.cmp(&left.0));
        listed.dedup_by(|left, right| left.0 == right.0);
        Ok(Rc::clone(
            self.listed.entry(name.to_owned()).or_insert(listed.into()),
        ))
    }

    async fn no_version_error(
        &mut self,
        name: &str,
        own: &[&Constraint],
        constraints: &[Constraint],
    ) -> Result<Error> {
        let (listed, error) = (
            self.versions(name, own).await?,
            conflict_for(name, constraints).error,
        );
        if listed.is_empty() {
            let message = format!(
                "{} has no collection {name}",
                server::names_of(self.servers_for(own))
            );
            return Ok(
                Error { message, ..error }.remedy("check its name; a role belongs under `roles:`")
            );
        }
        let newest: Vec<_> = listed
            .iter()
            .take(10)
            .map(|(_, written, _)| written.as_str())
            .collect();
        Ok(error.remedy(format!(
            "widen a range; its newest versions are {}",
            newest.join(", ")
        )))
    }
}

/// The search's position among one collection's versions.
struct Candidates {
    /// The installed one, if it fits and has not been tried.
    present: Option<Description>,
    prefers_newest: bool,
    tried: usize,
}

impl Candidates {
    fn new(present: Option<Description>, prefers_newest: bool) -> Self {
        Self {
            present,
            prefers_newest,
            tried: 0,
        }
    }
}

fn conflict_for(name: &str, constraints: &[Constraint]) -> Conflict {
    let own = || {
        constraints
            .iter()
            .filter(|constraint| constraint.name == name)
    };
    let describe = |constraint: &Constraint| match &constraint.dependent {
        Some(dependent) => format!("`{}` (for {dependent})", constraint.range),
        None => format!("`{}`", constraint.range),
    };
    let ranges: Vec<_> = own().map(describe).collect();
    let error = Error::new(format!(
        "no version of {name} fits {}",
        ranges.join(" and ")
    ));
    Conflict {
        error: error
            .remedy("widen a range")
            .at(own().find_map(|constraint| constraint.origin.as_ref())),
        culprits: own()
            .filter_map(|constraint| constraint.dependent.clone())
            .chain([name.to_owned()])
            .collect(),
    }
}
