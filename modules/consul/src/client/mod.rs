//! Consul's HTTP API. A [`Reader`] can only read; a [`Writer`] cannot be had in check mode.

mod address;
mod reply;
mod request;
mod scope;

use std::sync::Arc;
use std::time::{Duration, Instant};

use gatewright_api::{Context, Failure, Result, Run, Secret, http};
use reqwest::header::HeaderValue;
use reqwest::{Method, Url};

pub(crate) use address::{Access, Agent, tidy_secret};
pub(crate) use reply::{Cause, Miss, Reply};
pub(crate) use request::Request;

use crate::acl::{Kind, Object};

/// Long enough for an election.
const LEADER_PATIENCE: Duration = Duration::from_secs(30);
const CONNECTION_PATIENCE: Duration = Duration::from_secs(3);
/// How long another run may need to finish a change of several requests.
pub(crate) const RIVAL_PATIENCE: Duration = Duration::from_secs(3);
const REPLY_LIMIT: usize = 128 << 20;
/// How often a request whose answer is lost is sent, where sending it again is safe.
pub(crate) const ATTEMPTS: usize = 3;

#[derive(Clone)]
pub(crate) struct Reader {
    http: http::Client,
    /// The agent's URL, with the query that every request has.
    base: Url,
    socket: Option<std::path::PathBuf>,
    host: Arc<str>,
    token: Option<Secret>,
    /// `CONSUL_HTTP_AUTH`, for a reverse proxy.
    login: Option<Secret>,
    time_limit: Duration,
    /// In a federation, whether this datacenter speaks for the local tokens or the global ones.
    local_tokens: Option<bool>,
    wants_local_token: bool,
    run: Arc<Run>,
}

pub(crate) struct Writer<'a>(&'a Reader);

impl Reader {
    pub(crate) async fn open(access: &Access, context: &Context) -> Result<Self> {
        let reader = Self::anonymous(&access.agent, context).await?;
        let reader = reader.acting_as(access.token(context).await?);
        reader.scoped(context).await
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
            host: context.host.identity().into(),
            login: login.map(Secret::new),
            http: http::Client::new(context, &options).await?,
            token: None,
            time_limit: options.timeout,
            socket: options.socket,
            local_tokens: None,
            wants_local_token: false,
            run: Arc::clone(&context.run),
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
        format!("{} {} {}", self.host, self.origin(), self.base)
    }

    /// The namespace and partition, as a query.
    pub(crate) fn scope(&self) -> &str {
        self.base.query().unwrap_or_default()
    }

    pub(crate) fn writer(&self, context: &Context) -> Result<Writer<'_>> {
        match context.is_check() {
            true => Err(Failure::new("check mode must not write to Consul")),
            false => Ok(Writer(self)),
        }
    }

    /// Reads, waiting out an election and asking again when an answer is lost or is a 500.
    pub(crate) async fn get(&self, request: &Request) -> Result<Reply> {
        Ok(self.send(Method::GET, request, ATTEMPTS).await?)
    }

    /// [`Reader::get`] for a POST that changes nothing.
    pub(crate) async fn preview(&self, request: &Request) -> Result<Reply> {
        Ok(self.send(Method::POST, request, ATTEMPTS).await?)
    }

    /// One try, for a caller that does its own waiting.
    pub(crate) async fn get_once(&self, request: &Request) -> Result<Reply, Miss> {
        self.send_once(Method::GET, request).await
    }

    /// The token that has this secret. Unlike other calls, this one leaves no "not found" in an
    /// agent's cache, which would lock the secret out for a while once it exists.
    pub(crate) async fn token_with(&self, secret: &Secret) -> Result<Option<Object>> {
        let holder = self.acting_as(secret.clone());
        self.found_of(
            Kind::Token,
            &holder.get(&Request::to("acl/token/self")).await?,
        )
    }

    /// [`Reader::token_with`], from the datacenter that holds the token.
    pub(crate) async fn token_anywhere(&self, secret: &Secret) -> Result<Option<Object>> {
        let holder = self.acting_as(secret.clone());
        holder
            .find(Kind::Token, &Request::to("acl/token/self"))
            .await
    }

    /// The ACL object in a reply, with its secrets masked from now on.
    pub(crate) fn object(&self, reply: &Reply) -> Result<Object> {
        reply.json().inspect(|object| self.conceal(object))
    }

    pub(crate) fn found(&self, reply: &Reply) -> Result<Option<Object>> {
        match reply.is_not_found() {
            true => Ok(None),
            false => self.object(reply).map(Some),
        }
    }

    /// [`Reader::found`], if this datacenter holds the object.
    pub(crate) fn found_of(&self, kind: Kind, reply: &Reply) -> Result<Option<Object>> {
        // No release gives a bare 404 for these.
        if matches!(kind, Kind::Policy | Kind::Token) && reply.is_bare_404() {
            return Err(reply.refusal());
        }
        Ok(self.found(reply)?.filter(|object| self.holds(object)))
    }

    pub(crate) async fn list(&self, request: &Request) -> Result<Vec<Object>> {
        let objects: Option<Vec<Object>> = self.get(request).await?.json()?;
        Ok(objects.unwrap_or_default())
    }

    fn conceal(&self, object: &Object) {
        for secret in object.secrets() {
            self.run.secrets.conceal(secret);
        }
    }

    /// Sends until there is an answer, but at most `attempts` times if the server may have acted.
    async fn send(
        &self,
        method: Method,
        request: &Request,
        mut attempts: usize,
    ) -> Result<Reply, Miss> {
        let mut backoff = Backoff::new();
        loop {
            let answer = self.send_once(method.clone(), request).await;
            let cause = match &answer {
                // It may pass. Older servers also refuse with it, so the caller gets the last one.
                Ok(reply) if reply.status == 500 => Cause::Lost,
                Ok(_) => return answer,
                Err(miss) => miss.cause,
            };
            let may_repeat = match cause {
                Cause::NoConnection => backoff.elapsed() < CONNECTION_PATIENCE,
                Cause::NotReady => backoff.elapsed() < LEADER_PATIENCE,
                Cause::Lost => {
                    attempts = attempts.saturating_sub(1);
                    attempts > 0
                }
                Cause::Final => false,
            };
            if !may_repeat {
                return answer;
            }
            backoff.pause().await;
        }
    }

    async fn send_once(&self, method: Method, request: &Request) -> Result<Reply, Miss> {
        let mut draft = self
            .http
            .request(method, request.url(&self.base))
            .timeout(self.time_limit)
            .body(request.body.clone());
        if let Some(token) = &self.token {
            draft = draft.header("X-Consul-Token", token_header(token)?);
        }
        if let Some(login) = self.login.as_ref().map(Secret::expose) {
            let (user, password) = login.split_once(':').unwrap_or((login, ""));
            draft = draft.basic_auth(user, Some(password));
        }
        let response = self.http.send(draft).await?;
        let index = response.headers().get("X-Consul-Index");
        let reply = Reply {
            origin: self.origin(),
            status: response.status().as_u16(),
            index: index.and_then(|index| index.to_str().ok()?.parse().ok()),
            body: http::read_body(response, REPLY_LIMIT).await?,
        };
        reply.or_miss()
    }
}

impl Writer<'_> {
    /// Sends again only what surely was not applied. The caller settles a lost answer.
    pub(crate) async fn put(&self, request: &Request) -> Result<Reply, Miss> {
        self.0.send(Method::PUT, request, 1).await
    }

    /// For a write that is the same however often it is made.
    pub(crate) async fn put_freely(&self, request: &Request) -> Result<Reply> {
        Ok(self.0.send(Method::PUT, request, ATTEMPTS).await?)
    }

    pub(crate) async fn put_once(&self, request: &Request) -> Result<Reply, Miss> {
        self.0.send_once(Method::PUT, request).await
    }

    pub(crate) async fn delete_freely(&self, request: &Request) -> Result<Reply> {
        Ok(self.0.send(Method::DELETE, request, ATTEMPTS).await?)
    }

    pub(crate) async fn delete(&self, request: &Request) -> Result<Reply, Miss> {
        self.0.send(Method::DELETE, request, 1).await
    }
}

fn token_header(token: &Secret) -> Result<HeaderValue, Miss> {
    let mut header = HeaderValue::from_str(token.expose()).map_err(|_| Miss {
        cause: Cause::Final,
        failure: Failure::new("the token has a line break or a control character in it")
            .remedy("give the token's secret alone"),
    })?;
    header.set_sensitive(true);
    Ok(header)
}

/// Pauses that double, up to half a second.
pub(crate) struct Backoff {
    start: Instant,
    next: Duration,
}

impl Backoff {
    pub(crate) fn new() -> Self {
        Self {
            start: Instant::now(),
            next: Duration::from_millis(50),
        }
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    pub(crate) async fn pause(&mut self) {
        tokio::time::sleep(self.next).await;
        self.next = (self.next * 2).min(Duration::from_millis(500));
    }
}
