//! The one typed result of all the sources.

use std::time::Duration;

use gatewright_api::{Context, Failure, Result, Secrets};
use gatewright_data::Value;
use reqwest::Url;
use serde_json::{Value as Json, json};

use super::layer::{Layer, items};
use super::sources::Sources;
use super::{Access, Credentials, Endpoint, Service};

#[derive(Debug)]
pub(crate) struct Settings {
    /// Keystone's, ending in `/v3`.
    pub(crate) auth_url: Url,
    pub(crate) credentials: Credentials,
    /// The ID or name of the project that the task's own `auth` asks for.
    pub(crate) asked_project: Option<String>,
    /// In the order of [`Service`].
    endpoints: [Endpoint; 4],
    pub(crate) tls: Tls,
    pub(crate) timeout: Option<Duration>,
    /// The cloud's keys that say where it is and how to connect, and not who logs in.
    connection: Json,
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

    pub(crate) fn endpoint(&self, service: Service) -> &Endpoint {
        &self.endpoints[service as usize]
    }

    /// This cloud as an entry of clouds.yaml that logs in with an application credential.
    pub(crate) fn for_credential(&self, id: &str, secret: &str) -> Json {
        let mut cloud = self.connection.clone();
        cloud["auth_type"] = "v3applicationcredential".into();
        cloud["auth"] = json!({
            "auth_url": self.auth_url.as_str(),
            "application_credential_id": id,
            "application_credential_secret": secret,
        });
        cloud
    }

    pub(super) fn new(access: &Access, sources: &Sources, secrets: &Secrets) -> Result<Self> {
        let mut task = access.layer();
        let cloud = sources.cloud(access)?;
        // An openrc for an application credential must not take over a task that has a password.
        let inherited = cloud.text("auth_type").unwrap_or_default();
        let inherited = inherited.to_ascii_lowercase();
        let takes_password = inherited.contains("password") || inherited == "v3multifactor";
        if task.has("password") && !task.has("auth_type") && !takes_password {
            task.set("auth_type", "password".into());
        }
        let regional = region(&cloud, task.text("region_name"))?;
        let asked_project = task.text("project_id").or(task.text("project_name"));
        let cloud = cloud.under(regional).under(task);
        cloud.conceal(secrets);
        let auth_url = cloud.url("auth_url")?;
        let auth_url = identity_root(auth_url.ok_or_else(|| no_auth_url(&cloud, sources))?)?;
        let endpoint = |service| Endpoint::new(service, &cloud, &auth_url);
        Ok(Self {
            credentials: Credentials::new(&cloud)?,
            endpoints: [
                endpoint(Service::Identity)?,
                endpoint(Service::Network)?,
                endpoint(Service::Compute)?,
                endpoint(Service::BlockStorage)?,
            ],
            tls: Tls::new(&cloud, sources),
            timeout: cloud.parsed("api_timeout", "a number of seconds above 0", timeout)?,
            connection: cloud.connection(),
            auth_url,
            asked_project,
        })
    }
}

impl Tls {
    fn new(cloud: &Layer, sources: &Sources) -> Self {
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
        Self {
            verify: checks_certificates(cloud),
            authority: path("cacert").or_else(bundle).or_else(from_variables),
            certificate: path("cert"),
            key: path("key"),
        }
    }
}

/// openstacksdk stops checking only for the word `true` in `insecure`, or for a `verify` that is
/// false and not text. So `OS_INSECURE=1` and `OS_VERIFY=false` leave the checks on.
fn checks_certificates(cloud: &Layer) -> bool {
    let is_true = |text: String| text.eq_ignore_ascii_case("true");
    let is_false = |value: &Value| value.as_str().is_none() && value.to_switch() == Some(false);
    !cloud.text("insecure").is_some_and(is_true) && !cloud.get("verify").is_some_and(is_false)
}

/// The name of the region to use, with the settings that the cloud has for it alone.
fn region(cloud: &Layer, asked: Option<String>) -> Result<Layer> {
    let name_of = |region: &Value| region.get("name").unwrap_or(region).to_string();
    let own = cloud.get("region_name").map(items).unwrap_or_default();
    let mut known = cloud.get("regions").map(items).unwrap_or_default();
    // Only a file lists all the regions of a cloud; a variable merely picks one.
    if known.is_empty() && cloud.get("region_name").and_then(Value::origin).is_some() {
        known.clone_from(&own);
    }
    let Some(name) = asked.or(own.first().or(known.first()).map(name_of)) else {
        return Ok(Layer::default());
    };
    let entry = known.iter().find(|region| name_of(region) == name);
    if entry.is_none() && !known.is_empty() {
        let known = Vec::from_iter(known.iter().map(name_of)).join(", ");
        let failure = Failure::new(format!("`{name}` is not a region of this cloud"));
        return Err(failure
            .remedy(format!("use one of: {known}"))
            .parameter("region_name"));
    }
    let values = entry.and_then(|region| region.get("values"));
    let mut regional = values.map(Layer::new).unwrap_or_default();
    regional.set("region_name", name.as_str().into());
    Ok(regional)
}

fn timeout(value: &Value) -> Option<Duration> {
    let timeout = Duration::try_from_secs_f64(value.to_number()?).ok()?;
    (!timeout.is_zero()).then_some(timeout.min(Settings::LONGEST_TIMEOUT))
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
             vendor profiles are neither built in nor fetched"
        ),
        None if names.is_empty() => {
            "write a clouds.yaml, read an openrc file into the shell, or give `auth`".to_owned()
        }
        None => format!("choose a cloud that has one, with `cloud` or OS_CLOUD: {names}"),
    };
    let message = "no OpenStack credentials were found: `auth_url` is missing";
    Failure::new(sources.with_unused_files(message)).remedy(remedy)
}
