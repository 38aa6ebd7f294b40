//! Galaxy servers: version 3 of the API for collections, and version 1 for roles.

use std::collections::BTreeMap;
use std::path::Path;

use gatewright_api::Secret;
use gatewright_data::Error;
use reqwest::header::AUTHORIZATION;
use reqwest::{Method, RequestBuilder, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use tokio::sync::OnceCell;

use super::fetch::{self, HttpClient, fetch_error, without_credentials};
use super::{Progress, Result};
use crate::config::{GalaxyServer, GalaxySettings};

const MAX_RESPONSE_BYTES: usize = 64 << 20;
const MAX_PAGES: usize = 1000;

pub(super) struct Servers {
    settings: GalaxySettings,
    /// The configured ones, and then those that only a requirement's `source` names.
    all: Vec<Server>,
}

pub(super) struct Server {
    settings: GalaxyServer,
    url: Url,
    http: HttpClient,
    /// The URL of each version of the API.
    apis: OnceCell<BTreeMap<String, Url>>,
    access_token: OnceCell<Secret>,
}

#[derive(Deserialize)]
pub(super) struct Release {
    pub(super) download_url: String,
    pub(super) artifact: Artifact,
    pub(super) metadata: Metadata,
}

#[derive(Deserialize)]
pub(super) struct Artifact {
    pub(super) sha256: String,
}

#[derive(Deserialize)]
pub(super) struct Metadata {
    pub(super) dependencies: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
pub(super) struct Role {
    id: u64,
    pub(super) github_user: Option<String>,
    pub(super) github_repo: Option<String>,
    pub(super) github_branch: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct RoleVersion {
    pub(super) name: String,
    pub(super) download_url: Option<String>,
}

impl Servers {
    pub(super) fn new(settings: &GalaxySettings) -> Result<Self> {
        let all = settings
            .servers
            .iter()
            .map(|server| Server::new(server.clone(), settings));
        Ok(Self {
            all: all.collect::<Result<_>>()?,
            settings: settings.clone(),
        })
    }

    pub(super) fn configured(&self) -> &[Server] {
        self.all
            .get(..self.settings.servers.len())
            .unwrap_or_default()
    }

    /// Makes a requirement's `source` known, which is a server's name or its URL.
    pub(super) fn add(&mut self, source: &str) -> Result<()> {
        if self.named(source).is_empty() {
            self.all
                .push(Server::new(GalaxyServer::at(source), &self.settings)?);
        }
        Ok(())
    }

    pub(super) fn named(&self, source: &str) -> &[Server] {
        let found = self
            .all
            .iter()
            .find(|server| server.settings.is_named(source));
        found.map(std::slice::from_ref).unwrap_or_default()
    }
}

pub(super) fn names_of(servers: &[Server]) -> String {
    let names: Vec<_> = servers
        .iter()
        .map(|it| without_credentials(it.url.as_str()))
        .collect();
    names.join(" or ")
}

impl Server {
    fn new(settings: GalaxyServer, shared: &GalaxySettings) -> Result<Self> {
        let url =
            Url::parse(&format!("{}/", settings.url.trim_end_matches('/'))).map_err(|_| {
                Error::new(format!(
                    "the Galaxy server `{}` is no URL",
                    without_credentials(&settings.url)
                ))
                .remedy("give one that starts with https://, or a name from `server_list`")
            })?;
        let verifies = settings.validate_certs.unwrap_or(!shared.ignore_certs);
        Ok(Self {
            http: HttpClient::new(verifies, shared.timeout),
            settings,
            url,
            apis: OnceCell::new(),
            access_token: OnceCell::new(),
        })
    }

    /// Builds a request, with credentials only if it goes to this server.
    async fn get(&self, url: &Url) -> Result<RequestBuilder> {
        let request = self.http.request(Method::GET, url)?;
        let GalaxyServer {
            token,
            username,
            password,
            auth_url,
            ..
        } = &self.settings;
        Ok(match (token, auth_url, username) {
            _ if url.origin() != self.url.origin() => request,
            (Some(token), Some(auth_url), _) => {
                let access = self
                    .access_token
                    .get_or_try_init(|| self.log_in(auth_url, token));
                request.bearer_auth(access.await?.expose())
            }
            (Some(token), None, _) => {
                request.header(AUTHORIZATION, format!("Token {}", token.expose()))
            }
            (None, _, Some(user)) => {
                request.basic_auth(user, password.as_ref().map(Secret::expose))
            }
            (None, _, None) => request,
        })
    }

    /// With `auth_url`, the token is one that an OpenID server exchanges for an access token.
    async fn log_in(&self, auth_url: &str, token: &Secret) -> Result<Secret> {
        #[derive(Deserialize)]
        struct TokenResponse {
            access_token: Secret,
        }
        let url = resolve(&self.url, auth_url)?;
        let client_id = self
            .settings
            .client_id
            .as_deref()
            .unwrap_or("cloud-services");
        let form = [
            ("grant_type", "refresh_token"),
            ("client_id", client_id),
            ("refresh_token", token.expose()),
        ];
        let request = self.http.request(Method::POST, &url)?.form(&form);
        let granted: Option<TokenResponse> = read(&self.http, request, &url).await?;
        Ok(granted
            .ok_or_else(|| fetch_error(&url, "there is no such page"))?
            .access_token)
    }

    async fn json<T: DeserializeOwned>(&self, url: &Url) -> Result<Option<T>> {
        read(&self.http, self.get(url).await?, url).await
    }

    /// The URL of `path` in one version of the API; `None` if the server lacks that version.
    async fn api(&self, version: &str, path: &[&str]) -> Result<Option<Url>> {
        let apis = self.apis.get_or_try_init(|| self.discover()).await?;
        let mut url = apis.get(version).cloned();
        if let Some(mut segments) = url.as_mut().and_then(|url| url.path_segments_mut().ok()) {
            segments.pop_if_empty().extend(path).push("");
        }
        Ok(url)
    }

    async fn discover(&self) -> Result<BTreeMap<String, Url>> {
        #[derive(Deserialize)]
        struct Root {
            available_versions: BTreeMap<String, String>,
        }
        let mut roots = vec![self.url.clone()];
        if !self.url.path().contains("/api/") {
            roots.insert(0, resolve(&self.url, "api/")?);
        }
        for root in roots {
            if let Some(Root { available_versions }) = self.json(&root).await? {
                let api = |(version, path): (String, String)| Ok((version, resolve(&root, &path)?));
                return available_versions.into_iter().map(api).collect();
            }
        }
        Err(fetch_error(&self.url, "no Galaxy API is there"))
    }

    /// The entries of every page of a list. An unknown list is empty.
    async fn list<T: DeserializeOwned>(
        &self,
        first: Option<Url>,
        query: &[(&str, &str)],
    ) -> Result<Vec<T>> {
        let Some(mut url) = first else {
            return Ok(Vec::new());
        };
        url.query_pairs_mut().extend_pairs(query);
        let mut entries = Vec::new();
        for number in 0..MAX_PAGES {
            let page: Json = match self.json(&url).await? {
                Some(page) => page,
                None if number == 0 => return Ok(entries),
                None => return Err(fetch_error(&url, "the list's next page is missing")),
            };
            let found = Vec::<T>::deserialize(page.get("data").unwrap_or(&page["results"]));
            entries.extend(found.map_err(|error| not_galaxy(&url, &error))?);
            let links = [&page["links"]["next"], &page["next_link"], &page["next"]];
            match links.into_iter().find_map(Json::as_str) {
                Some(next) => url = resolve(&url, next)?,
                None => return Ok(entries),
            }
        }
        Err(fetch_error(
            &url,
            format_args!("the list has more than {MAX_PAGES} pages"),
        ))
    }

    pub(super) async fn collection_versions(&self, collection: &str) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Listed {
            version: String,
        }
        let (namespace, name) = collection.split_once('.').unwrap_or_default();
        let url = self
            .api("v3", &["collections", namespace, name, "versions"])
            .await?;
        let listed: Vec<Listed> = self.list(url, &[("limit", "100")]).await?;
        Ok(listed.into_iter().map(|it| it.version).collect())
    }

    pub(super) async fn release(&self, collection: &str, version: &str) -> Result<Release> {
        let (namespace, name) = collection.split_once('.').unwrap_or_default();
        let url = self
            .api("v3", &["collections", namespace, name, "versions", version])
            .await?;
        let url = url.ok_or_else(|| fetch_error(&self.url, "it has no collections"))?;
        let release = self.json(&url).await?;
        release.ok_or_else(|| fetch_error(&url, "the server lists this version, but lacks it"))
    }

    pub(super) async fn role(
        &self,
        owner: &str,
        name: &str,
    ) -> Result<Option<(Role, Vec<RoleVersion>)>> {
        let url = self.api("v1", &["roles"]).await?;
        let found: Vec<Role> = self
            .list(url, &[("owner__username", owner), ("name", name)])
            .await?;
        let Some(role) = found.into_iter().next() else {
            return Ok(None);
        };
        let url = self
            .api("v1", &["roles", &role.id.to_string(), "versions"])
            .await?;
        Ok(Some((role, self.list(url, &[("page_size", "50")]).await?)))
    }

    pub(super) async fn download(
        &self,
        link: &str,
        path: &Path,
        progress: &dyn Progress,
    ) -> Result<()> {
        let url = resolve(&self.url, link)?;
        fetch::download(&self.http, self.get(&url).await?, &url, path, progress).await
    }
}

async fn read<T: DeserializeOwned>(
    http: &HttpClient,
    request: RequestBuilder,
    url: &Url,
) -> Result<Option<T>> {
    let Some(response) = fetch::send(http, request, url).await? else {
        return Ok(None);
    };
    let body = gatewright_api::http::read_body(response, MAX_RESPONSE_BYTES).await;
    let body = body.map_err(|_| fetch_error(url, "the answer was cut short, or is too long"))?;
    serde_json::from_slice(&body).map_err(|error| not_galaxy(url, &error))
}

fn resolve(base: &Url, link: &str) -> Result<Url> {
    base.join(link)
        .map_err(|error| fetch_error(base, format_args!("it gives a bad link: {error}")))
}

fn not_galaxy(url: &Url, error: &serde_json::Error) -> Error {
    fetch_error(
        url,
        format_args!("the answer is not that of a Galaxy server: {error}"),
    )
}
