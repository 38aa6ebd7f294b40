//! Fetches roles, and the roles that they depend on.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};

use gatewright_data::Error;
use serde_json::json;

use super::requirements::{Document, Role, RoleSource, entries};
use super::server::{self, RoleVersion};
use super::{Installer, Result, archive, during, fetch, first_place, version};
use crate::files::unwritable;

/// Ansible's own record of a role's version, which `ansible-galaxy role list` reads.
const RECORD: &str = "meta/.galaxy_install_info";

impl Installer<'_> {
    pub(super) async fn stage_roles(&mut self, roles: Vec<Role>, places: &[PathBuf]) -> Result<()> {
        let mut queue: VecDeque<_> = roles.into_iter().map(|role| (role, false)).collect();
        let mut versions = HashMap::new();
        while let Some((role, is_dependency)) = queue.pop_front() {
            if let Some(first) = versions.get(&role.name) {
                self.warn_of_other_version(&role, Option::as_ref(first), "is asked for first");
                continue;
            }
            versions.insert(role.name.clone(), role.version.clone());
            let mut folders = places.iter().map(|place| place.join(&role.name));
            let installed =
                folders.find(|folder| folder.read_dir().is_ok_and(|mut it| it.next().is_some()));
            if let Some(folder) = installed.filter(|_| !self.replaces(is_dependency)) {
                self.progress
                    .step(&format!("The role {} is installed already", role.name));
                self.warn_of_other_version(
                    &role,
                    recorded_version(&folder).as_ref(),
                    "stays without --force",
                );
                continue;
            }
            let staged = self
                .stage_role(&role, first_place(places, "roles_path")?)
                .await;
            let staged =
                staged.map_err(|error| during(format_args!("the role {}", role.name), error));
            let dependencies =
                self.ignore_if_asked(staged.map_err(|error| error.at(&role.origin)))?;
            queue.extend(dependencies.into_iter().map(|role| (role, true)));
        }
        Ok(())
    }

    fn warn_of_other_version(&self, role: &Role, other: Option<&String>, why: &str) {
        if let Some(wanted) = role
            .version
            .as_ref()
            .filter(|wanted| Some(*wanted) != other)
        {
            let other = other.map_or("another version", String::as_str);
            let message = format!(
                "the role {} is not installed at {wanted}: {other} {why}",
                role.name
            );
            self.progress.warn(&Error::new(message).at(&role.origin));
        }
    }

    /// Gives the role's dependencies.
    async fn stage_role(&mut self, role: &Role, place: &Path) -> Result<Vec<Role>> {
        let target = place.join(&role.name);
        if target.read_dir().is_ok_and(|mut it| it.next().is_some())
            && meta_file(&target, "main").is_none()
        {
            let error = Error::new(format!(
                "{} is in the way, and is no installed role",
                target.display()
            ));
            return Err(error.remedy("move it away, or give the role another `name`"));
        }
        let scratch = self.staging.scratch(place)?;
        let (tarball, version) = self.fetch_role(role, &scratch).await?;
        let unpacked = scratch.join("unpacked");
        archive::unpack(&tarball, &unpacked)?;
        let folders = archive::tree(&unpacked, |path| path.is_dir() && !path.is_symlink())?;
        let roots = folders
            .into_iter()
            .chain([unpacked])
            .filter(|it| meta_file(it, "main").is_some());
        let root = roots
            .min_by_key(|folder| folder.components().count())
            .ok_or_else(|| {
                Error::new("it has no meta/main.yml")
                    .remedy("check that the source is a role, and no collection")
            })?;
        archive::check_links(&root)?;
        let dependencies = if self.options.no_deps {
            Vec::new()
        } else {
            dependencies(&root, &target)?
        };
        let date = jiff::Timestamp::now().strftime("%a %b %e %H:%M:%S %Y");
        let record = format!(
            "install_date: {date}\nversion: {}\n",
            json!(version.as_deref().unwrap_or_default())
        );
        let path = root.join(RECORD);
        std::fs::write(&path, record).map_err(|error| unwritable(&path, &error))?;
        let what = format!("the role {} {}", role.name, version.unwrap_or_default());
        self.staging
            .add(what.trim_end().to_owned(), root, place, &role.name)?;
        Ok(dependencies)
    }

    /// The role's tarball, and its version if it has one.
    async fn fetch_role(&self, role: &Role, scratch: &Path) -> Result<(PathBuf, Option<String>)> {
        let (mut tarball, mut version) = (scratch.join("role.tar"), role.version.clone());
        match &role.source {
            RoleSource::Git(url) => {
                let checkout = scratch.join("checkout");
                fetch::clone(url, version.as_deref(), &checkout, self.progress).await?;
                fetch::export(&checkout, &tarball).await?;
            }
            RoleSource::Tarball(source) => {
                tarball = fetch::tarball(source, scratch, &self.http, self.progress).await?
            }
            RoleSource::Galaxy(name) => {
                version = Some(self.download_role(name, version, &tarball).await?)
            }
        }
        Ok((tarball, version))
    }

    async fn download_role(
        &self,
        full_name: &str,
        wanted: Option<String>,
        tarball: &Path,
    ) -> Result<String> {
        let (owner, name) = full_name.rsplit_once('.').ok_or_else(|| {
            Error::new("it has no source")
                .remedy("write OWNER.NAME for a role on Galaxy, or give a `src`")
        })?;
        let servers = self.servers.configured();
        for server in servers {
            let Some((role, versions)) = server.role(owner, name).await? else {
                continue;
            };
            let chosen = choose(
                wanted,
                versions,
                role.github_branch.unwrap_or_else(|| "master".to_owned()),
            )?;
            let on_github = role
                .github_user
                .zip(role.github_repo)
                .map(|(user, repository)| {
                    format!(
                        "https://github.com/{user}/{repository}/archive/{}.tar.gz",
                        chosen.name
                    )
                });
            let link = chosen.download_url.or(on_github).ok_or_else(|| {
                Error::new("the server does not say where its files are")
                    .remedy("give the role a `src`")
            })?;
            server.download(&link, tarball, self.progress).await?;
            return Ok(chosen.name);
        }
        Err(Error::new(format!(
            "{} has no role {full_name}",
            server::names_of(servers)
        ))
        .remedy("check its name; a collection belongs under `collections:`"))
    }
}

/// The wanted version, or else the newest. A role with no versions is taken from its branch.
fn choose(
    wanted: Option<String>,
    mut versions: Vec<RoleVersion>,
    branch: String,
) -> Result<RoleVersion> {
    let unlisted = |name| RoleVersion {
        name,
        download_url: None,
    };
    versions.sort_by_cached_key(|it| version::parse(&it.name).map(|it| (it.pre.is_empty(), it)));
    let Some(wanted) = wanted else {
        return Ok(versions.pop().unwrap_or_else(|| unlisted(branch)));
    };
    if let Some(at) = versions.iter().position(|it| it.name == wanted) {
        return Ok(versions.swap_remove(at));
    }
    if versions.is_empty() || wanted == branch {
        return Ok(unlisted(wanted));
    }
    let newest: Vec<_> = versions
        .iter()
        .rev()
        .take(10)
        .map(|it| it.name.as_str())
        .collect();
    Err(Error::new(format!("it has no version `{wanted}`"))
        .remedy(format!("its newest are {}", newest.join(", "))))
}

fn meta_file(role: &Path, name: &str) -> Option<PathBuf> {
    let files = ["yml", "yaml"].map(|ending| role.join("meta").join(name).with_extension(ending));
    files.into_iter().find(|file| file.is_file())
}

fn dependencies(root: &Path, target: &Path) -> Result<Vec<Role>> {
    let mut roles = Vec::new();
    for file in ["main", "requirements"]
        .iter()
        .filter_map(|name| meta_file(root, name))
    {
        let document = Document::read(&file)?;
        let root = &document.root;
        let listed = root
            .get("dependencies")
            .or(root.get("roles"))
            .or(root.as_list().map(|_| root));
        for entry in entries(listed)?
            .iter()
            .filter(|entry| Role::is_fetchable(entry))
        {
            // Point at the final location: the staging folder is gone when the user reads the
            // error.
            let origin = Some(gatewright_data::Origin::file(target.join("meta")));
            roles.push(Role {
                origin,
                ..Role::read(entry, &document)?
            });
        }
    }
    Ok(roles)
}

fn recorded_version(role: &Path) -> Option<String> {
    let record = Document::read(&role.join(RECORD)).ok()?;
    record.field(&record.root, "version")
}
