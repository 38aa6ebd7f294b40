//! One Keystone login for each cloud of a run.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use gatewright_api::{Context, Failure, Result, Secret, Secrets};
use reqwest::{Method, StatusCode, Url};
use serde_json::Value as Json;
use tokio::sync::Mutex;

use super::exchange::{Effect, Exchange};
use super::projects::Known;
use crate::config::{Credentials, Settings, Tls};
use crate::model::text;

const WRONG_ADDRESS: &str = "check that `auth_url` is Keystone's";

#[derive(Debug)]
pub(super) struct Token {
    pub(super) secret: Secret,
    pub(super) project: String,
    pub(super) project_name: Option<String>,
    pub(super) is_admin: bool,
    /// The catalog's entries of type `network`.
    pub(super) services: Vec<Json>,
}

#[derive(Default)]
pub(super) struct Login {
    last: Mutex<Option<Attempt>>,
    pub(super) projects: Known,
}

enum Attempt {
    Succeeded(Arc<Token>),
    Failed(Failure, Instant),
}

#[derive(PartialEq, Eq, Hash)]
struct Key {
    /// One address may be different servers to different hosts.
    host: String,
    auth_url: Url,
    credentials: Credentials,
    /// A task that checks certificates must not ride on a login that did not.
    tls: Option<Tls>,
}

#[derive(Default)]
struct Logins(Mutex<HashMap<Key, Arc<Login>>>);

impl Token {
    /// An application credential or a trust brings its own project, whichever the task names.
    pub(super) fn require_project(&self, asked: &str) -> Result<()> {
        let own = self.project_name.as_ref().unwrap_or(&self.project);
        if asked == self.project || asked.to_lowercase() == own.to_lowercase() {
            return Ok(());
        }
        let message = format!("`auth` names project `{asked}`, but the login is to `{own}`");
        Err(Failure::new(message)
            .remedy("an application credential or a trust has one project: use other credentials")
            .parameter("auth"))
    }
}

impl Login {
    pub(super) async fn of(settings: &Settings, context: &Context) -> Arc<Self> {
        let key = Key {
            host: context.host.identity().to_owned(),
            auth_url: settings.auth_url.clone(),
            credentials: settings.credentials.clone(),
            tls: (settings.auth_url.scheme() == "https").then(|| settings.tls.clone()),
        };
        let logins = context.run.shared::<Logins>();
        Arc::clone(logins.0.lock().await.entry(key).or_default())
    }

    /// The present token. It logs in if there is none, or if it is the one that was `rejected`.
    pub(super) async fn token(
        &self,
        rejected: Option<&Arc<Token>>,
        settings: &Settings,
        exchange: &Exchange,
        secrets: &Secrets,
    ) -> Result<Arc<Token>> {
        let asked = Instant::now();
        let mut last = self.last.lock().await;
        match &*last {
            Some(Attempt::Succeeded(token))
                if !rejected.is_some_and(|it| Arc::ptr_eq(token, it)) =>
            {
                return Ok(Arc::clone(token));
            }
            // Hosts that waited share the failure: fifty wrong passwords would lock the account.
            Some(Attempt::Failed(failure, ended)) if asked < *ended => return Err(failure.clone()),
            _ => {}
        }
        match log_in(settings, exchange).await {
            Ok(token) => {
                secrets.conceal(token.secret.expose());
                let token = Arc::new(token);
                *last = Some(Attempt::Succeeded(Arc::clone(&token)));
                Ok(token)
            }
            Err(failure) => {
                let failure = failure.during(format!("logging in as {}", settings.credentials.who));
                *last = Some(Attempt::Failed(failure.clone(), Instant::now()));
                Err(failure)
            }
        }
    }
}

/// An address of Keystone's.
pub(super) fn identity_url(settings: &Settings, path: &[&str]) -> Url {
    let mut url = settings.auth_url.clone();
    if let Ok(mut segments) = url.path_segments_mut() {
        segments.extend(path);
    }
    url
}

async fn log_in(settings: &Settings, exchange: &Exchange) -> Result<Token> {
    let url = identity_url(settings, &["auth", "tokens"]);
    let body = settings.credentials.body.expose();
    let request = exchange.request(Method::POST, url, Some(body));
    let reply = exchange.send("Keystone", request, Effect::Repeatable);
    let reply = match reply.await {
        Err(fault) if fault.is(StatusCode::NOT_FOUND) => {
            return Err(Failure::from(fault).remedy(WRONG_ADDRESS));
        }
        reply => reply?,
    };
    let secret = reply.headers.get("X-Subject-Token");
    let secret = secret
        .and_then(|value| value.to_str().ok())
        .ok_or_else(|| Failure::new("the reply holds no token").remedy(WRONG_ADDRESS))?;
    let token = &reply.body["token"];
    // Neutron answers any other token with empty lists, which would read as "absent".
    let project = text(&token["project"], "id").ok_or_else(|| {
        Failure::new("the token is for no project")
            .remedy("add `project_name` or `project_id` to the credentials")
    })?;
    let listed = |field: &str| token[field].as_array().into_iter().flatten();
    let services = listed("catalog").filter(|service| service["type"] == "network");
    Ok(Token {
        secret: Secret::new(secret),
        project: project.to_owned(),
        project_name: text(&token["project"], "name").map(str::to_owned),
        is_admin: listed("roles").any(|role| role["name"] == "admin"),
        services: services.cloned().collect(),
    })
}
