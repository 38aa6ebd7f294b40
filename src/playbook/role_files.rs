//! Finds a role, and the files in it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use gatewright_data::{Error, Map, Value};

use super::loader::{LoadError, Loader};
use super::steps::Site;
use crate::files::built_in;

const ENDINGS: [&str; 4] = [".yml", ".yaml", ".json", ""];

pub(super) struct Located {
    pub(super) path: PathBuf,
    /// As written, with the collection in front where it was found in one.
    pub(super) name: String,
    pub(super) collection: Option<String>,
}

impl Loader {
    pub(super) fn find_role(&self, name: &Value, site: &Site) -> Result<Located, Error> {
        let written = name.to_string();
        if let Some(located) = find_built_in(&written, site) {
            return Ok(located);
        }
        let playbook = site.playbook_folder();
        if let Some(located) =
            self.find_in_collections(&written, site, |it| self.find_collection(it, playbook))
        {
            return Ok(located);
        }
        let beside_parent = site
            .role
            .as_ref()
            .and_then(|role| role.path.parent())
            .map(Path::to_owned);
        let mut folders = vec![playbook.join("roles")];
        folders.extend(
            self.settings
                .roles_path
                .iter()
                .cloned()
                .chain(beside_parent),
        );
        folders.push(playbook.to_owned());
        let in_home = written
            .strip_prefix("~/")
            .zip(std::env::home_dir())
            .map(|(rest, home)| home.join(rest));
        let as_path = in_home.or_else(|| written.contains('/').then(|| PathBuf::from(&written)));
        let mut candidates = folders
            .iter()
            .map(|folder| folder.join(&written))
            .chain(as_path);
        match candidates.find(|path| !written.is_empty() && path.is_dir()) {
            Some(path) => Ok(Located {
                path: super::loader::absolute(&path),
                name: written,
                collection: None,
            }),
            None => {
                // This comes last, as it asks Ansible's Python for the collections beside it.
                let beside_ansible = |name: &str| self.catalog.content.collection(name);
                if let Some(located) = self.find_in_collections(&written, site, beside_ansible) {
                    return Ok(located);
                }
                let folders: Vec<_> = folders
                    .iter()
                    .map(|folder| folder.display().to_string())
                    .collect();
                Err(Error::new(format!(
                    "the role `{written}` was not found in {}",
                    folders.join(", ")
                ))
                .remedy("check its name, install it with `gatewright galaxy install`, or add its folder to `roles_path`")
                .at(name.origin()))
            }
        }
    }

    fn find_in_collections(
        &self,
        written: &str,
        site: &Site,
        folder_of: impl Fn(&str) -> Option<PathBuf>,
    ) -> Option<Located> {
        let own = site.role.as_ref().and_then(|role| role.collection.as_ref());
        let qualified = own
            .into_iter()
            .chain(&site.keywords.collections)
            .map(|name| format!("{name}.{written}"));
        std::iter::once(written.to_owned())
            .chain(qualified)
            .find_map(|name| {
                let (collection, role) = name.rsplit_once('.')?;
                let path = folder_of(collection)?.join("roles").join(role);
                path.is_dir().then(|| Located {
                    path,
                    collection: Some(collection.to_owned()),
                    name: name.clone(),
                })
            })
    }

    pub(super) fn find_collection(
        &self,
        collection: &str,
        playbook_folder: &Path,
    ) -> Option<PathBuf> {
        let (namespace, name) = collection.split_once('.')?;
        let beside = playbook_folder.join("collections");
        let roots = std::iter::once(&beside).chain(&self.settings.collections_path);
        roots
            .map(|root| {
                crate::bridge::collections_in(root)
                    .join(namespace)
                    .join(name)
            })
            .find(|path| path.is_dir())
    }

    /// A role's `main` file of one kind, or the one that `chosen` names, which must exist.
    pub(super) fn role_file(
        &self,
        role: &Path,
        kind: &str,
        chosen: Option<&Value>,
    ) -> Result<Option<PathBuf>, LoadError> {
        let name = chosen.map_or_else(|| "main".to_owned(), Value::to_string);
        let folder = role.join(kind);
        if !super::absolute(&folder.join(&name)).starts_with(super::absolute(&folder)) {
            let error = Error::new(format!("`{name}` leads out of {}", folder.display())).remedy(
                format!("give `{kind}_from` the name of a file in that folder"),
            );
            return Err(error.at(chosen.and_then(Value::origin)).into());
        }
        let is_file = |path: &PathBuf| path.is_file() || built_in::text(path).is_some();
        let mut candidates = ENDINGS
            .iter()
            .map(|ending| folder.join(format!("{name}{ending}")));
        let holds_variables = kind == "vars" || kind == "defaults";
        match (
            candidates.find(|path| is_file(path) || holds_variables && path.is_dir()),
            chosen,
        ) {
            (None, Some(chosen)) => Err(LoadError::from(
                Error::new(format!("the role {} has no {kind}/{name}", role.display()))
                    .remedy(format!("correct `{kind}_from`"))
                    .at(chosen.origin()),
            )),
            (found, _) => Ok(found),
        }
    }

    pub(super) fn role_variables(
        &self,
        role: &Path,
        kind: &str,
        chosen: Option<&Value>,
    ) -> Result<Vec<Arc<Map>>, LoadError> {
        match self.role_file(role, kind, chosen)? {
            Some(path) if path.is_dir() => Ok(self.files.variables(&path)?),
            Some(path) => Ok(vec![self.variables_file(&path)?]),
            None => Ok(Vec::new()),
        }
    }
}

fn find_built_in(written: &str, site: &Site) -> Option<Located> {
    let collection = built_in::COLLECTION.trim_start_matches('/');
    let is_listed = site.keywords.collections.iter().any(|it| it == collection);
    let qualified = written
        .strip_prefix(collection)
        .and_then(|it| it.strip_prefix('.'));
    let role = qualified.or(is_listed.then_some(written))?;
    let path = Path::new(built_in::COLLECTION).join("roles").join(role);
    built_in::text(&path.join("tasks/main.yml")).map(|_| Located {
        path,
        name: format!("{collection}.{role}"),
        collection: Some(collection.to_owned()),
    })
}
