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
    pub(super) clouds: Value,
    pub(super) secure: Value,
    pub(super) public: Value,
}

impl Sources {
    pub(super) async fn read(host: &dyn Host) -> Result<Self> {
        let found = host.script(Script::new(include_str!("find.sh"))).await?;
        let found = found.or_fail("looking for clouds.yaml")?.stdout_text();
        let mut paths = found.split('\0');
        Ok(Self {
            environment: host.environment().await?,
            clouds: read_file(host, paths.next()).await?,
            secure: read_file(host, paths.next()).await?,
            public: read_file(host, paths.next()).await?,
        })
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
        let profile = profile.and_then(|name| entry(&self.public, "public-clouds", &name));
        Ok(profile.unwrap_or_default().under(cloud))
    }

    pub(super) fn names(&self) -> BTreeSet<String> {
        let files = [&self.clouds, &self.secure].into_iter();
        let clouds = files.filter_map(|file| file.get("clouds")?.as_map());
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
        let halves = [&self.clouds, &self.secure].map(|file| entry(file, "clouds", name));
        let from_variables = || {
            let theirs = self.variable("OS_CLOUD_NAME").unwrap_or(FROM_VARIABLES);
            Layer::from_environment(&self.environment).filter(|_| name == theirs)
        };
        let cloud = halves.into_iter().flatten().reduce(Layer::joined);
        cloud.or_else(from_variables).ok_or_else(|| {
            let names = self.names();
            let known: Vec<_> = names.iter().map(String::as_str).collect();
            let remedy = match known.as_slice() {
                [] => "put clouds.yaml in ~/.config/openstack, or set OS_CLIENT_CONFIG_FILE".into(),
                _ => format!("clouds.yaml has: {}", known.join(", ")),
            };
            let error = Error::new(format!("cloud `{name}` was not found")).remedy(remedy);
            Failure::from(error.suggest(name, known)).parameter("cloud")
        })
    }
}

fn mapping(access: &Access) -> Result<Layer> {
    match access.beside_mapping() {
        None => Ok(Layer::from_json(&access.cloud)),
        Some(name) => Err(Failure::new(format!(
            "`{name}` cannot be given when `cloud` is a mapping"
        ))
        .remedy("move it into that mapping")
        .parameter(name)),
    }
}

fn entry(file: &Value, section: &str, name: &str) -> Option<Layer> {
    let mut clouds = file.get(section)?.as_map()?.iter();
    let (_, cloud) = clouds.find(|(key, _)| key.to_string() == name)?;
    Some(Layer::new(cloud))
}

async fn read_file(host: &dyn Host, path: Option<&str>) -> Result<Value> {
    let Some(path) = path.filter(|path| !path.is_empty()) else {
        return Ok(Value::NULL);
    };
    let naming_it = |failure: Failure| failure.during(format_args!("reading {path}"));
    let bytes = host.read_file(path).await.map_err(naming_it)?;
    let bytes = bytes.unwrap_or_default();
    let text = text::decode(&bytes, Path::new(path)).map_err(unquoted)?;
    let file = yaml::parse(&text, &Source::new(path)).map_err(unquoted)?;
    if !file.is_null() && file.as_map().is_none() {
        let message = format!("{path} holds {}, not a mapping", file.type_name());
        return Err(Failure::new(message).remedy("start it with `clouds:`"));
    }
    Ok(file)
}
