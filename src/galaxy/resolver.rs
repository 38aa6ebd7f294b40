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

const MOST_TRIES: usize = 10_000;

/// A range that a collection must be in.
#[derive(Clone)]
pub(super) struct Need {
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
    pub(super) place: Place<'a>,
}

#[derive(Clone)]
pub(super) enum Place<'a> {
    Installed,
    /// From git, a tarball or a folder, and ready in this folder.
    Fetched(PathBuf),
    Server(&'a Server, Rc<Release>),
}

pub(super) type Choices<'a> = IndexMap<String, Choice<'a>>;
type Listed<'a> = Rc<[(Version, String, &'a Server)]>;

/// Why the choices so far cannot stand, and the collections whose choice could change that.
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

impl Need {
    pub(super) fn all_of(
        dependent: &str,
        dependencies: &BTreeMap<String, String>,
    ) -> Result<Vec<Self>> {
        let need = |(name, range): (&String, &String)| {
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
        let needs: Result<_> = on_servers.map(need).collect();
        needs.map_err(|error| during(format_args!("the dependencies of {dependent}"), error))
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
        needs: &[Need],
        fixed: Choices<'a>,
    ) -> Result<Choices<'a>> {
        let named = needs.iter().filter(|need| need.dependent.is_none());
        self.named = named.map(|need| need.name.clone()).collect();
        self.search(needs, fixed)
            .await?
            .map_err(|conflict| conflict.error)
    }

    async fn search(
        &mut self,
        needs: &[Need],
        chosen: Choices<'a>,
    ) -> Result<std::result::Result<Choices<'a>, Conflict>> {
        let is_broken = |need: &&Need| {
            chosen
                .get(&need.name)
                .is_some_and(|it| !need.is_met_by(it.version.as_ref()))
        };
        if let Some(broken) = needs.iter().find(is_broken) {
            return Ok(Err(no_fit(&broken.name, needs)));
        }
        let Some(Need { name, .. }) = needs.iter().find(|need| !chosen.contains_key(&need.name))
        else {
            return Ok(Ok(chosen));
        };
        let own: Vec<_> = needs.iter().filter(|need| need.name == *name).collect();
        let fits = |version: Option<&Version>| own.iter().all(|need| need.is_met_by(version));
        let mut conflict = None::<Conflict>;
        let mut culprits = no_fit(name, needs).culprits;
        let present = installed(name, self.places)
            .filter(|it| fits(it.version.as_ref()) && !self.is_forced(name));
        let mut candidates = Candidates::new(present, self.options.upgrade);
        while let Some((choice, dependencies)) = self.next(&mut candidates, name, &own).await? {
            let (mut needs, mut chosen) = (needs.to_vec(), chosen.clone());
            if !self.options.no_deps {
                needs.extend(Need::all_of(name, &dependencies)?);
            }
            chosen.insert(name.clone(), choice);
            match Box::pin(self.search(&needs, chosen)).await? {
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
            None => self.nothing_fits(name, &own, needs).await?,
        };
        Ok(Err(Conflict { error, culprits }))
    }

    fn is_forced(&self, name: &str) -> bool {
        self.options.force_with_deps || self.options.force && self.named.contains(name)
    }

    /// The next version to try, with its dependencies. No server is asked while an installed one serves.
    async fn next(
        &mut self,
        candidates: &mut Candidates,
        name: &str,
        needs: &[&Need],
    ) -> Result<Option<(Choice<'a>, BTreeMap<String, String>)>> {
        self.tries += 1;
        if self.tries > MOST_TRIES {
            let error = Error::new(format!(
                "no versions that fit together were found in {MOST_TRIES} tries"
            ));
            return Err(error.remedy("narrow the ranges in the requirements"));
        }
        let keep = |it: Description| {
            (
                Choice {
                    version: it.version,
                    place: Place::Installed,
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
        let listed = self.versions(name, needs).await?;
        let takes_pre =
            self.options.pre || needs.iter().any(|need| need.range.names_a_pre_release());
        let fits = |version: &Version| {
            (takes_pre || version.pre.is_empty())
                && needs.iter().all(|need| need.range.has(version))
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
        let place = Place::Server(server, release);
        Ok(Some((
            Choice {
                version: Some(version.clone()),
                place,
            },
            dependencies,
        )))
    }

    fn servers_for(&self, needs: &[&Need]) -> &'a [Server] {
        let source = needs.iter().find_map(|need| need.server.as_deref());
        source.map_or(self.servers.configured(), |source| {
            self.servers.named(source)
        })
    }

    /// Every version on offer, the newest first. Of two servers that have one, the first gives it.
    async fn versions(&mut self, name: &str, needs: &[&Need]) -> Result<Listed<'a>> {
        if let Some(listed) = self.listed.get(name) {
            return Ok(Rc::clone(listed));
        }
        let mut listed = Vec::new();
        for server in self.servers_for(needs) {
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

    async fn nothing_fits(&mut self, name: &str, own: &[&Need], needs: &[Need]) -> Result<Error> {
        let (listed, error) = (self.versions(name, own).await?, no_fit(name, needs).error);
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

/// How far the versions of one collection have been tried.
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

fn no_fit(name: &str, needs: &[Need]) -> Conflict {
    let own = || needs.iter().filter(|need| need.name == name);
    let describe = |need: &Need| match &need.dependent {
        Some(dependent) => format!("`{}` (for {dependent})", need.range),
        None => format!("`{}`", need.range),
    };
    let ranges: Vec<_> = own().map(describe).collect();
    let error = Error::new(format!(
        "no version of {name} fits {}",
        ranges.join(" and ")
    ));
    Conflict {
        error: error
            .remedy("widen a range")
            .at(own().find_map(|need| need.origin.as_ref())),
        culprits: own()
            .filter_map(|need| need.dependent.clone())
            .chain([name.to_owned()])
            .collect(),
    }
}
