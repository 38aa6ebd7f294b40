//! Fetches collections: first those from git, tarballs and folders, then those from Galaxy servers.

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};

use gatewright_data::Error;

use super::collection_source::{self, Description};
use super::requirements::{Collection, CollectionSource};
use super::resolver::{Choice, Choices, Constraint, Location, Resolver};
use super::server::{Release, Server};
use super::{Installer, Result, archive, during, fetch, first_place};
use crate::bridge::collections_in;
use crate::config::expand_path;
use crate::files::unreadable;

impl Installer<'_> {
    pub(super) async fn stage_collections(
        &mut self,
        wanted: Vec<Collection>,
        roots: &[PathBuf],
    ) -> Result<()> {
        if wanted.is_empty() {
            return Ok(());
        }
        let places: Vec<_> = roots.iter().map(|root| collections_in(root)).collect();
        let place = first_place(&places, "collections_path")?;
        let (constraints, fetched) = self.fetch_own_sources(wanted, place).await?;
        let mut resolver = Resolver::new(self.options, &self.servers, &places);
        let chosen = resolver.resolve(&constraints, fetched).await?;
        for (name, choice) in &chosen {
            let version = choice.version.as_ref().map(|version| format!(" {version}"));
            let what = format!("the collection {name}{}", version.unwrap_or_default());
            let folder = match &choice.place {
                Location::Installed => {
                    self.progress
                        .step(&format!("Keeping {what}, which is installed already"));
                    None
                }
                Location::Fetched(folder) => Some(folder.clone()),
                Location::Server(server, release) => {
                    let scratch = self.staging.scratch(place)?;
                    let fetched = self.download(name, choice, server, release, &scratch).await;
                    self.ignore_if_asked(fetched.map(Some).map_err(|error| during(&what, error)))?
                }
            };
            if let Some(folder) = folder {
                self.staging
                    .add(what, folder, place, &name.replace('.', "/"))?;
            }
        }
        Ok(())
    }

    /// Fetches what comes from git, tarballs and folders, and gives the ranges that remain to be met.
    async fn fetch_own_sources(
        &mut self,
        wanted: Vec<Collection>,
        place: &Path,
    ) -> Result<(Vec<Constraint>, Choices<'static>)> {
        let (mut constraints, mut fetched) = (Vec::new(), Choices::new());
        let (mut queue, mut seen) = (VecDeque::from(wanted), HashSet::new());
        while let Some(Collection { source, origin }) = queue.pop_front() {
            if let CollectionSource::Galaxy {
                name,
                range,
                server,
            } = source
            {
                server
                    .as_ref()
                    .map(|source| self.servers.add(source))
                    .transpose()
                    .map_err(|error| error.at(&origin))?;
                constraints.push(Constraint {
                    name,
                    range,
                    server,
                    dependent: None,
                    origin,
                });
                continue;
            }
            let scratch = self.staging.scratch(place)?;
            let found = self
                .fetch_source(&source, &scratch)
                .await
                .map_err(|error| error.at(&origin));
            for (about, folder) in self.ignore_if_asked(found)? {
                if fetched.contains_key(&about.name) {
                    let warning = Error::new(format!(
                        "{} has two sources, and the first is taken",
                        about.name
                    ));
                    self.progress.warn(&warning.at(&origin));
                    continue;
                }
                if !self.options.no_deps {
                    constraints.extend(Constraint::all_of(&about.name, &about.dependencies)?);
                    let elsewhere = about
                        .dependencies
                        .into_iter()
                        .filter(|(name, _)| name.contains('/'));
                    for (url, version) in elsewhere.filter(|(url, _)| seen.insert(url.clone())) {
                        queue.push_back(Collection::new(&url, None, Some(version), None)?);
                    }
                }
                fetched.insert(
                    about.name,
                    Choice {
                        version: about.version,
                        place: Location::Fetched(folder),
                    },
                );
            }
        }
        Ok((constraints, fetched))
    }

    /// Each collection of a source, with the folder in which it is ready.
    async fn fetch_source(
        &self,
        source: &CollectionSource,
        scratch: &Path,
    ) -> Result<Vec<(Description, PathBuf)>> {
        let named = |source: &str, error| {
            during(
                format_args!("the collection at {}", fetch::without_credentials(source)),
                error,
            )
        };
        match source {
            CollectionSource::Galaxy { .. } => Ok(Vec::new()),
            CollectionSource::Tarball(source) => {
                let tarball = fetch::tarball(source, scratch, &self.http, self.progress).await?;
                let folder = scratch.join("unpacked");
                let about = collection_source::unpack(&tarball, &folder)
                    .map_err(|error| named(source, error))?;
                Ok(vec![(about, folder)])
            }
            CollectionSource::Folder(path) => {
                let folder = expand_path(path, Path::new(""));
                build_all(&folder, Path::new("/"), scratch).map_err(|error| named(path, error))
            }
            CollectionSource::Git {
                url,
                folder,
                version,
            } => {
                let checkout = scratch.join("checkout");
                fetch::clone(url, version.as_deref(), &checkout, self.progress).await?;
                let checkout = checkout
                    .canonicalize()
                    .map_err(|error| unreadable(&checkout, &error))?;
                let inner = checkout.join(folder).canonicalize().ok();
                let inner = inner.filter(|inner| {
                    inner.starts_with(&checkout) && archive::stays_inside(Path::new(folder))
                });
                let missing = || {
                    Error::new(format!("it has no folder `{folder}`"))
                        .remedy("correct what follows `#`")
                };
                let built = inner
                    .ok_or_else(missing)
                    .and_then(|inner| build_all(&inner, &checkout, scratch));
                built.map_err(|error| named(url, error))
            }
        }
    }

    async fn download(
        &self,
        name: &str,
        choice: &Choice<'_>,
        server: &Server,
        release: &Release,
        scratch: &Path,
    ) -> Result<PathBuf> {
        let (tarball, folder) = (scratch.join("download"), scratch.join("unpacked"));
        server
            .download(&release.download_url, &tarball, self.progress)
            .await?;
        let (found, expected) = (
            collection_source::checksum(&tarball)?,
            &release.artifact.sha256,
        );
        if !found.eq_ignore_ascii_case(expected) {
            return Err(Error::new(format!(
                "the download has the checksum {found}, and the server lists {expected}"
            ))
            .remedy("try again; if it stays so, tell the server's keeper"));
        }
        let about = collection_source::unpack(&tarball, &folder)?;
        if about.name != name || about.version != choice.version {
            let error =
                Error::new("the download is another collection or version than the server lists");
            return Err(error.remedy("tell the server's keeper"));
        }
        Ok(folder)
    }
}

fn build_all(
    folder: &Path,
    boundary: &Path,
    scratch: &Path,
) -> Result<Vec<(Description, PathBuf)>> {
    let build = |(number, source): (usize, PathBuf)| {
        let built = scratch.join(format!("built-{number}"));
        Ok((collection_source::build(&source, boundary, &built)?, built))
    };
    collection_source::find_in(folder)?
        .into_iter()
        .enumerate()
        .map(build)
        .collect()
}
