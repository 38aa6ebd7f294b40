//! One Keystone login for each cloud of a run.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use gatewright_api::http::{RequestError, RequestErrorKind};
use gatewright_api::{Context, Failure, Result, Secret};
use reqwest::{Method, RequestBuilder, StatusCode, Url};
use tokio::sync::Mutex;

use super::exchange::{Effect, Exchange, json_body};
use super::openid;
use super::token::{Token, WRONG_ADDRESS};
use crate::config::{AccessToken, Credentials, OpenId, Proof, Service, Settings, Tls};

#[derive(Default)]
pub(super) struct Login {
    last: Mutex<Option<Attempt>>,
}

enum Attempt {
    Succeeded(Arc<Token>),
    Failed {
        failure: Failure,
        ended: Instant,
        /// If the credentials were refused, the [`Context::task_number`] of the task that tried.
        refused_in: Option<u64>,
    },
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
    ) -> Result<Arc<Token>> {
        let (asked, task) = (Instant::now(), exchange.context.task_number);
        let mut last = self.last.lock().await;
        match &*last {
            Some(Attempt::Succeeded(token))
                if !rejected.is_some_and(|it| Arc::ptr_eq(token, it)) =>
            {
                return Ok(Arc::clone(token));
            }
            // The hosts and items of a task share a failure: fifty tries would lock the account.
            Some(Attempt::Failed {
                failure,
                ended,
                refused_in,
            }) if asked < *ended || refused_in.is_some() && *refused_in == task => {
                return Err(failure.clone());
            }
            _ => {}
        }
        match log_in(settings, exchange).await {
            Ok(token) => {
                let token = Arc::new(token);
                *last = Some(Attempt::Succeeded(Arc::clone(&token)));
                Ok(token)
            }
            Err(error) => {
                let refused_in =
                    task.filter(|_| matches!(error.kind, RequestErrorKind::Refused(_)));
                let failure = error
                    .failure
                    .during(format!("logging in as {}", settings.credentials.who));
                *last = Some(Attempt::Failed {
                    failure: failure.clone(),
                    ended: Instant::now(),
                    refused_in,
                });
                Err(failure)
            }
        }
    }
}

async fn log_in(settings: &Settings, exchange: &Exchange) -> Result<Token, RequestError> {
    let credentials = &settings.credentials;
    match &credentials.proof {
        Proof::Keystone(body) => post_login(body, settings, exchange).await,
        Proof::OpenId(provider) => {
            let unscoped = federated_login(provider, settings, exchange).await?;
            match credentials.rescoping(&unscoped.secret) {
                Some(body) => post_login(&body, settings, exchange).await,
                None => Ok(unscoped),
            }
        }
    }
}

pub(super) async fn post_login(
    body: &Secret,
    settings: &Settings,
    exchange: &Exchange,
) -> Result<Token, RequestError> {
    let request = post(&["auth", "tokens"], settings, exchange);
    let request = json_body(request, body.expose().to_owned());
    request_token(request, WRONG_ADDRESS, exchange).await
}

async fn federated_login(
    provider: &OpenId,
    settings: &Settings,
    exchange: &Exchange,
) -> Result<Token, RequestError> {
    let access_token = match &provider.access_token {
        AccessToken::Given(token) => token.clone(),
        AccessToken::Requested(grant) => openid::access_token(grant, exchange).await?,
    };
    let path = [
        "OS-FEDERATION",
        "identity_providers",
        &provider.identity_provider,
        "protocols",
        &provider.protocol,
        "auth",
    ];
    let request = post(&path, settings, exchange).bearer_auth(access_token.expose());
    let if_missing = "check `auth_url`, `identity_provider` and `protocol`";
    request_token(request, if_missing, exchange).await
}

fn post(path: &[&str], settings: &Settings, exchange: &Exchange) -> RequestBuilder {
    let mut url = settings.auth_url.clone();
    if let Ok(mut segments) = url.path_segments_mut() {
        segments.extend(path);
    }
    exchange.request(Method::POST, url)
}

async fn request_token(
    request: RequestBuilder,
    if_missing: &str,
    exchange: &Exchange,
) -> Result<Token, RequestError> {
    let reply = exchange.send(Service::Identity.name(), request, Effect::Repeatable);
    let token = match reply.await {
        Err(fault) if fault.is(StatusCode::NOT_FOUND) => {
            return Err(fault.map(|failure| failure.remedy(if_missing)));
        }
        reply => Token::read(reply?)?,
    };
    exchange.context.run.secrets.conceal(token.secret.expose());
    Ok(token)
}
