//! The files and variables of the task's host, and the choice of a cloud among them.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use gatewright_api::host::{Environment, Script};
use gatewright_api::{Failure, Host, Result};
use gatewright_data::{Error, Source, Value, text, yaml};
use serde_json::Value as Json;

use super::Access;
use super::layer::{Layer, unquoted};

/// The name of the cloud that the `OS_*` variables describe.
const FROM_VARIABLES: &str = "envvars";

#[derive(Default)]
pub(super) struct Sources {
    pub(super) environment: Arc<Environment>,
    /// The clouds of each file, by name.
    pub(super) clouds: Value,
    pub(super) secure: Value,
    pub(super) public: Value,
    /// Why each file that was found gave no clouds.
    pub(super) unused_files: Vec<String>,
}

impl Sources {
    pub(super) async fn read(host: &dyn Host) -> Result<Self> {
        let found = host.script(Script::new(include_str!("find.sh"))).await?;
        let found = found.or_fail("looking for clouds.yaml")?.stdout_text();
        let mut sources = Self {
            environment: host.environment().await?,
            ..Self::default()
        };
        for (kind, path) in found.split('\0').filter_map(|line| line.split_once('=')) {
            let (section, clouds) = match kind {
                "clouds" => ("clouds", &mut sources.clouds),
                "secure" => ("clouds", &mut sources.secure),
                "clouds-public" => ("public-clouds", &mut sources.public),
                _ => {
                    sources
                        .unused_files
                        .push(format!("you may not read {path}"));
                    continue;
                }
            };
            match read_section(host, path, section).await? {
                Some(found) => *clouds = found,
                None => sources
                    .unused_files
                    .push(format!("{path} has no `{section}:` at its top")),
            }
        }
        sources.unused_files.dedup();
        Ok(sources)
    }

    /// Adds the likely causes to a message that says that something was not found.
    pub(super) fn with_unused_files(&self, message: &str) -> String {
        if self.unused_files.is_empty() {
            return message.to_owned();
        }
        format!("{message} ({})", self.unused_files.join("; "))
    }

    /// The cloud that `access` means, with its profile, and without the task's own settings.
    pub(super) fn cloud(&self, access: &Access) -> Result<Layer> {
        let cloud = match &access.cloud {
            Json::Object(_) => mapping(access)?,
            Json::String(name) if !name.is_empty() => self.named(name)?,
            Json::Number(name) => self.named(&name.to_string())?,
            Json::String(_) | Json::Null => self.unnamed()?,
            _ => {
                let failure = Failure::new("`cloud` must be a name or a mapping");
                return Err(failure
                    .remedy("name a cloud of clouds.yaml")
                    .parameter("cloud"));
            }
        };
        let profile = cloud.text("profile");
        let profile = profile.and_then(|name| entry(&self.public, &name));
        let profile = profile
            .map(|profile| checked_layer(&[profile]))
            .transpose()?;
        Ok(profile.unwrap_or_default().under(cloud))
    }

    pub(super) fn names(&self) -> BTreeSet<String> {
        let files = [&self.clouds, &self.secure].into_iter();
        let clouds = files.filter_map(Value::as_map);
        let keys = clouds.flat_map(|clouds| clouds.keys());
        keys.map(Value::to_string).collect()
    }

    fn variable(&self, name: &str) -> Option<&str> {
        let value = self.environment.get(name).map(|value| value.trim());
        value.filter(|value| !value.is_empty())
    }

    fn unnamed(&self) -> Result<Layer> {
        if let Some(name) = self.variable("OS_CLOUD") {
            return self.named(name);
        }
        if let Some(cloud) = Layer::from_environment(&self.environment) {
            return Ok(cloud);
        }
        let names = self.names();
        match names.first() {
            Some(only) if names.len() == 1 => self.named(only),
            _ => Ok(Layer::default()),
        }
    }

    fn named(&self, name: &str) -> Result<Layer> {
        let entries = [&self.clouds, &self.secure].map(|clouds| entry(clouds, name));
        let entries = Vec::from_iter(entries.into_iter().flatten());
        if !entries.is_empty() {
            return checked_layer(&entries);
        }
        let theirs = self.variable("OS_CLOUD_NAME").unwrap_or(FROM_VARIABLES);
        let from_variables = Layer::from_environment(&self.environment).filter(|_| name == theirs);
        from_variables.ok_or_else(|| {
            let names = self.names();
            let known: Vec<_> = names.iter().map(String::as_str).collect();
            let remedy = match known.as_slice() {
                [] => "put clouds.yaml in ~/.config/openstack, or set OS_CLIENT_CONFIG_FILE".into(),
                _ => format!("clouds.yaml has: {}", known.join(", ")),
            };
            let message = self.with_unused_files(&format!("cloud `{name}` was not found"));
            let error = Error::new(message).remedy(remedy);
            Failure::from(error.suggest(name, known)).parameter("cloud")
        })
    }
}

fn mapping(access: &Access) -> Result<Layer> {
    match access.beside_mapping() {
        None => checked_layer(&[&access.cloud.clone().into()]),
        Some(name) => Err(Failure::new(format!(
            "`{name}` cannot be given when `cloud` is a mapping"
        ))
        .remedy("move it into that mapping")
        .parameter(name)),
    }
}

fn entry<'a>(clouds: &'a Value, name: &str) -> Option<&'a Value> {
    let mut clouds = clouds.as_map()?.iter();
    let (_, cloud) = clouds.find(|(key, _)| key.to_string() == name)?;
    Some(cloud)
}

fn checked_layer(entries: &[&Value]) -> Result<Layer> {
    for entry in entries {
        require_mapping(entry, "a cloud", "auth:")?;
        let Some(auth) = entry.get("auth") else {
            continue;
        };
        require_mapping(auth, "`auth`", "auth_url:")?;
        for (key, value) in auth.as_map().into_iter().flatten() {
            let is_nested = value.as_map().is_some() || value.as_list().is_some();
            if is_nested && key.as_str() != Some("auth_methods") {
                let error = Error::new(format!("`{key}` is a {}, not text", value.type_name()));
                let error = error.remedy("give it one value, in quotes if it starts with { or [");
                return Err(unquoted(error.at(value.origin())));
            }
        }
    }
    Ok(Layer::merged(entries))
}

fn require_mapping(value: &Value, what: &str, example_key: &str) -> Result<()> {
    if value.is_null() || value.as_map().is_some() {
        return Ok(());
    }
    let found = value.type_name();
    let error = Error::new(format!(
        "{what} must be a mapping, and this is of type {found}"
    ))
    .remedy(format!(
        "write it as keys and values, such as `{example_key}`"
    ));
    Err(unquoted(error.at(value.origin())))
}

/// The clouds that a file has under its key `section`.
async fn read_section(host: &dyn Host, path: &str, section: &str) -> Result<Option<Value>> {
    let naming_it = |failure: Failure| failure.during(format_args!("reading {path}"));
    let bytes = host.read_file(path).await.map_err(naming_it)?;
    let bytes = bytes.unwrap_or_default();
    let text = text::decode(&bytes, Path::new(path)).map_err(unquoted)?;
    let file = yaml::parse(&text, &Source::new(path)).map_err(unquoted)?;
    require_mapping(&file, "a file of clouds", &format!("{section}:"))?;
    let Some(clouds) = file.get(section) else {
        return Ok(None);
    };
    require_mapping(clouds, &format!("`{section}`"), "mycloud:")?;
    Ok(Some(clouds.clone()))
}
