//! What is asked for: `requirements.yml`, names on the command line, and dependencies.

use std::path::Path;

use gatewright_data::{Error, Kind, Origin, Source, Value, text, yaml};

use super::Result;
use super::archive::stays_inside;
use super::fetch::without_credentials;
use super::version::Range;
use crate::bridge::is_identifier;
use crate::config::expand_path;
use crate::files;

const MAX_INCLUDE_DEPTH: usize = 20;
const ROLE_KEYS: [&str; 5] = ["name", "role", "scm", "src", "version"];
const COLLECTION_KEYS: [&str; 4] = ["name", "source", "type", "version"];

#[derive(Default)]
pub(crate) struct Requirements {
    pub(crate) roles: Vec<Role>,
    pub(crate) collections: Vec<Collection>,
    pub(crate) warnings: Vec<Error>,
}

pub(crate) struct Role {
    /// The name of the folder that it is installed in.
    pub(super) name: String,
    pub(super) source: RoleSource,
    pub(super) version: Option<String>,
    pub(super) origin: Option<Origin>,
}

pub(super) enum RoleSource {
    /// `OWNER.NAME`.
    Galaxy(String),
    Git(String),
    /// A URL or a path.
    Tarball(String),
}

pub(crate) struct Collection {
    pub(super) source: CollectionSource,
    pub(super) origin: Option<Origin>,
}

pub(super) enum CollectionSource {
    Galaxy {
        name: String,
        range: Range,
        server: Option<String>,
    },
    Git {
        url: String,
        folder: String,
        version: Option<String>,
    },
    /// A URL or a path.
    Tarball(String),
    Folder(String),
}

/// A YAML file of requirements, or of a role's or collection's own description.
pub(super) struct Document {
    text: String,
    pub(super) root: Value,
}

impl Document {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let text = text::with_lf(text::decode(&files::read(path)?, path)?);
        let root = yaml::parse(&text, &Source::new(path))?;
        Ok(Self { text, root })
    }

    /// An entry's field as it was written: YAML reads the version `1.10` as the number 1.1.
    pub(super) fn field(&self, entry: &Value, key: &str) -> Option<String> {
        let value = entry.get(key).filter(|value| !value.is_null())?;
        let as_written = || {
            let Kind::Float(number) = value.kind() else {
                return None;
            };
            let line = self
                .text
                .lines()
                .nth(value.origin()?.line().checked_sub(1)?)?;
            let mut words =
                line.split(|character: char| !character.is_ascii_digit() && character != '.');
            words
                .find(|word| word.parse() == Ok(*number))
                .map(str::to_owned)
        };
        let text = as_written().unwrap_or_else(|| value.to_string().trim().to_owned());
        (!text.is_empty()).then_some(text)
    }
}

impl Requirements {
    pub(crate) fn add_file(&mut self, path: &Path) -> Result<()> {
        self.add_included(path, 0)
    }

    pub(crate) fn add_role(&mut self, written: &str) -> Result<()> {
        self.roles.push(Role::new(written, None, None, None)?);
        Ok(())
    }

    pub(crate) fn add_collection(&mut self, written: &str) -> Result<()> {
        self.collections
            .push(Collection::new(written, None, None, None)?);
        Ok(())
    }

    fn add_included(&mut self, path: &Path, depth: usize) -> Result<()> {
        let document = Document::read(path)?;
        let root = &document.root;
        let (roles, collections) = match root.kind() {
            Kind::List(_) => (Some(root), None),
            Kind::Map(map) => {
                if let Some(key) = map
                    .keys()
                    .find(|key| !matches!(key.as_str(), Some("roles" | "collections")))
                {
                    return Err(
                        Error::new(format!("a requirements file has no section `{key}`"))
                            .remedy("write `roles:` or `collections:`")
                            .at(key.origin()),
                    );
                }
                (map.get("roles"), map.get("collections"))
            }
            _ => {
                let error = Error::new("the file lists no requirements");
                return Err(error
                    .remedy("start it with `roles:` or `collections:`")
                    .at(&Origin::file(path)));
            }
        };
        for entry in entries(roles)? {
            match document.field(entry, "include") {
                Some(_) if depth >= MAX_INCLUDE_DEPTH => {
                    let error = Error::new("the requirements include one another without end");
                    return Err(error.remedy("remove this `include`").at(entry.origin()));
                }
                Some(name) => {
                    let beside = expand_path(&name, path.parent().unwrap_or(path));
                    let file = Some(expand_path(&name, Path::new(""))).filter(|it| it.exists());
                    let added = self.add_included(&file.unwrap_or(beside), depth + 1);
                    added.map_err(|error| error.at(entry.origin()))?;
                }
                None => {
                    self.warn_of_other_keys(entry, &ROLE_KEYS);
                    self.roles.push(Role::read(entry, &document)?);
                }
            }
        }
        for entry in entries(collections)? {
            self.warn_of_other_keys(entry, &COLLECTION_KEYS);
            self.collections.push(Collection::read(entry, &document)?);
        }
        Ok(())
    }

    fn warn_of_other_keys(&mut self, entry: &Value, known: &[&str]) {
        let keys = entry.as_map().into_iter().flat_map(|map| map.keys());
        for key in keys.filter(|key| !known.contains(&key.to_string().as_str())) {
            let warning = Error::new(format!("`{key}` has no effect on a requirement"));
            let warning = warning
                .remedy("remove it")
                .suggest(&key.to_string(), known.iter().copied());
            self.warnings.push(warning.at(key.origin()));
        }
    }
}

pub(super) fn entries(section: Option<&Value>) -> Result<&[Value]> {
    let Some(section) = section.filter(|section| !section.is_null()) else {
        return Ok(&[]);
    };
    section.as_list().ok_or_else(|| {
        Error::new(format!(
            "the requirements must be a list, not {}",
            section.type_name()
        ))
        .remedy("start each entry with `- `")
        .at(section.origin())
    })
}

fn nameless(entry: &Value, keys: &str) -> Error {
    Error::new("the entry names nothing to install")
        .remedy(format!("give it {keys}"))
        .at(entry.origin())
}

fn looks_like_git(source: &str) -> bool {
    let schemes = ["git+", "git@", "git://", "ssh://"];
    schemes.iter().any(|scheme| source.starts_with(scheme))
        || source.trim_end_matches('/').ends_with(".git")
}

fn looks_like_tarball(source: &str) -> bool {
    let path = source.split('?').next().unwrap_or(source);
    [".tar.gz", ".tgz", ".tar"]
        .iter()
        .any(|ending| path.ends_with(ending))
}

impl Role {
    pub(super) fn read(entry: &Value, document: &Document) -> Result<Self> {
        let field = |key| document.field(entry, key);
        let name = field("name").or(field("role"));
        let role = match (entry.as_str(), field("src")) {
            (Some(line), _) => Self::new(line, None, None, None),
            (None, Some(source)) => Self::new(&source, name, field("version"), field("scm")),
            (None, None) => {
                let source = name.ok_or_else(|| nameless(entry, "a `name` or a `src`"))?;
                Self::new(&source, None, field("version"), field("scm"))
            }
        };
        let origin = entry.origin().cloned();
        Ok(Self {
            origin,
            ..role.map_err(|error| error.at(entry.origin()))?
        })
    }

    /// `line` is `SRC[,VERSION[,NAME]]`.
    fn new(
        line: &str,
        name: Option<String>,
        version: Option<String>,
        scm: Option<String>,
    ) -> Result<Self> {
        let mut parts = line.splitn(3, ',').map(str::trim);
        let written = parts.next().unwrap_or_default();
        let mut part = || parts.next().filter(|it| !it.is_empty()).map(str::to_owned);
        let (version, name) = (version.or(part()), name.or(part()));
        if let Some(scm) = scm
            .as_deref()
            .or(written.starts_with("hg+").then_some("hg"))
            .filter(|it| *it != "git")
        {
            return Err(Error::new(format!("`scm: {scm}` is not supported"))
                .remedy("use git, or a tarball's URL"));
        }
        let is_on_github = written.contains("://github.com/") && !looks_like_tarball(written);
        let source = if scm.is_some() || looks_like_git(written) || is_on_github {
            RoleSource::Git(written.strip_prefix("git+").unwrap_or(written).to_owned())
        } else if written.contains('/') || looks_like_tarball(written) {
            RoleSource::Tarball(written.to_owned())
        } else {
            RoleSource::Galaxy(written.to_owned())
        };
        let name = name.unwrap_or_else(|| default_name(written));
        if Path::new(&name).file_name().is_none() || !stays_inside(Path::new(&name)) {
            return Err(Error::new(format!(
                "`{}` cannot be the name of a role's folder",
                without_credentials(&name)
            ))
            .remedy("give a `name` that has no `..` and does not start with `/`"));
        }
        Ok(Self {
            name,
            source,
            version,
            origin: None,
        })
    }

    /// Dependencies such as `common` or `my.collection.role` are local, and cannot be fetched.
    pub(super) fn is_fetchable(entry: &Value) -> bool {
        let keys = ["src", "role", "name"];
        let written = keys
            .iter()
            .find_map(|key| entry.get(key))
            .unwrap_or(entry)
            .to_string();
        let source = written.split(',').next().unwrap_or_default();
        let is_galaxy_name = source.matches('.').count() == 1 && !source.contains(['/', '{']);
        is_galaxy_name
            || source.contains("://")
            || looks_like_git(source)
            || entry.get("scm").is_some()
    }
}

fn default_name(source: &str) -> String {
    let source = without_credentials(source);
    let last = source
        .trim_end_matches('/')
        .rsplit(['/', ':'])
        .next()
        .unwrap_or_default();
    let endings = [".git", ".tar.gz", ".tgz", ".tar"];
    let is_galaxy_name = last == source && !looks_like_tarball(last);
    let stem = endings.iter().find_map(|ending| last.strip_suffix(ending));
    stem.filter(|_| !is_galaxy_name).unwrap_or(last).to_owned()
}

impl Collection {
    fn read(entry: &Value, document: &Document) -> Result<Self> {
        let field = |key| document.field(entry, key);
        if let Some(signatures) = entry.get("signatures") {
            let error = Error::new("signatures of collections are not checked");
            return Err(error
                .remedy("install this one with Ansible's own ansible-galaxy")
                .at(signatures.origin()));
        }
        let (kind, source) = (field("type"), field("source"));
        // With any type but `galaxy`, `source` is the place itself and `name` only a label.
        let is_direct = kind.as_ref().is_some_and(|kind| kind != "galaxy");
        let name = entry.as_str().map(str::to_owned).or(field("name"));
        let written = if is_direct {
            source.clone().or(name)
        } else {
            name.or(source.clone())
        };
        let written = written.ok_or_else(|| nameless(entry, "a `name`"))?;
        let collection = Self::new(&written, kind.as_deref(), field("version"), source);
        let origin = entry.origin().cloned();
        Ok(Self {
            origin,
            ..collection.map_err(|error| error.at(entry.origin()))?
        })
    }

    pub(super) fn new(
        written: &str,
        kind: Option<&str>,
        version: Option<String>,
        server: Option<String>,
    ) -> Result<Self> {
        let written = written.trim();
        let source = match kind.unwrap_or_else(|| guess_type(written)) {
            "galaxy" => {
                let (name, range) = written.split_at(
                    written
                        .find([':', '<', '>', '=', '!'])
                        .unwrap_or(written.len()),
                );
                let range =
                    Range::parse(version.as_deref().unwrap_or(range.trim_start_matches(':')))?;
                CollectionSource::Galaxy {
                    name: collection_name(name.trim())?,
                    range,
                    server,
                }
            }
            "git" => {
                let (place, own_version) = written.split_once(',').unwrap_or((written, ""));
                let (url, folder) = place.split_once('#').unwrap_or((place, ""));
                let version = Some(own_version.trim().to_owned())
                    .filter(|it| !it.is_empty())
                    .or(version);
                CollectionSource::Git {
                    url: url.strip_prefix("git+").unwrap_or(url).to_owned(),
                    folder: folder.trim_matches('/').to_owned(),
                    version: version.filter(|version| version != "*"),
                }
            }
            "url" | "file" => CollectionSource::Tarball(written.to_owned()),
            "dir" | "subdirs" => CollectionSource::Folder(written.to_owned()),
            other => {
                let error = Error::new(format!("a collection cannot have the type `{other}`"));
                return Err(error.remedy("write galaxy, git, url, file or dir"));
            }
        };
        Ok(Self {
            source,
            origin: None,
        })
    }
}

fn guess_type(written: &str) -> &'static str {
    if looks_like_git(written.split([',', '#']).next().unwrap_or(written)) {
        "git"
    } else if written.contains("://") || looks_like_tarball(written) {
        "url"
    } else if written.contains('/') || written.starts_with('.') {
        "dir"
    } else {
        "galaxy"
    }
}

/// Checks a name, which becomes a part of paths and URLs.
pub(super) fn collection_name(name: &str) -> Result<String> {
    match name.split_once('.') {
        Some((namespace, rest)) if is_identifier(namespace) && is_identifier(rest) => {
            Ok(name.to_owned())
        }
        _ => Err(Error::new(format!(
            "`{}` is not the name of a collection",
            without_credentials(name)
        ))
        .remedy("write NAMESPACE.NAME, each of letters, digits and `_`")),
    }
}
