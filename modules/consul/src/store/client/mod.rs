//! Consul's HTTP API. Outside the store, a [`Client`] can only read.

mod address;
mod reply;
mod request;
mod scope;
mod send;

use std::time::Duration;

use gatewright_api::http::{self, Repeat, RequestError};
use gatewright_api::store::{Kind, Object};
use gatewright_api::{Context, Result, Secret};
use reqwest::{Method, Url};

pub(crate) use address::{Access, Agent, tidy_secret};
pub(crate) use reply::Reply;
pub(crate) use request::Request;

use crate::acl::secrets_of;
use crate::kinds::{POLICY, TOKEN};

/// How long another run may need to finish a change of several requests.
pub(crate) const RIVAL_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub(crate) struct Client {
    http: http::Client,
    /// The agent's URL, with the query that every request has.
    base: Url,
    socket: Option<std::path::PathBuf>,
    token: Option<Secret>,
    /// `CONSUL_HTTP_AUTH`, for a reverse proxy.
    login: Option<Secret>,
    time_limit: Duration,
    /// In a federation, whether this datacenter speaks for the local tokens or the global ones.
    local_tokens: Option<bool>,
    wants_local_token: bool,
    context: Context,
}

impl Client {
    pub(crate) async fn open(access: &Access, context: &Context) -> Result<Self> {
        let client = Self::anonymous(&access.agent, context).await?;
        let client = client.acting_as(access.token(context).await?);
        client.scoped(context).await
    }

    pub(crate) async fn anonymous(agent: &Agent, context: &Context) -> Result<Self> {
        Self::patient(agent, 1, context).await
    }

    /// One without a token, that waits `times` as long for a reply as the task allows.
    pub(crate) async fn patient(agent: &Agent, times: u32, context: &Context) -> Result<Self> {
        let environment = context.host.environment().await?;
        let mut options = agent.options(&environment)?;
        options.timeout *= times;
        let login = address::variable(&environment, "CONSUL_HTTP_AUTH");
        if let Some((_, password)) = login.and_then(|login| login.split_once(':')) {
            context.run.secrets.conceal(password);
        }
        Ok(Self {
            base: agent.url(&environment)?,
            login: login.map(Secret::new),
            http: http::Client::new(context, &options).await?,
            token: None,
            time_limit: options.timeout,
            socket: options.socket,
            local_tokens: None,
            wants_local_token: false,
            context: context.clone(),
        })
    }

    pub(crate) fn acting_as(&self, token: impl Into<Option<Secret>>) -> Self {
        Self {
            token: token.into(),
            ..self.clone()
        }
    }

    pub(crate) fn token(&self) -> Option<&Secret> {
        self.token.as_ref()
    }

    pub(crate) fn origin(&self) -> String {
        match &self.socket {
            Some(socket) => format!("unix://{}", socket.display()),
            None => self.base.origin().ascii_serialization(),
        }
    }

    /// What tells one agent and scope from another: `localhost` is a different one on each host.
    pub(crate) fn key(&self) -> String {
        format!(
            "{} {} {}",
            self.context.host.identity(),
            self.origin(),
            self.base
        )
    }

    /// The namespace and partition, as a query.
    pub(crate) fn scope(&self) -> &str {
        self.base.query().unwrap_or_default()
    }

    pub(crate) fn context(&self) -> &Context {
        &self.context
    }

    /// Reads, waiting out an election and asking again when an answer is lost.
    pub(crate) async fn get(&self, request: &Request) -> Result<Reply, RequestError> {
        self.send(Method::GET, request, Repeat::Safe).await
    }

    /// [`Client::get`] for a POST that changes nothing.
    pub(crate) async fn preview(&self, request: &Request) -> Result<Reply, RequestError> {
        self.send(Method::POST, request, Repeat::Safe).await
    }

    /// One try, for a caller that does its own waiting.
    pub(crate) async fn get_once(&self, request: &Request) -> Result<Reply, RequestError> {
        self.send_once(Method::GET, request).await
    }

    /// The token that has this secret. Unlike other calls, this one leaves no "not found" in an
    /// agent's cache, which would lock the secret out for a while once it exists.
    pub(crate) async fn token_with(&self, secret: &Secret) -> Result<Option<Object>, RequestError> {
        let holder = self.acting_as(secret.clone());
        self.found_of(&TOKEN, &holder.get(&Request::to("acl/token/self")).await?)
    }

    /// [`Client::token_with`], from the datacenter that holds the token.
    pub(crate) async fn token_anywhere(
        &self,
        secret: &Secret,
    ) -> Result<Option<Object>, RequestError> {
        let holder = self.acting_as(secret.clone());
        holder.find(&TOKEN, &Request::to("acl/token/self")).await
    }

    /// The token with this accessor, if this very datacenter holds it.
    pub(crate) async fn token_here(&self, accessor: &str) -> Result<Option<Object>, RequestError> {
        let reply = self.get(&Request::below(TOKEN.path, accessor)?).await?;
        self.found_of(&TOKEN, &reply)
    }

    /// The ACL object in a reply, with its secrets masked from now on.
    pub(crate) fn object(&self, reply: &Reply) -> Result<Object, RequestError> {
        let object = reply.json()?;
        for secret in secrets_of(&object) {
            self.context.run.secrets.conceal(secret);
        }
        Ok(object)
    }

    /// [`Client::object`], if there is one and this datacenter holds it.
    pub(crate) fn found_of(
        &self,
        kind: &Kind,
        reply: &Reply,
    ) -> Result<Option<Object>, RequestError> {
        // No release gives a bare 404 for these.
        let is_foreign = [&POLICY, &TOKEN].contains(&kind) && reply.is_bare_404();
        if reply.is_not_found() && !is_foreign {
            return Ok(None);
        }
        Ok(Some(self.object(reply)?).filter(|object| self.holds(object)))
    }

    pub(crate) async fn list(&self, request: &Request) -> Result<Vec<Object>, RequestError> {
        let objects: Option<Vec<Object>> = self.get(request).await?.json()?;
        Ok(objects.unwrap_or_default())
    }
}
