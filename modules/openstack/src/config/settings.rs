//! The one typed result of all the sources.

use std::time::Duration;

use gatewright_api::{Context, Failure, Result, Secrets};
use gatewright_data::Value;
use reqwest::Url;

use super::layer::Layer;
use super::sources::Sources;
use super::{Access, Credentials, Interface};

#[derive(Debug)]
pub(crate) struct Settings {
    /// Keystone's, ending in `/v3`.
    pub(crate) auth_url: Url,
    pub(crate) credentials: Credentials,
    /// The ID or name of the project that the task's own `auth` asks for.
    pub(crate) asked_project: Option<String>,
    pub(crate) region: Option<String>,
    pub(crate) interface: Interface,
    pub(crate) endpoint_override: Option<Url>,
    pub(crate) tls: Tls,
    pub(crate) timeout: Option<Duration>,
}

/// The paths are on the task's host.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Tls {
    pub(crate) verify: bool,
    pub(crate) authority: Option<String>,
    pub(crate) certificate: Option<String>,
    pub(crate) key: Option<String>,
}

impl Settings {
    pub(crate) const LONGEST_TIMEOUT: Duration = Duration::from_secs(86_400);

    pub(crate) async fn load(access: &Access, context: &Context) -> Result<Self> {
        let sources = Sources::read(&*context.host).await?;
        Self::new(access, &sources, &context.run.secrets)
    }

    pub(super) fn new(access: &Access, sources: &Sources, secrets: &Secrets) -> Result<Self> {
        let mut task = access.layer();
        let cloud = sources.cloud(access)?;
        // An openrc for an application credential must not take over a task that has a password.
        let inherited = cloud.text("auth_type").unwrap_or_default();
        if task.has("password") && !task.has("auth_type") && !inherited.contains("password") {
            task.set("auth_type", "password".into());
        }
        let (region, regional) = region(&cloud, task.text("region_name"))?;
        let asked_project = task.text("project_id").or(task.text("project_name"));
        let cloud = cloud.under(regional).under(task);
        cloud.conceal(secrets);
        refuse_other_service(&cloud)?;
        let url = |key| {
            let read = |value: &Value| web_address(value, region.as_deref());
            cloud.parsed(key, "an http or https address", read)
        };
        let auth_url = url("auth_url")?.ok_or_else(|| no_auth_url(&cloud, sources))?;
        Ok(Self {
            credentials: Credentials::new(&cloud)?,
            auth_url: identity_root(auth_url)?,
            interface: interface(&cloud)?,
            endpoint_override: url("network_endpoint_override")?,
            tls: Tls::new(&cloud, sources)?,
            timeout: cloud.parsed("api_timeout", "a number of seconds above 0", timeout)?,
            asked_project,
            region: cloud.text("network_region_name").or(region),
        })
    }
}

impl Access {
    /// Has the secrets of a cloud that is given as a mapping masked, since no spec knows them.
    pub(crate) fn conceal(&self, secrets: &Secrets) {
        Layer::from_json(&self.cloud).conceal(secrets);
    }
}

impl Tls {
    fn new(cloud: &Layer, sources: &Sources) -> Result<Self> {
        let switch = |key| cloud.parsed(key, "true or false", Value::to_switch);
        let path = |key| {
            let path = cloud.text(key)?;
            match (path.strip_prefix("~/"), sources.environment.get("HOME")) {
                (Some(rest), Some(home)) => Some(format!("{home}/{rest}")),
                _ => Some(path),
            }
        };
        // As in Python's requests, `verify` may be the path of the authorities.
        let verify = cloud.get("verify").map(Value::to_switch);
        let bundle = || path("verify").filter(|_| verify == Some(None));
        let from_variables = || {
            let names = ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"];
            let mut values = names
                .iter()
                .filter_map(|name| sources.environment.get(*name));
            values.find(|value| !value.is_empty()).cloned()
        };
        Ok(Self {
            verify: verify != Some(Some(false)) && switch("insecure")? != Some(true),
            authority: path("cacert").or_else(bundle).or_else(from_variables),
            certificate: path("cert"),
            key: path("key"),
        })
    }
}

/// The region to use, and the settings that the cloud has for it alone.
fn region(cloud: &Layer, asked: Option<String>) -> Result<(Option<String>, Layer)> {
    let listed = cloud.get("regions").and_then(Value::as_list);
    let regional = |region: &Value| {
        let values = region.get("values").map(Layer::new).unwrap_or_default();
        (region.get("name").unwrap_or(region).to_string(), values)
    };
    let mut regions: Vec<_> = listed.into_iter().flatten().map(regional).collect();
    let own = cloud.text("region_name");
    // Only a file lists all the regions of a cloud; a variable merely picks one.
    let is_from_file = |value: &&Value| value.origin().is_some();
    if regions.is_empty() {
        regions.extend(cloud.get("region_name").filter(is_from_file).map(regional));
    }
    let first = || regions.first().map(|(name, _)| name.clone());
    let Some(name) = asked.or(own).or_else(first) else {
        return Ok((None, Layer::default()));
    };
    match regions.iter().find(|(known, _)| *known == name) {
        Some((_, values)) => Ok((Some(name), values.clone())),
        None if regions.is_empty() => Ok((Some(name), Layer::default())),
        None => {
            let known: Vec<_> = regions.into_iter().map(|(name, _)| name).collect();
            Err(
                Failure::new(format!("`{name}` is not a region of this cloud"))
                    .remedy(format!("use one of: {}", known.join(", ")))
                    .parameter("region_name"),
            )
        }
    }
}

/// These keys pick one of several services in the catalog, where we would take the first.
fn refuse_other_service(cloud: &Layer) -> Result<()> {
    for (key, usual) in [
        ("network_service_type", "network"),
        ("network_service_name", "neutron"),
    ] {
        let is_other = cloud.text(key).is_some_and(|given| given != usual);
        if is_other && !cloud.has("network_endpoint_override") {
            let failure = Failure::new(format!("the cloud's `{key}` is not supported"));
            return Err(failure.remedy("give that service's URL as `network_endpoint_override`"));
        }
    }
    Ok(())
}

fn interface(cloud: &Layer) -> Result<Interface> {
    let read = |value: &Value| {
        let name = value.as_str()?.trim().to_ascii_lowercase();
        serde_json::from_value(name.trim_end_matches("url").into()).ok()
    };
    let chosen = |key| cloud.parsed(key, "public, internal or admin", read);
    let interface = chosen("network_interface")?.or(chosen("interface")?);
    Ok(interface.unwrap_or_default())
}

fn timeout(value: &Value) -> Option<Duration> {
    let timeout = Duration::try_from_secs_f64(value.to_number()?).ok()?;
    (!timeout.is_zero()).then_some(timeout.min(Settings::LONGEST_TIMEOUT))
}

fn web_address(value: &Value, region: Option<&str>) -> Option<Url> {
    let text = value.as_str()?.trim();
    let url = Url::parse(&text.replace("{region_name}", region.unwrap_or_default())).ok()?;
    matches!(url.scheme(), "http" | "https").then_some(url)
}

fn identity_root(mut url: Url) -> Result<Url> {
    let path = url.path().trim_end_matches('/');
    if path.ends_with("/v2.0") {
        let failure = Failure::new("`auth_url` is for Keystone's v2.0 API, which is not supported");
        return Err(failure.remedy("end it in /v3"));
    }
    let path = format!("{}/v3", path.trim_end_matches("/v3"));
    url.set_path(&path);
    Ok(url)
}

fn no_auth_url(cloud: &Layer, sources: &Sources) -> Failure {
    let names = Vec::from_iter(sources.names()).join(", ");
    let remedy = match cloud.text("profile") {
        Some(profile) => format!(
            "define profile `{profile}` in clouds-public.yaml, or give the cloud an `auth_url`; \
             no vendor profiles are built in"
        ),
        None if names.is_empty() => {
            "write a clouds.yaml, read an openrc file into the shell, or give `auth`".to_owned()
        }
        None => format!("choose a cloud that has one, with `cloud` or OS_CLOUD: {names}"),
    };
    Failure::new("no OpenStack credentials were found: `auth_url` is missing").remedy(remedy)
}
